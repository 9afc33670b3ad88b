//! A module's parameters by path, such as `trunk.stages.2.0.weight`. Paths, unlike ids, agree between processes.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::Tensor;

/// What is known about a parameter besides its values.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Field names and indices from the root, joined by dots.
    pub path: String,
    /// Burn's id for it in this process.
    pub id: ParamId,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Whether it takes a gradient, which is only ever so under autodiff.
    pub trainable: bool,
}

impl Parameter {
    /// The number of values.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether this parameter is `part` or lies within it.
    pub fn is_in(&self, part: &str) -> bool {
        self.path.strip_prefix(part).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

struct Walk<F> {
    path: Vec<String>,
    action: F,
}

impl<F> Walk<F> {
    fn describe<const D: usize>(&self, id: ParamId, tensor: &Tensor<D>) -> Parameter {
        Parameter { path: self.path.join("."), id, shape: tensor.dims().to_vec(), trainable: tensor.is_require_grad() }
    }
}

fn flat<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    let count = tensor.shape().num_elements();
    tensor.without_autodiff().reshape([count])
}

impl<F: FnMut(Parameter, Tensor<1>)> ModuleVisitor for Walk<F> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let tensor = param.val();
        let parameter = self.describe(param.id, &tensor);
        (self.action)(parameter, flat(tensor));
    }
}

impl<F: FnMut(&mut Parameter, Tensor<1>) -> Tensor<1>> ModuleMapper for Walk<F> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (id, tensor, mapper) = param.consume();
        let (mut parameter, dims, tracked) = (self.describe(id, &tensor), tensor.dims(), tensor.is_autodiff());
        let tensor = (self.action)(&mut parameter, flat(tensor)).reshape(dims);
        let tensor = if tracked { tensor.autodiff().set_require_grad(parameter.trainable) } else { tensor };
        Param::from_mapped_value(id, tensor, mapper)
    }
}

/// Every parameter with its values, flattened and outside autodiff, in the order of the module's fields.
pub fn list(module: &impl Module) -> Vec<(Parameter, Tensor<1>)> {
    let mut found = Vec::new();
    module.visit(&mut Walk { path: Vec::new(), action: |parameter, values| found.push((parameter, values)) });
    found
}

/// Replaces the values of every parameter, in the order of [`list`].
///
/// `change` is given the only handle to them unless the module has clones, so it can work in place.
pub fn map<M: Module>(module: M, mut change: impl FnMut(&Parameter, Tensor<1>) -> Tensor<1>) -> M {
    module.map(&mut Walk { path: Vec::new(), action: |parameter: &mut Parameter, values| change(parameter, values) })
}

/// Decides for every parameter of a module under autodiff whether it takes a gradient, in the order of [`list`].
pub fn set_trainable<M: Module>(module: M, mut choose: impl FnMut(&Parameter) -> bool) -> M {
    let action = |parameter: &mut Parameter, values| {
        parameter.trainable = choose(parameter);
        values
    };
    module.map(&mut Walk { path: Vec::new(), action })
}

/// [`map`] that ends with the first error.
pub fn try_map<M: Module, E>(
    module: M,
    mut change: impl FnMut(&Parameter, Tensor<1>) -> Result<Tensor<1>, E>,
) -> Result<M, E> {
    let mut failure = None;
    let module = map(module, |parameter, values| match failure {
        Some(_) => values,
        None => change(parameter, values.clone()).unwrap_or_else(|error| {
            failure = Some(error);
            values
        }),
    });
    failure.map_or(Ok(module), Err)
}
