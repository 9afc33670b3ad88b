//! What a layout's reader finds, before identities and cameras have numbers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::report::Tally;
use super::{Images, Report, Sample, names};
use crate::error::{DataError, Origin};

/// The part of a dataset that an image belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// Also every image of a dataset without a split of its own.
    Train,
    Validation,
    /// Test images that are not yet divided into queries and gallery.
    Test,
    Query,
    Gallery,
}

impl Part {
    const ALL: [Self; 5] = [Self::Train, Self::Validation, Self::Test, Self::Query, Self::Gallery];

    fn name(self) -> &'static str {
        ["training", "validation", "test", "query", "gallery"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Camera<'a> {
    Numbered(u16),
    Named(&'a str),
    Unknown,
}

struct Row<'a> {
    part: Part,
    name: Cow<'a, str>,
    identity: Cow<'a, str>,
    camera: Camera<'a>,
}

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub report: Report,
    rows: Vec<Row<'a>>,
    /// For each part, its images that are missing or unparsable.
    lost: [Tally; Part::ALL.len()],
    /// For each part, how many images the reader met, junk aside.
    met: [usize; Part::ALL.len()],
}

impl<'a> Draft<'a> {
    /// Adds an image with its identity and camera, or counts it as unparsable if it has none.
    pub fn add(&mut self, part: Part, name: &'a str, label: Option<(&'a str, Camera<'a>)>) {
        match label {
            Some((names::JUNK, _)) => self.report.junk += 1,
            Some((identity, camera)) => self.push(Row { part, name: name.into(), identity: identity.into(), camera }),
            None => self.add_unparsable(part, name),
        }
    }

    /// Adds an image whose name gives its identity and its camera's number.
    pub fn add_parsed(&mut self, part: Part, name: &'a str, parse: impl Fn(&str) -> Option<(&str, u16)>) {
        self.add(part, name, parse(name).map(|(identity, camera)| (identity, Camera::Numbered(camera))));
    }

    /// Adds an image that a list names: the file that was found, or else where it should be.
    pub fn add_listed(&mut self, part: Part, file: Result<&'a str, String>, identity: String, camera: u16) {
        if let Err(name) = &file {
            self.report.missing.add(name);
            self.lost[part as usize].add(name);
        }
        let name = file.map_or_else(Cow::Owned, Cow::Borrowed);
        self.push(Row { part, name, identity: identity.into(), camera: Camera::Numbered(camera) });
    }

    pub fn add_unparsable(&mut self, part: Part, name: &str) {
        self.report.unparsable.add(name);
        self.lost[part as usize].add(name);
        self.met[part as usize] += 1;
    }

    fn push(&mut self, row: Row<'a>) {
        self.met[row.part as usize] += 1;
        self.rows.push(row);
    }

    /// The images of each [`Part`], in the order of their declaration. Identities are numbered by sorted name.
    pub fn finish(mut self, root: &Path) -> Result<([Images; Part::ALL.len()], Report), DataError> {
        self.check_losses(root)?;
        self.sort_and_merge(root)?;
        let identities = numbered(self.rows.iter().map(|row| &*row.identity));
        let identity_names: Arc<[String]> = identities.keys().map(|&name| name.into()).collect();
        let (cameras, cameras_unknown) = self.camera_numbers();
        let parts = Part::ALL.map(|part| {
            let rows = self.rows.iter().zip(&cameras).filter(|(row, _)| row.part == part);
            let samples = rows.map(|(row, &camera)| Sample {
                name: &row.name,
                identity: identities[&*row.identity],
                camera,
                root,
            });
            Images::new(root, identity_names.clone(), samples)
        });
        Ok((parts, Report { cameras_unknown, ..self.report }))
    }

    /// Skipping must not hide a broken dataset: a part may lose 5% of its images, or up to three if that is within 25%.
    fn check_losses(&self, root: &Path) -> Result<(), DataError> {
        for ((part, tally), images) in Part::ALL.into_iter().zip(&self.lost).zip(self.met) {
            let lost = tally.count;
            if 4 * lost > images || (20 * lost > images && lost > 3) {
                let example = tally.examples.first().cloned().unwrap_or_default();
                return Err(DataError::TooManyLost { root: root.into(), part: part.name(), lost, images, example });
            }
        }
        Ok(())
    }

    /// The order of a list, and a line that it repeats, make no difference.
    fn sort_and_merge(&mut self, root: &Path) -> Result<(), DataError> {
        self.rows.sort_unstable_by(|a, b| (a.part, &a.name).cmp(&(b.part, &b.name)));
        let is_same_image = |a: &Row, b: &Row| a.part == b.part && a.name == b.name;
        if let Some([a, b]) = self.rows.array_windows().find(|[a, b]| is_same_image(a, b) && a.identity != b.identity) {
            let problem = format!("its list gives it two identities, {} and {}", a.identity, b.identity);
            return Err(DataError::damaged(Origin::whole(&root.join(&*a.name)), problem));
        }
        self.rows.dedup_by(|a, b| is_same_image(a, b));
        Ok(())
    }

    /// Each row's camera, and whether any was unknown. Named cameras follow the numbered, and unknown ones those.
    fn camera_numbers(&self) -> (Vec<u32>, bool) {
        let cameras = || self.rows.iter().map(|row| row.camera);
        let highest =
            cameras().filter_map(|camera| if let Camera::Numbered(n) = camera { Some(n) } else { None }).max();
        let named = numbered(cameras().filter_map(|camera| if let Camera::Named(n) = camera { Some(n) } else { None }));
        let first_named = u32::from(highest.unwrap_or(0)) + 1;
        let first_unknown = first_named + named.len() as u32;
        let number = |(camera, row)| match camera {
            Camera::Numbered(number) => u32::from(number),
            Camera::Named(name) => first_named + named[name],
            Camera::Unknown => first_unknown + row,
        };
        (cameras().zip(0u32..).map(number).collect(), cameras().any(|camera| camera == Camera::Unknown))
    }
}

fn numbered<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, u32> {
    names.collect::<BTreeSet<_>>().into_iter().zip(0..).collect()
}
