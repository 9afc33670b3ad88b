//! `surefoot demo` and `surefoot bench`, which bring their own data.

use serde_json::json;
use surefoot_data::picture::Picture;

use crate::support::{LIGHT, Scratch, files, number};

#[test]
fn demo_draws_trains_and_shows_where_its_pictures_are() {
    let scratch = Scratch::new();
    // One epoch, in which it meets each of its damaged files.
    let exit = scratch.run(&format!("demo --out demo --image-size 32 --batch 100 --steps 8 {LIGHT}")).succeeds();
    let run = scratch.run_folder("demo/run");
    run.assert_finished(8);
    assert_eq!(run.summary()["skipped_samples"], 3);
    assert!(exit.stdout.contains("pictures"), "{exit}");

    let predictions = files::json(&scratch.path("demo/pictures/predictions.json"));
    let images = predictions["images"].as_array().unwrap();
    assert!(!images.is_empty());
    assert!(images.iter().all(|image| Picture::open(scratch.path(image["picture"].as_str().unwrap())).is_ok()));
}

#[test]
fn bench_times_training_and_prediction() {
    let line = format!("bench yolov3-tiny --image-size 32 --batch 2 --precision f32 --json {LIGHT}");
    let speed = Scratch::new().run(&line).succeeds().json();
    assert_eq!(json!([speed["recipe"], speed["image_size"], speed["batch"]]), json!(["yolov3-tiny", 32, 2]));
    assert!(speed["device"].as_str().unwrap().ends_with("f32"), "{speed:#}");
    for figure in ["train_step_ms", "predict_ms", "predict_images_per_second", "peak_memory_mb"] {
        assert!(number(&speed[figure]) > 0.0, "{speed:#}");
    }
    let samples_in_a_step = number(&speed["train_samples_per_second"]) * number(&speed["train_step_ms"]) / 1e3;
    assert!((samples_in_a_step - 2.0).abs() < 1e-6, "{speed:#}");
}
