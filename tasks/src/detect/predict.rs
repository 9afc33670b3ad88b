//! Runs a detector over image files, and writes what it found as JSON and as pictures.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rayon::prelude::*;
use serde::Serialize;
use surefoot_data::picture::{self, Picture, PictureError};
use surefoot_data::{Detection, draw};
use surefoot_models::yolo::YoloConfig;
use surefoot_train::{SampleId, within};

use super::detector::weights_file;
use super::{Fault, inference};
use crate::{Error, Recipe, Watch};

/// Ends the name of a drawn picture, so that it never replaces an input or is taken for one.
const DRAWN: &str = "predicted.jpg";
/// Pictures are kept whole until they are drawn on, so large ones make smaller batches.
const BATCH_BYTES: usize = 64 << 20;

/// One object.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Its class's name.
    pub class: String,
    /// The class's place in the model's list.
    pub class_id: u32,
    /// The class's id in the COCO file that the model was trained on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category_id: Option<i64>,
    /// From 0 to 1.
    pub score: f32,
    /// x1, y1, x2, y2, in pixels of the upright image.
    #[serde(rename = "box")]
    pub corners: [f32; 4],
}

/// What was found in one image.
#[derive(Clone, Debug, Serialize)]
pub struct ImagePrediction {
    /// The input's path.
    pub image: String,
    /// Its width, upright.
    pub width: u32,
    /// Its height, upright.
    pub height: u32,
    /// The path of the copy with boxes drawn on it.
    pub picture: String,
    /// Best first.
    pub detections: Vec<Found>,
}

/// The content of `predictions.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    /// The file that made them.
    pub weights: String,
    /// The least score that was kept.
    pub threshold: f32,
    /// In the order of the inputs, and by name within a folder.
    pub images: Vec<ImagePrediction>,
    /// The files that could not be read.
    pub skipped: Vec<Fault>,
}

/// Runs `model`, a run folder or a weights file, over `inputs` (images, and folders of them) and writes into `out`.
///
/// `adjust` may change the device, the runtime and `model.image_size`.
pub fn predict(
    model: &Path,
    inputs: &[PathBuf],
    out: &Path,
    threshold: f32,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Predictions, Error> {
    within("--threshold", threshold.into(), 0.0..=1.0).map_err(Error::Refused)?;
    let (mut detector, _, context) = inference::open(model, adjust, watch)?;
    detector.thresholds.score = threshold;
    watch.begin("looking for images", 0);
    let files = Arc::new(list(inputs, out)?);
    fs::create_dir_all(out).map_err(|cause| {
        Error::Refused(format!("cannot make the folder {}: {cause}. Choose another with --out", out.display()))
    })?;

    watch.begin("predicting", files.len() as u64);
    let (own, stretch) = (files.clone(), detector.stretch());
    let reads = context.readers.prefetch(0..files.len(), move |index, access| {
        access.read(SampleId { source: 0, index }, || {
            Picture::open(&own[index].0).map(|picture| (stretch.apply(&picture), picture))
        })
    });
    let mut reads = files.iter().zip(reads).peekable();
    let mut predictions = Predictions {
        weights: weights_file(model).display().to_string(),
        threshold,
        images: Vec::new(),
        skipped: Vec::new(),
    };
    while reads.peek().is_some() {
        let (mut readable, mut bytes) = (Vec::new(), 0);
        while readable.len() < detector.batch()
            && bytes < BATCH_BYTES
            && let Some((paths, read)) = reads.next()
        {
            match read? {
                Ok((prepared, picture)) => {
                    bytes += picture.pixels().len();
                    readable.push((paths, (prepared, picture)));
                }
                Err(skip) => predictions.skipped.push(Fault::logged(paths.0.display().to_string(), skip.into_reason())),
            }
            watch.advance((predictions.images.len() + predictions.skipped.len() + readable.len()) as u64);
        }
        let detections = detector.run(&readable.iter().map(|(_, (prepared, _))| prepared).collect::<Vec<_>>())?;
        let config = detector.model().config();
        let drawn = readable
            .into_par_iter()
            .zip(detections)
            .map(|((paths, (_, picture)), detections)| record(paths, picture, &detections, config));
        predictions.images.extend(drawn.collect::<Result<Vec<_>, _>>()?);
    }
    if predictions.images.is_empty() {
        return Err(Error::refused(
            "none of the inputs is an image that can be read. Give JPEG, PNG, BMP, WebP or TIFF files",
        ));
    }
    let path = out.join("predictions.json");
    write_json(&path, &predictions).map_err(|cause| Error::writing(&path, &cause))?;
    Ok(predictions)
}

/// Each image under `inputs`, and where its drawn copy goes. Folders keep their shape, and no two copies share a name.
fn list(inputs: &[PathBuf], out: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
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

fn record(
    (image, drawn): &(PathBuf, PathBuf),
    mut picture: Picture,
    detections: &[Detection],
    config: &YoloConfig,
) -> Result<ImagePrediction, Error> {
    draw::detections(&mut picture, detections, &config.classes);
    fs::create_dir_all(drawn.parent().unwrap_or(drawn))
        .and_then(|()| picture.save(drawn).map_err(|cause: PictureError| io::Error::other(cause.to_string())))
        .map_err(|cause| Error::writing(drawn, &cause))?;
    let found = |&Detection { rect, class, score }: &Detection| Found {
        class: config.classes[class as usize].clone(),
        class_id: class,
        category_id: config.category_ids.as_ref().and_then(|ids| ids.get(class as usize).copied()),
        score,
        corners: [rect.x1, rect.y1, rect.x2, rect.y2],
    };
    let (size, detections) = (picture.size(), detections.iter().map(found).collect());
    Ok(ImagePrediction {
        image: image.display().to_string(),
        width: size.width,
        height: size.height,
        picture: drawn.display().to_string(),
        detections,
    })
}

fn write_json(path: &Path, predictions: &Predictions) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    let mut writer = BufWriter::new(fs::File::create(&partial)?);
    serde_json::to_writer_pretty(&mut writer, predictions)?;
    writer.flush()?;
    fs::rename(partial, path)
}
