//! A LiDAR detector's results.

use std::path::Path;

use surefoot::lidar::{Predictions, Scored};

use super::{figure, report};

pub fn predictions(predictions: &Predictions, out: &Path) -> String {
    let Predictions { weights, clouds, skipped, .. } = predictions;
    format!(
        "{weights} found {} boxes in {} clouds ({} skipped)\nresult files, coloured clouds, pictures and predictions.json: {}",
        clouds.iter().map(|cloud| cloud.detections.len()).sum::<usize>(),
        clouds.len(),
        skipped.len(),
        out.display()
    )
}

pub fn scored(scored: &Scored) -> String {
    let rows = scored.scores.classes.iter();
    let rows =
        rows.map(|class| format!("{:<20}{:>8}{:>8}{:>8}", class.name, class.truths, class.iou, figure(class.ap)));
    let head = format!("\n{:<20}{:>8}{:>8}{:>8}", "class", "boxes", "iou", "ap");
    let more = "\n`--json` has every figure of the protocol".to_owned();
    [report(scored), head].into_iter().chain(rows).chain([more]).collect::<Vec<_>>().join("\n")
}
