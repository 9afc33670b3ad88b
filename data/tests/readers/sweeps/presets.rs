use proptest::prelude::*;
use surefoot_data::lidar::Grid;

use super::*;

const KITTI: Grid = Grid { range: [0.0, -40.0, -3.0, 70.4, 40.0, 1.0], voxel: [0.05, 0.05, 0.1] };

#[test]
fn a_users_preset_is_measured() {
    let folder = streets(40);
    let (dataset, train) = (open(&folder), open(&folder).labelled("train").unwrap());
    let preset = preset_of(&dataset, &train).unwrap();
    assert_eq!(preset.grid, Grid { range: [0.0, -6.4, -2.7, 12.8, 6.4, 1.3], voxel: [0.05, 0.05, 0.1] });
    assert_eq!((preset.grid.validate(), preset.voxel_cap), (Ok(()), [16_000, 40_000]));
    let [car, pedestrian] = preset.anchors[..] else { panic!("{preset:?}") };
    assert!((car.size[0] - 3.9).abs() < 0.1 && (car.bottom + 1.6).abs() < 0.01);
    assert_eq!([car.positive, pedestrian.positive], [0.6, 0.5]);
    assert!(train.check_boxes(&preset.grid).unwrap().is_empty());
    assert!(preset_of(&dataset, &dataset.clouds("train").unwrap()).unwrap().anchors.is_empty());
}

#[test]
fn the_filter_that_removes_every_box_is_named() {
    let folder = streets(5);
    let preset = |classes| {
        let dataset = open_with(&folder, classes);
        preset_of(&dataset, &dataset.labelled("train").unwrap())
    };
    assert_refused(preset(&["Vehicle"]), &["class filter", "Car ("]);
    assert_refused(preset(&["Car", "Pedestrain"]), &["\"Pedestrain\"", "Pedestrian ("]);
    let far = Grid { range: [50.0, -40.0, -3.0, 66.0, 40.0, 1.0], ..KITTI };
    assert_refused(open(&folder).labelled("train").unwrap().check_boxes(&far), &["range filter", "widen"]);
}

#[test]
fn wrong_units_and_frames_are_refused() {
    for (scale, shift, row, part) in [
        (1000.0, 0.0, "5000 0 0 4000 2000 1500 0 Car", "metres"),
        (1.0, 0.0, "5 0 0 400 200 150 0 Car", "metres"),
        (1.0, 0.0, "5 0 0 4 2 1.5 90 Car", "degrees"),
        (1.0, 3000.0, "3005 0 0 4 2 1.5 0 Car", "map coordinates"),
        (1.0, 5e6, "5000005 0 0 4 2 1.5 0 Car", "map coordinates"),
        (1.0, 0.0, "0 1.6 5 4 2 1.5 0 Car", "hold a point"),
    ] {
        let points: Vec<Return> = (0..20).map(|step| [step as f32 * scale + shift, 0.0, 0.0, 0.0]).collect();
        let folder = Folder::new();
        let dataset = open(folder.write("a.bin", bytes(&points)).write("a.txt", row));
        assert_refused(preset_of(&dataset, &dataset.labelled("all").unwrap()), &[part]);
    }
}

#[test]
fn generated_streets_have_their_stated_size_and_damage() {
    let folder = Folder::new();
    let damaged = write_streets(&folder.path(""), 3, 20, true).unwrap();
    let all = open(&folder).labelled("all").unwrap();
    let failed: Vec<_> = (0..20).filter(|&frame| all.load(frame).is_err()).map(|frame| all.path(frame)).collect();
    assert_eq!((failed.len(), &failed), (2, &damaged));
    for sweep in (0..20).flat_map(|frame| all.load(frame)) {
        assert!((2000..=3000).contains(&sweep.points.len()) && (2..=5).contains(&sweep.objects.len()));
    }
}

#[test]
fn a_grid_is_refused_exactly_when_the_trunk_would_collapse() {
    assert_eq!((KITTI.cells(), KITTI.validate()), ([1408, 1600, 40], Ok(())));
    for layers in 1..=60 {
        let grid = Grid { voxel: [0.05, 0.05, 4.0 / layers as f32], ..KITTI };
        let extent = [1, 1, 3, 3].into_iter().fold(layers + 1, |extent: i32, lost| (extent - lost).div_euclid(2) + 1);
        assert_eq!(grid.validate().is_ok(), extent >= 1, "{layers}");
    }
    let message = Grid { range: [0.0, -40.0, -3.0, 70.1, 40.0, 1.0], ..KITTI }.validate().unwrap_err();
    assert_has(&message, &["1402 cells along x", "range = [0.0, -40.0, -3.0, 70.4, 40.0, 1.0]"]);
    for side in [0.0, -1.0, f32::NAN, 1e-30] {
        assert!(Grid { voxel: [side; 3], ..KITTI }.validate().is_err());
    }
}

proptest! {
    #[test]
    fn the_values_that_a_refusal_offers_are_valid(low in -200.0..0.0_f32, extent in 0.5..400.0_f32, side in 0.01..2.0_f32) {
        let grid = Grid { range: [low, low, -3.0, low + extent, 1.0, extent / 20.0], voxel: [side; 3] };
        if let Err(message) = grid.validate() {
            let (range, voxel) = message.split_once("use range = ").unwrap().1.split_once(" or voxel = ").unwrap();
            prop_assert_eq!(Grid { range: serde_json::from_str(range).unwrap(), ..grid }.validate(), Ok(()));
            prop_assert_eq!(Grid { voxel: serde_json::from_str(voxel).unwrap(), ..grid }.validate(), Ok(()));
        }
    }
}
