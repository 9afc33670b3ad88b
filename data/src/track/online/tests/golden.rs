//! DiMP's decisions against those of the original, with a model that replays the original's answers.

use std::convert::Infallible;

use crate::picture::Picture;
use crate::track::online::{DimpModel, DimpSettings, DimpTracker, State};
use crate::{Rect, Size};

const GOLDEN: &[u8] = include_bytes!("../../../../tests/goldens/dimp18_track_synthetic.safetensors");

fn golden(name: &str) -> Vec<f32> {
    let (length, rest) = GOLDEN.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let entry = &serde_json::from_slice::<serde_json::Value>(header).unwrap()[name];
    let [start, end] = [0, 1].map(|index| entry["data_offsets"][index].as_u64().unwrap() as usize);
    let number =
        |&bytes| if entry["dtype"] == "I32" { i32::from_le_bytes(bytes) as f32 } else { f32::from_le_bytes(bytes) };
    data[start..end].as_chunks().0.iter().map(number).collect()
}

fn assert_matches(name: &str, found: impl IntoIterator<Item = f32>, tolerance: f32) {
    let (found, expected) = (found.into_iter().collect::<Vec<_>>(), golden(name));
    assert_eq!(found.len(), expected.len(), "{name}");
    let errors = found.iter().zip(&expected).map(|(found, expected)| (found - expected).abs());
    let (index, error) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!(error <= tolerance, "{name}[{index}] is {}, not {}", found[index], expected[index]);
}

/// The value from -1 to 1 that the goldens' inputs have at this index.
fn signal(name: &str, index: i32) -> f64 {
    let seed = name.bytes().fold(0x811C_9DC5_u32, |seed, byte| (seed ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let x = seed.wrapping_add(index as u32);
    let x = (x ^ x >> 16).wrapping_mul(0x85EB_CA6B);
    let x = (x ^ x >> 13).wrapping_mul(0xC2B2_AE35);
    f64::from((x ^ x >> 16) >> 8) / f64::from(1 << 23) - 1.0
}

fn frame(number: i32) -> Picture {
    let (left, top) = (100 + 40 * (number - 1), 250 - 25 * (number - 1));
    let value = |x: i32, y: i32, channel: i32| {
        let target = |left: i32| {
            let is_inside = (left..left + 112).contains(&x) && (top..top + 144).contains(&y);
            let index = ((y - top) / 16 * 7 + (x - left) / 16) * 3 + channel;
            is_inside.then(|| (128.0 + 128.0 * signal("target", index)) as u8)
        };
        let object = match number {
            3 => target(left).or(target(left + 140).map(|value| value / 2 + 64)),
            5 => None,
            7 => target(left).or(target(left - 140)),
            _ => target(left),
        };
        object.unwrap_or_else(|| (128.0 + 16.0 * signal("background", (y / 16 * 40 + x / 16) * 3 + channel)) as u8)
    };
    let pixels = (0..480 * 640 * 3).map(|index| value(index / 3 % 640, index / 3 / 640, index % 3));
    Picture::new(Size::new(640, 480), pixels.collect()).unwrap()
}

/// Every 251st value of the patches, with channels before rows.
fn thinned(patches: &[Vec<f32>]) -> impl Iterator<Item = f32> {
    patches.iter().flat_map(|patch| (0..3).flat_map(|channel| patch[channel..].iter().step_by(3))).step_by(251).copied()
}

fn xywh(rect: &Rect) -> [f32; 4] {
    [rect.x1, rect.y1, rect.width(), rect.height()]
}

#[derive(Default)]
struct Replay {
    first_patches: Vec<Vec<f32>>,
    first_rects: Vec<Rect>,
    patches: Vec<Vec<f32>>,
    refined: Vec<[f32; 4]>,
    slots: Vec<usize>,
    lessons: Vec<(usize, usize)>,
}

impl DimpModel for Replay {
    type Error = Infallible;

    fn start(&mut self, patches: &[Vec<f32>], rects: &[Rect], _: &[Vec<f32>]) -> Result<(), Infallible> {
        (self.first_patches, self.first_rects) = (patches.to_vec(), rects.to_vec());
        Ok(())
    }

    fn channels(&self) -> usize {
        256
    }

    fn scores(&mut self, patch: &[f32]) -> Result<Vec<f32>, Infallible> {
        self.patches.push(patch.to_vec());
        Ok(golden("scores")[(self.patches.len() - 1) * 361..][..361].to_vec())
    }

    /// A gradient that leads to the original's refined box in one step.
    fn overlaps(&mut self, boxes: &[[f32; 4]]) -> Result<Vec<(f32, [f32; 4])>, Infallible> {
        let (start, end) = (boxes[0], &golden("refine_end")[self.refined.len() / 5 * 4..]);
        self.refined.push(start);
        Ok(vec![(1.0, std::array::from_fn(|index| (end[index] - start[index]) / start[2 + index % 2]))])
    }

    fn remember(&mut self, slot: usize) {
        self.slots.push(slot);
    }

    fn learn(&mut self, rects: &[Rect], weights: &[f32], steps: usize) -> Result<(), Infallible> {
        assert_eq!(rects.len(), weights.len());
        self.lessons.push((rects.len(), steps));
        Ok(())
    }
}

#[test]
fn dimp_decides_as_the_original_does() {
    let frames: Vec<Picture> = (1..=8).map(frame).collect();
    let sum = |frame: &Picture, channel: usize| {
        frame.pixels()[channel..].iter().step_by(3).map(|&v| i32::from(v)).sum::<i32>()
    };
    assert_matches(
        "pixel_sums",
        frames.iter().flat_map(|frame| [0, 1, 2].map(|channel| sum(frame, channel) as f32)),
        0.0,
    );

    let (settings, first) = (DimpSettings::default().without_randomness(), Rect::new(100.0, 250.0, 212.0, 394.0));
    let mut tracker = DimpTracker::start(Replay::default(), settings, &frames[0], first, 0).unwrap();
    let steps =
        frames[1..].iter().map(|frame| (tracker.search_region(), tracker.track(frame).unwrap(), tracker.scale()));
    let steps: Vec<_> = steps.collect();
    let model = tracker.model();
    let flag =
        |state| [State::Normal, State::HardNegative, State::Uncertain, State::Lost].iter().position(|&s| s == state);

    assert_matches("init.boxes", model.first_rects.iter().flat_map(xywh), 1e-3);
    assert_matches("patch_rect", steps.iter().flat_map(|(rect, ..)| [rect.x1, rect.y1, rect.x2, rect.y2]), 0.0);
    assert_matches("patches", thinned(&model.patches), 0.02);
    assert_matches("flags", steps.iter().map(|step| flag(step.1.state).unwrap() as f32), 0.0);
    assert_matches("refine_start", model.refined.iter().step_by(5).flatten().copied(), 1e-3);
    assert_matches("boxes", steps.iter().flat_map(|step| xywh(&step.1.rect)), 1e-3);
    assert_matches("scale", steps.iter().map(|step| step.2), 1e-5);
    assert_matches("final.memory_weights", tracker.memory_weights().iter().copied().chain([0.0; 31]), 1e-6);
    assert_eq!(model.slots, [13, 14, 15, 16, 17, 18]);
    assert_eq!(model.lessons, [(13, 10), (18, 1)]);
    assert_matches("init.patches", thinned(&model.first_patches), 0.02);
}
