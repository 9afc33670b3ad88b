//! The Learner on a task of the tests' own, whose faults can be placed exactly.

mod faults;
mod formats;
mod learning;
mod memory;
mod toy;
