//! LiDAR detection as a [`Task`] of the Learner.

use std::io::{self, Write};
use std::sync::Arc;

use burn::tensor::Device;
use rand::seq::SliceRandom;
use surefoot_data::lidar::{Cuttings, Database, Grid, Preset, Return, position};
use surefoot_data::random::{self, Random};
use surefoot_models::lidar::{Batch, Frame, PvRcnn, PvRcnnConfig};
use surefoot_ops::Pass;
use surefoot_train::{
    Access, Auto, Context, Epoch, Evaluation, Footprint, Readers, SampleId, Skip, Source, Task, Terms,
};

use super::corpus::Corpus;
use super::evaluate::{rehearse, score};
use super::{Settings, SweepDetector, TrunkSettings};
use crate::device::or_unwind;
use crate::draws::Draw;
use crate::files::read_each;
use crate::provenance::Provenance;
use crate::start::{self, decaying, start_from};
use crate::{Error, Recipe, Watch};

pub struct LidarTask {
    corpus: Arc<Corpus>,
    config: PvRcnnConfig,
    settings: Settings,
    database: Database,
    /// Whether the scored frames may choose the best weights.
    validates: bool,
    watch: Watch,
}

/// The model for `settings` on `corpus`, with the dataset's preset and what is odd about its boxes.
pub fn design(
    corpus: &Arc<Corpus>,
    settings: &Settings,
    readers: &Readers,
) -> Result<(PvRcnnConfig, Preset, Vec<String>), Error> {
    let (first, preset) = (&corpus.parts[0], corpus.preset(&settings.model.trunk, readers)?);
    let config = settings.model_config(first.dataset.layout, first.dataset.classes().to_vec(), &preset);
    config.validate().map_err(Error::Refused)?;
    let warnings = first.frames.check_boxes(&config.trunk.grid).map_err(Error::refused)?;
    Ok((config, preset, warnings))
}

/// The objects of the first source, to paste into any frame.
fn database(corpus: &Arc<Corpus>, preset: &Preset, readers: &Readers) -> Result<Database, Error> {
    let (frames, mut database) = (corpus.parts[0].frames.clone(), Database::new(&preset.quotas));
    // Shuffled, so that a class with more than fits keeps objects from all over the dataset.
    let mut ids: Vec<SampleId> = corpus.ids(0..1).filter(|id| !frames.objects(id.index).is_empty()).collect();
    ids.shuffle(&mut random::keyed(&[]));
    read_each(
        &ids,
        move |id| Cuttings::of(&frames, id.index),
        &readers.clone().on_all_cores(),
        "cutting out objects",
        |_, cuttings| {
            database.add(cuttings);
            Ok(Ok(()))
        },
    )?;
    database.warnings(&corpus.parts[0].frames).iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(database)
}

/// Objects to `points` of which none is on `grid`, as a lost sample.
pub fn check_in_range(id: SampleId, points: &[Return], grid: &Grid) -> Result<(), Skip> {
    match points.iter().any(|point| grid.holds(position(*point))) {
        true => Ok(()),
        false => {
            Err(Skip::Lost { id, reason: format!("none of its {} points is within `model.trunk.range`", points.len()) })
        }
    }
}

/// The least momentum of norms in a run of `steps`. The published 0.01 remembers hundreds of steps, so a short run
/// would end with the statistics of weights that it has long left behind.
pub fn least_momentum(steps: u64) -> f32 {
    (20.0 / steps as f32).min(0.1)
}

impl LidarTask {
    /// Indexes the data and works out every setting that was left open. A run that resumes keeps what it measured.
    pub fn open(recipe: &Recipe, saved: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, asked) = (recipe.clone(), recipe.lidar()?);
        let measured =
            [&asked.model.trunk.open()[..], &[("model.anchors", asked.model.anchors == Auto::Auto)]].concat();
        saved.map_or(Ok(()), |saved| recipe.take_open(saved, &measured))?;
        let asked = recipe.lidar()?;
        let (corpus, readers) = (Arc::new(Corpus::labelled(&asked, watch)?), Readers::new(&asked.runtime, watch));
        let (config, preset, warnings) = design(&corpus, &asked, &readers)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let validates = corpus.validates();
        TrunkSettings::resolve(&mut recipe, &config.trunk)?;
        recipe.set("model.anchors", &config.anchors)?;
        recipe.set("model.keypoints", config.keypoints)?;
        recipe.set("model.fine_levels", config.fine_levels)?;
        recipe.set("model.nms_iou", config.nms_iou)?;
        recipe.set("train.optimiser.groups", decaying(&config.parts(), &asked.train.optimiser))?;
        let provenance = corpus.provenance(&config.classes, start::resolve(&mut recipe, asked.train.batch)?);
        let database = if asked.augment.paste { database(&corpus, &preset, &readers)? } else { Database::default() };

        Ok((
            Self { corpus, config, settings: recipe.lidar()?, database, validates, watch: watch.clone() },
            recipe,
            provenance,
        ))
    }
}

impl Task for LidarTask {
    type Model = PvRcnn;
    type Draw = Draw;
    type Sample = (Frame, Random);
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

    fn sample(&self, draw: &Draw, access: &Access) -> Result<(Frame, Random), Skip> {
        let (id, grid, mut random) = (draw.id, &self.config.trunk.grid, draw.random());
        let sweep = access.read(id, || self.corpus.load(id))?;
        check_in_range(id, &sweep.points, grid)?;
        let surroundings = self.corpus.parts[id.source].frames.surroundings(id.index);
        let sweep = self.settings.augment.apply(sweep, surroundings, &self.database, grid, &mut random);
        check_in_range(id, &sweep.points, grid).map_err(|_| Skip::Unlucky)?;
        Ok((Frame { points: sweep.points[..].into(), objects: sweep.objects }, random))
    }

    fn picture(&self, (frame, _): Self::Sample) -> Option<Vec<u8>> {
        let boxes = frame.objects.iter().map(|object| (object.cuboid, object.class));
        crate::exhibits::thumbnail(&super::exhibits::picture(&frame.points.positions, &self.config.trunk.grid, boxes))
    }

    fn batch(&self, samples: Vec<(Frame, Random)>) -> Option<(Batch, Random)> {
        let (frames, mut randoms): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        Some(Batch::new(frames, &self.config, true)).filter(|batch| !batch.is_empty()).zip(randoms.pop())
    }

    /// Each piece then counts its positives as a card of the original's several does.
    fn split_unit(&self) -> Option<usize> {
        Some(1)
    }

    fn model(&self, seed: u64, device: &Device) -> PvRcnn {
        self.config.init(seed, device)
    }

    fn pretrained(&self, model: PvRcnn) -> Result<(PvRcnn, Vec<String>), Error> {
        start_from(&self.settings.model.weights, model, PvRcnn::start_from, &self.watch)
    }

    fn footprint(&self, _: &PvRcnn) -> Footprint {
        let [batch, activations] =
            self.config.bytes_per_frame().map(|bytes| (bytes * self.settings.train.batch) as u64);
        Footprint { batch, activations, index: (self.corpus.heap_bytes() + self.database.heap_bytes()) as u64 }
    }

    fn forward(
        &self,
        model: &PvRcnn,
        (batch, mut random): (Batch, Random),
        _: usize,
        pass: &mut Pass,
        device: &Device,
    ) -> Terms {
        let terms = or_unwind(model.losses(&batch, &mut random, pass, device));
        pass.hasten(least_momentum(self.settings.train.total_steps(self.batches_per_epoch())));
        terms
    }

    fn evaluate(&self, model: &PvRcnn, context: &Context) -> Result<Option<Evaluation>, Error> {
        let (ids, mut detector) = (self.corpus.scored(), SweepDetector::new(model, &context.device));
        detector.precision = context.precision;
        if ids.is_empty() || context.rehearsal {
            return rehearse(&detector, &self.corpus, &ids, context).map(|()| None);
        }
        let judged = score(&detector, &self.corpus, &ids, context)?;
        // With few truths the protocols' AP stays at 0 for long, and the recall does not.
        let score = if self.validates { judged.scores.map + 0.01 * judged.scores.recall50 } else { 0.0 };
        let exhibits = super::exhibits::of(&detector, &self.corpus, &judged.scores, context)?;
        Ok(Some(judged.evaluation(score, exhibits)))
    }

    fn export(&self, model: &PvRcnn, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
