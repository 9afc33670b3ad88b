//! Results as text for people.

pub mod detect;
pub mod lidar;
pub mod reid;
pub mod segment;
pub mod track;

use std::path::Path;

use surefoot::learner::{Metrics, RunFolder};
use surefoot::{Demo, Diagnosis, Error, Fault, Inventory, Recipe, Report, Speed, SplitContents, Summary};

fn headline(metrics: &Metrics) -> String {
    let figures = ["ap", "ap50", "miou", "rank1", "map", "recall50", "match_accuracy", "jf", "auc", "ao"]
        .into_iter()
        .filter_map(|name| Some(format!("{name} {:.3}", metrics.get(name)?)));
    figures.collect::<Vec<_>>().join(", ")
}

fn faults(faults: &[Fault]) -> impl Iterator<Item = String> {
    let each = faults.iter().map(|fault| format!("  {}: {}", fault.sample, fault.reason));
    [format!("\n{} samples cannot be read", faults.len())].into_iter().chain(each)
}

fn figure(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.3}"))
}

pub fn demo<P>(demo: &Demo<P>, predictions: fn(&P, &Path) -> String) -> String {
    format!("{}\n\n{}", summary(&demo.summary, &demo.run), predictions(&demo.predictions, &demo.pictures))
}

pub fn inventory(inventory: &Inventory) -> String {
    let split = |SplitContents { name, samples, unreadable, points, frames, objects }: &SplitContents| {
        let size = if *frames > 0 { format!("frames {frames}") } else { format!("points {points}") };
        let objects = objects.iter().map(|(class, count)| format!("\n  {class}: {count}"));
        format!("{name}: samples {samples}, unreadable {unreadable}, {size}{}", objects.collect::<String>())
    };
    let lines = inventory.splits.iter().map(split).chain(inventory.warnings.iter().cloned());
    lines.chain(faults(&inventory.faults)).collect::<Vec<_>>().join("\n")
}

pub fn report<S>(report: &Report<S>) -> String {
    let Report { weights, split, samples, unreadable, protocol, metrics, .. } = report;
    let head = format!(
        "{} on the {split} split: {samples} samples, and {unreadable} unreadable\nprotocol: {protocol}\n",
        weights.display()
    );
    [head]
        .into_iter()
        .chain(metrics.iter().map(|(name, value)| format!("{name:<22}{value:.3}")))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn recipes() -> Result<String, Error> {
    let line = |name| Recipe::load(name).map(|recipe| format!("{name:<24}{}", recipe.about()));
    Ok(Recipe::names().map(line).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

pub fn summary(summary: &Summary, run: &Path) -> String {
    let Summary { step, time, skipped_samples, skipped_steps, .. } = summary;
    let mut lines = vec![format!(
        "finished {step} steps in {time:.0} s, with {skipped_samples} samples and {skipped_steps} steps skipped"
    )];
    if let Some(evaluated) = summary.evaluated_step {
        let caveat = if summary.complete == Some(false) {
            " (some validation images could not be read, and count as missed)"
        } else {
            ""
        };
        lines.push(format!("last: {} at step {evaluated}{caveat}", headline(&summary.metrics)));
    }
    lines.extend(summary.best.as_ref().map(|best| format!("best: {} at step {}", headline(&best.metrics), best.step)));
    lines.push(format!("weights: {}", run.join(RunFolder::BEST).display()));
    lines.join("\n")
}

pub fn speed(speed: &Speed) -> String {
    format!(
        "{}{} on {}\ntraining, batch {}: {:.1} ms a step, {:.1} samples/s, {} MB\nprediction: {:.2} ms for one input, {:.1} inputs/s for many",
        speed.recipe,
        if speed.image_size > 0 { format!(" at {} px", speed.image_size) } else { String::new() },
        speed.device,
        speed.batch,
        speed.train_step_ms,
        speed.train_samples_per_second,
        speed.peak_memory_mb,
        speed.predict_ms,
        speed.predict_images_per_second
    )
}

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let width = diagnosis.findings.iter().map(|finding| finding.subject.len()).max().unwrap_or(0);
    let findings = diagnosis.findings.iter().map(|finding| {
        format!("{:7}  {:width$}  {}", if finding.found { "found" } else { "missing" }, finding.subject, finding.detail)
    });
    let device = diagnosis.device.iter().map(|device| format!("\ndevice: {device}"));
    let wrong: Vec<String> =
        diagnosis.ops.iter().filter_map(|op| Some(format!("wrong: {}: {}", op.case, op.mismatch.as_ref()?))).collect();
    let total = diagnosis.ops.len();
    let tally = (total > 0).then(|| format!("ops: {} of {total} checks hold", total - wrong.len()));
    findings.chain(device).chain(wrong).chain(tally).collect::<Vec<_>>().join("\n")
}
