//! Rules that match no request. One is reported only with the spelling that was likely meant, because rules for
//! optional and retired APIs are normal.

use super::likeness::is_one_edit_apart;
use crate::model::{Access, Api, Catalog, Code, Finding, Key, Role, Rule, RuleSet, Text};
use crate::rbac::rules::{Test, accesses};
use crate::rbac::stock;

/// Groups whose resources have moved elsewhere.
const RETIRED_GROUPS: [&str; 1] = ["extensions"];

pub fn check(catalog: &Catalog, key: &Key, role: &Role) -> impl Iterator<Item = Finding> {
    let mut findings = Vec::new();
    if role.aggregates.is_some() && !role.rules.is_empty() {
        let message =
            format!("{key} has an aggregationRule, so the cluster will overwrite its own rules");
        let hint = "move the rules to a ClusterRole that the aggregationRule selects";
        findings.push(Finding::warning(Code::RulesOverwritten, message).with_hint(hint));
    }
    let held = RuleSet::from(role.rules.clone());
    for rule in &role.rules {
        let faults = rule
            .resources
            .iter()
            .filter_map(|resource| misspelt_resource(catalog, role, rule, resource));
        for (fault, hint) in faults
            .chain(misspelt_verbs(rule))
            .chain(named_create(&held, rule))
        {
            findings.push(
                Finding::warning(Code::RuleMatchesNothing, format!("{key} {fault}"))
                    .with_hint(hint),
            );
        }
    }
    findings.into_iter()
}

fn misspelt_resource(
    catalog: &Catalog,
    role: &Role,
    rule: &Rule,
    path: &Text,
) -> Option<(String, String)> {
    let resource = path.split('/').next().unwrap_or_default();
    let may_match = |group: &Text| {
        group == "*"
            || catalog.is_down(group)
            || match resource {
                "*" => !catalog.group(group).is_empty(),
                _ => catalog.resource(group, resource).is_some(),
            }
    };
    if rule.api_groups.iter().any(may_match) {
        return None;
    }
    let respelt = |group: &Text| {
        let group = meant_group(catalog, group);
        catalog
            .group(&group)
            .iter()
            .find(|api| resource == "*" || is_spelling_of(resource, api))
    };
    let meant = rule.api_groups.iter().find_map(respelt).or_else(|| {
        // An unknown group may be an optional API that has a resource of this name too.
        let is_fixed = |group: &Text| {
            stock::is_built_in_group(group) && !RETIRED_GROUPS.contains(&group.as_str())
        };
        let elsewhere = || {
            stock::CATALOG
                .all()
                .chain(catalog.all())
                .find(|api| api.resource == resource)
        };
        rule.api_groups
            .iter()
            .all(is_fixed)
            .then(elsewhere)
            .flatten()
    })?;
    let meant_resource = if resource == "*" {
        "*"
    } else {
        &meant.resource
    };
    let also_right = |other: &Rule| {
        other.api_groups.contains(&meant.group)
            && other
                .resources
                .iter()
                .any(|it| it == meant_resource || it == "*")
    };
    (!role.rules.iter().any(also_right)).then(|| {
        let fault = format!(
            "has a rule for {path} in group \"{}\", which matches nothing",
            rule.api_groups.join("\", \"")
        );
        (
            fault,
            format!(
                "did you mean {meant_resource} in group \"{}\"?",
                meant.group
            ),
        )
    })
}

/// The served group that `group` is a slip for, or else itself.
fn meant_group(catalog: &Catalog, group: &str) -> Text {
    let bare = group.split('/').next().unwrap_or_default().to_lowercase();
    if ["v1", "core"].contains(&bare.as_str()) {
        return Text::default();
    }
    let is_slip = |served: &Text| {
        served.strip_suffix(".k8s.io") == Some(&bare)
            || !served.is_empty() && is_one_edit_apart(served, &bare)
    };
    if !catalog.group(&bare).is_empty() {
        return bare.into();
    }
    let slip = catalog.groups().find(|served| is_slip(served));
    slip.cloned().unwrap_or_else(|| bare.into())
}

fn is_spelling_of(resource: &str, api: &Api) -> bool {
    let (resource, singular) = (resource.to_lowercase(), api.kind.to_lowercase());
    let ending = resource.strip_prefix(singular.trim_end_matches('y'));
    ending.is_some_and(|ending| ["", "y", "s", "es", "ys", "ies"].contains(&ending))
        || resource == api.resource
        || stock::is_built_in_group(&api.group) && is_one_edit_apart(&resource, &api.resource)
}

fn misspelt_verbs(rule: &Rule) -> impl Iterator<Item = (String, String)> {
    const VERBS: [&str; 8] = [
        "get",
        "list",
        "watch",
        "create",
        "update",
        "patch",
        "delete",
        "deletecollection",
    ];
    rule.verbs
        .iter()
        .filter(|verb| !VERBS.contains(&verb.as_str()))
        .filter_map(|verb| {
            let meant = VERBS
                .iter()
                .find(|known| strsim::osa_distance(known, &verb.to_lowercase()) <= 1)?;
            Some((
                format!("has the verb {verb}, which matches nothing"),
                format!("did you mean {meant}?"),
            ))
        })
}

fn named_create(held: &RuleSet, rule: &Rule) -> Option<(String, String)> {
    let is_refused = |access: &Access| {
        access.verb == "create"
            && access.subresource.is_empty()
            && !held.covers(&access.clone().named(""), Test::Authorizer)
    };
    let access = Some(rule)
        .filter(|rule| !rule.resource_names.is_empty())
        .into_iter()
        .flat_map(accesses)
        .find(is_refused)?;
    Some((
        format!("limits create on {} by name, but an ordinary create carries no name", access.resource),
        "grant create in a rule without resourceNames, unless the object is made by server-side apply".into(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(group: &str, resource: &str) -> Option<Text> {
        let rule = Rule {
            api_groups: vec![group.into()],
            resources: vec![resource.into()],
            verbs: vec!["get".into()],
            ..Rule::default()
        };
        let role = Role {
            rules: vec![rule],
            aggregates: None,
        };
        check(&stock::CATALOG, &Key::default(), &role)
            .next()
            .and_then(|finding| finding.hint)
    }

    #[test]
    fn a_slip_gets_the_meant_spelling() {
        for (group, resource) in [
            ("", "deployments"),
            ("apps", "Deployment"),
            ("apps/v1", "deployments"),
            ("app", "deployments"),
        ] {
            assert_eq!(
                hint(group, resource).unwrap(),
                "did you mean deployments in group \"apps\"?"
            );
        }
        assert_eq!(
            hint("networking.k8s.io", "networkpolicys").unwrap(),
            "did you mean networkpolicies in group \"networking.k8s.io\"?"
        );
    }

    #[test]
    fn optional_retired_and_virtual_resources_are_normal() {
        for (group, resource) in [
            ("serving.knative.dev", "services"),
            ("extensions", "ingresses"),
            ("policy", "podsecuritypolicies"),
            ("", "users"),
        ] {
            assert_eq!(hint(group, resource), None);
        }
    }
}
