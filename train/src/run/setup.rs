//! Everything before the first step. Whatever cannot work is refused here, and nothing is written until it all can.

use std::sync::Arc;

use burn::module::Module;
use surefoot_ops::devices;
use surefoot_ops::parameters::{self, Parameter};

use super::Training;
use super::journal::Journal;
use super::reduction::take_from_leader;
use super::session::Session;
use super::stepper::Stepper;
use crate::adapter::{Setting, Trainee};
use crate::checkpoint::{Checkpoint, Position};
use crate::optimiser::Optimiser;
use crate::schedule::Timetable;
use crate::{Auto, Context, Loader, Readers, SampleId, Skip, Status, Task, TrainConfig, TrainError, Watch, memory};

type Prepared<T> = (Session<T>, Trainee<T>, Loader<T>);

pub fn prepare<T: Task>(training: Training<T>, total: u64) -> Result<Prepared<T>, TrainError> {
    let Training { task, config, runtime, device, precision, folder, papers, watch } = training;
    let (mut readers, device) = (Readers::beside(&device, &runtime, &watch), device.without_autodiff());
    if task.batches_per_epoch() == 0 {
        return Err(TrainError::refused("there is no sample to train on"));
    }
    if let Some(summary) = folder.summary().filter(|summary| summary.status == Status::Running) {
        let (activity, step, peak) = (summary.activity, summary.step, summary.peak_memory_mb);
        tracing::warn!(
            "this run was killed or lost power. It was last seen {activity} at step {step}, with up to {peak} MB of memory"
        );
    }
    let mut journal = Journal::new(folder, task.clone(), watch.clone(), total);

    watch.begin("building the model", 0);
    let model = task.model(config.seed, &device).train();
    let parameters: Vec<Parameter> = parameters::list(&model).into_iter().map(|(parameter, _)| parameter).collect();
    memory::fit(
        &mut readers,
        task.footprint(&model),
        &parameters,
        Optimiser::slots(&config.optimiser),
        &runtime,
        &device,
    )?;

    check_ranks(&*task, (&config, &runtime), &parameters, &watch)?;

    watch.begin("loading weights", 0);
    let checkpoint = if watch.ranks().leads() { Checkpoint::newest(&journal.folder)? } else { None };
    let resumed = checkpoint.is_some();
    let (mut model, mut optimiser, position) = match checkpoint {
        Some(checkpoint) => {
            let mut optimiser = Optimiser::new(&config.optimiser, &model, &device);
            let (model, position) = checkpoint.restore(model, &mut optimiser, &device)?;
            (model, optimiser, position)
        }
        None => {
            let (model, loaded) = if watch.ranks().leads() { task.pretrained(model)? } else { (model, Vec::new()) };
            if watch.ranks().leads() {
                check_parts(&config, &parameters, &loaded)?;
            }
            let optimiser = Optimiser::new(&config.optimiser, &model, &device);
            (model, optimiser, Position { planned: total, ..Position::default() })
        }
    };
    let position = watch.ranks().hear_leader(Some(position), &watch)?.unwrap_or_default();
    if watch.ranks().is_joined() {
        model = take_from_leader(model, &mut optimiser, &watch)?;
    }
    if position.step > total {
        return Err(TrainError::Refused(format!(
            "the run has done {} steps already; ask for more, not {total}",
            position.step
        )));
    }
    let timetable = Timetable::new(&config, position.planned, total);
    if position.step == position.planned && position.step < total {
        tracing::info!(
            "extending the run: at its new length the rate goes on from {:.2e}",
            timetable.rate(position.step)
        );
    }
    if let Some(stage) = timetable.empty_stage() {
        return Err(TrainError::Refused(format!(
            "{total} steps leave none for the stage `{}`; ask for more",
            config.stages[stage].name
        )));
    }
    check_sources(&task, &readers)?;
    journal.take_up(position, &readers)?;

    let context = Context { device: device.clone(), precision, readers, rehearsal: true };
    if runtime.evaluate {
        task.evaluate(&optimiser.published(&model), &context)?;
    }
    let mut loader = Loader::new(task.clone(), context.readers.clone(), config.seed, total * config.accumulate as u64);
    loader.piece = config.piece.or(1);
    let mut session = Session {
        stepper: Stepper::new(optimiser, runtime.graphs && !watch.ranks().is_joined(), &watch),
        trainable: parameters.iter().map(|parameter| parameter.trainable).collect(),
        context: Context { rehearsal: false, ..context },
        at_once: config.piece.or(usize::MAX),
        stage: None,
        config,
        runtime,
        timetable,
        journal,
    };
    let mut trainee =
        Trainee::new(model, Setting { task, device, precision, stage: 0, frozen_norms: session.config.frozen_norms });
    // The host's memory was reckoned above, and on the CPU a rehearsal would cost a whole step.
    if !devices::is_host(&trainee.setting.device) && session.journal.position.step < total {
        session.rehearse(&mut trainee, &loader)?;
    }
    session.journal.open(&papers, resumed)?;
    session.log_split()?;
    Ok((session, trainee, loader))
}

/// Refuses ranks that do not have the same job, and a batch that is too small to divide or may not be cut.
fn check_ranks(
    task: &impl Task,
    (config, runtime): (&TrainConfig, &crate::Runtime),
    parameters: &[Parameter],
    watch: &Watch,
) -> Result<(), TrainError> {
    let (count, batch) = (watch.ranks().count(), config.batch);
    let sizes = task
        .sources()
        .iter()
        .map(|source| source.samples)
        .chain(parameters.iter().map(Parameter::count))
        .collect::<Vec<_>>();
    let pace = (runtime.checkpoint_every, runtime.evaluate);
    watch.ranks().check_same("settings or samples", &format!("{config:?} {pace:?} {sizes:?}"), watch)?;
    let least = count * task.least_share().max(config.piece.or(1));
    if count > 1 && batch < least {
        return Err(TrainError::Refused(format!(
            "a batch of {batch} is too small for {count} ranks. --batch is over all ranks; raise it to {least} or more"
        )));
    }
    match (config.piece, task.split_unit()) {
        (Auto::Given(piece), unit) if unit.is_none_or(|unit| !piece.is_multiple_of(unit)) => {
            Err(TrainError::Refused(format!(
                "this loss cannot be worked out on pieces of {piece}; set `train.piece` to \"auto\"{}",
                unit.map(|unit| format!(", or to a multiple of {unit}")).unwrap_or_default()
            )))
        }
        _ => Ok(()),
    }
}

/// Refuses a source in which nothing can be read, as when its images are in another place than its labels say.
fn check_sources<T: Task>(task: &Arc<T>, readers: &Readers) -> Result<(), TrainError> {
    const TRIES: usize = 32;
    readers.watch.begin("trying the data", 0);
    for (source, about) in task.sources().into_iter().enumerate() {
        let (ids, own) = (
            (0..about.samples).step_by(about.samples.div_ceil(TRIES).max(1)).map(|index| SampleId { source, index }),
            task.clone(),
        );
        let mut fault = None;
        for result in readers.prefetch(ids, move |id, access| access.read(id, || own.probe(id))) {
            fault = result?.err();
            if fault.is_none() {
                break;
            }
        }
        if let Some(Skip::Lost { id, reason }) = fault {
            return Err(TrainError::Refused(format!(
                "no sample that was tried in {} can be read, such as {}: {reason}. Check that the files are where the labels say",
                about.name,
                task.name(id)
            )));
        }
    }
    Ok(())
}

/// Refuses a part that the model does not have, and freezing one that was neither loaded nor trained before.
fn check_parts(config: &TrainConfig, parameters: &[Parameter], loaded: &[String]) -> Result<(), TrainError> {
    let grouped = config.optimiser.groups.iter().map(|group| &group.part);
    for part in grouped.chain(config.stages.iter().flat_map(|stage| &stage.freeze)) {
        if !parameters.iter().any(|parameter| parameter.is_in(part)) {
            let mut parts: Vec<&str> =
                parameters.iter().filter_map(|parameter| parameter.path.split('.').next()).collect();
            parts.dedup();
            return Err(TrainError::Refused(format!(
                "the model has no part `{part}`; its parts are {}",
                parts.join(", ")
            )));
        }
    }
    // What the first stage trains is no longer random in any later one.
    let Some(first) = config.stages.first() else { return Ok(()) };
    let frozen = |parameter: &&Parameter| first.freeze.iter().any(|part| parameter.is_in(part));
    match parameters.iter().filter(frozen).find(|parameter| !loaded.contains(&parameter.path)) {
        Some(Parameter { path, .. }) => Err(TrainError::Refused(format!(
            "the stage `{}` freezes `{path}`, which is neither loaded nor trained before it. Give --weights that have it, or do not freeze it",
            first.name
        ))),
        None => Ok(()),
    }
}
