//! Text clouds as people save them, and their cache.

use std::fs::{self, File};

use surefoot_data::cloud;

use super::{assert_refused, read};
use crate::folder::{Folder, savings};

const CLEAN: &str = "1.5 2 -3 10 20 30\n4 5.25 6 40 50 60\n";

#[test]
fn the_way_of_saving_makes_no_difference() {
    let clean = read("a.txt", CLEAN).unwrap();
    assert_eq!(clean.positions, [[1.5, 2.0, -3.0], [4.0, 5.25, 6.0]]);
    assert_eq!(clean.colours, [[10, 20, 30], [40, 50, 60]]);
    let commas = CLEAN.replace(' ', ",");
    let texts = [
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "\t\t"),
        CLEAN.replace(' ', ", "),
        CLEAN.replace('.', ","),
        CLEAN.replace('.', ",").replace(' ', ";"),
        format!("Yard, east side\n\nx,y,z,r,g,b,\n{},,,,,\n", commas.replace('\n', ",\n")),
        format!("//X Y Z R G B\n2\n{CLEAN}"),
        format!("# x y z r g b\n{commas}# end\n"),
        format!("0,1,2,3,4,5\n{commas}"),
        ",0,1,2,3,4,5\n0,1.5,2,-3,10,20,30\n1,4,5.25,6,40,50,60\n".into(),
        "note,B,G,R,Z (m),Y (m),X (m)\n\"a, b\",30,20,10,-3,2,\"1,5\"\nc,60,50,40,6,5.25,4\n".into(),
        "1.5 2 -3 0.0392 0.0784 0.1176\n4 5.25 6 0.1569 0.1961 0.2353\n".into(),
        "1.5 2 -3 2570 5140 7710\n4 5.25 6 10280 12850 15420\n".into(),
    ];
    for text in texts {
        for bytes in savings(&text) {
            assert_eq!(read("a.csv", bytes).unwrap_or_else(|error| panic!("{text}: {error}")), clean, "{text}");
        }
    }
}

#[test]
fn unnamed_columns_are_told_by_their_number() {
    assert_eq!(read("a.txt", "1 2 3 0.5").unwrap().intensities, [0.5]);
    assert_eq!(read("a.txt", "1 2 3 1 0 1").unwrap().colours, [[255, 0, 255]]);
    assert!(read("a.txt", "1 2 3 0.6 -0.8 0").unwrap().colours.is_empty());
    let leica = read("a.pts", "1\n1 2 3 -900 4 5 6\n1\n1 2 3 7 4 5 6\n").unwrap();
    assert_eq!((leica.intensities, leica.colours, leica.dropped), (vec![-900.0, 7.0], vec![[4, 5, 6]; 2], vec![]));
}

#[test]
fn a_few_damaged_lines_keep_their_places_and_many_are_refused() {
    assert_eq!(read("a.txt", format!("{CLEAN}1 2 x 4 5 6\n{CLEAN}nan 0 0 0 0 0\n1 2 3\n")).unwrap().dropped, [2, 5, 6]);
    assert_refused(read("a.txt", format!("{CLEAN}1 2\n").repeat(4)), &["a.txt, line 3", "too many"]);
    assert_refused(read("a.txt", "Read me\n"), &["line 1", "not a point"]);
    assert_refused(read("a.csv", "id,e,n,h\n1,2,3,4\n"), &["line 1", "x, y and z"]);
    assert_refused(read("a.txt", "x y z Scalar field\n1 2 3 4\n"), &["names 5 columns"]);
}

#[test]
fn a_text_is_parsed_once_and_a_bad_cache_is_no_error() {
    let folder = Folder::new();
    let (file, cache) = (folder.write("data/a.txt", CLEAN).path("data/a.txt"), folder.path("cache"));
    let first_x = || cloud::read(&file, Some(&cache)).unwrap().positions[0][0];
    assert_eq!(first_x(), 1.5);
    let time = file.metadata().unwrap().modified().unwrap();
    folder.write("data/a.txt", CLEAN.replace("1.5", "2.5"));
    File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
    assert_eq!(first_x(), 1.5, "the same size and time are taken for the same file");

    let entries = || Vec::from_iter(fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()));
    let mut bytes = fs::read(&entries()[0]).unwrap();
    bytes[0] ^= 1;
    fs::write(&entries()[0], bytes).unwrap();
    assert_eq!(first_x(), 2.5);
    folder.write("data/a.txt", CLEAN.replace("1.5", "3.25"));
    assert_eq!((first_x(), entries().len()), (3.25, 1));
    assert_eq!(cloud::read(&file, Some(&file.join("cache"))).unwrap().positions.len(), 2);
}
