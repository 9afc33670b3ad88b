//! Opening a dataset, and loading its scenes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::layouts::{self, own};
use super::scheme::MAX_CLASSES;
use super::{Class, ClassRule, LabelScheme, Layout, Loaded, Role, Scene, Values};
use crate::error::DataError;

/// How to read a dataset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// How users' own files are labelled. The known datasets do not need it.
    pub labels: LabelScheme,
    /// A folder outside the dataset, for what is parsed from text.
    pub cache: Option<PathBuf>,
}

/// The index of a dataset of labelled point clouds.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// How it is laid out.
    pub layout: Layout,
    path: PathBuf,
    options: Options,
    classes: Vec<Class>,
    scenes: Vec<Scene>,
    warnings: Vec<String>,
}

impl Dataset {
    /// Recognises the layout of a folder, a part of a dataset or one file, and indexes it.
    ///
    /// Nothing is written, and no cloud is read beyond the start of a `.txt` or `.csv` that may be something else.
    pub fn open(path: &Path, options: &Options) -> Result<Self, DataError> {
        options.labels.validate().map_err(DataError::InvalidLabelScheme)?;
        // Absolute, since the folders above a part of a dataset tell what it is.
        let path = std::path::absolute(path).map_err(|cause| DataError::unreadable(path, cause))?;
        let mut warnings = Vec::new();
        let (layout, scenes) = layouts::index(&path, &mut warnings)?;
        if layout != Layout::Files && options.labels != LabelScheme::default() {
            warnings.push(format!("`data.labels` is not used, as {layout} has classes of its own"));
        }
        Ok(Self {
            layout,
            path,
            classes: layout.classes_under(&options.labels),
            options: options.clone(),
            scenes,
            warnings,
        })
    }

    /// The classes in order. Users' files without listed classes have none before [`Self::discover_classes`].
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// All scenes, labelled or not, sorted by name.
    pub fn scenes(&self) -> &[Scene] {
        &self.scenes
    }

    /// The scheme that it was opened with, with any classes discovered since.
    pub fn scheme(&self) -> &LabelScheme {
        &self.options.labels
    }

    /// What was left out or assumed in indexing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Reads a scene's points and labels.
    pub fn load(&self, scene: &Scene) -> Result<Loaded, DataError> {
        self.layout.load(scene, &self.options)
    }

    /// If there are no classes yet, makes one for each value in the scenes at these places, in ascending order.
    ///
    /// The value 3 becomes `class_3`, which is a background if none of its points has an instance. Scenes that cannot
    /// be read are passed over, unless all are so: they fail again when loaded.
    ///
    /// # Panics
    /// If a place is not among [`Self::scenes`].
    pub fn discover_classes(&mut self, training: &[usize]) -> Result<(), DataError> {
        if !self.classes.is_empty() {
            return Ok(());
        }
        let found: Vec<_> = training.par_iter().map(|&at| own::class_values(&self.scenes[at], &self.options)).collect();
        let mut has_objects = BTreeMap::new();
        for (&value, &objects) in found.iter().flatten().flatten() {
            *has_objects.entry(value).or_default() |= objects;
        }
        let refuse = |problem: &str| DataError::unusable_cloud(&self.path, format!("{problem}; check `data.labels`"));
        if has_objects.is_empty() {
            return Err(found
                .into_iter()
                .find_map(Result::err)
                .unwrap_or_else(|| refuse("no training point has a class")));
        }
        if has_objects.len() > MAX_CLASSES {
            return Err(refuse(&format!("the class field has over {MAX_CLASSES} different values")));
        }
        let rule = |(value, has_objects): (i64, bool)| ClassRule {
            name: format!("class_{value}"),
            role: if has_objects { Role::Objects } else { Role::Background },
            values: vec![Values::One(value)],
        };
        self.options.labels.classes = has_objects.into_iter().map(rule).collect();
        self.classes = self.layout.classes_under(&self.options.labels);
        Ok(())
    }
}
