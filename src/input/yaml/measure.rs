//! How long a block of YAML would be as JSON, found without building it.
//!
//! Only the forms that generators write are measured here: keys that are words, lists with `- `, and plain or `|-` text
//! in ASCII. Any other value is handed to the parser by itself. A block that gets a length is therefore valid; one that
//! gets none may be valid too, and only the parser can tell.

use memchr::memchr;

use super::dialect::Dialect;
use super::split::is_line_break;
use super::tree::Content;
use super::{parser, scalar, value};
use crate::limits;

/// These keep a measured document well within the limits, which only the parser enforces.
const MOST_NODES: usize = limits::NODES_PER_DOCUMENT / 2;
const DEEPEST: usize = limits::DOCUMENT_NESTING * 3 / 4;
const COLLECTIONS_IN_A_VALUE: usize = limits::DOCUMENT_NESTING / 8;
/// Each key is compared with the earlier ones of its map.
const MOST_KEYS: usize = 500;
/// YAML allows 1,024 characters.
const LONGEST_KEY: usize = 1_000;

const QUOTES: usize = r#""""#.len();
const BRACKETS: usize = "{}".len();

/// Measures the blocks of one document.
#[derive(Default)]
pub struct Ruler<'a> {
    /// The first line that is not measured yet, or what is left of it. None at the end of the text.
    line: Option<Line<'a>>,
    /// The text from that line on, and from the next one on.
    unmeasured: &'a str,
    rest: &'a str,
    /// The keys of the maps that have not ended yet.
    keys: Vec<&'a str>,
    /// The later lines of the value at hand.
    continued: Vec<Line<'a>>,
    nodes: usize,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    column: usize,
    content: &'a str,
}

impl<'a> Ruler<'a> {
    /// `text` begins on the line after a key in column `parent`. Gives the length of its value, and the text after it.
    pub fn block(&mut self, text: &'a str, parent: usize) -> Option<(usize, &'a str)> {
        self.rest = text;
        self.next_line();
        let length = self.below_key(parent, 0)?;
        let is_outside = |line: Line<'_>| {
            let begins_a_token = |first: char| first.is_ascii_graphic() && first != '#';
            line.column <= parent && line.content.starts_with(begins_a_token)
        };
        let has_ended = self.line.is_none_or(is_outside);
        (has_ended && self.nodes <= MOST_NODES).then_some((length, self.unmeasured))
    }

    fn next_line(&mut self) {
        self.unmeasured = self.rest;
        let end = memchr(b'\n', self.rest.as_bytes()).map_or(self.rest.len(), |at| at + 1);
        let (whole, rest) = self.rest.split_at(end);
        let text = whole.strip_suffix('\n').unwrap_or(whole);
        let text = text.strip_suffix('\r').unwrap_or(text);
        let column = indentation(text);
        let content = &text[column..];
        self.line = (!whole.is_empty()).then_some(Line { column, content });
        self.rest = rest;
    }

    fn skip_comments(&mut self) {
        while let Some(Line { content, .. }) = self.line
            && (content.is_empty() || content.starts_with('#') && escaped(content).is_some())
        {
            self.next_line();
        }
    }

    /// The value of a key that ends its line.
    fn below_key(&mut self, parent: usize, depth: usize) -> Option<usize> {
        self.skip_comments();
        match self.line {
            Some(line) if line.column > parent => self.node(line, parent, depth),
            Some(line) if line.column == parent && item(line).is_some() => self.list(parent, depth),
            _ => Some("null".len()),
        }
    }

    fn node(&mut self, line: Line<'a>, parent: usize, depth: usize) -> Option<usize> {
        if depth > DEEPEST || line.content.starts_with('\t') {
            None
        } else if item(line).is_some() {
            self.list(line.column, depth)
        } else if entry(line.content).is_some() {
            self.map(line.column, depth)
        } else {
            self.value(line.content, parent)
        }
    }

    fn list(&mut self, column: usize, depth: usize) -> Option<usize> {
        let mut length = BRACKETS - ",".len();
        while let Some(item) = self
            .line
            .filter(|line| line.column == column)
            .and_then(item)
        {
            self.line = Some(item);
            self.nodes += 1;
            length += self.node(item, column, depth + 1)? + ",".len();
        }
        Some(length)
    }

    fn map(&mut self, column: usize, depth: usize) -> Option<usize> {
        let (mut length, first_key) = (BRACKETS - ",".len(), self.keys.len());
        while let Some(line) = self.line.filter(|line| line.column == column) {
            let (key, value) = entry(line.content)?;
            let earlier = &self.keys[first_key..];
            if earlier.len() == MOST_KEYS || earlier.contains(&key) {
                return None;
            }
            self.keys.push(key);
            self.nodes += 2;
            length += key.len() + QUOTES + ":,".len();
            length += if value.is_empty() {
                self.next_line();
                self.below_key(column, depth + 1)?
            } else {
                self.value(value, column)?
            };
        }
        self.keys.truncate(first_key);
        Some(length)
    }

    /// A value that begins on the line at hand. It takes every later line that is further in than `parent`.
    fn value(&mut self, first: &str, parent: usize) -> Option<usize> {
        self.continued.clear();
        self.next_line();
        while let Some(line) = self.line
            && (line.column > parent || line.content.is_empty())
        {
            self.continued.push(line);
            self.next_line();
        }
        self.skip_comments();
        let length = match (first, self.continued.as_slice()) {
            ("{}" | "[]", []) => Some(BRACKETS),
            ("|-", lines) => literal_text(lines),
            (_, lines) => plain_text(first, lines),
        };
        length.or_else(|| self.parsed_value(first, parent))
    }

    /// YAML's blocks end by their indentation, so a value means the same under any key in its parent's column.
    fn parsed_value(&mut self, first: &str, parent: usize) -> Option<usize> {
        let mut text = format!("{}k: {first}\n", " ".repeat(parent));
        for Line { column, content } in &self.continued {
            text.extend([&" ".repeat(*column), *content, "\n"]);
        }
        if text.contains(|character| character != '\n' && is_line_break(character)) {
            return None;
        }
        let tree = parser::parse(&text, Dialect::Installer, MOST_NODES / 8).ok()?;
        self.nodes += tree.0.len();
        let collections = tree.0.iter();
        let collections = collections.filter(|node| !matches!(node.content, Content::Scalar(_)));
        if collections.count() > COLLECTIONS_IN_A_VALUE {
            return None;
        }
        let (entry, _) = value::build(&tree, Dialect::Installer, 0).ok()?;
        Some(entry["k"].to_string().len())
    }
}

/// Half of a schema's bytes are indentation, so it is skipped eight spaces at a time.
fn indentation(line: &str) -> usize {
    let (words, _) = line.as_bytes().as_chunks::<8>();
    let skipped = 8 * words.iter().take_while(|word| **word == [b' '; 8]).count();
    let rest = line.as_bytes()[skipped..].iter();
    skipped + rest.take_while(|byte| **byte == b' ').count()
}

/// What follows the dash of a list's item.
fn item(line: Line<'_>) -> Option<Line<'_>> {
    let content = line.content.strip_prefix("- ")?;
    let column = line.column + "- ".len();
    (!content.starts_with(' ')).then_some(Line { column, content })
}

/// A key that is a string, and the rest of its line.
fn entry(content: &str) -> Option<(&str, &str)> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./$".contains(byte);
    let quoted = content.strip_prefix('"');
    let text = quoted.unwrap_or(content);
    let (key, rest) = text.split_at(text.bytes().take_while(is_in_word).count());
    let rest = match quoted {
        Some(_) => rest.strip_prefix("\":")?,
        None if begins_plain_text(key) && scalar::implied(key).is_none() => {
            rest.strip_prefix(':')?
        }
        None => return None,
    };
    let is_separated = rest.is_empty() || rest.starts_with(' ');
    (is_separated && key.len() <= LONGEST_KEY).then(|| (key, rest.trim_start_matches(' ')))
}

fn begins_plain_text(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || "^$/(_".contains(first))
}

fn plain_text(first: &str, continued: &[Line<'_>]) -> Option<usize> {
    if !begins_plain_text(first) {
        return None;
    }
    let mut length = QUOTES + plain_line(first)?;
    for line in continued {
        length += " ".len() + plain_line(line.content)?;
    }
    match scalar::implied(first) {
        Some(typed) if continued.is_empty() => Some(typed.value().ok()?.to_string().len()),
        _ => Some(length),
    }
}

/// None if the line is empty, or has what would end the text.
fn plain_line(text: &str) -> Option<usize> {
    let pairs = text.bytes().zip(text.bytes().skip(1));
    let ends_text = |pair| matches!(pair, (b':', b' ') | (b' ', b'#'));
    let is_cut = pairs.fold(false, |found, pair| found | ends_text(pair));
    if is_cut || text.is_empty() || text.starts_with('#') || text.ends_with([':', ' ']) {
        return None;
    }
    escaped(text)
}

/// The lines after `|-`, of which the first sets the margin.
fn literal_text(lines: &[Line<'_>]) -> Option<usize> {
    let (first, last) = lines.first().zip(lines.last())?;
    if first.content.is_empty() || last.content.is_empty() {
        return None;
    }
    let mut length = QUOTES + (lines.len() - 1) * r"\n".len();
    for line in lines {
        if line.column < first.column && !line.content.is_empty() {
            return None;
        }
        length += line.column.saturating_sub(first.column) + escaped(line.content)?;
    }
    Some(length)
}

/// The length of printable ASCII inside JSON's quotes. Neither loop stops early, which lets them take 16 bytes a step.
fn escaped(text: &str) -> Option<usize> {
    let is_printable = |all: bool, byte: u8| all & matches!(byte, b' '..=b'~');
    let escapes = text.bytes().filter(|byte| matches!(byte, b'"' | b'\\'));
    let is_plain = text.bytes().fold(true, is_printable);
    is_plain.then(|| text.len() + escapes.count())
}
