//! The results of a point segmentation evaluation.

use serde::Serialize;

/// Every figure of an evaluation. All but `accuracy` are means over the classes that are in the truth.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// Average precision over the IoUs 0.50, 0.55, …, 0.90. `None` if no true instance is large enough to count.
    pub ap: Option<f64>,
    /// Average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// Average precision at IoU 0.25.
    pub ap25: Option<f64>,
    /// The IoU of the points' classes.
    pub miou: f64,
    /// The share of the labelled points that were given their class.
    pub accuracy: f64,
    /// mCov: a true instance's best IoU. This and the next three are `None` without a true instance.
    pub coverage: Option<f64>,
    /// mWCov: the same, with each scene's instances weighted by their size.
    pub weighted_coverage: Option<f64>,
    /// mPrec: the share of the predictions that match a true instance.
    pub precision: Option<f64>,
    /// mRec: the share of the true instances that a prediction matches.
    pub recall: Option<f64>,
    /// One entry for each class, in their order.
    pub per_class: Vec<ClassScores>,
}

/// The main figures of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// Its name.
    pub name: String,
    /// The true instances that are large enough to count. Without any, the average precisions are `None`.
    pub truths: usize,
    /// Average precision over the IoUs 0.50, 0.55, …, 0.90.
    pub ap: Option<f64>,
    /// Average precision at IoU 0.5.
    pub ap50: Option<f64>,
    /// Average precision at IoU 0.25.
    pub ap25: Option<f64>,
    /// The IoU of its points, if the truth has any.
    pub iou: Option<f64>,
}

impl Scores {
    /// The figures over all classes that are defined, under the keys that Surefoot's files use.
    pub fn named(&self) -> Vec<(&'static str, f64)> {
        let figures = [
            ("ap", self.ap),
            ("ap50", self.ap50),
            ("ap25", self.ap25),
            ("miou", Some(self.miou)),
            ("accuracy", Some(self.accuracy)),
            ("coverage", self.coverage),
            ("weighted_coverage", self.weighted_coverage),
            ("precision", self.precision),
            ("recall", self.recall),
        ];
        figures.into_iter().filter_map(|(key, figure)| Some((key, figure?))).collect()
    }
}
