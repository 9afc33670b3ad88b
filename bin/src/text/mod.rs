//! Results as text for people.

pub mod detect;
pub mod reid;

use std::path::Path;

use surefoot::learner::{Metrics, RunFolder};
use surefoot::{Diagnosis, Error, Fault, Recipe, Speed, Summary};

fn headline(metrics: &Metrics) -> String {
    let figures =
        ["ap", "ap50", "rank1", "map"].into_iter().filter_map(|name| Some(format!("{name} {:.3}", metrics.get(name)?)));
    figures.collect::<Vec<_>>().join(", ")
}

fn faults(faults: &[Fault]) -> impl Iterator<Item = String> {
    let each = faults.iter().map(|fault| format!("  {}: {}", fault.sample, fault.reason));
    [format!("\n{} images cannot be read", faults.len())].into_iter().chain(each)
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
        "{} at {} px on {}\ntraining, batch {}: {:.1} ms a step, {:.1} samples/s, {} MB\nprediction: {:.2} ms for one image, {:.1} images/s for many",
        speed.recipe,
        speed.image_size,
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
