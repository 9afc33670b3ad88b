//! Tracking datasets in each layout.

use surefoot_data::random::keyed;
use surefoot_data::synthetic::{write_shapes, write_videos};
use surefoot_data::track::{Dataset, Layout, Mask, Options, Sampling, Tracked, write_submission};
use surefoot_data::{Rect, Size};

use crate::folder::{Folder, savings};

const ROW: &str = "4,6,20,10\n";
const BOX: Rect = Rect::new(4.0, 6.0, 24.0, 16.0);

impl Folder {
    /// Files that are never decoded.
    fn frames(&self, folder: &str, numbers: impl IntoIterator<Item = u32>) -> &Self {
        numbers.into_iter().fold(self, |_, number| self.write(&format!("{folder}/{number:05}.jpg"), ""))
    }

    fn mask(&self, name: &str, id: u8) -> &Self {
        let mut mask = Mask::filled(Size::new(64, 32), BOX);
        mask.ids.iter_mut().for_each(|at| *at *= id);
        mask.save(self.write(name, "").path(name)).unwrap();
        self
    }

    #[track_caller]
    fn videos(&self, part: &str) -> Dataset {
        Dataset::open(&self.path(part), &Options::default()).unwrap()
    }

    #[track_caller]
    fn assert_videos_refused(&self, part: &str) {
        let message = Dataset::open(&self.path(""), &Options::default()).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}

fn names(dataset: &Dataset, places: &[usize]) -> String {
    places.iter().map(|&at| dataset.sequences()[at].name.as_str()).collect::<Vec<_>>().join(" ")
}

fn splits(dataset: &Dataset) -> Vec<String> {
    let splits = dataset.split(0, 0.25, true).unwrap();
    splits.iter().map(|(name, places)| format!("{name}: {}", names(dataset, places))).collect()
}

#[test]
fn got10k_has_splits_covers_a_test_without_labels_and_masks_elsewhere() {
    let folder = Folder::new();
    write_videos(&folder.path("got"), 0, 2, 3, false, true).unwrap();
    folder.write("got/val/GOT-10k_Val_000001/cover.label", "8\n0\n1\n");
    folder.frames("got/test/GOT-10k_Test_000001", 1..4).write("got/test/GOT-10k_Test_000001/groundtruth.txt", ROW);
    folder.mask("more/got10k_masks/GOT-10k_Train_000002/00000002.png", 255);
    let mut dataset = Dataset::open(&folder.path("got"), &Options { masks: Some(folder.path("more")) }).unwrap();
    assert_eq!((dataset.layout, dataset.warnings()), (Layout::Got10k, &[][..]));
    assert_eq!(splits(&dataset), ["train: GOT-10k_Train_000001 GOT-10k_Train_000002", "val: GOT-10k_Val_000001"]);
    let [test, damaged, masked, val] = dataset.sequences() else { panic!() };
    assert_eq!((dataset.select("Test").unwrap(), test.is_scored(), test.len()), (vec![0], false, 3));
    assert_eq!([0, 1, 2].map(|at| val.rect(0, at).unwrap().is_some()), [true, false, true]);
    assert_eq!([0, 1, 2].map(|at| damaged.frame(at).is_ok()), [true, false, false]);
    assert!(damaged.frame(1).unwrap_err().to_string().contains("00000002.jpg"));
    assert_eq!((masked.mask(0).unwrap(), masked.mask(1).unwrap().unwrap().tight_box(1)), (None, Some(BOX)));
    let error = Sampling::rts().sample(val, Size::new(8, 8), true, &mut keyed(&[0])).unwrap_err();
    assert!(error.to_string().contains("\"GOT-10k_Val_000001\" has no masks"));
    assert_eq!(dataset.keep_masked(), ["GOT-10k_Test_000001", "GOT-10k_Train_000001", "GOT-10k_Val_000001"]);
    for part in ["got/val", "got/val/GOT-10k_Val_000001"] {
        assert_eq!(folder.videos(part).select("val").unwrap(), [0]);
    }
    let error = Dataset::open(&folder.path("got/val"), &Options { masks: Some(folder.path("more")) }).unwrap_err();
    assert!(error.to_string().contains("no folder of masks named after a video"));
}

#[test]
fn lasot_takes_its_split_from_its_list_and_trains_on_visible_frames() {
    let folder = Folder::new();
    for (video, flag) in [("cat/cat-1", "0,"), ("cat/cat-2", "1,"), ("train/train-1", "0,")] {
        folder.frames(&format!("{video}/img"), 1..21).write(&format!("{video}/groundtruth.txt"), ROW.repeat(20));
        folder.write(&format!("{video}/full_occlusion.txt"), "0,".repeat(10) + &flag.repeat(10));
    }
    let dataset = folder.write("testing_set.txt", "train-1\ndog-1\n").videos("");
    assert_eq!((dataset.layout, dataset.select("cat").unwrap()), (Layout::Lasot, vec![0, 1]));
    assert_eq!(splits(&dataset), ["train: cat-1 cat-2", "test: train-1"]);
    assert_eq!(dataset.warnings(), ["listed videos that are missing (1): dog-1"]);
    assert_eq!([0, 1].map(|at| dataset.sequences()[at].is_trainable(&Sampling::dimp())), [true, false]);
    assert_eq!(dataset.sequences()[1].rect(0, 19).unwrap(), Some(BOX));
}

#[test]
fn trackingnet_is_ordered_by_number_and_may_lose_a_training_video() {
    let folder = Folder::new();
    for (video, rows) in [("a_0", 12), ("b_0", 12), ("c_0", 12), ("d_0", 11)] {
        (0..12).for_each(|frame| _ = folder.write(&format!("TRAIN_0/frames/{video}/{frame}.jpg"), ""));
        folder.write(&format!("TRAIN_0/anno/{video}.txt"), ROW.repeat(rows));
    }
    let dataset = folder.videos("");
    assert_eq!((dataset.layout, dataset.select("train_0").unwrap().len()), (Layout::TrackingNet, 3));
    assert!(dataset.warnings()[0].contains("\"d_0\" has 12 frames but 11 boxes"));
    assert!(folder.videos("TRAIN_0/frames/a_0").sequences()[0].frame_path(10).ends_with("10.jpg"));
    folder.write("TRAIN_0/anno/c_0.txt", "1,2,3\n").assert_videos_refused("c_0.txt, line 1: it has 3 numbers");
}

#[test]
fn otb_has_its_oddities() {
    let folder = Folder::new();
    folder.frames("David/img", 1..771).write("David/groundtruth_rect.txt", ROW.repeat(471));
    for (video, first) in [("Jogging", ROW.repeat(4)), ("Human4", String::new())] {
        folder.frames(&format!("{video}/img"), [1, 2, 4]).write(&format!("{video}/groundtruth_rect.1.txt"), first);
        folder.write(&format!("{video}/groundtruth_rect.2.txt"), ROW.repeat(4));
    }
    let dataset = folder.videos("");
    assert_eq!(names(&dataset, &dataset.select("all").unwrap()), "David Human4 Jogging.1 Jogging.2");
    assert!(dataset.sequences()[0].frame_path(0).ends_with("00300.jpg"));
    assert!(dataset.sequences()[1].frame(2).unwrap_err().to_string().contains("00003.jpg"));
    for seed in 0..10 {
        assert!(dataset.split(seed, 0.5, true).unwrap().iter().all(|(_, at)| at.contains(&2) == at.contains(&3)));
    }
    folder.write("David/groundtruth_rect.txt", ROW.repeat(9)).assert_videos_refused("770 frames but 9 boxes");
}

#[test]
fn boxes_are_read_however_they_are_saved() {
    let folder = Folder::new();
    folder.frames("mine", 0..3).write("mine/preview.png", "").write("mine/._00001.jpg", "");
    let texts = ["x,y,w,h\nNaN,NaN,NaN,NaN\n4\t6\t20\t10\n0 0 0 0", "0;0;0;0\n4,0;6,0;20,0;10,0\n1, 1, -1, -1\n;;;\n"];
    for text in texts.into_iter().flat_map(savings) {
        let dataset = folder.write("mine/GroundTruth.TXT", text).videos("mine");
        let sequence = &dataset.sequences()[0];
        assert_eq!([0, 1, 2].map(|at| sequence.rect(0, at).unwrap()), [None, Some(BOX), None]);
        assert_eq!((dataset.layout, sequence.start(0)), (Layout::Otb, Some(1)));
    }
    let dataset = folder.write("mine/GroundTruth.TXT", "4,10,14,6,24,12,14,16\n".repeat(3)).videos("");
    assert_eq!((dataset.layout, dataset.sequences()[0].rect(0, 2).unwrap()), (Layout::Vot, Some(BOX)));
    for heading in ["x1,y1,x2,y2", "top,left,width,height", "X_Center,Y_Center,w,h", "x,y,h,w"] {
        folder.write("mine/GroundTruth.TXT", format!("{heading}\n1,2,3,4")).assert_videos_refused("its columns are");
    }
    folder.write("mine/gt.txt", ROW).assert_videos_refused("remove one");
}

#[test]
fn davis_follows_its_lists_or_is_dealt() {
    let folder = Folder::new();
    write_videos(&folder.path(""), 0, 3, 3, true, false).unwrap();
    let dataset = folder.frames("JPEGImages/Full-Resolution/val-001", 0..3).videos("");
    assert_eq!((dataset.layout, dataset.has_masks(), dataset.warnings()), (Layout::Davis, true, &[][..]));
    assert_eq!(splits(&dataset), ["train: train-001 train-002 train-003", "val: val-001"]);
    assert!(folder.videos("JPEGImages/480p/val-001").sequences()[0].rect(0, 2).unwrap().is_some());
    let row = |name| format!("/JPEGImages/480p/{name}/00000.jpg /Annotations/480p/{name}/00000.png \n");
    folder.write("ImageSets/2017/val.txt", ["train-001", "train-002", "train-003", "val-001"].map(row).concat());
    folder.assert_videos_refused("also in the list");
    let dataset = folder.write("ImageSets/2017/train.txt", "").videos("");
    assert_eq!(dataset.select("val").unwrap().len(), 4);
    assert_eq!(dataset.split(0, 0.25, true).unwrap().iter().map(|split| split.1.len()).collect::<Vec<_>>(), [3, 1]);
    folder.mask("Annotations/480p/val-001/00007.png", 1).assert_videos_refused("3 frames and 4 masks");
}

#[test]
fn youtube_vos_objects_start_where_its_meta_or_else_its_masks_say() {
    let folder = Folder::new();
    let meta = r#"{"videos": {"v": {"objects": {"1": {"frames": ["00000"]}, "3": {"frames": ["00010"]}}}}}"#;
    for split in ["train", "valid"] {
        folder.frames(&format!("{split}/JPEGImages/v"), [0, 5, 10]);
        folder
            .mask(&format!("{split}/Annotations/v/00000.png"), 1)
            .mask(&format!("{split}/Annotations/v/00010.png"), 3);
    }
    folder.write("valid/meta.json", meta).write("train/meta.json", "{}").mask("train/Annotations/v/00005.png", 1);
    let dataset = folder.videos("");
    assert_eq!((dataset.layout, splits(&dataset)), (Layout::YouTubeVos, vec!["train: train_JPEGImages_v".into()]));
    for (sequence, is_scored) in dataset.sequences().iter().zip([true, false]) {
        assert_eq!([0, 1, 2].map(|object| sequence.start(object)), [Some(0), None, Some(2)]);
        assert_eq!((sequence.objects(), sequence.is_scored(), sequence.rect(2, 2).unwrap()), (3, is_scored, Some(BOX)));
    }
}

#[test]
fn still_images_are_repeated_and_other_folders_refused() {
    let folder = Folder::new();
    folder.assert_videos_refused("no tracking dataset recognised");
    write_shapes(&folder.path(""), 0, 2, 1, false).unwrap();
    let dataset = folder.videos("");
    assert_eq!((dataset.layout, splits(&dataset).len(), dataset.has_masks()), (Layout::Stills, 2, false));
    let sample = Sampling::dimp().sample(&dataset.sequences()[0], Size::new(32, 32), false, &mut keyed(&[0]));
    assert_eq!(sample.unwrap().unwrap().crops.len(), 6);
}

#[test]
fn the_submission_holds_boxes_and_times() {
    let folder = Folder::new();
    let video = Tracked { name: "a".into(), boxes: vec![Some(BOX), None], seconds: vec![0.5, 0.25] };
    write_submission(&folder.path("s.zip"), &[video]).unwrap();
    let bytes = std::fs::read(folder.path("s.zip")).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("a/a_001.txt4.000,6.000,20.000,10.000\n0.000,0.000,0.000,0.000\nPK"));
    assert!(text.contains("a/a_time.txt0.50000000\n0.25000000\nPK\x01\x02"));
    let start = u32::from_le_bytes(bytes[bytes.len() - 6..][..4].try_into().unwrap()) as usize;
    assert!(bytes[start..].starts_with(b"PK\x01\x02"));
}

#[test]
fn commas_in_numbers_are_never_guessed() {
    let folder = Folder::new();
    folder.frames("mine", 0..2);
    for row in ["\"4,0\",\"6,0\",\"20,0\",\"10,0\"\n", "\"4,6,20,10\"\n", "4,000;6,000;20,0;10\n"] {
        let dataset = folder.write("mine/gt.csv", row.repeat(2)).videos("");
        assert_eq!((dataset.layout, dataset.sequences()[0].rect(0, 1).unwrap()), (Layout::Otb, Some(BOX)), "{row}");
    }
    folder
        .write("mine/gt.csv", "4\t6\t20\t10\n1,100\t6\t20\t10")
        .assert_videos_refused("line 2: the comma in \"1,100\"");
}

#[test]
fn a_corner_of_nan_makes_the_box_absent() {
    let folder = Folder::new();
    folder.frames("mine", 0..2).write("mine/gt.txt", format!("{ROW}NaN,10,14,6,24,12,14,16"));
    assert_eq!(folder.videos("").sequences()[0].rect(0, 1).unwrap(), None);
}

#[test]
fn lists_of_videos_are_read_however_they_are_saved() {
    let folder = Folder::new();
    for video in ["cat/cat-1", "cat/cat-2"] {
        folder.frames(video, 0..2).write(&format!("{video}/gt.txt"), ROW.repeat(2));
        folder.write(&format!("{video}/out_of_view.txt"), "0,0");
    }
    folder.write("training_set.txt", "# cats\n,,\ncat-1,,");
    for saved in savings("# cats\n,,\n\"cat\\CAT-2\\\"\n") {
        let dataset = folder.write("Testing_Set.TXT", saved).videos("");
        assert_eq!(splits(&dataset), ["train: cat-1", "test: cat-2"]);
        assert_eq!(dataset.warnings(), [""; 0]);
    }
    folder.write("Testing_Set.TXT", "cat-2\ncat-1").assert_videos_refused("Testing_Set.TXT, line 2");
    let unmarked: Vec<u8> = "cat-2".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("Testing_Set.TXT", unmarked).assert_videos_refused("is not UTF-8");
}

#[test]
fn a_video_finds_its_labels_in_another_letter_case() {
    let folder = Folder::new();
    folder.frames("net/frames/clip", 0..2).write("net/Anno/Clip.TXT", ROW.repeat(2));
    assert_eq!(folder.videos("net").sequences()[0].rect(0, 1).unwrap(), Some(BOX));
    folder
        .frames("vos/JPEGImages/clip", 0..2)
        .mask("vos/Annotations/clip/00000.png", 1)
        .mask("vos/Annotations/clip/00001.png", 1);
    folder.write("vos/meta.json", r#"{"videos": {"Clip": {"objects": {"1": {"frames": ["00001"]}}}}}"#);
    assert_eq!(folder.videos("vos").sequences()[0].start(0), Some(1));
}
