//! Segments cloud files, and writes their labels, coloured copies and pictures.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::cloud::{self, Cloud, bounds, write_ply};
use surefoot_data::draw::{class_colour, overhead};
use surefoot_data::segment::{
    Instance, Layout, NO_INSTANCE, PointLabels, Segmentation, Statistics, scannet_id, write_scannet,
};
use surefoot_train::within;

use super::{Segmenter, inference};
use crate::files::{self, Fault, cloud_cache, read_each};
use crate::runner::weights_file;
use crate::{Error, Recipe, Watch};

/// One instance. Its place in the list is its number in the labels.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Its class's name.
    pub class: String,
    /// Its confidence.
    pub score: f32,
    /// The points in its mask, some of which a surer instance may have taken.
    pub points: usize,
    /// The least and the greatest x, y and z of those, in the file's own frame.
    pub bounds: [[f64; 3]; 2],
}

/// One input.
#[derive(Clone, Debug, Serialize)]
pub struct CloudPrediction {
    /// Its path.
    pub cloud: String,
    /// Its points that have a position.
    pub points: usize,
    /// The path of a text with a line for each row of the input: its class and its instance, or −1.
    pub labels: String,
    /// The path of a copy that is coloured by instance, with the same two fields.
    pub ply: String,
    /// The path of a picture of that from above.
    pub picture: String,
    /// Surest first.
    pub instances: Vec<Found>,
}

/// The content of `predictions.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    /// The file that made them.
    pub weights: String,
    /// The names of the classes that labels are numbered by.
    pub classes: Vec<String>,
    /// The least confidence that was kept.
    pub threshold: f32,
    /// In the order of the inputs, and by name within a folder.
    pub clouds: Vec<CloudPrediction>,
    /// The files that could not be used.
    pub skipped: Vec<Fault>,
}

/// Segments `inputs` (clouds, and folders of them) with `model`, and writes the instances from `threshold` on into `out`.
///
/// A model of ScanNet's classes also writes that benchmark's files, with all instances, in `out/scannet`. `adjust` may
/// change the device, the runtime, the grouping, the masks, the unit and the direction that is up.
pub fn predict(
    model: &Path,
    inputs: &[PathBuf],
    out: &Path,
    threshold: f32,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Predictions, Error> {
    within("--threshold", threshold.into(), 0.0..=1.0).map_err(Error::Refused)?;
    let (segmenter, _, context) = inference::open(model, adjust, watch)?;
    let files = Arc::new(files::list_clouds(inputs, out)?);
    files::make_output_folder(out)?;
    let (own, cache, mut clouds, mut seen) = (files.clone(), cloud_cache(), Vec::new(), Statistics::default());
    let read = move |id: surefoot_train::SampleId| {
        let path = &own[id.index].0;
        cloud::read(path, cache.as_deref()).map_err(|cause| files::reason(path, cause))
    };
    let lost = read_each(&files::numbered(files.len()), read, &context.readers, "predicting", |id, cloud| {
        let ((input, picture), mut found) = match inference::segment(&segmenter, &cloud)? {
            Ok(found) => (&files[id.index], found),
            Err(reason) => return Ok(Err(reason)),
        };
        seen.add(&cloud, &PointLabels::default());
        if segmenter.classes() == Layout::ScanNet.classes() {
            submit(&out.join("scannet"), input, &cloud, &found)?;
        }
        found.instances.retain(|instance| instance.confidence >= threshold);
        found.instances.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        clouds.push(write(&segmenter, input, picture, &cloud, &found)?);
        Ok(Ok(()))
    })?;
    let skipped: Vec<_> =
        lost.into_iter().map(|(id, reason)| Fault::logged(files[id.index].0.display().to_string(), reason)).collect();
    if clouds.is_empty() {
        return Err(files::no_clouds());
    }
    let config = segmenter.model().config();
    if let Err(cause) = seen.check_units(config.frame.unit, config.voxel) {
        tracing::warn!("these clouds do not suit the model, so its results mean little: {cause}");
    }
    let (weights, classes) = (
        weights_file(model).display().to_string(),
        segmenter.classes().iter().map(|class| class.name.clone()).collect(),
    );
    let predictions = Predictions { weights, classes, threshold, clouds, skipped };
    files::write_predictions(out, &predictions).map(|()| predictions)
}

/// The row in its file of each point of `cloud`.
fn file_rows(cloud: &Cloud) -> impl Iterator<Item = u32> {
    let mut dropped = cloud.dropped.iter().peekable();
    (0..).filter(move |row| dropped.next_if_eq(&row).is_none()).take(cloud.positions.len())
}

fn submit(folder: &Path, input: &Path, cloud: &Cloud, found: &Segmentation) -> Result<(), Error> {
    let (stem, rows): (_, Vec<u32>) =
        (input.file_stem().unwrap_or_default().to_string_lossy(), file_rows(cloud).collect());
    let in_file = |instance: &Instance| Instance {
        points: instance.points.iter().map(|point| rows[*point as usize]).collect(),
        ..*instance
    };
    let (scan, instances): (_, Vec<_>) = (
        stem.trim_end_matches("_vh_clean_2").replace(char::is_whitespace, "_"),
        found.instances.iter().map(in_file).collect(),
    );
    let numbered = instances.iter().map(|instance| (scannet_id(instance.class), instance));
    write_scannet(folder, &scan, rows.len() + cloud.dropped.len(), numbered)
        .map_err(|cause| Error::writing(folder, &cause))
}

fn write(
    segmenter: &Segmenter,
    input: &Path,
    picture: &Path,
    cloud: &Cloud,
    found: &Segmentation,
) -> Result<CloudPrediction, Error> {
    let ([labels, ply], painted) =
        (["txt", "ply"].map(|extension| picture.with_extension(extension)), found.painted(0.0));
    // A point of an instance has its class. The others are grey, in a shade for each class.
    let class = |(class, instance): (&u16, &u32)| {
        found.instances.get(*instance as usize).map_or(*class, |instance| instance.class)
    };
    let classes: Vec<i32> = found.classes.iter().zip(&painted).map(class).map(i32::from).collect();
    let colour = |(class, instance): (&i32, &u32)| {
        if *instance == NO_INSTANCE { [(110 + class * 37 % 110) as u8; 3] } else { class_colour(*instance) }
    };
    let colours: Vec<[u8; 3]> = classes.iter().zip(&painted).map(colour).collect();
    let instances: Vec<i32> = painted.into_iter().map(u32::cast_signed).collect();

    files::save_picture(&overhead(&segmenter.model().config().frame.place(&cloud.positions), &colours, &[]), picture)?;
    files::write_whole(&ply, |writer| {
        write_ply(writer, cloud.origin, &cloud.positions, &colours, &[("label", &classes), ("instance", &instances)])
    })?;
    files::write_whole(&labels, |writer| {
        let (mut rows, mut lines) = (file_rows(cloud).zip(classes.iter().zip(&instances)).peekable(), Vec::new());
        for row in 0..(cloud.positions.len() + cloud.dropped.len()) as u32 {
            let (class, instance) = rows.next_if(|(own, _)| *own == row).map_or((&-1, &-1), |(_, labels)| labels);
            writeln!(lines, "{class} {instance}")?;
        }
        writer.write_all(&lines)
    })?;
    let describe = |Instance { class, confidence, points }: &Instance| Found {
        class: segmenter.classes()[usize::from(*class)].name.clone(),
        score: *confidence,
        points: points.len(),
        bounds: bounds(points.iter().map(|point| cloud.positions[*point as usize]))
            .unwrap_or_default()
            .map(|corner| [0, 1, 2].map(|axis| cloud.origin[axis] + f64::from(corner[axis]))),
    };
    let [path, labels, ply, picture] = [input, &labels, &ply, picture].map(|path| path.display().to_string());
    Ok(CloudPrediction {
        cloud: path,
        points: cloud.positions.len(),
        labels,
        ply,
        picture,
        instances: found.instances.iter().map(describe).collect(),
    })
}
