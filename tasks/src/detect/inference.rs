//! Opens a trained model for a command.

use std::path::Path;

use surefoot_train::Context;

use super::{Detector, Settings};
use crate::{Error, Family, Recipe, Watch};

/// The settings that a trained model still heeds.
const HEEDED: [&str; 3] = ["model.image_size", "data.exif", "data.missing_labels"];

/// Loads `model` as the changes that `adjust` makes to a recipe say. A change that would have no effect is refused.
pub fn open(
    model: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<(Detector, Settings, Context), Error> {
    let (recipe, context) = Family::Detection.for_inference(&HEEDED, adjust, watch)?;
    let settings = recipe.detection()?;
    let mut detector = Detector::load(model, &context.device).map_err(Error::refused)?;
    detector.precision = context.precision;
    if recipe.changes().iter().any(|key| key == "model.image_size") {
        detector.set_image_size(settings.model.image_size).map_err(Error::Refused)?;
    }
    Ok((detector, settings, context))
}
