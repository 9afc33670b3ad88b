//! End-to-end tests, which drive the `surefoot` binary as a user would.
//!
//! `commands` covers what each command does and refuses. `conformance` puts a recipe through the fault policy, and
//! every model family joins it below. Faults come from outside only: damaged files, pipes, signals and limits.

mod commands;
#[cfg(unix)]
mod conformance;
#[cfg(all(unix, feature = "mpi"))]
mod ranks;
mod support;

#[cfg(unix)]
conformance::suite!(yolov3_tiny: conformance::detection("yolov3-tiny"));
#[cfg(unix)]
conformance::suite!(reid_resnet18: conformance::reid("reid-resnet18"));
#[cfg(unix)]
conformance::suite!(dimp18: conformance::dimp());
#[cfg(unix)]
conformance::suite!(rts50: conformance::rts());
#[cfg(unix)]
conformance::suite!(softgroup: conformance::segment());
#[cfg(unix)]
conformance::suite!(pvrcnn: conformance::lidar());
#[cfg(unix)]
conformance::suite!(pointcontrast: conformance::pretrain());
