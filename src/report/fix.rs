//! The roles and bindings that close the gaps, ready for `kubectl apply -f -`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Report, printable};
use crate::input::yaml;
use crate::model::{AbsentNamespace, Access, Code, Finding, Identity, Rule, Scope, Severity, Who};
use crate::rbac::grant::{ROLE_PREFIX, role_with_binding};
use crate::rbac::{danger, rules};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let fix = &report.results.fix;
    write_heading(report, out)?;
    if fix.grants.is_empty() {
        return comment("There is nothing to grant.", out);
    }
    for (namespace, how) in &fix.absent_namespaces {
        write_absent_namespace(namespace, how, out)?;
    }
    for (user, permissions) in &fix.grants {
        let identity = match user {
            Who::Own => report.results.identity.clone(),
            Who::User(name) => Identity::impersonated(name, &[]),
        };
        ensure!(
            !identity.username.is_empty(),
            "the RBAC needs a subject, and who this is is not known; add --as"
        );
        let mut by_scope: BTreeMap<&Scope, BTreeSet<&Access>> = BTreeMap::new();
        for permission in permissions {
            by_scope
                .entry(&permission.scope)
                .or_default()
                .insert(permission);
        }
        for (scope, accesses) in by_scope {
            let labels = if *user == Who::Own && scope.is_cluster() {
                fix.labels.clone()
            } else {
                BTreeMap::new()
            };
            write_role(&identity, scope, &rules::fold(accesses), labels, out)?;
        }
    }
    Ok(())
}

fn comment(text: &str, out: &mut dyn Write) -> Result<()> {
    Ok(writeln!(out, "# {}", printable(text))?)
}

fn write_heading(report: &Report, out: &mut dyn Write) -> Result<()> {
    let granted = report.results.fix.grants.values().flatten();
    if let Some(permission) = danger::of_grants(granted).cluster_admin {
        let warning = format!(
            "WARNING: this amounts to cluster admin, because it grants the right to {permission}."
        );
        comment(&warning, out)?;
    }
    if !report.is_listing {
        comment(
            &format!("{}: {}.", report.verdict_word(), report.summary()),
            out,
        )?;
    }
    let outlasts_the_fix = |finding: &&Finding| {
        let is_gap = finding.is(Code::MissingPermission) || finding.is(Code::UnverifiedPermission);
        !is_gap && finding.severity != Severity::Warning
    };
    for finding in report.counted().filter(outlasts_the_fix).take(20) {
        comment(&format!("No grant settles this: {}.", finding.message), out)?;
    }
    Ok(())
}

fn write_absent_namespace(name: &str, how: &AbsentNamespace, out: &mut dyn Write) -> Result<()> {
    if *how == AbsentNamespace::GrantClusterWide {
        let text = format!(
            "The install creates namespace {name}, so what it needs there is granted cluster-wide."
        );
        return comment(&text, out);
    }
    writeln!(out, "---")?;
    comment(
        &format!("A Role needs its namespace. If {name} exists already, leave this object out."),
        out,
    )?;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    Ok(write!(out, "{}", yaml::write(&namespace)?)?)
}

fn write_role(
    identity: &Identity,
    scope: &Scope,
    rules: &[Rule],
    labels: BTreeMap<String, String>,
    out: &mut dyn Write,
) -> Result<()> {
    let [mut role, mut binding] =
        role_with_binding(&role_name(identity, rules)?, scope, rules, identity);
    role["metadata"]["labels"] = json!(labels);
    for object in [&mut role, &mut binding] {
        object["metadata"]["labels"][MANAGED_BY] = "rbac-preflight".into();
    }
    // The rules are written apart, so that a comment can stand before each.
    if let Some(fields) = role.as_object_mut() {
        fields.remove("rules");
    }
    writeln!(out, "---\n{}rules:", yaml::write(&role)?)?;
    for rule in rules {
        write_rule(rule, out)?;
    }
    Ok(write!(out, "---\n{}", yaml::write(&binding)?)?)
}

/// Each list of the rule takes one line.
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
    let lines: Vec<String> = fields
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(key, list)| format!("{key}: {}", yaml::write_inline(list)))
        .collect();
    Ok(writeln!(out, "- {}", lines.join("\n  "))?)
}

/// The name depends on the content, so a later fix never replaces an earlier one.
fn role_name(identity: &Identity, rules: &[Rule]) -> Result<String> {
    let digest = Sha256::digest(serde_json::to_vec(&(&identity.username, rules))?);
    let hash: String = digest
        .iter()
        .take(5)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let own = identity
        .account()
        .map_or(identity.username.as_str(), |(_, name)| name)
        .to_ascii_lowercase();
    let words: Vec<&str> = own
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(4)
        .collect();
    Ok(format!("{ROLE_PREFIX}{:.36}-{hash}", words.join("-")))
}
