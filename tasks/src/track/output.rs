//! The files of a tracked video: boxes, masks and an overlay.

use std::path::{Path, PathBuf};

use serde::Serialize;
use surefoot_data::Rect;
use surefoot_data::draw::overlay;
use surefoot_data::picture::Picture;

use surefoot_data::track::{Sequence, Tracked, write_boxes};

use super::follow::Step;
use super::{Object, State, Tracks};
use crate::video::Film;
use crate::{Error, files};

/// An empty file that tells a folder of results, which the next ones replace, from any other.
const MARK: &str = ".surefoot-tracks";

/// One object in one frame.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// From 1, as in the masks.
    pub id: u8,
    /// Its left, top, width and height, unless it is lost.
    #[serde(rename = "box")]
    pub rect: Option<[f32; 4]>,
    /// About 1 for a clear view.
    pub score: f32,
    /// How far the box can be trusted.
    pub state: State,
}

/// One frame.
#[derive(Clone, Debug, Serialize)]
pub struct FramePrediction {
    /// The name of its image, or its number from 0.
    pub frame: String,
    /// None if it could not be read.
    pub objects: Vec<Found>,
}

/// One video.
#[derive(Clone, Debug, Serialize)]
pub struct VideoPrediction {
    /// Its name.
    pub video: String,
    /// The path of its boxes, masks and overlay.
    pub folder: String,
    /// The tracker's own speed, with its start and without reading or drawing.
    pub frames_per_second: f64,
    /// In order.
    pub frames: Vec<FramePrediction>,
}

/// Writes one video's files as its frames come.
pub struct Output {
    name: String,
    folder: PathBuf,
    /// The overlay, unless that is a picture for each frame.
    film: Option<Film>,
    frames: Vec<(String, Vec<Object>)>,
    seconds: Vec<f64>,
}

fn shown(object: &Object) -> Option<Rect> {
    (object.state != State::Lost).then_some(object.rect)
}

impl Output {
    pub fn new(out: &Path, name: &str, is_film: bool) -> Result<Self, Error> {
        let folder = out.join(name);
        let is_ours = folder.join(MARK).exists();
        if !is_ours && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::Refused(format!(
                "{} holds files that are no earlier results, and they could be replaced. Choose another --out",
                folder.display()
            )));
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match &*entry.file_name().to_string_lossy() {
                "masks" | "overlay" => std::fs::remove_dir_all(entry.path()),
                name if name == "overlay.mp4" || name.starts_with("boxes.") && name.ends_with(".txt") => {
                    std::fs::remove_file(entry.path())
                }
                _ => Ok(()),
            }
            .map_err(|cause| Error::writing(&entry.path(), &cause))?;
        }
        files::make_output_folder(&folder)?;
        files::write_whole(&folder.join(MARK), |_| Ok(()))?;
        let film = is_film.then(|| Film::new(folder.join("overlay.mp4")));
        Ok(Self { name: name.into(), folder, film, frames: Vec::new(), seconds: Vec::new() })
    }

    /// Adds the frame with this `name`, which was `seen` unless it could not be read.
    pub fn add(&mut self, name: String, seen: Option<(&Picture, &Tracks)>, seconds: f64) -> Result<(), Error> {
        if let Some((picture, Tracks { objects, mask })) = seen {
            let mut boxes = vec![None; objects.iter().map(|object| usize::from(object.id)).max().unwrap_or(0)];
            objects.iter().for_each(|object| boxes[usize::from(object.id - 1)] = shown(object));
            self.draw(&name, &overlay(picture, &boxes, mask.as_ref()))?;
            if let Some(mask) = mask {
                let (folder, file) = (self.folder.join("masks"), format!("{name}.png"));
                std::fs::create_dir_all(&folder)
                    .and_then(|()| mask.save(folder.join(&file)))
                    .map_err(|cause| Error::writing(&folder.join(file), &cause))?;
            }
        }
        self.frames.push((name, seen.map(|(_, tracks)| tracks.objects.clone()).unwrap_or_default()));
        self.seconds.push(seconds);
        Ok(())
    }

    fn draw(&mut self, name: &str, picture: &Picture) -> Result<(), Error> {
        match &mut self.film {
            Some(film) => film.add(picture),
            None => files::save_picture(picture, &self.folder.join("overlay").join(format!("{name}.jpg"))),
        }
    }

    /// The box of the object `id` in each frame. While it is lost that is its last one, as the benchmarks expect.
    fn boxes(&self, id: u8) -> Vec<Option<Rect>> {
        self.frames.iter().map(|(_, objects)| Some(objects.iter().find(|object| object.id == id)?.rect)).collect()
    }

    /// Completes the files. With the prediction comes the first object's track, for a submission.
    pub fn finish(mut self) -> Result<(VideoPrediction, Tracked), Error> {
        self.film.take().map_or(Ok(()), Film::finish)?;
        let ids = self.frames.iter().flat_map(|(_, objects)| objects).map(|object| object.id);
        let ids: std::collections::BTreeSet<u8> = ids.collect();
        // A video that was never started on gets zeros.
        for id in ids.iter().chain(ids.is_empty().then_some(&1)) {
            let path = self.folder.join(if *id == 1 { "boxes.txt".into() } else { format!("boxes.{id}.txt") });
            write_boxes(&path, &self.boxes(*id)).map_err(|cause| Error::writing(&path, &cause))?;
        }
        let found = |object: &Object| Found {
            id: object.id,
            rect: shown(object).map(|rect| [rect.x1, rect.y1, rect.width(), rect.height()]),
            score: object.score,
            state: object.state,
        };
        let frame = |(frame, objects): &(String, Vec<Object>)| FramePrediction {
            frame: frame.clone(),
            objects: objects.iter().map(found).collect(),
        };
        let prediction = VideoPrediction {
            video: self.name.clone(),
            folder: self.folder.display().to_string(),
            frames_per_second: self.frames.iter().filter(|(_, objects)| !objects.is_empty()).count() as f64
                / self.seconds.iter().sum::<f64>(),
            frames: self.frames.iter().map(frame).collect(),
        };
        Ok((prediction, Tracked { boxes: self.boxes(1), name: self.name, seconds: self.seconds }))
    }
}

/// Writes the files of a dataset's videos, one after another.
pub struct Outputs<'a> {
    out: &'a Path,
    open: Option<Output>,
    pub finished: Vec<(VideoPrediction, Tracked)>,
}

impl<'a> Outputs<'a> {
    pub fn new(out: &'a Path) -> Self {
        Self { out, open: None, finished: Vec::new() }
    }

    pub fn add(&mut self, sequence: &Sequence, step: &Step) -> Result<(), Error> {
        let mut output = self.open.take().map_or_else(|| Output::new(self.out, &sequence.name, false), Ok)?;
        let name = sequence.frame_path(step.frame).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        output.add(name, step.seen, step.seconds)?;
        match step.frame + 1 == sequence.len() {
            true => self.finished.push(output.finish()?),
            false => self.open = Some(output),
        }
        Ok(())
    }
}
