//! What a dataset's scenes hold, and whether their unit suits the voxels.

use std::array;

use super::{IGNORED, PointLabels};
use crate::cloud::{Cloud, Point, bounds};

/// How many points of a scene have their nearest neighbour sought.
const PROBES: usize = 16;
/// With points further apart than this many voxels, convolutions see each of them alone.
const MAX_SPACING_VOXELS: f64 = 4.0;
const MIN_EXTENT_VOXELS: f64 = 8.0;
const MAX_EXTENT_VOXELS: f64 = super::MAX_CELLS as f64;
const UNITS: [(f64, &str); 4] =
    [(1.0, "metres"), (0.01, "centimetres"), (0.001, "millimetres"), (1000.0, "kilometres")];

/// How much there is of one class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassCounts {
    /// Its points, with or without an instance.
    pub points: u64,
    /// Its instances.
    pub instances: u64,
    /// The points of those.
    pub instance_points: u64,
}

impl ClassCounts {
    /// The mean number of points in an instance, if there is one.
    pub fn mean_instance_size(&self) -> Option<f64> {
        (self.instances > 0).then(|| self.instance_points as f64 / self.instances as f64)
    }
}

/// Sums over scenes, whose order makes no difference. Lengths are in the unit of the clouds given.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    classes: Vec<ClassCounts>,
    /// Those that have a point.
    scenes: Vec<Measures>,
}

#[derive(Clone, Copy, Debug)]
struct Measures {
    points: usize,
    has_colours: bool,
    has_intensities: bool,
    extent: f64,
    /// None if all points coincide.
    spacing: Option<f64>,
}

impl Statistics {
    /// Counts one scene.
    pub fn add(&mut self, cloud: &Cloud, labels: &PointLabels) {
        labels
            .classes
            .iter()
            .filter(|class| **class != IGNORED)
            .for_each(|&class| self.counts(class.into()).points += 1);
        for (&class, size) in labels.instance_classes.iter().zip(labels.instance_sizes()) {
            if class != IGNORED {
                let counts = self.counts(class.into());
                counts.instances += 1;
                counts.instance_points += u64::from(size);
            }
        }
        self.scenes.extend(bounds(cloud.positions.iter().copied()).map(|[low, high]| Measures {
            points: cloud.positions.len(),
            has_colours: !cloud.colours.is_empty(),
            has_intensities: !cloud.intensities.is_empty(),
            extent: (0..3).map(|axis| f64::from(high[axis]) - f64::from(low[axis])).fold(0.0, f64::max),
            spacing: spacing(&cloud.positions),
        }));
    }

    /// Counts the scenes of `other` too.
    pub fn merge(&mut self, other: &Self) {
        for (class, more) in other.classes.iter().enumerate() {
            let counts = self.counts(class);
            counts.points += more.points;
            counts.instances += more.instances;
            counts.instance_points += more.instance_points;
        }
        self.scenes.extend(&other.scenes);
    }

    fn counts(&mut self, class: usize) -> &mut ClassCounts {
        if class >= self.classes.len() {
            self.classes.resize(class + 1, ClassCounts::default());
        }
        &mut self.classes[class]
    }

    /// The counts of the class at this place; zeros for one that was not seen.
    pub fn class(&self, class: usize) -> ClassCounts {
        self.classes.get(class).copied().unwrap_or_default()
    }

    /// Whether there are points, and all have a colour.
    pub fn has_colours(&self) -> bool {
        !self.scenes.is_empty() && self.scenes.iter().all(|scene| scene.has_colours)
    }

    /// Whether there are points, and all have an intensity.
    pub fn has_intensities(&self) -> bool {
        !self.scenes.is_empty() && self.scenes.iter().all(|scene| scene.has_intensities)
    }

    /// The number of points in the largest scene.
    pub fn most_points(&self) -> usize {
        self.scenes.iter().map(|scene| scene.points).max().unwrap_or(0)
    }

    /// The median of the scenes' longest sides.
    pub fn median_extent(&self) -> f64 {
        median(self.scenes.iter().map(|scene| scene.extent)).unwrap_or(0.0)
    }

    /// The longest side of any scene.
    pub fn largest_extent(&self) -> f64 {
        self.scenes.iter().map(|scene| scene.extent).fold(0.0, f64::max)
    }

    /// Refuses a `unit` (metres for each unit of the files) and `voxel` (metres) with which the points would have no
    /// neighbours, a usual scene would be a few voxels, or the largest over 65,535 voxels long.
    pub fn check_units(&self, unit: f64, voxel: f64) -> Result<(), String> {
        for (setting, value) in [("data.unit", unit), ("model.voxel", voxel)] {
            if !(value.is_finite() && value > 0.0) {
                return Err(format!("`{setting}` is {value}; it must be a length above 0, in metres"));
            }
        }
        let Some(spacing) = median(self.scenes.iter().filter_map(|scene| scene.spacing)) else { return Ok(()) };
        let (extent, largest) = (self.median_extent(), self.largest_extent());
        let is_sparse = |unit: f64| spacing * unit > MAX_SPACING_VOXELS * voxel;
        let is_small = |unit: f64| extent * unit < MIN_EXTENT_VOXELS * voxel;
        let is_long = |unit: f64| largest * unit > MAX_EXTENT_VOXELS * voxel;
        let (problem, fitting_voxel) = if is_sparse(unit) {
            let (spacing, extent) = (spacing * unit, extent * unit);
            (
                format!(
                    "points are {} m apart in scenes of {} m, so that each is alone",
                    round(spacing),
                    round(extent)
                ),
                spacing,
            )
        } else if is_small(unit) {
            (format!("a scene is only {} m across", round(extent * unit)), (extent / 200.0).max(spacing / 2.0) * unit)
        } else if is_long(unit) {
            let problem = format!(
                "the largest scene is {} m across, which is over {MAX_EXTENT_VOXELS} voxels (remove stray points far \
                 from the rest, or cut it into tiles)",
                round(largest * unit)
            );
            (problem, 2.0 * largest * unit / MAX_EXTENT_VOXELS)
        } else {
            return Ok(());
        };
        let fitting = UNITS.iter().filter(|(unit, _)| !is_sparse(*unit) && !is_small(*unit) && !is_long(*unit));
        let remedies: String = fitting
            .map(|(unit, name)| {
                format!("`data.unit` to {unit} if the files are in {name} (scenes of {} m), or ", round(extent * unit))
            })
            .collect();
        Err(format!(
            "with `data.unit` = {unit} (metres for each unit of the files) and `model.voxel` = {voxel}, {problem}; set \
             {remedies}`model.voxel` to about {}",
            round(fitting_voxel)
        ))
    }
}

/// The median distance from a few points to their nearest neighbours at another position, in one pass.
fn spacing(points: &[Point]) -> Option<f64> {
    // Steps of the golden ratio fall in line with no sensor's rows or rings.
    let probe =
        |probe: usize| points[(((probe + 1) as f64 * 0.618_033_988_749_895).fract() * points.len() as f64) as usize];
    let [xs, ys, zs]: [[f32; PROBES]; 3] = array::from_fn(|axis| array::from_fn(|at| probe(at)[axis]));
    let mut nearest = [f32::INFINITY; PROBES];
    for &[x, y, z] in points {
        for at in 0..PROBES {
            let squared = crate::cloud::squared_distance([xs[at], ys[at], zs[at]], [x, y, z]);
            nearest[at] = if squared > 0.0 && squared < nearest[at] { squared } else { nearest[at] };
        }
    }
    median(nearest.into_iter().filter(|squared| squared.is_finite()).map(|squared| f64::from(squared).sqrt()))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// To two significant digits.
fn round(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}
