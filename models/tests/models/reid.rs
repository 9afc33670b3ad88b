//! Re-identification's networks and losses against open-reid's, and on batches that it does not survive.

use burn::module::Module;
use burn::tensor::{Device, Tensor, TensorData};
use surefoot_models::reid::{HeadConfig, Labels, LossConfig, Neck, Pooling, RankBy, Reid, ReidConfig, loss};
use surefoot_models::trunk::TrunkKind;
use surefoot_models::weights::WeightsFile;
use surefoot_ops::{Pass, Precision, parameters};

use crate::{assert_close, fill, golden, values};

fn people(count: usize) -> Vec<String> {
    (0..count).map(|person| person.to_string()).collect()
}

fn matrix(values: Vec<f32>, width: usize) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), &Device::flex())
}

fn labels(identities: &[f32]) -> Labels {
    Labels::new(&identities.iter().map(|identity| *identity as u32).collect::<Vec<_>>(), &Device::flex())
}

/// open-reid's model with a 128 embedding, with softmax over 10 people or else with OIM.
fn open_reid(trunk: TrunkKind, has_oim: bool) -> ReidConfig {
    let base = ReidConfig::new(trunk, people(10));
    let head = HeadConfig { neck: Neck::OpenReid, embedding: 128, ..base.head };
    let loss = LossConfig { softmax: f32::from(!has_oim), oim: f32::from(has_oim), triplet: 0.0, ..base.loss };
    ReidConfig { last_stride: 2, head, loss, ..base }
}

#[test]
fn networks_match_open_reid_on_its_checkpoints() {
    for (name, trunk, [height, width]) in
        [("reid_inception", TrunkKind::Inception, [144, 56]), ("reid_resnet50", TrunkKind::Resnet50, [256, 128])]
    {
        let checkpoint = tempfile::NamedTempFile::new().unwrap();
        fill::write_checkpoint(checkpoint.path(), &fill::keys(name));
        let file = WeightsFile::open(checkpoint.path()).unwrap();
        let (model, transfer) = open_reid(trunk, false).init(0, &Device::flex()).start_from(&file).unwrap();
        assert!(
            transfer.fresh.is_empty() && transfer.unused.iter().all(|name| name.starts_with("base.fc.")),
            "{transfer}"
        );
        let with_oim = open_reid(trunk, true).init(0, &Device::flex()).start_from(&file).unwrap().0;

        let brightness = Tensor::<1>::from_floats([1.0, 3.0], &Device::flex()).reshape([2, 1, 1, 1]);
        let images = (fill::signal("image", [2, 3, height, width]) * brightness).permute([0, 2, 3, 1]);
        let mut pass = Pass::inference(Precision::F32);
        let map = model.trunk().forward(images.clone(), 1, &mut pass).remove(0).permute([0, 3, 1, 2]);
        let [_, channels, rows, columns] = map.dims();
        let features = model.forward(images.clone(), None, &mut pass);
        for (what, actual) in [
            ("map", values(map.reshape([2, channels / 16, 16, rows * columns]).narrow(2, 0, 1))),
            ("logits", values(model.logits(&features).unwrap())),
            ("pooled", values(features.pooled)),
            ("embedding", values(model.embed(images.clone(), &mut pass))),
            ("normalized", values(with_oim.embed(images, &mut pass))),
        ] {
            let expected = golden(name, what);
            let largest = expected.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
            assert_close(&format!("{name} {what}"), &actual, &expected, 1e-4 * largest);
        }
    }
}

#[test]
fn trunks_have_their_published_sizes() {
    for (trunk, count) in [
        (TrunkKind::Inception, 6_354_464),
        (TrunkKind::Resnet18, 11_176_512),
        (TrunkKind::Resnet101, 42_500_160),
        (TrunkKind::Resnet152, 58_143_808),
    ] {
        let built = trunk.init(&Device::flex()).train();
        let trained = parameters::list(&built).into_iter().filter(|(parameter, _)| parameter.trainable);
        assert_eq!(trained.map(|(parameter, _)| parameter.count()).sum::<usize>(), count, "{trunk:?}");
        assert_eq!(built.taps().last().unwrap().channels, trunk.channels());
    }
    let model = ReidConfig::new(TrunkKind::Resnet18, people(2)).init(0, &Device::flex());
    let map = model.trunk().forward(fill::signal("image", [1, 64, 32, 3]), 1, &mut Pass::inference(Precision::F32));
    assert_eq!(map[0].dims(), [1, 4, 2, 512], "a last stride of 1");
}

#[test]
fn the_triplet_loss_matches_open_reid() {
    let golden = |name: &str| golden("reid_triplet", name);
    for (name, margin) in [("margin_0_5", 0.5), ("margin_0_3", 0.3)] {
        let features = matrix(golden("features"), 10).autodiff().require_grad();
        let loss = loss::triplet(features.clone(), &labels(&golden("ids")), Some(margin));
        let gradient = features.grad(&loss.clone().backward()).unwrap();
        assert_close(name, &values(loss), &golden(&format!("{name}.loss")), 1e-5);
        assert_close(name, &values(gradient), &golden(&format!("{name}.grad")), 1e-5);
    }
}

/// JDAI-CV/fast-reid#30.
#[test]
fn a_batch_of_one_person_or_of_equal_images_has_a_finite_triplet_gradient() {
    for margin in [Some(0.3), None] {
        let features = fill::signal("features", [4, 6]).autodiff().require_grad();
        let loss = loss::triplet(features.clone(), &labels(&[7.0; 4]), margin);
        assert_eq!(values(features.grad(&loss.clone().backward()).unwrap()), [0.0; 24]);
        assert_eq!(values(loss), [0.0]);

        let features = matrix(vec![1.0; 24], 6).autodiff().require_grad();
        let loss = loss::triplet(features.clone(), &labels(&[0.0, 0.0, 1.0, 1.0]), margin);
        assert!(values(features.grad(&loss.clone().backward()).unwrap()).iter().all(|value| value.is_finite()));
        assert_close("loss", &values(loss), &[margin.unwrap_or(2f32.ln())], 1e-5);
    }
}

#[test]
fn oim_matches_open_reid_over_three_steps() {
    let mut table = matrix(vec![0.0; 5 * 8], 8);
    for step in 1..=3 {
        let golden = |name: &str| golden("reid_oim", &format!("step{step}.{name}"));
        let (raw, labels) =
            (fill::signal(&format!("oim.step{step}"), [6, 8]).autodiff().require_grad(), labels(&golden("ids")));
        let features = loss::unit_rows(raw.clone());
        let logits = loss::oim_logits(features.clone(), table.clone(), 30.0);
        let loss = loss::softmax(logits.clone(), &labels, 0.0);
        table = loss::oim_table(features.clone(), table, &labels, 0.5);
        assert_close("grad_raw", &values(raw.grad(&loss.clone().backward()).unwrap()), &golden("grad_raw"), 1e-4);
        assert_close("features", &values(features), &golden("features"), 1e-4);
        assert_close("logits", &values(logits), &golden("logits"), 1e-4);
        assert_close("loss", &values(loss), &golden("loss"), 1e-4);
        assert_close("table", &values(table.clone()), &golden("table"), 1e-5);
    }
}

#[test]
fn oim_takes_many_images_of_one_person_in_turn() {
    let (features, mut row) = (loss::unit_rows(fill::signal("features", [7, 3])), [1.0f32, 0.0, 0.0]);
    let table = loss::oim_table(features.clone(), matrix(row.repeat(2), 3), &labels(&[1.0; 7]), 0.5);
    for sample in values(features).chunks(3) {
        row = [0, 1, 2].map(|place| row[place] + sample[place]);
        row = row.map(|value| value / row.iter().map(|value| value * value).sum::<f32>().sqrt());
    }
    assert_close("table", &values(table), &[[1.0, 0.0, 0.0], row].concat(), 1e-5);
}

#[test]
fn smoothing_and_centres_give_the_figures_worked_by_hand() {
    // Probabilities of 1/4 and 3/4, against targets of 0.05 and 0.95.
    let smoothed = loss::softmax(matrix(vec![0.0, 3f32.ln()], 2), &labels(&[1.0]), 0.1);
    assert_close("softmax", &values(smoothed), &[-0.05 * 0.25f32.ln() - 0.95 * 0.75f32.ln()], 1e-6);

    let (features, labels) = (matrix(vec![1.0, 2.0, 3.0, 6.0, 0.0, 1.0], 2), labels(&[2.0, 2.0, 0.0]));
    let centres = matrix(vec![0.0, 0.0, 9.0, 9.0, 1.0, 1.0], 2);
    assert_close("centre", &values(loss::centre(features.clone(), centres.clone(), &labels)), &[31.0 / 3.0], 1e-5);
    assert_close(
        "centres",
        &values(loss::batch_centres(features, centres, &labels)),
        &[0.0, 1.0, 9.0, 9.0, 2.0, 4.0],
        1e-6,
    );
}

#[test]
fn gem_is_the_cube_root_of_the_mean_cube() {
    let base = ReidConfig::new(TrunkKind::Resnet18, people(2));
    let model = ReidConfig { head: HeadConfig { pooling: Pooling::Gem, ..base.head }, ..base }.init(0, &Device::flex());
    let (images, mut pass) = (fill::signal("image", [1, 32, 32, 3]), Pass::inference(Precision::F32));
    let map = model.trunk().forward(images.clone(), 1, &mut pass).remove(0).reshape([4, 512]);
    let expected = values(map.clamp_min(1e-6).powi_scalar(3).mean_dim(0).powf_scalar(1.0 / 3.0));
    assert_close("pooled", &values(model.forward(images, None, &mut pass).pooled), &expected, 1e-4);
}

#[test]
fn a_saved_model_embeds_alike_and_gives_its_classifier_to_the_same_people_only() {
    let base = ReidConfig::new(TrunkKind::Resnet18, people(3));
    let config = ReidConfig { head: HeadConfig { rank_by: RankBy::Logits, ..base.head }, ..base };
    let (model, saved) = (config.init(1, &Device::flex()), tempfile::NamedTempFile::new().unwrap());
    model.save(saved.as_file()).unwrap();
    let embed =
        |model: &Reid| values(model.embed(fill::signal("image", [2, 32, 16, 3]), &mut Pass::inference(Precision::F32)));
    assert_eq!(embed(&Reid::load(saved.path(), &Device::flex()).unwrap()), embed(&model));
    assert_eq!(embed(&model).len(), 2 * model.width());

    let start = |identities| {
        let other = ReidConfig { identities, ..config.clone() }.init(2, &Device::flex());
        other.start_from(&WeightsFile::open(saved.path()).unwrap()).unwrap().1.fresh
    };
    assert!(start(people(3)).is_empty());
    assert_eq!(start(["a", "b", "c"].map(String::from).into()), ["head.classifier.weight"]);
}
