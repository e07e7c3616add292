//! YAML and JSON text to documents, read as Helm and kubectl read them.

use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::budget::{Budget, BudgetBreach, EnforcingPolicy, check_yaml_budget};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::path_map::PathMap;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

use crate::limits;
use crate::model::{Location, Text};

pub struct Document<'a> {
    pub value: Value,
    pub text: &'a str,
    /// Where `text` begins.
    pub start: Location,
}

impl Document<'_> {
    /// The first line that is neither blank nor a comment.
    pub fn location(&self) -> Location {
        let skipped = self
            .text
            .lines()
            .take_while(|line| matches!(line.trim_start().chars().next(), None | Some('#')));
        Location {
            file: self.start.file.clone(),
            line: self.start.line + skipped.count(),
        }
    }

    /// The lines of its keys, counted from the start of `text`.
    pub fn paths(&self) -> Option<PathMap> {
        let read =
            |from: serde_saphyr::Deserializer<'_, '_>| from.deserialize_with_path_map::<Value>();
        serde_saphyr::with_deserializer_from_str_with_options(self.text, options(), read)
            .ok()
            .map(|(_, paths)| paths)
    }
}

#[derive(Debug)]
pub struct SyntaxError {
    pub location: Location,
    pub cause: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.location, self.cause)
    }
}

impl std::error::Error for SyntaxError {}

fn options() -> Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        ignore_binary_tag_for_string: true,
        // An excerpt could show a Secret's data.
        with_snippet: false,
        emit_comments: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: limits::ALIASED_NODES },
        budget: budget(),
    }
}

fn budget() -> Option<Budget> {
    serde_saphyr::budget! {
        max_depth: limits::NESTING - 2,
        max_nodes: limits::NODES_PER_DOCUMENT,
        max_events: 2 * limits::NODES_PER_DOCUMENT,
        max_total_scalar_bytes: limits::MANIFEST_BYTES as usize,
        max_merge_keys: limits::ALIASED_NODES,
        enforce_alias_anchor_ratio: false,
    }
}

/// Every document of `text`, the empty ones too, one at a time.
pub fn documents<'a>(
    text: &'a str,
    file: &Text,
) -> impl Iterator<Item = Result<Document<'a>, SyntaxError>> {
    // The library bounds the aliases of one document, which leaves a file of many documents unbounded.
    let mut aliased = 0;
    split(text)
        .flat_map(split_json)
        .flat_map(move |(line, text)| {
            let start = Location {
                file: file.clone(),
                line,
            };
            let refuse = |cause: String| {
                vec![Err(SyntaxError {
                    location: start.clone(),
                    cause,
                })]
            };
            if has_too_many_nodes(text) {
                return refuse(format!(
                    "the document has more than the limit of {} nodes",
                    limits::NODES_PER_DOCUMENT
                ));
            }
            let values = match parse(text) {
                Ok(values) => values,
                Err(error) => return vec![Err(describe(&error, text, start))],
            };
            aliased += values
                .iter()
                .map(nodes)
                .sum::<usize>()
                .saturating_sub(text.len() + 1);
            if aliased > limits::ALIASED_NODES {
                return refuse(too_many_aliases());
            }
            values
                .into_iter()
                .map(|value| {
                    Ok(Document {
                        value,
                        text,
                        start: start.clone(),
                    })
                })
                .collect()
        })
}

fn too_many_aliases() -> String {
    format!(
        "aliases add more than the limit of {} nodes",
        limits::ALIASED_NODES
    )
}

/// A long string counts as the nodes that would fill as much memory. Without aliases, a node takes a byte of text.
pub fn nodes(value: &Value) -> usize {
    let of_text = |text: &str| text.len() / size_of::<Value>();
    1 + match value {
        Value::String(text) => of_text(text),
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| of_text(key) + nodes(value))
            .sum(),
        _ => 0,
    }
}

/// Counts without building anything: a tree that is only refused at the limit would take a gigabyte by then.
fn has_too_many_nodes(text: &str) -> bool {
    let count = |budget| {
        check_yaml_budget(text, budget, EnforcingPolicy::AllContent)
            .ok()?
            .breached
    };
    text.len() > limits::NODES_PER_DOCUMENT
        && matches!(
            budget().and_then(count),
            Some(BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. })
        )
}

/// A text that holds one document, or none.
pub fn single(text: &str, file: &Text) -> Result<Value> {
    let mut found = documents(text, file)
        .filter(|document| !document.as_ref().is_ok_and(|it| it.value.is_null()));
    let first = found
        .next()
        .transpose()?
        .map(|document| document.value)
        .unwrap_or_default();
    match found.next().transpose()? {
        Some(second) => Err(SyntaxError {
            location: second.location(),
            cause: "expected one document".into(),
        }
        .into()),
        None => Ok(first),
    }
}

pub fn write(value: &impl serde::Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(|error| anyhow!("cannot write YAML: {error}"))
}

/// Cuts at marker lines before parsing, as the installers do. It keeps comments with their document.
fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut rest, mut next_line) = (Some(text), 1);
    std::iter::from_fn(move || {
        let (text, first_line) = (rest.take()?.trim_start_matches('\u{feff}'), next_line);
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            next_line += 1;
            let after_marker = line.trim_start_matches('\u{feff}');
            let after_marker = after_marker
                .strip_prefix("---")
                .or_else(|| after_marker.strip_prefix("..."));
            if after_marker
                .is_some_and(|after| matches!(after.trim_start().chars().next(), None | Some('#')))
            {
                rest = Some(&text[length + line.len()..]);
                break;
            }
            length += line.len();
        }
        Some((first_line, &text[..length]))
    })
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// kubectl reads JSON objects that follow each other, which is not YAML.
fn split_json((mut line, text): (usize, &str)) -> Vec<(usize, &str)> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    while looks_like_json(&text[start..]) && matches!(objects.next(), Some(Ok(_))) {
        let (end, rest) = (objects.byte_offset(), &text[objects.byte_offset()..]);
        if !looks_like_json(rest) || pieces.len() > limits::OBJECTS {
            break;
        }
        pieces.push((line, &text[start..end]));
        (line, start) = (line + text[start..end].matches('\n').count(), end);
    }
    pieces.push((line, &text[start..]));
    pieces
}

fn parse(text: &str) -> Result<Vec<Value>, Box<Error>> {
    if looks_like_json(text)
        && let Ok(value) = serde_json::from_str(text)
    {
        return Ok(vec![value]);
    }
    let read = |text: &str| {
        serde_saphyr::from_multiple_with_options::<Value>(text, options()).map_err(Box::new)
    };
    let values = match read(text) {
        Err(error) if matches!(error.original_error(), Error::NonFiniteFloat { .. }) => {
            read(&quote_overflows(text))
        }
        other => other,
    }?;
    Ok(if values.is_empty() {
        vec![Value::Null]
    } else {
        values
    })
}

/// Go reads a commit hash such as `123e4567` as a string, because it is too large for a float.
fn quote_overflows(text: &str) -> String {
    let (mut quoted, mut copied) = (String::with_capacity(text.len()), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar {
            value,
            style: ScalarStyle::Plain { .. },
            ..
        } = event
            && value.parse::<f64>().is_ok_and(f64::is_infinite)
            && let Some(range) = span.byte_range()
        {
            quoted.extend([&text[copied..range.start], "\"", &value, "\""]);
            copied = range.end;
        }
    }
    quoted + &text[copied..]
}

fn describe(error: &Error, text: &str, start: Location) -> SyntaxError {
    let line = start.line
        + error
            .location()
            .map_or(0, |at| at.line().saturating_sub(1) as usize);
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    // The library counts lines from the start of the document, and quotes the text it stumbled over.
    let cause = message.split(['`', '"', '\n']).next().unwrap_or_default();
    let cause = cause
        .split(" at line ")
        .next()
        .unwrap_or_default()
        .trim_end_matches([' ', ':']);
    let is_too_deep = matches!(
        error.original_error(),
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        }
    );
    // Text copied from a web page may hold one, unseen. The parser often stumbles only on the next line.
    let mut nearby = text
        .lines()
        .skip((line - start.line).saturating_sub(1))
        .take(2);
    let cause = if is_too_deep || cause.contains("recursion limit") {
        format!(
            "the document is nested deeper than the limit of {}",
            limits::NESTING - 2
        )
    } else if matches!(
        error.original_error(),
        Error::AliasReplayLimitExceeded { .. }
    ) {
        too_many_aliases()
    } else if nearby.any(|line| line.contains('\u{a0}')) {
        format!("{cause}; this line or the one before has a no-break space (U+00A0)")
    } else {
        cause.into()
    };
    SyntaxError {
        location: Location { line, ..start },
        cause,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Value {
        single(text, &"f".into()).unwrap()
    }

    #[test]
    fn scalars_are_typed_as_helm_types_them() {
        assert_eq!(
            read("[no, \"no\", 0755, 1_000, =, 12:30]"),
            json!([false, "no", 493, 1000, "=", "12:30"])
        );
    }

    #[test]
    fn a_commit_hash_is_a_string() {
        assert_eq!(
            read("é: 123e4567\nb: [1e999, 1e3]"),
            json!({"é": "123e4567", "b": ["1e999", 1000.0]})
        );
    }

    #[test]
    fn the_last_duplicate_wins() {
        assert_eq!(read("a: 1\na: 2"), json!({"a": 2}));
    }

    #[test]
    fn an_error_counts_lines_over_the_whole_file() {
        let error = documents("a: 1\n---# c\nb: 2\n...\nc: [\n}", &"f".into())
            .find_map(Result::err)
            .unwrap();
        assert_eq!(error.location.to_string(), "f:5");
    }
}
