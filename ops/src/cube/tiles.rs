//! How the threads of a launch share a matrix of rows and channels, and sums down its columns.
//!
//! A block takes a run of rows and up to 32 columns of vectors. A thread stays in one column, so whatever belongs to a
//! channel stays in its registers. Sums are taken in a fixed order, so a result does not vary from run to run.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::{CubeTensor, THREADS, arg, block, empty, grid};

/// Rows that a thread loads before it uses any, to keep the memory busy.
pub const AHEAD: usize = 4;
/// Enough blocks to fill a large GPU a few times over, and few enough that their partial sums cost nothing.
const MAX_BLOCKS: usize = 1584;

#[derive(Clone, Copy, CubeLaunch, CubeType)]
pub struct Tiles {
    pub rows: usize,
    /// Vectors in a row.
    pub width: usize,
    /// A block's columns.
    pub columns: usize,
    /// A block's rows.
    pub run: usize,
    /// Runs in the matrix.
    pub runs: usize,
}

impl Tiles {
    pub fn cover(rows: usize, width: usize) -> Self {
        let columns = width.clamp(1, 32);
        let pass = AHEAD * (THREADS / columns);
        let most_runs = (MAX_BLOCKS / width.div_ceil(columns).max(1)).max(1);
        let run = rows.div_ceil(most_runs).max(2 * pass).next_multiple_of(pass);
        Self { rows, width, columns, run, runs: rows.div_ceil(run) }
    }

    pub fn grid(self) -> CubeCount {
        grid(self.runs * self.width.div_ceil(self.columns))
    }

    pub fn arg(self) -> TilesLaunch {
        TilesLaunch::new(self.rows, self.width, self.columns, self.run, self.runs)
    }
}

/// A thread's share: rows `first`, `first + step` and so on below `end`, in one column.
#[derive(CubeType)]
pub struct Share {
    pub column: usize,
    pub first: usize,
    pub end: usize,
    pub step: usize,
    pub run: usize,
    /// Whether it writes the block's results for its column.
    pub leads: bool,
}

/// Blocks start in order, so a pass that goes `backwards` begins with the rows that the last one left in the cache.
#[cube]
pub fn share(tiles: &Tiles, #[comptime] backwards: bool) -> Share {
    let unit = UNIT_POS as usize;
    let across = tiles.width.div_ceil(tiles.columns);
    let step = THREADS / tiles.columns;
    let mut run = CUBE_POS / across;
    if backwards {
        run = tiles.runs - 1 - run;
    }
    let column = CUBE_POS % across * tiles.columns + unit % tiles.columns;
    // A large launch is rounded up to a rectangle of blocks.
    let inside = column < tiles.width && CUBE_POS < tiles.runs * across;
    let works = inside && unit / tiles.columns < step;
    Share {
        column: min(column, tiles.width - 1),
        first: run * tiles.run + unit / tiles.columns,
        end: select(works, min((run + 1) * tiles.run, tiles.rows), 0usize),
        step,
        run,
        leads: inside && unit < tiles.columns,
    }
}

/// The sums of `first` and `second` over the threads of each of a block's `columns`, which its first threads receive.
#[cube]
pub fn block_sums<N: Size>(
    first: Vector<f32, N>,
    second: Vector<f32, N>,
    columns: usize,
) -> (Vector<f32, N>, Vector<f32, N>) {
    let unit = UNIT_POS as usize;
    let mut shared = Shared::new_slice(2 * THREADS);
    shared[unit] = first;
    shared[THREADS + unit] = second;
    #[unroll]
    for level in 1..9usize {
        sync_cube();
        let distance = columns * comptime![THREADS >> level];
        if unit < distance && unit + distance < THREADS {
            let own = shared[unit] + shared[unit + distance];
            let other = shared[THREADS + unit] + shared[THREADS + unit + distance];
            shared[unit] = own;
            shared[THREADS + unit] = other;
        }
    }
    (shared[unit], shared[THREADS + unit])
}

/// Sums the two halves of `parts`, `[rows, 2, width]`, down a thread's column.
#[cube]
pub fn sum_parts<N: Size>(parts: &[Vector<f32, N>], tiles: &Tiles, own: &Share) -> (Vector<f32, N>, Vector<f32, N>) {
    let mut first = Vector::<f32, N>::new(0f32);
    let mut second = Vector::<f32, N>::new(0f32);
    for row in range_stepped(own.first, own.end, own.step) {
        first += parts[2 * row * tiles.width + own.column];
        second += parts[(2 * row + 1) * tiles.width + own.column];
    }
    block_sums(first, second, tiles.columns)
}

/// Blocks that each go down all the `rows` of partial sums, and are the narrower the more rows there are.
pub fn down_parts(rows: usize, width: usize) -> Tiles {
    Tiles { rows, width, columns: (THREADS / rows.next_power_of_two()).max(4).min(width.max(1)), run: rows, runs: 1 }
}

#[cube(launch_unchecked)]
fn totals_kernel<N: Size>(
    parts: &[Vector<f32, N>],
    firsts: &mut [Vector<f32, N>],
    seconds: &mut [Vector<f32, N>],
    tiles: &Tiles,
) {
    let own = share(tiles, false);
    let (first, second) = sum_parts(parts, tiles, &own);
    if own.leads {
        firsts[own.column] = first;
        seconds[own.column] = second;
    }
}

/// The two halves of `parts`, `[rows, 2, width]`, each summed to `[width]`.
pub fn totals(parts: &CubeTensor) -> [CubeTensor; 2] {
    let [rows, _, width] = parts.meta.shape().dims();
    let (tiles, [firsts, seconds]) = (down_parts(rows, width), [(); 2].map(|()| empty(parts, [width], DType::F32)));
    // SAFETY: see the module above.
    unsafe {
        let (grid, [parts_arg, first, second]) = (tiles.grid(), [parts, &firsts, &seconds].map(arg));
        totals_kernel::launch_unchecked(&parts.client, grid, block(), 1, parts_arg, first, second, tiles.arg());
    }
    [firsts, seconds]
}
