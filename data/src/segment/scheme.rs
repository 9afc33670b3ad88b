//! How users' own files label their points.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Role;

pub(super) const AUTO: &str = "auto";
pub(super) const NONE: &str = "none";
pub(super) const MAX_CLASSES: usize = 1000;

/// Which fields hold the labels, and what their values mean: the table `[data.labels]` of a recipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabelScheme {
    /// The field with the class: its name, its number from 0, or `auto` for the one with a usual name.
    pub class_field: String,
    /// The field that tells objects apart, likewise; or `none` if no class has objects.
    pub instance_field: String,
    /// The instance id is that field's value divided by this, rounded down.
    pub instance_divisor: u32,
    /// Instance ids that mean none, as negative ones always do. Since many files count from 0, that is an id like any
    /// other unless it is listed here.
    pub no_instance: Vec<i64>,
    /// Values of the class field whose points are neither trained on nor scored, even within a class's range.
    pub ignore: Vec<i64>,
    /// The classes in order. If there are none, each value in the training files becomes one.
    pub classes: Vec<ClassRule>,
}

/// A class, and the values that stand for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassRule {
    /// Its name.
    pub name: String,
    /// How its points make instances.
    #[serde(default)]
    pub role: Role,
    /// Its values in the class field.
    pub values: Vec<Values>,
}

/// One value, or a range of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a range such as [20, 999]")]
pub enum Values {
    /// This value.
    One(i64),
    /// From the first to the second, both included.
    Range([i64; 2]),
}

impl Default for LabelScheme {
    fn default() -> Self {
        Self {
            class_field: AUTO.into(),
            instance_field: AUTO.into(),
            instance_divisor: 1,
            no_instance: Vec::new(),
            ignore: vec![-100, -1],
            classes: Vec::new(),
        }
    }
}

impl LabelScheme {
    /// Names the first setting that cannot work.
    pub fn validate(&self) -> Result<(), String> {
        for (setting, field) in [("class_field", &self.class_field), ("instance_field", &self.instance_field)] {
            if field.trim().is_empty() {
                return Err(format!("`data.labels.{setting}` is empty; give a field's name or number, or \"{AUTO}\""));
            }
        }
        if self.instance_divisor == 0 {
            return Err("`data.labels.instance_divisor` is 0; it must be at least 1".into());
        }
        if self.instance_field == NONE && self.has_objects() {
            return Err(format!(
                "`data.labels.instance_field` is \"{NONE}\", but a class has the role \"objects\"; name the field, or \
                 give each class the role \"whole\" or \"background\""
            ));
        }
        self.check_classes().map_err(|problem| format!("`data.labels.classes` {problem}"))
    }

    fn check_classes(&self) -> Result<(), String> {
        if self.classes.len() > MAX_CLASSES {
            return Err(format!("has over {MAX_CLASSES} classes; merge some"));
        }
        let mut names = HashSet::new();
        for ClassRule { name, values, .. } in &self.classes {
            if name.trim().is_empty() || !names.insert(name) {
                return Err(format!("has the name \"{name}\" twice or blank; give each class a name of its own"));
            }
            if values.is_empty() {
                return Err(format!("gives \"{name}\" no `values`; list those that stand for it"));
            }
            for values in values {
                match *values {
                    Values::One(value) if self.ignore.contains(&value) => {
                        return Err(format!(
                            "gives \"{name}\" the value {value}; remove it there or from `data.labels.ignore`"
                        ));
                    }
                    Values::Range([low, high]) if low > high => {
                        return Err(format!("gives \"{name}\" the range [{low}, {high}]; put the smaller value first"));
                    }
                    _ => {}
                }
            }
        }
        match self.ranges().array_windows().find(|[(_, high, _), (low, ..)]| low <= high) {
            Some(&[(.., first), (value, _, second)]) => {
                let [first, second] = [first, second].map(|class| &self.classes[usize::from(class)].name);
                Err(format!("has the value {value} for both \"{first}\" and \"{second}\"; list each value once"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn has_objects(&self) -> bool {
        self.classes.iter().any(|class| class.role == Role::Objects)
    }

    /// The first and last value of each range and its class, ascending.
    pub(super) fn ranges(&self) -> Vec<(i64, i64, u16)> {
        let mut ranges = Vec::new();
        for (class, rule) in (0..).zip(&self.classes) {
            ranges.extend(rule.values.iter().map(|values| match *values {
                Values::One(value) => (value, value, class),
                Values::Range([low, high]) => (low, high, class),
            }));
        }
        ranges.sort_unstable();
        ranges
    }
}
