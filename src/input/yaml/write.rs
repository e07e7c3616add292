//! Writes YAML that Go's parser, and any other, reads back as the same value.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::scalar;

/// A parser looks no further than 1,024 characters for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document in block style, with its keys sorted.
pub fn write(value: &impl Serialize) -> Result<String> {
    let value = serde_json::to_value(value).context("cannot write YAML")?;
    let mut out = String::new();
    block(&value, "", &mut out);
    Ok(out)
}

/// A list of strings on one line.
pub fn write_inline(items: &[impl AsRef<str>]) -> String {
    let words: Vec<String> = items
        .iter()
        .map(|item| string(item.as_ref(), false))
        .collect();
    format!("[{}]", words.join(", "))
}

/// Goes on in the current line, and begins each further one with `indent`.
fn block(value: &Value, indent: &str, out: &mut String) {
    let deeper = format!("{indent}  ");
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { indent });
                out.push_str("- ");
                block(item, &deeper, out);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, field)) in fields.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { indent });
                let key = string(key, true);
                if key.len() > LONGEST_SIMPLE_KEY {
                    out.extend(["? ", &key, "\n", indent]);
                } else {
                    out.push_str(&key);
                }
                match field {
                    Value::Array(items) if !items.is_empty() => {
                        out.extend([":\n", indent]);
                        block(field, indent, out);
                        continue;
                    }
                    Value::Object(inner) if !inner.is_empty() => out.extend([":\n", &deeper]),
                    _ => out.push_str(": "),
                }
                block(field, &deeper, out);
            }
        }
        Value::String(text) => out.extend([&string(text, true), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn string(text: &str, is_in_block: bool) -> String {
    if can_be_plain(text, is_in_block) {
        return text.into();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            _ if character.is_ascii_graphic()
                || character == ' '
                || character.is_alphanumeric() =>
            {
                quoted.push(character);
            }
            ..='\u{ffff}' => quoted.push_str(&format!("\\u{:04x}", character as u32)),
            _ => quoted.push_str(&format!("\\U{:08x}", character as u32)),
        }
    }
    quoted + "\""
}

/// What begins with a letter or a slash is no number and no date, to any parser.
fn can_be_plain(text: &str, is_in_block: bool) -> bool {
    let punctuation = if is_in_block {
        "-._/:@ ,;'()=*"
    } else {
        "-._/:@"
    };
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && scalar::implied(&text.to_ascii_lowercase()).is_none()
}
