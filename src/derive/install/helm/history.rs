//! What a command does with the revisions of its release.

use super::Command;
use super::release::Revision;
use crate::derive::install::installer::Action;
use crate::derive::install::knowledge::Cluster;
use crate::derive::server::Demand;
use crate::model::{Code, Finding, Read, Requirement};

const DEFAULT_HISTORY_MAX: usize = 10;

impl Command<'_, '_> {
    /// The revisions that an install follows. A refused list is no failure here, except under `upgrade --install`.
    pub fn replaced_revisions(&mut self) -> Vec<Revision> {
        let (options, actions) = (self.options, &self.run.install.actions);
        if options.via_upgrade {
            self.on_all_records("list");
        }
        let history =
            match self
                .storage
                .history(self.run.knowledge, &self.run.world, actions.len() > 1)
            {
                Read::Found(history) => history,
                Read::Forbidden
                    if !options.release.is_empty()
                        && self.run.knowledge.cluster != Cluster::Any =>
                {
                    self.run
                        .plan
                        .skipped
                        .insert(format!("the release name {} is free", options.release));
                    Vec::new()
                }
                // A failed read is a finding of its own.
                Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => Vec::new(),
            };
        let Some(last) = history.last() else {
            return history;
        };
        if (options.replace || options.via_upgrade)
            && ["uninstalled", "failed"].contains(&last.status.as_str())
        {
            self.on_all_records("list");
            if last.status != "failed" {
                self.on_record("update", Some(last.number));
            }
            return history;
        }
        let hint = if last.status == "uninstalled" {
            format!("add {}, or delete its history", self.caller.replace)
        } else if actions.contains(&Action::Upgrade) {
            // The upgrade that is checked too is the command that will run.
            return Vec::new();
        } else {
            "upgrade it, or uninstall it first".into()
        };
        let message = format!(
            "a release named {} exists already, and is {}",
            options.release, last.status
        );
        self.run
            .fault(Finding::error(Code::ReleaseState, message).with_hint(hint));
        Vec::new()
    }

    /// The revisions of the release that an upgrade, rollback or uninstall works on; none if they are not known.
    pub fn stored_history(&mut self, consequence: &str) -> Option<Vec<Revision>> {
        let release = &self.options.release;
        self.on_all_records("list");
        if self.run.knowledge.is_after_install() {
            return None;
        }
        match self
            .storage
            .history(self.run.knowledge, &self.run.world, true)
        {
            Read::Found(history) => Some(history),
            Read::Absent => {
                if !self.options.ignore_not_found {
                    let message = format!(
                        "there is no release {release} in namespace {}",
                        self.storage.namespace(&self.run.world.namespace)
                    );
                    self.run.fault(Finding::error(Code::ReleaseState, message));
                }
                Some(Vec::new())
            }
            Read::Forbidden | Read::Failed(_) | Read::Pending => {
                let cause = if release.is_empty() {
                    "without --release the stored release is not read"
                } else {
                    "the stored release was not read"
                };
                if !self.run.install.objects.is_empty() {
                    self.run
                        .plan
                        .notes
                        .insert(format!("{cause}, so {consequence}"));
                }
                None
            }
        }
    }

    /// Where the stored release is not known, only manifests can say what it holds.
    pub fn require_manifests(&mut self) {
        if self.run.install.objects.is_empty() {
            let release = &self.options.release;
            let message =
                format!("the release {release} may not be read, so its objects are not known");
            self.run.fault(
                Finding::unknown(Code::ReadFailed, message)
                    .with_hint("check again once list is granted"),
            );
        }
    }

    /// The revision that an upgrade starts from.
    pub fn upgraded_revision<'h>(&mut self, history: &'h [Revision]) -> Option<&'h Revision> {
        let last = history.last()?;
        let mut status = last.status.as_str();
        if status.starts_with("pending") && self.caller.unlocks {
            self.on_record("update", Some(last.number));
            status = "failed";
        }
        let mut current = deployed(history);
        if current.is_none() && ["failed", "superseded"].contains(&status) {
            current = Some(last);
        }
        if current.is_none() || status.starts_with("pending") {
            let message = format!(
                "the release {} is {}, so Helm will not upgrade it",
                self.options.release, last.status
            );
            self.run.fault(
                Finding::error(Code::ReleaseState, message)
                    .with_hint("roll it back, or uninstall it"),
            );
        }
        current
    }

    /// Helm makes room for the command's revision, and spares the one that is deployed.
    pub fn prune_history(&mut self, history: Option<&[Revision]>) {
        if let Some(history) = history {
            let kept = deployed(history).map(|revision| revision.number);
            let others = history
                .iter()
                .map(|revision| Some(revision.number))
                .filter(|number| *number != kept);
            self.purge(others.take(self.excess(history.len() + 1)));
        } else if self.run.knowledge.cluster == Cluster::Any && self.options.history_max != Some(0)
        {
            // An account that upgrades again and again reaches the limit.
            self.purge([None]);
        }
    }

    /// The upgrade has added a revision to `history`, and that is the one that is spared.
    pub fn prune_history_after_upgrade(&mut self, history: &[Revision]) {
        let oldest = history.iter().take(self.excess(history.len() + 2));
        self.purge(oldest.map(|revision| Some(revision.number)));
    }

    /// How many of so many revisions are over the limit.
    fn excess(&self, revisions: usize) -> usize {
        match self.options.history_max.unwrap_or(DEFAULT_HISTORY_MAX) {
            0 => 0,
            limit => revisions.saturating_sub(limit),
        }
    }

    pub fn purge(&mut self, revisions: impl IntoIterator<Item = Option<u32>>) {
        for revision in revisions {
            self.on_record("get", revision);
            self.on_record("delete", revision);
            self.run.journal_pruned_record(&self.storage.api());
        }
    }

    pub fn on_all_records(&mut self, verb: &str) {
        if verb == "create" {
            self.run.journal_new_record(&self.storage.api());
        }
        let requirement =
            Requirement::Allowed(self.storage.on_all(verb, &self.run.world.namespace));
        self.run
            .need(Demand::new(requirement, self.storage.reason()), None);
    }

    /// A request for one revision, whose number may not be known.
    pub fn on_record(&mut self, verb: &str, revision: Option<u32>) {
        // An operator goes on making revisions, so no list of names will do.
        if self.run.install.is_by_an_operator() {
            return self.on_all_records(verb);
        }
        let requirement = self
            .storage
            .on_revision(verb, &self.run.world.namespace, revision);
        self.run
            .need(Demand::new(requirement, self.storage.reason()), None);
    }
}

pub fn deployed(history: &[Revision]) -> Option<&Revision> {
    history
        .iter()
        .rfind(|revision| revision.status == "deployed")
}
