//! The images of one folder, in the order of their numbers.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::files::naming::stem;

/// The digits of the largest `u64`.
const MAX_DIGITS: usize = 20;

/// A folder's images in order. Evenly numbered ones take no memory each.
#[derive(Clone, Debug)]
pub(super) struct Images {
    pub folder: PathBuf,
    names: Names,
}

#[derive(Clone, Debug)]
enum Names {
    Numbered(Pattern),
    Listed(Vec<String>),
}

#[derive(Clone, Debug)]
struct Pattern {
    prefix: String,
    suffix: String,
    digits: usize,
    first: u64,
    step: u64,
    count: usize,
}

impl Pattern {
    /// The pattern that starts with `name`.
    fn starting(name: &str, step: u64, count: usize) -> Option<Self> {
        let digits = last_digits(name)?;
        let (prefix, suffix) = (name[..digits.start].into(), name[digits.end..].into());
        Some(Self { prefix, suffix, digits: digits.len(), first: number(name)?, step, count })
    }

    fn numbered(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.prefix, self.suffix, digits = self.digits)
    }

    fn name(&self, index: usize) -> String {
        self.numbered(self.first.saturating_add(self.step.saturating_mul(index as u64)))
    }
}

impl Images {
    /// `2.jpg` comes before `10.jpg`. Among mostly numbered images, one without a number is no frame.
    pub fn new(folder: &Path, mut names: Vec<String>) -> Self {
        if 2 * names.iter().filter(|name| last_digits(name).is_some()).count() > names.len() {
            names.retain(|name| last_digits(name).is_some());
        }
        names.sort_by_cached_key(|name| sort_key(name));
        let pattern = || {
            let step = number(names.get(1)?)?.checked_sub(number(&names[0])?)?;
            let pattern = Pattern::starting(&names[0], step, names.len())?;
            names.iter().enumerate().all(|(index, name)| pattern.name(index) == *name).then_some(pattern)
        };
        Self { folder: folder.into(), names: pattern().map_or_else(|| Names::Listed(names), Names::Numbered) }
    }

    pub fn len(&self) -> usize {
        match &self.names {
            Names::Numbered(pattern) => pattern.count,
            Names::Listed(names) => names.len(),
        }
    }

    pub fn name(&self, index: usize) -> String {
        match &self.names {
            Names::Numbered(pattern) => pattern.name(index),
            Names::Listed(names) => names[index].clone(),
        }
    }

    pub fn path(&self, index: usize) -> PathBuf {
        self.folder.join(self.name(index))
    }

    /// Those with these numbers.
    pub fn within(&self, numbers: Range<u64>) -> Self {
        let names = (0..self.len()).map(|index| self.name(index));
        Self::new(&self.folder, names.filter(|name| number(name).is_some_and(|at| numbers.contains(&at))).collect())
    }

    /// With the gaps in the numbers filled, if that makes `count`. The absent images then fail by name when read.
    pub fn completed(&self, count: usize) -> Option<Self> {
        let Names::Listed(names) = &self.names else { return None };
        let pattern = Pattern::starting(names.first()?, 1, count)?;
        let fits = |name: &String| number(name).is_some_and(|number| pattern.numbered(number) == *name);
        let is_whole = names.iter().all(fits) && pattern.name(count.checked_sub(1)?) == *names.last()?;
        is_whole.then(|| Self { folder: self.folder.clone(), names: Names::Numbered(pattern) })
    }
}

fn last_digits(name: &str) -> Option<Range<usize>> {
    let stem = stem(Path::new(name));
    let end = stem.rfind(|c: char| c.is_ascii_digit())? + 1;
    Some(stem[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len()..end)
}

/// The last number in a file's name.
pub(super) fn number(name: &str) -> Option<u64> {
    name[last_digits(name)?].parse().ok()
}

/// The name in lower case, with all its numbers equally long.
fn sort_key(name: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(name.len() + MAX_DIGITS);
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            key.resize(key.len() + MAX_DIGITS.saturating_sub(run.len()), b'0');
        }
        key.extend(run.iter().map(u8::to_ascii_lowercase));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_numbers_become_a_pattern_and_others_stay_in_order() {
        let cases = [
            ("10.jpg 9.jpg 8.jpg cover.png", "8.jpg 9.jpg 10.jpg", true),
            ("é2_00005.png é2_00000.png", "é2_00000.png é2_00005.png", true),
            ("f10.JPG F2.jpg f1.jpg", "f1.jpg F2.jpg f10.JPG", false),
            ("b.jpg a.jpg", "a.jpg b.jpg", false),
        ];
        for (found, ordered, is_pattern) in cases {
            let images = Images::new(Path::new(""), found.split(' ').map(String::from).collect());
            assert_eq!((0..images.len()).map(|at| images.name(at)).collect::<Vec<_>>().join(" "), ordered);
            assert_eq!(matches!(images.names, Names::Numbered(_)), is_pattern);
        }
    }
}
