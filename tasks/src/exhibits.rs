//! What the tasks share in illustrating a run's report.

use std::fmt::Display;

use surefoot_data::Size;
use surefoot_data::picture::{Filter, Picture};
use surefoot_train::{Context, Exhibit, SampleId};

use crate::Error;
use crate::files::read_each;

/// The samples that are shown beside their truth.
pub const SHOWN: usize = 4;
const LONGEST_SIDE: u32 = 640;

/// `picture` as a JPEG that is small enough for a page.
pub fn thumbnail(picture: &Picture) -> Option<Vec<u8>> {
    let Size { width, height } = picture.size();
    let shrunk =
        |side: u32| (u64::from(side) * u64::from(LONGEST_SIDE) / u64::from(width.max(height).max(LONGEST_SIDE))) as u32;
    picture.resized(Size::new(shrunk(width), shrunk(height)), Filter::Bilinear).to_jpeg().ok()
}

/// A sample's name without its folders.
pub fn short(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

/// A few of `ids`, evenly spread, or none on a rank that writes no report.
pub fn few(ids: &[SampleId], context: &Context) -> Vec<SampleId> {
    let step = ids.len().div_ceil(SHOWN).max(1);
    ids.iter().copied().step_by(step).filter(|_| context.readers.watch.ranks().leads()).collect()
}

/// A [`few`] of `ids`, each in the two pictures that `draw` makes of it: the model's result, and the truth.
pub fn beside_truth<T: Send + 'static, E: Display>(
    ids: &[SampleId],
    read: impl Fn(SampleId) -> Result<T, E> + Send + Sync + 'static,
    (name, context): (impl Fn(SampleId) -> String, &Context),
    mut draw: impl FnMut(T) -> Result<Option<[Picture; 2]>, Error>,
) -> Result<Exhibit, Error> {
    let mut pictures = Vec::new();
    read_each(&few(ids, context), read, &context.readers, "drawing the report", |id, item| {
        let captioned =
            |(picture, kind): (Picture, &str)| Some((format!("{}: {kind}", short(&name(id))), thumbnail(&picture)?));
        pictures.extend(draw(item)?.into_iter().flatten().zip(["predicted", "true"]).filter_map(captioned));
        Ok(Ok(()))
    })?;
    Ok(Exhibit::Pictures { title: "Predictions beside the truth".into(), pictures })
}

pub fn table<const N: usize>(
    title: &str,
    (first, columns): (&str, [&str; N]),
    rows: impl Iterator<Item = (String, [Option<f64>; N])>,
) -> Exhibit {
    let columns = [first].into_iter().chain(columns).map(str::to_owned).collect();
    Exhibit::Table { title: title.into(), columns, rows: rows.map(|(name, values)| (name, values.into())).collect() }
}

/// Lines whose values lie evenly from the first of `ends` to the second.
pub fn curves<'a>(
    title: &str,
    axes: [&str; 2],
    ends: [f64; 2],
    lines: impl IntoIterator<Item = (&'a str, &'a [f64])>,
) -> Exhibit {
    let line = |(name, values): (&str, &[f64])| {
        let step = (ends[1] - ends[0]) / values.len().saturating_sub(1).max(1) as f64;
        (
            name.to_owned(),
            values.iter().enumerate().map(|(place, value)| [ends[0] + step * place as f64, *value]).collect(),
        )
    };
    Exhibit::Curves {
        title: title.into(),
        axes: axes.map(str::to_owned),
        lines: lines.into_iter().filter(|(_, values)| !values.is_empty()).map(line).collect(),
    }
}
