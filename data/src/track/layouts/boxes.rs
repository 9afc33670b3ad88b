//! Files with a box for each frame.

use std::ops::Range;
use std::path::Path;

use super::recognise::{Video, target_number};
use crate::error::{DataError, Origin};
use crate::files::naming::file_name;
use crate::files::{fields, text};
use crate::track::numbered::Images;
use crate::track::sequence::{Boxes, Frames};
use crate::track::{Layout, Sequence};
use crate::{Rect, outline};

const FORM: &str = "x,y,width,height";
/// The headings that show the first, second or third column to hold something else.
const OTHER_COLUMNS: [&[&str]; 3] = [
    &["y", "y1", "ymin", "top", "cx", "xc", "xcenter", "xcentre", "centerx", "centrex", "w", "width", "h", "height"],
    &["x", "x1", "xmin", "left", "x2", "xmax", "right", "w", "width", "h", "height"],
    &["x2", "xmax", "right", "y2", "ymax", "bottom", "cx", "h", "height"],
];
/// Enough for a day of video.
const MAX_BYTES: u64 = 256 << 20;
/// The numbers of the frames that are labelled, in those videos of OTB that have others too.
const OTB_PARTS: [(&str, Range<u64>); 5] =
    [("David", 300..771), ("Diving", 1..216), ("Football1", 1..75), ("Freeman3", 1..461), ("Freeman4", 1..284)];

/// A sequence for each target of a video. Rotated boxes show that its layout is VOT's.
pub fn sequences(video: &mut Video) -> Result<Vec<Sequence>, DataError> {
    let mut unnumbered = video.box_files.iter().filter(|file| target_number(file).is_none());
    if let (Some(first), Some(second)) = (unnumbered.next(), unnumbered.next()) {
        return Err(DataError::ambiguous(first, second, "both look like the video's boxes; remove one"));
    }
    let mut targets = Vec::new();
    for file in &video.box_files {
        let (rects, is_rotated) = read_rects(file)?;
        if is_rotated && video.layout == Layout::Otb {
            video.layout = Layout::Vot;
        }
        // The first target of OTB's Human4 has an empty file.
        if !rects.is_empty() {
            targets.push((file, rects));
        }
    }
    if targets.is_empty() {
        return Err(DataError::damaged(Origin::whole(&video.box_files[0]), "it has no box"));
    }
    let is_shared = targets.len() > 1;
    let sequence = |(file, rects): (&std::path::PathBuf, Vec<Rect>)| {
        let number = target_number(file).filter(|_| is_shared);
        let name = number.map_or_else(|| video.name.clone(), |number| format!("{}.{number}", video.name));
        let frames = Frames::Video(labelled_frames(video, file, rects.len())?);
        let boxes = flagged(video, rects)?;
        let start = (0..boxes.rects.len()).find(|&at| boxes.get(at).is_some());
        let start = start.ok_or_else(|| DataError::damaged(Origin::whole(file), "none of its boxes has an area"))?;
        Ok(Sequence { name, split: video.split, frames, starts: vec![Some(start)], boxes: Some(boxes), masks: None })
    };
    targets.into_iter().map(sequence).collect()
}

fn labelled_frames(video: &Video, file: &Path, rows: usize) -> Result<Images, DataError> {
    let frames = &video.frames;
    if rows == frames.len() || rows == 1 {
        return Ok(frames.clone());
    }
    let part = OTB_PARTS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&video.name));
    let part = part.map(|(_, numbers)| frames.within(numbers)).filter(|part| part.len() == rows);
    part.or_else(|| frames.completed(rows)).ok_or_else(|| {
        let (name, count) = (&video.name, frames.len());
        let problem = format!("the sequence \"{name}\" has {count} frames but {rows} boxes; give one for each frame");
        DataError::unusable_video(file, problem)
    })
}

fn flagged(video: &Video, mut rects: Vec<Rect>) -> Result<Boxes, DataError> {
    let mut hidden = Vec::new();
    if rects.len() > 1 {
        for file in &video.flags {
            let flags = read_flags(file, video, rects.len())?;
            hidden.extend((0..).zip(flags).filter(|&(_, is_set)| is_set).map(|(at, _): (u32, _)| at));
        }
        if let Some(file) = &video.cover {
            let shown = read_flags(file, video, rects.len())?;
            // The tracker starts from the first box, whatever its cover.
            let covered = rects.iter_mut().zip(shown).skip(1).filter(|(_, is_shown)| !is_shown);
            covered.for_each(|(rect, _)| *rect = Boxes::ABSENT);
        }
    }
    hidden.sort_unstable();
    hidden.dedup();
    rects.shrink_to_fit();
    Ok(Boxes { rects, hidden })
}

/// Whether each frame's number is above 0, be they on one line or on many.
fn read_flags(file: &Path, video: &Video, frames: usize) -> Result<Vec<bool>, DataError> {
    let mut flags = Vec::with_capacity(frames);
    for (line, row) in text::rows(&text::read(file, MAX_BYTES)?) {
        for field in fields::split(row, usize::MAX) {
            let value = fields::number(field, "0,1,…").map_err(|why| DataError::damaged(Origin::line(file, line), why));
            flags.push(value? > 0.0);
        }
    }
    if flags.len() != frames {
        let (name, labels, count) = (&video.name, file_name(file), flags.len());
        let problem = format!("the sequence \"{name}\" has {frames} frames but {count} values in {labels}");
        return Err(DataError::damaged(Origin::whole(file), problem));
    }
    Ok(flags)
}

/// The boxes, and whether any was given by its four corners.
fn read_rects(file: &Path) -> Result<(Vec<Rect>, bool), DataError> {
    let content = text::read(file, MAX_BYTES)?;
    let (mut rects, mut values, mut is_rotated) = (Vec::new(), Vec::new(), false);
    let (mut doubtful, mut has_decimal_comma) = (None, false);
    for (line, row) in text::rows(&content) {
        let damaged = |problem| DataError::damaged(Origin::line(file, line), problem);
        let first = fields::split(row, 4).next();
        if first.is_none() || (rects.is_empty() && is_heading(row).map_err(damaged)?) {
            continue;
        }
        values.clear();
        for field in fields::split(row, 4) {
            values.push(fields::number(field, FORM).map_err(damaged)?);
            match field.split_once(',') {
                Some((whole, rest)) if may_be_thousands(whole, rest) => doubtful = doubtful.or(Some((line, field))),
                halves => has_decimal_comma |= halves.is_some(),
            }
        }
        let rect = match values[..] {
            [x, y, width, height] => outline::from_edges([x, y, x + width, y + height]),
            [_, _, _, _, _, _, _, _] => {
                is_rotated = true;
                outline::around(values.as_chunks().0)
            }
            _ => {
                return Err(damaged(format!("it has {} numbers, but a row is `{FORM}` or four corners", values.len())));
            }
        };
        rects.push(Some(rect).filter(Rect::is_finite).unwrap_or(Boxes::ABSENT));
    }
    if let Some((line, field)) = doubtful.filter(|_| !has_decimal_comma) {
        let problem = format!("the comma in \"{field}\" may mark decimals or thousands, so write 1.5 or 1500");
        return Err(DataError::damaged(Origin::line(file, line), problem));
    }
    Ok((rects, is_rotated))
}

/// Whether the parts around a comma could be those of 1,000 to 99,999 pixels.
fn may_be_thousands(whole: &str, rest: &str) -> bool {
    rest.len() == 3 && whole.parse().is_ok_and(|thousands: i8| (1..100).contains(&thousands.unsigned_abs()))
}

/// Whether a row has words only. Four that name other columns than ours are refused.
fn is_heading(row: &str) -> Result<bool, String> {
    let words: Vec<String> = fields::split(row, usize::MAX).map(str::to_lowercase).collect();
    if words.iter().any(|word| word.parse::<f64>().is_ok()) || !row.contains(char::is_alphabetic) {
        return Ok(false);
    }
    let is_other = |(word, others): (&String, &[&str])| others.contains(&word.replace(['_', '-'], "").as_str());
    if words.len() == 4 && words.iter().zip(OTHER_COLUMNS).any(is_other) {
        return Err(format!("its columns are `{}`, but a row is `{FORM}`", text::excerpt(row)));
    }
    Ok(true)
}
