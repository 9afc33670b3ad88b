//! Short videos.

use std::fs;
use std::path::Path;

use surefoot_data::synthetic::write_videos;
use tempfile::TempDir;

use super::datasets::Samples;

/// Draws videos with masks whose five frames are links to one file, which has the video's name and stands for it.
#[cfg(unix)]
pub fn stills(folder: &Path, train: usize, val: usize) -> Samples {
    let drawn = TempDir::with_prefix("surefoot-test-").unwrap();
    write_videos(drawn.path(), 0, train + val, 2, true, false).unwrap();
    let write = |split: &str, numbers: std::ops::Range<usize>| {
        let write = |number: usize| {
            let (name, first) = (format!("video_{number:03}"), format!("480p/train-{:03}/00000", number + 1));
            let [frames, masks, store] =
                [format!("{split}/frames/{name}"), format!("{split}/masks/{name}"), ".store".into()]
                    .map(|part| folder.join(part));
            [&frames, &masks, &store].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
            fs::copy(drawn.path().join(format!("JPEGImages/{first}.jpg")), store.join(&name)).unwrap();
            for frame in 0..5 {
                std::os::unix::fs::symlink(
                    Path::new("../../../.store").join(&name),
                    frames.join(format!("{frame}.jpg")),
                )
                .unwrap();
                fs::copy(drawn.path().join(format!("Annotations/{first}.png")), masks.join(format!("{frame}.png")))
                    .unwrap();
            }
            store.join(name)
        };
        numbers.map(write).collect()
    };
    Samples { train: write("train", 0..train), val: write("val", train..train + val) }
}
