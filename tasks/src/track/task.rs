//! The trackers as a [`Task`] of the Learner.

use std::io::{self, Write};
use std::sync::Arc;

use burn::tensor::Device;
use surefoot_data::Rect;
use surefoot_data::draw::overlay;
use surefoot_data::picture::Picture;
use surefoot_data::track::{Crop, Mask, proposals};
use surefoot_models::layers::pixel_array;
use surefoot_models::track::{Clips, Extent, Side, Tracker as Network};
use surefoot_ops::{Arrays, Pass, normalise_pixels};
use surefoot_train::{Access, Context, Epoch, Evaluation, Footprint, SampleId, Skip, Source, Task, Terms};

use super::corpus::Corpus;
use super::evaluate::{rehearse, score};
use super::{Settings, Tracker};
use crate::device::or_unwind;
use crate::draws::Draw;
use crate::provenance::Provenance;
use crate::start::{self, start_from};
use crate::{Error, Recipe, Watch};

/// Begins the names of the stages in which RTS leaves its instance branch out.
const LWL_STAGES: &str = "lwl";

pub struct TrackTask {
    corpus: Arc<Corpus>,
    settings: Settings,
    watch: Watch,
}

/// The crops of one side of a batch, sequence by sequence.
#[derive(Default)]
struct Crops {
    pixels: Vec<u8>,
    rects: Vec<Rect>,
    masks: Vec<u8>,
}

/// The crops that the filters learn from, those that they are tested on, and DiMP's boxes in those.
#[derive(Default)]
pub struct Batch {
    sequences: usize,
    sides: [Crops; 2],
    proposals: Vec<(Rect, f32)>,
}

impl TrackTask {
    /// Indexes the data and works out every setting that was left open.
    pub fn open(recipe: &Recipe, _: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, mut asked) = (recipe.clone(), recipe.track()?);
        let corpus = Arc::new(Corpus::open(&asked, watch)?);
        corpus.sources().iter().for_each(|source| tracing::info!("{}: {}", source.name, source.samples));
        if corpus.is_tested {
            tracing::info!("the test videos are scored and choose nothing, so the best weights are the last");
        }
        if asked.model.weights == "none" {
            tracing::info!("the trunk starts from random weights, so no stage freezes it");
            asked.train.stages.iter_mut().for_each(|stage| stage.freeze.retain(|part| !part.starts_with("trunk")));
            recipe.set("train.stages", &asked.train.stages)?;
        }
        recipe.set("model.image_width", asked.model.crop().width)?;
        recipe.set("model.features", asked.model.config().features)?;
        let provenance = corpus.provenance(start::resolve(&mut recipe, asked.train.batch)?);
        Ok((Self { corpus, settings: recipe.track()?, watch: watch.clone() }, recipe, provenance))
    }
}

impl Task for TrackTask {
    type Model = Network;
    type Draw = Draw;
    type Sample = (Vec<Crop>, Vec<(Rect, f32)>);
    type Batch = Batch;

    fn sources(&self) -> Vec<Source> {
        self.corpus.sources()
    }

    fn name(&self, id: SampleId) -> String {
        self.corpus.name(id)
    }

    fn probe(&self, id: SampleId) -> Result<(), String> {
        let sequence = self.corpus.sequence(id);
        let read = |frame| sequence.labelled_frame(frame).map(drop);
        read(0).or_else(|_| read(sequence.len() / 2)).map_err(|cause| self.corpus.reason(id, cause))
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
        let (Settings { model, augment, data, .. }, random) = (&self.settings, &mut draw.random());
        let sample = access.read(draw.id, || {
            augment
                .sample(self.corpus.sequence(draw.id), model.crop(), model.makes_masks(), random)
                .map_err(|cause| self.corpus.reason(draw.id, cause))
        })?;
        let crops = sample.ok_or(Skip::Unlucky)?.crops;
        let tested = crops[augment.train_frames..].iter().filter(|_| !model.makes_masks());
        let boxes = tested.flat_map(|crop| proposals(crop.rect, data.proposals, random)).collect();
        Ok((crops, boxes))
    }

    fn picture(&self, (mut crops, _): Self::Sample) -> Option<Vec<u8>> {
        let (Crop { pixels, rect, mask }, size) = (crops.pop()?, self.settings.model.crop());
        let mask = (!mask.is_empty()).then_some(Mask { size, ids: mask });
        crate::exhibits::thumbnail(&overlay(&Picture::new(size, pixels)?, &[Some(rect)], mask.as_ref()))
    }

    fn batch(&self, samples: Vec<Self::Sample>) -> Option<Batch> {
        let mut batch = Batch { sequences: samples.len(), ..Batch::default() };
        for (crops, proposals) in samples {
            for (place, crop) in crops.into_iter().enumerate() {
                let side = &mut batch.sides[usize::from(place >= self.settings.augment.train_frames)];
                side.pixels.extend(crop.pixels);
                side.rects.push(crop.rect);
                side.masks.extend(crop.mask);
            }
            batch.proposals.extend(proposals);
        }
        Some(batch)
    }

    /// Each piece then ranks its own pixels, as a card of several does.
    fn split_unit(&self) -> Option<usize> {
        Some(1)
    }

    fn model(&self, seed: u64, device: &Device) -> Network {
        self.settings.model.config().init(seed, device)
    }

    fn pretrained(&self, model: Network) -> Result<(Network, Vec<String>), Error> {
        start_from(&self.settings.model.weights, model, Network::start_from, &self.watch)
    }

    fn footprint(&self, model: &Network) -> Footprint {
        let Settings { model: settings, augment, train, .. } = &self.settings;
        let crop = settings.crop();
        let pixels =
            (train.batch * (augment.train_frames + augment.test_frames)) as u64 * u64::from(crop.width * crop.height);
        Footprint {
            batch: 8 * pixels,
            activations: (4.0 * model.activations_per_pixel() * pixels as f64) as u64,
            index: 0,
        }
    }

    fn forward(&self, model: &Network, batch: Batch, stage: usize, pass: &mut Pass, device: &Device) -> Terms {
        let Settings { model: settings, augment, train, .. } = &self.settings;
        let (crop, stage) = (settings.crop(), train.stages.get(stage));
        let [train, test] = batch.sides.map(|Crops { pixels, rects, masks }| Side {
            images: normalise_pixels(Arrays::new([pixel_array(pixels, crop)]).int(0, device), model.config().pixels()),
            rects,
            masks,
        });
        // A quarter of the side of a target that has its usual share of the crop.
        let deviation = 0.25 * ((crop.width * crop.height) as f32).sqrt() / augment.search / settings.stride() as f32;
        let clips = Clips { sequences: batch.sequences, train, test, proposals: batch.proposals, deviation };
        let extent = Extent {
            instances: stage.is_none_or(|stage| !stage.name.starts_with(LWL_STAGES)),
            fixed_trunk: settings.weights != "none",
        };
        or_unwind(model.forward(&clips, extent, pass).losses(&clips))
    }

    fn evaluate(&self, model: &Network, context: &Context) -> Result<Option<Evaluation>, Error> {
        let (ids, limits, mut tracker) =
            (self.corpus.scored(), &self.settings.score, Tracker::new(model, &context.device));
        (tracker.precision, tracker.seed) = (context.precision, limits.seed);
        tracker.outliner = super::inference::outliner(&self.settings, &context.device)?;
        let (all, ids): (_, Vec<_>) =
            (ids.len(), ids.iter().copied().step_by(ids.len().div_ceil(limits.videos).max(1)).collect());
        if context.rehearsal
            && (ids.len() < all || ids.iter().any(|id| self.corpus.sequence(*id).len() > limits.frames))
        {
            tracing::info!(
                "training scores up to {} frames of {} videos; `surefoot eval` scores all {all} whole",
                limits.frames,
                ids.len()
            );
        }
        if ids.is_empty() || context.rehearsal {
            return rehearse(&mut tracker, &self.corpus, &ids, context).map(|()| None);
        }
        let mut snapshots = super::exhibits::Snapshots::default();
        let judged = score(&mut tracker, &self.corpus, &ids, limits.frames, context, |sequence, step| {
            snapshots.see(sequence, limits.frames, step);
            Ok(())
        })?;
        let exhibits = snapshots.exhibits(&judged.scores);
        let score =
            judged.scores.all.named().first().filter(|_| !self.corpus.is_tested).map_or(0.0, |(_, headline)| *headline);
        Ok(Some(judged.evaluation(score, exhibits)))
    }

    fn export(&self, model: &Network, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
