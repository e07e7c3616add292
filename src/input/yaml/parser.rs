//! Text to a tree, by libyaml's events.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use libyaml_safer::{
    Encoding, ErrorKind, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle,
};
use memchr::memmem;

use super::Fault;
use super::dialect::{self, Dialect};
use super::scalar::{self, Scalar};
use super::split::is_line_break;
use super::tree::{Content, Node, Tree};
use crate::limits;

pub fn parse(text: &str, dialect: Dialect, most_nodes: usize) -> Result<Tree, Fault> {
    if dialect::has_a_mask(text) {
        check_characters(text)?;
    }
    check_tag_directives(text)?;
    let masked = dialect::mask(text, dialect);
    // The installers end the last line too, and the port panics on some texts that do not.
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    let mut parser = Parser::new();
    parser.set_input(BufReader::new(masked.as_bytes().chain(ending.as_bytes())));
    parser.set_encoding(Encoding::Utf8);
    let builder = Builder {
        text,
        dialect,
        most_nodes,
        nodes: Vec::new(),
        open: Vec::new(),
        anchors: HashMap::new(),
    };
    let tree = builder.read(parser);
    if tree.is_err() {
        check_characters(text)?;
    }
    tree
}

struct Builder<'a> {
    text: &'a str,
    dialect: Dialect,
    most_nodes: usize,
    nodes: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<String, usize>,
}

/// A collection that has not ended yet.
struct Open {
    index: usize,
    is_in_brackets: bool,
    children: usize,
}

impl Builder<'_> {
    fn read(mut self, parser: Parser<impl BufRead>) -> Result<Tree, Fault> {
        let mut has_ended = false;
        for event in parser {
            let event = match event {
                Ok(event) => event,
                Err(error) if has_ended && error.kind() == ErrorKind::Parser => {
                    return Err(after_the_end(line_of(&error), self.text));
                }
                Err(error) => return Err(describe(&error, self.text)),
            };
            let line = event.start_mark.line as u32;
            match event.data {
                EventData::DocumentStart { .. } if has_ended => {
                    return Err(after_the_end(line, self.text));
                }
                EventData::DocumentEnd { .. } => has_ended = true,
                data => self.add(data, line)?,
            }
        }
        Ok(Tree(self.nodes))
    }

    fn add(&mut self, event: EventData, line: u32) -> Result<(), Fault> {
        let refuse = |cause: &str| Fault::new(line, cause);
        match event {
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                let is_blank = value.is_empty();
                let scalar = self.scalar(value, tag.as_deref(), style).map_err(refuse)?;
                let node = self.push(Content::Scalar(scalar), anchor, line)?;
                node.is_literal_block = style == ScalarStyle::Literal;
                node.is_blank = is_blank;
            }
            EventData::Alias { anchor } => {
                let target = self.target(&anchor).map_err(refuse)?;
                self.push(Content::Alias(target), None, line)?;
            }
            EventData::SequenceStart { anchor, style, .. } => {
                self.begin(
                    Content::Sequence,
                    anchor,
                    style == SequenceStyle::Flow,
                    line,
                )?;
            }
            EventData::MappingStart { anchor, style, .. } => {
                self.begin(Content::Mapping, anchor, style == MappingStyle::Flow, line)?;
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                if let Some(collection) = self.open.pop() {
                    self.nodes[collection.index].end = self.nodes.len();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn push(
        &mut self,
        content: Content,
        anchor: Option<String>,
        line: u32,
    ) -> Result<&mut Node, Fault> {
        let index = self.nodes.len();
        if index == self.most_nodes {
            return Err(Fault::too_many_nodes());
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, index);
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
        }
        self.nodes.push(Node {
            content,
            line,
            is_literal_block: false,
            is_blank: false,
            end: index + 1,
        });
        Ok(&mut self.nodes[index])
    }

    fn begin(
        &mut self,
        content: Content,
        anchor: Option<String>,
        is_in_brackets: bool,
        line: u32,
    ) -> Result<(), Fault> {
        if self.open.len() == limits::DOCUMENT_NESTING {
            return Err(Fault::too_deep(line));
        }
        let index = self.nodes.len();
        self.push(content, anchor, line)?;
        self.open.push(Open {
            index,
            is_in_brackets,
            children: 0,
        });
        Ok(())
    }

    fn target(&self, anchor: &str) -> Result<usize, &'static str> {
        match self.anchors.get(anchor) {
            Some(target) if self.open.iter().any(|open| open.index == *target) => {
                Err("found an alias inside its own anchor")
            }
            Some(target) => Ok(*target),
            None => Err("found an alias with no anchor; quote a value that begins with *"),
        }
    }

    fn scalar(
        &self,
        masked: String,
        tag: Option<&str>,
        style: ScalarStyle,
    ) -> Result<Scalar, &'static str> {
        let is_plain = style == ScalarStyle::Plain;
        let text = dialect::unmask(masked, style)?;
        if is_plain && let Some(parent) = self.open.last() {
            let is_key = matches!(self.nodes[parent.index].content, Content::Mapping)
                && parent.children % 2 == 0;
            match self.dialect {
                Dialect::Installer if parent.is_in_brackets && text.contains('?') => {
                    return Err("kubectl and Helm allow no ? inside brackets; quote the value");
                }
                Dialect::Template if is_key && text != "<<" => return Ok(Scalar::String(text)),
                _ => {}
            }
        }
        scalar::resolve(text, tag, is_plain)
    }
}

/// The installers stop reading there and say nothing, so what follows would be lost.
fn after_the_end(line: u32, text: &str) -> Fault {
    if text.contains("\r---") {
        return Fault::new(
            line,
            "kubectl and Helm see no --- after a lone CR; end lines with LF or CRLF",
        );
    }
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

/// The parser refuses the same but for our masks, and does not say on which line.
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

/// The parser compares each directive with all others, and copies its prefix into each tag that uses it.
fn check_tag_directives(text: &str) -> Result<(), Fault> {
    let directives = || {
        text.split(is_line_break)
            .filter(|line| line.starts_with("%TAG"))
    };
    let limit = limits::TAG_DIRECTIVE_BYTES;
    if memmem::find(text.as_bytes(), b"%TAG").is_some()
        && directives().map(str::len).sum::<usize>() > limit
    {
        return Err(Fault::new(
            0,
            format!("the %TAG directives are longer than the limit of {limit} bytes"),
        ));
    }
    Ok(())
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
    if let Some(slip) = likely_slip(text, line) {
        cause = format!("{cause}; {slip}");
    }
    Fault::new(line as u32, cause)
}

/// What an editor or a web page leaves behind, and is hard to see.
fn likely_slip(text: &str, line: usize) -> Option<&'static str> {
    let own = text.lines().nth(line).unwrap_or_default();
    // The parser often stumbles only on the next line.
    let mut nearby = text.lines().skip(line.saturating_sub(1)).take(2);
    if nearby.any(|line| line.contains('\u{a0}')) {
        Some("this line or the one before has a no-break space (U+00A0)")
    } else if own.trim_start_matches(' ').starts_with('\t') {
        Some("indent with spaces, not tabs")
    } else if own.starts_with("```") {
        Some("remove the Markdown fence")
    } else {
        None
    }
}

/// Whether the scanner stopped before the first word of a line, or past the last line.
fn is_at_break(mark: libyaml_safer::Mark, text: &str) -> bool {
    let line = text.lines().nth(mark.line as usize).unwrap_or_default();
    let indentation = line.len() - line.trim_start_matches(' ').len();
    mark.column as usize <= indentation && !line[indentation..].starts_with('\t')
}
