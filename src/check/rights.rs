//! Whether an identity has one permission at one moment: the server's answer, corrected for RBAC that changes by then.

use std::rc::Rc;

use super::judge::Doubt;
use super::timeline::{Survival, Timeline, View};
use crate::facts::Facts;
use crate::model::{Access, Key, Permission, RBAC_GROUP, Read, Reader, Text};
use crate::rbac::binding::{self, binding_kind};
use crate::rbac::rules::{Test, any_covers, count_covering, covers, covers_some_name};
use crate::rbac::stock;

#[derive(Clone)]
pub enum Answer {
    Yes,
    No(Doubt),
    Pending,
}

impl Answer {
    pub const REFUSED: Self = Self::No(Doubt::Refused(None));

    fn unverified(why: impl Into<Text>) -> Self {
        Self::No(Doubt::Unverified(why.into()))
    }

    fn from_bool(is_held: bool) -> Self {
        if is_held { Self::Yes } else { Self::REFUSED }
    }
}

/// Goes on with a review's result, or else answers with why there is none.
fn given<T>(review: Read<T>, next: impl FnOnce(T) -> Answer) -> Answer {
    match review {
        Read::Found(found) => next(found),
        Read::Failed(cause) => Answer::No(Doubt::Failed(cause)),
        Read::Absent | Read::Forbidden | Read::Pending => Answer::Pending,
    }
}

pub struct Rights<'a> {
    facts: &'a Facts,
    timeline: Timeline<'a>,
    /// The answers only feed a note, so the rules may stand in for reviews.
    is_advisory: bool,
}

impl<'a> Rights<'a> {
    pub fn new(facts: &'a Facts, timeline: Timeline<'a>, is_advisory: bool) -> Self {
        Self {
            facts,
            timeline,
            is_advisory,
        }
    }

    pub fn answer(
        &self,
        user: &Text,
        permission: &Permission,
        test: Test,
        moment: usize,
    ) -> Answer {
        let is_superuser = user.is_empty() && self.facts.identity.is_superuser();
        let live = match test {
            _ if is_superuser && (test == Test::Escalation || self.is_advisory) => {
                return Answer::Yes;
            }
            Test::Authorizer => self.allowed(user, permission),
            Test::Escalation => self.held(user, permission),
        };
        match self.timeline.epoch(user, moment) {
            Some(epoch) if !is_superuser => self.after_changes(live, user, permission, test, epoch),
            _ => live,
        }
    }

    fn allowed(&self, user: &Text, permission: &Permission) -> Answer {
        if self.is_advisory
            && self
                .facts
                .rules(user, "")
                .found()
                .is_some_and(|rules| rules.complete)
        {
            return self.held(user, permission);
        }
        given(self.facts.review(user, permission), |review| {
            match review.denied {
                true => Answer::No(Doubt::Refused(Some(
                    "an authorizer denies this, so more RBAC may not help".into(),
                ))),
                false => Answer::from_bool(review.allowed),
            }
        })
    }

    fn held(&self, user: &Text, permission: &Permission) -> Answer {
        let within = |namespace: &str| {
            given(self.facts.rules(user, namespace), |it| {
                Answer::from_bool(any_covers(&it.rules, permission, Test::Escalation))
            })
        };
        match within("") {
            Answer::No(_) if !permission.namespace.is_empty() => within(&permission.namespace),
            answer => answer,
        }
    }

    fn after_changes(
        &self,
        live: Answer,
        user: &Text,
        permission: &Permission,
        test: Test,
        epoch: usize,
    ) -> Answer {
        let (mut before, mut after, mut views) = (0, 0, Vec::new());
        let namespace = Some(&permission.namespace)
            .filter(|it| !it.is_empty() && (permission.url.is_empty() || test == Test::Escalation));
        for scope in std::iter::once(&Text::default()).chain(namespace) {
            let view = self.timeline.view(user, epoch, scope);
            before += count_covering(&view.before, permission, test);
            after += count_covering(&view.after, permission, test);
            views.push(view);
            if after > 0 {
                break;
            }
        }
        match live {
            _ if views.iter().any(|view| view.is_pending) => Answer::Pending,
            Answer::No(Doubt::Refused(None)) if after > 0 && before == 0 => Answer::Yes,
            Answer::No(Doubt::Refused(Some(_))) if after > 0 && before == 0 => Answer::unverified(
                "the new RBAC grants it, but another authorizer denies it and may be asked first",
            ),
            Answer::No(Doubt::Refused(None)) if after == 0 => views
                .iter()
                .find_map(|view| view.may_gain(permission))
                .map_or(Answer::REFUSED, Answer::unverified),
            Answer::Yes
                if after == 0 && (before > 0 || views.iter().any(|view| view.is_partial)) =>
            {
                self.outlives_changes(user, permission, test, epoch, before, &views)
            }
            live => live,
        }
    }

    /// The server allows it now, and nothing that is known allows it afterwards. The rules review lists each rule
    /// once for each binding, so its count tells whether some grant that was not seen remains.
    fn outlives_changes(
        &self,
        user: &Text,
        permission: &Permission,
        test: Test,
        epoch: usize,
        before: usize,
        views: &[Rc<View>],
    ) -> Answer {
        given(self.facts.rules(user, &permission.namespace), |live| {
            let grants = count_covering(&live.rules, permission, test);
            let lost = match live.complete || test == Test::Escalation {
                true => Answer::No(Doubt::Refused(Some(
                    "it is allowed now, but the RBAC that allows it is replaced or deleted first"
                        .into(),
                ))),
                false => Answer::unverified(
                    "the RBAC that allows it is replaced or deleted first, and a webhook may or may not allow it",
                ),
            };
            if grants > 0 && grants <= before {
                return lost;
            } else if grants == 0 || !views.iter().any(|view| view.is_partial) {
                return Answer::Yes;
            }
            // The review lists rules word for word, so one that no changed object has comes from elsewhere.
            if let Some(at_risk) = &*self.timeline.rules_at_risk(user, epoch)
                && live
                    .rules
                    .iter()
                    .any(|rule| covers(rule, permission, test) && !at_risk.contains(rule))
            {
                return Answer::Yes;
            }
            given(self.facts.reason(user, permission), |reason| {
                let unseen = Answer::unverified(
                    "it is allowed now, but the RBAC that may replace that grant could not be read",
                );
                match binding::grantor(&reason).map(|(binding, role)| {
                    self.timeline
                        .survival(user, epoch, &binding, &role, permission)
                }) {
                    Some(Survival::Kept) => Answer::Yes,
                    Some(Survival::Lost) if grants == 1 => lost,
                    Some(Survival::Pending) => Answer::Pending,
                    None if test == Test::Authorizer => Answer::Yes,
                    _ => unseen,
                }
            })
        })
    }

    pub fn holds_for_some_name(&self, user: &Text, permission: &Permission) -> bool {
        let live = self.facts.rules(user, &permission.namespace).found();
        live.is_none_or(|live| {
            live.rules
                .iter()
                .any(|rule| covers_some_name(rule, permission))
        })
    }

    /// A namespace admin may not read the role `admin`, but holds all of it and of `edit` and `view`.
    pub fn is_bound_to(&self, user: &Text, role: &Key, namespace: &Text) -> Answer {
        let identity = self.facts.identity_of(user);
        let mut bound: Vec<Read<Key>> = Vec::new();
        for scope in [namespace.as_str(), ""] {
            let bindings =
                self.facts
                    .list(RBAC_GROUP, binding_kind(scope), scope, Reader::Identity);
            bound.push(bindings.and_then(|bindings| {
                let own = bindings
                    .iter()
                    .filter_map(|it| it.binding())
                    .filter(|it| binding::names(it, scope, &identity));
                own.map(|it| it.role(scope))
                    .find(|own| stock::includes(own, role))
                    .into()
            }));
        }
        // Without a list, a review's reason names one binding.
        for probe in [
            Access::new("create", RBAC_GROUP, "rolebindings"),
            Access::new("list", "", "replicationcontrollers"),
        ] {
            let reason = self.facts.reason(user, &probe.within(namespace));
            bound.push(
                reason.and_then(|reason| binding::grantor(&reason).map(|(_, own)| own).into()),
            );
        }
        if bound
            .iter()
            .any(|own| matches!(own, Read::Found(own) if stock::includes(own, role)))
        {
            Answer::Yes
        } else if bound.iter().any(|own| matches!(own, Read::Pending)) {
            Answer::Pending
        } else {
            Answer::REFUSED
        }
    }
}
