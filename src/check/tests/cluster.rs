//! A small cluster in memory, and short ways to write its objects. The seeded tests against the real server show that
//! the same logic agrees with it.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::check::history::{History, Pending};
use crate::check::rights::{Purpose, Rights};
use crate::facts::Facts;
use crate::model::{
    Access, Change, Identity, Key, Object, Objects, Permission, Query, RBAC_GROUP, Read, Reader,
    Review, Rule, RulesReview, Scope, Who,
};
use crate::rbac::binding::{rbac_key, role_given};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

pub const ME: &str = "system:serviceaccount:app:me";

fn object(kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = format!("{RBAC_GROUP}/v1").into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name});
    body
}

/// `get` on each of the core resources, as one rule for each.
fn rules(resources: &str) -> Value {
    let rule = |resource| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    resources.split_whitespace().map(rule).collect()
}

pub fn role(name: &str, resources: &str) -> Value {
    object("Role", name, json!({"rules": rules(resources)}))
}

pub fn cluster_role(name: &str, resources: &str) -> Value {
    object("ClusterRole", name, json!({"rules": rules(resources)}))
}

/// A ClusterRole that gathers those which are [`member`]s.
pub fn gatherer(name: &str, resources: &str) -> Value {
    let mut role = cluster_role(name, resources);
    role["aggregationRule"] =
        json!({"clusterRoleSelectors": [{"matchLabels": {"aggregate": "yes"}}]});
    role
}

pub fn member(name: &str, resources: &str) -> Value {
    let mut role = cluster_role(name, resources);
    role["metadata"]["labels"] = json!({"aggregate": "yes"});
    role
}

fn binding(kind: &str, name: &str, role_kind: &str, role: &str) -> Value {
    let subjects = [json!({"kind": "User", "name": ME})];
    object(
        kind,
        name,
        json!({"roleRef": {"kind": role_kind, "name": role}, "subjects": subjects}),
    )
}

/// A RoleBinding of a Role to [`ME`].
pub fn bound(name: &str, role: &str) -> Value {
    binding("RoleBinding", name, "Role", role)
}

pub fn bound_here(name: &str, cluster_role: &str) -> Value {
    binding("RoleBinding", name, "ClusterRole", cluster_role)
}

pub fn bound_everywhere(name: &str, cluster_role: &str) -> Value {
    binding("ClusterRoleBinding", name, "ClusterRole", cluster_role)
}

pub fn to_someone_else(mut binding: Value) -> Value {
    binding["subjects"][0]["name"] = "other".into();
    binding
}

/// As an object of the release `web`.
pub fn released(mut object: Value) -> Value {
    object["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "app"});
    object
}

pub fn get(resource: &str) -> Permission {
    Access::new("get", "", resource).within(&Scope::of("app"))
}

fn keyed(value: &Value) -> (Key, Arc<Object>) {
    let object = Object::new(value).unwrap();
    (rbac_key(&object, "app"), Arc::new(object))
}

pub enum Step {
    Write(Value),
    Delete(Value),
}

/// What the caller may read of roles and bindings.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sight {
    #[default]
    All,
    ByName,
    BindingsOnly,
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Webhook {
    #[default]
    None,
    Silent,
    Allows,
    Denies,
    Fails,
}

#[derive(Default)]
pub struct Cluster {
    pub live: Vec<Value>,
    pub pending: Vec<Value>,
    /// The pending objects replace the release `web`.
    pub replaces_release: bool,
    pub steps: Vec<Step>,
    pub sight: Sight,
    pub webhook: Webhook,
    pub is_superuser: bool,
    pub may_not_impersonate: bool,
    /// What the server refuses with no reason, whatever RBAC says.
    pub refuses_all: bool,
}

impl Cluster {
    pub fn with(live: &[Value]) -> Self {
        Self {
            live: live.to_vec(),
            ..Self::default()
        }
    }

    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn writing(self, objects: &[Value]) -> Self {
        objects.iter().fold(self, |cluster, object| {
            cluster.then(Step::Write(object.clone()))
        })
    }

    pub fn deleting(self, object: Value) -> Self {
        self.then(Step::Delete(object))
    }

    pub fn with_pending(self, pending: &[Value]) -> Self {
        Self {
            pending: pending.to_vec(),
            ..self
        }
    }

    pub fn replacing_the_release(self) -> Self {
        Self {
            replaces_release: true,
            ..self
        }
    }

    pub fn seeing(self, sight: Sight) -> Self {
        Self { sight, ..self }
    }

    pub fn behind(self, webhook: Webhook) -> Self {
        Self { webhook, ..self }
    }

    /// Asks again until no fact is missing. It returns each round's result, so that a test can see a pending one too.
    pub fn rounds<T>(&self, ask: impl Fn(History<'_>) -> T) -> (Vec<T>, usize) {
        let groups = if self.is_superuser {
            vec!["system:masters".into()]
        } else {
            Vec::new()
        };
        let facts = Facts::new(
            Identity::impersonated(ME, &groups),
            stock::CATALOG.clone(),
            false,
        );
        let as_pending = |(key, object)| Change {
            key,
            was: Read::Pending,
            becomes: Some(object),
        };
        let changes: Vec<Change> = self.pending.iter().map(keyed).map(as_pending).collect();
        let pending = Pending {
            changes: &changes,
            release: self.replaces_release.then_some(("web", "app")),
            argocd_application: None,
        };
        let made: Vec<Change> = self.steps.iter().map(|step| self.change(step)).collect();
        let (mut results, mut requests) = (Vec::new(), 0);
        loop {
            results.push(ask(History::new(&facts, Reader::Identity, pending, &made)));
            if !facts.is_waiting() {
                return (results, requests);
            }
            requests += self.supply(&facts);
        }
    }

    pub fn ask<T>(&self, purpose: Purpose, ask: impl Fn(&Rights<'_>) -> T) -> T {
        self.rounds(|history| ask(&Rights::new(history, purpose)))
            .0
            .pop()
            .unwrap()
    }

    /// As an installer does, it knows what it deletes from the manifest, and reads what it writes over.
    fn change(&self, step: &Step) -> Change {
        match step {
            Step::Delete(value) => {
                let (key, object) = keyed(value);
                Change {
                    key,
                    was: Read::Found(object),
                    becomes: None,
                }
            }
            Step::Write(value) => {
                let (key, object) = keyed(value);
                let query = Query {
                    kind: key.kind.clone(),
                    scope: key.scope.clone(),
                    name: key.name.clone(),
                    ..Query::default()
                };
                let was = self
                    .read(&query)
                    .and_then(|found| Read::Found(found[0].clone()));
                Change {
                    key,
                    was,
                    becomes: Some(object),
                }
            }
        }
    }

    fn supply(&self, facts: &Facts) -> usize {
        let wanted = facts.take_wanted();
        let requests =
            wanted.reads.len() + wanted.rules.len() + wanted.reviews.len() + wanted.reasons.len();
        let is_refused = |who: &Who| self.may_not_impersonate && *who != Who::Own;
        for query in wanted.reads {
            let read = self.read(&query);
            facts.learn_read(query, read);
        }
        for (who, scope) in wanted.rules {
            let read = if is_refused(&who) {
                Read::Forbidden
            } else {
                Read::Found(Arc::new(self.rules_review(&scope)))
            };
            facts.learn_rules(who, scope, read);
        }
        for question in wanted.reviews.into_iter().chain(wanted.reasons) {
            let read = if is_refused(&question.who) {
                Read::Forbidden
            } else {
                self.review(&question.permission)
            };
            facts.learn_review(question, read);
        }
        requests
    }

    fn read(&self, query: &Query) -> Read<Objects> {
        let is_allowed = match self.sight {
            Sight::All => true,
            Sight::ByName => !query.name.is_empty(),
            Sight::BindingsOnly => query.kind.ends_with("Binding"),
            Sight::Nothing => false,
        };
        let is_asked = |key: &Key| {
            key.kind == query.kind
                && key.scope == query.scope
                && (query.name.is_empty() || key.name == query.name)
        };
        let found: Objects = self
            .live
            .iter()
            .map(keyed)
            .filter(|(key, _)| is_asked(key))
            .map(|(_, object)| object)
            .collect();
        if !is_allowed {
            Read::Forbidden
        } else if found.is_empty() && !query.name.is_empty() {
            Read::Absent
        } else {
            Read::Found(found)
        }
    }

    /// Each binding that applies in the scope, with its role and that role's rules, if it exists.
    fn grants(&self, scope: &Scope) -> Vec<(Key, Key, Option<Vec<Rule>>)> {
        let live: Vec<(Key, Arc<Object>)> = self.live.iter().map(keyed).collect();
        let grant = |(key, object): &(Key, Arc<Object>)| {
            let role = role_given(object, &key.scope, &Identity::impersonated(ME, &[]))?;
            let found = live.iter().find(|(key, _)| *key == role);
            Some((
                key.clone(),
                role,
                found.map(|(_, role)| role.role().unwrap().rules.clone()),
            ))
        };
        live.iter()
            .filter(|(key, _)| key.scope.contains(scope))
            .filter_map(grant)
            .collect()
    }

    fn rules_review(&self, scope: &Scope) -> RulesReview {
        let (mut rules, mut error) = (Vec::new(), String::new());
        for (_, role, found) in self.grants(scope) {
            match found {
                Some(found) => rules.extend(found),
                None => {
                    error += &format!(
                        "{}.{RBAC_GROUP} \"{}\" not found, ",
                        role.kind.to_lowercase(),
                        role.name
                    )
                }
            }
        }
        RulesReview {
            rules: rules.into(),
            complete: self.webhook == Webhook::None,
            error: error.into(),
        }
    }

    fn review(&self, permission: &Permission) -> Read<Review> {
        let answer = |allowed, denied, reason: String| {
            Read::Found(Review {
                allowed,
                denied,
                reason: Some(reason.into()),
            })
        };
        match self.webhook {
            Webhook::Fails => return Read::Failed("the webhook is down".into()),
            Webhook::Allows => return answer(true, false, "allowed by the webhook".into()),
            Webhook::Denies => return answer(false, true, String::new()),
            Webhook::None | Webhook::Silent => {}
        }
        let scope = if permission.url.is_empty() {
            &permission.scope
        } else {
            &Scope::Cluster
        };
        let allows = |rules: &Vec<Rule>| {
            !self.refuses_all && any_covers(rules, permission, Test::Authorizer)
        };
        match self
            .grants(scope)
            .into_iter()
            .find(|(_, _, rules)| rules.as_ref().is_some_and(allows))
        {
            Some((binding, role, _)) => {
                let place = binding
                    .scope
                    .namespace()
                    .map(|name| format!("/{name}"))
                    .unwrap_or_default();
                let (kind, name) = (binding.kind, binding.name);
                answer(
                    true,
                    false,
                    format!(
                        "RBAC: allowed by {kind} \"{name}{place}\" of {} \"{}\"",
                        role.kind, role.name
                    ),
                )
            }
            None => answer(self.is_superuser && !self.refuses_all, false, String::new()),
        }
    }
}
