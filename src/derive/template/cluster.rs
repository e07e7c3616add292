//! The `cluster` that a template asks.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Kwargs, Serde, from_args};
use minijinja::{Error, ErrorKind, State, Value};

use super::error::invalid;
use super::namespaces::NamespaceFilter;
use super::probe::{Lookup, Uses};
use super::unknown::{MARK, Name};
use crate::derive::world::World;
use crate::model::{
    Api, Code, Finding, Key, Object, Query, Read, Reader, Scope, split_api_version,
};

/// What a template gets for a read that has no answer. By default that is `"?"`, as documented.
#[derive(Default)]
pub struct Unread {
    /// For these reads, that nothing exists.
    pub absent: BTreeSet<Lookup>,
    /// For the others, an object that notes here how it is used.
    pub uses: Option<Uses>,
}

/// What came up while a template asked.
#[derive(Default)]
pub struct Log {
    pub findings: Vec<Finding>,
    /// The reads that were refused or that failed.
    pub unread: BTreeSet<Lookup>,
    /// Some read has not come back yet, so the template will be rendered again.
    pub is_waiting: bool,
}

pub struct Cluster {
    world: World<'static>,
    unread: Unread,
    log: Mutex<Log>,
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
                let (group, resource) = from_args(args)?;
                self.serves(group, resource)
            }
            "resource" => {
                let (api_version, kind) = from_args(args)?;
                Ok(self.api(api_version, kind).map(|api| describe(api)).into())
            }
            "namespaces" => {
                let (arguments,): (Kwargs,) = from_args(args)?;
                Ok(self.namespaces(&NamespaceFilter::new(&arguments)?))
            }
            "get" => {
                let (api_version, kind, name, namespace): (&str, &str, &str, Option<&str>) =
                    from_args(args)?;
                match self.readable_api(api_version, kind)? {
                    Some(api) => self.get(api, name, namespace.unwrap_or(&self.world.namespace)),
                    None => Ok(Value::from(())),
                }
            }
            "list" => {
                let (api_version, kind, namespace): (&str, &str, Option<&str>) = from_args(args)?;
                match self.readable_api(api_version, kind)? {
                    Some(api) => Ok(self.list(api, namespace.unwrap_or("*"))),
                    None => Ok(empty_list()),
                }
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

impl Cluster {
    pub fn new(world: &World<'_>, unread: Unread) -> Self {
        Self {
            world: world.to_owned_world(),
            unread,
            log: Mutex::default(),
        }
    }

    pub fn take_log(&self) -> Log {
        std::mem::take(&mut self.log())
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A template that branches on an API which is down may have taken the wrong branch.
    fn group(&self, group: &str) -> &[Arc<Api>] {
        if self.world.catalog.is_down(group) {
            self.log().findings.push(Finding::api_down(group));
        }
        self.world.catalog.group(group)
    }

    fn serves(&self, group: &str, resource: Option<&str>) -> Result<Value, Error> {
        if group.contains('/') || group == "v1" {
            return Err(invalid("serves takes a group without its version"));
        }
        let is_asked = |api: &Arc<Api>| resource.is_none_or(|name| api.resource == name);
        Ok(self.group(group).iter().any(is_asked).into())
    }

    fn api(&self, api_version: &str, kind: &str) -> Option<&Arc<Api>> {
        let (group, version) = split_api_version(api_version);
        self.group(group)
            .iter()
            .find(|api| api.version == version && api.kind == kind)
    }

    fn readable_api(&self, api_version: &str, kind: &str) -> Result<Option<&Arc<Api>>, Error> {
        if (api_version, kind) == ("v1", "Secret") {
            return Err(invalid("a template may not read Secrets"));
        }
        Ok(self.api(api_version, kind))
    }

    fn get(&self, api: &Api, name: &str, namespace: &str) -> Result<Value, Error> {
        if name.is_empty() || api.namespaced && ["", "*"].contains(&namespace) {
            return Err(invalid(
                "cluster.get takes the name and the namespace of one object",
            ));
        }
        let query = Query::new(api, &Scope::of(namespace), name);
        let key = Key::new(&api.group, &api.kind, &query.scope, name);
        let lookup = Lookup::Objects(format!("{key}{}", in_words(&query.scope)));
        let object = match self.world.written(&key) {
            Some(pending) => pending.cloned(),
            None => match self.read(query, &lookup) {
                Some(live) => live.first().cloned(),
                None => return Ok(self.unread_objects(&lookup, Value::from(()))),
            },
        };
        Ok(Serde(object.map(|object| object.body())).into())
    }

    fn list(&self, api: &Api, namespace: &str) -> Value {
        let scope = match namespace {
            "" | "*" => Scope::Cluster,
            namespace => Scope::of(namespace),
        };
        let query = Query::new(api, &scope, "");
        let scope = query.scope.clone();
        let lookup = Lookup::Objects(format!("the list of {}{}", api.resource, in_words(&scope)));
        let Some(live) = self.read(query, &lookup) else {
            return self.unread_objects(&lookup, empty_list());
        };
        let all = self.world.lay_over(&live, &api.group, &api.kind, &scope);
        all.iter()
            .map(|object| Value::from(Serde(object.body())))
            .collect()
    }

    fn namespaces(&self, filter: &NamespaceFilter) -> Value {
        // Offline, a namespace that is named outright is taken to exist.
        let mut certain = Vec::new();
        if self.world.facts.offline {
            certain = filter.plain_names();
            if filter.has_only_plain_names() {
                return certain.into();
            }
        }
        let lookup = Lookup::Namespaces(filter.arguments.clone());
        let live = self.api("v1", "Namespace").and_then(|api| {
            let query = Query {
                metadata_only: true,
                ..Query::new(api, &Scope::Cluster, "")
            };
            self.read(query, &lookup)
        });
        let Some(live) = live else {
            return self.unread_names(&lookup, certain);
        };
        let all = self.world.lay_over(&live, "", "Namespace", &Scope::Cluster);
        let matching = all.iter().filter(|namespace| filter.matches(namespace));
        matching
            .map(|namespace| namespace.metadata.name.as_str())
            .collect()
    }

    /// The live objects, or none if there is no answer. Which branch is right does not depend on who reads.
    fn read(&self, query: Query, lookup: &Lookup) -> Option<Vec<Arc<Object>>> {
        let is_known =
            Name::parse(&query.name) == Name::Known && Name::of_scope(&query.scope) == Name::Known;
        let read = if is_known {
            self.world.facts.read(Query {
                reader: Reader::Anyone,
                ..query
            })
        } else {
            Read::Forbidden
        };
        let mut log = self.log();
        match read {
            Read::Found(objects) => return Some(objects.to_vec()),
            Read::Absent => return Some(Vec::new()),
            Read::Pending => log.is_waiting = true,
            Read::Forbidden => {}
            Read::Failed(cause) => log.findings.push(Finding::unknown(Code::ReadFailed, cause)),
        }
        log.unread.insert(lookup.clone());
        None
    }

    fn unread_objects(&self, lookup: &Lookup, absent: Value) -> Value {
        match &self.unread.uses {
            _ if self.unread.absent.contains(lookup) => absent,
            Some(uses) => uses.watch_objects(lookup),
            None => MARK.into(),
        }
    }

    fn unread_names(&self, lookup: &Lookup, mut certain: Vec<Value>) -> Value {
        match &self.unread.uses {
            _ if self.unread.absent.contains(lookup) => {}
            Some(uses) => return uses.watch_names(lookup, certain),
            None => certain.push(MARK.into()),
        }
        certain.into()
    }
}

fn describe(api: &Api) -> Value {
    minijinja::context! {
        group => api.group.as_str(),
        resource => api.resource.as_str(),
        namespaced => api.namespaced,
    }
}

fn empty_list() -> Value {
    Vec::<Value>::new().into()
}

fn in_words(scope: &Scope) -> String {
    match scope {
        Scope::Cluster => String::new(),
        Scope::Namespace(name) => format!(" in namespace {name}"),
    }
}
