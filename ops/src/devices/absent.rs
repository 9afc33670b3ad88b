//! Stands in for each backend that is not built in.
#![allow(clippy::duplicate_mod)]

use super::{Backend, Finding};

fn remedy(kind: &str) -> String {
    format!(
        "this build has no {kind} backend; build with `cargo build --release --features {kind}`, or use --device cpu"
    )
}

pub(super) const BACKEND: Backend = Backend {
    open: |kind, _| Err(remedy(kind)),
    has_gpu: || false,
    survey: |kind| vec![Finding::new(kind, Err(remedy(kind)))],
    describe: |_| None,
};
