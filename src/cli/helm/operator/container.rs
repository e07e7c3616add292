//! The operator's own container, as far as a pending workload shows it: its environment and its flags.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::cli::pflag::boolean;
use crate::derive::install::{Election, Stage};
use crate::model::lenient::items;
use crate::model::{Identity, Key, Object, Text};

/// OLM puts this annotation on the pods of an operator.
const OLM_TARGETS: &str = "metadata.annotations['olm.targetNamespaces']";

pub struct Container {
    pub workload: Key,
    spec: Value,
    pod_annotations: Value,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Variable {
    Known(String),
    Unset,
    /// It comes from a Secret, a ConfigMap or the running pod.
    Unknown,
}

impl Container {
    /// The one container that can be the operator, among those that run as `identity`.
    pub fn find(pending: &BTreeMap<Key, Arc<Object>>, identity: &Identity) -> Option<Self> {
        let mut containers = Vec::new();
        for (key, object) in pending {
            let Some(pod) = object.pod_template() else {
                continue;
            };
            let account = (key.scope.as_field(), pod.account.as_str());
            if Stage::of(object) == Stage::Hook
                || identity.account().is_some_and(|own| own != account)
            {
                continue;
            }
            let annotations = &object.body()["spec"]["template"]["metadata"]["annotations"];
            for spec in items(&object.pod_spec()["containers"]) {
                containers.push(Self {
                    workload: key.clone(),
                    spec: spec.clone(),
                    pod_annotations: annotations.clone(),
                });
            }
        }
        if containers.len() > 1 {
            containers.retain(Self::looks_like_the_operator);
        }
        containers.pop().filter(|_| containers.is_empty())
    }

    fn looks_like_the_operator(&self) -> bool {
        // This is its name in every project that the SDK scaffolds.
        self.spec["name"] == "manager"
            || self.entry("WATCH_NAMESPACE").is_some()
            || self.flag("leader-election-id").is_some()
            || self.flag("watches-file").is_some()
    }

    fn entry(&self, name: &str) -> Option<&Value> {
        items(&self.spec["env"])
            .iter()
            .rfind(|entry| entry["name"] == name)
    }

    pub fn variable(&self, name: &str) -> Variable {
        let Some(entry) = self.entry(name) else {
            return if items(&self.spec["envFrom"]).is_empty() {
                Variable::Unset
            } else {
                Variable::Unknown
            };
        };
        let source = &entry["valueFrom"];
        let value = match source["fieldRef"]["fieldPath"].as_str() {
            Some("metadata.namespace") => Some(self.workload.scope.as_field()),
            Some(OLM_TARGETS) => self.pod_annotations["olm.targetNamespaces"].as_str(),
            _ if !source.is_null() => None,
            _ if entry["value"].is_null() => Some(""),
            // The kubelet rewrites these two.
            _ => entry["value"]
                .as_str()
                .filter(|value| !value.contains("$(") && !value.contains("$$")),
        };
        value.map_or(Variable::Unknown, |value| Variable::Known(value.into()))
    }

    pub fn election(&self) -> Option<Election> {
        if !self.is_on("leader-elect") && !self.is_on("enable-leader-election") {
            return None;
        }
        let name = self
            .flag("leader-election-id")
            .unwrap_or_else(|| self.variable("OPERATOR_NAME"));
        let namespace = match self.flag("leader-election-namespace") {
            Some(Variable::Known(name)) if !name.is_empty() => Some(name.into()),
            Some(Variable::Unknown | Variable::Unset) => None,
            Some(Variable::Known(_)) | None => self.workload.scope.namespace().cloned(),
        };
        let name = match name {
            Variable::Known(name) => Some(Text::from(name)),
            Variable::Unset | Variable::Unknown => None,
        };
        Some(Election { namespace, name })
    }

    /// A switch whose value is not known counts as on, which never hides a need.
    pub fn is_on(&self, name: &str) -> bool {
        let flag = format!("--{name}");
        let last = self.words().rev().find_map(|word| {
            let (own, value) = word.split_once('=').unwrap_or((word, "true"));
            (own == flag).then_some(value)
        });
        match last.map(|value| self.expand(value)) {
            Some(Variable::Known(value)) => boolean(&value).unwrap_or(true),
            Some(Variable::Unset | Variable::Unknown) => true,
            None => false,
        }
    }

    /// The last value of a flag that takes one.
    fn flag(&self, name: &str) -> Option<Variable> {
        let flag = format!("--{name}");
        let (mut words, mut value) = (self.words(), None);
        while let Some(word) = words.next() {
            match word.split_once('=') {
                Some((own, attached)) if own == flag => value = Some(attached),
                None if word == flag => value = words.next(),
                Some(_) | None => {}
            }
        }
        value.map(|value| self.expand(value))
    }

    fn expand(&self, word: &str) -> Variable {
        let word = word.trim_matches(['"', '\'']);
        let inner = word.strip_prefix("$(");
        match inner.and_then(|rest| rest.strip_suffix(')')) {
            Some(name) => self.variable(name),
            None if word.contains('$') => Variable::Unknown,
            None => Variable::Known(word.into()),
        }
    }

    /// A shell script holds its flags in one string.
    fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        items(&self.spec["command"])
            .iter()
            .chain(items(&self.spec["args"]))
            .filter_map(Value::as_str)
            .flat_map(str::split_whitespace)
    }
}
