//! A point cloud and its boxes, seen from above.

use super::{Area, MAX_NAME_LENGTH, label};
use crate::Size;
use crate::cloud::{Cuboid, Point, bounds};
use crate::picture::Picture;

const LONG_SIDE: f64 = 1000.0;
/// The empty pixels around the points, which also give a flat cloud room for a caption.
const BORDER: f64 = 24.0;
const BACKGROUND: [u8; 3] = [24; 3];
/// The side in pixels of the squares in which density is measured.
const BLOCK: usize = 32;
const MAX_DOT: usize = 20;

/// A picture of about 1000 pixels along its longer side, with +x to the right and +y up. The highest point shows.
///
/// Points without a colour are grey, lighter with height. Each box is drawn as its footprint, with a line to its front
/// and its caption, unless that is empty. A few points far from all the others fall outside the picture.
pub fn overhead(positions: &[Point], colours: &[[u8; 3]], boxes: &[(Cuboid, [u8; 3], String)]) -> Picture {
    let boxes: Vec<_> = boxes.iter().filter(|(cuboid, ..)| cuboid.is_proper()).collect();
    let corners: Vec<Point> = boxes.iter().flat_map(|(cuboid, ..)| cuboid.corners()).collect();
    let view = View::of(if positions.is_empty() { &corners } else { positions });
    let mut picture = Picture::filled(Size::new(view.width as u32, view.height as u32), BACKGROUND);
    dots(&mut picture, &view, positions, colours);

    for (cuboid, colour, _) in &boxes {
        let corners = cuboid.corners().map(|corner| view.project(corner));
        let front = [0, 1].map(|axis| corners[0][axis].midpoint(corners[3][axis]));
        (0..4).for_each(|corner| line(&mut picture, corners[corner], corners[(corner + 1) % 4], *colour));
        line(&mut picture, view.project(cuboid.centre), front, *colour);
    }
    for (cuboid, colour, caption) in boxes {
        let text: String = caption.chars().filter(|letter| !letter.is_control()).take(MAX_NAME_LENGTH).collect();
        let shown = cuboid.corners().into_iter().chain([cuboid.centre]).filter_map(|point| view.pixel(point));
        if let Some([left, top]) = shown.min_by_key(|[_, y]| *y).filter(|_| !text.is_empty()) {
            label(&mut picture, Area::sized(left, top, 0, 0), &text, 1, *colour);
        }
    }
    picture
}

/// The part of the scene that is shown.
struct View {
    low: [f64; 3],
    high: [f64; 3],
    pixels_per_metre: f64,
    width: usize,
    height: usize,
}

impl View {
    fn of(points: &[Point]) -> Self {
        let fences = [0, 1, 2].map(|axis| fence(points, axis));
        let is_near = |point: &Point| (0..3).all(|axis| fences[axis].contains(&point[axis].into()));
        let [low, high] =
            bounds(points.iter().copied().filter(is_near)).unwrap_or_default().map(|at| at.map(f64::from));
        let spans = [0, 1].map(|axis| high[axis] - low[axis]);
        let longest = Some(spans[0].max(spans[1])).filter(|longest| *longest > 0.0);
        let pixels_per_metre = (LONG_SIDE - 2.0 * BORDER) / longest.unwrap_or(1.0);
        let [width, height] = spans.map(|span| (span * pixels_per_metre + 2.0 * BORDER).round() as usize);
        Self { low, high, pixels_per_metre, width, height }
    }

    fn project(&self, [x, y, _]: Point) -> [f64; 2] {
        [f64::from(x) - self.low[0], self.high[1] - f64::from(y)].map(|metres| BORDER + metres * self.pixels_per_metre)
    }

    fn pixel(&self, point: Point) -> Option<[usize; 2]> {
        let [x, y] = self.project(point);
        let is_shown = (0.0..self.width as f64).contains(&x) && (0.0..self.height as f64).contains(&y);
        is_shown.then_some([x as usize, y as usize])
    }

    /// Lighter for higher points, and grey so that boxes stand out.
    fn shade(&self, height: f32) -> [u8; 3] {
        let share = (f64::from(height) - self.low[2]) / (self.high[2] - self.low[2]).max(f64::MIN_POSITIVE);
        [70 + (160.0 * share.clamp(0.0, 1.0)) as u8; 3]
    }
}

/// The range of all but the outermost points along an axis, made twice as long.
fn fence(points: &[Point], axis: usize) -> std::ops::RangeInclusive<f64> {
    let mut values: Vec<f32> = points.iter().map(|point| point[axis]).filter(|value| value.is_finite()).collect();
    if values.len() < 20 {
        return f64::MIN..=f64::MAX;
    }
    let outer = values.len().div_ceil(100);
    let [low, high] =
        [outer, values.len() - 1 - outer].map(|rank| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1));
    low - (high - low) / 2.0..=high + (high - low) / 2.0
}

fn dots(picture: &mut Picture, view: &View, positions: &[Point], colours: &[[u8; 3]]) {
    let mut highest: Vec<Option<usize>> = vec![None; view.width * view.height];
    for (row, point) in positions.iter().enumerate() {
        let Some([x, y]) = view.pixel(*point) else { continue };
        let top = &mut highest[y * view.width + x];
        if top.is_none_or(|top| point[2] > positions[top][2]) {
            *top = Some(row);
        }
    }
    let place = |(pixel, row): (usize, Option<usize>)| Some(([pixel % view.width, pixel / view.width], row?));
    let mut shown: Vec<([usize; 2], usize)> = highest.into_iter().enumerate().filter_map(place).collect();
    shown.sort_by(|(_, a), (_, b)| positions[*a][2].total_cmp(&positions[*b][2]));
    let side = dot_side(view, shown.iter().map(|(pixel, _)| *pixel));
    for ([x, y], row) in shown {
        let colour = colours.get(row).copied().unwrap_or_else(|| view.shade(positions[row][2]));
        Area::sized(x.saturating_sub(side / 2), y.saturating_sub(side / 2), side, side).fill(picture, colour);
    }
}

/// The side of dots that about close the gaps in the denser parts of the picture.
fn dot_side(view: &View, pixels: impl Iterator<Item = [usize; 2]>) -> usize {
    let across = view.width.div_ceil(BLOCK);
    let mut counts = vec![0_u32; across * view.height.div_ceil(BLOCK)];
    pixels.for_each(|[x, y]| counts[y / BLOCK * across + x / BLOCK] += 1);
    counts.retain(|count| *count > 0);
    counts.sort_unstable();
    let spacing = counts.get(counts.len() * 3 / 4).map_or(1.0, |count| BLOCK as f64 / f64::from(*count).sqrt());
    // Somewhat wider than the mean spacing, as points are not evenly spread.
    ((1.25 * spacing).round() as usize).min(MAX_DOT)
}

/// Draws the part of a line that is inside the picture, in a time that does not depend on the rest.
fn line(picture: &mut Picture, from: [f64; 2], to: [f64; 2], colour: [u8; 3]) {
    let sides = [picture.size().width, picture.size().height].map(f64::from);
    let along = usize::from((to[1] - from[1]).abs() > (to[0] - from[0]).abs());
    let (across, ends) = (1 - along, [from[along].min(to[along]), from[along].max(to[along])]);
    let slope = (to[across] - from[across]) / (to[along] - from[along]);
    let [start, end] = [ends[0], ends[1].ceil()].map(|end| end.clamp(0.0, sides[along]) as usize);
    for step in start..end {
        let aside = from[across] + slope * (step as f64 - from[along]);
        if (0.0..sides[across]).contains(&aside) {
            let [x, y] = if along == 0 { [step, aside as usize] } else { [aside as usize, step] };
            Area::sized(x, y, 2, 2).fill(picture, colour);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const GREY: [u8; 3] = [90; 3];
    const RED: [u8; 3] = [255, 0, 0];

    /// A floor of 10 by 5 metres.
    fn floor() -> Vec<Point> {
        (0..=100).flat_map(|x| (0..=50).map(move |y| [x as f32 / 10.0, y as f32 / 10.0, 0.0])).collect()
    }

    fn at(picture: &Picture, x: f64, y: f64) -> [u8; 3] {
        picture.row((BORDER + (5.0 - y) * 95.2) as usize)[(BORDER + x * 95.2) as usize]
    }

    #[test]
    fn the_highest_point_shows_and_a_stray_one_does_not_widen_the_view() {
        let points = [vec![[2.0, 4.0, 1.0], [6.0, 1.0, -1.0], [9e3, -9e3, 0.0]], floor()].concat();
        let picture = overhead(&points, &[vec![RED; 3], vec![GREY; floor().len()]].concat(), &[]);
        assert_eq!(picture.size(), Size::new(1000, 524));
        assert_eq!([(2.0, 4.0), (6.0, 1.0), (3.03, 2.03)].map(|(x, y)| at(&picture, x, y)), [RED, GREY, GREY]);
    }

    #[test]
    fn a_box_has_an_outline_a_line_to_its_front_and_a_caption() {
        let car = Cuboid::from([5.0, 2.0, 0.0, 4.0, 2.0, 1.0, 0.0]);
        let draw = |caption: &str| overhead(&floor(), &vec![GREY; floor().len()], &[(car, RED, caption.into())]);
        let places = [(3.0, 2.5), (7.0, 1.5), (4.0, 1.0), (6.0, 2.0), (4.0, 2.0)];
        assert_eq!(places.map(|(x, y)| at(&draw(""), x, y)), [RED, RED, RED, RED, GREY]);
        assert_ne!(draw("car 0.93"), draw(""));
        assert!(overhead(&[], &[], &[(car, RED, String::new())]).pixels().as_chunks().0.contains(&RED));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_numbers_give_a_picture_of_bounded_size(
            points in prop::collection::vec(prop::array::uniform3(prop_oneof![-9.0..9f32, prop::num::f32::ANY]), 0..30),
            cuboid in prop::array::uniform7(prop_oneof![4 => 0.1..9f32, 1 => prop::num::f32::ANY]),
            caption: String,
        ) {
            let size = overhead(&points, &[], &[(cuboid.into(), RED, caption)]).size();
            prop_assert!(size.width.max(size.height) <= 1000);
        }
    }
}
