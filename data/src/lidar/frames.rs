//! The compact index of one split, and loading its sweeps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kitti::Companions;
use super::{Camera, DataError, Label, Layout, Object, Return, Road, Sweep, position, unusable};
use crate::cloud::{self, Cuboid};
use crate::files::naming;
use crate::random::deal;

/// With fewer folders than this, holding out a whole one would take too large a share of a user's frames.
const LEAST_FOLDERS_TO_DEAL: usize = 5;

/// The frames of one split. Clones share the index.
///
/// The methods that take a frame's place panic if it is not below [`len`](Self::len).
#[derive(Clone, Debug)]
pub struct Frames {
    pub(super) index: Arc<Index>,
    rows: Arc<[u32]>,
}

#[derive(Debug)]
pub(super) struct Index {
    pub root: PathBuf,
    pub layout: Layout,
    pub classes: Vec<String>,
    pub cache: Option<PathBuf>,
    pub is_labelled: bool,
    pub sequences: Vec<Sequence>,
    /// The clouds' file names, one after another.
    pub names: String,
    pub entries: Vec<Entry>,
    /// The number of boxes of each class that is not trained on.
    pub other_classes: BTreeMap<String, usize>,
    pub warnings: Vec<String>,
}

/// A folder of clouds.
#[derive(Debug)]
pub(super) struct Sequence {
    pub name: String,
    pub folder: PathBuf,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub name_end: usize,
    pub sequence: u32,
    pub notes: Option<Box<Notes>>,
}

/// What is known of a frame beside its cloud.
#[derive(Debug, Default)]
pub(super) struct Notes {
    pub objects: Vec<Object>,
    /// For each object, whether it is seen well enough to be pasted elsewhere.
    pub pastable: Vec<bool>,
    pub surroundings: Surroundings,
    pub labels: Vec<Label>,
    pub camera: Option<Box<Camera>>,
}

static NO_NOTES: Notes = Notes {
    objects: Vec::new(),
    pastable: Vec::new(),
    surroundings: Surroundings { road: None, others: Vec::new() },
    labels: Vec::new(),
    camera: None,
};

/// What pasting must respect in a frame, beside its objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    /// The surface on which pasted objects are set down.
    pub road: Option<Road>,
    /// The boxes of classes that are not trained on.
    pub others: Vec<Cuboid>,
}

/// What a frame's detections are scored against.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Truth<'a> {
    /// The objects of the dataset's classes, in range or not.
    pub objects: &'a [Object],
    /// On KITTI, the rows of the label file, of every class.
    pub labels: &'a [Label],
    /// On KITTI, the camera in whose frame those are.
    pub camera: Option<&'a Camera>,
}

impl Frames {
    pub(super) fn new(index: Index) -> Self {
        Self { rows: (0..index.entries.len() as u32).collect(), index: Arc::new(index) }
    }

    /// The number of frames.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there is no frame.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether the labels were read. If not, no frame has objects.
    pub fn is_labelled(&self) -> bool {
        self.index.is_labelled
    }

    /// The names of the classes that the objects are numbered by.
    pub fn classes(&self) -> &[String] {
        &self.index.classes
    }

    /// A line for each thing that was dropped or assumed. The parts of a partition repeat those of the whole.
    pub fn warnings(&self) -> &[String] {
        &self.index.warnings
    }

    fn entry(&self, frame: usize) -> &Entry {
        &self.index.entries[self.rows[frame] as usize]
    }

    fn notes(&self, frame: usize) -> &Notes {
        self.entry(frame).notes.as_deref().unwrap_or(&NO_NOTES)
    }

    fn file_name(&self, frame: usize) -> &Path {
        let before = self.index.entries[..self.rows[frame] as usize].last();
        self.index.names[before.map_or(0, |before| before.name_end)..self.entry(frame).name_end].as_ref()
    }

    /// The name of a frame's cloud without its extension. It is unique within the frame's sequence.
    pub fn name(&self, frame: usize) -> &str {
        naming::stem(self.file_name(frame))
    }

    /// ONCE's sequence, or the subfolder of a user's own clouds; empty if there is none.
    pub fn sequence(&self, frame: usize) -> &str {
        &self.index.sequences[self.entry(frame).sequence as usize].name
    }

    /// The file of a frame's cloud.
    pub fn path(&self, frame: usize) -> PathBuf {
        self.index.sequences[self.entry(frame).sequence as usize].folder.join(self.file_name(frame))
    }

    /// A frame's objects of the dataset's classes.
    pub fn objects(&self, frame: usize) -> &[Object] {
        &self.notes(frame).objects
    }

    pub(super) fn pastable(&self, frame: usize) -> Vec<Object> {
        let Notes { objects, pastable, .. } = self.notes(frame);
        objects.iter().zip(pastable).filter(|(_, pastable)| **pastable).map(|(object, _)| *object).collect()
    }

    /// A frame's road and its objects of other classes.
    pub fn surroundings(&self, frame: usize) -> &Surroundings {
        &self.notes(frame).surroundings
    }

    /// A KITTI frame's camera.
    pub fn camera(&self, frame: usize) -> Option<&Camera> {
        self.notes(frame).camera.as_deref()
    }

    /// What a frame is scored against. Its cloud is not read.
    pub fn truth(&self, frame: usize) -> Truth<'_> {
        Truth { objects: self.objects(frame), labels: &self.notes(frame).labels, camera: self.camera(frame) }
    }

    /// Reads a frame's cloud, cut to its camera's view if it has one.
    pub fn load(&self, frame: usize) -> Result<Sweep, DataError> {
        let points = read_points(&self.path(frame), self.index.cache.as_deref(), self.camera(frame))?;
        Ok(Sweep { points, objects: self.objects(frame).to_vec() })
    }

    /// The frames at these places, in that order.
    pub fn subset(&self, frames: impl IntoIterator<Item = usize>) -> Self {
        Self { index: self.index.clone(), rows: frames.into_iter().map(|frame| self.rows[frame]).collect() }
    }

    /// Divides the frames into those kept and a share held out, by their names and the seed alone.
    ///
    /// Neighbouring frames are nearly alike, so sequences stay whole if there are at least two of ONCE's or five of a
    /// user's. With two frames or more and a share strictly between 0 and 1, neither part is empty.
    pub fn partition(&self, seed: u64, held_out_share: f64) -> (Self, Self) {
        let mut sequences: Vec<&str> = (0..self.len()).map(|frame| self.sequence(frame)).collect();
        sequences.dedup();
        sequences.sort_unstable();
        sequences.dedup();
        if sequences.len() < if self.index.layout == Layout::Once { 2 } else { LEAST_FOLDERS_TO_DEAL } {
            let names: Vec<String> =
                (0..self.len()).map(|frame| format!("{}/{}", self.sequence(frame), self.name(frame))).collect();
            let [kept, held_out] = deal(&names.iter().map(String::as_str).collect::<Vec<_>>(), seed, held_out_share);
            return (self.subset(kept), self.subset(held_out));
        }
        let [kept, held_out] = deal(&sequences, seed, held_out_share).map(|part| {
            let is_in_part =
                |frame: &usize| part.binary_search_by_key(&self.sequence(*frame), |&at| sequences[at]).is_ok();
            self.subset((0..self.len()).filter(is_in_part))
        });
        (kept, held_out)
    }

    /// The memory that the index holds, in bytes. The parts of a partition share nearly all of it.
    pub fn heap_bytes(&self) -> usize {
        let Index { sequences, names, entries, .. } = &*self.index;
        let of_sequence =
            |sequence: &Sequence| size_of::<Sequence>() + sequence.name.len() + sequence.folder.capacity();
        let of_notes = |notes: &Notes| {
            size_of::<Notes>()
                + notes.objects.capacity() * size_of::<Object>()
                + notes.pastable.capacity()
                + notes.surroundings.others.capacity() * size_of::<Cuboid>()
                + notes.labels.iter().map(|label| size_of::<Label>() + label.class.len()).sum::<usize>()
                + notes.camera.as_deref().map_or(0, size_of_val)
        };
        size_of_val(&*self.rows)
            + names.capacity()
            + entries.capacity() * size_of::<Entry>()
            + sequences.iter().map(of_sequence).sum::<usize>()
            + entries.iter().filter_map(|entry| entry.notes.as_deref()).map(of_notes).sum::<usize>()
    }
}

/// Reads a lone cloud. One in KITTI's `velodyne` folder with a calibration comes with its camera, and is cut to that
/// camera's view as in training.
pub fn load_for_prediction(path: &Path) -> Result<(Vec<Return>, Option<Camera>), DataError> {
    let absolute = std::path::absolute(path).map_err(|cause| DataError::unreadable(path, cause))?;
    let camera = match Companions::of_clouds_in(naming::parent(&absolute)) {
        Some(companions) => companions.camera(naming::stem(path))?,
        None => None,
    };
    Ok((read_points(path, None, camera.as_ref())?, camera))
}

fn read_points(path: &Path, cache: Option<&Path>, camera: Option<&Camera>) -> Result<Vec<Return>, DataError> {
    let cloud = cloud::read(path, cache)?;
    if cloud.origin != [0.0; 3] {
        let [x, y, z] = cloud.origin;
        return Err(unusable(
            path,
            format!(
                "the points lie near ({x:.0}, {y:.0}, {z:.0}), which looks like map coordinates or millimetres; give \
                 points and boxes in metres from the sensor"
            ),
        ));
    }
    let intensities = cloud.intensities.iter().map(|&value| if value.is_finite() { value } else { 0.0 });
    let returns = cloud.positions.iter().zip(intensities.chain(std::iter::repeat(0.0)));
    let mut points: Vec<Return> = returns.map(|(&[x, y, z], intensity)| [x, y, z, intensity]).collect();
    if let Some(camera) = camera {
        points.retain(|point| camera.sees(position(*point)));
    }
    Ok(points)
}
