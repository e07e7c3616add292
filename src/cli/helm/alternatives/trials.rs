//! The command with other values, rendered and judged.
//!
//! An estimate takes one render, and leaves out the search for RBAC switches. A proof is the whole check.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::effect::{Effect, has_kind, is_lasting_workload};
use super::faults::{Faults, Focus};
use super::overrides::Overrides;
use super::{Failed, admission};
use crate::cli::helm::dry_run::{DryRun, Outcome};
use crate::cli::helm::flags::{self, Given};
use crate::cli::helm::render::{Mode, sharing};
use crate::cli::helm::switches::comparison::{Noise, is_role_or_binding};
use crate::cli::helm::{Checked, Command, Original, hooks};
use crate::derive::Switch;
use crate::derive::account_check::who_is;
use crate::library::account_check::{AccountCheck, Origin};
use crate::library::solve;
use crate::lint::admission::starts_no_pod;
use crate::model::{Code, Identity, Key, Object, Who};
use crate::report::Report;

pub struct Trial {
    pub overrides: Overrides,
    pub objects: Vec<Arc<Object>>,
    pub faults: Faults,
    /// Compared with the user's command.
    pub effect: Effect,
}

/// Why values are no way out, whatever the check would say of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// The chart does not render, or its output is refused.
    Invalid,
    /// A workload would lack the rights that they take from it, or those cannot be seen.
    TakesRights,
    /// Nothing is left to run, a workload is only kept from starting, or the chart's own check is switched off.
    Pointless,
}

pub struct Trials<'a> {
    failed: &'a Failed<'a>,
    original: &'a Original,
    objects: Vec<Arc<Object>>,
    pub focus: Focus,
    noise: Noise,
    /// The accounts that are checked for RBAC which the user has switched off.
    switched_off: BTreeSet<Who>,
    /// A render with no cluster shows all that the real one did.
    is_draft_enough: Cell<bool>,
}

impl<'a> Trials<'a> {
    /// Also gives the estimate of the user's own values, which shows what differs between any two renders.
    pub async fn start(
        failed: &'a Failed<'a>,
        report: &Report,
        focus: Focus,
    ) -> Option<(Self, Trial)> {
        let original = failed.original;
        let (renderer, real) = (
            original.front.renderer(&original.front.command),
            &original.outcome,
        );
        let is_plain =
            real.lookups.is_empty() && real.failure.is_none() && !renderer.has_post_renderer();
        let mut trials = Self {
            failed,
            original,
            objects: real.objects(),
            focus,
            noise: Noise::default(),
            switched_off: if failed.inputs.switches.is_empty() {
                BTreeSet::new()
            } else {
                checked_accounts(report)
            },
            is_draft_enough: Cell::new(renderer.mode == Mode::Install && is_plain),
        };
        let none = Overrides::default();
        let mut again = trials.render(&none).await;
        if again.is_err() && trials.is_draft_enough.replace(false) {
            again = trials.render(&none).await;
        }
        let again = again.ok()?;
        trials.noise.learn(&trials.objects, &again.objects());
        let start = trials.estimate(&none, &again, None).await.ok()?;
        Some((trials, start))
    }

    /// Helm starts from the stored values only for an upgrade that is given none, or is told to.
    pub fn reuse_flag(&self) -> Option<&'static str> {
        let command = &self.original.front.command;
        let release = self.original.outcome.templates.as_ref()?.release.as_ref()?;
        let has_stored = release
            .config
            .as_object()
            .is_some_and(|values| !values.is_empty());
        let says_which = |given: &Given| match given.flag.effect {
            flags::Effect::Values => true,
            flags::Effect::Reuse => command.is_on(given.flag.name),
            _ => false,
        };
        if !has_stored || command.flags.iter().any(says_which) {
            return None;
        }
        let version = self.original.helm_version;
        let is_taken = |name: &&str| {
            given(command, name, "true").is_ok_and(|flag| flag.is_taken_by(version, "upgrade"))
        };
        ["reset-then-reuse-values", "reuse-values"]
            .into_iter()
            .find(is_taken)
    }

    /// The overrides are real flags at the end of the line, so Helm itself decides which value wins.
    fn command(&self, overrides: &Overrides) -> Result<Command> {
        let mut command = self.original.front.command.clone();
        // The first render has updated them, and two updates at once would spoil the folder.
        command
            .flags
            .retain(|given| !matches!(given.flag.effect, flags::Effect::DependencyUpdate));
        if let Some(name) = self.reuse_flag() {
            command.flags.push(given(&command, name, "true")?);
        }
        for assignment in overrides.assignments() {
            command.flags.push(given(&command, "set", &assignment)?);
        }
        Ok(command)
    }

    /// Any number of these may run at once.
    pub async fn render(&self, overrides: &Overrides) -> Result<Outcome> {
        let command = self.command(overrides)?;
        let dry_run = DryRun {
            renderer: &self.original.front.renderer(&command),
            source: self.failed.source,
            facts: self.failed.facts,
        };
        if self.is_draft_enough.get() {
            dry_run.draft(&self.original.outcome.catalog).await
        } else {
            dry_run.run().await
        }
    }

    /// `parent` is the trial that the overrides add to.
    pub async fn estimate(
        &self,
        overrides: &Overrides,
        outcome: &Outcome,
        parent: Option<&Trial>,
    ) -> Result<Trial, Rejection> {
        let trial = self.trial(overrides, outcome)?;
        let mut inputs = self.original.front.context.inputs();
        inputs.switches = self.failed.inputs.switches.clone();
        // RBAC that is switched on again is the chart's own, in whatever mode it now has.
        if has_kind(&trial.effect.adds, "RoleBinding")
            || has_kind(&trial.effect.adds, "ClusterRoleBinding")
        {
            inputs
                .switches
                .retain(|switch| !overrides.sets_any_of(&switch.paths));
        }
        let is_switched_off = !inputs.switches.is_empty();
        let at_risk = parent.map_or_else(Vec::new, |parent| self.left_to_others(parent, &trial));
        if let Some(parent) = parent
            && !at_risk.is_empty()
        {
            let rbac = parent
                .objects
                .iter()
                .filter(|object| is_role_or_binding(object));
            inputs.switches.push(Switch {
                reason: "the chart's RBAC is switched off".into(),
                paths: Vec::new(),
                objects: rbac.cloned().collect(),
                may_be_a_choice: false,
            });
        }
        let command = self.command(overrides).map_err(invalid)?;
        let dry_run = DryRun {
            renderer: &self.original.front.renderer(&command),
            source: self.failed.source,
            facts: self.failed.facts,
        };
        let checked = self
            .original
            .front
            .add_render(inputs, &dry_run, outcome)
            .await;
        let (trial, report) = self
            .judge(trial, &checked.map_err(invalid)?, &at_risk)
            .await?;
        // Another account, or a pod with no token, would hide a workload's gaps and close none.
        let still_checked = checked_accounts(&report);
        for (old, new) in &trial.effect.accounts {
            if is_switched_off
                && self.switched_off.contains(&self.who(old))
                && !still_checked.contains(&self.who(new))
            {
                return Err(Rejection::TakesRights);
            }
        }
        Ok(trial)
    }

    pub async fn prove(
        &self,
        overrides: &Overrides,
        skips_crds: bool,
    ) -> Result<(Trial, Report), Rejection> {
        let mut command = self.command(overrides).map_err(invalid)?;
        command.options.skip_crds |= skips_crds;
        let check = self
            .original
            .front
            .check(&command, self.failed.source, self.failed.facts);
        let (checked, outcome) = check.await.map_err(invalid)?;
        let trial = self.trial(overrides, &outcome)?;
        let at_risk: Vec<Key> = trial.effect.stranded.iter().cloned().collect();
        self.judge(trial, &checked, &at_risk).await
    }

    fn who(&self, account: &Key) -> Who {
        who_is(&Identity::of_service_account(account), self.failed.facts)
    }

    /// It has no faults yet.
    fn trial(&self, overrides: &Overrides, outcome: &Outcome) -> Result<Trial, Rejection> {
        let objects = sharing(&self.objects, &outcome.objects());
        let has_more = |is_such: fn(&Object) -> bool| {
            let count = |all: &[Arc<Object>]| all.iter().filter(|object| is_such(object)).count();
            count(&objects) > count(&self.objects)
        };
        let fails_anew = outcome.failure.is_some() && self.original.outcome.failure.is_none();
        if outcome.templates.is_none() || fails_anew || has_more(admission::is_spoilt) {
            return Err(Rejection::Invalid);
        }
        let runs =
            |objects: &[Arc<Object>]| objects.iter().any(|object| is_lasting_workload(object));
        if objects.is_empty() || runs(&self.objects) && !runs(&objects) || has_more(starts_no_pod) {
            return Err(Rejection::Pointless);
        }
        Ok(Trial {
            overrides: overrides.clone(),
            effect: self.effect(&self.objects, &objects),
            objects,
            faults: Faults::default(),
        })
    }

    pub fn effect(&self, before: &[Arc<Object>], after: &[Arc<Object>]) -> Effect {
        Effect::between(
            before,
            after,
            &self.noise,
            &self.original.front.context.namespace,
        )
    }

    /// The accounts that now depend on rights from outside the chart. One that keeps a role does not, if a value has
    /// narrowed the chart's scope or has changed more than its RBAC.
    fn left_to_others(&self, parent: &Trial, trial: &Trial) -> Vec<Key> {
        let effect = self.effect(&parent.objects, &trial.objects);
        let only_removes_rbac = || {
            let (before, after) = (
                hooks::left_out_of(&parent.objects),
                hooks::left_out_of(&trial.objects),
            );
            !self.noise.compare(&after, &before).does_more_than_add_rbac
        };
        let step = trial.overrides.without(&parent.overrides);
        let weakened = &effect.weakened | &effect.weakened_others;
        // No mode of an operator does without its own custom resources, though a feature may.
        let is_at_risk = if effect.abandons_crd {
            step.each().all(|one| one.is_about_scope()) || only_removes_rbac()
        } else {
            !weakened.is_empty() && !step.is_about_scope() && only_removes_rbac()
        };
        if is_at_risk {
            weakened.into_iter().collect()
        } else {
            effect.stranded.into_iter().collect()
        }
    }

    /// Each account of `at_risk` must be shown to have its rights. For the check itself, a doubt is only a warning.
    async fn judge(
        &self,
        mut trial: Trial,
        checked: &Checked,
        at_risk: &[Key],
    ) -> Result<(Trial, Report), Rejection> {
        let Failed {
            source,
            facts,
            policy,
            ..
        } = *self.failed;
        if binding_checks(&checked.accounts) < binding_checks(self.failed.accounts) {
            return Err(Rejection::Pointless);
        }
        let results =
            solve::results_from(facts, &checked.inputs, &checked.accounts, source, policy).await;
        let report = crate::conclude(results.map_err(|_| Rejection::Invalid)?, policy).0;
        let were_checked = checked_accounts(&report);
        for account in at_risk {
            let who = self.who(account);
            let mut findings = report
                .results
                .findings
                .iter()
                .filter(|finding| *finding.who() == who);
            if !were_checked.contains(&who)
                || findings.any(|finding| {
                    finding.permission.is_some() || finding.is(Code::WorkloadUnchecked)
                })
            {
                return Err(Rejection::TakesRights);
            }
        }
        trial.faults = Faults::of(&report, self.focus);
        Ok((trial, report))
    }
}

fn given(command: &Command, name: &str, value: &str) -> Result<Given> {
    Ok(Given {
        flag: flags::named(name, command.action.name())?,
        value: value.into(),
    })
}

fn checked_accounts(report: &Report) -> BTreeSet<Who> {
    let accounts = report.results.accounts.iter();
    accounts
        .filter(|(_, account)| account.checked > 0)
        .map(|(who, _)| who.clone())
        .collect()
}

/// How many of the accounts' checks can fail the command.
fn binding_checks(accounts: &[AccountCheck]) -> usize {
    let is_advisory =
        |check: &AccountCheck| matches!(&check.origin, Origin::Hook(hook) if hook.is_advisory);
    accounts.iter().filter(|check| !is_advisory(check)).count()
}

/// Helm's words may quote a value, so they go nowhere.
fn invalid(_: anyhow::Error) -> Rejection {
    Rejection::Invalid
}
