use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cloud::{bounds, squared_distance};
use crate::random::keyed;
use crate::segment::{NO_INSTANCE, Role};
use crate::synthetic::{ROOM_SIDE, room, room_classes};

type Labelled = (Cloud, PointLabels);

fn none() -> Augmentation {
    let (scale, elastic, rest) = ([1.0; 2], Vec::new(), Augmentation::default());
    Augmentation { jitter: 0.0, flip: false, rotate: false, scale, elastic, colour_shift: 0.0, ..rest }
}

/// A room whose intensities are the numbers of its rows.
fn numbered_room(seed: u64) -> Labelled {
    let (cloud, labels) = room(ROOM_SIDE, &mut keyed(&[seed]));
    (Cloud { intensities: (0..cloud.positions.len()).map(|row| row as f32).collect(), ..cloud }, labels)
}

fn bare(positions: Vec<Point>) -> Labelled {
    let (classes, instances) = (vec![0; positions.len()], vec![NO_INSTANCE; positions.len()]);
    (Cloud { positions, ..Cloud::default() }, PointLabels { classes, instances, instance_classes: Vec::new() })
}

fn sample(augmentation: &Augmentation, (cloud, labels): &Labelled, seed: u64) -> Result<Crop, String> {
    augmentation.apply(cloud, labels, &room_classes(), &Frame::default(), 0.02, &mut keyed(&[seed]))
}

fn members(crop: &Crop, instance: usize) -> impl Iterator<Item = Point> {
    crop.positions.iter().zip(&crop.labels.instances).filter(move |(_, at)| **at == instance as u32).map(|(at, _)| *at)
}

#[test]
fn with_every_step_off_a_sample_is_the_placed_scene() {
    let (cloud, labels) = numbered_room(1);
    let frame = Frame { unit: 0.5, up: [0.0, -0.8, -0.6], centre: true, turn: 1.0 };
    let crop = none().apply(&cloud, &labels, &room_classes(), &frame, 0.02, &mut keyed(&[1])).unwrap();
    let (positions, colours) = (frame.place(&cloud.positions), cloud.colours.into_iter().map(normalised).collect());
    let cells = cells(&positions, 0.02).unwrap();
    assert!(crop == Crop { positions, cells, colours, intensities: cloud.intensities, labels });
    assert_eq!(normalised([0, 255, 0]), [-1.0, 1.0, -1.0]);
}

#[test]
fn a_small_scene_stays_whole_and_an_empty_one_empty() {
    let (scene, augmentation) = (numbered_room(1), Augmentation { window: 4, ..Augmentation::default() });
    let [first, again, other] = [1, 1, 2].map(|seed| sample(&augmentation, &scene, seed).unwrap());
    assert!(first == again && first.cells != other.cells && first.labels == scene.1);
    assert_eq!(sample(&augmentation, &bare(Vec::new()), 1), Ok(Crop::default()));
}

#[test]
fn distortion_moves_cells_and_not_positions() {
    let scene = numbered_room(1);
    let crop = sample(&Augmentation { elastic: vec![[6.0, 40.0]], ..none() }, &scene, 1).unwrap();
    assert!(crop.positions == scene.0.positions && crop.cells != cells(&crop.positions, 0.02).unwrap());
}

#[test]
fn half_of_the_scenes_are_mirrored_and_all_are_scaled_within_range() {
    let augmentation = Augmentation { flip: true, rotate: true, scale: [2.0, 3.0], ..none() };
    let scene = bare(vec![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let is_mirrored = |seed: &u64| {
        let [x, y, z] = sample(&augmentation, &scene, *seed).unwrap().positions[..] else { unreachable!() };
        assert!((2.0..=3.0).contains(&z[2]) && (x[0].hypot(x[1]) - z[2]).abs() < 1e-5);
        x[0] * y[1] < x[1] * y[0]
    };
    assert!((80..120).contains(&(0..200).filter(is_mirrored).count()));
}

#[test]
fn thinning_keeps_its_share() {
    let scene = numbered_room(1);
    let kept = sample(&Augmentation { keep: 0.25, ..none() }, &scene, 1).unwrap().positions.len();
    assert!((kept as f64 / scene.0.positions.len() as f64 - 0.25).abs() < 0.02);
}

#[test]
fn the_window_shrinks_stays_or_grows_to_suit_the_density() {
    let corridor = bare((0..10_000).map(|step| [step as f32 * 0.02, 0.0, 0.0]).collect());
    for (window, size) in [(5000, 1000), (701, 701), (100, 1000)] {
        let crop = sample(&Augmentation { window, max_points: 1000, ..none() }, &corridor, 1).unwrap();
        assert_eq!(crop.positions.len(), size, "{window}");
        assert!(crop.positions.windows(2).all(|pair| pair[1][0] - pair[0][0] < 0.03));
    }
}

#[test]
fn a_stray_point_is_left_out_but_a_wrong_unit_is_refused() {
    let mut scene = numbered_room(1);
    scene.0.positions[7] = [9000.0, -4000.0, 300.0];
    let crop = sample(&Augmentation::default(), &scene, 1).unwrap();
    assert!(crop.positions.len() == scene.0.positions.len() - 1 && !crop.intensities.contains(&7.0));

    let millimetres = bare(room(3.0, &mut keyed(&[1])).0.positions.iter().map(|at| at.map(|m| m * 1e3)).collect());
    assert!(sample(&Augmentation::default(), &millimetres, 1).unwrap_err().contains("data.unit"));
}

#[test]
fn copies_stand_on_the_floor_of_the_room_and_clear_of_other_objects() {
    let mut copies = 0;
    for seed in 0..12 {
        let scene = numbered_room(seed);
        let crop = sample(&Augmentation { paste: 4, ..none() }, &scene, seed).unwrap();
        let (own, all) = (scene.1.instance_classes.len(), crop.labels.instance_classes.len());
        let [low, high] = bounds(scene.0.positions.iter().copied()).unwrap();
        assert!(all <= own + 4 && crop.positions.starts_with(&scene.0.positions));
        for copy in own..all {
            let [from, to] = bounds(members(&crop, copy)).unwrap();
            assert!(from[2].abs() < 0.03 && (0..2).all(|axis| from[axis] >= low[axis] && to[axis] <= high[axis]));
            let middle = from_fn(|axis| from[axis].midpoint(to[axis]));
            let mut others = (0..copy).flat_map(|other| members(&crop, other));
            assert!(others.all(|point| squared_distance(point, middle) > 0.055 * 0.055));
            let first = crop.labels.instances.iter().position(|instance| *instance == copy as u32).unwrap();
            assert_ne!(crop.colours[first], crop.colours[crop.intensities[first] as usize]);
        }
        copies += all - own;
    }
    assert!(copies >= 15, "{copies}");
}

#[test]
fn only_objects_are_copied() {
    let (cloud, labels) = numbered_room(1);
    let classes: Vec<_> = room_classes().into_iter().map(|class| Class { role: Role::Whole, ..class }).collect();
    let augmentation = Augmentation { paste: 1000, ..none() };
    let crop = augmentation.apply(&cloud, &labels, &classes, &Frame::default(), 0.02, &mut keyed(&[1])).unwrap();
    assert!(crop.labels == labels);
}

#[test]
fn a_setting_out_of_range_and_a_short_column_are_named() {
    for (name, augmentation) in [
        ("keep", Augmentation { keep: 0.0, ..none() }),
        ("jitter", Augmentation { jitter: f32::NAN, ..none() }),
        ("scale", Augmentation { scale: [1.1, 0.9], ..none() }),
        ("scale", Augmentation { scale: [f32::NAN, 1.0], ..none() }),
        ("elastic", Augmentation { elastic: vec![[0.0, 1.0]], ..none() }),
        ("colour_shift", Augmentation { colour_shift: -1.0, ..none() }),
        ("max_points", Augmentation { max_points: 0, ..none() }),
        ("window", Augmentation { window: 0, ..none() }),
        ("paste", Augmentation { paste: 1001, ..none() }),
    ] {
        assert!(augmentation.validate().unwrap_err().starts_with(name));
    }
    let mut scene = numbered_room(1);
    scene.0.colours.pop();
    assert!(sample(&none(), &scene, 1).unwrap_err().contains("colours"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn columns_and_labels_follow_their_points(
        seed: u64,
        (max_points, window, paste) in (1..9000usize, 1..100u32, 0..6usize),
    ) {
        let scene = numbered_room(seed);
        let crop = sample(&Augmentation { max_points, window, paste, ..none() }, &scene, seed).unwrap();
        let (count, PointLabels { classes, instances, instance_classes }) = (crop.positions.len(), &crop.labels);
        prop_assert!(count <= max_points && count >= max_points.div_ceil(2).min(scene.0.positions.len()));
        prop_assert_eq!([crop.cells.len(), crop.colours.len(), classes.len(), instances.len()], [count; 4]);
        prop_assert!(!crop.labels.instance_sizes().contains(&0));
        for (place, row) in crop.intensities.iter().enumerate() {
            prop_assert_eq!(classes[place], scene.1.classes[*row as usize]);
            prop_assert_eq!(classes[place], *instance_classes.get(instances[place] as usize).unwrap_or(&0));
        }
    }

    #[test]
    fn no_scene_gives_an_empty_sample_or_a_panic(
        seed: u64,
        points in prop::collection::vec(prop::array::uniform3(prop_oneof![Just(0.0), -50.0..50f32]), 1..40),
        huge in prop::option::weighted(0.3, prop::num::f32::NORMAL),
        (keep, max_points) in (prop_oneof![Just(1.0), 1e-6..1.0], 1..50usize),
    ) {
        let mut scene = bare(points);
        scene.0.positions[0] = huge.map_or(scene.0.positions[0], |huge| [huge; 3]);
        scene.1.instances.iter_mut().step_by(2).for_each(|instance| *instance = 0);
        scene.1.instance_classes.push(1);
        match sample(&Augmentation { keep, max_points, paste: 2, ..Augmentation::default() }, &scene, seed) {
            Ok(crop) => prop_assert!((1..=max_points).contains(&crop.cells.len()) && crop.colours.is_empty()),
            Err(message) => prop_assert!(huge.is_some() && message.contains("data.unit"), "{message}"),
        }
    }
}
