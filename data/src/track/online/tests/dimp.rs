//! The parts of DiMP that the goldens do not reach.

use std::convert::Infallible;

use proptest::prelude::*;

use crate::picture::Picture;
use crate::track::online::{DimpModel, DimpSettings, DimpTracker, State, TrackError};
use crate::{Rect, Size};

const FRAME: Size = Size::new(320, 240);
const FIRST: Rect = Rect::new(140.0, 100.0, 180.0, 140.0);

/// Gives the same answers for every frame.
#[derive(Clone, Debug, Default, PartialEq)]
struct Fixed {
    /// Column, row and score.
    peaks: Vec<(usize, usize, f32)>,
    gradient: [f32; 4],
    cells: usize,
    rects: Vec<Rect>,
    dropped: Vec<Vec<f32>>,
    slots: Vec<usize>,
    steps: Vec<usize>,
}

impl DimpModel for Fixed {
    type Error = Infallible;

    fn start(&mut self, patches: &[Vec<f32>], rects: &[Rect], dropped: &[Vec<f32>]) -> Result<(), Infallible> {
        assert_eq!(patches.len() + dropped.len(), rects.len());
        assert!(patches.iter().all(|patch| patch.len() == 3 * (16 * (self.cells - 1)).pow(2)));
        (self.rects, self.dropped) = (rects.to_vec(), dropped.to_vec());
        Ok(())
    }

    fn channels(&self) -> usize {
        64
    }

    fn scores(&mut self, _: &[f32]) -> Result<Vec<f32>, Infallible> {
        let mut scores = vec![0.0; self.cells.pow(2)];
        self.peaks.iter().for_each(|&(column, row, score)| scores[row * self.cells + column] = score);
        Ok(scores)
    }

    fn overlaps(&mut self, boxes: &[[f32; 4]]) -> Result<Vec<(f32, [f32; 4])>, Infallible> {
        Ok(vec![(0.0, self.gradient); boxes.len()])
    }

    fn remember(&mut self, slot: usize) {
        self.slots.push(slot);
    }

    fn learn(&mut self, _: &[Rect], _: &[f32], steps: usize) -> Result<(), Infallible> {
        self.steps.push(steps);
        Ok(())
    }
}

/// A model for patches of 160 pixels.
fn model(peaks: &[(usize, usize, f32)], gradient: [f32; 4]) -> Fixed {
    Fixed { peaks: peaks.to_vec(), gradient, cells: 11, ..Fixed::default() }
}

fn frame() -> Picture {
    Picture::filled(FRAME, [90; 3])
}

fn start(model: Fixed, rect: Rect, seed: Option<u64>) -> Result<DimpTracker<Fixed>, TrackError<Infallible>> {
    let side = 16 * (model.cells as u32 - 1);
    let settings = DimpSettings { crop: Size::new(side, side), ..DimpSettings::default() };
    let settings = if seed.is_some() { settings } else { settings.without_randomness() };
    DimpTracker::start(model, settings, &frame(), rect, seed.unwrap_or(0))
}

#[test]
fn of_two_like_peaks_the_only_near_one_is_taken() {
    let outcome = |peaks: &[_]| {
        let tracked = start(model(peaks, [0.0; 4]), FIRST, None).unwrap().track(&frame()).unwrap();
        (tracked.state, ((tracked.rect.x1 - FIRST.x1) / 20.0).round())
    };
    assert_eq!(outcome(&[(0, 5, 1.0), (6, 5, 0.9)]), (State::HardNegative, 1.0));
    assert_eq!(outcome(&[(0, 5, 0.9), (6, 5, 1.0)]), (State::HardNegative, 1.0));
    assert_eq!(outcome(&[(2, 5, 1.0), (8, 5, 0.9)]), (State::Uncertain, -3.0));
    assert_eq!(outcome(&[(0, 5, 1.0), (6, 5, 0.6)]), (State::HardNegative, -5.0));
    assert_eq!(outcome(&[(5, 5, 1.0), (6, 5, 0.9)]), (State::Normal, 0.0));
    assert_eq!(outcome(&[(0, 5, 0.2)]), (State::Lost, 0.0));
}

#[test]
fn a_seed_fixes_the_track_and_the_filter_is_updated_every_20_frames() {
    let run = |seed| {
        let mut tracker = start(model(&[(5, 5, 1.0)], [0.0; 4]), FIRST, Some(seed)).unwrap();
        let track: Vec<_> = (0..40).map(|_| tracker.track(&frame()).unwrap()).collect();
        (track, tracker.model().clone())
    };
    let (first, other) = (run(1), run(2));
    assert_eq!(first, run(1));
    assert!(first.0 != other.0 && first.1.rects != other.1.rects && first.1.dropped != other.1.dropped);
    assert_eq!(first.1.steps, [10, 2, 2]);
    assert_eq!(first.1.slots, (15..50).chain(15..20).collect::<Vec<_>>());
    assert!(first.1.dropped.concat().iter().all(|factor| [0.0, 1.25].contains(factor)));
}

#[test]
fn a_thin_box_is_refined_and_an_implausible_one_keeps_the_classifiers_position() {
    let thin = Rect::new(100.0, 100.0, 200.0, 110.0);
    let tracked = start(model(&[(5, 5, 1.0)], [0.0, 0.0, 0.01, 0.0]), thin, None).unwrap().track(&frame()).unwrap();
    assert!((tracked.rect.width() - 105.1).abs() < 0.1, "{tracked:?}");
    for gradient in [[0.0, 0.0, 1.0, 0.0], [f32::NAN; 4]] {
        let tracked = start(model(&[(7, 5, 1.0)], gradient), FIRST, None).unwrap().track(&frame()).unwrap();
        assert!(tracked.rect.iou(&FIRST.translated(40.0, 0.0)) > 0.95, "{tracked:?}");
    }
}

#[test]
fn the_scale_stays_between_a_small_box_and_the_frame() {
    for (growth, side) in [(-0.1, 10.0), (0.1, 240.0)] {
        let mut tracker = start(model(&[(5, 5, 1.0)], [0.0, 0.0, growth, growth]), FIRST, None).unwrap();
        (0..20).for_each(|_| assert!(tracker.track(&frame()).unwrap().rect.area() > 0.0));
        assert!((tracker.scale() - 5.0 * side / 160.0).abs() < 1e-4, "{}", tracker.scale());
    }
}

#[test]
fn what_cannot_be_tracked_is_named() {
    let boxes = [
        (Rect::new(f32::NAN, 0.0, 9.0, 9.0), "finite"),
        (Rect::new(-1.0, -1.0, -2.0, -2.0), "less than a pixel"),
        (Rect::new(320.0, 0.0, 340.0, 9.0), "outside"),
        (Rect::new(0.0, 0.0, 1e30, 9.0), "many times"),
    ];
    for (rect, cause) in boxes {
        let error = start(model(&[], [0.0; 4]), rect, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let mut tracker = start(model(&[(0, 0, f32::NAN)], [0.0; 4]), FIRST, None).unwrap();
    let error = tracker.track(&Picture::filled(Size::new(8, 6), [0; 3])).unwrap_err().to_string();
    assert!(error.contains("8x6") && error.contains("320x240"), "{error}");
    assert!(matches!(tracker.track(&frame()), Err(TrackError::NotFinite(_))));
    assert!(DimpSettings { memory: 15, ..DimpSettings::default() }.validate().unwrap_err().starts_with("memory"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn any_box_and_any_answer_give_a_finite_track(
        (x, y) in (-0.5_f32..319.0, -0.5_f32..239.0),
        (width, height) in (0.0_f32..7.5, 0.0_f32..7.5),
        peak in (0_usize..3, 0_usize..3),
        gradient in prop::array::uniform4(-2.0_f32..2.0),
        seed: u64,
    ) {
        let model = Fixed { cells: 3, ..model(&[(peak.0, peak.1, 1.0)], gradient) };
        let mut tracker = start(model, Rect::new(x, y, x + width.exp(), y + height.exp()), Some(seed)).unwrap();
        for _ in 0..8 {
            let rect = tracker.track(&frame()).unwrap().rect;
            prop_assert!(rect.is_finite() && rect.area() > 0.0, "{:?}", rect);
        }
    }
}
