//! What every trained model needs to run on pictures.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use burn::tensor::{Device, Tensor};
use surefoot_data::Size;
use surefoot_models::layers::pixel_array;
use surefoot_ops::{Arrays, DeviceError, Pass, PixelScale, Precision, Readback, Replays, normalise_pixels};

/// The file that stands for `model`: itself, or the best weights of a run folder.
pub fn weights_file(model: &Path) -> PathBuf {
    if model.is_dir() { model.join("best.safetensors") } else { model.to_owned() }
}

/// Runs one network. Clones share its graphs, as they share its weights.
#[derive(Clone, Debug)]
pub struct Runner {
    device: Device,
    scale: PixelScale,
    replays: Arc<Mutex<Replays>>,
}

impl Runner {
    pub fn new(device: &Device, scale: PixelScale) -> Self {
        Self { device: device.clone().without_autodiff(), scale, replays: Arc::default() }
    }

    /// The flat result of `network`, which is the same at every call, on the RGB bytes of pictures of one `size`.
    pub fn run<const D: usize>(
        &self,
        pictures: &[&[u8]],
        size: Size,
        precision: Precision,
        network: impl Fn(Tensor<4>, &mut Pass) -> Tensor<D>,
    ) -> Result<Vec<f32>, DeviceError> {
        let pixels = Arrays::new([pixel_array(pictures.concat(), size)]);
        let forward = |mut pixels: Arrays| {
            let images = normalise_pixels(pixels.int(0, &self.device), self.scale);
            Ok(network(images, &mut Pass::inference(precision)).flatten(0, D - 1))
        };
        // Threads that find the graphs taken do without them.
        let readback = match self.replays.try_lock() {
            Ok(mut replays) => replays.run(precision as u64, pixels, &self.device, forward),
            Err(_) => forward(pixels).map(Readback::start),
        };
        readback?.finish()
    }
}
