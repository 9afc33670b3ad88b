//! Where OpenPCDet keeps our parameters.

use surefoot_ops::parameters::Parameter;

use super::roi::GRID_POINTS;
use crate::weights::{Origin, norm_name};

const BRANCHES: [&str; 5] = ["center", "center_z", "dim", "rot", "hm"];

fn number(part: &str) -> usize {
    part.parse().unwrap_or(0)
}

/// The names of a layer and of the norm after it, which are neighbours in a list.
fn listed(list: &str, place: usize) -> [String; 2] {
    [place, place + 1].map(|place| format!("{list}.{place}"))
}

fn in_pool(pool: &str, path: &[&str], has_cubes: bool) -> [String; 2] {
    match path {
        ["groups", group, "cells", ..] => listed(&format!("{pool}.layer_{group}.separate_local_aggregation_layer"), 0),
        ["groups", group, layer, ..] => {
            let list =
                if has_cubes { format!("{pool}.layer_{group}.post_mlps") } else { format!("{pool}.mlps.{group}") };
            listed(&list, if *layer == "first" { 0 } else { 3 })
        }
        _ => listed(&format!("{pool}.msg_post_mlps"), 0),
    }
}

fn in_trunk(level: usize, path: &[&str], residual: bool) -> [String; 2] {
    let (list, after_entry) = (format!("backbone_3d.conv{}", level + 1), usize::from(level > 0));
    match path {
        ["entry", ..] if level == 0 => listed("backbone_3d.conv_input", 0),
        ["entry", ..] if level == 4 => listed("backbone_3d.conv_out", 0),
        ["entry", ..] => listed(&format!("{list}.0"), 0),
        _ if residual => ["conv", "bn"]
            .map(|kind| format!("{list}.{}.{kind}{}", number(path[1]) / 2 + after_entry, number(path[1]) % 2 + 1)),
        _ => listed(&format!("{list}.{}", number(path[1]) + after_entry), 0),
    }
}

/// That of a `parameter` of a model whose trunk may be `residual`, and whose pools may have cubes.
pub fn origin(parameter: &Parameter, residual: bool, has_cubes: bool) -> Origin {
    let path: Vec<&str> = parameter.path.split('.').collect();
    let alone = |name: &str| [name.to_owned(), name.to_owned()];
    let pair = |list: &str, layer: &str| listed(&format!("roi_head.{list}"), if layer == "first" { 0 } else { 4 });
    let [layer, norm] = match path[..] {
        ["trunk", _, level, ref rest @ ..] => in_trunk(number(level), rest, residual),
        ["bev", "blocks", block, layer, _] => listed(&format!("backbone_2d.blocks.{block}"), 1 + 3 * number(layer)),
        ["bev", layer, ..] => listed(&format!("backbone_2d.deblocks.{}", usize::from(layer == "double")), 0),
        ["anchors", "classes", _] => alone("dense_head.conv_cls"),
        ["anchors", "boxes", _] => alone("dense_head.conv_box"),
        ["anchors", ..] => alone("dense_head.conv_dir_cls"),
        ["centres", _, branch, "hidden", _] => {
            listed(&format!("dense_head.heads_list.0.{}.0", BRANCHES[number(branch)]), 0)
        }
        ["centres", _, branch, "output", _] => {
            alone(&format!("dense_head.heads_list.0.{}.1", BRANCHES[number(branch)]))
        }
        ["centres", ..] => listed("dense_head.shared_conv", 0),
        ["keypoints", "pools", "0", ref rest @ ..] => in_pool("pfe.SA_rawpoints", rest, has_cubes),
        ["keypoints", "pools", pool, ref rest @ ..] => {
            in_pool(&format!("pfe.SA_layers.{}", number(pool) - 1), rest, has_cubes)
        }
        ["keypoints", "fusion", ..] => listed("pfe.vsa_point_feature_fusion", 0),
        ["keypoints", "hidden", layer, ..] => listed("point_head.cls_layers", 3 * number(layer)),
        ["keypoints", ..] => alone("point_head.cls_layers.6"),
        [_, "pool", ref rest @ ..] => in_pool("roi_head.roi_grid_pool_layer", rest, has_cubes),
        [_, "shared", layer, ..] => pair("shared_fc_layer", layer),
        [_, "scoring", layer, ..] => pair("cls_layers", layer),
        [_, "refining", layer, ..] => pair("reg_layers", layer),
        [_, "score", _] => alone("roi_head.cls_layers.7"),
        _ => alone("roi_head.reg_layers.7"),
    };
    let leaf = path[path.len() - 1];
    let rearranged = match (&path[..], &parameter.shape[..]) {
        // Transposed convolutions have their inputs first.
        (["bev", "lift", _], &[outputs, _, _, inputs]) => Some(([inputs, outputs, 1], [1, 2, 0])),
        (["bev", "double", ..], &[outputs, taps, inputs]) => Some(([inputs, outputs, taps], [1, 2, 0])),
        ([.., "cells", "conv", _], &[outputs, cells, inputs]) => Some(([cells, outputs, inputs], [1, 0, 2])),
        // The original lays a proposal's grid out channel by channel.
        (["roi", "shared", "first", "weight"], &[outputs, inputs]) => {
            Some(([outputs, inputs / GRID_POINTS, GRID_POINTS], [0, 2, 1]))
        }
        _ => None,
    };
    let name = format!("{}.{}", if leaf == "weight" { &layer } else { &norm }, norm_name(leaf));
    Origin { names: vec![name], rearranged, less: (leaf == "mean").then(|| format!("{layer}.bias")) }
}
