//! What was mended or left out while a dataset was read.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::Origin;

const NOTES_PER_FINDING: usize = 20;
const DISPLAYED_NOTES_PER_FINDING: usize = 3;

/// Something that was mended or left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// A box had its corners reversed.
    Reordered,
    /// A box lay partly outside its image.
    Clipped,
    /// A box repeated an earlier one exactly.
    Duplicate,
    /// A box had no width or no height.
    NoArea,
    /// A box had a coordinate that was absent, infinite or NaN.
    NonFinite,
    /// A box lay wholly outside its image.
    Outside,
    /// An image had no label file.
    AbsentLabel,
    /// An image lay apart from the dataset's images and had no label file.
    StrayImage,
    /// A split was empty, or was not needed for training and was missing or had no label file at all.
    UnusableSplit,
    /// The folder also had labels in a format other than the one that was read.
    OtherFormat,
    /// A shape marked no object's area: a point, a line, a tag or a region to ignore.
    NotABox,
}

impl Finding {
    /// Whether the dataset lost a box by it. A duplicate is no loss.
    pub fn drops_a_box(self) -> bool {
        matches!(self, Self::NoArea | Self::NonFinite | Self::Outside)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reordered => "box with reversed corners, reordered",
            Self::Clipped => "box partly outside its image, clipped",
            Self::Duplicate => "duplicate box, kept once",
            Self::NoArea => "box without area, dropped",
            Self::NonFinite => "box without finite coordinates, dropped",
            Self::Outside => "box outside its image, dropped",
            Self::AbsentLabel => "image without a label file",
            Self::StrayImage => "unlabelled image outside the image folders, left out",
            Self::UnusableSplit => "split that is missing, empty or unlabelled, left out",
            Self::OtherFormat => "set of labels in another format, not read",
            Self::NotABox => "point, line or other mark that makes no box, left out",
        })
    }
}

/// One finding and its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    /// What was found.
    pub finding: Finding,
    /// Where.
    pub origin: Origin,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.finding)
    }
}

/// Counts of all findings, with the first twenty of each kind. An image in several splits is counted once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub(super) labels: usize,
    counts: BTreeMap<Finding, usize>,
    notes: Vec<Note>,
}

impl Report {
    /// The number of boxes in the files, before any was dropped.
    pub fn labels(&self) -> usize {
        self.labels
    }

    /// How often this was found.
    pub fn count(&self, finding: Finding) -> usize {
        self.counts.get(&finding).copied().unwrap_or(0)
    }

    /// Every kind that was found, with its count.
    pub fn counts(&self) -> impl Iterator<Item = (Finding, usize)> + '_ {
        self.counts.iter().map(|(&finding, &count)| (finding, count))
    }

    /// The number of boxes that were beyond repair.
    pub fn dropped(&self) -> usize {
        self.counts().filter(|(finding, _)| finding.drops_a_box()).map(|(_, count)| count).sum()
    }

    /// Whether nothing was mended or left out.
    pub fn is_clean(&self) -> bool {
        self.counts.is_empty()
    }

    /// The first findings of each kind.
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter()
    }

    pub(super) fn add(&mut self, finding: Finding, origin: impl FnOnce() -> Origin) {
        let count = self.counts.entry(finding).or_default();
        *count += 1;
        if *count <= NOTES_PER_FINDING {
            self.notes.push(Note { finding, origin: origin() });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} boxes read", self.labels)?;
        if self.is_clean() {
            return write!(f, ", nothing to mend");
        }
        for (finding, count) in self.counts() {
            write!(f, "\n  {count} x {finding}")?;
            for note in self.notes().filter(|note| note.finding == finding).take(DISPLAYED_NOTES_PER_FINDING) {
                write!(f, "\n      {}", note.origin)?;
            }
        }
        Ok(())
    }
}
