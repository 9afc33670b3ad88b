//! Lays the page out.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::chart::{Chart, MAX_LINES};
use crate::history::numbers;
use crate::html::{count, duration, each, escape, figure, section};
use crate::{Exhibit, History};

/// The start of some series' tags, their chart's title (without one, each has a chart), and whether it shows zero.
const CHARTS: [(&str, Option<&str>, bool); 8] = [
    ("train/loss", Some("Loss"), false),
    ("terms/", Some("Loss terms"), false),
    ("eval/", Some("Metrics"), true),
    ("stats/", None, false),
    ("train/lr", Some("Learning rate"), true),
    ("train/grad_norm", Some("Gradient norm"), false),
    ("speed/samples_per_second", Some("Samples per second"), true),
    ("speed/data_wait", Some("Seconds a step waits for data"), true),
];

impl History {
    /// The page. `summary` is summary.json's content, and `recipe` recipe.toml's text (may be empty).
    pub fn page(&self, title: &str, summary: &Value, recipe: &str, exhibits: &[Exhibit]) -> String {
        let (title, style) = (escape(title), include_str!("page.css"));
        let reload = if summary["status"] == "running" { r#"<meta http-equiv="refresh" content="30">"# } else { "" };
        let recipe = match recipe {
            "" => String::new(),
            text => format!("<details><summary>recipe.toml</summary><pre>{}</pre></details>", escape(text)),
        };
        let body = [
            standing(summary),
            section("Scores", "scores", &scores(summary)),
            section("Training", "cards", &self.charts()),
            section("Evaluation", "cards", &each(exhibits, Exhibit::html)),
            section("Skipped", "skips", &self.skipped(summary)),
            section("Recipe", "recipe", &recipe),
        ]
        .concat();
        format!(
            r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{reload}<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>{body}</body></html>
"#
        )
    }

    fn charts(&self) -> String {
        // All charts share their steps, also those of a figure that only one stage has.
        let last = self.series.values().filter_map(|series| Some(series.points().last()?[0])).fold(5.0, f64::max);
        each(CHARTS, |(prefix, title, zero)| {
            let group: Vec<_> = self.series.iter().filter(|(tag, _)| tag.starts_with(prefix)).collect();
            each(group.chunks(if title.is_some() { MAX_LINES } else { 1 }), |group| {
                let lines = group.iter().map(|(tag, series)| match &tag[prefix.len()..] {
                    "" => (title.unwrap_or_default(), series.points()),
                    name => (name, series.points()),
                });
                let lines: Vec<_> = lines.collect();
                let note = match group.iter().map(|(_, series)| series.span()).max() {
                    Some(span @ 2..) => format!("Each point is a mean of up to {} values.", count(span)),
                    _ => String::new(),
                };
                let (title, reach) = (title.unwrap_or(lines[0].0), [&[0.0, last][..], if zero { &[0.0] } else { &[] }]);
                Chart { title, axes: ["step", ""], lines, reach, stages: &self.stages, note }.html()
            })
        })
    }

    fn skipped(&self, summary: &Value) -> String {
        let [samples, steps] = ["skipped_samples", "skipped_steps"].map(|key| summary[key].as_u64().unwrap_or(0));
        let (all, listed) = (samples.saturating_add(steps), self.skips.len() as u64);
        if all == 0 && listed == 0 {
            return String::new();
        }
        let more =
            if all > listed { format!(" The first {listed} are listed; events.jsonl has all.") } else { String::new() };
        let rows = each(&self.skips, |(step, what, reason)| {
            format!("<tr><td>{}<td>{}<td>{}\n", count(*step), escape(what), escape(reason))
        });
        format!(
            r#"<p>Samples: {}. Steps: {}.{more}</p>
<div class="scroll" tabindex="0"><table><thead><tr><th>Step<th>What<th>Why<tbody>{rows}</table></div>"#,
            count(samples),
            count(steps)
        )
    }
}

fn standing(summary: &Value) -> String {
    let text = |key: &str| summary[key].as_str().filter(|text| !text.is_empty()).map(escape);
    let number = |key: &str| summary[key].as_u64().filter(|&number| number > 0);
    let step = number("step").unwrap_or(0);
    let facts = [
        text("status").map(|status| format!(r#"<b class="{status}">{status}</b>"#)),
        number("steps").map(|steps| {
            format!(r#"step {} of {} <progress value="{step}" max="{steps}"></progress>"#, count(step), count(steps))
        }),
        summary["time"].as_f64().map(duration),
        number("peak_memory_mb").map(|megabytes| format!("peak memory {} MB", count(megabytes))),
        text("activity").filter(|_| summary["status"] == "running"),
    ];
    let facts = each(facts.iter().flatten(), |fact| format!("<li>{fact}</li>"));
    format!(r#"<ul class="standing">{facts}</ul>"#)
        + &each(text("error"), |error| format!(r#"<pre class="error">{error}</pre>"#))
}

fn scores(summary: &Value) -> String {
    let (last, best) = (&summary["metrics"], &summary["best"]);
    // The metric that chose the best weights comes first.
    let order: BTreeMap<_, _> = numbers(last)
        .chain(numbers(&best["metrics"]))
        .map(|(name, _)| ((best["metrics"][name] != best["score"], name), last[name].as_f64()))
        .collect();
    if order.is_empty() {
        return String::new();
    }
    let notes = [
        summary["evaluated_step"].as_u64().map(|step| format!("Last evaluated at step {}. ", count(step))),
        best["step"].as_u64().map(|step| format!("The best weights are from step {}. ", count(step))),
        (summary["complete"] == false).then(|| "Some validation samples could not be read.".into()),
    ];
    let tiles = each(order, |((_, name), value)| {
        let best = each(best["metrics"][name].as_f64(), |value| format!("best weights {}", figure(Some(value))));
        format!(r#"<div>{}<b>{}</b><span class="note">{best}</span></div>"#, escape(name), figure(value))
    });
    format!(r#"<p class="note">{}</p>{tiles}"#, each(notes.into_iter().flatten(), |note| note))
}
