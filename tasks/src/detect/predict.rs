//! Runs a detector over image files, and writes what it found as JSON and as pictures.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use surefoot_data::picture::Picture;
use surefoot_data::{Detection, draw};
use surefoot_models::yolo::YoloConfig;
use surefoot_train::{SampleId, within};

use super::inference;
use crate::files::{self, Fault};
use crate::runner::weights_file;
use crate::video::{Film, Reel};
use crate::{Error, Recipe, Watch};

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
    /// Its number from 0, if it is a frame of a video.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<usize>,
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

/// Runs `model`, a run folder or a weights file, over `inputs` (images, folders of them, and video files) and writes into `out`.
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
    let (mut detector, settings, context) = inference::open(model, adjust, watch)?;
    detector.thresholds.score = threshold;
    watch.begin("looking for images", 0);
    let (videos, files): (Vec<_>, Vec<_>) =
        files::list_images(inputs, out)?.into_iter().partition(|(path, _)| Reel::is_file(path));
    let files = Arc::new(files);
    files::make_output_folder(out)?;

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
    for (video, drawn) in videos {
        let (mut reel, mut film) = (Reel::open(&video, &settings.runtime)?, Film::new(drawn.with_extension("mp4")));
        watch.begin(format!("predicting on {}", video.display()), 0);
        for frame in 0.. {
            match reel.next(watch)? {
                Some((_, Ok(mut picture))) => {
                    let detections = detector.run(&[&stretch.apply(&picture)])?.remove(0);
                    let found = drawn_on(&mut picture, [&video, &film.path], &detections, detector.model().config());
                    predictions.images.push(ImagePrediction { frame: Some(frame), ..found });
                    film.add(&picture)?;
                }
                Some((_, Err(reason))) => predictions.skipped.push(Fault::logged(video.display().to_string(), reason)),
                None => break,
            }
            watch.advance(frame as u64);
        }
        predictions.skipped.extend(reel.damage);
        film.finish()?;
    }
    if predictions.images.is_empty() {
        return Err(files::no_images("inputs"));
    }
    files::write_predictions(out, &predictions)?;
    Ok(predictions)
}

fn record(
    (image, drawn): &(PathBuf, PathBuf),
    mut picture: Picture,
    detections: &[Detection],
    config: &YoloConfig,
) -> Result<ImagePrediction, Error> {
    let prediction = drawn_on(&mut picture, [image, drawn], detections, config);
    files::save_picture(&picture, drawn).map(|()| prediction)
}

fn drawn_on(
    picture: &mut Picture,
    [image, drawn]: [&Path; 2],
    detections: &[Detection],
    config: &YoloConfig,
) -> ImagePrediction {
    draw::detections(picture, detections, &config.classes);
    let found = |&Detection { rect, class, score }: &Detection| Found {
        class: config.classes[class as usize].clone(),
        class_id: class,
        category_id: config.category_ids.as_ref().and_then(|ids| ids.get(class as usize).copied()),
        score,
        corners: [rect.x1, rect.y1, rect.x2, rect.y2],
    };
    let (size, detections) = (picture.size(), detections.iter().map(found).collect());
    ImagePrediction {
        image: image.display().to_string(),
        frame: None,
        width: size.width,
        height: size.height,
        picture: drawn.display().to_string(),
        detections,
    }
}
