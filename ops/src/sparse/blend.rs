//! Which rows are summed or compared.

use std::ops::Range;
use std::sync::Arc;

use super::reversible::{Reverse, Reversible};

/// Runs of rows that follow each other from row 0. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segments {
    /// Where each run starts, and then where the last ends.
    pub(crate) bounds: Arc<[u32]>,
}

impl Segments {
    /// Runs of these lengths.
    pub fn of_lengths(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut end = 0;
        let ends = [0].into_iter().chain(lengths).map(|length| {
            end += length;
            u32::try_from(end).expect("rows are counted in 32 bits")
        });
        Self { bounds: ends.collect() }
    }

    /// The number of runs.
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The rows in all of them.
    pub fn rows(&self) -> usize {
        self.bounds[self.count()] as usize
    }

    /// The rows of one run.
    #[inline(always)]
    pub fn get(&self, segment: usize) -> Range<usize> {
        self.bounds[segment] as usize..self.bounds[segment + 1] as usize
    }

    /// The rows of each run.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        (0..self.count()).map(|segment| self.get(segment))
    }
}

/// A sparse matrix, row by row.
#[derive(Debug)]
pub struct Matrix {
    pub inputs: usize,
    pub outputs: Segments,
    /// Each is below `inputs`.
    pub sources: Vec<u32>,
    pub weights: Vec<f32>,
    #[cfg(feature = "cube")]
    pub on_gpu: std::sync::OnceLock<[crate::cube::CubeTensor; 3]>,
}

impl Matrix {
    fn new(inputs: usize, outputs: Segments, sources: Vec<u32>, weights: Vec<f32>) -> Self {
        Self {
            inputs,
            outputs,
            sources,
            weights,
            #[cfg(feature = "cube")]
            on_gpu: Default::default(),
        }
    }
}

impl Reverse for Matrix {
    fn reverse(&self) -> Self {
        let mut counts = vec![0; self.inputs];
        self.sources.iter().for_each(|source| counts[*source as usize] += 1);
        let outputs = Segments::of_lengths(counts);
        let (mut sources, mut weights) = (vec![0; self.sources.len()], vec![0.0; self.sources.len()]);
        let mut next = outputs.bounds.to_vec();
        for (output, terms) in (0..).zip(self.outputs.iter()) {
            for term in terms {
                let place = &mut next[self.sources[term] as usize];
                (sources[*place as usize], weights[*place as usize]) = (output, self.weights[term]);
                *place += 1;
            }
        }
        Self::new(self.outputs.count(), outputs, sources, weights)
    }
}

/// For each output row, the input rows that it is a weighted sum of. Clones are cheap.
///
/// Its gradient is the reversed blend, so neither needs atomic sums, and both give the same result at every run.
#[derive(Clone, Debug)]
pub struct Blend {
    matrix: Reversible<Matrix>,
    pub(crate) repeats: usize,
}

impl Blend {
    /// From the terms of each output: one of the `inputs` rows, and its weight. An output without terms is zero.
    pub fn new<T: IntoIterator<Item = (u32, f32)>>(inputs: usize, outputs: impl IntoIterator<Item = T>) -> Self {
        let mut terms: (Vec<u32>, Vec<f32>) = Default::default();
        let outputs = Segments::of_lengths(outputs.into_iter().map(|own| {
            let before = terms.0.len();
            terms.extend(own);
            terms.0.len() - before
        }));
        let (sources, weights) = terms;
        assert!(sources.iter().all(|source| (*source as usize) < inputs), "a blend takes a row that is not there");
        Self { matrix: Reversible::new(Matrix::new(inputs, outputs, sources, weights)), repeats: 1 }
    }

    /// Copies of these `rows`.
    pub fn gather(inputs: usize, rows: impl IntoIterator<Item = u32>) -> Self {
        Self::new(inputs, rows.into_iter().map(|row| [(row, 1.0)]))
    }

    /// The mean of each of these `groups` of rows.
    pub fn means<G: ExactSizeIterator<Item = u32>>(inputs: usize, groups: impl IntoIterator<Item = G>) -> Self {
        let shared = |rows: G| {
            let share = 1.0 / rows.len() as f32;
            rows.map(move |row| (row, share))
        };
        Self::new(inputs, groups.into_iter().map(shared))
    }

    /// The transposed blend. That of a gather puts rows back, adds those that meet, and leaves the rest zero.
    pub fn reversed(&self) -> Self {
        Self { matrix: self.matrix.reversed(), ..*self }
    }

    /// The same blend of each of this many runs of rows, as along one axis of a batch of maps.
    pub fn repeated(self, count: usize) -> Self {
        Self { repeats: self.repeats * count, ..self }
    }

    /// Builds now what a backward pass would build in the step.
    pub fn prepared(self) -> Self {
        self.reversed().matrix();
        self.matrix();
        self
    }

    /// The rows that it takes.
    pub fn inputs(&self) -> usize {
        self.sides()[0]
    }

    /// The rows that it gives.
    pub fn outputs(&self) -> usize {
        self.sides()[1]
    }

    fn sides(&self) -> [usize; 2] {
        self.matrix.sides(|matrix| [matrix.inputs, matrix.outputs.count()]).map(|rows| rows * self.repeats)
    }

    pub(crate) fn matrix(&self) -> &Matrix {
        self.matrix.get()
    }
}
