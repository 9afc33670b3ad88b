//! Surefoot's Learner: loop, loader, optimisers, checkpoints and run folder.
