//! What the safeguards add to a step. Run with `cargo bench -p surefoot-train`.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../tests/learner/toy.rs"]
mod toy;

use std::time::Instant;

use burn::tensor::{Device, Tensor};

use toy::{Fault, Toy};

fn main() {
    // The model has three values, so a step is all loader, deadlines, gate, ledger, log and summary.
    const STEPS: u64 = 50_000;
    let (folder, start) = (tempfile::tempdir().expect("a scratch folder"), Instant::now());
    Toy::new(|_| Fault::None).train(folder.path(), toy::config(STEPS)).expect("the toy trains");
    println!("a whole step of a trivial task: {:.2} ms", start.elapsed().as_secs_f64() * 1e3 / STEPS as f64);

    // The gate's one pass over the gradients, which clipping shares.
    for (model, count) in [("yolov3-tiny", 8_700_000), ("yolov3", 61_500_000)] {
        let gradients: Vec<Tensor<1>> = (0..8).map(|_| Tensor::ones([count], &Device::flex())).collect();
        let start = Instant::now();
        gradients.iter().for_each(|gradient| drop(surefoot_ops::sum_squares([gradient.clone()], &Device::flex())));
        println!("the finite check of {model}: {:.1} ms", start.elapsed().as_secs_f64() * 1e3 / gradients.len() as f64);
    }
}
