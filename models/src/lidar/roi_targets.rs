//! Which proposals the second stage trains on, what it should say of them, and its losses.

use std::f32::consts::PI;

use burn::tensor::Tensor;
use burn::tensor::activation::log_sigmoid;
use rand::seq::{IndexedRandom, SliceRandom};
use surefoot_data::cloud::{Cuboid, wrap_angle};
use surefoot_data::lidar::{Detection, Object};
use surefoot_data::random::Random;

use super::anchors::{decode, encode, units};
use super::loss::{constant, gather, nothing, smooth_l1};
use crate::host::weighted_sum;

/// The IoUs from which a proposal is a hard background, and an object's.
const HARD: f32 = 0.1;
const FOREGROUND: f32 = 0.55;

/// A proposal with the truth of its class that it overlaps most.
#[derive(Clone, Copy, Debug)]
pub struct RoiTarget {
    /// The proposal.
    pub proposal: Cuboid,
    /// 0 if there is no such truth.
    pub iou: f32,
    /// The truth in the proposal's frame, turned round if it pointed backwards.
    pub local: Cuboid,
}

/// `proposal` in its own frame.
fn at_origin(proposal: &Cuboid) -> Cuboid {
    Cuboid { size: proposal.size, ..Cuboid::default() }
}

/// The box that the second stage's `code` makes of `proposal`.
pub fn refined(proposal: &Cuboid, code: [f32; 7]) -> Cuboid {
    let local = decode(code, &at_origin(proposal));
    Cuboid { centre: proposal.to_scene()(local.centre), size: local.size, heading: local.heading + proposal.heading }
}

impl RoiTarget {
    /// For a `proposal` in a frame with these `objects`.
    pub fn new(proposal: &Detection, objects: &[Object]) -> Self {
        let (own, proposal) = (objects.iter().filter(|object| object.class == proposal.class), proposal.cuboid);
        let overlaps = own.map(|object| (proposal.iou(&object.cuboid) as f32, object.cuboid));
        let (iou, truth) = overlaps.fold((0.0, proposal), |best, other| if other.0 > best.0 { other } else { best });
        let heading = wrap_angle(truth.heading - proposal.heading, 0.5, PI);
        Self { proposal, iou, local: Cuboid { centre: proposal.to_local()(truth.centre), size: truth.size, heading } }
    }

    /// `count` of a frame's `all`, or none if that is empty: up to half of objects, and of the rest four fifths hard.
    pub(super) fn sample(all: &[Self], count: usize, random: &mut Random) -> Vec<Self> {
        let within = |range: std::ops::Range<f32>| {
            all.iter().filter(|target| range.contains(&target.iou)).copied().collect::<Vec<_>>()
        };
        let (easy, hard, mut chosen) = (within(0.0..HARD), within(HARD..FOREGROUND), within(FOREGROUND..f32::INFINITY));
        let again = |pool: &[Self], count: usize, random: &mut Random| {
            (0..count).filter_map(|_| pool.choose(random).copied()).collect::<Vec<_>>()
        };
        if easy.is_empty() && hard.is_empty() {
            return again(&chosen, count, random);
        }
        chosen.shuffle(random);
        chosen.truncate(count.div_ceil(2));
        let rest = count - chosen.len();
        let of_hard = if easy.is_empty() { rest } else { (rest * 4 / 5).min(hard.len()) };
        [chosen, again(&hard, of_hard, random), again(&easy, rest - of_hard, random)].concat()
    }

    /// The score, box and corner loss of at least one of `targets`, from the second stage's `logits` and `codes` for them.
    pub fn losses(targets: &[Self], logits: Tensor<2>, codes: Tensor<2>) -> [Tensor<1>; 3] {
        let wanted = || targets.iter().map(|target| ((target.iou - 0.25) / 0.5).clamp(0.0, 1.0));
        let likelihood = weighted_sum(log_sigmoid(logits.clone()), wanted().collect())
            + weighted_sum(log_sigmoid(-logits), wanted().map(|wanted| 1.0 - wanted).collect());
        let score = likelihood / -(targets.len() as f32);
        let (rows, regressed): (Vec<u32>, Vec<&Self>) =
            (0..).zip(targets).filter(|(_, target)| target.iou > FOREGROUND).unzip();
        if rows.is_empty() {
            return [score, nothing(&codes), nothing(&codes)];
        }
        let codes = gather(codes, rows);
        let errors = codes.clone()
            - constant(regressed.iter().map(|target| encode(&target.local, &at_origin(&target.proposal))), &codes);
        [score, smooth_l1(errors, 1.0 / 9.0).sum() / regressed.len() as f32, corner_loss(codes, &regressed)]
    }
}

/// How far the corners of each refined box are from the truth's, or from those of the truth turned round.
fn corner_loss(codes: Tensor<2>, targets: &[&RoiTarget]) -> Tensor<1> {
    let column = |table: &Tensor<2>, column: usize| table.clone().narrow(1, column, 1);
    let centres =
        codes.clone().narrow(1, 0, 3) * constant(targets.iter().map(|target| units(&target.proposal)), &codes);
    let sizes = codes.clone().narrow(1, 3, 3).clamp_max(8.0).exp()
        * constant(targets.iter().map(|target| target.proposal.size), &codes);
    let unit = Cuboid { size: [1.0; 3], ..Cuboid::default() }.corners();
    let [x, y, z] =
        [0, 1, 2].map(|axis| column(&sizes, axis) * constant([unit.map(|corner| corner[axis])].into_iter(), &codes));
    let (sin, cos) = (column(&codes, 6).sin(), column(&codes, 6).cos());
    let corners = [x.clone() * cos.clone() - y.clone() * sin.clone(), x * sin + y * cos, z];
    let [straight, turned] = [0.0, PI].map(|turn| {
        let truth = |target: &&RoiTarget| Cuboid { heading: target.local.heading + turn, ..target.local }.corners();
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let wanted = constant(targets.iter().map(|target| truth(target).map(|corner| corner[axis])), &codes);
            (corners[axis].clone() + column(&centres, axis) - wanted).square()
        });
        x + y + z
    });
    // The root has no gradient at zero.
    smooth_l1((straight.min_pair(turned) + 1e-12).sqrt(), 1.0).mean()
}
