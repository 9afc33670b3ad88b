use proptest::prelude::*;
use surefoot_data::lidar::{Layout, Object};

use super::*;
use crate::folder::savings;

const POINT: Return = [1.0, 2.0, -1.0, 0.5];
const ROW: &str = "1.5 2 -1 4 2 1.5 0.25 Car\n";

fn frames(count: usize) -> Folder {
    let folder = Folder::new();
    for frame in 0..count {
        folder.write(&format!("points/{frame:03}.bin"), bytes(&[POINT])).write(&format!("labels/{frame:03}.txt"), ROW);
    }
    folder
}

#[test]
fn labels_are_read_however_they_are_saved() {
    let text = format!("{ROW}5 6 -1 0.5 0.5 1 -3 traffic cone\n");
    let respelt = [
        text.replace(' ', "\t"),
        text.replace(' ', ","),
        text.replace(' ', ";").replace('.', ","),
        format!("# boxes\n{text},,,\n"),
    ];
    for content in savings(&text).into_iter().chain(respelt.map(String::into_bytes)) {
        let folder = frames(1);
        let dataset = open(folder.write("labels/000.txt", content));
        assert_eq!((dataset.layout, dataset.classes()), (Layout::Plain, &["Car".into(), "traffic cone".into()][..]));
        let sweep = dataset.labelled("all").unwrap().load(0).unwrap();
        let boxes = [(0, [1.5, 2.0, -1.0, 4.0, 2.0, 1.5, 0.25]), (1, [5.0, 6.0, -1.0, 0.5, 0.5, 1.0, -3.0])];
        assert_eq!(sweep.objects, boxes.map(|(class, values)| Object { class, cuboid: values.into() }));
        assert_eq!(sweep.points, [POINT]);
    }
}

#[test]
fn a_damaged_label_is_refused_with_its_line_but_does_not_stop_pretraining() {
    for row in
        ["1 2 3 4 5 6 Car", "Car 1 2 3 4 5 6 7", "0 1 2 3 4 5 6 0.7", "1 2 3 4 5 6 7 Car 0.9", "1 2 x 4 5 6 7 Car"]
    {
        let folder = frames(3);
        let dataset = open(folder.write("labels/001.txt", format!("{ROW}{row}")));
        assert_refused(dataset.labelled("all"), &["001.txt, line 2", "heading class"]);
        assert_eq!(dataset.clouds("all").unwrap().len(), 3);
    }
}

#[test]
fn empty_and_absent_label_files_are_told_apart() {
    let folder = frames(8);
    folder.write("labels/000.txt", "").write("points/a.bin", bytes(&[POINT])).write("points/b.bin", bytes(&[POINT]));
    let all = open(&folder).labelled("all").unwrap();
    assert_eq!((all.len(), all.objects(0).len()), (8, 0));
    assert_has(&all.warnings()[0], &["no label file: 2 (a, b)"]);
    assert_refused(open(folder.write("points/c.bin", bytes(&[POINT]))).labelled("all"), &["3 of the 11", "20%"]);
}

#[test]
fn a_few_boxes_without_volume_are_dropped_and_many_refused() {
    let folder = frames(20);
    let all = open(folder.write("labels/000.txt", "1 2 3 0 2 1 0 Car")).labelled("all").unwrap();
    assert_has(&all.warnings()[0], &["dropped", "1 (Car in 000)"]);
    assert_eq!(all.objects(0), []);
    assert_refused(open(folder.write("labels/001.txt", "nan 2 3 4 2 1 0 Car")).labelled("all"), &["2 of the 20", "5%"]);
}

#[test]
fn classes_match_in_any_case_and_others_are_counted() {
    let folder = frames(2);
    folder.write("labels/001.txt", ROW.to_uppercase() + &ROW.replace("Car", "Van"));
    assert_eq!(open(&folder).classes(), ["CAR", "Van"]);
    let all = open_with(&folder, &["car"]).labelled("all").unwrap();
    assert_eq!([all.objects(0).len(), all.objects(1).len(), all.surroundings(1).others.len()], [1; 3]);
    assert_has(&all.warnings()[0], &["not trained on: Van (1)"]);
}

#[test]
fn lists_name_frames_in_many_ways() {
    let folder = frames(7);
    folder.write("ImageSets/Train.txt", "name\n000\n001.bin\npoints/002.bin\nC:\\work\\points\\003.BIN\n4\n\"000\",\n");
    folder.write("ImageSets/valid.txt", "004\r\n005").write("gt_database/000_Car_0.bin", bytes(&[POINT]));
    let dataset = open(&folder);
    assert_eq!(names(&dataset.labelled("train").unwrap()), ["000", "001", "002", "003", "004"]);
    let val = dataset.labelled("val").unwrap();
    assert_eq!(names(&val), ["004", "005"]);
    assert_has(&val.warnings()[0], &["also in the training split", "004"]);
    assert_eq!(dataset.clouds("all").unwrap().len(), 7);
    assert_refused(dataset.labelled("tset"), &["tset", "train, val, all"]);
}

#[test]
fn a_listed_cloud_that_is_missing_keeps_its_truth() {
    let folder = frames(6);
    folder.write("ImageSets/val.txt", "000\n001\n002\n003");
    std::fs::remove_file(folder.path("points/001.bin")).unwrap();
    let val = open(&folder).labelled("val").unwrap();
    assert_eq!(val.truth(1).objects.len(), 1);
    assert_refused(val.load(1), &["001.bin"]);
    assert_eq!(names(&open(&folder).labelled("train").unwrap()), ["004", "005"]);
    std::fs::remove_file(folder.path("points/002.bin")).unwrap();
    assert_refused(open(&folder).labelled("val"), &["2 of the 4 clouds are missing"]);
}

#[test]
fn splits_may_be_folders_and_labels_may_lie_beside_clouds() {
    for [cloud, label] in
        [["S/points/a.bin", "S/labels/a.txt"], ["points/S/a.bin", "Labels/S/A.TXT"], ["S/a.bin", "S/a.txt"]]
    {
        let folder = Folder::new();
        for (split, boxes) in [("train", 1), ("val", 2)] {
            let placed = |name: &str| name.replace("S/", &format!("{split}/"));
            folder.write(&placed(cloud), bytes(&[POINT])).write(&placed(label), ROW.repeat(boxes));
        }
        let dataset = open(folder.write("README.txt", "Our boxes").write("train/._a.bin", "x"));
        let counts = ["train", "val"]
            .map(|split| dataset.labelled(split).map(|frames| (frames.len(), frames.objects(0).len())).unwrap());
        assert_eq!(counts, [(1, 1), (1, 2)]);
    }
}

#[test]
fn clouds_may_be_texts_without_intensity() {
    let folder = Folder::new();
    let dataset = open(folder.write("points/a.txt", "1 2 3\n4 5 6\n").write("labels/a.txt", ROW));
    let sweep = dataset.labelled("all").unwrap().load(0).unwrap();
    assert_eq!((sweep.points, sweep.objects.len()), (vec![[1.0, 2.0, 3.0, 0.0], [4.0, 5.0, 6.0, 0.0]], 1));
}

#[test]
fn without_lists_a_seed_deals_the_frames() {
    let folder = frames(20);
    let deal = |seed| {
        let dataset = Dataset::open(&folder.path(""), &Options { seed, ..Options::default() }).unwrap();
        ["train", "val"].map(|split| names(&dataset.labelled(split).unwrap()).join(" "))
    };
    let [train, val] = deal(0);
    assert_eq!([&train, &val].map(|names| names.split(' ').count()), [16, 4]);
    assert!(val.split(' ').all(|name| !train.contains(name)));
    assert!(deal(0)[1] == val && deal(1)[1] != val);
    assert_refused(open(&frames(1)).labelled("val"), &["too few frames"]);
}

#[test]
fn a_bare_folder_serves_for_pretraining_only() {
    let folder = Folder::new();
    assert_refused(Dataset::open(&folder.path(""), &Options::default()), &["no LiDAR dataset"]);
    let dataset = open(folder.write("a.bin", bytes(&[POINT])).write("b.bin", bytes(&[POINT])));
    assert_eq!(["train", "val"].map(|split| dataset.clouds(split).unwrap().len()), [1, 1]);
    assert_refused(dataset.labelled("train"), &["no label file"]);
    assert_refused(Dataset::open(&folder.write("a.ply", "").path(""), &Options::default()), &["a.bin", "a.ply"]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn no_label_or_list_causes_a_panic(label in "[-0-9.,; \nenaifC#\"é]{0,60}", list in "[0-2./\\\\ ,\"binté\n]{0,20}") {
        let folder = frames(2);
        let dataset = open(folder.write("labels/000.txt", label).write("ImageSets/train.txt", list));
        for frames in ["all", "train"].into_iter().flat_map(|split| dataset.labelled(split)) {
            prop_assert!((0..frames.len()).flat_map(|frame| frames.objects(frame)).all(|object| object.cuboid.is_proper()));
        }
    }
}
