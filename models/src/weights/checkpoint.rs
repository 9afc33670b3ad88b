//! Loads the published checkpoints of whole networks. The versions of spconv lay sparse kernels out in three ways.

use std::collections::BTreeSet;

use burn::module::Module;
use burn::tensor::{Tensor, TensorData};
use surefoot_ops::parameters::{self, Parameter};

use super::file::permuted;
use super::{Transfer, WeightsError, WeightsFile};

/// The order of a sparse kernel's axes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    /// spconv 2.2 and later, and ours.
    OutTapsIn,
    /// spconv 1.
    TapsInOut,
    /// The native layout of spconv 2.0 and 2.1.
    TapsOutIn,
}

/// Where one of our parameters lies in a checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The names that it has had. The first is today's.
    pub names: Vec<String>,
    /// A shape to take the values as, and the order of its axes that gives ours, if that is not the usual one.
    pub rearranged: Option<([usize; 3], [usize; 3])>,
    /// For a running mean: the bias that its norm follows. The two cancel, so we keep only their difference.
    pub less: Option<String>,
}

impl Origin {
    /// For the parameter called `leaf` of a layer and the norm after it. A layer without one has its name twice.
    pub fn of_layer([layer, norm]: [String; 2], leaf: &str) -> Self {
        let name = if leaf == "weight" { format!("{layer}.weight") } else { format!("{norm}.{}", norm_name(leaf)) };
        Self { less: (leaf == "mean").then(|| format!("{layer}.bias")), ..name.into() }
    }
}

impl From<String> for Origin {
    fn from(name: String) -> Self {
        Self { names: vec![name], ..Self::default() }
    }
}

/// PyTorch's name for a parameter of one of our norms.
pub fn norm_name(ours: &str) -> &str {
    match ours {
        "gain" => "weight",
        "mean" => "running_mean",
        "variance" => "running_var",
        other => other,
    }
}

/// A checkpoint whose first kernel was found.
pub struct Checkpoint<'a> {
    file: &'a WeightsFile,
    /// What wrappers put before all names, such as `net.module.`.
    prefix: String,
    order: Order,
    /// The channels of the first kernel, if it is sparse.
    pub inputs: usize,
    pub outputs: usize,
}

impl<'a> Checkpoint<'a> {
    /// Looks for the `first` tensor, under whatever prefix.
    pub fn dense(file: &'a WeightsFile, first: &str) -> Option<Self> {
        let prefixes = file.names().into_iter().filter_map(|name| Some(name.strip_suffix(first)?.to_owned()));
        Some(Self { file, prefix: prefixes.min_by_key(String::len)?, order: Order::OutTapsIn, inputs: 0, outputs: 0 })
    }

    /// Looks for the `first` 3×3×3 kernel. It alone tells the order, since it has more outputs than inputs.
    pub fn sparse(file: &'a WeightsFile, first: &str) -> Result<Option<Self>, WeightsError> {
        let Some(found) = Self::dense(file, first) else { return Ok(None) };
        let (order, inputs, outputs) = match *found.shape(first).unwrap_or_default() {
            [outputs, 3, 3, 3, inputs] if outputs > inputs.max(3) => (Order::OutTapsIn, inputs, outputs),
            [3, 3, 3, inputs, outputs] if outputs > inputs => (Order::TapsInOut, inputs, outputs),
            [3, 3, 3, outputs, inputs] if outputs > inputs => (Order::TapsOutIn, inputs, outputs),
            ref shape => return Err(file.misfit(format!("the shape {shape:?} of `{first}` does not tell its layout"))),
        };
        Ok(Some(Self { order, inputs, outputs, ..found }))
    }

    /// The shape of the tensor with this `name`, if there is one.
    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.file.shape(&format!("{}{name}", self.prefix))
    }

    /// Loads each parameter from its `origin`. One that is missing or misshapen is an error, unless it `may_differ`.
    ///
    /// So is a tensor left over whose name begins with `trunk`, since a deeper network has all layers of a shallower one.
    pub fn load_into<M: Module>(
        &self,
        model: M,
        origin: impl Fn(&Parameter) -> Origin,
        may_differ: impl Fn(&Parameter) -> bool,
        trunk: &str,
    ) -> Result<(M, Transfer), WeightsError> {
        let names = self.file.names().into_iter().filter_map(|name| Some(name.strip_prefix(&self.prefix)?.to_owned()));
        let is_counter = |name: &String| ["num_batches_tracked", "global_step"].iter().any(|end| name.ends_with(end));
        let (mut unused, mut transfer): (BTreeSet<String>, _) =
            (names.filter(|name| !is_counter(name)).collect(), Transfer::default());
        let model = parameters::try_map(model, |parameter, fresh| {
            let origin = origin(parameter);
            let name = origin.names.iter().find(|name| self.shape(name).is_some()).unwrap_or(&origin.names[0]);
            let mut values = match self.read(name, parameter, origin.rearranged) {
                Err(WeightsError::Misfit { .. }) if may_differ(parameter) => {
                    transfer.fresh.push(parameter.path.clone());
                    return Ok(fresh);
                }
                values => values?,
            };
            if let Some(bias) = origin.less.filter(|bias| unused.remove(bias)) {
                values.iter_mut().zip(self.read(&bias, parameter, None)?).for_each(|(mean, bias)| *mean -= bias);
            }
            unused.remove(name);
            transfer.loaded.push(parameter.path.clone());
            Ok(Tensor::from_data(TensorData::new(values, [parameter.count()]), &fresh.device()))
        })?;
        if let Some(name) = unused.iter().find(|name| name.starts_with(trunk)) {
            return Err(self.file.misfit(format!("the recipe's network has no place for `{name}`")));
        }
        transfer.unused = unused.into_iter().collect();
        Ok((model, transfer))
    }

    fn read(
        &self,
        name: &str,
        parameter: &Parameter,
        rearranged: Option<([usize; 3], [usize; 3])>,
    ) -> Result<Vec<f32>, WeightsError> {
        let shape = self.shape(name).ok_or_else(|| self.file.misfit(format!("it has no `{name}`")))?;
        let (view, axes) = match (shape, self.order) {
            (&[outputs, a, b, c, inputs], Order::OutTapsIn) => ([outputs, a * b * c, inputs], [0, 1, 2]),
            (&[a, b, c, inputs, outputs], Order::TapsInOut) => ([a * b * c, inputs, outputs], [2, 0, 1]),
            (&[a, b, c, outputs, inputs], Order::TapsOutIn) => ([a * b * c, outputs, inputs], [1, 0, 2]),
            (&[outputs, inputs, ref taps @ ..], _) => ([outputs, inputs, taps.iter().product()], [0, 2, 1]),
            _ => ([shape.iter().product(), 1, 1], [0, 1, 2]),
        };
        let fits = shape.iter().product::<usize>() == parameter.count()
            && (rearranged.is_some() || view[axes[0]] == parameter.shape[0]);
        if !fits {
            return Err(self
                .file
                .misfit(format!("`{name}` has the shape {shape:?}, which does not give {:?}", parameter.shape)));
        }
        let (view, axes) = rearranged.unwrap_or((view, axes));
        Ok(permuted(&self.file.values(&format!("{}{name}", self.prefix))?, view, axes))
    }
}
