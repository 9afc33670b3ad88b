//! KITTI: `training/{velodyne,label_2,calib,image_2,planes}/ID.*`, and the same without labels in `testing`.

mod camera;
mod label;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::camera::{Camera, Road};
pub use self::label::{Difficulty, Label};
use super::frames::Notes;
use super::indexer::{Indexer, Row};
use super::sources::{Source, Sources, clouds_in, image_sets, subfolder};
use super::{DataError, Surroundings, plain, unusable};
use crate::files::{naming, walk};
use crate::{Size, picture};

const CLOUDS: [&str; 2] = ["velodyne", "velodyne_reduced"];
const TEXT: [&str; 2] = ["txt", "TXT"];
const USUAL_IMAGE: Size = Size::new(1242, 375);

/// The folders of training and test clouds. `root` may be the `training` folder itself.
fn cloud_folders(root: &Path) -> [Option<PathBuf>; 2] {
    let [training, testing] = ["training", "testing"].map(|part| subfolder(&subfolder(root, &[part])?, &CLOUDS));
    // Users' own clouds may lie in a folder called `velodyne` too.
    let own = || subfolder(root, &["calib", "label_2"]).and_then(|_| subfolder(root, &CLOUDS));
    [training.or_else(own), testing]
}

pub fn is_at(root: &Path) -> bool {
    cloud_folders(root).iter().any(Option::is_some)
}

pub fn find(root: &Path) -> Result<Option<Sources>, DataError> {
    if !is_at(root) {
        return Ok(None);
    }
    let [training, testing] = cloud_folders(root).map(|clouds| clouds.as_deref().map_or(Ok(Vec::new()), sources_in));
    let mut lists = image_sets(root);
    if lists.is_empty() && naming::is_one_of(naming::file_name(root), &["training"]) {
        lists = image_sets(naming::parent(root));
        // That list names the frames of `testing`.
        lists.retain(|list| naming::usual_split(naming::stem(list)) != Some("test"));
    }
    Sources::new(training?, testing?, lists).map(Some)
}

fn sources_in(folder: &Path) -> Result<Vec<Source>, DataError> {
    let part = naming::parent(folder);
    let mut labels = subfolder(part, &["label_2"]).map_or(Ok(Vec::new()), |labels| walk::files_under(&labels))?;
    labels.retain(|file| naming::has_extension(file, "txt"));
    plain::pair(clouds_in(folder)?, &labels, |file| plain::key(naming::file_name(file)))
}

/// The folders beside `velodyne`.
pub struct Companions {
    calibrations: Option<PathBuf>,
    images: Option<PathBuf>,
    planes: Option<PathBuf>,
}

impl Companions {
    /// `None` unless `folder` is named as KITTI's folders of clouds are.
    pub fn of_clouds_in(folder: &Path) -> Option<Self> {
        let folder = folder.ancestors().take(2).find(|folder| naming::is_one_of(naming::file_name(folder), &CLOUDS))?;
        let [calibrations, images, planes] =
            ["calib", "image_2", "planes"].map(|name| subfolder(naming::parent(folder), &[name]));
        Some(Self { calibrations, images, planes })
    }

    /// A frame's camera, if it has a calibration. Without a readable image, it has the usual size.
    pub fn camera(&self, id: &str) -> Result<Option<Camera>, DataError> {
        let image = file(&self.images, id, &["png", "jpg", "jpeg", "PNG", "JPG"]);
        let size = image.and_then(|image| picture::measure(&image).ok()).map_or(USUAL_IMAGE, |header| header.stored);
        file(&self.calibrations, id, &TEXT).map(|calibration| Camera::read(&calibration, size)).transpose()
    }
}

fn file(folder: &Option<PathBuf>, id: &str, extensions: &[&str]) -> Option<PathBuf> {
    let folder = folder.as_ref()?;
    extensions
        .iter()
        .map(|extension| folder.join(format!("{id}.{extension}")))
        .find(|file| file.symlink_metadata().is_ok())
}

pub fn index(sources: &[Source], indexer: &mut Indexer) -> Result<(), DataError> {
    let Some(first) = sources.first() else { return Ok(()) };
    let (companions, is_labelled) = (Companions::of_clouds_in(naming::parent(&first.cloud)), indexer.is_labelled());
    let frames: Vec<_> = sources.par_iter().map(|source| read(source, companions.as_ref(), is_labelled)).collect();
    for (source, frame) in sources.iter().zip(frames) {
        let (rows, notes) = frame?;
        if !is_labelled && notes.camera.is_none() {
            indexer.uncalibrated.add(&source.key);
        }
        indexer.add("", source, rows, notes);
    }
    Ok(())
}

fn read(
    source: &Source,
    companions: Option<&Companions>,
    is_labelled: bool,
) -> Result<(Option<Vec<Row>>, Notes), DataError> {
    let id = naming::stem(&source.cloud);
    let camera = companions.map_or(Ok(None), |companions| companions.camera(id))?.map(Box::new);
    let Some(label_file) = source.labels.as_deref().filter(|_| is_labelled) else {
        return Ok((None, Notes { camera, ..Notes::default() }));
    };
    let Some(camera) = camera else {
        return Err(unusable(label_file, format!("its boxes cannot be placed without calib/{id}.txt; add that file")));
    };
    let mut labels = Label::read_all(label_file)?;
    let row = |label: &Label| Row {
        class: label.class.clone(),
        cuboid: camera.cuboid(label),
        pastable: label.counts_at(Difficulty::Hard),
    };
    let rows = labels.iter().filter(|label| !label.is_dont_care()).map(row).collect();
    labels.retain(|label| label.is_dont_care() || camera.cuboid(label).is_proper());
    let plane = companions.and_then(|companions| file(&companions.planes, id, &TEXT));
    let road = plane.map(|plane| camera.read_road(&plane)).transpose()?;
    let surroundings = Surroundings { road, others: Vec::new() };
    Ok((Some(rows), Notes { surroundings, labels, camera: Some(camera), ..Notes::default() }))
}
