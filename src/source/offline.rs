//! Answers as a stock Kubernetes would, in which every namespace exists.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use crate::facts::{Facts, Wanted};
use crate::model::{Object, Objects, Query, Read, Review, RulesReview, Scope, Text, Who};
use crate::rbac::rules::Test;
use crate::rbac::stock;

pub fn fetch(wanted: Wanted, facts: &Facts) {
    facts.learn_minor_version(Read::Absent);
    for query in wanted.reads {
        let read = read(&query);
        facts.learn_read(query, read);
    }
    let mut known: HashMap<(Who, Scope), Arc<RulesReview>> = HashMap::new();
    let mut rules_of = |who: &Who, scope: &Scope| {
        let review = known
            .entry((who.clone(), scope.clone()))
            .or_insert_with(|| {
                let rules = stock::rules_of(&facts.identity_of(who), scope).into();
                Arc::new(RulesReview {
                    rules,
                    complete: true,
                    error: Text::default(),
                })
            });
        review.clone()
    };
    for (who, scope) in wanted.rules {
        let rules = rules_of(&who, &scope);
        facts.learn_rules(who, scope, Read::Found(rules));
    }
    for question in wanted.reviews.into_iter().chain(wanted.reasons) {
        let held = rules_of(&question.who, &question.permission.scope);
        let allowed = facts.is_superuser(&question.who)
            || held.rules.covers(&question.permission, Test::Authorizer);
        let review = Review {
            allowed,
            denied: false,
            reason: Some(Text::default()),
        };
        facts.learn_review(question, Read::Found(review));
    }
}

fn read(query: &Query) -> Read<Objects> {
    let found = match (query.kind.as_str(), query.name.as_str()) {
        // Every namespace exists, so no list of them would be right.
        ("Namespace", "") => return Read::Forbidden,
        ("Namespace", _) | ("ServiceAccount", "default") => made_up(query),
        _ => stock::find(query),
    };
    if found.is_empty() && !query.name.is_empty() {
        return Read::Absent;
    }
    Read::Found(found)
}

fn made_up(query: &Query) -> Objects {
    let metadata = json!({"name": query.name, "namespace": query.scope});
    let object =
        Object::new(&json!({"apiVersion": "v1", "kind": query.kind, "metadata": metadata}));
    object.into_iter().map(Arc::new).collect()
}
