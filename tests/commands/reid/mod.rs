//! The commands on people.

mod eval;
mod losses;
mod predict;
mod refusals;
mod train;

use crate::support::{LIGHT, Run, Scratch};

/// The cheapest `train` command on the dataset `data`, to which `arguments` add the folder and the length.
fn train_tiny(arguments: &str) -> String {
    format!("train reid-resnet18 data --weights none --image-size 16 {LIGHT} {arguments}")
}

/// The folder `run` after a single step with these further `flags`.
fn untrained_run(scratch: &Scratch, flags: &str) -> Run {
    scratch.run(&train_tiny(&format!("--out run --batch 4 --steps 1 {flags}"))).succeeds();
    scratch.run_folder("run")
}

/// Where an image goes among folders of people that two cameras have seen.
fn in_two_cameras(person: usize, shot: usize) -> String {
    format!("data/person{person}/c{}_{shot}.jpg", 1 + shot % 2)
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect()
}
