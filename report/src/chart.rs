//! Line charts as inline SVG.

use crate::html::{count, each, escape};
use crate::series::MAX_POINTS;

/// As many as the style sheet has colours.
pub(crate) const MAX_LINES: usize = 12;

// The plot's edges in a picture of 380 by 230.
const LEFT: f64 = 54.0;
const RIGHT: f64 = 362.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 194.0;

#[derive(Default)]
pub(crate) struct Chart<'a> {
    pub title: &'a str,
    pub axes: [&'a str; 2],
    pub lines: Vec<(&'a str, Vec<[f64; 2]>)>,
    /// Values that each axis takes in, whatever the lines do. An axis without any may be logarithmic.
    pub reach: [&'a [f64]; 2],
    pub stages: &'a [(u64, String)],
    pub note: String,
}

impl Chart<'_> {
    pub fn html(mut self) -> String {
        if self.lines.len() > MAX_LINES {
            self.note += &format!("The first {MAX_LINES} of {} lines.", count(self.lines.len() as u64));
            self.lines.truncate(MAX_LINES);
        }
        for (_, points) in &mut self.lines {
            points.retain(|point| point.iter().all(|value| value.abs() < 1e100));
        }
        let [x, y] = [(0, [LEFT, RIGHT]), (1, [BOTTOM, TOP])].map(|(i, pixels)| {
            let values = self.lines.iter().flat_map(|(_, points)| points).map(|point| point[i]);
            Axis::new(values.chain(self.reach[i].iter().copied()), self.reach[i].is_empty(), pixels)
        });
        let mut svg = each(y.ticks(), |(at, label)| {
            format!(
                r#"<path class="grid" d="M{LEFT} {at:.1}H{RIGHT}"/><text class="y" x="49" y="{at:.1}">{label}</text>"#
            )
        });
        svg += &each(x.ticks(), |(at, label)| {
            format!(r#"<path class="grid" d="M{at:.1} {TOP}V198"/><text x="{at:.1}" y="210">{label}</text>"#)
        });
        svg += &self.stage_marks(&x);
        svg += &each(self.lines.iter().enumerate(), |(i, (name, points))| line(i, name, points, [&x, &y]));
        let (title, [across, up]) = (escape(self.title), self.axes.map(escape));
        let legend =
            each(self.lines.iter().enumerate().filter(|(_, (name, _))| *name != self.title), |(i, (name, _))| {
                format!(r#"<li class="c{i}">{}</li>"#, escape(name))
            });
        format!(
            r#"<figure><h3>{title}</h3><svg viewBox="0 0 380 230" role="img" aria-label="{title}">{svg}
<text x="208" y="226">{across}</text><text transform="translate(10 105) rotate(-90)">{up}</text></svg>
<ul class="legend">{legend}</ul><p class="note">{}{}</p></figure>"#,
            if y.log { "Log scale. " } else { "" },
            self.note
        )
    }

    fn stage_marks(&self, x: &Axis) -> String {
        let starts: Vec<_> = self.stages.iter().map(|(step, _)| x.place(*step as f64).min(RIGHT)).collect();
        each(self.stages.iter().enumerate(), |(i, (_, name))| {
            let (at, end) = (starts[i], starts.get(i + 1).unwrap_or(&380.0));
            let fitting: String = name.chars().take(((end - at) / 6.5) as usize).collect();
            format!(
                r#"<g class="stage"><title>{}</title><path d="M{at:.1} 2V{BOTTOM}"/><text x="{:.1}" y="11">{}</text></g>"#,
                escape(name),
                at + 3.0,
                escape(&fitting)
            )
        })
    }
}

fn line(colour: usize, name: &str, points: &[[f64; 2]], [x, y]: [&Axis; 2]) -> String {
    let stride = points.len().div_ceil(MAX_POINTS);
    let kept = points.iter().enumerate().filter(|(i, _)| i % stride == 0 || i + 1 == points.len());
    let places: Vec<_> = kept.map(|(_, point)| [x.place(point[0]), y.place(point[1])]).collect();
    let dots = each(places.iter().filter(|_| points.len() <= 20), |[x, y]| {
        format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5"/>"#)
    });
    let path = each(&places, |[x, y]| format!("{x:.1},{y:.1} "));
    format!(r#"<g class="line c{colour}"><title>{}</title><polyline points="{path}"/>{dots}</g>"#, escape(name))
}

/// From one round number to another, in `intervals` of `stride`. On a logarithmic axis these are exponents.
struct Axis {
    low: f64,
    stride: f64,
    intervals: f64,
    log: bool,
    pixels: [f64; 2],
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, may_be_log: bool, pixels: [f64; 2]) -> Self {
        let [mut low, mut high] =
            values.map(|v| [v, v]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        let log = may_be_log && low > 0.0 && high > 30.0 * low;
        if log {
            (low, high) = (low.log10(), high.log10());
        } else if high - low <= 1e-4 * high.abs().max(1e-100) {
            (low, high) = if high.abs() < 1e-100 { (0.0, 1.0) } else { (low.min(0.0), high.max(0.0)) };
        }
        let least = ((high - low) / 6.0).max(if log { 1.0 } else { 0.0 });
        let power = 10f64.powf(least.log10().floor());
        let stride = power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0);
        let first = (low / stride + 1e-6).floor();
        Self { low: first * stride, stride, intervals: (high / stride - 1e-6).ceil() - first, log, pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (if self.log { value.log10() } else { value } - self.low) / (self.stride * self.intervals);
        self.pixels[0] + share * (self.pixels[1] - self.pixels[0])
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (0..=self.intervals as u32).map(|i| {
            let at = ((self.low / self.stride).round() + f64::from(i)) * self.stride;
            let value = if self.log { 10f64.powf(at) } else { at };
            // Single precision drops the error of the product.
            let label = match value.abs() {
                0.0 => "0".into(),
                1e-3..1e4 => format!("{}", value as f32),
                1e4..1e6 => format!("{}k", (value / 1e3) as f32),
                1e6..1e9 => format!("{}M", (value / 1e6) as f32),
                _ => format!("{:e}", value as f32),
            };
            (self.place(value), label)
        })
    }
}
