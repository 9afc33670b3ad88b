//! The json files of other toolkits.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{DataError, Origin};
pub(super) use crate::files::text::json as read;

/// The first split in a file that holds a list of them.
pub(super) fn first_split<T: DeserializeOwned>(file: &Path, remarks: &mut Vec<String>) -> Result<T, DataError> {
    let splits: Vec<T> = read(file)?;
    remarks.push(format!("the split is the first of {} in {}", splits.len(), file.display()));
    splits.into_iter().next().ok_or_else(|| DataError::damaged(Origin::whole(file), "it lists no split"))
}
