//! The gaps of one cause, with verbs, resources and namespaces folded into few lines.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::group::{Group, Line, first_distinct};
use super::{Report, summary};
use crate::model::{
    Access, Cause, Code, Finding, Permission, Rule, Scope, Severity, Stakes, Text, Who, some_of,
};
use crate::rbac::rules;

/// How many names, namespaces and hints are shown, unless the report is verbose.
const SHOWN: usize = 5;

/// A permission that is or may be missing, with one of its causes.
#[derive(Clone, Copy)]
pub struct Gap<'a> {
    pub finding: &'a Finding,
    pub permission: &'a Permission,
    pub cause: &'a Cause,
}

impl<'a> Gap<'a> {
    /// One for each cause, and none for a finding of another kind.
    pub fn all_of(finding: &'a Finding) -> Vec<Self> {
        let is_gap = finding.is(Code::MissingPermission) || finding.is(Code::UnverifiedPermission);
        match &finding.permission {
            Some(permission) if is_gap => {
                let causes = finding.causes.iter();
                causes
                    .map(|cause| Self {
                        finding,
                        permission,
                        cause,
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The finding weighs as its worst cause does, and this one may weigh less.
    pub fn severity(&self) -> Severity {
        if self.cause.feature.is_some() || self.cause.stakes == Stakes::Wanted {
            Severity::Warning
        } else {
            self.finding.severity
        }
    }

    /// What goes before its verbs.
    pub fn lead(&self, report: &Report) -> &'static str {
        if report.is_listing {
            ""
        } else if self.finding.is(Code::MissingPermission) {
            "cannot "
        } else {
            "may need to "
        }
    }
}

/// The gaps by access, sorted by scope. Names would keep like permissions apart, so the accesses have none.
type Index<'a> = HashMap<Access, Vec<&'a Gap<'a>>>;

/// One line's worth of gaps.
pub struct Fold<'a> {
    pub rule: Rule,
    pub scopes: BTreeSet<&'a Scope>,
}

/// The gaps have one reason.
pub fn group(gaps: &[Gap<'_>], report: &Report) -> Group {
    let cause = gaps[0].cause;
    let mut heading = cause.explanation();
    if let Some(feature) = &cause.feature {
        heading += &format!(" (feature {feature})");
    }
    let mut group = without_lines(gaps, heading, report);
    group.lines = lines(gaps, report)
        .into_iter()
        .map(|(_, line)| line)
        .collect();
    group
}

/// A group with the gaps' hints, and a heading that says whose they are.
pub fn without_lines(gaps: &[Gap<'_>], mut heading: String, report: &Report) -> Group {
    let first = &gaps[0];
    let who = &first.cause.who;
    if report.results.accounts.contains_key(who) {
        heading += &format!(" (for {})", summary::short_name(who));
    } else if let Who::User(user) = who {
        heading += &format!(" (as {user})");
    }
    let mut group = Group::new(first.severity(), first.finding.ignored, heading);
    let particular = gaps.iter().filter_map(|gap| gap.finding.hint.as_ref());
    group.hints = first_distinct(particular, shown(report));
    let general = gaps.iter().filter_map(|gap| gap.cause.hint.as_ref());
    group.hints.extend(first_distinct(general, shown(report)));
    group
}

/// Each with the permissions that it stands for.
pub fn lines<'a>(gaps: &'a [Gap<'a>], report: &Report) -> Vec<(Fold<'a>, Line)> {
    let index = index(gaps);
    let with_line = |fold: Fold<'a>| {
        let line = line(&fold, &index, gaps[0].lead(report), report);
        (fold, line)
    };
    folds(&index).into_iter().map(with_line).collect()
}

fn shown(report: &Report) -> usize {
    if report.verbose { usize::MAX } else { SHOWN }
}

fn index<'a>(gaps: &'a [Gap<'a>]) -> Index<'a> {
    let mut index = Index::new();
    for gap in gaps {
        index
            .entry(Access::clone(gap.permission).named(""))
            .or_default()
            .push(gap);
    }
    for gaps in index.values_mut() {
        gaps.sort_by_key(|gap| &gap.permission.scope);
    }
    index
}

/// Those of one entry of the index that are in `scope`.
fn in_scope<'a>(gaps: &'a [&'a Gap<'a>], scope: &Scope) -> &'a [&'a Gap<'a>] {
    let start = gaps.partition_point(|gap| gap.permission.scope < *scope);
    let end = gaps.partition_point(|gap| gap.permission.scope <= *scope);
    &gaps[start..end]
}

/// The cluster-wide ones first.
fn folds<'a>(index: &Index<'a>) -> Vec<Fold<'a>> {
    let mut by_scope: BTreeMap<&Scope, Vec<&Access>> = BTreeMap::new();
    for (access, gaps) in index {
        for alike in gaps.chunk_by(|a, b| a.permission.scope == b.permission.scope) {
            let scope = &alike[0].permission.scope;
            by_scope.entry(scope).or_default().push(access);
        }
    }
    // Thousands of namespaces mostly lack the same, which is then folded once.
    let mut alike: HashMap<(bool, Vec<&Access>), Vec<&Scope>> = HashMap::new();
    for (scope, accesses) in by_scope {
        let is_namespaced = !scope.is_cluster();
        alike
            .entry((is_namespaced, accesses))
            .or_default()
            .push(scope);
    }
    let mut by_rule: BTreeMap<(bool, Rule), BTreeSet<&Scope>> = BTreeMap::new();
    for ((is_namespaced, accesses), scopes) in alike {
        for rule in rules::fold(accesses) {
            by_rule
                .entry((is_namespaced, rule))
                .or_default()
                .extend(&scopes);
        }
    }
    by_rule
        .into_iter()
        .map(|((_, rule), scopes)| Fold { rule, scopes })
        .collect()
}

fn line(fold: &Fold<'_>, index: &Index<'_>, lead: &str, report: &Report) -> Line {
    let Fold { rule, scopes } = fold;
    let mut names: BTreeSet<&Text> = BTreeSet::new();
    let mut causes: HashSet<&Cause> = HashSet::new();
    for access in rules::accesses(rule) {
        let Some(gaps) = index.get(&access) else {
            continue;
        };
        for gap in scopes.iter().flat_map(|scope| in_scope(gaps, scope)) {
            names.insert(&gap.permission.name);
            causes.insert(gap.cause);
        }
    }

    let verbs = format!("{lead}{}", rule.verbs.join(", "));
    let mut targets = targets(rule);
    let is_for_every_name = names.contains(&Text::default());
    if !is_for_every_name && (report.verbose || !sources_show(&names, rule, &causes)) {
        targets += &format!(" named {}", some_of(names, shown(report)));
    }
    let place = if scopes.contains(&Scope::Cluster) {
        "cluster-wide".into()
    } else {
        format!(
            "in {}",
            some_of(
                scopes.iter().filter_map(|scope| scope.namespace()),
                shown(report)
            )
        )
    };
    Line {
        parts: vec![verbs, targets, place],
        sources: causes.iter().filter_map(|cause| cause.subject()).collect(),
    }
}

fn targets(rule: &Rule) -> String {
    if rule.urls == ["*"] {
        return "every non-resource URL".into();
    }
    let mut targets = [rule.resources.as_slice(), &rule.urls].concat().join(", ");
    for group in rule.api_groups.iter().filter(|group| !group.is_empty()) {
        targets += &format!(" ({group})");
    }
    targets
}

/// Whether the names are those of the objects that the line comes from. `bind` names a role, and not its binding.
fn sources_show(names: &BTreeSet<&Text>, rule: &Rule, causes: &HashSet<&Cause>) -> bool {
    let is_a_source = |name: &&Text| {
        // A workload's source is a role or the workload itself, which is not what its permission names.
        let installed = causes
            .iter()
            .filter(|cause| cause.stakes == Stakes::Required);
        let mut objects = installed.filter_map(|cause| cause.object.as_ref());
        objects.any(|object| {
            object
                .strip_suffix(name.as_str())
                .is_some_and(|kind| kind.ends_with([' ', '/']))
        })
    };
    !rule.verbs.iter().any(|verb| verb == "bind") && names.iter().take(SHOWN).all(is_a_source)
}
