//! Finding, naming, pairing and reading a dataset's files, whatever its format.

pub(super) mod finder;
pub(super) mod inventory;
mod lists;
pub(super) mod pairing;

pub(super) use crate::files::{naming, text, walk};
