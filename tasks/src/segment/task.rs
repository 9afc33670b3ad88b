//! SoftGroup as a [`Task`] of the Learner.

use std::io::{self, Write};
use std::sync::Arc;

use burn::tensor::Device;
use surefoot_data::random::Random;
use surefoot_data::segment::{Augmentation, Crop};
use surefoot_models::softgroup::{Batch, SoftGroup, SoftGroupConfig};
use surefoot_ops::Pass;
use surefoot_train::{
    Access, Auto, Context, Epoch, Evaluation, Footprint, Readers, SampleId, Skip, Source, Task, Terms,
};

use super::corpus::Corpus;
use super::evaluate::{rehearse, score};
use super::survey::Survey;
use super::{Segmenter, Settings};
use crate::device::or_unwind;
use crate::draws::Draw;
use crate::provenance::Provenance;
use crate::start::{self, start_from};
use crate::{Error, Recipe, Watch};

/// The stage that leaves the refinement out.
const POINTS_STAGE: &str = "points";

pub struct SegmentTask {
    corpus: Arc<Corpus>,
    config: SoftGroupConfig,
    settings: Settings,
    augmentation: Augmentation,
    /// The points of the largest scene that was seen.
    most_points: usize,
    watch: Watch,
}

impl SegmentTask {
    /// Indexes the data and works out every setting that was left open. A run that resumes keeps what it measured.
    pub fn open(recipe: &Recipe, saved: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, asked) = (recipe.clone(), recipe.segment()?);
        let measured = [
            ("model.inputs", asked.model.inputs == Auto::Auto),
            ("model.mean_sizes", asked.model.mean_sizes == Auto::Auto),
            ("data.labels.classes", asked.data.labels.classes.is_empty()),
        ];
        saved.map_or(Ok(()), |saved| recipe.take_open(saved, &measured))?;
        let asked = recipe.segment()?;
        let corpus = Arc::new(Corpus::open(&asked, watch)?);
        let survey = Survey::before_training(&corpus, &asked, &Readers::new(&asked.runtime, watch))?;
        survey.notes.iter().take(20).for_each(|note| tracing::warn!("{note}"));
        let config = survey.model_config(&corpus, &asked).map_err(Error::Refused)?;
        corpus.sources().iter().for_each(|source| tracing::info!("{}: {}", source.name, source.samples));
        if corpus.is_tested {
            tracing::info!("the test scenes are scored and choose nothing, so the best weights are the last");
        }
        recipe.set("model.voxel", config.voxel)?;
        recipe.set("model.inputs", config.inputs)?;
        recipe.set("model.parts", config.parts)?;
        recipe.set("model.mean_sizes", &config.mean_sizes)?;
        recipe.set("data.centre", config.frame.centre)?;
        recipe.set("data.labels.classes", &config.labels.classes)?;
        let provenance = corpus.provenance(start::resolve(&mut recipe, asked.train.batch)?);
        let (augmentation, most_points) =
            (Augmentation { keep: 1.0 / config.parts as f64, ..asked.augment }, survey.trained(&corpus).most_points());
        let task =
            Self { corpus, config, settings: recipe.segment()?, augmentation, most_points, watch: watch.clone() };
        Ok((task, recipe, provenance))
    }
}

impl Task for SegmentTask {
    type Model = SoftGroup;
    type Draw = Draw;
    type Sample = (Crop, Random);
    type Batch = (Batch, Random);

    fn sources(&self) -> Vec<Source> {
        self.corpus.sources()
    }

    fn name(&self, id: SampleId) -> String {
        self.corpus.name(id)
    }

    fn probe(&self, id: SampleId) -> Result<(), String> {
        self.corpus.load(id).map(drop)
    }

    fn batches_per_epoch(&self) -> usize {
        self.corpus.draws.batches(self.settings.train.batch)
    }

    fn plan(&self, epoch: Epoch) -> Vec<Vec<Draw>> {
        self.corpus.draws.plan(epoch, self.settings.train.batch)
    }

    fn replace(&self, draw: &Draw, attempt: usize) -> Draw {
        self.corpus.draws.replace(draw, attempt)
    }

    fn subject(&self, draw: &Draw) -> SampleId {
        draw.id
    }

    fn sample(&self, draw: &Draw, access: &Access) -> Result<(Crop, Random), Skip> {
        let (SoftGroupConfig { classes, frame, voxel, inputs, .. }, mut random) = (&self.config, draw.random());
        let loaded = access.read(draw.id, || self.corpus.load(draw.id))?;
        let (cloud, lost) = (&loaded.cloud, |reason| Skip::Lost { id: draw.id, reason });
        if cloud.positions.is_empty() {
            return Err(Skip::Unlucky);
        }
        inputs
            .check([!cloud.colours.is_empty(), !cloud.intensities.is_empty()])
            .map_err(|cause| lost(format!("it {cause}")))?;
        let crop = self.augmentation.apply(cloud, &loaded.labels, classes, frame, *voxel, &mut random).map_err(lost)?;
        Ok((crop, random))
    }

    fn picture(&self, (crop, _): Self::Sample) -> Option<Vec<u8>> {
        crate::exhibits::thumbnail(&super::exhibits::picture(&crop.positions, &crop.labels.instances))
    }

    fn batch(&self, samples: Vec<(Crop, Random)>) -> Option<(Batch, Random)> {
        let (crops, mut randoms): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        Some((Batch::new(&crops, &self.config), randoms.pop()?))
    }

    /// Each piece then weighs its points as a card of the original's several does.
    fn split_unit(&self) -> Option<usize> {
        Some(1)
    }

    fn model(&self, seed: u64, device: &Device) -> SoftGroup {
        self.config.init(seed, device)
    }

    fn pretrained(&self, model: SoftGroup) -> Result<(SoftGroup, Vec<String>), Error> {
        start_from(&self.settings.model.weights, model, SoftGroup::start_from, &self.watch)
    }

    fn footprint(&self, _: &SoftGroup) -> Footprint {
        const LOADED_BYTES: u64 = 64;
        let cropped = self.augmentation.max_points.min(self.most_points.div_ceil(self.config.parts));
        let [batch, activations] =
            self.config.bytes_per_point().map(|bytes| (bytes * cropped * self.settings.train.batch) as u64);
        Footprint { batch: batch + LOADED_BYTES * self.most_points as u64, activations, index: 0 }
    }

    fn forward(
        &self,
        model: &SoftGroup,
        (batch, mut random): (Batch, Random),
        stage: usize,
        pass: &mut Pass,
        device: &Device,
    ) -> Terms {
        let refines = self.settings.train.stages.get(stage).is_none_or(|stage| stage.name != POINTS_STAGE);
        or_unwind(model.losses(&batch, refines.then_some(&mut random), pass, device))
    }

    fn evaluate(&self, model: &SoftGroup, context: &Context) -> Result<Option<Evaluation>, Error> {
        let (ids, mut segmenter) = (self.corpus.scored(), Segmenter::new(model, &context.device));
        segmenter.precision = context.precision;
        if ids.is_empty() || context.rehearsal {
            return rehearse(&segmenter, &self.corpus, &ids, context).map(|()| None);
        }
        let judged = score(&segmenter, &self.corpus, &ids, self.settings.score, context)?;
        // Before the refinement has learnt, only the classes of points tell weights apart.
        let score =
            if self.corpus.is_tested { 0.0 } else { judged.scores.ap.unwrap_or(0.0) + 0.01 * judged.scores.miou };
        let exhibits = super::exhibits::of(&segmenter, &self.corpus, &judged.scores, context)?;
        Ok(Some(judged.evaluation(score, exhibits)))
    }

    fn export(&self, model: &SoftGroup, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
