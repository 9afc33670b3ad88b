//! Cutting patches from frames, pixel for pixel as the published weights are used to.

use super::target::{Pair, Placement, each, mean_side, sides};
use crate::picture::Picture;
use crate::{Rect, Size};

/// A rectangle of a frame that is thinned to every few pixels, to be resized to a patch.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    spans: [Span; 2],
    crop: Size,
}

/// One axis of a window. Thinned pixel `i` is pixel `phase + step * i` of the frame.
#[derive(Clone, Copy, Debug)]
struct Span {
    step: i64,
    phase: i64,
    /// The first thinned pixel of the window, which may be outside the frame.
    start: i64,
    /// How many thinned pixels the window has.
    count: i64,
    /// How many pixels the frame has.
    frame: i64,
}

impl Span {
    fn thinned_frame(&self) -> i64 {
        ((self.frame - self.phase + self.step - 1) / self.step).max(1)
    }

    /// The frame's pixel for a pixel of the window, with the border repeated.
    fn source(&self, index: usize) -> usize {
        let thinned = (self.start + index as i64).clamp(0, self.thinned_frame() - 1);
        (self.phase + self.step * thinned).min(self.frame - 1) as usize
    }

    fn taps(&self, side: u32) -> Vec<Tap> {
        let ratio = self.count as f32 / side as f32;
        let taps = (0..side as usize).map(|index| Tap::new(index, ratio, self.count as usize));
        taps.map(|tap| Tap { before: self.source(tap.before), after: self.source(tap.after), ..tap }).collect()
    }
}

impl Window {
    /// The window around `centre` with `scale` frame pixels for each patch pixel.
    pub fn around(centre: Pair, scale: f32, crop: Size, frame: Size) -> Self {
        let step = ((scale - 0.1) as i64).max(1);
        let spans = each(|axis| {
            let centre = centre[axis] as i64;
            let count = ((scale * sides(crop)[axis] / step as f32).round_ties_even() as i64).max(2);
            let start = centre.div_euclid(step) - (count - 1) / 2;
            Span { step, phase: centre.rem_euclid(step), start, count, frame: [frame.width, frame.height][axis].into() }
        });
        Self { spans, crop }
    }

    /// As [`Self::around`], but shrunk until one axis fits the frame, then slid inside or else centred.
    pub fn inside(centre: Pair, scale: f32, crop: Size, frame: Size) -> Self {
        let [across, down] = each(|axis| sides(frame)[axis] / sides(crop)[axis]);
        let mut window = Self::around(centre, scale.min(across.max(down)), crop, frame);
        for span in &mut window.spans {
            let room = span.thinned_frame() - span.count;
            span.start = if room >= 0 { span.start.clamp(0, room) } else { room / 2 };
        }
        window
    }

    /// What the window counts as covering. As in the published trackers, the phase of the thinning is left out.
    pub fn rect(&self) -> Rect {
        let [x1, y1] = self.spans.map(|span| (span.step * span.start) as f32);
        let [x2, y2] = self.spans.map(|span| (span.step * (span.start + span.count)) as f32);
        Rect::new(x1, y1, x2, y2)
    }

    pub fn placement(&self) -> Placement {
        let (rect, crop) = (self.rect(), self.crop);
        let ((x, y), scale) = (rect.centre(), mean_side([rect.width(), rect.height()]) / mean_side(sides(crop)));
        Placement { centre: [x - 0.5, y - 0.5], scale, crop }
    }

    pub fn cut(&self, frame: &Picture) -> Vec<f32> {
        resample(|y| frame.row(y), &self.spans[0].taps(self.crop.width), &self.spans[1].taps(self.crop.height))
    }

    /// For each column and each row of the patch, the nearest one of the frame; these may be outside it.
    pub fn nearest(&self) -> [Vec<i64>; 2] {
        each(|axis| {
            let (span, side) = (self.spans[axis], i64::from([self.crop.width, self.crop.height][axis]));
            (0..side).map(|index| span.phase + span.step * (span.start + index * span.count / side)).collect()
        })
    }
}

/// The two neighbours that are blended into one place along an axis.
#[derive(Clone, Copy, Debug)]
pub struct Tap {
    pub before: usize,
    pub after: usize,
    /// The weight of `after`.
    pub share: f32,
}

impl Tap {
    /// The tap for output `index`, with `ratio` inputs for each output and `inputs` in all.
    pub fn new(index: usize, ratio: f32, inputs: usize) -> Self {
        Self::at(ratio * (index as f32 + 0.5) - 0.5, inputs)
    }

    pub fn at(place: f32, inputs: usize) -> Self {
        let place = place.max(0.0);
        let before = (place as usize).min(inputs - 1);
        Self { before, after: (before + 1).min(inputs - 1), share: place - before as f32 }
    }

    pub fn blend(&self, before: f32, after: f32) -> f32 {
        before + self.share * (after - before)
    }
}

/// Bilinear resizing of an image whose rows `row` gives. A row that two outputs share is resized once.
pub fn resample<'a, T: Copy + Into<f32> + 'a, const CHANNELS: usize>(
    row: impl Fn(usize) -> &'a [[T; CHANNELS]],
    columns: &[Tap],
    rows: &[Tap],
) -> Vec<f32> {
    let fill = |(held, line): &mut (Option<usize>, Vec<[f32; CHANNELS]>), y: usize| {
        if held.replace(y) != Some(y) {
            let source = row(y);
            for (pixel, tap) in line.iter_mut().zip(columns) {
                let (before, after) = (&source[tap.before], &source[tap.after]);
                for channel in 0..CHANNELS {
                    pixel[channel] = tap.blend(before[channel].into(), after[channel].into());
                }
            }
        }
    };
    let [mut upper, mut lower] = each(|_| (None, vec![[0.0; CHANNELS]; columns.len()]));
    let mut result = Vec::with_capacity(rows.len() * columns.len() * CHANNELS);
    for tap in rows {
        if upper.0 != Some(tap.before) {
            std::mem::swap(&mut upper, &mut lower);
        }
        fill(&mut upper, tap.before);
        fill(&mut lower, tap.after);
        result.extend(upper.1.as_flattened().iter().zip(lower.1.as_flattened()).map(|(&a, &b)| tap.blend(a, b)));
    }
    result
}
