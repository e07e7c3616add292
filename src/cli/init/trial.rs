//! Renders of the working copy, with some booleans and strings set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::copy::VALUES_KIND;
use crate::cli::helm::chart::ChartText;
use crate::cli::helm::output::{self, Unreadable};
use crate::cli::helm::{Program, complaint};
use crate::model::{Key, Object, RBAC_GROUP, Scope};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::Rbac;

pub const RELEASE: &str = "release";
const NAMESPACE: &str = "namespace";
const OTHER_KINDS: [&str; 4] = [
    "ServiceAccount",
    "Namespace",
    "CustomResourceDefinition",
    "APIService",
];

/// Values by their path.
pub type Flips = BTreeMap<Vec<String>, Value>;

pub struct Trials<'a> {
    pub program: &'a Program,
    pub chart: &'a Path,
    pub text: &'a ChartText,
    /// The user's flags that give values.
    pub values: Vec<String>,
}

pub struct Trial {
    /// Without the hooks that do not last.
    pub objects: Vec<Arc<Object>>,
    /// Merged, with those of the subcharts that are on.
    pub values: Value,
}

impl Trials<'_> {
    pub async fn defaults(&self) -> Result<Trial> {
        self.render(&Flips::new()).await?.map_err(|why| {
            anyhow!("{why}. If the chart requires values, give them after its name with --set or --values")
        })
    }

    /// The inner error says why the chart does not render.
    pub async fn render(&self, flips: &Flips) -> Result<Result<Trial, String>> {
        let mut arguments = vec![
            "template".into(),
            RELEASE.into(),
            self.chart.to_string_lossy().into(),
            format!("--namespace={NAMESPACE}"),
        ];
        arguments.extend_from_slice(&self.values);
        arguments.extend(flips.iter().map(|(path, value)| match value {
            Value::String(text) => format!("--set-literal={}={text}", path.join(".")),
            _ => format!("--set={}={value}", path.join(".")),
        }));
        let printed = match self.program.run(&arguments, None, &[]).await? {
            Ok(printed) => printed,
            Err(complaint) => return Ok(Err(complaint::describe(&complaint, self.text))),
        };
        let parts = output::parts(output::without_progress(&printed));
        let mut objects = match parts.and_then(|parts| output::objects(&parts)) {
            Ok(objects) => objects,
            Err(Unreadable(why)) => return Ok(Err(why)),
        };
        let printer = objects.iter().find(|object| object.kind == VALUES_KIND);
        let printer = printer.map_or(json!({}), |printer| printer.body());
        let encoded = printer["json"]
            .as_str()
            .and_then(|text| text.strip_prefix('x'));
        let values =
            BASE64_STANDARD.decode(encoded.context("Helm did not print the chart's values")?)?;
        objects.retain(|object| object.kind != VALUES_KIND && lasts(object));
        Ok(Ok(Trial {
            objects,
            values: serde_json::from_slice(&values)?,
        }))
    }
}

impl Trial {
    /// The files that rendered something that the hook has to see, from the chart's root.
    pub fn files(&self) -> BTreeSet<String> {
        let is_wanted = |object: &&Arc<Object>| {
            object.group() == RBAC_GROUP
                || OTHER_KINDS.contains(&object.kind.as_str())
                || object.pod_template().is_some()
        };
        let wanted = self.objects.iter().filter(is_wanted);
        wanted
            .filter_map(|object| Some(object.chart_file.as_ref()?.split_once('/')?.1.into()))
            .collect()
    }

    /// The bindings to a role that is there, for each workload. A role from outside the chart is taken to be there
    /// unless it is one of `own_roles`.
    pub fn bindings(&self, own_roles: &Rbac) -> BTreeMap<Key, BTreeSet<Key>> {
        let rbac = self.rbac();
        let mut bindings = BTreeMap::new();
        for (workload, account) in self.workloads() {
            let mut grants = rbac.given_to(&account).grants;
            grants.retain(|grant| {
                grant.role_object.is_some() || !own_roles.objects().contains_key(&grant.role)
            });
            bindings.insert(
                workload,
                grants.into_iter().map(|grant| grant.binding).collect(),
            );
        }
        bindings
    }

    pub fn rbac(&self) -> Rbac {
        let objects = self.objects.iter();
        Rbac::new(objects.map(|object| (rbac_key(object, NAMESPACE), object.clone())))
    }

    /// The account of each.
    pub fn workloads(&self) -> BTreeMap<Key, Key> {
        let account_of = |object: &Arc<Object>| {
            let scope = Scope::of(object.namespace_or(NAMESPACE));
            let account = Key::service_account(&scope, &object.pod_template()?.account);
            Some((object.key(&scope), account))
        };
        self.objects.iter().filter_map(account_of).collect()
    }

    pub fn bound_accounts(&self) -> BTreeSet<Key> {
        let rbac = self.rbac();
        let accounts = self.workloads().into_values();
        accounts
            .filter(|account| !rbac.given_to(account).grants.is_empty())
            .collect()
    }
}

/// As `rbac-preflight.lasts` in the chart.
fn lasts(object: &Object) -> bool {
    let policy = object
        .annotation("helm.sh/hook-delete-policy")
        .unwrap_or_default();
    object
        .annotation("helm.sh/hook")
        .is_none_or(|events| events.contains("-install") && !policy.contains("hook-succeeded"))
}
