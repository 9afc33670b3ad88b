//! RTS and LWL with a model that segments by colour.

use std::convert::Infallible;

use crate::picture::Picture;
use crate::track::Mask;
use crate::track::online::{MaskModel, MaskSettings, MaskTracker, Segmented, State, TrackError};
use crate::{Rect, Size};

const FRAME: Size = Size::new(320, 240);
const WIDTH: usize = 192;
const HEIGHT: usize = 128;
const CELLS: usize = 7 * 5;
/// The score peaks at any colour, but the mask needs a bright one.
const DIM: u8 = 100;

/// Sees the object in one colour channel, and checks that what it is taught agrees with what it sees.
#[derive(Debug, Default)]
struct ByColour {
    channel: usize,
    has_instances: bool,
    current: Vec<f32>,
    mask_slots: Vec<usize>,
    mask_steps: Vec<usize>,
    /// The cell of the object in each slot.
    centres: Vec<[f32; 2]>,
}

impl ByColour {
    fn see(&mut self, patch: &[f32]) {
        assert_eq!(patch.len(), 3 * WIDTH * HEIGHT);
        self.current = patch[self.channel..].iter().step_by(3).copied().collect();
    }

    fn centre(&self) -> Option<[f32; 2]> {
        let (rows, columns): (Vec<_>, Vec<_>) =
            (0..WIDTH * HEIGHT).filter(|&index| self.current[index] > 50.0).map(|i| (i / WIDTH, i % WIDTH)).unzip();
        (!rows.is_empty())
            .then(|| [columns, rows].map(|all| all.iter().sum::<usize>() as f32 / all.len() as f32 / 32.0))
    }
}

impl MaskModel for ByColour {
    type Error = Infallible;

    fn has_instances(&self) -> bool {
        self.has_instances
    }

    fn start_instances(&mut self, patches: &[Vec<f32>], rects: &[Rect]) -> Result<(), Infallible> {
        assert!(self.has_instances && patches.len() == 5);
        self.centres = rects.iter().map(|rect| [rect.centre().0 / 32.0, rect.centre().1 / 32.0]).collect();
        Ok(())
    }

    fn start_masks(&mut self, patch: &[f32], mask: &[f32]) -> Result<(), Infallible> {
        self.see(patch);
        self.remember_mask(0, mask)
    }

    fn look(&mut self, patch: &[f32]) -> Result<(Vec<f32>, Vec<f32>), Infallible> {
        self.see(patch);
        let mut scores = vec![0.0; if self.has_instances { CELLS } else { 0 }];
        if let Some([x, y]) = self.centre().filter(|_| self.has_instances) {
            scores[y.round() as usize * 7 + x.round() as usize] = 1.0;
        }
        Ok((scores, self.current.iter().map(|value| (value - 127.5) / 2.0).collect()))
    }

    fn remember_mask(&mut self, slot: usize, mask: &[f32]) -> Result<(), Infallible> {
        let wrong = mask.iter().zip(&self.current).filter(|(mask, seen)| (**mask > 0.5) != (**seen > 127.5)).count();
        assert!(mask.len() == WIDTH * HEIGHT && wrong < 150, "{wrong}");
        self.mask_slots.push(slot);
        Ok(())
    }

    fn learn_masks(&mut self, weights: &[f32], steps: usize) -> Result<(), Infallible> {
        assert_eq!(weights.len(), self.mask_slots.iter().max().unwrap() + 1);
        self.mask_steps.push(steps);
        Ok(())
    }

    fn remember_instance(&mut self, slot: usize) {
        self.centres.resize(self.centres.len().max(slot + 1), [0.0; 2]);
        self.centres[slot] = self.centre().unwrap();
    }

    fn learn_instances(&mut self, labels: &[f32], weights: &[f32], _: usize) -> Result<(), Infallible> {
        assert_eq!((labels.len(), weights.len()), (CELLS * self.centres.len(), self.centres.len()));
        for (label, [x, y]) in labels.chunks(CELLS).zip(&self.centres) {
            let peak = (0..CELLS).max_by(|&a, &b| label[a].total_cmp(&label[b])).unwrap();
            assert!(((peak % 7) as f32 - x).abs() < 0.6 && ((peak / 7) as f32 - y).abs() < 0.6);
        }
        Ok(())
    }
}

fn square(x: usize, y: usize, side: usize) -> Rect {
    Rect::new(x as f32, y as f32, (x + side) as f32, (y + side) as f32)
}

fn pixels(rect: Rect) -> Vec<bool> {
    Mask::filled(FRAME, rect).ids.iter().map(|&id| id == 1).collect()
}

/// Boxes, each with a channel and a brightness, the later in front.
fn scene(objects: &[(Rect, usize, u8)]) -> Picture {
    let mut frame = Picture::filled(FRAME, [0; 3]);
    for &(rect, channel, value) in objects {
        for (pixel, _) in frame.pixels_mut().chunks_mut(3).zip(pixels(rect)).filter(|(_, set)| *set) {
            pixel.fill(0);
            pixel[channel] = value;
        }
    }
    frame
}

fn red(rect: Rect) -> Picture {
    scene(&[(rect, 0, 255)])
}

fn start(has_instances: bool, rect: Rect, settings: MaskSettings) -> MaskTracker<ByColour> {
    let mut tracker = MaskTracker::new(MaskSettings { crop: Size::new(WIDTH as u32, HEIGHT as u32), ..settings });
    assert_eq!(tracker.add(ByColour { has_instances, ..ByColour::default() }, &red(rect), &pixels(rect)).unwrap(), 0);
    tracker
}

fn assert_finds(result: &Segmented, object: usize, rect: Rect) {
    let tracked = result.objects[object];
    assert!(tracked.state == State::Normal && tracked.rect.iou(&rect) > 0.8, "{tracked:?} is not {rect:?}");
    let ids = result.mask.ids.iter().zip(pixels(rect));
    let wrong = ids.filter(|&(&id, set)| (usize::from(id) == object + 1) != set).count();
    assert!((wrong as f32) < 0.2 * rect.area(), "{wrong} pixels of {rect:?}");
}

#[test]
fn an_object_is_followed_as_it_moves_grows_leaves_and_comes_back() {
    for has_instances in [true, false] {
        let mut tracker = start(has_instances, square(2, 4, 24), MaskSettings::default());
        let path = |step: usize| square(2 + 5 * step, 4 + 3 * step, 24 + step);
        let mut last = None;
        for step in 1..48 {
            let result = tracker.track(&red(path(step))).unwrap();
            assert_finds(&result, 0, path(step));
            last = Some(result.objects[0].rect);
        }
        for _ in 0..5 {
            let Segmented { mask, objects } = tracker.track(&scene(&[])).unwrap();
            assert_eq!((mask, objects[0].state, Some(objects[0].rect)), (Mask::empty(FRAME), State::Lost, last));
        }
        assert_finds(&tracker.track(&red(path(40))).unwrap(), 0, path(40));
    }
}

#[test]
fn the_instance_branch_carries_the_search_while_the_mask_fails() {
    let mut tracker = start(true, square(10, 100, 24), MaskSettings::default());
    for rect in (1..16).map(|step| square(10 + 16 * step, 100, 24)) {
        let tracked = tracker.track(&scene(&[(rect, 0, DIM)])).unwrap().objects[0];
        assert!(tracked.state == State::Uncertain && tracked.rect.iou(&rect) > 0.0, "{tracked:?}");
    }
    assert_finds(&tracker.track(&red(square(260, 100, 24))).unwrap(), 0, square(260, 100, 24));
}

#[test]
fn a_second_object_joins_later_and_passes_in_front() {
    let still = square(150, 100, 40);
    let mut tracker = start(true, still, MaskSettings::default());
    tracker.track(&red(still)).unwrap();
    let moving = |step: usize| square(50 + 10 * step, 120, 40);
    let frame = |step| scene(&[(still, 0, 255), (moving(step), 1, 255)]);
    let green = ByColour { channel: 1, has_instances: true, ..ByColour::default() };
    tracker.track(&frame(0)).unwrap();
    assert_eq!(tracker.add(green, &frame(0), &pixels(moving(0))).unwrap(), 1);
    for step in 1..20 {
        let result = tracker.track(&frame(step)).unwrap();
        assert_finds(&result, 1, moving(step));
        match step {
            10 => assert_finds(&result, 0, Rect { y2: 120.0, ..still }),
            ..6 | 15.. => assert_finds(&result, 0, still),
            _ => {}
        }
    }
}

#[test]
fn lost_frames_are_learned_from_only_early_and_never_if_strict() {
    let rect = square(100, 100, 30);
    for (strict, stored, updates) in [(false, 9, 5), (true, 7, 3)] {
        let settings = MaskSettings { strict, early_frames: 7, update_interval: 10, ..MaskSettings::default() };
        let mut tracker = start(true, rect, settings);
        for number in 2..=12 {
            tracker.track(&if [3, 4, 8].contains(&number) { scene(&[]) } else { red(rect) }).unwrap();
        }
        let model = tracker.model(0).unwrap();
        assert_eq!(model.mask_slots, (0..=stored).collect::<Vec<_>>());
        assert_eq!(model.mask_steps, [vec![20], vec![3; updates]].concat());
    }
}

#[test]
fn a_stray_speck_stretches_the_box_unless_the_largest_part_is_asked_for() {
    let rect = square(100, 100, 30);
    let frame = scene(&[(rect, 0, 255), (square(60, 80, 4), 0, 255)]);
    for (largest_component, expected) in [(false, Rect { x1: 60.0, y1: 80.0, ..rect }), (true, rect)] {
        let mut tracker = start(false, rect, MaskSettings { largest_component, ..MaskSettings::default() });
        let found = tracker.track(&frame).unwrap().objects[0].rect;
        assert!(found.iou(&expected) > 0.85, "{found:?}");
    }
}

#[test]
fn what_cannot_be_segmented_is_named() {
    let (frame, small) = (scene(&[]), Picture::filled(Size::new(8, 6), [0; 3]));
    let mut tracker = start(true, square(100, 100, 30), MaskSettings::default());
    assert!(matches!(tracker.add(ByColour::default(), &frame, &[false; 320 * 240]), Err(TrackError::EmptyMask)));
    assert!(matches!(tracker.add(ByColour::default(), &frame, &[true; 48]), Err(TrackError::MaskSize { .. })));
    assert!(matches!(tracker.add(ByColour::default(), &small, &[true; 48]), Err(TrackError::FrameSize { .. })));
    let error = tracker.track(&small).unwrap_err().to_string();
    assert!(error.contains("8x6") && error.contains("320x240"), "{error}");
    assert_eq!(tracker.track(&frame).unwrap().objects.len(), 1);
    assert!(
        MaskSettings { crop: Size::new(48, 64), ..MaskSettings::default() }.validate().unwrap_err().starts_with("crop")
    );
}
