//! Post-renderers, `crds/`, and what else stands in Helm's output.

use super::trial::{Trial, chart, offline, post_rendered, renders, service_if, under_both_helms};
use crate::support::objects::*;
use crate::support::proxy::{Action, Proxy};
use crate::support::{Cluster, Folder, Helm, tool, yaml_stream};

const KUSTOMIZE: &str = r#"cd "$(mktemp -d)"; cat > all.yaml
echo '{resources: [all.yaml], namePrefix: my-}' > kustomization.yaml; exec "$KUBECTL" kustomize"#;

#[test]
fn a_post_renderers_first_object_counts_and_crds_pass_it_by() {
    under_both_helms(&service_if("true"), |trial| {
        let plugins = Folder::new();
        let kustomized = |command| {
            post_rendered(command, trial.helm, &plugins, KUSTOMIZE)
                .env("KUBECTL", tool("k8s/bin/kubectl"))
        };
        let words = "install demo .";
        Cluster::shared().apply(&trial.add_crd());
        let check = offline(trial.helm, &trial.chart, "", words);
        let report = kustomized(check).report(1);
        report.mentions("ConfigMap/my-a").mentions("demo/crds/");

        let check = kustomized(trial.check(words)).env("RBAC_PREFLIGHT_OUTPUT", "fix");
        Cluster::shared().apply(&check.exits(1).stdout);
        kustomized(trial.check(words)).succeeds();
        kustomized(trial.real(words)).succeeds();
    });
}

#[test]
fn only_helm_4_gives_hooks_to_a_post_renderer() {
    let mut hook = config_map("before");
    hook["metadata"]["annotations"]["helm.sh/hook"] = "pre-install".into();
    let chart = chart(&yaml_stream([&hook, &service("a")]));
    for (helm, name) in [(Helm::V3, "before"), (Helm::V4, "after")] {
        let plugins = Folder::new();
        let check = offline(helm, &chart, "", "install demo .");
        let report = post_rendered(check, helm, &plugins, "sed s/before/after/").report(1);
        report.mentions(&format!("ConfigMap/{name}"));
    }
}

/// Before 3.17 Helm has no `--take-ownership`.
#[test]
fn a_crd_that_exists_does_not_fail_an_older_helm() {
    let lookup = r#"{{ if not (lookup "v1" "Namespace" "" "default") }}{{ fail "x" }}{{ end }}"#;
    for start in ["", lookup] {
        let trial = Trial::new(Helm::V3, &format!("{start}\n{}", service_if("false")));
        Cluster::shared().apply(&trial.add_crd());
        let old = tool("helm3-old/bin/helm");
        let check = || trial.check("install demo .").env("HELM_BIN", &old);
        let admin = trial.as_admin().kubeconfig;
        check().env("KUBECONFIG", &admin).succeeds();
        if start.is_empty() {
            let real = crate::support::Cmd::new(&old).words("install demo");
            let real = real.arg(trial.chart.path()).env("KUBECONFIG", &admin);
            real.succeeds();
        }
    }
}

#[test]
fn a_chart_that_insists_on_its_own_crds_renders_and_they_count() {
    under_both_helms("", |trial| {
        trial.add_crd();
        let has = r#".Capabilities.APIVersions.Has (print .Release.Namespace ".example.com/v1")"#;
        let insist = format!(r#"{{{{ if not ({has}) }}}}{{{{ fail "x" }}}}{{{{ end }}}}"#);
        trial.chart.write("templates/all.yaml", insist);
        let report = trial.check("install demo .").report(1);
        assert_eq!(report.codes(), ["missing-permission"]);
        report.mentions("demo/crds/kettle.yaml");
    });
}

/// With a `lookup`, the dry run starts before it is known which CRDs are installed.
#[test]
fn a_chart_with_a_lookup_sees_only_the_crds_that_are_installed() {
    let lookup = r#"{{ $_ := lookup "v1" "Secret" .Release.Namespace "a" }}"#;
    let has = r#".Capabilities.APIVersions.Has "switched.example.com/v1""#;
    under_both_helms(&format!("{lookup}{}", service_if(has)), |trial| {
        let parent = "{apiVersion: v2, name: demo, version: 1.0.0,
                       dependencies: [{name: part, version: 1.0.0, condition: part.enabled}]}";
        trial.chart.write("Chart.yaml", parent);
        let part = "{apiVersion: v2, name: part, version: 1.0.0}";
        trial.chart.write("charts/part/Chart.yaml", part);
        let crd = yaml_stream([&kettle_definition("switched.example.com")]);
        trial.chart.write("charts/part/crds/kettle.yaml", crd);

        let on = trial.check("install demo . --set part.enabled=true");
        on.report(1).mentions("Service/a");
        trial.may_do_anything_to("secrets configmaps");
        trial.both_pass("install demo . --set part.enabled=false");
    });
}

#[test]
fn offline_too_a_template_sees_the_kinds_of_crds() {
    let chart = chart(&service_if(
        r#".Capabilities.APIVersions.Has "example.com/v1/Kettle""#,
    ));
    let crd = yaml_stream([&kettle_definition("example.com")]);
    chart.write("crds/kettle.yaml", crd);
    let check = offline(Helm::V3, &chart, "", "install demo .");
    check.report(1).mentions("Service/a");
}

#[test]
fn a_source_comment_inside_crds_hides_no_crd() {
    let trial = Trial::new(Helm::V3, &service_if("false"));
    let crd = trial.add_crd();
    let crd = crd.replacen("---\n", "---\n# Source: other/templates/crd.yaml\n", 1);
    trial.chart.write("crds/kettle.yaml", crd);
    let report = trial.check("install demo .").report(1);
    report.mentions("demo/crds/kettle.yaml");
}

#[test]
fn the_progress_of_a_dependency_update_is_no_object() {
    for helm in Helm::BOTH {
        let (parent, subchart, plugins) = (chart(""), chart(&service_if("true")), Folder::new());
        let metadata = format!(
            "{{apiVersion: v2, name: parent, version: 1.0.0,
              dependencies: [{{name: demo, version: 1.0.0, repository: 'file://{}'}}]}}",
            subchart.path().display()
        );
        parent.write("Chart.yaml", metadata);
        let check = offline(helm, &parent, "", "install demo . --dependency-update");
        let report = post_rendered(check, helm, &plugins, "sed '1{/^---$/d}; /^#/d'").report(1);
        report.mentions("ConfigMap/a").mentions("Service/a");
    }
}

#[test]
fn output_that_is_not_utf_8_is_refused_with_its_file() {
    let chart = chart(&service_if("false"));
    let crd = yaml_stream([&kettle_definition("example.com")]);
    chart.write("crds/kettle.yaml", [crd.as_bytes(), b"x: \xff"].concat());
    let check = offline(Helm::V4, &chart, "", "install demo .");
    check
        .exits(2)
        .says("demo/crds/kettle.yaml renders to text that is not UTF-8");
}

#[test]
fn a_chart_that_cannot_see_the_cluster_is_rendered_once() {
    let served = r#".Capabilities.APIVersions.Has "policy/v1""#;
    under_both_helms(&service_if(served), |trial| {
        let check = trial.check("install demo .");
        let run = check.env("RBAC_PREFLIGHT_DEBUG", "true").exits(1);
        assert_eq!(renders(&run), 1, "{run}");
        run.says("Service/a");
    });
}

#[test]
fn no_helm_takes_an_add_ons_group_for_granted() {
    let versions = [
        "autoscaling.k8s.io/v1",
        "custom.metrics.k8s.io/v1beta1",
        "external.metrics.k8s.io/v1beta1",
        "gateway.networking.k8s.io/v1",
        "metrics.k8s.io/v1beta1",
        "snapshot.storage.k8s.io/v1",
    ];
    let tests = versions.map(|version| format!(r#"(.Capabilities.APIVersions.Has "{version}")"#));
    under_both_helms(&service_if(&format!("or {}", tests.join(" "))), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        let check = trial.check("install demo .");
        let run = check.env("RBAC_PREFLIGHT_DEBUG", "true").succeeds();
        assert_eq!(renders(&run), 1, "{run}");
        trial.real("install demo .").succeeds();
    });
}

#[test]
fn a_name_that_helm_cannot_ask_for_fails() {
    under_both_helms(&yaml_stream([&config_map("a-%!s(<nil>)")]), |trial| {
        trial.may_do_anything_to("*");
        trial
            .real("install demo .")
            .exits(1)
            .says("may not contain");
        let report = trial.check("install demo .").report(1);
        assert_eq!(report.codes(), ["render-failed"]);
    });
}

#[test]
fn a_range_that_excludes_a_vendors_version_fails() {
    let trial = Trial::new(Helm::V4, &service_if("false"));
    let metadata = "{apiVersion: v2, name: demo, version: 1.0.0, kubeVersion: '>=1.20.0'}";
    trial.chart.write("Chart.yaml", metadata);
    trial.may_do_anything_to("*");
    let vendor = Proxy::start(&trial.account.kubeconfig, |call| {
        if !call.is("version") {
            return Action::Forward;
        }
        Action::edit(|version| version["gitVersion"] = "v1.34.3-eks-1".into())
    });
    let real = trial.real("install demo .");
    let real = real.env("KUBECONFIG", vendor.kubeconfig());
    real.exits(1).says("incompatible");
    let check = trial.check("install demo .");
    let report = check.env("KUBECONFIG", vendor.kubeconfig()).report(1);
    assert_eq!(report.codes(), ["render-failed"]);
}
