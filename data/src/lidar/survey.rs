//! What a sample of the frames shows: whether the data makes sense, and the grid that suits it.

use rayon::prelude::*;

use super::grid::{STRIDE, tidy};
use super::paste::for_each_inside;
use super::{DataError, Frames, Grid, Object, Sweep, position, unusable};

/// For percentiles, from each frame.
const POINTS: usize = 20_000;
/// The share of the points, at each end of each axis, that is taken for stray returns.
const STRAY: f64 = 0.002;
/// No LiDAR on a vehicle or a mast sees further, in metres.
const MAX_REACH: f32 = 600.0;
const LEAST_EXTENT: f32 = 0.5;
/// In metres: longer than a tram.
const MAX_USUAL_LENGTH: f32 = 45.0;
const MAX_HEADING: f32 = 2.0 * std::f32::consts::TAU;
/// The measured grid has as many layers as the published ones, and about as many cells across at most.
const LAYERS: f64 = 40.0;
const MOST_CELLS: f64 = 1600.0;
/// A voxel's sides are multiples of this, in metres.
const VOXEL_STEP: f64 = 0.05;
const HEADROOM: f32 = 0.5;

pub struct Survey {
    sweeps: Vec<Sweep>,
    /// Those of all frames.
    objects: Vec<Object>,
    /// The least and greatest x, y and z of the points, without strays.
    spans: [[f32; 2]; 3],
}

/// The values with `share` of them below, and with as many above.
fn span(values: impl Iterator<Item = f32>, share: f64) -> Option<[f32; 2]> {
    let mut values: Vec<f32> = values.collect();
    let (last, left_out) = (values.len().checked_sub(1)?, (values.len() as f64 * share) as usize);
    Some(
        [left_out.min(last), last.saturating_sub(left_out)]
            .map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1),
    )
}

impl Survey {
    pub fn new(frames: &Frames, sweeps: Vec<Sweep>) -> Result<Self, DataError> {
        let points = || sweeps.iter().flat_map(|sweep| sweep.points.iter().step_by(sweep.points.len() / POINTS + 1));
        let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(|axis| span(points().map(|point| point[axis]), STRAY)) else {
            return Err(unusable(
                &frames.index.root,
                "the clouds have no points (on KITTI, in the camera's view); check the files",
            ));
        };
        let survey = Self { sweeps, objects: frames.all_objects().copied().collect(), spans: [x, y, z] };
        match survey.fault() {
            Some(problem) => Err(unusable(&frames.index.root, problem)),
            None => Ok(survey),
        }
    }

    fn fault(&self) -> Option<String> {
        let [x, y, z] = self.spans;
        let extent = (x[1] - x[0]).max(y[1] - y[0]);
        let lengths = self.objects.iter().map(|object| object.cuboid.size[0].max(object.cuboid.size[1]));
        let length = span(lengths, 0.5).map_or(0.0, |[median, _]| median);
        let overturned = self.objects.iter().filter(|object| object.cuboid.heading.abs() > MAX_HEADING).count();
        let (boxes, with_points) = self.count_boxes();
        if !(LEAST_EXTENT..=2.0 * MAX_REACH).contains(&extent) {
            Some(format!(
                "the clouds are {extent:.2} across, which does not look like metres; convert points and boxes to metres"
            ))
        } else if length > MAX_USUAL_LENGTH {
            Some(format!(
                "a typical box is {length:.0} long, which does not look like metres; convert points and boxes to metres"
            ))
        } else if self.spans.as_flattened().iter().any(|end| end.abs() > MAX_REACH) {
            Some(format!(
                "the clouds lie at x {x:.0?}, y {y:.0?}, z {z:.0?}, which looks like map coordinates; give points and boxes \
                 in metres from the sensor"
            ))
        } else if overturned * 10 > self.objects.len() {
            Some(format!("{overturned} boxes have a heading of over two turns, which looks like degrees; use radians"))
        } else if with_points * 10 < boxes {
            Some(format!(
                "only {with_points} of {boxes} sampled boxes hold a point; give boxes and points in the same units and \
                 frame, with z up (on KITTI, check the calibration)"
            ))
        } else {
            None
        }
    }

    /// The number of sampled boxes, and of those with a point inside.
    fn count_boxes(&self) -> (usize, usize) {
        let mut holds_a_point = Vec::new();
        for sweep in &self.sweeps {
            let first = holds_a_point.len();
            holds_a_point.resize(first + sweep.objects.len(), false);
            for_each_inside(&sweep.points, &sweep.objects, |_, object| holds_a_point[first + object] = true);
        }
        (holds_a_point.len(), holds_a_point.iter().filter(|holds| **holds).count())
    }

    /// A grid that holds nearly all points and boxes as seen from above, and is as high as the boxes need.
    pub fn grid(&self) -> Grid {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let reach = |object: &Object| if axis == 2 { object.cuboid.size[2] / 2.0 + HEADROOM } else { 0.0 };
            let ends = self
                .objects
                .iter()
                .flat_map(|object| [-1.0, 1.0].map(|side| object.cuboid.centre[axis] + side * reach(object)));
            let points = self.spans[axis];
            match span(ends.filter(|end| end.abs() <= MAX_REACH), STRAY) {
                Some(boxes) if axis == 2 => boxes,
                Some(boxes) => [boxes[0].min(points[0]), boxes[1].max(points[1])],
                None => points,
            }
            .map(f64::from)
        });
        let steps = |extent: f64, cells: f64| (extent / cells / VOXEL_STEP).ceil().max(1.0);
        let side = VOXEL_STEP * steps((x[1] - x[0]).max(y[1] - y[0]), MOST_CELLS);
        let block = side * STRIDE as f64;
        let [x, y] = [x, y].map(|[low, high]| {
            let first = (low / block).floor();
            [first, (high / block).ceil().max(first + 1.0)].map(|blocks| blocks * block)
        });
        let layer = VOXEL_STEP * steps(z[1] - z[0], LAYERS - 1.0).max(2.0);
        let floor = (((z[0] + z[1]) / 2.0 / layer).round() - LAYERS / 2.0) * layer;
        Grid {
            range: [x[0], y[0], floor, x[1], y[1], floor + LAYERS * layer].map(tidy),
            voxel: [side, side, layer].map(tidy),
        }
    }

    /// Caps with room above the fullest sampled frame: for pasting in training, and so that testing loses nothing.
    pub fn voxel_cap(&self, grid: &Grid) -> [usize; 2] {
        let voxels = |sweep: &Sweep| {
            let inside = sweep.points.iter().filter(|point| grid.holds(position(**point)));
            let cell =
                |point: &[f32; 4]| [0, 1, 2].map(|axis| ((point[axis] - grid.range[axis]) / grid.voxel[axis]) as u16);
            let mut cells: Vec<[u16; 3]> = inside.map(cell).collect();
            cells.sort_unstable();
            cells.dedup();
            cells.len()
        };
        let most = self.sweeps.par_iter().map(voxels).max().unwrap_or(0);
        [(most + most / 4).clamp(16_000, 150_000), (2 * most).max(40_000)].map(|cap| cap.next_multiple_of(1000))
    }
}
