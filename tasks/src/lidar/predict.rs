//! Finds boxes in cloud files, and writes result files, coloured copies and pictures.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::cloud::{Columns, Cuboid, Point, write_ply};
use surefoot_data::draw::{class_colour, overhead};
use surefoot_data::lidar::{Detection, Return, load_for_prediction, position, write_kitti, write_once};
use surefoot_train::SampleId;

use super::SweepDetector;
use super::detector::prepare;
use super::inference::{self, Misfits};
use crate::files::{self, Fault, read_each};
use crate::runner::weights_file;
use crate::{Error, Recipe, Watch};

/// Dots along each edge of a box in a PLY file.
const EDGE_DOTS: usize = 40;

/// One box, in its file's own frame.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Its class's name.
    pub class: String,
    /// Its confidence.
    pub score: f32,
    /// Its centre, size and heading.
    #[serde(flatten)]
    pub cuboid: Cuboid,
}

/// One input.
#[derive(Clone, Debug, Serialize)]
pub struct SweepPrediction {
    /// Its path.
    pub cloud: String,
    /// The path of a copy of its points in range, with the boxes drawn in.
    pub ply: String,
    /// The path of a picture of that from above.
    pub picture: String,
    /// The path of its result file in KITTI's format, if it has a calibration.
    pub kitti: Option<String>,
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
    /// The path of all results in ONCE's fields, a line for each frame.
    pub once: String,
    /// In the order of the inputs, and by name within a folder.
    pub clouds: Vec<SweepPrediction>,
    /// The files that could not be read.
    pub skipped: Vec<Fault>,
}

/// Finds boxes in `inputs` (clouds, and folders of them) with `model`, and writes into `out`.
///
/// `adjust` may change the device, the runtime, `model.threshold`, the suppression and the voxel cap.
pub fn predict(
    model: &Path,
    inputs: &[PathBuf],
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Predictions, Error> {
    let (detector, context) = inference::open(model, adjust, watch)?;
    let (files, config) = (Arc::new(files::list_clouds(inputs, out)?), detector.model().config());
    files::make_output_folder(out)?;
    let (own, shape) = (files.clone(), config.clone());
    let read = move |id: SampleId| {
        let path = &own[id.index].0;
        let (points, camera) = load_for_prediction(path).map_err(|cause| files::reason(path, cause))?;
        Ok::<_, String>((prepare(&shape, &points), points, camera))
    };
    let (mut clouds, mut misfits, mut once, mut named) = (Vec::new(), Misfits::default(), Vec::new(), HashSet::new());
    let once_path = out.join("once.jsonl");
    let lost = read_each(
        &files::numbered(files.len()),
        read,
        &context.readers,
        "predicting",
        |id, (batch, points, camera)| {
            let ((input, picture), found) = (&files[id.index], detector.run(&batch)?);
            let name = input.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            misfits.note(&batch, input.display());
            // KITTI's training and testing frames have the same names, and neither may replace the other.
            let is_first = named.insert(name.clone());
            let frame = if is_first { name.clone() } else { input.display().to_string() };
            write_once(&mut once, &frame, &found, detector.classes())
                .map_err(|cause| Error::writing(&once_path, &cause))?;
            let mut prediction = draw(&detector, input, picture, &points, &found)?;
            if let Some(camera) = camera {
                let path = if is_first { out.join(format!("kitti/{name}.txt")) } else { picture.with_extension("txt") };
                files::make_output_folder(&out.join("kitti"))?;
                files::write_whole(&path, |writer| write_kitti(writer, &found, detector.classes(), &camera))?;
                prediction.kitti = Some(path.display().to_string());
            }
            clouds.push(prediction);
            Ok(Ok(()))
        },
    )?;
    misfits.warn(config);
    let skipped: Vec<_> =
        lost.into_iter().map(|(id, reason)| Fault::logged(files[id.index].0.display().to_string(), reason)).collect();
    if clouds.is_empty() {
        return Err(files::no_clouds());
    }
    files::write_whole(&once_path, |writer| writer.write_all(&once))?;
    let [weights, once] = [weights_file(model), once_path].map(|path| path.display().to_string());
    let predictions = Predictions { weights, threshold: config.threshold, once, clouds, skipped };
    files::write_predictions(out, &predictions).map(|()| predictions)
}

fn edges(cuboid: &Cuboid) -> impl Iterator<Item = Point> + use<> {
    let corners = cuboid.corners();
    let ends = (0..4)
        .flat_map(|corner| [[corner, (corner + 1) % 4], [corner + 4, (corner + 1) % 4 + 4], [corner, corner + 4]]);
    ends.flat_map(move |ends| {
        let [from, to] = ends.map(|corner| corners[corner]);
        (0..EDGE_DOTS)
            .map(move |dot| [0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * dot as f32 / EDGE_DOTS as f32))
    })
}

fn draw(
    detector: &SweepDetector,
    input: &Path,
    picture: &Path,
    points: &[Return],
    found: &[Detection],
) -> Result<SweepPrediction, Error> {
    let (grid, ply, name) =
        (detector.model().config().trunk.grid, picture.with_extension("ply"), |found: &Detection| {
            &detector.classes()[usize::from(found.class)]
        });
    let mut positions: Vec<Point> =
        points.iter().copied().map(position).filter(|point| grid.holds_xy(*point)).collect();
    let boxes: Vec<_> = found
        .iter()
        .map(|own| (own.cuboid, class_colour(own.class.into()), format!("{} {:.2}", name(own), own.score)))
        .collect();
    let holders = Columns::new(&positions, 2.0).holders(&found.iter().map(|own| own.cuboid).collect::<Vec<_>>(), 0.01);
    let mut colours: Vec<[u8; 3]> =
        holders.into_iter().map(|holder| holder.map_or([150; 3], |place| boxes[place as usize].1)).collect();
    files::save_picture(&overhead(&positions, &colours, &boxes), picture)?;
    for (cuboid, colour, _) in &boxes {
        positions.extend(edges(cuboid));
        colours.resize(positions.len(), *colour);
    }
    files::write_whole(&ply, |writer| write_ply(writer, [0.0; 3], &positions, &colours, &[]))?;
    let detections =
        found.iter().map(|own| Found { class: name(own).clone(), score: own.score, cuboid: own.cuboid }).collect();
    let [cloud, ply, picture] = [input, &ply, picture].map(|path| path.display().to_string());
    Ok(SweepPrediction { cloud, ply, picture, kitti: None, detections })
}
