use surefoot_data::Size;
use surefoot_data::detection::{Dataset, Finding, Format, OpenOptions};

use crate::folder::{Folder, boxes, layout, savings, with_classes};

pub const PETS: &str = r#"{"images": [{"id": 9, "file_name": "a.jpg", "width": 64, "height": 32},
{"id": 2, "file_name": "b.jpg", "width": 64, "height": 32}],
"annotations": [{"id": 1, "image_id": 9, "category_id": 7, "bbox": [1, 2, 10, 20], "area": 55, "iscrowd": 0}],
"categories": [{"id": 7, "name": "chèvre"}, {"id": 3, "name": "dog"}]}"#;
const BOX: [f32; 4] = [1.0, 2.0, 11.0, 22.0];

#[test]
fn splits_are_matched_by_name_and_ordered_by_id() {
    let folder = Folder::new();
    folder.image("train2017/a.jpg").image("train2017/b.jpg").image("val2017/a.JPG");
    folder.write("annotations/instances_val2017.json", PETS.replace(": 7", ": 1"));
    folder.write("annotations/captions_val2017.json", r#"{"annotations": [{"image_id": 9, "caption": "A goat"}]}"#);
    for saved in savings(PETS) {
        let dataset = folder.write("annotations/instances_train2017.json", saved).open();
        assert_eq!(layout(&dataset), ["train: train2017/b.jpg train2017/a.jpg", "val: val2017/b.jpg val2017/a.JPG"]);
        assert_eq!(dataset.classes, ["dog", "chèvre"]);
        assert_eq!(dataset.category_ids, Some(vec![3, 7]));
        assert_eq!(boxes(&dataset.splits[1]), [(1, BOX)]);
        assert_eq!((dataset.splits[0].get(1).image_id, dataset.splits[0].objects()[0].area), (Some(9), 55.0));
    }
    let options = with_classes(&["chèvre", "dog"]);
    let alone = Dataset::open(&folder.path("annotations/instances_val2017.json"), &options).unwrap();
    assert_eq!(layout(&alone), ["val: val2017/b.jpg val2017/a.JPG"]);
    assert_eq!((boxes(&alone.splits[0]), alone.category_ids), (vec![(0, BOX)], Some(vec![1, 3])));
}

#[test]
fn roboflows_supercategory_is_no_class_unless_it_is_used() {
    let categories = r#""categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "cat", "supercategory": "cat"}]"#;
    let json = |id: u32| {
        let annotations = format!(r#""annotations": [{{"image_id": 0, "category_id": {id}, "bbox": [1, 2, 10, 20]}}]"#);
        format!(r#"{{{categories}, "images": [{{"id": 0, "file_name": "a.jpg"}}], {annotations}}}"#)
    };
    let folder = Folder::new();
    let dataset = folder.image("valid/a.jpg").write("valid/_annotations.coco.json", json(1)).open();
    assert_eq!(layout(&dataset), ["val: valid/a.jpg"]);
    assert_eq!((dataset.splits[0].get(0).size(), dataset.category_ids), (Some(Size::new(64, 32)), Some(vec![1])));
    assert_eq!(folder.write("valid/_annotations.coco.json", json(0)).open().category_ids, Some(vec![0, 1]));
}

#[test]
fn loosely_typed_values_are_understood() {
    let json = r#"{"images": [{"id": "20190101000000", "file_name": "day\\a.jpg", "width": "64", "height": 32.0}],
    "categories": [{"id": 1.0, "name": 5}], "annotations": [
    {"image_id": 20190101000000.0, "category_id": "1", "bbox": ["1", 2, 10, "20.0"], "iscrowd": true,
     "segmentation": {"counts": "x", "size": [1, 2]}, "attributes": [1], "area": null},
    {"image_id": 20190101000000, "category_id": 1, "bbox": [20, 10, 20, 10], "attributes": {"rotation": 90.0}}]}"#;
    let dataset = Folder::new().image("images/day/a.jpg").write("annotations/instances_default.json", json).open();
    assert_eq!(layout(&dataset), ["all: images/day/a.jpg"]);
    assert_eq!(boxes(&dataset.splits[0]), [(0, BOX), (0, [25.0, 5.0, 35.0, 25.0])]);
    let flags: Vec<_> = dataset.splits[0].objects().iter().map(|object| (object.crowd, object.area)).collect();
    assert_eq!(flags, [(true, 200.0), (false, 200.0)]);
}

#[test]
fn broken_files_are_refused_by_record() {
    let folder = Folder::new();
    let changed = |from, to| folder.write("pets.json", PETS.replace(from, to));
    changed("\"image_id\": 9", "\"image_id\": 4").assert_refused(&["pets.json, annotations[0]", "image id 4"]);
    changed("\"id\": 2", "\"id\": 9").assert_refused(&["a.jpg", "b.jpg", "image id 9"]);
    changed("\"category_id\": 7", "\"category_id\": 8").assert_refused(&["annotations[0]", "category id 8"]);
    changed("10, 20]", "10]").assert_refused(&["3 values", "line 3"]);
    changed("10, 20]", "10, NaN]").assert_refused(&["NaN", "line 3"]);
    folder.write("pets.json", &PETS[..150]).assert_refused(&["pets.json", "cut short"]);
    folder.write("pets.json", PETS).assert_refused_with(&with_classes(&["dog"]), &["annotations[0]", "chèvre"]);
    folder.write("pets_v2.json", PETS).assert_refused(&["pets.json", "pets_v2.json"]);
}

#[test]
fn an_emptied_file_does_not_lose_its_split_silently() {
    Folder::new().write("train.json", PETS).write("val.json", "").assert_refused(&["val.json", "empty"]);
}

#[test]
fn labels_in_a_second_format_are_reported() {
    let dataset = Folder::new().image("a.jpg").write("a.txt", "0 .5 .5 .1 .1").write("pets.json", PETS).open();
    assert_eq!((dataset.format, dataset.report.count(Finding::OtherFormat)), (Format::Coco, 1));
}

#[test]
fn deep_nesting_in_an_unused_value_is_skipped() {
    let nested = format!("\"segmentation\": {}{}, \"area\"", "[".repeat(100_000), "]".repeat(100_000));
    let folder = Folder::new();
    folder.write("pets.json", PETS.replace("\"area\"", &nested));
    let dataset = Dataset::open(&folder.path("pets.json"), &OpenOptions::default()).unwrap();
    assert_eq!(boxes(&dataset.splits[0]), [(1, BOX)]);
}
