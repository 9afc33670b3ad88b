//! Results as text for people.

use std::path::Path;

use surefoot::detect::{Checked, Demo, Predictions, Scored, Speed};
use surefoot::learner::{Metrics, RunFolder};
use surefoot::{Diagnosis, Error, Recipe, Summary};

fn headline(metrics: &Metrics) -> String {
    let figures = ["ap", "ap50"].into_iter().filter_map(|name| Some(format!("{name} {:.3}", metrics.get(name)?)));
    figures.collect::<Vec<_>>().join(", ")
}

fn figure(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.3}"))
}

pub fn recipes() -> Result<String, Error> {
    let line = |name| Recipe::load(name).map(|recipe| format!("{name:<18}{}", recipe.about()));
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

pub fn demo(demo: &Demo) -> String {
    format!("{}\n\n{}", summary(&demo.summary, &demo.run), predictions(&demo.predictions, &demo.pictures))
}

pub fn predictions(predictions: &Predictions, out: &Path) -> String {
    let objects: usize = predictions.images.iter().map(|image| image.detections.len()).sum();
    let (images, skipped, weights) = (predictions.images.len(), predictions.skipped.len(), &predictions.weights);
    format!(
        "{weights} found {objects} objects in {images} images ({skipped} skipped)\npictures and predictions.json: {}",
        out.display()
    )
}

pub fn scored(scored: &Scored) -> String {
    let Scored { split, samples, unreadable, protocol, .. } = scored;
    let mut lines = vec![format!(
        "{} on the {split} split: {samples} images scored, {unreadable} unreadable",
        scored.weights.display()
    )];
    lines.push(format!("protocol: {protocol}\n"));
    lines.extend(scored.metrics.iter().map(|(name, value)| format!("{name:<12}{value:.3}")));
    lines.push(format!("\n{:<24}{:>8}{:>8}{:>8}", "class", "boxes", "ap", "ap50"));
    let class = |(name, scores): (&String, &surefoot::metrics::detection::ClassScores)| {
        format!("{name:<24}{:>8}{:>8}{:>8}", scores.truths, figure(scores.ap), figure(scores.ap50))
    };
    lines.extend(scored.per_class.iter().filter(|(_, scores)| scores.truths > 0).map(class));
    lines.join("\n")
}

pub fn checked(checked: &Checked) -> String {
    let mut lines = Vec::new();
    for split in &checked.splits {
        lines.push(format!(
            "{} ({}): {} images, {} without objects, {} unreadable",
            split.name, split.role, split.images, split.backgrounds, split.unreadable
        ));
        lines.extend(split.boxes.iter().map(|(class, count)| format!("  {count:>8}  {class}")));
    }
    for (path, report) in &checked.repairs {
        lines.push(format!("\n{}: {} boxes read", path.display(), report.labels()));
        for (finding, count) in report.counts() {
            lines.push(format!("  {count} x {finding}"));
            lines.extend(
                report.notes().filter(|note| note.finding == finding).map(|note| format!("      {}", note.origin)),
            );
        }
    }
    lines.push(format!("\n{} images cannot be read", checked.faults.len()));
    lines.extend(checked.faults.iter().map(|fault| format!("  {}: {}", fault.sample, fault.reason)));
    lines.join("\n")
}

pub fn speed(speed: &Speed) -> String {
    format!(
        "{} at {} px on {}\ntraining, batch {}: {:.0} ms a step, {:.1} samples/s, {} MB\nprediction: {:.1} ms for one image, {:.1} images/s for many",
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
