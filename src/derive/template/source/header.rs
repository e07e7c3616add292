//! The header: YAML in a comment at the top of a template.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::files::File;
use crate::model::lenient::typed;

const OPEN: &str = "{#---";
const CLOSE: &str = "---#}";

/// The keys whose loss would change a check. A comment that has one is meant as a header, wherever it is.
const WEIGHTY_KEYS: [&str; 4] = ["operator", "account", "defaults", "schema"];

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub description: String,
    pub operator: bool,
    pub account: Option<String>,
    pub defaults: Value,
    /// A JSON Schema, or the name of the data file that holds one.
    #[serde(deserialize_with = "present")]
    pub schema: Option<Value>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl Header {
    /// Reads the header, and leaves a plain comment in its place.
    pub(super) fn take_from(main: &mut File) -> Result<Self> {
        let mut header = Self::default();
        let mut rest = 0;
        if let Some(comment) = find(&main.text) {
            header = Self::read(main, comment.clone())?;
            // To Jinja `{#-` strips the line break before it, which would pull the output into a `#` comment.
            let opening = comment.start..comment.start + OPEN.len();
            main.text.replace_range(opening, "{# --");
            rest = comment.end;
        }
        if let Some(offset) = misplaced_header(&main.text[rest..]) {
            bail!(
                "{}: this header would be ignored; a template has one header, between {OPEN} and {CLOSE}, \
                 with only comments above it",
                main.line_at(rest + offset)
            );
        }
        if header.defaults.is_null() {
            header.defaults = Map::new().into();
        }
        Ok(header)
    }

    fn read(main: &File, comment: Range<usize>) -> Result<Self> {
        let start = main.line_at(comment.start);
        let Some(text) = main.text[comment][OPEN.len()..].strip_suffix(CLOSE) else {
            bail!("{start}: the header has no {CLOSE}");
        };
        let yaml = File {
            start: start.clone(),
            text: text.into(),
        };
        let header: Option<Self> =
            typed(&yaml.parse_yaml()?).with_context(|| format!("{start}: header"))?;
        let header = header.unwrap_or_default();
        ensure!(
            header.defaults.is_object() || header.defaults.is_null(),
            "{start}: header: defaults must be a map"
        );
        Ok(header)
    }
}

/// The header's comment. Below a licence, a ruled comment such as `{#--- Helpers ---#}` is not one.
fn find(text: &str) -> Option<Range<usize>> {
    let mut previous_end = 0;
    for comment in comments(text) {
        if !text[previous_end..comment.start].lines().all(says_nothing) {
            return None;
        }
        let is_first = text[..comment.start].trim().is_empty();
        let body = &text[comment.clone()];
        if body.starts_with(OPEN) && (is_first || has_weighty_key(body) || starts_with_key(body)) {
            return Some(comment);
        }
        previous_end = comment.end;
    }
    None
}

/// The offset of the first comment that is meant as a header, in a text that must have none.
pub fn misplaced_header(text: &str) -> Option<usize> {
    let is_header = |comment: &Range<usize>| {
        let body = &text[comment.clone()];
        body["{#".len()..].trim_start().starts_with("--") && has_weighty_key(body)
    };
    comments(text).find(is_header).map(|comment| comment.start)
}

/// Each Jinja comment with its delimiters. One that is never closed runs to the end.
fn comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find("{#")?;
        let inside = start + "{#".len();
        end = match text[inside..].find("#}") {
            Some(length) => inside + length + "#}".len(),
            None => text.len(),
        };
        Some(start..end)
    })
}

fn says_nothing(line: &str) -> bool {
    let line = line.trim();
    line.is_empty() || line.starts_with('#') || line == "---"
}

fn has_weighty_key(comment: &str) -> bool {
    // A header may also be a flow map, or JSON.
    let mut entries = comment.split(['\n', '{', ',']);
    entries.any(|entry| key_of(entry).is_some_and(|key| WEIGHTY_KEYS.contains(&key)))
}

/// Whether a block of YAML follows the opening line, so that a misspelt key is found too.
fn starts_with_key(comment: &str) -> bool {
    let mut lines = comment.lines();
    let is_block = lines.next().is_some_and(|line| line.trim_end() == OPEN);
    let first_key = lines.find(|line| !says_nothing(line)).and_then(key_of);
    is_block && first_key.is_some_and(|key| key.chars().all(|c| c.is_ascii_lowercase()))
}

fn key_of(entry: &str) -> Option<&str> {
    let (key, _) = entry.split_once(':')?;
    let key = key
        .strip_prefix("#--")
        .or(key.strip_prefix("# --"))
        .unwrap_or(key);
    Some(key.trim_matches([' ', '-', '"']))
}
