//! The files that commands read and write besides datasets and runs.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use surefoot_data::picture::{self, Picture};
use surefoot_train::{Readers, Runtime, SampleId, Source};

use crate::{Error, Watch};

/// Ends the name of a drawn picture, so that it never replaces an input or is taken for one.
const DRAWN: &str = "predicted.jpg";

/// A file that cannot be used.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    /// Its path.
    pub sample: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Fault {
    pub(crate) fn logged(sample: String, reason: String) -> Self {
        tracing::warn!("skipped {sample}: {reason}");
        Self { sample, reason }
    }
}

/// Each image under `inputs`, and where its drawn copy goes. Folders keep their shape, and no two copies share a name.
pub fn list_images(inputs: &[PathBuf], out: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    for input in inputs {
        let refuse = |cause: io::Error| {
            Error::Refused(format!(
                "cannot read the input {}: {cause}. Give images or folders of them",
                input.display()
            ))
        };
        let (root, images) = match input.metadata().map_err(refuse)?.is_dir() {
            true => (input.as_path(), picture::list(input).map_err(refuse)?),
            false => (input.parent().unwrap_or(input), vec![input.clone()]),
        };
        for image in images.into_iter().filter(|image| image == input || !image.to_string_lossy().ends_with(DRAWN)) {
            let plain = out.join(image.strip_prefix(root).unwrap_or(&image));
            let mut names = (1..)
                .map(|copy| plain.with_extension(if copy == 1 { DRAWN.into() } else { format!("{copy}.{DRAWN}") }));
            // Without regard to letter case, as some file systems have none.
            files.extend(
                names.find(|name| taken.insert(name.to_string_lossy().to_lowercase())).map(|drawn| (image, drawn)),
            );
        }
    }
    Ok(files)
}

/// Has every item of `sources` read once, on all cores, and returns those that fail with the reasons.
pub fn read_all<E: Display>(
    sources: &[Source],
    read: impl Fn(SampleId) -> Result<(), E> + Send + Sync + 'static,
    runtime: &Runtime,
    watch: &Watch,
) -> Result<Vec<(SampleId, String)>, Error> {
    let ids = || {
        sources
            .iter()
            .enumerate()
            .flat_map(|(source, about)| (0..about.samples).map(move |index| SampleId { source, index }))
    };
    watch.begin("reading every image", ids().count() as u64);
    let reads = Readers::new(runtime, watch)
        .on_all_cores()
        .prefetch(ids(), move |id, access| access.read(id, || read(id)).err());
    let mut lost = Vec::new();
    for (done, (id, read)) in (1..).zip(ids().zip(reads)) {
        lost.extend(read?.map(|skip| (id, skip.into_reason())));
        watch.advance(done);
    }
    Ok(lost)
}

/// The refusal of inputs among which no image can be read.
pub fn no_images(which: &str) -> Error {
    Error::Refused(format!("none of the {which} is an image that can be read. Give JPEG, PNG, BMP, WebP or TIFF files"))
}

pub fn make_output_folder(out: &Path) -> Result<(), Error> {
    fs::create_dir_all(out).map_err(|cause| {
        Error::Refused(format!("cannot make the folder {}: {cause}. Choose another with --out", out.display()))
    })
}

pub fn save_picture(picture: &Picture, path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| picture.save(path).map_err(|cause| io::Error::other(cause.to_string())))
        .map_err(|cause| Error::writing(path, &cause))
}

/// Writes a file under another name first, so that one that exists is whole.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let partial = path.with_added_extension("partial");
    let written = fs::File::create(&partial)
        .map(BufWriter::new)
        .and_then(|mut writer| write(&mut writer).and_then(|()| writer.flush()));
    written.and_then(|()| fs::rename(partial, path)).map_err(|cause| Error::writing(path, &cause))
}

pub fn write_predictions(out: &Path, predictions: &impl Serialize) -> Result<(), Error> {
    write_whole(&out.join("predictions.json"), |writer| Ok(serde_json::to_writer_pretty(writer, predictions)?))
}

/// Has `draw` fill `folder` unless it exists, likewise under another name first.
pub fn draw_once<T>(folder: &Path, draw: impl FnOnce(&Path) -> io::Result<T>) -> Result<(), Error> {
    let partial = folder.with_extension("partial");
    if folder.exists() {
        return Ok(());
    }
    let _ = fs::remove_dir_all(&partial);
    draw(&partial).and_then(|_| fs::rename(&partial, folder)).map_err(|cause| Error::writing(folder, &cause))
}
