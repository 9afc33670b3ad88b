//! Users' own files.

use serde_json::{Value, json};
use surefoot_data::segment::{DataError, Dataset, IGNORED, LabelScheme, Layout, Loaded, NO_INSTANCE, Options, Role};

use super::{assert_refused, load_first, names, open, splits};
use crate::folder::Folder;

fn load(content: &str, scheme: Value) -> Result<Loaded, DataError> {
    let (folder, labels) = (Folder::new(), serde_json::from_value(scheme).unwrap());
    let mut dataset = Dataset::open(&folder.write("a.txt", content).path(""), &Options { labels, cache: None })?;
    dataset.discover_classes(&[0])?;
    load_first(&dataset)
}

#[test]
fn one_field_can_hold_both_class_and_instance() {
    let scheme = json!({
        "class_field": "3", "instance_field": "3", "instance_divisor": 10, "ignore": [0, 50], "no_instance": [9],
        "classes": [
            {"name": "table", "role": "whole", "values": [1, [2, 19]]},
            {"name": "object", "values": [[20, 99]]},
            {"name": "wall", "role": "background", "values": [100]},
        ],
    });
    let content =
        [0, 1, 12, 20, 29, 30, 50, 90, 100].map(|label| format!("0 0 0 {label}\n")).concat() + "nan 0 0 101\n";
    let loaded = load(&content, scheme.clone()).unwrap();
    assert_eq!(loaded.labels.classes, [IGNORED, 0, 0, 1, 1, 1, IGNORED, 1, 2]);
    assert_eq!(loaded.labels.instances, [NO_INSTANCE, 0, 0, 1, 1, 2, NO_INSTANCE, NO_INSTANCE, NO_INSTANCE]);
    assert!(loaded.cloud.intensities.is_empty(), "the label must not become an input");
    assert_refused(load("0 0 0 101\n", scheme), &["a.txt", "value 101", "data.labels.ignore"]);
}

#[test]
fn classes_are_discovered_in_the_training_files() {
    let folder = Folder::new();
    let header = "x y z scalar_Classification object_id\n";
    folder.write("Learn/a.txt", format!("{header}0 0 0 7 0\n0 0 0 2 -1\n0 0 0 -1 3\n0 0 0 nan 3\n"));
    folder
        .write("Learn/broken.ply", "")
        .write("test/b.txt", format!("{header}0 0 0 9 0\n"))
        .write("README.txt", "Hello");
    let mut dataset = open(&folder, "");
    assert_eq!(splits(&dataset, true), ["train: Learn/a.txt Learn/broken.ply", "test: test/b.txt"]);
    assert_refused(dataset.discover_classes(&[1]), &["broken.ply"]);
    dataset.discover_classes(&[0, 1]).unwrap();
    let classes = Vec::from_iter(dataset.classes().iter().map(|class| (&*class.name, class.role)));
    assert_eq!(
        (dataset.layout, classes),
        (Layout::Files, vec![("class_2", Role::Background), ("class_7", Role::Objects)])
    );
    assert_eq!(load_first(&dataset).unwrap().labels.classes, [1, 0, IGNORED, IGNORED]);
    assert_refused(dataset.load(&dataset.scenes()[2]), &["b.txt", "value 9"]);
    let stored: LabelScheme = serde_json::from_value(json!(dataset.scheme())).unwrap();
    assert_eq!(Dataset::open(&folder.path(""), &Options { labels: stored, cache: None }).unwrap(), dataset);
    let part = open(&folder, "test");
    assert_eq!(names(&part, &part.select("test").unwrap()), "b.txt");
}

#[test]
fn a_seed_deals_whole_groups() {
    let folder = Folder::new();
    for scene in 0..10 {
        folder.write(&format!("{scene}.ply"), "").write(&format!("{scene}.pcd"), "");
    }
    let dataset = open(&folder, "");
    let held_out = |seed| dataset.split(seed, 0.2, true).unwrap().remove(1).1;
    assert!(matches!(held_out(0)[..], [a, b, c, d] if a / 2 == b / 2 && c / 2 == d / 2));
    assert_ne!(held_out(0), held_out(1));
    assert_refused(dataset.split(0, 1.0, true), &["share"]);
}

#[test]
fn doubtful_fields_are_refused_with_the_setting() {
    let refused = |content, parts| assert_refused(load(content, json!({})), parts);
    refused("x y z label class inst\n0 0 0 1 1 1\n", &["both \"label\" and \"class\"", "data.labels.class_field"]);
    refused("x y z label\n0 0 0 1\n", &["data.labels.instance_field", "x, y, z, label"]);
    refused("x y z label inst\n0 0 0 0.5 1\n", &["0.5", "whole numbers"]);
    refused("x y z label inst\n0 0 0 chair 1\n", &["\"label\" holds words"]);
    refused("Hello", &["no point clouds recognised"]);
    assert_refused(load("0 0 0 1\n", json!({"class_field": "4"})), &["no field \"4\""]);
}

#[test]
fn a_scheme_that_contradicts_itself_is_refused() {
    let refused = |scheme, parts| assert_refused(load("0 0 0\n", scheme), parts);
    let class = |name, values| json!({"name": name, "values": [values]});
    refused(json!({"instance_divisor": 0}), &["instance_divisor"]);
    refused(json!({"instance_field": "none", "classes": [class("a", json!(1))]}), &["instance_field"]);
    refused(json!({"classes": [class("a", json!([1, 9])), class("b", json!(9))]}), &["9 for both \"a\" and \"b\""]);
    refused(json!({"classes": [class("a", json!(1)), class("a", json!(2))]}), &["twice"]);
    refused(json!({"classes": [class("a", json!([9, 1]))]}), &["smaller value first"]);
    refused(json!({"classes": [class("a", json!(-1))]}), &["data.labels.ignore"]);
}
