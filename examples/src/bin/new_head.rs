//! Puts a classifier on the trunk of a trained detector: `new_head MODEL`.

use surefoot::burn;
use surefoot::burn::module::Module;
use surefoot::burn::tensor::{DType, Device, Tensor};
use surefoot::detect::Detector;
use surefoot::models::layers::{Linear, randomise};
use surefoot::models::trunk::Trunk;
use surefoot::ops::{Pass, Precision};

#[derive(Module, Debug)]
struct Classifier {
    trunk: Trunk,
    head: Linear,
}

impl Classifier {
    /// Normalised `images`, `[batch, height, width, 3]`, to logits, `[batch, classes]`.
    fn forward(&self, images: Tensor<4>, pass: &mut Pass) -> Tensor<2> {
        let pixels: Tensor<3> = self.trunk.forward(images, 1, pass).remove(0).cast(DType::F32).flatten(1, 2);
        self.head.forward(pixels.mean_dim(1).squeeze_dim(1))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::flex();
    let detector = Detector::load(std::env::args().nth(1).ok_or("usage: new_head MODEL")?, &device)?;
    let head = randomise(Linear::new([detector.model().config().trunk.channels(), 10], true, &device), 0);
    let classifier = Classifier { trunk: detector.model().trunk().clone(), head };
    let logits = classifier.forward(Tensor::ones([1, 32, 32, 3], &device), &mut Pass::inference(Precision::F32));
    println!("{:?} logits from {} parameters", logits.dims(), classifier.num_params());
    Ok(())
}
