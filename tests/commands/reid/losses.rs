//! Every trunk with every loss.

use std::fs;

use super::floats;
use crate::support::{LIGHT, Scratch, files, number, people};

const PEOPLE: usize = 5;
const BATCH: usize = 8;

/// A norm of the wrong shape failed when the batch and the embedding differed, and was silently wrong when they did not.
fn trains_with_each_loss(trunk: &str) {
    let scratch = Scratch::new();
    people::market(&scratch, 2 * PEOPLE, 4);
    let baseline = format!("reid-resnet50 --set model.trunk={trunk}");
    let extras = "--set loss.centre=0.0005 --set loss.soft_margin=true --set model.head.pooling=gem";
    let cases: [(String, &str, &[&str]); 5] = [
        (format!("reid-{trunk}-softmax"), "embedding", &["softmax"]),
        (format!("reid-{trunk}-triplet"), "projection", &["triplet"]),
        (format!("reid-{trunk}-oim"), "embedding", &["oim"]),
        (baseline.clone(), "embedding", &["softmax", "triplet"]),
        (format!("{baseline} {extras}"), "embedding", &["softmax", "triplet", "centre"]),
    ];
    for (recipe, layer, terms) in cases {
        for width in [12, BATCH] {
            let sizes = format!("--image-size 16 --batch {BATCH} --set model.head.{layer}={width}");
            let line = format!("train {recipe} data --out run --weights none --steps 2 {sizes} {LIGHT}");
            let (exit, run) = (scratch.run(&line).succeeds(), scratch.run_folder("run"));
            run.assert_finished(2);
            assert!(number(&run.summary()["metrics"]["map"]) > 0.0, "{exit}");
            let steps = run.events("step");
            for step in &steps {
                let sum: f64 = terms.iter().map(|term| number(&step[format!("loss_{term}")])).sum();
                assert!(sum > 0.0 && (sum / number(&step["loss"]) - 1.0).abs() < 1e-5, "{step} of {exit}");
                assert_eq!(step["samples"], BATCH);
            }
            assert!(number(&steps[1]["grad_norm"]) > 0.0, "{exit}");
            if terms == ["oim"] {
                // The table starts at zero, so all people are equally likely.
                assert!((number(&steps[0]["loss"]) - (PEOPLE as f64).ln()).abs() < 1e-5, "{}", steps[0]);
                assert_eq!(steps[0]["grad_norm"], 0.0);
                let table = &files::tensors(&run.path("last.safetensors"), floats)["head.table"];
                assert_eq!(table.len(), PEOPLE * width);
                for row in table.chunks(width) {
                    assert!((row.iter().map(|value| value * value).sum::<f32>() - 1.0).abs() < 1e-4, "{row:?}");
                }
            }
            fs::remove_dir_all(run.0).unwrap();
        }
    }
}

#[test]
fn resnet18_trains_with_each_loss() {
    trains_with_each_loss("resnet18");
}

#[test]
fn resnet50_trains_with_each_loss() {
    trains_with_each_loss("resnet50");
}

#[test]
fn inception_trains_with_each_loss() {
    trains_with_each_loss("inception");
}

/// open-reid's checkpoints lack the table, so that a resumed run began it again.
#[cfg(unix)]
#[test]
fn a_stop_changes_no_bit_of_the_oim_table() {
    const STEPS: u64 = 16;
    let scratch = Scratch::new();
    people::market(&scratch, 2 * PEOPLE, 4);
    let line = |out| {
        format!(
            "train reid-resnet18-oim data --out {out} --weights none --image-size 16 --batch 4 --steps {STEPS} --no-eval"
        )
    };
    let [unbroken, broken] = ["unbroken", "broken"].map(|name| scratch.run_folder(name));
    scratch.run(&line("unbroken")).succeeds();
    let mut process = scratch.start(&line("broken"));
    process.wait_for("step 2", |_| broken.has_logged_step(2));
    process.signal("TERM");
    process.wait().exits(143);
    scratch.run(&line("broken")).succeeds();
    assert!(matches!(broken.resumed_from()[..], [2..STEPS]), "{:?}", broken.resumed_from());

    assert_eq!(broken.losses(), unbroken.losses());
    let [expected, table] = [unbroken, broken]
        .map(|run| files::tensors(&run.path("last.safetensors"), <[u8]>::to_vec).remove("head.table").unwrap());
    assert!(table == expected, "the tables differ");
    assert!(floats(&table).chunks(128).all(|row| row.iter().any(|value| *value != 0.0)));
}
