//! One generated dataset, written as each tool exports it, gives one index.

use std::collections::BTreeMap;

use rand::RngExt;
use serde_json::{Value, json};
use surefoot_data::Size;
use surefoot_data::detection::{Dataset, Format, Record};
use surefoot_data::random::keyed;

use crate::folder::Folder;
use crate::{cvat, labelme, voc};

const CLASSES: [&str; 3] = ["cat", "red fox", "élan"];

struct Sample {
    stem: String,
    /// Stored as 64×32 with a quarter turn, and labelled as 32×64.
    is_turned: bool,
    objects: Vec<(usize, [f32; 4])>,
}

/// A split's name and samples.
type Part<'a> = (&'a str, &'a [Sample]);
type Writer = fn(&Folder, Part);
type Entry = (Option<Size>, Vec<(usize, [f32; 4])>);

impl Sample {
    fn generate(number: u64) -> Self {
        let mut random = keyed(&[number]);
        let mut edge = |least: u8| f32::from(random.random_range(least..least + 16));
        let objects = (0..number as usize % 4).map(|class| (class, [edge(0), edge(0), edge(17), edge(17)])).collect();
        Self { stem: format!("photo {number}.v2"), is_turned: number.is_multiple_of(3), objects }
    }

    fn size(&self) -> (u32, u32) {
        if self.is_turned { (32, 64) } else { (64, 32) }
    }

    fn named(&self) -> Vec<(&str, [f32; 4])> {
        self.objects.iter().map(|&(class, corners)| (CLASSES[class], corners)).collect()
    }

    fn xml(&self) -> String {
        voc::xml(self.size(), &self.named())
    }

    fn txt(&self) -> String {
        let (w, h) = (self.size().0 as f32, self.size().1 as f32);
        let row = |&(class, [l, t, r, b]): &(usize, [f32; 4])| {
            format!("{class} {} {} {} {}\n", (l + r) / 2.0 / w, (t + b) / 2.0 / h, (r - l) / w, (b - t) / h)
        };
        self.objects.iter().map(row).collect()
    }

    fn labelme(&self) -> String {
        let shape = |(name, [l, t, r, b]): (&str, [f32; 4])| labelme::shape(name, "rectangle", &[[r, t], [l, b]]);
        labelme::document("stale.jpg", self.size(), self.named().into_iter().map(shape).collect())
    }
}

fn images(folder: &Folder, place: &str, samples: &[Sample]) {
    for sample in samples {
        folder.oriented_image(&format!("{place}/{}.jpg", sample.stem), if sample.is_turned { 6 } else { 1 });
    }
}

fn labels(folder: &Folder, place: &str, extension: &str, samples: &[Sample], content: fn(&Sample) -> String) {
    for sample in samples {
        folder.write(&format!("{place}/{}.{extension}", sample.stem), content(sample));
    }
}

fn list(samples: &[Sample], row: &str) -> String {
    samples.iter().map(|sample| row.replace('*', &sample.stem) + "\n").collect()
}

/// With category ids that have gaps, after a `placeholder` at id 0.
fn coco(samples: &[Sample], prefix: &str, placeholder: Option<&str>) -> String {
    let category = |(id, name)| json!({"id": id, "name": name, "supercategory": "animals"});
    let categories = placeholder.map(|name| (0, name)).into_iter().chain((1..).step_by(2).zip(CLASSES));
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for (id, sample) in samples.iter().enumerate() {
        let (name, (width, height)) = (format!("{prefix}{}.jpg", sample.stem), sample.size());
        images.push(json!({"id": id, "file_name": name, "width": width, "height": height}));
        for &(class, [l, t, r, b]) in &sample.objects {
            annotations
                .push(json!({"id": 1, "image_id": id, "category_id": 2 * class + 1, "bbox": [l, t, r - l, b - t]}));
        }
    }
    let categories: Vec<Value> = categories.map(category).collect();
    json!({"images": images, "annotations": annotations, "categories": categories}).to_string()
}

const LAYOUTS: [(&str, Format, Writer); 15] = [
    ("VOC from CVAT", Format::Voc, |folder, (split, samples)| {
        images(folder, "JPEGImages", samples);
        labels(folder, "Annotations", "xml", samples, Sample::xml);
        folder.write(&format!("ImageSets/Main/{split}.txt"), list(samples, "*"));
        folder.write("labelmap.txt", format!("background:0,0,0::\n{}:1,2,3::", CLASSES.join(":1,2,3::\n")));
    }),
    ("VOC from Paddle", Format::Voc, |folder, (split, samples)| {
        images(folder, "images", samples);
        labels(folder, "annotations", "xml", samples, Sample::xml);
        folder.write(&format!("{split}.txt"), list(samples, "./images/*.jpg ./annotations/*.xml"));
        folder.write("label_list.txt", CLASSES.join("\n"));
    }),
    ("VOC from LabelImg", Format::Voc, |folder, (split, samples)| {
        images(folder, split, samples);
        labels(folder, split, "xml", samples, |sample| voc::xml((0, 0), &sample.named()));
    }),
    ("COCO", Format::Coco, |folder, (split, samples)| {
        images(folder, &format!("{split}2017"), samples);
        folder.write(&format!("annotations/instances_{split}2017.json"), coco(samples, "", None));
    }),
    ("COCO from Roboflow", Format::Coco, |folder, (split, samples)| {
        images(folder, split, samples);
        folder.write(&format!("{split}/_annotations.coco.json"), coco(samples, "", Some("animals")));
    }),
    ("COCO from CVAT", Format::Coco, |folder, (split, samples)| {
        images(folder, &format!("images/{split}"), samples);
        folder.write(&format!("annotations/instances_{split}.json"), coco(samples, "", None));
    }),
    ("COCO from labelme", Format::Coco, |folder, (split, samples)| {
        images(folder, &format!("{split}/JPEGImages"), samples);
        images(folder, &format!("{split}/Visualization"), samples);
        folder.write(&format!("{split}/annotations.json"), coco(samples, "JPEGImages\\", Some("_background_")));
    }),
    ("YOLO", Format::Yolo, |folder, (split, samples)| {
        images(folder, &format!("images/{split}"), samples);
        labels(folder, &format!("labels/{split}"), "txt", samples, Sample::txt);
        folder.write("data.yaml", format!("path: /gone\ntrain: images/train\nval: images/valid\nnames: {CLASSES:?}"));
    }),
    ("YOLO from Roboflow", Format::Yolo, |folder, (split, samples)| {
        images(folder, &format!("{split}/images"), samples);
        labels(folder, &format!("{split}/labels"), "txt", samples, Sample::txt);
        folder.write("data.yaml", format!("train: ../train/images\nval: ../valid/images\nnc: 3\nnames: {CLASSES:?}"));
    }),
    ("Darknet from Roboflow", Format::Yolo, |folder, (split, samples)| {
        images(folder, split, samples);
        labels(folder, split, "txt", samples, Sample::txt);
        folder.write(&format!("{split}/_darknet.labels"), CLASSES.join("\n"));
    }),
    ("YOLO from CVAT", Format::Yolo, |folder, (split, samples)| {
        let place = format!("obj_{split}_data");
        images(folder, &place, samples);
        labels(folder, &place, "txt", samples, Sample::txt);
        folder.write(&format!("{split}.txt"), list(samples, &format!("data/{place}/*.jpg")));
        folder.write("obj.data", "classes = 3\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names");
        folder.write("obj.names", CLASSES.join("\n"));
    }),
    ("YOLO from LabelImg", Format::Yolo, |folder, (split, samples)| {
        images(folder, &format!("{split}/images"), samples);
        labels(folder, &format!("{split}/labels"), "txt", samples, Sample::txt);
        folder.write(&format!("{split}/labels/classes.txt"), CLASSES.join("\r\n"));
    }),
    ("labelme", Format::Labelme, |folder, (split, samples)| {
        images(folder, split, samples);
        labels(folder, split, "json", samples, Sample::labelme);
    }),
    ("labelme with lists", Format::Labelme, |folder, (split, samples)| {
        images(folder, "photos", samples);
        labels(folder, "drawn", "json", samples, Sample::labelme);
        folder.write(&format!("{split}.txt"), list(samples, "photos/*.jpg"));
        folder.write("labels.txt", format!("__ignore__\n_background_\n{}", CLASSES.join("\n")));
    }),
    ("CVAT for images", Format::Cvat, |folder, (split, samples)| {
        images(folder, &format!("{split}/images"), samples);
        let image = |sample: &Sample| {
            let shapes: String =
                sample.named().into_iter().map(|(name, corners)| cvat::rectangle(name, corners)).collect();
            cvat::image(&format!("{}.jpg", sample.stem), "default", sample.size(), &shapes)
        };
        let images: String = samples.iter().map(image).collect();
        folder.write(&format!("{split}/annotations.xml"), cvat::document(&CLASSES, &images));
    }),
];

/// By split and stem.
fn index(dataset: &Dataset) -> BTreeMap<(&str, String), Entry> {
    let entry = |record: Record| {
        let (picture, objects) = record.load().unwrap();
        assert_eq!(Some(picture.size()), record.size());
        (
            record.size(),
            objects.iter().map(|o| (o.class as usize, [o.rect.x1, o.rect.y1, o.rect.x2, o.rect.y2])).collect(),
        )
    };
    let stem = |record: Record| record.path().file_stem().unwrap().to_string_lossy().into_owned();
    let records = dataset.splits.iter().flat_map(|split| split.iter().map(move |record| (split.name(), record)));
    records.map(|(split, record)| ((split, stem(record)), entry(record))).collect()
}

#[test]
fn every_layout_gives_the_same_index() {
    let samples: Vec<Sample> = (0..12).map(Sample::generate).collect();
    let (train, val) = samples.split_at(8);
    let mut expected = BTreeMap::new();
    for (split, sample) in train.iter().map(|at| ("train", at)).chain(val.iter().map(|at| ("val", at))) {
        let (width, height) = sample.size();
        expected.insert((split, sample.stem.clone()), (Some(Size::new(width, height)), sample.objects.clone()));
    }
    for (name, format, write) in LAYOUTS {
        let folder = Folder::new();
        write(&folder, ("train", train));
        write(&folder, ("valid", val));
        let dataset = folder.open();
        assert_eq!((dataset.format, dataset.classes.as_slice()), (format, &CLASSES.map(String::from)[..]), "{name}");
        assert!(dataset.report.is_clean(), "{name}: {}", dataset.report);
        assert_eq!(dataset.splits.iter().map(|split| split.len()).collect::<Vec<_>>(), [8, 4], "{name}");
        assert_eq!(index(&dataset), expected, "{name}");
    }
}
