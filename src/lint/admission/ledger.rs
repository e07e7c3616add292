//! Adds up a command's writes and deletes against one quota.
//!
//! The sum is tested wherever the server is asked for more: at each object that the installer creates, at each hook's
//! pod, and at the end for what controllers create. So an object that an upgrade deletes last makes room for a
//! Deployment's pods, but not for a Service that is created before.

use std::collections::BTreeMap;

use super::journal::{END, Event, Step};
use super::quantity::Quantity;
use super::quota::Quota;
use super::timeline::InForce;
use super::usage::{Charge, Timing};
use crate::model::{Code, Finding, Key, Severity, some_of};

/// What one step takes and gives back.
pub struct Entry<'a> {
    pub step: &'a Step,
    pub adds: Vec<Charge>,
    pub frees: Vec<Charge>,
    /// What runs beside all of `adds` at the end of a rollout.
    pub overlap: Vec<Charge>,
    /// What comes on top of `adds`, unless it is left from an earlier revision.
    pub revision: Vec<Charge>,
    /// Its pods are created anew, and so must fit even if they ask for no more than the live ones.
    pub replaces_pods: bool,
    /// A webhook may give its pods requests, and so take them out of the scope `BestEffort`.
    pub may_be_mutated: bool,
}

/// What one step adds to the sum.
type Share<'a> = (&'a Step, Quantity);

/// How to count what is not known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Estimate {
    Least,
    Most,
}

/// The highest use at which the server is asked for more.
struct Peak<'a> {
    level: Quantity,
    /// What each step has added to it.
    shares: Vec<Share<'a>>,
}

struct Account<'a> {
    quota: &'a InForce<Quota>,
    resource: &'a str,
    entries: &'a [Entry<'a>],
}

pub fn check(namespace: &str, quota: &InForce<Quota>, entries: &[Entry<'_>]) -> Vec<Finding> {
    let accounts = quota.hard.keys().map(|resource| Account {
        quota,
        resource,
        entries,
    });
    accounts
        .filter_map(|account| account.check(namespace))
        .collect()
}

impl<'a> Account<'a> {
    fn check(&self, namespace: &str) -> Option<Finding> {
        let (resource, hard) = (self.resource, self.quota.hard[self.resource]);
        let is_over = |peak: &Peak<'_>| peak.level > hard;
        let remedy = "ask for less, free some of the quota, or have it raised";
        let (severity, peak, hint) = if let Some(peak) = self.peak(Estimate::Least).filter(is_over)
        {
            (Severity::Error, peak, remedy.into())
        } else if let Some(peak) = self.of_replacements().filter(is_over) {
            let hint = format!("the changed template takes new pods, which do not fit; {remedy}");
            (Severity::Error, peak, hint)
        } else if let Some(peak) = self.peak(Estimate::Most).filter(is_over) {
            let doubt = "it fits if objects that were not read exist already, or if a webhook sets requests; \
                         --ignore quota-exceeded accepts that";
            (Severity::Unknown, peak, format!("{remedy}; {doubt}"))
        } else if let Some(peak) = Some(self.of_controllers(Estimate::Least)).filter(is_over) {
            let hint = format!("the live workloads ask for no less; {remedy}");
            (Severity::Warning, peak, hint)
        } else {
            let peak = self.of_rollouts().filter(is_over)?;
            let hint = "the rollout stalls, as it keeps an old pod until the new ones run; \
                        set the Deployment's maxUnavailable to 1, or have the quota raised";
            (Severity::Warning, peak, hint.into())
        };
        let spell = |amount: Quantity| amount.spell(resource);
        let mut shares = peak.shares;
        shares.sort_by_key(|(step, amount)| (std::cmp::Reverse(*amount), &step.key));
        let named = shares
            .iter()
            .map(|(step, amount)| format!("{} for {}", spell(*amount), step.name()));
        let message = format!(
            "ResourceQuota {} in namespace {namespace} allows {} of {resource}, with {} in use, and this would make it {}: {}",
            self.quota.name,
            spell(hard),
            spell(self.quota.used(resource)),
            spell(peak.level),
            some_of(named, 4),
        );
        let finding = Finding::new(severity, Code::QuotaExceeded, message).with_hint(hint);
        Some(
            shares
                .iter()
                .fold(finding, |finding, (step, _)| finding.about(&step.object)),
        )
    }

    fn amount(&self, charges: &[Charge], timing: Timing) -> Quantity {
        let charges = charges.iter().filter(|charge| charge.timing == timing);
        charges
            .map(|charge| self.quota.amount_of(self.resource, charge))
            .sum()
    }

    fn counted(&self, estimate: Estimate) -> impl Iterator<Item = &'a Entry<'a>> {
        let spares_mutated = estimate == Estimate::Least && self.quota.has_scope("BestEffort");
        self.entries
            .iter()
            .filter(move |entry| !(spares_mutated && entry.may_be_mutated))
    }

    fn peak(&self, estimate: Estimate) -> Option<Peak<'a>> {
        let mut level = self.quota.used(self.resource);
        let mut shares = Vec::new();
        // The level, how many of the shares are in it, and the share of a hook's pod.
        let mut highest: Option<(Quantity, usize, Option<Share<'a>>)> = None;
        let mut controllers_grow = false;
        for entry in self.counted(estimate) {
            let Entry {
                step, adds, frees, ..
            } = entry;
            let is_taken_as_absent = estimate == Estimate::Most && step.is_over_the_unseen();
            let frees = if is_taken_as_absent {
                &[]
            } else {
                frees.as_slice()
            };
            let growth = |timing| self.amount(adds, timing) - self.amount(frees, timing);
            let (at_once, mut eventually) = (growth(Timing::AtOnce), growth(Timing::Eventually));
            if estimate == Estimate::Most {
                eventually += self.amount(&entry.revision, Timing::Eventually);
            }
            let briefly = self.amount(adds, Timing::Briefly);
            level += at_once + eventually;
            if at_once + eventually > Quantity::ZERO {
                shares.push((*step, at_once + eventually));
            }
            if matches!(step.event, Event::Inherited) {
                continue;
            }
            controllers_grow |= eventually > Quantity::ZERO;
            let asks = at_once.max(briefly) > Quantity::ZERO && self.quota.holds_at(step.moment);
            if asks && highest.is_none_or(|(before, ..)| level + briefly > before) {
                let hook = (briefly > Quantity::ZERO).then_some((*step, briefly));
                highest = Some((level + briefly, shares.len(), hook));
            }
        }
        let mut peaks = Vec::new();
        if controllers_grow && self.quota.holds_at(END) {
            // `used` leaves out the live pods that were refused, or have not been counted yet.
            peaks.push(self.of_controllers(estimate));
            peaks.push(Peak {
                level,
                shares: shares.clone(),
            });
        }
        if let Some((level, count, hook)) = highest {
            shares.truncate(count);
            shares.extend(hook);
            peaks.push(Peak { level, shares });
        }
        peaks.into_iter().max_by_key(|peak| peak.level)
    }

    fn use_after_the_command(&self) -> Quantity {
        let mut level = self.quota.used(self.resource);
        for entry in self.counted(Estimate::Least) {
            for timing in [Timing::AtOnce, Timing::Eventually] {
                level += self.amount(&entry.adds, timing) - self.amount(&entry.frees, timing);
            }
        }
        level
    }

    /// The use after the command, if it has pods replaced. A quota that was lowered below its use admits none of them.
    fn of_replacements(&self) -> Option<Peak<'a>> {
        let shares: Vec<Share<'a>> = (self.counted(Estimate::Least))
            .filter(|entry| entry.replaces_pods)
            .map(|entry| (entry.step, self.amount(&entry.adds, Timing::Eventually)))
            .filter(|(_, amount)| *amount > Quantity::ZERO)
            .collect();
        (!shares.is_empty() && self.quota.holds_at(END)).then(|| Peak {
            level: self.use_after_the_command(),
            shares,
        })
    }

    /// The use after the command, with the largest old pod that a rollout still keeps by then.
    fn of_rollouts(&self) -> Option<Peak<'a>> {
        let mut kept = Vec::new();
        for entry in self.counted(Estimate::Least) {
            let old_pod = self.amount(&entry.overlap, Timing::Eventually);
            if old_pod.min(self.amount(&entry.adds, Timing::Eventually)) > Quantity::ZERO {
                kept.push((entry.step, old_pod));
            }
        }
        let (step, old_pod) = kept.into_iter().max_by_key(|(_, old_pod)| *old_pod)?;
        self.quota.holds_at(END).then(|| Peak {
            level: self.use_after_the_command() + old_pod,
            shares: vec![(step, old_pod)],
        })
    }

    /// All that controllers keep for the written workloads, whatever was there before.
    fn of_controllers(&self, estimate: Estimate) -> Peak<'a> {
        let mut shares: BTreeMap<&Key, (&Step, Quantity)> = BTreeMap::new();
        if self.quota.holds_at(END) {
            for Entry { step, adds, .. } in self.counted(estimate) {
                let amount = self.amount(adds, Timing::Eventually);
                if amount > Quantity::ZERO && !matches!(step.event, Event::Inherited) {
                    shares.insert(&step.key, (step, amount));
                } else {
                    shares.remove(&step.key);
                }
            }
        }
        Peak {
            level: shares.values().map(|(_, amount)| *amount).sum(),
            shares: shares.into_values().collect(),
        }
    }
}
