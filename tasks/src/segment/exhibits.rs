//! SoftGroup's part of the report.

use std::sync::Arc;

use surefoot_data::cloud::Point;
use surefoot_data::draw::{class_colour, overhead};
use surefoot_data::picture::Picture;
use surefoot_data::segment::{Loaded, NO_INSTANCE};
use surefoot_metrics::segment::Scores;
use surefoot_train::{Context, Exhibit};

use super::corpus::Corpus;
use super::{Segmenter, inference};
use crate::Error;
use crate::exhibits::{beside_truth, table};

/// From above, with a colour for each instance.
pub fn picture(positions: &[Point], instances: &[u32]) -> Picture {
    let colour = |instance: &u32| if *instance == NO_INSTANCE { [150; 3] } else { class_colour(*instance) };
    overhead(positions, &Vec::from_iter(instances.iter().map(colour)), &[])
}

pub fn of(
    segmenter: &Segmenter,
    corpus: &Arc<Corpus>,
    scores: &Scores,
    context: &Context,
) -> Result<Vec<Exhibit>, Error> {
    let rows = scores
        .per_class
        .iter()
        .map(|class| (class.name.clone(), [Some(class.truths as f64), class.ap, class.ap50, class.ap25, class.iou]));
    let draw = |Loaded { cloud, labels, .. }| {
        let (found, positions) =
            (inference::segment(segmenter, &cloud)?.ok(), segmenter.model().config().frame.place(&cloud.positions));
        Ok(found.map(|found| {
            [found.painted(Segmenter::DEFAULT_THRESHOLD), labels.instances]
                .map(|instances| picture(&positions, &instances))
        }))
    };
    let own = corpus.clone();
    Ok(vec![
        table("Classes", ("class", ["instances", "ap", "ap50", "ap25", "iou"]), rows),
        beside_truth(&corpus.scored(), move |id| own.load(id), (|id| corpus.name(id), context), draw)?,
    ])
}
