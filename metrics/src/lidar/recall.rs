//! The share of true boxes that the best few detections find. It shows learning long before average precision does.

use surefoot_data::lidar::{Detection, Object};

const BEST_DETECTIONS: usize = 20;
const BAR: f64 = 0.5;

#[derive(Clone, Debug, Default)]
pub struct Recall {
    found: usize,
    truths: usize,
}

impl Recall {
    pub fn add(&mut self, truth: &[Object], mut detections: Vec<Detection>) {
        detections.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut free = truth.to_vec();
        for found in detections.iter().take(BEST_DETECTIONS.max(truth.len())) {
            let of_its_class = free.iter().enumerate().filter(|(_, object)| object.class == found.class);
            let overlaps = of_its_class.map(|(place, object)| (place, object.cuboid.iou(&found.cuboid)));
            if let Some((place, _)) = overlaps.filter(|(_, iou)| *iou >= BAR).max_by(|a, b| a.1.total_cmp(&b.1)) {
                free.swap_remove(place);
            }
        }
        self.found += truth.len() - free.len();
        self.truths += truth.len();
    }

    pub fn share(&self) -> f64 {
        self.found as f64 / self.truths.max(1) as f64
    }
}
