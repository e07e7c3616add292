//! The report's first line: whose gaps they are, and how many. A workload's gap never counts as the installer's.

mod tally;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::{Report, plural};
use crate::model::{Account, Code, Finding, Identity, Severity, Who, some_of};
use tally::Tally;

/// How many accounts the line names.
const NAMED_ACCOUNTS: usize = 3;

/// The run's own identity stands for every user that is no workload's account, such as a template's `as`.
struct Tallies<'a> {
    own: Tally,
    accounts: BTreeMap<&'a Who, (&'a Account, Tally)>,
}

pub fn of(report: &Report) -> String {
    if report.is_listing {
        return of_listing(report);
    }
    let tallies = Tallies::new(report);
    let about_accounts = tallies.clauses();
    let mut clauses = Vec::new();
    if let Some(own) = own_clause(report, &tallies, about_accounts.is_empty()) {
        clauses.push(own);
    }
    clauses.extend(about_accounts);
    clauses.extend(other_findings(report));
    clauses.join("; ")
}

/// `namespace/name` for a ServiceAccount.
pub fn short_name(who: &Who) -> String {
    let identity = Identity {
        username: who.username().cloned().unwrap_or_default(),
        groups: Vec::new(),
    };
    match identity.account() {
        Some((namespace, name)) => format!("{namespace}/{name}"),
        None => identity.label().into(),
    }
}

fn account_label(who: &Who, account: &Account) -> String {
    if account.workloads.is_empty() {
        return short_name(who);
    }
    format!("{} ({})", short_name(who), some_of(&account.workloads, 2))
}

fn own_label(report: &Report) -> String {
    let results = &report.results;
    if let Some(user) = &results.checked_user {
        return user.to_string();
    }
    let is_about_another_user = |finding: &Finding| {
        *finding.who() != Who::Own
            && !results.accounts.contains_key(finding.who())
            && !finding.is(Code::WorkloadUnchecked)
    };
    if results.findings.iter().any(is_about_another_user) {
        return format!(
            "{} (with the accounts that it asked as)",
            results.identity.label()
        );
    }
    results.identity.label().into()
}

fn of_listing(report: &Report) -> String {
    let accounts = &report.results.accounts;
    let needs = report
        .results
        .findings
        .iter()
        .filter(|finding| finding.permission.is_some());
    let (mut own, mut of_accounts) = (0, BTreeMap::<&Who, usize>::new());
    for need in needs {
        if accounts.contains_key(need.who()) {
            *of_accounts.entry(need.who()).or_default() += 1;
        } else {
            own += 1;
        }
    }
    let mut clauses = Vec::new();
    if own > 0 || of_accounts.is_empty() {
        clauses.push(format!(
            "{} needs {}",
            own_label(report),
            plural(own, "permission")
        ));
    }
    for (who, count) in of_accounts {
        clauses.push(format!(
            "{} needs {}",
            account_label(who, &accounts[who]),
            plural(count, "permission")
        ));
    }
    clauses.join("; ")
}

/// None where the accounts' clauses say all that matters.
fn own_clause(report: &Report, tallies: &Tallies<'_>, stands_alone: bool) -> Option<String> {
    let (who, checked) = (own_label(report), report.results.checked);
    if tallies.own.missing > 0 {
        let command = report.results.command.as_deref();
        return Some(tallies.own.lacks(&who, checked, command));
    }
    if tallies
        .accounts
        .values()
        .any(|(_, tally)| tally.certain > 0)
    {
        return None;
    }
    if tallies.own.is_unsure {
        Some(format!("{who} could not be fully checked"))
    } else if checked > 0 {
        Some(format!(
            "{who} has the {} that it needs",
            plural(checked, "permission")
        ))
    } else if report.wiring_checked > 0 {
        let objects = plural(report.wiring_checked, "pending RBAC object");
        let rest = if stands_alone {
            ", and nobody's permissions"
        } else {
            ""
        };
        Some(format!("checked the wiring of {objects}{rest}"))
    } else if stands_alone {
        Some(format!("the input needs no permission of {who}"))
    } else {
        None
    }
}

/// Counts what the clauses about permissions have not told.
fn other_findings(report: &Report) -> Vec<String> {
    let findings = &report.results.findings;
    let count = |severity: Severity| {
        let untold = report.counted().filter(|finding| {
            !finding.is(Code::MissingPermission) && !finding.is(Code::WorkloadUnchecked)
        });
        untold
            .filter(|finding| finding.severity == severity)
            .count()
    };
    let has_gaps = findings
        .iter()
        .any(|finding| finding.is(Code::MissingPermission));
    let counts = [
        (
            count(Severity::Error),
            if has_gaps { "other error" } else { "error" },
        ),
        (count(Severity::Unknown), "unknown"),
        (count(Severity::Warning), "warning"),
        (findings.len() - report.counted().count(), "ignored finding"),
    ];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present.map(|(count, noun)| plural(count, noun)).collect()
}

impl<'a> Tallies<'a> {
    fn new(report: &'a Report) -> Self {
        const UNLISTED: &Account = &Account {
            workloads: BTreeSet::new(),
            checked: 0,
        };
        let listed = report.results.accounts.iter();
        let accounts = listed
            .map(|(who, account)| (who, (account, Tally::default())))
            .collect();
        let mut tallies = Self {
            own: Tally::default(),
            accounts,
        };
        for finding in &report.results.findings {
            if finding.is(Code::MissingPermission) {
                tallies.of(finding.who()).add_gap(finding);
            } else if finding.is(Code::WorkloadUnchecked) {
                let (_, tally) = tallies
                    .accounts
                    .entry(finding.who())
                    .or_insert((UNLISTED, Tally::default()));
                tally.is_unchecked = true;
            } else if finding.severity == Severity::Unknown
                || finding.is(Code::UnverifiedPermission)
            {
                tallies.of(finding.who()).is_unsure = true;
                // One failure may have hit the reviews of several identities.
                for cause in &finding.causes {
                    tallies.of(&cause.who).is_unsure = true;
                }
            }
        }
        tallies
    }

    fn of(&mut self, who: &Who) -> &mut Tally {
        match self.accounts.get_mut(who) {
            Some((_, tally)) => tally,
            None => &mut self.own,
        }
    }

    /// The accounts with gaps, the worst first. Those without are told only where none has a gap.
    fn clauses(&self) -> Vec<String> {
        let (mut lacking, mut served) = (Vec::new(), Vec::new());
        let (mut unchecked_workloads, mut unsure) = (0, 0);
        for (who, (account, tally)) in &self.accounts {
            if tally.is_unchecked {
                unchecked_workloads += account.workloads.len().max(1);
            }
            if tally.missing > 0 {
                lacking.push((
                    tally.certain == 0,
                    tally.lacks(&account_label(who, account), account.checked, None),
                ));
            } else if tally.is_unsure {
                unsure += 1;
            } else if !tally.is_unchecked && account.checked > 0 {
                served.push((account_label(who, account), account.checked));
            }
        }
        lacking.sort();
        let unnamed = lacking.len().saturating_sub(NAMED_ACCOUNTS);
        let mut clauses: Vec<String> = lacking
            .into_iter()
            .take(NAMED_ACCOUNTS)
            .map(|(_, clause)| clause)
            .collect();
        if unnamed > 0 {
            clauses.push(format!(
                "gaps in {}",
                plural(unnamed, "more ServiceAccount")
            ));
        }
        if clauses.is_empty() && self.own.missing == 0 {
            clauses.extend(have_their_permissions(&served));
        }
        if unsure > 0 {
            clauses.push(format!(
                "{} could not be fully checked",
                plural(unsure, "ServiceAccount")
            ));
        }
        match unchecked_workloads {
            0 => {}
            1 => clauses.push("1 workload was not checked".into()),
            several => clauses.push(format!("{several} workloads were not checked")),
        }
        clauses
    }
}

fn have_their_permissions(accounts: &[(String, usize)]) -> Option<String> {
    let permissions = plural(
        accounts.iter().map(|(_, checked)| checked).sum(),
        "permission",
    );
    match accounts {
        [] => None,
        [(label, _)] => Some(format!("{label} has the {permissions} that it needs")),
        several => Some(format!(
            "{} ServiceAccounts have the {permissions} that they need",
            several.len()
        )),
    }
}
