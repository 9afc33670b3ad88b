//! The json files of other toolkits.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{DataError, Origin};
use crate::files::text;

pub(super) fn read<T: DeserializeOwned>(file: &Path) -> Result<T, DataError> {
    serde_json::from_reader(text::stream(file, text::MAX_LIST_BYTES)?)
        .map_err(|error| DataError::damaged(Origin::whole(file), error.to_string()))
}

/// The first split in a file that holds a list of them.
pub(super) fn first_split<T: DeserializeOwned>(file: &Path, remarks: &mut Vec<String>) -> Result<T, DataError> {
    let splits: Vec<T> = read(file)?;
    remarks.push(format!("the split is the first of {} in {}", splits.len(), file.display()));
    splits.into_iter().next().ok_or_else(|| DataError::damaged(Origin::whole(file), "it lists no split"))
}
