use std::f64::consts::{FRAC_PI_2, TAU};

use proptest::prelude::*;
use surefoot_data::lidar::{Detection, Label, Layout, load_for_prediction, write_kitti};

use super::*;
use crate::folder::savings;

const CALIBRATION: &str = "P2: 700 0 600 0 0 700 180 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 -0.1 1 0 0 -0.25\n";
const TILTED: &str = "P2: 700 0 600 45 0 700 180 0.2 0 0 1 0.003\nR0_rect: 0.9999 0.01 -0.007 -0.01 0.9999 -0.004 0.007 0.004 1\n\
                      Tr_velo_to_cam: 0.007 -1 0 0.01 0.015 0 -0.9999 -0.08 0.9999 0.007 0.015 -0.27\n";
const LABELS: &str = "DontCare -1 -1 -10 5 6 50 60 -1 -1 -1 -1000 -1000 -1000 -10\n\
                      Car 0.00 0 0.1 500 150 600 220 1.5 1.6 4.0 2.0 1.65 19.75 0.0\n\
                      Van 0.00 0 0.1 700 150 800 220 2.0 1.8 5.0 8.0 1.65 30.00 1.0\n";
/// In view; behind; to the side; above.
const POINTS: [Return; 4] =
    [[20.0, -2.0, -1.0, 0.5], [-20.0, 2.0, 1.0, 0.5], [5.0, 9.0, 0.0, 0.5], [5.0, 0.0, 4.0, 0.5]];

fn kitti() -> Folder {
    let folder = Folder::new();
    for (part, id) in [("training", "000000"), ("training", "000001"), ("testing", "000000")] {
        folder.write(&format!("KITTI/{part}/velodyne/{id}.bin"), bytes(&POINTS));
        folder.write(&format!("KITTI/{part}/calib/{id}.txt"), CALIBRATION);
    }
    folder.write("KITTI/training/label_2/000000.txt", LABELS).write("KITTI/training/label_2/000001.txt", "");
    for (split, id) in [("train", "000000"), ("val", "000001"), ("test", "000000")] {
        folder.write(&format!("KITTI/ImageSets/{split}.txt"), id);
    }
    folder
}

#[test]
fn labels_move_to_the_lidar_and_clouds_are_cut_to_the_view() {
    for (labels, calibration) in savings(LABELS).into_iter().zip(savings(CALIBRATION)) {
        let folder = kitti();
        folder.write("KITTI/training/label_2/000000.txt", labels).write("KITTI/training/calib/000000.txt", calibration);
        let dataset = open(folder.write("KITTI/training/planes/000000.txt", "# Plane\nWIDTH 4\nHEIGHT 1\n0 -1 0 1.65"));
        assert_eq!(dataset.layout, Layout::Kitti);
        let train = dataset.labelled("train").unwrap();
        let sweep = train.load(0).unwrap();
        assert_eq!((sweep.points, sweep.objects.len()), (vec![POINTS[0]], 1));
        assert_eq!(sweep.objects[0].cuboid, [20.0, -2.0, -1.0, 4.0, 1.6, 1.5, -FRAC_PI_2 as f32].into());
        assert_eq!(train.surroundings(0).road.unwrap().height_at(10.0, 3.0), -1.75);
        assert_eq!((train.truth(0).labels.len(), train.surroundings(0).others.len()), (3, 1));
        assert_eq!(dataset.labelled("val").unwrap().objects(0), []);
    }
}

#[test]
fn the_test_split_lies_apart_and_has_no_labels() {
    let folder = kitti();
    assert_eq!(open(&folder).clouds("test").unwrap().path(0), folder.path("KITTI/testing/velodyne/000000.bin"));
    assert_refused(open(&folder).labelled("test"), &["no label file"]);
    let inner = Dataset::open(&folder.path("KITTI/training"), &Options::default()).unwrap();
    assert_eq!(inner.split_names(), ["train", "val", "all"]);
    assert_eq!(names(&inner.labelled("val").unwrap()), ["000001"]);
}

#[test]
fn a_lone_cloud_finds_its_camera_and_the_image_sets_the_view() {
    let folder = kitti();
    let load = |name| {
        load_for_prediction(&folder.path(name)).map(|(points, camera)| (points.len(), camera.is_some())).unwrap()
    };
    assert_eq!(load("KITTI/training/velodyne/000000.bin"), (1, true));
    folder.image("KITTI/training/image_2/000000.png").write("KITTI/training/other/000000.bin", bytes(&POINTS));
    assert_eq!(load("KITTI/training/velodyne/000000.bin"), (0, true));
    assert_eq!(load("KITTI/training/other/000000.bin"), (4, false));
}

#[test]
fn damage_is_refused_with_its_place() {
    for (file, content, parts) in [
        ("label_2", "Car 0 0 0 1 2 3 4".into(), ["000000.txt, line 1", "has 8 values"]),
        ("calib", CALIBRATION.replace("R0_rect", "R9"), ["000000.txt", "R0_rect"]),
        ("calib", CALIBRATION.replace(" -0.25", ""), ["line 3", "11 numbers"]),
        ("calib", CALIBRATION.replace("-1", "0"), ["000000.txt", "inverted"]),
        ("planes", "1 0 0 1".into(), ["line 1", "steep"]),
    ] {
        let folder = kitti();
        assert_refused(
            open(folder.write(&format!("KITTI/training/{file}/000000.txt"), content)).labelled("train"),
            &parts,
        );
    }
    let folder = kitti();
    std::fs::remove_file(folder.path("KITTI/training/calib/000000.txt")).unwrap();
    assert_refused(open(&folder).labelled("train"), &["calib/000000.txt"]);
}

#[test]
fn results_have_the_projected_rectangle() {
    let train = open(&kitti()).labelled("train").unwrap();
    let found = [Detection { class: 0, score: 0.5, cuboid: train.objects(0)[0].cuboid }];
    let mut text = Vec::new();
    write_kitti(&mut text, &found, train.classes(), train.camera(0).unwrap()).unwrap();
    let label: Label = String::from_utf8(text).unwrap().parse().unwrap();
    // The nearest face is 18.95 m away and the farthest 20.55 m.
    let expected = [600.0, 180.0 + 700.0 * 0.15 / 20.55, 600.0 + 700.0 * 4.0 / 18.95, 180.0 + 700.0 * 1.65 / 18.95];
    assert!(label.rect.iter().zip(expected).all(|(ours, expected)| (ours - expected).abs() < 1e-3), "{label}");
    assert!((label.alpha + 0.1_f64.atan()).abs() < 1e-3 && label.score == Some(0.5));
    assert!(write_kitti(Vec::new(), &found, &[], train.camera(0).unwrap()).is_err());
}

#[test]
fn a_label_survives_the_trip_to_the_lidar_and_back() {
    let train = open(kitti().write("KITTI/training/calib/000000.txt", TILTED)).labelled("train").unwrap();
    let (camera, example) = (train.camera(0).unwrap(), &train.truth(0).labels[1]);
    proptest!(|(x in -40.0..40.0, z in -2.0..80.0, length in 0.3..12.0, rotation in -7.0..7.0)| {
        let label = Label { foot: [x, 1.6, z], size: [length, 1.5, 2.0], rotation, ..example.clone() };
        let found = Detection { class: 0, score: 1.0, cuboid: camera.cuboid(&label) };
        let back: Label = camera.label(&found, "Car").to_string().parse().unwrap();
        let pairs = label.foot.iter().chain(&label.size).zip(back.foot.iter().chain(&back.size));
        prop_assert!(pairs.map(|(a, b)| (a - b).abs()).all(|gap| gap < 2e-4));
        prop_assert!(((back.rotation - rotation + 1.0).rem_euclid(TAU) - 1.0).abs() < 2e-4);
        prop_assert!(back.rect.iter().all(|side| (0.0..1242.0).contains(side)));
    });
}
