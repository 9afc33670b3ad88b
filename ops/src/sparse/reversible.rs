//! A relation between rows, with its reverse, which a gradient needs.

use std::sync::{Arc, OnceLock};

pub trait Reverse {
    fn reverse(&self) -> Self;
}

/// Clones share both directions, and the second is made once, when it is first used.
#[derive(Debug)]
pub struct Reversible<T> {
    both: Arc<(T, OnceLock<T>)>,
    is_reversed: bool,
}

impl<T> Clone for Reversible<T> {
    fn clone(&self) -> Self {
        Self { both: self.both.clone(), is_reversed: self.is_reversed }
    }
}

impl<T: Reverse> Reversible<T> {
    pub fn new(forward: T) -> Self {
        Self { both: Arc::new((forward, OnceLock::new())), is_reversed: false }
    }

    pub fn reversed(&self) -> Self {
        Self { both: self.both.clone(), is_reversed: !self.is_reversed }
    }

    pub fn get(&self) -> &T {
        let (forward, backward) = &*self.both;
        if self.is_reversed { backward.get_or_init(|| forward.reverse()) } else { forward }
    }

    /// The numbers of inputs and outputs, from those of the direction that is always there.
    pub fn sides(&self, of: impl FnOnce(&T) -> [usize; 2]) -> [usize; 2] {
        let [inputs, outputs] = of(&self.both.0);
        if self.is_reversed { [outputs, inputs] } else { [inputs, outputs] }
    }
}
