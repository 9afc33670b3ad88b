//! The dataset readers, on datasets that the tests write.

mod clouds;
mod coco;
mod cvat;
mod exports;
mod folder;
mod labelme;
mod people;
mod properties;
mod splits;
mod sweeps;
mod videos;
mod voc;
mod yolo;
