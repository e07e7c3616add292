//! The roles and bindings that OLM makes for an operator. Their names are not OLM's hashed ones.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::GROUP;
use super::csv::{Deployment, Grant, Spec};
use crate::limits;
use crate::model::{Code, Finding, Identity, Key, Object, RBAC_GROUP, Rule, RuleSet, Scope, Text};
use crate::rbac::binding::{rbac_key, role_given};
use crate::rbac::grant::role_with_binding;
use crate::rbac::rules::{self, Test};
use crate::rbac::stock;

pub struct Operator<'a> {
    pub csv: &'a Object,
    pub spec: &'a Spec,
    /// The namespace that it runs in.
    pub home: &'a str,
    /// Where the input's objects go that name no namespace.
    pub default_namespace: &'a str,
}

impl Operator<'_> {
    pub fn fault(&self) -> Option<Finding> {
        self.spec
            .grants()
            .find(|grant| grant.service_account_name.is_empty())?;
        let message = format!(
            "{} has permissions with no serviceAccountName, which OLM cannot grant",
            self.csv.label()
        );
        Some(Finding::error(Code::InvalidObject, message).about(self.csv))
    }

    pub fn rbac(&self, targets: &[Text], beside: &[Arc<Object>]) -> Result<Vec<Value>> {
        let strategy = &self.spec.install.spec;
        let home = Scope::of(self.home);
        let mut made = Vec::new();
        for (index, grant) in strategy.cluster_permissions.iter().enumerate() {
            let name = self.name(&format!("cluster-permissions-{index}"));
            made.extend(self.grant(&name, &Scope::Cluster, &grant.rules, grant.account()));
        }
        let is_lifted = targets.is_empty() && !self.holds_permissions_everywhere(beside)?;
        let others = targets
            .iter()
            .filter(|target| *target != self.home)
            .map(|target| Scope::of(target));
        let scopes: Vec<Scope> = std::iter::once(home.clone()).chain(others).collect();
        for (index, grant) in strategy.permissions.iter().enumerate() {
            let name = self.name(&format!("permissions-{index}"));
            for scope in &scopes {
                made.extend(self.grant(&name, scope, &grant.rules, grant.account()));
            }
            if is_lifted {
                let mut rules = grant.rules.clone();
                rules.push(json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}));
                made.extend(self.grant(&name, &Scope::Cluster, &rules, grant.account()));
            }
        }
        let condition = [json!({
            "apiGroups": [GROUP],
            "resources": ["operatorconditions"],
            "resourceNames": [self.csv.metadata.name],
            "verbs": ["get", "update", "patch"],
        })];
        let mut accounts = self.spec.accounts();
        if accounts.is_empty() {
            accounts.insert("default");
        }
        for account in accounts {
            made.extend(self.grant(
                &self.name(&format!("condition-{account}")),
                &home,
                &condition,
                account,
            ));
        }
        for deployment in self.spec.servers() {
            made.extend(self.for_server(deployment));
        }
        Ok(made)
    }

    /// The same CSV may be in several namespaces, and their ClusterRoles must not replace each other.
    fn name(&self, suffix: &str) -> String {
        let csv = &self.csv.metadata.name;
        if self.home == self.default_namespace {
            format!("{csv}-{suffix}")
        } else {
            format!("{csv}-{}-{suffix}", self.home)
        }
    }

    fn grant(&self, name: &str, scope: &Scope, rules: &[Value], account: &str) -> [Value; 2] {
        role_with_binding(name, scope, rules, &self.identity(account))
    }

    fn identity(&self, account: &str) -> Identity {
        Identity::impersonated(
            &format!("system:serviceaccount:{}:{account}", self.home),
            &[],
        )
    }

    /// A Deployment behind a webhook or an APIService may read its certificate, and ask the server about its callers.
    fn for_server(&self, deployment: &Deployment) -> [Value; 4] {
        let (service, account) = (format!("{}-service", deployment.name), deployment.account());
        let secret = format!("{service}-cert");
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": [secret], "verbs": ["get"]});
        let [role, binding] = self.grant(&secret, &Scope::of(self.home), &[rule], account);
        let bind_to = |built_in: &str, scope: &Scope, name: String| {
            let [_, mut binding] = self.grant(built_in, scope, &[], account);
            binding["metadata"]["name"] = name.into();
            binding
        };
        [
            role,
            binding,
            bind_to(
                "system:auth-delegator",
                &Scope::Cluster,
                format!("{service}-system:auth-delegator"),
            ),
            bind_to(
                "extension-apiserver-authentication-reader",
                &Scope::of("kube-system"),
                format!("{service}-auth-reader"),
            ),
        ]
    }

    /// OLM lifts `permissions` to the cluster only if some account lacks some of them there.
    fn holds_permissions_everywhere(&self, beside: &[Arc<Object>]) -> Result<bool> {
        for grant in &self.spec.install.spec.permissions {
            let wanted = parsed_rules(grant)?;
            // The role is refused later for its size.
            if rules::size(&wanted) > limits::PERMISSIONS {
                return Ok(false);
            }
            let held = RuleSet::from(self.cluster_wide_rules(grant.account(), beside)?);
            let mut accesses = wanted.iter().flat_map(rules::accesses);
            if !accesses.all(|access| held.covers(&access, Test::Authorizer)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the account gets from `clusterPermissions`, and from the input's ClusterRoleBindings.
    fn cluster_wide_rules(&self, account: &str, beside: &[Arc<Object>]) -> Result<Vec<Rule>> {
        let mut held = Vec::new();
        for grant in self
            .spec
            .install
            .spec
            .cluster_permissions
            .iter()
            .filter(|grant| grant.account() == account)
        {
            held.extend(parsed_rules(grant)?);
        }
        let identity = self.identity(account);
        let find = |key: &Key| {
            let given = beside
                .iter()
                .rfind(|other| rbac_key(other, self.default_namespace) == *key);
            given.or_else(|| stock::get(key))
        };
        for binding in beside
            .iter()
            .filter(|other| other.is(RBAC_GROUP, "ClusterRoleBinding"))
        {
            let Some(key) = role_given(binding, &Scope::Cluster, &identity) else {
                continue;
            };
            if let Some(role) = find(&key).and_then(|role| role.role()) {
                held.extend(role.rules.iter().cloned());
            }
        }
        Ok(held)
    }
}

fn parsed_rules(grant: &Grant) -> Result<Vec<Rule>> {
    Ok(Rule::in_manifest(&Value::from(grant.rules.clone()))?)
}
