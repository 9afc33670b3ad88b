//! Precision against recall for a ranked list, and the ways to average it.

/// What one prediction counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Right,
    Wrong,
    /// Counts neither way.
    Ignored,
}

/// The non-increasing envelope of precision against recall.
pub(crate) struct PrecisionCurve {
    /// Entry `k` is the best precision with more than `k` truths found. Precision peaks only at right predictions,
    /// so the wrong ones need no entry.
    envelope: Vec<f64>,
    truths: usize,
}

impl PrecisionCurve {
    /// The curve of `ranked` predictions, best first. `None` without truths, when recall is undefined.
    pub(crate) fn new(ranked: impl Iterator<Item = Verdict>, truths: usize) -> Option<Self> {
        if truths == 0 {
            return None;
        }
        let mut envelope = Vec::new();
        let mut counted = 0_usize;
        for verdict in ranked {
            counted += usize::from(verdict != Verdict::Ignored);
            if verdict == Verdict::Right {
                envelope.push((envelope.len() + 1) as f64 / counted as f64);
            }
        }
        let mut best = 0.0;
        for precision in envelope.iter_mut().rev() {
            best = precision.max(best);
            *precision = best;
        }
        Some(Self { envelope, truths })
    }

    /// The area under the envelope.
    pub(crate) fn area(&self) -> f64 {
        // `sum` gives -0.0 for an empty list, which would print as "-0".
        self.envelope.iter().fold(0.0, |total, precision| total + precision) / self.truths as f64
    }

    /// The mean of the envelope at the ascending `recalls`, with 0 for those never reached.
    pub(crate) fn mean_at(&self, recalls: &[f64]) -> f64 {
        self.at(recalls).fold(0.0, |total, precision| total + precision) / recalls.len() as f64
    }

    /// The envelope at each of the ascending `recalls`.
    pub(crate) fn at(&self, recalls: &[f64]) -> impl Iterator<Item = f64> {
        let mut found = 1;
        recalls.iter().map(move |recall| {
            while found <= self.envelope.len() && (found as f64 / self.truths as f64) < *recall {
                found += 1;
            }
            self.envelope.get(found - 1).copied().unwrap_or(0.0)
        })
    }
}

/// The mean of the figures that are defined, if any is.
pub(crate) fn mean_of_defined(figures: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let (total, count) = figures.into_iter().flatten().fold((0.0, 0_usize), |(total, count), x| (total + x, count + 1));
    (count > 0).then(|| total / count as f64)
}
