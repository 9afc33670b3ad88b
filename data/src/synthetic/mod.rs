//! Generated datasets, so that a demonstration or a test needs no download.

mod figures;
mod furniture;
mod people;
mod rooms;
mod shapes;
mod streets;
mod videos;

use std::path::{Path, PathBuf};
use std::{fs, io};

use image::ImageFormat;
use rayon::prelude::*;

pub use self::people::write_people;
pub use self::rooms::{ROOM_SIDE, room, room_classes, write_rooms};
use self::shapes::{SIDE, Shape};
pub use self::streets::write_streets;
pub use self::videos::write_videos;
use crate::Rect;
use crate::picture::Picture;
use crate::random::keyed;

/// What is wrong with a file.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Empty,
    Cut,
    Missing,
    /// A whole PNG under a JPEG's name, which must be read like any other image.
    Misnamed,
}

const FLAWS: [Flaw; 4] = [Flaw::Empty, Flaw::Cut, Flaw::Missing, Flaw::Misnamed];

/// Writes a detection dataset in VOC's layout, with the splits `train` and `val`: 192×192 JPEGs of one to four circles,
/// squares and triangles. The files depend on the arguments alone.
///
/// With `damage`, which needs at least four training images, one of those is empty, one cut short and one missing;
/// their paths are returned in that order. A fourth holds a PNG, and is not returned because it can be read.
pub fn write_shapes(folder: &Path, seed: u64, train: usize, val: usize, damage: bool) -> io::Result<Vec<PathBuf>> {
    if damage && train < FLAWS.len() {
        let message = format!("a damaged dataset needs at least {} training images, not {train}", FLAWS.len());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    for subfolder in ["JPEGImages", "Annotations", "ImageSets/Main"] {
        fs::create_dir_all(folder.join(subfolder))?;
    }
    let spread = FLAWS.into_iter().enumerate().map(|(rank, flaw)| (stem("train", rank * (train / FLAWS.len())), flaw));
    let flaws: Vec<(String, Flaw)> = if damage { spread.collect() } else { Vec::new() };

    for (split_key, (split, count)) in (0..).zip([("train", train), ("val", val)]) {
        (0..count).into_par_iter().try_for_each(|index| {
            let stem = stem(split, index);
            let flaw = flaws.iter().find(|(flawed, _)| *flawed == stem).map(|&(_, flaw)| flaw);
            write_sample(folder, &stem, &[seed, split_key, index as u64], flaw)
        })?;
        let list: String = (0..count).map(|index| stem(split, index) + "\n").collect();
        fs::write(folder.join(format!("ImageSets/Main/{split}.txt")), list)?;
    }
    Ok(flaws.iter().filter(|(_, flaw)| *flaw != Flaw::Misnamed).map(|(stem, _)| image_path(folder, stem)).collect())
}

fn stem(split: &str, index: usize) -> String {
    format!("{split}_{index:05}")
}

fn image_path(folder: &Path, stem: &str) -> PathBuf {
    folder.join("JPEGImages").join(format!("{stem}.jpg"))
}

fn write_sample(folder: &Path, stem: &str, keys: &[u64], flaw: Option<Flaw>) -> io::Result<()> {
    let (picture, shapes) = shapes::draw(&mut keyed(keys));
    fs::write(folder.join("Annotations").join(format!("{stem}.xml")), annotation(stem, &shapes))?;
    write_image(&image_path(folder, stem), &picture, flaw)
}

fn write_image(path: &Path, picture: &Picture, flaw: Option<Flaw>) -> io::Result<()> {
    let format = if flaw == Some(Flaw::Misnamed) { ImageFormat::Png } else { ImageFormat::Jpeg };
    write_file(path, &picture.encoded(format).map_err(io::Error::other)?, flaw)
}

fn write_file(path: &Path, bytes: &[u8], flaw: Option<Flaw>) -> io::Result<()> {
    let length = match flaw {
        Some(Flaw::Empty | Flaw::Missing) => 0,
        Some(Flaw::Cut) => bytes.len() / 2,
        Some(Flaw::Misnamed) | None => bytes.len(),
    };
    fs::write(path, &bytes[..length])?;
    // Removed rather than never written, since the folder may hold an earlier, whole dataset.
    if flaw == Some(Flaw::Missing) { fs::remove_file(path) } else { Ok(()) }
}

fn annotation(stem: &str, shapes: &[Shape]) -> String {
    let object = |shape: &Shape| {
        let (name, Rect { x1, y1, x2, y2 }) = (shape.class_name(), shape.rect);
        format!(
            "  <object>
    <name>{name}</name>
    <difficult>0</difficult>
    <bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>
  </object>
"
        )
    };
    let objects: String = shapes.iter().map(object).collect();
    format!(
        "<annotation>
  <filename>{stem}.jpg</filename>
  <size><width>{SIDE}</width><height>{SIDE}</height><depth>3</depth></size>
{objects}</annotation>
"
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::picture::{self, PictureError};

    #[test]
    fn the_images_depend_on_the_seed_alone_and_none_repeats() {
        let images = |seed| {
            let folder = tempfile::tempdir().unwrap();
            assert!(write_shapes(folder.path(), seed, 3, 2, false).unwrap().is_empty());
            let listed = fs::read_to_string(folder.path().join("ImageSets/Main/val.txt")).unwrap();
            assert_eq!(listed, "val_00000\nval_00001\n");
            picture::list(folder.path()).unwrap().iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>()
        };
        assert_eq!(images(1), images(1));
        assert_eq!(images(1).into_iter().chain(images(2)).collect::<HashSet<_>>().len(), 10);
    }

    #[test]
    fn damage_spoils_exactly_the_three_images_it_names() {
        let folder = tempfile::tempdir().unwrap();
        write_shapes(folder.path(), 1, 9, 2, false).unwrap();
        let all = picture::list(folder.path()).unwrap();
        let damaged = write_shapes(folder.path(), 1, 9, 2, true).unwrap();
        let errors: Vec<_> = damaged.iter().map(|path| Picture::open(path).unwrap_err()).collect();
        assert!(matches!(errors[..], [PictureError::Empty, PictureError::Cut, PictureError::Io(_)]), "{errors:?}");
        let readable: Vec<_> = all.iter().filter(|path| Picture::open(path).is_ok()).collect();
        assert_eq!(readable.len(), 8);
        assert_eq!(readable.iter().filter(|path| fs::read(path).unwrap().starts_with(b"\x89PNG")).count(), 1);
    }

    #[test]
    fn too_few_images_to_damage_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(write_shapes(folder.path(), 1, 3, 1, true).unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
