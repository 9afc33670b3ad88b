//! Embeds image files and, given a gallery, ranks it for each of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::picture::Picture;
use surefoot_data::{draw, npy};
use surefoot_metrics::reid::Ranker;
use surefoot_train::{Context, SampleId, Skip};

use super::Embedder;
use super::inference::{self, Embedded, Opened};
use super::score::{failure, features, watched};
use super::settings::DistanceChoice;
use crate::files::{self, Fault};
use crate::runner::weights_file;
use crate::{Error, Recipe, Watch};

/// Matches that are kept for each image.
const MATCHES: usize = 10;

/// An image of the gallery.
#[derive(Clone, Debug, Serialize)]
pub struct GalleryMatch {
    /// Its path.
    pub image: String,
    /// Its row of the gallery's embeddings.
    pub row: usize,
    /// Its distance from the input.
    pub distance: f32,
}

/// One input. Its place in the list is its row of the embeddings.
#[derive(Clone, Debug, Serialize)]
pub struct ImagePrediction {
    /// Its path.
    pub image: String,
    /// The path of a picture of it beside its matches, if there is a gallery.
    pub picture: Option<String>,
    /// Nearest first.
    pub matches: Vec<GalleryMatch>,
}

/// The content of `predictions.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    /// The file that made them.
    pub weights: String,
    /// The `.npy` file of the inputs' embeddings, `[images, width]` of f32.
    pub embeddings: String,
    /// Likewise for the gallery, if there is one.
    pub gallery_embeddings: Option<String>,
    /// What embeddings are compared by.
    pub distance: &'static str,
    /// Whether the matches were re-ranked.
    pub reranked: bool,
    /// In the order of the inputs, and by name within a folder.
    pub images: Vec<ImagePrediction>,
    /// The gallery's images, in the order of their embeddings.
    pub gallery: Vec<String>,
    /// The files that could not be read.
    pub skipped: Vec<Fault>,
}

/// Image files with the places of their drawn copies, and the embeddings of those that could be read.
struct Side {
    files: Arc<Vec<(PathBuf, PathBuf)>>,
    embedded: Embedded,
    faults: Vec<Fault>,
}

impl Side {
    fn embed(
        paths: &[PathBuf],
        which: &str,
        out: &Path,
        embedder: &Embedder,
        context: &Context,
    ) -> Result<Self, Error> {
        context.readers.watch.begin("looking for images", 0);
        let files = Arc::new(files::list_images(paths, out)?);
        // Each side is a source of its own, so that a stuck read in one is not laid at a file of the other.
        let (own, source) = (files.clone(), usize::from(which != "inputs"));
        let ids: Vec<SampleId> = (0..files.len()).map(|index| SampleId { source, index }).collect();
        let load = move |id: SampleId| Picture::open(&own[id.index].0);
        let embedded = inference::embed(embedder, &ids, load, (context, &format!("embedding the {which}")))?;
        let name = |id: &SampleId| files[id.index].0.display().to_string();
        let faults = embedded.lost.iter().map(|(id, reason)| Fault::logged(name(id), reason.clone())).collect();
        if embedded.read.is_empty() { Err(files::no_images(which)) } else { Ok(Self { files, embedded, faults }) }
    }

    fn name(&self, id: SampleId) -> String {
        self.files[id.index].0.display().to_string()
    }

    fn names(&self) -> Vec<String> {
        self.embedded.read.iter().map(|id| self.name(*id)).collect()
    }

    fn save(&self, path: &Path, width: usize) -> Result<String, Error> {
        features(&self.embedded, width, |id| self.name(id))?;
        files::write_whole(path, |writer| npy::write(writer, self.embedded.read.len(), width, &self.embedded.rows))?;
        Ok(path.display().to_string())
    }
}

/// Embeds `inputs` (images, and folders of them) with `model`, ranks the `gallery` for each, and writes into `out`.
///
/// `adjust` may change the device, the runtime, the image size, the distance and re-ranking.
pub fn predict(
    model: &Path,
    inputs: &[PathBuf],
    gallery: &[PathBuf],
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Predictions, Error> {
    let Opened { embedder, settings, context, changes } = inference::open(model, adjust, watch)?;
    let (mut score, width) = (settings.score, embedder.width());
    if score.distance == DistanceChoice::Kissme {
        const REASON: &str = "KISSME is fitted on a dataset's training images, so only `eval` has it";
        if changes.iter().any(|key| key == "score.distance") {
            return Err(Error::Refused(format!("{REASON}; use cosine or euclidean")));
        }
        score.distance = DistanceChoice::Auto;
        tracing::info!("{REASON}; ranking by {} distance", score.distance_name(&embedder));
    }
    let inputs = Side::embed(inputs, "inputs", out, &embedder, &context)?;
    let gallery =
        (!gallery.is_empty()).then(|| Side::embed(gallery, "gallery's files", out, &embedder, &context)).transpose()?;
    files::make_output_folder(out)?;
    let mut predictions = Predictions {
        weights: weights_file(model).display().to_string(),
        embeddings: inputs.save(&out.join("embeddings.npy"), width)?,
        gallery_embeddings: gallery
            .as_ref()
            .map(|gallery| gallery.save(&out.join("gallery.npy"), width))
            .transpose()?,
        distance: score.distance_name(&embedder),
        reranked: score.rerank && gallery.is_some(),
        images: inputs
            .names()
            .into_iter()
            .map(|image| ImagePrediction { image, picture: None, matches: Vec::new() })
            .collect(),
        gallery: gallery.iter().flat_map(Side::names).collect(),
        skipped: [&inputs].into_iter().chain(&gallery).flat_map(|side| side.faults.clone()).collect(),
    };
    if let Some(gallery) = gallery {
        let [queries, known] = [&inputs, &gallery].map(|side| features(&side.embedded, width, |id| side.name(id)));
        let (queries, known) = (queries?, known?);
        let mut ranker = Ranker::new(&queries, &known, score.between_rows(&embedder)).map_err(failure)?;
        if score.rerank {
            ranker = ranker.rerank(score.reranking, watched(watch, "re-ranking")).map_err(failure)?;
        }
        for (image, nearest) in
            predictions.images.iter_mut().zip(ranker.top_k(MATCHES, watched(watch, "ranking")).map_err(failure)?)
        {
            let names = &predictions.gallery;
            image.matches = nearest
                .iter()
                .map(|found| GalleryMatch {
                    image: names[found.index].clone(),
                    row: found.index,
                    distance: found.distance,
                })
                .collect();
        }
        draw_strips(&mut predictions.images, &inputs, &gallery, &context)?;
    }
    files::write_predictions(out, &predictions)?;
    Ok(predictions)
}

/// Draws each input beside its matches. The files are read again, since all of them would not fit in memory.
fn draw_strips(images: &mut [ImagePrediction], inputs: &Side, gallery: &Side, context: &Context) -> Result<(), Error> {
    let (watch, sides) = (&context.readers.watch, [inputs.files.clone(), gallery.files.clone()]);
    watch.begin("drawing the matches", images.len() as u64);
    let job = |(image, id): (&ImagePrediction, &SampleId)| {
        (*id, image.matches.iter().map(|found| (gallery.embedded.read[found.row], found.distance)).collect::<Vec<_>>())
    };
    let jobs: Vec<_> = images.iter().zip(&inputs.embedded.read).map(job).collect();
    let drawn = context.readers.clone().on_all_cores().prefetch(jobs.into_iter(), move |(input, matches), access| {
        let load = |id: SampleId| access.read(id, || Picture::open(&sides[id.source][id.index].0));
        let (query, pictures) =
            (load(input)?, matches.iter().map(|(id, _)| load(*id)).collect::<Result<Vec<_>, Skip>>()?);
        let matches = pictures.into_iter().zip(&matches).map(|(picture, (_, distance))| draw::Match {
            picture,
            distance: *distance,
            correct: None,
        });
        let path = &sides[0][input.index].1;
        Ok::<_, Skip>(
            files::save_picture(&draw::ranked_strip(&query, &matches.collect::<Vec<_>>()), path)
                .map(|()| path.display().to_string()),
        )
    });
    for (done, (image, drawn)) in (1..).zip(images.iter_mut().zip(drawn)) {
        match drawn? {
            Ok(saved) => image.picture = Some(saved?),
            Err(skip) => tracing::warn!("no picture for {}: {}", image.image, skip.into_reason()),
        }
        watch.advance(done);
    }
    Ok(())
}
