//! Gathers a split's frames into an index, checking their labels on the way.

use std::collections::HashMap;
use std::path::Path;

use super::frames::{Entry, Frames, Index, Notes, Sequence};
use super::sources::Source;
use super::{DataError, Dataset, Object, unusable};
use crate::cloud::Cuboid;
use crate::files::naming;
use crate::reid::Tally;

const MAX_DROPPED_PERCENT: usize = 5;
const MAX_UNLABELLED_PERCENT: usize = 20;
const CLASSES_IN_MESSAGE: usize = 12;

/// A box as its file has it, in the LiDAR's frame.
pub struct Row {
    pub class: String,
    pub cuboid: Cuboid,
    pub pastable: bool,
}

pub struct Indexer {
    index: Index,
    classes: HashMap<String, u16>,
    boxes: usize,
    dropped: Tally,
    missing: Tally,
    unlabelled: Tally,
    pub absent_sequences: Tally,
    pub uncalibrated: Tally,
    pub shared_with_training: Tally,
}

impl Indexer {
    pub fn new(dataset: &Dataset, is_labelled: bool) -> Self {
        let index = Index {
            root: dataset.root.clone(),
            layout: dataset.layout,
            classes: dataset.classes().to_vec(),
            cache: dataset.options.cache.clone(),
            is_labelled,
            sequences: Vec::new(),
            names: String::new(),
            entries: Vec::new(),
            other_classes: Default::default(),
            warnings: Vec::new(),
        };
        let classes = index.classes.iter().map(|name| name.to_lowercase()).zip(0..=u16::MAX).collect();
        let [dropped, missing, unlabelled, absent_sequences, uncalibrated, shared_with_training] = Default::default();
        Self {
            index,
            classes,
            boxes: 0,
            dropped,
            missing,
            unlabelled,
            absent_sequences,
            uncalibrated,
            shared_with_training,
        }
    }

    pub fn is_labelled(&self) -> bool {
        self.index.is_labelled
    }

    pub fn root(&self) -> &Path {
        &self.index.root
    }

    /// Adds a frame with its boxes, which are `None` if it has no label file or labels are not wanted.
    pub fn add(&mut self, sequence: &str, source: &Source, rows: Option<Vec<Row>>, mut notes: Notes) {
        if !source.exists {
            self.missing.add(&source.key);
        }
        if self.is_labelled() && rows.is_none() {
            return self.unlabelled.add(&source.key);
        }
        for Row { class, cuboid, pastable } in rows.into_iter().flatten() {
            self.boxes += 1;
            if !cuboid.is_proper() {
                self.dropped.add(&format!("{class} in {}", source.key));
            } else if let Some(&class) = self.classes.get(&class.to_lowercase()) {
                notes.objects.push(Object { class, cuboid });
                notes.pastable.push(pastable);
            } else {
                notes.surroundings.others.push(cuboid);
                *self.index.other_classes.entry(class).or_default() += 1;
            }
        }
        let is_worth_keeping = self.is_labelled() || notes.camera.is_some();
        self.push(sequence, &source.cloud, is_worth_keeping.then(|| notes.into()));
    }

    pub fn push(&mut self, sequence: &str, cloud: &Path, notes: Option<Box<Notes>>) {
        let (Index { sequences, names, entries, .. }, folder) = (&mut self.index, naming::parent(cloud));
        if sequences.last().is_none_or(|last| last.name != sequence || last.folder.as_os_str() != folder.as_os_str()) {
            sequences.push(Sequence { name: sequence.into(), folder: folder.into() });
        }
        names.push_str(naming::file_name(cloud));
        entries.push(Entry { name_end: names.len(), sequence: sequences.len() as u32 - 1, notes });
    }

    pub fn finish(mut self, split: &str) -> Result<Frames, DataError> {
        if let Some(problem) = self.refusal() {
            return Err(unusable(self.root(), format!("in the split \"{split}\", {problem}")));
        }
        let absent = if self.is_labelled() {
            "sequences left out for having no json file"
        } else {
            "listed sequences that are missing"
        };
        let lines = [
            self.missing.describe("clouds that are listed but missing"),
            self.unlabelled.describe("frames left out for having no label file"),
            self.dropped.describe("boxes dropped for having no volume or not being finite"),
            self.absent_sequences.describe(absent),
            self.uncalibrated.describe("clouds not cut to the camera's view for having no calibration"),
            self.shared_with_training.describe("also in the training split, so scores are optimistic"),
            self.index.describe_other_classes().map(|list| format!("boxes of classes that are not trained on: {list}")),
        ];
        self.index.warnings = lines.into_iter().flatten().map(|line| format!("{split}: {line}")).collect();
        self.index.names.shrink_to_fit();
        self.index.entries.shrink_to_fit();
        Ok(Frames::new(self.index))
    }

    fn refusal(&self) -> Option<String> {
        let frames = self.index.entries.len() + self.unlabelled.count;
        let Self { missing, unlabelled, dropped, boxes, .. } = self;
        let share = |tally: &Tally, whole: usize, what: &str| {
            format!("{} of the {whole} {what} (such as {})", tally.count, tally.examples.join(", "))
        };
        if missing.count * 4 > frames || (missing.count * 20 > frames && missing.count > 3) {
            Some(share(missing, frames, "clouds are missing") + "; restore them, or remove them from the split")
        } else if unlabelled.count * 100 > frames * MAX_UNLABELLED_PERCENT {
            Some(format!(
                "{}, which is over {MAX_UNLABELLED_PERCENT}%; add NAME.txt in labels/ (on KITTI, label_2/), empty for a \
                 frame without objects, or list only the labelled frames in ImageSets",
                share(unlabelled, frames, "frames have no label file")
            ))
        } else if dropped.count * 100 > boxes * MAX_DROPPED_PERCENT {
            let what = share(dropped, *boxes, "boxes have no volume or are not finite");
            Some(format!("{what}, which is over {MAX_DROPPED_PERCENT}%; check the order of the values in the labels"))
        } else if frames == 0 {
            let what = if self.is_labelled() { "labelled frame" } else { "cloud" };
            Some(format!("there is no {what}; check that its files are unpacked, or choose another split"))
        } else {
            None
        }
    }
}

impl Index {
    /// The commonest classes that are not trained on, with their numbers of boxes.
    pub fn describe_other_classes(&self) -> Option<String> {
        let mut counts: Vec<_> = self.other_classes.iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let mut named: Vec<_> =
            counts.iter().take(CLASSES_IN_MESSAGE).map(|(name, count)| format!("{name} ({count})")).collect();
        named.extend((counts.len() > CLASSES_IN_MESSAGE).then(|| "…".into()));
        (!named.is_empty()).then(|| named.join(", "))
    }
}
