//! The content of one COCO json file. It is streamed, and the segmentations, which are most of it, are never held.

use std::path::Path;

use serde::Deserialize;

use crate::detection::DataError;
use crate::detection::files::json::{self, Id, Loose};
use crate::{Rect, outline};

const MAX_BYTES: u64 = 64 << 30;

#[derive(Deserialize)]
#[serde(expecting = "a COCO object with images, annotations and categories")]
pub struct Document {
    pub images: Option<Vec<Image>>,
    pub annotations: Option<Vec<Annotation>>,
    pub categories: Option<Vec<Category>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an image with id and file_name")]
pub struct Image {
    pub id: Id,
    pub file_name: Box<str>,
    #[serde(default)]
    pub width: Loose,
    #[serde(default)]
    pub height: Loose,
}

#[derive(Deserialize)]
#[serde(expecting = "a category with id and name")]
pub struct Category {
    pub id: Id,
    pub name: Loose,
    #[serde(default)]
    pub supercategory: Loose,
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenAnnotation")]
pub struct Annotation {
    pub image_id: Id,
    pub category_id: Id,
    pub rect: Rect,
    pub area: Option<f32>,
    pub crowd: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation with image_id, category_id and bbox")]
struct WrittenAnnotation {
    image_id: Id,
    category_id: Id,
    bbox: Option<Vec<Loose>>,
    #[serde(default)]
    area: Loose,
    #[serde(default)]
    iscrowd: Loose,
    #[serde(default)]
    ignore: Loose,
    #[serde(default)]
    attributes: Loose,
}

impl TryFrom<WrittenAnnotation> for Annotation {
    type Error = String;

    fn try_from(written: WrittenAnnotation) -> Result<Self, String> {
        let number = |value: &Loose| value.coordinate("a bbox");
        let [x, y, w, h] = match written.bbox.as_deref().unwrap_or_default() {
            [] => [f64::NAN; 4],
            [x, y, w, h] => [number(x)?, number(y)?, number(w)?, number(h)?],
            other => return Err(format!("a bbox has {} values, not [x, y, width, height]", other.len())),
        };
        let degrees = if let Loose::Rotated(degrees) = written.attributes { degrees } else { 0.0 };
        Ok(Self {
            image_id: written.image_id,
            category_id: written.category_id,
            rect: outline::turned_box([x, y, x + w, y + h], degrees),
            area: written.area.number().map(|area| area as f32).filter(|area| area.is_finite() && *area > 0.0),
            crowd: written.iscrowd.is_set() || written.ignore.is_set(),
        })
    }
}

impl Document {
    pub fn read(file: &Path) -> Result<Self, DataError> {
        json::read(file, MAX_BYTES, "a COCO dataset")
    }
}
