//! What a pool gathers round each query point, found on the host.

use rayon::prelude::*;
use surefoot_data::cloud::{Columns, Point, squared_distance};
use surefoot_ops::sparse::{Blend, Links, Segments};

/// The most points that VectorPool interpolates among.
const CANDIDATES: usize = 1000;
/// Queries in a thread's piece.
const PIECE: usize = 256;

/// One of a pool's two ways to look round a point.
#[derive(Clone, Copy, Debug)]
pub enum Search {
    /// The first so many points within a radius. Each is a row of its offset, and an empty ball is one row of zeros.
    Ball(f32, usize),
    /// A cube of so many cells along a side, which reaches this far. A cell's row is interpolated from three points.
    Interpolating(usize, f32),
    /// Likewise, but a cell has its first point.
    Choosing(usize, f32),
}

/// The points that one frame offers, with their rows among the batch's features.
pub type Support = (Vec<Point>, Vec<u32>);

/// How a search's rows belong to the queries.
#[derive(Clone, Debug)]
pub enum Arrangement {
    /// The rows of each ball.
    Runs(Segments),
    /// To every cell of every cube, from its row if it has one, through the tap of its place in the cube.
    Cells(Links),
}

/// A search's result for a batch.
#[derive(Clone, Debug)]
pub struct Found {
    /// From the support's features to the rows'.
    pub features: Blend,
    /// `[rows, search.offsets()]`.
    pub offsets: Vec<f32>,
    pub arrangement: Arrangement,
}

/// The rows of some queries.
#[derive(Default)]
struct Piece {
    /// Three for a row that is interpolated, else one. A weight of 0 is no term.
    terms: Vec<(u32, f32)>,
    offsets: Vec<f32>,
    /// For a ball its rows, and for each cell of a cube 1 or 0.
    counts: Vec<u8>,
}

fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

impl Search {
    /// The offsets in a row.
    pub fn offsets(self) -> usize {
        if matches!(self, Self::Interpolating(..)) { 9 } else { 3 }
    }

    /// The cells of its cube, if it has one.
    pub fn cells(self) -> Option<usize> {
        match self {
            Self::Ball(..) => None,
            Self::Interpolating(side, _) | Self::Choosing(side, _) => Some(side.pow(3)),
        }
    }

    /// For each frame's `queries` in its `support`, out of this many `rows` of features.
    pub fn run(self, queries: &[Vec<Point>], supports: &[Support], rows: usize) -> Found {
        let (Self::Ball(reach, _) | Self::Interpolating(_, reach) | Self::Choosing(_, reach)) = self;
        let of_frame = |(queries, support): (&Vec<Point>, &Support)| {
            let columns = Columns::new(&support.0, reach);
            let piece = |queries: &[Point]| {
                let (mut piece, mut near) = (Piece::default(), Vec::new());
                queries.iter().for_each(|query| self.look(*query, &columns, support, &mut near, &mut piece));
                piece
            };
            queries.par_chunks(PIECE).map(piece).collect::<Vec<_>>()
        };
        let pieces: Vec<Piece> = queries.par_iter().zip(supports).flat_map_iter(of_frame).collect();
        let terms = pieces.iter().flat_map(|piece| piece.terms.chunks(self.offsets() / 3));
        let features = Blend::new(rows, terms.map(|terms| terms.iter().copied().filter(|(_, weight)| *weight != 0.0)));
        let (offsets, counts) = (
            pieces.iter().map(|piece| &piece.offsets[..]).collect::<Vec<_>>().concat(),
            pieces.iter().flat_map(|piece| &piece.counts),
        );
        let arrangement = match self.cells() {
            None => Arrangement::Runs(Segments::of_lengths(counts.map(|count| usize::from(*count)))),
            Some(cells) => {
                let mut rows = 0..;
                let links: Vec<_> = counts
                    .zip((0..cells).cycle())
                    .map(|(count, cell)| if *count > 0 { rows.next().zip(Some(cell)) } else { None })
                    .collect();
                Arrangement::Cells(Links::single(rows.start as usize, cells, &links))
            }
        };
        Found { features, offsets, arrangement }
    }

    fn look(self, query: Point, columns: &Columns, (points, rows): &Support, near: &mut Vec<u32>, piece: &mut Piece) {
        let mut add = |point: u32, weight: f32, offset: Point| {
            piece.terms.push((rows.get(point as usize).copied().unwrap_or(0), weight));
            piece.offsets.extend(offset);
        };
        match self {
            // The original fills spare slots with the first point, which changes no maximum.
            Self::Ball(radius, slots) => {
                columns.in_ball(query, radius, slots, near);
                near.iter().for_each(|point| add(*point, 1.0, difference(points[*point as usize], query)));
                if near.is_empty() {
                    add(0, 0.0, [0.0; 3]);
                }
                piece.counts.push(near.len().max(1) as u8);
            }
            Self::Choosing(side, reach) => {
                columns.in_cube(query, reach, usize::MAX, near);
                let mut chosen = [None; 27];
                for point in near.iter().rev() {
                    let offset = difference(points[*point as usize], query);
                    let cell = offset
                        .iter()
                        .fold(0, |cell, at| cell * side + ((at + reach) / (2.0 * reach / side as f32)) as usize);
                    chosen[cell.min(side.pow(3) - 1)] = Some((*point, offset));
                }
                chosen.iter().flatten().for_each(|(point, offset)| add(*point, 1.0, *offset));
                piece.counts.extend(chosen[..side.pow(3)].iter().map(|cell| u8::from(cell.is_some())));
            }
            Self::Interpolating(side, reach) => {
                columns.in_cube(query, 2.0 * reach, CANDIDATES, near);
                let middle = |cell: usize| {
                    let steps = [cell / side / side, cell / side % side, cell % side];
                    [0, 1, 2].map(|axis| query[axis] + ((steps[axis] as f32 + 0.5) * 2.0 * reach / side as f32 - reach))
                };
                let (middles, cells) = (std::array::from_fn(middle), if near.is_empty() { 0 } else { side.pow(3) });
                for (middle, nearest) in middles.into_iter().zip(three_nearest(&middles, near, points)).take(cells) {
                    let nearest = nearest.map(|found| if found.0.is_finite() { found } else { nearest[0] });
                    let shares = nearest.map(|(distance, _)| 1.0 / (distance.sqrt() + 1e-8));
                    let total = shares.iter().sum::<f32>().max(1e-8);
                    nearest.into_iter().zip(shares).for_each(|((_, point), share)| {
                        add(point, share / total, difference(middle, points[point as usize]))
                    });
                }
                piece.counts.extend(std::iter::repeat_n(u8::from(cells > 0), side.pow(3)));
            }
        }
    }
}

/// For each of `middles`, the three nearest `candidates` with their squared distances. Ties go to the earlier.
fn three_nearest(middles: &[Point; 28], candidates: &[u32], points: &[Point]) -> [[(f32, u32); 3]; 28] {
    // Rank by rank and without branches, so that all middles are worked on at once.
    let ([xs, ys, zs], mut distances, mut rows) =
        ([0, 1, 2].map(|axis| middles.map(|middle| middle[axis])), [[f32::INFINITY; 28]; 3], [[0; 28]; 3]);
    for candidate in candidates {
        let point = points[*candidate as usize];
        for at in 0..28 {
            let new = squared_distance([xs[at], ys[at], zs[at]], point);
            let is_nearer = [new < distances[0][at], new < distances[1][at], new < distances[2][at]];
            for rank in [2, 1, 0] {
                let before = rank.max(1) - 1;
                let incoming = if rank > 0 && is_nearer[before] {
                    (distances[before][at], rows[before][at])
                } else {
                    (new, *candidate)
                };
                (distances[rank][at], rows[rank][at]) =
                    if is_nearer[rank] { incoming } else { (distances[rank][at], rows[rank][at]) };
            }
        }
    }
    std::array::from_fn(|at| [0, 1, 2].map(|rank| (distances[rank][at], rows[rank][at])))
}
