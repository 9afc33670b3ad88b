//! First weights, which depend on a seed and a parameter's path alone.

use burn::module::Module;
use burn::tensor::{Tensor, TensorData};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use surefoot_data::random::{self, Random};
use surefoot_ops::parameters::{self, Parameter};
use xxhash_rust::xxh3::xxh3_64;

/// The values that each output of a kernel sums.
pub(crate) fn fan_in(parameter: &Parameter) -> f32 {
    parameter.count() as f32 / parameter.shape[0] as f32
}

/// Values within ±`bound`.
pub(crate) fn uniform(parameter: &Parameter, bound: f32, random: &mut Random) -> Vec<f32> {
    (0..parameter.count()).map(|_| (2.0 * random.random::<f32>() - 1.0) * bound).collect()
}

/// Values around 0 with this `deviation`.
pub(crate) fn normal(parameter: &Parameter, deviation: f32, random: &mut Random) -> Vec<f32> {
    (0..parameter.count()).map(|_| random.sample::<f32, _>(StandardNormal) * deviation).collect()
}

/// Draws every kernel uniformly within ±1/√fan-in. A kernel depends only on `seed` and its path, on any device.
pub fn randomise<M: Module>(module: M, seed: u64) -> M {
    draw(module, seed, |parameter, random| {
        let bound = (parameter.shape[0] as f32 / parameter.count() as f32).sqrt();
        (parameter.shape.len() > 1).then(|| uniform(parameter, bound, random))
    })
}

/// Gives each parameter the `values` that are drawn for it, if any, from numbers that depend on `seed` and its path.
pub fn draw<M: Module>(module: M, seed: u64, values: impl Fn(&Parameter, &mut Random) -> Option<Vec<f32>> + Sync) -> M {
    let all: Vec<Parameter> = parameters::list(&module).into_iter().map(|(parameter, _)| parameter).collect();
    let drawn = all
        .par_iter()
        .map(|parameter| values(parameter, &mut random::keyed(&[seed, xxh3_64(parameter.path.as_bytes())])));
    let mut drawn = drawn.collect::<Vec<_>>().into_iter();
    parameters::map(module, |parameter, old| match drawn.next().flatten() {
        Some(values) => Tensor::from_data(TensorData::new(values, [parameter.count()]), &old.device()),
        None => old,
    })
}
