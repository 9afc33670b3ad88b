//! Run folders that earlier releases wrote.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::toy::{Fault, Toy, config, events, published};

fn unreliable(index: usize) -> Fault {
    match index {
        2 => Fault::Error,
        5 => Fault::NotANumber,
        _ => Fault::None,
    }
}

/// The folder is that of a run which was stopped after 4 of 10 steps.
#[test]
fn a_run_of_format_1_resumes() {
    let (stored, resumed, unbroken) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/run-1"), tempdir().unwrap(), tempdir().unwrap());
    fs::create_dir(resumed.path().join("checkpoints")).unwrap();
    for name in ["summary.json", "events.jsonl", "checkpoints/step-00000004.safetensors"] {
        fs::copy(stored.join(name), resumed.path().join(name)).unwrap();
    }
    let summary = Toy::new(unreliable).train(resumed.path(), config(10)).unwrap();
    assert_eq!((summary.step, summary.skipped_samples, summary.skipped_steps), (10, 1, 1));
    assert_eq!(events(resumed.path(), "resume")[0]["step"], 4);
    Toy::new(unreliable).train(unbroken.path(), config(10)).unwrap();
    // Not bit for bit, since the first steps were taken on another CPU.
    assert!(
        published(resumed.path())
            .into_iter()
            .zip(published(unbroken.path()))
            .all(|(ours, theirs)| (ours - theirs).abs() < 1e-5)
    );
}
