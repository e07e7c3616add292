//! The steps that a command takes only if it fails, such as a rollback.
//!
//! They go on from the command's last step, but form a scenario of their own. The workloads of a command that succeeds
//! must not be judged by the RBAC that a recovery would leave.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Cause, Code, Finding, Need, Scenario, Severity, Step};

/// How far a run had come when its recovery began.
pub struct Recovery {
    needs: usize,
    changes: usize,
    workloads: usize,
    faults: usize,
    /// What the needs are for, each from this place among them.
    purposes: Vec<(usize, &'static str)>,
}

impl Recovery {
    pub fn after(scenario: &Scenario, faults: &[Finding]) -> Self {
        Self {
            needs: scenario.needs.len(),
            changes: scenario.changes.len(),
            workloads: scenario.workloads.len(),
            faults: faults.len(),
            purposes: Vec::new(),
        }
    }

    pub fn turn_to(&mut self, purpose: &'static str, scenario: &Scenario) {
        self.purposes.push((scenario.needs.len(), purpose));
    }

    /// Leaves in `whole` the path on which the command succeeds, and returns the rest.
    pub fn split_from(&self, whole: &mut Scenario) -> Scenario {
        let mut workloads = whole.workloads.split_off(self.workloads);
        // The others ran before the command did, so it does not answer for them.
        workloads.retain(|launch| launch.hook.is_some());
        let changes = whole.changes.clone();
        whole.changes.truncate(self.changes);
        let mut needs = whole.needs.split_off(self.needs);
        self.explain(&mut needs, &whole.needs);
        Scenario {
            needs,
            changes,
            workloads,
            ..Scenario::default()
        }
    }

    /// Says what a need is for, unless the command has it anyway.
    fn explain(&self, needs: &mut [Need], own: &[Need]) {
        let mut usual = HashSet::new();
        for need in own {
            need.requirement.for_each_permission(&mut |access, scope| {
                usual.insert((access, scope));
            });
        }
        for (place, need) in (self.needs..).zip(needs) {
            let mut is_usual = true;
            need.requirement.for_each_permission(&mut |access, scope| {
                is_usual &= usual.contains(&(access, scope));
            });
            let purpose = self.purposes.iter().rfind(|(start, _)| *start <= place);
            if !is_usual && let Some((_, purpose)) = purpose {
                need.cause = Arc::new(Cause {
                    reason: format!("{purpose}, {}", need.cause.reason).into(),
                    step: Step::Other,
                    ..Cause::clone(&need.cause)
                });
            }
        }
    }

    /// What no grant cures, and what stops only the recovery, does not stop the command.
    pub fn soften(&self, faults: &mut Vec<Finding>, is_an_uninstall: bool) {
        for fault in faults.split_off(self.faults) {
            if faults
                .iter()
                .any(|known| known.message() == fault.message())
            {
                continue;
            }
            faults.push(if fault.severity != Severity::Error {
                fault
            } else if is_an_uninstall {
                blocks_uninstall(fault)
            } else {
                as_warning(fault, Code::RollbackBlocked, "the recovery from a failure")
            });
        }
    }
}

pub fn blocks_uninstall(fault: Finding) -> Finding {
    as_warning(fault, Code::UninstallBlocked, "a later uninstall")
}

fn as_warning(fault: Finding, code: Code, blocked: &str) -> Finding {
    let message = format!("{blocked} would fail: {}", fault.message());
    Finding {
        causes: fault.causes,
        hint: fault.hint,
        ..Finding::warning(code, message)
    }
}
