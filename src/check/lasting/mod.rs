//! The grant that lasts: all that a release needs for its whole life, held or not.

mod names;
mod register;
mod users;

use std::collections::{BTreeSet, HashMap};

pub use names::{Installed, Owner, Place};
pub use register::ANNOTATION;
pub use users::User;

use super::Fix;
use super::answer::Unmet;
use super::scenario::Judged;
use crate::derive::life::Life;
use crate::facts::Facts;
use crate::model::{Cause, Code, Finding, Key, Permission, Plan, Scope, Who};
use crate::rbac::given::{Given, Rbac};
use users::Users;

/// The findings that mean that needs are missing from a plan.
const LOSING_NEEDS: [Code; 6] = [
    Code::ApiNotServed,
    Code::ApiUnavailable,
    Code::VersionInGroup,
    Code::ReadFailed,
    Code::RenderFailed,
    Code::AuditLogIncomplete,
];

pub struct Lasting {
    pub owner: Owner,
    pub fix: Fix,
    /// What it does not cover.
    pub omissions: BTreeSet<String>,
    /// The role that lists the others, and that list. There is none if the grant is one Role in its own namespace.
    pub register: Option<(Place, String)>,
    /// The roles of the applied grant that this one has no rule for.
    pub retired: BTreeSet<Place>,
    /// The live roles that have a name of this grant and are not its own.
    pub overwritten: BTreeSet<Key>,
    pub users: Users,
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
            users: Users::default(),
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
                for gap in shortfall.outcome.gaps {
                    let Some(permission) = gap.permission else {
                        self.omit_need(cause, &gap.unmet);
                        continue;
                    };
                    if !given
                        .as_ref()
                        .is_some_and(|given| given.allows(&permission))
                    {
                        self.need(cause, permission);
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
            self.omit(format!("some needs, since {}", finding.message()));
        }
    }

    pub fn omit(&mut self, what: String) {
        self.omissions.insert(what);
    }

    /// For a need that no permission stands for.
    fn omit_need(&mut self, cause: &Cause, unmet: &Unmet) {
        self.omit(match unmet {
            Unmet::Unverified(why) | Unmet::Failed(why) => format!("some needs, since {why}"),
            Unmet::Refused(_) => format!("a need that no rule meets: {}", cause.reason),
        });
    }

    fn need(&mut self, cause: &Cause, mut permission: Permission) {
        if cause.who == Who::Own {
            permission = self.life.for_later_names(permission);
        }
        let user = match &cause.object {
            Some(object) if self.life.earlier_objects.contains(object) => {
                User::Object(format!("{object} (earlier revision)").into())
            }
            Some(object) => User::Object(object.clone()),
            None => User::Reason(cause.reason.clone()),
        };
        self.users.add(&cause.who, permission, user);
    }

    /// `plan` says which namespaces do not exist yet.
    pub fn finish(self, owner: Owner, plan: &Plan) -> Lasting {
        let permissions = self.users.permissions().into_iter();
        let choices = permissions
            .map(|(who, permission)| (who.clone(), vec![vec![permission]]))
            .collect();
        let mut lasting = Lasting {
            owner,
            fix: Fix::new(choices, plan),
            omissions: self.omissions,
            register: None,
            retired: BTreeSet::new(),
            overwritten: BTreeSet::new(),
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
