//! The rules that an installer would grant without holding them, whichever role or binding has them.

use super::Report;
use super::gaps::{self, Gap};
use super::group::Group;
use crate::rbac::danger;

/// A person decides on a role by its worst rules, and `-o fix` has them all.
const LINES: usize = 4;

pub fn group(gaps: &[Gap<'_>], report: &Report) -> Group {
    let mut heading =
        String::from("writing a role or a binding takes holding every rule that it grants");
    if danger::of_grants(gaps.iter().map(|gap| gap.permission)).reads_every_secret {
        heading += ", and these read every Secret";
    }
    let mut group = gaps::without_lines(gaps, heading, report);
    let mut lines = gaps::lines(gaps, report);
    lines.sort_by_cached_key(|(fold, _)| danger::of_rule(&fold.rule).is_empty());
    group.lines = lines.into_iter().map(|(_, line)| line).collect();
    if group.lines.len() > LINES {
        group.name_sources_once();
        group.cut(LINES);
    }
    group
}
