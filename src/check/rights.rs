//! Whether an identity has one permission at one moment.
//!
//! The server's answer comes first: an access review for a request, a rules review for the escalation test. If no
//! change up to that moment can touch the identity, that is the answer. Otherwise it is corrected by how many rules
//! cover the permission in the timeline's views, `before` and `after` the changes:
//!
//! | The server | `before` | `after` | The answer |
//! |---|---|---|---|
//! | refuses | 0 | some | Yes: the changes grant it. Unverified if another authorizer denies it outright |
//! | refuses | some | some | Refused: RBAC allows it already, so something else is refusing |
//! | refuses | any | 0 | Refused. Unverified if a newly bound role could not be read |
//! | allows | any | some | Yes |
//! | allows | 0, all read | 0 | Yes: it does not come from RBAC, so no change takes it away |
//! | allows | otherwise | 0 | Yes only if some grant is shown to outlive the changes |
//!
//! The invariant: the answer is `Yes` only if the server allows the permission by a grant that lasts, or RBAC that was
//! read grants it. Whatever could not be read can make an answer unverified, and never `Yes`.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::answer::{Answer, Unmet};
use super::history::{Epoch, History};
use super::survival::{self, Survival};
use super::timeline::{Timeline, View};
use crate::facts::Facts;
use crate::model::{Permission, Read, Rule, Scope, Who};
use crate::rbac::binding;
use crate::rbac::rules::Test;

pub(super) const NOT_VISIBLE: &str =
    "its ServiceAccount may not be impersonated, and the live roles and bindings may not be read";

/// What the answers are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The verdict on an identity that the user has named. Only the server's reviews will do.
    Verdict,
    /// The verdict on a workload. If its account may not be impersonated, the RBAC that can be read answers.
    Workload,
    /// A note or an inferred warning. As for a workload, and a complete rules review stands in for access reviews.
    Hint,
}

/// One permission of one user at one epoch.
#[derive(Clone, Copy)]
struct Asked<'a> {
    who: &'a Who,
    permission: &'a Permission,
    test: Test,
    epoch: Epoch,
}

type AtRisk = Rc<Option<HashSet<Rule>>>;

pub struct Rights<'a> {
    pub(super) facts: &'a Facts,
    pub(super) timeline: Timeline<'a>,
    purpose: Purpose,
    at_risk: RefCell<HashMap<(Who, Epoch), AtRisk>>,
}

/// Goes on with a review's result, or else answers with why there is none.
pub(super) fn given<T>(review: Read<T>, who: &Who, next: impl FnOnce(T) -> Answer) -> Answer {
    match review {
        Read::Found(found) => next(found),
        Read::Failed(cause) => Answer::No(Unmet::Failed(cause)),
        Read::Absent | Read::Forbidden => Answer::No(Unmet::Failed(match who {
            Who::Own => "the API server refuses the review".into(),
            Who::User(name) => {
                format!("the caller cannot impersonate {name} (403 Forbidden)").into()
            }
        })),
        Read::Pending => Answer::Pending,
    }
}

impl<'a> Rights<'a> {
    pub fn new(history: History<'a>, purpose: Purpose) -> Self {
        Self {
            facts: history.facts,
            timeline: Timeline::new(history),
            purpose,
            at_risk: RefCell::default(),
        }
    }

    pub fn answer(&self, who: &Who, permission: &Permission, test: Test, moment: usize) -> Answer {
        if self.facts.is_superuser(who) {
            // RBAC is nothing to a superuser, but a gateway or a webhook in front of it may still refuse a request.
            let needs_review = test == Test::Authorizer && self.purpose != Purpose::Hint;
            return if needs_review {
                self.allowed(who, permission)
            } else {
                Answer::Yes
            };
        }
        if self.purpose != Purpose::Verdict {
            // One refused request tells that the account may not be impersonated, and saves hundreds more.
            match self.facts.rules(who, &Scope::Cluster) {
                Read::Pending => return Answer::Pending,
                Read::Forbidden => return self.by_reading(who, permission, moment),
                Read::Found(_) | Read::Absent | Read::Failed(_) => {}
            }
        }
        let live = match test {
            Test::Authorizer => self.allowed(who, permission),
            Test::Escalation => self.held(who, permission, test),
        };
        match self.timeline.epoch(who, moment) {
            Some(epoch) => self.after_changes(
                live,
                Asked {
                    who,
                    permission,
                    test,
                    epoch,
                },
            ),
            None => live,
        }
    }

    fn allowed(&self, who: &Who, permission: &Permission) -> Answer {
        if self.purpose == Purpose::Hint && self.facts.is_all_rbac(who) {
            return self.held(who, permission, Test::Authorizer);
        }
        given(self.facts.review(who, permission), who, |review| {
            if review.denied {
                Answer::refused("an authorizer denies this, so more RBAC may not help")
            } else {
                Answer::from_bool(review.allowed)
            }
        })
    }

    /// The cluster-wide rules are asked first, since they may spare a review in each of thousands of namespaces.
    fn held(&self, who: &Who, permission: &Permission, test: Test) -> Answer {
        let within = |scope: &Scope| {
            given(self.facts.rules(who, scope), who, |review| {
                Answer::from_bool(review.rules.covers(permission, test))
            })
        };
        match within(&Scope::Cluster) {
            Answer::No(_) => within(&permission.scope),
            Answer::Pending => {
                self.facts.ask_rules_ahead(who, &permission.scope);
                Answer::Pending
            }
            answer => answer,
        }
    }

    /// The views that bear on the permission, up to the first that grants it afterwards.
    fn views(
        &self,
        Asked {
            who,
            permission,
            test,
            epoch,
        }: Asked<'_>,
    ) -> Vec<Rc<View>> {
        // A request for a URL has no namespace, though a RoleBinding's URLs do count in the escalation test.
        let is_url_request = !permission.url.is_empty() && test == Test::Authorizer;
        let scope = if is_url_request {
            &Scope::Cluster
        } else {
            &permission.scope
        };
        let mut views = Vec::new();
        for scope in scope.and_above() {
            let view = self.timeline.view(who, epoch, scope);
            let grants_it = view.after.covers(permission, test);
            views.push(view);
            if grants_it {
                break;
            }
        }
        views
    }

    /// The answer from roles and bindings alone.
    fn by_reading(&self, who: &Who, permission: &Permission, moment: usize) -> Answer {
        let (test, epoch) = (Test::Authorizer, self.timeline.history.epoch(moment));
        let views = self.views(Asked {
            who,
            permission,
            test,
            epoch,
        });
        if views.iter().any(|view| view.missing.is_pending) {
            Answer::Pending
        } else if views.iter().any(|view| view.after.covers(permission, test)) {
            Answer::Yes
        } else if views.iter().any(|view| view.missing.is_partial) {
            Answer::unverified(NOT_VISIBLE)
        } else {
            Answer::REFUSED
        }
    }

    /// The table at the top of this file.
    fn after_changes(&self, live: Answer, asked: Asked<'_>) -> Answer {
        let Asked {
            permission, test, ..
        } = asked;
        let views = self.views(asked);
        if views.iter().any(|view| view.missing.is_pending) {
            return Answer::Pending;
        }
        let is_granted_before = views
            .iter()
            .any(|view| view.before.covers(permission, test));
        let is_granted_after = views.iter().any(|view| view.after.covers(permission, test));
        let is_gained = is_granted_after && !is_granted_before;
        let is_partial = views.iter().any(|view| view.missing.is_partial);
        match live {
            Answer::No(Unmet::Refused(None)) if is_gained => Answer::Yes,
            Answer::No(Unmet::Refused(Some(_))) if is_gained => Answer::unverified(
                "the new RBAC grants it, but another authorizer denies it and may be asked first",
            ),
            Answer::No(Unmet::Refused(None)) if !is_granted_after => views
                .iter()
                .find_map(|view| view.may_gain(permission))
                .map_or(Answer::REFUSED, Answer::unverified),
            Answer::Yes if !is_granted_after && (is_granted_before || is_partial) => {
                let before = views
                    .iter()
                    .flat_map(|view| view.before.covering(permission, test));
                self.outlives_changes(asked, before.count(), is_partial)
            }
            live => live,
        }
    }

    /// The server allows it now, and nothing that is known allows it afterwards. Three things can still show a grant
    /// that lasts: more covering rules in the rules review than were seen, a covering rule that no changed object has,
    /// and the binding that the access review names.
    fn outlives_changes(&self, asked: Asked<'_>, before: usize, is_partial: bool) -> Answer {
        let Asked {
            who,
            permission,
            test,
            epoch,
        } = asked;
        given(self.facts.rules(who, &permission.scope), who, |live| {
            let lost = if live.complete || test == Test::Escalation {
                Answer::refused(
                    "it is allowed now, but the RBAC that allows it is replaced or deleted first",
                )
            } else {
                Answer::unverified(
                    "the RBAC that allows it is replaced or deleted first, and a webhook may or may not allow it",
                )
            };
            let grants = live.rules.covering(permission, test).count();
            if (1..=before).contains(&grants) {
                return lost;
            }
            if grants == 0 || !is_partial {
                return Answer::Yes;
            }
            // The review lists rules word for word, so one that no changed object has comes from elsewhere.
            if let Some(at_risk) = &*self.rules_at_risk(who, epoch)
                && live
                    .rules
                    .covering(permission, test)
                    .any(|rule| !at_risk.contains(rule))
            {
                return Answer::Yes;
            }
            given(self.facts.reason(who, permission), who, |reason| {
                let history = &self.timeline.history;
                let grantor = binding::grantor(&reason);
                match grantor
                    .map(|grantor| survival::of_grant(history, who, epoch, &grantor, permission))
                {
                    Some(Survival::Kept) => Answer::Yes,
                    Some(Survival::Lost) if grants == 1 => lost,
                    Some(Survival::Pending) => Answer::Pending,
                    // Another authorizer than RBAC allows it.
                    None if test == Test::Authorizer => Answer::Yes,
                    _ => Answer::unverified(
                        "it is allowed now, but the RBAC that may replace that grant could not be read",
                    ),
                }
            })
        })
    }

    fn rules_at_risk(&self, who: &Who, epoch: Epoch) -> AtRisk {
        let mut known = self.at_risk.borrow_mut();
        let entry = known.entry((who.clone(), epoch));
        entry
            .or_insert_with(|| Rc::new(survival::rules_at_risk(&self.timeline, who, epoch)))
            .clone()
    }

    /// Whether some change between the two moments can alter the user's rights.
    pub fn changes_between(&self, who: &Who, earlier: usize, later: usize) -> bool {
        !self.facts.is_superuser(who)
            && self.timeline.epoch(who, earlier) != self.timeline.epoch(who, later)
    }
}
