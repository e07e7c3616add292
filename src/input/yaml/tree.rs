//! The syntax of one document: its nodes in the order of the text, with no alias expanded yet.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use libyaml_safer::{
    Encoding, ErrorKind, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle,
};

use super::dialect::{self, Dialect};
use super::{Fault, scalar};
use crate::limits;

pub struct Node {
    pub content: Content,
    pub line: u32,
    pub is_literal_block: bool,
    /// The index of the node after its last descendant; 0 while it is being read.
    end: usize,
}

pub enum Content {
    Scalar(scalar::Scalar),
    Sequence,
    /// Its children are keys and values by turns.
    Mapping,
    /// The index of the node that has the anchor.
    Alias(usize),
}

/// The root is at index 0, and each node is followed by its descendants.
#[derive(Default)]
pub struct Tree(Vec<Node>);

impl Tree {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, Fault> {
        check_characters(text)?;
        let masked = dialect::mask(text, dialect);
        // The installers end the last line too, and the port panics on some texts that do not.
        let ending = if text.ends_with('\n') { "" } else { "\n" };
        let mut parser = Parser::new();
        parser.set_input(BufReader::new(masked.as_bytes().chain(ending.as_bytes())));
        parser.set_encoding(Encoding::Utf8);
        let builder = Builder {
            text,
            dialect,
            nodes: Vec::new(),
            open: Vec::new(),
            anchors: HashMap::new(),
        };
        builder.read(parser)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.0[index]
    }

    /// The node itself, or the one that it is an alias of.
    pub fn resolve(&self, index: usize) -> usize {
        match self.0[index].content {
            Content::Alias(target) => target,
            _ => index,
        }
    }

    pub fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let within = move |child: usize| Some(child).filter(|child| *child < self.0[index].end);
        std::iter::successors(within(index + 1), move |child| within(self.0[*child].end))
    }

    /// The keys of a mapping, each with its value.
    pub fn entries(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut children = self.children(index);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// The key and the value that `path` leads to.
    pub fn find(&self, path: &[&str]) -> Option<(usize, usize)> {
        if self.is_empty() {
            return None;
        }
        path.iter()
            .try_fold((0, 0), |(_, parent), step| self.child(parent, step))
    }

    /// As in `value`, the last entry that sets a key wins, be it a merge.
    fn child(&self, parent: usize, name: &str) -> Option<(usize, usize)> {
        let parent = self.resolve(parent);
        match self.0[parent].content {
            Content::Sequence => {
                let item = self.children(parent).nth(name.parse().ok()?)?;
                Some((item, item))
            }
            Content::Mapping => {
                let setting = |(key, value)| match &self.0[self.resolve(key)].content {
                    Content::Scalar(scalar::Scalar::Merge) => {
                        let mut merged = self.merged(value).into_iter();
                        merged.find_map(|mapping| self.child(mapping, name))
                    }
                    Content::Scalar(word) if word.key().is_ok_and(|word| word == name) => {
                        Some((key, value))
                    }
                    _ => None,
                };
                self.entries(parent).filter_map(setting).last()
            }
            _ => None,
        }
    }

    /// What the value of a `<<` key names: one node, or a list of them.
    pub fn merged(&self, value: usize) -> Vec<usize> {
        match self.0[value].content {
            Content::Sequence => self.children(value).collect(),
            _ => vec![value],
        }
    }
}

struct Builder<'a> {
    text: &'a str,
    dialect: Dialect,
    nodes: Vec<Node>,
    /// The collections that have not ended yet, and whether each is written in brackets.
    open: Vec<(usize, bool)>,
    anchors: HashMap<String, usize>,
}

impl Builder<'_> {
    fn read(mut self, parser: Parser<impl BufRead>) -> Result<Tree, Fault> {
        let mut has_ended = false;
        for event in parser {
            let event = match event {
                Ok(event) => event,
                Err(error) if has_ended && error.kind() == ErrorKind::Parser => {
                    return Err(after_the_end(line_of(&error)));
                }
                Err(error) => return Err(describe(&error, self.text)),
            };
            let line = event.start_mark.line as u32;
            match event.data {
                EventData::DocumentStart { .. } if has_ended => return Err(after_the_end(line)),
                EventData::DocumentEnd { .. } => has_ended = true,
                data => self.add(data, line)?,
            }
        }
        Ok(Tree(self.nodes))
    }

    fn add(&mut self, event: EventData, line: u32) -> Result<(), Fault> {
        let refuse = |cause: &str| Fault::new(line, cause);
        let index = self.nodes.len();
        let (mut end, mut is_literal_block) = (index + 1, false);
        let (content, anchor) = match event {
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                let is_plain = style == ScalarStyle::Plain;
                let is_in_brackets = self.open.last().is_some_and(|(_, brackets)| *brackets);
                if is_plain
                    && is_in_brackets
                    && self.dialect == Dialect::Installer
                    && value.contains('?')
                {
                    return Err(refuse(
                        "kubectl and Helm allow no ? inside brackets; quote the value",
                    ));
                }
                is_literal_block = style == ScalarStyle::Literal;
                let text = dialect::unmask(value, style).map_err(refuse)?;
                let scalar = scalar::resolve(text, tag.as_deref(), is_plain).map_err(refuse)?;
                (Content::Scalar(scalar), anchor)
            }
            EventData::Alias { anchor } => match self.anchors.get(&anchor) {
                Some(target) if self.nodes[*target].end > 0 => (Content::Alias(*target), None),
                Some(_) => return Err(refuse("found an alias inside its own anchor")),
                None => {
                    return Err(refuse(
                        "found an alias with no anchor; quote a value that begins with *",
                    ));
                }
            },
            EventData::SequenceStart { anchor, style, .. } => {
                self.open.push((index, style == SequenceStyle::Flow));
                end = 0;
                (Content::Sequence, anchor)
            }
            EventData::MappingStart { anchor, style, .. } => {
                self.open.push((index, style == MappingStyle::Flow));
                end = 0;
                (Content::Mapping, anchor)
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                if let Some((collection, _)) = self.open.pop() {
                    self.nodes[collection].end = index;
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        if self.open.len() > limits::DOCUMENT_NESTING {
            return Err(Fault::too_deep(line));
        } else if index == limits::NODES_PER_DOCUMENT {
            return Err(Fault::too_many_nodes());
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, index);
        }
        self.nodes.push(Node {
            content,
            line,
            is_literal_block,
            end,
        });
        Ok(())
    }
}

/// The installers stop reading there and say nothing, so what follows would be lost.
fn after_the_end(line: u32) -> Fault {
    let cause = "the document ended before this line, which kubectl and Helm would ignore; \
                 mend the indentation, or put --- before it";
    Fault::new(line, cause)
}

fn is_forbidden(character: char) -> bool {
    match character {
        ' '..='~' | '\t' | '\n' | '\r' | '\u{85}' => false,
        '\u{fffe}' | '\u{ffff}' => true,
        other => other.is_control() || dialect::RESERVED.contains(&other),
    }
}

/// The parser refuses the same, but does not say on which line.
fn check_characters(text: &str) -> Result<(), Fault> {
    let Some((offset, character)) = text.char_indices().find(|(_, found)| is_forbidden(*found))
    else {
        return Ok(());
    };
    Err(Fault::new(
        text[..offset].matches('\n').count() as u32,
        format!(
            "the control character U+{:04X} is not allowed",
            character as u32
        ),
    ))
}

fn line_of(error: &libyaml_safer::Error) -> u32 {
    error.problem_mark().map_or(0, |mark| mark.line as u32)
}

/// The library's messages are fixed texts, so none quotes the input.
fn describe(error: &libyaml_safer::Error, text: &str) -> Fault {
    let mut cause = error.problem().to_owned();
    if let Some(context) = error.context() {
        cause = format!("{cause} {context}");
    }
    // The scanner notices an open quote or a key with no colon only later, so its start is the place to look.
    let line = match (error.kind(), error.context_mark()) {
        (ErrorKind::Scanner, Some(start))
            if error.problem_mark().is_some_and(|at| is_at_break(at, text)) =>
        {
            start.line as usize
        }
        _ => line_of(error) as usize,
    };
    // Text copied from a web page may hold one, unseen. The parser often stumbles only on the next line.
    let mut nearby = text.lines().skip(line.saturating_sub(1)).take(2);
    if nearby.any(|line| line.contains('\u{a0}')) {
        cause += "; this line or the one before has a no-break space (U+00A0)";
    }
    Fault::new(line as u32, cause)
}

/// Whether the scanner stopped before the first word of a line, or past the last line.
fn is_at_break(mark: libyaml_safer::Mark, text: &str) -> bool {
    let line = text.lines().nth(mark.line as usize).unwrap_or_default();
    let indentation = line.len() - line.trim_start_matches(' ').len();
    mark.column as usize <= indentation && !line[indentation..].starts_with('\t')
}
