//! Listing, naming and reading a dataset's files, whatever its task.

pub(crate) mod fields;
pub(crate) mod naming;
pub(crate) mod text;
pub(crate) mod walk;
