//! Answers as a stock Kubernetes would, in which every namespace exists.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::facts::{Facts, Wanted};
use crate::model::{Object, Objects, Query, Read, Review, RulesReview, Text};
use crate::model::{Scope, Who};
use crate::rbac::rules::{Test, any_covers};
use crate::rbac::stock;

pub fn fetch(wanted: Wanted, facts: &Facts) {
    for query in wanted.reads {
        let read = read(&query);
        facts.learn_read(query, read);
    }
    let mut known: HashMap<(Who, Scope), Arc<RulesReview>> = HashMap::new();
    let mut rules_of = |user: &Who, namespace: &Scope| {
        let review = || RulesReview {
            rules: stock::rules_of(&facts.identity_of(user), namespace),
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
        let allowed = facts.is_superuser(&question.who)
            || any_covers(
                &rules_of(&question.who, &question.permission.scope).rules,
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

fn read(query: &Query) -> Read<Objects> {
    let matches = |asked: &Text, own: &Text| asked.is_empty() || asked == own;
    let found: Objects = match (query.kind.as_str(), query.name.as_str()) {
        ("Namespace", "") => return Read::Forbidden,
        ("Namespace", name) | ("ServiceAccount", name @ "default") => {
            let metadata = json!({"name": name, "namespace": query.scope});
            Object::new(&json!({"apiVersion": "v1", "kind": query.kind, "metadata": metadata}))
                .map(Arc::new)
                .into_iter()
                .collect()
        }
        _ => {
            let of_kind = stock::RBAC.iter().filter(|(key, _)| key.kind == query.kind);
            let asked = of_kind.filter(|(key, _)| {
                query.scope.contains(&key.scope) && matches(&query.name, &key.name)
            });
            asked.map(|(_, object)| object.clone()).collect()
        }
    };
    Some(found)
        .filter(|found| query.name.is_empty() || !found.is_empty())
        .into()
}
