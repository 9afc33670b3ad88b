//! Scenes as the network takes them. All of this depends on the data alone, so a loader's worker does it.

use std::ops::Range;

use surefoot_data::cloud::Point;
use surefoot_data::segment::{Crop, NO_INSTANCE, PointLabels};
use surefoot_ops::sparse::{Blend, Site, Voxels};

use super::unet::Pyramid;
use super::{Inputs, SoftGroupConfig};

/// The least cells along each axis of a grid.
pub const LEAST_EXTENT: [u32; 3] = [128; 3];

/// A cloud in the network's frame.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    /// In metres.
    pub positions: &'a [Point],
    /// From −1 to 1. It may be empty if the model takes none.
    pub colours: &'a [[f32; 3]],
    /// Likewise.
    pub intensities: &'a [f32],
}

impl Scene<'_> {
    /// The mean input of each of `groups` of points, `[groups, inputs.width()]`.
    pub(super) fn mean_inputs<G: ExactSizeIterator<Item = usize>>(
        &self,
        inputs: Inputs,
        groups: impl Iterator<Item = G>,
    ) -> Vec<f32> {
        let (width, mut means) = (inputs.width(), Vec::new());
        for points in groups {
            let (share, mut sums) = (1.0 / points.len() as f32, [0.0; 7]);
            for point in points {
                let colour = if inputs.colours { &self.colours[point][..] } else { &[] };
                let intensity = if inputs.intensities { &self.intensities[point..=point] } else { &[] };
                let position = if inputs.positions { &self.positions[point][..] } else { &[] };
                let values = colour.iter().chain(intensity).chain(position).chain(&[1.0]);
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            means.extend(sums[..width].iter().map(|sum| sum * share));
        }
        means
    }
}

/// Labelled crops, joined for a training step.
#[derive(Clone, Debug)]
pub struct Batch {
    /// `[voxels, inputs]`.
    pub(super) inputs: Vec<f32>,
    pub(super) pyramid: Pyramid,
    pub(super) voxel_of_points: Vec<u32>,
    pub(super) copies: Blend,
    pub(super) positions: Vec<Point>,
    /// The points of each scene.
    pub(super) scenes: Vec<Range<usize>>,
    /// With instances numbered across the batch.
    pub(super) labels: PointLabels,
    /// From each point to the middle of its instance, and zero without one.
    pub(super) offsets: Vec<Point>,
    pub(super) offset_unit: f32,
}

impl Batch {
    /// For a model with this `config`, which each of the `crops` has the inputs for.
    pub fn new(crops: &[Crop], config: &SoftGroupConfig) -> Self {
        let sites = crops
            .iter()
            .enumerate()
            .flat_map(|(scene, crop)| crop.cells.iter().map(move |cell| Site::new(scene, *cell)));
        let voxels = Voxels::group(sites, LEAST_EXTENT);
        let (mut members, mut inputs) = (voxels.members(), Vec::new());
        let (mut positions, mut scenes, mut labels) = (Vec::new(), Vec::new(), PointLabels::default());
        for (index, crop) in crops.iter().enumerate() {
            let (first, earlier) = (positions.len(), labels.instance_classes.len() as u32);
            let own = members.by_ref().take(voxels.sites.of_sample(index).len());
            let scene = Scene { positions: &crop.positions, colours: &crop.colours, intensities: &crop.intensities };
            inputs.extend(
                scene.mean_inputs(config.inputs, own.map(|points| points.iter().map(|point| *point as usize - first))),
            );
            positions.extend_from_slice(&crop.positions);
            scenes.push(first..positions.len());
            labels.classes.extend_from_slice(&crop.labels.classes);
            labels.instances.extend(crop.labels.instances.iter().map(|instance| instance.saturating_add(earlier)));
            labels.instance_classes.extend_from_slice(&crop.labels.instance_classes);
        }
        Self {
            inputs,
            pyramid: Pyramid::new(&voxels.sites, config.levels),
            voxel_of_points: voxels.of_points(),
            copies: voxels.copies().prepared(),
            offsets: offsets_to_middles(&positions, &labels),
            offset_unit: config.offset_unit(),
            positions,
            scenes,
            labels,
        }
    }
}

fn offsets_to_middles(positions: &[Point], labels: &PointLabels) -> Vec<Point> {
    let (sizes, mut sums) = (labels.instance_sizes(), vec![[0.0; 3]; labels.instance_classes.len()]);
    let points = || positions.iter().zip(&labels.instances);
    for (position, instance) in points().filter(|(_, instance)| **instance != NO_INSTANCE) {
        (0..3).for_each(|axis| sums[*instance as usize][axis] += f64::from(position[axis]));
    }
    let offset = |(position, instance): (&Point, &u32)| match sums.get(*instance as usize) {
        Some(sum) => [0, 1, 2].map(|axis| (sum[axis] / f64::from(sizes[*instance as usize])) as f32 - position[axis]),
        None => [0.0; 3],
    };
    points().map(offset).collect()
}
