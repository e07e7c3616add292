//! What the rest of a release's life asks of Helm, beyond its commands on the present render.

use std::sync::Arc;

use super::document::{Document, Stage};
use super::{Helm, Major};
use crate::derive::install::knowledge::Knowledge;
use crate::derive::install::life::{Stored, Version};
use crate::derive::install::{Action, Install, Options};
use crate::derive::world::World;
use crate::model::{Object, Read, Removal};

impl Helm {
    /// Any revision can be rolled back to, and an upgrade or uninstall deletes the objects of one.
    pub(in crate::derive::install) fn revisions(
        &self,
        install: &Install,
        world: &World<'_>,
    ) -> Stored {
        let mut stored = Stored::default();
        let knowledge = Knowledge::of(&world.facts, false);
        let why = match self.storage.history(knowledge, world, true) {
            Read::Found(history) => {
                for revision in &history {
                    match self.storage.contents(revision) {
                        Ok(contents) => stored.versions.push(version(
                            &contents.objects,
                            contents.server_side,
                            install,
                        )),
                        Err(error) => stored
                            .unread
                            .push(format!("a stored revision, since {error}")),
                    }
                }
                self.add_client_side_render(install, &mut stored);
                return stored;
            }
            // A failed read is a finding of its own.
            Read::Absent | Read::Failed(_) | Read::Pending => return stored,
            // With no installer named, nothing says that there is a release.
            Read::Forbidden
                if install.options.release.is_empty() && install.installer.is_none() =>
            {
                return stored;
            }
            Read::Forbidden if install.options.release.is_empty() => "--release is not given",
            Read::Forbidden if world.facts.offline => "--offline reads none",
            Read::Forbidden => "they may not be read",
        };
        stored.unread.push(format!(
            "the objects of stored revisions, if there are any, since {why}"
        ));
        stored
    }

    /// Helm 4 goes on with the method of the stored release.
    fn add_client_side_render(&self, install: &Install, stored: &mut Stored) {
        let is_client_side = |version: &Version| version.options.server_side == Some(false);
        if self.major == Major::V4
            && !install.objects.is_empty()
            && stored.versions.iter().any(is_client_side)
        {
            stored
                .versions
                .push(version(&install.objects, false, install));
        }
    }
}

/// Without what only an install writes, since none is made from a stored revision.
fn version(objects: &[Arc<Object>], server_side: bool, install: &Install) -> Version {
    let runs_later = |hook: &Object| {
        let mut later = Action::ALL
            .into_iter()
            .filter(|action| *action != Action::Install);
        later.any(|action| Document::of(hook).runs_during(action))
    };
    let is_written_later = |object: &&Arc<Object>| match Stage::of(object) {
        Stage::Ordinary => true,
        Stage::Hook => runs_later(object) || Document::of(object).runs_at("test"),
        Stage::Crds => false,
    };
    Version {
        objects: objects.iter().filter(is_written_later).cloned().collect(),
        options: Options {
            server_side: Some(server_side),
            create_namespace: false,
            ..install.options.clone()
        },
    }
}

/// Whether Helm deletes the object when it fails as a hook, or when an upgrade drops it.
pub(in crate::derive::install) fn may_delete(options: &Options, object: &Object) -> bool {
    let document = Document::of(object);
    match Stage::of(object) {
        Stage::Ordinary => !object.is_kept_by_helm(Removal::Upgrade),
        Stage::Hook => {
            let runs = Action::ALL
                .into_iter()
                .any(|action| document.runs_during(action));
            runs && !options.no_hooks && document.is_deleted_on("hook-failed")
        }
        Stage::Crds => false,
    }
}
