//! Elastic distortion by smoothed noise.
//!
//! The noise is one small tile that repeats, so its cost does not depend on how far the points are spread.

use std::array::from_fn;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::grid::floor;
use crate::cloud::Point;
use crate::random::Random;

/// Nodes along each side of the tile. The noise is unrelated five nodes away, so the repetition is far out of sight.
const SIDE: usize = 32;
const STRIDES: [usize; 3] = [SIDE * SIDE, SIDE, 1];

/// A displacement, padded to fill a SIMD register.
type Node = [f32; 4];

/// Moves each point by `magnitude` times a smooth random field whose nodes are twice `granularity` apart.
pub(super) fn distort(points: &mut [Point], granularity: f32, magnitude: f32, random: &mut Random) {
    let tile = tile(magnitude, random);
    let (scale, phase) = (0.5 / granularity, random.random::<[f32; 3]>());
    for point in points {
        let [(x0, x1, x), (y0, y1, y), (z0, z1, z)] = from_fn(|axis| {
            let place = point[axis] * scale + phase[axis];
            let node = floor(place);
            let index = |node: i32| node as usize % SIDE * STRIDES[axis];
            (index(node), index(node.wrapping_add(1)), place - node as f32)
        });
        let line = |start: usize| mix(tile[start + z0], tile[start + z1], z);
        let moved = mix(mix(line(x0 + y0), line(x0 + y1), y), mix(line(x1 + y0), line(x1 + y1), y), x);
        *point = from_fn(|axis| point[axis] + moved[axis]);
    }
}

#[inline(always)]
fn mix(from: Node, to: Node, share: f32) -> Node {
    from_fn(|lane| from[lane] + (to[lane] - from[lane]) * share)
}

/// Normal noise after a mean of three neighbours along each axis, twice over.
fn tile(magnitude: f32, random: &mut Random) -> Vec<Node> {
    let mut draw = || magnitude * random.sample::<f32, _>(StandardNormal);
    let mut nodes: Vec<Node> = (0..SIDE.pow(3)).map(|_| [draw(), draw(), draw(), 0.0]).collect();
    let mut smoothed = nodes.clone();
    for stride in STRIDES.repeat(2) {
        let axis_bits = (SIDE - 1) * stride;
        for (index, mean) in smoothed.iter_mut().enumerate() {
            let along = |steps: usize| nodes[index & !axis_bits | (index + steps * stride) & axis_bits];
            let (before, here, after) = (along(SIDE - 1), nodes[index], along(1));
            *mean = from_fn(|lane| (before[lane] + here[lane] + after[lane]) * (1.0 / 3.0));
        }
        std::mem::swap(&mut nodes, &mut smoothed);
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::squared_distance;
    use crate::random::keyed;

    #[test]
    fn the_field_is_as_strong_as_the_originals() {
        // Two means of three weigh five nodes by (1, 2, 3, 2, 1) / 9, and interpolation mixes nodes that share 16 / 81.
        let expected = 40.0 * ((2.0 * 19.0 + 16.0) / (3.0 * 81.0_f32)).powf(1.5);
        let mut random = keyed(&[1]);
        let points: Vec<Point> = (0..20_000).map(|_| from_fn(|_| random.random_range(-500.0..500.0))).collect();
        let mut moved = points.clone();
        distort(&mut moved, 6.0, 40.0, &mut random);
        let squares: f32 = points.iter().zip(&moved).map(|(from, to)| squared_distance(*from, *to)).sum();
        let deviation = (squares / 60_000.0).sqrt();
        assert!((deviation / expected - 1.0).abs() < 0.05, "{deviation} {expected}");
    }

    #[test]
    fn a_line_is_not_torn_at_zero_or_at_the_edges_of_the_tile() {
        let mut line: Vec<Point> = (-8000..8000).map(|step| [0.1, 0.07, -0.06].map(|by| by * step as f32)).collect();
        distort(&mut line, 6.0, 40.0, &mut keyed(&[2]));
        assert!(line.windows(2).all(|pair| squared_distance(pair[0], pair[1]) < 0.3 * 0.3));
    }
}
