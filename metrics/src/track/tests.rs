use rand::RngExt;
use serde::Deserialize;
use surefoot_data::random::keyed;
use surefoot_data::track::Mask;
use surefoot_data::{Rect, Size};

use super::*;
use crate::MetricError;

const SIZE: Size = Size::new(160, 120);

#[derive(Deserialize)]
struct Golden {
    /// Each frame's true and predicted `x, y, w, h`.
    videos: Vec<Vec<[Option<[f32; 4]>; 2]>>,
    otb: Figures,
    got10k: Figures,
}

#[derive(Deserialize)]
struct Figures {
    named: std::collections::BTreeMap<String, f64>,
    success: Vec<f64>,
}

#[test]
fn boxes_score_as_in_the_got10k_toolkit() {
    let golden: Golden = serde_json::from_str(include_str!("../../tests/goldens/got10k_scores.json")).unwrap();
    let rect = |[x, y, w, h]: [f32; 4]| Rect::new(x, y, x + w, y + h);
    for (protocol, expected) in [(Protocol::Otb, golden.otb), (Protocol::Got10k, golden.got10k)] {
        let mut evaluator = Evaluator::new(protocol);
        for video in &golden.videos {
            let [truth, predicted] = [0, 1].map(|side| Vec::from_iter(video.iter().map(|frame| frame[side].map(rect))));
            evaluator.add_boxes(&truth, &predicted, SIZE);
        }
        let scores = evaluator.finish().unwrap();
        assert_eq!(scores.success.len(), expected.success.len());
        assert!(scores.success.iter().zip(&expected.success).all(|(a, b)| (a - b).abs() < 1e-12));
        for (name, value) in expected.named {
            let found = scores.named().into_iter().find(|(other, _)| *other == name).unwrap().1;
            assert!((found - value).abs() < 1e-12, "{protocol} {name}: {found} is not {value}");
        }
    }
}

#[test]
fn normalised_precision_is_the_mean_of_its_curve() {
    let truth = Rect::new(0.0, 0.0, 200.0, 10.0);
    let mut evaluator = Evaluator::new(Protocol::Lasot);
    evaluator.add_boxes(&[Some(truth); 2], &[None, Some(truth.translated(51.0, 0.0))], SIZE);
    let scores = evaluator.finish().unwrap();
    assert_eq!((scores.precision, scores.normalised_precision), (0.5, (51.0 + 25.0) / 102.0));
    assert!(success_plot(&scores).contains("points=\"60.0,40.0 80.0,40.0 "));
}

#[test]
fn nothing_to_score_and_results_that_do_not_fit_are_errors() {
    let rect = Some(Rect::new(0.0, 0.0, 5.0, 5.0));
    let error = |add: &dyn Fn(&mut Evaluator)| {
        let mut evaluator = Evaluator::new(Protocol::Otb);
        add(&mut evaluator);
        evaluator.finish().unwrap_err()
    };
    assert_eq!(error(&|at| at.add_boxes(&[rect, None], &[rect; 2], SIZE)), MetricError::NoTrackedFrame { videos: 1 });
    assert!(error(&|at| at.add_boxes(&[rect; 3], &[rect; 2], SIZE)).to_string().contains("3 frames but 2"));
    for (size, id, part) in [(SIZE, 2, "id 2"), (SIZE.transposed(), 1, "120x160")] {
        let error = error(&|evaluator| {
            let mut video = evaluator.video(1);
            video.add(&Mask::empty(SIZE), &Mask { size, ids: vec![id; 160 * 120] });
            evaluator.add_video(video);
        });
        assert!(error.to_string().contains(part));
    }
}

#[test]
fn masks_count_after_an_objects_first_frame_and_before_the_last() {
    let mask = |ids: [u8; 4]| Mask { size: Size::new(4, 1), ids: ids.to_vec() };
    let frames = [
        ([1, 1, 0, 0], [0, 0, 0, 0]),
        ([1, 1, 255, 2], [1, 0, 1, 0]),
        ([0, 0, 2, 2], [0, 0, 0, 2]),
        ([1, 1, 2, 2], [0, 0, 0, 0]),
    ];
    let mut evaluator = Evaluator::new(Protocol::Davis);
    let mut video = evaluator.video(2);
    frames.into_iter().for_each(|(truth, predicted)| video.add(&mask(truth), &mask(predicted)));
    evaluator.add_video(video);
    let scores = evaluator.finish().unwrap();
    assert_eq!((scores.j, scores.f), (Some(((1.0 / 3.0 + 1.0) / 2.0 + 0.5) / 2.0), Some(1.0)));
    assert_eq!(scores.named()[0].0, "jf");
}

#[test]
fn the_boundary_measure_matches_its_definition() {
    let size = Size::new(250, 30);
    let edges = |mask: &Mask, id: u8| {
        let is_object = |x: i32, y: i32| mask.ids[(y * 250 + x) as usize] == id;
        let differs = |&(y, x): &(i32, i32)| {
            let neighbours = [(x + 1, y), (x, y + 1), (x + 1, y + 1)];
            neighbours.iter().any(|&(a, b)| a < 250 && b < 30 && is_object(a, b) != is_object(x, y))
        };
        (0..30).flat_map(|y| (0..250).map(move |x| (y, x))).filter(differs).collect::<Vec<_>>()
    };
    for seed in 0..10 {
        let mut random = keyed(&[seed]);
        let masks = [(); 2].map(|()| {
            let mut mask = Mask::empty(size);
            for id in [1, 2, 255, 1, 2].repeat(4) {
                let [x, y] = [250.0, 30.0].map(|side: f32| random.random_range(0.0..side));
                let patch = Mask::filled(size, Rect::from_centre(x, y, 30.0, 9.0));
                mask.ids.iter_mut().zip(patch.ids).filter(|(_, is_in)| *is_in == 1).for_each(|(at, _)| *at = id);
            }
            mask
        });
        let [a, b] = [edges(&masks[0], 2), edges(&masks[1], 2)];
        assert_eq!(boundary::boundaries(&masks[0], 2)[1], a);
        let share = |from: &[(i32, i32)], to: &[(i32, i32)]| {
            let is_near = |p: &&(i32, i32)| to.iter().any(|q| (p.0 - q.0).pow(2) + (p.1 - q.1).pow(2) <= 9);
            from.iter().filter(is_near).count() as f64 / from.len() as f64
        };
        let expected = 2.0 / (1.0 / share(&a, &b) + 1.0 / share(&b, &a));
        assert!((boundary::f_measure(&a, &b, size) - expected).abs() < 1e-12);
    }
}
