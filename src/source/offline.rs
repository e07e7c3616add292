//! Answers as a stock Kubernetes would, in which every namespace exists.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::facts::{Facts, Wanted};
use crate::model::{Identity, Object, Objects, Query, Read, Review, Rule, RulesReview, Text};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::{binding, stock};

pub fn fetch(wanted: Wanted, facts: &Facts) {
    for query in wanted.reads {
        let read = read(&query);
        facts.learn_read(query, read);
    }
    let mut known: HashMap<(Text, Text), Arc<RulesReview>> = HashMap::new();
    let mut rules_of = |user: &Text, namespace: &Text| {
        let review = || RulesReview {
            rules: rules(&facts.identity_of(user), namespace),
            complete: true,
            error: Text::default(),
        };
        known
            .entry((user.clone(), namespace.clone()))
            .or_insert_with(|| Arc::new(review()))
            .clone()
    };
    for (user, namespace) in wanted.rules {
        let rules = rules_of(&user, &namespace);
        facts.learn_rules(user, namespace, Read::Found(rules));
    }
    for question in wanted.reviews.into_iter().chain(wanted.reasons) {
        let allowed = question.user.is_empty() && facts.identity.is_superuser()
            || any_covers(
                &rules_of(&question.user, &question.permission.namespace).rules,
                &question.permission,
                Test::Authorizer,
            );
        facts.learn_review(
            question,
            Read::Found(Review {
                allowed,
                denied: false,
                reason: Some(Text::default()),
            }),
        );
    }
}

fn rules(identity: &Identity, namespace: &str) -> Vec<Rule> {
    let in_scope = stock::RBAC
        .iter()
        .filter(|(key, _)| key.namespace.is_empty() || key.namespace == namespace);
    let roles = in_scope.filter_map(|(key, object)| {
        let own = object
            .binding()
            .filter(|it| binding::names(it, &key.namespace, identity))?;
        stock::RBAC.get(&own.role(&key.namespace))?.role()
    });
    roles.flat_map(|role| role.rules.clone()).collect()
}

fn read(query: &Query) -> Read<Objects> {
    let matches = |asked: &Text, own: &Text| asked.is_empty() || asked == own;
    let found: Objects = match (query.kind.as_str(), query.name.as_str()) {
        ("Namespace", "") => return Read::Forbidden,
        ("Namespace", name) | ("ServiceAccount", name @ "default") => {
            let metadata = json!({"name": name, "namespace": query.namespace});
            Object::new(&json!({"apiVersion": "v1", "kind": query.kind, "metadata": metadata}))
                .map(Arc::new)
                .into_iter()
                .collect()
        }
        _ => {
            let of_kind = stock::RBAC.iter().filter(|(key, _)| key.kind == query.kind);
            let asked = of_kind.filter(|(key, _)| {
                matches(&query.namespace, &key.namespace) && matches(&query.name, &key.name)
            });
            asked.map(|(_, object)| object.clone()).collect()
        }
    };
    Some(found)
        .filter(|found| query.name.is_empty() || !found.is_empty())
        .into()
}
