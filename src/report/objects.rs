//! The objects that an installer may not read, write or delete, whichever of its steps asks.

use std::collections::{BTreeMap, BTreeSet};

use super::gaps::{self, Gap};
use super::group::{Group, Line};
use super::{Report, plural};
use crate::model::{Scope, Step, Text, some_of};

/// Up to this many objects get a line each. More share one for each kind.
const LISTED: usize = 8;

/// An object's `Kind/name` and scope.
type Name<'a> = (&'a str, &'a Scope);

#[derive(Default)]
struct Refused<'a> {
    verbs: BTreeSet<&'a str>,
    /// `Kind/name` with its file.
    subject: String,
}

/// `place` is `in` or `outside`, said of the run's namespace.
pub fn group(gaps: &[Gap<'_>], place: &str, report: &Report) -> Group {
    let objects = refused(gaps);
    let count = objects.len();
    let heading = format!(
        "{} {} {place} namespace {}",
        plural(count, "object"),
        if count == 1 { "is" } else { "are" },
        report.results.namespace
    );
    let mut alike: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((name, scope), Refused { verbs, subject }) in objects {
        let kind = name.split_once('/').map_or(name, |(kind, _)| kind);
        let label = if count <= LISTED { name } else { kind };
        alike
            .entry((scope, label, verbs))
            .or_default()
            .push(subject);
    }

    let mut group = gaps::without_lines(gaps, heading, report);
    for ((scope, _, verbs), subjects) in alike {
        let verbs = Vec::from_iter(verbs).join(", ");
        let mut parts = vec![
            format!("{}{verbs}", gaps[0].lead(report)),
            some_of(subjects, 1),
        ];
        let is_elsewhere = |namespace: &&Text| **namespace != report.results.namespace;
        if let Some(namespace) = scope.namespace().filter(is_elsewhere) {
            parts.push(format!("in {namespace}"));
        }
        group.lines.push(Line {
            parts,
            sources: BTreeSet::new(),
        });
    }
    group
}

fn refused<'a>(gaps: &[Gap<'a>]) -> BTreeMap<Name<'a>, Refused<'a>> {
    let mut objects: BTreeMap<Name<'a>, Refused<'a>> = BTreeMap::new();
    for Gap {
        permission, cause, ..
    } in gaps
    {
        let scope = match &cause.step {
            Step::OnObject(scope) => scope,
            Step::Escalation | Step::Other => &permission.scope,
        };
        if let (Some(name), Some(subject)) = (&cause.object, cause.subject()) {
            let object = objects.entry((name, scope)).or_default();
            object.verbs.insert(&permission.verb);
            object.subject = subject;
        }
    }
    objects
}
