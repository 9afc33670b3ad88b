//! How many points are given the right class.

/// The labelled points of one class so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub truths: u64,
    pub right: u64,
    predicted: u64,
}

/// Adds a scene to the tally of each class. Points beyond the end of `predicted` are wrong.
pub(super) fn add(tallies: &mut [Tally], truth: &[u16], predicted: &[u16]) {
    for (row, class) in truth.iter().enumerate() {
        let Some(tally) = tallies.get_mut(usize::from(*class)) else { continue };
        let guess = predicted.get(row);
        tally.truths += 1;
        tally.right += u64::from(guess == Some(class));
        if let Some(tally) = guess.and_then(|guess| tallies.get_mut(usize::from(*guess))) {
            tally.predicted += 1;
        }
    }
}

impl Tally {
    /// `None` for a class that is not in the truth.
    pub fn iou(&self) -> Option<f64> {
        (self.truths > 0).then(|| self.right as f64 / (self.truths + self.predicted - self.right) as f64)
    }
}
