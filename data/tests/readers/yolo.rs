use surefoot_data::detection::{DataError, Dataset, Exif, Finding, MissingLabels, OpenOptions};
use surefoot_data::{Rect, Size};

use crate::folder::{Folder, boxes, layout, savings, with_classes};

const ROW: &str = "1 0.5 0.5 0.25 0.5\n";
const BOX: [f32; 4] = [24.0, 8.0, 40.0, 24.0];

fn labelled(folder: &Folder, image: &str) {
    folder.image(&format!("{image}.jpg")).write(&format!("{}.txt", image.replace("images", "labels")), ROW);
}

#[test]
fn a_roboflow_export_is_read_however_its_yaml_is_saved() {
    let yaml = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\nnames: [007, true]\n";
    let folder = Folder::new();
    ["train/images/a", "valid/images/a"].iter().for_each(|image| labelled(&folder, image));
    for saved in savings(yaml) {
        let dataset = folder.write("README.roboflow.txt", "Hello").write("data.yaml", saved).open();
        assert_eq!(layout(&dataset), ["train: train/images/a.jpg", "val: valid/images/a.jpg"]);
        assert_eq!(dataset.classes, ["007", "true"]);
        assert_eq!(boxes(&dataset.splits[1]), [(1, BOX)]);
        assert_eq!(dataset.report.count(Finding::UnusableSplit), 1);
    }
}

#[test]
fn a_yaml_file_may_hold_lists_and_paths_from_another_machine() {
    let folder = Folder::new();
    ["images/x/a", "images/y/b", "images/val/c"].iter().for_each(|image| labelled(&folder, image));
    folder.write("more.txt", "C:\\Users\\me\\pets\\Images\\y\\B.JPG\r\n");
    folder.write("pets.yml", "path: ../gone\ntrain: [images/x, more.txt]\nval: /gone/images/val\nnames: {1: b, 0: a}");
    let dataset = Dataset::open(&folder.path("pets.yml"), &with_classes(&["b", "a"])).unwrap();
    assert_eq!(layout(&dataset), ["train: images/x/a.jpg images/y/b.jpg", "val: images/val/c.jpg"]);
    assert_eq!(boxes(&dataset.splits[0]), [(0, BOX), (0, BOX)]);
}

#[test]
fn a_cvat_export_is_read() {
    let folder = Folder::new();
    labelled(&folder, "obj_train_data/a");
    folder.write("obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n");
    let dataset = folder.write("obj.names", "cat\ndog\n").write("train.txt", "data/obj_train_data/a.jpg\n").open();
    assert_eq!(layout(&dataset), ["train: obj_train_data/a.jpg"]);
    assert_eq!(dataset.classes, ["cat", "dog"]);
}

#[test]
fn every_spelling_of_a_row_gives_the_same_box() {
    let rows = [
        "1.0\t5e-1\t.5\t0.25\t0.5",
        "1,0.5,0.5,0.25,0.5",
        "1, 0.5, 0.5, 0.25, 0.5",
        "1 0,5 0,5 0,25 0,5",
        r#"1,"0,5","0,5","0,25","0,5""#,
        r#""1,0.5,0.5,0.25,0.5""#,
        r#""1";0,5;0,5;0,25;0,5"#,
        "# comment\r1 0.5 0.5 0.25 0.5 0.93\r",
        "1 0.375 0.25 0.625 0.25 0.5 0.75",
    ];
    let folder = Folder::new();
    folder.image("a.jpg").write("classes.txt", "cat\ndog").write("notes.txt", "Labelled on Monday");
    for saved in savings(ROW).into_iter().chain(rows.map(Vec::from)) {
        let dataset = folder.write("a.txt", saved).open();
        assert_eq!(layout(&dataset), ["all: a.jpg"]);
        assert_eq!(boxes(&dataset.splits[0]), [(1, BOX)]);
    }
}

#[test]
fn faulty_rows_and_descriptions_are_refused_by_line() {
    let folder = Folder::new();
    folder.image("images/a.jpg").write("data.yaml", "train: images\nnames: [cat, dog]");
    folder.write("labels/a.txt", "\n0 32 16 8 8").assert_refused(&["a.txt, line 2", "pixels"]);
    folder.write("labels/a.txt", "2 .5 .5 .1 .1").assert_refused(&["a.txt, line 1", "index 2", "data.yaml has 2"]);
    folder.write("labels/a.txt", "-1 .5 .5 .1 .1").assert_refused(&["line 1", "whole number"]);
    folder.write("labels/a.txt", "0 .5 .5 .1").assert_refused(&["line 1", "4 values"]);
    folder.write("labels/a.txt", "cat .5 .5 .1 .1").assert_refused(&["line 1", "\"cat\""]);
    folder.write("labels/a.txt", ROW);
    folder.write("data.yaml", "train: images\nnc: 3\nnames: [a, b]").assert_refused(&["line 2", "3 classes"]);
    folder.write("data.yaml", "train: images\nval: val/images\nnames: [a, b]").assert_refused(&["`val`", "val/images"]);
    folder.write("data.yaml", "names: {0: a, 2: b}").assert_refused(&["gaps"]);
    folder.write("data.yaml", format!("names: {}", "[".repeat(100_000))).assert_refused(&["data.yaml"]);
}

#[test]
fn absent_label_files_are_limited_unless_explained() {
    let folder = Folder::new();
    ["a", "b", "c"].iter().for_each(|name| labelled(&folder, &format!("images/train/{name}")));
    folder.image("images/train/empty.jpg").write("labels/train/empty.txt", "").image("images/test/unlabelled.jpg");
    let dataset = folder.image("images/train/x.jpg").open();
    assert_eq!((dataset.splits.len(), dataset.splits[0].len(), dataset.report.count(Finding::AbsentLabel)), (1, 5, 1));
    assert_eq!(dataset.classes, ["0", "1"]);
    folder.image("images/train/y.jpg").assert_refused(&["2 of the 6", "x.jpg", "missing_labels"]);
    let kept = |missing_labels| folder.open_with(&OpenOptions { missing_labels, ..Default::default() }).splits[0].len();
    assert_eq!([kept(MissingLabels::Background), kept(MissingLabels::Skip)], [6, 4]);
}

#[test]
fn a_damaged_image_keeps_its_labels_and_loads_once_replaced() {
    let folder = Folder::new();
    let dataset = folder.write("a.jpg", "").write("a.txt", ROW).open();
    let record = dataset.splits[0].get(0);
    assert!(record.size().is_none() && record.objects.len() == 1 && record.load().is_err());
    folder.image("a.jpg");
    assert_eq!(record.load().unwrap().1[0].rect, Rect::new(24.0, 8.0, 40.0, 24.0));
}

#[test]
fn the_exif_setting_decides_the_orientation() {
    let folder = Folder::new();
    folder.oriented_image("a.jpg", 6).write("a.txt", ROW);
    for (exif, size) in [(Exif::Upright, Size::new(32, 64)), (Exif::Stored, Size::new(64, 32))] {
        let dataset = folder.open_with(&OpenOptions { exif, ..OpenOptions::default() });
        let (picture, objects) = dataset.splits[0].get(0).load().unwrap();
        assert_eq!((picture.size(), objects[0].rect.width()), (size, size.width as f32 / 4.0));
    }
}

#[cfg(unix)]
#[test]
fn pipes_are_never_opened() {
    let folder = Folder::new();
    let pipe = |name| assert!(std::process::Command::new("mkfifo").arg(folder.path(name)).status().unwrap().success());
    ["a.jpg", "x.json", "x.xml", "x.yaml"].into_iter().for_each(pipe);
    assert_eq!(layout(&folder.write("a.txt", ROW).open()), ["all: a.jpg"]);
    pipe("b.txt");
    folder.image("b.jpg").assert_refused(&["b.txt", "not a regular file"]);
}

#[test]
fn what_is_no_dataset_is_refused() {
    let folder = Folder::new();
    folder.image("a.jpg").write("package.json", "{}").assert_refused(&["Pascal VOC", "COCO", "YOLO"]);
    assert!(matches!(Dataset::open(&folder.path("gone"), &OpenOptions::default()), Err(DataError::NotFound(_))));
}

#[test]
fn a_spreadsheets_marks_and_inline_comments_are_no_part_of_a_name() {
    let folder = Folder::new();
    labelled(&folder, "a");
    folder.write("obj.data", "classes = 2  # for now\nnames = \"obj.names\" ; see there");
    assert_eq!(folder.write("obj.names", ";;\n\"red, ripe\";;\npipe 2\"\n").open().classes, ["red, ripe", "pipe 2\""]);
}
