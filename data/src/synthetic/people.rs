//! A re-identification dataset of drawn figures.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;

use super::figures::{Figure, LIGHTING};
use super::{Flaw, write_image};
use crate::random::keyed;

const FOLDERS: [&str; 3] = ["bounding_box_train", "query", "bounding_box_test"];
/// A missing file is not among them: in a layout without lists, nothing would miss it.
const FLAWS: [Flaw; 3] = [Flaw::Empty, Flaw::Cut, Flaw::Misnamed];
const MAX_IMAGES: usize = 1_000_000;

/// Writes a re-identification dataset in Market-1501's layout into an empty or new folder: 64×128 JPEGs of coloured
/// figures, seen by three cameras with different lighting. The files depend on the arguments alone.
///
/// Half of the `identities`, rounded down, are for training. Each of the others has one query, and the rest of its
/// `images_each` in the gallery. It takes at least 4 identities of 2 images, and at most a million images.
///
/// If `damaged`, one training image is empty and one cut short; their paths are returned in that order. A third holds
/// a PNG, and is not returned because it can be read.
pub fn write_people(
    folder: &Path,
    seed: u64,
    identities: usize,
    images_each: usize,
    damaged: bool,
) -> io::Result<Vec<PathBuf>> {
    if identities < 4 || images_each < 2 || identities.saturating_mul(images_each) > MAX_IMAGES {
        let message = format!(
            "a dataset needs at least 4 identities of 2 images and at most {MAX_IMAGES} images, not {identities} \
             identities of {images_each}"
        );
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    FOLDERS.iter().try_for_each(|subfolder| fs::create_dir_all(folder.join(subfolder)))?;
    let (training, [train, query, gallery]) = (identities / 2, FOLDERS);
    let camera_of = |person: usize, shot: usize| (person + shot) % LIGHTING.len();
    let path_of = |person: usize, shot: usize| {
        let subfolder = match shot {
            _ if person < training => train,
            0 => query,
            _ => gallery,
        };
        // Identity 0 is Market-1501's distractor.
        folder.join(subfolder).join(format!("{:04}_c{}s1_{shot:06}_00.jpg", person + 1, camera_of(person, shot) + 1))
    };
    let spread = FLAWS.into_iter().enumerate().map(|(rank, flaw)| (path_of(rank % training, rank / training), flaw));
    let flaws: Vec<(PathBuf, Flaw)> = if damaged { spread.collect() } else { Vec::new() };

    (0..identities).into_par_iter().try_for_each(|person| {
        let mut random = keyed(&[seed, person as u64]);
        let figure = Figure::random(&mut random);
        (0..images_each).try_for_each(|shot| {
            let path = path_of(person, shot);
            let flaw = flaws.iter().find(|(flawed, _)| *flawed == path).map(|&(_, flaw)| flaw);
            write_image(&path, &figure.photograph(camera_of(person, shot), &mut random), flaw)
        })
    })?;
    Ok(flaws.into_iter().filter(|(_, flaw)| *flaw != Flaw::Misnamed).map(|(path, _)| path).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;
    use crate::picture::{self, Filter, Picture};
    use crate::reid::{Dataset, Sample, SplitOptions, count_queries};

    fn colours_down_the_middle(sample: Sample) -> Vec<u8> {
        let small = sample.load().unwrap().resized(Size::new(3, 6), Filter::Area);
        (1..5).flat_map(|y| small.row(y)[1]).collect()
    }

    #[test]
    fn colours_alone_find_most_people_again() {
        let folder = tempfile::tempdir().unwrap();
        assert!(write_people(folder.path(), 1, 40, 4, false).unwrap().is_empty());
        let splits = Dataset::open(folder.path()).unwrap().split(&SplitOptions::default()).unwrap();
        assert_eq!((splits.train.len(), splits.gallery.len()), (80, 60));
        assert_eq!(count_queries(&splits.query, &splits.gallery).unwrap(), 20);

        let (queries, gallery) = (splits.query.iter(), splits.gallery.iter());
        let gallery: Vec<_> = gallery.map(|sample| (sample, colours_down_the_middle(sample))).collect();
        let is_found = |query: &Sample| {
            let own = colours_down_the_middle(*query);
            let distance = |other: &[u8]| own.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
            let elsewhere = gallery.iter().filter(|(other, _)| other.camera != query.camera);
            elsewhere.min_by_key(|(_, colours)| distance(colours)).unwrap().0.identity == query.identity
        };
        let found = queries.filter(is_found).count();
        assert!(found >= 12, "{found}");
    }

    #[test]
    fn damage_spoils_exactly_the_images_it_names_and_the_rest_depend_on_the_seed() {
        let write = |seed| {
            let folder = tempfile::tempdir().unwrap();
            let damaged = write_people(folder.path(), seed, 4, 2, true).unwrap();
            let all = picture::list(folder.path()).unwrap();
            let unreadable: Vec<_> = all.iter().filter(|path| Picture::open(path).is_err()).cloned().collect();
            assert_eq!((all.len(), damaged.len(), &unreadable), (8, 2, &damaged));
            all.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>()
        };
        assert!(write(1) == write(1) && write(1) != write(2));
    }

    #[test]
    fn sizes_out_of_range_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        for (identities, images_each) in [(3, 2), (4, 1), (usize::MAX, 2)] {
            let error = write_people(folder.path(), 1, identities, images_each, false).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
        }
    }
}
