//! The detection readers, on datasets that the tests write.

mod coco;
mod folder;
mod properties;
mod splits;
mod voc;
mod yolo;
