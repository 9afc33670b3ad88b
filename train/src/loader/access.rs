//! Reading that cannot take the run down with it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::lock;
use crate::SampleId;
use crate::error::panic_text;

/// Why a draw gave no sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    /// An item cannot be used. It counts against the limits on lost samples.
    Lost {
        /// The item.
        id: SampleId,
        /// What is wrong with it.
        reason: String,
    },
    /// Nothing is wrong with the data, but this draw came out empty, as a crop may.
    Unlucky,
}

impl Skip {
    /// What to tell the user.
    pub fn into_reason(self) -> String {
        match self {
            Self::Lost { reason, .. } => reason,
            Self::Unlucky => "nothing was left of it".into(),
        }
    }
}

/// Items that are not tried again, as when a read never returned, and the reason to give for them.
pub(super) type Quarantine = Arc<Mutex<BTreeMap<SampleId, String>>>;

/// What a worker is reading. `turn` changes whenever that does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Reading {
    pub id: Option<SampleId>,
    turn: u64,
}

/// A worker's way to its files. It knows which one is being read, and so which to blame for an error, a panic or a hang.
#[derive(Default)]
pub struct Access {
    reading: Mutex<Reading>,
    quarantine: Quarantine,
    dismissed: AtomicBool,
}

impl Access {
    pub(super) fn new(quarantine: Quarantine) -> Self {
        Self { quarantine, ..Self::default() }
    }

    /// Runs `read` for the item `id`. If it fails, panics or misses the deadline, the item is lost.
    pub fn read<T, E: Display>(&self, id: SampleId, read: impl FnOnce() -> Result<T, E>) -> Result<T, Skip> {
        self.attempt(id, || read().map_err(|cause| Skip::Lost { id, reason: cause.to_string() }))
    }

    pub(super) fn attempt<T>(&self, id: SampleId, work: impl FnOnce() -> Result<T, Skip>) -> Result<T, Skip> {
        if self.is_dismissed() {
            // Nobody will take the result, so the rest of the job should end quickly.
            return Err(Skip::Unlucky);
        }
        if let Some(reason) = lock(&self.quarantine).get(&id) {
            return Err(Skip::Lost { id, reason: reason.clone() });
        }
        let outer = self.turn_to(Some(id));
        let result = catch_unwind(AssertUnwindSafe(work));
        self.turn_to(outer);
        result.unwrap_or_else(|panic| Err(Skip::Lost { id, reason: panic_text(&*panic) }))
    }

    fn turn_to(&self, id: Option<SampleId>) -> Option<SampleId> {
        let mut reading = lock(&self.reading);
        reading.turn += 1;
        std::mem::replace(&mut reading.id, id)
    }

    pub(super) fn reading(&self) -> Reading {
        *lock(&self.reading)
    }

    pub(super) fn dismiss(&self) {
        self.dismissed.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_dismissed(&self) -> bool {
        self.dismissed.load(Ordering::Relaxed)
    }
}
