//! The roles and bindings that close the gaps of one command, ready for `kubectl apply -f -`.

pub mod lasting;
mod roles;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::Report;
use crate::check::Fix;
use crate::model::{Code, Finding, Severity};
use crate::rbac::grant::{ROLE_PREFIX, hashed_name};
use crate::rbac::rules;
pub use roles::warnings;
use roles::{Pair, comment};

const MOST_OTHER_FINDINGS: usize = 20;

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let fix = &report.results.fix;
    write_heading(report, out)?;
    // Nothing says that there is nothing to grant, so `kubectl apply` should fail.
    if report.results.is_unjudged {
        return Ok(());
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

fn write_heading(report: &Report, out: &mut dyn Write) -> Result<()> {
    let fix = &report.results.fix;
    for warning in warnings(report, fix) {
        comment(&format!("WARNING: {warning}."), out)?;
    }
    comment(&format!("{}.", report.headline()), out)?;
    let others = report
        .counted()
        .filter_map(|finding| what_remains(finding, fix));
    others
        .take(MOST_OTHER_FINDINGS)
        .try_for_each(|text| comment(&text, out))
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
    Some(format!("{advice}: {}.", finding.message))
}
