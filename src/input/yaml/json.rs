//! A document that is JSON. kubectl reads it as such, which allows more than YAML does: surrogate pairs, for one.

use serde_json::Value;

use super::Fault;
use crate::limits;

/// The value of a text that is one JSON object, and none for any other text.
pub fn parse(text: &str, most_nodes: usize) -> Result<Option<Value>, Fault> {
    let is_json = text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if !is_json {
        return Ok(None);
    }
    check_size(text, most_nodes)?;
    match serde_json::from_str(text) {
        Ok(value) => Ok(Some(value)),
        // A number out of range, or half a surrogate pair.
        Err(error) => Err(Fault::new(
            error.line().saturating_sub(1) as u32,
            "found a number or an escape that JSON cannot hold",
        )),
    }
}

/// Counts without building anything: a tree that is only refused at the limit would take a gigabyte by then.
fn check_size(json: &str, most_nodes: usize) -> Result<(), Fault> {
    let (mut nodes, mut depth, mut line) = (0, 0, 0);
    let mut in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            _ if in_string => {}
            b'\n' => line += 1,
            b',' | b':' => nodes += 1,
            b'[' | b'{' => (nodes, depth) = (nodes + 1, depth + 1),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        if depth > limits::DOCUMENT_NESTING {
            return Err(Fault::too_deep(line));
        }
    }
    if nodes > most_nodes {
        return Err(Fault::too_many_nodes());
    }
    Ok(())
}
