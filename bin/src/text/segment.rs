//! SoftGroup's results.

use std::path::Path;

use surefoot::segment::{Predictions, Scored};

use super::{figure, report};

pub fn predictions(predictions: &Predictions, out: &Path) -> String {
    let Predictions { weights, clouds, skipped, .. } = predictions;
    format!(
        "{weights} found {} instances in {} clouds ({} skipped)\nlabels, coloured clouds, pictures and predictions.json: {}",
        clouds.iter().map(|cloud| cloud.instances.len()).sum::<usize>(),
        clouds.len(),
        skipped.len(),
        out.display()
    )
}

pub fn scored(scored: &Scored) -> String {
    let rows = scored.scores.per_class.iter().map(|class| {
        let [ap, ap50, ap25, iou] = [class.ap, class.ap50, class.ap25, class.iou].map(figure);
        format!("{:<20}{:>9}{ap:>8}{ap50:>8}{ap25:>8}{iou:>8}", class.name, class.truths)
    });
    let head = format!("\n{:<20}{:>9}{:>8}{:>8}{:>8}{:>8}", "class", "instances", "ap", "ap50", "ap25", "iou");
    [report(scored), head].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}
