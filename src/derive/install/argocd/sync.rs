//! A sync: the dry run of every task, and then phase by phase and wave by wave.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::Operation;
use super::annotations::{DeletePolicy, Phase};
use super::order::{self, Task};
use crate::derive::install::helm::{account_of, outlives_its_account};
use crate::derive::install::installer::Action;
use crate::derive::install::write::Prior;
use crate::derive::world::Placed;
use crate::model::{Awaited, Code, Finding, Key, Object, Read};

/// Argo CD starts a wave once the one before it is healthy.
#[derive(Default)]
struct Wave {
    pruned: Vec<Placed>,
    tasks: Vec<Task>,
}

impl Operation<'_, '_> {
    pub(super) fn sync(&mut self, objects: &[Arc<Object>]) -> Result<()> {
        let mut tasks: Vec<Task> = objects.iter().flat_map(Task::all_of).collect();
        let mut pruned = self.extraneous(objects)?;
        if self.application.diffs_on_the_server {
            for task in tasks.iter().filter(|task| !task.is_hook) {
                self.diff_on_the_server(task)?;
            }
        }
        self.create_namespace(&mut tasks)?;
        order::schedule(&mut pruned, &tasks);
        let tasks = order::sorted(tasks, &self.run.world.namespace);
        for task in &tasks {
            self.dry_run(task)?;
        }

        let mut waves: BTreeMap<(Phase, i64), Wave> = BTreeMap::new();
        for one in pruned {
            waves
                .entry((Phase::Sync, one.wave))
                .or_default()
                .pruned
                .push(one.target);
        }
        for task in tasks {
            waves.entry(task.step()).or_default().tasks.push(task);
        }
        let on_failure = waves.split_off(&(Phase::SyncFail, i64::MIN));
        let (count, mut done) = (waves.len(), Vec::new());
        for (index, wave) in waves.into_values().enumerate() {
            let has_hooks = wave.tasks.iter().any(|task| task.is_hook);
            // Nothing waits for the resources of the last wave, unless hooks keep a sync of several waves going.
            let is_awaited = index + 1 < count || (count > 1 && has_hooks);
            done.extend(self.run_wave(wave, is_awaited)?);
        }
        self.finish(&done);

        if !on_failure.is_empty() {
            self.run.begin_recovery("if the sync fails");
            // These start together, whatever their waves.
            let tasks = on_failure
                .into_values()
                .flat_map(|wave| wave.tasks)
                .collect();
            self.run_wave(
                Wave {
                    pruned: Vec::new(),
                    tasks,
                },
                false,
            )?;
        }
        Ok(())
    }

    fn run_wave(&mut self, wave: Wave, is_awaited: bool) -> Result<Vec<(Task, Placed)>> {
        for target in &wave.pruned {
            self.prune(target);
        }
        for task in wave.tasks.iter().filter(|task| task.is_hook) {
            self.delete_earlier_hook(task);
        }
        let mut done = Vec::new();
        for task in wave.tasks {
            if let Some(target) = self.place(&task.object) {
                self.write(&task, &target)?;
                done.push((task, target));
            }
        }
        for (task, target) in &done {
            self.start_pods(target, task.is_hook.then_some(task.phase), is_awaited);
        }
        self.run.await_jobs();
        for (_, hook) in done.iter().filter(|(task, _)| task.is_hook) {
            self.run.request(
                &["update"],
                hook,
                "Argo CD takes its finalizer off each hook that has finished",
            );
        }
        Ok(done)
    }

    fn delete_earlier_hook(&mut self, task: &Task) {
        const REASON: &str = "Argo CD deletes a hook of an earlier sync before it creates it again";
        let Some(hook) = self
            .served(&task.object)
            .filter(|_| DeletePolicy::BeforeCreation.holds_for(&task.object))
        else {
            return;
        };
        match self.prior(&hook) {
            Prior::Absent => {}
            Prior::Present(_) | Prior::Changed => self.remove(&hook, REASON),
            Prior::Unseen => {
                let mark = self.run.mark();
                self.remove(&hook, REASON);
                self.run.doubt_since(mark);
            }
        }
    }

    /// Hooks are deleted only when the whole sync has succeeded, so an early one serves the later phases too.
    fn finish(&mut self, done: &[(Task, Placed)]) {
        let mut gone = HashSet::new();
        for (task, hook) in done {
            if task.is_hook
                && DeletePolicy::Succeeded.holds_for(&hook.object)
                && gone.insert(&hook.key)
            {
                self.remove(hook, "Argo CD deletes a hook that has succeeded");
            }
        }
        for (_, target) in done.iter().filter(|(task, _)| !task.is_hook) {
            if let Some(account) = account_of(&target.object, &target.key.scope)
                .filter(|account| gone.contains(account))
            {
                let hint = "the account is a hook that Argo CD deletes after the sync; make it an ordinary object";
                self.run.fault(
                    outlives_its_account(&target.object, &target.key, &account).with_hint(hint),
                );
            }
        }
    }

    /// `hook` is the phase of one. Argo CD waits for every hook, and for a resource if its wave `is_awaited`.
    pub(super) fn start_pods(&mut self, target: &Placed, hook: Option<Phase>, is_awaited: bool) {
        let object = &target.object;
        let is_awaited = is_awaited || hook.is_some();
        let awaited = match (object.group(), object.kind.as_str()) {
            ("batch", "Job") if is_awaited => Awaited::Completed,
            ("", "Pod") if hook.is_some() => Awaited::Completed,
            ("apps", _) | ("", "Pod") if is_awaited => Awaited::Ready,
            _ => Awaited::Nothing,
        };
        if awaited != Awaited::Nothing
            && let Some(account) = account_of(object, &target.key.scope)
            && self.is_missing(&account)
        {
            let message = format!(
                "Argo CD waits for {}, whose {account} does not exist then",
                target.key
            );
            let hint = "put the account in the same phase as the workload, and in the same wave or an earlier one";
            self.run.fault(
                Finding::error(Code::AccountMissing, message)
                    .with_hint(hint)
                    .about(object),
            );
        }
        self.run.launch(
            &target.key,
            object,
            hook.map(|phase| phase.event(object)),
            awaited,
        );
    }

    fn is_missing(&self, account: &Key) -> bool {
        let run = &self.run;
        let is_ours = run.world.coming(account).is_some();
        match run.knowledge.find(&run.world, account) {
            // The wiring check finds an account that is in neither the input nor the cluster, but no deletion gets one.
            Read::Absent => is_ours || run.install.actions == [Action::Uninstall],
            Read::Forbidden => is_ours && !self.may_have_made(account),
            // A failed read is a finding of its own.
            Read::Found(_) | Read::Failed(_) | Read::Pending => false,
        }
    }
}
