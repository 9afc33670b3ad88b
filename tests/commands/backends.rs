//! Another backend against the CPU. Build with its feature, name it in `SUREFOOT_TEST_DEVICE`, and add `--ignored backends`.

use crate::support::{Scratch, datasets, files, people};

const JOBS: [&str; 2] = [
    "yolov3-tiny shapes --image-size 32 --batch 2",
    "reid-resnet18-oim data --image-size 16 --batch 4 --set loss.softmax=1 --set loss.centre=0.001",
];

fn device() -> String {
    std::env::var("SUREFOOT_TEST_DEVICE").expect("SUREFOOT_TEST_DEVICE names the device to test")
}

fn with_data() -> Scratch {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("shapes"), 8, 4);
    people::market(&scratch, 8, 4);
    scratch
}

#[test]
#[ignore = "needs another backend, named in SUREFOOT_TEST_DEVICE"]
fn every_op_holds() {
    let diagnosis = Scratch::new().run(&format!("doctor --ops --json --device {}", device())).succeeds().json();
    assert!(
        !diagnosis["device"].as_str().unwrap().starts_with("cpu") && diagnosis["ops"][0].is_object(),
        "{diagnosis:#}"
    );
}

#[test]
#[ignore = "needs another backend, named in SUREFOOT_TEST_DEVICE"]
fn a_run_moves_there_and_back_with_the_losses_of_the_cpu() {
    let scratch = with_data();
    for (number, job) in JOBS.into_iter().enumerate() {
        let losses = |name: &str, middle: &str| {
            let (out, usual) = (format!("{name}-{number}"), "--precision f32 --no-eval");
            scratch.run(&format!("train {job} --weights none --lr 0.00001 --steps 1 --out {out} {usual}")).succeeds();
            scratch.run(&format!("resume {out} --steps 3 --device {middle} {usual}")).succeeds().says(middle);
            scratch.run(&format!("resume {out} --steps 4 --device cpu {usual}")).succeeds();
            scratch.run_folder(&out).assert_finished(4);
            scratch.run_folder(&out).losses()
        };
        let (moved, stayed) = (losses("moved", &device()), losses("stayed", "cpu"));
        assert!(moved.iter().zip(&stayed).all(|(a, b)| (a - b).abs() < 0.02 * b), "{job}: {moved:?} {stayed:?}");
    }
}

#[test]
#[ignore = "needs another backend, named in SUREFOOT_TEST_DEVICE"]
fn replayed_steps_give_the_bits_of_eager_ones() {
    let scratch = with_data();
    for (number, job) in JOBS.into_iter().enumerate() {
        let [replayed, eager] = [true, false].map(|graphs| {
            let flags =
                format!("--weights none --steps 6 --no-eval --device {} --set runtime.graphs={graphs}", device());
            scratch.run(&format!("train {job} {flags} --out {graphs}-{number}")).succeeds();
            files::tensor_digests(&scratch.path(format!("{graphs}-{number}/last.safetensors")))
        });
        assert!(replayed == eager, "{job}");
    }
}
