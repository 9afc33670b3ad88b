//! Goldens that hold every n-th row of a result, with a tolerance relative to its largest value.

use burn::module::{Module, ModuleVisitor, Param};
use burn::optim::GradientsParams;
use burn::tensor::Tensor;
use surefoot_ops::archive::Archive;
use surefoot_ops::{Pending, parameters};

use crate::{assert_close, golden, goldens, values};

/// One golden file.
#[derive(Clone, Copy)]
pub struct Golden<'a>(pub &'a str);

impl Golden<'_> {
    pub fn get(self, name: &str) -> Vec<f32> {
        golden(self.0, name)
    }

    pub fn rows<const N: usize>(self, name: &str) -> Vec<[f32; N]> {
        self.get(name).as_chunks().0.to_vec()
    }

    pub fn names(self, start: &str) -> Vec<String> {
        let names = Archive::open(&goldens().join(format!("{}.safetensors", self.0))).unwrap().names();
        let names: Vec<_> = names.iter().filter_map(|name| Some(name.strip_prefix(start)?.to_owned())).collect();
        assert!(!names.is_empty(), "{} has nothing under {start}", self.0);
        names
    }

    /// Holds every `step`-th row of this `width` to within `share` of the largest value.
    #[track_caller]
    pub fn holds_within(self, name: &str, actual: &[f32], [width, step]: [usize; 2], share: f32) {
        let (actual, expected): (Vec<f32>, _) =
            (actual.chunks(width).step_by(step).flatten().copied().collect(), self.get(name));
        let largest = expected.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
        assert_close(&format!("{name} of {}", self.0), &actual, &expected, share * largest);
    }

    #[track_caller]
    pub fn holds(self, name: &str, actual: &[f32]) {
        self.holds_within(name, actual, [1, 1], 1e-4);
    }

    #[track_caller]
    pub fn holds_rows(self, name: &str, actual: Tensor<2>, step: usize) {
        let width = actual.dims()[1];
        self.holds_within(name, &values(actual), [width, step], 1e-4);
    }

    /// Holds the `grad.` tensors, which are whole below this `length`, given a model's gradients by the originals' names.
    pub fn holds_gradients(self, gradients: &[(String, Vec<f32>)], length: usize, share: f32) {
        for name in self.names("grad.").iter().filter(|name| name.contains('.')) {
            let (_, actual) =
                gradients.iter().find(|(own, _)| own == name).unwrap_or_else(|| panic!("no gradient for {name}"));
            self.holds_within(&format!("grad.{name}"), actual, [1, if actual.len() < length { 1 } else { 101 }], share);
        }
    }

    /// Holds the `after.` tensors against what the `pending` changes make of `model`, whose parameters have these `names`.
    pub fn holds_statistics(
        self,
        model: &impl Module,
        pending: &[Pending],
        original: impl Fn(&str, Vec<f32>) -> (String, Vec<f32>),
    ) {
        let mut wanted = self.names("after.");
        for (parameter, before) in parameters::list(model) {
            let Some(change) = pending.iter().find(|change| change.id == parameter.id) else { continue };
            let (name, after) = original(
                &parameter.path,
                values(before * (1.0 - change.share) + change.observed.clone() * change.share),
            );
            wanted.extract_if(.., |wanted| *wanted == name).for_each(|_| self.holds(&format!("after.{name}"), &after));
        }
        assert_eq!(wanted, [""; 0]);
    }
}

/// The gradient of each parameter of `model` that has one, by its path.
pub fn gradients(model: &impl Module, found: GradientsParams) -> Vec<(String, Vec<f32>)> {
    struct Collect(GradientsParams, Vec<Option<Vec<f32>>>);
    impl ModuleVisitor for Collect {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
            self.1.push(self.0.remove::<D>(param.id).map(values));
        }
    }
    let mut collect = Collect(found, Vec::new());
    model.visit(&mut collect);
    parameters::list(model)
        .into_iter()
        .zip(collect.1)
        .filter_map(|((parameter, _), gradient)| Some((parameter.path, gradient?)))
        .collect()
}

pub fn total(terms: &[Tensor<1>]) -> Tensor<1> {
    Tensor::cat(terms.to_vec(), 0).sum()
}

pub fn figures(terms: &[Tensor<1>]) -> Vec<f32> {
    terms.iter().cloned().flat_map(values).collect()
}
