//! The destination namespace, which Argo CD creates before anything else.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::Operation;
use super::annotations::Phase;
use super::order::Task;
use crate::derive::install::write::Prior;
use crate::derive::world::Placed;
use crate::model::{AbsentNamespace, Object};

impl Operation<'_, '_> {
    /// Creates the namespace if it is absent, and leaves among the tasks only what is still to be done to it.
    pub(super) fn create_namespace(&mut self, tasks: &mut Vec<Task>) -> Result<()> {
        let application = self.application;
        if application
            .destination
            .as_ref()
            .is_some_and(|destination| destination.namespace.is_empty())
        {
            return Ok(());
        }
        let Some(home) = self.run.place(&self.run.home().object) else {
            return Ok(());
        };
        let is_home = |task: &Task| {
            task.object.is("", "Namespace") && task.object.metadata.name == home.key.name
        };
        let is_absent = matches!(self.prior(&home), Prior::Absent);
        let is_a_manifest = tasks.iter().any(|task| is_home(task) && !task.is_hook);
        if application.sync_options.has("CreateNamespace=true") && !is_a_manifest {
            self.run.request(
                &["get"],
                &home,
                "with CreateNamespace, Argo CD reads the namespace at each sync",
            );
            if is_absent {
                self.leave_to_the_fix(&home, tasks);
            }
            if is_absent || application.namespace_metadata.is_some() {
                tasks.insert(
                    0,
                    Task::resource(&self.managed_namespace()?, Phase::PreSync),
                );
            }
        }
        // One that is a hook keeps its task, which moves up to the first object in it.
        let index = tasks.iter().position(|task| is_home(task) && !task.is_hook);
        if is_absent
            && let Some(index) = index
            && let Some(target) = self.place(&tasks.remove(index).object)
        {
            self.apply(&target, Prior::Absent, false)?;
        }
        Ok(())
    }

    /// Nothing stops a fix from creating the namespace, so that it can grant rights in that one alone.
    fn leave_to_the_fix(&mut self, home: &Placed, tasks: &[Task]) {
        let (plan, name) = (&mut *self.run.plan, &home.key.name);
        plan.absent_namespaces
            .insert(name.clone(), AbsentNamespace::Create);
        if !tasks.iter().any(|task| task.object.is("", "Namespace")) {
            plan.namespace_creations
                .insert(home.by_kind("create"), name.clone());
        }
        if self.application.namespace_metadata.is_none() {
            plan.namespace_creations
                .insert(home.by_name("patch"), name.clone());
        }
    }

    /// Argo CD applies its metadata on the server, so as to keep what others have set.
    fn managed_namespace(&self) -> Result<Arc<Object>> {
        let mut metadata = json!({});
        if let Some(managed) = &self.application.namespace_metadata {
            metadata = managed.clone();
            metadata["annotations"]["argocd.argoproj.io/sync-options"] =
                "ServerSideApply=true".into();
        }
        metadata["name"] = self.run.world.namespace.as_str().into();
        Ok(Arc::new(Object::new(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}),
        )?))
    }
}
