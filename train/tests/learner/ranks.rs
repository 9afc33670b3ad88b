//! Faults on one rank of two. The test starts itself again under `mpirun`.

use std::path::Path;
use std::process::Command;

use surefoot_train::{Ranks, Status, TrainError, Watch};

use crate::toy::{Fault, Toy, config, events};

const FOLDER: &str = "SUREFOOT_TEST_FOLDER";

/// Rank 0 has the first two samples of each step, and rank 1 the others.
fn fault(index: usize) -> Fault {
    match (index / 4 + 1, index % 4) {
        (2, 0) | (3, 3) | (4, 1..=2) => Fault::EmptiesBatch,
        (5, 2) => Fault::NotANumber,
        (6, 3) => Fault::SteepGradient,
        (7, 2) => Fault::Error,
        (8, 3) => Fault::Heavy,
        (15, 2) => Fault::Crash,
        _ => Fault::None,
    }
}

fn as_a_rank(folder: &Path) {
    let watch = Watch::among(Ranks::join().unwrap());
    let toy = Toy { watch: watch.clone(), room: 1, split_unit: Some(1), ..Toy::new(fault) };
    let summary = toy.train(&folder.join("survived"), config(12)).unwrap();
    assert_eq!((summary.status, summary.skipped_steps, summary.skipped_samples), (Status::Finished, 3, 1));
    let Err(TrainError::Failed(cause)) = toy.train(&folder.join("crashed"), config(20)) else { panic!("it went on") };
    assert!(cause.contains("on rank 1") && cause.contains("a bug in the model"), "{cause}");
    watch.ranks().leave();
}

/// A rank with nothing to learn from hung the others (facebookresearch/maskrcnn-benchmark#497).
#[test]
fn faults_on_one_rank_are_met_by_all_together() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return as_a_rank(folder.as_ref());
    }
    let (folder, mut mpirun) = (tempfile::tempdir().unwrap(), Command::new("mpirun"));
    mpirun.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "--timeout",
        "120",
        "-n",
        "2",
    ]);
    let output = mpirun
        .arg(std::env::current_exe().unwrap())
        .arg("faults_on_one_rank")
        .env(FOLDER, folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));

    let survived = folder.path().join("survived");
    let skipped: Vec<_> = events(&survived, "skip_step").iter().map(|event| event["step"].as_u64().unwrap()).collect();
    assert_eq!(skipped, [4, 5, 6]);
    assert!(events(&survived, "step")[1..3].iter().all(|step| step["loss_fit"].as_f64() > Some(0.0)));
    let compared = events(&survived, "ranks");
    assert!(compared.len() > 12 && compared.iter().all(|event| event["identical"] == true));
    assert_eq!(events(&folder.path().join("crashed"), "checkpoint").last().unwrap()["step"], 14);
}
