//! A tracker's part of the report.

use surefoot_data::draw::overlay;
use surefoot_data::track::Sequence;
use surefoot_train::Exhibit;

use super::TrackScores;
use super::follow::Step;
use crate::exhibits::{SHOWN, curves, table, thumbnail};

/// The middle frames of the first few videos.
#[derive(Default)]
pub struct Snapshots(Vec<(String, Vec<u8>)>);

impl Snapshots {
    /// Sees a `step` of a video that is followed for up to this many `frames`.
    pub fn see(&mut self, sequence: &Sequence, frames: usize, Step { frame, truth, seen, .. }: &Step) {
        let Some((picture, tracks)) =
            seen.filter(|_| self.0.len() < 2 * SHOWN && *frame == sequence.len().min(frames) / 2)
        else {
            return;
        };
        let found = overlay(
            picture,
            &Vec::from_iter(tracks.objects.iter().map(|object| Some(object.rect))),
            tracks.mask.as_ref(),
        );
        for (drawn, kind) in [(found, "predicted"), (overlay(picture, &truth.rects, truth.mask.as_ref()), "true")] {
            self.0.extend(
                thumbnail(&drawn).map(|bytes| (format!("{}, frame {}: {kind}", sequence.name, frame + 1), bytes)),
            );
        }
    }

    pub fn exhibits(self, TrackScores { all, per_video, .. }: &TrackScores) -> Vec<Exhibit> {
        let rows = per_video.iter().map(|video| {
            (video.name.clone(), ["auc", "ao", "precision", "jf"].map(|name| video.metrics.get(name).copied()))
        });
        vec![
            table("Videos", ("video", ["auc", "ao", "precision", "jf"]), rows),
            curves(
                "Success",
                ["overlap threshold", "share of frames"],
                [0.0, 1.0],
                [(&all.protocol.to_string()[..], &all.success[..])],
            ),
            Exhibit::Pictures { title: "Predictions beside the truth".into(), pictures: self.0 },
        ]
    }
}
