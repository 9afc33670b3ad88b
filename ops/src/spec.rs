//! The settings of the ops, shared by their portable and tuned bodies.

/// The number format that convolutions multiply in. Sums, weights, statistics and losses are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Full precision, or TF32 on an NVIDIA card that has it.
    #[default]
    F32,
    /// Factors may be rounded to bf16, where that is the fastest route. On CUDA, the maps between layers are bf16 too.
    Bf16,
}

impl Precision {
    /// Values in 32 bits.
    pub(crate) fn per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 => 2,
        }
    }
}

/// The shape of a channels-last map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dims {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Dims {
    pub fn pixels(self) -> usize {
        self.batch * self.height * self.width
    }

    pub fn count(self) -> usize {
        self.pixels() * self.channels
    }

    /// Turns the variance over the pixels into an unbiased one.
    pub fn unbiasing(self) -> f32 {
        self.pixels() as f32 / (self.pixels() as f32 - 1.0).max(1.0)
    }

    #[inline(always)]
    pub fn offset(self, image: usize, y: usize, x: usize) -> usize {
        ((image * self.height + y) * self.width + x) * self.channels
    }

    pub fn strided(self, stride: usize) -> Self {
        Self { height: self.height.div_ceil(stride), width: self.width.div_ceil(stride), ..self }
    }

    pub fn array(self) -> [usize; 4] {
        [self.batch, self.height, self.width, self.channels]
    }
}

impl From<[usize; 4]> for Dims {
    fn from([batch, height, width, channels]: [usize; 4]) -> Self {
        Self { batch, height, width, channels }
    }
}

/// How many windows of `size` fit in `length` pixels.
fn window_count(length: usize, size: usize, stride: usize) -> usize {
    length.checked_sub(size).map_or(0, |room| room / stride + 1)
}

/// How a convolution's kernel moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvSpec {
    /// Pixels between windows.
    pub stride: usize,
    /// Zeros on each side.
    pub padding: usize,
    /// The format of the products.
    pub precision: Precision,
}

impl ConvSpec {
    pub(crate) fn output(self, input: Dims, [channels, height, width, inputs]: [usize; 4]) -> Dims {
        assert_eq!(input.channels, inputs, "a convolution's input and weights differ in channels");
        let count = |length, size| window_count(length + 2 * self.padding, size, self.stride);
        Dims { batch: input.batch, height: count(input.height, height), width: count(input.width, width), channels }
    }
}

/// A square pooling window, of up to 16×16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PoolSpec {
    /// The window's side.
    pub size: usize,
    /// Pixels between windows.
    pub stride: usize,
    /// Pixels of −∞ before and after, each fewer than `size`.
    pub padding: [usize; 2],
}

impl PoolSpec {
    pub(crate) fn output(self, input: Dims) -> Dims {
        assert!(self.size <= 16 && self.padding.iter().all(|&side| side < self.size), "unsupported pooling {self:?}");
        let count = |length| window_count(length + self.padding[0] + self.padding[1], self.size, self.stride);
        Dims { height: count(input.height), width: count(input.width), ..input }
    }

    /// The pixel at `place` of window `index`.
    #[inline(always)]
    pub(crate) fn pixel(self, index: usize, place: usize) -> usize {
        index * self.stride + place - self.padding[0]
    }
}

/// Where a residual is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Join {
    None,
    BeforeActivation,
    AfterActivation,
}

/// The settings of a fused norm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NormSpec {
    pub epsilon: f32,
    /// The activation's slope below zero.
    pub slope: f32,
    pub join: Join,
    /// Whether the statistics are the input's own, so that the gradient passes through them.
    pub from_batch: bool,
    /// Whether the result is f32 even if the input is not.
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    pub widens: bool,
}

/// How RGB bytes become a network's input: `(byte / 255 − mean) / deviation`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PixelScale {
    /// By channel, from 0 to 1.
    pub mean: [f32; 3],
    /// By channel.
    pub deviation: [f32; 3],
}

impl PixelScale {
    /// The statistics of ImageNet.
    pub const IMAGENET: Self = Self { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };

    /// From 0 to 1, as Darknet has them.
    pub const UNIT: Self = Self { mean: [0.0; 3], deviation: [1.0; 3] };

    /// The same as `factor * byte + shift`.
    pub fn affine(self) -> ([f32; 3], [f32; 3]) {
        (
            self.deviation.map(|deviation| 1.0 / (255.0 * deviation)),
            [0, 1, 2].map(|c| -self.mean[c] / self.deviation[c]),
        )
    }
}

/// How a parameter follows its gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Momentum without dampening, with the weight decay added to the gradient.
    Sgd {
        /// The share of the velocity that is kept.
        momentum: f32,
    },
    /// The same, with the step taken from where the velocity leads.
    Nesterov {
        /// The share of the velocity that is kept.
        momentum: f32,
    },
    /// Adam or AdamW.
    Adam {
        /// The shares of the two moments that are kept.
        betas: [f32; 2],
        /// Added to the root of the second moment.
        epsilon: f32,
        /// Whether weight decay bypasses the moments (AdamW).
        decoupled: bool,
    },
    /// For running statistics: the "gradient" is an observed value, which the parameter moves towards.
    Blend {
        /// How far it moves.
        share: f32,
    },
}

impl Rule {
    /// How much of the velocity and of the gradient a step with momentum takes.
    pub(crate) fn step_shares(self) -> [f32; 2] {
        match self {
            Self::Nesterov { momentum } => [momentum, 1.0],
            _ => [1.0, 0.0],
        }
    }
}

/// What is fixed, for a whole run, about one parameter's update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpdateSpec {
    /// The optimiser.
    pub rule: Rule,
    /// Multiplies the learning rate.
    pub rate_scale: f32,
    /// The weight decay.
    pub weight_decay: f32,
    /// Whether a moving average of the parameter is kept.
    pub averaged: bool,
}

impl UpdateSpec {
    /// Rows of the parameter's state: the rule's moments, then the average.
    pub fn slots(self) -> usize {
        let moments = match self.rule {
            Rule::Blend { .. } => 0,
            Rule::Sgd { .. } | Rule::Nesterov { .. } => 1,
            Rule::Adam { .. } => 2,
        };
        moments + usize::from(self.averaged)
    }
}

/// How a step's gradients become the [`Control`] of its updates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CommitSpec {
    /// How many batches the gradients are summed over.
    pub batches: usize,
    /// The largest norm of their mean. 0 turns clipping off.
    pub clip_norm: f32,
    /// The decay of the moving average.
    pub ema: f32,
    /// Adam's β₁ and β₂.
    pub betas: [f32; 2],
}

/// What changes from step to step. These stay on the device, in one tensor, so that the host need not wait for them.
#[derive(Clone, Copy, Debug)]
pub struct Control<T> {
    /// 1 to commit the step, 0 to leave everything as it is.
    pub gate: T,
    /// The learning rate.
    pub rate: T,
    /// Multiplies the gradient, to average and clip it.
    pub gradient_scale: T,
    /// How far the average moves towards the new weights.
    pub average_share: T,
    /// Adam's `1 / (1 − β₁ᵗ)`.
    pub first_correction: T,
    /// Adam's `1 / (1 − β₂ᵗ)`.
    pub second_correction: T,
    /// The norm of the mean gradient, before clipping.
    pub gradient_norm: T,
}

impl Control<f32> {
    /// The length of the tensor.
    pub const FIELDS: usize = 7;
}

impl<T> Control<T> {
    pub(crate) fn into_array(self) -> [T; Control::FIELDS] {
        let Self { gate, rate, gradient_scale, average_share, first_correction, second_correction, gradient_norm } =
            self;
        [gate, rate, gradient_scale, average_share, first_correction, second_correction, gradient_norm]
    }

    /// From the value at each place of the tensor.
    pub fn from_fn(field: impl FnMut(usize) -> T) -> Self {
        let [gate, rate, gradient_scale, average_share, first_correction, second_correction, gradient_norm] =
            std::array::from_fn(field);
        Self { gate, rate, gradient_scale, average_share, first_correction, second_correction, gradient_norm }
    }
}
