//! The steps of a run that write or delete one object.

use std::sync::Arc;

use anyhow::Result;

use super::knowledge::Cluster;
use super::run::Run;
use crate::derive::server::{self, Demand, Write};
use crate::derive::world::Placed;
use crate::model::Requirement::{self, Allowed, Either};
use crate::model::{AbsentNamespace, Code, Finding, Object, Read, Step};

/// The server's admission refuses to delete these.
const IMMORTAL_NAMESPACES: [&str; 3] = ["default", "kube-public", "kube-system"];

/// What is in an object's place before it is written.
#[derive(Clone)]
pub enum Prior {
    Absent,
    Present(Arc<Object>),
    /// It is there, and taken to differ.
    Changed,
    /// It could not be read: absent or changed.
    Unseen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Server-side apply, whether the object is new, changed or the same.
    Apply,
    /// A POST of what is new, and a PATCH of what differs.
    Patch,
    /// A POST of what is new, and a PUT of anything else.
    Replace,
}

/// How a manifest differs from the object in its place, as the installer sees it.
#[derive(Clone, Copy)]
pub struct Difference {
    pub patch: Patch,
    /// A stored role or binding changes, which brings the escalation test.
    pub alters_rbac: bool,
}

/// Whether a patch that the client works out has anything in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patch {
    Empty,
    Sent,
    Unknown,
}

impl Patch {
    pub fn sent_if(differs: bool) -> Self {
        if differs { Self::Sent } else { Self::Empty }
    }
}

impl Difference {
    pub const ASSUMED: Self = Self {
        patch: Patch::Sent,
        alters_rbac: true,
    };
}

impl Run<'_> {
    /// One that may not be read is taken as absent, unless an earlier command `may_have_made` it.
    pub fn prior(&self, target: &Placed, may_have_made: bool) -> Prior {
        if target.key.name.is_empty() {
            return Prior::Absent;
        }
        match self.world.written(&target.key) {
            Some(Some(_)) if self.knowledge.is_after_install() => return Prior::Changed,
            Some(Some(written)) => return Prior::Present(written.clone()),
            Some(None) => return Prior::Absent,
            None => {}
        }
        match self.knowledge.original(&self.world, self.action, target) {
            Read::Found(live) => Prior::Present(live),
            Read::Failed(_) => Prior::Unseen,
            Read::Forbidden if self.knowledge.is_sure_of_crd(&self.world, &target.object) => {
                Prior::Changed
            }
            Read::Forbidden | Read::Pending if may_have_made => Prior::Unseen,
            Read::Absent | Read::Forbidden | Read::Pending => Prior::Absent,
        }
    }

    /// As `put`, but nothing is stored. The server asks the same of it.
    pub fn dry_run(
        &mut self,
        target: &Placed,
        prior: &Prior,
        method: Method,
        reason: &str,
        compare: impl FnOnce(&Object) -> Difference,
    ) -> Result<()> {
        self.plan.reserve(2)?;
        if let Some(namespace) = target.key.scope.namespace() {
            self.require_namespace(namespace, Some(&target.object), "create it first");
        }
        let demands = match prior {
            Prior::Absent => self.create(target, method, reason)?,
            Prior::Present(live) => {
                self.refuse_new_role_ref(target, live);
                self.update(target, live, method, compare(live), reason)?
            }
            Prior::Changed => {
                self.update(target, &target.object, method, Difference::ASSUMED, reason)?
            }
            Prior::Unseen => {
                let mut update =
                    self.update(target, &target.object, method, Difference::ASSUMED, reason)?;
                update.extend(server::demands_over_the_unread(target));
                either(self.create(target, method, reason)?, update)
            }
        };
        for demand in demands {
            self.need(demand, Some(&target.object));
        }
        Ok(())
    }

    /// Creates the object, or brings the one in its place up to date. `compare` is given that one, if it is known.
    pub fn put(
        &mut self,
        target: &Placed,
        prior: &Prior,
        method: Method,
        reason: &str,
        compare: impl FnOnce(&Object) -> Difference,
    ) -> Result<()> {
        let mut is_sent = true;
        self.dry_run(target, prior, method, reason, |live| {
            let difference = compare(live);
            is_sent = method != Method::Patch || difference.patch == Patch::Sent;
            difference
        })?;
        if target.object.is("", "Namespace") && matches!(prior, Prior::Absent) {
            self.plan
                .absent_namespaces
                .entry(target.key.name.clone())
                .or_insert(AbsentNamespace::GrantClusterWide);
        }
        let was = match prior {
            Prior::Absent => Read::Absent,
            Prior::Present(live) => Read::Found(live.clone()),
            Prior::Changed | Prior::Unseen => {
                self.knowledge.original(&self.world, self.action, target)
            }
        };
        self.journal_write(target, prior, is_sent);
        self.record(&target.key, Some(&target.object), was);
        Ok(())
    }

    /// A POST that is sent if someone deletes the object. What exists stays as it is.
    pub fn may_create_again(&mut self, target: &Placed, reason: &str) -> Result<()> {
        for demand in self.create(target, Method::Patch, reason)? {
            self.need(demand, Some(&target.object));
        }
        Ok(())
    }

    /// A write that is sent if the object comes to differ. What exists stays as it is.
    pub fn may_change(&mut self, target: &Placed, method: Method, reason: &str) -> Result<()> {
        for demand in self.update(target, &target.object, method, Difference::ASSUMED, reason)? {
            self.need(demand, Some(&target.object));
        }
        Ok(())
    }

    /// Notes that the object is gone. Its manifest stands for what it was, if it was there when the check began.
    pub fn forget(&mut self, target: &Placed, was_there: bool) {
        let was = if was_there && !self.knowledge.is_after_install() {
            Read::Found(target.object.clone())
        } else {
            Read::Absent
        };
        self.journal_delete(target);
        self.record(&target.key, None, was);
    }

    /// No grant cures this, so it has no bearing on what an installer needs on any cluster.
    pub(super) fn refuse_undeletable(&mut self, target: &Placed) {
        let is_immortal = target.object.is("", "Namespace")
            && IMMORTAL_NAMESPACES.contains(&target.key.name.as_str());
        if (is_immortal || target.api.lacks_delete) && self.knowledge.cluster != Cluster::Any {
            let message = format!("the server lets nobody delete {}", target.key);
            self.fault(Finding::error(Code::InvalidObject, message).about(&target.object));
        }
    }

    pub fn refuse_nameless(&mut self, target: &Placed) {
        let message = format!(
            "{} needs a name for {}, which has only a generateName",
            self.tool.name(),
            target.object.label()
        );
        self.fault(Finding::error(Code::InvalidObject, message).about(&target.object));
    }

    fn create(&mut self, target: &Placed, method: Method, reason: &str) -> Result<Vec<Demand>> {
        let by_name = method == Method::Apply;
        if by_name && target.key.name.is_empty() {
            self.refuse_nameless(target);
        }
        let requests = if by_name {
            vec![target.by_name("patch"), target.by_name("create")]
        } else {
            vec![target.by_kind("create")]
        };
        let write = Write {
            target,
            by_name,
            over: None,
            alters: true,
        };
        self.with_server_demands(Requirement::all_allowed(requests), write, reason)
    }

    fn update(
        &mut self,
        target: &Placed,
        over: &Object,
        method: Method,
        difference: Difference,
        reason: &str,
    ) -> Result<Vec<Demand>> {
        let (verb, patch) = match method {
            Method::Apply => ("patch", Patch::Sent),
            Method::Patch => ("patch", difference.patch),
            Method::Replace => ("update", Patch::Sent),
        };
        if patch == Patch::Empty {
            return Ok(Vec::new());
        }
        let write = Write {
            target,
            by_name: true,
            over: Some(over),
            alters: difference.alters_rbac,
        };
        let demands = self.with_server_demands(Allowed(target.by_name(verb)), write, reason)?;
        Ok(if patch == Patch::Unknown {
            either(demands, Vec::new())
        } else {
            demands
        })
    }

    fn with_server_demands(
        &mut self,
        request: Requirement,
        write: Write<'_>,
        reason: &str,
    ) -> Result<Vec<Demand>> {
        let step = Step::OnObject(write.target.key.scope.clone());
        let mut demands = vec![Demand::new(request, reason).in_step(step)];
        demands.extend(server::demands(write, &self.world, self.plan)?);
        Ok(demands)
    }

    fn refuse_new_role_ref(&mut self, target: &Placed, live: &Object) {
        let (Some(new), Some(old)) = (target.object.binding(), live.binding()) else {
            return;
        };
        let (new, old) = (new.role(&target.key.scope), old.role(&target.key.scope));
        if new != old {
            let message = format!(
                "the roleRef of {} cannot change from {old} to {new}",
                target.key
            );
            let finding = Finding::error(Code::RoleRefChanged, message)
                .with_hint("delete the binding first, or rename it");
            self.fault(finding.about(&target.object));
        }
    }
}

/// Pairs what each of two possible writes demands, reason by reason.
fn either(first: Vec<Demand>, mut second: Vec<Demand>) -> Vec<Demand> {
    let or = |demand: Demand, other: Requirement| Demand {
        requirement: Either(vec![demand.requirement, other]),
        ..demand
    };
    let mut paired = Vec::new();
    for demand in first {
        let other = match second
            .iter()
            .position(|other| other.reason == demand.reason)
        {
            Some(index) => second.remove(index).requirement,
            None => Requirement::NOTHING,
        };
        paired.push(or(demand, other));
    }
    paired.extend(
        second
            .into_iter()
            .map(|demand| or(demand, Requirement::NOTHING)),
    );
    paired
}
