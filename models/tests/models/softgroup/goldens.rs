//! The authors' S3DIS model, loaded through the importer.

use std::sync::LazyLock;

use burn::module::Module;
use burn::optim::GradientsParams;
use burn::tensor::{Device, Tensor};
use surefoot_data::segment::{Crop, IGNORED, NO_INSTANCE, PointLabels, cells};
use surefoot_models::softgroup::{Batch, Proposal, Refined, Scene, SoftGroup, group};
use surefoot_ops::{Pass, Precision, parameters, sparse};

use crate::fill::{self, signal};
use crate::sampled::{Golden, figures, gradients, total};
use crate::values;

const BACKBONE: Golden = Golden("softgroup/backbone");
const GROUPING: Golden = Golden("softgroup/grouping");
const POINTS: usize = 3410;

static MODEL: LazyLock<SoftGroup> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let factors = [(".conv.2.weight", 2.0), (".deconv.2.weight", 4.0)];
    let factor = |name: &str, _: &[usize]| {
        factors.iter().find(|(end, _)| name.ends_with(end)).map_or(1.0, |(_, factor)| *factor)
    };
    fill::write_scaled(file.path(), &fill::keys("softgroup/softgroup"), factor);
    SoftGroup::load(file.path(), &Device::flex()).unwrap()
});

/// The labels of the points in `range`, with their instances numbered from 0.
fn labels(golden: Golden, range: std::ops::Range<u32>) -> PointLabels {
    let classes: Vec<u16> =
        golden.get("semantic").iter().map(|class| if *class < 0.0 { IGNORED } else { *class as u16 }).collect();
    let instances: Vec<u32> =
        golden.get("instance").iter().map(|id| if *id < 0.0 { NO_INSTANCE } else { *id as u32 }).collect();
    let first_points = (0..).map_while(|instance| instances.iter().position(|own| *own == instance));
    let instance_classes = first_points.map(|point| classes[point]).collect();
    PointLabels { classes, instances, instance_classes }.select(&Vec::from_iter(range))
}

fn crops() -> [Crop; 2] {
    [0..1602, 1602..2502].map(|range| {
        let positions = MODEL.config().frame.place_for_test(&BACKBONE.rows("xyz")[range.clone()]);
        let (cells, labels) =
            (cells(&positions, 0.02).unwrap(), labels(BACKBONE, range.start as u32..range.end as u32));
        Crop { positions, cells, colours: BACKBONE.rows("rgb")[range].to_vec(), intensities: Vec::new(), labels }
    })
}

fn original<T>(path: &str, values: T) -> (String, T) {
    (SoftGroup::published_names(path).remove(0), values)
}

fn assert_trains(golden: Golden, model: &SoftGroup, found: GradientsParams, pass: Pass) {
    let named: Vec<_> = gradients(model, found).into_iter().map(|(path, values)| original(&path, values)).collect();
    golden.holds_gradients(&named, 6000, 1e-2);
    golden.holds_statistics(model, &pass.into_pending(), original);
}

#[test]
fn the_point_outputs_and_their_losses_match() {
    let trainable = parameters::list(&MODEL.clone().train()).into_iter().filter(|(parameter, _)| parameter.trainable);
    assert_eq!(trainable.map(|(parameter, _)| parameter.count()).sum::<usize>(), 30_838_874);
    let (crops, device) = (crops(), Device::flex());
    let batch = Batch::new(&crops, MODEL.config());
    let outputs = MODEL.forward(&batch, &mut Pass::inference(Precision::F32), &device);
    BACKBONE.holds_rows("logits", outputs.logits.clone(), 3);
    BACKBONE.holds_rows("offsets", outputs.offsets.clone(), 3);
    BACKBONE.holds("loss", &figures(&outputs.losses(&batch)));

    let sites = crops
        .iter()
        .enumerate()
        .flat_map(|(scene, crop)| crop.cells.iter().map(move |cell| sparse::Site::new(scene, *cell)));
    BACKBONE.holds_rows("features", sparse::blend(outputs.features, &sparse::Voxels::group(sites, [0; 3]).copies()), 7);
}

#[test]
fn a_step_of_the_first_stage_matches() {
    let (golden, model, mut pass) =
        (Golden("softgroup/backbone_train"), MODEL.clone().train(), Pass::training(Precision::F32));
    let batch = Batch::new(&crops(), model.config());
    let outputs = model.forward(&batch, &mut pass, &Device::flex());
    let losses = outputs.losses(&batch);
    golden.holds_rows("logits", outputs.logits, 7);
    golden.holds_rows("offsets", outputs.offsets, 7);
    golden.holds("loss", &figures(&losses));
    assert_trains(golden, &model, GradientsParams::from_grads(total(&losses).backward(), &model), pass);
}

#[test]
fn the_four_way_split_matches() {
    let (golden, [crop, _]) = (Golden("softgroup/four_way"), crops());
    let scene = Scene { positions: &crop.positions, colours: &crop.colours, intensities: &[] };
    let outputs =
        MODEL.forward_scene(scene, usize::MAX, &mut Pass::inference(Precision::F32), &Device::flex()).unwrap();
    for (name, values, width) in [("logits", &outputs.logits, 13), ("offsets", &outputs.offsets, 3)] {
        let by_point: Vec<f32> =
            outputs.rows.iter().flat_map(|row| &values[*row as usize * width..][..width]).copied().collect();
        golden.holds_within(name, &by_point, [width, 3], 1e-4);
    }
}

fn grouping_logits() -> Tensor<2> {
    let (mut logits, [first, second]) =
        (values(signal("group.logits", [POINTS, 13])), ["first", "second"].map(|name| GROUPING.get(name)));
    for (at, logit) in logits.iter_mut().enumerate() {
        *logit += if [first[at / 13], second[at / 13]].contains(&((at % 13) as f32)) { 4.0 } else { 0.0 };
    }
    Tensor::<1>::from_floats(&logits[..], &Device::flex()).reshape([POINTS, 13])
}

fn proposals() -> Vec<Proposal> {
    let members = GROUPING.get("members");
    let own =
        |bounds: &[f32]| members[bounds[0] as usize..bounds[1] as usize].iter().map(|member| *member as u32).collect();
    GROUPING.get("starts").windows(2).map(own).collect()
}

#[test]
fn the_proposals_match_member_for_member() {
    let (scores, second) = (
        values(burn::tensor::activation::softmax(grouping_logits(), 1)),
        GROUPING.get("scene").partition_point(|scene| *scene == 0.0),
    );
    let [positions, offsets] = ["positions", "offsets"].map(|name| GROUPING.rows::<3>(name));
    let shifted = |point: usize| [0, 1, 2].map(|axis| positions[point][axis] + offsets[point][axis]);
    assert_eq!(
        group(MODEL.config(), &[0..second, second..POINTS], |point, class| scores[13 * point + class], shifted),
        proposals()
    );
}

/// Holds the refinement's outputs and losses, and returns the losses.
fn refine(golden: Golden, model: &SoftGroup, features: Tensor<2>, shift: [f32; 3], pass: &mut Pass) -> [Tensor<1>; 3] {
    let refined = model.refine(
        features,
        &Vec::from_iter(0..POINTS as u32),
        &GROUPING.rows("positions"),
        &proposals(),
        shift,
        pass,
    );
    let losses =
        refined.losses(&proposals(), &labels(GROUPING, 0..POINTS as u32), &model.config().instance_classes()).unwrap();
    let Refined { class_logits, overlaps, mask_logits, cells } = refined;
    let by_member = sparse::Blend::gather(mask_logits.dims()[0], cells.concat());
    golden.holds_rows("class_logits", class_logits, 1);
    golden.holds_rows("iou_scores", overlaps, 1);
    golden.holds_rows("mask_logits", sparse::blend(mask_logits, &by_member), 7);
    golden.holds("loss", &figures(&losses));
    losses
}

#[test]
fn the_refinement_and_its_instances_match() {
    let (golden, features, pass) =
        (Golden("softgroup/refine"), signal("refine.features", [POINTS, 32]), &mut Pass::inference(Precision::F32));
    refine(golden, &MODEL, features.clone(), [0.0; 3], pass);
    let classes: Vec<u16> = grouping_logits().argmax(1).into_data().iter().collect();
    let found = MODEL
        .instances(
            features,
            &Vec::from_iter(0..POINTS as u32),
            &GROUPING.rows("positions"),
            &proposals(),
            &classes,
            pass,
        )
        .unwrap();
    let exact = found.iter().map(|instance| {
        [instance.class.into(), instance.points.len() as f32, instance.points.iter().sum::<u32>() as f32]
    });
    let [classes, sizes, sums] = ["class", "size", "index_sum"].map(|name| golden.get(&format!("instances.{name}")));
    assert_eq!(
        exact.collect::<Vec<_>>(),
        (0..classes.len()).map(|at| [classes[at], sizes[at], sums[at]]).collect::<Vec<_>>()
    );
    golden.holds("instances.confidence", &found.iter().map(|instance| instance.confidence).collect::<Vec<_>>());
}

#[test]
fn a_step_of_the_refinement_matches() {
    let (golden, model, mut pass) =
        (Golden("softgroup/refine_train"), MODEL.clone().train(), Pass::training(Precision::F32));
    let features = signal("refine.features", [POINTS, 32]).autodiff().require_grad();
    let found = total(&refine(golden, &model, features.clone(), [0.25, 0.5, 0.75], &mut pass)).backward();
    golden.holds_within("grad.features", &values(features.grad(&found).unwrap()), [32, 17], 1e-2);
    assert_trains(golden, &model, GradientsParams::from_grads(found, &model), pass);
}
