//! A sparse convolution's neighbour table.

use super::reversible::{Reverse, Reversible};

/// Output rows whose sums stay in a CPU's cache while all their taps are added.
pub const BLOCK: usize = 256;

/// The pairs of one block of output rows.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Where each tap's pairs end.
    ends: Vec<u32>,
    /// An input row, and an output row counted from the block's first.
    pairs: Vec<[u32; 2]>,
}

impl Block {
    pub fn from_taps(taps: &[Vec<[u32; 2]>]) -> Self {
        let mut end = 0;
        let ends = taps.iter().map(|pairs| {
            end += pairs.len() as u32;
            end
        });
        Self { ends: ends.collect(), pairs: taps.concat() }
    }

    #[inline(always)]
    pub fn tap(&self, tap: usize) -> &[[u32; 2]] {
        &self.pairs[tap.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[tap] as usize]
    }
}

/// No row is twice in the pairs of one tap, as an input or as an output.
#[derive(Debug)]
pub struct Table {
    pub inputs: usize,
    pub outputs: usize,
    pub taps: usize,
    pub blocks: Vec<Block>,
    #[cfg(feature = "cube")]
    pub on_gpu: std::sync::OnceLock<crate::cube::CubeTensor>,
}

impl Table {
    pub fn new([inputs, outputs]: [usize; 2], taps: usize, blocks: Vec<Block>) -> Self {
        assert_eq!(blocks.len(), outputs.div_ceil(BLOCK));
        Self {
            inputs,
            outputs,
            taps,
            blocks,
            #[cfg(feature = "cube")]
            on_gpu: Default::default(),
        }
    }

    /// From each tap with its input and output row, in any order. `triples` is gone through twice.
    pub fn sorted<I: Iterator<Item = [u32; 3]>>(sides: [usize; 2], taps: usize, triples: impl Fn() -> I) -> Self {
        let mut blocks = vec![Block { ends: vec![0; taps], pairs: Vec::new() }; sides[1].div_ceil(BLOCK)];
        triples().for_each(|[tap, _, output]| blocks[output as usize / BLOCK].ends[tap as usize] += 1);
        // Each count becomes its tap's start, which moves on to its end as the pairs are placed.
        for Block { ends, pairs } in &mut blocks {
            let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            *pairs = vec![[0; 2]; total as usize];
        }
        triples().for_each(|[tap, input, output]| {
            let Block { ends, pairs } = &mut blocks[output as usize / BLOCK];
            pairs[ends[tap as usize] as usize] = [input, output % BLOCK as u32];
            ends[tap as usize] += 1;
        });
        Self::new(sides, taps, blocks)
    }

    /// The input and output rows that meet through `tap`.
    pub fn pairs(&self, tap: usize) -> impl Iterator<Item = [u32; 2]> {
        let firsts = (0..).step_by(BLOCK).zip(&self.blocks);
        firsts
            .flat_map(move |(first, block)| block.tap(tap).iter().map(move |[input, output]| [*input, first + output]))
    }
}

impl Reverse for Table {
    fn reverse(&self) -> Self {
        let swapped = |tap| self.pairs(tap).map(move |[input, output]| [tap as u32, output, input]);
        Self::sorted([self.outputs, self.inputs], self.taps, || (0..self.taps).flat_map(swapped))
    }
}

/// Which input row feeds which output row through which tap. One serves all layers of a resolution, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Links {
    table: Reversible<Table>,
    taps: usize,
    /// A submanifold table is its own reverse, with the taps in the opposite order.
    is_symmetric: bool,
    is_mirrored: bool,
}

impl Links {
    pub(super) fn new(table: Table, is_symmetric: bool) -> Self {
        Self { taps: table.taps, table: Reversible::new(table), is_symmetric, is_mirrored: false }
    }

    /// From the one input row and tap of each output, if it has any. No two outputs may have both the same.
    pub fn single(inputs: usize, taps: usize, outputs: &[Option<(u32, usize)>]) -> Self {
        assert!(
            outputs.iter().flatten().all(|(input, tap)| (*input as usize) < inputs && *tap < taps),
            "a link leads nowhere"
        );
        let triples =
            || (0..).zip(outputs).filter_map(|(output, link)| link.map(|(input, tap)| [tap as u32, input, output]));
        Self::new(Table::sorted([inputs, outputs.len()], taps, triples), false)
    }

    /// The same links from the outputs back to the inputs, as an inverse convolution takes them.
    pub fn reversed(&self) -> Self {
        match self.is_symmetric {
            true => Self { is_mirrored: !self.is_mirrored, ..self.clone() },
            false => Self { table: self.table.reversed(), ..*self },
        }
    }

    /// Builds now what a backward pass or an inverse convolution would build in the step.
    pub fn prepared(self) -> Self {
        self.reversed().table();
        self
    }

    /// The rows that it takes.
    pub fn inputs(&self) -> usize {
        self.table.sides(|table| [table.inputs, table.outputs])[0]
    }

    /// The rows that it gives.
    pub fn outputs(&self) -> usize {
        self.table.sides(|table| [table.inputs, table.outputs])[1]
    }

    /// The pairs of rows that meet. A convolution costs this many products of a row and a tap.
    pub fn count(&self) -> usize {
        self.table().blocks.iter().map(|block| block.pairs.len()).sum()
    }

    pub(crate) fn table(&self) -> &Table {
        self.table.get()
    }

    /// The table's tap for a kernel's, or the other way round.
    #[inline(always)]
    pub(crate) fn tap(&self, tap: usize) -> usize {
        if self.is_mirrored { self.taps - 1 - tap } else { tap }
    }

    pub(super) fn assert_fits(&self, input: [usize; 2], [_, taps, channels]: [usize; 3]) {
        assert_eq!(input, [self.inputs(), channels], "a sparse convolution's input differs from its links or weights");
        assert_eq!(taps, self.taps, "a sparse convolution's weights and links differ in taps");
    }
}
