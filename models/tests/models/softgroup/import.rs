//! Checkpoints in each of spconv's layouts, and those that do not fit.

use burn::tensor::{Device, Tensor};
use surefoot_models::softgroup::{SoftGroup, SoftGroupConfig};
use surefoot_models::weights::{Transfer, WeightsError, WeightsFile};
use surefoot_ops::parameters;

use super::small;
use crate::{fill, goldens, values};

type Tensors = Vec<((String, Vec<usize>), Vec<f32>)>;

/// `model` as a checkpoint with the older names, whose kernels have their outputs, taps and inputs in this `order`.
fn checkpoint(model: &SoftGroup, order: [usize; 3]) -> Tensors {
    let tensor = |(parameter, flat): (parameters::Parameter, Tensor<1>)| {
        let name = format!("net.module.{}", SoftGroup::published_names(&parameter.path).pop().unwrap());
        let kernel = match parameter.shape[..] {
            [outputs, taps, inputs] => [outputs, taps, inputs],
            [outputs, inputs] if name.contains("i_branch") => [outputs, 1, inputs],
            _ => return ((name, parameter.shape), values(flat)),
        };
        let sides = |axis: usize| {
            if axis == 1 { vec![(kernel[1] as f64).cbrt().round() as usize; 3] } else { vec![kernel[axis]] }
        };
        ((name, order.into_iter().flat_map(sides).collect()), values(flat.reshape(kernel).permute(order)))
    };
    parameters::list(model).into_iter().map(tensor).collect()
}

fn start(config: &SoftGroupConfig, tensors: Tensors) -> Result<(SoftGroup, Transfer), WeightsError> {
    let (file, (keys, values)): (_, (Vec<_>, Vec<_>)) =
        (tempfile::NamedTempFile::new().unwrap(), tensors.into_iter().unzip());
    fill::write_values(file.path(), &keys, values.into_iter());
    config.init(2, &Device::flex()).start_from(&WeightsFile::open(file.path())?)
}

fn all_values(model: &SoftGroup) -> Vec<Vec<f32>> {
    parameters::list(model).into_iter().map(|(_, tensor)| values(tensor)).collect()
}

/// Square layers hide a transpose (thangvubk/SoftGroup#33, #40).
#[test]
fn all_three_kernel_layouts_give_the_same_model() {
    let model = small().init(1, &Device::flex());
    for order in [[0, 1, 2], [1, 2, 0], [1, 0, 2]] {
        let (loaded, transfer) = start(&small(), checkpoint(&model, order)).unwrap();
        assert!(transfer.fresh.is_empty() && transfer.unused.is_empty(), "{transfer}");
        assert!(all_values(&loaded) == all_values(&model), "{order:?}");
    }
}

/// A checkpoint that was converted from spconv 1 holds permuted views.
#[test]
fn a_pickle_of_permuted_views_is_read_by_its_strides() {
    let file = WeightsFile::open(&goldens().join("softgroup/views.pth")).unwrap();
    let (model, transfer) =
        SoftGroupConfig { levels: 1, ..small() }.init(1, &Device::flex()).start_from(&file).unwrap();
    assert!(transfer.unused.is_empty() && transfer.loaded.len() == 25, "{transfer}");
    for (parameter, loaded) in parameters::list(&model).into_iter().filter(|(parameter, _)| parameter.is_in("trunk")) {
        let expected = fill::signal(&SoftGroup::published_names(&parameter.path)[0], [parameter.count()]);
        assert!(values(loaded) == values(expected), "{}", parameter.path);
    }
}

/// Missing keys only warned, and the crash came later (open-mmlab/mmdetection3d#1461).
#[test]
fn the_u_net_must_fit_and_only_heads_may_differ() {
    let whole = || checkpoint(&small().init(1, &Device::flex()), [0, 1, 2]);
    let refusal = |config: SoftGroupConfig, tensors| start(&config, tensors).unwrap_err().to_string();
    let lacking = whole().into_iter().filter(|((name, _), _)| !name.ends_with(".unet.u.conv.2.weight")).collect();
    assert!(refusal(small(), lacking).contains("no `unet.u.conv.2.weight`"));
    assert!(refusal(SoftGroupConfig { levels: 2, ..small() }, whole()).contains("no place for `unet.u."));
    assert!(refusal(SoftGroupConfig { channels: 16, ..small() }, whole()).contains("has the shape"));

    let fewer = SoftGroupConfig { classes: small().classes[..3].to_vec(), mean_sizes: vec![1.0; 3], ..small() };
    assert_eq!(start(&fewer, whole()).unwrap().1.fresh.len(), 8);
}
