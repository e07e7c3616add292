//! Cuts a report to what a person will read.

use std::collections::BTreeSet;

use super::group::Group;

/// About two screens.
pub const ROWS: usize = 80;
/// The width at which a line is taken to wrap.
const COLUMNS: usize = 120;
/// Room for the indent and the label before a text.
const MARGIN: usize = 20;
/// How many sources a line names while there is room.
const SOURCES: usize = 3;
/// A group that is shown keeps this many lines.
const FEWEST_LINES: usize = 2;

/// Cuts the groups to about `budget` rows, and returns how many lines are left out. First each group names its
/// sources once, then the longest groups lose lines, and only then do whole groups go.
pub fn fit(groups: &mut Vec<Group>, budget: usize) -> usize {
    for group in groups.iter_mut() {
        group.named_sources = group.named_sources.min(SOURCES);
    }
    if total_rows(groups, usize::MAX) > budget {
        groups.iter_mut().for_each(Group::name_sources_once);
    }
    if total_rows(groups, usize::MAX) <= budget {
        return groups.iter().map(|group| group.hidden_lines).sum();
    }
    let mut caps = (FEWEST_LINES..=budget).rev();
    let cap = caps
        .find(|cap| total_rows(groups, *cap) <= budget)
        .unwrap_or(FEWEST_LINES);

    let (mut used_rows, mut hidden_lines) = (0, 0);
    for mut group in std::mem::take(groups) {
        if used_rows >= budget {
            hidden_lines += group.hidden_lines + group.lines.len().max(1);
            continue;
        }
        used_rows += group_rows(&group, cap);
        group.cut(cap);
        hidden_lines += group.hidden_lines;
        groups.push(group);
    }
    hidden_lines
}

fn total_rows(groups: &[Group], cap: usize) -> usize {
    groups.iter().map(|group| group_rows(group, cap)).sum()
}

/// With the blank row above it, and at most `cap` of its lines.
fn group_rows(group: &Group, cap: usize) -> usize {
    let mut total =
        1 + rows(group.heading.len() + MARGIN) + source_rows(&group.sources, group.named_sources);
    total += usize::from(group.hidden_lines > 0 || group.lines.len() > cap);
    for hint in &group.hints {
        total += rows(hint.len() + MARGIN);
    }
    for line in group.lines.iter().take(cap) {
        total += rows(line.parts.iter().map(|part| part.len() + 2).sum());
        total += source_rows(&line.sources, group.named_sources);
    }
    total
}

fn source_rows(sources: &BTreeSet<String>, named: usize) -> usize {
    sources
        .iter()
        .take(named)
        .map(|source| rows(source.len() + MARGIN))
        .sum()
}

fn rows(length: usize) -> usize {
    length.div_ceil(COLUMNS)
}
