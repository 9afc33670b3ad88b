//! A point instance segmentation dataset of small rooms.

use std::path::Path;
use std::{fs, io};

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::furniture::{FORMS, SPACING, Solid, steps};
use super::{Flaw, write_file};
use crate::cloud::{Cloud, Point, write_ply};
use crate::draw::bright_colour;
use crate::random::{Random, keyed};
use crate::segment::{Class, NO_INSTANCE, PointLabels, Role};

/// The side in metres of a small room, which has 5,000 to 8,000 points.
pub const ROOM_SIDE: f32 = 1.4;

/// The smallest side of the squares of floor that hold at most one object each.
const PLOT: f32 = 0.46;
/// The least distance between two objects.
const GAP: f32 = 0.1;
const FLAWS: [Flaw; 2] = [Flaw::Cut, Flaw::Empty];
const MAX_ROOMS: usize = 100_000;

/// Writes `count` [`room`]s of this `side` as binary PLY, from `train/room_000.ply` on, with the last quarter in
/// `val`. The files depend on the arguments alone. It takes from 4 to 100,000 rooms.
///
/// The property `label` is a place in [`room_classes`]; `instance` counts from 1, and is -1 on the floor. With
/// `damage`, the first training file is cut short and the second is empty.
pub fn write_rooms(folder: &Path, seed: u64, count: usize, side: f32, damage: bool) -> io::Result<()> {
    if !(4..=MAX_ROOMS).contains(&count) {
        let message = format!("a dataset needs from 4 to {MAX_ROOMS} rooms, not {count}");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    ["train", "val"].iter().try_for_each(|split| fs::create_dir_all(folder.join(split)))?;
    (0..count).into_par_iter().try_for_each(|index| {
        let (cloud, labels) = room(side, &mut keyed(&[seed, index as u64]));
        let classes: Vec<i32> = labels.classes.into_iter().map(i32::from).collect();
        let number = |instance: u32| if instance == NO_INSTANCE { -1 } else { instance as i32 + 1 };
        let instances: Vec<i32> = labels.instances.into_iter().map(number).collect();
        let (mut bytes, fields) = (Vec::new(), [("label", &classes[..]), ("instance", &instances[..])]);
        write_ply(&mut bytes, cloud.origin, &cloud.positions, &cloud.colours, &fields)?;
        let split = if index < count - count / 4 { "train" } else { "val" };
        let flaw = FLAWS.get(index).copied().filter(|_| damage);
        write_file(&folder.join(split).join(format!("room_{index:03}.ply")), &bytes, flaw)
    })
}

/// The classes of a [`room`]: the floor, which is background, then box, ball and cylinder.
pub fn room_classes() -> Vec<Class> {
    let class = |name: &str, role| Class { name: name.into(), role };
    let objects = ["box", "ball", "cylinder"].map(|name| class(name, Role::Objects));
    [class("floor", Role::Background)].into_iter().chain(objects).collect()
}

/// A square floor about the origin, with z up and separate objects of every class and any colour on it.
///
/// `side` is in metres, and is brought into the range from [`ROOM_SIDE`] to 100. The smallest room has three to six
/// objects. There are about 3,100 points to the square metre, so a side of 18 gives a million.
pub fn room(side: f32, random: &mut Random) -> (Cloud, PointLabels) {
    let side = if side > ROOM_SIDE { side.min(100.0) } else { ROOM_SIDE };
    let across = (side / PLOT) as usize;
    let (plot_side, plots) = (side / across as f32, across * across);
    let mut chosen: Vec<usize> = (0..plots).collect();
    chosen.shuffle(random);
    chosen.truncate(random.random_range(plots / 3..=2 * plots / 3));

    let (mut solids, first_form) = (Vec::from_iter((0..plots).map(|_| None)), random.random_range(0..FORMS.len()));
    for (rank, plot) in chosen.into_iter().enumerate() {
        let middle = [plot / across, plot % across].map(|at| (at as f32 + 0.5) * plot_side - side / 2.0);
        let form = FORMS[(first_form + rank) % FORMS.len()];
        solids[plot] = Some(Solid::random(form, middle, (plot_side - GAP) / 2.0, random));
    }
    let is_seen = |point: &Point| {
        let [x, y] = [0, 1].map(|axis| ((point[axis] + side / 2.0) / plot_side) as usize);
        solids[x * across + y].as_ref().is_none_or(|solid| !solid.hides(*point))
    };
    let floor = steps(side).flat_map(|x| steps(side).map(move |y| [x, y, 0.0])).filter(is_seen).collect();

    let (mut cloud, mut labels) = (Cloud::default(), PointLabels::default());
    let mut scan = |surface: Vec<Point>, class: u16, instance: u32, saturation: f64| {
        let colour = bright_colour(random.random(), saturation).map(|value| value - value / 5);
        for point in surface {
            cloud.positions.push(point.map(|value| value + SPACING * random.random_range(-0.15..0.15_f32)));
            cloud.colours.push(colour.map(|value| value.saturating_add_signed(random.random_range(-12..=12))));
        }
        labels.classes.resize(cloud.positions.len(), class);
        labels.instances.resize(cloud.positions.len(), instance);
    };
    scan(floor, 0, NO_INSTANCE, 0.15);
    for (instance, solid) in (0..).zip(solids.iter().flatten()) {
        scan(solid.surface(), solid.form as u16, instance, 0.8);
    }
    labels.instance_classes = solids.iter().flatten().map(|solid| solid.form as u16).collect();
    (cloud, labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::bounds;

    #[test]
    fn a_room_has_separate_objects_of_every_class_that_are_large_enough_to_score() {
        for seed in 0..100 {
            let (cloud, labels) = room(ROOM_SIDE, &mut keyed(&[seed]));
            assert!((5000..=8000).contains(&cloud.positions.len()), "{}", cloud.positions.len());
            assert!((3..=6).contains(&labels.instance_classes.len()));
            assert!((1..=3).all(|class| labels.instance_classes.contains(&class)));
            assert!(labels.instance_sizes().iter().all(|size| *size > 200));
            let points =
                |instance| cloud.positions.iter().zip(&labels.instances).filter(move |(_, at)| **at == instance);
            let count = labels.instance_classes.len() as u32;
            let boxes: Vec<_> = (0..count).map(|at| bounds(points(at).map(|(point, _)| *point)).unwrap()).collect();
            for (place, [low, high]) in boxes.iter().enumerate() {
                let gap = |[from, to]: &[Point; 2], at: usize| (from[at] - high[at]).max(low[at] - to[at]);
                assert!(boxes[..place].iter().all(|other| gap(other, 0).max(gap(other, 1)) > 0.09));
            }
        }
    }

    #[test]
    fn the_files_depend_on_the_seed_and_damage_spoils_two() {
        let write = |seed, damage| {
            let folder = tempfile::tempdir().unwrap();
            write_rooms(folder.path(), seed, 4, ROOM_SIDE, damage).unwrap();
            ["train/room_000", "train/room_001", "train/room_002", "val/room_003"]
                .map(|name| fs::read(folder.path().join(name).with_extension("ply")).unwrap())
        };
        let (whole, damaged) = (write(1, false), write(1, true));
        assert!(whole != write(2, false) && whole[2] != whole[3] && whole[2..] == damaged[2..]);
        assert_eq!([damaged[0].len(), damaged[1].len()], [whole[0].len() / 2, 0]);
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(write_rooms(folder.path(), 1, 3, ROOM_SIDE, false).unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
