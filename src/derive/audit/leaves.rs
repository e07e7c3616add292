//! Requirements taken apart into single permissions, and whether one set of them implies another.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{Access, Cause, Need, Permission, Requirement, Rule, Scope, Text};
use crate::rbac::rules::{self, Test};

/// A permission that a template asks for, or that a run needed.
pub struct Leaf {
    pub permission: Permission,
    rule: Rule,
    /// Its namespace is not known. It stands for any, but not for the cluster.
    pub is_in_some_namespace: bool,
    /// The permissions of which any would do instead.
    pub alternatives: Arc<[Leaf]>,
    pub cause: Arc<Cause>,
    pub is_used: Cell<bool>,
}

impl Leaf {
    fn covers(&self, wanted: &Permission) -> bool {
        let reaches = if self.is_in_some_namespace {
            !wanted.scope.is_cluster()
        } else {
            self.permission.scope.contains(&wanted.scope)
        };
        reaches && rules::covers(&self.rule, wanted, Test::Authorizer)
    }

    /// Whether each of its alternatives would do for one of `wanted`'s.
    fn has_no_way_around(&self, wanted: &Leaf) -> bool {
        let would_do = |ours: &Leaf| {
            wanted
                .alternatives
                .iter()
                .any(|theirs| ours.covers(&theirs.permission))
        };
        self.alternatives.iter().all(would_do)
    }
}

/// What could not be put as a permission, with the permissions that would settle it.
pub type Unverifiable<'a> = (Text, Arc<[Leaf]>, &'a Arc<Cause>);

#[derive(Default)]
pub struct Leaves<'a> {
    pub found: Vec<Leaf>,
    pub unverifiable: Vec<Unverifiable<'a>>,
    /// The places in `found`, by scope and name. A leaf in some namespace stands under the cluster.
    index: OnceCell<HashMap<(Scope, Text), Vec<usize>>>,
}

impl<'a> Leaves<'a> {
    pub fn of(needs: impl IntoIterator<Item = &'a Need>) -> Self {
        let mut leaves = Self::default();
        for need in needs {
            leaves.add(&need.requirement, &need.cause, false, &Arc::default());
        }
        leaves
    }

    fn add(
        &mut self,
        requirement: &Requirement,
        cause: &'a Arc<Cause>,
        is_in_some_namespace: bool,
        alternatives: &Arc<[Leaf]>,
    ) {
        let leaf = |access: &Arc<Access>, scope: &Scope| Leaf {
            permission: Permission {
                access: access.clone(),
                scope: scope.clone(),
            },
            rule: rules::fold([&**access]).remove(0),
            is_in_some_namespace,
            alternatives: alternatives.clone(),
            cause: cause.clone(),
            is_used: Cell::new(false),
        };
        match requirement {
            Requirement::Allowed(permission) => {
                self.found.push(leaf(&permission.access, &permission.scope))
            }
            Requirement::Held(accesses, scope) => self
                .found
                .extend(accesses.iter().map(|access| leaf(access, scope))),
            Requirement::InSomeNamespace(inner) => self.add(inner, cause, true, alternatives),
            Requirement::ForSomeName(inner) => {
                self.add(inner, cause, is_in_some_namespace, alternatives)
            }
            Requirement::All(all) | Requirement::Either(all) => {
                for inner in all {
                    self.add(inner, cause, is_in_some_namespace, alternatives);
                }
            }
            Requirement::Any { options, .. } => {
                let mut others = Self::default();
                for option in options.iter().skip(1) {
                    others.add(option, cause, is_in_some_namespace, &Arc::default());
                }
                if let Some(first) = options.first() {
                    self.add(first, cause, is_in_some_namespace, &others.found.into());
                }
            }
            Requirement::Unverifiable(why) => {
                self.unverifiable
                    .push((why.clone(), alternatives.clone(), cause))
            }
            Requirement::BoundTo(..) | Requirement::PartOf(_) => {}
        }
    }

    pub fn covering(&self, wanted: &Permission) -> impl Iterator<Item = &Leaf> {
        let index = self.index.get_or_init(|| self.make_index());
        let mut keys = BTreeSet::new();
        for scope in wanted.scope.and_above() {
            keys.extend([Text::default(), wanted.name.clone()].map(|name| (scope.clone(), name)));
        }
        let places = keys.into_iter().filter_map(|key| index.get(&key)).flatten();
        let leaves = places.map(|place| &self.found[*place]);
        leaves.filter(|leaf| leaf.covers(wanted))
    }

    fn make_index(&self) -> HashMap<(Scope, Text), Vec<usize>> {
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (place, leaf) in self.found.iter().enumerate() {
            let scope = if leaf.is_in_some_namespace {
                Scope::Cluster
            } else {
                leaf.permission.scope.clone()
            };
            let places = index.entry((scope, leaf.permission.name.clone()));
            places.or_default().push(place);
        }
        index
    }

    /// Whether these needs imply `wanted`. Every one that does counts as used.
    pub fn imply(&self, wanted: &Leaf) -> bool {
        let mut is_implied = false;
        let covering = self.covering(&wanted.permission);
        for leaf in covering.filter(|leaf| leaf.has_no_way_around(wanted)) {
            leaf.is_used.set(true);
            is_implied = true;
        }
        is_implied || self.imply_any(&wanted.alternatives)
    }

    pub fn imply_any(&self, alternatives: &[Leaf]) -> bool {
        alternatives
            .iter()
            .any(|alternative| self.imply(alternative))
    }
}
