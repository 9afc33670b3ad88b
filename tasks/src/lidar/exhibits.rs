//! A LiDAR detector's part of the report.

use std::sync::Arc;

use surefoot_data::cloud::{Cuboid, Point};
use surefoot_data::draw::{class_colour, overhead};
use surefoot_data::lidar::{Grid, Sweep, position};
use surefoot_data::picture::Picture;
use surefoot_metrics::lidar::Scores;
use surefoot_train::{Context, Exhibit};

use super::SweepDetector;
use super::corpus::Corpus;
use crate::Error;
use crate::exhibits::{beside_truth, table};

/// The `points` within `grid` from above, with `boxes` in the colours of their classes.
pub fn picture(points: &[Point], grid: &Grid, boxes: impl Iterator<Item = (Cuboid, u16)>) -> Picture {
    let positions: Vec<Point> = points.iter().copied().filter(|point| grid.holds_xy(*point)).collect();
    overhead(
        &positions,
        &[],
        &Vec::from_iter(boxes.map(|(cuboid, class)| (cuboid, class_colour(class.into()), String::new()))),
    )
}

pub fn of(
    detector: &SweepDetector,
    corpus: &Arc<Corpus>,
    scores: &Scores,
    context: &Context,
) -> Result<Vec<Exhibit>, Error> {
    let rows =
        scores.classes.iter().map(|class| (class.name.clone(), [Some(class.truths as f64), Some(class.iou), class.ap]));
    let (own, grid) = (corpus.clone(), &detector.model().config().trunk.grid);
    let draw = |Sweep { points, objects, .. }| {
        let found = detector.detect(&points)?.into_iter().map(|found| (found.cuboid, found.class));
        let points: Vec<Point> = points.iter().copied().map(position).collect();
        Ok(Some([
            picture(&points, grid, found),
            picture(&points, grid, objects.iter().map(|object| (object.cuboid, object.class))),
        ]))
    };
    Ok(vec![
        table("Classes", ("class", ["boxes", "IoU needed", "ap"]), rows),
        beside_truth(&corpus.scored(), move |id| own.load(id), (|id| corpus.name(id), context), draw)?,
    ])
}
