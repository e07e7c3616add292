//! Keeps a run's writes and deletes, and has admission judge them at its end.

use std::collections::HashSet;
use std::sync::Arc;

use super::installer::Action;
use super::knowledge::{Cluster, Knowledge};
use super::run::Run;
use super::write::Prior;
use crate::derive::world::Placed;
use crate::lint::admission::{self, Before, Event, Step};
use crate::model::{Api, Key, Object, Read};

#[derive(Default)]
pub struct Journal {
    steps: Vec<Step>,
    has_release_record: bool,
}

impl Run<'_> {
    /// An uninstall is not checked, nor is a command that nobody asked about, or one that only undoes another.
    fn meets_admission(&self) -> bool {
        let actions = &self.install.actions;
        let undoes_the_upgrade =
            self.action == Action::Rollback && actions.contains(&Action::Upgrade);
        self.action != Action::Uninstall
            && actions.contains(&self.action)
            && !undoes_the_upgrade
            && !self.is_recovering()
            && !self.install.is_for_any_cluster
    }

    fn add_step(&mut self, key: &Key, object: &Arc<Object>, event: Event) {
        // A kind that is not served is a finding of its own.
        let catalogs = [&self.world.catalog, &self.world.coming_apis];
        let api = catalogs
            .iter()
            .find_map(|catalog| catalog.kind_at_any_version(&key.group, &key.kind));
        let Some(api) = api.filter(|_| self.meets_admission()) else {
            return;
        };
        self.journal.steps.push(Step {
            key: key.clone(),
            resource: api.resource.clone(),
            object: object.clone(),
            event,
            moment: self.journal.steps.len(),
            is_hook: false,
        });
    }

    /// The pending objects, which are there when the command starts.
    pub(super) fn journal_pending(&mut self) {
        for (key, object) in self.world.written_objects() {
            if admission::is_rule(&object) {
                self.journal_inherited(&key, &object);
            }
        }
    }

    pub(super) fn journal_inherited(&mut self, key: &Key, object: &Arc<Object>) {
        self.add_step(key, object, Event::Inherited);
    }

    /// `is_sent` is false if the installer may find nothing to change.
    pub(super) fn journal_write(&mut self, target: &Placed, prior: &Prior, is_sent: bool) {
        // Unless it is named, an installer that knows no hooks is not the one that runs a chart's.
        if target.object.is_helm_hook()
            && self.install.installer.is_none()
            && !self.journal.has_release_record
        {
            return;
        }
        let before = match prior {
            // The earlier command has been judged.
            Prior::Changed if self.knowledge.is_after_install() => return,
            // An operator's rights are derived for any cluster, but its pods start in this one.
            Prior::Absent if self.knowledge.cluster == Cluster::Any => self.before(target),
            Prior::Absent => Before::Absent,
            Prior::Present(live) if is_sent => Before::Present(live.clone()),
            Prior::Present(live) => Before::Matching(live.clone()),
            Prior::Changed | Prior::Unseen => Before::Unseen,
        };
        self.add_step(&target.key, &target.object, Event::Written(before));
    }

    /// OLM starts the operator of a ClusterServiceVersion that the installer has written.
    pub(super) fn journal_started(&mut self, object: &Arc<Object>) {
        if object.pod_template().is_some()
            && !self.knowledge.is_after_install()
            && let Some(api) = self.world.catalog.kind(&object.api_version, &object.kind)
        {
            let target = Placed::new(object, api, &self.world.namespace);
            self.add_step(&target.key, object, Event::Written(self.before(&target)));
        }
    }

    pub(super) fn journal_delete(&mut self, target: &Placed) {
        if !target.key.scope.is_cluster() {
            self.add_step(
                &target.key,
                &target.object,
                Event::Deleted(self.before(target)),
            );
        }
    }

    /// An installer need not read what it deletes, so a failure of this read must not count.
    fn before(&self, target: &Placed) -> Before {
        if !self.meets_admission() {
            return Before::Absent;
        }
        if let Some(written) = self.world.written(&target.key) {
            return written.cloned().map_or(Before::Absent, Before::Present);
        }
        if self.knowledge.is_after_install() {
            return Before::Absent;
        }
        let facts = self.world.facts.for_hints();
        let now = Knowledge::of(&facts, false).read_by(self.knowledge.reader);
        match now.original_in(&facts, self.action, target) {
            Read::Found(live) => Before::Present(live),
            Read::Forbidden | Read::Failed(_) if self.action != Action::Install => Before::Unseen,
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => Before::Absent,
        }
    }

    /// Helm stores one more revision of its release.
    pub fn journal_new_record(&mut self, api: &Api) {
        let record = self.release_record(api);
        self.journal.has_release_record = true;
        self.add_step(&record.key, &record.object, Event::Written(Before::Absent));
    }

    pub fn journal_pruned_record(&mut self, api: &Api) {
        let record = self.release_record(api);
        self.add_step(
            &record.key,
            &record.object,
            Event::Deleted(Before::Present(record.object.clone())),
        );
    }

    fn release_record(&self, api: &Api) -> Placed {
        let mut object = Object::default();
        object.api_version = api.api_version().into();
        object.kind = api.kind.clone();
        let name = format!("sh.helm.release.v1.{}", self.install.options.release);
        object.metadata.name = name.trim_end_matches('.').into();
        Placed::new(
            &Arc::new(object),
            &Arc::new(api.clone()),
            &self.world.namespace,
        )
    }

    pub(super) fn judge_admission(&mut self) {
        if !self.meets_admission() {
            return;
        }
        let mut steps = std::mem::take(&mut self.journal.steps);
        let hooks = self
            .launches()
            .iter()
            .filter(|launch| launch.hook.is_some());
        let hooks: HashSet<&Key> = hooks.map(|launch| &launch.key).collect();
        for step in &mut steps {
            step.is_hook = hooks.contains(&step.key);
        }
        let outcome = admission::check(&self.world.facts, &steps);
        self.plan.notes.extend(outcome.notes);
        for finding in outcome.findings {
            self.fault(finding);
        }
    }
}
