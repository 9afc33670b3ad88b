//! The residual 8× voxel backbone on one KITTI sweep, neighbour tables included, as `bench/peers/sparse_backbone.py` has it.
//!
//! Run with `cargo bench -p surefoot-ops --bench sparse -- VELODYNE.bin [DEVICE]`, giving the whole path. It prints JSON.

use std::time::Instant;

use burn::tensor::{Device, Distribution, Tensor};
use surefoot_ops::sparse::{self, Links, Site, Sites, Voxels, Window, as_map, as_rows};
use surefoot_ops::{Activation, Moments, Norm, Precision, Residual, batch_norm, devices};

const RUNS: usize = 15;

struct Backbone {
    device: Device,
    is_training: bool,
    /// Drawn as the layers are first met.
    kernels: Vec<Tensor<3>>,
    next: usize,
    operations: usize,
}

impl Backbone {
    fn layer(&mut self, rows: Tensor<2>, links: &Links, [outputs, taps]: [usize; 2], residual: Residual) -> Tensor<2> {
        let (shape, precision) = ([outputs, taps, rows.dims()[1]], Precision::best_for(&self.device));
        if self.next == self.kernels.len() {
            self.kernels.push(Tensor::random(shape, Distribution::Uniform(-0.05, 0.05), &self.device));
        }
        let kernel = self.kernels[self.next].clone();
        (self.next, self.operations) = (self.next + 1, self.operations + 2 * links.count() * outputs * shape[2]);
        let (zeros, ones) = (Tensor::zeros([outputs], &self.device), Tensor::ones([outputs], &self.device));
        let norm =
            Norm { gain: ones.clone(), bias: zeros.clone(), epsilon: 1e-5, activation: Activation::Relu, residual };
        if self.is_training {
            as_rows(batch_norm(as_map(sparse::conv(rows, kernel.autodiff().require_grad(), links, precision)), norm).0)
        } else {
            sparse::conv_norm(rows, kernel, links, precision, norm, Moments { mean: zeros, variance: ones })
        }
    }

    fn run(&mut self, mut sites: Sites, rows: Tensor<2>) -> f32 {
        (self.next, self.operations) = (0, 0);
        let mut links = sites.submanifold();
        let mut rows = self.layer(rows, &links, [16, 27], Residual::None);
        for (width, padding) in [(16, None), (32, Some([1; 3])), (64, Some([1; 3])), (128, Some([0, 1, 1]))] {
            if let Some(padding) = padding {
                (sites, links) = sites.strided(Window { padding, ..Window::cube(3, 2, 1) });
                rows = self.layer(rows, &links, [width, 27], Residual::None);
                links = sites.submanifold();
            }
            for _ in 0..2 {
                let inner = self.layer(rows.clone(), &links, [width, 27], Residual::None);
                rows = self.layer(inner, &links, [width, 27], Residual::BeforeActivation(as_map(rows)));
            }
        }
        let (_, links) = sites.strided(Window { size: [3, 1, 1], stride: [2, 1, 1], padding: [0; 3] });
        let total = self.layer(rows, &links, [128, 3], Residual::None).sum();
        if self.is_training {
            total.clone().backward();
        }
        self.device.sync().unwrap();
        total.into_scalar()
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let Some(sweep) = arguments.first() else { return eprintln!("give a KITTI velodyne file") };
    let (bytes, device) =
        (std::fs::read(sweep).unwrap(), devices::open(arguments.get(1).map_or("cpu", String::as_str)).unwrap());
    let values: Vec<f32> = bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect();
    let site = |[x, y, z, _]: &[f32; 4]| {
        let cell = [(f64::from(*z) + 3.0) / 0.1, (f64::from(*y) + 40.0) / 0.05, f64::from(*x) / 0.05];
        let is_inside = cell.iter().zip([40.0, 1600.0, 1408.0]).all(|(place, end)| (0.0..end).contains(place));
        is_inside.then(|| Site::new(0, cell.map(|place| place as u32)))
    };
    let sites = Voxels::group(values.as_chunks().0.iter().filter_map(site), [41, 1600, 1408]).sites;
    let features = Tensor::random([sites.list().len(), 4], Distribution::Default, &device);
    let [(forward, operations), (both, _)] = [false, true].map(|is_training| {
        let mut backbone =
            Backbone { device: device.clone(), is_training, kernels: Vec::new(), next: 0, operations: 0 };
        let mut seconds = [(); RUNS].map(|()| {
            let start = Instant::now();
            std::hint::black_box(backbone.run(sites.clone(), features.clone()));
            start.elapsed().as_secs_f64()
        });
        seconds.sort_by(f64::total_cmp);
        (1e3 * seconds[RUNS / 2], backbone.operations)
    });
    let (voxels, gflop) = (sites.list().len(), operations as f64 / 1e9);
    println!(
        r#"{{"voxels": {voxels}, "gflop": {gflop:.1}, "forward_ms": {forward:.1}, "forward_backward_ms": {both:.1}}}"#
    );
}
