//! Which images are queries, and which of those can be scored.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Images, Sample};
use crate::error::DataError;

/// How images are divided into queries and gallery where the dataset does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// A person's images from the first camera that saw them are queries, and the others are the gallery: on VIPeR,
    /// `cam_a` against `cam_b`. People seen by one camera only stay in the gallery.
    #[default]
    FirstCamera,
    /// The same with the last camera: `cam_b` against `cam_a`.
    LastCamera,
    /// Every image is both a query and in the gallery, as in open-reid.
    EveryImage,
}

impl Protocol {
    /// The queries and the gallery.
    pub(super) fn divide(self, images: &Images) -> (Images, Images) {
        if self == Self::EveryImage {
            return (images.clone(), images.clone());
        }
        let ranges = camera_ranges(images);
        let is_query = |sample: &Sample| {
            let (first, last) = ranges[&sample.identity];
            first != last && sample.camera == if self == Self::FirstCamera { first } else { last }
        };
        (images.filtered(is_query), images.filtered(|sample| !is_query(sample)))
    }
}

/// For each identity, the lowest and highest camera that saw it.
fn camera_ranges(images: &Images) -> HashMap<u32, (u32, u32)> {
    let mut ranges = HashMap::new();
    for (&identity, &camera) in images.identities().iter().zip(images.cameras()) {
        let (first, last) = ranges.entry(identity).or_insert((camera, camera));
        (*first, *last) = (camera.min(*first), camera.max(*last));
    }
    ranges
}

/// The number of queries that have a true match: a gallery image of the same identity from another camera.
///
/// It is an error, with its cause, if there is none, or if the gallery shows one identity and so cannot be ranked
/// wrongly. Both lists must come from one [`Splits`](super::Splits).
pub fn count_queries(query: &Images, gallery: &Images) -> Result<usize, DataError> {
    let ranges = camera_ranges(gallery);
    let has_match = |q: &Sample| ranges.get(&q.identity).is_some_and(|&range| range != (q.camera, q.camera));
    let counted = query.iter().filter(has_match).count();
    let mut cameras = query.cameras().iter().chain(gallery.cameras());
    let cause = match cameras.next() {
        _ if counted > 0 && ranges.len() > 1 => return Ok(counted),
        _ if gallery.is_empty() => "the gallery is empty; add images of the people to find",
        _ if counted > 0 || query.is_empty() && ranges.len() == 1 => {
            "the gallery shows one identity, so any ranking is right; evaluate on two people or more"
        }
        Some(first) if cameras.all(|camera| camera == first) => {
            "all images come from one camera; add another camera's, or take the camera out of the names and folders \
             so that each image counts as its own"
        }
        _ if !query.is_empty() && !query.identities().iter().any(|identity| ranges.contains_key(identity)) => {
            "the queries and the gallery have no identity in common; give a person the same name in both"
        }
        _ => "each person is seen by one camera only, or has one image; add images of the same people from another",
    };
    Err(DataError::NoCountableQuery(cause.into()))
}
