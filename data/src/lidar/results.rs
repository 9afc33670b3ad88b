//! Detections in the formats of KITTI's and ONCE's benchmarks.

use std::io::{self, Write};

use serde::Serialize;

use super::{Camera, Detection};

/// Writes one frame's detections as the rows of a KITTI result file.
pub fn write_kitti(
    mut writer: impl Write,
    detections: &[Detection],
    classes: &[String],
    camera: &Camera,
) -> io::Result<()> {
    detections.iter().try_for_each(|found| writeln!(writer, "{}", camera.label(found, name(found, classes)?)))
}

#[derive(Serialize)]
struct OnceFrame<'a> {
    frame_id: &'a str,
    name: Vec<&'a str>,
    score: Vec<f32>,
    boxes_3d: Vec<[f32; 7]>,
}

/// Writes one frame's detections as a line of JSON with ONCE's fields: `frame_id`, `name`, `score` and `boxes_3d`.
pub fn write_once(
    mut writer: impl Write,
    frame_id: &str,
    detections: &[Detection],
    classes: &[String],
) -> io::Result<()> {
    let frame = OnceFrame {
        frame_id,
        name: detections.iter().map(|found| name(found, classes)).collect::<Result<_, _>>()?,
        score: detections.iter().map(|found| found.score).collect(),
        boxes_3d: detections.iter().map(|found| found.cuboid.into()).collect(),
    };
    serde_json::to_writer(&mut writer, &frame)?;
    writeln!(writer)
}

fn name<'a>(detection: &Detection, classes: &'a [String]) -> io::Result<&'a str> {
    classes.get(usize::from(detection.class)).map(String::as_str).ok_or_else(|| {
        let message = format!("a detection has class {}, but there are {} classes", detection.class, classes.len());
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })
}
