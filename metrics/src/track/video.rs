//! Scoring the masks of one video, a frame at a time.

use surefoot_data::track::Mask;
use surefoot_data::{Rect, Size};

use super::boundary::{boundaries, f_measure};

/// The figures of one video so far. No mask is kept.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Video {
    pub(super) objects: Vec<Vec<Frame>>,
    pub(super) size: Size,
    pub(super) problem: Option<String>,
}

/// One object in one frame, from the first that shows it on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Frame {
    pub j: f64,
    pub f: f64,
    /// The true and the predicted tight box.
    pub boxes: (Option<Rect>, Option<Rect>),
}

impl Video {
    pub(super) fn new(objects: usize) -> Self {
        Self {
            objects: vec![Vec::new(); objects.min(usize::from(Mask::VOID) - 1)],
            size: Size::new(0, 0),
            problem: None,
        }
    }

    /// Adds the next labelled frame. The first and the last must be added too, though they do not count.
    pub fn add(&mut self, truth: &Mask, predicted: &Mask) {
        let objects = self.objects.len();
        if truth.size != predicted.size {
            self.problem.get_or_insert(format!("a true mask is {} but its prediction {}", truth.size, predicted.size));
            return;
        }
        if predicted.objects() > objects {
            self.problem
                .get_or_insert(format!("it has {objects} objects, but id {} is predicted", predicted.objects()));
            return;
        }
        self.size = truth.size;
        let (mut shared, mut either) = ([0u64; 256], [0u64; 256]);
        for (&a, &b) in truth.ids.iter().zip(&predicted.ids).filter(|&(a, b)| a | b != 0) {
            either[usize::from(a)] += 1;
            let counts = if a == b { &mut shared } else { &mut either };
            counts[usize::from(b)] += 1;
        }
        let [true_edges, predicted_edges] = [truth, predicted].map(|mask| boundaries(mask, objects));
        for (object, frames) in self.objects.iter_mut().enumerate() {
            let id = object + 1;
            let boxes = (truth.tight_box(id as u8), predicted.tight_box(id as u8));
            if boxes.0.is_some() || !frames.is_empty() {
                let j = if either[id] == 0 { 1.0 } else { shared[id] as f64 / either[id] as f64 };
                frames.push(Frame {
                    j,
                    f: f_measure(&true_edges[object], &predicted_edges[object], truth.size),
                    boxes,
                });
            }
        }
    }
}
