//! Keeps values out of the rendered text. A template prints a stand-in for each, and the value takes its place after
//! the YAML is parsed, so no value can change the structure or its own type.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, Output, Value};
use serde_json::Value as Json;

use super::error::Slip;
use super::nulls::{self, Null};
use super::size;
use crate::input::yaml;
use crate::limits;
use crate::model::Text;

const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';

/// An empty list here means all namespaces, where in a need it would mean none.
#[derive(Debug)]
pub struct TargetNamespaces(pub Vec<Text>);

impl Object for TargetNamespaces {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        self.0
            .get(index.as_usize()?)
            .map(|name| name.as_str().into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

#[derive(Default)]
pub struct StandIns {
    values: Mutex<Vec<Json>>,
    /// The engine's fuel pays for a stand-in, not for the copy of the value behind it.
    printed: AtomicUsize,
    /// What `tojson` has given, by address: a value with the same text is still only a string.
    encoded: Mutex<HashMap<usize, Arc<str>>>,
}

impl StandIns {
    /// The `tojson` filter. Its result is JSON text to other filters, and prints as the value itself.
    pub fn encode(&self, value: &Value) -> Result<Value, Error> {
        let text: Arc<str> = data(value)?.to_string().into();
        lock(&self.encoded).insert(text.as_ptr().addr(), text.clone());
        Ok(Value::from(text))
    }

    fn decode(&self, value: &Value) -> Option<Json> {
        let text = value.as_str()?;
        serde_json::from_str(lock(&self.encoded).get(&text.as_ptr().addr())?).ok()
    }

    pub fn print(&self, out: &mut Output<'_>, value: &Value) -> Result<(), Error> {
        if value.is_safe() {
            return Ok(write!(out, "{value}")?);
        }
        let data = self.decode(value).map_or_else(|| data(value), Ok)?;
        self.charge(&data)?;
        let mut values = lock(&self.values);
        values.push(data);
        Ok(write!(out, "{OPEN}{}{CLOSE}", values.len() - 1)?)
    }

    pub fn restore(&self, output: &mut Json) -> Result<(), Slip> {
        // A macro's output can be printed many times, and each time its values are copied again.
        self.printed.store(0, Ordering::Relaxed);
        let values = lock(&self.values);
        restore(output, &mut Vec::new(), &|index| {
            values
                .get(index)
                .map(|value| self.charge(value).map(|()| value))
                .transpose()
        })
    }

    fn charge(&self, value: &Json) -> Result<(), Error> {
        let nodes = yaml::nodes(value);
        if self.printed.fetch_add(nodes, Ordering::Relaxed) + nodes <= limits::PRINTED_NODES {
            return Ok(());
        }
        let cause = format!(
            "the template prints more than the limit of {} nodes",
            limits::PRINTED_NODES
        );
        Err(Error::new(ErrorKind::InvalidOperation, cause))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn data(value: &Value) -> Result<Json, Error> {
    match value.downcast_object_ref::<TargetNamespaces>() {
        Some(TargetNamespaces(names)) if names.is_empty() => Ok(Json::from(["*"])),
        _ => to_json(value),
    }
}

/// Serializing would quietly turn an undefined value into null, also deep in a list.
pub fn to_json(value: &Value) -> Result<Json, Error> {
    size::of(value, &|member| {
        if member.is_undefined() {
            return Err(ErrorKind::UndefinedError.into());
        }
        Ok(())
    })?;
    serde_json::to_value(value)
        .map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}

/// The printed value with this index, if there is one.
type Lookup<'a, 'b> = &'b dyn Fn(usize) -> Result<Option<&'a Json>, Error>;

fn restore(node: &mut Json, path: &mut Vec<String>, values: Lookup<'_, '_>) -> Result<(), Slip> {
    match node {
        Json::Null => *node = nulls::settle(path, Null::Written)?,
        Json::String(text) if text.contains(OPEN) => {
            *node = substitute(text, values).map_err(|error| Slip::new(path, error.to_string()))?;
            check_printed(node, path, Null::Printed)?;
        }
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                path.push(index.to_string());
                restore(item, path, values)?;
                path.pop();
            }
        }
        Json::Object(fields) => {
            for (key, mut value) in std::mem::take(fields) {
                let key = substitute(&key, values)
                    .and_then(|key| as_text(&key))
                    .map_err(|error| Slip::new(path, error.to_string()))?;
                // The key is not named, since it is a value and may be a secret.
                if fields.contains_key(&key) {
                    return Err(Slip::new(path, "a printed key is written twice"));
                }
                path.push(key.clone());
                restore(&mut value, path, values)?;
                path.pop();
                fields.insert(key, value);
            }
        }
        _ => {}
    }
    Ok(())
}

fn check_printed(node: &Json, path: &mut Vec<String>, null: Null) -> Result<(), Slip> {
    let children: Vec<(String, &Json)> = match node {
        Json::Null => return nulls::settle(path, null).map(drop),
        Json::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), field))
            .collect(),
        _ => return Ok(()),
    };
    for (step, child) in children {
        path.push(step);
        check_printed(child, path, Null::InsidePrinted)?;
        path.pop();
    }
    Ok(())
}

fn substitute(text: &str, values: Lookup<'_, '_>) -> Result<Json> {
    let mut pieces = text.split(OPEN);
    let mut joined = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let cut = "a filter has cut a printed value; build strings with ~";
        let (index, rest) = piece.split_once(CLOSE).context(cut)?;
        let value = values(index.parse().ok().context(cut)?)?.context(cut)?;
        if rest.is_empty() && text.len() == OPEN.len_utf8() + piece.len() {
            return Ok(value.clone());
        }
        joined.extend([as_text(value)?.as_str(), rest]);
    }
    Ok(joined.into())
}

fn as_text(value: &Json) -> Result<String> {
    match value {
        Json::String(text) => Ok(text.clone()),
        Json::Null => bail!("a null value is printed inside a string"),
        other => Ok(other.to_string()),
    }
}
