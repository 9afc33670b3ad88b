//! Models for the tests that need one to start with.

use std::fs;
use std::sync::OnceLock;

use surefoot_data::synthetic::write_shapes;

use super::{LIGHT, Run, Scratch};

/// Writes `model.safetensors`: a `yolov3-tiny` that has learnt shapes, from other pictures than any test draws.
///
/// It is trained once and kept in memory, since a folder that tests share could never be removed.
pub fn learnt_weights(scratch: &Scratch) {
    static WEIGHTS: OnceLock<Vec<u8>> = OnceLock::new();
    let weights = WEIGHTS.get_or_init(|| {
        let own = Scratch::new();
        write_shapes(&own.path("data"), 99, 400, 8, false).unwrap();
        own.run("train yolov3-tiny data --out run --image-size 96 --batch 8 --steps 250 --no-eval").succeeds();
        fs::read(own.path("run/best.safetensors")).unwrap()
    });
    scratch.write("model.safetensors", weights);
}

/// The folder `run` after a single step on the dataset `data`.
pub fn untrained_run(scratch: &Scratch) -> Run {
    scratch.run(&format!("train yolov3-tiny data --out run --image-size 32 --batch 2 --steps 1 {LIGHT}")).succeeds();
    scratch.run_folder("run")
}
