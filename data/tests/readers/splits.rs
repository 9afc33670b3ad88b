use surefoot_data::detection::{Split, cluster_anchors};
use surefoot_data::shape_iou;

use crate::folder::Folder;
use crate::voc::xml;

fn numbered(folder: &Folder, count: usize) -> Split {
    for n in 0..count {
        folder.write(&format!("{n:02}.xml"), xml((64, 32), &[("cat", [n as f32, 0.0, 64.0, 32.0])]));
    }
    folder.open().splits.remove(0)
}

fn names(split: &Split) -> Vec<&str> {
    let mut names: Vec<_> = split.iter().map(|record| record.name).collect();
    names.sort();
    names
}

#[test]
fn a_partition_depends_on_names_and_seed_only() {
    let all = numbered(&Folder::new(), 20);
    let moved_and_reversed = numbered(&Folder::new(), 20).subset("all", &(0..20).rev().collect::<Vec<_>>());
    let (train, val) = all.partition(1, 0.25);
    assert_eq!((train.name(), train.len(), val.name(), val.len()), ("train", 15, "val", 5));
    assert_eq!(names(&Split::concat("all", &[&val, &train])), names(&all));
    assert_eq!(names(&val), names(&moved_and_reversed.partition(1, 0.25).1));
    assert_ne!(names(&val), names(&all.partition(2, 0.25).1));
    let held_out = |indices: &[usize], share| all.subset("few", indices).partition(0, share).1.len();
    assert_eq!(
        [held_out(&[0], 0.5), held_out(&[0, 1], 0.01), held_out(&[0, 1], 0.99), held_out(&[], 0.5)],
        [0, 1, 1, 0]
    );
}

#[test]
fn joined_splits_keep_their_folders_and_objects() {
    let (here, there) = (Folder::new(), Folder::new());
    let joined = Split::concat("both", &[&numbered(&here, 2), &numbered(&there, 3)]).subset("two", &[4, 1]);
    let expected = [(&there, "02.jpg", 2.0), (&here, "01.jpg", 1.0)];
    let expected = expected.map(|(folder, name, x)| (folder.path("").canonicalize().unwrap().join(name), x));
    assert_eq!(joined.iter().map(|record| (record.path(), record.objects[0].rect.x1)).collect::<Vec<_>>(), expected);
}

#[test]
fn anchors_find_the_clusters() {
    let centres = [[10.0, 12.0], [90.0, 20.0], [200.0, 300.0]];
    let sizes: Vec<_> =
        (0..30_000).map(|n| centres[n % 3].map(|side| side * (0.95 + (n % 11) as f32 / 100.0))).collect();
    let anchors = cluster_anchors(&sizes, 3, 7).unwrap();
    assert!(anchors.iter().zip(centres).all(|(&anchor, centre)| shape_iou(anchor, centre) > 0.98), "{anchors:?}");
    assert_eq!(cluster_anchors(&sizes, 3, 7), Some(anchors));
    assert_eq!(cluster_anchors(&[[1.0, 1.0], [1.0, 1.0], [0.0, 2.0], [f32::NAN, 1.0]], 2, 0), None);
}
