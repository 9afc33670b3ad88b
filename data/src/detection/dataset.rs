//! A whole dataset, and the limits that it has to meet whatever its format.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::draft::{Draft, DraftImage};
use super::files::naming;
use super::repair::{self, Mended};
use super::{DataError, Finding, MissingLabels, OpenOptions, Origin, Record, Report, Split, classes, recognise};

const MAX_ABSENT_PERCENT: usize = 20;
const MAX_DROPPED_PERCENT: usize = 5;
/// A small split may be broken throughout and still stay under the limit for the dataset.
const MAX_DROPPED_PERCENT_OF_SPLIT: usize = 25;
const ALWAYS_DROPPABLE_FROM_SPLIT: usize = 3;

/// How a dataset's labels are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// An xml file per image.
    Voc,
    /// A json file per split.
    Coco,
    /// A txt file per image.
    Yolo,
    /// A json file per image.
    Labelme,
    /// An xml file for many images: "CVAT for images".
    Cvat,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Voc => "Pascal VOC",
            Self::Coco => "COCO",
            Self::Yolo => "YOLO",
            Self::Labelme => "labelme",
            Self::Cvat => "CVAT",
        })
    }
}

/// A detection dataset with all its labels read and mended.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// How its labels are written.
    pub format: Format,
    /// The names of the classes, by index.
    pub classes: Vec<String>,
    /// COCO's original category ids, by class index; `None` unless every class has a numeric one.
    pub category_ids: Option<Vec<i64>>,
    /// At least one split, none of them empty: `train`, `val` and `test` first, then others by name. A dataset without
    /// splits of its own has one, `all`.
    pub splits: Vec<Split>,
    /// What was mended or left out.
    pub report: Report,
}

impl Dataset {
    /// Reads the dataset at `path`: a folder, a COCO json, CVAT xml or YOLO yaml file. Nothing is written.
    ///
    /// Only images whose size the labels need and do not state are opened, and only for their headers.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Dataset, DataError> {
        classes::check_setting(options)?;
        let mut report = Report::default();
        let (root, draft) = recognise::read(path, options, &mut report)?;
        let Draft { format, classes, category_ids, mut images, splits } = draft;

        let mut members_by_split = Vec::new();
        for (name, members) in splits {
            if members.is_empty() {
                report.add(Finding::UnusableSplit, || Origin::whole(&root.join(&name)));
            }
            let members = settle_absent_labels(&name, members, &images, options.missing_labels, &mut report)?;
            if !members.is_empty() {
                members_by_split.push((name, members));
            }
        }
        if members_by_split.is_empty() {
            return Err(DataError::NoImages(path.into()));
        }
        members_by_split.sort_by_key(|(name, _)| naming::split_rank(name));
        report_absent_labels(&images, &members_by_split, options.missing_labels, &mut report);

        let mended: Vec<Mended> = images.iter_mut().map(|image| repair::mend(image, &mut report)).collect();
        limit_dropped("the dataset", mended.iter(), MAX_DROPPED_PERCENT, 0)?;
        let names: Vec<_> = images.iter().map(|image| naming::sample_name(&root, &image.path)).collect();
        let mut splits = Vec::new();
        for (name, mut members) in members_by_split {
            let (scope, of_split) = (format!("the split \"{name}\""), members.iter().map(|&index| &mended[index]));
            limit_dropped(&scope, of_split, MAX_DROPPED_PERCENT_OF_SPLIT, ALWAYS_DROPPABLE_FROM_SPLIT)?;
            members.sort_by_key(|&index| (images[index].id, &names[index].1));
            let records = members.iter().map(|&index| Record {
                name: &names[index].1,
                objects: &mended[index].objects,
                image_id: images[index].id,
                root: names[index].0,
                frame: images[index].frame,
                exif: options.exif,
            });
            splits.push(Split::from_records(&name, records));
        }
        Ok(Dataset { format, classes, category_ids, splits, report })
    }

    /// The split of this name. Other spellings of the usual ones (`valid`, `val2017`, `Train`) are understood.
    pub fn split(&self, name: &str) -> Option<&Split> {
        let named = |name: &str| self.splits.iter().find(|split| split.name() == name);
        named(name).or_else(|| named(naming::usual_split(name)?))
    }
}

/// The members that the split keeps.
fn settle_absent_labels(
    split: &str,
    mut members: Vec<usize>,
    images: &[DraftImage],
    meaning: MissingLabels,
    report: &mut Report,
) -> Result<Vec<usize>, DataError> {
    let absent: Vec<&Path> =
        members.iter().map(|&i| &images[i]).filter(|image| image.label_file.is_none()).map(|i| &*i.path).collect();
    let Some(&example) = absent.iter().min() else { return Ok(members) };
    match meaning {
        MissingLabels::Background => {}
        MissingLabels::Skip => members.retain(|&index| images[index].label_file.is_some()),
        // Test sets are often published without labels, which is no reason not to train.
        MissingLabels::Refuse if absent.len() == members.len() && !naming::is_needed_for_training(split) => {
            report.add(Finding::UnusableSplit, || Origin::whole(example.parent().unwrap_or(example)));
            members.clear();
        }
        MissingLabels::Refuse if absent.len() * 100 > members.len() * MAX_ABSENT_PERCENT => {
            let (split, absent, images, example) = (split.into(), absent.len(), members.len(), example.into());
            return Err(DataError::TooManyAbsentLabels { split, absent, images, example });
        }
        MissingLabels::Refuse => {}
    }
    Ok(members)
}

fn report_absent_labels(
    images: &[DraftImage],
    splits: &[(String, Vec<usize>)],
    meaning: MissingLabels,
    report: &mut Report,
) {
    // The images of a split that was left out as a whole are reported once, as that split.
    let mut counted = vec![meaning == MissingLabels::Skip; images.len()];
    splits.iter().flat_map(|(_, members)| members).for_each(|&index| counted[index] = true);
    for (image, _) in images.iter().zip(counted).filter(|(image, counted)| *counted && image.label_file.is_none()) {
        report.add(Finding::AbsentLabel, || Origin::whole(&image.path));
    }
}

fn limit_dropped<'a>(
    scope: &str,
    images: impl Iterator<Item = &'a Mended> + Clone,
    percent: usize,
    always_allowed: usize,
) -> Result<(), DataError> {
    let labels: usize = images.clone().map(|image| image.labels).sum();
    let dropped: usize = images.clone().map(|image| image.dropped).sum();
    if dropped <= always_allowed || dropped * 100 <= labels * percent {
        return Ok(());
    }
    let examples: Vec<_> =
        images.filter_map(|image| image.first_dropped.as_deref()).take(3).map(Origin::to_string).collect();
    Err(DataError::TooManyDropped { scope: scope.into(), dropped, labels, percent, examples: examples.join("; ") })
}
