//! The `cluster` that a template asks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use minijinja::value::{Kwargs, Serde, from_args};
use minijinja::{Error, ErrorKind, State, Value};
use regex::Regex;

use super::filters::{invalid, regex};
use super::stand_ins::to_json;
use crate::derive::world::World;
use crate::facts::Facts;
use crate::model::Scope;
use crate::model::lenient::typed;
use crate::model::{Api, Catalog, Finding, Key, Object, Query, Read, Text, split_api_version};

const NOT_KNOWN: &str = "?";

pub struct Cluster {
    facts: Arc<Facts>,
    catalog: Catalog,
    namespace: Text,
    pending: BTreeMap<Key, Arc<Object>>,
    findings: Mutex<Vec<Finding>>,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("cluster")
    }
}

impl minijinja::value::Object for Cluster {
    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        match method {
            "serves" => {
                let (group, resource): (&str, Option<&str>) = from_args(args)?;
                if group.contains('/') || group == "v1" {
                    return Err(invalid("serves takes a group without its version"));
                }
                Ok(self
                    .group(group)
                    .iter()
                    .any(|api| resource.is_none_or(|name| api.resource == name))
                    .into())
            }
            "resource" => {
                let (api_version, kind): (&str, &str) = from_args(args)?;
                let describe = |api: &Api| minijinja::context!(group => api.group.as_str(), resource => api.resource.as_str(), namespaced => api.namespaced);
                Ok(self.api(api_version, kind).map(|api| describe(api)).into())
            }
            "namespaces" => self.namespaces(&from_args::<(Kwargs,)>(args)?.0),
            "get" => {
                let (api_version, kind, name, namespace): (&str, &str, &str, Option<&str>) =
                    from_args(args)?;
                let found = self.objects(
                    api_version,
                    kind,
                    namespace.unwrap_or(&self.namespace),
                    name,
                )?;
                Ok(found.map_or(NOT_KNOWN.into(), |objects| {
                    Value::from(Serde(objects.first().map(|it| it.body())))
                }))
            }
            "list" => {
                let (api_version, kind, namespace): (&str, &str, Option<&str>) = from_args(args)?;
                let found = self.objects(api_version, kind, namespace.unwrap_or_default(), "")?;
                Ok(found.map_or(NOT_KNOWN.into(), |all| {
                    all.iter().map(|it| Value::from(Serde(it.body()))).collect()
                }))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

impl Cluster {
    pub fn new(facts: &Arc<Facts>, world: &World<'_>) -> Self {
        Self {
            facts: facts.clone(),
            catalog: world.catalog.clone(),
            namespace: world.namespace.clone(),
            pending: world.written_objects(),
            findings: Mutex::default(),
        }
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        std::mem::take(&mut self.findings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A template that branches on an API which is down may have taken the wrong branch.
    fn group(&self, group: &str) -> &[Arc<Api>] {
        if self.catalog.is_down(group) {
            self.findings
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(Finding::api_down(group));
        }
        self.catalog.group(group)
    }

    fn api(&self, api_version: &str, kind: &str) -> Option<&Arc<Api>> {
        let (group, version) = split_api_version(api_version);
        self.group(group)
            .iter()
            .find(|api| api.version == version && api.kind == kind)
    }

    /// Live and pending objects by name; none if they cannot be read.
    fn objects(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Vec<Arc<Object>>>, Error> {
        if (api_version, kind) == ("v1", "Secret") {
            return Err(invalid("a template may not read Secrets"));
        }
        let Some(api) = self.api(api_version, kind) else {
            return Ok(Some(Vec::new()));
        };
        let query = Query::new(api, &Scope::from_field(namespace), name);
        let is_asked = |key: &Key| {
            let matches = |asked: &Text, own: &Text| asked.is_empty() || asked == own;
            key.group == api.group
                && key.kind == kind
                && query.scope.contains(&key.scope)
                && matches(&query.name, &key.name)
        };
        let pending: BTreeMap<Key, Arc<Object>> = self
            .pending
            .iter()
            .filter(|(key, _)| is_asked(key))
            .map(|(key, it)| (key.clone(), it.clone()))
            .collect();
        let live = match self.facts.read(query) {
            Read::Found(live) => live,
            Read::Absent => Arc::default(),
            _ if !name.is_empty() && !pending.is_empty() => Arc::default(),
            _ => return Ok(None),
        };
        let mut all: BTreeMap<Key, Arc<Object>> = live
            .iter()
            .map(|it| {
                (
                    it.key(&Scope::from_field(&it.metadata.namespace)),
                    it.clone(),
                )
            })
            .collect();
        all.extend(pending);
        Ok(Some(all.into_values().collect()))
    }

    fn namespaces(&self, arguments: &Kwargs) -> Result<Value, Error> {
        let (selector, patterns): (Option<Value>, Option<Value>) =
            (arguments.get("selector")?, arguments.get("regex")?);
        arguments.assert_all_used()?;
        let selector = selector.as_ref().map(parse_selector).transpose()?;
        let patterns = patterns.as_ref().map(Patterns::new).transpose()?;
        let query = self.api("v1", "Namespace").map(|api| Query {
            metadata_only: true,
            ..Query::new(api, &Scope::Cluster, "")
        });
        let Some(live) = query.and_then(|query| self.facts.read(query).found()) else {
            let Some(Patterns { names, regexes }) =
                patterns.filter(|_| self.facts.offline && selector.is_none())
            else {
                return Ok(Value::from_iter([NOT_KNOWN]));
            };
            // Offline, a namespace that is named outright is taken to exist.
            return Ok(names
                .into_iter()
                .chain((!regexes.is_empty()).then(|| NOT_KNOWN.into()))
                .collect());
        };
        let pending = || {
            self.pending
                .range(Key::namespace("")..)
                .take_while(|(key, _)| key.kind == "Namespace")
        };
        let is_match = |namespace: &&Arc<Object>| {
            patterns
                .as_ref()
                .is_none_or(|patterns| patterns.find(&namespace.metadata.name))
                && selector
                    .as_ref()
                    .is_none_or(|selector| selector.matches(&namespace.metadata.labels))
        };
        let kept = live
            .iter()
            .filter(is_match)
            .filter(|namespace| !self.pending.contains_key(&namespace.key(&Scope::Cluster)));
        let matching = kept.chain(pending().map(|(_, namespace)| namespace).filter(is_match));
        let mut names: Vec<&str> = matching
            .map(|namespace| namespace.metadata.name.as_str())
            .collect();
        names.sort_unstable();
        Ok(names.into_iter().collect())
    }
}

/// One regex, or a list of which any may match.
struct Patterns {
    /// Most patterns are one plain name, and thousands of those need no regex each.
    names: BTreeSet<String>,
    regexes: Vec<Rc<Regex>>,
}

impl Patterns {
    fn new(given: &Value) -> Result<Self, Error> {
        let mut patterns = Self {
            names: BTreeSet::new(),
            regexes: Vec::new(),
        };
        for pattern in if given.as_str().is_some() {
            vec![given.clone()]
        } else {
            given.try_iter()?.collect()
        } {
            let pattern = pattern
                .as_str()
                .ok_or_else(|| invalid("regex takes a string or a list of strings"))?;
            let anchored = pattern
                .strip_prefix('^')
                .and_then(|rest| rest.strip_suffix('$'));
            match anchored.filter(|name| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            }) {
                Some(name) => _ = patterns.names.insert(name.into()),
                None => patterns.regexes.push(regex(pattern)?),
            }
        }
        Ok(patterns)
    }

    fn find(&self, name: &str) -> bool {
        self.names.contains(name) || self.regexes.iter().any(|regex| regex.is_match(name))
    }
}

fn parse_selector(value: &Value) -> Result<Selector, Error> {
    let value = to_json(value)?;
    let mut keys = value.as_object().into_iter().flatten().map(|(key, _)| key);
    if let Some(stray) =
        keys.find(|key| !["matchLabels", "matchExpressions"].contains(&key.as_str()))
    {
        return Err(invalid(format!(
            "a selector has matchLabels and matchExpressions, not {stray}"
        )));
    }
    let selector: LabelSelector =
        typed(&value).map_err(|error| invalid(format!("a selector is not valid: {error}")))?;
    Selector::try_from(selector)
        .map_err(|error| invalid(format!("a selector is not valid: {error}")))
}
