//! Both networks, loaded through the importer, stage by stage.

use burn::module::Module;
use burn::optim::GradientsParams;
use burn::tensor::{Device, Tensor};
use surefoot_data::lidar::{Layout, Preset};
use surefoot_models::lidar::{Anchors, Batch, Frame, Kind, PvRcnn, PvRcnnConfig};
use surefoot_models::weights::WeightsFile;
use surefoot_ops::{Pass, Precision, parameters};
use tempfile::NamedTempFile;

use super::{assert_found, config, given, numbers, objects};
use crate::sampled::{Golden, figures, gradients, total};
use crate::sparse::coordinates;
use crate::{fill, values};

struct Case {
    files: [String; 3],
    model: PvRcnn,
    checkpoint: NamedTempFile,
}

fn channels_first(maps: Tensor<4>) -> Vec<f32> {
    values(maps.permute([0, 3, 1, 2]))
}

impl Case {
    fn new(kind: Kind) -> Self {
        let (name, sparse_factor) =
            if kind == Kind::Pvrcnn { ("lidar/pv_rcnn", 1.5) } else { ("lidar/pv_rcnn_pp", 1.25) };
        let checkpoint = NamedTempFile::new().unwrap();
        fill::write_scaled(checkpoint.path(), &fill::keys(name), |name, shape| match name {
            "dense_head.conv_box.weight" | "roi_head.reg_layers.7.weight" => 0.25,
            _ if shape.len() == 5 => sparse_factor,
            _ => 1.0,
        });
        let (model, transfer) =
            config(kind).init(0, &Device::flex()).start_from(&WeightsFile::open(checkpoint.path()).unwrap()).unwrap();
        assert!(transfer.fresh.is_empty() && transfer.unused.is_empty(), "{transfer}: {:?}", transfer.fresh);
        Self { files: ["stage1", "stage2", "train"].map(|part| format!("{name}_{part}")), model, checkpoint }
    }

    fn batch(&self) -> Batch {
        let mut frames: Vec<_> =
            objects(Golden(&self.files[1])).into_iter().map(|objects| Frame { objects, ..Frame::default() }).collect();
        for row in Golden(&self.files[0]).get("points").chunks(1 + self.model.config().trunk.columns) {
            frames[row[0] as usize].points.positions.push([row[1], row[2], row[3]]);
            frames[row[0] as usize].points.features.extend(&row[4..]);
        }
        Batch::new(frames, self.model.config(), true)
    }

    fn holds_in_inference(&self, keypoint_step: usize) {
        let ([first, second, _], model) = (self.files.each_ref().map(|file| Golden(file)), &self.model);
        let (batch, pass, columns) = (self.batch(), &mut Pass::inference(Precision::F32), model.config().trunk.columns);
        let in_order = |values: &[f32], width: usize| {
            batch
                .voxels
                .appearance
                .concat()
                .into_iter()
                .flat_map(|row| values[row as usize * width..][..width].to_vec())
                .collect::<Vec<_>>()
        };
        assert_eq!(in_order(&coordinates(&batch.voxels.levels[0]), 4), first.get("voxel.coords"));
        first.holds_within("voxel.features", &in_order(&batch.voxels.features, columns), [columns, 7], 1e-6);

        let stage = model.first_stage(&batch, pass, &Device::flex());
        for (level, (name, step)) in stage.trunk.levels.iter().zip([
            ("conv1", 61),
            ("conv2", 61),
            ("conv3", 61),
            ("conv4", 61),
            ("conv_out", 29),
        ]) {
            let shape = [level.sites.list().len() as u32].into_iter().chain(level.sites.extent());
            assert_eq!(shape.map(|side| side as f32).collect::<Vec<_>>(), first.get(&format!("{name}.shape")));
            first.holds_within(&format!("{name}.coords"), &coordinates(&level.sites), [4, step], 0.0);
            first.holds_rows(&format!("{name}.features"), level.features.clone(), step);
        }
        first.holds_within("bev", &channels_first(stage.maps.clone()), [1, 101], 1e-4);
        if let Some(fields) = &stage.fields {
            let all = Tensor::cat(vec![fields.clone(), stage.logits.clone()], 1).reshape([2, 24, 32, 11]);
            for (name, start, width) in
                [("center", 0, 2), ("center_z", 2, 1), ("dim", 3, 3), ("rot", 6, 2), ("hm", 8, 3)]
            {
                first.holds_within(
                    &format!("head.{name}"),
                    &channels_first(all.clone().narrow(3, start, width)),
                    [1, 5],
                    1e-4,
                );
            }
        } else {
            first.holds_within(
                "anchors",
                &numbers((0..4608).map(|place| Anchors(model.config()).get(place))),
                [7, 11],
                1e-6,
            );
            first.holds_rows("head.cls", stage.logits.clone(), 11);
            assert_found(first, ["proposal", "logits"], &model.propose(&stage, false).unwrap().concat());
        }

        let proposals: Vec<Vec<_>> =
            given(second).iter().map(|own| own.iter().map(|found| found.cuboid).collect()).collect();
        let (keypoints, gathered) = model.gather(&batch, &stage.trunk, &proposals, pass);
        let before = first.get("points").chunks(1 + columns).filter(|row| row[0] == 0.0).count() as u32;
        let rows = keypoints
            .rows
            .iter()
            .zip([0, before])
            .flat_map(|(rows, before)| rows.iter().map(move |row| (before + row) as f32));
        assert_eq!(rows.collect::<Vec<_>>(), second.get("keypoint.rows"));
        second.holds_rows("keypoint.joined", gathered.joined.clone(), keypoint_step);
        second.holds_rows("keypoint.fused", gathered.fused.clone(), keypoint_step);
        second.holds_rows("keypoint.logits", gathered.logits.clone(), 1);
        second.holds("keypoint.loss", &values(keypoints.loss(gathered.logits.clone(), &batch.objects())));
        let refined = model.refine(&keypoints, &gathered, &proposals, pass);
        second.holds_rows("roi.pooled", refined.pooled, 59);
        second.holds_rows("roi.logits", refined.logits, 1);
        second.holds_rows("roi.residuals", refined.codes, 1);
        for (frame, found) in model.detect_among(&batch, &stage.trunk, given(second), pass).unwrap().iter().enumerate()
        {
            assert_found(second, [&format!("final.{frame}"), "scores"], found);
        }
    }

    fn holds_in_training(&self) {
        let (golden, model, batch, mut pass) =
            (Golden(&self.files[2]), self.model.clone().train(), self.batch(), Pass::training(Precision::F32));
        let stage = model.first_stage(&batch, &mut pass, &Device::flex());
        let losses: Vec<_> = model.first_losses(&stage, &batch).into_iter().map(|(_, term)| term).collect();
        golden.holds_within("bev", &channels_first(stage.maps), [1, 401], 1e-4);
        golden.holds("loss", &[figures(&losses), values(total(&losses))].concat());

        let all: Vec<_> = parameters::list(&model).into_iter().map(|(parameter, _)| parameter).collect();
        let original = |path: &str, ours: Vec<f32>| {
            let parameter = all.iter().find(|parameter| parameter.path == path).unwrap();
            let (name, flat) = (model.published_name(parameter), Tensor::<1>::from_floats(&ours[..], &Device::flex()));
            // We keep a running mean less the bias before its norm.
            let bias = name.strip_suffix("bn1.running_mean").map(|block| format!("{block}conv1.bias"));
            let bias = bias
                .or((name == "dense_head.shared_conv.1.running_mean").then(|| "dense_head.shared_conv.0.bias".into()));
            let theirs = match (&parameter.shape[..], bias) {
                (_, Some(bias)) => {
                    ours.iter().zip(fill::weight(&bias, &parameter.shape)).map(|(mean, bias)| mean + bias).collect()
                }
                (&[outputs, height, width, inputs], _) => {
                    channels_first(flat.reshape([outputs, height, width, inputs]))
                }
                (&[outputs, 4, inputs], _) => values(flat.reshape([outputs, 4, inputs]).permute([2, 0, 1])),
                _ => ours,
            };
            (name, theirs)
        };
        let found = gradients(&model, GradientsParams::from_grads(total(&losses).backward(), &model));
        golden.holds_gradients(
            &found.into_iter().map(|(path, values)| original(&path, values)).collect::<Vec<_>>(),
            2500,
            0.05,
        );
        golden.holds_statistics(&model, &pass.into_pending(), original);
    }
}

#[test]
fn pv_rcnn_matches() {
    let case = Case::new(Kind::Pvrcnn);
    case.holds_in_inference(131);
    case.holds_in_training();

    // The checkpoint alone tells that it is KITTI's.
    let (classes, preset) = Preset::published(Layout::Kitti).unwrap();
    let model = PvRcnn::load(case.checkpoint.path(), &Device::flex()).unwrap();
    assert_eq!(*model.config(), PvRcnnConfig::new(Kind::Pvrcnn, classes, &preset));
    let trainable = parameters::list(&model.train()).into_iter().filter(|(parameter, _)| parameter.trainable);
    assert_eq!(trainable.map(|(parameter, _)| parameter.count()).sum::<usize>(), 13_115_697);
}

#[test]
fn pv_rcnn_plus_matches() {
    let case = Case::new(Kind::PvrcnnPlus);
    case.holds_in_inference(29);
    case.holds_in_training();
}
