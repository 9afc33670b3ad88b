//! Sparse convolution against spconv's, in sites, value and gradient.

use burn::tensor::{Device, Tensor, TensorData};
use surefoot_ops::Precision;
use surefoot_ops::sparse::{self, Site, Sites, Voxels, Window};

use crate::fill::{signal, weight};
use crate::sampled::Golden;
use crate::values;

const GOLDEN: Golden = Golden("lidar/sparse_conv");

pub fn coordinates(sites: &Sites) -> Vec<f32> {
    sites
        .list()
        .iter()
        .flat_map(|site| [site.sample() as u32].into_iter().chain(site.cell()))
        .map(|place| place as f32)
        .collect()
}

fn kernel(name: &str, shape: [usize; 3]) -> Tensor<3> {
    let values = TensorData::new(weight(&format!("sparse.{name}"), &shape).collect(), shape);
    Tensor::from_data(values, &Device::flex()).autodiff().require_grad()
}

#[test]
fn every_kind_of_convolution_matches() {
    let site = |[sample, z, y, x]: [f32; 4]| Site::new(sample as usize, [z, y, x].map(|place| place as u32));
    let sites = Voxels::group(GOLDEN.rows("sites").into_iter().map(site), [7, 8, 9]).sites;
    let halving = Window::cube(2, 2, 0);
    for (name, window) in [
        ("subm", Window::cube(3, 1, 1)),
        ("strided", Window::cube(3, 2, 1)),
        ("unpadded_z", Window { padding: [0, 1, 1], ..Window::cube(3, 2, 1) }),
        ("column", Window { size: [3, 1, 1], stride: [2, 1, 1], padding: [0; 3] }),
        ("down", halving),
        ("inverse", halving),
    ] {
        let (mut active, links) =
            if name == "subm" { (sites.clone(), sites.submanifold()) } else { sites.strided(window) };
        let input = signal("sparse.input", [154, 4]).autodiff().require_grad();
        let mut weights = kernel(if name == "inverse" { "down" } else { name }, [6, window.taps(), 4]);
        let mut output = sparse::conv(input.clone(), weights.clone(), &links, Precision::F32);
        if name == "inverse" {
            (active, weights) = (sites.clone(), kernel(name, [5, 8, 6]));
            output = sparse::conv(output, weights.clone(), &links.reversed(), Precision::F32);
        }
        let gradients = (output.clone() * signal("sparse.upstream", output.dims())).sum().backward();
        assert_eq!(coordinates(&active), GOLDEN.get(&format!("{name}.coords")), "{name}");
        GOLDEN.holds(&format!("{name}.output"), &values(output));
        GOLDEN.holds(&format!("{name}.grad_input"), &values(input.grad(&gradients).unwrap()));
        GOLDEN.holds(&format!("{name}.grad_weight"), &values(weights.grad(&gradients).unwrap()));
    }
}
