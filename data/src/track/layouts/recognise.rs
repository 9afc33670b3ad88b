//! Finding the labels that belong to a folder of frames.

use std::path::{Path, PathBuf};

use super::listing::Listing;
use crate::files::naming::{file_name, has_extension, is_one_of, parent, split_in, stem};
use crate::track::Layout;
use crate::track::dataset::SPLITS;
use crate::track::numbered::Images;

const FRAME_FOLDERS: [&str; 8] = ["JPEGImages", "img", "imgs", "images", "image", "frames", "color", "rgb"];
const MASK_FOLDERS: [&str; 5] = ["Annotations", "annotation", "masks", "mask", "labels"];
const BOX_FILES: [&str; 4] = ["groundtruth", "groundtruth_rect", "ground_truth", "gt"];
/// How far above a video the folders still tell of it, as in `JPEGImages/480p/bear`.
const REACH: usize = 3;

/// A folder of frames, and where its labels are.
pub struct Video {
    pub name: String,
    pub layout: Layout,
    pub split: Option<&'static str>,
    pub frames: Images,
    /// The folder that may hold lists of the dataset's videos.
    pub home: PathBuf,
    /// A file for each target.
    pub box_files: Vec<PathBuf>,
    /// GOT-10k's `cover.label`.
    pub cover: Option<PathBuf>,
    /// Files that mark frames in which the target cannot be seen.
    pub flags: Vec<PathBuf>,
    pub masks: Option<PathBuf>,
}

impl Video {
    pub fn is_labelled(&self) -> bool {
        !self.box_files.is_empty() || self.masks.is_some()
    }
}

/// The video in a folder of images; `None` if those are masks.
pub fn video(mut listing: Listing) -> Option<Video> {
    let frames = Images::new(&listing.path, std::mem::take(&mut listing.images));
    let path = frames.folder.clone();
    let mut box_files = box_files_in(&listing);
    let nearest = path.ancestors().take(REACH).map(file_name).find(|name| is_frame_or_mask_folder(name));
    if box_files.is_empty() && nearest.is_some_and(|name| !is_one_of(name, &FRAME_FOLDERS)) {
        return None;
    }
    let own_masks = listing.folders_among(&MASK_FOLDERS).find(|folder| holds_masks(folder));
    let folder = if is_one_of(file_name(&path), &FRAME_FOLDERS) { parent(&path) } else { &path };
    if box_files.is_empty() && folder != path {
        listing = Listing::read(folder).unwrap_or(listing);
        box_files = box_files_in(&listing);
    }
    let name = file_name(folder);
    let cover = listing.file("cover.label");
    let flags = ["absence.label", "full_occlusion.txt", "out_of_view.txt"].map(|name| listing.file(name));
    let mut layout = match &flags {
        _ if box_files.is_empty() => Layout::Davis,
        [absence, ..] if absence.is_some() || cover.is_some() || name.starts_with("GOT-10k") => Layout::Got10k,
        [_, None, None] => Layout::Otb,
        _ => Layout::Lasot,
    };
    // LaSOT's `train/train-1` is a train, and no sign of a split.
    let is_in_class = name.rsplit_once('-').is_some_and(|(class, _)| class == file_name(parent(folder)));
    let mut home = if layout == Layout::Lasot && is_in_class { parent(parent(folder)) } else { parent(folder) };
    let split = home.ancestors().take(REACH).find_map(|above| split_in(file_name(above)));

    let mut masks = own_masks;
    if let Some(images) = path.ancestors().take(REACH).find(|above| is_one_of(file_name(above), &FRAME_FOLDERS))
        && let (Ok(beside), Ok(rest)) = (Listing::read(parent(images)), path.strip_prefix(images))
    {
        let twins = beside.folders_among(&MASK_FOLDERS).map(|folder| folder.join(rest));
        masks = masks.or_else(|| twins.into_iter().find(|twin| holds_masks(twin)));
        if box_files.is_empty() && images != path {
            home = parent(images);
            let files = beside.folders_among(&["anno"]).filter_map(|anno| file_in(&anno, &format!("{name}.txt")));
            box_files.extend(files.take(1));
            if !box_files.is_empty() {
                layout = Layout::TrackingNet;
            } else if beside.file("meta.json").is_some() {
                layout = Layout::YouTubeVos;
            }
        }
    }
    let (split, flags) = (split.filter(|split| SPLITS.contains(split)), flags.into_iter().flatten().collect());
    Some(Video { name: name.into(), layout, split, frames, home: home.into(), box_files, cover, flags, masks })
}

fn is_frame_or_mask_folder(name: &str) -> bool {
    // DAVIS also has `Annotations_unsupervised`.
    is_one_of(name, &FRAME_FOLDERS) || is_one_of(name.split('_').next().unwrap_or(name), &MASK_FOLDERS)
}

/// The file of this name in any letter case. The folder, which may be large, is listed only if the name is not exact.
fn file_in(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|file| file.exists()).or_else(|| Listing::read(folder).ok()?.file(name))
}

fn holds_masks(folder: &Path) -> bool {
    let is_mask = |entry: std::fs::DirEntry| has_extension(&entry.path(), "png");
    folder.read_dir().is_ok_and(|entries| entries.flatten().any(is_mask))
}

/// The number after the name of a file of boxes, as in `groundtruth_rect.2.txt`.
pub fn target_number(file: &Path) -> Option<u32> {
    stem(file).rsplit_once('.')?.1.parse().ok()
}

fn box_files_in(listing: &Listing) -> Vec<PathBuf> {
    let is_box_file = |file: &&Path| {
        let plain = if target_number(file).is_some() { stem(Path::new(stem(file))) } else { stem(file) };
        (has_extension(file, "txt") || has_extension(file, "csv")) && is_one_of(plain, &BOX_FILES)
    };
    listing.others.iter().map(Path::new).filter(is_box_file).map(|file| listing.path.join(file)).collect()
}
