//! A trained model as a file for other programs.

use std::io;
use std::path::{Path, PathBuf};

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use surefoot_models::lidar::PvRcnn;
use surefoot_models::reid::Reid;
use surefoot_models::softgroup::SoftGroup;
use surefoot_models::track::Tracker;
use surefoot_models::weights::WeightsFile;
use surefoot_models::yolo::Yolo;

use crate::runner::weights_file;
use crate::runs::run_of;
use crate::{Error, Family, Watch, files};

/// What [`export`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// For YOLOv3 and re-identification.
    Onnx,
    /// For YOLOv3: `.weights`, with a `.cfg` and a `.names` beside it.
    Darknet,
    /// For every model: our own weights file, which others' checkpoints are converted to.
    Safetensors,
}

fn saved(save: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    save(&mut bytes).map(|()| bytes).map_err(|cause| Error::Failed(cause.to_string()))
}

/// Writes `model`, a run folder or a weights file, to `out`, and returns the files that it wrote.
pub fn export(model: &Path, format: Format, out: &Path, watch: &Watch) -> Result<Vec<PathBuf>, Error> {
    watch.begin("exporting", 0);
    let (family, source, device) = (Family::of_model(model)?, weights_file(model), Device::flex());
    let (detector, mut beside) = (|| Yolo::load(&source, &device).map_err(Error::refused), Vec::new());
    let content = match (format, family) {
        (Format::Onnx, Family::Detection) => detector()?.to_onnx(),
        (Format::Onnx, Family::Reid) => Reid::load(&source, &device).map_err(Error::refused)?.to_onnx(),
        (Format::Onnx, Family::Track) => {
            return Err(Error::refused(
                "a tracker keeps learning as it runs, which ONNX cannot hold. Export it as safetensors, and track with the library",
            ));
        }
        (Format::Onnx, _) => {
            return Err(Error::refused(
                "ONNX has no sparse convolution, which this model is made of. Export it as safetensors, and run it with the library",
            ));
        }
        (Format::Darknet, Family::Detection) => {
            let files = detector()?.to_darknet().map_err(|cause| {
                Error::Refused(format!("this model has no Darknet form: {cause}. Export it as onnx"))
            })?;
            beside = vec![
                (out.with_extension("cfg"), files.cfg.into_bytes()),
                (out.with_extension("names"), files.names.into_bytes()),
            ];
            files.weights
        }
        (Format::Darknet, _) => {
            return Err(Error::refused(
                "Darknet's format is for YOLOv3 detectors alone. Export this model as safetensors, or a re-identification model as onnx",
            ));
        }
        (Format::Safetensors, _) if WeightsFile::open(&source).map_err(Error::refused)?.is_ours() => {
            std::fs::read(&source).map_err(Error::refused)?
        }
        (Format::Safetensors, Family::Segment) => SoftGroup::load(&source, &device)
            .map_err(Error::refused)
            .and_then(|model| saved(|bytes| model.save(bytes)))?,
        (Format::Safetensors, Family::Lidar) => {
            PvRcnn::load(&source, &device).map_err(Error::refused).and_then(|model| saved(|bytes| model.save(bytes)))?
        }
        (Format::Safetensors, Family::Track) => Tracker::load(&source, &device)
            .map_err(Error::refused)
            .and_then(|model| saved(|bytes| model.save(bytes)))?,
        (Format::Safetensors, _) => detector().and_then(|model| saved(|bytes| model.save(bytes)))?,
    };
    if out.is_dir() || beside.iter().any(|(path, _)| path == out) {
        return Err(Error::Refused(format!(
            "--out {} must name the file of the weights, such as model.onnx or model.weights",
            out.display()
        )));
    }
    // A run's own weights are what it resumes and is scored from.
    if out
        .canonicalize()
        .is_ok_and(|out| source.canonicalize().is_ok_and(|source| source == out) || run_of(&out) != out)
    {
        return Err(Error::Refused(format!(
            "{} is the model itself or a run's own weights; choose another --out",
            out.display()
        )));
    }
    if let Some((path, _)) = beside.iter().find(|(path, _)| path.exists() && !out.exists()) {
        return Err(Error::Refused(format!(
            "{} belongs to no earlier export of this name, and would be replaced; choose another --out",
            path.display()
        )));
    }
    out.parent().filter(|folder| !folder.as_os_str().is_empty()).map_or(Ok(()), files::make_output_folder)?;
    let write =
        |(path, bytes): (PathBuf, Vec<u8>)| files::write_whole(&path, |writer| writer.write_all(&bytes)).map(|()| path);
    [(out.to_owned(), content)].into_iter().chain(beside).map(write).collect()
}
