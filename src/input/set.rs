//! Helm's `--set` and its kin. Errors name the key and never the value, which may be a secret.

use std::path::Path;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::file::read_bytes;
use super::values::{Room, overlay};
use super::yaml;
use crate::limits;

/// In the order in which Helm applies them, wherever they stand in the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    Json,
    Typed,
    String,
    File,
    Literal,
}

impl Flag {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::Typed => "--set",
            Self::String => "--set-string",
            Self::File => "--set-file",
            Self::Literal => "--set-literal",
        }
    }
}

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone)]
pub struct Assignment {
    /// Empty for a JSON object, which is merged as a file is.
    path: Vec<Step>,
    value: Value,
}

impl Assignment {
    pub fn apply(&self, values: &mut Value, room: &mut Room) -> Result<()> {
        room.take(yaml::nodes(&self.value))?;
        if self.path.is_empty() {
            overlay(values, self.value.clone());
        } else {
            *place(values, &self.path, room)? = self.value.clone();
        }
        Ok(())
    }
}

/// Applies one flag's `a.b[0]=x,c={y,z}`.
pub fn apply(values: &mut Value, expression: &str, flag: Flag) -> Result<()> {
    let mut room = Room::default();
    parse(expression, flag)?
        .iter()
        .try_for_each(|assignment| assignment.apply(values, &mut room))
}

/// For `--set-file`, this reads the files.
pub fn parse(expression: &str, flag: Flag) -> Result<Vec<Assignment>> {
    if flag == Flag::Json && expression.trim_start().starts_with('{') {
        let value = serde_json::from_str(expression).context("the JSON is invalid")?;
        return Ok(vec![Assignment {
            path: Vec::new(),
            value: as_go_reads(value),
        }]);
    }
    let (mut rest, mut assignments) = (expression.chars(), Vec::new());
    while !rest.as_str().is_empty() {
        let path = path(&mut rest, flag)?;
        let value = value(&mut rest, flag).map_err(|error| match flag {
            Flag::Json | Flag::File => error.context(format!("key {}", spell(&path))),
            // After a comma that was not escaped, the key is part of a value.
            Flag::Typed | Flag::String | Flag::Literal => error,
        })?;
        assignments.push(Assignment { path, value });
    }
    Ok(assignments)
}

/// How often a `--set-file` names standard input.
pub fn reads_of_stdin(expression: &str) -> usize {
    let assignments = parse(expression, Flag::String).unwrap_or_default();
    let files = assignments.iter().flat_map(|Assignment { value, .. }| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    files.filter(|file| *file == "-").count()
}

fn spell(path: &[Step]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => format!(".{key}"),
        Step::Index(index) => format!("[{index}]"),
    });
    steps.collect::<String>().split_off(1)
}

fn path(rest: &mut Chars<'_>, flag: Flag) -> Result<Vec<Step>> {
    let (mut path, mut padding) = (Vec::new(), 0);
    loop {
        let (key, mut stop) = match flag {
            Flag::Literal => literally_until(rest, "=[."),
            _ => until(rest, "=[,."),
        };
        ensure!(!key.is_empty(), "a key is empty");
        match (stop, flag) {
            (Some('=' | '[' | '.'), _) => {}
            (_, Flag::Json | Flag::Literal) => bail!("a key has no value"),
            _ => bail!("a key has no value; write a comma inside a value as \\,"),
        }
        path.push(Step::Key(key));
        while stop == Some('[') {
            let (digits, closed) = until(rest, "]");
            let index: usize = digits
                .parse()
                .ok()
                .filter(|_| closed.is_some())
                .context("a list index is no number")?;
            padding = index.saturating_add(padding);
            ensure!(
                padding <= limits::SET_INDEX,
                "a list index is above the limit of {}",
                limits::SET_INDEX
            );
            path.push(Step::Index(index));
            stop = rest.next();
        }
        ensure!(
            path.len() < limits::NESTING / 2,
            "a key is nested deeper than the limit of {}",
            limits::NESTING / 2
        );
        match stop {
            Some('=') => return Ok(path),
            Some('.') => {}
            _ => bail!("expected = or . after a list index"),
        }
    }
}

fn value(rest: &mut Chars<'_>, flag: Flag) -> Result<Value> {
    match flag {
        Flag::Json => json(rest),
        Flag::Literal => Ok(rest.collect::<String>().into()),
        // Helm reads no file for an assignment that ends the flag.
        Flag::File if rest.as_str().is_empty() => Ok("".into()),
        Flag::File => one_or_list(rest, content),
        Flag::Typed => one_or_list(rest, |text| Ok(typed(text))),
        Flag::String => one_or_list(rest, |text| Ok(text.into())),
    }
}

fn one_or_list(rest: &mut Chars<'_>, read: fn(String) -> Result<Value>) -> Result<Value> {
    if !skip(rest, '{') {
        return read(until(rest, ",").0);
    }
    let mut items = Vec::new();
    loop {
        let (item, stop) = until(rest, ",}");
        let stop = stop.context("a list must end with }")?;
        items.push(read(item)?);
        if stop == '}' {
            skip(rest, ',');
            return Ok(items.into());
        }
    }
}

fn json(rest: &mut Chars<'_>) -> Result<Value> {
    let text = rest.as_str().trim_start();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let value = if text.starts_with(',') {
        None
    } else {
        stream.next().transpose().context("the JSON is invalid")?
    };
    *rest = text[stream.byte_offset()..].trim_start().chars();
    skip(rest, ',');
    Ok(as_go_reads(value.unwrap_or_default()))
}

/// Go has one type for JSON's numbers, so `1.0` and `1e3` are whole.
fn as_go_reads(value: Value) -> Value {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.into_iter().map(as_go_reads).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, as_go_reads(field)))
            .collect(),
        other => match other.as_f64() {
            Some(number) if number.fract() == 0.0 && number.abs() < LARGEST_EXACT => {
                (number as i64).into()
            }
            _ => other,
        },
    }
}

/// The error leaves the file's name out, since it may be the content, given by mistake.
fn content(file: String) -> Result<Value> {
    let bytes = read_bytes(Path::new(&file), limits::TEXT_BYTES).context("cannot read its file")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn skip(rest: &mut Chars<'_>, wanted: char) -> bool {
    let is_next = rest.as_str().starts_with(wanted);
    if is_next {
        rest.next();
    }
    is_next
}

/// Reads up to one of `stops`, which is consumed. A backslash escapes the next character.
fn until(rest: &mut Chars<'_>, stops: &str) -> (String, Option<char>) {
    let mut text = String::new();
    while let Some(next) = rest.next() {
        match next {
            '\\' => text.extend(rest.next()),
            stop if stops.contains(stop) => return (text, Some(stop)),
            other => text.push(other),
        }
    }
    (text, None)
}

fn literally_until(rest: &mut Chars<'_>, stops: &str) -> (String, Option<char>) {
    let text = rest.as_str();
    let (before, after) = text.split_at(text.find(|c| stops.contains(c)).unwrap_or(text.len()));
    *rest = after.chars();
    (before.into(), rest.next())
}

/// Not YAML's typing: `no`, `0755` and `1.5` stay strings.
fn typed(text: String) -> Value {
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        "0" => 0.into(),
        padded if padded.starts_with('0') => text.into(),
        other => other
            .parse::<i64>()
            .map_or_else(|_| text.into(), Value::from),
    }
}

/// The value at the end of `path`. Maps and lists on the way are made, and only a list's item gives way to a map.
fn place<'a>(mut value: &'a mut Value, path: &[Step], room: &mut Room) -> Result<&'a mut Value> {
    let (mut is_vacant, mut is_item, mut name) = (false, false, "");
    for step in path {
        value = match step {
            Step::Key(key) => {
                if (is_vacant || is_item) && !value.is_object() {
                    room.take(limits::NODES_PER_MAP)?;
                    *value = Map::new().into();
                }
                let Value::Object(fields) = value else {
                    bail!("{name} has a value that is no map, so Helm sets no key in it");
                };
                (is_vacant, is_item, name) = (!fields.contains_key(key), false, key);
                fields.entry(key).or_insert(Value::Null)
            }
            Step::Index(index) => {
                if is_vacant {
                    *value = Value::Array(Vec::new());
                }
                let Value::Array(items) = value else {
                    bail!("{name} has a value that is no list, so Helm sets no item in it");
                };
                room.take((index + 1).saturating_sub(items.len()))?;
                items.resize(items.len().max(index + 1), Value::Null);
                (is_vacant, is_item) = (items[*index].is_null(), true);
                &mut items[*index]
            }
        };
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(expression: &str) -> Result<Value> {
        let mut values = json!({});
        apply(&mut values, expression, Flag::Typed).map(|()| values)
    }

    #[test]
    fn only_booleans_integers_and_null_are_typed() {
        let values = set("a={no,0755,1e3,1.5,[],false,TRUE,123,-3,null},b={}").unwrap();
        assert_eq!(
            values,
            json!({"a": ["no", "0755", "1e3", "1.5", "[]", false, true, 123, -3, null], "b": [""]})
        );
    }

    #[test]
    fn an_index_pads_and_a_backslash_escapes() {
        assert_eq!(
            set(r"h[1].k=v,a\.b=c\,d").unwrap(),
            json!({"h": [null, {"k": "v"}], "a.b": "c,d"})
        );
    }

    #[test]
    fn a_key_or_an_index_in_a_value_of_another_type_is_an_error() {
        for expression in [
            "a=1,a.b=2",
            "a=null,a.b=2",
            "a.b=1,a[0]=2",
            "a[0]=1,a[0][0]=2",
        ] {
            assert!(set(expression).is_err(), "{expression}");
        }
        assert_eq!(set("a.b=1,a=2").unwrap(), json!({"a": 2}));
        assert_eq!(set("a[0]=1,a[0].b=2").unwrap(), json!({"a": [{"b": 2}]}));
    }

    #[test]
    fn a_key_without_a_value_is_an_error() {
        assert!(set("a=1,b").is_err());
    }
}
