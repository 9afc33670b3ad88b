//! Mends or drops faulty boxes.

use std::collections::HashSet;

use super::draft::{DraftImage, Label};
use super::{Finding, Origin, Report};
use crate::{Object, Rect};

/// An overshoot of up to this many pixels comes from rounded decimals. It is clipped but not reported.
const ROUNDING: f32 = 0.01;

/// The objects of one image after repair.
pub(super) struct Mended {
    pub objects: Vec<Object>,
    /// How many labels the image had.
    pub labels: usize,
    /// How many of them were beyond repair.
    pub dropped: usize,
    pub first_dropped: Option<Box<Origin>>,
}

/// Takes the labels out of `image`, and reports every repair.
pub(super) fn mend(image: &mut DraftImage, report: &mut Report) -> Mended {
    let labels = std::mem::take(&mut image.labels);
    let mut mended =
        Mended { objects: Vec::with_capacity(labels.len()), labels: labels.len(), dropped: 0, first_dropped: None };
    let mut seen = HashSet::with_capacity(labels.len());
    let (width, height) = image.frame.bounds();
    report.labels += labels.len();
    for label in labels {
        let origin = || Origin::at(image.label_file.as_deref().unwrap_or(&image.path), label.position);
        let ordered = label.rect.ordered();
        let rect = ordered.clipped(width, height);
        if let Some(fault) = fatal_fault(&label.rect, &rect) {
            report.add(fault, origin);
            mended.dropped += 1;
            mended.first_dropped.get_or_insert_with(|| Box::new(origin()));
            continue;
        }
        if !seen.insert((edges(&ordered).map(f32::to_bits), label.class, label.crowd)) {
            report.add(Finding::Duplicate, origin);
            continue;
        }
        if ordered != label.rect {
            report.add(Finding::Reordered, origin);
        }
        if edges(&ordered).into_iter().zip(edges(&rect)).any(|(before, after)| (before - after).abs() > ROUNDING) {
            report.add(Finding::Clipped, origin);
        }
        let Label { class, area, crowd, difficult, .. } = label;
        mended.objects.push(Object { rect, class, area: area.unwrap_or(rect.area()), crowd, difficult });
    }
    mended
}

fn fatal_fault(written: &Rect, clipped: &Rect) -> Option<Finding> {
    if !written.is_finite() || !clipped.area().is_finite() {
        Some(Finding::NonFinite)
    } else if written.ordered().area() == 0.0 {
        Some(Finding::NoArea)
    } else if clipped.area() == 0.0 {
        Some(Finding::Outside)
    } else {
        None
    }
}

fn edges(rect: &Rect) -> [f32; 4] {
    [rect.x1, rect.y1, rect.x2, rect.y2]
}
