//! Numbering the instances that files identify.

use std::collections::HashMap;

use crate::error::DataError;
use crate::segment::{NO_INSTANCE, PointLabels};

/// A point's class, and the class and id of its instance if it has one.
pub(super) type Label = (u16, Option<(u16, i64)>);

/// The labels of these points, with instances numbered as they first appear.
pub(super) fn labels(points: impl Iterator<Item = Result<Label, DataError>>) -> Result<PointLabels, DataError> {
    let mut labels = PointLabels::default();
    let mut numbers = HashMap::new();
    // Neighbours in a file mostly share their instance, which saves the look-up.
    let mut last = (None, NO_INSTANCE);
    for point in points {
        let (class, instance) = point?;
        if instance != last.0 {
            let number = instance.map_or(NO_INSTANCE, |(class, id)| {
                *numbers.entry((class, id)).or_insert_with(|| {
                    labels.instance_classes.push(class);
                    labels.instance_classes.len() as u32 - 1
                })
            });
            last = (instance, number);
        }
        labels.classes.push(class);
        labels.instances.push(last.1);
    }
    Ok(labels)
}
