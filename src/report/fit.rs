//! Cuts a report to what a person will read.

use std::collections::BTreeSet;

use super::groups::{Group, Line};

/// The width at which a line is taken to wrap.
const COLUMNS: usize = 120;
/// How many sources a line names while there is room.
const SOURCES: usize = 3;

fn rows(length: usize) -> usize {
    length.div_ceil(COLUMNS)
}

fn source_rows(sources: &BTreeSet<String>, named: usize) -> usize {
    sources
        .iter()
        .take(named)
        .map(|source| rows(source.len() + 20))
        .sum()
}

/// With at most `cap` of its lines.
fn group_rows(group: &Group, cap: usize) -> usize {
    let line_rows = |line: &Line| {
        rows(line.parts.iter().map(|part| part.len() + 2).sum())
            + source_rows(&line.sources, group.named)
    };
    let texts = group
        .hints
        .iter()
        .map(|hint| hint.len())
        .chain([group.heading.len()]);
    let frame = 1
        + texts.map(|length| rows(length + 20)).sum::<usize>()
        + source_rows(&group.sources, group.named);
    frame + group.lines.iter().take(cap).map(line_rows).sum::<usize>()
}

/// Cuts the groups to about `budget` rows, and returns how many lines are left out. First each group names its
/// sources once, then the longest groups lose lines, and only then do whole groups go.
pub fn fit(groups: &mut Vec<Group>, budget: usize) -> usize {
    let fits = |groups: &[Group], cap: usize| {
        groups
            .iter()
            .map(|group| group_rows(group, cap))
            .sum::<usize>()
            <= budget
    };
    groups.iter_mut().for_each(|group| group.named = SOURCES);
    if fits(groups, usize::MAX) {
        return 0;
    }
    for group in groups.iter_mut() {
        group.named = 1;
        group
            .lines
            .iter_mut()
            .for_each(|line| group.sources.append(&mut line.sources));
    }
    let cap = (2..=budget)
        .rev()
        .find(|cap| fits(groups, *cap))
        .unwrap_or(2);
    let (mut used, mut hidden) = (0, 0);
    groups.retain_mut(|group| {
        let is_kept = used < budget;
        used += group_rows(group, cap);
        let cut = group.lines.len().saturating_sub(cap);
        hidden += if is_kept {
            cut
        } else {
            group.lines.len().max(1)
        };
        group.lines.truncate(cap);
        if let Some(last) = group.lines.last_mut().filter(|_| cut > 0) {
            last.parts.push(format!("(+{cut})"));
        }
        is_kept
    });
    hidden
}
