//! The cluster as it will be at one point of a command: what is live, under what has been written so far.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use crate::facts::Facts;
use crate::model::{
    Access, Api, Catalog, Key, Object, Permission, RBAC_GROUP, Read, Reader, Rule, Scope, Text, Who,
};
use crate::rbac::aggregation::{ClusterRoles, aggregated_rules};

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

/// The one answer to "what will exist by then". Templates, installers and lints all ask it.
#[derive(Clone)]
pub struct World<'a> {
    pub facts: Cow<'a, Facts>,
    pub namespace: Text,
    pub catalog: Catalog,
    /// None for what has been deleted.
    written: HashMap<Key, Option<Arc<Object>>>,
    /// The ClusterRoles among those, and the live ones once they are listed.
    written_roles: ClusterRoles,
    live_roles: Arc<OnceLock<ClusterRoles>>,
    /// Places that stand for a name which is not known yet.
    unknown: HashSet<Key>,
    /// All of the command's objects, written yet or not, and what their CRDs will serve.
    coming: HashMap<Key, Arc<Object>>,
    pub coming_apis: Catalog,
}

impl<'a> World<'a> {
    /// The live cluster, with `present` written over it. Of two objects in one place, the later counts.
    pub fn new<'b>(
        facts: &'a Facts,
        namespace: &Text,
        present: impl IntoIterator<Item = &'b Arc<Object>>,
    ) -> Self {
        let mut world = Self {
            facts: Cow::Borrowed(facts),
            namespace: namespace.clone(),
            catalog: facts.catalog.clone(),
            written: HashMap::new(),
            written_roles: ClusterRoles::default(),
            live_roles: Arc::default(),
            unknown: HashSet::new(),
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
            world.put(world.key_of(object), Some(object));
        }
        world
    }

    /// The same world, for a holder that outlives the borrow. It still shares what is learnt.
    pub fn to_owned_world(&self) -> World<'static> {
        self.with_facts(Facts::clone(&self.facts))
    }

    /// The same world, for a reader whose failed reads must not change the verdict.
    pub fn for_hints(&self) -> World<'static> {
        self.with_facts(self.facts.for_hints())
    }

    fn with_facts(&self, facts: Facts) -> World<'static> {
        let Self {
            facts: _,
            namespace,
            catalog,
            written,
            written_roles,
            live_roles,
            unknown,
            coming,
            coming_apis,
        } = self.clone();
        World {
            facts: Cow::Owned(facts),
            namespace,
            catalog,
            written,
            written_roles,
            live_roles,
            unknown,
            coming,
            coming_apis,
        }
    }

    /// A kind that is not served is taken to be namespaced.
    pub fn key_of(&self, object: &Object) -> Key {
        match self
            .catalog
            .kind_at_any_version(object.group(), &object.kind)
        {
            Some(api) if !api.namespaced => object.key(&Scope::Cluster),
            _ => object.key(&Scope::of(object.namespace_or(&self.namespace))),
        }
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
        self.put(key.clone(), object);
    }

    fn put(&mut self, key: Key, object: Option<&Arc<Object>>) {
        if key.kind == "ClusterRole" && key.group == RBAC_GROUP {
            self.written_roles.set(&key.name, object);
        }
        self.written.insert(key, object.cloned());
    }

    /// From now on nothing is read for `key`, and what is there counts as forbidden.
    pub fn mark_unknown(&mut self, key: Key) {
        self.unknown.insert(key);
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

    /// The object at this point, read as the checked identity if it is a live one.
    pub fn find(&self, key: &Key) -> Read<Arc<Object>> {
        self.find_as(key, Reader::Identity)
    }

    pub fn find_as(&self, key: &Key, reader: Reader) -> Read<Arc<Object>> {
        match self.written(key) {
            Some(written) => written.cloned().into(),
            None if self.unknown.contains(key) => Read::Forbidden,
            None => self.facts.get(key, reader),
        }
    }

    /// What becomes of the `live` objects of a kind by this point, sorted. The cluster scope takes in all namespaces.
    pub fn lay_over(
        &self,
        live: &[Arc<Object>],
        group: &str,
        kind: &str,
        scope: &Scope,
    ) -> Vec<Arc<Object>> {
        let key_of = |live: &Object| {
            Key::new(
                group,
                kind,
                &Scope::from_field(&live.metadata.namespace),
                &live.metadata.name,
            )
        };
        let mut all: BTreeMap<Key, Option<&Arc<Object>>> =
            live.iter().map(|live| (key_of(live), Some(live))).collect();
        for (key, object) in &self.written {
            if key.kind == kind
                && key.group == group
                && (key.scope.is_cluster() || scope.contains(&key.scope))
            {
                all.insert(key.clone(), object.as_ref());
            }
        }
        all.into_values().flatten().cloned().collect()
    }

    /// What an aggregated role gathers at this point, and whether the checked identity could list the live members.
    pub fn gathered_by(&self, role: &Object) -> (Vec<Rule>, bool) {
        match self
            .facts
            .list(RBAC_GROUP, "ClusterRole", &Scope::Cluster, Reader::Identity)
        {
            Read::Found(live) => {
                let live = self
                    .live_roles
                    .get_or_init(|| ClusterRoles::new(live.iter()));
                (aggregated_rules(role, &[live, &self.written_roles]), true)
            }
            Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
                (aggregated_rules(role, &[&self.written_roles]), false)
            }
        }
    }

    /// Whether a namespace exists, also for one who may not read it.
    pub fn has_namespace(&self, name: &str, reader: Reader) -> Read<()> {
        match self.find_as(&Key::namespace(name), reader) {
            Read::Forbidden | Read::Pending
                if ["default", "kube-system"].contains(&name) || self.is_bound_in(name) =>
            {
                Read::Found(())
            }
            read => read.and_then(|_| Read::Found(())),
        }
    }

    /// Whether the identity has more rules in the namespace than everywhere, which takes a binding in it.
    fn is_bound_in(&self, namespace: &str) -> bool {
        let rules = |scope: &Scope| self.facts.rules(&Who::Own, scope);
        match (rules(&Scope::of(namespace)), rules(&Scope::Cluster)) {
            (Read::Found(here), Read::Found(everywhere)) => {
                here.rules.len() > everywhere.rules.len()
            }
            // Without both reviews nothing is shown either way.
            _ => false,
        }
    }
}
