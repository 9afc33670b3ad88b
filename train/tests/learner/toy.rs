//! A straight line to fit, with a running mean as pending state and faults on request.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use serde_json::Value;
use surefoot_ops::archive::Archive;
use surefoot_ops::{Pass, Pending, Precision, parameters};
use surefoot_train::*;

pub const SAMPLES: usize = 200;
pub const BATCH: usize = 4;

#[derive(Module, Debug)]
pub struct Line {
    slope: Param<Tensor<2>>,
    offset: Param<Tensor<1>>,
    mean: Param<Tensor<1>>,
}

/// What goes wrong with one sample.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Error,
    Panic,
    Hang,
    Unlucky,
    /// Its loss is NaN.
    NotANumber,
    /// Its loss is finite, and its gradient is not.
    SteepGradient,
    /// The batcher finds nothing left in its batch.
    EmptiesBatch,
    /// The forward pass panics.
    Crash,
    /// The forward pass asks for a stop.
    Stop,
    /// A batch with it runs the device out of memory, unless there is room for all its samples.
    Heavy,
}

/// The fault of each sample.
pub type Faults = fn(usize) -> Fault;

/// Sample `i` is the `i`-th of every epoch, so step `s` has samples `4(s − 1)` to `4s − 1`.
#[derive(Clone)]
pub struct Toy {
    pub fault: Faults,
    pub batch: usize,
    pub room: usize,
    pub split_unit: Option<usize>,
    pub watch: Watch,
}

impl Toy {
    pub fn new(fault: Faults) -> Self {
        Self { fault, batch: BATCH, room: 0, split_unit: None, watch: Watch::default() }
    }

    pub fn train(&self, folder: &Path, config: TrainConfig) -> Result<Summary, TrainError> {
        let runtime = Runtime {
            checkpoint_every: if self.watch.ranks().is_joined() { Auto::Given(1) } else { Auto::Auto },
            workers: Auto::Given(3),
            read_deadline: 0.5,
            ..Runtime::default()
        };
        let (task, folder, watch) =
            (Arc::new(self.clone()), RunFolder::open_among(folder, self.watch.ranks())?, self.watch.clone());
        Training {
            task,
            config,
            runtime,
            device: Device::flex(),
            precision: Precision::F32,
            folder,
            papers: Vec::new(),
            watch,
        }
        .run()
    }

    fn any(&self, batch: &[usize], fault: Fault) -> bool {
        batch.iter().any(|index| (self.fault)(*index) == fault)
    }
}

pub fn x(index: usize) -> f32 {
    (index * 7 % 11) as f32 / 5.0 - 1.0
}

impl Task for Toy {
    type Model = Line;
    type Draw = usize;
    type Sample = usize;
    type Batch = Vec<usize>;

    fn sources(&self) -> Vec<Source> {
        vec![Source { name: "the toy".into(), samples: SAMPLES }]
    }

    fn name(&self, id: SampleId) -> String {
        format!("sample {}", id.index)
    }

    fn probe(&self, id: SampleId) -> Result<(), String> {
        match (self.fault)(id.index) {
            Fault::Error => Err("unreadable".into()),
            Fault::Panic => panic!("a bug in the sample's code"),
            Fault::Hang => loop {
                std::thread::park()
            },
            _ => Ok(()),
        }
    }

    fn batches_per_epoch(&self) -> usize {
        SAMPLES / self.batch
    }

    fn plan(&self, _: Epoch) -> Vec<Vec<usize>> {
        (0..self.batches_per_epoch()).map(|batch| (batch * self.batch..(batch + 1) * self.batch).collect()).collect()
    }

    fn replace(&self, draw: &usize, attempt: usize) -> usize {
        (draw + 37 * attempt) % SAMPLES
    }

    fn subject(&self, draw: &usize) -> SampleId {
        SampleId { source: 0, index: *draw }
    }

    fn sample(&self, draw: &usize, access: &Access) -> Result<usize, Skip> {
        access.read(self.subject(draw), || self.probe(self.subject(draw)))?;
        if (self.fault)(*draw) == Fault::Unlucky { Err(Skip::Unlucky) } else { Ok(*draw) }
    }

    fn batch(&self, samples: Vec<usize>) -> Option<Vec<usize>> {
        Some(samples).filter(|batch| !self.any(batch, Fault::EmptiesBatch))
    }

    fn split_unit(&self) -> Option<usize> {
        self.split_unit
    }

    fn model(&self, _: u64, device: &Device) -> Line {
        let (offset, mean) = (Param::from_data([0.5], device), Param::from_data([0.0], device).set_require_grad(false));
        Line { slope: Param::from_data([[0.5]], device), offset, mean }
    }

    fn forward(&self, model: &Line, batch: Vec<usize>, _: usize, pass: &mut Pass, device: &Device) -> Terms {
        assert!(!self.any(&batch, Fault::Crash), "a bug in the model");
        assert!(batch.len() <= self.room || !self.any(&batch, Fault::Heavy), "CUDA out of memory");
        if self.any(&batch, Fault::Stop) {
            self.watch.stop_flag().store(1, Ordering::Relaxed);
        }
        let value = |index: &usize| if (self.fault)(*index) == Fault::NotANumber { f32::NAN } else { x(*index) };
        let x = Tensor::<1>::from_floats(&batch.iter().map(value).collect::<Vec<_>>()[..], device);
        pass.defer(Pending { id: model.mean.id, observed: x.clone().mean(), share: 0.1 });
        let loss = (x.clone() * model.slope.val().reshape([1]) + model.offset.val() - (x * 3.0 - 1.0)).square().mean();
        let steep = (model.offset.val() * 0.0).sqrt();
        vec![("loss_fit", if self.any(&batch, Fault::SteepGradient) { loss + steep } else { loss })]
    }

    fn evaluate(&self, model: &Line, _: &Context) -> Result<Option<Evaluation>, TrainError> {
        let error = f64::from(model.slope.val().into_scalar::<f32>() - 3.0).abs();
        Ok(Some(Evaluation { metrics: [("error".to_owned(), error)].into(), score: -error, ..Evaluation::default() }))
    }

    fn export(&self, model: &Line, writer: &mut dyn Write) -> io::Result<()> {
        let values: Vec<f32> = parameters::list(model).into_iter().map(|(_, value)| value.into_scalar()).collect();
        Ok(serde_json::to_writer(writer, &values)?)
    }
}

/// AdamW with an average, at a constant rate.
pub fn config(steps: u64) -> TrainConfig {
    let optimiser = OptimiserConfig {
        kind: OptimiserKind::AdamW,
        lr: Auto::Given(0.1),
        base_lr: 0.0,
        base_batch: 1,
        momentum: 0.9,
        beta2: 0.99,
        epsilon: 1e-8,
        weight_decay: 0.01,
        clip_norm: 0.0,
        ema: 0.9,
        groups: Vec::new(),
    };
    let schedule = Schedule {
        kind: ScheduleKind::Piecewise,
        warmup: 0.0,
        start: 0.0,
        end: 0.0,
        milestones: Vec::new(),
        drop: 0.1,
    };
    TrainConfig {
        seed: 0,
        epochs: 1,
        steps: Auto::Given(steps),
        batch: BATCH,
        accumulate: 1,
        piece: Auto::Auto,
        frozen_norms: false,
        evaluations: 1,
        stages: Vec::new(),
        optimiser,
        schedule,
    }
}

pub fn events(folder: &Path, kind: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(folder.join("events.jsonl")).unwrap();
    log.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|event| event["event"] == kind)
        .collect()
}

/// Slope, offset and running mean, as they were last published.
pub fn published(folder: &Path) -> [f32; 3] {
    serde_json::from_slice(&std::fs::read(folder.join(RunFolder::LAST)).unwrap()).unwrap()
}

/// Every tensor of the checkpoint of `step`.
pub fn state(folder: &Path, step: u64) -> Vec<(String, Vec<u8>)> {
    let archive = Archive::open(&folder.join(format!("checkpoints/step-{step:08}.safetensors"))).unwrap();
    archive.names().into_iter().map(|name| (name.clone(), archive.raw(&name).unwrap().2.to_vec())).collect()
}
