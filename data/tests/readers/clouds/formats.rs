//! Every format gives the same points, and none panics.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use surefoot_data::cloud;
use surefoot_data::segment::{ClassRule, Dataset, LabelScheme, Options, Role, Statistics, Values};

use super::writers::{self, Row};
use super::{assert_refused, load_first, read};
use crate::folder::Folder;

fn rows() -> impl Strategy<Value = Vec<Row>> {
    let position = prop::array::uniform3((-4000..4000).prop_map(|eighths| eighths as f32 / 8.0));
    let row = (position, prop::array::uniform3(2..=255_u8), 0..3_u8, 0..4_u8);
    prop::collection::vec(
        row.prop_map(|(position, colour, class, instance)| Row { position, colour, class, instance }),
        0..12,
    )
}

fn options(name: &str) -> Options {
    let rule =
        |value: i64| ClassRule { name: value.to_string(), role: Role::Objects, values: vec![Values::One(value)] };
    let mut labels = LabelScheme { classes: (0..3).map(rule).collect(), ..LabelScheme::default() };
    if name.starts_with("bare") {
        (labels.class_field, labels.instance_field) = ("6".into(), "7".into());
    }
    Options { labels, cache: None }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_format_gives_back_its_points_and_labels(rows in rows()) {
        let folder = Folder::new();
        for (name, bytes) in writers::all(&rows) {
            let dataset = Dataset::open(&folder.write(name, bytes).path(name), &options(name)).unwrap();
            let loaded = load_first(&dataset).unwrap();
            prop_assert_eq!(&loaded.cloud, &cloud::read(&folder.path(name), None).unwrap());
            prop_assert_eq!(loaded.cloud.positions, Vec::from_iter(rows.iter().map(|row| row.position)), "{}", name);
            prop_assert_eq!(loaded.cloud.colours, Vec::from_iter(rows.iter().map(|row| row.colour)), "{}", name);
            prop_assert_eq!(loaded.labels.classes, Vec::from_iter(rows.iter().map(|row| u16::from(row.class))), "{}", name);
            for (a, first) in rows.iter().zip(&loaded.labels.instances) {
                prop_assert_eq!(loaded.labels.instance_classes[*first as usize], u16::from(a.class));
                for (b, second) in rows.iter().zip(&loaded.labels.instances) {
                    prop_assert_eq!((a.class, a.instance) == (b.class, b.instance), first == second, "{}", name);
                }
            }
        }
    }

    #[test]
    fn a_cut_or_changed_file_is_refused_or_gives_a_sound_cloud(
        rows in rows(),
        changes in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), b'0'..=b'9', Just(255)], 1..20_usize, any::<bool>()), 0..4),
        cut in prop::option::weighted(0.3, any::<Index>()),
    ) {
        let folder = Folder::new();
        for (name, mut bytes) in writers::all(&rows).into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            for &(at, byte, count, inserts) in &changes {
                let at = at.index(bytes.len());
                if inserts { drop(bytes.splice(at..at, vec![byte; count])) } else { bytes[at] = byte }
            }
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            match load_first(&Dataset::open(&folder.write(name, bytes).path(name), &options(name)).unwrap()) {
                Ok(loaded) => {
                    let (cloud, count) = (&loaded.cloud, loaded.cloud.positions.len());
                    prop_assert!(cloud.positions.as_flattened().iter().all(|value| value.is_finite()));
                    prop_assert!([0, count].contains(&cloud.colours.len()) && loaded.labels.instances.len() == count);
                    Statistics::default().add(cloud, &loaded.labels);
                }
                Err(error) => prop_assert!(error.to_string().contains(name), "{}", error),
            }
        }
    }
}

#[test]
fn scans_of_bare_floats_drop_what_is_not_finite() {
    let bytes = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let scan = read("0.bin", bytes(&[f32::NAN, 0.0, 0.0, 0.1, 1.0, 2.0, 3.0, 0.5])).unwrap();
    assert_eq!((scan.positions, scan.intensities, scan.dropped), (vec![[1.0, 2.0, 3.0]], vec![0.5], vec![0]));
    assert_eq!(read("0.pcd.bin", bytes(&[1.0; 20])).unwrap().positions.len(), 4);
    assert_refused(read("0.bin", [0; 20]), &["0.bin", "20 bytes"]);
}

#[test]
fn map_coordinates_keep_their_millimetres() {
    let cloud = read("map.xyz", "0 0 0\n500000.001 5400000.002 310.5\n500000.251 5400000.252 311\n").unwrap();
    assert_eq!(cloud.origin, [500_000.0, 5_400_000.0, 0.0]);
    assert!(cloud::squared_distance(cloud.positions[1], [0.001, 0.002, 310.5]) < 1e-12);
}

#[test]
fn halves_and_signed_integers_are_read() {
    let halves = writers::npy("'<f2'", false, "(1L, 3L)", [0, 0x3c, 0, 0xc0, 0, 0x38]);
    assert_eq!(read("a.npy", halves).unwrap().positions, [[1.0, -2.0, 0.5]]);
    let shorts = writers::npy("'>i2'", false, "(1, 3)", [0xff, 0xfe, 1, 0, 0, 3]);
    assert_eq!(read("a.npy", shorts).unwrap().positions, [[-2.0, 256.0, 3.0]]);
}

#[test]
fn a_colour_packed_in_a_written_float_is_read() {
    let pcd = "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 2\nHEIGHT 1\nDATA ascii\n0 0 0 4.2108e+06\n1 0 0 2.3418052e-38\n";
    assert_eq!(read("a.pcd", pcd).unwrap().colours, [[0x80, 0x80, 0xe0], [255, 0, 0]]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let ply = |count: &str| {
        format!("ply\nformat binary_little_endian 1.0\nelement vertex {count}\nproperty float x\nend_header\n0000")
    };
    assert_refused(read("a.ply", ply("1000000000000")), &["a.ply", "limit of 200000000 points"]);
    assert_refused(read("a.ply", ply("2")), &["ends before", "2 points"]);
    assert_refused(read("a.ply", ply("many")), &["line 3"]);
    assert_refused(read("a.ply", ply("1")), &["no fields x, y and z"]);
    assert_refused(
        read("a.npy", writers::npy("'<f4'", false, "(3, 9000)", [])),
        &["[3, 9000]", "a row for each point"],
    );
    assert_refused(read("a.npy", writers::npy("'|O'", false, "(1, 3)", [])), &["|O"]);
    assert_refused(read("a.e57", ""), &["PLY, PCD"]);
    let mut laz = writers::las(&[], false);
    laz[104] |= 0x80;
    assert_refused(read("a.laz", laz), &["compressed", "laszip"]);
}

#[test]
fn a_folder_lists_its_clouds_alone() {
    let folder = Folder::new();
    let clouds = ["a.LAS", "b.txt", "room/room.txt", "scan/s_vh_clean_2.ply"];
    let companions = [".c.ply", "08/poses.txt", "room/Annotations/wall_1.txt", "scan/s_vh_clean_2.labels.ply"];
    for name in clouds.iter().chain(&companions) {
        folder.write(name, "1 2 3\n");
    }
    folder.write("README.txt", "Scans of\nthe yard, taken on\n1 2 2020\n").write("list.csv", "name,points\na,3\n");
    assert_eq!(cloud::files_under(&folder.path("")).unwrap(), clouds.map(|name| folder.path(name)));
    assert_refused(cloud::files_under(&folder.path("absent")), &["absent"]);
}
