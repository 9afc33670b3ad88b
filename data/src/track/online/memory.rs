//! Which samples a learner keeps, and how much each counts.

/// The weight that protected samples keep together.
const PROTECTED_SHARE: f32 = 0.25;

/// The weights of a learner's slots. Newer samples weigh more, and the lightest gives way.
#[derive(Clone, Debug)]
pub struct Memory {
    weights: Vec<f32>,
    capacity: usize,
    protected: usize,
    newest: Option<usize>,
}

impl Memory {
    /// A memory with `first` samples, any of which may be replaced.
    pub fn new(first: usize, capacity: usize) -> Self {
        Self { weights: vec![1.0 / first as f32; first], capacity, protected: 0, newest: None }
    }

    /// A memory with `first` samples that are never replaced. They must leave a slot free.
    pub fn protecting(first: usize, capacity: usize) -> Self {
        Self { protected: first, ..Self::new(first, capacity) }
    }

    /// One weight for each slot in use.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// Makes room for a sample, and gives its slot.
    pub fn insert(&mut self, rate: f32) -> usize {
        let weight = self.newest.map_or(rate * (1.0 - rate), |newest| self.weights[newest] / (1.0 - rate));
        if self.weights.len() < self.capacity {
            self.weights.push(f32::NEG_INFINITY);
        }
        let lighter = |&a: &usize, &b: &usize| self.weights[a].total_cmp(&self.weights[b]);
        let slot = (self.protected..self.weights.len()).min_by(lighter).unwrap_or_default();
        self.weights[slot] = weight;
        self.newest = Some(slot);

        let total: f32 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
        let (first, others) = self.weights.split_at_mut(self.protected);
        if !first.is_empty() && first.iter().sum::<f32>() < PROTECTED_SHARE {
            let total = PROTECTED_SHARE + others.iter().sum::<f32>();
            others.iter_mut().for_each(|weight| *weight /= total);
            first.fill(PROTECTED_SHARE / self.protected as f32);
        }
        slot
    }
}
