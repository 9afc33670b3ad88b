//! S3DIS, ScanNet and SemanticKITTI.

use surefoot_data::segment::{Dataset, IGNORED, Layout, NO_INSTANCE, Options, Role, scannet_id};

use super::{assert_mentions, assert_refused, load_first, names, open, splits};
use crate::folder::Folder;

/// Points a centimetre apart.
fn points(range: std::ops::Range<u32>) -> String {
    range.map(|at| format!("{:.3} -9.160 0.000 185 187 182\n", f64::from(at) / 100.0)).collect()
}

fn room(folder: &Folder, place: &str, file: &str) {
    folder.write(&format!("{place}/{file}"), points(0..40));
    folder.write(&format!("{place}/Annotations/ceiling_1.txt"), points(0..20));
    folder.write(&format!("{place}/Annotations/wall_3.txt"), points(20..40));
}

#[test]
fn s3dis_is_indexed_from_any_level_despite_its_strays() {
    let folder = Folder::new();
    room(&folder, "s3dis/Area_3/hallway_2", "hallway_2.txt");
    room(&folder, "s3dis/Area_5/office_36", "office_36.txt");
    room(&folder, "s3dis/Area_6/copyRoom_1", "copy_Room_1.txt");
    folder.write("s3dis/Area_5/office_36/Annotations/wall_3 (1).txt", points(20..40));
    folder.write("s3dis/Area_5/Area_5_alignmentAngle.txt", "## Global alignment angle\noffice_36 90\n");
    folder.write("s3dis/Area_5/.DS_Store", [0]).write("s3dis/Area_5/office_36/Annotations/Icon\r", "");
    let dataset = open(&folder, "");
    assert_eq!((dataset.layout, dataset.classes().len(), dataset.classes()[1].role), (Layout::S3dis, 13, Role::Whole));
    assert_eq!(splits(&dataset, true), ["train: Area_3/hallway_2 Area_6/copyRoom_1", "val: Area_5/office_36"]);
    assert_eq!(names(&dataset, &dataset.select("area_3").unwrap()), "Area_3/hallway_2");
    assert_refused(dataset.select("Area_1"), &["Area_1", "all, train, val, Area_3"]);
    assert!(matches!(dataset.warnings(), [only] if only.contains("wall_3 (1).txt")), "{:?}", dataset.warnings());
    for scene in dataset.scenes() {
        let labels = dataset.load(scene).unwrap().labels;
        assert_eq!((labels.instance_sizes(), labels.instance_classes), (vec![20, 20], vec![0, 2]));
    }
    for part in ["Area_5", "Area_5/office_36", "Area_5/office_36/office_36.txt"] {
        assert_eq!(open(&folder, &format!("s3dis/{part}")).scenes(), &dataset.scenes()[1..2]);
    }
    room(&folder, "aligned/Area_5/office_36", "office_36.txt");
    assert_refused(Dataset::open(&folder.path(""), &Options::default()), &["same scene"]);
}

#[test]
fn s3dis_is_read_despite_its_bad_bytes_and_cached_whole() {
    let folder = Folder::new();
    let room = points(0..40)
        .replace("0.190 -9.160", "0.190 -9.1\x160")
        .replace("0.050 -9.160 0.000 185", "0.050 -9.160 0.000 1\x105");
    folder.write("data/Area_1/a/a.txt", room + "\n" + &points(0..1));
    let ceiling = points(0..20).replacen("185 187", "185\x00187", 1);
    folder.write(
        "data/Area_1/a/Annotations/ceiling_1.txt",
        [ceiling.as_bytes(), b"0.390 -9.160 0.000 185 18\xff 182\n"].concat(),
    );
    folder.write(
        "data/Area_1/a/Annotations/stairs_1.txt",
        points(20..30).replace("-9.160 0.000 185", "-9.161 0.000 185.000000"),
    );
    folder.write("data/Area_1/a/Annotations/table_1.txt", points(28..39));
    let options = Options { cache: Some(folder.path("cache")), ..Options::default() };
    let dataset = Dataset::open(&folder.path("data"), &options).unwrap();
    let loaded = load_first(&dataset).unwrap();
    assert_eq!(loaded.cloud.dropped, [5, 19]);
    assert_eq!(loaded.labels.classes, [&[0; 18][..], &[12; 8], &[8; 11], &[IGNORED, 0]].concat());
    assert_mentions(
        loaded.notes.join("\n"),
        &["a.txt, line 6", "a.txt, line 20", "ceiling_1.txt, line 21", "ignored: 1"],
    );
    assert_eq!(load_first(&dataset).unwrap(), loaded);
    assert_eq!(std::fs::read_dir(folder.path("cache")).unwrap().count(), 1);

    folder.write("data/Area_1/a/Annotations/table_1.txt", points(500..520));
    assert_refused(load_first(&dataset), &["table_1.txt", "do not match"]);
}

fn scan(folder: &Folder, name: &str, labels: &[u16], segments: &str, groups: &[&str]) {
    let header = |more| {
        let fields = "property float x\nproperty float y\nproperty float z\n";
        format!("ply\nformat binary_little_endian 1.0\nelement vertex {}\n{fields}{more}end_header\n", labels.len())
    };
    let path = |ending| format!("scans/{name}/{name}{ending}");
    let labelled = labels.iter().flat_map(|label| [0; 12].into_iter().chain(label.to_le_bytes()));
    let groups: Vec<_> =
        groups.iter().map(|segments| format!(r#"{{"label": "thing", "segments": [{segments}]}}"#)).collect();
    folder.write(&path("_vh_clean_2.ply"), [header("").into(), vec![0; 12 * labels.len()]].concat());
    folder.write(
        &path("_vh_clean_2.labels.ply"),
        Vec::from_iter(header("property ushort label\n").bytes().chain(labelled)),
    );
    folder.write(&path("_vh_clean_2.0.010000.segs.json"), format!(r#"{{"segIndices": [{segments}]}}"#));
    folder.write(&path(".aggregation.json"), format!(r#"{{"segGroups": [{}]}}"#, groups.join(",")));
}

#[test]
fn scannet_mends_its_groups() {
    let folder = Folder::new();
    let groups = ["10", "20, 21", "21, 30", "40"];
    scan(&folder, "scene0217_00", &[1, 5, 5, 5, 39, 39, 2, 22, 0], "10,20,20,21,30,30,30,40,50", &groups.repeat(2));
    let dataset = open(&folder, "scans");
    let loaded = load_first(&dataset).unwrap();
    assert_eq!(loaded.labels.classes, [0, 4, 4, 4, 19, 19, 1, IGNORED, IGNORED]);
    assert_eq!(loaded.labels.instances, [NO_INSTANCE, 0, 0, 1, 1, 1, NO_INSTANCE, 2, NO_INSTANCE]);
    assert_eq!(loaded.labels.instance_classes, [4, 19, IGNORED]);
    assert_mentions(loaded.notes.join("\n"), &["dropped: 4", "later one: 1", "most frequent: 1"]);
    assert_eq!([0, 12, 19, IGNORED].map(scannet_id), [1, 14, 39, 0]);

    scan(&folder, "scene0217_00", &[1, 1], "10", &[]);
    assert_refused(load_first(&dataset), &["segs.json", "1 labels for 2 points"]);
}

#[test]
fn scannet_splits_by_its_lists_or_else_by_place() {
    let folder = Folder::new();
    for name in ["scene0000_00", "scene0000_01", "scene0011_00", "scene0011_01"] {
        scan(&folder, name, &[], "", &[]);
    }
    let mesh = std::fs::read(folder.path("scans/scene0000_00/scene0000_00_vh_clean_2.ply")).unwrap();
    folder.write("scans_test/scene0707_00/scene0707_00_vh_clean_2.ply", mesh);
    let dataset = open(&folder, "");
    let hidden = &dataset.scenes()[4];
    assert_eq!((dataset.layout, hidden.split, hidden.is_labelled()), (Layout::ScanNet, Some("test"), false));
    assert!(dataset.load(hidden).unwrap().cloud.positions.is_empty() && dataset.warnings().is_empty());
    for seed in 0..8 {
        let split = dataset.split(seed, 0.2, true).unwrap();
        assert!(split.len() == 2 && split.iter().all(|(_, scenes)| *scenes == [0, 1] || *scenes == [2, 3]));
    }
    folder
        .write("scannetv2_train.txt", "\u{feff}scene0000_00\r\nscene0000_01\r\n")
        .write("scannetv2_val.txt", "scene0011_00");
    let dataset = open(&folder, "scans");
    assert_eq!(splits(&dataset, true), ["train: scene0000_00 scene0000_01", "val: scene0011_00"]);
    assert_mentions(&dataset.warnings()[0], &["none of", "scene0011_01"]);
    assert_refused(open(&folder, "scans_test").split(0, 0.2, true), &["none of its scenes has labels"]);
}

#[test]
fn semantic_kitti_tells_instances_by_their_whole_label() {
    let folder = Folder::new();
    let labels = [10 | 1 << 16, 252 | 1 << 16, 10 | 1 << 16, 10, 60 | 2 << 16, 99].map(u32::to_le_bytes).concat();
    for sequence in ["00", "08", "11"] {
        folder.write(&format!("sequences/{sequence}/velodyne/000000.bin"), [0; 96]);
    }
    folder.write("sequences/00/labels/000000.label", &labels).write("sequences/00/poses.txt", "1 0 0 0\n");
    assert_refused(open(&folder, "").split(0, 0.2, true), &["1 of its 2 scenes lack label files", "08"]);
    folder.write("sequences/08/labels/000000.label", &labels);
    let dataset = open(&folder, "");
    assert_eq!(splits(&dataset, true), ["train: 00/000000", "val: 08/000000"]);
    assert_eq!(dataset.warnings(), [""; 0]);
    let loaded = load_first(&dataset).unwrap();
    assert_eq!(loaded.labels.classes, [0, 0, 0, 0, 8, IGNORED]);
    assert_eq!(loaded.labels.instances, [0, 1, 0, NO_INSTANCE, NO_INSTANCE, NO_INSTANCE]);
    assert_eq!(dataset.load(&dataset.scenes()[2]).unwrap().labels.classes, [IGNORED; 6]);
    for part in ["08", "08/velodyne", "08/velodyne/000000.bin"] {
        assert_eq!(splits(&open(&folder, &format!("sequences/{part}")), true), ["train: 08/000000"]);
    }
    folder.write("sequences/00/labels/000000.label", &labels[4..]);
    assert_refused(load_first(&dataset), &["000000.label", "5 labels for 6 points"]);
    folder.write("sequences/00/labels/000000.label", [7; 24]);
    assert_refused(load_first(&dataset), &["1799 is not"]);
}
