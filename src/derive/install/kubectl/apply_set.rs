//! `kubectl apply --applyset`: a parent object records the kinds and namespaces of the last apply.

use std::sync::Arc;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::delete::stand_in;
use super::invocation::absent_or_applied;
use super::prune::{Reach, unknown_objects};
use crate::derive::install::edit::{edited, set_metadata};
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::install::write::{Difference, Method, Prior};
use crate::derive::world::Placed;
use crate::model::{Api, Code, Finding, Object, Text};

const PART_OF: &str = "applyset.kubernetes.io/part-of";
const ID: &str = "applyset.kubernetes.io/id";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
/// Older versions of kubectl wrote this one instead.
const RESOURCES: &str = "applyset.kubernetes.io/contains-group-resources";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";

const RECORDS: &str = "--applyset keeps its record in the parent object";

pub struct ApplySet {
    parent: Placed,
    id: String,
}

impl ApplySet {
    pub fn new(api: &Api, namespace: &str, name: &str) -> Result<Self> {
        let digest = Sha256::digest([name, namespace, &api.kind, &api.group].join("."));
        Ok(Self {
            parent: stand_in(&Arc::new(api.clone()), namespace, name)?,
            id: format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(digest)),
        })
    }

    /// The object with the label that kubectl adds, which is a change like any other.
    pub(super) fn member(&self, object: &Object) -> Result<Arc<Object>> {
        ensure!(
            !object.metadata.labels.contains_key(PART_OF),
            "{} has the label {PART_OF}, which kubectl refuses with --applyset",
            object.label()
        );
        edited(object, |body| {
            set_metadata(body, "labels", PART_OF, &self.id)
        })
    }

    pub(super) fn selector(&self) -> Text {
        format!("{PART_OF}={}", self.id).into()
    }

    /// Reads and writes the parent, and returns where it says that the last apply wrote.
    pub(super) fn open(&self, run: &mut Run<'_>, targets: &[Placed]) -> Result<Reach> {
        run.request(&["get"], &self.parent, RECORDS);
        let prior = absent_or_applied(run, &self.parent);
        let mut reach = match &prior {
            Prior::Absent => Reach::default(),
            Prior::Present(live) => self.recorded(run, live).unwrap_or_else(|fault| {
                let message = format!(
                    "kubectl refuses {} as the parent of --applyset: {fault}",
                    self.parent.key
                );
                run.fault(Finding::error(Code::ObjectExists, message));
                Reach::default()
            }),
            Prior::Changed => Reach::of(targets),
            Prior::Unseen => {
                if run.knowledge.cluster == Cluster::Live {
                    unknown_objects(run);
                }
                Reach::of(targets)
            }
        };
        reach
            .namespaces
            .extend(self.parent.key.scope.namespace().cloned());
        run.put(&self.parent, &prior, Method::Apply, RECORDS, |_| {
            Difference::ASSUMED
        })?;
        Ok(reach)
    }

    pub(super) fn close(&self, run: &mut Run<'_>) {
        run.request(&["patch"], &self.parent, RECORDS);
    }

    fn recorded(&self, run: &Run<'_>, parent: &Object) -> Result<Reach, String> {
        let tool = parent
            .annotation(TOOLING)
            .and_then(|tool| tool.split('/').next());
        if tool != Some("kubectl") || parent.metadata.labels.get(ID) != Some(&self.id) {
            return Err("it exists, and kubectl did not make it for that".into());
        }
        let listed = |name| {
            let list = parent.annotation(name).unwrap_or_default();
            list.split(',').filter(|item| !item.is_empty())
        };
        let annotation = [KINDS, RESOURCES]
            .into_iter()
            .find(|name| parent.annotation(name).is_some());
        let annotation = annotation.ok_or_else(|| format!("it lacks the annotation {KINDS}"))?;
        let mut kinds = Vec::new();
        for written in listed(annotation) {
            let (name, group) = written.split_once('.').unwrap_or((written, ""));
            let catalog = &run.world.catalog;
            let api = catalog
                .kind_at_any_version(group, name)
                .or(catalog.resource(group, name));
            let api = api
                .ok_or_else(|| format!("it records {written}, which the cluster does not serve"))?;
            kinds.push(api.clone());
        }
        Ok(Reach {
            kinds,
            namespaces: listed(NAMESPACES).map(Text::from).collect(),
        })
    }
}
