//! Values files and `--set`, merged as Helm merges them.

mod file;
mod object;
mod origins;
mod room;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use self::origins::Origin;
pub use self::origins::Origins;
pub use self::room::Room;
use super::file::{display_name, read_text};
use super::set::{self, Assignment, Flag};
use crate::limits;
use crate::model::{Location, Text};

/// What the user gave, before any defaults.
#[derive(Clone)]
pub struct Values {
    /// Nulls are kept, since they remove defaults.
    pub given: Value,
    /// The Kubernetes objects among the files, whole. One that only carries values, such as a ConfigMap, is left out.
    pub objects: Vec<Value>,
    /// Says so, if two objects of one file give different values for a key. Then only `objects` tells the whole truth.
    pub disagreement: Option<String>,
    sources: Sources,
    origins: Origins,
}

impl Values {
    pub fn sources(&self) -> Sources {
        self.sources.clone()
    }

    pub fn origins(&self) -> Origins {
        self.origins.clone()
    }
}

/// Values as the command line names them.
#[derive(Clone, Default)]
pub struct Sources {
    files: Vec<(Text, String)>,
    assignments: BTreeMap<Flag, Vec<Assignment>>,
    /// A program wrote the files, so their lines mean nothing to a user.
    are_generated: bool,
}

impl Sources {
    pub fn from_files(files: &[PathBuf]) -> Result<Self> {
        let read = |path: &PathBuf| Ok((display_name(path), read_text(path, limits::TEXT_BYTES)?));
        Ok(Self {
            files: files.iter().map(read).collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    pub fn assign(mut self, flag: Flag, expressions: &[String]) -> Result<Self> {
        for expression in expressions {
            let parsed = set::parse(expression, flag).context(flag.name())?;
            self.assignments.entry(flag).or_default().extend(parsed);
        }
        Ok(self)
    }

    /// Has findings name a value's path in place of its file and line.
    pub fn generated(self, are_generated: bool) -> Self {
        Self {
            are_generated,
            ..self
        }
    }

    /// Puts a text beneath all other values. It is read as a file is, so it may be a live object's JSON.
    pub fn over(mut self, name: Text, text: String) -> Self {
        self.files.insert(0, (name, text));
        self
    }

    pub fn merge(self) -> Result<Values> {
        let mut given = Value::from(Map::new());
        let (mut objects, mut origins, mut disagreement) = (Vec::new(), Vec::new(), None);
        let (mut empty_files, mut room) = (Vec::new(), Room::default());
        for (name, text) in &self.files {
            let file = file::read(name, text, &mut room)?;
            if !file.has_content {
                empty_files.push(file.empty_part.unwrap_or_else(|| name.to_string()));
            }
            overlay(&mut given, file.given);
            objects.extend(file.objects);
            origins.extend(file.origins);
            disagreement = disagreement.or(file.disagreement);
        }
        // An export that failed leaves an empty file or `null`, and the defaults must not pass in its place.
        if !self.files.is_empty() && empty_files.len() == self.files.len() {
            let name = &empty_files[0];
            bail!("{name} is empty; to check the defaults, leave it out or write {{}} in it");
        }

        for (flag, assignments) in &self.assignments {
            let mut assigned = Value::from(Map::new());
            for assignment in assignments {
                assignment
                    .apply(&mut given, &mut room)
                    .context(flag.name())?;
                assignment
                    .apply(&mut assigned, &mut room)
                    .context(flag.name())?;
            }
            let (file, line) = (flag.name().into(), 0);
            origins.push(Origin::Assignments(assigned, Location { file, line }));
        }
        Ok(Values {
            given,
            objects,
            disagreement,
            origins: Origins::new(origins, self.are_generated),
            sources: self,
        })
    }
}

/// Merges one file over another: maps join, and anything else replaces.
pub fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// Merges values over defaults. A null removes the default of its key.
pub fn coalesce(defaults: &Value, given: &Value) -> Value {
    let (Value::Object(defaults), Value::Object(given)) = (defaults, given) else {
        return given.clone();
    };
    let mut merged = defaults.clone();
    for (key, value) in given {
        match defaults.get(key) {
            Some(_) if value.is_null() => merged.remove(key),
            default => merged.insert(
                key.clone(),
                coalesce(default.unwrap_or(&Value::Null), value),
            ),
        };
    }
    merged.into()
}

#[cfg(test)]
mod tests;
