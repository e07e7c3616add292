//! One access review, or one rules review.

use std::sync::Arc;

use http::StatusCode;
use k8s_openapi::api::authorization::v1::{
    NonResourceAttributes, ResourceAttributes, SelfSubjectAccessReview,
    SelfSubjectAccessReviewSpec, SelfSubjectRulesReview, SelfSubjectRulesReviewSpec,
    SubjectAccessReviewStatus, SubjectRulesReviewStatus,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{Asker, Client};
use super::reply::Failure;
use crate::model::{Permission, Question, Read, Review, Rule, RulesReview, Scope, Text, Who};

/// No namespace can have this name, so only cluster-wide bindings count in it.
const CLUSTER_SCOPE: &str = "rbac-preflight:cluster-scope";

pub async fn access(client: &Client, question: &Question) -> Read<Review> {
    let review = SelfSubjectAccessReview {
        spec: review_spec(&question.permission),
        ..Default::default()
    };
    let status = status(client, &question.who, &review, "allowed").await;
    status.and_then(
        |status: SubjectAccessReviewStatus| match status.evaluation_error {
            Some(error) if !status.allowed && !error.is_empty() => {
                Read::Failed(format!("an authorizer failed: {error}").into())
            }
            _ => Read::Found(Review {
                allowed: status.allowed,
                denied: status.denied.unwrap_or_default(),
                reason: Some(status.reason.unwrap_or_default().into()),
            }),
        },
    )
}

/// The permission, as an access review asks for it.
pub fn review_spec(permission: &Permission) -> SelfSubjectAccessReviewSpec {
    let field = |text: &str| {
        if text.is_empty() {
            None
        } else {
            Some(text.to_owned())
        }
    };
    let mut spec = SelfSubjectAccessReviewSpec::default();
    if permission.url.is_empty() {
        spec.resource_attributes = Some(ResourceAttributes {
            verb: field(&permission.verb),
            group: field(&permission.group),
            resource: field(&permission.resource),
            subresource: field(&permission.subresource),
            name: field(&permission.name),
            namespace: field(permission.scope.as_field()),
            ..ResourceAttributes::default()
        });
    } else {
        spec.non_resource_attributes = Some(NonResourceAttributes {
            verb: field(&permission.verb),
            path: field(&permission.url),
        });
    }
    spec
}

pub async fn rules(client: &Client, who: &Who, scope: &Scope) -> Read<Arc<RulesReview>> {
    let namespace = scope.namespace().map_or(CLUSTER_SCOPE, Text::as_str);
    let spec = SelfSubjectRulesReviewSpec {
        namespace: Some(namespace.into()),
    };
    let review = SelfSubjectRulesReview {
        spec,
        ..Default::default()
    };
    let status = status(client, who, &review, "incomplete").await;
    status.and_then(|status| Read::Found(Arc::new(rules_review(status))))
}

fn rules_review(status: SubjectRulesReviewStatus) -> RulesReview {
    let texts =
        |strings: Option<Vec<String>>| strings.into_iter().flatten().map(Text::from).collect();
    let mut rules = Vec::new();
    for rule in status.resource_rules {
        rules.push(Rule {
            verbs: texts(Some(rule.verbs)),
            api_groups: texts(rule.api_groups),
            resources: texts(rule.resources),
            resource_names: texts(rule.resource_names),
            ..Rule::default()
        });
    }
    for rule in status.non_resource_rules {
        rules.push(Rule {
            verbs: texts(Some(rule.verbs)),
            urls: texts(rule.non_resource_urls),
            ..Rule::default()
        });
    }
    RulesReview {
        rules: rules.into(),
        complete: !status.incomplete,
        error: status.evaluation_error.unwrap_or_default().into(),
    }
}

#[derive(Deserialize)]
struct Answered {
    #[serde(default)]
    status: Value,
}

/// The review's status, which must have the field `required`. k8s-openapi would read an empty status as a refusal.
async fn status<R, S>(client: &Client, who: &Who, review: &R, required: &str) -> Read<S>
where
    R: kube::Resource<DynamicType = ()> + Serialize,
    S: DeserializeOwned,
{
    let reply = match client.review(Asker::of(who), review).await {
        Ok(reply) => reply,
        Err(Failure(cause)) => return Read::Failed(cause),
    };
    if client.is_virtual_workspace()
        && [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&reply.status)
    {
        let cause = format!(
            "{} is the virtual workspace of an APIExport, which serves no self-reviews; ask in the consumer's or the \
             export's own workspace, at /clusters/<path>",
            client.url()
        );
        return Read::Failed(cause.into());
    }
    // The caller may not impersonate this user. Everyone may review themselves, so for them it is a fault.
    if reply.status == StatusCode::FORBIDDEN && *who != Who::Own {
        return Read::Forbidden;
    }
    let Answered { status } = match reply.json() {
        Ok(answered) => answered,
        Err(Failure(cause)) => return Read::Failed(cause),
    };
    match S::deserialize(&status) {
        Ok(typed) if status[required].is_boolean() => Read::Found(typed),
        _ => Read::Failed(format!("the server's {} has no status", R::kind(&())).into()),
    }
}
