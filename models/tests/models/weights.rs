//! Saving, loading, and starting from other weights.

use burn::tensor::Device;
use surefoot_models::trunk::TrunkKind;
use surefoot_models::weights::{Transfer, WeightsError, WeightsFile};
use surefoot_models::yolo::{Yolo, YoloConfig};
use surefoot_ops::parameters;
use tempfile::NamedTempFile;

use crate::{config, fill, values};

fn saved(model: &Yolo) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    model.save(file.as_file()).unwrap();
    file
}

fn named(model: &Yolo) -> Vec<(String, Vec<f32>)> {
    parameters::list(model).into_iter().map(|(parameter, tensor)| (parameter.path, values(tensor))).collect()
}

/// The names and shapes of torchvision's ResNet with these numbers of basic blocks.
fn torch_resnet(blocks: [usize; 4]) -> Vec<(String, Vec<usize>)> {
    let mut keys = vec![("fc.weight".to_owned(), vec![10, 512])];
    let mut layer = |conv: String, norm: String, shape: [usize; 4]| {
        keys.push((format!("{conv}.weight"), shape.to_vec()));
        keys.extend(
            ["weight", "bias", "running_mean", "running_var"].map(|leaf| (format!("{norm}.{leaf}"), vec![shape[0]])),
        );
    };
    layer("conv1".into(), "bn1".into(), [64, 3, 7, 7]);
    for (stage, block) in (0..4).flat_map(|stage| (0..blocks[stage]).map(move |block| (stage, block))) {
        let (name, width) = (format!("layer{}.{block}", stage + 1), 64 << stage);
        let inputs = if block == 0 && stage > 0 { width / 2 } else { width };
        layer(format!("{name}.conv1"), format!("{name}.bn1"), [width, inputs, 3, 3]);
        layer(format!("{name}.conv2"), format!("{name}.bn2"), [width, width, 3, 3]);
        if inputs != width {
            layer(format!("{name}.downsample.0"), format!("{name}.downsample.1"), [width, inputs, 1, 1]);
        }
    }
    keys
}

fn import(keys: &[(String, Vec<usize>)]) -> Result<Transfer, WeightsError> {
    let file = NamedTempFile::new().unwrap();
    fill::write_checkpoint(file.path(), keys);
    Ok(config(TrunkKind::Resnet18, 2).init(0, &Device::flex()).start_from(&WeightsFile::open(file.path())?)?.1)
}

#[test]
fn a_saved_model_loads_whole() {
    let model = YoloConfig { image_size: 96, ..config(TrunkKind::DarknetTiny, 2) }.init(3, &Device::flex());
    let loaded = Yolo::load(saved(&model).path(), &Device::flex()).unwrap();
    assert_eq!(loaded.config(), model.config());
    assert!(named(&loaded) == named(&model));
}

#[test]
fn heads_keep_their_box_rows_and_the_rows_of_classes_with_the_same_name() {
    let with = |classes: &[&str], seed| {
        YoloConfig::new(TrunkKind::DarknetTiny, classes.iter().map(|name| name.to_string()).collect())
            .init(seed, &Device::flex())
    };
    let (source, fresh) = (with(&["cat", "dog", "hen"], 1), with(&["owl", "cat"], 2));
    let (tuned, transfer) = fresh.clone().start_from(&WeightsFile::open(saved(&source).path()).unwrap()).unwrap();
    assert_eq!(
        transfer.fresh,
        ["levels.0.head.weight", "levels.0.head.bias", "levels.1.head.weight", "levels.1.head.bias"]
    );
    let [source, fresh, tuned] = [source, fresh, tuned].map(|model| named(&model));
    let head = tuned.iter().position(|(path, _)| path == "levels.0.head.weight").unwrap();
    let row = |model: &[(String, Vec<f32>)], row: usize| model[head].1[row * 512..][..512].to_vec();
    assert!(tuned[..head] == source[..head]);
    // The second anchor's tx, owl and cat.
    assert_eq!([7, 12, 13].map(|index| row(&tuned, index)), [row(&source, 8), row(&fresh, 12), row(&source, 13)]);
}

#[test]
fn an_imagenet_trunk_loads_under_any_prefix() {
    let keys: Vec<_> =
        torch_resnet([2; 4]).into_iter().map(|(name, shape)| (format!("module.{name}"), shape)).collect();
    let transfer = import(&keys).unwrap();
    assert_eq!((transfer.loaded.len(), transfer.unused), (100, vec!["module.fc.weight".to_owned()]));
    assert!(transfer.fresh.iter().all(|path| path.starts_with("levels.")));
}

/// open-mmlab/mmdetection3d#1461: missing and mismatched keys only warn.
#[test]
fn a_missing_misshapen_or_extra_layer_is_refused() {
    let (mut missing, mut misshapen) = (torch_resnet([2; 4]), torch_resnet([2; 4]));
    missing.retain(|(name, _)| name != "layer3.1.bn2.running_var");
    misshapen[1].1 = vec![64, 1, 7, 7];
    for (keys, culprit) in
        [(missing, "layer3.1.bn2.running_var"), (misshapen, "conv1.weight"), (torch_resnet([3, 2, 2, 2]), "layer1.2.")]
    {
        assert!(import(&keys).unwrap_err().to_string().contains(culprit));
    }
}

/// The file holds the header of a detector whose values are all zero, so the values need not be stored.
#[test]
fn weights_of_format_1_open() {
    let file = NamedTempFile::new().unwrap();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/weights-1.header"), file.path()).unwrap();
    file.as_file().set_len(file.as_file().metadata().unwrap().len() + 4 * 8_678_554).unwrap();
    let model = Yolo::load(file.path(), &Device::flex()).unwrap();
    assert_eq!(model.config(), &config(TrunkKind::DarknetTiny, 2));
    assert!(named(&model).iter().all(|(_, values)| values.iter().all(|value| *value == 0.0)));
}

#[test]
fn a_trunk_with_the_same_shapes_and_another_activation_is_refused() {
    let file = NamedTempFile::new().unwrap();
    fill::write_checkpoint(file.path(), &[("stem.conv1.conv.weight".into(), vec![32, 3, 3, 3])]);
    let outcome =
        config(TrunkKind::Darknet53, 1).init(0, &Device::flex()).start_from(&WeightsFile::open(file.path()).unwrap());
    assert!(outcome.is_err_and(|error| error.to_string().contains("model.trunk=darknet53-timm")));
}
