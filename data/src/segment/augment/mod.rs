//! From a cloud to what a sparse network is given: its [`Frame`], its [`cells`] and SoftGroup's [`Augmentation`].
//!
//! The steps are thinning, pasting, a random linear map, cropping, elastic distortion and a colour shift. The original
//! distorts before it crops. That only makes the crop's edges wavy, and spends most of the time on discarded points.

mod affine;
mod elastic;
mod frame;
mod grid;
mod paste;
mod scene;
#[cfg(test)]
mod tests;
mod window;

use std::array::from_fn;
use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use self::affine::Affine;
pub use self::frame::Frame;
pub use self::grid::{MAX_CELLS, cells};
use self::scene::Scene;
use super::{Class, PointLabels};
use crate::augment::{happens, uniform};
use crate::cloud::{Cloud, Point};
use crate::random::Random;

const MAX_PASTE: usize = 1000;
const MAX_DISTORTIONS: usize = 16;

/// How strongly each step is applied. The default is SoftGroup's for ScanNet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    /// The share of the points that is kept, at random. It is 0.25 for S3DIS. A recipe has it as `model.parts`.
    #[serde(skip, default = "all")]
    pub keep: f64,
    /// The deviation of the noise on each entry of the linear map.
    pub jitter: f32,
    /// Whether x is mirrored half of the time.
    pub flip: bool,
    /// Whether the scene is turned about z by any angle.
    pub rotate: bool,
    /// The smallest and the largest factor on the scene's size.
    pub scale: [f32; 2],
    /// The granularity and the magnitude of each elastic distortion, in voxels.
    pub elastic: Vec<[f32; 2]>,
    /// The deviation of the shift of each colour channel, which runs from -1 to 1.
    pub colour_shift: f32,
    /// A scene with more points is cropped, to between half of this and all of it.
    pub max_points: usize,
    /// The side of the crop in voxels, unless it would then hold too many points or too few.
    pub window: u32,
    /// The most copies of the scene's own objects that are added to it, for datasets with few. Each is turned, scaled,
    /// recoloured and set down at its own height where there is room. The original has no such step.
    pub paste: usize,
}

fn all() -> f64 {
    1.0
}

/// A training sample. Each column has a row for each point, unless the cloud lacks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crop {
    /// Metres, after the linear map but without the elastic distortion.
    pub positions: Vec<Point>,
    /// Voxels, after the elastic distortion.
    pub cells: Vec<[u32; 3]>,
    /// [`normalised`] and shifted, or empty.
    pub colours: Vec<[f32; 3]>,
    /// As in the cloud, or empty.
    pub intensities: Vec<f32>,
    /// The truth, with the instances numbered afresh.
    pub labels: PointLabels,
}

/// A colour as the network takes it, from -1 to 1.
pub fn normalised(colour: [u8; 3]) -> [f32; 3] {
    colour.map(|byte| f32::from(byte) / 127.5 - 1.0)
}

impl Default for Augmentation {
    fn default() -> Self {
        Self {
            keep: 1.0,
            jitter: 0.1,
            flip: true,
            rotate: true,
            scale: [0.95, 1.05],
            elastic: vec![[6.0, 40.0], [20.0, 160.0]],
            colour_shift: 0.1,
            max_points: 250_000,
            window: 512,
            paste: 0,
        }
    }
}

impl Augmentation {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        let Self { keep, jitter, scale, ref elastic, colour_shift, max_points, window, paste, .. } = *self;
        if !(keep > 0.0 && keep <= 1.0) {
            return Err(format!("keep must be above 0 and at most 1, not {keep}"));
        }
        for (name, deviation) in [("jitter", jitter), ("colour_shift", colour_shift)] {
            if !(0.0..=1.0).contains(&deviation) {
                return Err(format!("{name} must be from 0 to 1, not {deviation}"));
            }
        }
        if ![0.01, scale[0], scale[1], 100.0].is_sorted() {
            return Err(format!("scale must be two factors from 0.01 to 100, the smaller first, not {scale:?}"));
        }
        let is_sound = |[granularity, size]: &[f32; 2]| (1.0..=1e4).contains(granularity) && (0.0..=1e4).contains(size);
        if elastic.len() > MAX_DISTORTIONS || !elastic.iter().all(is_sound) {
            return Err(format!(
                "elastic must be at most {MAX_DISTORTIONS} pairs of a granularity from 1 to 10000 voxels and a \
                 magnitude from 0 to 10000, not {elastic:?}"
            ));
        }
        if max_points == 0 {
            return Err("max_points must be at least 1, not 0".into());
        }
        if !(1..=MAX_CELLS).contains(&window) {
            return Err(format!("window must be from 1 to {MAX_CELLS} voxels, not {window}"));
        }
        if paste > MAX_PASTE {
            return Err(format!("paste must be from 0 to {MAX_PASTE} copies, not {paste}"));
        }
        Ok(())
    }

    /// A random sample of a scene, for voxels of `voxel` metres. A pure function of its arguments.
    ///
    /// The sample is empty only if the cloud is. Up to 1% of the points are left out if they alone make the scene too
    /// wide for a grid; a sample that is too wide all the same is the error of [`cells`].
    pub fn apply(
        &self,
        cloud: &Cloud,
        labels: &PointLabels,
        classes: &[Class],
        frame: &Frame,
        voxel: f64,
        random: &mut Random,
    ) -> Result<Crop, String> {
        self.validate().and(frame.validate()).and(grid::check_voxel(voxel)).and(check_columns(cloud, labels))?;
        if cloud.positions.is_empty() {
            return Ok(Crop::default());
        }
        let metres = |voxels: f32| voxels * voxel as f32;
        let rows = window::thinned(cloud.positions.len(), self.keep, random);
        let mut scene = Scene::new(cloud, rows, frame.placement(&cloud.positions));
        paste::paste(&mut scene, (labels, classes), (self.paste, self.max_points), metres(1.0), random);
        let map = self.linear_map(random);
        scene.positions.iter_mut().for_each(|point| *point = map.apply(*point));

        if let Some(places) = window::without_strays(&scene.positions, metres(1.0)) {
            scene.keep(&places);
        }
        if scene.positions.len() > self.max_points {
            scene.keep(&window::around_a_point(&scene.positions, metres(self.window as f32), self.max_points, random));
        }
        let mut distorted = scene.positions.clone();
        for [granularity, magnitude] in &self.elastic {
            elastic::distort(&mut distorted, metres(*granularity), metres(*magnitude), random);
        }
        let shift = from_fn(|_| self.colour_shift * random.sample::<f32, _>(StandardNormal));
        Ok(Crop {
            cells: cells(&distorted, voxel)?,
            colours: scene.colours(cloud, shift),
            intensities: scene.intensities(cloud),
            labels: scene.labels(labels),
            positions: scene.positions,
        })
    }

    fn linear_map(&self, random: &mut Random) -> Affine {
        let mut noise = || f64::from(self.jitter) * random.sample::<f64, _>(StandardNormal);
        let mut matrix: [[f64; 3]; 3] = from_fn(|row| from_fn(|column| f64::from(row == column) + noise()));
        if self.flip && happens(0.5, random) {
            matrix[0][0] = -matrix[0][0];
        }
        let angle = if self.rotate { uniform(0.0, TAU, random) } else { 0.0 };
        Affine::linear(matrix).then(Affine::turn(angle, uniform(self.scale[0].into(), self.scale[1].into(), random)))
    }
}

fn check_columns(cloud: &Cloud, labels: &PointLabels) -> Result<(), String> {
    let points = cloud.positions.len();
    let columns = [
        ("classes", labels.classes.len(), false),
        ("instances", labels.instances.len(), false),
        ("colours", cloud.colours.len(), true),
        ("intensities", cloud.intensities.len(), true),
    ];
    match columns.into_iter().find(|&(_, rows, optional)| rows != points && !(optional && rows == 0)) {
        Some((name, rows, _)) => Err(format!("the cloud has {points} points, but {name} for {rows}")),
        None => Ok(()),
    }
}
