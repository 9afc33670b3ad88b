//! Users' own clouds, whose fields hold their labels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{numbering, warn};
use crate::cloud::Cloud;
use crate::cloud::file::{self, Field, Table};
use crate::error::DataError;
use crate::files::naming::{file_name, is_one_of, parent, parts, split_along, usual_split};
use crate::segment::scheme::{AUTO, MAX_CLASSES, NONE};
use crate::segment::{IGNORED, LabelScheme, Loaded, Options, Role, Scene};

/// Usual names, in lower case and without punctuation.
const CLASS_FIELDS: &[&str] = &[
    "label",
    "labels",
    "class",
    "classes",
    "classid",
    "classification",
    "category",
    "semantic",
    "semantics",
    "semanticlabel",
    "semanticclass",
    "semanticid",
    "semanticseg",
    "sem",
    "semlabel",
    "semclass",
];
const INSTANCE_FIELDS: &[&str] = &[
    "instance",
    "instances",
    "instanceid",
    "instancelabel",
    "inst",
    "instid",
    "instlabel",
    "ins",
    "inslabel",
    "object",
    "objectid",
    "treeid",
];
/// From here on, `f64` cannot tell whole numbers apart.
const MAX_VALUE: f64 = (1_u64 << 53) as f64;

pub(super) fn index_folder(root: &Path, files: &[PathBuf], warnings: &mut Vec<String>) -> Vec<Scene> {
    let (others, clouds): (Vec<&Path>, _) =
        files.iter().map(PathBuf::as_path).partition(|file| file::is_other_text(file));
    warn(warnings, "texts that do not start with points are left out", others.into_iter());
    let mut scenes: Vec<Scene> = clouds.into_iter().map(|file| scene(root, file)).collect();
    if scenes.iter().all(|scene| scene.split.is_none()) {
        let split = usual_split(as_usual(file_name(root))).map(as_own);
        scenes.iter_mut().for_each(|scene| scene.split = split);
    }
    scenes
}

pub(super) fn scene(root: &Path, file: &Path) -> Scene {
    let name = parts(root, file).collect::<Vec<_>>().join("/");
    Scene {
        split: split_along(parts(root, parent(file)).map(as_usual)).map(as_own),
        // The same cloud may be there in two formats.
        group: name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).into(),
        name,
        path: file.into(),
        label_files: vec![file.into()],
    }
}

fn as_usual(folder: &str) -> &str {
    if is_one_of(folder, &["learn"]) { "train" } else { folder }
}

fn as_own(split: &'static str) -> &'static str {
    if split == "trainval" { "train" } else { split }
}

pub(super) fn load(path: &Path, options: &Options) -> Result<Loaded, DataError> {
    let (scheme, table, mut notes) = (&options.labels, file::table(path, options.cache.as_deref())?, Vec::new());
    if table.rows == 0 {
        return Ok(Loaded::default());
    }
    let fields = LabelFields::find(path, &table, scheme)?;
    let (cloud, ranges) = (fields.cloud(&mut notes)?, scheme.ranges());
    let labels = numbering::labels(table.rows_without(&cloud.dropped).map(|row| {
        let Some(value) = fields.class_value(row)? else { return Ok((IGNORED, None)) };
        let range = ranges.get(ranges.partition_point(|(_, high, _)| *high < value)).filter(|(low, ..)| *low <= value);
        let &(.., class) = range.ok_or_else(|| {
            let remedy = "add it to a class in `data.labels.classes`, or to `data.labels.ignore`";
            fields.refuse(fields.class, &format!("has the value {value}, which is of no class; {remedy}"))
        })?;
        let id = match scheme.classes[usize::from(class)].role {
            Role::Objects => fields.instance_id(row)?,
            Role::Whole => Some(0),
            Role::Background => None,
        };
        Ok((class, id.map(|id| (class, id))))
    }))?;
    Ok(Loaded { cloud, labels, notes })
}

/// The values in a scene's class field, and whether a point of each has an instance. It stops when there are too many.
pub(in crate::segment) fn class_values(scene: &Scene, options: &Options) -> Result<BTreeMap<i64, bool>, DataError> {
    let (table, mut values) = (file::table(&scene.path, options.cache.as_deref())?, BTreeMap::new());
    if table.rows == 0 {
        return Ok(values);
    }
    let fields = LabelFields::find(&scene.path, &table, &options.labels)?;
    for row in table.rows_without(&fields.cloud(&mut Vec::new())?.dropped) {
        if let Some(value) = fields.class_value(row)? {
            *values.entry(value).or_default() |= fields.instance_id(row)?.is_some();
        }
        if values.len() > MAX_CLASSES {
            break;
        }
    }
    Ok(values)
}

/// The fields of one file that a scheme means.
struct LabelFields<'a> {
    path: &'a Path,
    table: &'a Table,
    scheme: &'a LabelScheme,
    class: &'a Field,
    instance: Option<&'a Field>,
}

impl<'a> LabelFields<'a> {
    fn find(path: &'a Path, table: &'a Table, scheme: &'a LabelScheme) -> Result<Self, DataError> {
        let find = |setting: &str, name: &str, usual: &[&str]| {
            let found: Vec<&Field> = match name {
                AUTO => usual.iter().flat_map(|key| table.with_key(key)).collect(),
                _ => table.named(name).into_iter().collect(),
            };
            let problem = match found[..] {
                [only] => return Ok(only),
                [a, b, ..] => format!("has both \"{}\" and \"{}\"", a.name, b.name),
                [] if name == AUTO => "has no field with a usual name for labels".into(),
                [] => format!("has no field \"{name}\""),
            };
            let remedy = format!("set `data.labels.{setting}` to one of its fields ({})", table.field_names());
            Err(DataError::unusable_cloud(path, format!("{problem}; {remedy}")))
        };
        let class = find("class_field", &scheme.class_field, CLASS_FIELDS)?;
        let is_needed = match scheme.instance_field.as_str() {
            AUTO => scheme.classes.is_empty() || scheme.has_objects(),
            name => name != NONE,
        };
        let instance =
            is_needed.then(|| find("instance_field", &scheme.instance_field, INSTANCE_FIELDS)).transpose()?;
        let fields = Self { path, table, scheme, class, instance };
        let has_words = |field: &&Field| table.worded.contains(&field.name);
        match fields.both().into_iter().find(has_words) {
            Some(field) => Err(fields.refuse(field, "holds words; replace them with whole numbers")),
            None => Ok(fields),
        }
    }

    fn both(&self) -> [&'a Field; 2] {
        [self.class, self.instance.unwrap_or(self.class)]
    }

    fn cloud(&self, notes: &mut Vec<String>) -> Result<Cloud, DataError> {
        self.table.cloud(self.path, &self.both(), notes)
    }

    /// None for a point to ignore.
    fn class_value(&self, row: usize) -> Result<Option<i64>, DataError> {
        Ok(self.whole(self.class, row)?.filter(|value| !self.scheme.ignore.contains(value)))
    }

    fn instance_id(&self, row: usize) -> Result<Option<i64>, DataError> {
        let Some(field) = self.instance else { return Ok(None) };
        let id = self.whole(field, row)?.map(|value| value.div_euclid(self.scheme.instance_divisor.into()));
        Ok(id.filter(|id| *id >= 0 && !self.scheme.no_instance.contains(id)))
    }

    /// None for NaN, which is what CloudCompare gives the points that were not labelled.
    fn whole(&self, field: &Field, row: usize) -> Result<Option<i64>, DataError> {
        match self.table.value(field, row) {
            value if value as i64 as f64 == value && value.abs() < MAX_VALUE => Ok(Some(value as i64)),
            value if value.is_nan() => Ok(None),
            value => Err(self.refuse(
                field,
                &format!("has the value {value:?}, but labels are whole numbers below 2^53; check the fields in `data.labels`"),
            )),
        }
    }

    fn refuse(&self, field: &Field, problem: &str) -> DataError {
        DataError::unusable_cloud(self.path, format!("the field \"{}\" {problem}", field.name))
    }
}
