//! The ops of a step's commit. None has a gradient, and none makes the host wait for the device.

use burn::tensor::{Device, Tensor};

use crate::backend::{self, from_flex, to_flex};
#[cfg(feature = "cube")]
use crate::cube::{self, from_gpu, to_gpu};
use crate::{CommitSpec, Route, UpdateSpec, portable};

/// The sum of the squares of all `tensors`, `[1]`.
pub fn sum_squares(tensors: impl IntoIterator<Item = Tensor<1>>, device: &Device) -> Tensor<1> {
    let tensors: Vec<_> =
        tensors.into_iter().filter(|values| values.dims() != [0]).map(Tensor::without_autodiff).collect();
    match Route::of(device) {
        Route::Cpu => from_flex(backend::sum_squares(tensors.into_iter().map(to_flex))),
        #[cfg(feature = "cube")]
        Route::Gpu if !tensors.is_empty() => {
            from_gpu(cube::update::sum_squares(&tensors.into_iter().map(to_gpu).collect::<Vec<_>>()))
        }
        _ => portable::sum_squares(tensors, device),
    }
}

/// A step's [`Control`](crate::Control), and the `counters` of steps committed in this stage and in the run after it.
///
/// The `evidence` is the learning rate, the sum of the gradients' squares, and whatever else must be finite for the
/// step to be committed. Counters that nobody else holds may be changed in place.
pub fn decide(evidence: Tensor<1>, counters: Tensor<1>, spec: CommitSpec) -> (Tensor<1>, Tensor<1>) {
    assert!(evidence.dims()[0] >= 2 && counters.dims() == [2], "the evidence or the counters do not fit");
    #[cfg(feature = "cube")]
    if Route::of(&evidence.device()) == Route::Gpu {
        let (control, counters) = cube::update::decide(&to_gpu(evidence), to_gpu(counters), spec);
        return (from_gpu(control), from_gpu(counters));
    }
    portable::decide(evidence, counters, spec)
}

/// The updates of one step, which a GPU makes many at a time.
pub struct Updates {
    control: Tensor<1>,
    #[cfg(feature = "cube")]
    queued: Vec<cube::update::Update>,
}

impl Updates {
    /// Lets `each` ask for updates under the `control` that [`decide`] gave. Their results hold once this returns.
    pub fn run<T>(control: Tensor<1>, each: impl FnOnce(&mut Self) -> T) -> T {
        let mut updates = Self {
            control,
            #[cfg(feature = "cube")]
            queued: Vec::new(),
        };
        let result = each(&mut updates);
        #[cfg(feature = "cube")]
        if !updates.queued.is_empty() {
            cube::update::run(updates.queued, &to_gpu(updates.control));
        }
        result
    }

    /// One gated pass of clipping, optimiser and moving average over flat `weights` and their `state` (`[slots, count]`).
    ///
    /// All tensors must be outside autodiff. Those that nobody else holds are changed in place.
    pub fn apply(
        &mut self,
        weights: Tensor<1>,
        state: Tensor<2>,
        gradient: Tensor<1>,
        spec: UpdateSpec,
    ) -> (Tensor<1>, Tensor<2>) {
        let [count] = weights.dims();
        assert_eq!(
            (state.dims(), gradient.dims()),
            ([spec.slots(), count], [count]),
            "the state or gradient does not fit"
        );
        match Route::of(&weights.device()) {
            Route::Cpu => {
                let tensors = [to_flex(weights), to_flex(state), to_flex(gradient), to_flex(self.control.clone())];
                let (weights, state) = backend::update(tensors, spec);
                (from_flex(weights), from_flex(state))
            }
            #[cfg(feature = "cube")]
            Route::Gpu => {
                let (weights, state) = (cube::owned(to_gpu(weights)), cube::owned(to_gpu(state)));
                let results = (from_gpu(weights.clone()), from_gpu(state.clone()));
                self.queued.push(cube::update::Update { weights, state, gradient: to_gpu(gradient), spec });
                results
            }
            Route::Portable => portable::update(weights, state, gradient, self.control.clone(), spec),
        }
    }
}
