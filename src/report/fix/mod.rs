//! The roles and bindings that close the gaps of one command, ready for `kubectl apply -f -`.

pub mod lasting;
mod roles;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::{Report, plural};
use crate::check::Fix;
use crate::model::{Code, Finding, Severity};
use crate::rbac::grant::{ROLE_PREFIX, hashed_name};
use crate::rbac::rules;
use roles::{Pair, comment, warnings};

const MOST_OTHER_FINDINGS: usize = 20;

const NOT_KNOWN: &str = "it is not known whether anything is missing";

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let fix = &report.results.fix;
    write_heading(report, out)?;
    // It has no object on purpose: `kubectl apply` must fail.
    if is_unknown(report) {
        return comment(&format!("There is no fix, since {NOT_KNOWN}."), out);
    }
    if fix.grants.is_empty() {
        return roles::write_nothing(&fix.scope_near(&report.results.namespace), out);
    }
    comment(
        "This is the least for this one command. -o rbac prints a grant for the release's whole life.",
        out,
    )?;
    roles::write_absent_namespaces(fix, &json!({}), out)?;
    for (who, permissions) in &fix.grants {
        let subject = roles::subject(report, who)?;
        for (scope, accesses) in roles::by_scope(permissions) {
            let rules = rules::fold(accesses);
            // The name depends on the content, so a later fix never replaces an earlier one.
            let name = format!(
                "{ROLE_PREFIX}{}",
                hashed_name(subject.name(), &(subject.to_string(), &rules))
            );
            let pair = Pair::new(&name, scope, subject.clone(), &BTreeMap::new());
            pair.labelled_by(fix, who, scope)
                .write(&rules, |_, _| Ok(()), out)?;
        }
    }
    Ok(())
}

/// What a person must see even if the YAML goes straight to kubectl.
pub fn notes(report: &Report) -> Vec<String> {
    let mut notes = warnings(report, &report.results.fix);
    if is_unknown(report) {
        notes.push(format!("-o fix has no object, since {NOT_KNOWN}"));
    }
    let remaining = Vec::from_iter(remaining(report));
    if let Some(first) = remaining.first() {
        let count = plural(remaining.len(), "finding");
        notes.push(format!("-o fix leaves {count} open. {first}"));
    }
    notes
}

/// Nothing was found to grant, but nothing says that there is nothing.
fn is_unknown(report: &Report) -> bool {
    let is_unverified = |finding: &Finding| finding.severity == Severity::Unknown;
    let results = &report.results;
    results.is_unjudged || results.fix.grants.is_empty() && report.counted().any(is_unverified)
}

fn write_heading(report: &Report, out: &mut dyn Write) -> Result<()> {
    for warning in warnings(report, &report.results.fix) {
        comment(&format!("WARNING: {warning}."), out)?;
    }
    comment(&format!("{}.", report.headline()), out)?;
    remaining(report)
        .take(MOST_OTHER_FINDINGS)
        .try_for_each(|text| comment(&text, out))
}

fn remaining(report: &Report) -> impl Iterator<Item = String> {
    let findings = report.counted();
    findings.filter_map(|finding| what_remains(finding, &report.results.fix))
}

/// What to say of a finding that the fix does not plainly close.
fn what_remains(finding: &Finding, fix: &Fix) -> Option<String> {
    let is_gap = finding.is(Code::MissingPermission) || finding.is(Code::UnverifiedPermission);
    let is_created = finding.is(Code::NamespaceMissing) && fix.creates_all_missing_namespaces();
    if is_gap || is_created || finding.severity == Severity::Warning {
        return None;
    }
    // A refused read may be behind these, and the fix may grant it.
    let rests_on_a_read = finding.is(Code::ReadFailed)
        || finding.is(Code::RenderFailed)
        || finding.is(Code::WorkloadUnchecked);
    let advice = match finding.severity {
        Severity::Unknown if rests_on_a_read && !fix.grants.is_empty() => {
            "Apply this and check again, since more may be needed"
        }
        Severity::Unknown => "This could not be verified",
        Severity::Error | Severity::Warning => "No grant settles this",
    };
    Some(format!("{advice}: {}.", finding.message()))
}
