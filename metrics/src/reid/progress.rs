//! Tells the caller how far the work is, and lets it cancel.

use std::ops::ControlFlow;

use crate::MetricError;

/// How far one call has come, counted in distances.
///
/// The callback that receives it runs on the calling thread, once before any distance and then after each block.
/// Returning [`ControlFlow::Break`] ends the call with [`MetricError::Cancelled`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The distances computed so far.
    pub done: u64,
    /// The distances that the call computes in all.
    pub total: u64,
}

pub(super) struct Reporter<'a> {
    progress: Progress,
    callback: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
}

impl<'a> Reporter<'a> {
    pub(super) fn start(
        total: u64,
        callback: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Self, MetricError> {
        let mut reporter = Self { progress: Progress { done: 0, total }, callback };
        reporter.advance(0)?;
        Ok(reporter)
    }

    pub(super) fn advance(&mut self, distances: usize) -> Result<(), MetricError> {
        self.progress.done += distances as u64;
        (self.callback)(self.progress).continue_value().ok_or(MetricError::Cancelled)
    }
}
