//! The host's memory: what there is, what a run needs, and what it holds.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Footprint, Readers, Runtime, TrainError};

const MEGABYTE: u64 = 1_000_000;
/// The program, its threads and the kernels' scratch.
const OVERHEAD: u64 = 100 * MEGABYTE;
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

/// The megabytes that this process holds.
pub(crate) fn resident_mb() -> u64 {
    with_own_process(sysinfo::Process::memory).unwrap_or(0) / MEGABYTE
}

/// The bytes of the machine or of this process's cgroup, whichever is less.
fn available() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let cgroups = [with_own_process(sysinfo::Process::cgroup_limits).flatten(), system.cgroup_limits()];
    let limits = cgroups.into_iter().flatten().map(|limits| limits.total_memory).chain([system.total_memory()]);
    limits.filter(|limit| *limit > 0).min().unwrap_or(u64::MAX)
}

/// Shrinks the prefetch of `readers` until the run fits, or refuses it. `model` is the bytes of weights and their state.
pub(crate) fn fit(
    readers: &mut Readers,
    footprint: Footprint,
    model: u64,
    runtime: &Runtime,
) -> Result<(), TrainError> {
    let limit = runtime.memory_limit.or(u64::MAX).saturating_mul(MEGABYTE).min(available());
    // A batch that is being made is held twice: as samples, and joined.
    let (fixed, batch) = (OVERHEAD + model + footprint.activations + footprint.index, 2 * footprint.batch.max(1));
    if fixed + batch > limit {
        return Err(TrainError::Refused(format!(
            "the run needs about {} MB of memory, and the limit is {} MB. Lower --batch or --image-size; \
             `--set train.accumulate=N` keeps the samples in a step",
            (fixed + batch) / MEGABYTE,
            limit / MEGABYTE
        )));
    }
    let room = ((limit - fixed).min(PREFETCH) / batch).max(1) as usize;
    if room < readers.ahead {
        tracing::info!("reading {room} batches ahead in place of {}, to stay within the memory", readers.ahead);
        readers.ahead = room;
    }
    Ok(())
}
