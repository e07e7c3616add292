//! `--expect`: RBAC that says what should be held.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::hook_pod;
use super::hooks::rbac_meant_for;
use super::roles::{
    Seen, UNSEEN_MEMBERS, is_given_alike, rules_behind, rules_of_role_in, unseen_rules,
};
use super::stage::{Stage, Workload};
use crate::derive::served;
use crate::model::{
    Access, Cause, Key, Need, Object, Permission, Read, Reader, Requirement, Scope, Stakes, Text,
    Who, some_of,
};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::{Given, Grant, Rbac};
use crate::rbac::rules;

const REASON: &str = "--expect says that these should be held";

/// The annotation with which an expected role gives its own reason.
const BECAUSE: &str = "rbac-preflight/because";
/// The hook puts this annotation on a chart's own RBAC, which may be empty with some values.
const FROM_THE_CHART: &str = "rbac-preflight/from-chart";
const WAY_OUT: &str = "; run this as someone who may, or in the hook set hookRole=cluster";

struct Expectation<'s, 'a> {
    stage: &'s mut Stage<'a>,
    /// The input's own RBAC.
    own: Rbac,
    /// The resources whose rules were left out.
    unserved: BTreeSet<String>,
}

/// Returns the accounts whose needs it has stated.
pub fn derive(stage: &mut Stage<'_>) -> Result<BTreeSet<Key>> {
    let expected = &stage.setting.inputs.expected;
    if expected.is_empty() {
        return Ok(BTreeSet::new());
    }
    let needs_before = stage.scenario.needs.len();
    let mut expectation = Expectation {
        own: stage.rbac_at_the_end(),
        stage,
        unserved: BTreeSet::new(),
    };
    let accounts = if expected.iter().any(|object| object.binding().is_some()) {
        expectation.of_bound_accounts()?
    } else {
        expectation.of_own_identity()?
    };
    let unserved = some_of(&expectation.unserved, 5);
    if !unserved.is_empty() {
        stage.plan.notes.insert(format!(
            "--expect has rules for APIs that will not be served; left out: {unserved}"
        ));
    }
    let states_nothing =
        stage.scenario.needs.len() == needs_before && !stage.setting.facts.is_waiting();
    if states_nothing
        && expected
            .iter()
            .all(|object| object.annotation(FROM_THE_CHART).is_some())
    {
        stage.plan.other_checks += 1;
        let note = "with these values the chart's roles have no rule for a served API, so no permission was checked";
        stage.plan.notes.insert(note.into());
        return Ok(accounts);
    }
    ensure!(
        !states_nothing,
        "--expect states nothing to check: it needs a role with rules for served APIs, which is either bound to a \
         ServiceAccount or comes with no binding at all. RBAC that is a Helm hook counts only if that hook's pod is in \
         the input"
    );
    Ok(accounts)
}

impl Expectation<'_, '_> {
    /// The expected RBAC that is meant for the pods of this hook event, or else for ordinary ones.
    fn expected(&self, event: Option<&str>) -> Rbac {
        let inputs = self.stage.setting.inputs;
        rbac_meant_for(&inputs.expected, event, &inputs.namespace)
    }

    fn of_bound_accounts(&mut self) -> Result<BTreeSet<Key>> {
        let (lasting, end) = (self.expected(None), self.stage.scenario.changes.len());
        let mut accounts = BTreeSet::new();
        let mut used = BTreeSet::new();
        let workloads = self.stage.workloads.clone();
        let mut by_account: HashMap<&Key, Vec<&Workload>> = HashMap::new();
        for workload in workloads.iter() {
            let own = by_account.entry(&workload.account).or_default();
            own.push(workload);
        }
        let running_as = |account: &Key| by_account.get(account).into_iter().flatten();
        let mut ask =
            |expectation: &mut Self, account: &Key, set: &Rbac, expected: Given, moment: usize| {
                if expected.grants.is_empty() {
                    return Ok(());
                }
                // What a group is expected to hold does not say all that one of its accounts needs.
                if set.has_named(account) {
                    accounts.insert(account.clone());
                }
                let who = expectation.stage.setting.who(account);
                if who != Who::Own {
                    let listed = expectation.stage.plan.accounts.entry(who.clone());
                    let names = running_as(account).map(|own| own.launch.key.to_string().into());
                    listed.or_default().workloads.extend(names);
                }
                let given = expectation.own.given_to(account);
                for grant in &expected.grants {
                    used.extend([grant.binding.clone(), grant.role.clone()]);
                    expectation.of_grant(who.clone(), &given, grant, set, moment)?;
                }
                anyhow::Ok(())
            };
        let mut by_event = HashMap::new();
        let mut with_hook_rbac = BTreeSet::new();
        for workload in workloads.iter() {
            let Some(event) = &workload.launch.hook else {
                continue;
            };
            let set = by_event
                .entry(event)
                .or_insert_with(|| self.expected(Some(event)));
            let mut given = set.given_to(&workload.account);
            if given
                .grants
                .iter()
                .any(|grant| grant.binding_object.is_helm_hook())
            {
                with_hook_rbac.insert(&workload.account);
            }
            given
                .grants
                .retain(|grant| grant.binding_object.is_helm_hook());
            ask(self, &workload.account, set, given, workload.launch.moment)?;
        }
        for account in &self.accounts_in_sight(&lasting) {
            // An account that only hooks use needs its rights while they run, unless they have RBAC of their own.
            let launches = running_as(account).map(|workload| &workload.launch);
            let mut moments: BTreeSet<usize> =
                launches.clone().map(|launch| launch.moment).collect();
            if moments.is_empty()
                || with_hook_rbac.contains(account)
                || launches.clone().any(|launch| launch.hook.is_none())
            {
                moments = BTreeSet::from([end]);
            }
            for moment in moments {
                ask(self, account, &lasting, lasting.given_to(account), moment)?;
            }
        }
        self.note_unused(&used);
        Ok(accounts)
    }

    /// The accounts that it names, and those of this run, which it may bind through a group.
    fn accounts_in_sight(&self, expected: &Rbac) -> BTreeSet<Key> {
        let mut accounts: BTreeSet<Key> = expected.accounts().cloned().collect();
        let lasting = self
            .stage
            .workloads
            .iter()
            .filter(|workload| workload.launch.hook.is_none());
        accounts.extend(lasting.map(|workload| workload.account.clone()));
        if self.stage.setting.inputs.installs.is_empty() {
            accounts.extend(self.own_account());
        }
        accounts
    }

    fn own_account(&self) -> Option<Key> {
        let (namespace, name) = self.stage.setting.facts.identity.account()?;
        Some(Key::service_account(&Scope::of(namespace), name))
    }

    fn note_unused(&mut self, used: &BTreeSet<Key>) {
        let inputs = self.stage.setting.inputs;
        let is_rbac = |object: &&Arc<Object>| object.binding().is_some() || object.role().is_some();
        let keys = inputs
            .expected
            .iter()
            .filter(is_rbac)
            .map(|object| rbac_key(object, &inputs.namespace));
        let unused = some_of(
            keys.filter(|key| !used.contains(key))
                .map(|key| key.to_string()),
            5,
        );
        if !unused.is_empty() {
            let note =
                format!("--expect binds these to no ServiceAccount that this run judges: {unused}");
            self.stage.plan.notes.insert(note);
        }
    }

    /// `given` is what the input's own RBAC gives that account.
    fn of_grant(
        &mut self,
        who: Who,
        given: &Given,
        grant: &Grant,
        set: &Rbac,
        moment: usize,
    ) -> Result<()> {
        let setting = self.stage.setting;
        let source = grant.role_object.as_ref().unwrap_or(&grant.binding_object);
        let role = &grant.role;

        // A role that is not among the expected objects may be the input's own.
        let own_role = self
            .own
            .objects()
            .get(role)
            .filter(|_| grant.role_object.is_none());
        let resolved = Grant {
            role_object: own_role.or(grant.role_object.as_ref()).cloned(),
            ..grant.clone()
        };
        let seen = rules_behind(
            &resolved,
            if own_role.is_some() { &self.own } else { set },
            setting.facts,
        );
        if resolved.role_object.is_none()
            && matches!(setting.facts.get(role, Reader::Anyone), Read::Absent)
        {
            let why = format!(
                "{role} is not among the expected objects, and was not found in the cluster"
            );
            self.push(Requirement::Unverifiable(why.into()), who, source, moment);
            return Ok(());
        }

        if is_given_alike(&resolved, given) {
            if seen.rules.is_empty() && grant.role_object.is_none() {
                // Whatever its rules are, the input's own binding gives them.
                self.push(
                    Requirement::all_allowed(Vec::new()),
                    who.clone(),
                    source,
                    moment,
                );
            }
        } else if seen.is_whole {
            hook_pod::require_read(self.stage, &resolved, &who);
        } else {
            self.push(
                unseen_rules(&resolved, WAY_OUT),
                who.clone(),
                source,
                moment,
            );
        }
        self.stage.plan.reserve(rules::size(&seen.rules))?;
        self.require(grant.permissions(&seen.rules), given, who, source, moment);
        Ok(())
    }

    fn of_own_identity(&mut self) -> Result<BTreeSet<Key>> {
        let setting = self.stage.setting;
        let account = self.own_account();
        let given = account
            .as_ref()
            .map(|account| self.own.given_to(account))
            .unwrap_or_default();
        let roles = Rbac::new(
            setting
                .inputs
                .expected
                .iter()
                .map(|object| (rbac_key(object, &setting.inputs.namespace), object.clone())),
        );
        self.stage.plan.is_for_an_operator = true;
        for object in setting.inputs.expected.iter() {
            if object.role().is_none() {
                continue;
            }
            let end = self.stage.scenario.changes.len();
            let Seen { rules, is_whole } = rules_of_role_in(object, &roles, setting.facts);
            if !is_whole {
                let why = format!("{} {UNSEEN_MEMBERS}{WAY_OUT}", object.label());
                self.push(Requirement::Unverifiable(why.into()), Who::Own, object, end);
            }
            self.stage.plan.reserve(
                rules::size(&rules).saturating_mul(setting.inputs.target_namespaces.len().max(1)),
            )?;
            let accesses = rules.iter().flat_map(rules::accesses);
            let permissions = accesses
                .flat_map(|access| self.where_needed(object, access))
                .collect();
            self.require(permissions, &given, Who::Own, object, end);
        }
        Ok(account.into_iter().collect())
    }

    /// A Role holds in the run's namespace, and a ClusterRole where the operator watches.
    fn where_needed(&self, role: &Object, access: Access) -> Vec<Permission> {
        let setting = self.stage.setting;
        let targets = &setting.inputs.target_namespaces;
        if role.kind == "Role" {
            return vec![access.within(&Scope::of(&setting.inputs.namespace))];
        }
        let is_namespaced = served::is_namespaced(setting.catalog, &access);
        let everywhere = access.within(&Scope::Cluster);
        if targets.is_empty() || !is_namespaced {
            return vec![everywhere];
        }
        targets
            .iter()
            .map(|target| everywhere.moved_to(&Scope::of(target)))
            .collect()
    }

    /// Rules for optional APIs are left out. A custom API that the input itself grants is in use, though its CRD may
    /// not have been given.
    fn require(
        &mut self,
        permissions: Vec<Permission>,
        given: &Given,
        who: Who,
        source: &Object,
        moment: usize,
    ) {
        let setting = self.stage.setting;
        let is_in_use = |group: &Text| {
            group.contains('.')
                && setting.catalog.group(group).is_empty()
                && given.groups().any(|own| own == group)
        };
        let (asked, unserved): (Vec<_>, Vec<_>) = permissions
            .into_iter()
            .partition(|permission| setting.will_serve(permission) || is_in_use(&permission.group));
        for permission in unserved {
            self.unserved.insert(
                format!("{}.{}", permission.path(), permission.group)
                    .trim_end_matches('.')
                    .into(),
            );
        }
        if !asked.is_empty() {
            self.push(Requirement::all_allowed(asked), who, source, moment);
        }
    }

    fn push(&mut self, requirement: Requirement, who: Who, source: &Object, moment: usize) {
        let cause = Arc::new(Cause {
            who,
            stakes: Stakes::Expected,
            ..Cause::new(source.annotation(BECAUSE).unwrap_or(REASON)).about(source)
        });
        self.stage.plan.other_checks += 1;
        self.stage.scenario.needs.push(Need {
            requirement,
            cause,
            moment,
        });
    }
}
