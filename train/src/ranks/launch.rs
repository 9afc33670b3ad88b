//! A process for each of several cards of one machine, without MPI. NCCL has no deadlines, so their parent watches them.

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use surefoot_ops::devices::{self, Nccl};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};

use crate::{TrainError, Watch};

pub(super) const RANK: &str = "SUREFOOT_RANK";
pub(super) const RANKS: &str = "SUREFOOT_RANKS";
const INVITATION: &str = "SUREFOOT_NCCL_ID";
const POLL: Duration = Duration::from_millis(100);

pub(super) fn invitation() -> Option<Vec<u8>> {
    serde_json::from_str(&std::env::var(INVITATION).ok()?).ok()
}

/// Runs `command` once for each card in `device`, such as `cuda:0,1`. Each must then call [`Ranks::join`](crate::Ranks::join).
///
/// Returns the exit code that they share. If one dies, or is frozen for the `deadline`, the others are ended and it is named.
pub fn launch(
    device: &str,
    command: impl Fn() -> Command,
    deadline: Duration,
    watch: &Watch,
) -> Result<i32, TrainError> {
    let count = devices::cards_in(device).map_err(TrainError::Refused)?;
    let invitation = serde_json::json!(Nccl::invitation().map_err(TrainError::Refused)?).to_string();
    let mut children = Children(Vec::new());
    for index in 0..count {
        let started = command()
            .envs([(RANK, index.to_string()), (RANKS, count.to_string()), (INVITATION, invitation.clone())])
            .spawn();
        children.0.push(started.map_err(|cause| TrainError::Refused(format!("cannot start rank {index}: {cause}")))?);
    }
    children.supervise(deadline, watch)
}

/// None outlives this.
struct Children(Vec<Child>);

impl Drop for Children {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

impl Children {
    fn supervise(&mut self, deadline: Duration, watch: &Watch) -> Result<i32, TrainError> {
        let pids: Vec<Pid> = self.0.iter().map(|child| Pid::from_u32(child.id())).collect();
        let (mut system, mut frozen, mut first_end, mut has_passed_stop) =
            (System::new(), vec![Duration::ZERO; pids.len()], None, false);
        let failure = |rank: usize, fate: String| {
            Err(TrainError::Failed(format!("rank {rank} {fate}, so the others were ended. The same command resumes")))
        };
        loop {
            let ends: Vec<Option<ExitStatus>> =
                self.0.iter_mut().map(|child| child.try_wait().ok().flatten()).collect();
            for (rank, end) in ends.iter().enumerate().filter_map(|(rank, end)| Some((rank, (*end)?))) {
                match end.code() {
                    None => return failure(rank, format!("died ({end})")),
                    // Those that end together may still be saving.
                    Some(code) => first_end = first_end.or((code != 0).then(|| (rank, code, Instant::now()))),
                }
            }
            if ends.iter().all(Option::is_some) {
                return Ok(first_end.map_or(0, |(_, code, _)| code));
            }
            if let Some((rank, code, _)) = first_end.filter(|(.., when)| when.elapsed() > deadline) {
                return failure(rank, format!("exited with {code}"));
            }
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, ProcessRefreshKind::nothing());
            let must_pass_stop = watch.check_stop().is_err() && !std::mem::replace(&mut has_passed_stop, true);
            for (rank, process) in pids.iter().enumerate().filter_map(|(rank, pid)| Some((rank, system.process(*pid)?)))
            {
                frozen[rank] =
                    if process.status() == ProcessStatus::Stop { frozen[rank] + POLL } else { Duration::ZERO };
                if frozen[rank] > deadline {
                    return failure(rank, format!("has been stopped for {} s", deadline.as_secs()));
                }
                if must_pass_stop {
                    process.kill_with(Signal::Term);
                }
            }
            std::thread::sleep(POLL);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn outcome(scripts: [&str; 2], watch: &Watch) -> Result<i32, String> {
        let mut children =
            Children(scripts.map(|script| Command::new("sh").args(["-c", script]).spawn().unwrap()).into());
        children.supervise(Duration::from_secs(1), watch).map_err(|error| error.to_string())
    }

    #[test]
    fn a_rank_that_dies_freezes_or_fails_alone_is_named_and_ends_the_rest() {
        for (script, fate) in [
            ("kill -KILL $$", "rank 1 died"),
            ("kill -STOP $$", "rank 1 has been stopped"),
            ("exit 2", "rank 1 exited with 2"),
        ] {
            assert!(outcome(["exec sleep 600", script], &Watch::default()).unwrap_err().starts_with(fate));
        }
    }

    #[test]
    fn ranks_that_end_together_give_their_code_and_a_stop_reaches_them() {
        let watch = Watch::default();
        assert_eq!([outcome(["true"; 2], &watch), outcome(["exit 2"; 2], &watch)], [Ok(0), Ok(2)]);
        watch.stop_flag().store(2, std::sync::atomic::Ordering::Relaxed);
        assert!(outcome(["exec sleep 600"; 2], &watch).unwrap_err().contains("SIGTERM"));
    }
}
