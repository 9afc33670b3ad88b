//! What this machine offers, and whether its device computes rightly.

use serde::Serialize;
use surefoot_ops::check::{self, Checked};
use surefoot_ops::devices::{self, Finding};

use crate::{Error, Watch};

/// The result of [`doctor`].
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// Each device and library, with the remedy for those that are missing.
    pub findings: Vec<Finding>,
    /// The device that the name stands for, or `None` if it cannot be opened.
    pub device: Option<String>,
    /// Each tuned op on that device against its portable body on the CPU, if that was asked for.
    pub ops: Vec<Checked>,
    /// Why the device is not fit for use, if so.
    pub fault: Option<String>,
}

/// Looks for every backend's devices and libraries, opens `device`, and with `check_ops` tests each op on it.
pub fn doctor(device: &str, check_ops: bool, watch: &Watch) -> Result<Diagnosis, Error> {
    watch.begin("looking for devices", 0);
    let findings = devices::survey();
    let device = match devices::open(device) {
        Ok(device) => device,
        Err(cause) => return Ok(Diagnosis { findings, device: None, ops: Vec::new(), fault: Some(cause) }),
    };
    let (cases, mut ops) = (if check_ops { check::all(&device) } else { Vec::new() }, Vec::new());
    watch.begin("checking ops", cases.len() as u64);
    for (case, precision) in cases {
        watch.check_stop()?;
        ops.push(case.check(&device, precision));
        watch.advance(ops.len() as u64);
    }
    let wrong = ops.iter().filter(|checked| checked.mismatch.is_some()).count();
    let fault = (wrong > 0).then(|| {
        format!(
            "{wrong} of {} checks failed. Do not train on this device; update its driver, and report the output",
            ops.len()
        )
    });
    Ok(Diagnosis { findings, device: Some(devices::describe(&device)), ops, fault })
}
