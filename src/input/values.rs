//! Values files and `--set`, merged as Helm merges them.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::file::{display_name, read_text};
use super::{manifests, set, yaml};
use crate::limits;
use crate::model::{Location, Text};

/// What the user gave, before any defaults.
#[derive(Clone)]
pub struct Values {
    /// Nulls are kept, since they remove defaults.
    pub given: Value,
    /// The Kubernetes objects among the files, whole.
    pub objects: Vec<Value>,
    sources: Sources,
    /// What the flags alone set.
    flags: Value,
}

/// Values as the command line names them.
#[derive(Clone, Default)]
pub struct Sources {
    files: Vec<(Text, String)>,
    set: Vec<String>,
    set_string: Vec<String>,
}

impl Sources {
    pub fn read(files: &[PathBuf], set: &[String], set_string: &[String]) -> Result<Self> {
        let read = |path: &PathBuf| Ok((display_name(path), read_text(path, limits::TEXT_BYTES)?));
        let files: Vec<(Text, String)> = files.iter().map(read).collect::<Result<_>>()?;
        // An export that failed leaves an empty file, and the defaults must not pass in its place.
        if let Some((name, _)) = files
            .first()
            .filter(|_| files.iter().all(|(_, text)| text.trim().is_empty()))
        {
            bail!("{name} is empty; to check the defaults, leave it out or write {{}} in it");
        }
        Ok(Self {
            files,
            set: set.to_vec(),
            set_string: set_string.to_vec(),
        })
    }

    /// Puts a text beneath all other values.
    pub fn over(mut self, name: Text, text: String) -> Self {
        self.files.insert(0, (name, text));
        self
    }

    pub fn merge(self) -> Result<Values> {
        let (mut given, mut flags, mut objects) =
            (Value::from(Map::new()), Value::from(Map::new()), Vec::new());
        for (file, text) in &self.files {
            for document in yaml::documents(text, file) {
                let document = document?;
                let location = document.location();
                let is_object = is_kubernetes_object(&document.value);
                let members = manifests::items(document.value);
                ensure!(
                    !(is_object && members.is_empty()),
                    "{location}: the list is empty, so it has no values"
                );
                for value in members {
                    if !value.is_object() {
                        bail!("{location}: values must be a map");
                    } else if !is_kubernetes_object(&value) {
                        overlay(&mut given, value);
                        continue;
                    }
                    match &value["spec"] {
                        Value::Null => {}
                        spec @ Value::Object(_) => overlay(&mut given, spec.clone()),
                        _ => bail!("{location}: spec must be a map"),
                    }
                    objects.push(value);
                }
            }
        }
        for (flag, expressions, typed) in [
            ("--set", &self.set, true),
            ("--set-string", &self.set_string, false),
        ] {
            for expression in expressions {
                set::apply(&mut given, expression, typed).context(flag)?;
                set::apply(&mut flags, expression, typed).context(flag)?;
            }
        }
        Ok(Values {
            given,
            objects,
            sources: self,
            flags,
        })
    }
}

fn is_kubernetes_object(value: &Value) -> bool {
    value["apiVersion"].is_string() && value["kind"].is_string()
}

/// Merges one file over another: maps join, and anything else replaces.
fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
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

/// Finds where a value was set, from its dotted path.
pub struct Origins {
    flags: Value,
    documents: Vec<(Value, yaml::Keys)>,
}

impl Values {
    pub fn sources(&self) -> Sources {
        self.sources.clone()
    }

    pub fn origins(&self) -> Origins {
        let documents = self
            .sources
            .files
            .iter()
            .flat_map(|(file, text)| yaml::documents(text, file))
            .flatten();
        let mapped = documents.map(|document| (document.value.clone(), document.keys()));
        Origins {
            flags: self.flags.clone(),
            documents: mapped.collect(),
        }
    }
}

impl Origins {
    /// Where the first value that `sentence` names was set. The path may lie inside a wrapper such as `spec`.
    pub fn of(&self, sentence: &str) -> Option<Location> {
        let words = sentence.split(|c: char| !(c.is_alphanumeric() || "._-".contains(c)));
        // A bare word is only a path at the start, as in "ingress is true".
        let paths = words.map(|word| word.trim_end_matches('.')).enumerate();
        paths
            .filter(|(index, word)| *index == 0 || word.contains(['.', '_']))
            .find_map(|(_, path)| self.of_path(path))
    }

    fn of_path(&self, path: &str) -> Option<Location> {
        let path: Vec<&str> = path
            .trim_start_matches("values.")
            .trim_start_matches("spec.")
            .split('.')
            .collect();
        if find(&self.flags, &path, Vec::new(), 2).is_some() {
            return Some(Location {
                file: "--set".into(),
                line: 0,
            });
        }
        self.documents
            .iter()
            .rev()
            .find_map(|(value, keys)| keys.location(&find(value, &path, Vec::new(), 2)?))
    }
}

fn find<'a>(
    value: &'a Value,
    path: &[&'a str],
    prefix: Vec<&'a str>,
    wrappers: usize,
) -> Option<Vec<&'a str>> {
    if path
        .iter()
        .try_fold(value, |value, step| value.get(step))
        .is_some()
    {
        return Some([&prefix, path].concat());
    }
    let wrappers = wrappers.checked_sub(1)?;
    let is_wrapper = |key: &str, inner: &Value| key == "spec" || inner.get("spec").is_some();
    let mut inner = value
        .as_object()?
        .iter()
        .filter(|(key, inner)| is_wrapper(key, inner));
    inner.find_map(|(key, inner)| {
        find(
            inner,
            path,
            [&prefix[..], &[key.as_str()]].concat(),
            wrappers,
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(text: &str) -> Values {
        Sources::default()
            .over("v.yaml".into(), text.into())
            .merge()
            .unwrap()
    }

    #[test]
    fn maps_join_lists_replace_and_null_removes() {
        let merged = coalesce(
            &json!({"a": {"b": 1, "c": [1], "d": 1}}),
            &json!({"a": {"c": [2], "d": null}}),
        );
        assert_eq!(merged, json!({"a": {"b": 1, "c": [2]}}));
    }

    #[test]
    fn an_object_gives_its_spec() {
        assert_eq!(
            values("apiVersion: a/v1\nkind: A\nspec: {x: no}").given,
            json!({"x": false})
        );
    }

    #[test]
    fn a_value_is_traced_to_its_line() {
        let origins = values("# c\n---\ncr:\n  spec:\n    a:\n      b: 1\n").origins();
        assert_eq!(
            origins.of("the value a.b is 1").unwrap().to_string(),
            "v.yaml:6"
        );
        assert_eq!(origins.of("a.c is 1"), None);
    }
}
