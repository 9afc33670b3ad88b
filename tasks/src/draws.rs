//! Epochs of shuffled samples from weighted sources.

use rand::RngExt;
use rand::seq::SliceRandom;
use surefoot_data::random::{self, Random};
use surefoot_train::{Epoch, SampleId};

/// An item, and the key of its sample's random numbers.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub id: SampleId,
    key: u64,
}

impl Draw {
    pub fn random(self) -> Random {
        random::keyed(&[self.key])
    }
}

/// The training sources of a job, which come first among all its sources.
#[derive(Clone, Debug, Default)]
pub struct Draws {
    /// Each source's items, and its draws in an epoch.
    sources: Vec<[usize; 2]>,
}

impl Draws {
    /// Adds a source of at least one item, which an epoch passes over `weight` times.
    pub fn add(&mut self, items: usize, weight: Option<f64>) {
        self.sources.push([items, ((items as f64 * weight.unwrap_or(1.0)).round() as usize).max(1)]);
    }

    pub fn sources(&self) -> usize {
        self.sources.len()
    }

    pub fn batches(&self, batch: usize) -> usize {
        self.sources.iter().map(|[_, draws]| draws).sum::<usize>().div_ceil(batch)
    }

    /// Whole batches. The last is filled up from the epoch's first draws, with other random numbers.
    pub fn plan(&self, epoch: Epoch, batch: usize) -> Vec<Vec<Draw>> {
        let (mut random, mut ids) = (random::keyed(&[epoch.seed, epoch.index]), Vec::new());
        for (source, [items, draws]) in self.sources.iter().enumerate() {
            let mut order = Vec::from_iter(0..*items);
            order.shuffle(&mut random);
            ids.extend(order.into_iter().cycle().take(*draws).map(|index| SampleId { source, index }));
        }
        ids.shuffle(&mut random);
        let mut draws = ids.into_iter().cycle().map(|id| Draw { id, key: random.random() });
        (0..self.batches(batch)).map(|_| draws.by_ref().take(batch).collect()).collect()
    }

    /// Another item of the same source, so that the sources keep their weights.
    pub fn replace(&self, draw: &Draw, attempt: usize) -> Draw {
        let mut random = random::keyed(&[draw.key, attempt as u64]);
        Draw {
            id: SampleId { index: random.random_range(0..self.sources[draw.id.source][0]), ..draw.id },
            key: random.random(),
        }
    }
}
