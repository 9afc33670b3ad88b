//! AMD, Intel and Apple cards, and any other that Vulkan, Metal or DirectX 12 reaches.

use burn::tensor::{Device, DeviceType};
use burn_cubecl::CubeDevice;
use cubecl::wgpu::WgpuDeviceKind;

use super::{Backend, Finding, cube_device, number};

const REMEDY: &str = "wgpu found no adapter; install your card's Vulkan driver (on Debian, `mesa-vulkan-drivers`)";

pub(super) const BACKEND: Backend = Backend {
    open,
    has_gpu: || adapters().iter().any(|adapter| rank(adapter) < Some(SOFTWARE)),
    survey,
    describe: |device| rank(device).map(|_| format!("wgpu ({})", name(device))),
};

const SOFTWARE: u8 = 2;

/// Lower is faster, for a device that is wgpu's.
fn rank(device: &Device) -> Option<u8> {
    let CubeDevice::Wgpu(device) = cube_device(device)? else { return None };
    Some(match device.kind {
        WgpuDeviceKind::DiscreteGpu(_) => 0,
        WgpuDeviceKind::Cpu => SOFTWARE,
        _ => 1,
    })
}

/// The fastest first.
fn adapters() -> Vec<Device> {
    crate::cube::cache_kernels();
    let mut adapters = Device::enumerate(DeviceType::Wgpu).into_vec();
    adapters.sort_by_key(rank);
    adapters
}

fn name(device: &Device) -> String {
    cube_device(device).map(|device| device.client().properties().identity.name.clone()).unwrap_or_default()
}

fn open(kind: &str, which: Option<&str>) -> Result<Device, String> {
    match adapters() {
        adapters if adapters.is_empty() => Err(REMEDY.into()),
        adapters => Ok(adapters[number(kind, which.unwrap_or("0"), adapters.len())?].clone()),
    }
}

fn survey(kind: &str) -> Vec<Finding> {
    let found = adapters()
        .into_iter()
        .enumerate()
        .map(|(index, adapter)| Finding::new(format!("{kind}:{index}"), Ok(name(&adapter))));
    Some(found.collect::<Vec<_>>())
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| vec![Finding::new(kind, Err(REMEDY.into()))])
}
