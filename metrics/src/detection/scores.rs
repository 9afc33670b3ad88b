//! The results of a detection evaluation.

use serde::Serialize;

use crate::curve::mean_of_defined;

/// Every figure of an evaluation. Those over all classes are means over the classes that define them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// The twelve COCO figures.
    pub coco: CocoScores,
    /// The two VOC figures.
    pub voc: VocScores,
    /// One entry for each class, by class index.
    pub per_class: Vec<ClassScores>,
    /// For each class, the best precision at recalls of 0, 0.02, …, 1, by VOC's matching. It is empty without true boxes.
    #[serde(skip)]
    pub precision: Vec<Vec<f64>>,
}

/// The twelve COCO figures. One is `None` when its area range holds no true box.
///
/// Unless its name says otherwise, a figure is a mean over the IoU thresholds 0.50, 0.55, …, 0.95, for objects of
/// any size, with up to 100 detections per image and class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CocoScores {
    /// Average precision: the headline figure.
    pub ap: Option<f64>,
    /// Average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// Average precision at IoU 0.75.
    pub ap75: Option<f64>,
    /// Average precision for areas up to 32² pixels.
    pub ap_small: Option<f64>,
    /// Average precision for areas from 32² to 96² pixels.
    pub ap_medium: Option<f64>,
    /// Average precision for areas from 96² pixels up.
    pub ap_large: Option<f64>,
    /// Average recall of the best detection per image and class.
    pub ar1: Option<f64>,
    /// Average recall of the best 10 detections per image and class.
    pub ar10: Option<f64>,
    /// Average recall of the best 100 detections per image and class.
    pub ar100: Option<f64>,
    /// Average recall for areas up to 32² pixels.
    pub ar_small: Option<f64>,
    /// Average recall for areas from 32² to 96² pixels.
    pub ar_medium: Option<f64>,
    /// Average recall for areas from 96² pixels up.
    pub ar_large: Option<f64>,
}

/// VOC average precision at IoU 0.5. Both figures are `None` when no true box is left after the difficult ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct VocScores {
    /// VOC2007: the mean of the best precision at recalls of at least 0, 0.1, …, 1.
    pub eleven_point: Option<f64>,
    /// VOC2010 and later: the area under the precision envelope.
    pub all_point: Option<f64>,
}

/// The main figures of one class. They are `None` for a class without true boxes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// The number of true boxes, crowds left out.
    pub truths: usize,
    /// The number of detections that have a score.
    pub detections: usize,
    /// COCO average precision.
    pub ap: Option<f64>,
    /// COCO average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// COCO average recall of the best 100 detections per image.
    pub ar100: Option<f64>,
    /// VOC average precision.
    pub voc: VocScores,
}

impl Scores {
    /// The figures over all classes that are defined, under the keys that Surefoot's files use.
    pub fn named(&self) -> Vec<(&'static str, f64)> {
        let Self { coco, voc, .. } = self;
        let figures = [
            ("ap", coco.ap),
            ("ap50", coco.ap50),
            ("ap75", coco.ap75),
            ("ap_small", coco.ap_small),
            ("ap_medium", coco.ap_medium),
            ("ap_large", coco.ap_large),
            ("ar1", coco.ar1),
            ("ar10", coco.ar10),
            ("ar100", coco.ar100),
            ("ar_small", coco.ar_small),
            ("ar_medium", coco.ar_medium),
            ("ar_large", coco.ar_large),
            ("voc07_ap50", voc.eleven_point),
            ("voc_ap50", voc.all_point),
        ];
        figures.into_iter().filter_map(|(key, figure)| Some((key, figure?))).collect()
    }
}

impl CocoScores {
    pub(super) fn mean(classes: &[Self]) -> Self {
        let mean = |figure: fn(&Self) -> Option<f64>| mean_of_defined(classes.iter().map(figure));
        Self {
            ap: mean(|class| class.ap),
            ap50: mean(|class| class.ap50),
            ap75: mean(|class| class.ap75),
            ap_small: mean(|class| class.ap_small),
            ap_medium: mean(|class| class.ap_medium),
            ap_large: mean(|class| class.ap_large),
            ar1: mean(|class| class.ar1),
            ar10: mean(|class| class.ar10),
            ar100: mean(|class| class.ar100),
            ar_small: mean(|class| class.ar_small),
            ar_medium: mean(|class| class.ar_medium),
            ar_large: mean(|class| class.ar_large),
        }
    }
}

impl VocScores {
    pub(super) fn mean(classes: &[ClassScores]) -> Self {
        Self {
            eleven_point: mean_of_defined(classes.iter().map(|class| class.voc.eleven_point)),
            all_point: mean_of_defined(classes.iter().map(|class| class.voc.all_point)),
        }
    }
}
