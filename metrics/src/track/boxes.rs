//! Success and precision of boxes, in the arithmetic of the GOT-10k toolkit.

use surefoot_data::{Rect, Size};

use super::{Protocol, Scores};

const PRECISION_PIXELS: f64 = 20.0;
/// The thresholds of normalised precision are 0, 0.01, …, 0.5.
const NORMALISED_STEPS: usize = 50;
const NORMALISED_STEP: f64 = 0.01;

/// How one frame's boxes compare.
struct Frame {
    iou: f64,
    distance: f64,
    normalised_distance: f64,
}

const MISS: Frame = Frame { iou: 0.0, distance: f64::INFINITY, normalised_distance: f64::INFINITY };

/// Weighted sums over frames.
#[derive(Clone, Debug)]
pub(super) struct Tally {
    protocol: Protocol,
    weight: f64,
    overlap: f64,
    precision: f64,
    normalised_precision: f64,
    success: Vec<f64>,
}

impl Tally {
    pub fn new(protocol: Protocol) -> Self {
        let success = vec![0.0; if protocol == Protocol::Got10k { 101 } else { 21 }];
        Self { protocol, weight: 0.0, overlap: 0.0, precision: 0.0, normalised_precision: 0.0, success }
    }

    /// Adds the true and the predicted box of one object in each frame.
    pub fn add(&mut self, pairs: impl Iterator<Item = (Option<Rect>, Option<Rect>)>, size: Size) {
        let is_one_pass = matches!(self.protocol, Protocol::Otb | Protocol::Lasot);
        let bounds = (self.protocol == Protocol::Got10k).then_some(size);
        let frame = |(index, (truth, predicted)): (usize, (Option<Rect>, Option<Rect>))| {
            let predicted = if index == 0 { truth } else { predicted };
            let pair = truth.zip(predicted).filter(|(truth, predicted)| truth.is_finite() && predicted.is_finite());
            (is_one_pass || (index > 0 && truth.is_some())).then(|| pair.map_or(MISS, |(a, b)| compare(a, b, bounds)))
        };
        let pairs: Vec<_> = pairs.skip_while(|(truth, _)| truth.is_none()).collect();
        // The box that the tracker was given is no result.
        if pairs.iter().skip(1).all(|(truth, _)| truth.is_none()) {
            return;
        }
        let frames: Vec<Frame> = pairs.into_iter().enumerate().filter_map(frame).collect();
        let divisor = if self.protocol == Protocol::Got10k { 1.0 } else { frames.len() as f64 };
        let share = |is_hit: &dyn Fn(&Frame) -> bool| frames.iter().filter(|at| is_hit(at)).count() as f64 / divisor;
        self.weight += frames.len() as f64 / divisor;
        self.overlap += frames.iter().map(|frame| frame.iou).sum::<f64>() / divisor;
        self.precision += share(&|frame| frame.distance <= PRECISION_PIXELS);
        let within = |step: usize| share(&|frame| frame.normalised_distance <= step as f64 * NORMALISED_STEP);
        self.normalised_precision += (0..=NORMALISED_STEPS).map(within).sum::<f64>() / (NORMALISED_STEPS + 1) as f64;
        let step = 1.0 / (self.success.len() - 1) as f64;
        for (index, sum) in self.success.iter_mut().enumerate() {
            *sum += share(&|frame| frame.iou > index as f64 * step);
        }
    }

    /// The scores of the boxes alone; `None` if no frame counted.
    pub fn scores(&self) -> Option<Scores> {
        let success: Vec<f64> = self.success.iter().map(|sum| sum / self.weight).collect();
        let quarter = success.len() / 4;
        (self.weight > 0.0).then(|| Scores {
            protocol: self.protocol,
            auc: success.iter().sum::<f64>() / success.len() as f64,
            ao: self.overlap / self.weight,
            precision: self.precision / self.weight,
            normalised_precision: self.normalised_precision / self.weight,
            sr50: success[2 * quarter],
            sr75: success[3 * quarter],
            j: None,
            f: None,
            jf: None,
            success,
        })
    }
}

/// A box along one axis.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    length: f64,
}

impl Span {
    fn of(rect: Rect) -> [Self; 2] {
        let span = |start: f32, end: f32| Self { start: start.into(), length: f64::from(end) - f64::from(start) };
        [span(rect.x1, rect.x2), span(rect.y1, rect.y2)]
    }

    /// A negative start moves the span instead of trimming it, as on GOT-10k's server.
    fn within(self, limit: u32) -> Self {
        let start = self.start.clamp(0.0, limit.into());
        Self { start, length: self.length.clamp(0.0, f64::from(limit) - start) }
    }

    fn shared(self, other: Self) -> f64 {
        ((self.start + self.length).min(other.start + other.length) - self.start.max(other.start)).max(0.0)
    }
}

fn compare(truth: Rect, predicted: Rect, bounds: Option<Size>) -> Frame {
    let spans = [truth, predicted].map(Span::of);
    let [[x, y], [other_x, other_y]] = spans;
    let offset = |a: Span, b: Span| (a.start + a.length / 2.0) - (b.start + b.length / 2.0);
    let (across, down) = (offset(x, other_x), offset(y, other_y));
    let length = |a: f64, b: f64| (a * a + b * b).sqrt();
    let [a, b] = spans.map(|[x, y]| bounds.map_or([x, y], |size| [x.within(size.width), y.within(size.height)]));
    let shared = a[0].shared(b[0]) * a[1].shared(b[1]);
    let union = a[0].length * a[1].length + b[0].length * b[1].length - shared;
    Frame {
        iou: if shared > 0.0 { (shared / union).min(1.0) } else { 0.0 },
        distance: length(across, down),
        normalised_distance: length(across / x.length.max(1.0), down / y.length.max(1.0)),
    }
}
