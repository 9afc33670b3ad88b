//! Which json files make up a COCO dataset.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::detection::files::{naming, text};

const MAX_DEPTH: usize = 4;
/// A folder with more json files than this has one per image, so they are not looked into.
const MAX_FILES_IN_FOLDER: usize = 64;
/// COCO's other tasks, which are published in the same folder.
const OTHER_TASKS: [&str; 5] = ["captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_"];

/// The json files that, by their name or their start, hold COCO boxes.
pub fn candidates<'a>(root: &Path, files: &'a [PathBuf]) -> Vec<&'a Path> {
    let is_json = |file: &&Path| naming::has_extension(file, "json") && naming::parts(root, file).count() <= MAX_DEPTH;
    let json_files: Vec<&Path> = files.iter().map(PathBuf::as_path).filter(is_json).collect();
    let mut in_folder: HashMap<&Path, usize> = HashMap::new();
    json_files.iter().for_each(|file| *in_folder.entry(naming::parent(file)).or_default() += 1);
    let holds_boxes = |file: &&Path| {
        let name = naming::file_name(file).to_lowercase();
        // A file with such a name has to be read even if it is empty or garbled, so that the damage is reported.
        let is_in_place = naming::is_one_of(naming::file_name(naming::parent(file)), &naming::LABEL_FOLDERS)
            && naming::usual_split(naming::stem(file)).is_some();
        let is_named = is_in_place || name.starts_with("instances_") || name.ends_with(".coco.json");
        let may_be =
            in_folder[naming::parent(file)] <= MAX_FILES_IN_FOLDER && !OTHER_TASKS.iter().any(|t| name.starts_with(t));
        is_named || (may_be && starts_like_coco(file))
    };
    json_files.iter().copied().filter(holds_boxes).collect()
}

/// Any of the three lists may come first and fill the head. A file named after a split needs less to count, since
/// passing over a damaged `val.json` would lose the split without a word.
fn starts_like_coco(file: &Path) -> bool {
    let head = text::head(file);
    let has = |key: &str| head.contains(&format!("\"{key}\""));
    let is_named_after_split = naming::usual_split(naming::stem(file)).is_some();
    let has_coco_keys = (has("images") && has("file_name"))
        || (has("annotations") && has("image_id"))
        || (has("categories") && has("supercategory"));
    let may_be_damaged = head.trim().is_empty() || ["info", "licenses", "images", "categories"].into_iter().any(has);
    !head.trim_start().starts_with('[') && (has_coco_keys || (is_named_after_split && may_be_damaged))
}
