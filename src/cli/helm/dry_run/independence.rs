//! Whether a chart renders alike with a cluster and without one.
//!
//! Helm's dry run against a cluster costs some milliseconds for each object, so it is left out where the chart's text
//! proves that the draft is the same. Any doubt means that it is run.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::DryRun;
use super::rendered_text::may_call_lookup;
use crate::derive::install::Stage;
use crate::model::{Catalog, Object, pattern};

/// Any use of the served APIs, with its argument if that is a literal. A CRD's description may have the bare word.
static API_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u)[."`]APIVersions(?:\.Has +"([\w./-]+)")?"#));

/// `.Capabilities` as a whole, of which `toYaml` prints all the served APIs.
static ALL_CAPABILITIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u)[."]Capabilities"?[\s)|}-]"#));

/// Groups of `k8s.io` that charts often test for, and that add-ons bring. No Helm takes them for granted.
const ADD_ON_GROUPS: [&str; 6] = [
    "autoscaling.k8s.io",
    "custom.metrics.k8s.io",
    "external.metrics.k8s.io",
    "gateway.networking.k8s.io",
    "metrics.k8s.io",
    "snapshot.storage.k8s.io",
];

/// How a render against the cluster may differ from the draft.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    None,
    /// Only if a `lookup` finds something.
    OnLookups,
    Any,
}

impl DryRun<'_> {
    /// `draft` is empty if it is yet to be rendered.
    pub async fn dependence(&self, draft: &[Arc<Object>]) -> Dependence {
        let is_alike = draft.iter().all(|object| can_be_asked_for(object))
            && self
                .is_alike_but_for_lookups(&Stage::Crds.pick(draft))
                .await;
        if !is_alike {
            Dependence::Any
        } else if self.may_render(may_call_lookup).await {
            Dependence::OnLookups
        } else {
            Dependence::None
        }
    }

    /// `crds` are those that the install adds, which the draft does not see as served.
    async fn is_alike_but_for_lookups(&self, crds: &[Arc<Object>]) -> bool {
        let renderer = self.renderer;
        if renderer.has_post_renderer() || renderer.command.is_on("dependency-update") {
            return false;
        }
        let Some(text) = renderer.chart.text().await else {
            return false;
        };
        let is_version_alike = is_plain(renderer.version.as_ref());
        // Helm 4 drops a vendor's suffix before it tests the chart's range, but only without a cluster.
        let has_range = |metadata: &String| metadata.contains("kubeVersion");
        if !is_version_alike && text.files.get("Chart.yaml").is_none_or(has_range) {
            return false;
        }
        let sees_the_cluster = |text: &str| {
            ALL_CAPABILITIES.is_match(text)
                || !tests_apis_alike(text, &self.facts.catalog, crds)
                || !is_version_alike && text.contains("KubeVersion")
        };
        !self.may_render(sees_the_cluster).await
    }
}

/// With a cluster, Helm stops at a name that cannot be part of a URL, such as one with `%!s(<nil>)` in it.
fn can_be_asked_for(object: &Object) -> bool {
    let name = object.metadata.name.as_str();
    !name.contains(['/', '%']) && !matches!(name, "." | "..")
}

/// Without a cluster, Helm adds every version of Kubernetes' own groups that it knows to those that it is told.
fn tests_apis_alike(template: &str, served: &Catalog, crds: &[Arc<Object>]) -> bool {
    API_TEST.captures_iter(template).all(|test| {
        let Some(api) = test.get(1).map(|literal| literal.as_str()) else {
            return false;
        };
        let is_served = served.all().any(|known| {
            let version = known.api_version();
            api == version || api == format!("{version}/{}", known.kind)
        });
        let group = api.split('/').next().unwrap_or_default();
        let is_built_in =
            !group.contains('.') || group.ends_with(".k8s.io") && !ADD_ON_GROUPS.contains(&group);
        let mut shipped = crds.iter().flat_map(|crd| crd.defined_apis());
        is_served || !(is_built_in || shipped.any(|api| api.group == group))
    })
}

/// Helm takes the major and minor from a server as they are, such as `34+`, and otherwise from the whole version.
fn is_plain(version: Option<&Value>) -> bool {
    let field = |name: &str| version?[name].as_str();
    let (Some(whole), Some(major), Some(minor)) =
        (field("gitVersion"), field("major"), field("minor"))
    else {
        return false;
    };
    let patch = whole.strip_prefix(&format!("v{major}.{minor}."));
    patch.is_some_and(|patch| patch.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rbac::stock;

    fn is_alike(test: &str) -> bool {
        tests_apis_alike(
            &format!("{{{{ if .Capabilities.{test} }}}}"),
            &stock::CATALOG,
            &[],
        )
    }

    #[test]
    fn a_served_api_and_another_projects_are_alike() {
        assert!(is_alike(
            r#"APIVersions.Has "policy/v1/PodDisruptionBudget""#
        ));
        assert!(is_alike(r#"APIVersions.Has "monitoring.coreos.com/v1""#));
        assert!(is_alike(r#"APIVersions.Has "autoscaling.k8s.io/v1""#));
    }

    #[test]
    fn a_removed_api_and_a_computed_one_are_not() {
        assert!(!is_alike(r#"APIVersions.Has "policy/v1beta1""#));
        assert!(!is_alike(r#"APIVersions.Has "networking.k8s.io/v1beta1""#));
        assert!(!is_alike("APIVersions.Has .Values.api"));
        assert!(!is_alike("APIVersions | toYaml"));
    }

    #[test]
    fn the_word_in_a_description_is_no_test() {
        let description = "description: APIVersions specifies the versions";
        assert!(tests_apis_alike(description, &stock::CATALOG, &[]));
    }

    #[test]
    fn a_vendors_version_is_not_plain() {
        let version = |whole, minor| json!({"gitVersion": whole, "major": "1", "minor": minor});
        assert!(is_plain(Some(&version("v1.34.3", "34"))));
        assert!(!is_plain(Some(&version("v1.34.3-eks-1", "34+"))));
        assert!(!is_plain(Some(&version("v1.34.3+k3s1", "34"))));
    }
}
