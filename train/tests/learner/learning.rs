//! Optimisers, groups, accumulation, stages and the loader.

use std::sync::Arc;

use burn::data::dataloader::DataLoader;
use surefoot_train::*;
use tempfile::tempdir;

use crate::toy::{BATCH, Fault, Toy, config, events, published, state, x};

fn trained(toy: Toy, config: TrainConfig) -> [f32; 3] {
    let folder = tempdir().unwrap();
    toy.train(folder.path(), config).unwrap();
    published(folder.path())
}

fn sound() -> Toy {
    Toy::new(|_| Fault::None)
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f64]) {
    assert!(
        actual.iter().zip(expected).all(|(actual, expected)| (f64::from(*actual) - expected).abs() < 1e-4),
        "{actual:?}, not {expected:?}"
    );
}

/// The toy's training in f64, straight from the textbook formulas. The offset has half the rate, and no decay.
fn by_hand(settings: &OptimiserConfig, steps: usize) -> [f64; 3] {
    let (mut values, mut average, mut first, mut second) = ([0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.0; 2], [0.0; 2]);
    for step in 0..steps {
        let mean =
            |of: &dyn Fn(f64) -> f64| (0..BATCH).map(|i| of(x(step * BATCH + i).into())).sum::<f64>() / BATCH as f64;
        let error = |x: f64| 2.0 * (values[0] * x + values[1] - (3.0 * x - 1.0));
        let gradient = [mean(&|x| error(x) * x), mean(&error)];
        let clip = (settings.clip_norm / gradient[0].hypot(gradient[1])).min(1.0);
        for (i, (rate, decay)) in [(0.1, settings.weight_decay), (0.05, 0.0)].into_iter().enumerate() {
            let decoupled = if settings.kind == OptimiserKind::AdamW { decay } else { 0.0 };
            let gradient = gradient[i] * clip + (decay - decoupled) * values[i];
            if settings.kind == OptimiserKind::Sgd {
                first[i] = 0.9 * first[i] + gradient;
                values[i] -= rate * first[i];
            } else {
                (first[i], second[i]) =
                    (0.9 * first[i] + 0.1 * gradient, 0.99 * second[i] + 0.01 * gradient * gradient);
                let [first, second] = [(first[i], 0.9f64), (second[i], 0.99)]
                    .map(|(moment, beta)| moment / (1.0 - beta.powi(step as i32 + 1)));
                values[i] -= rate * (first / (second.sqrt() + 1e-8) + decoupled * values[i]);
            }
        }
        values[2] += 0.1 * (mean(&|x| x) - values[2]);
        let decay = settings.ema.min((1 + step) as f64 / (10 + step) as f64);
        average = [0, 1, 2].map(|i| decay * average[i] + (1.0 - decay) * values[i]);
    }
    average
}

#[test]
fn optimisers_with_groups_clipping_and_an_average_match_their_formulas() {
    for (kind, ema) in
        [(OptimiserKind::Sgd, 0.0), (OptimiserKind::Sgd, 0.5), (OptimiserKind::Adam, 0.9), (OptimiserKind::AdamW, 0.9)]
    {
        let mut config = config(12);
        let groups = vec![Group { part: "offset".into(), lr_scale: Some(0.5), weight_decay: None }];
        config.optimiser = OptimiserConfig { kind, ema, groups, clip_norm: 2.0, weight_decay: 0.3, ..config.optimiser };
        assert_close(&trained(sound(), config.clone()), &by_hand(&config.optimiser, 12));
    }
}

#[test]
fn accumulated_batches_act_as_one_large_batch() {
    let mut config = config(8);
    (config.optimiser.kind, config.optimiser.clip_norm) = (OptimiserKind::Sgd, 2.0);
    let whole = trained(Toy { batch: 3 * BATCH, ..sound() }, config.clone());
    assert_close(&trained(sound(), TrainConfig { accumulate: 3, ..config }), &whole.map(f64::from));
}

fn two_stages(freeze: [&[&str]; 2]) -> TrainConfig {
    let stage = |name: &str, freeze: &[&str]| Stage {
        name: name.into(),
        share: 1.0,
        freeze: freeze.iter().map(|part| part.to_string()).collect(),
    };
    let mut config = TrainConfig { stages: vec![stage("all", freeze[0]), stage("rest", freeze[1])], ..config(8) };
    (config.schedule.kind, config.schedule.warmup, config.optimiser.ema) = (ScheduleKind::Cosine, 0.5, 0.0);
    config
}

#[test]
fn a_run_stopped_after_every_step_of_two_stages_ends_as_an_unbroken_one() {
    let (whole, broken, config) = (tempdir().unwrap(), tempdir().unwrap(), two_stages([&[], &["slope"]]));
    sound().train(whole.path(), config.clone()).unwrap();
    let mut slopes = Vec::new();
    for step in 1..=8 {
        assert_eq!(
            Toy::new(|_| Fault::Stop).train(broken.path(), config.clone()).err(),
            (step < 8).then_some(TrainError::Stopped)
        );
        assert_eq!(events(broken.path(), "step").len(), step);
        slopes.push(published(broken.path())[0]);
    }
    assert_eq!(state(broken.path(), 8), state(whole.path(), 8));
    assert!(
        slopes[2] != slopes[3] && slopes[3] == slopes[7],
        "the slope is frozen in the second stage only: {slopes:?}"
    );
    let rates: Vec<_> = events(broken.path(), "step").iter().map(|event| event["lr"].as_f64().unwrap()).collect();
    assert!(rates[..4] == rates[4..] && rates[0] < rates[2], "each stage has the whole schedule: {rates:?}");
}

#[test]
fn freezing_what_is_random_or_absent_is_refused() {
    for (freeze, cause) in [([&["slope"][..], &[]], "neither loaded nor trained"), ([&[], &["slop"]], "no part `slop`")]
    {
        let outcome = sound().train(tempdir().unwrap().path(), two_stages(freeze));
        assert!(matches!(&outcome, Err(TrainError::Refused(text)) if text.contains(cause)), "{outcome:?}");
    }
}

#[test]
fn an_extended_run_does_not_warm_up_again() {
    let (folder, mut config) = (tempdir().unwrap(), config(10));
    config.schedule.warmup = 0.5;
    sound().train(folder.path(), config.clone()).unwrap();
    assert_eq!(sound().train(folder.path(), TrainConfig { steps: Auto::Given(100), ..config }).unwrap().step, 100);
    assert!(events(folder.path(), "step")[5..].iter().all(|event| event["lr"] == 0.1));
}

#[test]
fn as_a_burn_data_loader_it_gives_the_same_batches_with_any_workers() {
    let toy = Arc::new(Toy::new(|index| if index % 9 == 0 { Fault::Error } else { Fault::None }));
    let [one, many] = [1, 5].map(|workers| {
        let readers = Readers::new(&Runtime { workers: Auto::Given(workers), ..Runtime::default() }, &toy.watch);
        Loader::new(toy.clone(), readers, 0, 50).slice(2, 40).iter().map(Result::unwrap).collect::<Vec<_>>()
    });
    assert_eq!((one.len(), &one[0][..]), (38, &[8, 46, 10, 11][..]));
    assert_eq!(one, many);
}

#[test]
fn a_frozen_part_is_saved_as_later_stages_saw_it() {
    let (folder, mut config) = (tempdir().unwrap(), two_stages([&[], &["slope"]]));
    config.optimiser.ema = 0.9;
    sound().train(folder.path(), config).unwrap();
    let trained = state(folder.path(), 8).into_iter().find(|(name, _)| name == "model/slope").unwrap().1;
    assert_eq!(trained, published(folder.path())[0].to_le_bytes());
}
