//! A recorded run, and the cluster that it stands for.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::Recording;
use crate::derive::world::World;
use crate::facts::{Facts, Supplier, Wanted};
use crate::input::run::Setting;
use crate::input::values::Values;
use crate::model::{Api, Catalog, Object, Query, Read, Text};
use crate::rbac::stock;

pub struct Run {
    pub name: Text,
    pub values: Values,
    pub logs: Vec<PathBuf>,
    pub recording: Recording,
    pub setting: Setting,
}

impl Run {
    /// What `-n` was: by default, the namespace of the operator's ServiceAccount.
    pub fn namespace(&self) -> Text {
        let of_account = self
            .recording
            .identity
            .account()
            .map(|(namespace, _)| namespace);
        let given = self.setting.namespace.as_deref();
        given.or(of_account).unwrap_or("default").into()
    }

    /// Whether the run says which namespaces there were. If not, every one exists and none has known labels.
    pub(super) fn lists_namespaces(&self) -> bool {
        self.setting
            .objects
            .iter()
            .any(|object| object.is("", "Namespace"))
    }

    /// Runs `step` in the run's cluster. The kinds of `manifests` name the APIs that a log shows only by resource.
    pub(super) fn in_its_cluster<T>(
        &self,
        manifests: &[Value],
        mut step: impl FnMut(World<'_>) -> T,
    ) -> T {
        let identity = self.recording.identity.clone();
        let facts = Facts::new(identity, self.catalog(manifests), !self.lists_namespaces());
        let namespace = self.namespace();
        facts
            .complete(self, || {
                step(World::new(&facts, &namespace, &self.setting.objects))
            })
            .now_or_never()
            .expect("a run answers without waiting")
    }

    /// Whether one of `manifests` is of an API that the log shows only by its resource.
    pub(super) fn learns_kinds_from(&self, manifests: &[Value]) -> bool {
        let is_named = |api| {
            manifests
                .iter()
                .any(|manifest| kind_served_by(api, manifest).is_some())
        };
        self.recording.apis.values().any(is_named)
    }

    fn catalog(&self, manifests: &[Value]) -> Catalog {
        let mut catalog = stock::CATALOG.clone();
        for api in self.recording.apis.values() {
            let mut manifests = manifests.iter().chain(&self.values.objects);
            let kind = manifests.find_map(|manifest| kind_served_by(api, manifest));
            catalog.add(Arc::new(Api {
                kind: kind.unwrap_or_default().into(),
                ..api.clone()
            }));
        }
        catalog.extend(self.setting.apis.iter().cloned());
        catalog
    }

    /// What exists beneath the run's own objects.
    fn read(&self, query: &Query) -> Read<Vec<Arc<Object>>> {
        if query.kind == "Namespace" && !self.lists_namespaces() {
            if query.name.is_empty() {
                return Read::Forbidden;
            }
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": query.name}});
            return Read::Found(Object::new(&namespace).into_iter().map(Arc::new).collect());
        }
        let found = stock::find(query);
        if found.is_empty() && !query.name.is_empty() {
            return Read::Absent;
        }
        Read::Found(found.to_vec())
    }
}

impl Supplier for Run {
    fn supply(&self, wanted: Wanted, facts: &Facts) -> impl Future<Output = ()> + Send {
        for query in wanted.reads {
            let read = self
                .read(&query)
                .and_then(|objects| Read::Found(objects.into()));
            facts.learn_read(query, read);
        }
        // A run does not say what the identity was granted.
        for (who, scope) in wanted.rules {
            facts.learn_rules(who, scope, Read::Forbidden);
        }
        for question in wanted.reviews.into_iter().chain(wanted.reasons) {
            facts.learn_review(question, Read::Forbidden);
        }
        std::future::ready(())
    }
}

fn kind_served_by<'a>(api: &Api, manifest: &'a Value) -> Option<&'a str> {
    let kind = manifest["kind"].as_str()?;
    let singular = kind.to_lowercase();
    let plurals = [
        format!("{singular}s"),
        format!("{singular}es"),
        format!("{}ies", singular.trim_end_matches('y')),
        singular,
    ];
    let is_served =
        manifest["apiVersion"] == api.api_version() && plurals.contains(&api.resource.to_string());
    is_served.then_some(kind)
}
