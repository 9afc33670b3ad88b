//! The grid, anchors and pasting that suit a dataset: the published ones, or ones measured from its data.

use serde::{Deserialize, Serialize};

use super::survey::Survey;
use super::{DataError, Dataset, Frames, Grid, Layout, Object, Quota, Sweep, same_class, unusable};

/// A class whose boxes are this long on average is matched as strictly as cars are.
pub const VEHICLE_LENGTH: f32 = 3.0;
const MOST_PASTED: usize = 15;

/// The box from which the predictions of a class start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    /// Length, width and height.
    pub size: [f32; 3],
    /// The z of its underside.
    pub bottom: f32,
    /// The IoU with a true box from which it is trained to find that box.
    pub positive: f32,
    /// The IoU below which it is background.
    pub negative: f32,
}

/// The settings that depend on the dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// Always valid.
    pub grid: Grid,
    /// One for each class; none if the frames are unlabelled.
    pub anchors: Vec<Anchor>,
    /// Likewise.
    pub quotas: Vec<Quota>,
    /// The most voxels in a frame, in training and in testing.
    pub voxel_cap: [usize; 2],
}

pub(super) struct UsualClass {
    pub name: &'static str,
    anchor: Anchor,
    quota: Quota,
}

const fn usual(
    name: &'static str,
    size: [f32; 3],
    bottom: f32,
    [positive, negative]: [f32; 2],
    quota: Quota,
) -> UsualClass {
    UsualClass { name, anchor: Anchor { size, bottom, positive, negative }, quota }
}

const STRICT: [f32; 2] = [0.6, 0.45];
const LENIENT: [f32; 2] = [0.5, 0.35];
const KITTI_GRID: Grid = Grid { range: [0.0, -40.0, -3.0, 70.4, 40.0, 1.0], voxel: [0.05, 0.05, 0.1] };
const KITTI_CLASSES: [UsualClass; 3] = [
    usual("Car", [3.9, 1.6, 1.56], -1.78, STRICT, Quota::Add(15)),
    usual("Pedestrian", [0.8, 0.6, 1.73], -0.6, LENIENT, Quota::Add(10)),
    usual("Cyclist", [1.76, 0.6, 1.73], -0.6, LENIENT, Quota::Add(10)),
];
const ONCE_GRID: Grid = Grid { range: [-75.2, -75.2, -5.0, 75.2, 75.2, 3.0], voxel: [0.1, 0.1, 0.2] };
const ONCE_CLASSES: [UsualClass; 5] = [
    usual("Car", [4.38, 1.87, 1.59], -1.71, STRICT, Quota::TopUp(1)),
    usual("Bus", [11.11, 2.88, 3.41], -1.74, [0.55, 0.4], Quota::TopUp(4)),
    usual("Truck", [7.52, 2.5, 2.62], -1.55, [0.55, 0.4], Quota::TopUp(3)),
    usual("Pedestrian", [0.75, 0.76, 1.69], -1.62, [0.3, 0.15], Quota::TopUp(2)),
    usual("Cyclist", [2.18, 0.79, 1.43], -1.65, LENIENT, Quota::TopUp(2)),
];

pub(super) fn usual_classes(layout: Layout) -> &'static [UsualClass] {
    match layout {
        Layout::Kitti => &KITTI_CLASSES,
        Layout::Once => &ONCE_CLASSES,
        Layout::Plain => &[],
    }
}

impl Preset {
    /// The classes and the settings that were published for KITTI or ONCE.
    pub fn published(layout: Layout) -> Option<(Vec<String>, Self)> {
        let (grid, voxel_cap) = match layout {
            Layout::Kitti => (KITTI_GRID, [16_000, 40_000]),
            Layout::Once => (ONCE_GRID, [60_000; 2]),
            Layout::Plain => return None,
        };
        let (names, (anchors, quotas)) =
            usual_classes(layout).iter().map(|class| (class.name.to_owned(), (class.anchor, class.quota))).unzip();
        Some((names, Self { grid, anchors, quotas, voxel_cap }))
    }
}

impl Dataset {
    /// The settings for training on `frames`: KITTI's or ONCE's own, and measured ones where there are none.
    ///
    /// It goes by some of their `sweeps`, and refuses data in the wrong units or frame of reference.
    pub fn preset(&self, frames: &Frames, sweeps: Vec<Sweep>) -> Result<Preset, DataError> {
        let (mut anchors, mut quotas) = (Vec::new(), Vec::new());
        if frames.is_labelled() {
            frames.check_classes()?;
            for (name, class) in self.classes().iter().zip(0..) {
                let (anchor, quota) = match usual_classes(self.layout).iter().find(|usual| same_class(usual.name, name))
                {
                    Some(usual) => (usual.anchor, usual.quota),
                    None => self.measure_class(frames, class)?,
                };
                anchors.push(anchor);
                quotas.push(quota);
            }
        }
        let survey = Survey::new(frames, sweeps)?;
        let (grid, voxel_cap) = match Preset::published(self.layout) {
            Some((_, published)) => (published.grid, published.voxel_cap),
            None => {
                let grid = survey.grid();
                (grid, survey.voxel_cap(&grid))
            }
        };
        Ok(Preset { grid, anchors, quotas, voxel_cap })
    }

    fn measure_class(&self, frames: &Frames, class: u16) -> Result<(Anchor, Quota), DataError> {
        let mut objects: Vec<&Object> = frames.all_objects().filter(|object| object.class == class).collect();
        let quota = Quota::TopUp((2 * objects.len()).div_ceil(frames.len()).clamp(2, MOST_PASTED));
        if objects.is_empty() {
            if !self.options.classes.is_empty() {
                let (name, others) = (&self.classes()[usize::from(class)], frames.index.describe_other_classes());
                let others = others.map(|others| format!(" (the labels also have {others})")).unwrap_or_default();
                let problem =
                    format!("no training box is of the class \"{name}\"{others}; correct the setting `classes`");
                return Err(unusable(&self.root, problem));
            }
            // Only another split has this class, so nothing is learnt of it whatever its anchor.
            objects = frames.all_objects().collect();
        }
        let mean = |value: &dyn Fn(&Object) -> f32| {
            let total: f64 = objects.iter().map(|object| f64::from(value(object))).sum();
            ((total / objects.len() as f64 * 1e3).round() / 1e3) as f32
        };
        let size = [0, 1, 2].map(|axis| mean(&|object| object.cuboid.size[axis]).max(1e-3));
        let bottom = mean(&|object| object.cuboid.centre[2] - object.cuboid.size[2] / 2.0);
        let [positive, negative] = if size[0].max(size[1]) >= VEHICLE_LENGTH { STRICT } else { LENIENT };
        Ok((Anchor { size, bottom, positive, negative }, quota))
    }
}

impl Frames {
    pub(super) fn all_objects(&self) -> impl Iterator<Item = &Object> {
        (0..self.len()).flat_map(|frame| self.objects(frame))
    }

    /// Refuses frames that some of their `sweeps` show to be in the wrong units or frame of reference.
    pub fn check_sense(&self, sweeps: Vec<Sweep>) -> Result<(), DataError> {
        Survey::new(self, sweeps).map(drop)
    }

    fn check_classes(&self) -> Result<(), DataError> {
        if self.all_objects().next().is_some() {
            return Ok(());
        }
        let problem = match self.index.describe_other_classes() {
            Some(others) => format!(
                "the class filter leaves no training box: the classes are {}, but the labels have {others}; name some of \
                 those in the setting `classes`",
                self.classes().join(", ")
            ),
            None => "the training frames have no boxes; label some, or choose another split".into(),
        };
        Err(unusable(&self.index.root, problem))
    }

    /// Refuses to train if no box would survive, naming the filter that removes them: the classes or the range.
    ///
    /// Otherwise it gives a warning for each class that has no box, or has over a tenth of them out of range.
    pub fn check_boxes(&self, grid: &Grid) -> Result<Vec<String>, DataError> {
        self.check_classes()?;
        let mut counts = vec![[0_usize; 2]; self.classes().len()];
        for object in self.all_objects() {
            counts[usize::from(object.class)][usize::from(grid.holds(object.cuboid.centre))] += 1;
        }
        if counts.iter().all(|[_, inside]| *inside == 0) {
            let [low, high] =
                crate::cloud::bounds(self.all_objects().map(|object| object.cuboid.centre)).unwrap_or_default();
            let problem = format!(
                "the range filter leaves no training box: range is {:?}, but the boxes' centres lie from {low:.1?} to \
                 {high:.1?}; widen the setting `range`, or give the boxes in metres from the sensor",
                grid.range
            );
            return Err(unusable(&self.index.root, problem));
        }
        let warning = |(name, &[outside, inside]): (&String, &[usize; 2])| match outside + inside {
            0 => Some(format!("no training box is of the class {name}")),
            all if outside * 10 > all => {
                Some(format!("{outside} of the {all} training boxes of the class {name} are out of range"))
            }
            _ => None,
        };
        Ok(self.classes().iter().zip(&counts).filter_map(warning).collect())
    }
}
