//! The cluster as it will be at one point of a command: what is live, under what has been written so far.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Access, Api, Catalog, Key, Object, Permission, Read, Reader, Scope, Text, Who};

/// An object at its place in the cluster.
#[derive(Clone)]
pub struct Placed {
    pub object: Arc<Object>,
    pub api: Arc<Api>,
    pub key: Key,
}

impl Placed {
    pub fn new(object: &Arc<Object>, api: &Arc<Api>, default_namespace: &str) -> Self {
        let scope = if api.namespaced {
            Scope::from_field(object.namespace_or(default_namespace))
        } else {
            Scope::Cluster
        };
        Self {
            object: object.clone(),
            api: api.clone(),
            key: object.key(&scope),
        }
    }

    /// A request whose URL has the object's name.
    pub fn by_name(&self, verb: &str) -> Permission {
        request(
            Access::new(verb, &self.api.group, &self.api.resource).named(&self.key.name),
            &self.key.scope,
        )
    }

    /// A request to the object's collection.
    pub fn by_kind(&self, verb: &str) -> Permission {
        Access::new(verb, &self.api.group, &self.api.resource).within(&self.key.scope)
    }
}

/// The server takes a request for a Namespace to be inside that namespace.
pub fn request(access: Access, scope: &Scope) -> Permission {
    let is_own_namespace =
        access.group.is_empty() && access.resource == "namespaces" && !access.name.is_empty();
    let scope = if is_own_namespace {
        Scope::of(&access.name)
    } else {
        scope.clone()
    };
    access.within(&scope)
}

/// Templates mark a name that is not known yet with a leading question mark.
pub fn is_unknown(name: &str) -> bool {
    name.starts_with('?')
}

#[derive(Clone)]
pub struct World<'a> {
    pub facts: &'a Facts,
    pub namespace: Text,
    pub catalog: Catalog,
    /// None for what has been deleted.
    written: HashMap<Key, Option<Arc<Object>>>,
    /// All of the command's objects, written yet or not, and what their definitions will serve.
    coming: HashMap<Key, Arc<Object>>,
    pub coming_apis: Catalog,
}

impl<'a> World<'a> {
    pub fn new<'b>(
        facts: &'a Facts,
        namespace: &Text,
        present: impl IntoIterator<Item = &'b Arc<Object>>,
    ) -> Self {
        let mut world = Self {
            facts,
            namespace: namespace.clone(),
            catalog: facts.catalog.clone(),
            written: HashMap::new(),
            coming: HashMap::new(),
            coming_apis: Catalog::default(),
        };
        let present: Vec<&Arc<Object>> = present.into_iter().collect();
        world.catalog.extend(
            present
                .iter()
                .flat_map(|object| object.defined_apis())
                .cloned(),
        );
        for object in present {
            world
                .written
                .insert(world.key_of(object), Some(object.clone()));
        }
        world
    }

    pub fn key_of(&self, object: &Object) -> Key {
        let api = self
            .catalog
            .kind_at_any_version(object.group(), &object.kind);
        object.key(&if api.is_none_or(|api| api.namespaced) {
            Scope::of(object.namespace_or(&self.namespace))
        } else {
            Scope::Cluster
        })
    }

    pub fn expect(&mut self, objects: &[Arc<Object>]) {
        for object in objects {
            self.coming_apis
                .extend(object.defined_apis().iter().cloned());
            self.coming.insert(self.key_of(object), object.clone());
        }
    }

    pub fn coming(&self, key: &Key) -> Option<&Arc<Object>> {
        self.coming.get(key)
    }

    pub fn write(&mut self, key: &Key, object: Option<&Arc<Object>>) {
        self.catalog.extend(
            object
                .iter()
                .flat_map(|object| object.defined_apis())
                .cloned(),
        );
        self.written.insert(key.clone(), object.cloned());
    }

    /// What this command, or a pending input, has put at `key`. The inner none means that it deleted it.
    pub fn written(&self, key: &Key) -> Option<Option<&Arc<Object>>> {
        self.written.get(key).map(Option::as_ref)
    }

    pub fn written_objects(&self) -> BTreeMap<Key, Arc<Object>> {
        self.written
            .iter()
            .filter_map(|(key, object)| Some((key.clone(), object.clone()?)))
            .collect()
    }

    pub fn find(&self, key: &Key) -> Read<Arc<Object>> {
        match self.written(key) {
            Some(written) => written.cloned().into(),
            None if is_unknown(&key.name) || is_unknown(key.scope.as_field()) => Read::Forbidden,
            None => self.facts.get(key, Reader::Identity),
        }
    }

    /// Every ClusterRole at this point, if the live ones may be listed; else just those written.
    pub fn cluster_roles(&self) -> (Vec<Arc<Object>>, bool) {
        let live = self
            .facts
            .list(
                crate::model::RBAC_GROUP,
                "ClusterRole",
                &Scope::Cluster,
                Reader::Identity,
            )
            .found();
        let kept = live
            .iter()
            .flat_map(|roles| roles.iter())
            .filter(|role| self.written(&role.key(&Scope::Cluster)).is_none());
        let written = self
            .written
            .iter()
            .filter(|(key, _)| key.kind == "ClusterRole")
            .flat_map(|(_, role)| role);
        (kept.chain(written).cloned().collect(), live.is_some())
    }

    /// Whether a namespace exists. One that may not be read exists if a binding in it names the identity.
    pub fn has_namespace(&self, name: &str) -> Read<()> {
        let size = |scope: &Scope| {
            self.facts
                .rules(&Who::Own, scope)
                .found()
                .map(|it| it.rules.len())
        };
        match self.find(&Key::namespace(name)) {
            Read::Forbidden | Read::Pending if ["default", "kube-system"].contains(&name) => {
                Read::Found(())
            }
            Read::Forbidden | Read::Pending
                if size(&Scope::of(name))
                    .zip(size(&Scope::Cluster))
                    .is_some_and(|(here, all)| here > all) =>
            {
                Read::Found(())
            }
            read => read.and_then(|_| Read::Found(())),
        }
    }
}
