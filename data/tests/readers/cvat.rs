use surefoot_data::detection::{Dataset, Finding, Format, OpenOptions};

use crate::folder::{Folder, boxes, layout, savings};

const BOX: [f32; 4] = [10.0, 5.0, 20.0, 25.0];

pub fn rectangle(label: &str, [x1, y1, x2, y2]: [f32; 4]) -> String {
    format!("<box label=\"{label}\" occluded=\"0\" xtl=\"{x1}\" ytl=\"{y1}\" xbr=\"{x2}\" ybr=\"{y2}\">\n</box>\n")
}

pub fn image(name: &str, subset: &str, (width, height): (u32, u32), shapes: &str) -> String {
    format!(
        "<image id=\"0\" name=\"{name}\" subset=\"{subset}\" width=\"{width}\" height=\"{height}\">\n{shapes}</image>\n"
    )
}

/// The first image is on line 3.
pub fn document(classes: &[&str], images: &str) -> String {
    let labels: String = classes.iter().map(|name| format!("<label><name>{name}</name></label>")).collect();
    let meta = format!("<version>1.1</version><meta><project><name>p</name><labels>{labels}</labels></project></meta>");
    format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<annotations>{meta}\n{images}</annotations>")
}

/// The first shape is on line 4.
pub fn one(shapes: &str) -> String {
    document(&["dog", "cat"], &image("a.jpg", "default", (64, 32), shapes))
}

#[test]
fn subsets_are_splits_however_the_file_is_saved() {
    let folder = Folder::new();
    folder.image("images/Train/day/a.jpg").image("images/Validation/day/a.jpg").image("images/night/day/a.jpg");
    let image = |subset| image("day/a.jpg", subset, (64, 32), &rectangle("R&amp;D", BOX));
    for saved in savings(&document(&["dog", "R&amp;D"], &["Validation", "night", "Train"].map(image).concat())) {
        let dataset = folder.write("annotations.xml", saved).open();
        let expected =
            ["train: images/Train/day/a.jpg", "val: images/Validation/day/a.jpg", "night: images/night/day/a.jpg"];
        assert_eq!(layout(&dataset), expected);
        assert_eq!(dataset.classes, ["dog", "R&D"]);
        assert_eq!((dataset.format, boxes(&dataset.splits[1])), (Format::Cvat, vec![(1, BOX)]));
    }
}

#[test]
fn every_closed_shape_becomes_its_extent_and_others_are_counted() {
    let shapes = [
        r#"<box label="cat" xtl="5" ytl="10" xbr="25" ybr="20" rotation="90.00"/>"#,
        r#"<ellipse label="cat" cx="15" cy="15" rx="10" ry="5" rotation="270"/>"#,
        r#"<polygon label="cat" points="10.00,9;20,5;12,25.00"><attribute name="x">1</attribute></polygon>"#,
        r#"<mask label="cat" rle="0, 200" left="10" top="5" width="10" height="20"/>"#,
    ];
    for shape in shapes {
        let content = one(&format!("<tag label=\"dog\"/>{shape}<polyline label=\"dog\" points=\"1,1;9,9\"/>"));
        let dataset = Folder::new().image("images/a.jpg").write("annotations.xml", content).open();
        assert_eq!((layout(&dataset), boxes(&dataset.splits[0])), (vec!["all: images/a.jpg".into()], vec![(1, BOX)]));
        assert_eq!(dataset.report.counts().collect::<Vec<_>>(), [(Finding::NotABox, 2)]);
    }
}

#[test]
fn one_of_two_versions_has_to_be_chosen() {
    let folder = Folder::new();
    folder.image("a.jpg").write("old.xml", one("")).write("new.xml", one(&rectangle("cat", BOX)));
    folder.assert_refused(&["old.xml", "new.xml", "give the file"]);
    let dataset = Dataset::open(&folder.path("new.xml"), &OpenOptions::default()).unwrap();
    assert_eq!(boxes(&dataset.splits[0]), [(1, BOX)]);
}

#[test]
fn damaged_files_are_refused_by_line() {
    let folder = Folder::new();
    let changed = |from, to: &str| folder.write("annotations.xml", one(&rectangle("cat", BOX)).replace(from, to));
    changed("\"20\"", "\"20,5\"").assert_refused(&["annotations.xml, line 4", "`xbr`", "20,5"]);
    changed("ytl", "top").assert_refused(&["line 4", "no `ytl`"]);
    changed("\"cat\"", "\"fox\"").assert_refused(&["line 4", "\"fox\"", "dog, cat"]);
    changed("image", "track").assert_refused(&["line 3", "CVAT for images"]);
    changed("</annotations>", "").assert_refused(&["cut short"]);
    changed("</box>", &"<a>".repeat(100_000)).assert_refused(&["64 nested"]);
    folder.write("annotations.xml", "").assert_refused(&["annotations.xml", "empty"]);
    changed("", "");
    std::fs::File::options().write(true).open(folder.path("annotations.xml")).unwrap().set_len(257 << 20).unwrap();
    folder.assert_refused(&["annotations.xml", "256 MiB"]);
}
