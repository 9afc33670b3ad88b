//! Geometry, dataset readers and augmentation for Surefoot.
