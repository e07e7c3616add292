//! A template's output to needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::error::Slip;
use super::output::{self, Output};
use super::unknown;
use crate::derive::served;
use crate::derive::server::{self, Demand, Write};
use crate::derive::world::{Placed, World, request};
use crate::input::values::Origins;
use crate::model::{
    Access, Cause, Code, Finding, Need, Object, Plan, Requirement, Scenario, Scope, Text, Who,
};
use crate::rbac::rules;

struct Derivation<'a> {
    world: World<'a>,
    plan: &'a mut Plan,
    needs: Vec<Need>,
}

pub fn derive(output: Output, origins: &Origins, world: World<'_>, plan: &mut Plan) -> Result<()> {
    plan.features.extend(output.features.into_iter().flatten());
    plan.notes.extend(output.notes.into_iter().flatten());
    plan.fix_labels
        .extend(output.fix_labels.into_iter().flatten());
    for found in output.findings.into_iter().flatten() {
        let reason = found.because.unwrap_or_default();
        let location = origins.of(&reason).or_else(|| origins.of(&found.message));
        let cause = Cause {
            location,
            hint: found.hint,
            feature: found.feature,
            ..Cause::new(reason)
        };
        let finding = Finding {
            code: found.code,
            ..Finding::new(found.severity, Code::InvalidObject, found.message)
        };
        plan.other_checks += 1;
        // The severity is the template's to choose, also where the finding turns a feature off.
        plan.findings.push(Finding {
            causes: vec![Arc::new(cause)],
            ..finding
        });
    }
    let mut derivation = Derivation {
        world,
        plan,
        needs: Vec::new(),
    };
    let needs = output.needs.unwrap_or_default();
    // An operator retries until its objects are in place, so their order does not matter: place them all first.
    let mut placed = Vec::new();
    for (index, need) in needs.iter().enumerate() {
        let cause = Arc::new(Cause {
            location: origins.of(&need.because),
            hint: need.hint.clone(),
            feature: need.feature.clone(),
            who: need.user.clone().map_or(Who::Own, Who::User),
            ..Cause::new(need.because.clone())
        });
        let objects = derivation.read(need, index, &cause)?;
        placed.push((need, cause, objects));
    }
    for (need, cause, objects) in placed {
        for target in &objects {
            derivation.write(need, &cause, target)?;
        }
    }
    derivation.plan.scenarios.push(Scenario {
        needs: derivation.needs,
        ..Scenario::default()
    });
    Ok(())
}

impl Derivation<'_> {
    fn push(&mut self, requirement: Requirement, cause: &Arc<Cause>) {
        self.needs.push(Need {
            requirement: unknown::widen(requirement),
            cause: cause.clone(),
            moment: 0,
        });
    }

    fn report(&mut self, finding: Finding, cause: &Arc<Cause>) {
        self.plan.findings.push(finding.because(cause.clone()));
    }

    /// Takes in the need's rules and APIs, and places its objects.
    fn read(
        &mut self,
        need: &output::Need,
        index: usize,
        cause: &Arc<Cause>,
    ) -> Result<Vec<Placed>> {
        self.plan.features.extend(need.feature.clone());
        let scopes = self.scopes(need);
        for api in need.apis.iter().flatten() {
            let access = Access::new("", api.group.as_deref().unwrap_or_default(), &api.resource);
            self.plan.other_checks += 1;
            let fault = served::version_in_group(&access.group)
                .or_else(|| served::resource_fault(&self.world.catalog, &access));
            if let Some(fault) = fault {
                self.report(fault, cause);
            }
        }
        for rule in need.rules.iter().flatten() {
            let size = rules::size(std::slice::from_ref(rule));
            self.plan
                .reserve(size.saturating_mul(scopes.len().max(1)))?;
            for access in rules::accesses(rule) {
                self.access(access, &scopes, need.require_served != Some(false), cause);
            }
        }
        let mut placed = Vec::new();
        for (position, value) in need.objects.iter().flatten().enumerate() {
            let object = Object::new(value).map_err(|error| {
                let path = [
                    "needs",
                    &index.to_string(),
                    "objects",
                    &position.to_string(),
                ];
                Slip::new(&path, format!("{error:#}"))
            })?;
            self.plan.reserve(scopes.len())?;
            placed.extend(self.place(&Arc::new(object), &scopes, cause));
        }
        Ok(placed)
    }

    fn scopes(&self, need: &output::Need) -> BTreeSet<Scope> {
        match &need.namespaces {
            Some(names) if names.iter().any(|name| name == "*") => [Scope::Cluster].into(),
            Some(names) => names.iter().map(|name| Scope::of(name)).collect(),
            None if need.cluster_wide => [Scope::Cluster].into(),
            None => [Scope::of(&self.world.namespace)].into(),
        }
    }

    fn access(
        &mut self,
        mut access: Access,
        scopes: &BTreeSet<Scope>,
        require_served: bool,
        cause: &Arc<Cause>,
    ) {
        if scopes.is_empty() {
            return;
        }
        if let Some(fault) = served::version_in_group(&access.group) {
            return self.report(fault, cause);
        }
        if require_served
            && unknown::is_action_known(&access)
            && let Some(fault) = served::resource_fault(&self.world.catalog, &access)
        {
            self.report(fault, cause);
        }
        // A review that sent the name would pass on a named rule, where the request itself is refused.
        if ["create", "deletecollection"].contains(&access.verb.as_str())
            && access.subresource.is_empty()
        {
            access.name = Text::default();
        }
        let is_namespaced = served::is_namespaced(&self.world.catalog, &access);
        let anywhere = request(access, &Scope::Cluster);
        let requirement = if is_namespaced {
            Requirement::all_allowed(scopes.iter().map(|scope| anywhere.moved_to(scope)))
        } else {
            Requirement::Allowed(anywhere)
        };
        self.push(requirement, cause);
    }

    fn place(
        &mut self,
        object: &Arc<Object>,
        scopes: &BTreeSet<Scope>,
        cause: &Arc<Cause>,
    ) -> Vec<Placed> {
        if scopes.is_empty() {
            return Vec::new();
        }
        let about = || Arc::new(Cause::clone(cause).about(object));
        let Some(api) = self
            .world
            .catalog
            .kind(&object.api_version, &object.kind)
            .cloned()
        else {
            self.report(served::kind_fault(&self.world.catalog, object), &about());
            return Vec::new();
        };
        // A rule that lacks a part holds no permission, so the escalation test alone would pass it.
        let mut role_rules = object.role().into_iter().flat_map(|role| &role.rules);
        if let Some(fault) = role_rules.find_map(|rule| rules::invalidity(rule, api.namespaced)) {
            let message = format!("the server will refuse {}: {fault}", object.label());
            self.report(Finding::error(Code::InvalidObject, message), &about());
        }
        let is_copied = api.namespaced && object.metadata.namespace.is_empty();
        let copies = if is_copied { scopes.len() } else { 1 };
        let mut placed = Vec::new();
        for scope in scopes.iter().take(copies) {
            let target = Placed::new(object, &api, scope.as_field());
            self.world.write(&target.key, Some(object));
            unknown::mark_reference(&target, &mut self.world);
            placed.push(target);
        }
        placed
    }

    fn write(&mut self, need: &output::Need, cause: &Arc<Cause>, target: &Placed) -> Result<()> {
        let mut verbs: Vec<&str> = need.verbs.as_ref().map_or(vec!["create"], |verbs| {
            verbs.iter().map(Text::as_str).collect()
        });
        if need.server_side && verbs.contains(&"create") {
            verbs.push("patch");
        }
        self.plan.reserve(verbs.len())?;
        let has_name = |verb: &str| {
            !["list", "watch", "deletecollection"].contains(&verb)
                && (verb != "create" || need.server_side)
        };
        let ask = |verb: &&str| {
            if has_name(verb) {
                target.by_name(verb)
            } else {
                target.by_kind(verb)
            }
        };
        let about = Cause::clone(cause).about(&target.object);
        self.push(
            Requirement::all_allowed(verbs.iter().map(ask)),
            &Arc::new(about.clone()),
        );
        if let Some(first) = ["create", "update", "patch"]
            .into_iter()
            .find(|verb| verbs.contains(verb))
        {
            let write = Write {
                target,
                by_name: has_name(first),
                over: None,
                alters: true,
            };
            let mut demands = server::demands(write, &self.world, self.plan)?;
            if first != "create" {
                // Someone else made the object, and nothing says what it holds.
                let of_a_change = server::demands_over_the_unread(target);
                demands.extend(of_a_change.into_iter().map(Demand::perhaps));
            }
            for demand in demands {
                let reason = format!("{}; {}", cause.reason, demand.reason).into();
                self.push(
                    demand.requirement,
                    &Arc::new(Cause {
                        reason,
                        ..about.clone()
                    }),
                );
            }
        }
        Ok(())
    }
}
