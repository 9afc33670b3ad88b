//! A whole scene to its classes and instances, in bounded memory.

use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::Point;
use surefoot_data::segment::{Instance, Role, Segmentation, cells};
use surefoot_ops::sparse::{self, Blend, Site, Voxels};
use surefoot_ops::{DeviceError, Pass};

use super::batch::LEAST_EXTENT;
use super::unet::Pyramid;
use super::{Proposal, Scene, SoftGroup, group};
use crate::host;

/// The most voxels that the U-Net takes at once. A larger scene is cut into tiles.
const TILE: usize = 600_000;
/// The cells round a tile that the network also sees, where they fit.
const HALO: u32 = 48;
/// The most members, and proposals, that are refined at once. A larger proposal goes alone.
const REFINED: [usize; 2] = [1 << 20, 256];

/// Why a cloud has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SegmentError {
    /// It lacks an input of the model, or is too wide for a grid. The message has the remedy.
    #[error("{0}")]
    Unsuitable(String),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// What the first half of the network makes of a scene. Points in one voxel share a row.
#[derive(Clone, Debug)]
pub struct SceneOutputs {
    /// The row of each point.
    pub rows: Vec<u32>,
    /// `[rows, channels]`.
    pub features: Tensor<2>,
    /// `[rows, classes]`.
    pub logits: Vec<f32>,
    /// `[rows, 3]`, in metres.
    pub offsets: Vec<f32>,
}

/// Cuts `own` of `sites` in halves until each fits in `limit` with its halo out of `near`, and adds both to `tiles`.
fn cut(sites: &[Site], mut own: Vec<u32>, near: &[u32], limit: usize, tiles: &mut Vec<[Vec<u32>; 2]>) {
    let cell = |row: &u32| sites[*row as usize].cell();
    let spans = [0, 1, 2].map(|axis| {
        own.iter().map(|row| cell(row)[axis]).fold([u32::MAX, 0], |[low, high], at| [low.min(at), high.max(at)])
    });
    let within = |halo: u32| {
        let is_near =
            |row: &&u32| cell(row).iter().zip(spans).all(|(at, [low, high])| at + halo >= low && *at <= high + halo);
        near.iter().filter(is_near).copied().collect::<Vec<_>>()
    };
    let seen = within(HALO);
    if seen.len() > limit && own.len() > limit / 4 {
        let axis = host::argmax(&spans.map(|[low, high]| high - low));
        let (first, second) = own.iter().partition(|row| cell(row)[axis] <= spans[axis][0].midpoint(spans[axis][1]));
        return [first, second].into_iter().for_each(|half| cut(sites, half, &seen, limit, tiles));
    }
    // In a solid cloud the halo would be most of the work, so it shrinks.
    let halos = std::iter::successors(Some(HALO / 2), |halo| (*halo > 0).then_some(halo / 2));
    let seen = [seen].into_iter().chain(halos.map(within)).find(|seen| seen.len() <= limit).unwrap_or_default();
    own.shrink_to_fit();
    tiles.push([own, seen]);
}

impl SoftGroup {
    /// The classes and instances of `scene`.
    pub fn segment(&self, scene: Scene, pass: &mut Pass, device: &Device) -> Result<Segmentation, SegmentError> {
        if scene.positions.is_empty() {
            return Ok(Segmentation { classes: Vec::new(), instances: Vec::new() });
        }
        let SceneOutputs { rows, features, logits: mut scores, offsets } =
            self.forward_scene(scene, TILE, pass, device)?;
        let (config, width) = (self.config(), self.config().classes.len());
        host::softmax(&mut scores, width);
        let best: Vec<u16> = scores.chunks(width).map(|scores| host::argmax(scores) as u16).collect();
        let classes: Vec<u16> = rows.iter().map(|row| best[*row as usize]).collect();
        let shifted = |point: usize| {
            [0, 1, 2].map(|axis| scene.positions[point][axis] + offsets[3 * rows[point] as usize + axis])
        };
        let proposals = group(
            config,
            std::slice::from_ref(&(0..rows.len())),
            |point, class| scores[rows[point] as usize * width + class],
            shifted,
        );
        drop((scores, offsets));
        let instances = self.instances(features, &rows, scene.positions, &proposals, &classes, pass)?;
        Ok(Segmentation { classes, instances })
    }

    /// The trunk and the point heads on a `scene` of at least one point, in tiles of up to `limit` voxels.
    pub fn forward_scene(
        &self,
        scene: Scene,
        limit: usize,
        pass: &mut Pass,
        device: &Device,
    ) -> Result<SceneOutputs, SegmentError> {
        let has = [scene.colours.len(), scene.intensities.len()].map(|rows| rows == scene.positions.len());
        self.config().inputs.check(has).map_err(|cause| SegmentError::Unsuitable(format!("it {cause}")))?;
        let (config, count) = (self.config(), scene.positions.len());
        let voxelise = |part: usize| {
            let positions: Vec<Point> = scene.positions.iter().skip(part).step_by(config.parts).copied().collect();
            let cells = cells(&positions, config.voxel).map_err(SegmentError::Unsuitable)?;
            Ok(Voxels::group(cells.into_iter().map(|cell| Site::new(0, cell)), LEAST_EXTENT))
        };
        let parts = (0..config.parts.min(count)).map(voxelise).collect::<Result<Vec<_>, SegmentError>>()?;
        let extent = [0, 1, 2].map(|axis| parts.iter().map(|part| part.sites.extent()[axis]).max().unwrap_or(0));
        let (mut rows, mut features, mut logits, mut offsets) = (vec![0; count], Vec::new(), Vec::new(), Vec::new());
        for (part, voxels) in parts.into_iter().enumerate() {
            let (sites, mut tiles) = (voxels.sites.list(), Vec::new());
            let all = Vec::from_iter(0..sites.len() as u32);
            cut(sites, all.clone(), &all, limit, &mut tiles);
            let points = |voxel: &u32| {
                voxels.members_of(*voxel as usize).iter().map(|point| *point as usize * config.parts + part)
            };
            for [own, seen] in tiles {
                // Sites keep their places in the whole grid, so that coarser levels agree between tiles.
                let tile = Voxels::group(seen.iter().map(|voxel| sites[*voxel as usize]), extent).sites;
                let inputs = scene.mean_inputs(config.inputs, seen.iter().map(points));
                let all = self.features(inputs, &Pyramid::new(&tile, config.levels), pass, device);
                let kept = sparse::blend(
                    all,
                    &Blend::gather(
                        seen.len(),
                        own.iter().map(|voxel| seen.partition_point(|other| other < voxel) as u32),
                    ),
                );
                for (row, voxel) in ((offsets.len() / 3) as u32..).zip(&own) {
                    points(voxel).for_each(|point| rows[point] = row);
                }
                let (own_logits, own_offsets) = self.heads(kept.clone(), pass);
                logits.extend(host::read(own_logits)?);
                offsets.extend(host::read(own_offsets)?);
                features.push(kept);
            }
        }
        Ok(SceneOutputs { rows, features: Tensor::cat(features, 0), logits, offsets })
    }

    /// The instances, class by class, that come of `proposals` and of the points' `classes`. See [`refine`](Self::refine).
    pub fn instances(
        &self,
        features: Tensor<2>,
        rows: &[u32],
        positions: &[Point],
        mut proposals: &[Proposal],
        classes: &[u16],
        pass: &mut Pass,
    ) -> Result<Vec<Instance>, DeviceError> {
        let (config, channels) = (self.config(), self.config().instance_classes());
        let (role, width) = (|class: u16| config.classes[usize::from(class)].role, channels.len() + 1);
        let whole = |class: &u16| {
            let points = (0..).zip(classes).filter(|(_, own)| *own == class).map(|(point, _)| point);
            Instance { class: *class, confidence: 1.0, points: points.collect() }
        };
        let wholes = channels.iter().filter(|class| role(**class) == Role::Whole).map(whole);
        let mut instances: Vec<Instance> = wholes.filter(|instance| !instance.points.is_empty()).collect();
        while !proposals.is_empty() {
            let (mut members, own) = (0, proposals.iter().take(REFINED[1]));
            let fitting = own.take_while(|proposal| {
                members += proposal.len();
                members <= REFINED[0]
            });
            let own;
            (own, proposals) = proposals.split_at(fitting.count().max(1));
            let refined = self.refine(features.clone(), rows, positions, own, [0.0; 3], pass);
            let (mut scores, overlaps, masks) =
                (host::read(refined.class_logits)?, host::read(refined.overlaps)?, host::read(refined.mask_logits)?);
            host::softmax(&mut scores, width);
            for (proposal, (members, cells)) in own.iter().zip(&refined.cells).enumerate() {
                let mut members: Vec<(u32, u32)> = members.iter().copied().zip(cells.iter().copied()).collect();
                members.sort_unstable();
                for (channel, class) in channels.iter().enumerate() {
                    let (score, overlap) = (scores[proposal * width + channel], overlaps[proposal * width + channel]);
                    if role(*class) == Role::Objects && score > config.masks.class_threshold {
                        let inside = members
                            .iter()
                            .filter(|(_, cell)| masks[*cell as usize * width + channel] > config.masks.mask_threshold);
                        let instance = Instance {
                            class: *class,
                            confidence: score * overlap.clamp(0.0, 1.0),
                            points: inside.map(|(point, _)| *point).collect(),
                        };
                        instances.extend(Some(instance).filter(|instance| {
                            instance.points.len() >= config.masks.min_points.max(1) && instance.confidence.is_finite()
                        }));
                    }
                }
            }
        }
        instances.sort_by_key(|instance| instance.class);
        Ok(instances)
    }
}
