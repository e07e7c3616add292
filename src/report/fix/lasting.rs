//! The grant for a release's whole life, written to be kept in git. It has no verdict, which would change once it is
//! applied.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::roles::{self, Pair, wrapped_comment};
use crate::check::lasting::{ANNOTATION, Installed, Lasting, Place, User};
use crate::model::{Access, Rule, Severity, Text, some_of};
use crate::rbac::rules;
use crate::report::Report;

const MOST_OBJECTS: usize = 20;
const MOST_REASONS: usize = 5;

const NOT_KNOWN: &str = "some of the objects are not known, and a part must not replace the whole";
const SHARED_NAME: &str = "other inputs for this subject and namespace get a grant of the same name; give each a --grant-name";

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let Some(lasting) = &report.results.lasting else {
        return write_why_not(report, out);
    };
    let (fix, owner) = (&lasting.fix, &lasting.owner);
    for sentence in heading(report, lasting) {
        wrapped_comment(&sentence, out)?;
    }
    // The next version lacks the Namespace, and a GitOps controller would delete it with all that is in it.
    let kept = json!({"argocd.argoproj.io/sync-options": "Prune=false", "kustomize.toolkit.fluxcd.io/prune": "disabled"});
    roles::write_absent_namespaces(fix, &json!({"annotations": kept}), out)?;

    let labels = owner.labels();
    for (who, permissions) in &fix.grants {
        let subject = roles::subject(report, who)?;
        for (scope, accesses) in roles::by_scope(permissions) {
            let place = Place::new(who, scope);
            let mut pair = Pair::new(&owner.role(&place).name, scope, subject.clone(), &labels)
                .labelled_by(fix, who, scope);
            if let Some((_, list)) = lasting
                .register
                .as_ref()
                .filter(|(keeper, _)| *keeper == place)
            {
                pair.role["metadata"]["annotations"][ANNOTATION] = list.as_str().into();
            }
            let explain = |rule: &Rule, out: &mut dyn Write| {
                write_users(lasting.users.of(who, scope, rule), out)
            };
            pair.write(&rules_by_resource(accesses), explain, out)?;
        }
    }
    for place in &lasting.retired {
        roles::write_retired(&owner.role(place).name, &place.scope, &labels, out)?;
    }
    if fix.grants.is_empty() && lasting.retired.is_empty() {
        roles::write_nothing(&fix.scope_near(&owner.namespace), out)?;
    }
    Ok(())
}

/// What a person must see even if the YAML goes straight to kubectl.
pub fn notes(report: &Report) -> Vec<String> {
    let Some(lasting) = &report.results.lasting else {
        return vec![format!("-o rbac has no grant, since {NOT_KNOWN}")];
    };
    let mut notes = warnings(report, lasting);
    if is_easily_replaced(lasting) {
        notes.push(format!("-o rbac: {SHARED_NAME}"));
    }
    notes.extend(
        lasting
            .omissions
            .iter()
            .map(|what| format!("-o rbac does not cover {what}")),
    );
    notes
}

/// It has no object on purpose: `kubectl apply` must fail, and leave the last grant as it is.
fn write_why_not(report: &Report, out: &mut dyn Write) -> Result<()> {
    wrapped_comment(&format!("There is no grant, since {NOT_KNOWN}."), out)?;
    let causes = report
        .counted()
        .filter(|finding| finding.permission.is_none() && finding.severity != Severity::Warning);
    causes
        .take(super::MOST_OTHER_FINDINGS)
        .try_for_each(|finding| roles::comment(&finding.message(), out))
}

fn warnings(report: &Report, lasting: &Lasting) -> Vec<String> {
    let mut warnings = roles::warnings(report, &lasting.fix);
    warnings.extend(lasting.overwritten.iter().map(|role| {
        let place = role.scope.namespace();
        let place = place.map_or(String::new(), |name| format!(" in namespace {name}"));
        format!("applying this overwrites {role}{place}, which is not this release's; choose another --grant-name")
    }));
    warnings
}

fn is_easily_replaced(lasting: &Lasting) -> bool {
    matches!(lasting.owner.installed, Installed::Unnamed { .. }) && !lasting.owner.is_name_given
}

fn heading(report: &Report, lasting: &Lasting) -> Vec<String> {
    let warnings = warnings(report, lasting).into_iter();
    let mut sentences: Vec<String> = warnings
        .map(|warning| format!("WARNING: {warning}."))
        .collect();
    let namespace = &lasting.owner.namespace;
    let what = match &lasting.owner.installed {
        Installed::Release(name) => format!("release {name}"),
        Installed::Declared(key) => key.to_string(),
        Installed::Unnamed { .. } => "these inputs".into(),
    };
    let extent = if report.policy.grants_only_its_actions {
        "the commands that --action names"
    } else {
        "from install to uninstall"
    };
    sentences.push(format!(
        "The grant for {what} in namespace {namespace}: {extent}."
    ));
    sentences.push("Print it again when the input changes. Applying that replaces this.".into());
    if is_easily_replaced(lasting) {
        sentences.push(format!("Note that {SHARED_NAME}."));
    }
    sentences.extend(
        lasting
            .omissions
            .iter()
            .map(|what| format!("Not covered: {what}.")),
    );
    sentences
}

/// No rule spans resources, so a change to one object changes only its own lines.
fn rules_by_resource(accesses: BTreeSet<&Access>) -> Vec<Rule> {
    let mut by_resource: BTreeMap<(bool, &Text, Text), Vec<&Access>> = BTreeMap::new();
    for access in accesses {
        by_resource
            .entry((!access.url.is_empty(), &access.group, access.path()))
            .or_default()
            .push(access);
    }
    by_resource.into_values().flat_map(rules::fold).collect()
}

fn write_users(users: BTreeSet<&User>, out: &mut dyn Write) -> Result<()> {
    let (mut objects, mut reasons) = (Vec::new(), Vec::new());
    for user in users {
        match user {
            User::Object(label) => objects.push(label.as_str()),
            User::Reason(reason) if reason.is_empty() => {}
            User::Reason(reason) => reasons.push(reason),
        }
    }
    if !objects.is_empty() {
        wrapped_comment(&format!("for: {}", some_of(objects, MOST_OBJECTS)), out)?;
    }
    for reason in reasons.iter().take(MOST_REASONS) {
        wrapped_comment(&format!("because: {reason}"), out)?;
    }
    if reasons.len() > MOST_REASONS {
        roles::comment(&format!("and {} more", reasons.len() - MOST_REASONS), out)?;
    }
    Ok(())
}
