//! Our loop as a custom strategy of Burn's `Learner`.

use std::sync::{Arc, Mutex};

use burn::optim::SgdConfig;
use burn::train::logger::InMemoryMetricLogger;
use burn::train::renderer::CliMetricsRenderer;
use burn::train::{
    EventProcessorTraining, Learner, LearningResult, SupervisedLearningStrategy, SupervisedTraining,
    SupervisedTrainingEventProcessor, TrainLoader, TrainingComponents, TrainingStrategy, ValidLoader,
};

use super::session::Session;
use crate::adapter::Trainee;
use crate::loader::lock;
use crate::{Loader, Summary, Task, TrainError};

struct Strategy<T: Task> {
    session: Mutex<Session<T>>,
    loader: Arc<Loader<T>>,
    outcome: Mutex<Option<Result<Summary, TrainError>>>,
}

pub fn launch<T: Task>(session: Session<T>, trainee: Trainee<T>, loader: Loader<T>) -> Result<Summary, TrainError> {
    let loader = Arc::new(loader);
    let training = SupervisedTraining::new(session.journal.folder.path(), loader.clone(), loader.clone());
    let strategy = Arc::new(Strategy { session: Mutex::new(session), loader, outcome: Mutex::new(None) });
    // The strategy commits with its own optimiser and schedule, and keeps its own records. Burn's stay idle.
    training
        .with_application_logger(None)
        .with_metric_logger(InMemoryMetricLogger::default())
        .renderer(Box::new(CliMetricsRenderer::new()))
        .with_training_strategy(TrainingStrategy::Custom(strategy.clone()))
        .launch(Learner::new(trainee, SgdConfig::new().init(), 0.0));
    lock(&strategy.outcome).take().unwrap_or_else(|| Err(TrainError::Failed("the learner did not run".into())))
}

impl<T: Task> SupervisedLearningStrategy<Trainee<T>> for Strategy<T> {
    /// Unlike Burn's default, this sends no events, which would print to standard output.
    fn train(
        &self,
        learner: Learner<Trainee<T>>,
        train: TrainLoader<Trainee<T>>,
        valid: ValidLoader<Trainee<T>>,
        components: TrainingComponents<Trainee<T>>,
    ) -> LearningResult<Trainee<T>> {
        let (model, events) = self.fit(components, learner, train, valid, 1);
        LearningResult { model, renderer: events.renderer(), interrupted: None, error: None }
    }

    fn fit(
        &self,
        components: TrainingComponents<Trainee<T>>,
        learner: Learner<Trainee<T>>,
        _: TrainLoader<Trainee<T>>,
        _: ValidLoader<Trainee<T>>,
        _: usize,
    ) -> (Trainee<T>, SupervisedTrainingEventProcessor<Trainee<T>>) {
        let mut trainee = learner.model();
        // Leaves one handle to the weights, so that they are updated in place.
        drop(learner);
        *lock(&self.outcome) = Some(lock(&self.session).run(&mut trainee, &self.loader));
        (trainee, components.event_processor)
    }
}
