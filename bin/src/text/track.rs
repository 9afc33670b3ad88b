//! The trackers' results.

use std::path::Path;

use surefoot::track::{Predictions, Scored};

use super::{figure, report};

pub fn predictions(predictions: &Predictions, out: &Path) -> String {
    let rows = predictions.videos.iter().map(|video| {
        let lost = video.frames.iter().filter(|frame| frame.objects.iter().any(|object| object.rect.is_none())).count();
        let tracked = video.frames.iter().filter(|frame| !frame.objects.is_empty()).count();
        let (name, frames, speed) = (&video.video, video.frames.len(), video.frames_per_second);
        format!("{name}: {tracked} of {frames} frames tracked at {speed:.1} frames/s, with an object lost in {lost}")
    });
    let end = format!(
        "{} parts skipped\nboxes, any masks, overlays and predictions.json: {}",
        predictions.skipped.len(),
        out.display()
    );
    rows.chain([end]).collect::<Vec<_>>().join("\n")
}

pub fn scored(scored: &Scored) -> String {
    let rows = scored.scores.per_video.iter().map(|video| {
        let [auc, ao, jf] = ["auc", "ao", "jf"].map(|name| figure(video.metrics.get(name).copied()));
        format!("{:<28}{:>8}{auc:>8}{ao:>8}{jf:>8}", video.name, video.frames)
    });
    let head = format!("\n{:<28}{:>8}{:>8}{:>8}{:>8}", "video", "frames", "auc", "ao", "jf");
    let speed = format!("\n{:.1} frames/s, without reading and scoring", scored.scores.frames_per_second);
    [report(scored), head].into_iter().chain(rows).chain([speed]).collect::<Vec<_>>().join("\n")
}
