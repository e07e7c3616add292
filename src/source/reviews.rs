//! Access reviews and rules reviews.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use http::StatusCode;
use indicatif::ProgressBar;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Asker, Client, Failure};
use super::each;
use crate::facts::Facts;
use crate::model::{Question, Read, Review, Rule, RulesReview, Text};
use crate::model::{Scope, Who};
use crate::rbac::rules::{Test, any_covers};

/// No namespace can have this name, so only cluster-wide bindings count in it.
const CLUSTER_SCOPE: &str = "rbac-preflight:cluster-scope";

/// Up to this many questions go in one round trip anyway, so each is asked by itself.
const FEW: usize = 64;

async fn status<T: DeserializeOwned>(
    client: &Client,
    user: &Who,
    kind: &str,
    spec: Value,
) -> Result<T, Failure> {
    let reply = client
        .review(Asker::of(user), "authorization.k8s.io/v1", kind, spec)
        .await?;
    if client.is_virtual_workspace()
        && [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&reply.status)
    {
        return Err(Failure::new(format!(
            "{} is the virtual workspace of an APIExport, which serves no self-reviews; ask in the consumer's or the \
             export's own workspace, at /clusters/<path>",
            client.address()
        )));
    }
    let status = reply
        .json::<Value>()?
        .get_mut("status")
        .map(Value::take)
        .unwrap_or_default();
    serde_json::from_value(status)
        .map_err(|_| Failure::new(format!("the server's {kind} has no status")))
}

fn settled<T>(result: Result<T, Failure>) -> Read<T> {
    result.map_or_else(|Failure(cause)| Read::Failed(cause), Read::Found)
}

pub async fn rules(client: &Client, user: &Who, scope: &Scope) -> Read<Arc<RulesReview>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        #[serde(default, deserialize_with = "Rule::in_manifest")]
        resource_rules: Vec<Rule>,
        #[serde(default, deserialize_with = "Rule::in_manifest")]
        non_resource_rules: Vec<Rule>,
        incomplete: bool,
        #[serde(default)]
        evaluation_error: Text,
    }
    let spec = json!({"namespace": scope.namespace().map_or(CLUSTER_SCOPE, Text::as_str)});
    settled(
        status(client, user, "SelfSubjectRulesReview", spec)
            .await
            .map(|mut status: Status| {
                status.resource_rules.append(&mut status.non_resource_rules);
                Arc::new(RulesReview {
                    rules: status.resource_rules,
                    complete: !status.incomplete,
                    error: status.evaluation_error,
                })
            }),
    )
}

async fn access(
    client: &Client,
    Question {
        who: user,
        permission,
    }: &Question,
) -> Read<Review> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        allowed: bool,
        #[serde(default)]
        denied: bool,
        #[serde(default)]
        reason: Text,
        #[serde(default)]
        evaluation_error: Text,
    }
    let spec = match permission.url.as_str() {
        "" => json!({"resourceAttributes": permission}),
        path => json!({"nonResourceAttributes": {"path": path, "verb": permission.verb}}),
    };
    settled(
        status(client, user, "SelfSubjectAccessReview", spec)
            .await
            .and_then(|status: Status| {
                match status.allowed || status.evaluation_error.is_empty() {
                    true => Ok(Review {
                        allowed: status.allowed,
                        denied: status.denied,
                        reason: Some(status.reason),
                    }),
                    false => Err(Failure::new(format!(
                        "an authorizer failed: {}",
                        status.evaluation_error
                    ))),
                }
            }),
    )
}

/// The reviews of one round.
pub struct Batch<'a> {
    pub client: &'a Client,
    pub facts: &'a Facts,
    pub progress: &'a ProgressBar,
    pub review_each: bool,
}

impl Batch<'_> {
    pub async fn answer(
        &self,
        mut rules: HashSet<(Who, Scope)>,
        questions: HashSet<Question>,
        mut alone: HashSet<Question>,
    ) {
        let mut questions: Vec<Question> = questions
            .into_iter()
            .filter(|question| !alone.contains(question))
            .collect();
        if self.review_each || questions.len() <= FEW {
            alone.extend(std::mem::take(&mut questions));
        }
        rules.extend(
            questions
                .iter()
                .map(|question| (question.who.clone(), Scope::Cluster)),
        );
        let (cluster_wide, mut namespaced): (HashSet<_>, HashSet<_>) =
            rules.into_iter().partition(|(_, scope)| scope.is_cluster());
        let grouped = async {
            self.learn_rules(cluster_wide).await;
            let (sure, unsure): (Vec<_>, Vec<_>) = questions
                .into_iter()
                .partition(|it| self.rules_to_predict(it).is_none());
            namespaced.extend(
                unsure
                    .iter()
                    .filter_map(|question| self.rules_to_predict(question)),
            );
            let rest = async {
                self.learn_rules(namespaced).await;
                self.ask_by_group(unsure).await;
            };
            tokio::join!(self.ask_by_group(sure), rest);
        };
        tokio::join!(self.ask_each(alone.into_iter().collect()), grouped);
    }

    async fn learn_rules(&self, mut wanted: HashSet<(Who, Scope)>) {
        wanted.retain(|(user, namespace)| self.facts.rules_at_hand(user, namespace).is_none());
        each(wanted, self.progress, async |(user, namespace)| {
            let found = rules(self.client, &user, &namespace).await;
            self.facts.learn_rules(user, namespace, found);
        })
        .await;
    }

    async fn ask_each(&self, questions: Vec<Question>) {
        each(questions, self.progress, async |question| {
            let review = access(self.client, &question).await;
            self.facts.learn_review(question, review);
        })
        .await;
    }

    /// What the rules in one scope say; none unless they are all that the server goes by.
    fn predict_in(&self, question: &Question, scope: &Scope) -> Option<bool> {
        let known = self
            .facts
            .rules_at_hand(&question.who, scope)?
            .found()
            .filter(|rules| rules.complete)?;
        let is_superuser = self.facts.is_superuser(&question.who);
        Some(is_superuser || any_covers(&known.rules, &question.permission, Test::Authorizer))
    }

    /// The namespace's rules, if a prediction takes them and they are not at hand.
    fn rules_to_predict(&self, question: &Question) -> Option<(Who, Scope)> {
        let Question {
            who: user,
            permission,
        } = question;
        let is_wanted = self.predict_in(question, &Scope::Cluster) == Some(false)
            && self.facts.rules_at_hand(user, &permission.scope).is_none();
        is_wanted.then(|| (user.clone(), permission.scope.clone()))
    }

    /// Questions that differ only in name and namespace, and that the rules answer alike, share one review. If the
    /// server does not confirm the prediction, or a webhook has a say, each is asked by itself.
    async fn ask_by_group(&self, questions: Vec<Question>) {
        let (mut groups, mut alone) = (BTreeMap::<_, Vec<Question>>::new(), Vec::new());
        for question in questions {
            let predicted = match self.predict_in(&question, &Scope::Cluster) {
                Some(false) => self.predict_in(&question, &question.permission.scope),
                other => other,
            };
            match predicted {
                Some(allowed) => {
                    let kind = crate::model::Access::clone(&question.permission).named("");
                    groups
                        .entry((question.who.clone(), kind, allowed))
                        .or_default()
                        .push(question);
                }
                None => alone.push(question),
            }
        }
        let confirm = each(
            groups,
            self.progress,
            async |((_, _, predicted), mut group)| {
                let Some(first) = (0..group.len()).min_by_key(|index| &group[*index].permission)
                else {
                    return;
                };
                let first = group.swap_remove(first);
                let review = access(self.client, &first).await;
                match &review {
                    Read::Found(review) if review.allowed != predicted || review.denied => {
                        Box::pin(self.ask_each(group)).await
                    }
                    shared => {
                        let shared = shared.clone().and_then(|review| {
                            Read::Found(Review {
                                reason: None,
                                ..review
                            })
                        });
                        group
                            .into_iter()
                            .for_each(|question| self.facts.learn_review(question, shared.clone()));
                    }
                }
                self.facts.learn_review(first, review);
            },
        );
        tokio::join!(self.ask_each(alone), confirm);
    }
}
