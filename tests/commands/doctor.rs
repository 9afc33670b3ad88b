//! `surefoot doctor`. Nothing here depends on which backends are built in, or on which devices the machine has.

use serde_json::json;

use crate::support::Scratch;

#[test]
fn the_cpu_is_named_and_what_is_missing_is_no_failure() {
    let scratch = Scratch::new();
    let text = scratch.run("doctor").succeeds();
    assert!(text.stdout.lines().any(|line| line.split_whitespace().take(2).eq(["found", "cpu"])), "{text}");

    let diagnosis = scratch.run("doctor --json").succeeds().json();
    let findings = diagnosis["findings"].as_array().unwrap();
    assert!(findings.iter().any(|finding| finding["subject"] == "cpu" && finding["found"] == true), "{diagnosis:#}");
    assert!(findings.iter().all(|finding| !finding["detail"].as_str().unwrap().is_empty()), "{diagnosis:#}");
    assert!(text.stdout.contains(diagnosis["device"].as_str().unwrap()), "{text}");
    assert_eq!(json!([diagnosis["ops"], diagnosis["fault"]]), json!([[], null]));
}

#[test]
fn an_unknown_device_is_refused_after_the_findings() {
    let exit = Scratch::new().run("doctor --device nonsense --json").exits(2);
    let diagnosis = exit.json();
    assert!(diagnosis["device"].is_null() && diagnosis["findings"][0].is_object(), "{exit}");
    assert!(["nonsense", "cpu"].iter().all(|word| diagnosis["fault"].as_str().unwrap().contains(word)), "{exit}");
}

#[test]
fn every_op_holds_on_the_cpu() {
    let diagnosis = Scratch::new().run("doctor --ops --device cpu --json").succeeds().json();
    let ops = diagnosis["ops"].as_array().unwrap();
    assert!(diagnosis["device"].as_str().unwrap().starts_with("cpu") && !ops.is_empty(), "{diagnosis:#}");
    assert!(ops.iter().all(|op| op["case"].is_string() && op["mismatch"].is_null()), "{diagnosis:#}");
    assert!(diagnosis["fault"].is_null(), "{diagnosis:#}");
}
