//! DiMP and RTS against their originals, with weights that come through the importer.

use burn::module::Module;
use burn::optim::GradientsParams;
use burn::tensor::{Device, Tensor};
use surefoot_data::picture::Picture;
use surefoot_data::track::online::{DimpSettings, DimpTracker, State, mask_from_box};
use surefoot_data::{Rect, Size};
use surefoot_models::track::{Clips, Extent, Following, Kind, Outliner, Side, Tracker};
use surefoot_models::weights::WeightsFile;
use surefoot_ops::{Pass, Precision, parameters};

use crate::sampled::{self, Golden};
use crate::{assert_close, fill, goldens, values};

/// The goldens' value of entry `index` of a tensor, whose plain rule gives `w`.
fn adjusted(name: &str, index: usize, w: f32, is_rts: bool) -> f32 {
    let distance = 0.1 * index as f32;
    match name.strip_prefix("classifier.filter_optimizer.").unwrap_or(name) {
        "classifier.filter_initializer.filter_conv.bias" => 0.01 * w,
        "log_step_length" => 0.9f32.ln() + 0.25 * w,
        "filter_reg" => 0.1 + 0.25 * w,
        "label_map_predictor.weight" => (-distance * distance / (2.0 * 0.9 * 0.9)).exp() + 0.25 * w,
        "target_mask_predictor.0.weight" => 3.0 * (2.0 - distance).tanh() + 0.25 * w,
        "spatial_weight_predictor.weight" => 1.0 + 0.25 * w,
        "target_model.filter_optimizer.residual_module.filter_reg" => 0.25,
        "label_encoder.label_pred.0.weight" => 4.0 * w,
        "label_encoder.samp_w_pred.bias" | "decoder.project.conv2.bias" => w + 1.0,
        _ if is_rts && name.ends_with(".bn3.weight") => 0.25 * w,
        _ if name.ends_with(".reduce.2.weight") => 0.05 * w,
        _ => w,
    }
}

/// One of the originals, with these further `factors` on some of its tensors.
fn imported(model: &str, factors: &[(&str, f32)], device: &Device) -> Tracker {
    let (keys, file) = (fill::keys(&format!("track/{model}")), tempfile::NamedTempFile::new().unwrap());
    let tensor = |(name, shape): &(String, Vec<usize>)| {
        let factor = factors.iter().find(|(own, _)| name.ends_with(own)).map_or(1.0, |(_, factor)| *factor);
        fill::weight(name, shape)
            .enumerate()
            .map(|(index, w)| factor * adjusted(name, index, w, model == "rts50"))
            .collect()
    };
    fill::write_values(file.path(), &keys, keys.iter().map(tensor));
    Tracker::load(file.path(), device).unwrap()
}

/// `[outer, inner, any]` as `[inner, outer, any]`: the originals lay a batch out frame by frame.
fn swapped<T: Clone>(values: &[T], [outer, inner]: [usize; 2]) -> Vec<T> {
    let parts: Vec<_> = values.chunks(values.len() / (outer * inner)).collect();
    (0..outer * inner).flat_map(|place| parts[place % outer * inner + place / outer].to_vec()).collect()
}

fn rects(golden: Golden, name: &str, counts: [usize; 2]) -> Vec<Rect> {
    swapped(&golden.rows(name), counts).into_iter().map(|[x, y, w, h]| Rect::new(x, y, x + w, y + h)).collect()
}

fn side(golden: Golden, name: &str, [frames, sequences, height, width]: [usize; 4], is_rts: bool) -> Side {
    let images =
        fill::signal(&format!("{name}_images"), [frames, sequences, 3, height, width]).permute([1, 0, 3, 4, 2]);
    let (images, rects) = (
        images.reshape([frames * sequences, height, width, 3]),
        rects(golden, &format!("in.{name}_boxes"), [frames, sequences]),
    );
    let mask = |rect: &Rect| {
        let [x, y, w, h] = [rect.x1, rect.y1, rect.width(), rect.height()].map(|value| value as usize);
        (0..height * width)
            .map(move |at| u8::from((x..x + w).contains(&(at % width)) && (y..y + h).contains(&(at / width))))
    };
    // The original RTS takes blue first, and the importer turns its stem round.
    Side { images: if is_rts { images.flip([3]) } else { images }, masks: rects.iter().flat_map(mask).collect(), rects }
}

/// Holds a training pass on clips of this many training frames, test frames and sequences, and this height and width.
fn holds_a_pass(name: &str, [known, tested, sequences, height, width]: [usize; 5], tolerance: f32, loose: f32) {
    let (file, device) = (format!("track/{name}_train"), Device::flex().autodiff());
    let (golden, model) = (Golden(&file), imported(name, &[], &device));
    let is_rts = model.config().kind == Kind::Rts;
    let mut clips = Clips {
        sequences,
        train: side(golden, "train", [known, sequences, height, width], is_rts),
        test: side(golden, "test", [tested, sequences, height, width], is_rts),
        proposals: Vec::new(),
        deviation: if is_rts { 0.05 * 390f32.sqrt() } else { 0.9 },
    };
    if !is_rts {
        let ious =
            swapped(&values((fill::signal("proposal_iou", [tested, sequences, 8]) + 1.0) / 2.0), [tested, sequences]);
        clips.proposals = rects(golden, "in.proposals", [tested, sequences]).into_iter().zip(ious).collect();
    }
    let outputs =
        model.forward(&clips, Extent { instances: true, fixed_trunk: true }, &mut Pass::training(Precision::F32));
    let by_frame = |tensor: &Tensor<2>| swapped(&values(tensor.clone()), [sequences, tested]);
    golden.holds("test_label", &swapped(&outputs.labels, [sequences, tested]));
    golden.holds_within("scores", &Vec::from_iter(outputs.scores.iter().flat_map(by_frame)), [1, 1], tolerance);
    outputs.overlaps.iter().for_each(|overlaps| golden.holds_within("iou", &by_frame(overlaps), [1, 1], tolerance));
    outputs.masks.iter().for_each(|logits| golden.holds_within("mask_logits", &by_frame(logits), [1, 7], tolerance));

    let terms = outputs.losses(&clips).unwrap();
    for (term, value) in &terms {
        let (theirs, share) = match term.split_once('/') {
            Some((_, plain)) if plain.starts_with("test_") => (format!("ClfTrain/{plain}"), tolerance),
            Some((_, figure)) => (format!("Stats/{figure}"), 1e-2),
            None if ["init_clf", "iter_clf"].contains(term) => (format!("Loss/test_{term}"), tolerance),
            None => (format!("Loss/{term}"), tolerance),
        };
        golden.holds_within(&theirs, &values(value.clone()), [1, 1], share);
    }
    let losses: Vec<_> = terms.into_iter().filter(|(term, _)| !term.contains('/')).map(|(_, value)| value).collect();
    golden.holds_within("Loss/total", &values(sampled::total(&losses)), [1, 1], tolerance);

    let found = GradientsParams::from_grads(sampled::total(&losses).backward(), &model);
    let (all, mut wanted) = (parameters::list(&model.valid()), golden.names("grad."));
    for (path, gradient) in sampled::gradients(&model, found) {
        let parameter = &all.iter().find(|(parameter, _)| parameter.path == path).unwrap().0;
        for theirs in wanted.extract_if(.., |theirs| *theirs == model.published_name(parameter)) {
            let gradient = match parameter.shape[..] {
                [outputs, height, width, inputs] => values(
                    Tensor::<1>::from_floats(&gradient[..], &Device::flex())
                        .reshape([outputs, height * width, inputs])
                        .swap_dims(1, 2),
                ),
                _ => gradient.clone(),
            };
            let is_deep =
                is_rts || ["feature_extractor.", "bb_regressor.conv"].iter().any(|start| theirs.starts_with(start));
            let step = if theirs.contains(".feature_extractor.") { 2003 } else { 1 };
            golden.holds_within(
                &format!("grad.{theirs}"),
                &gradient,
                [1, step],
                if is_deep { loose } else { tolerance },
            );
        }
    }
    assert_eq!(wanted, [""; 0]);
}

#[test]
fn dimp18_trains_as_the_original() {
    holds_a_pass("dimp18", [2, 2, 3, 128, 160], 1e-3, 5e-2);
}

#[test]
fn dimp50_trains_as_the_original() {
    holds_a_pass("dimp50", [2, 2, 3, 128, 160], 1e-3, 5e-2);
}

#[test]
fn rts_trains_as_the_original() {
    holds_a_pass("rts50", [1, 3, 2, 128, 192], 1e-4, 1e-2);
}

/// A textured target that moves, meets a faint copy in frame 3, is away in frame 5, and meets a true copy in frame 7.
fn synthetic_video() -> Vec<Picture> {
    let blocks = |name, shape, depth: f32| values((fill::signal::<3>(name, shape) * depth).floor() + 128.0);
    let (background, target) = (blocks("background", [30, 40, 3], 16.0), blocks("target", [9, 7, 3], 128.0));
    let frame = |time: usize| {
        let (left, top) = (100 + 40 * time, 250 - 25 * time);
        let copies = match time {
            2 => vec![(left, false), (left + 140, true)],
            4 => Vec::new(),
            6 => vec![(left, false), (left - 140, false)],
            _ => vec![(left, false)],
        };
        let mut pixels: Vec<u8> = (0..480 * 640 * 3)
            .map(|at| background[(at / 1920 / 16 * 40 + at % 1920 / 48) * 3 + at % 3] as u8)
            .collect();
        for ((left, is_faint), at) in copies.into_iter().flat_map(|copy| (0..144 * 336).map(move |at| (copy, at))) {
            let value = target[(at / 336 / 16 * 7 + at % 336 / 48) * 3 + at % 3] as u8;
            pixels[(top + at / 336) * 1920 + 3 * left + at % 336] = if is_faint { value / 2 + 64 } else { value };
        }
        Picture::new(Size::new(640, 480), pixels).unwrap()
    };
    (0..8).map(frame).collect()
}

#[test]
fn dimp_tracks_as_the_original() {
    let (golden, frames, device) = (Golden("track/dimp18_track_synthetic"), synthetic_video(), Device::flex());
    let model = imported("dimp18", &[("label_map_predictor.weight", 2.0), ("iou_predictor.weight", 0.005)], &device);
    let (following, settings) =
        (Following::new(&model, [288; 2], Precision::F32, &device), DimpSettings::default().without_randomness());
    let mut tracker =
        DimpTracker::start(following, settings, &frames[0], Rect::new(100.0, 250.0, 212.0, 394.0), 0).unwrap();

    let tracked: Vec<_> = frames[1..].iter().map(|frame| tracker.track(frame).unwrap()).collect();
    let boxes = tracked.iter().flat_map(|step| [step.rect.x1, step.rect.y1, step.rect.width(), step.rect.height()]);
    assert_close("boxes", &boxes.collect::<Vec<_>>(), &golden.get("boxes"), 0.01);
    let states = [State::Normal, State::HardNegative, State::Uncertain, State::Lost];
    assert!(
        tracked.iter().map(|step| step.state).eq(golden.get("flags").into_iter().map(|flag| states[flag as usize]))
    );
    // One score lies within rounding of zero, where the loss has a corner. Its side moves the filter by 0.5%.
    golden.holds_within("final.filter", &values(tracker.model().filter().unwrap().clone()), [1, 1], 1e-2);
}

/// No output of the original is at hand. Its names are RTS's with the changes that the authors describe.
#[test]
fn the_box_to_mask_network_loads_whole_or_not_at_all_and_heeds_its_box() {
    let mut keys = Vec::new();
    for (name, mut shape) in fill::keys("track/rts50").into_iter().filter(|(name, _)| !name.starts_with("cl")) {
        if let Some(layer) = name.strip_prefix("label_encoder.") {
            keys.push((format!("segm_encoder.{layer}"), shape.clone()));
            shape.iter_mut().skip(1).take(usize::from(layer.contains("_pred"))).for_each(|inputs| *inputs = 128);
            keys.push((format!("bbox_encoder.{layer}"), shape.clone()));
        }
        if name.contains(".transform.") {
            shape
                .iter_mut()
                .take(2)
                .filter(|channels| !channels.is_power_of_two())
                .for_each(|channels| *channels += 16);
        }
        keys.push((name, shape));
    }
    keys.push(("target_model_segm.filter_optimizer.residual_module.filter_reg".into(), vec![1]));
    for encoder in ["label_encoder", "bbox_encoder"] {
        let joining = [("conv1.weight", 576), ("conv2.weight", 128), ("downsample.weight", 576)];
        keys.extend(joining.map(|(layer, inputs)| (format!("{encoder}.res3.{layer}"), vec![128, inputs, 3, 3])));
        keys.push((format!("{encoder}.res3.downsample.bias"), vec![128]));
        keys.extend(
            ["weight", "bias", "running_mean", "running_var"]
                .map(|part| (format!("{encoder}.label_pred.1.{part}"), vec![16])),
        );
    }
    let (file, device) = (tempfile::NamedTempFile::new().unwrap(), Device::flex());
    fill::write_checkpoint(file.path(), &keys);
    let (outliner, frame) = (Outliner::load(file.path(), &device).unwrap(), &synthetic_video()[0]);
    let logits = |rect: Rect| {
        let mut seen = Vec::new();
        let network = |patch: &[f32], filled: &[f32]| {
            seen = outliner.logits(patch, filled, [64, 96], &mut Pass::inference(Precision::F32)).unwrap();
            Ok::<_, ()>(vec![9.0; 64 * 96])
        };
        let mask = mask_from_box(frame, rect, Size::new(96, 64), network).unwrap();
        assert_eq!(mask.iter().filter(|is_set| **is_set).count(), rect.area() as usize);
        seen
    };
    let [wide, tall] = [Rect::new(100.0, 280.0, 200.0, 320.0), Rect::new(130.0, 250.0, 170.0, 350.0)].map(logits);
    assert!(wide.len() == 64 * 96 && wide.iter().all(|logit| logit.is_finite()) && wide != tall);

    fill::write_checkpoint(file.path(), &keys[..keys.len() - 1]);
    assert!(
        Outliner::load(file.path(), &device).unwrap_err().to_string().contains("bbox_encoder.label_pred.1.running_var")
    );
}

#[test]
fn checkpoints_that_hold_class_instances_open_in_both_containers() {
    for container in ["zip", "legacy"] {
        let file = WeightsFile::open(&goldens().join(format!("track/checkpoint_{container}.pth.tar"))).unwrap();
        for (name, shape) in [
            ("label_encoder.conv_block.0.weight", &[16, 1, 3, 3][..]),
            ("target_model.filter_optimizer.residual_module.filter_reg", &[1]),
        ] {
            assert_eq!(file.values(name).unwrap(), fill::weight(name, shape).collect::<Vec<_>>());
        }
    }
}
