//! What must hold for any scenes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surefoot_data::segment::{IGNORED, Segmentation};

use crate::scenes::{Scene, WALL, scene, scores, truth};

/// Runs of which the first is an instance that counts.
fn runs() -> impl Strategy<Value = Vec<(u16, usize)>> {
    let class = prop_oneof![4 => 0..3_u16, 1 => Just(WALL), 1 => Just(IGNORED)];
    vec((class, 1..300_usize), 0..8).prop_map(|runs| [vec![(0, 150)], runs].concat())
}

fn scenes() -> impl Strategy<Value = Scene> {
    let confidence = prop_oneof![9 => (0..5_u8).prop_map(|step| f32::from(step) / 4.0), 1 => prop::num::f32::ANY];
    (runs(), vec((0..3_u16, confidence, 0..600_u32, 0..300_u32), 0..20)).prop_map(|(runs, masks)| {
        let points = runs.iter().map(|(_, length)| *length as u32).sum();
        let mask = |(class, confidence, start, length)| (class, confidence, start..u32::min(start + length, points));
        scene(&runs, &Vec::from_iter(masks.into_iter().map(mask)))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_truth_scores_one(runs in runs()) {
        let (mut end, mut predictions) = (0, Vec::new());
        for &(class, length) in &runs {
            end += length as u32;
            predictions.extend((class != IGNORED).then_some((class, 0.5, end - length as u32..end)));
        }
        let figures = scores(&[scene(&runs, &predictions)]).named();
        prop_assert!(figures.len() == 9 && figures.iter().all(|(_, figure)| *figure == 1.0), "{figures:?}");
    }

    #[test]
    fn no_prediction_scores_zero(runs in runs()) {
        let figures = scores(&[(truth(&runs), Segmentation::default())]).named();
        prop_assert!(figures.len() == 9 && figures.iter().all(|(_, figure)| figure.to_bits() == 0), "{figures:?}");
    }

    #[test]
    fn figures_are_fractions_that_ignore_the_order_and_repetition_of_scenes(a in scenes(), b in scenes()) {
        let once = scores(&[a.clone(), b.clone()]).named();
        for ((name, once), (_, twice)) in once.into_iter().zip(scores(&[b.clone(), a.clone(), b, a]).named()) {
            prop_assert!((0.0..=1.0).contains(&once) && (once - twice).abs() < 1e-12, "{name} {once} {twice}");
        }
    }
}
