//! Pictures of figures, laid out as re-identification datasets.

use std::fs;
use std::path::{Path, PathBuf};

use surefoot_data::synthetic::write_people;
use tempfile::TempDir;

use super::datasets::Samples;
use super::{Scratch, files};

/// Draws `people` with this many images each, and returns the files person by person.
fn draw(people: usize, images_each: usize) -> (TempDir, Vec<PathBuf>) {
    let folder = TempDir::with_prefix("surefoot-test-").unwrap();
    write_people(folder.path(), 0, people.max(4), images_each, false).unwrap();
    let mut images = files::list(folder.path());
    // Names are `<person>_<camera>_<shot>_…`.
    images.sort_by_key(|path| files::name(path).split('_').step_by(2).collect::<String>());
    images.truncate(people * images_each);
    (folder, images)
}

fn copy(from: &Path, to: PathBuf) -> PathBuf {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, &to).unwrap();
    to
}

/// Draws a dataset named `data` in Market-1501's layout. Half of the `people` are for training.
pub fn market(scratch: &Scratch, people: usize, images_each: usize) {
    write_people(&scratch.path("data"), 0, people, images_each, false).unwrap();
}

/// Draws `people` with four images each, at the paths that `place` gives for a person and a shot.
pub fn placed(scratch: &Scratch, people: usize, place: impl Fn(usize, usize) -> String) {
    let (_drawn, images) = draw(people, 4);
    for (index, image) in images.iter().enumerate() {
        copy(image, scratch.path(place(index / 4, index % 4)));
    }
}

/// Draws a dataset in MSMT17's layout, whose lists miss a file that is gone. It has two people to test on as well.
///
/// Each person has one image from each of two cameras, so that an epoch of pairs meets every image.
pub fn listed(folder: &Path, train: usize, val: usize) -> Samples {
    let [trained, validated] = [train, val].map(|images| images.next_multiple_of(2));
    let (_drawn, images) = draw((trained + validated) / 2 + 2, 2);
    let write = |list: &str, half: &str, indices: Vec<usize>| {
        let name = |index: usize| format!("{:04}_{index:03}_{:02}_0.jpg", index / 2, 1 + index % 2);
        let copies = indices.iter().map(|&index| copy(&images[index], folder.join(half).join(name(index)))).collect();
        let rows: Vec<_> = indices.iter().map(|&index| format!("{} {}", name(index), index / 2)).collect();
        fs::write(folder.join(format!("list_{list}.txt")), rows.join("\n")).unwrap();
        copies
    };
    let tested = trained + validated;
    write("query", "test", vec![tested, tested + 2]);
    write("gallery", "test", vec![tested + 1, tested + 3]);
    Samples {
        train: write("train", "train", (0..train).collect()),
        val: write("val", "train", (trained..trained + val).collect()),
    }
}
