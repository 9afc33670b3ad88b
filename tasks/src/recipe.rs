//! Recipes: every setting of a job, as commented TOML.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use crate::family::{Common, DataSource};
use crate::{Error, Family, detect, lidar, pretrain, reid, segment, track};

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../recipes/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = &built_in!(
    "yolov3",
    "yolov3-tiny",
    "yolov3-resnet18",
    "yolov3-resnet34",
    "yolov3-resnet50",
    "yolov3-mobilenet",
    "reid-resnet18",
    "reid-resnet34",
    "reid-resnet50",
    "reid-resnet101",
    "reid-resnet152",
    "reid-resnet18-softmax",
    "reid-resnet18-triplet",
    "reid-resnet18-oim",
    "reid-resnet50-softmax",
    "reid-resnet50-triplet",
    "reid-resnet50-oim",
    "reid-inception-softmax",
    "reid-inception-triplet",
    "reid-inception-oim",
    "dimp18",
    "dimp50",
    "lwl",
    "rts50",
    "softgroup",
    "pvrcnn",
    "pvrcnn-plus",
    "pointcontrast"
);
/// The end of every complete recipe.
const RUNNING: &str = include_str!("../recipes/parts/running.toml");
const MAX_BYTES: u64 = 4 << 20;

/// A complete and well-typed set of settings. It displays as TOML, which [`Recipe::load`] reads back.
#[derive(Clone, Debug)]
pub struct Recipe {
    family: Family,
    document: DocumentMut,
    changes: Vec<String>,
}

fn nearest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    // The last part alone counts too, so that `epochs` finds `train.epochs`.
    let distance = |name: &&str| {
        let [ours, theirs] = [wanted, name].map(|key| key.rsplit('.').next().unwrap_or(key));
        (strsim::damerau_levenshtein(ours, theirs), strsim::damerau_levenshtein(wanted, name))
    };
    known.into_iter().min_by_key(distance).unwrap_or_default()
}

fn no_image_size() -> Error {
    Error::refused("a model of point clouds has no image size; leave --image-size out")
}

/// Every setting under `table`, by its dotted key. A table where the `known` settings have a value is one setting.
fn leaves(table: &dyn TableLike, known: &dyn TableLike, prefix: &str) -> Vec<(String, Value)> {
    let leaf = |(key, item): (&str, &Item)| match (item.as_table_like(), known.get(key)) {
        (Some(inner), Some(Item::Table(known))) => leaves(inner, known, &format!("{prefix}{key}.")),
        (Some(inner), None) => leaves(inner, &Table::new(), &format!("{prefix}{key}.")),
        _ => item.clone().into_value().into_iter().map(|value| (format!("{prefix}{key}"), value)).collect(),
    };
    table.iter().flat_map(leaf).collect()
}

impl Recipe {
    /// The names of the built-in recipes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// A built-in recipe by name, or a TOML file. A file need only hold what differs from the recipe that is its `base`.
    pub fn load(recipe: impl AsRef<Path>) -> Result<Self, Error> {
        let path = recipe.as_ref();
        if !path.is_file() || Self::names().any(|name| path == name) {
            return Self::built_in(&path.to_string_lossy());
        }
        let refuse = |cause: String| Error::Refused(format!("in the recipe {}: {cause}", path.display()));
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(refuse(format!("it is larger than {} MB; is it a recipe?", MAX_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|cause| refuse(cause.to_string()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, &name).map_err(|cause| refuse(cause.to_string()))
    }

    fn built_in(name: &str) -> Result<Self, Error> {
        let complete = Family::ALL.into_iter().find(|family| family.complete_recipe() == name);
        match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => match complete {
                Some(family) => Ok(Self {
                    family,
                    document: format!("{text}\n{RUNNING}").parse().map_err(Error::refused)?,
                    changes: Vec::new(),
                }),
                None => Self::parse(text, name),
            },
            None => Err(Error::Refused(format!(
                "`{name}` is neither a built-in recipe nor a file. Did you mean `{}`? `surefoot recipes` lists them",
                nearest(name, Self::names())
            ))),
        }
    }

    pub(crate) fn parse(text: &str, name: &str) -> Result<Self, Error> {
        let mut changes: DocumentMut = text.parse().map_err(Error::refused)?;
        if changes.is_empty() {
            return Err(Error::refused("it holds no setting; `surefoot recipes NAME` prints one to start from"));
        }
        let mut recipe = match changes.remove("base") {
            Some(base) => Self::built_in(
                base.as_str().ok_or_else(|| Error::refused("`base` must be a built-in recipe's name, in quotes"))?,
            )?,
            None => {
                let task = json!(changes.get("task").and_then(Item::as_str).map(str::to_lowercase));
                Self::built_in(serde_json::from_value(task).unwrap_or(Family::Detection).complete_recipe())?
            }
        };
        recipe.set("name", name)?;
        let settings = leaves(changes.as_table(), recipe.document.as_table(), "");
        settings.into_iter().try_for_each(|(key, value)| recipe.replace(&key, value))?;
        Ok(Self { changes: Vec::new(), ..recipe })
    }

    fn settings(&self) -> Vec<(String, Value)> {
        leaves(self.document.as_table(), self.document.as_table(), "")
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.document["name"].as_str().unwrap_or_default()
    }

    /// The kind of job that it is for.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Its `[train]` table, as a start for a task of your own.
    pub fn train_config(&self) -> Result<surefoot_train::TrainConfig, Error> {
        Ok(self.common()?.train)
    }

    /// The device that it names, and how long a rank may be silent.
    pub fn devices(&self) -> Result<(String, std::time::Duration), Error> {
        let Common { device, runtime, .. } = self.common()?;
        Ok((device.kind, std::time::Duration::from_secs_f64(runtime.rank_deadline)))
    }

    /// A line about it.
    pub fn about(&self) -> &str {
        self.document["about"].as_str().unwrap_or_default()
    }

    /// Changes the setting with a dotted `key`, such as `train.batch`.
    pub fn set(&mut self, key: &str, value: impl Serialize) -> Result<(), Error> {
        let unusable = |cause: String| Error::Refused(format!("`{key}` cannot take that value: {cause}"));
        let text = toml::Value::try_from(value).map_err(|cause| unusable(cause.to_string()))?.to_string();
        self.replace(key, text.parse().map_err(|cause: toml_edit::TomlError| unusable(cause.message().to_owned()))?)
    }

    /// Changes each setting of the table with a dotted `key` to the field of `values` that has its name.
    pub(crate) fn set_table(&mut self, key: &str, values: impl Serialize) -> Result<(), Error> {
        let table = toml::Table::try_from(values).map_err(Error::refused)?;
        table.into_iter().try_for_each(|(name, value)| self.set(&format!("{key}.{name}"), value))
    }

    /// Applies `key=value`, where the value is TOML or a bare word.
    pub fn assign(&mut self, assignment: &str) -> Result<(), Error> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::Refused(format!("`{assignment}` has no value; write it as key=value")));
        };
        self.replace(key.trim(), text.trim().parse().unwrap_or_else(|_| text.trim().into()))
    }

    /// Sets the datasets to train on.
    pub fn set_data(&mut self, paths: &[impl AsRef<Path>]) -> Result<(), Error> {
        self.set("data.sources", paths.iter().map(DataSource::at).collect::<Vec<_>>())
    }

    /// Sets the datasets to validate on.
    pub fn set_validation(&mut self, paths: &[impl AsRef<Path>]) -> Result<(), Error> {
        self.set("data.val", paths.iter().map(DataSource::at).collect::<Vec<_>>())
    }

    /// Says where the datasets lie now, and keeps their splits and weights. An empty list changes nothing.
    pub fn move_data(&mut self, training: &[PathBuf], validation: &[PathBuf]) -> Result<(), Error> {
        let data = self.common()?.data;
        for (key, mut sources, paths) in [("data.sources", data.sources, training), ("data.val", data.val, validation)]
        {
            if !paths.is_empty() && paths.len() != sources.len() {
                return Err(Error::Refused(format!(
                    "`{key}` has {} datasets, and {} were given; give a path for each",
                    sources.len(),
                    paths.len()
                )));
            }
            sources.iter_mut().zip(paths).for_each(|(source, path)| source.path.clone_from(path));
            self.set(key, sources)?;
        }
        Ok(())
    }

    /// Trains and predicts at one size, in place of multi-scale.
    ///
    /// For people it is the height. The width becomes half of it, and the shift of the augmentation scales with it.
    /// For a tracker it is the height too, of the crops of both training and tracking.
    pub fn set_image_size(&mut self, size: u32) -> Result<(), Error> {
        match self.family {
            Family::Detection => self.set("augment.sizes", [0u32; 0])?,
            Family::Reid => {
                let reid::Settings { augment, model, .. } = self.typed().map_err(Error::Refused)?;
                let pad = f64::from(augment.pad) * f64::from(size) / f64::from(model.image_size.max(1));
                self.set("augment.pad", pad.round() as u32)?;
                self.set("model.image_width", "auto")?;
            }
            Family::Track => track::resize(self, size)?,
            _ => return Err(no_image_size()),
        }
        self.set("model.image_size", size)
    }

    /// Takes the settings of `other` whose keys begin with one of `starts`.
    pub(crate) fn take(&mut self, other: &Self, starts: &[&str]) -> Result<(), Error> {
        let mut wanted =
            other.settings().into_iter().filter(|(key, _)| starts.iter().any(|start| key.starts_with(start)));
        wanted.try_for_each(|(key, value)| self.replace(&key, value))
    }

    /// Takes from `saved` each setting that is left open here, so that a run keeps what it once measured.
    pub(crate) fn take_open(&mut self, saved: &Self, settings: &[(&str, bool)]) -> Result<(), Error> {
        let open = settings.iter().filter(|(_, is_open)| *is_open).map(|(key, _)| *key);
        self.take(saved, &open.collect::<Vec<_>>())
    }

    /// Checks each change by itself, so that an error can name its key. A refused one leaves the recipe as it was.
    fn replace(&mut self, key: &str, mut value: Value) -> Result<(), Error> {
        let mut changed = self.clone();
        let place =
            key.split('.').try_fold(changed.document.as_item_mut(), |item, part| item.as_table_mut()?.get_mut(part));
        let Some(place) = place.filter(|place| place.is_value()) else {
            let known = self.settings();
            let nearest = nearest(key, known.iter().map(|(key, _)| key.as_str()));
            return Err(Error::Refused(format!(
                "there is no setting `{key}`. Did you mean `{nearest}`? `surefoot recipes {}` shows them all",
                self.family.complete_recipe()
            )));
        };
        value.decor_mut().clear();
        *place = Item::Value(value.clone());
        if let Err(cause) = changed.as_json() {
            // Choices are in lower case, and people write SGD and AdamW. Free text is never refused, so never changed.
            let lowered =
                value.as_str().map(str::to_lowercase).filter(|lowered| Some(lowered.as_str()) != value.as_str());
            let refusal = Error::Refused(format!("`{key}` cannot be {:.200}: {}", value.to_string(), cause));
            return lowered.and_then(|lowered| self.replace(key, lowered.into()).ok()).ok_or(refusal);
        }
        changed.changes.push(key.to_owned());
        *self = changed;
        Ok(())
    }

    /// Has what was set so far count as loaded.
    pub(crate) fn forget_changes(&mut self) {
        self.changes.clear();
    }

    /// The keys that were set since it was loaded.
    pub(crate) fn changes(&self) -> &[String] {
        &self.changes
    }

    pub(crate) fn typed<S: DeserializeOwned>(&self) -> Result<S, String> {
        toml::from_str(&self.document.to_string()).map_err(|cause: toml::de::Error| cause.message().to_owned())
    }

    /// The settings, if each has its type, in one spelling.
    fn as_json(&self) -> Result<serde_json::Value, String> {
        let settings = match self.family {
            Family::Detection => json!(self.typed::<detect::Settings>()?),
            Family::Reid => json!(self.typed::<reid::Settings>()?),
            Family::Segment => json!(self.typed::<segment::Settings>()?),
            Family::Lidar => json!(self.typed::<lidar::Settings>()?),
            Family::Pretrain => json!(self.typed::<pretrain::Settings>()?),
            Family::Track => json!(self.typed::<track::Settings>()?),
        };
        match settings["task"] == json!(self.family) {
            true => Ok(settings),
            false => Err("it follows from the recipe's `base`; choose a recipe of that task".into()),
        }
    }

    fn checked<S: DeserializeOwned>(&self, family: Family, validate: fn(&S) -> Result<(), String>) -> Result<S, Error> {
        if self.family != family {
            return Err(Error::Refused(format!(
                "`{}` is a recipe of the task {}, not {}",
                self.name(),
                json!(self.family),
                json!(family)
            )));
        }
        self.typed().and_then(|settings| validate(&settings).map(|()| settings)).map_err(Error::Refused)
    }

    /// The settings of a detection recipe, once their ranges are checked.
    pub(crate) fn detection(&self) -> Result<detect::Settings, Error> {
        self.checked(Family::Detection, detect::Settings::validate)
    }

    /// Likewise for re-identification.
    pub(crate) fn reid(&self) -> Result<reid::Settings, Error> {
        self.checked(Family::Reid, reid::Settings::validate)
    }

    /// Likewise for instances in point clouds.
    pub(crate) fn segment(&self) -> Result<segment::Settings, Error> {
        self.checked(Family::Segment, segment::Settings::validate)
    }

    /// Likewise for LiDAR detection.
    pub(crate) fn lidar(&self) -> Result<lidar::Settings, Error> {
        self.checked(Family::Lidar, lidar::Settings::validate)
    }

    /// Likewise for pre-training.
    pub(crate) fn pretrain(&self) -> Result<pretrain::Settings, Error> {
        self.checked(Family::Pretrain, pretrain::Settings::validate)
    }

    /// Likewise for a tracker.
    pub(crate) fn track(&self) -> Result<track::Settings, Error> {
        self.checked(Family::Track, track::Settings::validate)
    }

    /// The settings that every recipe has, once the ranges of all its settings are checked.
    pub(crate) fn common(&self) -> Result<Common, Error> {
        match self.family {
            Family::Detection => self.detection().map(drop)?,
            Family::Reid => self.reid().map(drop)?,
            Family::Segment => self.segment().map(drop)?,
            Family::Lidar => self.lidar().map(drop)?,
            Family::Pretrain => self.pretrain().map(drop)?,
            Family::Track => self.track().map(drop)?,
        }
        let common: Common = self.typed().map_err(Error::Refused)?;
        match common.data.sources.iter().chain(&common.data.val).any(|source| source.masks.is_some()) {
            true if self.family != Family::Track => {
                Err(Error::refused("only a tracker's sources have `masks`; leave that out"))
            }
            _ => Ok(common),
        }
    }

    /// The settings that decide a run's result: not its name, its device, or where its data lies.
    fn identity(&self) -> Result<serde_json::Value, Error> {
        let mut settings = self.as_json().map_err(Error::Refused)?;
        for key in ["name", "about", "device", "runtime"] {
            settings[key].take();
        }
        for list in ["sources", "val"] {
            for source in settings["data"][list].as_array_mut().into_iter().flatten() {
                (source["path"], source["masks"]) = (json!(""), json!(!source["masks"].is_null()));
            }
        }
        Ok(settings)
    }

    /// What all ranks must have alike. Only rank 0 reads the starting weights.
    pub(crate) fn shared_settings(&self) -> Result<String, Error> {
        let mut settings = self.identity()?;
        settings["model"]["weights"].take();
        Ok(settings.to_string())
    }

    /// A setting that decides the result and differs in `other`, with our value and theirs.
    pub(crate) fn difference(&self, other: &Self) -> Result<Option<(String, [String; 2])>, Error> {
        let (ours, theirs) = (self.identity()?, other.identity()?);
        Ok(self.settings().into_iter().find_map(|(key, _)| {
            let pointer = format!("/{}", key.replace('.', "/"));
            let values = [ours.pointer(&pointer)?, theirs.pointer(&pointer)?];
            (values[0] != values[1]).then(|| (key, values.map(ToString::to_string)))
        }))
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.document.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_built_in_recipe_is_valid_and_reads_back() {
        for name in Recipe::names() {
            let recipe = Recipe::load(name).unwrap();
            assert_eq!(recipe.name(), name);
            assert_eq!(Recipe::parse(&recipe.to_string(), "other").unwrap().as_json(), recipe.as_json());
            recipe.common().unwrap();
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "base = \"yolov3-tiny\"\n[train]\nepochs = 3\n[[train.stages]]\nname = \"all\"\nshare = 1\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let folder = tempfile::tempdir().unwrap();
        for bytes in
            [clean.into(), clean.replace('\n', "\r\n\r\n").into_bytes(), format!("\u{feff}{clean}").into_bytes(), utf16]
        {
            std::fs::write(folder.path().join("mine.toml"), bytes).unwrap();
            let settings = Recipe::load(folder.path().join("mine.toml")).unwrap().detection().unwrap();
            assert_eq!((settings.name.as_str(), settings.train.epochs, settings.train.stages.len()), ("mine", 3, 1));
        }
    }

    #[test]
    fn a_choice_may_be_in_any_letter_case_and_text_keeps_its_own() {
        let settings =
            Recipe::parse("name = 'Mine'\ntrain.optimiser.kind = 'AdamW'", "x").unwrap().detection().unwrap();
        assert_eq!(
            (settings.name.as_str(), settings.train.optimiser.kind),
            ("Mine", surefoot_train::OptimiserKind::AdamW)
        );
    }

    #[test]
    fn an_empty_file_is_not_taken_for_the_default_recipe() {
        assert!(Recipe::parse("# nothing\n", "x").unwrap_err().to_string().contains("no setting"));
    }

    #[test]
    fn an_unknown_key_names_the_nearest() {
        let mut recipe = Recipe::load("yolov3").unwrap();
        for (key, meant) in
            [("epochs", "train.epochs"), ("train.optimizer.lr", "train.optimiser.lr"), ("train.bacth", "train.batch")]
        {
            assert!(recipe.assign(&format!("{key}=1")).unwrap_err().to_string().contains(&format!("`{meant}`")));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_assignment_is_refused_or_leaves_a_recipe_that_reads_back(key: prop::sample::Index, value in r#"-?[0-9]{1,21}|[0-9e.\[\],{}="a-z#\n -]{0,9}|nan|inf|true"#) {
            let mut recipe = Recipe::load("yolov3").unwrap();
            let (before, key) = (recipe.to_string(), key.get(&recipe.settings()).0.clone());
            match recipe.assign(&format!("{key}={value}")) {
                Ok(()) => prop_assert_eq!(Recipe::parse(&recipe.to_string(), "x").unwrap().detection(), recipe.detection()),
                Err(error) => prop_assert!(error.to_string().contains(&key) && recipe.to_string() == before),
            }
        }
    }
}
