use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::random::keyed;

const NOTHING: Augmentation =
    Augmentation { mixup: 0.0, distort: 0.0, expand: 0.0, expand_max: 4.0, crop: 0.0, crop_min_scale: 0.3, flip: 0.0 };

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// A black picture with one box, painted in `colour`.
fn painted(size: Size, [x1, y1, x2, y2]: [usize; 4], colour: [u8; 3], class: u32) -> Scene {
    let mut picture = Picture::filled(size, [0; 3]);
    (y1..y2).for_each(|y| picture.row_mut(y)[x1..x2].fill(colour));
    let rect = Rect::new(x1 as f32, y1 as f32, x2 as f32, y2 as f32);
    Scene { picture, boxes: vec![WeightedBox { rect, class, weight: 1.0 }] }
}

fn any_painted(colour: [u8; 3], class: u32) -> impl Strategy<Value = Scene> {
    let axis = || (0..60usize, 40..90usize, 0..60usize);
    (axis(), axis()).prop_map(move |((left, width, right), (top, height, bottom))| {
        let size = Size::new((left + width + right) as u32, (top + height + bottom) as u32);
        painted(size, [left, top, left + width, top + height], colour, class)
    })
}

/// Noise, from one pixel up, with boxes that may be reversed, outside or not finite.
fn any_scene() -> impl Strategy<Value = Scene> {
    let side = || prop_oneof![1..3u32, 1..50u32];
    let edge = prop_oneof![9 => -5.0..50f32, 1 => select(&[f32::NAN, f32::INFINITY, f32::MIN])];
    let boxes = prop::collection::vec(prop::array::uniform4(edge), 0..12);
    (side(), side(), boxes).prop_map(|(width, height, boxes)| {
        let mut picture = Picture::filled(Size::new(width, height), [0; 3]);
        keyed(&[width.into()]).fill(picture.pixels_mut());
        let label = |[x1, y1, x2, y2]: [f32; 4]| WeightedBox { rect: Rect::new(x1, y1, x2, y2), class: 0, weight: 1.0 };
        Scene { picture, boxes: boxes.into_iter().map(label).collect() }
    })
}

/// The box around the pixels that pass `test`.
fn extent(picture: &Picture, test: impl Fn([u8; 3]) -> bool) -> Rect {
    let mut rect = Rect::new(f32::MAX, f32::MAX, 0.0, 0.0);
    for y in 0..picture.size().height as usize {
        for (x, _) in picture.row(y).iter().enumerate().filter(|(_, pixel)| test(**pixel)) {
            let (x, y) = (x as f32, y as f32);
            rect = Rect::new(rect.x1.min(x), rect.y1.min(y), rect.x2.max(x + 1.0), rect.y2.max(y + 1.0));
        }
    }
    rect
}

fn distance(a: Rect, b: Rect) -> f32 {
    [a.x1 - b.x1, a.y1 - b.y1, a.x2 - b.x2, a.y2 - b.y2].into_iter().map(f32::abs).fold(0.0, f32::max)
}

#[test]
fn validation_names_the_setting() {
    assert_eq!(Augmentation::default().validate(), Ok(()));
    for (name, settings) in [
        ("mixup ", Augmentation { mixup: 1.5, ..NOTHING }),
        ("flip ", Augmentation { flip: f64::NAN, ..NOTHING }),
        ("expand_max ", Augmentation { expand_max: 0.5, ..NOTHING }),
        ("crop_min_scale ", Augmentation { crop_min_scale: 0.0, ..NOTHING }),
    ] {
        assert!(settings.validate().unwrap_err().starts_with(name));
    }
}

#[test]
fn with_every_step_off_a_scene_is_only_resized() {
    let (scene, size) = (painted(Size::new(40, 20), [4, 2, 12, 10], [200, 90, 10], 3), Size::new(20, 40));
    let result = NOTHING.apply(scene.clone(), None, size, Filter::Bicubic, &mut keyed(&[0]));
    assert_eq!(result.picture, scene.picture.resized(size, Filter::Bicubic));
    assert_eq!(result.boxes, [WeightedBox { rect: Rect::new(2.0, 4.0, 6.0, 20.0), class: 3, weight: 1.0 }]);
}

#[test]
fn a_flip_mirrors_pixels_and_boxes() {
    let (size, flip) = (Size::new(9, 4), Augmentation { flip: 1.0, ..NOTHING });
    let result = flip.apply(painted(size, [1, 0, 3, 2], [1, 2, 3], 0), None, size, Filter::Area, &mut keyed(&[0]));
    assert_eq!(result, painted(size, [6, 0, 8, 2], [1, 2, 3], 0));
}

#[test]
fn mixup_blends_at_the_top_left_of_a_black_canvas() {
    let wide = painted(Size::new(4, 2), [0, 0, 4, 2], [200, 0, 0], 0);
    let tall = painted(Size::new(2, 4), [0, 0, 2, 4], [0, 0, 200], 1);
    let Scene { picture, boxes } = NOTHING.apply(wide, Some(tall), Size::new(4, 4), Filter::Area, &mut keyed(&[0]));
    assert_eq!(boxes[0].weight + boxes[1].weight, 1.0);
    let [red, blue] = [0, 1].map(|index| (200.0 * boxes[index].weight).round() as u8);
    assert_eq!(picture.row(1), [[red, 0, blue], [red, 0, blue], [red, 0, 0], [red, 0, 0]]);
    assert_eq!(picture.row(2), [[0, 0, blue], [0, 0, blue], [0; 3], [0; 3]]);
}

#[test]
fn distortion_changes_the_picture_but_not_the_fill() {
    let settings = Augmentation { distort: 1.0, expand: 1.0, ..NOTHING };
    for (seed, side) in (0..20).zip([4, 200].into_iter().cycle()) {
        let scene = painted(Size::new(side as u32, side as u32), [0, 0, side, side], [20, 200, 60], 0);
        let result = settings.apply(scene, None, Size::new(64, 64), Filter::Bilinear, &mut keyed(&[seed]));
        assert_eq!(extent(&result.picture, |pixel| pixel != FILL), result.boxes[0].rect);
        assert_eq!(extent(&result.picture, |pixel| pixel == [20, 200, 60]).area(), 0.0);
    }
}

/// Allocated, the largest of these canvases would take 12 GB.
#[test]
fn expansion_never_allocates_its_canvas() {
    let settings = Augmentation { expand: 1.0, expand_max: 32.0, ..NOTHING };
    let scene = painted(Size::new(2000, 2000), [0, 0, 2000, 2000], [255; 3], 0);
    for seed in 0..8 {
        let result = settings.apply(scene.clone(), None, Size::new(64, 64), Filter::Nearest, &mut keyed(&[seed]));
        assert_eq!(extent(&result.picture, |pixel| pixel == [255; 3]), result.boxes[0].rect);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn boxes_follow_their_pixels(scene in any_painted([255, 0, 0], 0), filter in select(&Filter::ALL), seed: u64) {
        let settings = Augmentation { distort: 0.0, ..Default::default() };
        let result = settings.apply(scene, None, Size::new(128, 96), filter, &mut keyed(&[seed]));
        let (found, labelled) = (extent(&result.picture, |[red, ..]| red > 127), result.boxes[0].rect);
        prop_assert!(distance(found, labelled) <= 1.0, "{found:?} is not {labelled:?}");
    }

    #[test]
    fn boxes_follow_their_pixels_through_distortion(scene in any_painted([255; 3], 0), seed: u64) {
        let settings = Augmentation::default();
        let result = settings.apply(scene, None, Size::new(96, 128), Filter::Nearest, &mut keyed(&[seed]));
        let (x, y) = result.boxes[0].rect.centre();
        let paint = result.picture.row(y as usize)[x as usize];
        prop_assert!(distance(extent(&result.picture, |pixel| pixel == paint), result.boxes[0].rect) <= 0.51);
    }

    #[test]
    fn mixed_boxes_follow_their_pixels_and_weigh_what_they_show(
        scene in any_painted([255, 0, 0], 0),
        partner in any_painted([0, 255, 0], 1),
        seed: u64,
    ) {
        let settings = Augmentation { distort: 0.0, ..Default::default() };
        let result = settings.apply(scene, Some(partner), Size::new(128, 96), Filter::Nearest, &mut keyed(&[seed]));
        prop_assert!(!result.boxes.is_empty());
        for WeightedBox { rect, class, weight } in result.boxes {
            let shade = (255.0 * weight).round() as u8;
            let found = extent(&result.picture, |pixel| pixel != FILL && pixel[class as usize] == shade);
            prop_assert!(distance(found, rect) <= 0.51, "{found:?} is not {rect:?}");
        }
    }

    #[test]
    fn any_scene_gives_a_repeatable_result_with_sound_boxes(
        scene in any_scene(),
        partner in prop::option::of(any_scene()),
        (width, height) in (1..40u32, 1..40u32),
        filter in select(&Filter::ALL),
        seed: u64,
    ) {
        let size = Size::new(width, height);
        let run = |settings: Augmentation| {
            settings.apply(scene.clone(), partner.clone(), size, filter, &mut keyed(&[seed]))
        };
        let result = run(Augmentation::default());
        prop_assert_eq!(&result, &run(Augmentation::default()));
        prop_assert_eq!(result.picture.size(), size);
        prop_assert_eq!(result.boxes.is_empty(), run(NOTHING).boxes.is_empty());
        for WeightedBox { rect, weight, .. } in result.boxes {
            prop_assert!(rect.area() > 0.0 && rect == rect.clipped(width as f32, height as f32), "{rect:?}");
            prop_assert!(weight > 0.0 && weight <= 1.0);
        }
    }
}
