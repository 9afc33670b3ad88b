//! What the points of a scene are.

use serde::{Deserialize, Serialize};

/// The class of a point that is neither trained on nor scored.
pub const IGNORED: u16 = u16::MAX;
/// The instance of a point that belongs to none.
pub const NO_INSTANCE: u32 = u32::MAX;

/// How a class's points make instances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Objects, which are told apart.
    #[default]
    Objects,
    /// All of a scene's points are predicted as one instance, like S3DIS's floor.
    Whole,
    /// No instances, like ScanNet's walls.
    Background,
}

/// A kind of point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    /// Its name.
    pub name: String,
    /// How its points make instances.
    pub role: Role,
}

/// The truth for each point of a cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PointLabels {
    /// A place in the dataset's classes, or [`IGNORED`].
    pub classes: Vec<u16>,
    /// A place in `instance_classes`, or [`NO_INSTANCE`]. Every instance has a point.
    pub instances: Vec<u32>,
    /// The class of each instance. It is [`IGNORED`] for one that can match no prediction, and never a background.
    pub instance_classes: Vec<u16>,
}

impl PointLabels {
    /// The labels of the points at `rows`. Instances that have none of them go, and the others keep their order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let mut instances: Vec<u32> = rows.iter().map(|row| self.instances[*row as usize]).collect();
        let mut numbers = vec![NO_INSTANCE; self.instance_classes.len()];
        instances.iter().filter(|old| **old != NO_INSTANCE).for_each(|old| numbers[*old as usize] = 0);
        let mut instance_classes = Vec::new();
        for (number, class) in numbers.iter_mut().zip(&self.instance_classes).filter(|(number, _)| **number == 0) {
            *number = instance_classes.len() as u32;
            instance_classes.push(*class);
        }
        instances.iter_mut().filter(|old| **old != NO_INSTANCE).for_each(|old| *old = numbers[*old as usize]);
        Self { classes: rows.iter().map(|row| self.classes[*row as usize]).collect(), instances, instance_classes }
    }

    /// The number of points of each instance.
    pub fn instance_sizes(&self) -> Vec<u32> {
        let mut sizes = vec![0; self.instance_classes.len()];
        self.instances.iter().filter(|instance| **instance != NO_INSTANCE).for_each(|at| sizes[*at as usize] += 1);
        sizes
    }
}
