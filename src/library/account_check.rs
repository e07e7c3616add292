//! Checks of a chart's ServiceAccounts that join the check of its installer, in one report.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Error, solve};
use crate::check::Results;
use crate::derive::Inputs;
use crate::derive::account_check::{may_not_impersonate, of_hook, of_template, who_is};
use crate::facts::Facts;
use crate::model::{Cause, Code, Finding, Identity, Plan, Severity, Text, Who};
use crate::policy::Policy;
use crate::source::Source;

pub struct AccountCheck {
    /// Whom the inputs are about.
    pub identity: Identity,
    pub inputs: Inputs,
    pub origin: Origin,
}

pub enum Origin {
    /// The user gave `--template`.
    Template,
    Hook(Hook),
}

/// How one of a chart's hooks weighs its own findings.
#[derive(Default)]
pub struct Hook {
    /// `Job/name`.
    pub name: Text,
    pub policy: Policy,
    pub is_advisory: bool,
    pub survives_bad_input: bool,
    pub is_offline: bool,
}

impl AccountCheck {
    pub(super) async fn add_to(
        &self,
        results: &mut Results,
        source: &Source,
        facts: &Arc<Facts>,
    ) -> Result<(), Error> {
        let own = match &self.origin {
            Origin::Template => self.judge(source, facts).await?,
            Origin::Hook(hook) => self.run_hook(hook, source, facts).await,
        };
        merge(results, own, &who_is(&self.identity, facts));
        Ok(())
    }

    pub(super) fn plan(&self, facts: &Facts) -> anyhow::Result<Plan> {
        match self.origin {
            Origin::Template => of_template(&self.inputs, &self.identity, facts),
            Origin::Hook(_) => of_hook(&self.inputs, &self.identity, facts),
        }
    }

    async fn judge(&self, source: &Source, facts: &Arc<Facts>) -> Result<Results, Error> {
        let derive = || self.plan(facts);
        solve::judge(&self.inputs, derive, source, facts, &Policy::default()).await
    }

    async fn run_hook(&self, hook: &Hook, source: &Source, facts: &Arc<Facts>) -> Results {
        let stock;
        let (source, facts) = if hook.is_offline {
            let identity = facts.identity.clone();
            stock = (
                Source::offline(identity.clone()),
                Source::stock_facts(identity),
            );
            (&stock.0, &stock.1)
        } else {
            (source, facts)
        };
        match self.judge(source, facts).await {
            Ok(mut results) => {
                hook.weigh(&mut results, facts);
                results
            }
            Err(error) => Results {
                findings: vec![hook.bad_input(&format!("{:#}", anyhow::Error::from(error)))],
                ..Results::default()
            },
        }
    }
}

impl Hook {
    pub fn bad_input(&self, cause: &str) -> Finding {
        let message = format!("the hook {} will refuse its input: {cause}", self.name);
        if self.survives_bad_input {
            Finding::warning(Code::HookInput, message)
        } else {
            Finding::error(Code::HookInput, message)
        }
    }

    pub fn not_run(&self, why: &str) -> Finding {
        let message = format!("the check of the hook {} was not run: {why}", self.name);
        if self.survives_bad_input {
            Finding::warning(Code::HookUnchecked, message)
        } else {
            Finding::unknown(Code::HookUnchecked, message)
        }
    }

    /// Gives each finding the severity that it has for the install, and the hook's name.
    fn weigh(&self, results: &mut Results, facts: &Facts) {
        self.policy.apply_ignores(results);
        for finding in &mut results.findings {
            // The hook will see what the caller cannot.
            let is_out_of_sight = finding.is(Code::WorkloadUnchecked)
                && *finding.who() != Who::Own
                && may_not_impersonate(finding.who(), facts);
            if self.is_advisory || is_out_of_sight {
                finding.severity = Severity::Warning;
            } else if self.policy.is_failed_by(finding) {
                finding.severity = Severity::Error;
            }
            if finding.causes.is_empty() {
                finding.causes.push(Arc::default());
            }
            for cause in &mut finding.causes {
                self.sign(Arc::make_mut(cause));
            }
        }
        for note in &mut results.notes {
            *note = format!("hook {}: {note}", self.name);
        }
    }

    fn sign(&self, cause: &mut Cause) {
        let kind = if self.is_advisory {
            "advisory hook"
        } else {
            "hook"
        };
        cause.reason = if cause.reason.is_empty() {
            format!("{kind} {}", self.name).into()
        } else {
            format!("{kind} {}: {}", self.name, cause.reason).into()
        };
    }
}

fn merge(results: &mut Results, mut other: Results, who: &Who) {
    if *who == Who::Own {
        results.checked += other.checked;
    } else if other.checked > 0 {
        other.accounts.entry(who.clone()).or_default().checked += other.checked;
    }
    for finding in &other.findings {
        if *finding.who() != Who::Own {
            other.accounts.entry(finding.who().clone()).or_default();
        }
    }
    for (who, account) in other.accounts {
        let known = results.accounts.entry(who).or_default();
        known.workloads.extend(account.workloads);
        // Two checks of one account mostly ask the same.
        known.checked = known.checked.max(account.checked);
    }
    for (name, is_on) in other.features {
        *results.features.entry(name).or_insert(true) &= is_on;
    }
    for (who, grants) in other.fix.grants {
        results.fix.grants.entry(who).or_default().extend(grants);
    }
    results.notes.extend(other.notes);
    merge_findings(&mut results.findings, other.findings);
}

/// Each finding stays once. Of two about one thing, that which weighs more stands, with its causes first.
fn merge_findings(findings: &mut Vec<Finding>, others: Vec<Finding>) {
    let subject = |finding: &Finding| (finding.code.clone(), finding.message().into_owned());
    let places: HashMap<_, usize> = findings.iter().map(subject).zip(0..).collect();
    for mut other in others {
        let Some(place) = places.get(&subject(&other)) else {
            findings.push(other);
            continue;
        };
        let known = &mut findings[*place];
        if (other.ignored, other.severity) < (known.ignored, known.severity) {
            std::mem::swap(known, &mut other);
        }
        known.causes.extend(other.causes);
    }
    findings.sort_by_key(|finding| finding.severity);
}
