//! NVIDIA cards.

use burn::tensor::Device;
use burn_cubecl::CubeDevice;

use super::{Backend, Finding, cube_device, number};
use crate::cuda::install::{Card, Installation};

pub(super) const BACKEND: Backend = Backend {
    open,
    // The driver alone is asked, so that a machine without one does not search for the libraries.
    // SAFETY: the driver's library is made to be loaded.
    has_gpu: || unsafe { cudarc::driver::sys::is_culib_present() },
    survey,
    describe: |device| card(device).map(|(index, card)| format!("cuda:{index} ({})", name(card))),
};

pub(crate) fn card(device: &Device) -> Option<(usize, &'static Card)> {
    let CubeDevice::Cuda(device) = cube_device(device)? else { return None };
    Some((device.index, Installation::get().cards.get(device.index)?))
}

fn name(card: &Card) -> String {
    format!("{}, {} GB", card.name, card.bytes / 1_000_000_000)
}

fn open(kind: &str, which: Option<&str>) -> Result<Device, String> {
    let found = Installation::get();
    if let Some(obstacle) = found.obstacle() {
        return Err(format!("{obstacle}. Or use --device cpu in place of cuda"));
    }
    let index = number(kind, which.unwrap_or("0"), found.cards.len())?;
    for missing in [&found.cublas, &found.cudnn].into_iter().filter_map(|library| library.as_ref().err()) {
        tracing::warn!("{missing}");
    }
    crate::cuda::start(index)?;
    crate::cube::cache_kernels();
    Ok(Device::cuda(index))
}

fn survey(kind: &str) -> Vec<Finding> {
    let found = Installation::get();
    let cards =
        found.cards.iter().enumerate().map(|(index, card)| Finding::new(format!("{kind}:{index}"), Ok(name(card))));
    let parts = [
        ("driver", &found.driver),
        ("NVRTC", &found.compiler),
        ("headers", &found.headers),
        ("cuBLAS", &found.cublas),
        ("cuDNN", &found.cudnn),
        ("NCCL", &crate::cuda::nccl::find()),
    ];
    cards.chain(parts.map(|(part, outcome)| Finding::new(format!("{kind} {part}"), outcome.clone()))).collect()
}
