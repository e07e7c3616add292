//! Leaves the schemas out of a CRD. They are most of a large chart, and few checks read them.

use memchr::memmem;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::measure::Ruler;
use super::{Room, parse};
use crate::model::{UnreadSchemas, lenient};

const KEY: &str = "openAPIV3Schema";
/// It stands in for a schema, as the one item of a list. That form is an error inside brackets.
const STAND_IN: &str = "unread";

/// The CRD in `text` with null for each schema, if it is certain that the whole is valid and has no other difference.
pub fn parse_without(text: &str, room: &mut Room) -> Option<(Value, UnreadSchemas)> {
    let (outline, lengths) = cut(text)?;
    // An alias could copy a stand-in, and a directive could give a schema's tags another meaning.
    if outline.contains('&') || outline.contains("%TAG") {
        return None;
    }
    let mut crd = parse(&outline, Dialect::Installer, room).ok()?;
    let is_crd =
        crd["kind"] == "CustomResourceDefinition" && crd["apiVersion"] == "apiextensions.k8s.io/v1";
    // The key may also have been found elsewhere, as in the text of an annotation.
    if !is_crd || crd.get("items").is_some() || take_stand_ins(&mut crd) != lengths.len() {
        return None;
    }
    let nulls = lengths.len() * "null".len();
    let json_length = crd.to_string().len() - nulls + lengths.iter().sum::<usize>();
    Some((crd, UnreadSchemas::new(text, json_length, whole_json)))
}

/// The text with a stand-in for each schema, and the length of each as JSON.
fn cut(text: &str) -> Option<(String, Vec<usize>)> {
    let (mut outline, mut lengths) = (String::new(), Vec::new());
    let (mut ruler, mut rest) = (Ruler::default(), text);
    while let Some(at) = memmem::find(rest.as_bytes(), KEY.as_bytes()) {
        let (before, after) = (&rest[..at], &rest[at + KEY.len()..]);
        let (_, indentation) = before.rsplit_once('\n')?;
        let block = after.strip_prefix(":\n").or(after.strip_prefix(":\r\n"))?;
        if indentation.is_empty() || indentation.contains(|character| character != ' ') {
            return None;
        }
        let (length, after_block) = ruler.block(block, indentation.len())?;
        outline.extend([before, KEY, ":\n", indentation, " - ", STAND_IN, "\n"]);
        lengths.push(length);
        rest = after_block;
    }
    (!lengths.is_empty()).then(|| (outline + rest, lengths))
}

/// Gives how many there were.
fn take_stand_ins(crd: &mut Value) -> usize {
    let mut taken = 0;
    for version in 0..lenient::items(&crd["spec"]["versions"]).len() {
        if let Some(schema) = crd.pointer_mut(&format!("/spec/versions/{version}/schema/{KEY}"))
            && *schema == json!([STAND_IN])
        {
            *schema = Value::Null;
            taken += 1;
        }
    }
    taken
}

fn whole_json(text: &str) -> String {
    let crd = parse(text, Dialect::Installer, &mut { Room::OF_A_FILE }).ok();
    crd.expect("a text that was measured is valid").to_string()
}

#[cfg(test)]
mod tests;
