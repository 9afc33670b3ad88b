//! A re-identification model's weights file, and starting from other weights.

use std::io::{self, Write};
use std::path::Path;

use burn::tensor::Device;

use super::{Reid, ReidConfig};
use crate::weights::{self, Details, Foreign, Transfer, WeightsError, WeightsFile};

/// The parts that have a row for each person.
const PERSONAL: [&str; 3] = ["head.classifier", "head.table", "head.centres"];

impl Reid {
    /// Writes the weights with their configuration. That one file is enough to predict.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::Reid(self.config().clone()), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        file.fill(Self::config_in(&file)?.init_blank(device), device)
    }

    fn config_in(file: &WeightsFile) -> Result<ReidConfig, WeightsError> {
        match file.details()? {
            Details::Reid(config) => Ok(config),
            other => Err(other.misfit("a re-identification model", file)),
        }
    }

    /// Takes what `file` has: a model of ours or of open-reid's, or an ImageNet trunk.
    ///
    /// The trunk must be there whole. Of the head, the layers of the same shape are taken; from a model of ours, those
    /// with a row for each person only if the people are the same.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        if file.ours().is_none() {
            let foreign = Foreign::recognise(file)?;
            return foreign.check_suits(self.config().trunk).and_then(|()| foreign.load_into(self));
        }
        let (ours, theirs) = (self.config(), Self::config_in(file)?);
        if ours.trunk != theirs.trunk {
            return Err(
                file.misfit(format!("it has a {:?} trunk, and the recipe a {:?} one", theirs.trunk, ours.trunk))
            );
        }
        let same_people = ours.identities == theirs.identities;
        file.transfer(self, |parameter| same_people || !PERSONAL.iter().any(|part| parameter.is_in(part)))
    }
}
