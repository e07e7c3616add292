//! The parts of a ClusterServiceVersion that decide what OLM makes of it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::lenient::{or_default, typed};
use crate::model::{Object, Rule};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub install: Install,
    #[serde(default, deserialize_with = "or_default")]
    pub install_modes: Vec<InstallMode>,
    #[serde(default, deserialize_with = "or_default")]
    pub customresourcedefinitions: Crds,
    #[serde(default, deserialize_with = "or_default")]
    apiservicedefinitions: ApiServices,
    #[serde(default, deserialize_with = "or_default")]
    webhookdefinitions: Vec<Served>,
}

#[derive(Deserialize)]
pub struct Install {
    #[serde(default, deserialize_with = "or_default")]
    pub spec: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(deserialize_with = "or_default")]
    pub permissions: Vec<Grant>,
    #[serde(deserialize_with = "or_default")]
    pub cluster_permissions: Vec<Grant>,
    #[serde(deserialize_with = "or_default")]
    pub deployments: Vec<Deployment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    #[serde(default, deserialize_with = "or_default")]
    pub service_account_name: String,
    #[serde(default, deserialize_with = "without_stray_fields")]
    pub rules: Vec<Value>,
}

/// OLM decodes each rule into its Go type, which drops the fields that a rule does not have.
fn without_stray_fields<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Value>, D::Error> {
    let mut rules: Vec<Value> = or_default(from)?;
    for fields in rules.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|key, _| Rule::FIELDS.contains(&key.as_str()));
    }
    Ok(rules)
}

#[derive(Deserialize)]
pub struct Deployment {
    pub name: String,
    #[serde(default)]
    pub spec: Value,
}

#[derive(Deserialize)]
pub struct InstallMode {
    #[serde(rename = "type")]
    pub name: String,
    #[serde(default)]
    pub supported: bool,
}

#[derive(Default, Deserialize)]
pub struct Crds {
    #[serde(default, deserialize_with = "or_default")]
    pub owned: Vec<OwnedCrd>,
}

#[derive(Deserialize)]
pub struct OwnedCrd {
    pub name: String,
    pub kind: String,
    pub version: String,
}

#[derive(Default, Deserialize)]
struct ApiServices {
    #[serde(default, deserialize_with = "or_default")]
    owned: Vec<Served>,
}

/// A webhook or an APIService.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Served {
    #[serde(default, deserialize_with = "or_default")]
    deployment_name: String,
}

impl Spec {
    pub fn of(csv: &Object) -> Result<Self> {
        typed(&csv.body()["spec"]).context("spec")
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.install
            .spec
            .permissions
            .iter()
            .chain(&self.install.spec.cluster_permissions)
    }

    /// The ServiceAccounts that it grants anything to.
    pub fn accounts(&self) -> BTreeSet<&str> {
        self.grants().map(Grant::account).collect()
    }

    pub fn supports(&self, mode: &str) -> bool {
        self.install_modes
            .iter()
            .any(|own| own.name == mode && own.supported)
    }

    /// The Deployments behind a webhook or an APIService.
    pub fn servers(&self) -> impl Iterator<Item = &Deployment> {
        self.install.spec.deployments.iter().filter(|deployment| {
            let mut served = self
                .webhookdefinitions
                .iter()
                .chain(&self.apiservicedefinitions.owned);
            served.any(|served| served.deployment_name == deployment.name)
        })
    }
}

impl Grant {
    /// An entry that names no account is a finding, and is then read as meant for `default`.
    pub fn account(&self) -> &str {
        if self.service_account_name.is_empty() {
            "default"
        } else {
            &self.service_account_name
        }
    }
}

impl Deployment {
    /// OLM does not look at the deprecated `serviceAccount` field.
    pub fn account(&self) -> &str {
        let name = self.spec["template"]["spec"]["serviceAccountName"].as_str();
        name.filter(|name| !name.is_empty()).unwrap_or("default")
    }
}
