//! The gaps of one cause, with verbs, resources and namespaces folded into few lines.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::group::{Group, Line, first_distinct};
use super::{Report, summary};
use crate::model::{Access, Cause, Code, Finding, Rule, Scope, Stakes, Text, Who, some_of};
use crate::rbac::rules;

/// How many names, namespaces and hints are shown, unless the report is verbose.
const SHOWN: usize = 5;

/// The findings by access and scope. Names would keep like permissions apart, so the accesses have none.
type Index<'a> = HashMap<Access, BTreeMap<&'a Scope, Vec<&'a Finding>>>;

/// One line's worth of gaps.
struct Fold<'a> {
    rule: Rule,
    scopes: BTreeSet<&'a Scope>,
}

/// Each finding has a permission, and their first causes have one reason.
pub fn group(findings: &[&Finding], report: &Report) -> Group {
    let first = findings[0];
    let cause = &first.causes[0];
    let index = index(findings);
    let mut group = Group::new(first, heading(cause, report), None);
    for fold in folds(&index) {
        group.lines.push(line(fold, &index, first, report));
    }
    group.hints = first_distinct(
        findings.iter().filter_map(|finding| finding.hint.as_ref()),
        shown(report),
    );
    group.hints.extend(cause.hint.clone());
    group
}

fn shown(report: &Report) -> usize {
    if report.verbose { usize::MAX } else { SHOWN }
}

fn heading(cause: &Cause, report: &Report) -> String {
    let mut heading = cause.explanation();
    if let Some(feature) = &cause.feature {
        heading += &format!(" (feature {feature})");
    }
    if report.results.accounts.contains_key(&cause.who) {
        heading += &format!(" (for {})", summary::short_name(&cause.who));
    } else if let Who::User(user) = &cause.who {
        heading += &format!(" (as {user})");
    }
    heading
}

fn index<'a>(findings: &[&'a Finding]) -> Index<'a> {
    let mut index = Index::new();
    for finding in findings {
        if let Some(permission) = &finding.permission {
            let scopes = index
                .entry(Access::clone(permission).named(""))
                .or_default();
            scopes
                .entry(&permission.scope)
                .or_insert_with(|| Vec::with_capacity(1))
                .push(finding);
        }
    }
    index
}

/// The cluster-wide ones first.
fn folds<'a>(index: &Index<'a>) -> Vec<Fold<'a>> {
    let mut by_scope: BTreeMap<&Scope, Vec<&Access>> = BTreeMap::new();
    for (access, scopes) in index {
        for scope in scopes.keys() {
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

fn line(fold: Fold<'_>, index: &Index<'_>, first: &Finding, report: &Report) -> Line {
    let Fold { rule, scopes } = fold;
    let mut names: BTreeSet<&Text> = BTreeSet::new();
    let mut causes: HashSet<&Cause> = HashSet::new();
    for access in rules::accesses(&rule) {
        let Some(by_scope) = index.get(&access) else {
            continue;
        };
        for finding in scopes
            .iter()
            .filter_map(|scope| by_scope.get(scope))
            .flatten()
        {
            if let Some(permission) = &finding.permission {
                names.insert(&permission.name);
            }
            let own_causes = finding
                .causes
                .iter()
                .filter(|cause| cause.reason == first.causes[0].reason);
            causes.extend(own_causes.map(|cause| &**cause));
        }
    }

    let lead = if report.is_listing {
        ""
    } else if first.is(Code::MissingPermission) {
        "cannot "
    } else {
        "may need to "
    };
    let verbs = format!("{lead}{}", rule.verbs.join(", "));
    let mut targets = targets(&rule);
    let is_for_every_name = names.contains(&Text::default());
    if !is_for_every_name && (report.verbose || !sources_show(&names, &rule, &causes)) {
        targets += &format!(" named {}", some_of(names, shown(report)));
    }
    let place = if scopes.contains(&Scope::Cluster) {
        "cluster-wide".into()
    } else {
        format!(
            "in {}",
            some_of(
                scopes.into_iter().filter_map(Scope::namespace),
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
