//! The rules that an installer would grant without holding them, whichever role or binding has them.

use std::collections::BTreeSet;

use super::gaps::{self, Gap};
use super::group::Group;
use super::{Report, plural};
use crate::rbac::danger;

/// A person decides on a role by its worst rules, and `-o fix` has them all.
const LINES: usize = 4;

pub fn group(gaps: &[Gap<'_>], report: &Report) -> Group {
    let objects: BTreeSet<_> = gaps.iter().map(|gap| gap.cause.subject()).collect();
    let mut heading = format!(
        "nobody may grant a rule that they do not hold, and {} would",
        plural(objects.len(), "RBAC object")
    );
    if gaps.iter().any(|gap| danger::reads_every_secret(gap.permission)) {
        heading += "; these read every Secret";
    }
    let mut group = gaps::without_lines(gaps, heading, report);
    let mut lines = gaps::lines(gaps, report);
    lines.sort_by_key(|(fold, _)| danger::of_rule(&fold.rule).is_none());
    group.lines = lines.into_iter().map(|(_, line)| line).collect();
    if group.lines.len() > LINES {
        group.name_sources_once();
        group.cut(LINES);
    }
    group
}
