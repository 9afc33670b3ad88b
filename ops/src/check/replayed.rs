//! A few whole training steps of a tiny network, with or without graphs.

use burn::tensor::{Tensor, TensorData};

use super::Side;
use crate::{
    self as ops, Activation, Arrays, CommitSpec, ConvSpec, Norm, Readback, Replays, Residual, Rule, UpdateSpec, Updates,
};

const CHANNELS: usize = 16;
const STEPS: u64 = 8;
/// This step's input is not finite, and it must change nothing.
const BAD_STEP: u64 = 5;
const SPEC: UpdateSpec =
    UpdateSpec { rule: Rule::Sgd { momentum: 0.9 }, rate_scale: 1.0, weight_decay: 0.01, averaged: true };
/// With this width no map fills its padded buffer, so that a stock op shows if it is given the wrong end.
const WIDTH: usize = 9;
const SIDES: [usize; 2] = [3, 1];

struct Network {
    /// Two kernels, a gain and a bias, each with its optimiser's state.
    parameters: Vec<(Tensor<1>, Tensor<2>)>,
    counters: Vec<Tensor<1>>,
}

impl Network {
    /// Returns the step's control.
    fn step(&mut self, side: &Side, mut arrays: Arrays) -> Tensor<1> {
        let (input, rate): (Tensor<4>, Tensor<1>) = (arrays.float(0, &side.device), arrays.float(1, &side.device));
        let weights = |index: usize| self.parameters[index].0.clone();
        let kernel = |index: usize| weights(index).reshape([CHANNELS, SIDES[index], SIDES[index], CHANNELS]);
        let kernels = [0, 1].map(|index| kernel(index).autodiff().require_grad());
        let [gain, bias] = [2, 3].map(|index| weights(index).autodiff().require_grad());
        let output = SIDES.into_iter().zip(&kernels).fold(input, |map, (size, kernel)| {
            let spec = ConvSpec { stride: 1, padding: size / 2, precision: side.precision };
            let residual = if size == 1 { Residual::AfterActivation(map.clone()) } else { Residual::None };
            let norm = Norm {
                gain: gain.clone(),
                bias: bias.clone(),
                epsilon: 1e-5,
                activation: Activation::Leaky(0.1),
                residual,
            };
            ops::batch_norm(ops::conv(map, kernel.clone(), spec), norm).0
        });
        let found = ops::add_bias(output, bias.clone()).square().backward();
        let at_kernels = kernels.map(|kernel| kernel.grad(&found).map(|gradient| gradient.flatten(0, 3)));
        let gradients: Vec<Tensor<1>> =
            at_kernels.into_iter().chain([gain, bias].map(|values| values.grad(&found))).flatten().collect();

        let evidence = Tensor::cat(vec![rate, ops::sum_squares(gradients.clone(), &side.device)], 0);
        let settings = CommitSpec { batches: 1, clip_norm: 1.0, ema: 0.9, betas: [0.9, 0.99] };
        let (control, counters) = ops::decide(evidence, self.counters.remove(0), settings);
        self.counters.push(counters);
        self.parameters = Updates::run(control.clone(), |updates| {
            let parameters = std::mem::take(&mut self.parameters).into_iter().zip(gradients);
            parameters.map(|((weights, state), gradient)| updates.apply(weights, state, gradient, SPEC)).collect()
        });
        control
    }
}

/// Each good step's control, and then the weights, states and counters.
pub fn steps(side: &Side, replayed: bool) -> Vec<Vec<f32>> {
    let counts = SIDES.map(|size| (CHANNELS * size).pow(2)).into_iter().chain([CHANNELS; 2]);
    let parameter = |(count, seed)| {
        (side.random([count], seed), side.tensor(vec![0.0; SPEC.slots() * count], [SPEC.slots(), count]))
    };
    let mut network = Network {
        parameters: counts.zip(1..).map(parameter).collect(),
        counters: vec![side.tensor(vec![0.0; 2], [2])],
    };
    let (mut replays, mut results) = (Replays::default(), Vec::new());
    for step in 0..STEPS {
        let shape = [2, 10 + step as usize % 2 * 4, WIDTH, CHANNELS];
        let mut input = side.numbers(shape.iter().product(), 10 + step);
        if step == BAD_STEP {
            input[3] = f32::NAN;
        }
        let arrays = Arrays::new([TensorData::new(input, shape), TensorData::from([0.1 / (step + 1) as f32])]);
        let control = match replayed {
            true => replays.run(0, arrays, &side.device, |arrays| Ok(network.step(side, arrays))),
            false => Ok(Readback::start(network.step(side, arrays))),
        };
        let control = control.and_then(Readback::finish).unwrap_or_else(|cause| panic!("{cause}"));
        assert_eq!(control[0] == 0.0, step == BAD_STEP, "the gate of step {step} is wrong");
        results.extend((step != BAD_STEP).then_some(control));
    }
    #[cfg(feature = "cuda")]
    if replayed && matches!(crate::devices::cube_device(&side.device), Some(burn_cubecl::CubeDevice::Cuda(_))) {
        assert_eq!(replays.recorded(), 2, "each size must have become a graph");
    }
    let parameters =
        network.parameters.into_iter().flat_map(|(weights, state)| [Side::values(weights), Side::values(state)]);
    results.into_iter().chain(parameters).chain(network.counters.into_iter().map(Side::values)).collect()
}
