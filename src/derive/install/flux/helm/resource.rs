//! A HelmRelease: how it names and places its release, and the options that it gives to each of Helm's commands.

use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::spec::{Named, Spec, WaitStrategy};
use crate::derive::install::gitops::{Declaration, FLUX_HELM_GROUP, GitOps};
use crate::derive::install::helm::Stage;
use crate::derive::install::options::{Options, Wait};
use crate::model::{Object, Text};

/// The Helm library of helm-controller 1.6.
const HELM_VERSION: [u32; 3] = [4, 2, 1];
const DEFAULT_MAX_HISTORY: i64 = 5;

#[derive(Debug, Default)]
pub struct HelmRelease {
    pub spec: Spec,
    /// None where flags stand in for the resource.
    pub declaration: Option<Declaration>,
    /// Empty if it is not known.
    pub release: Text,
    /// None for the namespace of the objects.
    pub storage_namespace: Option<Text>,
}

impl HelmRelease {
    /// `namespace` is where the resource itself lives.
    pub fn new(object: &Object, namespace: &Text) -> Result<Self> {
        let mut spec = Spec::of(object.body())?;
        let name = &object.metadata.name;
        let release = if !spec.release_name.is_empty() {
            spec.release_name.to_string()
        } else if spec.target_namespace.is_empty() {
            name.to_string()
        } else {
            format!("{}-{name}", spec.target_namespace)
        };
        let storage_namespace = Some(&spec.storage_namespace).filter(|own| !own.is_empty());
        let storage_namespace = Some(storage_namespace.unwrap_or(namespace).clone());
        spec.install.create_namespace &= !spec.target_namespace.is_empty();
        for (label, value) in [("name", name), ("namespace", namespace)] {
            let labels = &mut spec.common_metadata.labels;
            labels.insert(format!("{FLUX_HELM_GROUP}/{label}"), value.to_string());
        }
        Ok(Self {
            spec,
            declaration: Some(Declaration::new(object, namespace)),
            release: shortened(&release).into(),
            storage_namespace,
        })
    }

    /// One that sets only what the flags of `check` can.
    pub fn of_flags(options: &Options) -> Self {
        let mut spec = Spec::default();
        spec.install.create_namespace = options.create_namespace;
        spec.install.disable_hooks = options.no_hooks;
        spec.upgrade.disable_hooks = options.no_hooks;
        spec.rollback.disable_hooks = options.no_hooks;
        spec.uninstall.disable_hooks = options.no_hooks;
        if options.wait == Some(Wait::Legacy) {
            let name = WaitStrategy::Legacy;
            spec.wait_strategy = Some(Named { name });
        }
        Self {
            spec,
            release: options.release.clone(),
            ..Self::default()
        }
    }

    /// The options of a check that is about this resource.
    pub fn into_options(self) -> Options {
        let common = self.common_options();
        Options {
            gitops: Some(GitOps::FluxHelm(Arc::new(self))),
            ..common
        }
    }

    /// The object as the controller hands it to Helm, with `commonMetadata` and the labels that name this resource.
    pub fn labelled(&self, object: &Arc<Object>) -> Result<Arc<Object>> {
        if Stage::of(object) != Stage::Ordinary {
            return Ok(object.clone());
        }
        let (common, mut body) = (&self.spec.common_metadata, object.body());
        for (field, entries) in [
            ("labels", &common.labels),
            ("annotations", &common.annotations),
        ] {
            for (key, value) in entries {
                body["metadata"][field][key] = value.as_str().into();
            }
        }
        let mut labelled = Object::new(&body)?;
        labelled.location.clone_from(&object.location);
        labelled.chart_file.clone_from(&object.chart_file);
        labelled.list.clone_from(&object.list);
        labelled.in_bundle = object.in_bundle;
        Ok(Arc::new(labelled))
    }

    pub(super) fn common_options(&self) -> Options {
        let max_history = self.spec.max_history.unwrap_or(DEFAULT_MAX_HISTORY);
        Options {
            release: self.release.clone(),
            storage_namespace: self.storage_namespace.clone(),
            helm_version: Some(HELM_VERSION),
            // To Helm, a negative limit is none.
            history_max: Some(usize::try_from(max_history).unwrap_or(0)),
            // The controller writes them itself.
            skip_crds: true,
            ..Options::default()
        }
    }

    /// The controller has its poller go by the name of Helm's watcher.
    fn wait(&self, is_disabled: bool) -> Option<Wait> {
        let strategy = self.spec.wait_strategy.as_ref().map(|named| named.name);
        match strategy {
            _ if is_disabled => None,
            Some(WaitStrategy::Legacy) => Some(Wait::Legacy),
            Some(WaitStrategy::Poller) | None => Some(Wait::Watcher),
        }
    }

    pub(super) fn install_options(&self) -> Options {
        let install = &self.spec.install;
        Options {
            wait: self.wait(install.disable_wait),
            wait_for_jobs: !install.disable_wait_for_jobs,
            no_hooks: install.disable_hooks,
            take_ownership: !install.disable_take_ownership,
            disable_openapi_validation: install.disable_openapi_validation,
            server_side: install.server_side_apply,
            create_namespace: install.create_namespace,
            replace: install.replace,
            ..self.common_options()
        }
    }

    pub(super) fn upgrade_options(&self) -> Options {
        let upgrade = &self.spec.upgrade;
        Options {
            wait: self.wait(upgrade.disable_wait),
            wait_for_jobs: !upgrade.disable_wait_for_jobs,
            no_hooks: upgrade.disable_hooks,
            take_ownership: !upgrade.disable_take_ownership,
            disable_openapi_validation: upgrade.disable_openapi_validation,
            server_side: upgrade.server_side_apply.as_flag(),
            force_replace: upgrade.force,
            ..self.common_options()
        }
    }

    pub(super) fn rollback_options(&self) -> Options {
        let rollback = &self.spec.rollback;
        Options {
            wait: self.wait(rollback.disable_wait),
            wait_for_jobs: !rollback.disable_wait_for_jobs,
            no_hooks: rollback.disable_hooks,
            server_side: rollback.server_side_apply.as_flag(),
            force_replace: rollback.force,
            cleanup_on_fail: rollback.cleanup_on_fail,
            ..self.common_options()
        }
    }

    pub(super) fn uninstall_options(&self) -> Options {
        let uninstall = &self.spec.uninstall;
        Options {
            wait: self.wait(uninstall.disable_wait),
            no_hooks: uninstall.disable_hooks,
            keep_history: uninstall.keep_history,
            ignore_not_found: true,
            ..self.common_options()
        }
    }
}

/// A name that is too long for Helm ends in part of its hash.
fn shortened(name: &str) -> String {
    if name.len() <= 53 {
        return name.into();
    }
    let start: String = name.chars().take(40).collect();
    let hash = Sha256::digest(name);
    let hash: String = hash[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{start}-{hash}")
}
