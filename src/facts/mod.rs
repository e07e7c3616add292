//! What is known about the cluster so far, and what has been asked for and is not known yet.

mod complete;
mod confirmation;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::{HashMap, HashSet};
use tokio::time::Instant;

pub use complete::Supplier;
pub use confirmation::Confirmation;

use crate::model::{
    Api, Catalog, Identity, Key, Object, Objects, Permission, Query, Question, Read, Reader,
    Review, RulesReview, Scope, Text, Who,
};

#[derive(Default)]
pub struct Wanted {
    pub reads: HashSet<Query>,
    pub rules: HashSet<(Who, Scope)>,
    pub reviews: HashSet<Question>,
    /// Questions that must be sent by themselves, for the server's reason.
    pub reasons: HashSet<Question>,
    pub minor_version: bool,
}

impl Wanted {
    pub fn drop_other_users(&mut self) {
        self.rules.retain(|(who, _)| *who == Who::Own);
        self.reviews.retain(|question| question.who == Who::Own);
        self.reasons.retain(|question| question.who == Who::Own);
    }

    fn is_empty(&self) -> bool {
        self.reads.is_empty()
            && self.rules.is_empty()
            && self.reviews.is_empty()
            && self.reasons.is_empty()
            && !self.minor_version
    }
}

#[derive(Default)]
struct Known {
    reads: HashMap<Query, Read<Objects>>,
    rules: HashMap<(Who, Scope), Read<Arc<RulesReview>>>,
    reviews: HashMap<Question, Read<Review>>,
    confirmations: BTreeMap<Who, Confirmation>,
    minor_version: Option<Read<u32>>,
    wanted: Wanted,
    /// The reads that the verdict rests on.
    required: HashSet<Query>,
}

#[derive(Clone)]
pub struct Facts {
    pub identity: Identity,
    pub catalog: Catalog,
    /// There is no cluster, and namespaces are taken to exist.
    pub offline: bool,
    /// What is read through this handle only feeds a hint or a note.
    is_for_hints: bool,
    /// Nothing is asked after this. There is none offline.
    deadline: Option<Instant>,
    known: Arc<Mutex<Known>>,
}

fn recall<K: Eq + Hash, T: Clone>(
    known: &HashMap<K, Read<T>>,
    wanted: &mut HashSet<K>,
    key: K,
) -> Read<T> {
    known.get(&key).cloned().unwrap_or_else(|| {
        wanted.insert(key);
        Read::Pending
    })
}

impl Facts {
    pub fn new(identity: Identity, catalog: Catalog, offline: bool) -> Self {
        Self {
            identity,
            catalog,
            offline,
            is_for_hints: false,
            deadline: None,
            known: Arc::default(),
        }
    }

    pub fn with_deadline(self, deadline: Instant) -> Self {
        Self {
            deadline: Some(deadline),
            ..self
        }
    }

    /// The same facts, for a reader whose failed reads must not change the verdict.
    pub fn for_hints(&self) -> Self {
        Self {
            is_for_hints: true,
            ..self.clone()
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn identity_of(&self, who: &Who) -> Identity {
        match who {
            Who::Own => self.identity.clone(),
            Who::User(name) => Identity::impersonated(name, &[]),
        }
    }

    /// Whether the server lets this user do anything, whatever RBAC says. An impersonated user has no such group.
    pub fn is_superuser(&self, who: &Who) -> bool {
        *who == Who::Own && self.identity.is_superuser()
    }

    pub fn read(&self, query: Query) -> Read<Objects> {
        let known = &mut *self.known();
        if !self.is_for_hints && !known.required.contains(&query) {
            known.required.insert(query.clone());
        }
        recall(&known.reads, &mut known.wanted.reads, query)
    }

    /// The live object. One of a kind that is not served is absent.
    pub fn get(&self, key: &Key, reader: Reader) -> Read<Arc<Object>> {
        match self.catalog.kind_at_any_version(&key.group, &key.kind) {
            Some(api) if !key.name.is_empty() => self.get_as(api, key, reader),
            _ => Read::Absent,
        }
    }

    /// The live object, at the version of `api`.
    pub fn get_as(&self, api: &Api, key: &Key, reader: Reader) -> Read<Arc<Object>> {
        self.read(Query {
            reader,
            ..Query::new(api, &key.scope, &key.name)
        })
        .and_then(|objects| objects.first().cloned().into())
    }

    pub fn list(&self, group: &str, kind: &str, scope: &Scope, reader: Reader) -> Read<Objects> {
        match self.catalog.kind_at_any_version(group, kind) {
            Some(api) => self.read(Query {
                reader,
                ..Query::new(api, scope, "")
            }),
            None => Read::Found(Arc::default()),
        }
    }

    /// The RBAC rules that hold in the namespace, the cluster-wide ones included.
    pub fn rules(&self, who: &Who, scope: &Scope) -> Read<Arc<RulesReview>> {
        let known = &mut *self.known();
        let rules = recall(
            &known.rules,
            &mut known.wanted.rules,
            (who.clone(), scope.clone()),
        );
        known.if_meant_for(who, rules)
    }

    /// Whether the server is known to list all rules, which it cannot if a webhook has a say.
    pub fn is_all_rbac(&self, who: &Who) -> bool {
        matches!(self.rules(who, &Scope::Cluster), Read::Found(rules) if rules.complete)
    }

    /// Has rules that may be needed next travel with this round, as long as it asks for few.
    pub fn ask_rules_ahead(&self, who: &Who, scope: &Scope) {
        const FEW: usize = 8;
        if self.known().wanted.rules.len() < FEW {
            _ = self.rules(who, scope);
        }
    }

    /// As `rules`, but does not ask for what is missing.
    pub fn rules_at_hand(&self, who: &Who, scope: &Scope) -> Option<Read<Arc<RulesReview>>> {
        let known = self.known();
        let rules = known.rules.get(&(who.clone(), scope.clone()))?;
        Some(known.if_meant_for(who, rules.clone()))
    }

    pub fn review(&self, who: &Who, permission: &Permission) -> Read<Review> {
        let known = &mut *self.known();
        let question = Question {
            who: who.clone(),
            permission: permission.clone(),
        };
        let review = recall(&known.reviews, &mut known.wanted.reviews, question);
        known.if_meant_for(who, review)
    }

    /// The server's reason for its answer, which names the binding that allows a request.
    pub fn reason(&self, who: &Who, permission: &Permission) -> Read<Text> {
        let known = &mut *self.known();
        let question = Question {
            who: who.clone(),
            permission: permission.clone(),
        };
        let answer = known
            .reviews
            .get(&question)
            .cloned()
            .unwrap_or(Read::Pending);
        let reason = answer.and_then(|review| review.reason.map_or(Read::Pending, Read::Found));
        if let Read::Pending = reason {
            known.wanted.reasons.insert(question);
        }
        known.if_meant_for(who, reason)
    }

    /// The 34 of Kubernetes 1.34. It is absent offline.
    pub fn minor_version(&self) -> Read<u32> {
        let known = &mut *self.known();
        known.wanted.minor_version = known.minor_version.is_none();
        known.minor_version.clone().unwrap_or(Read::Pending)
    }

    /// OpenShift serves its security API, and gives each namespace a range of user ids.
    pub fn is_openshift(&self, namespace: Option<&Object>) -> bool {
        !self.catalog.group("security.openshift.io").is_empty()
            || namespace.is_some_and(|namespace| {
                namespace
                    .annotation("openshift.io/sa.scc.uid-range")
                    .is_some()
            })
    }

    pub fn is_waiting(&self) -> bool {
        !self.known().wanted.is_empty()
    }

    pub fn take_wanted(&self) -> Wanted {
        std::mem::take(&mut self.known().wanted)
    }

    /// Learns what the server has told `other`.
    pub fn take_answers_from(&self, other: &Self) {
        let other = std::mem::take(&mut *other.known());
        let known = &mut *self.known();
        known.reads.extend(other.reads);
        known.rules.extend(other.rules);
        known.reviews.extend(other.reviews);
        known.minor_version = known.minor_version.take().or(other.minor_version);
    }

    pub fn learn_read(&self, query: Query, read: Read<Objects>) {
        self.known().reads.insert(query, read);
    }

    pub fn learn_minor_version(&self, version: Read<u32>) {
        self.known().minor_version = Some(version);
    }

    pub fn learn_rules(&self, who: Who, scope: Scope, rules: Read<Arc<RulesReview>>) {
        self.known().rules.insert((who, scope), rules);
    }

    pub fn learn_review(&self, question: Question, review: Read<Review>) {
        let reviews = &mut self.known().reviews;
        // A shared answer is asked again only for its reason, which feeds a hint. If that fails, the answer stands.
        if !matches!(review, Read::Found(_))
            && let Some(Read::Found(shared)) = reviews.get_mut(&question)
        {
            shared.reason.get_or_insert_default();
            return;
        }
        reviews.insert(question, review);
    }

    pub fn has_failed_reviews(&self) -> bool {
        self.known()
            .reviews
            .values()
            .any(|review| matches!(review, Read::Failed(_)))
    }

    /// Why the reads that the verdict rests on have failed.
    pub fn read_failures(&self) -> Vec<Text> {
        let known = self.known();
        let failure = |query: &Query| match known.reads.get(query) {
            Some(Read::Failed(cause)) => Some(cause.clone()),
            _ => None,
        };
        known.required.iter().filter_map(failure).collect()
    }
}
