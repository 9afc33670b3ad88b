//! A detector's results.

use std::path::Path;

use surefoot::detect::{Checked, Predictions, Scored};

use super::{faults, figure};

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
    lines.extend(faults(&checked.faults));
    lines.join("\n")
}
