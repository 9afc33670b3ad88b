//! Seeded splits, saved splits and the queries that count.

use std::collections::BTreeSet;

use surefoot_data::reid::{Dataset, HoldOut, Protocol, SavedSplit, SplitOptions, count_queries};

use super::{assert_fails, folder_of, open, split};
use crate::folder::Folder;

fn viper(people: usize) -> Folder {
    folder_of((0..people).flat_map(|person| ["a", "b"].map(|camera| format!("cam_{camera}/{person:03}_0.bmp"))))
}

fn holding_out(validation: HoldOut) -> SplitOptions {
    SplitOptions { validation, ..SplitOptions::default() }
}

#[test]
fn a_seed_divides_whole_identities_and_validation_comes_out_of_training() {
    let dataset = open(&viper(21));
    let plain = split(&dataset);
    assert_eq!((plain.saved.train.len(), plain.saved.test.len()), (10, 11));
    assert_eq!(plain.train.identities(), Vec::from_iter(0..10).repeat(2));
    assert_ne!(dataset.split(&SplitOptions { seed: 1, ..SplitOptions::default() }).unwrap().saved, plain.saved);

    let held = dataset.split(&holding_out(HoldOut::Share(0.3))).unwrap();
    assert_eq!(held, dataset.split(&holding_out(HoldOut::Identities(3))).unwrap());
    assert_eq!((&held.query, held.train.len()), (&plain.query, 14));
    let SavedSplit { train, validation, test, .. } = held.saved;
    assert_eq!(BTreeSet::from_iter([train, validation, test].concat()).len(), 21);
    let validation = held.validation.unwrap();
    assert_eq!(count_queries(&validation.query, &validation.gallery).unwrap(), 3);
}

#[test]
fn the_protocol_chooses_the_queries() {
    let dataset = open(&viper(4));
    let cameras = [Protocol::FirstCamera, Protocol::LastCamera, Protocol::EveryImage].map(|protocol| {
        let splits = dataset.split(&SplitOptions { protocol, ..SplitOptions::default() }).unwrap();
        format!("{:?} {:?}", splits.query.cameras(), splits.gallery.cameras())
    });
    assert_eq!(cameras, ["[1, 1] [2, 2]", "[2, 2] [1, 1]", "[1, 1, 2, 2] [1, 1, 2, 2]"]);
}

#[test]
fn a_saved_split_survives_new_people_but_not_lost_ones() {
    let folder = viper(12);
    let splits = open(&folder).split(&holding_out(HoldOut::Identities(2))).unwrap();
    let saved: SavedSplit = serde_json::from_str(&serde_json::to_string(&splits.saved).unwrap()).unwrap();
    assert_eq!(open(&folder).restore(&saved).unwrap(), splits);

    let grown = open(folder.write("cam_a/0000_0.bmp", "")).restore(&saved).unwrap();
    assert_eq!((&grown.train, super::labels(&grown.query)), (&splits.train, super::labels(&splits.query)));
    assert_fails(open(&viper(5)).restore(&saved), "has no such images");
    assert_fails(open(&folder).restore(&SavedSplit { test: saved.train.clone(), ..saved }), "twice");
}

#[test]
fn impossible_splits_are_refused() {
    let dataset = open(&viper(8));
    for validation in
        [HoldOut::Identities(1), HoldOut::Identities(usize::MAX), HoldOut::Share(0.9), HoldOut::Share(f64::NAN)]
    {
        assert_fails(dataset.split(&holding_out(validation)), "validation");
    }
    for test_share in [0.0, 0.99, 1.5, f64::NAN] {
        assert_fails(dataset.split(&SplitOptions { test_share, ..SplitOptions::default() }), "test_share");
    }
    assert_fails(open(&viper(3)).split(&SplitOptions::default()), "there are 3 in all");
}

#[test]
fn only_queries_with_a_match_from_another_camera_count() {
    let count = |names: &str| {
        let splits = split(&open(&folder_of(names.split(' ').map(|name| format!("{name}.jpg")))));
        count_queries(&splits.query, &splits.gallery)
    };
    assert_eq!(count("query/1_c1 query/2_c1 query/3_c1 gallery/1_c2 gallery/2_c1").unwrap(), 1);
    assert_fails(count("query/1_c1 gallery/1_c1 gallery/2_c1"), "one camera;");
    assert_fails(count("train/9_c1 test/1_c1 test/1_c1_b test/2_c1"), "one camera;");
    assert_fails(count("query/1_c1 gallery/1_c2"), "one identity");
    assert_fails(count("query/1_c1 gallery/2_c2 gallery/3_c2"), "no identity in common");
    assert_fails(count("query/1_c1 gallery/1_c1 gallery/2_c2"), "one camera only");
}

#[test]
#[ignore = "needs the real dataset, in the folder that SUREFOOT_VIPER names"]
fn the_real_viper_has_316_people_on_each_side() {
    let dataset = Dataset::open(std::env::var_os("SUREFOOT_VIPER").unwrap().as_ref()).unwrap();
    let splits = split(&dataset);
    assert_eq!((splits.train.len(), splits.train.identity_count(), splits.gallery.len()), (632, 316, 316));
    assert_eq!(count_queries(&splits.query, &splits.gallery).unwrap(), 316);
    assert!(splits.query.iter().all(|sample| sample.name.starts_with("cam_a/") && sample.load().is_ok()));
}
