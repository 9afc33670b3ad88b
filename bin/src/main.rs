//! The `surefoot` command: arguments, progress, signals and exit codes. All else is the library's.

mod args;
mod commands;
mod progress;
mod text;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Parser;
use signal_hook::{consts, flag};
use surefoot::learner::Ranks;
use surefoot::{Error, Watch};

use crate::args::{Cli, Command};
use crate::commands::Outcome;
use crate::progress::Display;

const TICK: Duration = Duration::from_millis(100);
/// Burn walks and drops a backward graph by recursion.
const JOB_STACK: usize = 64 << 20;

fn main() {
    let (command, ranks) = (Cli::parse().command, Ranks::join());
    let watch = Watch::among(ranks.clone().unwrap_or_default());
    let (leads, mut display) = (watch.ranks().leads(), Display::install(watch.ranks().leads()));
    let resumable = matches!(command, Command::Train { .. } | Command::Resume { .. } | Command::Demo { .. });
    let outcome = ranks.and_then(|_| supervise(command, &watch, &mut display));
    display.clear();
    let (code, message) = match outcome.and_then(|outcome| outcome.print(leads)) {
        Ok(code) => (code, None),
        Err(Error::Failed(cause)) => (1, Some(format!("failed: {cause}"))),
        Err(Error::Refused(cause)) => (2, Some(format!("error: {cause}"))),
        Err(Error::Stopped) => {
            let message = if resumable { "stopped; the same command resumes" } else { "stopped" };
            // The signal may have come to another rank.
            let signal = Some(watch.stop_flag().load(Ordering::Relaxed) as i32).filter(|signal| *signal > 0);
            (128 + signal.unwrap_or(consts::SIGTERM), Some(message.into()))
        }
    };
    if let Some(message) = message {
        let rank = if leads { String::new() } else { format!("rank {}: ", watch.ranks().index()) };
        let _ = io::stderr().write_all(format!("{rank}{message}\n").as_bytes());
    }
    watch.ranks().leave();
    // Everything is on disk. Exit handlers could only hang or crash on a thread that is stuck in a read.
    signal_hook::low_level::exit(code)
}

/// Runs the command on a thread of its own, while this one shows its progress and is its watchdog.
fn supervise(command: Command, watch: &Watch, display: &mut Display) -> Result<Outcome, Error> {
    let failed = |cause: io::Error| Error::Failed(format!("cannot start: {cause}"));
    take_signals(watch).map_err(failed)?;
    // A panic in a sample's code is caught and named once, and should not print at every epoch.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some("loader") {
            report(panic);
        }
    }));

    let ((sender, outcome), own) = (mpsc::channel(), watch.clone());
    let job = std::thread::Builder::new().name("job".into()).stack_size(JOB_STACK);
    job.spawn(move || sender.send(own.ranks().conclude(commands::run(command, &own), &own))).map_err(failed)?;
    let mut stopping = false;
    loop {
        match outcome.recv_timeout(TICK) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::Failed("an internal error; please report the message above".into()));
            }
            Err(RecvTimeoutError::Timeout) => watch.tick()?,
        }
        if !stopping && watch.check_stop().is_err() {
            stopping = true;
            tracing::info!("stopping after this step; a second Ctrl-C leaves at once");
        }
        display.show(watch.activity());
    }
}

fn take_signals(watch: &Watch) -> io::Result<()> {
    // In this order, the first Ctrl-C arms what the second one triggers.
    let interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(consts::SIGINT, 128 + consts::SIGINT, interrupted.clone())?;
    flag::register(consts::SIGINT, interrupted)?;
    let stop = |signal: i32| flag::register_usize(signal, watch.stop_flag(), signal as usize);
    stop(consts::SIGINT)?;
    stop(consts::SIGTERM)?;
    #[cfg(unix)]
    {
        stop(consts::SIGUSR1)?;
        if heeds_hangups() {
            stop(consts::SIGHUP)?;
        }
        // Caught, a file-size limit is a failed write like any other. By default it would kill the process.
        flag::register(consts::SIGXFSZ, Arc::default())?;
    }
    Ok(())
}

/// Whether SIGHUP would end this process. Under `nohup` it would not, and a handler would undo that.
#[cfg(unix)]
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (consts::SIGHUP - 1) & 1 == 0)
}
