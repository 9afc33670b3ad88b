//! LibTorch, on the CPU or on CUDA. It runs the ops' portable bodies.
// Burn has deprecated this backend, and has none to take its place on LibTorch.
#![allow(deprecated)]

use burn::tensor::{Device, DeviceType};

use super::{Backend, Finding, number};

pub(super) const BACKEND: Backend = Backend {
    open,
    has_gpu: || !cards().is_empty(),
    survey: |kind| vec![Finding::new(kind, Ok(format!("LibTorch, with the CPU and {} CUDA cards", cards().len())))],
    describe: |device| match is_host(device) {
        true => Some("tch:cpu (LibTorch)".into()),
        false => cards().iter().position(|card| card == device).map(|index| format!("tch:{index} (LibTorch on CUDA)")),
    },
};

fn cards() -> Vec<Device> {
    Device::enumerate(DeviceType::LibTorch).into_vec()
}

pub(super) fn is_host(device: &Device) -> bool {
    device.clone().without_autodiff() == Device::libtorch()
}

fn open(kind: &str, which: Option<&str>) -> Result<Device, String> {
    let cards = cards();
    match which {
        None => Ok(cards.first().cloned().unwrap_or_else(Device::libtorch)),
        Some("cpu") => Ok(Device::libtorch()),
        Some(which) => Ok(cards[number(kind, which, cards.len())?].clone()),
    }
}
