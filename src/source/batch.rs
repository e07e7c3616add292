//! The reviews of one round. Each permission gets its own, unless the user lets like permissions share one.
//!
//! Questions are alike if they differ only in name and namespace, and the rules reviews predict one answer for them.
//! The server is asked one of them. If it does not confirm the prediction, or a webhook has a say, each is asked by
//! itself. A gateway that closes one namespace stays unseen this way, so sharing is not the default.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::client::Client;
use super::progress::{Progress, each};
use super::reviews;
use crate::facts::Facts;
use crate::model::{Access, Question, Read, Review, Scope, Who};
use crate::rbac::rules::Test;

/// Up to this many questions go in one round trip anyway, so each is asked by itself.
const FEW: usize = 64;

pub struct Batch<'a> {
    pub client: &'a Client,
    pub facts: &'a Facts,
    pub progress: &'a dyn Progress,
    pub review_each: bool,
}

impl Batch<'_> {
    pub async fn answer(
        &self,
        rules: HashSet<(Who, Scope)>,
        mut questions: HashSet<Question>,
        alone: HashSet<Question>,
    ) {
        questions.retain(|question| !alone.contains(question));
        let mut alone: Vec<Question> = alone.into_iter().collect();
        if self.review_each || questions.len() <= FEW {
            alone.extend(questions);
            tokio::join!(biased; self.learn_rules(rules), self.ask_each(alone));
        } else {
            tokio::join!(self.ask_each(alone), self.share(rules, questions));
        }
    }

    async fn learn_rules(&self, mut wanted: HashSet<(Who, Scope)>) {
        wanted.retain(|(who, scope)| self.facts.rules_at_hand(who, scope).is_none());
        each(wanted, self.progress, |(who, scope)| async move {
            let rules = reviews::rules(self.client, &who, &scope).await;
            self.facts.learn_rules(who, scope, rules);
        })
        .await;
    }

    async fn ask_each(&self, questions: Vec<Question>) {
        each(questions, self.progress, |question| async move {
            let review = reviews::access(self.client, &question).await;
            self.facts.learn_review(question, review);
        })
        .await;
    }

    /// Learns the cluster-wide rules first, since they often make those of the namespaces needless.
    async fn share(&self, mut rules: HashSet<(Who, Scope)>, questions: HashSet<Question>) {
        for question in &questions {
            rules.insert((question.who.clone(), Scope::Cluster));
        }
        let (cluster_wide, mut namespaced): (HashSet<_>, HashSet<_>) =
            rules.into_iter().partition(|(_, scope)| scope.is_cluster());
        self.learn_rules(cluster_wide).await;

        let (mut ready, mut waiting) = (Vec::new(), Vec::new());
        for question in questions {
            if self.awaits_namespace_rules(&question) {
                namespaced.insert((question.who.clone(), question.permission.scope.clone()));
                waiting.push(question);
            } else {
                ready.push(question);
            }
        }
        let after_their_rules = async {
            self.learn_rules(namespaced).await;
            self.ask_by_group(waiting).await;
        };
        tokio::join!(self.ask_by_group(ready), after_their_rules);
    }

    fn awaits_namespace_rules(&self, question: &Question) -> bool {
        self.predict_in(question, &Scope::Cluster) == Some(false)
            && self
                .facts
                .rules_at_hand(&question.who, &question.permission.scope)
                .is_none()
    }

    fn predict(&self, question: &Question) -> Option<bool> {
        if self.predict_in(question, &Scope::Cluster)? {
            return Some(true);
        }
        self.predict_in(question, &question.permission.scope)
    }

    /// What the rules in one scope say; none unless they are all that the server goes by.
    fn predict_in(&self, question: &Question, scope: &Scope) -> Option<bool> {
        match self.facts.rules_at_hand(&question.who, scope)? {
            Read::Found(known) if known.complete => Some(
                self.facts.is_superuser(&question.who)
                    || known.rules.covers(&question.permission, Test::Authorizer),
            ),
            Read::Found(_) | Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => {
                None
            }
        }
    }

    async fn ask_by_group(&self, questions: Vec<Question>) {
        let mut groups: BTreeMap<(Who, Access, bool), Vec<Question>> = BTreeMap::new();
        let mut alone = Vec::new();
        for question in questions {
            match self.predict(&question) {
                Some(predicted) => {
                    let unnamed = Access::clone(&question.permission).named("");
                    groups
                        .entry((question.who.clone(), unnamed, predicted))
                        .or_default()
                        .push(question);
                }
                None => alone.push(question),
            }
        }
        let shared = each(groups, self.progress, |((_, _, predicted), group)| {
            self.ask_one_for_all(group, predicted)
        });
        tokio::join!(self.ask_each(alone), shared);
    }

    async fn ask_one_for_all(&self, mut group: Vec<Question>, predicted: bool) {
        // Always the same one, so that the same input gives the same report.
        let Some(least) = (0..group.len()).min_by_key(|index| &group[*index].permission) else {
            return;
        };
        let asked = group.swap_remove(least);
        let review = reviews::access(self.client, &asked).await;
        if matches!(&review, Read::Found(review) if review.allowed != predicted || review.denied) {
            self.ask_each(group).await;
        } else {
            let shared = review.clone().and_then(|review| {
                Read::Found(Review {
                    reason: None,
                    ..review
                })
            });
            for question in group {
                self.facts.learn_review(question, shared.clone());
            }
        }
        self.facts.learn_review(asked, review);
    }
}
