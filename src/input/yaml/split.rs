//! Cuts a text into documents before it is parsed, as the installers do. That keeps comments with their document.

use memchr::{memchr_iter, memmem};
use serde::de::IgnoredAny;

use super::SyntaxError;
use crate::model::{Location, Text};

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    /// The number of lines before it.
    pub line: usize,
    pub text: &'a str,
}

impl Piece<'_> {
    /// One of its lines, of which the first is 0, in a text that begins at `start`.
    pub fn location(&self, start: &Location, line: u32) -> Location {
        Location {
            file: start.file.clone(),
            line: start.line + self.line + line as usize,
        }
    }
}

pub fn is_blank_or_comment(line: &str) -> bool {
    let content = line.trim_start_matches([' ', '\t', '\r', '\n']);
    content.is_empty() || content.starts_with('#') && !content.trim_end().contains(is_line_break)
}

pub fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let (mut rest, mut line) = (Some(text), 0);
    let mut may_be_json = true;
    std::iter::from_fn(move || {
        // Files that were joined by `cat` each bring their own mark.
        let text = rest?.trim_start_matches(BYTE_ORDER_MARK);
        let json = if may_be_json { json_object(text) } else { None };
        may_be_json = json.is_some();
        let (end, next) = match json {
            Some(end) => (end, Some(end)),
            None => yaml_document(text),
        };
        let piece = Piece {
            line,
            text: &text[..end],
        };
        rest = next.map(|next| &text[next..]);
        line += line_breaks(&text[..next.unwrap_or(0)]);
        Some(piece)
    })
}

fn line_breaks(text: &str) -> usize {
    memchr_iter(b'\n', text.as_bytes()).count()
}

/// Where the line after the one at `start` begins. Once a document has content, only a line with `---` matters.
fn next_line(text: &str, start: usize, has_content: bool) -> usize {
    let mark: &[u8] = if has_content { b"\n---" } else { b"\n" };
    let found = memmem::find(&text.as_bytes()[start..], mark);
    found.map_or(text.len(), |at| start + at + 1)
}

/// With its line break. None at the end of the text.
fn line_at(text: &str, start: usize) -> Option<&str> {
    text[start..].split_inclusive('\n').next()
}

/// The length of a JSON object that another follows. kubectl reads such a row, but only at the start of a file.
fn json_object(text: &str) -> Option<usize> {
    let begins_object = |text: &str| text.trim_start().starts_with('{');
    if !begins_object(text) {
        return None;
    }
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    objects.next()?.ok()?;
    let end = objects.byte_offset();
    begins_object(&text[end..]).then_some(end)
}

/// Where the first document ends, and where the next begins.
fn yaml_document(text: &str) -> (usize, Option<usize>) {
    let mut end = 0;
    // The `---` after a directive such as `%YAML 1.1` belongs to the same document.
    let (mut has_directive, mut has_content) = (false, false);
    while let Some(line) = line_at(text, end) {
        let is_directive_end = has_directive && !has_content;
        match line.strip_prefix("---").filter(|_| !is_directive_end) {
            Some(after) if is_blank_or_comment(after) => return (end, Some(end + line.len())),
            Some(after) if after.starts_with([' ', '\t', '\r']) => {
                let content = after.trim_start();
                return (end, Some(end + line.len() - content.len()));
            }
            _ if line.starts_with('%') => has_directive = true,
            _ => has_content = has_content || !is_blank_or_comment(line),
        }
        end = next_line(text, end, has_content);
    }
    (end, None)
}

/// Refuses what YAML allows between documents, but the reader of manifests in kubectl and Helm does not.
pub fn check_separators(text: &str, file: &Text) -> Result<(), SyntaxError> {
    let (mut start, mut has_content) = (0, false);
    while let Some(line) = line_at(text, start) {
        let refuse = |cause: &str| SyntaxError {
            location: Location {
                file: file.clone(),
                line: line_breaks(&text[..start]) + 1,
            },
            cause: cause.into(),
        };
        match line.strip_prefix("---") {
            Some(after) if is_blank_or_comment(after) => has_content = false,
            Some(_) => {
                let cause = "kubectl and Helm allow only a comment after ---; begin a new line";
                return Err(refuse(cause));
            }
            None if !has_content && line.starts_with('%') => {
                let cause = "kubectl and Helm allow no % directive in a manifest; remove this line";
                return Err(refuse(cause));
            }
            None => has_content = has_content || !is_blank_or_comment(line),
        }
        start = next_line(text, start, has_content);
    }
    Ok(())
}
