//! The trunk, the head, and what the losses keep for each identity.

use burn::module::{Module, Param};
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Tensor};
use rand::RngExt;
use rand_distr::StandardNormal;
use surefoot_ops::{Pass, Pending};

use super::{HeadConfig, Labels, LossConfig, Neck, Pooling, RankBy, ReidConfig, loss};
use crate::export::{RowStep, values};
use crate::layers::{Linear, RowNorm, draw};
use crate::trunk::Trunk;

const GEM_EXPONENT: f32 = 3.0;
/// How far a centre moves towards the mean of its identity's features in a batch.
const CENTRE_SHARE: f32 = 0.5;

#[derive(Module, Debug)]
struct Head {
    exponent: Option<Param<Tensor<1>>>,
    embedding: Option<Linear>,
    norm: Option<RowNorm>,
    projection: Option<Linear>,
    classifier: Option<Linear>,
    /// OIM's, `[identities, width]`. Like the centres, it takes no gradient and changes through the pass.
    table: Option<Param<Tensor<2>>>,
    centres: Option<Param<Tensor<2>>>,
}

/// A model that gives each image of a person an embedding.
#[derive(Module, Debug)]
pub struct Reid {
    trunk: Trunk,
    head: Head,
    #[module(skip)]
    config: ReidConfig,
}

/// What a batch of images becomes, each `[batch, some width]`.
#[derive(Clone, Debug)]
pub struct Features {
    /// The pooled map.
    pub pooled: Tensor<2>,
    /// What the triplet and centre losses see.
    pub metric: Tensor<2>,
    /// What the classifier and OIM see.
    pub classified: Tensor<2>,
    /// What images are ranked by, unless that is the logits.
    pub embedding: Tensor<2>,
}

impl ReidConfig {
    /// A model with random weights, which depend only on `seed`.
    pub fn init(&self, seed: u64, device: &Device) -> Reid {
        draw(self.init_blank(device), seed, |parameter, random| {
            let deviation = match (parameter.path.as_str(), &parameter.shape[..]) {
                (_, [outputs, height, width, _]) => (2.0 / (outputs * height * width) as f32).sqrt(),
                ("head.embedding.weight", [outputs, _]) => (2.0 / *outputs as f32).sqrt(),
                ("head.classifier.weight", _) if self.head.neck == Neck::Bnneck => 0.01,
                ("head.classifier.weight" | "head.projection.weight", _) => 0.001,
                _ => return None,
            };
            Some((0..parameter.count()).map(|_| deviation * random.sample::<f32, _>(StandardNormal)).collect())
        })
    }

    pub(super) fn init_blank(&self, device: &Device) -> Reid {
        let trunk = self.trunk.init(device);
        let trunk = if self.last_stride == 1 { trunk.without_last_stride() } else { trunk };
        let (HeadConfig { pooling, neck, embedding, projection, .. }, is_open) =
            (self.head, self.head.neck == Neck::OpenReid);
        let (pooled, normed, people) = (self.trunk.channels(), self.neck_width(), self.identities.len());
        let last = if projection > 0 { projection } else { normed };
        let table = |width| Param::from_tensor(Tensor::zeros([people, width], device)).set_require_grad(false);
        let head = Head {
            exponent: (pooling == Pooling::Gem).then(|| Param::from_data([GEM_EXPONENT], device)),
            embedding: (embedding > 0).then(|| Linear::new([pooled, embedding], true, device)),
            norm: (neck == Neck::Bnneck || embedding > 0).then(|| RowNorm::new(normed, is_open, device)),
            projection: (projection > 0).then(|| Linear::new([normed, projection], true, device)),
            classifier: (self.loss.softmax > 0.0).then(|| Linear::new([last, people], is_open, device)),
            table: (self.loss.oim > 0.0).then(|| table(last)),
            centres: (self.loss.centre > 0.0).then(|| table(if is_open { last } else { normed })),
        };
        Reid { trunk, head, config: self.clone() }
    }
}

fn through(layer: &Option<Linear>, rows: Tensor<2>) -> Tensor<2> {
    layer.iter().fold(rows, |rows, layer| layer.forward(rows))
}

impl Reid {
    /// Its architecture, identities and preprocessing.
    pub fn config(&self) -> &ReidConfig {
        &self.config
    }

    /// Its backbone.
    pub fn trunk(&self) -> &Trunk {
        &self.trunk
    }

    /// The values in a row of [`embed`](Self::embed).
    pub fn width(&self) -> usize {
        match self.config.head {
            HeadConfig { rank_by: RankBy::Logits, .. } => self.config.identities.len(),
            HeadConfig { projection: 0, .. } => self.config.neck_width(),
            HeadConfig { projection, .. } => projection,
        }
    }

    /// The features of normalised `images`, `[batch, height, width, 3]`.
    ///
    /// `kept`, `[batch, neck width]`, is the dropout's factor for each value. The caller draws it, so that a step is a
    /// pure function of its batch.
    pub fn forward(&self, images: Tensor<4>, kept: Option<Tensor<2>>, pass: &mut Pass) -> Features {
        let (Self { head, config, .. }, map) = (self, self.trunk.forward(images, 1, pass).remove(0));
        let pixels: Tensor<3> = map.cast(DType::F32).flatten(1, 2);
        let pooled = match &head.exponent {
            None => pixels.mean_dim(1),
            Some(exponent) => {
                let exponent = exponent.val().unsqueeze::<3>();
                let powers = (pixels.clamp_min(1e-6).log() * exponent.clone()).exp();
                (powers.mean_dim(1).log() / exponent).exp()
            }
        };
        let pooled: Tensor<2> = pooled.squeeze_dim(1);

        let embedded = through(&head.embedding, pooled.clone());
        let normed = head.norm.iter().fold(embedded.clone(), |rows, norm| norm.forward(rows, pass));
        let (is_open, is_oim) = (config.head.neck == Neck::OpenReid, head.table.is_some());
        let activated = match normed.clone() {
            normed if is_open && is_oim => loss::unit_rows(normed),
            normed if is_open && head.embedding.is_some() => relu(normed),
            normed => normed,
        };
        let classified = through(&head.projection, kept.into_iter().fold(activated, Tensor::mul));
        let embedding = if head.projection.is_some() || is_open && is_oim { classified.clone() } else { normed };
        Features { pooled, metric: if is_open { classified.clone() } else { embedded }, classified, embedding }
    }

    /// The classifier's logits, `[batch, identities]`, if the model has one.
    pub fn logits(&self, features: &Features) -> Option<Tensor<2>> {
        Some(self.head.classifier.as_ref()?.forward(features.classified.clone()))
    }

    /// What normalised `images` are ranked by, `[batch, width]`. A row does not depend on the others in an inference `pass`.
    pub fn embed(&self, images: Tensor<4>, pass: &mut Pass) -> Tensor<2> {
        let features = self.forward(images, None, pass);
        let logits = (self.config.head.rank_by == RankBy::Logits).then(|| self.logits(&features)).flatten();
        logits.unwrap_or(features.embedding)
    }

    /// What [`embed`](Self::embed) does after the trunk.
    pub(crate) fn head_steps(&self) -> Vec<RowStep> {
        let Self { head, config, .. } = self;
        let (is_open, is_oim) = (config.head.neck == Neck::OpenReid, head.table.is_some());
        let classifier = head.classifier.as_ref().filter(|_| config.head.rank_by == RankBy::Logits);
        let mut steps = vec![RowStep::Pool(head.exponent.as_ref().map(|exponent| values(exponent.val())[0]))];
        steps.extend(head.embedding.iter().map(Linear::describe).chain(head.norm.iter().map(RowNorm::describe)));
        if is_open && is_oim {
            steps.push(RowStep::UnitLength);
        } else if is_open && head.embedding.is_some() && (head.projection.is_some() || classifier.is_some()) {
            steps.push(RowStep::Relu);
        }
        steps.extend(head.projection.iter().chain(classifier).map(Linear::describe));
        steps
    }

    /// The weighted losses that are on, by name. The new table and centres wait in `pass`.
    pub fn losses(&self, features: &Features, labels: &Labels, pass: &mut Pass) -> Vec<(&'static str, Tensor<1>)> {
        let LossConfig { softmax, smoothing, triplet, margin, soft_margin, oim, oim_scale, oim_momentum, centre } =
            self.config.loss;
        let mut terms = Vec::new();
        terms.extend(
            self.logits(features).map(|logits| ("loss_softmax", loss::softmax(logits, labels, smoothing) * softmax)),
        );
        if triplet > 0.0 {
            terms.push((
                "loss_triplet",
                loss::triplet(features.metric.clone(), labels, (!soft_margin).then_some(margin)) * triplet,
            ));
        }
        if let Some(table) = &self.head.table {
            // open-reid's neck has brought them to unit length before its dropout, and its table takes them as they are.
            let is_unit = self.config.head.neck == Neck::OpenReid && self.head.projection.is_none();
            let rows = if is_unit { features.classified.clone() } else { loss::unit_rows(features.classified.clone()) };
            terms.push((
                "loss_oim",
                loss::softmax(loss::oim_logits(rows.clone(), table.val(), oim_scale), labels, 0.0) * oim,
            ));
            let observed = loss::oim_table(rows, table.val(), labels, oim_momentum).flatten(0, 1);
            pass.defer(Pending { id: table.id, observed, share: 1.0 });
        }
        if let Some(centres) = &self.head.centres {
            terms.push(("loss_centre", loss::centre(features.metric.clone(), centres.val(), labels) * centre));
            let observed = loss::batch_centres(features.metric.clone(), centres.val(), labels).flatten(0, 1);
            pass.defer(Pending { id: centres.id, observed, share: CENTRE_SHARE });
        }
        terms
    }
}
