//! A detector's part of the report.

use std::sync::Arc;

use surefoot_data::picture::Picture;
use surefoot_data::{Detection, Object, Rect, draw};
use surefoot_metrics::detection::Scores;
use surefoot_train::{Context, Exhibit, SampleId};

use super::Detector;
use super::corpus::Corpus;
use crate::Error;
use crate::exhibits::{beside_truth, curves, table};

/// `picture` with true `boxes` of these classes.
pub fn labelled(mut picture: Picture, boxes: impl Iterator<Item = (Rect, u32)>, classes: &[String]) -> Picture {
    draw::detections(
        &mut picture,
        &Vec::from_iter(boxes.map(|(rect, class)| Detection { rect, class, score: f32::NAN })),
        classes,
    );
    picture
}

pub fn of(
    detector: &Detector,
    corpus: &Arc<Corpus>,
    scores: &Scores,
    context: &Context,
) -> Result<Vec<Exhibit>, Error> {
    let (classes, own) = (|| corpus.classes.iter().zip(&scores.per_class), corpus.clone());
    let rows =
        classes().map(|(name, class)| (name.clone(), [Some(class.truths as f64), class.ap, class.ap50, class.ar100]));
    let ids = corpus
        .validation()
        .flat_map(|(source, part)| (0..part.split.len()).map(move |index| SampleId { source, index }));
    let draw = |(picture, objects): (Picture, Vec<Object>)| {
        let mut found = picture.clone();
        draw::detections(&mut found, &detector.try_detect_all(std::slice::from_ref(&picture))?[0], &corpus.classes);
        Ok(Some([found, labelled(picture, objects.iter().map(|object| (object.rect, object.class)), &corpus.classes)]))
    };
    Ok(vec![
        table("Classes", ("class", ["objects", "ap", "ap50", "ar100"]), rows),
        curves(
            "Precision and recall at an IoU of 0.5",
            ["recall", "precision"],
            [0.0, 1.0],
            corpus.classes.iter().zip(&scores.precision).map(|(name, line)| (&name[..], &line[..])),
        ),
        beside_truth(&ids.collect::<Vec<_>>(), move |id| own.load(id), (|id| corpus.name(id), context), draw)?,
    ])
}
