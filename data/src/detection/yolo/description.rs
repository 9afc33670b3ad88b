//! The file that names a YOLO dataset's classes and splits: a yaml file, or Darknet's `obj.data`.

use std::path::{Path, PathBuf};

use super::labels::Columns;
use super::yaml::{self, Field, Node};
use crate::detection::classes::Classes;
use crate::detection::files::finder::{self, Finder};
use crate::detection::files::{naming, text};
use crate::detection::{DataError, Origin};

/// A description lies at the top of its dataset, or one folder down after unpacking.
const MAX_DEPTH: usize = 2;
const USUAL_STEMS: [&str; 3] = ["data", "dataset", "obj"];

/// The settings that matter for reading. Others, above all `download`, are never acted on.
pub struct Description {
    pub file: PathBuf,
    pub entries: Vec<Entry>,
    pub columns: Columns,
    path: Option<String>,
    names: Option<Names>,
    /// The stated number of classes, and its line.
    count: Option<(usize, u32)>,
}

/// A folder or list of images that belongs to a split.
pub struct Entry {
    pub split: &'static str,
    pub path: String,
    pub line: u32,
    /// Exporters write such an entry whether or not the split exists.
    pub optional: bool,
}

enum Names {
    Listed(Vec<String>),
    InFile(String),
}

impl Description {
    pub fn has_suitable_name(file: &Path) -> bool {
        ["yaml", "yml", "data"].iter().any(|extension| naming::has_extension(file, extension))
    }

    /// The description among a dataset's files, if there is one.
    pub fn find_among(root: &Path, files: &[PathBuf]) -> Result<Option<Self>, DataError> {
        let depth = |file: &Path| naming::parts(root, file).count();
        let has_names = |file: &Path| {
            let is_names = |word: &str| word.eq_ignore_ascii_case("names");
            let head = text::head(file);
            text::rows(&head)
                .any(|(_, row)| !row.starts_with('#') && row.split([':', '=', ' ', '\t', '"', '\'', '{']).any(is_names))
        };
        let is_usual = |file: &Path| naming::is_one_of(naming::stem(file), &USUAL_STEMS);
        let mut candidates: Vec<_> = files
            .iter()
            .filter(|file| Self::has_suitable_name(file) && depth(file) <= MAX_DEPTH)
            .filter(|file| has_names(file) || naming::file_name(file).eq_ignore_ascii_case("data.yaml"))
            .map(|file| ((depth(file), !is_usual(file), naming::has_extension(file, "data")), file))
            .collect();
        candidates.sort();
        match candidates[..] {
            [] => Ok(None),
            [(rank, first), (next_rank, second), ..] if rank == next_rank => Err(DataError::ambiguous(
                first,
                second,
                "both describe a dataset; give the file in place of the folder",
            )),
            [(_, file), ..] => Self::read(file).map(Some),
        }
    }

    pub fn read(file: &Path) -> Result<Self, DataError> {
        let source = text::read(file, text::MAX_LABEL_BYTES)?;
        let is_darknet = naming::has_extension(file, "data");
        let fields = if is_darknet { darknet_fields(&source) } else { yaml::parse(file, &source)? };
        let columns = Columns::BoxOrPolygon;
        let mut this = Self { file: file.into(), entries: Vec::new(), columns, path: None, names: None, count: None };
        for field in fields.iter().filter(|field| !field.value.is_null()) {
            match field.key.as_str() {
                "path" => this.path = Some(scalar(file, field, &field.value)?),
                "names" => this.names = Some(names(file, field)?),
                "kpt_shape" => this.columns = Columns::BoxAndKeypoints,
                key if key == if is_darknet { "classes" } else { "nc" } => {
                    let count = field.value.scalar().and_then(|count| count.parse().ok());
                    this.count =
                        Some((count.ok_or_else(|| damaged(file, field, "is not a whole number"))?, field.line));
                }
                key => {
                    let Some(split) = naming::usual_split(key) else { continue };
                    let optional = split == "test" || (is_darknet && split == "val");
                    let paths =
                        if let Node::List(paths) = &field.value { paths } else { std::slice::from_ref(&field.value) };
                    for path in paths {
                        this.entries.push(Entry {
                            split,
                            path: scalar(file, field, path)?,
                            line: field.line,
                            optional,
                        });
                    }
                }
            }
        }
        Ok(this)
    }

    /// The folders to which entries may be relative: `path` if it exists here, and the description's own.
    pub fn bases(&self, finder: &mut Finder) -> Vec<PathBuf> {
        let folder = naming::parent(&self.file);
        let stated = self.path.as_ref().and_then(|path| finder.find_written(folder, path));
        stated.into_iter().chain([folder.into()]).collect()
    }

    /// Finds the folder or file that the setting `key` names.
    pub fn resolve(
        &self,
        bases: &[PathBuf],
        key: &str,
        written: &str,
        finder: &mut Finder,
    ) -> Result<PathBuf, DataError> {
        let as_written = bases.iter().find_map(|base| finder.find_written(base, written));
        // Roboflow's `../`, CVAT's `data/` and another machine's folders are dropped, but never the split's own name.
        let steps = finder::steps(written);
        let split = |steps: &[&str]| naming::split_along(steps.iter().copied());
        let mut tails =
            (1..steps.len()).map(|dropped| &steps[dropped..]).take_while(|tail| split(tail) == split(&steps));
        as_written
            .or_else(|| tails.find_map(|tail| bases.iter().find_map(|base| finder.find(base, tail))))
            .ok_or_else(|| DataError::MissingEntry { file: self.file.clone(), key: key.into(), entry: written.into() })
    }

    /// The classes, if the description or a list beside it names them.
    pub fn classes(&self, bases: &[PathBuf], finder: &mut Finder) -> Result<Option<Classes>, DataError> {
        let classes = match &self.names {
            Some(Names::Listed(names)) => Classes::new(names.clone(), self.file.display()),
            Some(Names::InFile(path)) => Classes::from_file(&self.resolve(bases, "names", path, finder)?)?,
            None => {
                let beside = finder.find(naming::parent(&self.file), &["classes.txt"]);
                let Some(list) = beside else { return Ok(None) };
                Classes::from_file(&list)?
            }
        };
        match self.count {
            Some((count, line)) if count != classes.names.len() => {
                let problem = format!("states {count} classes, but there are {} names", classes.names.len());
                Err(DataError::damaged(Origin::line(&self.file, line), problem))
            }
            _ => Ok(Some(classes)),
        }
    }
}

fn darknet_fields(source: &str) -> Vec<Field> {
    let field = |(line, row): (u32, &str)| {
        let (key, value) = row.split_once('=')?;
        let value = text::unquoted(value.split(" #").next()?.split(" ;").next()?);
        Some(Field { key: key.trim().to_lowercase(), line, value: Node::Scalar(value.into()) })
    };
    text::rows(source).filter_map(field).collect()
}

fn names(file: &Path, field: &Field) -> Result<Names, DataError> {
    let names: Vec<&Node> = match &field.value {
        Node::List(names) => names.iter().collect(),
        Node::Map(by_index) => {
            let mut indexed: Vec<(Option<usize>, &Node)> =
                by_index.iter().map(|f| (f.key.parse().ok(), &f.value)).collect();
            indexed.sort_by_key(|(index, _)| *index);
            if indexed.iter().enumerate().any(|(expected, (index, _))| *index != Some(expected)) {
                return Err(damaged(file, field, "must number the classes 0, 1, 2, ... without gaps or repeats"));
            }
            indexed.into_iter().map(|(_, name)| name).collect()
        }
        other => return scalar(file, field, other).map(Names::InFile),
    };
    names.into_iter().map(|name| scalar(file, field, name)).collect::<Result<_, _>>().map(Names::Listed)
}

fn scalar(file: &Path, field: &Field, node: &Node) -> Result<String, DataError> {
    let value =
        node.scalar().ok_or_else(|| damaged(file, field, "has a list, map or alias where plain text belongs"))?;
    if value.is_empty() {
        return Err(damaged(file, field, "has an empty entry"));
    }
    Ok(text::name(value, || Origin::line(file, field.line))?.into())
}

fn damaged(file: &Path, field: &Field, problem: &str) -> DataError {
    DataError::damaged(Origin::line(file, field.line), format!("`{}` {problem}", field.key))
}
