//! Pairs images with their label files by stem. The file names inside labels are too often stale to be of use.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::naming::{self, IMAGE_FOLDERS, LABEL_FOLDERS};
use crate::detection::classes;
use crate::picture::has_image_extension;

/// VOC keeps masks here, under the stems of their images.
const MASK_FOLDERS: [&str; 3] = ["SegmentationClass", "SegmentationObject", "SegmentationClassAug"];

/// An image and its label file.
#[derive(Clone, Debug)]
pub struct Pair {
    pub image: PathBuf,
    pub label: Option<PathBuf>,
    /// The label file was found without an image: either `image` is missing, or this is no label file at all.
    pub orphan: bool,
}

/// The files of a folder, sorted into those of the dataset and the rest.
pub struct Pairing {
    pub pairs: Vec<Pair>,
    /// Unlabelled images away from the dataset's own, such as a README's illustrations.
    pub strays: Vec<PathBuf>,
}

impl Pairing {
    /// Gives each label without a namesake the image that `named_in` finds for it, unless that has a label of its own.
    pub fn place_orphans(&mut self, mut named_in: impl FnMut(&Path) -> Option<PathBuf>) {
        let labelled = self.pairs.iter().filter(|pair| !pair.orphan && pair.label.is_some());
        let mut taken: HashSet<PathBuf> = labelled.map(|pair| pair.image.clone()).collect();
        for pair in self.pairs.iter_mut().filter(|pair| pair.orphan) {
            if let Some(image) = pair.label.as_deref().and_then(&mut named_in)
                && taken.insert(image.clone())
            {
                (pair.image, pair.orphan) = (image, false);
            }
        }
        self.pairs.retain(|pair| pair.label.is_some() || !taken.contains(&pair.image));
        self.strays.retain(|image| !taken.contains(image));
    }
}

/// The name that an image and its label share, in lower case: `a` for `A.JPG`, `a.xml` and `a.jpg.xml`.
fn shared_stem(file: &Path) -> String {
    let stem = Path::new(naming::stem(file));
    if !has_image_extension(file) && has_image_extension(stem) { naming::stem(stem) } else { naming::stem(file) }
        .to_lowercase()
}

/// What an image and its label share: the stem, under the folders that say more than "images" or "labels".
pub fn key(root: &Path, file: &Path) -> String {
    let is_telling = |name: &&str| !naming::is_one_of(name, &IMAGE_FOLDERS) && !naming::is_one_of(name, &LABEL_FOLDERS);
    let folders = naming::parts(root, naming::parent(file)).filter(is_telling);
    folders.map(str::to_lowercase).chain([shared_stem(file)]).collect::<Vec<_>>().join("/")
}

/// The first file with this extension that has the stem of an image.
pub fn first_label_with_an_image<'a>(files: &'a [PathBuf], extension: &str) -> Option<&'a Path> {
    let files = || files.iter().map(PathBuf::as_path);
    let mut labels = files().filter(|file| naming::has_extension(file, extension)).peekable();
    labels.peek()?;
    let stems: HashSet<String> = files().filter(|file| has_image_extension(file)).map(shared_stem).collect();
    labels.find(|label| stems.contains(&shared_stem(label)))
}

/// Pairs the images among `files` with the labels, which have this extension.
pub fn pair(root: &Path, files: &[PathBuf], extension: &str) -> Pairing {
    let lies_in =
        |file: &Path, known: &[&str]| naming::parts(root, naming::parent(file)).any(|f| naming::is_one_of(f, known));
    let files = || files.iter().map(PathBuf::as_path);
    let images: Vec<&Path> =
        files().filter(|file| has_image_extension(file) && !lies_in(file, &MASK_FOLDERS)).collect();
    let mut labels: Vec<&Path> =
        files().filter(|f| naming::has_extension(f, extension) && !classes::is_list(f)).collect();
    // A label in a folder of labels wins over one beside the image.
    labels.sort_by_cached_key(|label| !lies_in(label, &LABEL_FOLDERS));

    let mut by_key: HashMap<String, Vec<&Path>> = HashMap::new();
    labels.iter().for_each(|&label| by_key.entry(key(root, label)).or_default().push(label));
    let image_keys: Vec<String> = images.iter().map(|image| key(root, image)).collect();
    let label_with_key = |(image, key): (&&Path, &String)| {
        let alike = by_key.get(key)?;
        let is_exact = |label: &&&Path| [naming::stem(image), naming::file_name(image)].contains(&naming::stem(label));
        alike.iter().find(is_exact).or(alike.first()).copied()
    };
    let mut found: Vec<Option<&Path>> = images.iter().zip(&image_keys).map(label_with_key).collect();
    for key in &image_keys {
        by_key.remove(key);
    }
    let mut unclaimed: Vec<&Path> = by_key.into_values().map(|alike| alike[0]).collect();
    unclaimed.sort_unstable();
    pair_by_stem_alone(root, &images, &mut found, &mut unclaimed);

    let labelled = || images.iter().zip(&found).filter_map(|(&image, &label)| Some((image, label?)));
    let image_folders: HashSet<&Path> = labelled().map(|(image, _)| naming::parent(image)).collect();
    let neighbours: HashMap<&Path, &Path> = labelled().map(|(image, label)| (naming::parent(label), image)).collect();
    let is_in_place = |file: &Path| neighbours.is_empty() || naming::split_of(root, file).is_some();

    let mut pairing = Pairing { pairs: Vec::new(), strays: Vec::new() };
    for (&image, label) in images.iter().zip(&found) {
        if image_folders.contains(naming::parent(image)) || lies_in(image, &IMAGE_FOLDERS) || is_in_place(image) {
            pairing.pairs.push(Pair { image: image.into(), label: label.map(Into::into), orphan: false });
        } else {
            pairing.strays.push(image.into());
        }
    }
    for label in unclaimed {
        let neighbour = neighbours.get(naming::parent(label)).copied();
        if neighbour.is_some() || is_in_place(label) {
            pairing.pairs.push(Pair {
                image: missing_image(label, neighbour),
                label: Some(label.into()),
                orphan: true,
            });
        }
    }
    pairing
}

/// For folders with names of their own, such as `photos` and `boxes`: pairs stems that are unique within a split.
fn pair_by_stem_alone<'a>(
    root: &Path,
    images: &[&Path],
    found: &mut [Option<&'a Path>],
    unclaimed: &mut Vec<&'a Path>,
) {
    if unclaimed.is_empty() {
        return;
    }
    let loose_key = |file: &Path| (naming::split_of(root, file), shared_stem(file));
    let mut groups: HashMap<_, (Vec<usize>, Vec<&Path>)> = HashMap::new();
    unclaimed.iter().for_each(|&label| groups.entry(loose_key(label)).or_default().1.push(label));
    for (index, image) in images.iter().enumerate() {
        groups.entry(loose_key(image)).and_modify(|group| group.0.push(index));
    }
    let mut claimed = HashSet::new();
    for (indices, labels) in groups.values() {
        if let (&[index], &[label]) = (indices.as_slice(), labels.as_slice())
            && found[index].is_none()
        {
            found[index] = Some(label);
            claimed.insert(label);
        }
    }
    unclaimed.retain(|label| !claimed.contains(label));
}

/// Where the image of `label` would be, going by the image of a label next to it.
fn missing_image(label: &Path, neighbour: Option<&Path>) -> PathBuf {
    match neighbour {
        Some(image) => {
            let extension = image.extension().unwrap_or_default().to_string_lossy();
            image.with_file_name(format!("{}.{extension}", naming::stem(label)))
        }
        None => label.with_extension("jpg"),
    }
}
