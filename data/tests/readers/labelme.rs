use serde_json::{Value, json};
use surefoot_data::Size;
use surefoot_data::detection::{Dataset, Finding, Format, OpenOptions};

use crate::folder::{Folder, boxes, layout, savings, with_classes};

const BOX: [f32; 4] = [10.0, 5.0, 20.0, 15.0];

pub fn shape(label: &str, kind: &str, points: &[[f32; 2]]) -> Value {
    json!({"label": label, "points": points, "group_id": null, "shape_type": kind, "flags": {}})
}

pub fn document(image: &str, (width, height): (u32, u32), shapes: Vec<Value>) -> String {
    let document = json!({
        "version": "5.4.1", "flags": {}, "shapes": shapes,
        "imagePath": image, "imageData": null, "imageHeight": height, "imageWidth": width,
    });
    serde_json::to_string_pretty(&document).unwrap()
}

pub fn one(image: &str) -> String {
    document(image, (64, 32), vec![shape("chèvre", "rectangle", &[[20.0, 5.0], [10.0, 15.0]])])
}

fn open(shapes: Vec<Value>) -> Dataset {
    Folder::new().image("a.jpg").write("a.json", document("a.jpg", (64, 32), shapes)).open()
}

#[test]
fn every_closed_shape_becomes_its_extent() {
    let shapes = [
        shape("cat", "rectangle", &[[20., 15.], [10., 5.]]),
        shape("cat", "rectangle", &[[10., 5.], [20., 5.], [20., 15.], [10., 15.]]),
        shape("cat", "circle", &[[15., 10.], [18., 6.]]),
        shape("cat", "mask", &[[10., 5.], [20., 15.]]),
        shape("cat", "Polygon", &[[10., 9.], [20., 5.], [12., 15.]]),
        json!({"label": " cat ", "points": [["10", 9], [20, 5], [12, 15]]}),
    ];
    for shape in shapes {
        let dataset = open(vec![shape]);
        assert_eq!((dataset.format, boxes(&dataset.splits[0])), (Format::Labelme, vec![(0, BOX)]));
        assert!(dataset.classes == ["cat"] && dataset.report.is_clean());
    }
}

#[test]
fn grouped_polygons_are_one_object_and_open_shapes_are_counted() {
    let piece = |label, x| json!({"label": label, "group_id": 1, "points": [[x, 5], [x + 2, 5], [x, 15]]});
    let (line, ignored) = (shape("tail", "line", &[[1., 1.], [9., 9.]]), piece("__ignore__", 1));
    let dataset = open(vec![piece("cat", 10), line, piece("dog", 1), piece("cat", 18), ignored]);
    assert_eq!(boxes(&dataset.splits[0]), [(0, BOX), (1, [1.0, 5.0, 3.0, 15.0])]);
    assert_eq!((dataset.classes.len(), dataset.report.count(Finding::NotABox)), (2, 2));
    assert!(dataset.report.to_string().contains("a.json, shapes[1]"));
}

#[test]
fn any_way_of_saving_gives_the_same_objects() {
    let embedded = one("a.jpg").replace("\"imageData\": null", &format!("\"imageData\": \"{}\"", "A".repeat(100_000)));
    for saved in savings(&embedded) {
        let folder = Folder::new();
        folder.write("package.json", "{}").write("._a.json", "\0").image("labels/train1.JPG");
        let dataset = folder.write("labels/train1.JSON", saved).open();
        assert_eq!(
            (layout(&dataset), boxes(&dataset.splits[0])),
            (vec!["all: labels/train1.JPG".into()], vec![(0, BOX)])
        );
        assert!(dataset.classes == ["chèvre"] && dataset.report.is_clean());
    }
}

#[test]
fn a_file_without_a_namesake_finds_its_image_by_path() {
    let folder = Folder::new();
    folder.image("photos/a.jpg").write("drawn/renamed.json", one("..\\photos\\a.jpg"));
    assert_eq!(layout(&folder.open()), ["all: photos/a.jpg"]);
    let alone = Dataset::open(&folder.path("drawn"), &OpenOptions::default()).unwrap();
    assert_eq!(alone.splits[0].get(0).load().unwrap().1.len(), 1);
    folder.image("photos/b.jpg").write("drawn/b.json", one("../photos/a.jpg"));
    assert_eq!(layout(&folder.open()), ["all: photos/a.jpg photos/b.jpg"]);
}

#[test]
fn labels_from_before_exif_was_applied_keep_the_stored_pixels() {
    let folder = Folder::new();
    let dataset = folder.oriented_image("a.jpg", 8).write("a.json", one("a.jpg")).open();
    let record = dataset.splits[0].get(0);
    assert_eq!((record.load().unwrap().0.size(), record.overrides_exif_setting().unwrap()), (Size::new(64, 32), true));
}

#[test]
fn other_json_files_beside_images_are_no_labels() {
    let dataset =
        Folder::new().image("a.jpg").write("a.json", r#"{"iso": 100}"#).write("a.txt", "0 .5 .5 .1 .1").open();
    assert!(dataset.format == Format::Yolo && dataset.report.is_clean());
}

#[test]
fn damaged_files_are_refused_by_shape() {
    let folder = Folder::new();
    folder.write("a.json", one("a.jpg").replace("\"imageData\": null", "\"imageData\": \"AAAA\""));
    folder.assert_refused(&["a.json", "imageData", "beside"]);
    folder.image("a.jpg").assert_refused_with(&with_classes(&["dog"]), &["a.json, shapes[0]", "chèvre"]);
    let changed = |from, to: &str| folder.image("b.jpg").write("b.json", one("b.jpg").replace(from, to));
    changed("rectangle", "star").assert_refused(&["b.json, shapes[0]", "\"star\""]);
    changed("20.0", "\"20,5\"").assert_refused(&["b.json, shapes[0]", "20,5"]);
    changed("20.0", "20, 5").assert_refused(&["b.json, shapes[0]", "3 values"]);
    changed("chèvre", " ").assert_refused(&["b.json, shapes[0]", "`label` is empty"]);
    changed("shapes", "forms").assert_refused(&["b.json", "not a labelme file", "line"]);
    changed("20.0", &"{\"rotation\":".repeat(100_000)).assert_refused(&["b.json", "recursion"]);
    folder.write("b.json", "").assert_refused(&["b.json", "empty"]);
    std::fs::File::create(folder.path("b.json")).unwrap().set_len((1 << 30) + 1).unwrap();
    folder.assert_refused(&["b.json", "1024 MiB"]);
}
