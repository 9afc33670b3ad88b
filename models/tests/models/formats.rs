//! Darknet's and Paddle's files.

use std::fs;

use burn::tensor::Device;
use surefoot_data::Size;
use surefoot_models::trunk::TrunkKind;
use surefoot_models::weights::WeightsFile;
use surefoot_models::yolo::{Yolo, YoloConfig};
use surefoot_ops::{Pass, PixelScale, Precision};

use crate::{assert_close, config, fill, goldens, values};

#[test]
fn pdparams_open_in_both_protocols() {
    let tensors = [
        ("backbone.conv0.conv.weight", &[2, 3, 1, 2][..]),
        ("backbone.conv0.batch_norm._variance", &[2]),
        ("yolo_head.yolo_output.0.bias", &[5]),
    ];
    for file in
        ["tiny", "tiny_protocol2"].map(|name| WeightsFile::open(&goldens().join(format!("{name}.pdparams"))).unwrap())
    {
        tensors.iter().for_each(|(name, shape)| {
            assert_eq!(file.values(name).unwrap(), fill::weight(name, shape).collect::<Vec<_>>())
        });
    }
}

fn logits(model: &Yolo) -> Vec<f32> {
    let pixels = (0..64 * 64 * 3).map(|at| (at * 37 % 251) as u8).collect();
    values(model.forward(model.input(pixels, Size::new(64, 64), &Device::flex()), &mut Pass::inference(Precision::F32)))
}

#[test]
fn darknet_files_have_the_published_lengths_and_read_back() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::flex());
    let path = |extension: &str| folder.path().join(format!("model.{extension}"));
    for (trunk, [whole, start]) in
        [(TrunkKind::DarknetTiny, [35_434_956, 30_973_396]), (TrunkKind::Darknet53, [248_007_048, 162_482_580])]
    {
        let weights =
            YoloConfig { pixels: PixelScale::UNIT, ..config(trunk, 80) }.init(1, &device).to_darknet().unwrap().weights;
        assert_eq!(weights.len(), whole);
        let start_from = |length: usize| {
            fs::write(path("weights"), &weights[..length]).unwrap();
            YoloConfig::new(trunk, vec!["cell".into()])
                .init(0, &device)
                .start_from(&WeightsFile::open(&path("weights")).unwrap())
                .map(|(_, transfer)| transfer)
        };
        assert!(start_from(whole).unwrap().fresh.iter().all(|path| path.contains(".head.")));
        assert!(start_from(start).unwrap().fresh.iter().all(|path| path.starts_with("levels.")));
        assert!(start_from(whole - 400).unwrap_err().to_string().contains("for each class"));
    }

    let anchors = (1..7).map(|anchor| [7.5 * anchor as f32, 9.0]).collect();
    let model = YoloConfig {
        anchors,
        image_size: 96,
        ..YoloConfig::new(TrunkKind::DarknetTiny, vec!["red cell".into(), "b".into()])
    }
    .init(2, &device);
    let files = model.to_darknet().unwrap();
    fs::write(path("weights"), files.weights).unwrap();
    fs::write(path("cfg"), files.cfg.replace('=', " = ").replace('\n', "\r\n")).unwrap();
    fs::write(path("names"), format!("\u{feff}{}\n", files.names)).unwrap();
    let read = Yolo::load(&path("weights"), &device).unwrap();
    assert_eq!(&YoloConfig { pixels: PixelScale::IMAGENET, ..read.config().clone() }, model.config());
    assert_close("logits", &logits(&read), &logits(&model), 1e-5);
}
