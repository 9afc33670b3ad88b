//! The protocols, and what they conclude.

use std::fmt;

use serde::{Deserialize, Serialize};
use surefoot_data::track::Layout;

/// A benchmark's way of scoring. The [module](super) compares them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// One pass over each video, without restarts.
    Otb,
    /// The same arithmetic as OTB's.
    Lasot,
    /// Average overlap.
    Got10k,
    /// Semi-supervised segmentation.
    Davis,
}

impl From<Layout> for Protocol {
    fn from(layout: Layout) -> Self {
        match layout {
            Layout::Got10k => Self::Got10k,
            Layout::Lasot => Self::Lasot,
            Layout::Davis | Layout::YouTubeVos => Self::Davis,
            Layout::Otb | Layout::TrackingNet | Layout::Vot | Layout::Stills => Self::Otb,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Otb => "OTB",
            Self::Lasot => "LaSOT",
            Self::Got10k => "GOT-10k",
            Self::Davis => "DAVIS",
        })
    }
}

/// How well the objects were followed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// How they were scored.
    pub protocol: Protocol,
    /// The mean of [`Self::success`]. With 21 thresholds, a perfect tracker gets 20/21.
    pub auc: f64,
    /// The average overlap: the mean IoU of the boxes.
    pub ao: f64,
    /// The share of frames whose centre is within 20 pixels.
    pub precision: f64,
    /// The share within a distance in units of the true width and height, averaged over 0, 0.01, …, 0.5.
    pub normalised_precision: f64,
    /// The share of frames with an IoU above 0.5.
    pub sr50: f64,
    /// The share of frames with an IoU above 0.75.
    pub sr75: f64,
    /// The mean IoU of the masks, if there were any.
    pub j: Option<f64>,
    /// The mean F-measure of their boundaries.
    pub f: Option<f64>,
    /// The mean of J and F.
    pub jf: Option<f64>,
    /// The share of frames with an IoU above each of 21 even thresholds from 0 to 1; 101 for GOT-10k.
    pub success: Vec<f64>,
}

impl Scores {
    /// The figures that are defined under the names of their fields, with the protocol's headline first.
    pub fn named(&self) -> Vec<(&'static str, f64)> {
        let masks = [("jf", self.jf), ("j", self.j), ("f", self.f)];
        let masks: Vec<_> = masks.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let curves =
            [("auc", self.auc), ("precision", self.precision), ("normalised_precision", self.normalised_precision)];
        let overlaps = [("ao", self.ao), ("sr50", self.sr50), ("sr75", self.sr75)];
        match self.protocol {
            Protocol::Otb | Protocol::Lasot => [&curves[..], &overlaps, &masks].concat(),
            Protocol::Got10k => [&overlaps[..], &curves, &masks].concat(),
            Protocol::Davis => [&masks[..], &curves, &overlaps].concat(),
        }
    }
}
