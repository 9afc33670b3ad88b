//! A run folder's log, through the page and the event file that come of it.

use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;

use serde_json::json;
use surefoot_report::{Exhibit, History};
use tempfile::tempdir;

fn log(history: &mut History, folder: &Path, text: &str) {
    let mut file = File::options().create(true).append(true).open(folder.join("events.jsonl")).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    history.catch_up(folder).unwrap();
}

fn steps(range: RangeInclusive<u64>, loss: f64) -> String {
    range.map(|step| format!("{{\"event\":\"step\",\"step\":{step},\"loss\":{loss},\"box\":null}}\n")).collect()
}

fn eval(step: u64, ap: f64) -> String {
    format!("{}\n", json!({"event": "eval", "step": step, "metrics": {"ap": ap}}))
}

/// The records of all event files, without their dates.
fn records(folder: &Path) -> Vec<Vec<u8>> {
    let files = fs::read_dir(folder.join("tensorboard")).unwrap();
    let bytes: Vec<u8> = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    let (mut rest, mut records) = (&bytes[..], Vec::new());
    while let Some(length) = rest.first_chunk() {
        let (record, after) = rest[12..].split_at(u64::from_le_bytes(*length) as usize);
        assert_eq!(after[..4], crc32c::crc32c(record).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
        records.push(record[9..].to_vec());
        rest = &after[4..];
    }
    records
}

#[test]
fn records_are_framed_as_tensorboard_frames_them() {
    let folder = tempdir().unwrap();
    log(&mut History::default(), folder.path(), &steps(300..=300, 1.5));
    assert_eq!(records(folder.path())[2], b"\x10\xac\x02\x2a\x13\x0a\x11\x0a\x0atrain/loss\x15\0\0\xc0\x3f");
    let file = fs::read(folder.path().join("tensorboard/events.out.tfevents.surefoot.000000000000000")).unwrap();
    assert_eq!(file[..12], *b"\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d");
}

#[test]
fn a_resumed_and_damaged_log_reads_as_if_nothing_had_happened() {
    let (clean, resumed) = (tempdir().unwrap(), tempdir().unwrap());
    let (mut expected, mut live, mut fresh) = Default::default();
    log(&mut expected, clean.path(), &[steps(1..=501, 1.0), eval(501, 0.5), steps(502..=900, 2.0)].concat());
    let resume = |step| format!("{{\"event\":\"resume\",\"step\":{step}}}\n");
    let tail = steps(502..=900, 2.0);
    for text in [
        &[steps(1..=501, 1.0), eval(501, 0.1), steps(502..=950, 9.0), eval(950, 0.9)].concat(),
        &resume(700),
        "{\"event\":\"step\",\"st",
        &resume(501),
        &eval(501, 0.5),
        "\0\0\n[]\n{\"event\":\"new\",\"step\":1}\n",
        &tail[..1000],
        &tail[1000..],
    ] {
        log(&mut live, resumed.path(), text);
    }
    let outcome = |history: &History, folder: &Path| (history.page("", &json!({}), "", &[]), records(folder));
    assert_eq!(records(clean.path()).len(), 2 + 901);
    assert!(outcome(&live, resumed.path()) == outcome(&expected, clean.path()));
    log(&mut fresh, resumed.path(), "");
    assert!(outcome(&fresh, resumed.path()) == outcome(&expected, clean.path()));
    fs::remove_dir_all(resumed.path().join("tensorboard")).unwrap();
    log(&mut live, resumed.path(), "");
    assert!(outcome(&live, resumed.path()) == outcome(&expected, clean.path()));
}

#[test]
fn a_users_text_stays_text() {
    let (folder, mut history, text) = (tempdir().unwrap(), History::default(), "\"><script>&");
    for event in [
        json!({"event": "stage", "step": 0, "name": text}),
        json!({"event": "step", "step": 1, text: 1, format!("stats/{text}"): 1}),
        json!({"event": "skip", "step": 1, "sample": text, "reason": text}),
    ] {
        log(&mut history, folder.path(), &format!("{event}\n"));
    }
    let name = || text.to_owned();
    let exhibits = [
        Exhibit::Table { title: name(), columns: vec![name(); 2], rows: vec![(name(), vec![None]); 501] },
        Exhibit::Curves { title: name(), axes: [name(), name()], lines: vec![("<script>".into(), vec![])] },
        Exhibit::Pictures { title: name(), pictures: vec![(name(), vec![0xff, 0xd8])] },
    ];
    let page = history.page(text, &json!({"status": text, "error": text, "metrics": {text: 1}}), text, &exhibits);
    assert!(page.contains("&quot;&gt;&lt;script&gt;&amp;") && !page.contains("<script"));
}

#[test]
fn odd_curves_are_drawn_and_many_are_capped() {
    for y in [0.0, 1.0, -3.0, 1e-300, f64::MAX, f64::NAN] {
        let lines = vec![("class".to_owned(), vec![[y, y]]); 80];
        let curves = Exhibit::Curves { title: "PR".into(), axes: Default::default(), lines };
        let page = History::default().page("", &json!(null), "", &[curves]);
        assert!(page.contains("The first 12 of 80 lines") && !page.contains("NaN") && !page.contains("inf"), "{y}");
        assert_eq!(page.matches("<polyline").count(), 12);
    }
}

#[test]
fn only_a_running_page_reloads() {
    let reloads = |status| History::default().page("", &json!({"status": status}), "", &[]).contains("refresh");
    assert_eq!(["running", "finished", "failed"].map(reloads), [true, false, false]);
}
