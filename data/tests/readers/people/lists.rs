//! The layouts that have list files.

use serde_json::json;
use surefoot_data::reid::{Dataset, Layout};

use super::{assert_refused, folder_of, open, parts, split};
use crate::folder::{Folder, savings};

const TRAIN_LIST: &str = "0000/0000_000_01_0303morning_0015_0.jpg 0\n0001/0001_000_15_0303noon_0031_1.jpg 1\n";
const MSMT17_PARTS: [&str; 3] = ["train/0000@1 train/0001@15", "test/0000@3", "test/0000@4"];

fn msmt17(train: &str, test: &str) -> Folder {
    let folder = Folder::new();
    for (part, images, list) in [
        ("train", train, TRAIN_LIST),
        ("val", train, "0000/0000_001_02_0303morning_0016_0.jpg 0"),
        ("query", test, "0000/0000_000_03_0303morning_0015_0.jpg 0"),
        ("gallery", test, "0000/0000_001_04_0303morning_0015_0.jpg 0"),
    ] {
        folder.write(&format!("list_{part}.txt"), list);
        for (path, _) in list.lines().filter_map(|row| row.split_once(' ')) {
            folder.write(&format!("{images}/{path}"), "");
        }
    }
    folder
}

#[test]
fn msmt17_keeps_the_people_of_its_halves_apart_and_its_validation_out() {
    for [train, test] in [["train", "test"], ["mask_train_v2", "mask_test_v2"]] {
        let dataset = open(&msmt17(train, test));
        assert_eq!(parts(&dataset), MSMT17_PARTS);
        assert_eq!(
            (dataset.layout, dataset.report.warnings(), split(&dataset).validation),
            (Layout::Msmt17, vec![], None)
        );
    }
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let folder = msmt17("train", "test");
    let clean = open(&folder);
    let edits = [
        TRAIN_LIST.replace(' ', "\t").replace('/', "\\"),
        TRAIN_LIST.to_uppercase().repeat(2),
        format!("path;id\n;\n{}", TRAIN_LIST.replace(' ', ";")),
        TRAIN_LIST.lines().rev().map(|row| format!("\"/old/train/{}\",\n", row.replace(' ', "\",\""))).collect(),
    ];
    for content in savings(TRAIN_LIST).into_iter().chain(edits.map(String::into_bytes)) {
        assert_eq!(open(folder.write("list_train.txt", content)), clean);
    }
}

#[test]
fn a_damaged_list_is_refused_by_line() {
    let folder = msmt17("train", "test");
    for (content, message) in [
        (format!("{TRAIN_LIST}\n0001/a.jpg one"), "list_train.txt, line 4"),
        (TRAIN_LIST.replace(" 0", " 0 3"), "list_train.txt, line 1"),
        (String::new(), "list_train.txt: it lists no image"),
        ("not\na list".into(), "list_train.txt, line 1"),
        (TRAIN_LIST.to_owned() + &TRAIN_LIST.replace(" 1", " 2"), "two identities"),
        (TRAIN_LIST.replace("noon", "night"), "1 of the 2 training images are missing"),
    ] {
        assert_refused(folder.write("list_train.txt", content), message);
    }
    std::fs::remove_file(folder.path("list_train.txt")).unwrap();
    assert_refused(&folder, "has no list_train.txt");
}

#[test]
fn cuhk03_follows_its_split_file_if_there_is_one() {
    let names = ["1_001_1_01", "2_001_1_01", "1_002_1_01", "1_002_2_06"].map(|stem| format!("{stem}.png"));
    let in_folder = |kind| names.iter().map(move |name| format!("images_{kind}/{name}"));
    let folder = folder_of(in_folder("detected").chain(in_folder("labeled")));
    assert_eq!((open(&folder).layout, open(&folder).has_own_split()), (Layout::Cuhk03, false));

    let [a, b, c, d] = names.each_ref().map(|name| json!([format!("C:\\reid\\images\\{name}"), 0, 0]));
    let splits = json!([{"train": [a, b], "query": [c], "gallery": [d], "num_train_pids": 2}]).to_string();
    folder.write("splits_new_detected.json", &splits).write("splits_classic_labeled.json", &splits);
    for (path, kind) in [("", "images_detected"), ("images_labeled", "images_labeled")] {
        let dataset = Dataset::open(&folder.path(path)).unwrap();
        assert_eq!(parts(&dataset), ["1_001@1 2_001@1", "1_002@1", "1_002@2"]);
        assert_eq!(split(&dataset).query.get(0).path(), folder.path(kind).join(&names[2]));
    }
    assert_refused(folder.write("splits_new_detected.json", "[]"), "lists no split");
}

#[test]
fn open_reids_splits_name_identities_and_a_missing_image_stays_listed() {
    let name = |person: usize, camera: usize| format!("{person:08}_{camera:02}_0000.jpg");
    let folder = folder_of((1..8).map(|image| format!("images/{}", name(image / 2, image % 2))));
    let identities: Vec<_> = (0..4).map(|person| [[name(person, 0)], [name(person, 1)]]).collect();
    folder.write("splits.json", r#"[{"trainval": [1, 0], "query": [2], "gallery": [2, 3]}]"#);
    for content in savings(&format!("{:#}", json!({"name": "x", "identities": identities}))) {
        let dataset = open(folder.write("meta.json", content));
        assert_eq!(
            parts(&dataset).map(|part| part.replace("0000000", "")),
            ["0@0 0@1 1@0 1@1", "2@0 2@1", "2@0 2@1 3@0 3@1"]
        );
        assert_eq!((dataset.layout, dataset.report.missing.count), (Layout::OpenReid, 1));
    }
    assert_refused(folder.write("splits.json", r#"[{"trainval": [4], "query": [], "gallery": []}]"#), "identity 4");
    assert_refused(folder.write("splits.json", "[\n{"), "line 2");
}
