use surefoot_data::Size;
use surefoot_data::detection::{Finding, Format};
use surefoot_data::picture::PictureError;

use crate::folder::{Folder, boxes, layout, savings, with_classes};

const BOX: [f32; 4] = [2.0, 4.0, 20.5, 30.0];

/// An annotation whose objects are on lines 2, 3 and so on.
pub fn xml((width, height): (u32, u32), objects: &[(&str, [f32; 4])]) -> String {
    let object = |(name, [x1, y1, x2, y2]): &(&str, [f32; 4])| {
        let corners = format!("<ymax>{y2}</ymax><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>");
        format!("<object><bndbox>{corners}</bndbox><name> {name} </name></object>\n")
    };
    let size = format!("<size><width>{width}</width><height>{height}</height></size>");
    format!(
        "<annotation><filename>stale</filename>{size}\n{}</annotation>",
        objects.iter().map(object).collect::<String>()
    )
}

fn one(name: &str) -> String {
    xml((64, 32), &[(name, BOX)])
}

#[test]
fn image_sets_define_the_splits() {
    let folder = Folder::new();
    folder.image("VOC/JPEGImages/b.JPG").write("VOC/annotations/b.XML", one("dog"));
    folder.image("VOC/JPEGImages/a.png").write("VOC/annotations/a.xml", one("cat"));
    folder.image("VOC/SegmentationClass/a.png").write("VOC/ImageSets/Main/cat_train.txt", "a  1\nb -1\n");
    for (list, ids) in [("Train", "a"), ("validation", "b\r\n\r\n"), ("trainval", "b\na\n"), ("test", "")] {
        folder.write(&format!("VOC/ImageSets/Main/{list}.txt"), ids);
    }
    let dataset = folder.open();
    let (a, b) = ("VOC/JPEGImages/a.png", "VOC/JPEGImages/b.JPG");
    assert_eq!(layout(&dataset), [format!("train: {a}"), format!("val: {b}"), format!("trainval: {a} {b}")]);
    assert_eq!((dataset.format, dataset.report.labels()), (Format::Voc, 2));
    assert_eq!(dataset.report.count(Finding::UnusableSplit), 1);
    assert_eq!(dataset.classes, ["cat", "dog"]);
    assert_eq!(boxes(dataset.split("Valid").unwrap()), [(1, BOX)]);
}

#[test]
fn paddle_lists_pair_the_files_and_order_the_classes() {
    let folder = Folder::new();
    folder.image("pics/a 1.jpg").write("marks/first.xml", one("cat")).write("label_list.txt", "dog\ncat\n");
    let dataset = folder.write("train.txt", "./pics/a 1.jpg ./marks/first.xml\n").open();
    assert_eq!(layout(&dataset), ["train: pics/a 1.jpg"]);
    assert_eq!(boxes(&dataset.splits[0]), [(1, BOX)]);
}

#[test]
fn folders_define_the_splits_and_clutter_is_ignored() {
    let folder = Folder::new();
    folder.image("Train/a.jpg").write("Train/a.xml", one("cat")).image("valid/a.jpg").write("valid/a.xml", one("cat"));
    for clutter in [".DS_Store", "Train/._a.jpg", "Train/._a.xml", "Train/Thumbs.db", "__MACOSX/b.xml", "Train/pom.xml"]
    {
        folder.write(clutter, "\0\x05");
    }
    let dataset =
        folder.image("example.jpg").write("labelmap.txt", "# label:rgb\nbackground:0,0,0::\ncat:1,2,3::").open();
    assert_eq!(layout(&dataset), ["train: Train/a.jpg", "val: valid/a.jpg"]);
    assert_eq!(dataset.classes, ["cat"]);
    assert_eq!(dataset.report.counts().collect::<Vec<_>>(), [(Finding::StrayImage, 1)]);
}

#[test]
fn any_way_of_saving_gives_the_same_objects() {
    let part = "<difficult>1</difficult><part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part></object>";
    for saved in savings(&one("caf&#233; &amp; bar").replace("</object>", part)) {
        let dataset = Folder::new().image("a.jpg").write("a.xml", saved).open();
        assert_eq!(dataset.classes, ["café & bar"]);
        assert_eq!(boxes(dataset.split("all").unwrap()), [(0, BOX)]);
        assert!(dataset.splits[0].objects()[0].difficult);
    }
}

#[test]
fn repairs_are_counted_with_their_lines() {
    let faulty =
        [[9., 9., 1., 1.], [-5., 0., 99., 9.], [1., 1., 9., 9.], [3., 3., 3., 9.], [70., 0., 80., 9.], [f32::NAN; 4]];
    let sound = (0..60).map(|x| [x as f32, 0., 64., 32.]);
    let objects: Vec<_> = faulty.into_iter().chain(sound).map(|corners| ("cat", corners)).collect();
    let dataset = Folder::new().image("a.jpg").write("a.xml", xml((0, 0), &objects)).open();
    assert_eq!(
        boxes(&dataset.splits[0])[..3],
        [(0, [1., 1., 9., 9.]), (0, [0., 0., 64., 9.]), (0, [0., 0., 64., 32.])]
    );
    let kinds = [
        Finding::Reordered,
        Finding::Clipped,
        Finding::Duplicate,
        Finding::NoArea,
        Finding::Outside,
        Finding::NonFinite,
    ];
    assert_eq!((dataset.report.notes().count(), dataset.report.dropped()), (6, 3));
    for ((note, finding), line) in dataset.report.notes().zip(kinds).zip(2..) {
        assert!(note.to_string().ends_with(&format!("a.xml, line {line}: {finding}")), "{note}");
    }
    Folder::new()
        .image("a.jpg")
        .write("a.xml", xml((64, 32), &objects[..59]))
        .assert_refused(&["3 of the 59", "line 5"]);
}

#[test]
fn damaged_labels_are_refused_by_name() {
    let folder = Folder::new();
    folder.image("a.jpg").write("a.xml", &one("cat")[..100]).assert_refused(&["a.xml, line 2"]);
    folder.write("a.xml", "").assert_refused(&["a.xml", "empty"]);
    folder.write("a.xml", one("cat").replace("20.5", "20,5")).assert_refused(&["line 2", "<xmax>", "20,5"]);
    folder.write("a.xml", "<a>".repeat(100_000)).assert_refused(&["64 nested"]);
    folder
        .write("a.xml", one("café").chars().map(|c| c as u8).collect::<Vec<_>>())
        .assert_refused(&["line 2", "UTF-8"]);
    folder
        .write("a.xml", one("cat"))
        .assert_refused_with(&with_classes(&["dog"]), &["a.xml, line 2", "\"cat\"", "dog"]);
}

#[test]
fn a_missing_image_stays_and_fails_to_load() {
    let folder = Folder::new();
    let dataset = folder.image("images/a.png").write("xml/a.xml", one("cat")).write("xml/b.xml", one("cat")).open();
    assert_eq!(layout(&dataset), ["all: images/a.png images/b.png"]);
    assert!(dataset.splits[0].get(0).load().is_ok());
    assert!(matches!(dataset.splits[0].get(1).load(), Err(PictureError::Io(_))));
}

#[test]
fn the_annotated_size_decides_the_orientation() {
    let folder = Folder::new();
    for (name, size) in [("a", (32, 64)), ("b", (64, 32)), ("c", (50, 50))] {
        folder.oriented_image(&format!("{name}.jpg"), 6).write(&format!("{name}.xml"), xml(size, &[("cat", BOX)]));
    }
    let split = &folder.open().splits[0];
    let loaded =
        |index| (split.get(index).load().unwrap().0.size(), split.get(index).overrides_exif_setting().unwrap());
    assert_eq!([loaded(0), loaded(1)], [(Size::new(32, 64), false), (Size::new(64, 32), true)]);
    assert!(matches!(split.get(2).load(), Err(PictureError::SizeMismatch { .. })));
}

#[test]
fn a_declared_encoding_counts_unless_a_byte_order_mark_overrides_it() {
    let content = format!("<?xml version='1.0' encoding='GB2312'?>{}", one("猫"));
    for saved in [&encoding_rs::GBK.encode(&content).0, format!("\u{feff}{content}").as_bytes()] {
        assert_eq!(Folder::new().image("a.jpg").write("a.xml", saved).open().classes, ["猫"]);
    }
    let stale_path =
        [b"<annotation><path>\xc3\xa8\xff</path>", &one("cat").as_bytes()["<annotation>".len()..]].concat();
    assert_eq!(Folder::new().image("a.jpg").write("a.xml", stale_path).open().classes, ["cat"]);
}

#[test]
fn a_box_with_cvats_rotation_becomes_its_extent() {
    let turn = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes></object>";
    let content = xml((64, 32), &[("cat", [20.0, 10.0, 40.0, 20.0])]).replace("</object>", turn);
    let dataset = Folder::new().image("a.jpg").write("a.xml", content).open();
    assert_eq!(boxes(&dataset.splits[0]), [(0, [25.0, 5.0, 35.0, 25.0])]);
}

#[test]
fn an_emptied_list_does_not_lose_its_split_silently() {
    let folder = Folder::new();
    let dataset =
        folder.image("a.jpg").write("a.xml", one("cat")).write("train.txt", ",,\n\"a\",,").write("val.txt", "").open();
    assert_eq!((layout(&dataset), dataset.report.count(Finding::UnusableSplit)), (vec!["train: a.jpg".into()], 1));
}

#[test]
fn a_stray_row_in_a_label_map_is_no_class() {
    let folder = Folder::new();
    folder.image("a.jpg").write("a.xml", one("cat"));
    for list in ["\"# label:rgb\"\n,,\n\"dog:1\",\"2\",\"3::\"\ncat:1,2,3::", "dog\ncat"] {
        assert_eq!(folder.write("labelmap.txt", list).open().classes, ["dog", "cat"]);
    }
    folder.write("labelmap.txt", "cat:1,2,3::\nTotal,1").assert_refused(&["labelmap.txt, line 2", "Total"]);
}
