//! PV-RCNN and PV-RCNN++ against OpenPCDet's outputs, and on frames with next to nothing in them.

mod degenerate;
mod heads;
mod networks;

use surefoot_data::cloud::Cuboid;
use surefoot_data::lidar::{Detection, Grid, Layout, Object, Preset};
use surefoot_models::lidar::{Kind, PvRcnnConfig};

use crate::sampled::Golden;

/// The goldens' KITTI or Waymo model, on their reduced range.
fn config(kind: Kind) -> PvRcnnConfig {
    let (classes, preset) = Preset::published(Layout::Kitti).unwrap();
    let mut config = PvRcnnConfig::new(kind, classes, &preset);
    config.trunk.grid.range = [0.0, -4.8, -3.0, 12.8, 4.8, 1.0];
    if kind == Kind::PvrcnnPlus {
        config.trunk.grid = Grid { range: [-12.8, -9.6, -2.0, 12.8, 9.6, 4.0], voxel: [0.1, 0.1, 0.15] };
        (config.trunk.columns, config.keypoints, config.nms_iou) = (5, 512, 0.7);
    }
    config
}

/// Each frame's objects.
fn objects(golden: Golden) -> Vec<Vec<Object>> {
    let object = |[cuboid @ .., label]: &[f32; 8]| {
        (*label > 0.0).then(|| Object { class: *label as u16 - 1, cuboid: (*cuboid).into() })
    };
    golden.rows("boxes").chunks(5).map(|rows| rows.iter().filter_map(object).collect()).collect()
}

/// The proposals that are given for each of two frames.
fn given(golden: Golden) -> Vec<Vec<Detection>> {
    let proposal =
        |(cuboid, label): ([f32; 7], f32)| Detection { class: label as u16 - 1, score: 1.0, cuboid: cuboid.into() };
    let all: Vec<_> = golden.rows("rois").into_iter().zip(golden.get("roi_labels")).map(proposal).collect();
    all.chunks(all.len() / 2).map(<[_]>::to_vec).collect()
}

fn numbers(cuboids: impl IntoIterator<Item = Cuboid>) -> Vec<f32> {
    cuboids.into_iter().flat_map(<[f32; 7]>::from).collect()
}

/// Holds `found` against the tensors that begin with `start`, whose scores have this name.
fn assert_found(golden: Golden, [start, scores]: [&str; 2], found: &[Detection]) {
    assert_eq!(
        found.iter().map(|found| f32::from(found.class + 1)).collect::<Vec<_>>(),
        golden.get(&format!("{start}.labels"))
    );
    golden.holds(&format!("{start}.{scores}"), &found.iter().map(|found| found.score).collect::<Vec<_>>());
    golden.holds(&format!("{start}.boxes"), &numbers(found.iter().map(|found| found.cuboid)));
}
