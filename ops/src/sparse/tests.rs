//! The neighbour tables against their definitions, and the sparse ops at their edges.

use burn::tensor::module::conv3d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Shape};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::check::{Side, compare};

fn cpu() -> Side {
    Side::tuned(&Device::flex(), Precision::F32)
}

/// From rows of `sites` to those of two dense grids.
fn scatter(sites: &Sites) -> Blend {
    let [a, b, c] = sites.extent();
    let place = |site: &Site| ((site.sample() as u32 * a + site.cell()[0]) * b + site.cell()[1]) * c + site.cell()[2];
    Blend::gather((2 * a * b * c) as usize, sites.list().iter().map(place)).reversed()
}

/// The dense convolution of `features` at `sites`, as rows of all its cells.
fn dense(sites: &Sites, features: Tensor<2>, weights: Tensor<3>, window: Window) -> Tensor<2> {
    let ([outputs, _, inputs], [a, b, c]) = (weights.dims(), sites.extent().map(|side| side as usize));
    let [size, stride, padding] =
        [window.size, window.stride, window.padding].map(|sides| sides.map(|side| side as usize));
    let grid = portable::blend(features, &scatter(sites)).reshape([2, a, b, c, inputs]).permute([0, 4, 1, 2, 3]);
    let kernel = weights.reshape([outputs, size[0], size[1], size[2], inputs]).permute([0, 4, 1, 2, 3]);
    conv3d(grid, kernel, None, ConvOptions::new(stride, padding, [1; 3], 1)).permute([0, 2, 3, 4, 1]).flatten(0, 3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn sparse_convolution_is_dense_convolution_at_the_active_sites(
        points in prop::collection::vec((0..2usize, [0..7u32, 0..8u32, 0..9u32]), 1..700),
        (size, stride, padded) in ([1..4u32, 1..4u32, 1..4u32], [1..3u32, 1..3u32, 1..3u32], any::<[bool; 3]>()),
        is_submanifold: bool,
    ) {
        let sites = Voxels::group(points.iter().map(|(sample, cell)| Site::new(*sample, *cell)), [7, 8, 9]).sites;
        let window = Window { size, stride, padding: [0, 1, 2].map(|axis| size[axis] / 2 * u32::from(padded[axis])) };
        let (window, (active, links)) = match is_submanifold {
            true => (Window::cube(3, 1, 1), (sites.clone(), sites.submanifold())),
            false => (window, sites.strided(window)),
        };
        let (features, weights) = (cpu().random([sites.list().len(), 3], 1), cpu().random([5, window.taps(), 3], 2));
        let everywhere = dense(&sites, features.clone(), weights.clone(), window);
        let sparse = conv(features, weights, &links, Precision::F32);
        // A strided convolution's sites are all the cells that are not zero.
        let (actual, expected) = match is_submanifold {
            true => (sparse, portable::blend(everywhere, &scatter(&active).reversed())),
            false => (blend(sparse, &scatter(&active)), everywhere),
        };
        prop_assert_eq!(compare(&[Side::values(actual)], &[Side::values(expected)], 1e-5), Ok(()));
    }

    #[test]
    fn every_point_is_in_the_voxel_of_its_site(points in prop::collection::vec((0..3usize, [0..4u32, 0..4u32, 65_530..65_535u32]), 0..200)) {
        let sites: Vec<Site> = points.iter().map(|(sample, cell)| Site::new(*sample, *cell)).collect();
        let voxels = Voxels::group(sites.iter().copied(), [0; 3]);
        prop_assert!(voxels.sites.list().is_sorted_by(|a, b| a < b) && voxels.members().all(<[_]>::is_sorted));
        let found: Vec<_> = voxels.of_points().iter().map(|voxel| voxels.sites.list()[*voxel as usize]).collect();
        prop_assert_eq!(found.iter().map(|site| (site.sample(), site.cell())).collect::<Vec<_>>(), points);
    }
}

#[test]
fn no_neighbour_is_found_across_the_edge_of_the_grid() {
    let last = Site::MAX_EXTENT - 1;
    let corners = [(0, [0, 0, 0]), (0, [0, 0, last]), (0, [0, 1, 0]), (0, [last; 3]), (1, [0, 0, 0])];
    let sites = Voxels::group(corners.map(|(sample, cell)| Site::new(sample, cell)), [0; 3]).sites;
    assert_eq!(sites.submanifold().count(), corners.len() + 2);
}

#[test]
fn the_gradients_match_finite_differences() {
    let cells = (0..400u32).map(|at| Site::new(0, [at * 7 % 9, at * at % 11, at % 5]));
    let fine = Voxels::group(cells, [0; 3]).sites;
    let (same, (_, down)) = (fine.submanifold(), fine.strided(Window::cube(2, 2, 0)));
    let rows = fine.list().len();
    let inputs = [cpu().random([1, rows, 5], 1), cpu().random([5, 27, 5], 2), cpu().random([5, 8, 5], 3)];
    let network = |[x, wide, narrow]: [Tensor<3>; 3]| {
        let coarse = conv(conv(x.squeeze_dim(0), wide, &same, Precision::F32), narrow.clone(), &down, Precision::F32);
        conv(coarse, narrow, &down.reversed(), Precision::F32)
    };
    let gradients = cpu().with_gradients(inputs.clone(), network);
    for which in 0..3 {
        let direction = cpu().random(inputs[which].dims(), 20);
        let loss = |distance: f32| {
            let mut moved = inputs.clone();
            moved[which] = moved[which].clone() + direction.clone() * distance;
            Side::values((network(moved) * cpu().random([rows, 5], 99)).sum())[0]
        };
        let measured = (loss(0.1) - loss(-0.1)) / 0.2;
        let derived: f32 = gradients[1 + which].iter().zip(Side::values(direction)).map(|(a, b)| a * b).sum();
        assert!((measured - derived).abs() < 1e-3 * derived.abs().max(1.0), "{measured} against {derived}");
    }
}

/// A kernel was launched on zero voxels (traveller59/spconv#406).
#[test]
fn zero_rows_pass_through_every_op() {
    let (none, lost) = (Voxels::group([], [8; 3]), Voxels::group([Site::new(0, [2; 3])], [3; 3]));
    let (coarse, down) = lost.sites.strided(Window::cube(2, 2, 0));
    assert!(coarse.list().is_empty());
    let network = |[x, w]: [Tensor<3>; 2]| {
        let rows = conv(x.squeeze_dim(0), w.clone(), &down, Precision::F32);
        let rows = blend(blend(rows, &none.means()), &none.copies());
        let rows = conv(rows, Tensor::zeros([4, 27, 4], &Device::flex()), &none.sites.submanifold(), Precision::F32);
        let maxima = segment_max(rows.clone(), &Segments::of_lengths([0]));
        conv(rows, w, &down.reversed(), Precision::F32) + maxima
    };
    let results = cpu().with_gradients([cpu().random([1, 1, 4], 1), cpu().random([4, 8, 4], 2)], network);
    assert_eq!(results, [vec![0.0; 4], vec![0.0; 4], vec![0.0; 128]]);
    assert_eq!(as_rows(as_map(Tensor::zeros(Shape::new([0, 3]), &Device::flex()))).dims(), [0, 3]);
}
