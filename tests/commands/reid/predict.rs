//! `surefoot predict` on people.

use std::fs;

use serde_json::{Value, json};
use surefoot_data::picture::Picture;

use super::{floats, untrained_run};
use crate::support::{Scratch, files, number, people, whole};

const WIDTH: usize = 512;

/// The rows of a `.npy` file, whose header must promise `count` of them.
#[track_caller]
fn rows(scratch: &Scratch, name: &str, count: usize) -> Vec<Vec<f32>> {
    let bytes = fs::read(scratch.path(name)).unwrap();
    assert_eq!(&bytes[..8], b"\x93NUMPY\x01\x00");
    let (header, values) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
    let header = str::from_utf8(header).unwrap();
    for field in ["'descr': '<f4'", "'fortran_order': False", &format!("'shape': ({count}, {WIDTH})")] {
        assert!(header.contains(field) && header.ends_with('\n'), "{field} is not in {header}");
    }
    assert_eq!(values.len(), count * WIDTH * size_of::<f32>());
    floats(values).chunks(WIDTH).map(<[f32]>::to_vec).collect()
}

fn cosine_distance(a: &[f32], b: &[f32]) -> f64 {
    let product = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    1.0 - product(a, b) / (product(a, a) * product(b, b)).sqrt()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn an_embedding_does_not_depend_on_its_batch() {
    let scratch = Scratch::new();
    people::market(&scratch, 10, 4);
    untrained_run(&scratch, "");
    let predictions = scratch.run("predict run data/query --out all --precision f32 --json").succeeds().json();
    assert_eq!(predictions, files::json(&scratch.path("all/predictions.json")));
    assert_eq!(files::list(&scratch.path("all")).len(), 2, "there is nothing to draw without a gallery");

    let (together, image) = (rows(&scratch, "all/embeddings.npy", 5), &predictions["images"][3]);
    assert_eq!(json!([image["picture"], image["matches"]]), json!([null, []]));
    scratch.run(&format!("predict run {} --out one --precision f32", image["image"].as_str().unwrap())).succeeds();
    let alone = rows(&scratch, "one/embeddings.npy", 1).remove(0);
    let largest = alone.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    let is_same = |row: &Vec<f32>| row.iter().zip(&alone).all(|(a, b)| (a - b).abs() < 1e-4 * largest);
    assert_eq!(together.iter().map(is_same).collect::<Vec<_>>(), [false, false, false, true, false]);
}

#[test]
fn a_gallery_is_ranked_by_the_saved_embeddings_and_drawn() {
    let scratch = Scratch::new();
    people::market(&scratch, 10, 4);
    untrained_run(&scratch, "");
    let line = "predict run data/query --gallery data/bounding_box_test --gallery data/query --out out --json";
    let predictions = scratch.run(line).succeeds().json();
    let (queries, gallery) = (rows(&scratch, "out/embeddings.npy", 5), rows(&scratch, "out/gallery.npy", 20));
    assert_eq!(json!([predictions["distance"], predictions["reranked"]]), json!(["cosine", false]));
    assert_eq!(list(&predictions["images"]).len(), 5);

    for (image, query) in list(&predictions["images"]).iter().zip(&queries) {
        let mut distances: Vec<f64> = gallery.iter().map(|row| cosine_distance(query, row)).collect();
        distances.sort_by(f64::total_cmp);
        let matches = list(&image["matches"]);
        assert_eq!((matches.len(), &matches[0]["image"]), (10, &image["image"]));
        for (found, expected) in matches.iter().zip(distances) {
            let (row, distance) = (whole(&found["row"]) as usize, number(&found["distance"]));
            assert_eq!(found["image"], predictions["gallery"][row]);
            assert!((distance - expected).abs() < 1e-5, "{found} in place of {expected}");
            assert!((distance - cosine_distance(query, &gallery[row])).abs() < 1e-5, "{found}");
        }
        let strip = Picture::open(scratch.path(image["picture"].as_str().unwrap())).unwrap();
        assert!(strip.size().width > 11 * 64);
    }

    let reranked = scratch.run(&format!("{line} --set score.rerank=true")).succeeds().json();
    assert_eq!(reranked["reranked"], true);
    assert_ne!(reranked["images"], predictions["images"]);
    scratch.run(&format!("{line} --set score.distance=kissme")).refuses(&["KISSME", "eval"]);
}

#[test]
fn damaged_images_are_named_and_have_no_row() {
    let scratch = Scratch::new();
    people::market(&scratch, 6, 3);
    untrained_run(&scratch, "");
    let [query, known] =
        ["query", "bounding_box_test"].map(|folder| files::list(&scratch.path("data").join(folder)).remove(1));
    files::cut_in_half(&query);
    fs::write(&known, "").unwrap();
    let [query, known] = [&query, &known].map(|path| files::name(path));

    let line = "predict run data/query --gallery data/bounding_box_test --out out --json";
    let predictions = scratch.run(line).succeeds().says(query).says(known).json();
    let skipped: Vec<_> = list(&predictions["skipped"]).iter().map(|fault| &fault["sample"]).collect();
    assert_eq!(json!(skipped), json!([format!("data/query/{query}"), format!("data/bounding_box_test/{known}")]));
    assert_eq!(rows(&scratch, "out/embeddings.npy", 2).len(), list(&predictions["images"]).len());
    assert_eq!(rows(&scratch, "out/gallery.npy", 5).len(), list(&predictions["gallery"]).len());
    assert!(list(&predictions["images"]).iter().all(|image| list(&image["matches"]).len() == 5));
}

#[test]
fn a_damaged_image_is_named_when_it_is_the_only_one() {
    let scratch = Scratch::new();
    people::market(&scratch, 4, 2);
    untrained_run(&scratch, "");
    scratch.write("empty.jpg", "");
    scratch.run("predict run empty.jpg").says("empty.jpg").refuses(&["none of the inputs"]);
    scratch.run("predict run data/query --gallery empty.jpg").says("empty.jpg").refuses(&["gallery"]);
}
