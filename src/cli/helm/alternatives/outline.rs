//! Which actions of a template bear on one of its objects. This only says where to look: Helm renders every guess.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::cli::helm::chart::ChartText;
use crate::model::pattern;

/// Real charts nest their named templates a few deep.
const INCLUDE_DEPTH: usize = 16;

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(?:include|template)\s+"([^"]+)""#));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\w+"));
/// An assignment, or a `set` that changes a map in place.
static ASSIGNED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bset\s+(\$\w+)|(\$\w+)\s*(?::?=|,)"));

#[derive(Clone, Copy)]
enum Token<'a> {
    Text(&'a str),
    /// What stands between `{{` and `}}`.
    Action(&'a str),
}

/// The place in a template whose conditions are wanted.
#[derive(Clone, Copy)]
pub enum Anchor<'a> {
    /// The line that gives an object this kind.
    Kind(&'a str),
    Lookup,
}

#[derive(Default)]
pub struct Outline<'a> {
    /// The conditions around the anchor, with the variables and named templates that they use.
    pub deciding: Vec<&'a str>,
    /// Every action of the file, and of the named templates that it uses.
    pub all: Vec<&'a str>,
    pub has_anchor: bool,
}

/// A chart's named templates, which its subcharts share.
pub struct Templates<'a> {
    named: HashMap<&'a str, Vec<Token<'a>>>,
    /// Every action of the chart.
    pub actions: Vec<&'a str>,
}

impl<'a> Templates<'a> {
    pub fn new(chart: &'a ChartText) -> Self {
        let (mut named, mut actions) = (HashMap::new(), Vec::new());
        for file in chart.all("templates") {
            let tokens = tokens(file);
            for (at, token) in tokens.iter().enumerate() {
                let Token::Action(action) = *token else {
                    continue;
                };
                actions.push(action);
                if keyword(action) == "define"
                    && let Some(name) = action.split('"').nth(1)
                {
                    named.insert(name, body(&tokens[at + 1..]).to_vec());
                }
            }
        }
        Self { named, actions }
    }

    pub fn outline(&self, file: &'a str, anchor: Anchor<'_>) -> Outline<'a> {
        let mut walk = Walk {
            templates: self,
            anchor,
            conditions: Vec::new(),
            entered: HashSet::new(),
            assignments: HashMap::new(),
            outline: Outline::default(),
        };
        walk.through(&tokens(file), 0);
        walk.with_sources()
    }
}

struct Walk<'a, 'b> {
    templates: &'b Templates<'a>,
    anchor: Anchor<'b>,
    /// For each open block, its condition and those of its `else` branches so far.
    conditions: Vec<Vec<&'a str>>,
    entered: HashSet<&'a str>,
    /// For each variable, the actions that assign it and the conditions around those.
    assignments: HashMap<&'a str, Vec<&'a str>>,
    outline: Outline<'a>,
}

impl<'a> Walk<'a, '_> {
    fn through(&mut self, tokens: &[Token<'a>], depth: usize) {
        let outer = self.conditions.len();
        let mut is_in_kind = false;
        for token in tokens {
            match (*token, self.anchor) {
                (Token::Text(text), Anchor::Kind(kind)) => {
                    let last_line = text.rsplit('\n').next().unwrap_or_default();
                    // An action gives the kind, or the rest of it.
                    is_in_kind = is_in_kind && !text.contains('\n') || kind_in(last_line).is_some();
                    if text.lines().any(|line| kind_in(line) == Some(kind)) {
                        self.reach_anchor();
                    }
                }
                (Token::Text(_), Anchor::Lookup) => {}
                (Token::Action(action), anchor) => {
                    if is_in_kind || matches!(anchor, Anchor::Lookup) && action.contains("lookup ")
                    {
                        self.reach_anchor();
                        self.outline.deciding.push(action);
                    }
                    self.take(action, outer, depth);
                }
            }
        }
        self.conditions.truncate(outer);
    }

    fn take(&mut self, action: &'a str, outer: usize, depth: usize) {
        self.outline.all.push(action);
        for found in ASSIGNED.captures_iter(action) {
            if let Some(variable) = found.get(1).or(found.get(2)) {
                let sources = self.assignments.entry(variable.as_str()).or_default();
                sources.push(action);
                sources.extend(self.conditions.iter().flatten());
            }
        }
        for name in included(action) {
            if let Some(body) = self.templates.named.get(name)
                && depth < INCLUDE_DEPTH
                && self.entered.insert(name)
            {
                // Its argument may be the values that the named template tests.
                self.conditions.push(vec![action]);
                self.through(body, depth + 1);
                self.conditions.pop();
            }
        }
        let is_in_block = self.conditions.len() > outer;
        match keyword(action) {
            "else" if is_in_block => self
                .conditions
                .last_mut()
                .into_iter()
                .for_each(|block| block.push(action)),
            "end" if is_in_block => _ = self.conditions.pop(),
            word if opens_block(word) => self.conditions.push(vec![action]),
            _ => {}
        }
    }

    fn reach_anchor(&mut self) {
        self.outline.has_anchor = true;
        self.outline
            .deciding
            .extend(self.conditions.iter().flatten());
    }

    /// Adds what the deciding actions get their variables and results from.
    fn with_sources(mut self) -> Outline<'a> {
        let mut waiting = std::mem::take(&mut self.outline.deciding);
        waiting.reverse();
        let mut seen = HashSet::new();
        while let Some(action) = waiting.pop() {
            if !seen.insert(action) {
                continue;
            }
            self.outline.deciding.push(action);
            for variable in VARIABLE.find_iter(action) {
                waiting.extend(
                    self.assignments
                        .remove(variable.as_str())
                        .unwrap_or_default(),
                );
            }
            // A named template that prints the object itself has had its own conditions taken.
            if !matches!(keyword(action), "include" | "template") || !self.prints_object(action) {
                let bodies = included(action).filter_map(|name| self.templates.named.get(name));
                for token in bodies.flatten() {
                    if let Token::Action(inner) = token {
                        waiting.push(inner);
                    }
                }
            }
        }
        self.outline
    }

    fn prints_object(&self, action: &str) -> bool {
        let bodies = included(action).filter_map(|name| self.templates.named.get(name));
        bodies
            .flatten()
            .any(|token| matches!(token, Token::Text(text) if text.contains("metadata:")))
    }
}

/// What follows `kind:`, on a line that has it.
fn kind_in(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("kind:")?;
    let rest = rest.trim_start_matches([' ', '"', '\'']);
    rest.split(|c: char| !c.is_alphanumeric()).next()
}

fn included(action: &str) -> impl Iterator<Item = &str> {
    INCLUDE
        .captures_iter(action)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

fn keyword(action: &str) -> &str {
    action
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default()
}

fn opens_block(keyword: &str) -> bool {
    matches!(keyword, "if" | "with" | "range" | "define" | "block")
}

/// The tokens up to the `end` of the block that they begin in.
fn body<'a, 'b>(tokens: &'b [Token<'a>]) -> &'b [Token<'a>] {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        if let Token::Action(action) = token {
            match keyword(action) {
                "end" if depth == 0 => return &tokens[..at],
                "end" => depth -= 1,
                word if opens_block(word) => depth += 1,
                _ => {}
            }
        }
    }
    tokens
}

fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let is_padding = |c: char| c == '-' || c.is_whitespace();
    let mut tokens = Vec::new();
    while let Some((text, after)) = rest.split_once("{{") {
        tokens.push(Token::Text(text));
        let after = after.trim_start_matches(is_padding);
        // A comment may hold braces.
        let after = match after.strip_prefix("/*") {
            Some(comment) => comment.split_once("*/").map_or("", |(_, end)| end),
            None => after,
        };
        let (action, after) = after.split_once("}}").unwrap_or((after, ""));
        tokens.push(Token::Action(action.trim_end_matches(is_padding)));
        rest = after;
    }
    tokens.push(Token::Text(rest));
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deciding(file: &str, helpers: &str) -> String {
        let chart = ChartText::of(&[("templates/_helpers.tpl", helpers)]);
        let outline = Templates::new(&chart).outline(file, Anchor::Kind("ClusterRole"));
        outline.deciding.join("; ")
    }

    #[test]
    fn only_the_conditions_around_the_kind_decide() {
        let file = "{{ if .a }}kind: Secret\n{{ end }}{{/* {{ if .c }} */}}{{- if .b }}kind: Role\n{{ else if .d -}}
            kind: ClusterRole\n{{ if .e }}x{{ end }}{{ end }}";
        assert_eq!(deciding(file, ""), "if .b; else if .d");
    }

    #[test]
    fn a_variable_and_a_named_template_are_followed() {
        let file = r#"{{ if .a }}{{ $kind = include "kind" . }}{{ end }}kind: {{ $kind }}"#;
        let helpers =
            r#"{{ define "kind" }}{{ .b }}{{ end }}{{ define "other" }}{{ .c }}{{ end }}"#;
        assert_eq!(
            deciding(file, helpers),
            r#"$kind; if .a; $kind = include "kind" .; .b"#
        );
    }

    #[test]
    fn a_named_template_may_print_the_object_and_include_itself() {
        let helpers = "{{ define \"role\" }}{{ if .b }}kind: ClusterRole\nmetadata:\n{{ .c }}{{ end }}{{ include \"role\" . }}{{ end }}";
        let file = r#"{{ if .a }}{{ include "role" . }}{{ end }}"#;
        assert_eq!(deciding(file, helpers), r#"if .a; include "role" .; if .b"#);
    }
}
