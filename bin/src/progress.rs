//! Standard error: log lines, and what the job is doing, as a bar on a terminal and as plain lines elsewhere.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use surefoot::learner::Activity;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// Without a terminal, an activity is named once it has lasted this long. Counted ones also come at intervals.
const FIRST_LINE: Duration = Duration::from_millis(1500);
const LATER_LINES: Duration = Duration::from_secs(10);

pub struct Display {
    bar: ProgressBar,
    shown: (String, u64),
    /// When the activity that is shown will have lasted long enough to be named, until it has been.
    first_line: Option<Instant>,
    last_line: Instant,
}

impl Display {
    /// Also installs the logger, which `RUST_LOG` filters. Ranks know the same, so only the one that `leads` shows it.
    pub fn install(leads: bool) -> Self {
        let bar = ProgressBar::with_draw_target(
            None,
            if leads { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() },
        );
        let usual = Targets::new().with_default(Level::WARN).with_target("surefoot", Level::INFO);
        // CubeCL warns of every launch that a lack of memory skips, which a run deals with and reports by itself.
        let usual = if leads { usual.with_target("cubecl", Level::ERROR) } else { Targets::new() };
        let filter = std::env::var("RUST_LOG").ok().and_then(|filter| filter.parse().ok()).unwrap_or(usual);
        let above = bar.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_ansi(false)
            .event_format(Plain)
            .with_writer(move || AboveBar(above.clone()));
        tracing_subscriber::registry().with(lines).with(filter).init();
        Self { bar, shown: Default::default(), first_line: None, last_line: Instant::now() }
    }

    pub fn show(&mut self, Activity { name, done, total, note }: Activity) {
        if (&name, total) != (&self.shown.0, self.shown.1) {
            let template = if total > 0 { "{prefix} [{bar:30}] {pos}/{len}\n{msg}" } else { "{spinner} {prefix}" };
            self.bar.set_style(
                ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> "),
            );
            self.bar.set_prefix(name.clone());
            self.bar.set_length(total);
            (self.shown, self.first_line) = ((name.clone(), total), Some(Instant::now() + FIRST_LINE));
        }
        if io::stderr().is_terminal() && !self.bar.is_hidden() {
            self.bar.set_position(done);
            // On two lines, so that a narrow terminal shows it all.
            self.bar.set_message(note.replacen(" | lr", "\nlr", 1));
        } else if self.first_line.is_some_and(|due| Instant::now() >= due)
            || (total > 0 && self.last_line.elapsed() >= LATER_LINES)
        {
            (self.first_line, self.last_line) = (None, Instant::now());
            let count = if total > 0 { format!(" {done}/{total}") } else { String::new() };
            tracing::info!("{name}{count}{}{note}", if note.is_empty() { "" } else { " | " });
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

struct AboveBar(ProgressBar);

impl Write for AboveBar {
    /// A closed standard error is no reason to lose a run, so errors are dropped.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The message alone, marked only if it is a warning.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        if *event.metadata().level() <= Level::WARN {
            writer.write_str("warning: ")?;
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
