//! Helm's `--set` syntax. Errors name the key and never the value, which may be a secret.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::limits;

enum Step {
    Key(String),
    Index(usize),
}

/// Applies `a.b[0]=x,c={y,z}`. Unless `typed`, every value is a string.
pub fn apply(values: &mut Value, expression: &str, typed: bool) -> Result<()> {
    let mut rest = expression.chars().peekable();
    while rest.peek().is_some() {
        let path = path(&mut rest)?;
        *place(values, &path)? = value(&mut rest, typed)?;
    }
    Ok(())
}

fn path(rest: &mut Peekable<Chars<'_>>) -> Result<Vec<Step>> {
    let (mut path, mut padding) = (Vec::new(), 0);
    loop {
        let (key, mut stop) = until(rest, "=[,.");
        ensure!(!key.is_empty(), "a key is empty");
        ensure!(
            matches!(stop, Some('=' | '[' | '.')),
            "a key has no value; write a comma inside a value as \\,"
        );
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

fn value(rest: &mut Peekable<Chars<'_>>, typed: bool) -> Result<Value> {
    if rest.next_if_eq(&'{').is_none() {
        return Ok(scalar(until(rest, ",").0, typed));
    }
    let mut items = Vec::new();
    loop {
        let (item, stop) = until(rest, ",}");
        items.push(scalar(item, typed));
        if stop.context("a list must end with }")? == '}' {
            rest.next_if_eq(&',');
            return Ok(items.into());
        }
    }
}

/// Reads up to one of `stops`, which is consumed. A backslash escapes the next character.
fn until(rest: &mut Peekable<Chars<'_>>, stops: &str) -> (String, Option<char>) {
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

/// Not YAML's typing: `no`, `0755` and `1.5` stay strings.
fn scalar(text: String, typed: bool) -> Value {
    match text.to_ascii_lowercase().as_str() {
        _ if !typed => text.into(),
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
fn place<'a>(mut value: &'a mut Value, path: &[Step]) -> Result<&'a mut Value> {
    let (mut is_vacant, mut is_item, mut name) = (false, false, "");
    for step in path {
        value = match step {
            Step::Key(key) => {
                if (is_vacant || is_item) && !value.is_object() {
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
        apply(&mut values, expression, true).map(|()| values)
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
