//! A heading and the lines under it, in the formats that people read.

use std::collections::{BTreeSet, HashSet};

use crate::model::{Finding, Severity, Text};

pub struct Group {
    pub severity: Severity,
    pub ignored: bool,
    /// The cause of a group of gaps, or the message of any other finding.
    pub heading: String,
    /// Set unless it is a group of gaps.
    pub code: Option<Text>,
    pub lines: Vec<Line>,
    /// How many lines were cut.
    pub hidden_lines: usize,
    /// The objects and files behind the group as a whole.
    pub sources: BTreeSet<String>,
    /// How many sources are named in each place.
    pub named_sources: usize,
    pub hints: Vec<Text>,
}

pub struct Line {
    /// A gap's verbs, resources and scope; or another finding's message.
    pub parts: Vec<String>,
    pub sources: BTreeSet<String>,
}

impl Group {
    pub fn of_findings(first: &Finding, heading: String) -> Self {
        Self {
            code: Some(first.code.clone()),
            ..Self::new(first.severity, first.ignored, heading)
        }
    }

    pub fn new(severity: Severity, ignored: bool, heading: String) -> Self {
        Self {
            severity,
            ignored,
            heading,
            code: None,
            lines: Vec::new(),
            hidden_lines: 0,
            sources: BTreeSet::new(),
            named_sources: usize::MAX,
            hints: Vec::new(),
        }
    }

    pub fn cut(&mut self, kept: usize) {
        self.hidden_lines += self.lines.len().saturating_sub(kept);
        self.lines.truncate(kept);
    }

    /// For a group that has too many lines to name the sources of each.
    pub fn name_sources_once(&mut self) {
        self.named_sources = 1;
        for line in &mut self.lines {
            self.sources.append(&mut line.sources);
        }
    }

    pub fn label(&self) -> &'static str {
        if self.ignored {
            "ignored"
        } else {
            self.severity.name()
        }
    }
}

pub fn first_distinct<'a>(hints: impl Iterator<Item = &'a Text>, limit: usize) -> Vec<Text> {
    let mut seen = HashSet::new();
    hints
        .filter(|hint| seen.insert(*hint))
        .take(limit)
        .cloned()
        .collect()
}
