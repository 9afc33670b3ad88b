//! What a model says about the points of a scene.

use super::NO_INSTANCE;

/// One predicted object.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Instance {
    /// A place in the dataset's classes.
    pub class: u16,
    /// Higher is surer.
    pub confidence: f32,
    /// Rows of the cloud, ascending.
    pub points: Vec<u32>,
}

/// The prediction for one cloud.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Segmentation {
    /// The class of each point.
    pub classes: Vec<u16>,
    /// The objects, which may share points.
    pub instances: Vec<Instance>,
}

impl Segmentation {
    /// For each point, the place of the most confident instance that has it, or [`NO_INSTANCE`].
    ///
    /// Only instances of at least `min_confidence` take part, and ties go to the earlier one.
    pub fn painted(&self, min_confidence: f32) -> Vec<u32> {
        let mut order: Vec<(u32, &Instance)> =
            (0..).zip(&self.instances).filter(|(_, instance)| instance.confidence >= min_confidence).collect();
        order.sort_by(|(_, a), (_, b)| b.confidence.total_cmp(&a.confidence));
        let mut owners = vec![NO_INSTANCE; self.classes.len()];
        for (place, instance) in order.into_iter().rev() {
            for row in &instance.points {
                if let Some(owner) = owners.get_mut(*row as usize) {
                    *owner = place;
                }
            }
        }
        owners
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_confident_instance_wins_a_point_and_the_earlier_one_a_tie() {
        let masks = [(0.5, vec![0, 1, 2]), (0.9, vec![2, 3]), (0.5, vec![1, 4]), (0.1, vec![5]), (f32::NAN, vec![0])];
        let instances = masks.map(|(confidence, points)| Instance { class: 0, confidence, points }).into();
        let segmentation = Segmentation { classes: vec![0; 7], instances };
        assert_eq!(segmentation.painted(0.5), [0, 0, 1, 1, 2, NO_INSTANCE, NO_INSTANCE]);
        assert_eq!(segmentation.painted(0.0)[5], 3);
    }
}
