//! Vision training that does not fall over, hang or lie.
//!
//! A `Recipe` holds every setting of a job, and `train` and `resume` run it. [`detect`], [`reid`], [`track`], [`segment`] and
//! [`lidar`] each have the other commands, and a type that runs a trained model in your own program. For a model of your own, implement
//! `learner::Task`.
//!
#![doc = include_str!("../README.md")]

pub mod detect;
pub mod lidar;
#[cfg(feature = "train")]
pub mod pretrain;
pub mod reid;
mod runner;
pub mod segment;
pub mod track;

pub use {burn, surefoot_data as data, surefoot_metrics as metrics, surefoot_models as models, surefoot_ops as ops};

#[cfg(feature = "train")]
mod bench;
#[cfg(feature = "train")]
mod demo;
#[cfg(feature = "train")]
mod device;
#[cfg(feature = "train")]
mod doctor;
#[cfg(feature = "train")]
mod draws;
#[cfg(feature = "train")]
mod exhibits;
#[cfg(feature = "train")]
mod export;
#[cfg(feature = "train")]
mod family;
#[cfg(feature = "train")]
mod files;
#[cfg(feature = "train")]
mod hub;
#[cfg(feature = "train")]
mod provenance;
#[cfg(feature = "train")]
mod recipe;
#[cfg(feature = "train")]
mod reports;
#[cfg(feature = "train")]
mod runs;
#[cfg(feature = "train")]
mod start;
#[cfg(feature = "train")]
mod video;

#[cfg(feature = "train")]
pub use {
    bench::{Speed, bench},
    demo::Demo,
    detect::{check, demo, evaluate, predict},
    device::{DeviceSettings, PrecisionChoice},
    doctor::{Diagnosis, doctor},
    export::{Format, export},
    family::Family,
    files::Fault,
    recipe::Recipe,
    reports::{Inventory, Report, SplitContents},
    runs::{default_folder, resume, train},
    surefoot_train::{self as learner, Summary, TrainError as Error, Watch},
};
