//! Re-identification as a [`Task`] of the Learner.

use std::io::{self, Write};
use std::sync::Arc;

use burn::tensor::{Device, TensorData};
use rand::RngExt;
use surefoot_data::picture::Picture;
use surefoot_data::random;
use surefoot_data::reid::{Sampler, mean_colour, replacement};
use surefoot_models::layers::pixel_array;
use surefoot_models::reid::{Labels, Reid, ReidConfig};
use surefoot_ops::{Arrays, Pass, normalise_pixels};
use surefoot_train::{Access, Context, Epoch, Evaluation, Footprint, SampleId, Skip, Source, Task, Terms};

use super::corpus::{Corpus, Scoring};
use super::score::{Ranked, rehearse, score};
use super::{Embedder, Settings};
use crate::provenance::Provenance;
use crate::start::{self, decaying, start_from};
use crate::{Error, Family, Recipe, Watch};

/// The places of a batch's pixels and dropout among its arrays. The labels' three come before them.
const PIXELS: usize = 3;
const KEPT: usize = 4;
/// Images of one person in a batch, if most people have that many.
const USUAL_INSTANCES: usize = 4;
/// Other images of the same person that are tried for one that fails, before anybody's is.
const OWN_ATTEMPTS: usize = 8;

pub struct ReidTask {
    corpus: Arc<Corpus>,
    config: ReidConfig,
    settings: Settings,
    instances: usize,
    watch: Watch,
}

#[derive(Clone)]
pub struct Draw {
    /// A place in [`Corpus::labels`].
    image: usize,
    /// Keys the sample's random numbers.
    key: u64,
}

pub struct Sample {
    picture: Picture,
    identity: u32,
    /// The dropout's factor for each feature, if there is a dropout.
    kept: Vec<f32>,
}

/// The images of each person in a batch, and a batch size that the training images of `corpus` can fill.
pub fn fit_batch(corpus: &Corpus, settings: &Settings) -> Result<(usize, usize), String> {
    let mut counts = vec![0; corpus.people.len()];
    corpus.labels.iter().for_each(|label| counts[*label as usize] += 1);
    counts.sort_unstable();
    let most_have = counts.get(counts.len() / 2).copied().unwrap_or(0);
    let is_usual = most_have >= USUAL_INSTANCES
        && settings.train.batch >= 2 * USUAL_INSTANCES
        && settings.train.batch.is_multiple_of(USUAL_INSTANCES);
    let instances = settings.data.instances.or(if is_usual { USUAL_INSTANCES } else { 2 });
    let batch = settings.data.sampler.fit_batch(
        &corpus.labels,
        settings.train.batch,
        instances,
        settings.loss.triplet > 0.0,
    )?;
    Ok((instances, batch))
}

impl ReidTask {
    /// Indexes the data and works out every setting that was left open.
    pub fn open(recipe: &Recipe, saved: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, asked) = (recipe.clone(), recipe.reid()?);
        let corpus = Corpus::open(&asked, watch)?;
        let (instances, batch) = fit_batch(&corpus, &asked).map_err(Error::Refused)?;
        if batch < asked.train.batch {
            tracing::warn!("the data cannot fill a batch of {}, so batches have {batch} images", asked.train.batch);
        }
        tracing::info!("training on {} images of {} people", corpus.labels.len(), corpus.people.len());
        if let Some([query, gallery]) = corpus.scored().map(|sources| sources.map(|source| &corpus.parts[source])) {
            let counted = corpus.countable_queries().map_err(Error::Refused)?;
            let (queries, images, protocol) = (query.images.len(), gallery.images.len(), asked.score.protocol.name());
            tracing::info!(
                "scoring {counted} of {queries} queries against {images} images, as {protocol}: {}",
                gallery.name
            );
        }
        if corpus.scoring == Some(Scoring::Test) {
            tracing::info!(
                "no people are held out to validate on, so the best weights are the last; `--set data.held_out=0.1` holds some out"
            );
        }
        let config = asked.model_config(corpus.people.clone());
        config.validate().map_err(Error::Refused)?;
        recipe.set("data.instances", instances)?;
        recipe.set("train.optimiser.groups", decaying(&["trunk", "head"], &asked.train.optimiser))?;
        if saved.is_none() && Family::of_model(asked.model.weights.as_ref()) == Ok(Family::Detection) {
            return Err(Error::Refused(format!(
                "{} holds a detector, not a re-identification model. Give other --weights",
                asked.model.weights
            )));
        }
        let provenance = corpus.provenance(start::resolve(&mut recipe, batch)?);
        Ok((
            Self { corpus: Arc::new(corpus), config, settings: recipe.reid()?, instances, watch: watch.clone() },
            recipe,
            provenance,
        ))
    }

    fn sampler(&self) -> Sampler {
        self.settings.data.sampler
    }
}

impl Task for ReidTask {
    type Model = Reid;
    type Draw = Draw;
    type Sample = Sample;
    type Batch = Arrays;

    fn sources(&self) -> Vec<Source> {
        self.corpus.sources()
    }

    fn name(&self, id: SampleId) -> String {
        self.corpus.name(id)
    }

    fn probe(&self, id: SampleId) -> Result<(), String> {
        self.corpus.load(id).map(drop).map_err(|cause| cause.to_string())
    }

    fn check_losses(&self, lost: &[SampleId]) -> Result<(), String> {
        self.corpus.check_people_remain(lost)
    }

    fn batches_per_epoch(&self) -> usize {
        self.sampler().batches_per_epoch(&self.corpus.labels, self.settings.train.batch, self.instances)
    }

    fn plan(&self, epoch: Epoch) -> Vec<Vec<Draw>> {
        let mut random = random::keyed(&[epoch.seed, epoch.index]);
        let batches = self.sampler().plan(&self.corpus.labels, self.settings.train.batch, self.instances, &mut random);
        batches
            .into_iter()
            .map(|images| images.into_iter().map(|image| Draw { image, key: random.random() }).collect())
            .collect()
    }

    fn replace(&self, draw: &Draw, attempt: usize) -> Draw {
        let (mut random, labels) = (random::keyed(&[draw.key, attempt as u64]), &self.corpus.labels);
        let own = (attempt <= OWN_ATTEMPTS).then(|| replacement(labels, draw.image, &mut random)).flatten();
        Draw { image: own.unwrap_or_else(|| random.random_range(0..labels.len())), key: random.random() }
    }

    fn subject(&self, draw: &Draw) -> SampleId {
        self.corpus.training_id(draw.image)
    }

    fn sample(&self, draw: &Draw, access: &Access) -> Result<Sample, Skip> {
        let (id, mut random, dropout) = (self.subject(draw), random::keyed(&[draw.key]), self.config.head.dropout);
        let picture = access.read(id, || self.corpus.load(id))?;
        let picture = self.settings.augment.apply(
            &picture,
            self.config.size(),
            mean_colour(self.config.pixels.mean),
            &mut random,
        );
        let width = if dropout > 0.0 { self.config.neck_width() } else { 0 };
        let kept =
            (0..width).map(|_| if random.random_bool(dropout) { 0.0 } else { 1.0 / (1.0 - dropout) as f32 }).collect();
        Ok(Sample { picture, identity: self.corpus.labels[draw.image], kept })
    }

    fn picture(&self, sample: Sample) -> Option<Vec<u8>> {
        crate::exhibits::thumbnail(&sample.picture)
    }

    fn batch(&self, samples: Vec<Sample>) -> Option<Arrays> {
        let identities: Vec<u32> = samples.iter().map(|sample| sample.identity).collect();
        let (pixels, kept): (Vec<_>, Vec<_>) =
            samples.iter().map(|sample| (sample.picture.pixels(), &sample.kept[..])).unzip();
        let kept = TensorData::new(kept.concat(), [samples.len(), kept.first()?.len()]);
        let pixels = pixel_array(pixels.concat(), self.config.size());
        Some(Arrays::new(Labels::arrays(&identities).into_iter().chain([pixels, kept])))
    }

    /// Triplets are mined over the whole batch, and the table and the centres take it in at once. A norm needs two rows.
    fn split_unit(&self) -> Option<usize> {
        let loss = self.config.loss;
        (loss.triplet + loss.oim + loss.centre == 0.0).then_some(2)
    }

    fn group(&self, draw: &Draw) -> Option<u64> {
        self.split_unit().is_none().then(|| self.corpus.labels[draw.image].into())
    }

    /// A triplet needs two people.
    fn least_share(&self) -> usize {
        if self.config.loss.triplet > 0.0 { 2 * self.instances } else { 2 }
    }

    fn model(&self, seed: u64, device: &Device) -> Reid {
        self.config.init(seed, device)
    }

    fn pretrained(&self, model: Reid) -> Result<(Reid, Vec<String>), Error> {
        start_from(&self.settings.model.weights, model, Reid::start_from, &self.watch)
    }

    fn footprint(&self, model: &Reid) -> Footprint {
        let pixels =
            (self.settings.train.batch as u32 * self.config.size().width) as u64 * u64::from(self.config.size().height);
        let scored = self
            .corpus
            .scored()
            .into_iter()
            .flatten()
            .map(|source| self.corpus.parts[source].images.len() * model.width());
        let lists = self.corpus.parts.iter().map(|part| part.images.heap_bytes());
        Footprint {
            // A worker holds its samples as well as their batch.
            batch: 2 * 3 * pixels,
            activations: (pixels as f64 * model.trunk().activations_per_pixel()) as u64 * size_of::<f32>() as u64,
            index: (lists.sum::<usize>() + scored.sum::<usize>() * size_of::<f32>()) as u64,
        }
    }

    fn forward(&self, model: &Reid, mut batch: Arrays, _: usize, pass: &mut Pass, device: &Device) -> Terms {
        let images = normalise_pixels(batch.int(PIXELS, device), self.config.pixels);
        let kept = (self.config.head.dropout > 0.0).then(|| batch.float(KEPT, device));
        model.losses(&model.forward(images, kept, pass), &Labels::take(&mut batch, device), pass)
    }

    fn evaluate(&self, model: &Reid, context: &Context) -> Result<Option<Evaluation>, Error> {
        let Some(sources) = self.corpus.scored() else { return Ok(None) };
        let mut embedder = Embedder::new(model, &context.device);
        embedder.precision = context.precision;
        if context.rehearsal {
            return rehearse(&embedder, &self.corpus, context).map(|()| None);
        }
        let Ranked { scores, metrics, unreadable, sides: (sides, width) } =
            score(&embedder, &self.corpus, sources, &self.settings.score, context)?;
        // A tie goes to the later weights, so a score that never changes chooses nothing.
        let score = if self.corpus.scoring == Some(Scoring::Validation) { scores.map } else { 0.0 };
        let rows = (width, self.settings.score.between_rows(&embedder));
        let exhibits = super::exhibits::of(&self.corpus, &sides, rows, &scores, context)?;
        Ok(Some(Evaluation { metrics, score, unreadable, exhibits }))
    }

    fn export(&self, model: &Reid, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
