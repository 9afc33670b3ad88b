//! A batch as plain arrays.

use burn::tensor::kind::Basic;
use burn::tensor::{Device, Int, Tensor, TensorData};

/// Arrays of f32, i32 or u8, on the host or already on a device. See [`Replays`](crate::Replays) for their use.
#[derive(Debug)]
pub struct Arrays(Vec<Option<Array>>);

#[derive(Debug)]
enum Array {
    Host(TensorData),
    #[cfg(feature = "cuda")]
    Gpu(Box<crate::cube::CubeTensor>),
}

impl Arrays {
    /// Arrays on the host, which are taken by their places here.
    pub fn new(arrays: impl IntoIterator<Item = TensorData>) -> Self {
        Self(arrays.into_iter().map(|data| Some(Array::Host(data))).collect())
    }

    /// Adds an array at the end, and returns its place.
    pub fn push(&mut self, data: TensorData) -> usize {
        self.0.push(Some(Array::Host(data)));
        self.0.len() - 1
    }

    /// Moves the f32 array at this `place` to `device`. Each can be taken once.
    pub fn float<const D: usize>(&mut self, place: usize, device: &Device) -> Tensor<D> {
        match self.take(place) {
            Array::Host(data) => upload(data, device),
            #[cfg(feature = "cuda")]
            Array::Gpu(tensor) => crate::cube::from_gpu(*tensor),
        }
    }

    /// Likewise for an array of i32 or u8, which keeps its type.
    pub fn int<const D: usize>(&mut self, place: usize, device: &Device) -> Tensor<D, Int> {
        match self.take(place) {
            Array::Host(data) => upload(data, device),
            #[cfg(feature = "cuda")]
            Array::Gpu(tensor) => Tensor::from_primitive::<burn_cubecl::CubeBackend>(*tensor),
        }
    }

    fn take(&mut self, place: usize) -> Array {
        self.0.get_mut(place).and_then(Option::take).expect("an array is taken once, from a place that has one")
    }
}

/// A GPU would pad the rows of anything but a flat array, which for pixels means several times the bytes.
fn upload<const D: usize, K: Basic>(data: TensorData, device: &Device) -> Tensor<D, K> {
    let dtype = data.dtype();
    // To `reshape`, a size of zero means something else.
    if data.num_elements() == 0 {
        return Tensor::from_data(data, (device, dtype));
    }
    let (bytes, shape, _) = data.into_parts();
    Tensor::<1, K>::from_data(TensorData::from_bytes(bytes, [shape.num_elements()], dtype), (device, dtype))
        .reshape(shape)
}

#[cfg(feature = "cuda")]
impl Arrays {
    pub(crate) fn from_gpu(tensors: Vec<crate::cube::CubeTensor>) -> Self {
        Self(tensors.into_iter().map(|tensor| Some(Array::Gpu(Box::new(tensor)))).collect())
    }

    /// The arrays if all are still on the host.
    pub(crate) fn into_host(self) -> Result<Vec<TensorData>, Self> {
        if !self.0.iter().all(|array| matches!(array, Some(Array::Host(_)))) {
            return Err(self);
        }
        Ok(self
            .0
            .into_iter()
            .filter_map(|array| if let Some(Array::Host(data)) = array { Some(data) } else { None })
            .collect())
    }
}
