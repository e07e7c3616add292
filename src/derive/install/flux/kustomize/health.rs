//! `wait` and `healthChecks`, which poll and never watch.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::Kustomization;
use crate::derive::install::run::Run;
use crate::derive::world::Placed;
use crate::model::{Awaited, Code, Finding, Key, Object, Text, split_api_version};

#[derive(Debug, Default)]
pub struct Health {
    /// Every applied object is checked, and `checks` is ignored.
    pub waits: bool,
    pub checks: Vec<Reference>,
    /// The kinds that `healthCheckExprs` judges by the object alone.
    pub by_expression: Vec<Reference>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    api_version: Option<Text>,
    kind: Text,
    #[serde(default)]
    name: Text,
    #[serde(default)]
    namespace: Text,
}

impl Reference {
    fn api_version(&self) -> &str {
        let given = self
            .api_version
            .as_deref()
            .filter(|given| !given.is_empty());
        given.unwrap_or("apps/v1")
    }

    fn has_the_kind_of(&self, key: &Key) -> bool {
        self.kind == key.kind && key.group == split_api_version(self.api_version()).0
    }
}

impl Kustomization {
    /// Also starts the pods of what was applied.
    pub(super) fn check_health(&self, run: &mut Run<'_>, applied: &[Placed]) -> Result<()> {
        let (mut checked, reason) = if self.health.waits {
            (applied.to_vec(), "wait has Flux poll each object")
        } else {
            (
                self.referenced(run)?,
                "Flux polls each object of healthChecks",
            )
        };
        if let Some(own) = &self.declaration {
            checked.retain(|target| target.key != own.key);
        }
        for target in &checked {
            if self
                .health
                .by_expression
                .iter()
                .any(|kind| kind.has_the_kind_of(&target.key))
            {
                run.request(&["get"], target, reason);
            } else {
                run.poll(target, reason);
            }
        }
        for target in applied {
            let awaited = if !self.health.waits && !checked.iter().any(|own| own.key == target.key)
            {
                Awaited::Nothing
            } else if target.object.is("batch", "Job") {
                Awaited::Completed
            } else {
                Awaited::Ready
            };
            run.launch(&target.key, &target.object, None, awaited);
        }
        Ok(())
    }

    fn referenced(&self, run: &mut Run<'_>) -> Result<Vec<Placed>> {
        let mut targets = Vec::new();
        for check in &self.health.checks {
            let metadata = json!({"name": check.name, "namespace": check.namespace});
            let mut body = json!({"apiVersion": check.api_version(), "kind": check.kind, "metadata": metadata});
            // The poller reads at the version that the server prefers, whichever one is written.
            let group = split_api_version(check.api_version()).0;
            if let Some(api) = run.world.catalog.kind_at_any_version(group, &check.kind) {
                body["apiVersion"] = api.api_version().into();
            }
            // A kind that is not served is a finding by now.
            let Some(target) = run.place(&Arc::new(Object::new(&body)?)) else {
                continue;
            };
            if target.api.namespaced && check.namespace.is_empty() {
                let message = format!(
                    "the health check of {} has no namespace, which Flux requires",
                    target.key
                );
                run.fault(Finding::error(Code::InvalidObject, message));
            } else {
                targets.push(target);
            }
        }
        Ok(targets)
    }
}
