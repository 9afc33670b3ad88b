//! Vision training that does not fall over, hang or lie.
//!
//! A `Recipe` holds every setting of a job. `train`, `resume`, `check`, `evaluate` and `predict` are the commands of
//! the same names, and [`detect::Detector`] runs a trained model in your own program. For a model of your own,
//! implement `learner::Task`.
//!
//! ```no_run
//! use surefoot::data::picture::Picture;
//! use surefoot::detect::Detector;
//! use surefoot::{Recipe, Watch, burn::tensor::Device};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut recipe = Recipe::load("yolov3-tiny")?;
//! recipe.set_data(&["datasets/cells"])?;
//! recipe.set("train.epochs", 30)?;
//! let summary = surefoot::train(&recipe, "runs/cells".as_ref(), &Watch::default())?;
//! println!("AP50 {}", summary.metrics["ap50"]);
//!
//! let detector = Detector::load("runs/cells", &Device::flex())?;
//! for found in detector.detect(&Picture::open("slide.jpg")?) {
//!     println!("{} at {:?}", detector.classes()[found.class as usize], found.rect);
//! }
//! # Ok(())
//! # }
//! ```

pub mod detect;

pub use {burn, surefoot_data as data, surefoot_metrics as metrics, surefoot_models as models, surefoot_ops as ops};

#[cfg(feature = "train")]
mod device;
#[cfg(feature = "train")]
mod hub;
#[cfg(feature = "train")]
mod recipe;
#[cfg(feature = "train")]
mod runs;

#[cfg(feature = "train")]
pub use {
    detect::{bench, check, demo, evaluate, predict},
    device::{DeviceSettings, PrecisionChoice},
    recipe::Recipe,
    runs::{default_folder, resume, train},
    surefoot_train::{self as learner, Summary, TrainError as Error, Watch},
};
