//! What an evaluation concludes with. Figures are fractions, and `None` where there was no truth to find.

use std::fmt;

use serde::{Deserialize, Serialize};
use surefoot_data::lidar::Layout;

/// The rules by which boxes are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// In the camera's frame, at three difficulties.
    Kitti,
    /// In bands of distance, with cars, buses and trucks as one class, and with the quirks of ONCE's own scorer.
    Once,
    /// ONCE's without the merging or the quirks: IoU 0.7 for classes whose true boxes average 3 m or more, else 0.5.
    Plain,
}

impl From<Layout> for Protocol {
    fn from(layout: Layout) -> Self {
        match layout {
            Layout::Kitti => Self::Kitti,
            Layout::Once => Self::Once,
            Layout::Plain => Self::Plain,
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kitti => "KITTI (3D, moderate, R40)",
            Self::Once => "ONCE (3D, all distances)",
            Self::Plain => "plain (3D, all distances)",
        })
    }
}

/// The result of an evaluation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// The rules.
    pub protocol: Protocol,
    /// The mean of [`ClassScores::ap`] over the classes that have truth.
    pub map: f64,
    /// The share of all true boxes that a detection of their class overlaps at 3D IoU 0.5 or more. Only a frame's 20
    /// best detections take part, or as many as it has truths, and each finds one box at most.
    pub recall50: f64,
    /// The figures of each class.
    pub classes: Vec<ClassScores>,
}

impl Scores {
    /// A line for each class whose figure cannot be taken at face value.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |ClassScores { name, truths, ceiling, .. }: &ClassScores| match truths {
            0 => Some(format!("{name} has no true box that counts, and is left out of the mean")),
            _ if *ceiling < 1.0 => Some(format!(
                "{name} has too few true boxes that count ({truths}) for KITTI's protocol, which needs 41: perfect \
                 detections would score {ceiling}"
            )),
            _ => None,
        };
        self.classes.iter().filter_map(warning).collect()
    }
}

/// The figures of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// Its name.
    pub name: String,
    /// Its 3D average precision: at moderate difficulty and 40 recall points on KITTI, else over all distances.
    pub ap: Option<f64>,
    /// The true boxes that count towards `ap`.
    pub truths: usize,
    /// The IoU that a match must exceed for `ap`.
    pub iou: f64,
    /// The `ap` of perfect detections. On KITTI it is below 1 with 40 truths or fewer.
    pub ceiling: f64,
    /// All that the protocol reports.
    #[serde(flatten)]
    pub table: Table,
}

/// All that a protocol reports of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    /// KITTI's.
    Kitti(Box<KittiTable>),
    /// ONCE's, and that of the plain protocol.
    Bands(Bands),
}

/// KITTI's figures for one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KittiTable {
    /// The true boxes that count as easy, moderate and hard.
    pub truths: [usize; 3],
    /// At IoU 0.7 for vehicles and 0.5 for the rest.
    pub strict: Measures,
    /// With `bev` and `3d` at 0.5 and 0.25 instead.
    pub loose: Measures,
}

/// Average precision by each of KITTI's kinds of overlap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Measures {
    /// Of rectangles in the image.
    pub bbox: Curves,
    /// Of footprints.
    pub bev: Curves,
    /// Of volumes.
    #[serde(rename = "3d")]
    pub volume: Curves,
    /// As `bbox`, with each match weighted by how well its orientation agrees.
    pub aos: Curves,
}

/// Average precision at easy, moderate and hard.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Curves {
    /// Over 11 recall points, as before October 2019.
    pub r11: [Option<f64>; 3],
    /// Over 40.
    pub r40: [Option<f64>; 3],
}

/// Average precision by the distance from the sensor to a box's centre.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bands {
    /// At any distance.
    pub overall: Option<f64>,
    /// Below 30 m.
    pub near: Option<f64>,
    /// From 30 to 50 m.
    pub middle: Option<f64>,
    /// From 50 m.
    pub far: Option<f64>,
}
