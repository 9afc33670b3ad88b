//! Evaluation protocols for Surefoot.
