//! Roles, bindings and namespaces as YAML with comments.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::check::Fix;
use crate::input::yaml;
use crate::model::{AbsentNamespace, Access, Identity, Permission, Rule, Scope, Who};
use crate::rbac::danger;
use crate::rbac::grant::{Subject, role_with_binding};
use crate::report::{Report, printable};

/// Longer lines are hard to follow in a diff.
const WIDTH: usize = 100;

pub fn comment(text: &str, out: &mut dyn Write) -> Result<()> {
    Ok(writeln!(out, "# {}", printable(text))?)
}

/// A comment on as many lines as its words take.
pub fn wrapped_comment(text: &str, out: &mut dyn Write) -> Result<()> {
    let mut line = String::new();
    for word in text.split(' ') {
        if !line.is_empty() {
            if "# ".len() + line.len() + 1 + word.len() > WIDTH {
                comment(&std::mem::replace(&mut line, " ".into()), out)?;
            }
            line.push(' ');
        }
        line.push_str(word);
    }
    comment(&line, out)
}

fn subject_of(report: &Report, who: &Who) -> Subject {
    match (who, &report.policy.grant_to) {
        (Who::Own, Some(given)) => given.clone(),
        (Who::Own, None) => Subject::from(&report.results.identity),
        (Who::User(name), _) => Subject::from(&Identity::impersonated(name, &[])),
    }
}

pub fn subject(report: &Report, who: &Who) -> Result<Subject> {
    let subject = subject_of(report, who);
    ensure!(
        !subject.name().is_empty(),
        "the RBAC needs a subject, and who this is is not known; add --as or --grant-to"
    );
    Ok(subject)
}

/// What to know before applying it.
pub fn warnings(report: &Report, fix: &Fix) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut reaches = fix.grants.values().map(danger::of_grants);
    if let Some(permission) = reaches.find_map(|reach| reach.cluster_admin) {
        warnings.push(format!(
            "this RBAC amounts to cluster admin, because it grants the right to {permission}"
        ));
    }
    warnings.extend(
        fix.grants
            .keys()
            .filter_map(|who| subject_of(report, who).warning()),
    );
    warnings
}

pub fn by_scope(permissions: &BTreeSet<Permission>) -> BTreeMap<&Scope, BTreeSet<&Access>> {
    let mut by_scope: BTreeMap<&Scope, BTreeSet<&Access>> = BTreeMap::new();
    for permission in permissions {
        by_scope
            .entry(&permission.scope)
            .or_default()
            .insert(permission);
    }
    by_scope
}

/// `metadata` is what each Namespace has beside its name.
pub fn write_absent_namespaces(fix: &Fix, metadata: &Value, out: &mut dyn Write) -> Result<()> {
    for (name, how) in &fix.absent_namespaces {
        if *how == AbsentNamespace::GrantClusterWide {
            let text = format!(
                "The install creates namespace {name}, so what it needs there is granted cluster-wide."
            );
            wrapped_comment(&text, out)?;
            continue;
        }
        let why =
            format!("A Role needs its namespace. If {name} exists already, leave this object out.");
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        namespace["metadata"]["name"] = name.as_str().into();
        write_object(&why, &namespace, out)?;
    }
    Ok(())
}

/// A role and its binding. The rules are written apart, so that comments can stand before each.
pub struct Pair {
    pub role: Value,
    binding: Value,
}

impl Pair {
    pub fn new(
        name: &str,
        scope: &Scope,
        subject: Subject,
        labels: &BTreeMap<String, String>,
    ) -> Self {
        let [mut role, mut binding] = role_with_binding(name, scope, &[] as &[Rule], subject);
        for object in [&mut role, &mut binding] {
            object["metadata"]["labels"] = json!(labels);
            object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "rbac-preflight".into();
        }
        Self { role, binding }
    }

    /// Adds the labels by which a template has the installer's ClusterRole aggregated.
    pub fn labelled_by(mut self, fix: &Fix, who: &Who, scope: &Scope) -> Self {
        if *who == Who::Own && scope.is_cluster() {
            for (key, value) in &fix.labels {
                self.role["metadata"]["labels"][key] = value.as_str().into();
            }
        }
        self
    }

    pub fn write(
        mut self,
        rules: &[Rule],
        explain: impl Fn(&Rule, &mut dyn Write) -> Result<()>,
        out: &mut dyn Write,
    ) -> Result<()> {
        if let Some(fields) = self.role.as_object_mut() {
            fields.remove("rules");
        }
        writeln!(out, "---\n{}rules:", yaml::write(&self.role)?)?;
        for rule in rules {
            explain(rule, out)?;
            write_rule(rule, out)?;
        }
        Ok(write!(out, "---\n{}", yaml::write(&self.binding)?)?)
    }
}

/// A role with no rules, and its binding with no subject.
fn empty_pair(name: &str, scope: &Scope, labels: &BTreeMap<String, String>) -> Pair {
    let mut pair = Pair::new(name, scope, Subject::User("".into()), labels);
    pair.binding["subjects"] = json!([]);
    pair
}

fn write_object(why: &str, object: &Value, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "---")?;
    wrapped_comment(why, out)?;
    Ok(write!(out, "{}", yaml::write(object)?)?)
}

/// `kubectl apply` deletes nothing, so this is how it takes a role away.
pub fn write_retired(
    name: &str,
    scope: &Scope,
    labels: &BTreeMap<String, String>,
    out: &mut dyn Write,
) -> Result<()> {
    let Pair { role, binding } = empty_pair(name, scope, labels);
    write_object(
        "No longer needed. Applying this empties it, and you may then delete it.",
        &role,
        out,
    )?;
    write_object(
        "No longer needed. Applying this unbinds it, and you may then delete it.",
        &binding,
        out,
    )
}

/// Each list of the rule takes one line, if it fits.
fn write_rule(rule: &Rule, out: &mut dyn Write) -> Result<()> {
    for danger in danger::of_rule(rule) {
        comment(&format!("dangerous: {danger}"), out)?;
    }
    let fields = [
        ("apiGroups", &rule.api_groups),
        ("resources", &rule.resources),
        ("resourceNames", &rule.resource_names),
        ("nonResourceURLs", &rule.urls),
        ("verbs", &rule.verbs),
    ];
    let mut lines = Vec::new();
    for (key, list) in fields.into_iter().filter(|(_, list)| !list.is_empty()) {
        let line = format!("{key}: {}", yaml::write_inline(list));
        if "- ".len() + line.len() <= WIDTH {
            lines.push(line);
        } else {
            lines.extend(yaml::write(&json!({key: list}))?.lines().map(String::from));
        }
    }
    Ok(writeln!(out, "- {}", lines.join("\n  "))?)
}

/// `kubectl apply` fails on input that has no object.
pub fn write_nothing(home: &Scope, out: &mut dyn Write) -> Result<()> {
    let why = "There is nothing to grant. This empty role is here since kubectl apply fails with no object.";
    let pair = empty_pair("rbac-preflight-nothing", home, &BTreeMap::new());
    write_object(why, &pair.role, out)
}
