//! What a recording asks of RBAC, and what it cannot show.

use std::sync::Arc;

use anyhow::Result;

use super::effect::Prior;
use super::recorder::Recording;
use super::writes::{LoggedWrite, RoleState};
use crate::derive::server::{self, Demand, Write};
use crate::derive::world::World;
use crate::model::Requirement::{Allowed, Any, ForSomeName, Unverifiable};
use crate::model::{
    Cause, Code, Finding, Key, Location, Need, Permission, Plan, RBAC_GROUP, Read, Scenario,
    Severity, Who, some_of,
};

const REQUESTED: &str = "the audit log has these requests";
const LOG_READS: &str = "record again, with an audit policy that has no rule of level None for this identity, and ends \
                         in {level: Metadata}";
const FULL_RIGHTS: &str = "record again, with the identity bound to cluster-admin; if it already was, admission refused \
                           the request, and the event's responseStatus says why";

impl Recording {
    /// Makes each request a need. The log's identity is the one asked about, unless `is_for_the_caller`.
    pub(in crate::derive) fn derive(
        &self,
        is_for_the_caller: bool,
        world: &World<'_>,
        plan: &mut Plan,
    ) -> Result<()> {
        let username = &self.identity.username;
        let who = if is_for_the_caller || world.facts.identity.username == *username {
            Who::Own
        } else {
            Who::User(username.clone())
        };
        let checked = world.facts.identity_of(&who);
        let groups = self.identity.groups.iter();
        let lost: Vec<_> = groups
            .filter(|group| !checked.groups.contains(group))
            .collect();
        if checked.username == *username && !lost.is_empty() {
            plan.notes.insert(format!(
                "in the audit log {username} also has the groups {}; give them with --as and --as-group",
                some_of(lost, 5)
            ));
        }
        let needs = self.needs(&who, world, plan)?;
        plan.scenarios.push(Scenario {
            needs,
            ..Scenario::default()
        });
        plan.findings.extend(self.blind_spots(&who, |_| false));
        Ok(())
    }

    pub(super) fn needs(&self, who: &Who, world: &World<'_>, plan: &mut Plan) -> Result<Vec<Need>> {
        let need = |requirement, cause| Need {
            requirement,
            cause: Arc::new(cause),
            moment: 0,
        };
        let mut needs = Vec::new();
        for asked in self.requests.iter() {
            plan.reserve(1)?;
            let mut requirement = Allowed(asked.permission);
            if asked.name_varies {
                requirement = ForSomeName(Box::new(requirement));
            }
            needs.push(need(requirement, cause(REQUESTED, asked.location, who)));
        }
        for write in &self.writes.all {
            for demand in demands(write, world, plan)? {
                let cause = Cause {
                    object: Some(write.target.object.label()),
                    hint: demand.hint,
                    ..cause(&demand.reason, &write.location, who)
                };
                needs.push(need(demand.requirement, cause));
            }
        }
        if self.has_checks {
            plan.notes.insert(
                "the requests of rbac-preflight itself in the audit log were left out".into(),
            );
        }
        Ok(needs)
    }

    /// The reasons why the identity may have needed more than the log shows.
    pub(super) fn blind_spots(
        &self,
        who: &Who,
        survives_losing: impl Fn(&Permission) -> bool,
    ) -> Vec<Finding> {
        let username = &self.identity.username;
        let incomplete = |message: String, hint: &str| {
            Finding::unknown(Code::AuditLogIncomplete, message).with_hint(hint)
        };
        let mut findings = Vec::new();
        if !self.requests.has_reads() {
            let message = format!(
                "the audit log has no get or list of {username}, so its policy may leave reads out"
            );
            let cause = Cause {
                who: who.clone(),
                ..Cause::default()
            };
            findings.push(incomplete(message, LOG_READS).because(Arc::new(cause)));
        }
        for (key, (resource, location)) in &self.writes.hidden {
            let why = if key.group == RBAC_GROUP {
                "writing it takes holding every rule that it grants"
            } else {
                "the server asks for more than the verb when some of its fields are set"
            };
            let message =
                format!("the audit log does not show what was written to {key}, and {why}");
            let cause = Cause {
                object: Some(format!("{}/{}", key.kind, key.name).into()),
                ..cause("", location, who)
            };
            findings.push(
                incomplete(message, &log_bodies(&key.group, resource)).because(Arc::new(cause)),
            );
        }
        for ((permission, _), refusal) in &self.refusals {
            if survives_losing(permission) {
                continue;
            }
            let (severity, outcome) = if refusal.was_survived {
                (
                    Severity::Warning,
                    "the identity went on, but may have left requests out",
                )
            } else {
                (
                    Severity::Unknown,
                    "the identity got no further, so the log lacks what would have followed",
                )
            };
            let message = format!("the request to {permission} got a 403; {outcome}");
            let finding =
                Finding::new(severity, Code::AuditLogIncomplete, message).with_hint(FULL_RIGHTS);
            findings.push(finding.because(Arc::new(cause("", &refusal.location, who))));
        }
        findings
    }
}

fn cause(reason: &str, location: &Location, who: &Who) -> Cause {
    Cause {
        manifest: Some(location.clone()),
        who: who.clone(),
        ..Cause::new(reason)
    }
}

/// The cure for a log that does not show the objects of this resource.
fn log_bodies(group: &str, resource: &str) -> String {
    // Roles and bindings explain each other.
    let resources = if group == RBAC_GROUP {
        format!("{{group: {group}}}")
    } else {
        format!("{{group: {group}, resources: [{resource}]}}")
    };
    format!(
        "record again, with this rule first in the audit policy: {{level: RequestResponse, resources: [{resources}]}}"
    )
}

fn demands(logged: &LoggedWrite, world: &World<'_>, plan: &mut Plan) -> Result<Vec<Demand>> {
    let target = &logged.target;
    let (over, is_certain) = match &logged.prior {
        Prior::Absent | Prior::Unseen => (None, true),
        Prior::Shown(before) => (Some(&**before), true),
        Prior::Partly(before) => (Some(&**before), false),
        Prior::MaybeAlike => (None, false),
    };
    let write = Write {
        target,
        by_name: logged.verb != "create",
        over,
        alters: true,
    };
    let demands = match target.object.binding() {
        Some(binding) => {
            let role = binding.role(&target.key.scope);
            demands_of_binding(write, &role, &logged.role, world, plan)?
        }
        None => server::demands(write, world, plan)?,
    };
    if is_certain {
        return Ok(demands);
    }
    let cure = log_bodies(&target.key.group, &target.api.resource);
    let doubted = |mut demand: Demand| {
        let reason = &demand.reason;
        demand.reason =
            format!("{reason}, and the audit log does not show what this write changed ({cure})")
                .into();
        demand.perhaps()
    };
    Ok(demands.into_iter().map(doubted).collect())
}

fn demands_of_binding(
    write: Write<'_>,
    role: &Key,
    state: &RoleState,
    world: &World<'_>,
    plan: &mut Plan,
) -> Result<Vec<Demand>> {
    const GIVE_THE_ROLE: &str =
        "give the role to --pending, or list it under objects in a run.yaml";
    let mut then = world.clone();
    let doubt = match state {
        RoleState::Known(object) => {
            then.write(role, Some(object));
            None
        }
        RoleState::OnlyRead(object) if !matches!(world.find(role), Read::Found(_)) => {
            then.write(role, Some(object));
            None
        }
        RoleState::Absent => {
            then.write(role, None);
            None
        }
        // The cluster may hold the role as the run left it, so only a given one counts.
        RoleState::Unseen if world.written(role).is_none() => {
            then.write(role, None);
            let cure = log_bodies(RBAC_GROUP, "");
            Some(format!(
                "the run changes {role}, and the audit log does not show its rules when it was bound; {cure}; or, as \
                 it was then, {GIVE_THE_ROLE}"
            ))
        }
        // That the role is not there now does not show that it was not there then.
        RoleState::NotInLog if matches!(world.find(role), Read::Absent) => Some(format!(
            "the rules of {role} are neither in the audit log nor in the cluster; {GIVE_THE_ROLE}"
        )),
        RoleState::Unseen | RoleState::NotInLog | RoleState::OnlyRead(_) => None,
    };
    let mut demands = server::demands(write, &then, plan)?;
    if let Some(unknown) = doubt {
        for demand in &mut demands {
            let options = vec![
                Unverifiable(unknown.as_str().into()),
                demand.requirement.clone(),
            ];
            demand.requirement = Any { options, grant: 1 };
            demand.reason =
                format!("binding to {role} takes holding its rules, or bind on its name").into();
            demand.hint = None;
        }
    }
    Ok(demands)
}
