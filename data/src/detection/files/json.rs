//! Json files, and their values as exporters really write them: numbers in quotes, ids as floats, flags as anything.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category as ErrorKind;

use super::text;
use crate::detection::{DataError, Origin};

/// Streams a file, which ought to be `expected`.
pub fn read<T: DeserializeOwned>(file: &Path, max_bytes: u64, expected: &str) -> Result<T, DataError> {
    serde_json::from_reader(text::stream(file, max_bytes)?).map_err(|error| {
        let problem = match error.classify() {
            ErrorKind::Io => return DataError::unreadable(file, error.into()),
            ErrorKind::Eof => format!("is empty or cut short ({error})"),
            ErrorKind::Syntax => format!("is not valid json, which has no NaN, comments or trailing commas ({error})"),
            ErrorKind::Data => format!("is not {expected} ({error})"),
        };
        DataError::damaged(Origin::whole(file), problem)
    })
}

/// Any json value, keeping only what the readers have use for.
#[derive(Clone, Debug, Default)]
pub enum Loose {
    /// Absent, null, a list, or an object without a rotation.
    #[default]
    Nothing,
    Integer(i64),
    Float(f64),
    Text(Box<str>),
    /// An object with CVAT's `rotation`, in degrees.
    Rotated(f64),
}

/// The id of an image or category. `7`, `7.0` and `"7"` are the same id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id {
    Number(i64),
    Text(Box<str>),
}

/// Up to here every whole number is exact as a float.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

impl Loose {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok(),
            Self::Nothing | Self::Rotated(_) => None,
        }
    }

    /// The number, or NaN if there is none. Text that is no number is a fault in `place`.
    pub fn coordinate(&self, place: &str) -> Result<f64, String> {
        match (self.number(), self) {
            (None, Self::Text(text)) => Err(format!("\"{}\" in {place} is not a number", text::excerpt(text))),
            (number, _) => Ok(number.unwrap_or(f64::NAN)),
        }
    }

    pub fn is_set(&self) -> bool {
        matches!(self, Self::Text(text) if text.eq_ignore_ascii_case("true")) || self.number().is_some_and(|n| n != 0.0)
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.trim().into()),
            Self::Integer(number) => Some(number.to_string()),
            _ => self.number().map(|number| number.to_string()),
        }
    }

    pub fn id(&self) -> Option<Id> {
        let whole = || self.number().filter(|n| n.fract() == 0.0 && n.abs() <= MAX_EXACT).map(|n| n as i64);
        match self {
            Self::Integer(number) => Some(Id::Number(*number)),
            Self::Text(text) => {
                let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
                Some(digits.parse().map_or_else(|_| Id::Text(text.clone()), Id::Number))
            }
            _ => whole().map(Id::Number),
        }
    }
}

impl Id {
    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Loose::deserialize(deserializer)?.id().ok_or_else(|| Error::custom("an id is neither a whole number nor text"))
    }
}

impl<'de> Deserialize<'de> for Loose {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor)
    }
}

struct LooseVisitor;

impl<'de> Visitor<'de> for LooseVisitor {
    type Value = Loose;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Loose, E> {
        Ok(Loose::Nothing)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Loose, E> {
        Ok(Loose::Integer(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Loose, E> {
        Ok(Loose::Integer(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Loose, E> {
        Ok(number.try_into().map_or_else(|_| Loose::Text(number.to_string().into()), Loose::Integer))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Loose, E> {
        Ok(Loose::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Loose, E> {
        Ok(Loose::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Loose, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Loose::Nothing)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Loose, A::Error> {
        let mut rotation = None;
        while let Some(key) = fields.next_key::<String>()? {
            if key == "rotation" {
                rotation = fields.next_value::<Loose>()?.number();
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(rotation.map_or(Loose::Nothing, Loose::Rotated))
    }
}
