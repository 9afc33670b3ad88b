//! PointContrast as a [`Task`] of the Learner.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;
use surefoot_data::random::{self, Random};
use surefoot_models::lidar::{PointContrast, Points, TrunkConfig, Views};
use surefoot_ops::Pass;
use surefoot_train::{Access, Context, Epoch, Evaluation, Footprint, Readers, SampleId, Skip, Source, Task, Terms};

use super::evaluate::{rehearse, score, views};
use super::{Settings, corpus};
use crate::bench::Predictor;
use crate::device::or_unwind;
use crate::draws::Draw;
use crate::lidar::corpus::Corpus;
use crate::lidar::{TrunkSettings, check_in_range, least_momentum};
use crate::provenance::Provenance;
use crate::runner::weights_file;
use crate::start::{self, decaying, start_from};
use crate::{Error, Recipe, Watch};

pub struct PretrainTask {
    corpus: Arc<Corpus>,
    config: TrunkConfig,
    settings: Settings,
    /// Whether the scored frames may choose the best weights.
    validates: bool,
    watch: Watch,
}

pub fn design(corpus: &Arc<Corpus>, settings: &Settings, readers: &Readers) -> Result<TrunkConfig, Error> {
    let config = settings.model.trunk.config(&corpus.preset(&settings.model.trunk, readers)?);
    config.validate().map(|()| config).map_err(Error::Refused)
}

impl PretrainTask {
    /// Indexes the data and works out every setting that was left open. A run that resumes keeps what it measured.
    pub fn open(recipe: &Recipe, saved: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, measured) = (recipe.clone(), recipe.pretrain()?.model.trunk.open());
        saved.map_or(Ok(()), |saved| recipe.take_open(saved, &measured))?;
        let asked = recipe.pretrain()?;
        let corpus = Arc::new(corpus::open(&asked, watch)?);
        let config = design(&corpus, &asked, &Readers::new(&asked.runtime, watch))?;
        TrunkSettings::resolve(&mut recipe, &config)?;
        recipe.set("train.optimiser.groups", decaying(&["trunk"], &asked.train.optimiser))?;
        let provenance = corpus.provenance(&[], start::resolve(&mut recipe, asked.train.batch)?);
        let validates = corpus.validates();
        Ok((Self { corpus, config, validates, settings: recipe.pretrain()?, watch: watch.clone() }, recipe, provenance))
    }
}

/// It counts the matches of a frame.
pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    let (model, settings) =
        (PointContrast::load(&weights_file(run), &context.device).map_err(Error::refused)?, recipe.pretrain()?);
    let (corpus, context, config) =
        (corpus::open(&settings, &context.readers.watch)?, context.clone(), *model.config());
    let frame = |id| views(corpus.load(id).ok()?.points, &settings.augment, &config, &mut random::keyed(&[]));
    Ok(Predictor::one_by_one(corpus.ids(0..1).filter_map(frame).take(2).collect(), move |frame| {
        let views = Views::new(std::slice::from_ref(frame), &config, false, &mut random::keyed(&[]));
        Ok(model.matches(&views, &mut Pass::inference(context.precision), &context.device)?[0])
    }))
}

impl Task for PretrainTask {
    type Model = PointContrast;
    type Draw = Draw;
    type Sample = ([Points; 2], Random);
    type Batch = Views;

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

    fn sample(&self, draw: &Draw, access: &Access) -> Result<Self::Sample, Skip> {
        let (points, mut random) = (access.read(draw.id, || self.corpus.load(draw.id))?.points, draw.random());
        check_in_range(draw.id, &points, &self.config.grid)?;
        Ok((views(points, &self.settings.augment, &self.config, &mut random).ok_or(Skip::Unlucky)?, random))
    }

    fn picture(&self, ([_, second], _): Self::Sample) -> Option<Vec<u8>> {
        crate::exhibits::thumbnail(&crate::lidar::exhibits::picture(
            &second.positions,
            &self.config.grid,
            std::iter::empty(),
        ))
    }

    fn batch(&self, samples: Vec<Self::Sample>) -> Option<Views> {
        let (frames, mut randoms): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        Some(Views::new(&frames, &self.config, true, &mut randoms.pop()?))
    }

    fn split_unit(&self) -> Option<usize> {
        Some(1)
    }

    fn model(&self, seed: u64, device: &Device) -> PointContrast {
        PointContrast::new(&self.config, seed, device)
    }

    fn pretrained(&self, model: PointContrast) -> Result<(PointContrast, Vec<String>), Error> {
        start_from(&self.settings.model.weights, model, PointContrast::start_from, &self.watch)
    }

    fn footprint(&self, _: &PointContrast) -> Footprint {
        let [batch, activations] =
            self.config.bytes_per_frame().map(|bytes| (2 * bytes * self.settings.train.batch) as u64);
        Footprint { batch, activations, index: self.corpus.heap_bytes() as u64 }
    }

    fn forward(&self, model: &PointContrast, views: Views, _: usize, pass: &mut Pass, device: &Device) -> Terms {
        let terms = or_unwind(model.losses(&views, pass, device));
        pass.hasten(least_momentum(self.settings.train.total_steps(self.batches_per_epoch())));
        terms
    }

    fn evaluate(&self, model: &PointContrast, context: &Context) -> Result<Option<Evaluation>, Error> {
        let ids = self.corpus.scored();
        if ids.is_empty() {
            return Ok(None);
        } else if context.rehearsal {
            return rehearse(model, &self.corpus, &ids, &self.settings.augment, context).map(|()| None);
        }
        let judged = score(model, &self.corpus, &ids, &self.settings.augment, context)?;
        let score = if self.validates { judged.metrics["match_accuracy"] } else { 0.0 };
        Ok(Some(judged.evaluation(score, Vec::new())))
    }

    fn export(&self, model: &PointContrast, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
