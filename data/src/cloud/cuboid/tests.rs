use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use proptest::prelude::*;
use rand::RngExt;

use super::*;
use crate::random::{Random, keyed};

fn any_cuboid(reach: f32, random: &mut Random) -> Cuboid {
    let centre = [reach, reach, 0.5].map(|most| random.random_range(-most..most));
    Cuboid { centre, size: [(); 3].map(|()| random.random_range(0.5..5.0)), heading: random.random_range(-7.0..7.0) }
}

#[test]
fn overlaps_match_the_golden() {
    #[derive(Deserialize)]
    struct Golden {
        boxes: Vec<[f32; 7]>,
        bev_exact: Vec<Vec<f64>>,
        iou3d: Vec<Vec<f64>>,
    }
    let golden: Golden = serde_json::from_str(include_str!("../../../tests/goldens/box_iou.json")).unwrap();
    assert_eq!(golden.boxes.len(), 32);
    for (row, column) in (0..32 * 32).map(|pair| (pair / 32, pair % 32)) {
        let [a, b] = [row, column].map(|place| Cuboid::from(golden.boxes[place]));
        assert!((a.bev_iou(&b) - golden.bev_exact[row][column]).abs() < 1e-5, "{a:?} {b:?}");
        assert!((a.iou(&b) - golden.iou3d[row][column]).abs() < 0.025, "{a:?} {b:?}");
    }
}

#[test]
fn the_shared_area_is_what_counting_points_gives() {
    let random = &mut keyed(&[1]);
    for _ in 0..60 {
        let [a, b] = [(); 2].map(|()| any_cuboid(1.5, random));
        let (in_a, in_b) = (a.contains(0.0), b.contains(0.0));
        let points = (0..500 * 500).map(|cell| [cell / 500, cell % 500].map(|step| step as f32 * 0.02 - 4.99));
        let inside = points.filter(|&[x, y]| in_a([x, y, a.centre[2]]) && in_b([x, y, b.centre[2]])).count();
        assert!((a.shared_area(&b) - inside as f64 * 0.02 * 0.02).abs() < 0.05, "{a:?} {b:?}");
        assert!((a.iou(&b) - b.iou(&a)).abs() < 1e-9);
    }
}

#[test]
fn worked_cases() {
    let square = Cuboid::from([0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 0.0]);
    assert!((square.bev_iou(&Cuboid { heading: FRAC_PI_4, ..square }) - 0.5_f64.sqrt()).abs() < 1e-7);
    assert!((square.iou(&Cuboid { centre: [0.0, 0.0, 1.0], ..square }) - 1.0 / 3.0).abs() < 1e-12);
    assert_eq!(square.iou(&Cuboid { centre: [2.0, 0.0, 0.0], ..square }), 0.0);
    // Clipping in f32 gives nearly 0 for this one.
    let awkward = Cuboid::from([-49.39, 17.50, 0.0, 6.42, 2.79, 2.0, 3.135]);
    assert!((awkward.iou(&awkward) - 1.0).abs() < 1e-12);
}

#[test]
fn a_box_that_is_not_proper_overlaps_nothing() {
    let values = [0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 0.0];
    let sizes = (3..6).flat_map(|field| [(field, 0.0), (field, -2.0)]);
    for (field, value) in (0..7).flat_map(|field| [(field, f32::NAN), (field, f32::INFINITY)]).chain(sizes) {
        let mut spoilt = values;
        spoilt[field] = value;
        let [a, b] = [values, spoilt].map(Cuboid::from);
        assert_eq!([a.iou(&b), b.iou(&a), b.iou(&b), a.bev_iou(&b), b.bev_iou(&a)], [0.0; 5], "{b:?}");
    }
}

#[test]
fn suppression_keeps_what_the_textbook_loop_keeps() {
    let random = &mut keyed(&[2]);
    for (before, after) in [(1000, 1000), (50, 1000), (1000, 7), (0, 5), (5, 0)] {
        let cuboids: Vec<Cuboid> = (0..200).map(|_| any_cuboid(12.0, random)).collect();
        let scores: Vec<f32> = (0..200).map(|_| random.random_range(0..30) as f32).collect();
        let mut rest: Vec<usize> = (0..200).collect();
        rest.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        rest.truncate(before);
        let mut expected = Vec::new();
        while !rest.is_empty() && expected.len() < after {
            let best = rest.remove(0);
            rest.retain(|other| cuboids[best].bev_iou(&cuboids[*other]) <= 0.1);
            expected.push((best, cuboids[best]));
        }
        assert_eq!(Suppression { before, after, iou: 0.1 }.run(&scores, |place| cuboids[place]), expected);
    }
}

#[test]
fn suppression_drops_what_is_not_finite() {
    let suppression = Suppression { before: 10, after: 10, iou: 0.5 };
    let cuboid = |place: usize| Cuboid::from([[0.0, f32::NAN, 20.0][place], 0.0, 0.0, 1.0, 1.0, 1.0, 0.0]);
    assert_eq!(suppression.run(&[f32::NAN, 0.9, 0.1], cuboid), [(2, cuboid(2))]);
    assert_eq!(suppression.run(&[], cuboid), []);
}

proptest! {
    #[test]
    fn a_box_is_itself_at_any_heading_and_however_it_is_described(seed: u64, eighths in -16..16, exact: bool) {
        let mut cuboid = any_cuboid(80.0, &mut keyed(&[seed]));
        if exact {
            cuboid.heading = eighths as f32 * FRAC_PI_4;
        }
        let ([length, width, height], heading) = (cuboid.size, cuboid.heading);
        let sideways = Cuboid { size: [width, length, height], heading: heading + FRAC_PI_2, ..cuboid };
        for twin in [cuboid, Cuboid { heading: heading + PI, ..cuboid }, sideways] {
            prop_assert!((cuboid.iou(&twin) - 1.0).abs() < 1e-4 && (cuboid.bev_iou(&twin) - 1.0).abs() < 1e-4);
        }
    }
}
