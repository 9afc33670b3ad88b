//! A filter for each sequence, and the steepest descent that fits it. All of it is first-order: plain forward ops.
//!
//! A filter is `[sequences, channels, taps × outputs]`. Correlation is one matrix product and a sum of its shifted slices.

use burn::tensor::{DType, Tensor};
use surefoot_ops::sparse::{self, Blend};

/// Scales each of `maps` to a mean square of 1 over `taps` times its channels. The result is f32.
pub fn normalised(maps: Tensor<4>, taps: usize) -> Tensor<4> {
    let dims @ [count, height, width, channels] = maps.dims();
    let flat = maps.cast(DType::F32).reshape([count, height * width * channels]);
    let factor = ((flat.clone().square().sum_dim(1) + 1e-5) * (taps as f32 / (height * width) as f32)).sqrt().recip();
    (flat * factor).reshape(dims)
}

/// The feature maps that the filters of some sequences are applied to.
pub struct Samples {
    /// `[sequences, frames × pixels, channels]`.
    features: Tensor<3>,
    /// From each pixel's product with each tap to the responses.
    shifts: Blend,
    taps: usize,
}

impl Samples {
    /// For filters of this `side`. An even one gives a response with a row and a column more than the `maps` have.
    pub fn new(maps: Tensor<4>, sequences: usize, side: usize) -> Self {
        let [count, height, width, channels] = maps.dims();
        let [rows, columns] = [height, width].map(|length| length + 1 - side % 2);
        let terms = |place: usize| {
            (0..side * side).filter_map(move |tap| {
                let y = (place / columns + tap / side).checked_sub(side / 2).filter(|y| *y < height)?;
                let x = (place % columns + tap % side).checked_sub(side / 2).filter(|x| *x < width)?;
                Some((((y * width + x) * side * side + tap) as u32, 1.0))
            })
        };
        Self {
            features: maps.reshape([sequences, count / sequences * height * width, channels]),
            shifts: Blend::new(height * width * side * side, (0..rows * columns).map(terms)).repeated(count),
            taps: side * side,
        }
    }

    /// The responses to `filter`, `[sequences, frames × places × outputs]`.
    pub fn correlate(&self, filter: Tensor<3>) -> Tensor<2> {
        let ([sequences, pixels, _], outputs) = (self.features.dims(), filter.dims()[2] / self.taps);
        let products = self.features.clone().matmul(filter).reshape([sequences * pixels * self.taps, outputs]);
        let responses = sparse::blend(products, &self.shifts);
        let count = responses.dims()[0] / sequences * outputs;
        responses.reshape([sequences, count])
    }

    /// The adjoint of [`correlate`](Self::correlate).
    fn adjoint(&self, responses: Tensor<2>, outputs: usize) -> Tensor<3> {
        let ([sequences, pixels, _], count) = (self.features.dims(), responses.dims()[1]);
        let spread = sparse::blend(responses.reshape([sequences * count / outputs, outputs]), &self.shifts.reversed());
        self.features.clone().swap_dims(1, 2).matmul(spread.reshape([sequences, pixels, self.taps * outputs]))
    }
}

/// What a filter is fitted to: the least of `‖weights × (φ(responses) − labels)‖² + decay × ‖filter‖²`.
pub struct Problem {
    /// These three are shaped like the responses.
    pub labels: Tensor<2>,
    pub weights: Tensor<2>,
    /// φ's slope below zero, if it is not 1.
    pub leak: Option<Tensor<2>>,
    /// `[1]`.
    pub decay: Tensor<1>,
    /// `[1]`: the share of the best step that is taken, if it is not 1.
    pub pace: Option<Tensor<1>>,
}

impl Problem {
    /// `filter` and what it is after each of these `steps` on `samples`.
    pub fn descend(&self, samples: &Samples, filter: Tensor<3>, steps: usize) -> Vec<Tensor<3>> {
        let ([sequences, channels, width], decay) = (filter.dims(), self.decay.clone().unsqueeze::<2>());
        let (mut responses, mut filters) = (samples.correlate(filter.clone()), vec![filter]);
        for step in 0..steps {
            let slopes = match &self.leak {
                Some(leak) => {
                    let above = (responses.clone().detach().sign() + 1.0) / 2.0;
                    self.weights.clone() * (above.clone() + (1.0f32 - above) * leak.clone())
                }
                None => self.weights.clone(),
            };
            let residuals = slopes.clone() * responses.clone() - self.weights.clone() * self.labels.clone();
            let gradient = samples.adjoint(slopes.clone() * residuals, width / samples.taps)
                + filters[step].clone() * decay.clone().unsqueeze();
            let (change, size) = (
                samples.correlate(gradient.clone()),
                gradient.clone().square().reshape([sequences, channels * width]).sum_dim(1),
            );
            let curvature = (slopes * change.clone()).square().sum_dim(1) + size.clone() * decay.clone();
            let length = self
                .pace
                .iter()
                .fold(size / curvature.clamp_min(1e-8), |length, pace| length * pace.clone().unsqueeze());
            // The responses are linear in the filter, which saves correlating again.
            responses = responses - change * length.clone();
            filters.push(filters[step].clone() - gradient * length.unsqueeze_dim(2));
        }
        filters
    }
}
