//! The workloads of one command, with what the input's RBAC gives them when they run.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::derive::{Inputs, served};
use crate::facts::Facts;
use crate::model::{
    Access, Catalog, Cause, Identity, Key, Launch, Need, Object, Permission, Plan, Read,
    Requirement, Scenario, Stakes, Text, Who,
};
use crate::rbac::given::{Given, Rbac};
use crate::rbac::token::{self, Token};

/// What is the same for every command of a run.
pub struct Setting<'a> {
    pub inputs: &'a Inputs,
    pub facts: &'a Facts,
    /// With the input's own CRDs.
    pub catalog: &'a Catalog,
    /// Every object that will be there afterwards.
    pub shipped: &'a BTreeMap<Key, Arc<Object>>,
    pub pending: &'a BTreeMap<Key, Arc<Object>>,
    /// The groups that the input's APIServices will serve.
    aggregated_groups: BTreeSet<Text>,
    /// The permissions that the input's own RBAC has settled, so that each is counted once.
    settled: RefCell<HashSet<(Who, Permission)>>,
}

impl<'a> Setting<'a> {
    pub fn new(
        inputs: &'a Inputs,
        facts: &'a Facts,
        catalog: &'a Catalog,
        shipped: &'a BTreeMap<Key, Arc<Object>>,
        pending: &'a BTreeMap<Key, Arc<Object>>,
    ) -> Self {
        let services = shipped
            .values()
            .filter(|object| object.is("apiregistration.k8s.io", "APIService"));
        let names = services.filter_map(|service| service.metadata.name.split_once('.'));
        let aggregated_groups = names.map(|(_version, group)| group.into()).collect();
        Self {
            inputs,
            facts,
            catalog,
            shipped,
            pending,
            aggregated_groups,
            settled: RefCell::default(),
        }
    }

    /// Whether a request for this can be made once the input is installed.
    pub fn will_serve(&self, access: &Access) -> bool {
        self.aggregated_groups.contains(&access.group)
            || self.catalog.is_down(&access.group)
            || served::resource_fault(self.catalog, access).is_none()
    }

    /// A run that checks the very account needs no impersonation to ask about it.
    pub fn who(&self, account: &Key) -> Who {
        let username = Identity::of_service_account(account).username;
        if username == self.facts.identity.username {
            Who::Own
        } else {
            Who::User(username)
        }
    }
}

/// A workload whose pods have a token.
pub struct Workload {
    pub launch: Launch,
    pub account: Key,
    pub who: Who,
    /// What the input's own RBAC gives its account when it runs.
    pub given: Rc<Given>,
    /// The audience of its only token, if the API server may not accept that.
    pub other_audience: Option<Text>,
}

impl Workload {
    pub fn cause(&self, reason: impl Into<Text>) -> Cause {
        Cause {
            who: self.who.clone(),
            ..Cause::new(reason).about(&self.launch.workload)
        }
    }

    /// A pod whose token the API server refuses has no use for any right, so a gap may be harmless.
    fn weighed(&self, cause: &Arc<Cause>) -> Arc<Cause> {
        let Some(audience) = &self.other_audience else {
            return cause.clone();
        };
        let reason = format!(
            "{} (the pod's only token is for the audience {audience}, which the API server may not accept)",
            cause.reason
        );
        Arc::new(Cause {
            reason: reason.into(),
            stakes: Stakes::Wanted,
            ..Cause::clone(cause)
        })
    }

    /// Such as `shop/metrics`.
    pub fn account_name(&self) -> String {
        format!("{}/{}", self.account.scope.as_field(), self.account.name)
    }
}

pub struct Stage<'a> {
    pub setting: &'a Setting<'a>,
    pub scenario: &'a mut Scenario,
    pub plan: &'a mut Plan,
    pub workloads: Rc<[Workload]>,
    rbac_at_any_time: OnceCell<Rbac>,
}

impl<'a> Stage<'a> {
    pub fn new(setting: &'a Setting<'a>, scenario: &'a mut Scenario, plan: &'a mut Plan) -> Self {
        let mut with_a_token = Vec::new();
        for launch in &scenario.workloads {
            let (Some(pod), scope) = (launch.workload.pod_template(), &launch.key.scope) else {
                continue;
            };
            if scope.is_cluster() {
                continue;
            }
            let other_audience = match token::of(pod, scope, setting.shipped, setting.facts) {
                Token::Mounted => None,
                Token::ForAudience(audience) => Some(audience),
                Token::Absent => continue,
            };
            let account = Key::service_account(scope, &pod.account);
            with_a_token.push((launch, account, other_audience));
        }
        let asked = with_a_token.iter();
        let asked = asked.map(|(launch, account, _)| (launch.moment, account.clone()));
        let given = given_in_turn(setting, scenario, asked.collect());
        let workload = |(launch, account, other_audience): (&Launch, Key, _)| Workload {
            launch: launch.clone(),
            who: setting.who(&account),
            given: given[&(launch.moment, account.clone())].clone(),
            account,
            other_audience,
        };
        Self {
            workloads: with_a_token.into_iter().map(workload).collect(),
            setting,
            scenario,
            plan,
            rbac_at_any_time: OnceCell::new(),
        }
    }

    /// The input's RBAC once the command has ended.
    pub fn rbac_at_the_end(&self) -> Rbac {
        let mut rbac = Rbac::new(self.setting.pending.clone());
        rbac.apply(&self.scenario.changes);
        rbac
    }

    /// What the command's roles and bindings would give the account, if all of them were there at once.
    pub fn given_at_any_time(&self, account: &Key) -> Given {
        let versions = self.scenario.changes.iter().filter_map(|change| {
            let object = match (&change.becomes, &change.was) {
                (Some(object), _) | (None, Read::Found(object)) => object,
                (None, Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending) => {
                    return None;
                }
            };
            Some((change.key.clone(), object.clone()))
        });
        let rbac = self.rbac_at_any_time.get_or_init(|| Rbac::new(versions));
        rbac.given_to(account)
    }

    /// Has the summary name the workload beside its account.
    pub fn list(&mut self, workload: &Workload) {
        if workload.who != Who::Own {
            let account = self.plan.accounts.entry(workload.who.clone()).or_default();
            account
                .workloads
                .insert(workload.launch.key.to_string().into());
        }
    }

    /// Adds a need for those of the permissions that the input's own RBAC does not give.
    pub fn require(
        &mut self,
        workload: &Workload,
        permissions: Vec<Permission>,
        cause: &Arc<Cause>,
    ) {
        let (given, open): (Vec<_>, Vec<_>) = permissions
            .into_iter()
            .partition(|permission| workload.given.allows(permission));
        self.list(workload);
        if let Some(account) = self.plan.accounts.get_mut(&workload.who)
            && workload.who != Who::Own
        {
            let mut settled = self.setting.settled.borrow_mut();
            let is_new = |permission: &Permission| {
                settled.insert((workload.who.clone(), permission.clone()))
            };
            account.checked += given.iter().map(is_new).filter(|is_new| *is_new).count();
        }
        self.plan.other_checks += 1;
        if !open.is_empty() {
            let requirement = Requirement::all_allowed(open);
            self.scenario.needs.push(Need {
                requirement,
                cause: workload.weighed(cause),
                moment: workload.launch.moment,
            });
        }
    }
}

/// What each account has at its moment: the pending RBAC, and over it what the command has written and not deleted.
fn given_in_turn(
    setting: &Setting<'_>,
    scenario: &Scenario,
    asked: BTreeSet<(usize, Key)>,
) -> HashMap<(usize, Key), Rc<Given>> {
    if asked.is_empty() {
        return HashMap::new();
    }
    let mut rbac = Rbac::new(setting.pending.clone());
    let mut reached = 0;
    let mut given = HashMap::new();
    for (moment, account) in asked {
        rbac.apply(&scenario.changes[reached..moment]);
        reached = moment;
        let own = Rc::new(rbac.given_to(&account));
        given.insert((moment, account), own);
    }
    given
}
