//! What `test` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use crate::Verdict;
use crate::derive::audit::coverage::Coverage;
use crate::model::{Access, Rule, Severity, Text};
use crate::rbac::rules;
use crate::report::printable;

/// How many lines of one list are shown without `--verbose`.
const LINES_SHOWN: usize = 25;

const ONLY_IN_A_ROLE: &str = "* The template has it only in a role or binding that it writes, where escalate or bind would do \
                              instead.";

pub struct TestReport {
    runs: Vec<(Text, Coverage)>,
    verbose: bool,
    /// Warnings fail too.
    is_strict: bool,
}

fn verdict_of(coverage: &Coverage, is_strict: bool) -> Verdict {
    let has = |severity| {
        coverage
            .blind_spots
            .iter()
            .any(|finding| finding.severity == severity)
    };
    if !coverage.gaps.is_empty() || is_strict && has(Severity::Warning) {
        Verdict::Fail
    } else if has(Severity::Unknown) {
        Verdict::Unknown
    } else {
        Verdict::Pass
    }
}

impl TestReport {
    pub fn new(verbose: bool, is_strict: bool) -> Self {
        Self {
            is_strict,
            runs: Vec::new(),
            verbose,
        }
    }

    pub fn add(&mut self, name: Text, coverage: Coverage) {
        self.runs.push((name, coverage));
    }

    pub fn verdict(&self) -> Verdict {
        let is_reached = |verdict: &Verdict| {
            self.runs
                .iter()
                .any(|(_, coverage)| verdict_of(coverage, self.is_strict) == *verdict)
        };
        [Verdict::Fail, Verdict::Unknown]
            .into_iter()
            .find(is_reached)
            .unwrap_or(Verdict::Pass)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = Vec::new();
        for (name, coverage) in &self.runs {
            self.describe(name, coverage, &mut lines);
        }
        self.list_unused(&mut lines);
        lines
            .iter()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))
    }

    fn describe(&self, name: &str, coverage: &Coverage, lines: &mut Vec<String>) {
        let (needed, gaps) = (coverage.needed, coverage.gaps.len());
        lines.push(match verdict_of(coverage, self.is_strict) {
            Verdict::Pass => format!("PASS  {name}: the template covers all {needed} permissions"),
            Verdict::Fail if gaps == 0 => format!("FAIL  {name}: --strict fails on its warnings"),
            Verdict::Fail => format!("FAIL  {name}: no need covers {gaps} of {needed} permissions"),
            Verdict::Unknown => {
                format!("UNKNOWN  {name}: the log may not show all that was needed")
            }
        });
        let mut uncovered = Vec::new();
        for (permission, gap) in &coverage.gaps {
            let mark = if gap.is_only_in_a_role { " *" } else { "" };
            let place = gap
                .cause
                .place()
                .map(ToString::to_string)
                .unwrap_or_default();
            uncovered.push(match &gap.cause.object {
                Some(object) => format!("  {permission}{mark}, to write {object}  ({place})"),
                None => format!("  {permission}{mark}  ({place})"),
            });
        }
        lines.extend(self.cut(uncovered));
        if coverage.gaps.values().any(|gap| gap.is_only_in_a_role) {
            lines.push(format!("  {ONLY_IN_A_ROLE}"));
        }
        if gaps > 0 {
            lines.push(
                "  hint: add a need, or list under tolerated what the operator does without".into(),
            );
        }
        let blind_spots = coverage.blind_spots.iter().map(|finding| {
            let place = finding.causes.first().and_then(|cause| cause.place());
            let place = place
                .map(|place| format!("  ({place})"))
                .unwrap_or_default();
            format!(
                "  {}[{}]: {}{place}",
                finding.severity.name(),
                finding.code,
                finding.message()
            )
        });
        lines.extend(self.cut(blind_spots.collect()));
        let hints: BTreeSet<&Text> = coverage
            .blind_spots
            .iter()
            .filter_map(|finding| finding.best_hint())
            .collect();
        lines.extend(hints.iter().map(|hint| format!("  hint: {hint}")));
        lines.extend(coverage.notes.iter().map(|note| format!("  note: {note}")));
    }

    fn list_unused(&self, lines: &mut Vec<String>) {
        let usage = || self.runs.iter().flat_map(|(_, coverage)| &coverage.usage);
        let used: BTreeSet<_> = usage()
            .filter(|(_, is_used)| **is_used)
            .map(|(need, _)| need)
            .collect();
        let mut unused: BTreeMap<&Text, BTreeSet<&Access>> = BTreeMap::new();
        for (need, _) in usage().filter(|(need, _)| !used.contains(need)) {
            let (reason, access) = need;
            unused.entry(reason).or_default().insert(access);
        }
        if unused.is_empty() {
            return;
        }
        lines.extend([String::new(), "Needs that no run used".into()]);
        for (reason, accesses) in unused {
            lines.push(format!("  {reason}"));
            let describe = |rule: Rule| {
                let targets = [rule.resources, rule.urls].concat().join(", ");
                let group = rule.api_groups.concat();
                let group = if group.is_empty() {
                    group
                } else {
                    format!(" ({group})")
                };
                format!("    {} {targets}{group}", rule.verbs.join(", "))
            };
            lines.extend(self.cut(rules::fold(accesses).into_iter().map(describe).collect()));
        }
    }

    fn cut(&self, mut lines: Vec<String>) -> Vec<String> {
        if !self.verbose && lines.len() > LINES_SHOWN {
            let more = lines.split_off(LINES_SHOWN).len();
            lines.push(format!("  and {more} more; --verbose shows them"));
        }
        lines
    }
}
