//! A re-identification model's weights file, and starting from other weights.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use burn::tensor::Device;
use surefoot_ops::parameters;

use super::Reid;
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
        Self::from_file(&WeightsFile::open(path)?, device)
    }

    fn from_file(file: &WeightsFile, device: &Device) -> Result<Self, WeightsError> {
        match file.details()? {
            Details::Reid(config) => file.fill(config.init_blank(device), device),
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
        let source = Self::from_file(file, &parameters::list(&self)[0].1.device())?;
        let (ours, theirs) = (self.config(), source.config());
        if ours.trunk != theirs.trunk {
            let problem = format!("it has a {:?} trunk, and the recipe a {:?} one", theirs.trunk, ours.trunk);
            return Err(WeightsError::Misfit { path: file.path().to_owned(), problem });
        }
        let (same_people, mut transfer) = (ours.identities == theirs.identities, Transfer::default());
        let stored = parameters::list(&source)
            .into_iter()
            .map(|(parameter, values)| (parameter.path, (parameter.shape, values)));
        let mut stored: HashMap<_, _> = stored.collect();
        let model = parameters::map(self, |parameter, fresh| {
            let suits = stored.get(&parameter.path).is_some_and(|(shape, _)| *shape == parameter.shape)
                && (same_people || !PERSONAL.iter().any(|part| parameter.is_in(part)));
            if suits { &mut transfer.loaded } else { &mut transfer.fresh }.push(parameter.path.clone());
            suits.then(|| stored.remove(&parameter.path)).flatten().map_or(fresh, |(_, values)| values)
        });
        transfer.unused = stored.into_keys().collect();
        transfer.unused.sort();
        Ok((model, transfer))
    }
}
