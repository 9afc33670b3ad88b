//! What is compared.

use burn::tensor::{DType, Int, Tensor, TensorData};

use super::{Linking, Side, replayed, sparse};
use crate::slots::WANTED;
use crate::{self as ops, Activation, CommitSpec, ConvSpec, Moments, Norm, PixelScale, PoolSpec, Precision, Residual};
use crate::{Rule, SlotTargets, UpdateSpec, Updates, portable};

/// An op at some size. A `finish` counts through the three activations and the three kinds of residual.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Case {
    Conv {
        input: [usize; 4],
        outputs: usize,
        size: usize,
        stride: usize,
        padding: usize,
    },
    Depthwise {
        map: [usize; 4],
        stride: usize,
    },
    Norm {
        map: [usize; 4],
        finish: [usize; 2],
    },
    /// A convolution with a fixed norm and no gradient.
    FoldedNorm {
        map: [usize; 4],
        size: usize,
        finish: [usize; 2],
    },
    /// Two convolutions round which their input is added, so that its two gradients meet.
    Block {
        map: [usize; 4],
        size: usize,
    },
    Bias {
        map: [usize; 4],
    },
    /// The moments of values far from zero.
    LargeMean,
    Pool {
        map: [usize; 4],
        spec: PoolSpec,
    },
    Join {
        coarse: [usize; 4],
        fine_channels: usize,
    },
    Pixels {
        size: [usize; 3],
    },
    SlotLoss {
        images: usize,
        slots: usize,
        classes: usize,
    },
    /// A sparse convolution from and to these `channels`, alone and with a fixed norm.
    SparseConv {
        linking: Linking,
        points: usize,
        channels: [usize; 2],
    },
    /// A blend, and the maxima of segments.
    Rows {
        rows: usize,
        channels: usize,
    },
    /// A whole commit of parameters with these numbers of values.
    Commit {
        counts: Vec<usize>,
        rule: Rule,
        averaged: bool,
        finite: bool,
    },
    /// Training steps of two sizes, replayed, against the same steps run as usual on the same device.
    Replay,
}

const ADAM: Rule = Rule::Adam { betas: [0.9, 0.99], epsilon: 1e-8, decoupled: false };
const ADAMW: Rule = Rule::Adam { betas: [0.9, 0.99], epsilon: 1e-8, decoupled: true };

impl Case {
    pub(crate) const RULES: [Rule; 5] =
        [Rule::Blend { share: 0.1 }, Rule::Sgd { momentum: 0.9 }, ADAM, ADAMW, Rule::Nesterov { momentum: 0.9 }];
    pub(crate) const POOLS: [PoolSpec; 5] = [
        PoolSpec { size: 2, stride: 2, padding: [0, 0] },
        PoolSpec { size: 2, stride: 1, padding: [0, 1] },
        PoolSpec { size: 3, stride: 2, padding: [1, 1] },
        PoolSpec { size: 2, stride: 2, padding: [1, 1] },
        PoolSpec { size: 2, stride: 3, padding: [0, 0] },
    ];

    /// The shapes of real layers, and odd and tiny ones.
    pub(super) fn standard() -> Vec<Self> {
        let convs = [
            ([2, 40, 36, 3], 32, 3, 1),
            ([2, 33, 18, 3], 64, 7, 2),
            ([3, 26, 26, 32], 64, 3, 2),
            ([2, 13, 13, 128], 256, 3, 1),
            ([2, 13, 13, 104], 208, 1, 1),
            ([2, 13, 13, 256], 255, 1, 1),
            ([2, 16, 8, 64], 128, 1, 2),
            ([3, 7, 5, 21], 19, 3, 1),
            ([1, 1, 1, 5], 1, 1, 1),
        ];
        let convs =
            convs.map(|(input, outputs, size, stride)| Self::Conv { input, outputs, size, stride, padding: size / 2 });
        let norms = [
            ([4, 52, 50, 32], [2, 0]),
            ([2, 13, 13, 1024], [2, 2]),
            ([3, 16, 8, 328], [1, 1]),
            ([3, 5, 7, 21], [1, 0]),
            ([5, 1, 1, 24], [0, 0]),
        ];
        let commit = |(index, rule): (usize, Rule)| {
            let counts = [70_001, 255, 1].into_iter().chain(30..51).collect();
            Self::Commit { counts, rule, averaged: index % 2 == 1, finite: true }
        };
        let others = [
            Self::FoldedNorm { map: [2, 9, 10, 48], size: 3, finish: [2, 2] },
            Self::Block { map: [2, 12, 10, 32], size: 1 },
            Self::Block { map: [2, 12, 10, 32], size: 3 },
            Self::Depthwise { map: [2, 21, 14, 32], stride: 1 },
            Self::Depthwise { map: [2, 14, 9, 64], stride: 2 },
            Self::Depthwise { map: [3, 1, 2, 5], stride: 2 },
            Self::Bias { map: [2, 13, 13, 24] },
            Self::Bias { map: [2, 13, 13, 255] },
            Self::LargeMean,
            Self::Pool { map: [1, 5, 4, 3], spec: Self::POOLS[4] },
            Self::Join { coarse: [2, 13, 12, 128], fine_channels: 256 },
            Self::Join { coarse: [1, 3, 2, 5], fine_channels: 8 },
            Self::Pixels { size: [2, 101, 93] },
            Self::SlotLoss { images: 3, slots: 507, classes: 20 },
            Self::SlotLoss { images: 1, slots: 15, classes: 1 },
            Self::Commit { counts: vec![300, 7], rule: ADAMW, averaged: true, finite: false },
            Self::Rows { rows: 150, channels: 32 },
            Self::Rows { rows: 9, channels: 3 },
            Self::Replay,
        ];
        let sparse = [
            (0, 700, [32, 32]),
            (0, 90, [6, 16]),
            (0, 300, [96, 72]),
            (1, 400, [16, 32]),
            (2, 200, [5, 7]),
            (4, 500, [64, 32]),
        ];
        let sparse =
            sparse.map(|(kind, points, channels)| Self::SparseConv { linking: Linking::ALL[kind], points, channels });
        let pools = Self::POOLS[..4].iter().map(|spec| Self::Pool { map: [2, 13, 14, 32], spec: *spec });
        let norms = norms.map(|(map, finish)| Self::Norm { map, finish });
        convs
            .into_iter()
            .chain(norms)
            .chain(pools)
            .chain(Self::RULES.into_iter().enumerate().map(commit))
            .chain(sparse)
            .chain(others)
            .collect()
    }

    pub(super) fn has_precision(&self) -> bool {
        !matches!(self, Self::LargeMean | Self::Pixels { .. } | Self::SlotLoss { .. } | Self::Commit { .. })
    }

    pub(super) fn tolerance(&self, precision: Precision, on_host: bool) -> f32 {
        match self {
            Self::Replay => 0.0,
            _ if precision == Precision::Bf16 => 1.5e-2,
            // The second convolution's input is not exact in TF32.
            Self::Block { .. } if !on_host => 2e-3,
            Self::LargeMean => 1e-3,
            Self::Norm { .. } | Self::Block { .. } | Self::SlotLoss { .. } => 1e-4,
            Self::Conv { .. } | Self::FoldedNorm { .. } | Self::Bias { .. } | Self::Commit { .. } => 2e-5,
            Self::Depthwise { .. } | Self::SparseConv { .. } | Self::Rows { .. } => 2e-5,
            Self::Pool { .. } | Self::Join { .. } | Self::Pixels { .. } => 1e-6,
        }
    }

    pub(crate) fn results(&self, side: &Side) -> Vec<Vec<f32>> {
        let spec = |stride, padding| ConvSpec { stride, padding, precision: side.precision };
        let conv = side.pick(ops::conv as fn(_, _, _) -> _, portable::conv);
        let batch_norm = side.pick(ops::batch_norm as fn(_, _) -> _, portable::batch_norm);
        let fixed_norm = side.pick(ops::fixed_norm as fn(_, _, _) -> _, portable::fixed_norm);
        match *self {
            Self::Conv { input, outputs, size, stride, padding } => {
                let inputs = [side.random(input, 1), side.random([outputs, size, size, input[3]], 2)];
                side.with_gradients(inputs, |[x, w]| conv(x, w, spec(stride, padding)))
            }
            Self::Norm { map, finish } => {
                let [x, rest @ ..] = norm_inputs(side, map);
                let observed = batch_norm(side.as_map(x), norm(side, rest, finish)).1;
                let by_batch = |[x, rest @ ..]: [_; 4]| batch_norm(side.as_map(x), norm(side, rest, finish)).0;
                let fixed = |[x, rest @ ..]: [_; 4]| {
                    fixed_norm(side.as_map(x), norm(side, rest, finish), moments(side, map[3]))
                };
                let observed = [observed.mean, observed.unbiased_variance].map(Side::values).into();
                [
                    observed,
                    side.with_gradients(norm_inputs(side, map), by_batch),
                    side.with_gradients(norm_inputs(side, map), fixed),
                ]
                .concat()
            }
            Self::FoldedNorm { map, size, finish } => {
                let ([x, rest @ ..], w) = (norm_inputs(side, map), side.random([map[3], size, size, map[3]], 9));
                let (spec, norm, moments) = (spec(1, size / 2), norm(side, rest, finish), moments(side, map[3]));
                vec![Side::values(match side.is_tuned {
                    true => ops::conv_norm(x, w, spec, norm, moments),
                    false => fixed_norm(conv(x, w, spec), norm, moments),
                })]
            }
            Self::Block { map, size } => {
                let kernels = [2, 9].map(|seed| side.random([map[3], size, size, map[3]], seed));
                let [x, gain, bias, _] = norm_inputs(side, map);
                let [first, second] = kernels;
                side.with_gradients([x, first, second], |[x, first, second]| {
                    // Through an op, since a leaf's gradients are summed in another way.
                    let x = side.as_map(x * 2.0);
                    let body = conv(conv(x.clone(), first, spec(1, size / 2)), second, spec(1, size / 2));
                    batch_norm(body, norm(side, [gain.clone(), bias.clone(), x], [0, 2])).0
                })
            }
            Self::Bias { map } => {
                let ([x, _, bias, _], add_bias) =
                    (norm_inputs(side, map), side.pick(ops::add_bias as fn(_, _) -> _, portable::add_bias));
                side.with_gradients([x, bias], |[x, bias]| add_bias(side.as_map(x), bias.flatten(0, 3)))
            }
            Self::SparseConv { linking, points, channels } => sparse::conv(side, linking, points, channels),
            Self::Depthwise { map, stride } => {
                let depthwise = side.pick(ops::depthwise as fn(_, _, _) -> _, portable::depthwise);
                side.with_gradients([side.random(map, 1), side.random([map[3], 3, 3, 1], 2)], |[x, w]| {
                    depthwise(side.as_map(x), w, stride)
                })
            }
            Self::Rows { rows, channels } => sparse::rows(side, rows, channels),
            Self::LargeMean => {
                let [x, rest @ ..] = norm_inputs(side, [4, 40, 40, 3]);
                vec![Side::values(batch_norm(x + side.pick(3000.0, 0.0), norm(side, rest, [0, 0])).1.unbiased_variance)]
            }
            Self::Pool { map, spec } => {
                let pool = side.pick(ops::max_pool as fn(_, _) -> _, portable::max_pool);
                side.with_gradients([side.random(map, 1)], |[x]| pool(side.as_map(x), spec))
            }
            Self::Join { coarse, fine_channels } => {
                let inputs =
                    [side.random(coarse, 1), side.random([coarse[0], 2 * coarse[1], 2 * coarse[2], fine_channels], 2)];
                let join = side.pick(ops::upsample_join as fn(_, _) -> _, portable::upsample_join);
                side.with_gradients(inputs, |[coarse, fine]| join(side.as_map(coarse), side.as_map(fine)))
            }
            Self::Pixels { size: [batch, height, width] } => {
                let bytes: Vec<u8> = (0..batch * height * width * 3).map(|index| (index * 37) as u8).collect();
                let pixels: Tensor<4, Int> =
                    ops::Arrays::new([TensorData::new(bytes, [batch, height, width, 3])]).int(0, &side.device);
                assert_eq!(pixels.dtype(), DType::U8, "pixels travel as bytes");
                let normalise = side.pick(ops::normalise_pixels as fn(_, _) -> _, portable::normalise_pixels);
                vec![Side::values(normalise(pixels, PixelScale::IMAGENET))]
            }
            Self::SlotLoss { images, slots, classes } => {
                let (targets, loss) = (
                    targets(side, images, slots, classes),
                    side.pick(ops::slot_loss as fn(_, _, _) -> _, portable::slot_loss),
                );
                side.with_gradients([side.random([images, slots, 5 + classes], 1) * 2.0], |[logits]| {
                    loss(logits, targets.clone(), 0.4)
                })
            }
            Self::Commit { ref counts, rule, averaged, finite } => {
                commit(side, counts, UpdateSpec { rule, rate_scale: 0.5, weight_decay: 0.1, averaged }, finite)
            }
            Self::Replay => replayed::steps(&Side::tuned(&side.subject, side.precision), side.is_tuned),
        }
    }
}

/// A map, a gain, a bias and a residual.
fn norm_inputs(side: &Side, map: [usize; 4]) -> [Tensor<4>; 4] {
    [side.random(map, 3), side.random([1, 1, 1, map[3]], 4), side.random([1, 1, 1, map[3]], 5), side.random(map, 6)]
}

fn norm(side: &Side, [gain, bias, residual]: [Tensor<4>; 3], [activation, join]: [usize; 2]) -> Norm {
    let residual = side.as_map(residual);
    let residuals = [Residual::None, Residual::BeforeActivation(residual.clone()), Residual::AfterActivation(residual)];
    let activation = [Activation::Identity, Activation::Relu, Activation::Leaky(0.1)][activation];
    Norm {
        gain: gain.flatten(0, 3),
        bias: bias.flatten(0, 3),
        epsilon: 1e-5,
        activation,
        residual: residuals[join].clone(),
    }
}

fn moments(side: &Side, channels: usize) -> Moments {
    Moments { mean: side.random([channels], 7), variance: side.random([channels], 8) + 1.5 }
}

/// Slots in rows of 13, of which five in each image have a box, and three true boxes that many others come near.
fn targets(side: &Side, images: usize, slots: usize, classes: usize) -> SlotTargets {
    let (rows, width) = (8, WANTED + 5 + classes);
    let layout = (0..5).flat_map(|row| (0..slots).map(move |slot| [slot % 13, slot / 13 % 13, 30, 40, 8][row] as f32));
    let mut positives: Vec<f32> = side.numbers(images * rows * width, 2).into_iter().map(f32::abs).collect();
    for (row, values) in positives.chunks_mut(width).enumerate() {
        match row % rows < 5 {
            true => values[0] = ((row % rows * 2 + row / rows * 101) % slots) as f32,
            false => values[..WANTED].copy_from_slice(&[slots as f32, 0.0, 0.0]),
        }
    }
    let corner =
        |row: usize| if row % rows < 3 { [0.0, 0.0, 33.3, 41.7].map(|side| side + 2.9 * row as f32) } else { [0.0; 4] };
    SlotTargets {
        layout: side.tensor(layout.collect(), [5, slots]),
        positives: side.tensor(positives, [images, rows, width]),
        truths: side.tensor((0..images * rows).flat_map(corner).collect(), [images, rows, 4]),
    }
}

fn commit(side: &Side, counts: &[usize], spec: UpdateSpec, finite: bool) -> Vec<Vec<f32>> {
    let each = || counts.iter().copied().zip(0u64..);
    let gradient = |(count, seed)| {
        side.tensor(
            side.numbers(count, seed).iter().map(|value| if finite { *value } else { f32::NAN }).collect(),
            [count],
        )
    };
    let gradients: Vec<Tensor<1>> = each().map(gradient).collect();
    let squares =
        side.pick(ops::sum_squares as fn(Vec<_>, &_) -> _, portable::sum_squares)(gradients.clone(), &side.device);
    let evidence = Tensor::cat(vec![side.tensor(vec![0.2], [1]), squares, side.random([3], 1)], 0);
    let decide = side.pick(ops::decide as fn(_, _, _) -> _, portable::decide);
    let settings = CommitSpec { batches: 2, clip_norm: 10.0, ema: 0.9, betas: [0.9, 0.99] };
    let (control, counters) = decide(evidence, side.tensor(vec![3.0, 7.0], [2]), settings);

    let updated: Vec<_> = Updates::run(control.clone(), |updates| {
        let update = |((count, seed), gradient)| {
            let state = side.numbers(spec.slots() * count, seed + 200).into_iter().map(f32::abs).collect();
            let (weights, state) = (side.random([count], seed + 100), side.tensor(state, [spec.slots(), count]));
            match side.is_tuned {
                true => updates.apply(weights, state, gradient, spec),
                false => portable::update(weights, state, gradient, control.clone(), spec),
            }
        };
        each().zip(gradients).map(update).collect()
    });
    // Behind a closed gate the other fields are not numbers.
    let control = Side::values(control).into_iter().take(if finite { usize::MAX } else { 1 }).map(|field| vec![field]);
    let updated = updated.into_iter().flat_map(|(weights, state)| [Side::values(weights), Side::values(state)]);
    control.chain([Side::values(counters)]).chain(updated).collect()
}
