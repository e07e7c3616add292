//! The grant that lasts: all that a release needs for its whole life, held or not.

mod names;
mod register;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use names::{Owner, Place};
pub use register::ANNOTATION;

use super::Fix;
use super::scenario::Judged;
use crate::derive::life::Life;
use crate::facts::Facts;
use crate::model::{Cause, Code, Finding, Key, Permission, Plan, Rule, Scope, Text, Who};
use crate::rbac::given::{Given, Rbac};
use crate::rbac::rules::{self, Test};

/// The findings that mean that needs are missing from a plan.
const LOSING_NEEDS: [Code; 6] = [
    Code::ApiNotServed,
    Code::ApiUnavailable,
    Code::VersionInGroup,
    Code::ReadFailed,
    Code::RenderFailed,
    Code::AuditLogIncomplete,
];

/// By whose they are, and by API group and resource: each permission, and what needs it.
type Users = HashMap<(Who, Text, Text), BTreeMap<Permission, BTreeSet<Text>>>;

pub struct Lasting {
    pub owner: Owner,
    pub fix: Fix,
    /// What it does not cover.
    pub omissions: BTreeSet<String>,
    /// The role that lists the others, and that list. There is none if the grant is one Role in its own namespace.
    pub register: Option<(Place, String)>,
    /// The roles of the applied grant that this one has no rule for.
    pub retired: BTreeSet<Place>,
    users: Users,
}

/// The permissions of some plans, with no rights taken for granted.
pub struct Gathering<'a> {
    life: &'a Life,
    facts: &'a Facts,
    users: Users,
    omissions: BTreeSet<String>,
}

impl<'a> Gathering<'a> {
    pub fn new(life: &'a Life, facts: &'a Facts) -> Self {
        Self {
            life,
            facts,
            users: Users::new(),
            omissions: life.omissions.clone(),
        }
    }

    /// Leaves out what `shipped`, the release's own RBAC, gives to another account than the installer's.
    pub fn add(&mut self, plan: &Plan, shipped: &Rbac) {
        let mut given: HashMap<&Who, Option<Given>> = HashMap::new();
        for scenario in plan
            .scenarios
            .iter()
            .filter(|scenario| scenario.foresees.is_none())
        {
            for shortfall in Judged::with_no_rights(scenario).shortfalls {
                let cause = &shortfall.need.cause;
                let given = given
                    .entry(&cause.who)
                    .or_insert_with(|| given_to(&cause.who, shipped, self.facts));
                let user = self.user_of(cause);
                for gap in shortfall.outcome.gaps {
                    match gap.permission {
                        Some(permission)
                            if given
                                .as_ref()
                                .is_some_and(|given| given.allows(&permission)) => {}
                        Some(permission) => self.need(&cause.who, permission, &user),
                        None => {
                            self.omit(format!("a need that could not be worked out, of {user}"))
                        }
                    }
                }
            }
        }
        let loses_needs = |finding: &&Finding| LOSING_NEEDS.iter().any(|code| finding.is(*code));
        for finding in plan
            .findings
            .iter()
            .filter(loses_needs)
            .filter(|finding| finding.permission.is_none())
        {
            self.omit(format!("some needs, since {}", finding.message));
        }
    }

    pub fn omit(&mut self, what: String) {
        self.omissions.insert(what);
    }

    fn user_of(&self, cause: &Cause) -> Text {
        match &cause.object {
            Some(object) if self.life.earlier_objects.contains(object) => {
                format!("{object} (earlier revision)").into()
            }
            Some(object) => object.clone(),
            None => cause.reason.clone(),
        }
    }

    fn need(&mut self, who: &Who, mut permission: Permission, user: &Text) {
        if *who == Who::Own {
            permission = self.life.for_later_names(permission);
        }
        let of_resource = self
            .users
            .entry((who.clone(), permission.group.clone(), permission.path()))
            .or_default();
        of_resource
            .entry(permission)
            .or_default()
            .insert(user.clone());
    }

    /// `plan` says which namespaces do not exist yet.
    pub fn finish(self, owner: Owner, plan: &Plan) -> Lasting {
        let mut choices = Vec::new();
        for ((who, ..), permissions) in &self.users {
            choices.extend(
                permissions
                    .keys()
                    .map(|permission| (who.clone(), vec![vec![permission.clone()]])),
            );
        }
        let mut lasting = Lasting {
            owner,
            fix: Fix::new(choices, plan),
            omissions: self.omissions,
            register: None,
            retired: BTreeSet::new(),
            users: self.users,
        };
        lasting.keep_register(self.facts);
        lasting
    }
}

fn given_to(who: &Who, shipped: &Rbac, facts: &Facts) -> Option<Given> {
    who.username()?;
    let identity = facts.identity_of(who);
    let (namespace, name) = identity.account()?;
    Some(shipped.given_to(&Key::service_account(&Scope::of(namespace), name)))
}

impl Lasting {
    /// What needs a rule about one resource, sorted.
    pub fn users_of(&self, who: &Who, scope: &Scope, rule: &Rule) -> BTreeSet<&Text> {
        let first = |list: &[Text]| list.first().cloned().unwrap_or_default();
        let of_resource =
            self.users
                .get(&(who.clone(), first(&rule.api_groups), first(&rule.resources)));
        let served = of_resource.into_iter().flatten().filter(|(permission, _)| {
            scope.contains(&permission.scope) && rules::covers(rule, permission, Test::Escalation)
        });
        served
            .flat_map(|(_, users)| users)
            .filter(|user| !user.is_empty())
            .collect()
    }
}
