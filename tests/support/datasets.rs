//! Pictures of shapes, laid out in each detection format.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use surefoot_data::detection::{Dataset, OpenOptions, Record};
use surefoot_data::synthetic::write_shapes;
use surefoot_data::{Object, Rect};

use super::{Scratch, files};

pub const CLASSES: [&str; 3] = ["circle", "square", "triangle"];

/// The files that a dataset's samples are read from.
pub struct Samples {
    pub train: Vec<PathBuf>,
    pub val: Vec<PathBuf>,
}

/// Draws a VOC dataset in `folder`.
pub fn shapes(folder: &Path, train: usize, val: usize) -> Samples {
    write_shapes(folder, 0, train, val, false).unwrap();
    let images = files::list(&folder.join("JPEGImages")).into_iter();
    let (train, val) = images.partition(|path| files::name(path).starts_with("train"));
    Samples { train, val }
}

pub fn index(folder: &Path) -> Dataset {
    Dataset::open(folder, &OpenOptions::default()).unwrap()
}

/// Copies a record's image into `folder`, and returns its new path.
fn copy_image(record: &Record, folder: &Path) -> PathBuf {
    let copy = folder.join(files::name(&record.path()));
    fs::create_dir_all(folder).unwrap();
    fs::copy(record.path(), &copy).unwrap();
    copy
}

/// Writes the dataset `source` again in COCO's layout, as `target`. Its category ids are 10, 20 and so on.
pub fn as_coco(scratch: &Scratch, source: &str, target: &str) {
    let dataset = index(&scratch.path(source));
    let id = |class: u32| 10 * (class + 1);
    let categories: Vec<_> =
        (0..).zip(&dataset.classes).map(|(class, name)| json!({"id": id(class), "name": name})).collect();
    for split in &dataset.splits {
        let (name, mut images, mut annotations) = (format!("{}2017", split.name()), Vec::new(), Vec::new());
        for (image, record) in split.iter().enumerate() {
            let (copy, size) = (copy_image(&record, &scratch.path(target).join(&name)), record.size().unwrap());
            images.push(json!({
                "id": image, "file_name": files::name(&copy), "width": size.width, "height": size.height,
            }));
            for Object { rect, class, area, .. } in record.objects {
                annotations.push(json!({
                    "id": annotations.len() + 1, "image_id": image, "category_id": id(*class), "iscrowd": 0,
                    "bbox": [rect.x1, rect.y1, rect.width(), rect.height()], "area": area,
                }));
            }
        }
        let document = json!({"images": images, "annotations": annotations, "categories": categories});
        scratch.write(format!("{target}/annotations/instances_{name}.json"), document.to_string());
    }
}

/// Writes the dataset `source` again in YOLO's layout, as `target`.
pub fn as_yolo(scratch: &Scratch, source: &str, target: &str) {
    let dataset = index(&scratch.path(source));
    for split in &dataset.splits {
        for record in split.iter() {
            let copy = copy_image(&record, &scratch.path(format!("{target}/images/{}", split.name())));
            let size = record.size().unwrap();
            let row = |object: &Object| {
                let rect: Rect = object.rect.scaled(1.0 / size.width as f32, 1.0 / size.height as f32);
                let (x, y) = rect.centre();
                format!("{} {x} {y} {} {}\n", object.class, rect.width(), rect.height())
            };
            let label = Path::new(target).join("labels").join(split.name()).join(files::name(&copy));
            scratch.write(label.with_extension("txt"), record.objects.iter().map(row).collect::<String>());
        }
    }
    let description = format!("train: images/train\nval: images/val\nnames: {:?}\n", dataset.classes);
    scratch.write(format!("{target}/data.yaml"), description);
}

/// Draws a YOLO dataset named `data`, whose labels are easy to change.
pub fn yolo_shapes(scratch: &Scratch, train: usize, val: usize) -> Samples {
    shapes(&scratch.path("voc"), train, val);
    as_yolo(scratch, "voc", "data");
    let [train, val] = ["train", "val"].map(|split| files::list(&scratch.path("data/images").join(split)));
    Samples { train, val }
}
