//! A LiDAR dataset of small streets with cars and pedestrians.

use std::f32::consts::PI;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rand::RngExt;
use rayon::prelude::*;

use super::stem;
use crate::cloud::Cuboid;
use crate::lidar::Return;
use crate::random::{Random, keyed};

const SIDE: f32 = 12.8;
const GROUND: f32 = -1.6;
const MAX_SCENES: usize = 1_000_000;

/// A kind of object. It is low in front and tall behind, which shows its heading.
struct Kind {
    name: &'static str,
    size: [f32; 3],
    points: usize,
}

const KINDS: [Kind; 2] = [
    Kind { name: "Car", size: [3.9, 1.6, 1.56], points: 300 },
    Kind { name: "Pedestrian", size: [0.9, 0.7, 1.73], points: 120 },
];

/// Writes `count` scenes in the plain layout, of which a fifth (at least one) are `val` and the rest `train`. Each has
/// 2,000 to 3,000 points within x 0 to 12.8 and y ±6.4, and two to five cars and pedestrians on ground near z = −1.6.
/// The files depend on the arguments alone.
///
/// With `damage`, which needs at least three scenes, two training clouds are cut short; their paths are returned.
pub fn write_streets(folder: &Path, seed: u64, count: usize, damage: bool) -> io::Result<Vec<PathBuf>> {
    let least = if damage { 3 } else { 2 };
    if !(least..=MAX_SCENES).contains(&count) {
        let message = format!("this dataset needs from {least} to {MAX_SCENES} scenes, not {count}");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    ["points", "labels", "ImageSets"].iter().try_for_each(|subfolder| fs::create_dir_all(folder.join(subfolder)))?;
    let cloud_path = |stem: &str| folder.join(format!("points/{stem}.bin"));
    let val = (count / 5).max(1);
    let train = count - val;
    let damaged =
        if damage { vec![cloud_path(&stem("train", 0)), cloud_path(&stem("train", train / 2))] } else { Vec::new() };
    for (split_key, (split, count)) in (0..).zip([("train", train), ("val", val)]) {
        (0..count).into_par_iter().try_for_each(|index| {
            let (stem, (points, labels)) = (stem(split, index), scene(&mut keyed(&[seed, split_key, index as u64])));
            let mut bytes: Vec<u8> = points.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
            if damaged.contains(&cloud_path(&stem)) {
                // In the middle of a number, since the format has no header to give a cut away.
                bytes.truncate((bytes.len() / 2) | 1);
            }
            fs::write(cloud_path(&stem), bytes)?;
            fs::write(folder.join(format!("labels/{stem}.txt")), labels)
        })?;
        let list: String = (0..count).map(|index| stem(split, index) + "\n").collect();
        fs::write(folder.join(format!("ImageSets/{split}.txt")), list)?;
    }
    Ok(damaged)
}

fn scene(random: &mut Random) -> (Vec<Return>, String) {
    let (mut points, mut labels, mut cuboids) = (Vec::new(), String::new(), Vec::<Cuboid>::new());
    let (objects, total) = (random.random_range(2..=5), random.random_range(2000..=3000));
    while cuboids.len() < objects {
        // The first two are one of each kind. A pedestrian always finds room, so the search ends.
        let kind = KINDS.get(cuboids.len()).unwrap_or(&KINDS[usize::from(random.random::<bool>())]);
        let size = kind.size.map(|side| side * random.random_range(0.92..1.08));
        let margin = size[0].hypot(size[1]) / 2.0;
        let [x, y] = [(); 2].map(|()| random.random_range(margin..SIDE - margin));
        let cuboid =
            Cuboid { centre: [x, y - SIDE / 2.0, GROUND + size[2] / 2.0], size, heading: random.random_range(-PI..PI) };
        let with_clearance = Cuboid { size: size.map(|side| side + 0.8), ..cuboid };
        if cuboids.iter().all(|other| other.shared_area(&with_clearance) == 0.0) {
            let to_scene = cuboid.to_scene();
            points.extend((0..kind.points).map(|_| {
                let shape = surface_point(random);
                let [x, y, z] = to_scene([0, 1, 2].map(|axis| shape[axis] * size[axis] * 0.98));
                [x, y, z, random.random_range(0.3..0.9)]
            }));
            <[f32; 7]>::from(cuboid).iter().for_each(|value| _ = write!(labels, "{value:.4} "));
            labels = labels + kind.name + "\n";
            cuboids.push(cuboid);
        }
    }
    let covers: Vec<_> = cuboids.iter().map(|cuboid| cuboid.contains(0.0)).collect();
    while points.len() < total {
        let [x, y] = [(); 2].map(|()| random.random_range(0.0..SIDE));
        let point = [x, y - SIDE / 2.0, GROUND + random.random_range(-0.02..0.02), random.random_range(0.0..0.4)];
        if !covers.iter().any(|covers| covers([point[0], point[1], GROUND + 0.5])) {
            points.push(point);
        }
    }
    (points, labels)
}

/// A point on the sides or top of a unit box whose front two fifths are half as high as the rest.
fn surface_point(random: &mut Random) -> [f32; 3] {
    let [x, y] = [(); 2].map(|()| random.random_range(-0.5..0.5_f32));
    let (face, up) = (random.random_range(0..5), random.random::<f32>());
    let (x, y) = match face {
        0 => (0.5_f32.copysign(x), y),
        1 | 2 => (x, 0.5_f32.copysign(y)),
        _ => (x, y),
    };
    let height = if x > 0.1 { 0.5 } else { 1.0 };
    [x, y, if face < 3 { up * height } else { height } - 0.5]
}
