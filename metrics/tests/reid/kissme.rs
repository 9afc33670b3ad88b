//! KISSME against its definition, and on the data that it is meant for.

use nalgebra::{DMatrix, DVector};
use surefoot_metrics::MetricError;
use surefoot_metrics::reid::{Features, Kissme, KissmeConfig, Protocol};

use crate::cases::{Case, Split, assert_close, label, noise, on_threads};
use crate::oracle;

fn fit(values: &[f32], width: usize, identities: &[u32], config: KissmeConfig) -> Result<Kissme, MetricError> {
    Kissme::fit(&Features::new(values, width)?, identities, config)
}

fn transform(kissme: &Kissme, values: &[f32], width: usize) -> Vec<f32> {
    kissme.transform(&Features::new(values, width).unwrap()).unwrap()
}

fn identities(split: &Split) -> Vec<u32> {
    split.labels.iter().map(|label| label.identity).collect()
}

/// Four images of each person. The last 6 axes tell people apart, the 6 before are louder noise, and any others are
/// faint noise around a large offset.
fn people(count: usize, width: usize, seed: u64) -> Split {
    let (centres, jitter) = (noise(count * width, seed), noise(4 * count * width, seed + 1));
    let value = |at: usize| match width - at % width {
        ..=6 => centres[at % centres.len()] + 0.05 * jitter[at],
        7..=12 => 3.0 * jitter[at],
        _ => 50.0 + 0.01 * jitter[at],
    };
    let labels = (0..4 * count).map(|row| label((row % count) as u32, (row / count) as u32)).collect();
    Split { values: (0..jitter.len()).map(value).collect(), labels, lost: vec![] }
}

#[test]
fn distances_follow_the_definition() {
    // There are more pairs of one person (80) than of two (56), so all of the latter are used.
    let identities = [0, 1, 0, 0, 0, 2, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0];
    let (rows, jitter) = (identities.len(), noise(identities.len() * 3, 1));
    let shifts = [[0.0, 0.0, 0.0], [3.0, 1.0, 0.0], [-1.0, 2.0, 0.0]];
    // The rare people vary least, which gives the metric a negative eigenvalue.
    let value = |at: usize, person: usize| shifts[person][at % 3] + jitter[at] * if person == 0 { 1.0 } else { 0.1 };
    let values: Vec<f32> = (0..rows * 3).map(|at| value(at, identities[at / 3] as usize)).collect();

    let difference = |(a, b): (usize, usize)| {
        DVector::from_fn(3, |axis, _| f64::from(values[3 * a + axis]) - f64::from(values[3 * b + axis]))
    };
    let pairs = || (0..rows).flat_map(|a| (0..rows).map(move |b| (a, b)));
    let precision = |same: bool| {
        let chosen = pairs().filter(|&(a, b)| a < b && (identities[a] == identities[b]) == same);
        let columns = DMatrix::from_columns(&chosen.map(difference).collect::<Vec<_>>());
        assert_eq!(columns.ncols(), if same { 80 } else { 56 });
        (&columns * columns.transpose() / columns.ncols() as f64).try_inverse().unwrap()
    };
    let mut eigen = (precision(true) - precision(false)).symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = value.max(0.0));
    let metric = eigen.recompose();
    let expected: Vec<_> = pairs().map(difference).map(|between| between.dot(&(&metric * &between))).collect();

    let kissme = fit(&values, 3, &identities, KissmeConfig::default()).unwrap();
    assert_eq!(kissme.width(), 2);
    let mapped = transform(&kissme, &values, 3);
    // The ridge moves each distance by some millionths.
    let tolerance = 1e-5 * expected.iter().copied().fold(0.0, f64::max);
    assert_close(&oracle::distances(&mapped, &mapped, 2).concat(), &expected, tolerance);
}

#[test]
fn it_learns_to_ignore_noise_on_unseen_people() {
    // The second needs PCA, and has more images than one chunk.
    for (width, max_width) in [(12, 128), (200, 12)] {
        let (train, test) = (people(150, width, 10), people(30, width, 20));
        let kissme = fit(&train.values, width, &identities(&train), KissmeConfig { max_width, seed: 0 }).unwrap();
        let mapped = Split { values: transform(&kissme, &test.values, width), ..test.clone() };
        let map = |split: Split, width| Case::new(split.clone(), split, width).score(Protocol::Market1501).unwrap().map;
        let (before, after) = (map(test, width), map(mapped, kissme.width()));
        assert!(before < 0.2 && after > 0.99 && kissme.width() <= 12, "mAP went from {before} to {after}");
    }
}

#[test]
fn the_seed_alone_decides_the_fit() {
    let train = people(150, 200, 10);
    let seeded = |seed| fit(&train.values, 200, &identities(&train), KissmeConfig { max_width: 40, seed }).unwrap();
    assert!(on_threads(1, || seeded(1)) == on_threads(3, || seeded(1)));
    assert!(seeded(1) != seeded(2));
}

#[test]
fn few_pairs_narrow_the_features() {
    let kissme = fit(&[0.0, 0.1, 0.0, 0.1, 0.0, 0.0, 5.0, 0.0, 0.1], 3, &[0, 0, 1], KissmeConfig::default()).unwrap();
    let mapped = transform(&kissme, &[0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0], 3);
    assert_eq!(mapped.len(), 3);
    assert!((mapped[1] - mapped[0]).abs() < 0.1 * (mapped[2] - mapped[0]).abs());
}

#[test]
fn singular_covariances_give_a_finite_map() {
    // Each person's images are identical, and all lie on one line.
    let identities: Vec<u32> = (0..40).map(|row| row % 4).collect();
    let values: Vec<_> = identities.iter().flat_map(|&person| [person as f32, 0.0, 1.0, -(person as f32)]).collect();
    for max_width in [0, 3, usize::MAX] {
        let kissme = fit(&values, 4, &identities, KissmeConfig { max_width, seed: 0 }).unwrap();
        let mapped = transform(&kissme, &values[..12], 4);
        assert_eq!(kissme.width(), 1);
        assert_close(&[f64::from((mapped[2] - mapped[0]) / (mapped[1] - mapped[0]))], &[2.0], 1e-5);
    }
}

#[test]
fn what_cannot_be_fitted_is_an_error() {
    let error = |values: &[f32], identities: &[u32]| fit(values, 2, identities, KissmeConfig::default()).unwrap_err();
    assert_eq!(error(&[], &[]), MetricError::NoPairs { same: 0, different: 0 });
    assert_eq!(error(&noise(6, 0), &[0, 1, 2]), MetricError::NoPairs { same: 0, different: 3 });
    assert_eq!(error(&noise(6, 0), &[4, 4, 4]), MetricError::NoPairs { same: 3, different: 0 });
    assert_eq!(error(&noise(6, 0), &[0, 0]), MetricError::LabelCount { split: "training", rows: 3, labels: 2 });
    assert_eq!(error(&[0.3; 8], &[0, 0, 1, 1]), MetricError::NoSeparation);
}

#[test]
fn only_features_of_the_training_width_are_transformed() {
    let train = people(10, 12, 10);
    let kissme = fit(&train.values, 12, &identities(&train), KissmeConfig::default()).unwrap();
    let error = kissme.transform(&Features::new(&[0.0; 12], 6).unwrap());
    assert_eq!(error, Err(MetricError::WidthMismatch { expected: 12, found: 6 }));
    assert!(transform(&kissme, &[], 12).is_empty());
}
