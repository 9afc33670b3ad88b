//! Named tensors from safetensors or a PyTorch checkpoint, whichever the file holds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use pytorch_reader::{DType, PickleError, PytorchError, PytorchReader};
use safetensors::Dtype;
use surefoot_ops::archive::Archive;
use tempfile::NamedTempFile;

use super::WeightsError;
use super::attributes::without_attributes;

/// An open weights file.
pub struct WeightsFile {
    path: PathBuf,
    content: Content,
}

enum Content {
    Safetensors(Archive),
    /// With the copy that it reads from, if it needed one.
    PyTorch(Box<PytorchReader>, #[expect(dead_code, reason = "it is deleted when dropped")] Option<NamedTempFile>),
}

impl Content {
    fn unpickled(path: &Path, is_zip: bool) -> Result<Self, WeightsError> {
        let refusal = match PytorchReader::new(path) {
            Ok(reader) => return Ok(Self::PyTorch(Box::new(reader), None)),
            Err(cause @ PytorchError::Pickle(PickleError::UnsupportedType(_))) => cause,
            Err(cause) => return Err(WeightsError::unreadable(path, cause)),
        };
        let copy = without_attributes(path, is_zip).map_err(|cause| WeightsError::unreadable(path, cause))?;
        let reader = PytorchReader::with_top_level_key(copy.path(), "net")
            .map_err(|_| WeightsError::unreadable(path, refusal))?;
        Ok(Self::PyTorch(Box::new(reader), Some(copy)))
    }
}

impl WeightsFile {
    /// Opens `path`, and tells its format from its first bytes.
    pub fn open(path: &Path) -> Result<Self, WeightsError> {
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path)
                .and_then(|file| file.take(9).read_to_end(&mut start))
                .map_err(|cause| WeightsError::unreadable(path, cause))?;
        }
        // A zip, or the pickle of older PyTorch. Safetensors starts with a length, which may look like either, and a brace.
        let content = match start[..] {
            [b'P', b'K', 3, 4, .., ninth] | [0x80, 2..=5, .., ninth] if ninth != b'{' => {
                Content::unpickled(path, start[0] == b'P')?
            }
            _ => Content::Safetensors(Archive::open(path).map_err(|cause| WeightsError::unreadable(path, cause))?),
        };
        Ok(Self { path: path.to_owned(), content })
    }

    /// Where it lies.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn misfit(&self, problem: String) -> WeightsError {
        WeightsError::Misfit { path: self.path.clone(), problem }
    }

    /// Whether Surefoot wrote it, so that it holds its model's settings.
    pub fn is_ours(&self) -> bool {
        self.ours().is_some()
    }

    /// The content, if Surefoot wrote it.
    pub(crate) fn ours(&self) -> Option<&Archive> {
        match &self.content {
            Content::Safetensors(archive) if archive.is_ours() => Some(archive),
            _ => None,
        }
    }

    pub(super) fn names(&self) -> Vec<String> {
        match &self.content {
            Content::Safetensors(archive) => archive.names(),
            Content::PyTorch(reader, _) => reader.keys(),
        }
    }

    pub(crate) fn shape(&self, name: &str) -> Option<&[usize]> {
        match &self.content {
            Content::Safetensors(archive) => archive.raw(name).map(|(_, shape, _)| shape),
            Content::PyTorch(reader, _) => reader.get(name).map(|tensor| tensor.shape()),
        }
    }

    /// The values of the tensor with this `name`. Those in nested dictionaries have their keys joined by dots.
    pub fn values(&self, name: &str) -> Result<Vec<f32>, WeightsError> {
        let values = match &self.content {
            Content::Safetensors(archive) => archive.raw(name).and_then(|(dtype, _, bytes)| widen(dtype, bytes)),
            Content::PyTorch(reader, _) => match reader.get(name) {
                Some(tensor) => {
                    let bytes = tensor.read().map_err(|cause| WeightsError::unreadable(&self.path, cause))?;
                    let known = [(DType::F32, Dtype::F32), (DType::F16, Dtype::F16), (DType::BF16, Dtype::BF16)];
                    known
                        .into_iter()
                        .find(|(theirs, _)| *theirs == tensor.dtype())
                        .and_then(|(_, dtype)| widen(dtype, &bytes))
                }
                None => None,
            },
        };
        values.filter(|values| values.iter().all(|value| value.is_finite())).ok_or_else(|| {
            WeightsError::unreadable(&self.path, format!("`{name}` does not hold finite f32, f16 or bf16 values"))
        })
    }
}

/// `values`, taken as an array of this `shape`, with its `axes` in another order.
pub(super) fn permuted(values: &[f32], shape: [usize; 3], axes: [usize; 3]) -> Vec<f32> {
    let ([first, second, third], steps) =
        (axes.map(|axis| shape[axis]), axes.map(|axis| [shape[1] * shape[2], shape[2], 1][axis]));
    let mut moved = Vec::with_capacity(values.len());
    for line in 0..first * second {
        moved
            .extend(values[line / second * steps[0] + line % second * steps[1]..].iter().step_by(steps[2]).take(third));
    }
    moved
}

fn widen(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    Some(match dtype {
        Dtype::F32 => bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect(),
        Dtype::F16 => bytes.as_chunks().0.iter().map(|value| f16::from_le_bytes(*value).to_f32()).collect(),
        Dtype::BF16 => bytes.as_chunks().0.iter().map(|value| bf16::from_le_bytes(*value).to_f32()).collect(),
        _ => return None,
    })
}
