//! Reads typed data from objects and from what templates print, and words errors without quoting values.
//!
//! A number passes for a string here, since a template may print one as a name. Installers refuse that, and so does
//! `input::strings` for a manifest.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Text, pattern};

/// Deserializes `value`. An error names the field but never its content, which may be a secret.
pub fn typed<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s)^(invalid (?:type|value): [a-z ]+?) [`\x22].*[`\x22](, expected)")
    });
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = QUOTED
            .replace(&error.inner().to_string(), "$1$2")
            .into_owned();
        match error.path().iter().len() {
            0 => anyhow!(cause),
            _ => anyhow!("{}: {cause}", error.path()),
        }
    })
}

/// The members of a list, and none for anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Empty for anything but a string.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn scalar<E: Error>(value: Value) -> Result<Text, E> {
    match value {
        Value::Null => Ok(Text::default()),
        Value::String(text) => Ok(text.into()),
        Value::Number(number) => Ok(number.to_string().into()),
        Value::Bool(_) => Err(E::custom(
            "expected a string but found a boolean; quote words such as no, on and y",
        )),
        _ => Err(E::custom("expected a string but found a list or a map")),
    }
}

pub fn text<'de, D: Deserializer<'de>>(from: D) -> Result<Text, D::Error> {
    scalar(Value::deserialize(from)?)
}

pub fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Text>, D::Error> {
    or_default::<D, Vec<Value>>(from)?
        .into_iter()
        .map(scalar)
        .collect()
}

pub fn labels<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Value> = or_default(from)?;
    let as_string = |value: Value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Ok(entries
        .into_iter()
        .map(|(key, value)| (key, as_string(value)))
        .collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_names_the_field_and_not_its_content() {
        let error = typed::<BTreeMap<String, Vec<u8>>>(&json!({"data": "hunter2"})).unwrap_err();
        assert_eq!(
            error.to_string(),
            "data: invalid type: string, expected a sequence"
        );
    }
}
