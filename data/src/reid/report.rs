//! What a user should know about a dataset that was accepted.

use serde::Serialize;

const MAX_EXAMPLES: usize = 5;

/// What was dropped or assumed while a dataset was indexed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// The images of identity −1, which are dropped.
    pub junk: usize,
    /// The images in the dataset's own gallery whose identity no query has. They are kept.
    pub distractors: usize,
    /// The images whose name or place does not tell their identity. They are left out.
    pub unparsable: Tally,
    /// The images that a list names but that do not exist. They stay in the index, and fail when loaded.
    pub missing: Tally,
    /// Whether some images have no known camera. Each of them has one of its own, so scores are optimistic.
    pub cameras_unknown: bool,
    /// The identities that the dataset's own split has both in training and in the test.
    pub shared_identities: Tally,
    /// The choices made where the dataset offers several, and the parts not used.
    pub remarks: Vec<String>,
}

/// A count of names, and the first few.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    /// How many there are.
    pub count: usize,
    /// The first five.
    pub examples: Vec<String>,
}

impl Tally {
    pub(crate) fn add(&mut self, name: &str) {
        self.count += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(name.into());
        }
    }

    pub(crate) fn describe(&self, what: &str) -> Option<String> {
        let more = if self.count > self.examples.len() { ", …" } else { "" };
        (self.count > 0).then(|| format!("{what}: {} ({}{more})", self.count, self.examples.join(", ")))
    }
}

impl Report {
    /// A line for each thing that may spoil a result.
    pub fn warnings(&self) -> Vec<String> {
        let cameras = "cameras unknown: an image without one has its own, so scores are optimistic; put a field such \
                       as c1 in each name, or use a subfolder per camera";
        let lines = [
            self.unparsable.describe("images left out because their names do not fit the layout"),
            self.missing.describe("images that are listed but missing"),
            self.cameras_unknown.then(|| cameras.into()),
            self.shared_identities.describe("training and test share identities, so scores are optimistic"),
        ];
        lines.into_iter().flatten().collect()
    }
}
