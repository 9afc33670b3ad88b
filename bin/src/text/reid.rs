//! A re-identification model's results.

use std::path::Path;

use surefoot::reid::{Checked, Predictions, Scored, SplitCounts};

use super::faults;

pub fn predictions(predictions: &Predictions, out: &Path) -> String {
    let Predictions { weights, images, gallery, skipped, distance, reranked, .. } = predictions;
    let (ranked, pictures) = match gallery.len() {
        0 => (String::new(), ""),
        count => (
            format!(", and {} {count} for each by {distance} distance", if *reranked { "re-ranked" } else { "ranked" }),
            "pictures, ",
        ),
    };
    format!(
        "{weights} embedded {} images{ranked} ({} skipped)\n{pictures}embeddings.npy and predictions.json: {}",
        images.len(),
        skipped.len(),
        out.display()
    )
}

pub fn scored(scored: &Scored) -> String {
    let Scored { split, queries, skipped_queries, gallery, unreadable, protocol, distance, .. } = scored;
    let mut lines = vec![
        format!("{} on the {split} split: {queries} queries against {gallery} images", scored.weights.display()),
        format!("{skipped_queries} queries have no true match and are not counted; {unreadable} images are unreadable"),
        format!("protocol: {protocol}, by {distance} distance\n"),
    ];
    lines.extend(scored.metrics.iter().map(|(name, value)| format!("{name:<18}{value:.3}")));
    lines.join("\n")
}

pub fn checked(checked: &Checked) -> String {
    let split = |SplitCounts { name, images, people, cameras, unreadable }: &SplitCounts| {
        format!("{name}: images {images}, people {people}, cameras {cameras}, unreadable {unreadable}")
    };
    let counted = format!("{} queries have a true match", checked.countable_queries);
    let lines = checked.splits.iter().map(split).chain([counted]).chain(checked.warnings.iter().cloned());
    lines.chain(faults(&checked.faults)).collect::<Vec<_>>().join("\n")
}
