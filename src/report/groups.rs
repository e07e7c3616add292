//! Findings grouped by cause, with verbs, resources and namespaces folded, for the formats that people read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Report;
use crate::model::Scope;
use crate::model::{Access, Cause, Code, Finding, Rule, Severity, Text, some_of};
use crate::rbac::rules;

/// This many findings of one code become the lines of one group.
const ALIKE: usize = 4;

pub struct Group {
    pub severity: Severity,
    pub ignored: bool,
    /// The cause of a group of gaps, or the message of any other finding.
    pub heading: String,
    /// Set unless it is a group of gaps.
    pub code: Option<Text>,
    pub lines: Vec<Line>,
    /// The objects and files behind the group as a whole.
    pub sources: BTreeSet<String>,
    /// How many sources are named in each place.
    pub named: usize,
    pub hints: Vec<Text>,
}

pub struct Line {
    /// A gap's verbs, resources and scope; or another finding's message.
    pub parts: Vec<String>,
    pub sources: BTreeSet<String>,
}

impl Group {
    fn new(first: &Finding, heading: String, code: Option<Text>) -> Self {
        let (lines, sources, hints) = Default::default();
        Self {
            severity: first.severity,
            ignored: first.ignored,
            heading,
            code,
            lines,
            sources,
            named: usize::MAX,
            hints,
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

pub fn of(report: &Report) -> Vec<Group> {
    let (mut gaps, mut faults) = (
        BTreeMap::<_, Vec<&Finding>>::new(),
        BTreeMap::<_, Vec<&Finding>>::new(),
    );
    for finding in &report.results.findings {
        let kind = (finding.severity, finding.ignored, &finding.code);
        match finding.causes.first() {
            Some(cause) if finding.permission.is_some() && !finding.is(Code::ReviewFailed) => {
                gaps.entry((kind, &cause.who, &cause.reason, &cause.feature))
                    .or_default()
                    .push(finding);
            }
            _ => faults.entry(kind).or_default().push(finding),
        }
    }
    let mut groups = Vec::new();
    for findings in faults.into_values() {
        match findings.len() >= ALIKE && !report.verbose {
            true => groups.push(alike(&findings)),
            false => groups.extend(findings.into_iter().map(|finding| lone(finding, report))),
        }
    }
    groups.extend(gaps.into_values().map(|findings| folded(&findings, report)));
    groups.sort_by_key(|group| (group.ignored, group.severity));
    groups
}

fn lone(finding: &Finding, report: &Report) -> Group {
    // What a failed review was for says nothing about why it failed.
    let shows_causes = report.verbose || !finding.is(Code::ReviewFailed);
    Group {
        sources: super::causes(finding)
            .into_iter()
            .filter(|_| shows_causes)
            .collect(),
        hints: finding.best_hint().cloned().into_iter().collect(),
        ..Group::new(finding, finding.message.clone(), Some(finding.code.clone()))
    }
}

fn alike(findings: &[&Finding]) -> Group {
    let line = |finding: &&Finding| Line {
        parts: vec![finding.message.clone()],
        sources: super::causes(finding).into_iter().collect(),
    };
    Group {
        lines: findings.iter().map(line).collect(),
        hints: distinct(
            findings.iter().filter_map(|finding| finding.best_hint()),
            ALIKE,
        ),
        ..Group::new(
            findings[0],
            format!("{} findings", findings.len()),
            Some(findings[0].code.clone()),
        )
    }
}

fn distinct<'a>(hints: impl Iterator<Item = &'a Text>, limit: usize) -> Vec<Text> {
    let mut seen = HashSet::new();
    hints
        .filter(|hint| seen.insert(*hint))
        .take(limit)
        .cloned()
        .collect()
}

fn heading(cause: &Cause) -> String {
    let mut heading = cause.explanation();
    heading.extend(
        cause
            .feature
            .as_ref()
            .map(|feature| format!(" (feature {feature})")),
    );
    heading.extend(cause.who.username().map(|user| format!(" (as {user})")));
    heading
}

fn folded(findings: &[&Finding], report: &Report) -> Group {
    let first = findings[0];
    let shown = if report.verbose { usize::MAX } else { 5 };
    let lead = match (report.is_listing, first.is(Code::MissingPermission)) {
        (true, _) => "",
        (false, true) => "cannot ",
        (false, false) => "may need to ",
    };
    // Names would keep like permissions apart, so fold without them and gather them again for each line.
    let mut by_access: HashMap<Access, BTreeMap<&Scope, Vec<&Finding>>> = HashMap::new();
    for (finding, permission) in findings
        .iter()
        .filter_map(|finding| Some((finding, finding.permission.as_ref()?)))
    {
        let places = by_access
            .entry(Access::clone(permission).named(""))
            .or_default();
        places
            .entry(&permission.scope)
            .or_insert_with(|| Vec::with_capacity(1))
            .push(finding);
    }
    let mut by_namespace: BTreeMap<&Scope, Vec<&Access>> = BTreeMap::new();
    for (access, places) in &by_access {
        places
            .keys()
            .for_each(|namespace| by_namespace.entry(namespace).or_default().push(access));
    }
    // Thousands of namespaces mostly lack the same, which is then folded once.
    let mut alike: HashMap<(bool, Vec<&Access>), Vec<&Scope>> = HashMap::new();
    for (namespace, accesses) in by_namespace {
        alike
            .entry((!namespace.is_cluster(), accesses))
            .or_default()
            .push(namespace);
    }
    let mut places: BTreeMap<(bool, Rule), BTreeSet<&Scope>> = BTreeMap::new();
    for ((is_namespaced, accesses), namespaces) in alike {
        for rule in rules::fold(accesses) {
            places
                .entry((is_namespaced, rule))
                .or_default()
                .extend(&namespaces);
        }
    }
    let line = |((is_namespaced, rule), namespaces): ((bool, Rule), BTreeSet<&Scope>)| {
        let (mut names, mut causes) = (BTreeSet::new(), HashSet::new());
        for access in rules::accesses(&rule) {
            for finding in namespaces
                .iter()
                .filter_map(|namespace| by_access.get(&access)?.get(namespace))
                .flatten()
            {
                names.extend(
                    finding
                        .permission
                        .as_ref()
                        .map(|permission| &permission.name),
                );
                causes.extend(
                    finding
                        .causes
                        .iter()
                        .filter(|cause| cause.reason == first.causes[0].reason),
                );
            }
        }
        let mut targets = [rule.resources, rule.urls].concat().join(", ");
        targets.extend(
            rule.api_groups
                .iter()
                .filter(|group| !group.is_empty())
                .map(|group| format!(" ({group})")),
        );
        let access_is_on_the_object = !rule.verbs.iter().any(|verb| verb == "bind");
        // The names of objects in the input are in the sources already.
        let is_told = |name: &&Text| {
            causes.iter().any(|cause| {
                cause
                    .object
                    .as_ref()
                    .is_some_and(|it| it.ends_with(name.as_str()))
            }) && access_is_on_the_object
        };
        if !names.contains(&Text::default())
            && (report.verbose || !names.iter().take(shown).all(is_told))
        {
            targets += &format!(" named {}", some_of(names, shown));
        }
        let scope = if is_namespaced {
            format!(
                "in {}",
                some_of(namespaces.iter().map(|scope| scope.as_field()), shown)
            )
        } else {
            "cluster-wide".into()
        };
        let sources = causes.iter().filter_map(|cause| cause.subject()).collect();
        Line {
            parts: vec![format!("{lead}{}", rule.verbs.join(", ")), targets, scope],
            sources,
        }
    };
    let mut hints = distinct(
        findings.iter().filter_map(|finding| finding.hint.as_ref()),
        shown,
    );
    hints.extend(first.causes[0].hint.clone());
    Group {
        lines: places.into_iter().map(line).collect(),
        hints,
        ..Group::new(first, heading(&first.causes[0]), None)
    }
}
