//! The success plot.

use super::Scores;

const LEFT: f64 = 60.0;
const BOTTOM: f64 = 340.0;
const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 300.0;
const TICKS: u32 = 5;

/// The share of frames above each overlap, as an SVG that needs no other file.
pub fn success_plot(scores: &Scores) -> String {
    let (x, y) = (|overlap: f64| LEFT + WIDTH * overlap, |share: f64| BOTTOM - HEIGHT * share);
    let tick = |step: u32| {
        let value = f64::from(step) / f64::from(TICKS);
        let (x, y) = (x(value), y(value));
        format!(
            r##"<path d="M{x:.0} {BOTTOM}v-{HEIGHT}M{LEFT} {y:.0}h{WIDTH}" stroke="#ddd"/>
<text x="{x:.0}" y="358">{value:.1}</text><text x="42" y="{y:.0}" dy="4">{value:.1}</text>
"##
        )
    };
    let grid: String = (0..=TICKS).map(tick).collect();
    let last = scores.success.len().saturating_sub(1).max(1) as f64;
    let point = |(step, &share): (usize, &f64)| format!("{:.1},{:.1}", x(step as f64 / last), y(share));
    let points = scores.success.iter().enumerate().map(point).collect::<Vec<_>>().join(" ");
    let Scores { protocol, auc, ao, .. } = scores;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 480 390" font-family="sans-serif" font-size="13" text-anchor="middle">
<rect width="480" height="390" fill="#fff"/>
{grid}<polyline points="{points}" fill="none" stroke="#c33" stroke-width="2.5"/>
<text x="260" y="25" font-size="15">Success ({protocol} protocol): AUC {auc:.3}, AO {ao:.3}</text>
<text x="260" y="380">Overlap threshold</text>
<text transform="translate(18 190) rotate(-90)">Share of frames</text>
</svg>
"##
    )
}
