use tempfile::TempDir;

use super::*;
use crate::picture::Picture;
use crate::random::keyed;
use crate::synthetic::write_videos;
use crate::track::{Dataset, Mask, Options};

const SIZE: Size = Size::new(96, 64);

/// A white box that crosses a black frame and leaves for a while, as the second of two objects.
fn white_box() -> (TempDir, Dataset) {
    let folder = tempfile::tempdir().unwrap();
    ["frames", "masks"].iter().for_each(|name| std::fs::create_dir(folder.path().join(name)).unwrap());
    for frame in 0..24 {
        let (size, left) =
            (Size::new(120, 80), if (8..14).contains(&frame) { 500.0 } else { 5.0 + 3.0 * frame as f32 });
        let mut mask = Mask::filled(size, Rect::new(left, 20.0, left + 24.0, 36.0));
        let picture = Picture::new(size, mask.ids.iter().flat_map(|&id| [255 * id; 3]).collect()).unwrap();
        mask.ids.iter_mut().for_each(|id| *id *= 2);
        picture.save(folder.path().join(format!("frames/{frame}.png"))).unwrap();
        mask.save(folder.path().join(format!("masks/{frame}.png"))).unwrap();
    }
    let dataset = Dataset::open(folder.path(), &Options::default()).unwrap();
    (folder, dataset)
}

#[test]
fn pixels_mask_and_box_agree() {
    let (_folder, dataset) = white_box();
    let upright = Sampling { rotate: 0.0, colour: 1.0, ..Sampling::rts() };
    for (sampling, least_iou) in [(Sampling::dimp(), 0.4), (upright, 0.4), (Sampling::rts(), 0.2)] {
        let mut ious = Vec::new();
        for seed in 0..30 {
            let sample = sampling.sample(&dataset.sequences()[0], SIZE, true, &mut keyed(&[seed])).unwrap().unwrap();
            assert_eq!(sample.crops.len(), sampling.frames());
            for Crop { pixels, rect, mask } in sample.crops {
                let seen = rect.clipped(96.0, 64.0);
                assert!(seen.width() >= 1.0 && seen.height() >= 1.0);
                assert!(pixels.chunks(3).zip(&mask).all(|(pixel, &id)| if id == 1 {
                    pixel[1] > 25
                } else {
                    pixel[1] < 215
                }));
                ious.extend(Mask { size: SIZE, ids: mask }.tight_box(1).map(|tight| tight.iou(&seen)));
            }
        }
        ious.sort_by(f32::total_cmp);
        assert!(ious[ious.len() / 20] > least_iou && ious[ious.len() / 2] > 0.88, "{ious:?}");
    }
}

#[test]
fn without_jitter_the_target_is_centred_at_a_fifth_of_the_crop() {
    let (_folder, dataset) = white_box();
    let still = Sampling { centre_jitter: [[0.0; 2]; 2], scale_jitter: [0.0; 2], brightness: 0.0, ..Sampling::dimp() };
    let sample = still.sample(&dataset.sequences()[0], Size::new(98, 98), false, &mut keyed(&[0])).unwrap().unwrap();
    for crop in sample.crops {
        assert!(crop.mask.is_empty() && crop.rect.iou(&Rect::from_centre(49.0, 49.0, 24.0, 16.0)) > 0.999);
        assert_eq!(crop.pixels.iter().map(|&value| usize::from(value)).sum::<usize>(), 24 * 16 * 3 * 255);
    }
}

#[test]
fn invented_targets_differ_and_depend_on_the_seed_alone() {
    for masks in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        write_videos(folder.path(), 0, 1, 2, masks, false).unwrap();
        let dataset = Dataset::open(folder.path(), &Options::default()).unwrap();
        let (sequence, sampling) = (&dataset.sequences()[0], Sampling { random_targets: 1.0, ..Sampling::rts() });
        assert!(sequence.is_trainable(&sampling) && !sequence.is_trainable(&Sampling::rts()));
        let sample = |seed| sampling.sample(sequence, SIZE, masks, &mut keyed(&[seed])).unwrap().unwrap();
        assert!(sample(1) == sample(1) && sample(1) != sample(2));
        assert_eq!(sample(3).crops[0].mask.contains(&1), masks);
        assert_eq!(Sampling::rts().sample(sequence, SIZE, masks, &mut keyed(&[0])).unwrap(), None);
    }
}

#[test]
fn a_mask_of_another_size_is_named() {
    let (folder, dataset) = white_box();
    for frame in 0..24 {
        let mask = Mask { size: Size::new(9, 9), ids: vec![2; 81] };
        mask.save(folder.path().join(format!("masks/{frame}.png"))).unwrap();
    }
    let error = Sampling::rts().sample(&dataset.sequences()[0], SIZE, true, &mut keyed(&[0])).unwrap_err().to_string();
    assert!(error.contains(".png: the mask is 9x9, but its frame is 120x80"), "{error}");
}

#[test]
fn proposals_overlap_their_target_by_what_they_say() {
    for rect in [Rect::new(10.5, 20.0, 70.0, 50.0), Rect::new(3.3, 3.3, 4.3, 200.0), Rect::new(0.4, 0.4, 0.6, 0.6)] {
        let found = proposals(rect, 200, &mut keyed(&[0]));
        assert!(found.len() == 200 && found.iter().all(|(other, iou)| *iou > 0.1 && *iou == other.iou(&rect)));
    }
}

#[test]
fn settings_out_of_range_are_named() {
    assert_eq!((Sampling::dimp().validate(), Sampling::rts().validate()), (Ok(()), Ok(())));
    assert!(Sampling { search: f32::NAN, ..Sampling::dimp() }.validate().unwrap_err().starts_with("search"));
    assert!(Sampling { test_frames: 0, ..Sampling::dimp() }.validate().unwrap_err().starts_with("test_frames"));
}
