//! A template's output to needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::output::{self, Output};
use crate::derive::served;
use crate::derive::server::{self, Write};
use crate::derive::world::{Placed, World, is_unknown, request};
use crate::input::values::Origins;
use crate::model::Requirement::{
    self, All, Allowed, Any, Either, ForSomeName, Held, InSomeNamespace, Unverifiable,
};
use crate::model::{Access, Cause, Code, Finding, Need, Object, Permission, Plan, Scenario, Text};
use crate::model::{Scope, Who};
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
            who: need
                .user
                .clone()
                .filter(|name| !name.is_empty())
                .map_or(Who::Own, Who::User),
            ..Cause::new(need.because.clone())
        });
        let objects = derivation
            .read(need, &cause)
            .with_context(|| format!("needs[{index}]"))?;
        placed.push((need, cause, objects));
    }
    for (need, cause, objects) in placed {
        objects
            .iter()
            .try_for_each(|target| derivation.write(need, &cause, target))?;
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
            requirement: widen_unknown(requirement),
            cause: cause.clone(),
            moment: 0,
        });
    }

    fn fault(&mut self, fault: Option<Finding>, cause: &Arc<Cause>) -> bool {
        let found = fault.is_some();
        self.plan
            .findings
            .extend(fault.map(|finding| finding.because(cause.clone())));
        found
    }

    /// Takes in the need's rules and APIs, and places its objects.
    fn read(&mut self, need: &output::Need, cause: &Arc<Cause>) -> Result<Vec<Placed>> {
        ensure!(
            need.rules.is_some() || need.objects.is_some() || need.apis.is_some(),
            "it has no rules, objects or apis"
        );
        self.plan.features.extend(need.feature.clone());
        let namespaces = self.namespaces(need)?;
        for api in need.apis.iter().flatten() {
            let access = Access::new("", api.group.as_deref().unwrap_or_default(), &api.resource);
            self.plan.other_checks += 1;
            self.fault(
                served::version_in_group(&access.group)
                    .or_else(|| served::resource_fault(&self.world.catalog, &access)),
                cause,
            );
        }
        for rule in need.rules.iter().flatten() {
            if let Some(fault) = rules::invalidity(rule, false) {
                bail!(fault);
            }
            self.plan.reserve(
                rules::size(std::slice::from_ref(rule)).saturating_mul(namespaces.len().max(1)),
            )?;
            for access in rules::accesses(rule) {
                self.access(
                    access,
                    &namespaces,
                    need.require_served != Some(false),
                    cause,
                );
            }
        }
        let mut placed = Vec::new();
        for (index, value) in need.objects.iter().flatten().enumerate() {
            let object = Arc::new(Object::new(value).with_context(|| format!("objects[{index}]"))?);
            self.plan.reserve(namespaces.len())?;
            placed.extend(self.place(&object, &namespaces, cause));
        }
        Ok(placed)
    }

    /// An empty name stands for the cluster scope.
    fn namespaces(&self, need: &output::Need) -> Result<BTreeSet<Text>> {
        Ok(match (&need.namespaces, need.cluster_wide) {
            (Some(_), true) => bail!("it has both clusterWide and namespaces"),
            (Some(names), _) if names.contains(&Text::default()) => {
                bail!("one of its namespaces is empty")
            }
            (Some(names), _) if !names.iter().any(|name| name == "*") => {
                names.iter().cloned().collect()
            }
            (None, false) => BTreeSet::from([self.world.namespace.clone()]),
            _ => BTreeSet::from([Text::default()]),
        })
    }

    fn access(
        &mut self,
        mut access: Access,
        namespaces: &BTreeSet<Text>,
        require_served: bool,
        cause: &Arc<Cause>,
    ) {
        if namespaces.is_empty() || self.fault(served::version_in_group(&access.group), cause) {
            return;
        }
        if require_served && any_action(&access).is_none() {
            self.fault(served::resource_fault(&self.world.catalog, &access), cause);
        }
        // A review that sent the name would pass on a named rule, where the request itself is refused.
        if ["create", "deletecollection"].contains(&access.verb.as_str())
            && access.subresource.is_empty()
        {
            access.name = Text::default();
        }
        let is_namespaced = served::is_namespaced(&self.world.catalog, &access);
        let anywhere = request(access, &Scope::Cluster);
        let requirement = match is_namespaced {
            true => Requirement::all_allowed(
                namespaces
                    .iter()
                    .map(|namespace| anywhere.moved_to(&Scope::from_field(namespace))),
            ),
            false => Allowed(anywhere),
        };
        self.push(requirement, cause);
    }

    fn place(
        &mut self,
        object: &Arc<Object>,
        namespaces: &BTreeSet<Text>,
        cause: &Arc<Cause>,
    ) -> Vec<Placed> {
        let Some(api) = self
            .world
            .catalog
            .kind(&object.api_version, &object.kind)
            .cloned()
        else {
            self.fault(
                (!namespaces.is_empty()).then(|| served::kind_fault(&self.world.catalog, object)),
                &Arc::new(Cause::clone(cause).about(object)),
            );
            return Vec::new();
        };
        let copies = if api.namespaced && object.metadata.namespace.is_empty() {
            namespaces.len()
        } else {
            1
        };
        let placed: Vec<Placed> = namespaces
            .iter()
            .take(copies)
            .map(|it| Placed::new(object, &api, it))
            .collect();
        placed
            .iter()
            .for_each(|target| self.world.write(&target.key, Some(object)));
        placed
    }

    fn write(&mut self, need: &output::Need, cause: &Arc<Cause>, target: &Placed) -> Result<()> {
        let mut verbs: Vec<&str> = need.verbs.as_ref().map_or(vec!["create"], |verbs| {
            verbs.iter().map(Text::as_str).collect()
        });
        verbs.extend((need.server_side && verbs.contains(&"create")).then_some("patch"));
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
            for demand in server::demands(write, &self.world, self.plan)? {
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

/// If the access has a verb, group, resource or URL that is not known yet: the same with `*` for each.
fn any_action(access: &Access) -> Option<Access> {
    let mut wide = access.clone();
    for part in [
        &mut wide.verb,
        &mut wide.group,
        &mut wide.resource,
        &mut wide.url,
    ] {
        if is_unknown(part) {
            *part = "*".into();
        }
    }
    (wide != *access).then_some(wide)
}

fn has_unknown_part(access: &Access) -> bool {
    [
        &access.verb,
        &access.group,
        &access.resource,
        &access.url,
        &access.name,
    ]
    .into_iter()
    .any(|part| is_unknown(part))
}

/// Turns each permission with a part that is not known yet into the one that covers them all.
fn widen_unknown(requirement: Requirement) -> Requirement {
    let widen_all = |all: Vec<Requirement>| all.into_iter().map(widen_unknown).collect();
    let widen = |permission: Permission, leaf: fn(Permission) -> Requirement| {
        if let Some(access) = any_action(&permission) {
            let unknown = Unverifiable(
                "a part of the rule is not known, so only a wildcard is sure to cover it".into(),
            );
            Any {
                options: vec![
                    unknown,
                    widen_unknown(leaf(access.within(&permission.scope))),
                ],
                grant: 1,
            }
        } else if is_unknown(permission.scope.as_field()) {
            InSomeNamespace(Box::new(widen_unknown(leaf(
                permission.moved_to(&Scope::Cluster),
            ))))
        } else if is_unknown(&permission.name) {
            ForSomeName(Box::new(leaf(permission.unnamed())))
        } else {
            leaf(permission)
        }
    };
    match requirement {
        Allowed(permission) => widen(permission, Allowed),
        Held(accesses, scope)
            if is_unknown(scope.as_field()) || accesses.iter().any(|it| has_unknown_part(it)) =>
        {
            let held = |Permission { access, scope }| Held([access].into(), scope);
            All(accesses
                .iter()
                .map(|access| widen(Access::clone(access).within(&scope), held))
                .collect())
        }
        All(all) => All(widen_all(all)),
        Either(branches) => Either(widen_all(branches)),
        Any { options, grant } => Any {
            options: widen_all(options),
            grant,
        },
        other => other,
    }
}
