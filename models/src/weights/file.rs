//! Named tensors from safetensors, PyTorch or Paddle, or Darknet's unnamed values, whichever the file holds.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use pytorch_reader::{DType, PickleError, PytorchError, PytorchReader};
use safetensors::Dtype;
use surefoot_ops::archive::Archive;
use tempfile::NamedTempFile;

use super::attributes::without_attributes;
use super::{WeightsError, paddle};

/// An open weights file.
pub struct WeightsFile {
    path: PathBuf,
    content: Content,
}

enum Content {
    Safetensors(Archive),
    Paddle(BTreeMap<String, paddle::Array>),
    Darknet(Vec<f32>),
    /// With the copy that it reads from, if it needed one.
    PyTorch(Box<PytorchReader>, #[expect(dead_code, reason = "it is deleted when dropped")] Option<NamedTempFile>),
}

impl Content {
    fn of_paddle(path: &Path) -> io::Result<Self> {
        let arrays = paddle::read(BufReader::new(File::open(path)?), path.metadata()?.len());
        arrays.map(Self::Paddle).map_err(io::Error::other)
    }

    /// From version 0.2 on, the count of images that ends the header has 64 bits.
    fn of_darknet(path: &Path, minor: u8) -> io::Result<Self> {
        let bytes = std::fs::read(path)?;
        let values = bytes.get(if minor < 2 { 16 } else { 20 }..).filter(|values| values.len() % 4 == 0);
        let values = values
            .and_then(|values| widen(Dtype::F32, values))
            .filter(|values| values.iter().all(|value| value.is_finite()));
        values.map(Self::Darknet).ok_or_else(|| io::Error::other("it is cut short, or its values are not all finite"))
    }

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

/// Whether a pickle in frames begins with PyTorch's magic number.
fn is_pytorch(path: &Path) -> bool {
    let mut start = [0; 13];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start[2] == 0x95
        && start[11..] == [0x8a, 10]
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
        let unreadable = |cause: io::Error| WeightsError::unreadable(path, cause);
        let content = match start[..] {
            [0, 0, 0, 0, minor @ 1..=2, 0, 0, 0, _] => Content::of_darknet(path, minor).map_err(unreadable)?,
            // PyTorch's pickle starts with a long number, and Paddle's with a dictionary, a class or a frame.
            [0x80, 2..=5, b'}' | b'c' | 0x95, .., ninth] if ninth != b'{' && !is_pytorch(path) => {
                Content::of_paddle(path).map_err(unreadable)?
            }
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

    /// The values of a file of Darknet's.
    pub(crate) fn unnamed(&self) -> Option<&[f32]> {
        if let Content::Darknet(values) = &self.content { Some(values) } else { None }
    }

    pub(super) fn names(&self) -> Vec<String> {
        match &self.content {
            Content::Paddle(arrays) => arrays.keys().cloned().collect(),
            Content::Darknet(_) => Vec::new(),
            Content::Safetensors(archive) => archive.names(),
            Content::PyTorch(reader, _) => reader.keys(),
        }
    }

    pub(crate) fn shape(&self, name: &str) -> Option<&[usize]> {
        match &self.content {
            Content::Paddle(arrays) => arrays.get(name).map(|array| &array.shape[..]),
            Content::Darknet(_) => None,
            Content::Safetensors(archive) => archive.raw(name).map(|(_, shape, _)| shape),
            Content::PyTorch(reader, _) => reader.get(name).map(|tensor| tensor.shape()),
        }
    }

    /// The values of the tensor with this `name`. Those in nested dictionaries have their keys joined by dots.
    pub fn values(&self, name: &str) -> Result<Vec<f32>, WeightsError> {
        let values = match &self.content {
            Content::Paddle(arrays) => arrays.get(name).and_then(|array| widen(array.dtype, &array.bytes)),
            Content::Darknet(_) => None,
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
pub(crate) fn permuted(values: &[f32], shape: [usize; 3], axes: [usize; 3]) -> Vec<f32> {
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
