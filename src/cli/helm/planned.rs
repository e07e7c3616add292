//! The release that a command is about to write, as the checks of its ServiceAccounts see it.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::derive::Inputs;
use crate::derive::install::release::{Storage, removable_rbac};
use crate::derive::install::{Action, Options, Stage};
use crate::facts::Facts;
use crate::model::{Key, Object, Read, Text};
use crate::source::Source;

pub struct Planned<'a> {
    pub namespace: &'a Text,
    pub action: Action,
    pub options: &'a Options,
    pub objects: &'a [Arc<Object>],
    pub source: &'a Source,
    pub facts: &'a Facts,
}

impl Planned<'_> {
    /// What Helm creates ahead of every hook and template.
    pub fn groundwork(&self) -> Result<Vec<Arc<Object>>> {
        let mut objects = Vec::new();
        if self.action != Action::Install {
            return Ok(objects);
        }
        if self.options.create_namespace {
            let metadata = json!({"name": self.namespace});
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            objects.push(Arc::new(Object::new(&namespace)?));
        }
        if !self.options.skip_crds {
            objects.extend(Stage::Crds.pick(self.objects));
        }
        Ok(objects)
    }

    /// Has the release's present roles and bindings go away, unless they are pending. Its record names them also to
    /// one who may not read them; without it, their own marks do.
    pub async fn retire_rbac(&self, inputs: &mut Inputs) {
        if let Some(keys) = self.recorded_rbac().await {
            inputs.replaced_rbac = keys;
        } else {
            inputs.replaced_release = Some(self.options.release.clone());
            inputs.release_namespace = Some(self.namespace.clone());
        }
    }

    async fn recorded_rbac(&self) -> Option<Vec<Key>> {
        let query = Storage::new(self.options).query(self.namespace, false);
        let Read::Found(records) = self.source.read(query, self.facts).await else {
            return None;
        };
        // Helm starts from the last deployed revision, or else from the last of all.
        let record = records.iter().max_by_key(|record| {
            let label = |name: &str| record.metadata.labels.get(name).map_or("", String::as_str);
            (
                label("status") == "deployed",
                label("version").parse::<u32>().ok(),
            )
        })?;
        let body = record.body();
        let stored = body["data"]["release"].as_str()?;
        if record.kind == "Secret" {
            removable_rbac(str::from_utf8(&BASE64_STANDARD.decode(stored).ok()?).ok()?)
        } else {
            removable_rbac(stored)
        }
    }
}
