//! The words of a simple command, as far as they are literal.

use tree_sitter::Node;

use super::named_children;
use crate::derive::commands::UNKNOWN;

/// Stands in the source for `UNKNOWN`, which would end the parser's input.
pub const UNKNOWN_IN_SOURCE: char = '\u{E000}';

pub struct Words {
    /// Up to the first that is not certain to be one word.
    pub leading: Vec<String>,
    pub is_complete: bool,
}

pub fn of_command(command: Node, source: &str) -> Words {
    let mut words = Words {
        leading: Vec::new(),
        is_complete: false,
    };
    let mut previous_end = None;
    for child in named_children(command) {
        // The parser splits a word at a line continuation.
        if let Some(end) = previous_end.replace(child.end_byte()) {
            let gap = source[end..child.start_byte()].replace("\\\n", "");
            if gap.is_empty() {
                words.leading.clear();
                return words;
            }
        }
        if matches!(
            child.kind(),
            "variable_assignment" | "file_redirect" | "herestring_redirect"
        ) {
            continue;
        }
        match word(child, source) {
            Some(word) => words.leading.push(word.replace(UNKNOWN_IN_SOURCE, "\0")),
            None => return words,
        }
    }
    words.is_complete = true;
    words
}

/// None if the shell may make any number of words of it.
fn word(node: Node, source: &str) -> Option<String> {
    let written = &source[node.byte_range()];
    match node.kind() {
        "word" | "number" if node.named_child_count() == 0 => unquoted(written),
        "raw_string" => Some(written.strip_prefix('\'')?.strip_suffix('\'')?.to_owned()),
        "string" => double_quoted(node, source),
        // Were the value to split into more words, kubectl would refuse the command whatever its rights.
        "concatenation" if written.starts_with("--from-literal=") && written.contains("=$") => {
            let (literal, _) = written.split_once('$')?;
            Some(format!("{}{UNKNOWN}", unquoted(literal)?))
        }
        "command_name" | "concatenation" => {
            // Braces alone, as in `jsonpath={.kind}`, are literal; `{a,b}` and `{1..3}` are not.
            let is_bare = |part: &Node| part.kind() == "word";
            let parts = named_children(node);
            let bare = parts.iter().filter(|part| is_bare(part));
            let bare: String = bare.map(|part| &source[part.byte_range()]).collect();
            let covered: usize = parts.iter().map(|part| part.byte_range().len()).sum();
            let has_braces = bare.contains('{') && (bare.contains(',') || bare.contains(".."));
            if has_braces || covered != written.len() {
                return None;
            }
            parts.into_iter().map(|part| word(part, source)).collect()
        }
        _ => None,
    }
}

/// A pattern that matches no file stays as it is, and no name holds its characters, so it is kept.
fn unquoted(written: &str) -> Option<String> {
    if written.contains([UNKNOWN_IN_SOURCE, '\n', '$', '`']) {
        return None;
    }
    let mut word = String::new();
    let mut letters = written.chars();
    while let Some(letter) = letters.next() {
        word.push(if letter == '\\' {
            letters.next()?
        } else {
            letter
        });
    }
    Some(word)
}

/// Literal up to the first expansion or escape, which is enough to tell a flag or a `KEY=`.
fn double_quoted(node: Node, source: &str) -> Option<String> {
    let inside = source[node.byte_range()]
        .strip_prefix('"')?
        .strip_suffix('"')?;
    let is_many_words = ["$@", "${@", "[@]"]
        .iter()
        .any(|list| inside.contains(list));
    match inside.split_once(['$', '`', '\\']) {
        _ if is_many_words => None,
        Some((literal, _)) => Some(format!("{literal}{UNKNOWN}")),
        None => Some(inside.to_owned()),
    }
}
