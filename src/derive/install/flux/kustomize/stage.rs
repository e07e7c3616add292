//! The staged apply. Every object of a stage is dry-run before any of them is written.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::order::{self, Stage};
use super::{Kustomization, marks};
use crate::derive::install::Action;
use crate::derive::install::compare::{self, LAST_APPLIED};
use crate::derive::install::edit::{edited, set_metadata};
use crate::derive::install::fields::Validation;
use crate::derive::install::run::Run;
use crate::derive::install::write::{Difference, Method, Patch, Prior};
use crate::derive::world::Placed;
use crate::model::Requirement::Allowed;
use crate::model::{Code, Finding, Key, Object, Read, Reader};

const APPLIES: &str = "Flux applies each object, first in a dry run";

/// An object that is not skipped.
struct Write {
    target: Placed,
    prior: Prior,
    difference: Difference,
}

impl Kustomization {
    /// Returns the objects that were not skipped.
    pub(super) fn apply(&self, run: &mut Run<'_>) -> Result<Vec<Placed>> {
        let mut applied = Vec::new();
        for stage in Stage::ALL {
            let members = run
                .install
                .objects
                .iter()
                .filter(|object| Stage::of(object) == stage);
            let mut targets = run.place_all(&members.cloned().collect::<Vec<_>>());
            targets.sort_by_cached_key(|target| order::position(&target.key));
            self.refuse_unbuildable(run, &targets);

            let mut writes = Vec::new();
            for target in &targets {
                writes.extend(self.prepare(run, target)?);
            }
            dry_run(run, &writes)?;
            for Write {
                target,
                prior,
                difference,
            } in writes
            {
                run.put(&target, &prior, Method::Apply, APPLIES, |_| difference)?;
                applied.push(target);
            }
            if stage != Stage::Resources {
                for target in &targets {
                    run.request(
                        &["get"],
                        target,
                        "Flux waits for CRDs, Namespaces, ClusterRoles and classes",
                    );
                }
            }
        }
        Ok(applied)
    }

    fn refuse_unbuildable(&self, run: &mut Run<'_>, targets: &[Placed]) {
        let mut seen = HashSet::new();
        for Placed { object, api, key } in targets {
            if !seen.insert(key) && !key.name.is_empty() {
                let message = format!("{key} is given twice, which kustomize refuses");
                run.fault(Finding::error(Code::DuplicateObject, message).about(object));
            }
            if self.declaration.is_some() && !self.decrypts && marks::is_encrypted(object) {
                let message =
                    format!("{key} is encrypted with SOPS, and Flux is not set to decrypt it");
                let finding =
                    Finding::error(Code::InvalidObject, message).with_hint("set spec.decryption");
                run.fault(finding.about(object));
            }
            // Without a Kustomization, the run's namespace stands for its target.
            if self.declaration.is_some() && api.namespaced && object.metadata.namespace.is_empty()
            {
                let message = format!("{key} has no namespace, and Flux has no default for it");
                let finding = Finding::error(Code::InvalidObject, message)
                    .with_hint("set spec.targetNamespace, or the object's metadata.namespace");
                run.fault(finding.about(object));
            }
        }
    }

    /// Reads the object, and deletes it if it is forced. None if it is skipped.
    fn prepare(&self, run: &mut Run<'_>, target: &Placed) -> Result<Option<Write>> {
        let is_ignored = marks::is_ignored(&target.object);
        let is_a_role = target.object.role().is_some();
        if is_ignored && !is_a_role {
            return Ok(None);
        }
        let mut prior = run.prior(target, run.action != Action::Install);
        let live = match &prior {
            Prior::Present(live) => Some(live.clone()),
            Prior::Absent | Prior::Changed | Prior::Unseen => None,
        };
        // The server finds a binding's live role, even if Flux skips it or the account may not read it.
        if live.is_some() && is_a_role {
            run.world.write(&target.key, live.as_ref());
        }
        if is_ignored {
            return Ok(None);
        }
        let is_only_created = marks::is_only_created(&target.object);
        let is_paused = live.as_deref().is_some_and(marks::is_ignored);
        // A refused read stops nothing, so the controller would overwrite what it is meant to leave alone.
        if is_only_created || is_paused {
            run.request(
                &["get"],
                target,
                "Flux reads an object to see that it must leave it alone",
            );
            if matches!(prior, Prior::Present(_) | Prior::Changed) {
                return Ok(None);
            }
        }
        run.validate(target, Validation::RefusesKeys);
        if self.forces
            || marks::is_forced(&target.object)
            || live.as_deref().is_some_and(marks::is_forced)
        {
            let reason = "force has Flux delete and create an object whose immutable field changes";
            prior = run.make_way(target, prior, Allowed(target.by_name("create")), reason);
        }
        let difference = match &live {
            Some(live) => self.compare(&target.object, live)?,
            None => Difference::ASSUMED,
        };
        Ok(Some(Write {
            target: target.clone(),
            prior,
            difference,
        }))
    }

    fn compare(&self, wanted: &Object, live: &Object) -> Result<Difference> {
        let differs = |wanted: &Object| {
            // The controller removes kubectl's annotation, and so changes the object.
            compare::alters_rbac(wanted, live, live) || live.annotation(LAST_APPLIED).is_some()
        };
        let alters_rbac = if self.declaration.is_some() {
            differs(wanted)
        } else {
            // The owner is not known, so any that the live object names is taken to be this one.
            let labelled = edited(wanted, |body| {
                for key in [marks::OWNER_NAME, marks::OWNER_NAMESPACE] {
                    let value = live.metadata.labels.get(key).map_or("", String::as_str);
                    set_metadata(body, "labels", key, value);
                }
            })?;
            differs(&labelled)
        };
        Ok(Difference {
            patch: Patch::Sent,
            alters_rbac,
        })
    }
}

/// The server judges each of these against the cluster as it was before the stage.
fn dry_run(run: &mut Run<'_>, writes: &[Write]) -> Result<()> {
    let priors: HashMap<&Key, &Prior> = writes
        .iter()
        .map(|write| (&write.target.key, &write.prior))
        .collect();
    for Write {
        target,
        prior,
        difference,
    } in writes
    {
        let mark = run.mark();
        run.dry_run(target, prior, Method::Apply, APPLIES, |_| *difference)?;
        if let Some(binding) = target.object.binding() {
            let role = binding.role(&target.key.scope);
            let hint = format!(
                "Flux dry-runs the binding before it writes {role}; grant bind, or apply the role from an earlier Kustomization"
            );
            run.replace_hints_since(mark, &hint);
            if let Some(Prior::Unseen) = priors.get(&role) {
                run.doubt_since(mark);
            }
        }
        if matches!(prior, Prior::Absent) {
            refuse_pod_before_its_account(run, target, &priors);
        }
    }
    Ok(())
}

fn refuse_pod_before_its_account(
    run: &mut Run<'_>,
    target: &Placed,
    priors: &HashMap<&Key, &Prior>,
) {
    let Some(pod) = target
        .object
        .pod_template()
        .filter(|_| target.object.is("", "Pod"))
    else {
        return;
    };
    let account = Key::service_account(&target.key.scope, &pod.account);
    // The cluster makes the default account by itself.
    if pod.account == "default" || !matches!(priors.get(&account), Some(Prior::Absent)) {
        return;
    }
    match run.world.find_as(&account, Reader::Anyone) {
        Read::Absent => {
            let message = format!(
                "the dry run of {} fails, since {account} is written only after it",
                target.key
            );
            let finding = Finding::error(Code::AccountMissing, message).with_hint(
                "use a Job or a Deployment, or apply the account from an earlier Kustomization",
            );
            run.fault(finding.about(&target.object));
        }
        Read::Forbidden => {
            _ = run
                .plan
                .skipped
                .insert(format!("{account} exists before its Pod"))
        }
        // A failed read is a finding of its own.
        Read::Found(_) | Read::Failed(_) | Read::Pending => {}
    }
}
