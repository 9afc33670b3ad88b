//! The layouts in which names and folders say everything.

use surefoot_data::reid::{Dataset, Layout, SplitOptions};

use super::{assert_fails, assert_refused, folder_of, labels, open, parts, split};

const MARKET: [&str; 8] = [
    "bounding_box_train/0002_c1s1_000451_03.jpg",
    "bounding_box_train/0007_c2s3_070952_01.jpg",
    "query/0001_c1s1_001051_00.jpg",
    "bounding_box_test/-1_c1s1_000401_03.jpg",
    "bounding_box_test/0000_c6s1_000151_01.jpg",
    "bounding_box_test/0001_c1s1_001051_03.jpg",
    "bounding_box_test/0001_c3s1_000551_01.jpg.jpg",
    "gt_bbox/0001_c1s1_001051_00.jpg",
];
const MARKET_PARTS: [&str; 3] = ["0002@1 0007@2", "0001@1", "0000@6 0001@1 0001@3"];

/// The labels of the queries and of the gallery when every identity is tested on.
fn all_tested(dataset: &Dataset) -> [String; 2] {
    let splits = dataset.split(&SplitOptions { test_share: 1.0, ..SplitOptions::default() }).unwrap();
    [&splits.query, &splits.gallery].map(labels)
}

#[test]
fn market_keeps_its_folders_and_distractors_and_drops_junk() {
    let dataset = open(&folder_of(MARKET));
    assert_eq!(parts(&dataset), MARKET_PARTS);
    assert_eq!((dataset.layout, dataset.report.junk, dataset.report.distractors), (Layout::Market1501, 1, 1));
    assert!(dataset.has_own_split() && dataset.report.warnings().is_empty());
    assert_eq!(split(&dataset).train.identities(), [0, 1]);
}

#[test]
fn a_wrapping_folder_letter_case_and_stray_files_change_nothing() {
    let strays = ["M/QUERY/Thumbs.db", "M/QUERY/._0009_c1s1_1.jpg", "__MACOSX/M/query/0009_c1.jpg", "docs/figure.png"];
    let folder =
        folder_of(MARKET.map(|file| format!("M/{}", file.to_uppercase())).iter().map(String::as_str).chain(strays));
    let dataset = open(&folder);
    assert_eq!(parts(&dataset), MARKET_PARTS);
    assert!(dataset.report.warnings().is_empty());
    assert!(split(&dataset).gallery.iter().all(|sample| sample.path().is_file()));
}

#[test]
fn a_few_unparsable_names_are_counted_and_many_refused() {
    let folder = folder_of((0..9).map(|person| format!("train/{person}_c1.jpg")));
    let report = open(folder.write("train/cover.jpg", "")).report;
    assert_eq!((report.unparsable.count, &*report.unparsable.examples[0]), (1, "train/cover.jpg"));
    assert_refused(folder.write("train/d.jpg", "").write("train/e.jpg", "").write("train/f.jpg", ""), "4 of the 13");
}

#[test]
fn duke_and_the_folders_of_cuhk03_are_read_like_market() {
    let duke = open(&folder_of(["query/0005_c2_f0046985.jpg", "bounding_box_test/0005_c8_f0047105.jpg"]));
    assert_eq!((duke.layout, parts(&duke)), (Layout::DukeMtmc, ["", "0005@2", "0005@8"].map(String::from)));

    let crops = |kind: &str, id| ["query", "bounding_box_test"].map(|part| format!("{kind}/{part}/{id}_c1_1.png"));
    let folder = folder_of([crops("detected", "0003"), crops("labeled", "0004")].concat());
    assert_eq!((open(&folder).layout, &*parts(&open(&folder))[1]), (Layout::Cuhk03, "0003@1"));
    assert_eq!(parts(&Dataset::open(&folder.path("labeled")).unwrap())[1], "0004@1");
}

#[test]
fn viper_pairs_by_number_even_after_a_lost_file() {
    let dataset = open(&folder_of(["cam_a/001_45.bmp", "cam_b/000_0.bmp", "cam_b/001_90.bmp", "README.txt"]));
    assert_eq!(dataset.layout, Layout::Viper);
    assert_eq!(all_tested(&dataset), ["001@1", "000@2 001@2"]);
}

#[test]
fn cuhk01_has_two_shots_from_each_camera() {
    let folder = folder_of((0..8).map(|image| format!("CUHK01/campus/{:04}{:03}.png", image / 4 + 1, image % 4 + 1)));
    for path in ["", "CUHK01", "CUHK01/campus"] {
        let dataset = Dataset::open(&folder.path(path)).unwrap();
        assert_eq!(dataset.layout, Layout::Cuhk01);
        assert_eq!(all_tested(&dataset), ["0001@1 0001@1 0002@1 0002@1", "0001@2 0001@2 0002@2 0002@2"]);
    }
}

#[test]
fn a_camera_comes_from_the_name_or_a_subfolder() {
    for files in [
        ["Ann/c1_a.jpg", "Ann/x-c2.png", "Val/c1s4.jpg", "Val/cam2.jpg"],
        ["Ann/door/1.jpg", "Ann/hall/1.jpg", "Val/door/1.jpg", "Val/hall/1.jpg"],
        ["all/cam_a/Ann/1.jpg", "all/cam_b/Ann/1.jpg", "all/cam_a/Val/1.jpg", "all/cam_b/Val/1.jpg"],
    ] {
        let dataset = open(&folder_of(files));
        assert_eq!((dataset.layout, dataset.report.cameras_unknown), (Layout::Folders, false));
        assert_eq!(all_tested(&dataset), ["Ann@1 Val@1", "Ann@2 Val@2"]);
    }
}

#[test]
fn without_cameras_each_image_has_its_own() {
    let dataset = open(&folder_of(["a/1.jpg", "a/2.jpg", "a/3.jpg", "b/1.jpg"]));
    assert_eq!(all_tested(&dataset), ["a@1", "a@2 a@3 b@4"]);
    assert!(dataset.report.cameras_unknown && dataset.report.warnings()[0].contains("optimistic"));
}

#[test]
fn folders_of_people_may_be_divided_in_several_ways() {
    for [query, gallery] in
        [["query", "gallery"], ["Query", "test"], ["test/query", "test/gallery"], ["test"; 2], ["val"; 2]]
    {
        let folder = folder_of(["train/a/c1.jpg".into(), format!("{query}/b/c1.jpg"), format!("{gallery}/b/c2.jpg")]);
        assert_eq!(parts(&open(&folder)), ["a@1", "b@1", "b@2"], "{query}");
    }
}

#[test]
fn people_shared_with_training_are_flagged_in_the_test_and_unfit_for_validation() {
    let folder = folder_of(["train/a/c1.jpg", "test/a/c2.jpg", "val/b/c1.jpg", "val/b/c2.jpg"]);
    assert_eq!(open(&folder).report.shared_identities.examples, ["a"]);
    assert_eq!(labels(&split(&open(&folder)).validation.unwrap().gallery), "b@2");
    assert_eq!(split(&open(folder.write("val/a/c1.jpg", ""))).validation, None);
}

#[test]
fn what_is_not_one_whole_dataset_is_refused() {
    assert_refused(&folder_of(["cuhk-03.mat"]), "no re-identification dataset");
    assert_refused(&folder_of(["1.jpg", "2.jpg"]), "no re-identification dataset");
    // A lone folder of images is one person, and is refused as that.
    let one_person = open(&folder_of(["photos/1.jpg", "photos/2.jpg"]));
    assert_fails(one_person.split(&SplitOptions::default()), "need 2 identities each, but there are 1 in all");
    assert_refused(&folder_of(&MARKET[..3]), "has no gallery");
    assert_refused(&folder_of(&MARKET[3..]), "has no query");
    assert_refused(&folder_of(["a/train/x/1.jpg", "b/train/x/1.jpg"]), "are both datasets");
    assert_refused(&folder_of(["d/".repeat(40) + "1.jpg"]), "32 nested folders");
    assert_fails(Dataset::open(&folder_of(["a"]).path("b")), "cannot be read");
}
