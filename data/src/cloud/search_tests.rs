//! Sampling and neighbour searches against brute force. Points lie on a coarse lattice, so that ties are common.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn point() -> impl Strategy<Value = Point> {
    [-12..12i8, -12..12i8, -2..2i8].prop_map(|steps| steps.map(|step| f32::from(step) / 4.0))
}

fn cuboids() -> impl Strategy<Value = Vec<Cuboid>> {
    let cuboid = (point(), [0.1..3.0f32, 0.1..3.0f32, 0.1..3.0f32], -4.0..4.0f32);
    prop::collection::vec(cuboid.prop_map(|(centre, size, heading)| Cuboid { centre, size, heading }), 0..6)
}

fn rows(points: &[Point], wanted: impl Fn(Point) -> bool) -> impl Iterator<Item = u32> {
    (0..points.len() as u32).filter(move |row| wanted(points[*row as usize]))
}

fn farthest_by_all_pairs(points: &[Point], count: usize) -> Vec<u32> {
    let (mut distances, mut picks) = (vec![f32::INFINITY; points.len()], Vec::new());
    for _ in 0..count.min(points.len()) {
        let next = (0..points.len()).fold(0, |best, row| if distances[row] > distances[best] { row } else { best });
        distances
            .iter_mut()
            .zip(points)
            .for_each(|(distance, point)| *distance = distance.min(squared_distance(*point, points[next])));
        picks.push(next as u32);
    }
    picks
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn farthest_points_match(points in prop::collection::vec(point(), 0..1500), count in 0..200usize) {
        prop_assert_eq!(farthest_points(&points, count), farthest_by_all_pairs(&points, count));
    }

    #[test]
    fn each_sector_has_its_share(points in prop::collection::vec(point(), 0..600), count in 1..100usize) {
        let sector = |[x, y, _]: Point| (((y.atan2(x) + std::f32::consts::PI) / std::f32::consts::FRAC_PI_3) as usize).min(5);
        let expected = (0..6).flat_map(|own| {
            let rows: Vec<u32> = rows(&points, |point| sector(point) == own).collect();
            let share = (count as f64 * rows.len() as f64 / points.len() as f64).ceil() as usize;
            let picks = farthest_by_all_pairs(&rows.iter().map(|row| points[*row as usize]).collect::<Vec<_>>(), share);
            picks.into_iter().map(move |pick| rows[pick as usize])
        });
        prop_assert_eq!(farthest_by_sector(&points, count), expected.collect::<Vec<_>>());
    }

    #[test]
    fn balls_and_cubes_match(points in prop::collection::vec(point(), 0..500), centre in point(), steps in [0..9u8, 0..9u8], most in 0..40usize) {
        let ([reach, built_for], centre, mut found) = (steps.map(|steps| f32::from(steps) / 4.0), centre.map(|at| 1.5 * at), Vec::new());
        let columns = Columns::new(&points, built_for.max(0.1));
        columns.in_ball(centre, reach, most, &mut found);
        prop_assert!(rows(&points, |point| squared_distance(point, centre) < reach * reach).take(most).eq(found.iter().copied()));
        columns.in_cube(centre, reach, most, &mut found);
        prop_assert!(rows(&points, |point| (0..3).all(|axis| (point[axis] - centre[axis]).abs() <= reach)).take(most).eq(found));
    }

    #[test]
    fn points_in_and_near_boxes_match(points in prop::collection::vec(point(), 0..300), cuboids in cuboids()) {
        let holder = |point: &Point| cuboids.iter().position(|cuboid| cuboid.contains(0.01)(*point)).map(|place| place as u32);
        prop_assert_eq!(Columns::new(&points, 0.5).holders(&cuboids, 0.01), points.iter().map(holder).collect::<Vec<_>>());
        let is_near = |point: Point| {
            let distance = |cuboid: &Cuboid| squared_distance(point, cuboid.centre);
            let nearest = cuboids.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
            nearest.is_some_and(|cuboid| distance(cuboid).sqrt() < squared_distance(cuboid.size, [0.0; 3]).sqrt() / 2.0 + 0.3)
        };
        prop_assert_eq!(near_cuboids(&points, &cuboids, 0.3), rows(&points, is_near).collect::<Vec<_>>());
    }
}
