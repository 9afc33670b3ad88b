use std::f32::consts::PI;

use proptest::prelude::*;
use surefoot_data::cloud::{Cuboid, Point, squared_distance};
use surefoot_data::lidar::{Augmentation, Cuttings, Database, Grid, Quota, Road, Surroundings, Sweep, position};
use surefoot_data::random::keyed;

use super::*;

const WIDE: Grid = Grid { range: [-40.0, -40.0, -3.0, 40.0, 40.0, 1.0], voxel: [0.05, 0.05, 0.1] };
const AHEAD: Grid = Grid { range: [0.0, -6.4, -3.0, 12.8, 6.4, 1.0], ..WIDE };
const STILL: Augmentation = Augmentation { paste: true, flip_x: false, flip_y: false, rotate: 0.0, scale: [1.0; 2] };

fn scene(quota: Quota) -> (Sweep, Database) {
    let folder = streets(20);
    let train = open(&folder).labelled("train").unwrap();
    let mut database = Database::new(&[quota; 2]);
    (0..train.len()).for_each(|frame| database.add(Cuttings::of(&train, frame).unwrap()));
    (train.load(0).unwrap(), database)
}

/// The points above the ground in a box, in its own frame and as shares of its size.
fn shape(sweep: &Sweep, cuboid: &Cuboid) -> Vec<Point> {
    let inside = sweep.points.iter().map(|point| position(*point)).filter(|point| cuboid.contains(0.0)(*point));
    let shares = inside.map(cuboid.to_local()).map(|point| [0, 1, 2].map(|axis| point[axis] / cuboid.size[axis]));
    shares.filter(|point| point[2] > -0.47).collect()
}

#[test]
fn points_stay_in_their_boxes_and_boxes_keep_their_fronts() {
    let (sweep, database) = scene(Quota::Add(3));
    proptest!(ProptestConfig::with_cases(64), |(seed: u64)| {
        let augmentation = Augmentation { rotate: PI, ..Augmentation::default() };
        let apply = || augmentation.apply(sweep.clone(), &Surroundings::default(), &database, &WIDE, &mut keyed(&[seed]));
        let result = apply();
        prop_assert_eq!(&result, &apply());
        for (before, after) in sweep.objects.iter().zip(&result.objects) {
            prop_assert_eq!(shape(&sweep, &before.cuboid).len(), shape(&result, &after.cuboid).len());
        }
        for (place, object) in result.objects.iter().enumerate() {
            let shape = shape(&result, &object.cuboid);
            prop_assert!(shape.len() > 90 && shape.iter().all(|[x, _, z]| *x < 0.11 || *z < 0.01));
            prop_assert!(object.cuboid.heading.abs() <= PI);
            prop_assert!(result.objects[..place].iter().all(|other| other.cuboid.shared_area(&object.cuboid) < 1e-4));
        }
    });
}

#[test]
fn pasting_respects_the_road_other_classes_and_quotas() {
    let (sweep, database) = scene(Quota::Add(2));
    let pasted = |surroundings: &Surroundings, database: &Database| -> Vec<(Sweep, Cuboid)> {
        let results =
            (0..20).map(|seed| STILL.apply(sweep.clone(), surroundings, database, &WIDE, &mut keyed(&[seed])));
        results
            .filter_map(|result| Some((result.objects.get(sweep.objects.len())?.cuboid, result)))
            .map(|(a, b)| (b, a))
            .collect()
    };
    let road = Road { height: -2.4, slope: [0.02, 0.0] };
    let on_road = pasted(&Surroundings { road: Some(road), others: Vec::new() }, &database);
    assert!(on_road.len() > 10);
    for (result, cuboid) in on_road {
        let [x, y, z] = cuboid.centre;
        assert!((z - cuboid.size[2] / 2.0 - road.height_at(x, y)).abs() < 1e-5);
        // The frame's own ground runs through the box, and must be gone.
        let inside = cuboid.contains(0.0);
        assert!(shape(&result, &cuboid).len() > 90);
        assert!(!result.points.iter().any(|point| inside(position(*point)) && sweep.points.contains(point)));
    }
    let blocked = Surroundings { road: None, others: vec![[0.0, 0.0, 0.0, 50.0, 50.0, 1.0, 0.0].into()] };
    assert!(pasted(&blocked, &database).is_empty());
    assert!(pasted(&Surroundings::default(), &scene(Quota::TopUp(1)).1).is_empty());
}

#[test]
fn a_scene_is_never_flipped_out_of_range() {
    let (sweep, _) = scene(Quota::Add(0));
    let flips = Augmentation { flip_x: true, flip_y: true, ..STILL };
    let quadrants = |grid: &Grid| {
        let apply = |seed| {
            flips.apply(sweep.clone(), &Surroundings::default(), &Database::default(), grid, &mut keyed(&[seed]))
        };
        let signs = (0..40).map(|seed| apply(seed).objects[0].cuboid.centre.map(f32::is_sign_positive));
        signs.collect::<std::collections::HashSet<_>>().len()
    };
    assert_eq!([quadrants(&WIDE), quadrants(&AHEAD)], [4, 2]);
}

#[test]
fn a_row_is_the_same_point_in_both_views() {
    let (sweep, _) = scene(Quota::Add(0));
    proptest!(ProptestConfig::with_cases(16), |(seed: u64)| {
        let [still, moved] = Augmentation::default().views(sweep.points.clone(), &AHEAD, &mut keyed(&[seed]));
        prop_assert!(still.len() == moved.len() && still.len() > 500 && still != moved);
        let reach = |point: &Return| squared_distance(position(*point), [0.0; 3]).sqrt();
        for (a, b) in still.iter().zip(&moved) {
            prop_assert!(a[3] == b[3] && sweep.points.contains(a) && AHEAD.holds_xy(position(*b)));
            prop_assert!((reach(b) / reach(a) - reach(&moved[0]) / reach(&still[0])).abs() < 1e-5);
        }
    });
}

#[test]
fn settings_out_of_range_are_named() {
    assert_eq!(Augmentation::default().validate(), Ok(()));
    assert_has(&Augmentation { rotate: 45.0, ..STILL }.validate().unwrap_err(), &["rotate", "radians"]);
    assert_has(&Augmentation { scale: [1.1, 0.9], ..STILL }.validate().unwrap_err(), &["scale"]);
}
