use serde_json::{Value, json};
use surefoot_data::lidar::{Detection, Layout, write_once};

use super::*;

const BOX: [f32; 7] = [5.0, 1.0, -1.0, 4.0, 2.0, 1.5, 0.5];

fn once(sequences: usize, frames: u64) -> Folder {
    let folder = Folder::new();
    for sequence in 0..sequences {
        let frame = |place: u64| {
            let id = (1_616_100_800_000 + place * 500).to_string();
            folder.write(
                &format!("data/{sequence:06}/lidar_roof/{id}.bin"),
                bytes(&[[5.0, 1.0, -1.0, 0.2], [-20.0, 9.0, -1.5, 0.1]]),
            );
            let mut frame = json!({"frame_id": id, "pose": [0, 0, 0, 1, 0, 0, 0]});
            if place.is_multiple_of(2) {
                frame["annos"] = json!({"names": ["Truck"], "boxes_3d": [BOX], "boxes_2d": {}});
            }
            frame
        };
        let document = json!({"meta_info": {}, "calib": {}, "frames": (0..frames).map(frame).collect::<Vec<_>>()});
        folder.write(&format!("data/{sequence:06}/{sequence:06}.json"), document.to_string());
    }
    folder
}

#[test]
fn labelled_splits_skip_frames_without_annotations() {
    let folder = once(3, 4);
    let dataset = open(folder.write("ImageSets/train.txt", "000000\n000002").write("ImageSets/val.txt", "000001"));
    let train = dataset.labelled("train").unwrap();
    assert_eq!((dataset.layout, train.len(), dataset.clouds("train").unwrap().len()), (Layout::Once, 4, 8));
    assert_eq!((train.sequence(3), train.name(3)), ("000002", "1616100801000"));
    let object = train.load(3).unwrap().objects[0];
    assert_eq!((dataset.classes()[usize::from(object.class)].as_str(), object.cuboid), ("Truck", BOX.into()));
    assert_eq!(preset_of(&dataset, &train).unwrap().grid.cells(), [1504, 1504, 40]);

    folder.write("data/000001/000001.json", "{\"frames\": [\n{\"frame_id\": 1, \"annos\": {\"names\": 3}}]}");
    assert_refused(dataset.labelled("val"), &["000001.json", "line 2"]);
    std::fs::remove_file(folder.path("data/000001/000001.json")).unwrap();
    assert_refused(open(&folder).labelled("val"), &["000001.json", "unpack"]);
}

#[test]
fn a_raw_split_needs_no_labels_and_under_fifty_bytes_a_frame() {
    let folder = once(2, 300);
    folder.write("ImageSets/raw_small.txt", "000000\n000001\n000777").write("ImageSets/train.txt", "000900");
    let raw = open(folder.write("data/000000/000000.json", "damaged")).clouds("raw_small").unwrap();
    assert_eq!((raw.len(), raw.is_labelled(), raw.load(599).unwrap().points.len()), (600, false, 2));
    assert_has(&raw.warnings()[0], &["sequences that are missing: 1 (000777)"]);
    assert!(raw.heap_bytes() < 50 * 600, "{}", raw.heap_bytes());
}

#[test]
fn sequences_are_dealt_whole() {
    let folder = once(5, 4);
    let dataset = open(&folder);
    let [train, val] = ["train", "val"].map(|split| dataset.labelled(split).unwrap());
    assert_eq!((train.len(), val.len(), val.sequence(0)), (8, 2, val.sequence(1)));
    assert!((0..8).all(|frame| train.sequence(frame) != val.sequence(0)));
}

#[test]
fn results_are_a_line_of_json() {
    let (mut text, found) = (Vec::new(), Detection { class: 0, score: 0.5, cuboid: BOX.into() });
    write_once(&mut text, "16", &[found], &["Bus".into()]).unwrap();
    let expected = json!({"frame_id": "16", "name": ["Bus"], "score": [0.5], "boxes_3d": [BOX]});
    assert_eq!(serde_json::from_slice::<Value>(&text).unwrap(), expected);
}
