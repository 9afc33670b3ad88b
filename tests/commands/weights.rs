//! `--weights`: starting from a run, a file or the hub.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::train_tiny;
use crate::support::{Exit, Scratch, datasets, files, untrained_run};

/// A dataset, and a run on it.
fn with_run() -> Scratch {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 8, 2);
    untrained_run(&scratch);
    scratch
}

/// Another seed and a rate of 0, so that only loading can explain kernels that equal the first run's.
fn start_from(weights: &str, out: &str) -> String {
    train_tiny(&format!("data --weights {weights} --out {out} --steps 1 --seed 1 --lr 0"))
}

#[track_caller]
fn assert_has_the_trunk_of_the_run(scratch: &Scratch, out: &str) {
    let [source, tuned] = ["run", out].map(|run| files::tensor_digests(&scratch.path(run).join("last.safetensors")));
    let kernels: Vec<_> = source.keys().filter(|name| name.starts_with("trunk") && name.ends_with("weight")).collect();
    assert!(!kernels.is_empty() && kernels.iter().all(|name| source[*name] == tuned[*name]), "{:?}", source.keys());
}

#[test]
fn a_run_is_fine_tuned_on_other_classes() {
    let scratch = with_run();
    scratch.write("data/data.yaml", "train: images/train\nval: images/val\nnames: [coin, square, sail, kite]\n");
    scratch.run("eval run data --split train").refuses(&["the model's classes are circle, square, triangle"]);

    scratch.run(&start_from("run", "tuned")).succeeds().says("starting from");
    assert_has_the_trunk_of_the_run(&scratch, "tuned");
    let scored = scratch.run("eval tuned data --json").succeeds().json();
    assert!(scored["per_class"].as_object().unwrap().keys().eq(["coin", "kite", "sail", "square"]), "{scored:#}");
}

#[test]
fn damaged_weights_are_refused_by_every_command() {
    let scratch = with_run();
    scratch.write("text.safetensors", "<html>404 Not Found</html>");
    fs::rename(scratch.path("run/last.safetensors"), scratch.path("cut.safetensors")).unwrap();
    files::cut_in_half(&scratch.path("cut.safetensors"));
    fs::rename(scratch.path("run/best.safetensors"), scratch.path("flipped.safetensors")).unwrap();
    files::flip_a_bit(&scratch.path("flipped.safetensors"));

    for file in ["text.safetensors", "cut.safetensors", "flipped.safetensors", "absent.safetensors"] {
        for line in [start_from(file, "new"), format!("eval {file} data"), format!("predict {file} data/images")] {
            scratch.run(&line).refuses(&["cannot read the weights", file]);
        }
    }
}

/// Missing keys only warned, and the crash came later (open-mmlab/mmdetection3d#1461).
#[test]
fn weights_that_do_not_fit_are_refused() {
    let scratch = with_run();
    let train = |weights| scratch.run(&format!("train yolov3-resnet18 data --image-size 32 --weights {weights}"));
    train("run").refuses(&["do not fit", "trunk"]);

    let zeros = vec![0; 64 * 64 * 3 * 3 * size_of::<f32>()];
    let kernel = TensorView::new(Dtype::F32, vec![64, 64, 3, 3], &zeros).unwrap();
    scratch.write("part.safetensors", safetensors::serialize([("layer1.0.conv1.weight", kernel)], None).unwrap());
    train("part.safetensors").refuses(&["do not fit", "has no `conv1.weight`"]);
}

#[test]
fn hub_weights_are_refused_offline_with_the_remedy() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    let remedy = ["HF_HUB_OFFLINE", "--weights FILE", "--weights none"];
    scratch.run("train yolov3-resnet18 data").refuses(&remedy).says("timm/resnet18");
    scratch.run(&start_from("hf:owner/name", "run")).refuses(&remedy).says("owner/name");
    scratch.run(&start_from("hf:nameless", "run")).refuses(&["hf:OWNER/NAME"]);
}

/// Runs `line` against a hub on this machine, which answers one request with `body`. Returns that request's first line.
fn with_mock_hub(scratch: &Scratch, line: &str, body: Vec<u8>) -> (Exit, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        sender.send(head[0].clone()).unwrap();
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
    });
    let exit =
        scratch.start_with(line, |command| command.env("HF_ENDPOINT", endpoint).env("HF_HUB_OFFLINE", "0")).wait();
    let request = requests.try_recv().unwrap_or_else(|_| panic!("the hub was not asked by {exit}"));
    (exit, request)
}

#[test]
fn hub_weights_are_downloaded_once_and_only_if_whole() {
    let scratch = with_run();
    let (weights, line) =
        (fs::read(scratch.path("run/last.safetensors")).unwrap(), start_from("hf:us/shapes", "tuned"));
    with_mock_hub(&scratch, &line, weights[..weights.len() / 2].to_vec()).0.refuses(&["not a whole weights file"]);

    let (exit, request) = with_mock_hub(&scratch, &line, weights);
    exit.succeeds();
    assert_eq!(request, "GET /us/shapes/resolve/main/model.safetensors HTTP/1.1");
    assert_has_the_trunk_of_the_run(&scratch, "tuned");

    scratch.run(&start_from("hf:us/shapes", "offline")).succeeds();
    assert_has_the_trunk_of_the_run(&scratch, "offline");
}
