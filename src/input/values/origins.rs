//! Finds the file and line that set a value.

use std::sync::Arc;

use serde_json::Value;

use crate::input::yaml::Keys;
use crate::model::Location;

/// A place in a document.
#[derive(Clone)]
pub struct Place {
    keys: Arc<Keys>,
    document: Location,
    path: Vec<String>,
}

impl Place {
    pub fn root(keys: Keys, document: Location) -> Self {
        Self {
            keys: Arc::new(keys),
            document,
            path: Vec::new(),
        }
    }

    pub fn join(&self, steps: &[&str]) -> Self {
        let mut place = self.clone();
        place.path.extend(steps.iter().map(|step| step.to_string()));
        place
    }

    /// The line of its key, or else of its document.
    pub fn location(&self) -> Location {
        self.keys
            .location(&self.steps())
            .unwrap_or_else(|| self.document.clone())
    }

    /// Where the text that lies here begins. Unless its lines are the file's, they are counted on their own.
    pub fn start_of_text(&self) -> Location {
        self.keys.literal_block(&self.steps()).unwrap_or_else(|| {
            let key = self.path.last().map_or("", String::as_str);
            let file = format!("{} ({key})", self.document.file).into();
            Location { file, line: 1 }
        })
    }

    fn steps(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }
}

/// Some values, and where they are written.
pub enum Origin {
    Document(Value, Place),
    /// Values that have no keys of their own in a file.
    Assignments(Value, Location),
}

impl Origin {
    fn find<'a>(&'a self, path: &[&'a str]) -> Option<(Vec<&'a str>, &'a Value)> {
        let (Self::Document(values, _) | Self::Assignments(values, _)) = self;
        find(values, path, WRAPPERS)
    }

    fn locate(&self, path: &[&str], is_meant: &impl Fn(&Value) -> bool) -> Option<Location> {
        let (path, value) = self.find(path)?;
        if !is_meant(value) {
            return None;
        }
        Some(match self {
            Self::Document(_, place) => place.join(&path).location(),
            Self::Assignments(_, location) => location.clone(),
        })
    }
}

/// The sources of values, the weakest first.
#[derive(Clone)]
pub struct Origins {
    all: Arc<[Origin]>,
    are_generated: bool,
}

impl Origins {
    pub(super) fn new(origins: Vec<Origin>, are_generated: bool) -> Self {
        Self {
            all: origins.into(),
            are_generated,
        }
    }

    /// Where the first value that `sentence` names was set. The path may lie inside a wrapper such as `spec`.
    pub fn of(&self, sentence: &str) -> Option<Location> {
        let is_in_path = |character: char| character.is_alphanumeric() || "._-".contains(character);
        for (index, word) in sentence
            .split(|character| !is_in_path(character))
            .enumerate()
        {
            let word = word.trim_end_matches('.');
            // A bare word is only a path at the start, as in "ingress is true".
            if index > 0 && !word.contains(['.', '_']) {
                continue;
            }
            let path = word
                .trim_start_matches("values.")
                .trim_start_matches("spec.");
            let path: Vec<&str> = path.split('.').collect();
            let Some((whole, _)) = self.all.iter().rev().find_map(|origin| origin.find(&path))
            else {
                continue;
            };
            if !self.are_generated {
                return self.at(&path, |_| true);
            }
            // The whole path stands for the place, unless the sentence has it already.
            let file = whole.join(".");
            return (file != word).then(|| Location {
                file: file.into(),
                line: 0,
            });
        }
        None
    }

    /// The strongest source that sets `path` to a value that `is_meant`. A step into a list is its index.
    pub fn at(&self, path: &[&str], is_meant: impl Fn(&Value) -> bool) -> Option<Location> {
        if self.are_generated {
            return None;
        }
        self.all
            .iter()
            .rev()
            .find_map(|origin| origin.locate(path, &is_meant))
    }
}

/// An operator's chart holds a custom resource's values two keys deep, as in `cr.spec`.
const WRAPPERS: usize = 2;

/// The value at `path`, and the whole path to it, with any wrappers.
fn find<'a>(
    values: &'a Value,
    path: &[&'a str],
    wrappers: usize,
) -> Option<(Vec<&'a str>, &'a Value)> {
    let child = |parent: &'a Value, step: &&str| match parent {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step),
    };
    if let Some(value) = path.iter().try_fold(values, child) {
        return Some((path.to_vec(), value));
    }
    let wrappers = wrappers.checked_sub(1)?;
    for (key, inner) in values.as_object()? {
        if (key == "spec" || inner.get("spec").is_some())
            && let Some((mut path, value)) = find(inner, path, wrappers)
        {
            path.insert(0, key);
            return Some((path, value));
        }
    }
    None
}
