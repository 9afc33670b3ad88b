//! The files that commands read and write besides datasets and runs.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use surefoot_data::cloud;
use surefoot_data::picture::{self, Picture};
use surefoot_train::{Readers, Runtime, SampleId, Skip, Source};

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
    list(inputs, out, "images", picture::list)
}

/// Likewise for point clouds.
pub fn list_clouds(inputs: &[PathBuf], out: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    list(inputs, out, "clouds", |folder| cloud::files_under(folder).map_err(io::Error::other))
}

fn list(
    inputs: &[PathBuf],
    out: &Path,
    kind: &str,
    under: impl Fn(&Path) -> io::Result<Vec<PathBuf>>,
) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let is_drawn = |file: &Path| file.with_extension("jpg").to_string_lossy().ends_with(DRAWN);
    let (mut files, mut taken) = (Vec::new(), HashSet::new());
    for input in inputs {
        let refuse = |cause: io::Error| {
            Error::Refused(format!(
                "cannot read the input {}: {cause}. Give {kind} or folders of them",
                input.display()
            ))
        };
        let (root, images) = match input.metadata().map_err(refuse)?.is_dir() {
            true => (input.as_path(), under(input).map_err(refuse)?),
            false => (input.parent().unwrap_or(input), vec![input.clone()]),
        };
        for image in images.into_iter().filter(|image| image == input || !is_drawn(image)) {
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
    let ids = sources
        .iter()
        .enumerate()
        .flat_map(|(source, about)| (0..about.samples).map(move |index| SampleId { source, index }));
    let readers = Readers::new(runtime, watch).on_all_cores();
    read_each(&ids.collect::<Vec<_>>(), read, &readers, "reading every image", |_, ()| Ok(Ok(())))
}

/// Has the items at `ids` read ahead, and gives each to `take` in order, under the name of this `activity`.
///
/// Returns those that could not be read, or that `take` gave a reason against.
pub fn read_each<T: Send + 'static, E: Display>(
    ids: &[SampleId],
    read: impl Fn(SampleId) -> Result<T, E> + Send + Sync + 'static,
    readers: &Readers,
    activity: &str,
    take: impl FnMut(SampleId, T) -> Result<Result<(), String>, Error>,
) -> Result<Vec<(SampleId, String)>, Error> {
    judge_each(ids, read, (&readers.alone(), activity), take, |_, ()| ())
}

/// [`read_each`] in two parts, so that ranks can divide the items: each makes its own into results with `judge`, and
/// `take` gets all of those in order.
pub fn judge_each<T: Send + 'static, R: Serialize + DeserializeOwned, E: Display>(
    ids: &[SampleId],
    read: impl Fn(SampleId) -> Result<T, E> + Send + Sync + 'static,
    job: (&Readers, &str),
    mut judge: impl FnMut(SampleId, T) -> Result<Result<R, String>, Error>,
    mut take: impl FnMut(SampleId, R),
) -> Result<Vec<(SampleId, String)>, Error> {
    let (mut lost, named) = (Vec::new(), move |id| read(id).map(|item| (id, item)));
    let judge = |items: Vec<_>| items.into_iter().map(|(id, item)| judge(id, item)).collect();
    judge_batches((ids, 1), named, job, judge, |id, result| match result.flatten() {
        Ok(result) => take(id, result),
        Err(reason) => lost.push((id, reason)),
    })?;
    Ok(lost)
}

/// [`judge_each`] for a model that takes a `batch` of items at a time, and gives a result for each.
pub fn judge_batches<T: Send + 'static, R: Serialize + DeserializeOwned, E: Display>(
    (ids, batch): (&[SampleId], usize),
    read: impl Fn(SampleId) -> Result<T, E> + Send + Sync + 'static,
    (readers, activity): (&Readers, &str),
    mut judge: impl FnMut(Vec<T>) -> Result<Vec<R>, Error>,
    mut take: impl FnMut(SampleId, Result<R, String>),
) -> Result<(), Error> {
    let (watch, mut done) = (&readers.watch, 0);
    watch.begin(activity, ids.len() as u64);
    let reads = readers.prefetch(watch.ranks().own(ids.chunks(batch).map(<[_]>::to_vec)), move |ids, access| {
        ids.into_iter().map(|id| access.read(id, || read(id)).map_err(Skip::into_reason)).collect::<Vec<_>>()
    });
    let results = reads.map(|reads| {
        let mut items = Vec::new();
        let faults: Vec<Option<String>> =
            reads?.into_iter().map(|read| read.map(|item| items.push(item)).err()).collect();
        let mut results = judge(items)?.into_iter();
        Ok(faults
            .into_iter()
            .filter_map(|fault| fault.map_or_else(|| results.next().map(Ok), |reason| Some(Err(reason))))
            .collect::<Vec<_>>())
    });
    for (ids, results) in ids.chunks(batch).zip(watch.ranks().merged(results, [ids.len().div_ceil(batch), 1], watch)) {
        ids.iter().zip(results?).for_each(|(id, result)| take(*id, result));
        done += ids.len() as u64;
        watch.advance(done);
    }
    Ok(())
}

/// What an error says of the file at `path`, whose name the caller gives itself.
pub fn reason(path: &Path, cause: impl Display) -> String {
    let message = cause.to_string();
    message
        .strip_prefix(&*path.to_string_lossy())
        .map_or(&message[..], |rest| rest.trim_start_matches([':', ',', ' ']))
        .to_owned()
}

/// The ids of the items of a lone source.
pub fn numbered(count: usize) -> Vec<SampleId> {
    (0..count).map(|index| SampleId { source: 0, index }).collect()
}

/// Where clouds that were parsed from text are kept.
pub fn cloud_cache() -> Option<PathBuf> {
    Some(surefoot_ops::devices::cache_folder()?.join("clouds"))
}

/// The refusal of inputs among which no cloud can be used.
pub fn no_clouds() -> Error {
    Error::refused("none of the inputs is a cloud that can be used. Give PLY, PCD, LAS, npy, KITTI .bin or text files")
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
