//! Holds every tuned op on a device against its portable body on the CPU, in value and gradient.
//!
//! One run of [`all`] checks a GPU, its driver and its libraries. A new op adds a kind of [`Case`].

mod cases;
mod replayed;
mod side;
mod sparse;

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::Device;
use serde::Serialize;

use crate::{Precision, devices};
pub use cases::Case;
pub(crate) use side::Side;
pub use sparse::Linking;

/// How one case went.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// The op, its sizes and the precision.
    pub case: String,
    /// What is wrong, if anything.
    pub mismatch: Option<String>,
}

/// The cases, each in f32 and, where it differs on `device`, in bf16.
pub fn all(device: &Device) -> Vec<(Case, Precision)> {
    let has_bf16 = Precision::best_for(device) == Precision::Bf16;
    let in_bf16 = Case::standard()
        .into_iter()
        .filter(|case| has_bf16 && case.has_precision())
        .map(|case| (case, Precision::Bf16));
    Case::standard().into_iter().map(|case| (case, Precision::F32)).chain(in_bf16).collect()
}

impl Case {
    /// Runs it on `device`. A panic is a mismatch too.
    pub fn check(&self, device: &Device, precision: Precision) -> Checked {
        let (tuned, oracle) = (Side::tuned(device, precision), Side::portable(device, precision));
        let compared = catch_unwind(AssertUnwindSafe(|| {
            compare(&self.results(&tuned), &self.results(&oracle), self.tolerance(precision, devices::is_host(device)))
        }));
        let mismatch = compared.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(crate::DeviceError::from_message(text.unwrap_or("a panic")).to_string())
        });
        Checked { case: format!("{self:?} in {precision:?}"), mismatch: mismatch.err() }
    }
}

/// Holds each result to within `tolerance` of its largest `expected` value, or of 1.
pub(crate) fn compare(actual: &[Vec<f32>], expected: &[Vec<f32>], tolerance: f32) -> Result<(), String> {
    let lengths = |results: &[Vec<f32>]| results.iter().map(Vec::len).collect::<Vec<_>>();
    if lengths(actual) != lengths(expected) {
        return Err(format!("the results have {:?} values, not {:?}", lengths(actual), lengths(expected)));
    }
    for (result, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let limit = tolerance * expected.iter().fold(1.0f32, |largest, value| largest.max(value.abs()));
        let is_close = |(actual, expected): &(&f32, &f32)| (*actual - *expected).abs() <= limit;
        if let Some((place, (actual, expected))) =
            actual.iter().zip(expected).enumerate().find(|(_, pair)| !is_close(pair))
        {
            return Err(format!("value {place} of result {result} is {actual}, not {expected}"));
        }
    }
    Ok(())
}
