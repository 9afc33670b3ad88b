//! What a re-identification model is made of.

use serde::{Deserialize, Serialize};
use surefoot_data::Size;
use surefoot_ops::PixelScale;

use crate::trunk::TrunkKind;

/// How a map becomes one row of features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// The mean.
    Average,
    /// The generalised mean, whose exponent starts at 3 and is learnt.
    Gem,
}

/// What follows the pooling and the optional embedding layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Neck {
    /// A norm without a shift. Metric losses see what goes into it, and the classifier what comes out.
    Bnneck,
    /// After an embedding, a norm and then a ReLU, or unit length for OIM. All losses see the result.
    OpenReid,
}

/// What images are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RankBy {
    /// The embedding.
    Embedding,
    /// The classifier's logits, as open-reid does for its softmax model.
    Logits,
}

/// The layers after the trunk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeadConfig {
    /// The pooling.
    pub pooling: Pooling,
    /// The neck.
    pub neck: Neck,
    /// The width of a linear layer before the neck. 0 leaves it out.
    pub embedding: usize,
    /// The share of the neck's result that training drops.
    pub dropout: f64,
    /// The width of a linear layer after the dropout. 0 leaves it out.
    pub projection: usize,
    /// The output.
    pub rank_by: RankBy,
}

/// The weight of each loss, where 0 turns it off, and their settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossConfig {
    /// Cross-entropy over the identities.
    pub softmax: f32,
    /// The share of each target that is spread over all identities.
    pub smoothing: f32,
    /// The batch-hard triplet loss.
    pub triplet: f32,
    /// How much nearer than any other person's image an anchor's own must be.
    pub margin: f32,
    /// Whether a softplus takes the margin's place.
    pub soft_margin: bool,
    /// Online instance matching.
    pub oim: f32,
    /// Multiplies its cosines.
    pub oim_scale: f32,
    /// The share of a row of its table that an update keeps.
    pub oim_momentum: f32,
    /// The squared distance to each identity's centre.
    pub centre: f32,
}

/// A model's architecture, identities and preprocessing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReidConfig {
    /// The backbone.
    pub trunk: TrunkKind,
    /// 1 or 2: the stride of a ResNet's last stage.
    pub last_stride: usize,
    /// The height and width that images are stretched to.
    pub image_size: [u32; 2],
    /// The layers after the trunk.
    pub head: HeadConfig,
    /// The losses, which decide whether there is a classifier, a table and centres.
    pub loss: LossConfig,
    /// The names of the people that it is trained on, in the order of the classifier's rows.
    pub identities: Vec<String>,
    /// How bytes become its input.
    pub pixels: PixelScale,
}

impl ReidConfig {
    /// The most people that a model may be trained on.
    pub const MAX_IDENTITIES: usize = 4_000_000;

    /// The strong baseline on this `trunk`.
    pub fn new(trunk: TrunkKind, identities: Vec<String>) -> Self {
        let (pooling, neck, rank_by) = (Pooling::Average, Neck::Bnneck, RankBy::Embedding);
        let head = HeadConfig { pooling, neck, embedding: 0, dropout: 0.0, projection: 0, rank_by };
        let loss = LossConfig {
            softmax: 1.0,
            smoothing: 0.1,
            triplet: 1.0,
            margin: 0.3,
            soft_margin: false,
            oim: 0.0,
            oim_scale: 30.0,
            oim_momentum: 0.5,
            centre: 0.0,
        };
        Self { trunk, last_stride: 1, image_size: [256, 128], head, loss, identities, pixels: PixelScale::IMAGENET }
    }

    /// The input's size.
    pub fn size(&self) -> Size {
        Size::new(self.image_size[1], self.image_size[0])
    }

    /// The values that go through the neck and the dropout.
    pub fn neck_width(&self) -> usize {
        if self.head.embedding > 0 { self.head.embedding } else { self.trunk.channels() }
    }

    /// Whether its embeddings are made to be compared by their angle, not by their distance.
    pub fn is_angular(&self) -> bool {
        self.head.rank_by == RankBy::Embedding && (self.head.neck == Neck::Bnneck || self.loss.oim > 0.0)
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        let (head, loss) = (self.head, self.loss);
        let ranges = [
            ("model.last_stride", self.last_stride as f64, 1.0, 2.0),
            ("model.image_size", self.image_size[0].into(), 16.0, 2048.0),
            ("model.image_width", self.image_size[1].into(), 8.0, 2048.0),
            ("model.head.embedding", head.embedding as f64, 0.0, 16_384.0),
            ("model.head.projection", head.projection as f64, 0.0, 16_384.0),
            ("model.head.dropout", head.dropout, 0.0, 0.95),
            ("loss.softmax", loss.softmax.into(), 0.0, 1e3),
            ("loss.smoothing", loss.smoothing.into(), 0.0, 1.0),
            ("loss.triplet", loss.triplet.into(), 0.0, 1e3),
            ("loss.margin", loss.margin.into(), 0.0, 1e3),
            ("loss.oim", loss.oim.into(), 0.0, 1e3),
            ("loss.oim_scale", loss.oim_scale.into(), 0.0, 1e3),
            ("loss.oim_momentum", loss.oim_momentum.into(), 0.0, 1.0),
            ("loss.centre", loss.centre.into(), 0.0, 1e3),
        ];
        crate::check_ranges(&ranges)?;
        if self.trunk == TrunkKind::DarknetTiny && self.image_size.iter().any(|side| *side < 32) {
            return Err("this trunk needs images of at least 32 by 32; raise --image-size".into());
        }
        if loss.softmax + loss.triplet + loss.oim == 0.0 {
            return Err(
                "there is no loss to learn from; give `loss.softmax`, `loss.triplet` or `loss.oim` a weight".into()
            );
        }
        if head.rank_by == RankBy::Logits && loss.softmax == 0.0 {
            return Err(
                "`model.head.rank_by` is `logits`, and without `loss.softmax` there are none; use `embedding`".into()
            );
        }
        match self.identities.len() {
            1..=Self::MAX_IDENTITIES => Ok(()),
            count => Err(format!("a model needs 1 to {} identities, not {count}", Self::MAX_IDENTITIES)),
        }
    }
}
