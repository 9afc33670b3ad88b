//! Finds, opens and describes devices. Whatever is absent is a sentence with its remedy.

#[cfg_attr(not(feature = "cuda"), path = "absent.rs")]
mod cuda;
#[cfg_attr(not(feature = "tch"), path = "absent.rs")]
mod tch;
#[cfg_attr(not(feature = "wgpu"), path = "absent.rs")]
mod wgpu;

#[cfg(not(feature = "cuda"))]
mod no_nccl;

use burn::tensor::Device;
#[cfg(feature = "cuda")]
pub(crate) use cuda::card as cuda_card;
#[cfg(not(feature = "cuda"))]
pub use no_nccl::Nccl;
use serde::Serialize;

#[cfg(feature = "cuda")]
pub use crate::cuda::nccl::Nccl;
use crate::{Precision, cpu};

/// Which body of an op runs on a device.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Cpu,
    #[cfg(feature = "cube")]
    Gpu,
    Portable,
}

impl Route {
    pub fn of(device: &Device) -> Self {
        #[cfg(feature = "cube")]
        if cube_device(device).is_some() {
            return Self::Gpu;
        }
        if device.clone().without_autodiff() == Device::flex() { Self::Cpu } else { Self::Portable }
    }
}

#[cfg(feature = "cube")]
pub(crate) fn cube_device(device: &Device) -> Option<burn_cubecl::CubeDevice> {
    match device.clone().without_autodiff().as_dispatch() {
        burn::backend::DispatchDevice::Cube(device) => Some(device.clone()),
        _ => None,
    }
}

/// Where downloads and compiled kernels are kept: `SUREFOOT_CACHE`, or else `surefoot` in the user's cache folder.
pub fn cache_folder() -> Option<std::path::PathBuf> {
    std::env::var_os("SUREFOOT_CACHE").map(Into::into).or_else(|| Some(dirs::cache_dir()?.join("surefoot")))
}

/// One thing that was looked for.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// As in `cuda: cuDNN`.
    pub subject: String,
    /// Whether it is there.
    pub found: bool,
    /// What was found, or else the remedy.
    pub detail: String,
}

impl Finding {
    fn new(subject: impl Into<String>, outcome: Result<String, String>) -> Self {
        Self { subject: subject.into(), found: outcome.is_ok(), detail: outcome.unwrap_or_else(|remedy| remedy) }
    }
}

/// A backend other than the CPU's. One that is not built in has the same parts, which say so.
struct Backend {
    /// Opens what follows the colon of the device's name, or else the backend's best.
    open: fn(&str, Option<&str>) -> Result<Device, String>,
    /// Whether it has a GPU.
    has_gpu: fn() -> bool,
    survey: fn(&str) -> Vec<Finding>,
    /// What to call a device, if it is this backend's.
    describe: fn(&Device) -> Option<String>,
}

/// In the order that `auto` tries them.
const BACKENDS: [(&str, Backend); 3] = [("cuda", cuda::BACKEND), ("tch", tch::BACKEND), ("wgpu", wgpu::BACKEND)];

/// Opens `auto`, `cpu`, `cuda[:N]`, `tch[:cpu|N]` or `wgpu[:N]`. `auto` is the first GPU that works, or else the CPU.
pub fn open(name: &str) -> Result<Device, String> {
    let name = name.trim().to_lowercase();
    let (kind, which) = name.split_once(':').map_or((&name[..], None), |(kind, which)| (kind, Some(which)));
    if which.is_some_and(|which| which.contains(',')) {
        return Err(format!(
            "`{name}` names several devices, which only `train`, `resume` and `eval` can use; name one, as in {kind}:0"
        ));
    }
    match (kind, BACKENDS.iter().find(|(known, _)| *known == kind)) {
        (_, Some((_, backend))) => (backend.open)(kind, which),
        ("cpu", _) => Ok(Device::flex()),
        ("auto", _) => {
            let with_gpu = BACKENDS.iter().filter(|(_, backend)| (backend.has_gpu)());
            let passed_over = |kind, cause: &String| tracing::warn!("not using {kind}: {cause}");
            let mut opened = with_gpu
                .map(|(kind, backend)| (backend.open)(kind, None).inspect_err(|cause| passed_over(kind, cause)));
            let chosen = opened.find_map(Result::ok);
            if chosen.is_none() && !cfg!(feature = "cuda") && std::path::Path::new("/dev/nvidiactl").exists() {
                tracing::warn!(
                    "this machine has an NVIDIA card, which this build cannot use; build with `--features cuda`"
                );
            }
            Ok(chosen.unwrap_or_else(Device::flex))
        }
        _ => Err(format!("there is no device `{name}`; use auto, cpu, cuda, tch or wgpu")),
    }
}

fn listed(name: &str) -> (String, Vec<String>) {
    let name = name.trim().to_lowercase();
    let (kind, list) = name.split_once(':').unwrap_or((&name, ""));
    (kind.to_owned(), list.split(',').map(str::trim).filter(|which| !which.is_empty()).map(str::to_owned).collect())
}

/// The number of cards in a list such as `cuda:0,1`, which must all differ.
pub fn cards_in(name: &str) -> Result<usize, String> {
    let (kind, list) = listed(name);
    match kind == "cuda" && !list.is_empty() && (1..list.len()).all(|place| !list[..place].contains(&list[place])) {
        true => Ok(list.len()),
        false => Err(format!(
            "`{name}` is not a list of different CUDA cards, such as cuda:0,1. Other devices are joined by mpirun"
        )),
    }
}

/// The device of the process at this `place` on its host. Processes take the devices of a list, or else all cards, in turn.
pub fn nth(name: &str, place: usize) -> String {
    let (kind, list) = listed(name);
    #[cfg(feature = "cuda")]
    if list.is_empty() && (kind == "cuda" || kind == "auto" && (cuda::BACKEND.has_gpu)()) {
        let found = crate::cuda::install::Installation::get();
        if found.obstacle().is_none() {
            return format!("cuda:{}", place % found.cards.len());
        }
    }
    if list.is_empty() { kind } else { format!("{kind}:{}", list[place % list.len()]) }
}

/// Gives this process its part of the cores that it may run on, which so many `processes` share. It must come before any op.
pub fn share_cores(processes: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        let _ = rayon::ThreadPoolBuilder::new().num_threads((cores / processes.max(1)).max(1)).build_global();
    }
}

/// The threads of the CPU's kernels.
pub fn threads() -> usize {
    cpu::threads::count()
}

/// Every device and library, found or not.
pub fn survey() -> Vec<Finding> {
    let others = BACKENDS.iter().flat_map(|(kind, backend)| (backend.survey)(kind));
    [Finding::new("cpu", Ok(describe_cpu()))].into_iter().chain(others).collect()
}

/// As in `cpu (avx2, 8 threads)` or `cuda:0 (NVIDIA H100, 85 GB)`.
pub fn describe(device: &Device) -> String {
    let device = device.clone().without_autodiff();
    match Route::of(&device) {
        Route::Cpu => format!("cpu ({})", describe_cpu()),
        _ => BACKENDS.iter().find_map(|(_, backend)| (backend.describe)(&device)).unwrap_or(format!("{device:?}")),
    }
}

/// Whether the device's work is done on the host's cores, in the host's memory.
pub fn is_host(device: &Device) -> bool {
    #[cfg(feature = "tch")]
    if tch::is_host(device) {
        return true;
    }
    Route::of(device) == Route::Cpu
}

/// The vector instructions and threads of the CPU kernels, as in `avx2, 8 threads`.
pub fn describe_cpu() -> String {
    format!("{}, {} threads", cpu::InstructionSet::current(), cpu::threads::count())
}

impl Precision {
    /// bf16 where the hardware has it and our kernels use it, else f32.
    pub fn best_for(device: &Device) -> Self {
        #[cfg(feature = "cuda")]
        if cuda::card(device).is_some_and(|(_, card)| card.has_bf16) {
            return Self::Bf16;
        }
        if Route::of(device) == Route::Cpu && cpu::InstructionSet::current().has_bf16() {
            Self::Bf16
        } else {
            Self::F32
        }
    }
}

/// The number after a device's colon, if it is one of the `count` that there are.
#[cfg(any(feature = "cuda", feature = "tch", feature = "wgpu"))]
fn number(kind: &str, which: &str, count: usize) -> Result<usize, String> {
    let number = which.parse().ok().filter(|number| *number < count);
    number.ok_or_else(|| {
        format!(
            "there is no device `{kind}:{which}`; {kind} has {count}, numbered from 0. `surefoot doctor` lists them"
        )
    })
}
