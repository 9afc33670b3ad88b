//! Takes one scene at a time, and keeps nothing for each point.

use serde::{Deserialize, Serialize};
use surefoot_data::segment::{Class, IGNORED, NO_INSTANCE, PointLabels, Segmentation};

use super::coverage::{self, Coverage};
use super::overlaps::Truths;
use super::scannet::{self, Ranking};
use super::semantic::{self, Tally};
use super::{ClassScores, Scores};
use crate::MetricError;
use crate::curve::mean_of_defined;

/// Which instances count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Average precision leaves out true and predicted instances with fewer points. The benchmark's figure is 100.
    pub min_points: usize,
    /// Coverage, precision and recall leave out predictions that are less confident.
    pub confidence: f32,
}

impl Default for Options {
    fn default() -> Self {
        Self { min_points: 100, confidence: 0.0 }
    }
}

impl Options {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        if (0.0..=1.0).contains(&self.confidence) {
            return Ok(());
        }
        Err(format!("confidence must be from 0 to 1, not {}", self.confidence))
    }
}

/// Scores the segmentations of a split.
#[derive(Clone, Debug)]
pub struct Evaluator {
    classes: Vec<Class>,
    options: Options,
    scenes: usize,
    rankings: Vec<Ranking>,
    coverages: Vec<Coverage>,
    tallies: Vec<Tally>,
    first_error: Option<MetricError>,
}

impl Evaluator {
    /// An evaluator that has seen no scene.
    pub fn new(classes: &[Class], options: Options) -> Self {
        Self {
            classes: classes.to_vec(),
            options,
            scenes: 0,
            rankings: vec![Ranking::default(); classes.len()],
            coverages: vec![Coverage::default(); classes.len()],
            tallies: vec![Tally::default(); classes.len()],
            first_error: None,
        }
    }

    /// Counts a scene, in time linear in its points and those of its predictions.
    ///
    /// With the default, empty [`Segmentation`], all of the truth counts as missed. One that does not fit the truth or
    /// the classes makes [`finish`](Self::finish) fail.
    pub fn add(&mut self, truth: &PointLabels, predicted: &Segmentation) {
        if let Err(problem) = check(truth, predicted, self.classes.len()) {
            self.first_error.get_or_insert(MetricError::MismatchedScene { scene: self.scenes, problem });
        } else {
            let mut truths = Truths::new(truth, &self.classes);
            scannet::add(&mut self.rankings, &mut truths, &predicted.instances, self.options.min_points);
            coverage::add(&mut self.coverages, &mut truths, &truth.classes, predicted, self.options.confidence);
            semantic::add(&mut self.tallies, &truth.classes, &predicted.classes);
        }
        self.scenes += 1;
    }

    /// The scores of all the scenes. Fails if none of their points had a label.
    pub fn finish(self) -> Result<Scores, MetricError> {
        self.first_error.map_or(Ok(()), Err)?;
        let labelled: u64 = self.tallies.iter().map(|tally| tally.truths).sum();
        let miou = mean_of_defined(self.tallies.iter().map(Tally::iou))
            .ok_or(MetricError::NoLabelledPoints { scenes: self.scenes })?;
        let accuracy = self.tallies.iter().map(|tally| tally.right).sum::<u64>() as f64 / labelled as f64;
        let class_scores = |((class, ranking), tally): ((Class, Ranking), &Tally)| {
            let truths = ranking.truths;
            let [ap, ap50, ap25] = ranking.finish().map_or([None; 3], |figures| figures.map(Some));
            ClassScores { name: class.name, truths, ap, ap50, ap25, iou: tally.iou() }
        };
        let per_class: Vec<_> =
            self.classes.into_iter().zip(self.rankings).zip(&self.tallies).map(class_scores).collect();
        let [ap, ap50, ap25] = std::array::from_fn(|at| {
            mean_of_defined(per_class.iter().map(|class| [class.ap, class.ap50, class.ap25][at]))
        });
        let [coverage, weighted_coverage, precision, recall] =
            std::array::from_fn(|at| mean_of_defined(self.coverages.iter().map(|class| Some(class.finish()?[at]))));
        Ok(Scores { ap, ap50, ap25, miou, accuracy, coverage, weighted_coverage, precision, recall, per_class })
    }
}

fn check(truth: &PointLabels, predicted: &Segmentation, class_count: usize) -> Result<(), String> {
    let points = truth.classes.len();
    if predicted.classes.len() != points && *predicted != Segmentation::default() {
        return Err(format!("it has {points} points, but classes were predicted for {}", predicted.classes.len()));
    }
    let is_listed = |instance: &u32| *instance == NO_INSTANCE || (*instance as usize) < truth.instance_classes.len();
    if truth.instances.len() != points || !truth.instances.iter().all(is_listed) {
        return Err("its true instances do not fit its points".into());
    }
    let given = [&truth.classes, &truth.instance_classes, &predicted.classes].into_iter().flatten();
    let all = given.filter(|class| **class != IGNORED).chain(predicted.instances.iter().map(|found| &found.class));
    if let Some(class) = all.copied().max().filter(|class| usize::from(*class) >= class_count) {
        return Err(format!("it has class {class}, but there are only {class_count} classes, numbered from 0"));
    }
    let fits = |rows: &[u32]| rows.is_sorted_by(|a, b| a < b) && rows.last().is_none_or(|row| (*row as usize) < points);
    match predicted.instances.iter().position(|instance| !fits(&instance.points)) {
        Some(place) => Err(format!("the points of prediction {place} are not ascending rows below {points}")),
        None => Ok(()),
    }
}
