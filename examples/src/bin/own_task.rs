//! A model of your own under the Learner: `own_task RUN`. Stop it and run it again, and it resumes.

use std::io::{self, Write};
use std::sync::Arc;

use surefoot::burn::tensor::{Device, Tensor};
use surefoot::learner::*;
use surefoot::models::layers::Linear;
use surefoot::ops::{Pass, Precision, parameters};

const POINTS: usize = 64;
const BATCH: usize = 8;

/// Fits `y = 3x − 1`.
struct Line;

fn error(model: &Linear, xs: &[f32], device: &Device) -> Tensor<1> {
    let xs = Tensor::<1>::from_floats(xs, device).unsqueeze_dim::<2>(1);
    (model.forward(xs.clone()) - (xs * 3.0 - 1.0)).square().mean()
}

impl Task for Line {
    type Model = Linear;
    type Draw = usize;
    type Sample = f32;
    type Batch = Vec<f32>;

    fn sources(&self) -> Vec<Source> {
        vec![Source { name: "the points".into(), samples: POINTS }]
    }

    fn name(&self, id: SampleId) -> String {
        format!("point {}", id.index)
    }

    fn probe(&self, _: SampleId) -> Result<(), String> {
        Ok(())
    }

    fn batches_per_epoch(&self) -> usize {
        POINTS / BATCH
    }

    fn plan(&self, _: Epoch) -> Vec<Vec<usize>> {
        (0..POINTS / BATCH).map(|first| (first..POINTS).step_by(POINTS / BATCH).collect()).collect()
    }

    fn replace(&self, draw: &usize, attempt: usize) -> usize {
        (draw + attempt) % POINTS
    }

    fn subject(&self, draw: &usize) -> SampleId {
        SampleId { source: 0, index: *draw }
    }

    /// A real task reads its file inside `access.read`, which turns an error, a panic or a hang into a skip.
    fn sample(&self, draw: &usize, _access: &Access) -> Result<f32, Skip> {
        Ok(2.0 * *draw as f32 / POINTS as f32 - 1.0)
    }

    fn batch(&self, samples: Vec<f32>) -> Option<Vec<f32>> {
        Some(samples)
    }

    fn model(&self, _seed: u64, device: &Device) -> Linear {
        Linear::new([1, 1], true, device)
    }

    fn forward(&self, model: &Linear, batch: Vec<f32>, _stage: usize, _: &mut Pass, device: &Device) -> Terms {
        vec![("error", error(model, &batch, device))]
    }

    fn evaluate(&self, model: &Linear, context: &Context) -> Result<Option<Evaluation>, TrainError> {
        let error = f64::from(error(model, &[-2.0, 2.0], &context.device).into_scalar::<f32>());
        Ok(Some(Evaluation { metrics: [("error".into(), error)].into(), score: -error, ..Evaluation::default() }))
    }

    fn export(&self, model: &Linear, writer: &mut dyn Write) -> io::Result<()> {
        parameters::list(model)
            .into_iter()
            .try_for_each(|(parameter, value)| writeln!(writer, "{} {}", parameter.path, value.into_scalar::<f32>()))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A built-in recipe's optimiser and schedule are a good start.
    let mut config = surefoot::Recipe::load("yolov3-tiny")?.train_config()?;
    (config.batch, config.steps, config.optimiser.lr) = (BATCH, Auto::Given(1000), Auto::Given(0.1));
    let folder = RunFolder::open(std::env::args().nth(1).ok_or("usage: own_task RUN")?.as_ref())?;
    let (task, device, precision, papers) = (Arc::new(Line), Device::flex(), Precision::F32, Vec::new());
    let summary = Training {
        task,
        config,
        runtime: Runtime::default(),
        device,
        precision,
        folder,
        papers,
        watch: Watch::default(),
    }
    .run()?;
    println!("error {:.2}", summary.metrics["error"]);
    Ok(())
}
