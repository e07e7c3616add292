//! The grant for a release's whole life, written to be kept in git. It has no verdict, which would change once it is
//! applied.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::roles::{self, Pair, wrapped_comment};
use crate::check::lasting::{ANNOTATION, Lasting, Owner, Place};
use crate::model::{Access, Rule, Severity, Text};
use crate::rbac::rules;
use crate::report::Report;

const MOST_USERS: usize = 20;

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let Some(lasting) = &report.results.lasting else {
        return write_why_not(report, out);
    };
    let (fix, owner) = (&lasting.fix, &lasting.owner);
    for sentence in heading(report, lasting) {
        wrapped_comment(sentence.split(' '), out)?;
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
                write_users(lasting.users_of(who, scope, rule), out)
            };
            pair.write(&rules_by_resource(accesses), explain, out)?;
        }
    }
    for place in &lasting.retired {
        let why = "Nothing needs this role any more, so applying this empties it. You may delete it and its binding.";
        roles::write_empty_role(&owner.role(place).name, &place.scope, &labels, why, out)?;
    }
    if fix.grants.is_empty() && lasting.retired.is_empty() {
        roles::write_nothing(&fix.scope_near(&owner.namespace), out)?;
    }
    Ok(())
}

/// What a person must see even if the YAML goes straight to kubectl.
pub fn notes(report: &Report) -> Vec<String> {
    let Some(lasting) = &report.results.lasting else {
        return vec!["-o rbac has no grant, since the release's objects are not known".into()];
    };
    let mut notes = roles::warnings(report, &lasting.fix);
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
    roles::comment(
        "There is no grant, since the release's objects are not known. -o fix may grant the reads that it takes.",
        out,
    )?;
    let causes = report
        .counted()
        .filter(|finding| finding.permission.is_none() && finding.severity != Severity::Warning);
    causes
        .take(super::MOST_OTHER_FINDINGS)
        .try_for_each(|finding| roles::comment(&finding.message, out))
}

fn heading(report: &Report, lasting: &Lasting) -> Vec<String> {
    let Owner {
        namespace,
        release,
        is_unnamed,
        ..
    } = &lasting.owner;
    let warnings = roles::warnings(report, &lasting.fix).into_iter();
    let mut sentences: Vec<String> = warnings
        .map(|warning| format!("WARNING: {warning}."))
        .collect();
    let what = release.as_ref().map_or("these inputs".into(), |release| {
        format!("release {release}")
    });
    let extent = if report.policy.grants_only_its_actions {
        "the commands that --action names"
    } else {
        "from install to uninstall"
    };
    sentences.push(format!(
        "The grant for {what} in namespace {namespace}: {extent}."
    ));
    sentences.push("Print it again when the input changes. Applying that replaces this.".into());
    if *is_unnamed {
        sentences.push("Other inputs for this subject and namespace would replace it too; give each a --grant-name.".into());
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

fn write_users(users: BTreeSet<&Text>, out: &mut dyn Write) -> Result<()> {
    let mut words: Vec<String> = users
        .iter()
        .take(MOST_USERS)
        .map(|user| format!("{user},"))
        .collect();
    match words.last_mut() {
        None => return Ok(()),
        Some(_) if users.len() > MOST_USERS => {
            words.push(format!("and {} more", users.len() - MOST_USERS))
        }
        Some(last) => _ = last.pop(),
    }
    let words = words.iter().flat_map(|word| word.split(' '));
    wrapped_comment(["for:"].into_iter().chain(words), out)
}
