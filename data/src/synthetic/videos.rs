//! Short videos of a shape that moves.

use std::f32::consts::TAU;
use std::path::Path;
use std::{fs, io};

use rand::RngExt;
use rayon::prelude::*;

use super::{Flaw, write_image};
use crate::picture::{Filter, Picture};
use crate::random::{Random, keyed};
use crate::track::affine::Affine;
use crate::track::blob::Blob;
use crate::track::{Mask, write_boxes};
use crate::{Rect, Size};

const SIZE: Size = Size::new(160, 120);
const FLAWS: [Flaw; 2] = [Flaw::Empty, Flaw::Cut];

/// Writes 160×120 JPEG videos of a textured shape that moves, turns and changes size in front of a textured background
/// and another shape. There are `sequences` for `train`, and a quarter as many, rounded up, for `val`. The files depend
/// on the arguments alone.
///
/// The layout is GOT-10k's, or DAVIS 2017's with `masks`. With `damage`, which needs a sequence of three frames, the
/// last frame of the first training video is cut short, and the one before it is empty.
pub fn write_videos(
    folder: &Path,
    seed: u64,
    sequences: usize,
    frames: usize,
    masks: bool,
    damage: bool,
) -> io::Result<()> {
    if damage && (sequences == 0 || frames <= FLAWS.len()) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "a damaged dataset needs a video of at least 3 frames",
        ));
    }
    for (key, (split, count)) in (0..).zip([("Train", sequences), ("Val", sequences.div_ceil(4))]) {
        let lower = split.to_lowercase();
        let name = |index| if masks { format!("{lower}-{index:03}") } else { format!("GOT-10k_{split}_{index:06}") };
        (1..=count).into_par_iter().try_for_each(|index| {
            let video = film(frames, &mut keyed(&[seed, key, index as u64]));
            let is_damaged = damage && key == 0 && index == 1;
            let flaw =
                |frame: usize| is_damaged.then(|| FLAWS.get((frame + FLAWS.len()).checked_sub(frames)?).copied())?;
            if masks {
                write_davis(folder, &name(index), &video, flaw)
            } else {
                write_got10k(&folder.join(&lower).join(name(index)), &video, flaw)
            }
        })?;
        let (lists, list) = if masks { ("ImageSets/2017", lower.as_str()) } else { (lower.as_str(), "list") };
        fs::create_dir_all(folder.join(lists))?;
        let names: String = (1..=count).map(|index| name(index) + "\n").collect();
        fs::write(folder.join(format!("{lists}/{list}.txt")), names)?;
    }
    Ok(())
}

fn write_got10k(folder: &Path, video: &[(Picture, Mask)], flaw: impl Fn(usize) -> Option<Flaw>) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (frame, (picture, _)) in video.iter().enumerate() {
        write_image(&folder.join(format!("{:08}.jpg", frame + 1)), picture, flaw(frame))?;
    }
    for (labels, row) in [("absence", "0\n"), ("cover", "8\n"), ("cut_by_image", "0\n")] {
        fs::write(folder.join(format!("{labels}.label")), row.repeat(video.len()))?;
    }
    fs::write(folder.join("meta_info.ini"), format!("[METAINFO]\nresolution: ({}, {})\n", SIZE.width, SIZE.height))?;
    write_boxes(&folder.join("groundtruth.txt"), &Vec::from_iter(video.iter().map(|(_, mask)| mask.tight_box(1))))
}

fn write_davis(
    root: &Path,
    name: &str,
    video: &[(Picture, Mask)],
    flaw: impl Fn(usize) -> Option<Flaw>,
) -> io::Result<()> {
    let [images, masks] = ["JPEGImages", "Annotations"].map(|kind| root.join(kind).join("480p").join(name));
    fs::create_dir_all(&images)?;
    fs::create_dir_all(&masks)?;
    video.iter().enumerate().try_for_each(|(frame, (picture, mask))| {
        write_image(&images.join(format!("{frame:05}.jpg")), picture, flaw(frame))?;
        mask.save(masks.join(format!("{frame:05}.png")))
    })
}

fn film(frames: usize, random: &mut Random) -> Vec<(Picture, Mask)> {
    let background = texture(Size::new(16, 12), [(); 3].map(|()| random.random_range(20..100)), 70, random);
    let skins =
        [(); 2].map(|()| texture(Size::new(32, 24), [(); 3].map(|()| random.random_range(0..156)), 100, random));
    let [distractor, target] = [&skins[0], &skins[1]].map(|skin| {
        let place = Rect::from_centre(80.0, 60.0, random.random_range(28.0..42.0), random.random_range(28.0..42.0));
        (Blob::random(skin, place, random), motion(place, random))
    });
    let frame = |frame: usize| {
        let mut picture = background.clone();
        distractor.0.paste(distractor.1(frame), &mut picture);
        let mask = target.0.paste(target.1(frame), &mut picture);
        (picture, mask)
    };
    (0..frames).map(frame).collect()
}

/// Soft blotches, up to `contrast` above a colour.
fn texture(blotches: Size, colour: [u8; 3], contrast: u8, random: &mut Random) -> Picture {
    let mut picture = Picture::filled(blotches, colour);
    picture.pixels_mut().iter_mut().for_each(|value| *value += random.random_range(0..contrast));
    picture.resized(SIZE, Filter::Bilinear)
}

/// The pose in each frame: position, size and angle each swing at a pace of their own.
fn motion(place: Rect, random: &mut Random) -> impl Fn(usize) -> Affine + use<> {
    let swings = [48.0, 30.0, 0.25, 0.25, 0.3]
        .map(|reach: f32| (reach, random.random_range(0.05..0.11f32), random.random_range(0.0..TAU)));
    move |frame| {
        let [x, y, wider, taller, turn] =
            swings.map(|(reach, pace, phase)| reach * (pace * frame as f32 + phase).sin());
        Affine::moving(place.centre(), [wider.exp(), taller.exp()], turn, (80.0 + x, 60.0 + y))
    }
}
