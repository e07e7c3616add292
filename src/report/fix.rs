//! The roles and bindings that close the gaps, ready for `kubectl apply -f -`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Report, printable};
use crate::input::yaml;
use crate::model::{
    AbsentNamespace, Access, Code, Identity, Permission, RBAC_GROUP, Rule, Severity, Text,
};
use crate::model::{Scope, Who};
use crate::rbac::grant::ROLE_PREFIX;
use crate::rbac::rules::{self, Test};

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let fix = &report.results.fix;
    let mut comment = |text: &str| writeln!(out, "# {}", printable(text));
    if let Some(permission) = fix
        .grants
        .values()
        .flatten()
        .find(|permission| leads_to_cluster_admin(permission))
    {
        comment(&format!(
            "WARNING: this amounts to cluster admin, because it grants the right to {permission}."
        ))?;
    }
    if !report.is_listing {
        comment(&format!("{}: {}.", report.verdict_word(), report.summary()))?;
    }
    let is_gap = |finding: &&crate::model::Finding| {
        finding.is(Code::MissingPermission) || finding.is(Code::UnverifiedPermission)
    };
    for finding in report
        .counted()
        .filter(|finding| !is_gap(finding) && finding.severity != Severity::Warning)
        .take(20)
    {
        comment(&format!("No grant settles this: {}.", finding.message))?;
    }
    if fix.grants.is_empty() {
        return Ok(comment("There is nothing to grant.")?);
    }
    for (namespace, how) in &fix.absent_namespaces {
        let name = printable(namespace);
        if *how == AbsentNamespace::GrantClusterWide {
            writeln!(
                out,
                "# The install creates namespace {name}, so what it needs there is granted cluster-wide."
            )?;
            continue;
        }
        writeln!(
            out,
            "---\n# A Role needs its namespace. If {name} exists already, leave this object out."
        )?;
        write!(
            out,
            "{}",
            yaml::write(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            )?
        )?;
    }
    for (user, permissions) in &fix.grants {
        let identity = match user {
            Who::Own => report.results.identity.clone(),
            Who::User(name) => Identity::impersonated(name, &[]),
        };
        anyhow::ensure!(
            !identity.username.is_empty(),
            "the RBAC needs a subject, and who this is is not known; add --as"
        );
        let mut by_namespace: BTreeMap<&Scope, BTreeSet<&Access>> = BTreeMap::new();
        permissions.iter().for_each(|permission| {
            _ = by_namespace
                .entry(&permission.scope)
                .or_default()
                .insert(permission)
        });
        for (namespace, accesses) in by_namespace {
            let labels = Some(&fix.labels).filter(|_| *user == Who::Own && namespace.is_cluster());
            write_role(
                &identity,
                namespace.as_field(),
                &rules::fold(accesses),
                labels,
                out,
            )?;
        }
    }
    Ok(())
}

fn write_role(
    identity: &Identity,
    namespace: &str,
    rules: &[Rule],
    labels: Option<&BTreeMap<String, String>>,
    out: &mut dyn Write,
) -> Result<()> {
    let kind = if namespace.is_empty() {
        "ClusterRole"
    } else {
        "Role"
    };
    let name = role_name(identity, rules)?;
    let head = |kind: &str, labels: Option<&BTreeMap<String, String>>| {
        let mut metadata = json!({"name": name, "labels": labels.cloned().unwrap_or_default()});
        metadata["labels"]["app.kubernetes.io/managed-by"] = "rbac-preflight".into();
        if !namespace.is_empty() {
            metadata["namespace"] = namespace.into();
        }
        json!({"apiVersion": format!("{RBAC_GROUP}/v1"), "kind": kind, "metadata": metadata})
    };
    writeln!(out, "---\n{}rules:", yaml::write(&head(kind, labels))?)?;
    for rule in rules {
        if let Some(danger) = danger(rule) {
            writeln!(out, "# dangerous: {danger}")?;
        }
        write!(out, "{}", yaml::write(&[Compact::new(rule)])?)?;
    }
    let mut binding = head(&format!("{kind}Binding"), None);
    binding["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": kind, "name": name});
    binding["subjects"] = Value::from([match identity.account() {
        Some((namespace, name)) => {
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
        }
        None => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": identity.username}),
    }]);
    Ok(write!(out, "---\n{}", yaml::write(&binding)?)?)
}

type Inline<'a> = Option<serde_saphyr::FlowSeq<&'a [Text]>>;

/// A rule with each list on one line.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Compact<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    api_groups: Inline<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Inline<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_names: Inline<'a>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Option::is_none")]
    urls: Inline<'a>,
    verbs: Inline<'a>,
}

impl<'a> Compact<'a> {
    fn new(rule: &'a Rule) -> Self {
        let inline = |list: &'a [Text]| (!list.is_empty()).then_some(serde_saphyr::FlowSeq(list));
        Self {
            api_groups: inline(&rule.api_groups),
            resources: inline(&rule.resources),
            resource_names: inline(&rule.resource_names),
            urls: inline(&rule.urls),
            verbs: inline(&rule.verbs),
        }
    }
}

/// The name depends on the content, so a later fix never replaces an earlier one.
fn role_name(identity: &Identity, rules: &[Rule]) -> Result<String> {
    let digest = Sha256::digest(serde_json::to_vec(&(&identity.username, rules))?);
    let hash: String = digest
        .iter()
        .take(5)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let own = identity
        .account()
        .map_or(identity.username.as_str(), |(_, name)| name)
        .to_ascii_lowercase();
    let words: Vec<&str> = own
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(4)
        .collect();
    Ok(format!("{ROLE_PREFIX}{:.36}-{hash}", words.join("-")))
}

fn danger(rule: &Rule) -> Option<&'static str> {
    let has =
        |list: &[Text], wanted: &[&str]| list.iter().any(|item| wanted.contains(&item.as_str()));
    let writes = has(
        &rule.verbs,
        &["create", "update", "patch", "delete", "deletecollection"],
    );
    Some(match () {
        () if [&rule.api_groups, &rule.resources, &rule.verbs, &rule.urls]
            .into_iter()
            .flatten()
            .any(|it| it.contains('*')) =>
        {
            "a wildcard covers whatever is added later too"
        }
        () if has(&rule.verbs, &["escalate"]) => {
            "escalate lets it write roles with rules that it does not hold"
        }
        () if has(&rule.verbs, &["bind"]) => {
            "bind lets it give the role to anyone, itself included"
        }
        () if has(&rule.verbs, &["impersonate"]) => "impersonate lets it act as others",
        () if has(&rule.api_groups, &[""]) && has(&rule.resources, &["secrets"]) => {
            "Secrets hold credentials, and one can be made to hold an account's token"
        }
        () if has(&rule.api_groups, &[RBAC_GROUP]) && writes => {
            "it can change who has which rights"
        }
        () if has(
            &rule.resources,
            &["serviceaccounts/token", "pods/exec", "nodes/proxy"],
        ) =>
        {
            "it can take over other accounts"
        }
        () => return None,
    })
}

/// Well-known ways from one permission to all of them.
fn leads_to_cluster_admin(permission: &Permission) -> bool {
    let ways = [
        Access::new("escalate", RBAC_GROUP, "clusterroles"),
        Access::new("impersonate", "", "groups").named("system:masters"),
        Access::new("impersonate", "", "users"),
        Access::new("impersonate", "", "serviceaccounts"),
        Access::new("create", "", "serviceaccounts/token"),
        Access::new("create", "", "pods"),
        Access::new("create", "apps", "deployments"),
        Access::new("create", "apps", "daemonsets"),
        Access::new("create", "apps", "statefulsets"),
        Access::new("create", "batch", "jobs"),
        Access::new("list", "", "secrets"),
        Access::new("get", "", "secrets"),
    ];
    if !["", "kube-system"].contains(&permission.scope.as_field()) {
        return false;
    }
    let rule = rules::fold([&*permission.access]).remove(0);
    let binds_it = permission
        .scope
        .is_cluster()
        .then(|| Access::new("bind", RBAC_GROUP, "clusterroles").named("cluster-admin"));
    // Named or not, escalate on a ClusterRole lets its holder write any rule into one.
    permission.verb == "escalate" && permission.resource == "clusterroles"
        || ways
            .into_iter()
            .chain(binds_it)
            .any(|way| rules::covers(&rule, &way, Test::Authorizer))
}
