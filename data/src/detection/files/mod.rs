//! Finding, naming, pairing and reading a dataset's files, whatever its format.

pub(super) mod finder;
pub(super) mod inventory;
pub(super) mod json;
mod lists;
pub(super) mod pairing;
pub(super) mod places;
pub(super) mod xml;

pub(super) use crate::files::{naming, text, walk};
