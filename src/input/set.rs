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
        *path.iter().fold(&mut *values, descend) = value(&mut rest, typed)?;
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

fn descend<'a>(value: &'a mut Value, step: &Step) -> &'a mut Value {
    match step {
        Step::Key(key) => {
            if !value.is_object() {
                *value = Map::new().into();
            }
            &mut value[key]
        }
        Step::Index(index) => {
            let mut items = if let Value::Array(items) = value.take() {
                items
            } else {
                Vec::new()
            };
            items.resize(items.len().max(index + 1), Value::Null);
            *value = items.into();
            &mut value[index]
        }
    }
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
    fn a_key_without_a_value_is_an_error() {
        assert!(set("a=1,b").is_err());
    }
}
