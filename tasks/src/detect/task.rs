//! Detection as a [`Task`] of the Learner.

use std::io::{self, Write};

use std::sync::Arc;

use burn::tensor::Device;
use rand::RngExt;
use rand::seq::SliceRandom;
use surefoot_data::augment::Scene;
use surefoot_data::detection::cluster_anchors;
use surefoot_data::picture::Filter;
use surefoot_data::{Size, WeightedBox, random};
use surefoot_models::layers::pixel_array;

use surefoot_models::yolo::{Anchor, Grid, Targets, Yolo, YoloConfig};
use surefoot_ops::{Arrays, Pass, PixelScale, normalise_pixels};
use surefoot_train::{Access, Auto, Context, Epoch, Evaluation, Footprint, SampleId, Skip, Source, Task, Terms};

use super::corpus::Corpus;

use super::evaluate::score;
use super::{Detector, Settings, exhibits};
use crate::exhibits::thumbnail;
use crate::provenance::Provenance;
use crate::start::{self, open_weights};
use crate::{Error, Recipe, Watch};

pub struct DetectionTask {
    corpus: Arc<Corpus>,
    config: YoloConfig,
    settings: Settings,
    watch: Watch,
}

#[derive(Clone)]
pub struct Draw {
    id: SampleId,
    /// Keys the sample's random numbers.
    key: u64,
    size: Size,
    filter: Filter,
    may_mix: bool,
}

/// The place of a batch's pixels among its arrays. The loss's three come before it.
const PIXELS: usize = 3;

impl DetectionTask {
    /// Indexes the data and works out every setting that was left open. `saved` is the recipe of a run that resumes.
    pub fn open(recipe: &Recipe, saved: Option<&Recipe>, watch: &Watch) -> Result<(Self, Recipe, Provenance), Error> {
        let (mut recipe, asked) = (recipe.clone(), recipe.detection()?);
        let (corpus, _) = Corpus::open(&asked, watch)?;
        for (_, part) in corpus.training().chain(corpus.validation().filter(|_| asked.runtime.evaluate)) {
            tracing::info!(
                "{} on {} images: {}",
                if part.draws > 0 { "training" } else { "validating" },
                part.split.len(),
                part.name
            );
        }
        let mut config = YoloConfig::new(asked.model.trunk, corpus.classes.clone());
        (config.image_size, config.category_ids) = (asked.model.image_size, corpus.category_ids.clone());
        // A run that resumes keeps its anchors, even if some labels have been mended since.
        let earlier = saved.map(Recipe::detection).transpose()?.map_or(Auto::Auto, |saved| saved.model.anchors);
        config.anchors = match (asked.model.anchors.clone(), earlier) {
            (Auto::Given(anchors), _) | (_, Auto::Given(anchors)) => anchors,
            _ => on_leader(watch, || choose_anchors(&config, &corpus, &asked, watch))?,
        };
        config.pixels = match (asked.model.pixels, saved) {
            (Auto::Given(pixels), _) => pixels,
            (_, Some(saved)) => saved.detection()?.model.pixels.or(config.pixels),
            _ => on_leader(watch, || {
                open_weights(&asked.model.weights, watch)?
                    .map_or(Ok(config.pixels), |file| YoloConfig::pixels_in(&file))
                    .map_err(Error::refused)
            })?,
        };
        if config.pixels != PixelScale::IMAGENET {
            recipe.set("model.pixels", config.pixels)?;
        }
        config.validate().map_err(Error::Refused)?;

        recipe.set("model.classes", &config.classes)?;
        // As decimals that read back the same, without the digits that widening to f64 would add.
        recipe.assign(&format!("model.anchors={:?}", config.anchors))?;
        let batch = asked.train.batch.min(corpus.training().map(|(_, part)| part.draws).sum());
        let weights = start::resolve(&mut recipe, batch)?;
        let provenance = corpus.provenance(weights);
        Ok((
            Self { corpus: Arc::new(corpus), config, settings: recipe.detection()?, watch: watch.clone() },
            recipe,
            provenance,
        ))
    }

    fn scene(&self, id: SampleId, access: &Access) -> Result<Scene, Skip> {
        let (picture, objects) = access.read(id, || self.corpus.load(id))?;
        let boxes = objects.iter().filter(|object| !object.crowd).map(|object| WeightedBox {
            rect: object.rect,
            class: object.class,
            weight: 1.0,
        });
        Ok(Scene { picture, boxes: boxes.collect() })
    }

    /// Any other sample of the same source, or `id` if it is the only one.
    fn another(&self, id: SampleId, random: &mut random::Random) -> SampleId {
        let count = self.corpus.parts[id.source].split.len();
        SampleId { index: (id.index + random.random_range(1..count.max(2))) % count, ..id }
    }
}

/// What rank 0 `finds`, which alone reads the starting weights.
fn on_leader<T: serde::Serialize + serde::de::DeserializeOwned>(
    watch: &Watch,
    finds: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let found = watch.ranks().hear_leader(watch.ranks().leads().then(finds).transpose()?, watch)?;
    found.ok_or_else(|| Error::Failed("rank 0 has sent nothing".into()))
}

/// The anchors of the detector that the run starts from, or else clusters of the training boxes.
fn choose_anchors(
    config: &YoloConfig,
    corpus: &Corpus,
    settings: &Settings,
    watch: &Watch,
) -> Result<Vec<Anchor>, Error> {
    if let Some(file) = open_weights(&settings.model.weights, watch)?
        && let Some(anchors) = config.anchors_in(&file).map_err(Error::refused)?
    {
        return Ok(anchors);
    }
    let side = config.image_size as f32;
    let sizes = corpus.training().flat_map(|(_, part)| part.split.iter()).flat_map(|record| {
        let boxes = record.objects.iter().filter(|object| !object.crowd).map(|object| object.rect);
        boxes.filter_map(move |rect| {
            record
                .size()
                .map(|size| [rect.width() * side / size.width as f32, rect.height() * side / size.height as f32])
        })
    });
    let clusters = cluster_anchors(&sizes.collect::<Vec<_>>(), config.anchors.len(), settings.train.seed);
    let rounded = |anchor: Anchor| anchor.map(|side| (side * 10.0).round().max(1.0) / 10.0);
    Ok(clusters.map_or(config.anchors.clone(), |clusters| clusters.into_iter().map(rounded).collect()))
}

impl Task for DetectionTask {
    type Model = Yolo;
    type Draw = Draw;
    type Sample = Scene;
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
        self.corpus.check_classes_remain(lost)
    }

    fn batches_per_epoch(&self) -> usize {
        self.corpus.training().map(|(_, part)| part.draws).sum::<usize>() / self.settings.train.batch
    }

    fn plan(&self, epoch: Epoch) -> Vec<Vec<Draw>> {
        let (mut random, mut ids) = (random::keyed(&[epoch.seed, epoch.index]), Vec::new());
        for (source, part) in self.corpus.training() {
            let mut indices: Vec<usize> = (0..part.split.len()).collect();
            indices.shuffle(&mut random);
            ids.extend(indices.into_iter().cycle().take(part.draws).map(|index| SampleId { source, index }));
        }
        ids.shuffle(&mut random);
        let (sizes, may_mix) = (self.settings.training_sizes(), epoch.progress < self.settings.augment.mixup_until);
        let batch = |ids: &[SampleId]| {
            let (side, filter) =
                (sizes[random.random_range(0..sizes.len())], Filter::ALL[random.random_range(0..Filter::ALL.len())]);
            ids.iter()
                .map(|&id| Draw { id, key: random.random(), size: Size::new(side, side), filter, may_mix })
                .collect()
        };
        ids.chunks_exact(self.settings.train.batch).map(batch).collect()
    }

    fn replace(&self, draw: &Draw, attempt: usize) -> Draw {
        let mut random = random::keyed(&[draw.key, attempt as u64]);
        Draw { id: self.another(draw.id, &mut random), key: random.random(), ..*draw }
    }

    fn subject(&self, draw: &Draw) -> SampleId {
        draw.id
    }

    fn sample(&self, draw: &Draw, access: &Access) -> Result<Scene, Skip> {
        let (chain, mut random, scene) =
            (&self.settings.augment.chain, random::keyed(&[draw.key]), self.scene(draw.id, access)?);
        let (mixes, other) = (random.random_bool(chain.mixup), self.another(draw.id, &mut random));
        let partner = (mixes && draw.may_mix && other != draw.id).then(|| self.scene(other, access)).transpose()?;
        Ok(chain.apply(scene, partner, draw.size, draw.filter, &mut random))
    }

    fn picture(&self, Scene { picture, boxes }: Scene) -> Option<Vec<u8>> {
        thumbnail(&exhibits::labelled(picture, boxes.iter().map(|own| (own.rect, own.class)), &self.config.classes))
    }

    fn batch(&self, samples: Vec<Scene>) -> Option<Arrays> {
        let grid = Grid::new(&self.config, samples.first()?.picture.size());
        let (pixels, boxes): (Vec<_>, Vec<_>) =
            samples.iter().map(|scene| (scene.picture.pixels(), &scene.boxes[..])).unzip();
        let (size, targets) = (grid.size(), Targets::assign(grid, &boxes, self.settings.loss.extra_positive_iou));
        let targets = self.settings.loss.arrays(&targets, self.config.classes.len());
        Some(Arrays::new(targets.into_iter().chain([pixel_array(pixels.concat(), size)])))
    }

    fn split_unit(&self) -> Option<usize> {
        Some(1)
    }

    fn largest(&self, draw: &Draw) -> Draw {
        let side = self.settings.training_sizes().into_iter().max().unwrap_or(draw.size.width);
        Draw { size: Size::new(side, side), ..*draw }
    }

    fn model(&self, seed: u64, device: &Device) -> Yolo {
        self.config.init(seed, device)
    }

    fn pretrained(&self, model: Yolo) -> Result<(Yolo, Vec<String>), Error> {
        let Some(file) = open_weights(&self.settings.model.weights, &self.watch)? else {
            return Ok((model, Vec::new()));
        };
        let (model, transfer) = model.start_from(&file).map_err(Error::refused)?;
        tracing::info!("starting from {}: {transfer}", self.settings.model.weights);
        Ok((model, transfer.loaded))
    }

    fn footprint(&self, model: &Yolo) -> Footprint {
        let side = u64::from(self.settings.training_sizes().into_iter().max().unwrap_or(0));
        let pixels = self.settings.train.batch as u64 * side * side;
        let activations = (pixels as f64 * model.activations_per_pixel()) as u64 * size_of::<f32>() as u64;
        let sizes = self.corpus.parts.iter().flat_map(|part| part.split.iter().filter_map(|record| record.size()));
        let largest = sizes.map(|size| u64::from(size.width) * u64::from(size.height)).max().unwrap_or(0);
        // A worker holds its samples as well as their batch, and up to three decoded pictures: two, and their blend.
        Footprint {
            batch: 3 * (2 * pixels + 3 * largest),
            activations,
            index: self.corpus.parts.iter().map(|part| part.split.heap_bytes() as u64).sum(),
        }
    }

    fn forward(&self, model: &Yolo, mut batch: Arrays, _: usize, pass: &mut Pass, device: &Device) -> Terms {
        let logits = model.forward(normalise_pixels(batch.int(PIXELS, device), self.config.pixels), pass);
        let loss = self.settings.loss.loss_from(logits, &mut batch);
        vec![("loss_xy", loss.xy), ("loss_wh", loss.wh), ("loss_obj", loss.objectness), ("loss_cls", loss.class)]
    }

    fn evaluate(&self, model: &Yolo, context: &Context) -> Result<Option<Evaluation>, Error> {
        if self.corpus.validation().next().is_none() {
            return Ok(None);
        }
        let mut detector = Detector::new(model, &context.device);
        detector.precision = context.precision;
        let Some((scores, evaluation)) = score(detector.clone(), &self.corpus, context)? else { return Ok(None) };
        Ok(Some(Evaluation { exhibits: exhibits::of(&detector, &self.corpus, &scores, context)?, ..evaluation }))
    }

    fn export(&self, model: &Yolo, writer: &mut dyn Write) -> io::Result<()> {
        model.save(writer)
    }
}
