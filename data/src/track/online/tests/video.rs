//! Reading and writing frames.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Size;
use crate::picture::Picture;
use crate::track::online::{Frames, VideoWriter};

const ODD: Size = Size::new(33, 21);

fn grey(value: u8) -> Picture {
    Picture::filled(ODD, [value; 3])
}

fn refusal(path: impl AsRef<Path>) -> String {
    Frames::open(path).unwrap_err().to_string()
}

#[test]
fn a_folder_is_read_in_the_order_of_its_numbers() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("Color");
    fs::create_dir(&folder).unwrap();
    for (name, value) in [("f10.png", 3), ("F2.PNG", 2), ("f001.png", 1), ("preview.png", 9), ("../cover1.png", 9)] {
        grey(value).save(folder.join(name)).unwrap();
    }
    ["._f1.png", "notes.txt", "f11.png"].iter().for_each(|name| fs::write(folder.join(name), "text").unwrap());

    let mut frames = Frames::open(root.path()).unwrap();
    assert_eq!((frames.len(), frames.name(1)), (Some(4), "F2".into()));
    (1..=3).for_each(|value| assert_eq!(frames.next().unwrap().unwrap(), grey(value)));
    assert!(frames.next().unwrap().unwrap_err().to_string().contains("f11.png"));
    assert!(frames.next().is_none());

    grey(0).save(folder.join("f10.jpg")).unwrap();
    assert!(refusal(&folder).contains("f10.jpg and f10.png"));
    assert!(refusal(folder.join("f10.jpg")).contains("single image"));
    assert!(refusal(folder.join("absent.mp4")).contains("cannot be read"));
    assert!(refusal(tempfile::tempdir().unwrap()).contains("has no image"));
}

fn write(path: &Path, count: u8) {
    let mut writer = VideoWriter::create(path, ODD, 29.97).unwrap();
    (0..count).for_each(|index| writer.write(&grey(4 * index)).unwrap());
    assert!(writer.write(&Picture::filled(Size::new(2, 2), [0; 3])).is_err());
    writer.finish().unwrap();
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_video_gives_each_frame_once_whatever_its_name_and_timing() {
    let root = tempfile::tempdir().unwrap();
    let (steady, uneven) = (root.path().join("-concat:a %d.mp4"), root.path().join("uneven.mkv"));
    write(&steady, 50);
    let mut retime = Command::new("ffmpeg");
    retime.args(["-loglevel", "error", "-i"]).arg(&steady).args(["-vf", "setpts=(N+N*N/9)/25/TB"]).arg(&uneven);
    assert!(retime.status().unwrap().success());
    for path in [&steady, &uneven] {
        let mut frames = Frames::open(path).unwrap();
        let pictures: Vec<Picture> = frames.by_ref().map(Result::unwrap).collect();
        assert_eq!((pictures.len(), pictures[0].size()), (50, Size::new(34, 22)));
        assert!(pictures.iter().zip(0..).all(|(picture, index)| picture.row(4)[4][1].abs_diff(4 * index) <= 4));
        assert_eq!((frames.len(), frames.name(7), frames.damage()), (None, "00007".into(), None));
    }
    assert!(Frames::open(&steady).unwrap().next().is_some());
}

#[test]
#[ignore = "needs ffmpeg"]
fn damage_is_reported_and_an_unfinished_video_leaves_nothing() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("a.mp4");
    VideoWriter::create(&path, ODD, 25.0).unwrap().write(&grey(0)).unwrap();
    assert!(VideoWriter::create(root.path().join("absent/a.mp4"), ODD, 25.0).is_err());
    assert_eq!(fs::read_dir(&root).unwrap().count(), 0);

    write(&path, 50);
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 200]).unwrap();
    let mut frames = Frames::open(&path).unwrap();
    assert!(frames.any(|frame| frame.is_err()) || frames.damage().is_some());

    fs::write(&path, "text").unwrap();
    assert!(refusal(&path).contains("ffmpeg cannot decode it"));
}
