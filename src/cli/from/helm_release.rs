//! A Flux HelmRelease for `--from`.

use anyhow::{Context, Result, ensure};

use super::{Account, Declared};
use crate::derive::install::{HelmRelease, Installer};
use crate::model::{Key, Object, Scope, Text};

const API_VERSION: &str = "helm.toolkit.fluxcd.io/v2";

pub fn read(object: &Object, given_namespace: Option<&Text>) -> Result<Declared> {
    ensure!(
        object.api_version == API_VERSION,
        "only {API_VERSION} is modelled, and not {}",
        object.api_version
    );
    ensure!(!object.metadata.name.is_empty(), "it has no metadata.name");
    let home = Some(&object.metadata.namespace).filter(|own| !own.is_empty());
    let home = home.or(given_namespace).context(
        "it has no metadata.namespace, which decides its account and where its release is stored",
    )?;
    let resource = HelmRelease::new(object, home)?;
    let spec = &resource.spec;
    let target = Some(&spec.target_namespace).filter(|own| !own.is_empty());
    ensure!(
        target.is_none() || !object.metadata.namespace.is_empty(),
        "with spec.targetNamespace it needs a metadata.namespace, since -n names the target"
    );
    let mut renderers = spec.post_renderers.iter();
    ensure!(
        renderers.all(|renderer| renderer.kustomize.patches.is_empty()),
        "the patches of spec.postRenderers are not applied here; apply them to --manifests, and leave them out of \
         this file"
    );
    ensure!(
        !spec.drift_detection.exempts_by_selector(),
        "spec.driftDetection.ignore exempts whole objects by a labelSelector or annotationSelector, which is not \
         modelled; leave that rule out of this file to check those objects too"
    );
    Ok(Declared {
        installer: Installer::FluxHelm,
        namespace: Some(target.unwrap_or(home).clone()),
        account: account(&resource, home),
        notes: notes(&resource, object),
        options: resource.into_options(),
    })
}

fn account(resource: &HelmRelease, home: &str) -> Account {
    let name = &resource.spec.service_account_name;
    if resource.spec.kube_config.is_some() {
        Account::Unknown(
            "spec.kubeConfig names another cluster, which --context must choose".into(),
        )
    } else if name.is_empty() {
        Account::Unknown(
            "it has no spec.serviceAccountName, so the controller's flags decide who installs"
                .into(),
        )
    } else {
        Account::Named(Key::service_account(&Scope::of(home), name))
    }
}

fn notes(resource: &HelmRelease, object: &Object) -> Vec<String> {
    let (spec, mut notes) = (&resource.spec, Vec::new());
    if resource.release != object.metadata.name && spec.release_name != resource.release {
        notes.push(format!(
            "Flux names the release {}, so --manifests must be rendered with that name",
            resource.release
        ));
    }
    if spec.suspend {
        notes.push("spec.suspend is set; this is what Flux does once it is resumed".into());
    }
    if spec.kube_config.is_some() {
        notes.push(
            "spec.kubeConfig was not read; this check is of your own context's cluster".into(),
        );
    }
    let mut renderers = spec.post_renderers.iter();
    if renderers.any(|renderer| !renderer.kustomize.images.is_empty()) {
        notes.push("the images of spec.postRenderers were not applied to --manifests".into());
    }
    if spec.install.skip_crds {
        notes.push("Flux ignores spec.install.skipCRDs; spec.install.crds: Skip does that".into());
    }
    notes
}
