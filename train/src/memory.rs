//! The host's memory: what there is, what a run needs, and what it holds.

use burn::tensor::Device;
use surefoot_ops::devices;
use surefoot_ops::parameters::Parameter;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Footprint, Readers, Runtime, TrainError};

const MEGABYTE: u64 = 1_000_000;
/// The program, its threads and the kernels' scratch.
const OVERHEAD: u64 = 100 * MEGABYTE;
/// A GPU's driver and libraries.
const DRIVER: u64 = 1000 * MEGABYTE;
/// Batches wait in at most this much, unless a single one is larger.
const PREFETCH: u64 = 2000 * MEGABYTE;

fn with_own_process<T>(read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    system.process(pid).map(read)
}

/// The most megabytes that this process has held, or where the system does not tell, what it holds now.
pub(crate) fn peak_mb() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
    kibibytes.map(|peak| peak * 1024).or_else(|| with_own_process(sysinfo::Process::memory)).unwrap_or(0) / MEGABYTE
}

/// The bytes of the machine or of this process's cgroup, whichever is less.
fn available() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let cgroups = [with_own_process(sysinfo::Process::cgroup_limits).flatten(), system.cgroup_limits()];
    let limits = cgroups.into_iter().flatten().map(|limits| limits.total_memory).chain([system.total_memory()]);
    limits.filter(|limit| *limit > 0).min().unwrap_or(u64::MAX)
}

/// Shrinks the prefetch of `readers` until the run fits, or refuses it. The optimiser keeps `slots` values for each weight.
pub(crate) fn fit(
    readers: &mut Readers,
    footprint: Footprint,
    parameters: &[Parameter],
    slots: u64,
    runtime: &Runtime,
    device: &Device,
) -> Result<(), TrainError> {
    let ranks = readers.watch.ranks();
    let (count, neighbours) = (ranks.count() as u64, ranks.on_this_host() as u64);
    let footprint =
        Footprint { batch: footprint.batch / count, activations: footprint.activations / count, ..footprint };
    let limit = runtime.memory_limit.or(u64::MAX).saturating_mul(MEGABYTE).min(available()) / neighbours;
    let sizes = parameters.iter().map(|parameter| (parameter.count() * size_of::<f32>()) as u64);
    let (weights, largest) = (sizes.clone().sum::<u64>(), sizes.max().unwrap_or(0));
    let state = weights * (1 + slots);
    // Beside the state: gradients, the published copy and a tensor being saved, or a whole checkpoint being read.
    let passing = (footprint.activations + 2 * weights).max(state) + largest * slots.max(1);
    // With a GPU, the state passes through the host only on its way to or from a checkpoint.
    let model = if devices::is_host(device) { state + passing } else { state + DRIVER };
    let (fixed, batch) = (OVERHEAD + footprint.index + model, footprint.batch.max(1));
    if fixed + batch > limit {
        return Err(TrainError::Refused(format!(
            "the run needs about {} MB of memory, and the limit is {} MB. Lower --batch or --image-size; \
             `--set train.accumulate=N` keeps the samples in a step",
            neighbours * (fixed + batch) / MEGABYTE,
            neighbours * limit / MEGABYTE
        )));
    }
    let room = ((limit - fixed).min(PREFETCH) / batch).max(1) as usize;
    if room < readers.ahead {
        tracing::info!("reading {room} batches ahead in place of {}, to stay within the memory", readers.ahead);
        readers.ahead = room;
    }
    Ok(())
}
