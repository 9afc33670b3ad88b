//! The Learner on a task of the tests' own, whose faults can be placed exactly.

mod faults;
mod formats;
mod learning;
mod memory;
#[cfg(feature = "mpi")]
mod ranks;
mod toy;
