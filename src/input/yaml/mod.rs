//! YAML and JSON text to documents, read as Helm and kubectl read them.
//!
//! Both use go-yaml v2, which descends from libyaml, and convert its result to JSON. Here a port of libyaml reads the
//! syntax (`parser`), and Go's rules give it meaning (`scalar` and `value`).

mod ahead;
mod dialect;
mod json;
mod measure;
mod parser;
mod scalar;
mod schemas;
mod split;
mod tree;
mod value;
mod write;

use anyhow::Result;
use serde_json::Value;

pub use self::ahead::map_documents;
use self::dialect::Dialect;
use self::split::Piece;
pub use self::split::check_separators;
use self::tree::Tree;
pub use self::write::{write, write_inline};
use crate::limits;
use crate::model::{Location, Text, UnreadSchemas};

pub struct Document<'a> {
    pub value: Value,
    pub text: &'a str,
    /// Where `text` begins.
    pub start: Location,
    /// Only `map_documents` sets it, for a CRD whose `value` has null for each schema.
    pub unread_schemas: Option<UnreadSchemas>,
}

impl<'a> Document<'a> {
    fn new(value: Value, piece: Piece<'a>, start: &Location) -> Self {
        Self {
            value,
            text: piece.text,
            start: piece.location(start, 0),
            unread_schemas: None,
        }
    }

    /// The blank lines and comments that it begins with.
    pub fn preamble(&self) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .take_while(|line| split::is_blank_or_comment(line))
    }

    /// The first line that is neither blank nor a comment.
    pub fn location(&self) -> Location {
        Location {
            file: self.start.file.clone(),
            line: self.start.line + self.preamble().count(),
        }
    }

    /// Reads the text once more, to find its keys. There are none for JSON that is not YAML too.
    pub fn keys(&self) -> Keys {
        Keys {
            tree: parser::parse(self.text, Dialect::Installer, limits::NODES_PER_DOCUMENT)
                .unwrap_or_default(),
            start: self.start.clone(),
        }
    }
}

/// Where the keys of a document are written.
pub struct Keys {
    tree: Tree,
    start: Location,
}

impl Keys {
    /// The line of the key that `path` leads to. A step into a list is its index.
    pub fn location(&self, path: &[&str]) -> Option<Location> {
        let (key, _) = self.tree.find(path)?;
        Some(self.at(self.tree.node(key).line))
    }

    /// Where the text at `path` begins, if it is a `|` block, whose lines are those of the file.
    pub fn literal_block(&self, path: &[&str]) -> Option<Location> {
        let (_, value) = self.tree.find(path)?;
        let node = self.tree.node(value);
        node.is_literal_block.then(|| self.at(node.line + 1))
    }

    /// Whether the key at `path` has nothing after it, not even `null`.
    pub fn is_blank(&self, path: &[&str]) -> bool {
        let found = self.tree.find(path);
        found.is_some_and(|(_, value)| self.tree.node(value).is_blank)
    }

    fn at(&self, line: u32) -> Location {
        Location {
            file: self.start.file.clone(),
            line: self.start.line + line as usize,
        }
    }
}

/// The cause never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct SyntaxError {
    pub location: Location,
    pub cause: String,
}

/// An error within one document, whose first line is 0.
struct Fault {
    line: u32,
    cause: String,
}

impl Fault {
    fn new(line: u32, cause: impl Into<String>) -> Self {
        Self {
            line,
            cause: cause.into(),
        }
    }

    fn too_deep(line: u32) -> Self {
        let limit = limits::DOCUMENT_NESTING;
        Self::new(
            line,
            format!("the document is nested deeper than the limit of {limit}"),
        )
    }

    fn too_many_nodes() -> Self {
        let limit = limits::NODES_PER_DOCUMENT;
        Self::new(
            0,
            format!("the document has more than the limit of {limit} nodes"),
        )
    }

    fn too_many_aliases(line: u32) -> Self {
        let limit = limits::ALIASED_NODES;
        Self::new(
            line,
            format!("aliases add more than the limit of {limit} nodes"),
        )
    }
}

/// Every document of `text`, the empty ones too, one at a time.
pub fn documents<'a>(
    text: &'a str,
    file: &Text,
) -> impl Iterator<Item = Result<Document<'a>, SyntaxError>> {
    let file = file.clone();
    documents_at(text, Location { file, line: 1 })
}

/// As `documents`, for a text that begins at `start` in a larger one.
pub fn documents_at(
    text: &str,
    start: Location,
) -> impl Iterator<Item = Result<Document<'_>, SyntaxError>> {
    read(text, start, Dialect::Installer)
}

/// A text that holds one document, or none.
pub fn single(text: &str, file: &Text) -> Result<Value> {
    only_document(text, file, Dialect::Installer)
}

/// As `single`, for the text of a template. A duplicate key is an error; see `Dialect::Template`.
pub fn single_strict(text: &str, file: &Text) -> Result<Value> {
    only_document(text, file, Dialect::Template)
}

/// Where the keys are in the text of a template, unless it holds no document.
pub fn strict_keys(text: &str) -> Option<Keys> {
    let start = Location {
        file: Text::default(),
        line: 1,
    };
    let mut documents = read(text, start, Dialect::Template).flatten();
    let document = documents.find(|document| !document.value.is_null())?;
    Some(Keys {
        tree: parser::parse(document.text, Dialect::Template, limits::NODES_PER_DOCUMENT).ok()?,
        start: document.start,
    })
}

/// The line of the deepest key of `path` that the text of a template has. A step into a list is its index.
pub fn line_of(text: &str, path: &[&str]) -> Option<usize> {
    let keys = strict_keys(text)?;
    let mut lengths = (0..=path.len()).rev();
    lengths.find_map(|length| Some(keys.location(&path[..length])?.line))
}

fn only_document(text: &str, file: &Text, dialect: Dialect) -> Result<Value> {
    let file = file.clone();
    let mut found = Value::Null;
    for document in read(text, Location { file, line: 1 }, dialect) {
        let document = document?;
        if found.is_null() {
            found = document.value;
        } else if !document.value.is_null() {
            let (location, cause) = (document.location(), "expected one document".into());
            return Err(SyntaxError { location, cause }.into());
        }
    }
    Ok(found)
}

fn read(
    text: &str,
    start: Location,
    dialect: Dialect,
) -> impl Iterator<Item = Result<Document<'_>, SyntaxError>> {
    let mut room = Room::OF_A_FILE;
    split::pieces(text).map(move |piece| document(piece, &start, dialect, &mut room))
}

/// What the limits leave for the next document.
#[derive(Clone, Copy)]
struct Room {
    nodes: usize,
    /// Besides one for each byte of the document, so that a large file of modest documents is within the limit.
    aliased: usize,
}

impl Room {
    const OF_A_FILE: Self = Self {
        nodes: limits::NODES_PER_DOCUMENT,
        aliased: limits::ALIASED_NODES,
    };
}

/// `start` is where the text that it is a piece of begins.
fn document<'a>(
    piece: Piece<'a>,
    start: &Location,
    dialect: Dialect,
    room: &mut Room,
) -> Result<Document<'a>, SyntaxError> {
    match parse(piece.text, dialect, room) {
        Ok(value) => Ok(Document::new(value, piece, start)),
        Err(Fault { line, cause }) => {
            // The parser stops after the last line, and counts a lone CR as a line break.
            let last_line = piece.text.lines().count().saturating_sub(1) as u32;
            let location = piece.location(start, line.min(last_line));
            Err(SyntaxError { location, cause })
        }
    }
}

fn parse(text: &str, dialect: Dialect, room: &mut Room) -> Result<Value, Fault> {
    let is_empty = |line: &str| split::is_blank_or_comment(line) || line == "...";
    if text.lines().all(is_empty) {
        return Ok(Value::Null);
    }
    if dialect == Dialect::Installer
        && let Some(value) = json::parse(text, room.nodes)?
    {
        return Ok(value);
    }
    let tree = parser::parse(text, dialect, room.nodes)?;
    let allowance = limits::ALIASED_NODES.min(room.aliased + text.len());
    let (value, aliased) = value::build(&tree, dialect, allowance)?;
    room.aliased -= aliased.saturating_sub(text.len());
    Ok(value)
}

/// The size of a value. A map and a long string count as the nodes that would fill as much memory.
pub fn nodes(value: &Value) -> usize {
    match value {
        Value::String(text) => 1 + nodes_of_text(text),
        Value::Array(items) => 1 + items.iter().map(nodes).sum::<usize>(),
        Value::Object(fields) => {
            let entry = |(key, value): (&String, &Value)| nodes_of_text(key) + nodes(value);
            limits::NODES_PER_MAP + fields.iter().map(entry).sum::<usize>()
        }
        _ => 1,
    }
}

pub fn nodes_of_text(text: &str) -> usize {
    text.len() / size_of::<Value>()
}

#[cfg(test)]
mod tests;
