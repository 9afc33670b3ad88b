//! Where the authors' checkpoints keep our parameters.

use surefoot_ops::parameters::Parameter;

use crate::weights::{Origin, resnet_name};

/// What comes before the names of the trunk.
pub const TRUNK: &str = "feature_extractor.";
const DECAY: &str = "filter_optimizer.residual_module.filter_reg";

fn number(part: &str) -> usize {
    part.parse().unwrap_or(0)
}

fn alone(name: impl Into<String>) -> [String; 2] {
    let name = name.into();
    [name.clone(), name]
}

fn in_encoder(encoder: &str, path: &[&str]) -> [String; 2] {
    let in_block = |block: usize, layer: &str| {
        let known = [("first", "conv1"), ("second", "conv2")].into_iter().find(|(ours, _)| *ours == layer);
        alone(format!("{encoder}.res{block}.{}", known.map_or("downsample", |(_, theirs)| theirs)))
    };
    match *path {
        ["stem", "blocks", block, layer, _] => in_block(number(block) + 1, layer),
        ["joining", layer, _] => in_block(3, layer),
        ["stem", ..] => alone(format!("{encoder}.conv_block.0")),
        ["weights", _] => alone(format!("{encoder}.samp_w_pred")),
        _ => alone(format!("{encoder}.label_pred.0")),
    }
}

/// That of a parameter of the box-to-mask network.
pub fn outline_origin(parameter: &Parameter) -> Origin {
    let path: Vec<&str> = parameter.path.split('.').collect();
    let boxes = |place| ["label_encoder", "bbox_encoder"][number(place)];
    let names = match path[..] {
        ["trunk", ..] => return format!("{TRUNK}{}", resnet_name(&parameter.path)).into(),
        ["decays", place] => return format!("{}.{DECAY}", ["target_model", "target_model_segm"][number(place)]).into(),
        ["features", _] => alone("target_model.feature_extractor.0"),
        ["boxes", place, "labels", _] => [0, 1].map(|part| format!("{}.label_pred.{part}", boxes(place))),
        ["boxes", place, ref rest @ ..] => in_encoder(boxes(place), rest),
        ["encoder", ref rest @ ..] => in_encoder("segm_encoder", rest),
        ["weights", _] => in_encoder("segm_encoder", &path),
        _ => in_decoder(&path[1..]),
    };
    Origin::of_layer(names, path[path.len() - 1])
}

fn in_decoder(path: &[&str]) -> [String; 2] {
    let ["levels", level, ref rest @ ..] = *path else {
        return alone(if path[0] == "hidden" { "decoder.project.conv1" } else { "decoder.project.conv2" });
    };
    let layer = format!("layer{}", 4 - number(level));
    let refining = format!("decoder.RRB{}.{layer}", if rest[0] == "before" { 1 } else { 2 });
    match *rest {
        [list @ ("reduce" | "transform"), place, _] => {
            alone(format!("decoder.TSE.{layer}.{list}.{}", 2 * number(place)))
        }
        ["context", _] => alone(format!("decoder.proj.{layer}.0")),
        ["gate", place, _] => alone(format!("decoder.CAB.{layer}.convreluconv.{}", 2 * number(place))),
        [_, "entry", _] => alone(format!("{refining}.conv1x1")),
        [_, "first", _] => [0, 1].map(|place| format!("{refining}.bblock.{place}")),
        _ => alone(format!("{refining}.bblock.3")),
    }
}

fn in_overlap(path: &[&str]) -> [String; 2] {
    let ["branches", branch, ref rest @ ..] = *path else { return alone("bb_regressor.iou_predictor") };
    let level = number(branch) + 3;
    let (unit, parts) = match *rest {
        ["reference", ..] => (format!("conv{level}_1r"), ["0", "1"]),
        ["summary", ..] => ("fc3_1r".into(), ["0", "1"]),
        ["modulation", ..] => (format!("fc34_{level}r"), ["0", "1"]),
        ["tested", place, _] => (format!("conv{level}_{}t", number(place) + 1), ["0", "1"]),
        _ => (format!("fc{level}_rt"), ["linear", "bn"]),
    };
    parts.map(|part| format!("bb_regressor.{unit}.{part}"))
}

/// That of a `parameter` of a tracker whose classifier may have a block before its features.
pub fn origin(parameter: &Parameter, has_block: bool) -> Origin {
    let path: Vec<&str> = parameter.path.split('.').collect();
    let [layer, norm] = match path[..] {
        ["trunk", ..] => return format!("{TRUNK}{}", resnet_name(&parameter.path)).into(),
        ["classifier", "tables", table] => {
            let names = [
                ("labels", "label_map_predictor.weight"),
                ("leak", "target_mask_predictor.0.weight"),
                ("weights", "spatial_weight_predictor.weight"),
                ("decay", "filter_reg"),
            ];
            let name =
                names.into_iter().find(|(ours, _)| *ours == table).map_or("log_step_length", |(_, theirs)| theirs);
            return Origin {
                rearranged: Some(([parameter.count(), 1, 1], [0, 1, 2])),
                ..format!("classifier.filter_optimizer.{name}").into()
            };
        }
        ["classifier", "block", place, _] => {
            ["conv", "bn"].map(|kind| format!("classifier.feature_extractor.0.{kind}{}", number(place) + 1))
        }
        ["classifier", "features", _] => alone(format!("classifier.feature_extractor.{}", usize::from(has_block))),
        ["classifier", ..] => alone("classifier.filter_initializer.filter_conv"),
        ["overlap", ref rest @ ..] => in_overlap(rest),
        ["scores", _, ref rest @ ..] => in_encoder("clf_encoder", rest),
        [_, "decay"] => return format!("target_model.{DECAY}").into(),
        [_, "features", _] => alone("target_model.feature_extractor.0"),
        [_, "weights", _] => in_encoder("label_encoder", &path[1..]),
        [_, "encoder", ref rest @ ..] => in_encoder("label_encoder", rest),
        _ => in_decoder(&path[2..]),
    };
    // The authors lay a box's bins out channel by channel.
    let rearranged = match (&path[..], &parameter.shape[..]) {
        ([.., "boxes", "weight"], &[width, inputs]) => Some(([width, width, inputs / width], [0, 2, 1])),
        _ => None,
    };
    Origin { rearranged, ..Origin::of_layer([layer, norm], path[path.len() - 1]) }
}
