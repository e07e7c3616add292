//! The header: YAML in a comment at the top of a template.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::files::File;
use crate::model::Location;
use crate::model::lenient::typed;

const OPEN: &str = "{#---";
const CLOSE: &str = "---#}";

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
    #[serde(skip)]
    pub location: Location,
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
        let header = Self {
            location: start.clone(),
            ..header.unwrap_or_default()
        };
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
        if body.starts_with(OPEN) && (is_first || sets_a_check(body) || starts_with_key(body)) {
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
        body["{#".len()..].trim_start().starts_with("--") && sets_a_check(body)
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

/// Whether a comment sets a key whose loss would change a check. A title such as `operator: its needs` does not.
fn sets_a_check(comment: &str) -> bool {
    // A header may also be a flow map, or JSON.
    comment
        .split(['\n', '{', ','])
        .filter_map(entry)
        .any(|(key, value)| match key {
            "operator" => ["true", "yes", "on"].contains(&value.to_lowercase().as_str()),
            "account" => value.contains(':'),
            "defaults" | "schema" => value.is_empty() || value.starts_with("data/"),
            _ => false,
        })
}

/// Whether a block of YAML follows the opening line, so that a misspelt key is found too.
fn starts_with_key(comment: &str) -> bool {
    let mut lines = comment.lines();
    let is_block = lines.next().is_some_and(|line| line.trim_end() == OPEN);
    let first = lines.find(|line| !says_nothing(line)).and_then(entry);
    is_block && first.is_some_and(|(key, _)| key.chars().all(|c| c.is_ascii_lowercase()))
}

/// The key of `key: value`, and the first word of the value.
fn entry(text: &str) -> Option<(&str, &str)> {
    let (key, value) = text.split_once(':')?;
    let is_opening_line = key.starts_with("#-") || key.starts_with("# -");
    let key = if is_opening_line { &key[1..] } else { key };
    let word = value.split(['#', '}']).next()?.split_whitespace().next();
    Some((
        key.trim_matches([' ', '-', '"']),
        word.unwrap_or_default().trim_matches(['"', '-']),
    ))
}
