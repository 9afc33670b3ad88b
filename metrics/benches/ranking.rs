//! Times the ranking of synthetic features, and prints one JSON line. `bench/ranking.py` is its NumPy peer.
//!
//! `cargo bench -p surefoot-metrics --bench ranking -- [MODE [QUERIES [GALLERY [WIDTH [SPREAD]]]]]`
//!
//! The default sizes are those of Market-1501. A larger spread makes a worse model. CPU time and memory are read
//! from `/proc`, and are null without it.

use std::error::Error;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use surefoot_metrics::reid::{Distance, Features, Kissme, KissmeConfig, Label, Labels, Protocol, Ranker, RerankConfig};

const MODES: [&str; 7] = ["market1501", "allshots", "cuhk03", "cosine", "top10", "rerank", "kissme"];
const CAMERAS: u32 = 6;
const IMAGES_PER_IDENTITY: usize = 21;
const LATENT_WIDTH: usize = 64;

struct Split {
    values: Vec<f32>,
    labels: Vec<Label>,
}

/// People are clusters in a small latent space, which each feature mixes two axes of, with noise of its own.
fn draw_splits(sizes: [usize; 2], width: usize, spread: f32) -> [Split; 2] {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let noise = |rng: &mut Xoshiro256PlusPlus| rng.random_range(-1.0_f32..1.0);
    let people = (sizes[1] / IMAGES_PER_IDENTITY).max(1);
    let centres: Vec<[f32; LATENT_WIDTH]> = (0..people).map(|_| std::array::from_fn(|_| noise(rng))).collect();
    let axes: Vec<_> = (0..width).map(|_| [(); 2].map(|()| rng.random_range(0..LATENT_WIDTH))).collect();
    sizes.map(|rows| {
        let mut split = Split { values: Vec::with_capacity(rows * width), labels: Vec::with_capacity(rows) };
        for _ in 0..rows {
            let identity = rng.random_range(0..people);
            let latent = centres[identity].map(|centre| centre + spread * noise(rng));
            split.values.extend(axes.iter().map(|&[first, second]| latent[first] - latent[second] + 0.5 * noise(rng)));
            split.labels.push(Label { identity: identity as u32, camera: rng.random_range(0..CAMERAS) });
        }
        split
    })
}

fn run(mode: &str, splits: &[Split; 2], width: usize) -> Result<Value, Box<dyn Error>> {
    let go_on = |_| ControlFlow::Continue(());
    let (query, gallery) = (Features::new(&splits[0].values, width)?, Features::new(&splits[1].values, width)?);
    let score = |ranker: &Ranker, protocol| {
        let scores = ranker.score(Labels::new(&splits[0].labels), Labels::new(&splits[1].labels), protocol, go_on)?;
        Ok(json!({ "rank1": scores.rank(1), "map": scores.map }))
    };
    let plain = Ranker::new(&query, &gallery, Distance::SquaredEuclidean)?;
    match mode {
        "cosine" => score(&Ranker::new(&query, &gallery, Distance::Cosine)?, Protocol::Market1501),
        "top10" => Ok(json!({ "matches": plain.top_k(10, go_on)?.concat().len() })),
        "rerank" => score(&plain.rerank(RerankConfig::default(), go_on)?, Protocol::Market1501),
        // Fitting on the gallery flatters the scores, but takes as long as a training split of its size.
        "kissme" => {
            let identities: Vec<_> = splits[1].labels.iter().map(|label| label.identity).collect();
            let kissme = Kissme::fit(&gallery, &identities, KissmeConfig::default())?;
            let (query, gallery) = (kissme.transform(&query)?, kissme.transform(&gallery)?);
            let (query, gallery) = (Features::new(&query, kissme.width())?, Features::new(&gallery, kissme.width())?);
            score(&Ranker::new(&query, &gallery, Distance::SquaredEuclidean)?, Protocol::Market1501)
        }
        protocol => score(&plain, serde_json::from_value(protocol.into())?),
    }
}

fn peak_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system_ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    user_and_system_ticks.map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0)).sum()
}

fn parse_or<T: FromStr>(argument: Option<String>, default: T) -> Result<T, String> {
    argument.map_or(Ok(default), |text| text.parse().map_err(|_| format!("{text} is not a valid number")))
}

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo adds `--bench`.
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let mode = arguments.next().unwrap_or_else(|| MODES[0].to_owned());
    if !MODES.contains(&mode.as_str()) {
        return Err(format!("{mode} is not a mode; choose one of {}", MODES.join(", ")).into());
    }
    let (queries, gallery) = (parse_or(arguments.next(), 3368)?, parse_or(arguments.next(), 15913)?);
    let (width, spread) = (parse_or(arguments.next(), 2048)?, parse_or(arguments.next(), 0.9_f64)?);
    let splits = draw_splits([queries, gallery], width, spread as f32);

    let (features_mb, cpu_start, start) = (peak_mb(), cpu_seconds(), Instant::now());
    let result = run(&mode, &splits, width)?;
    let growth = |before: Option<f64>, after: Option<f64>| Some(((after? - before?) * 100.0).round() / 100.0);
    let line = json!({
        "seconds": start.elapsed().as_millis() as f64 / 1e3,
        "cpu_seconds": growth(cpu_start, cpu_seconds()),
        "extra_mb": growth(features_mb, peak_mb()),
        "mode": mode, "queries": queries, "gallery": gallery, "width": width, "spread": spread, "result": result,
    });
    println!("{line}");
    Ok(())
}
