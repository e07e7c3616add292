//! `rbac-preflight helm ...`, under both Helms.

use crate::helm::trial::{service_if, under_both_helms};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Helm, on_old_server, unique, yaml_stream};

#[test]
fn one_fix_carries_each_command_from_no_rights() {
    under_both_helms(&service_if(".Values.service"), |trial| {
        for words in [
            "install demo .",
            "upgrade demo . --set service=true",
            "uninstall demo",
        ] {
            if words.starts_with("uninstall") {
                // The objects to delete are in the stored release, which the upgrade's fix lets it list.
                trial.check(words).report(1).mentions("services");
            }
            trial.fix_once(words);
            trial.both_pass(words);
        }
    });
}

#[test]
fn a_gap_names_the_object_and_its_chart_file() {
    under_both_helms(&service_if("true"), |trial| {
        trial
            .check("install demo .")
            .report(1)
            .mentions("demo/templates/all.yaml")
            .mentions("Service/a");
    });
}

#[test]
fn values_reach_the_chart_in_every_spelling() {
    under_both_helms(&service_if(".Values.service"), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        trial.chart.write("on.yaml", "service: true");
        trial.check("install demo .").succeeds();
        for flags in [
            "-f on.yaml",
            "-fon.yaml",
            "--values=on.yaml",
            "--set service=1",
            "--set-json service=true",
            "--set-file service=on.yaml",
        ] {
            trial
                .check(&format!("install {flags} demo ."))
                .report(1)
                .mentions("services");
        }
        trial
            .check("install demo . -f -")
            .stdin("service: true")
            .report(1)
            .mentions("services");
    });
}

#[test]
fn a_lookup_sees_the_cluster() {
    under_both_helms(
        &service_if(r#"lookup "v1" "ConfigMap" .Release.Namespace "switch""#),
        |trial| {
            trial.may_do_anything_to("secrets configmaps");
            trial.check("install demo .").succeeds();
            Cluster::shared().apply_in(
                &trial.account.namespace,
                &yaml_stream([&config_map("switch")]),
            );
            trial.both_lack("services", "install demo .");
        },
    );
}

#[test]
fn refused_lookups_are_findings_and_one_fix_grants_them_all() {
    let lookups = r#"{{ $a := lookup "v1" "Pod" .Release.Namespace "one" }}{{ $b := lookup "v1" "Node" "" "" }}"#;
    under_both_helms(&format!("{lookups}\n{}", service_if("false")), |trial| {
        let report = trial.check("install demo .").report(1);
        report.mentions("lookup");
        let missing = report.missing();
        for lookup in [
            format!("get pods one in {}", trial.account.namespace),
            "list nodes".into(),
        ] {
            assert!(missing.contains(&lookup), "{report}");
        }
        trial.real("install demo .").exits(1).says("lookup");
        trial.fix_once("install demo .");
        trial.both_pass("install demo .");
    });
}

#[test]
fn capabilities_are_the_clusters() {
    let cluster = Cluster::shared();
    let group = unique("front") + ".example.com";
    cluster.apply(&yaml_stream([&kettle_definition(&group)]));
    let version = cluster.get("/version").unwrap()["gitVersion"].clone();
    let conditions = [
        (
            format!(r#".Capabilities.APIVersions.Has "{group}/v1""#),
            true,
        ),
        (
            format!(r#".Capabilities.APIVersions.Has "{group}/v1/Kettle""#),
            true,
        ),
        (
            format!("eq .Capabilities.KubeVersion.Version {version}"),
            true,
        ),
        // Helm's own offline list has this one, which no server does.
        (
            r#".Capabilities.APIVersions.Has "apps/v1beta1""#.into(),
            false,
        ),
        (
            r#"contains "apps/v1beta1" (toYaml .Capabilities)"#.into(),
            false,
        ),
    ];
    for (condition, holds) in conditions {
        under_both_helms(&service_if(&condition), |trial| {
            trial.may_do_anything_to("secrets configmaps");
            if holds {
                trial.both_lack("services", "install demo .")
            } else {
                trial.both_pass("install demo .")
            }
        });
    }
}

#[test]
fn a_template_sees_the_kinds_that_its_crds_folder_brings() {
    under_both_helms("", |trial| {
        let group = format!("{}.example.com", trial.account.namespace);
        trial.chart.write(
            "crds/kettle.yaml",
            yaml_stream([&kettle_definition(&group)]),
        );
        let guard = format!(r#"{{{{ if .Capabilities.APIVersions.Has "{group}/v1" }}}}"#);
        trial.chart.write(
            "templates/all.yaml",
            format!(
                "{guard}\n{}{{{{ end }}}}",
                yaml_stream([&kettle(&group, "a")])
            ),
        );
        trial
            .check("install demo .")
            .report(1)
            .mentions("customresourcedefinitions")
            .mentions("Kettle");
        // Without --wait, Helm 4 may render before the server has begun to serve the kind.
        trial.fix_once("install demo . --wait");
        trial.both_pass("install demo . --wait");
        trial
            .as_admin()
            .kubectl(&format!("get kettles.{group} a"))
            .succeeds();
    });
}

#[test]
fn upgrade_install_is_an_install_until_there_is_a_release() {
    under_both_helms(&service_if(".Release.IsUpgrade"), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        trial
            .check("upgrade demo .")
            .report(1)
            .finding("release-state");
        trial.both_pass("upgrade --install demo .");
        trial
            .check("install demo .")
            .report(1)
            .finding("release-state");
        trial.both_lack("services", "upgrade -i demo .");
    });
}

#[test]
#[ignore = "make test-full runs it"]
fn an_upgrade_reuses_values_when_helm_would() {
    let upgrades = [
        ("", true),
        ("--set other=1", false),
        ("--reset-values", false),
        ("--reuse-values --set other=1", true),
        ("--reset-then-reuse-values --set other=1", true),
        ("--reuse-values --set service=false", false),
    ];
    for (flags, reused) in upgrades {
        under_both_helms(
            &service_if("and .Values.service .Release.IsUpgrade"),
            |trial| {
                trial.admin_runs("install demo . --set service=true");
                trial.may_do_anything_to("secrets configmaps");
                let words = format!("upgrade demo . {flags}");
                if reused {
                    trial.both_lack("services", &words)
                } else {
                    trial.both_pass(&words)
                }
            },
        );
    }
}

#[test]
fn reuse_values_keeps_the_old_charts_defaults_too() {
    under_both_helms(
        &service_if("and .Values.service .Release.IsUpgrade"),
        |trial| {
            trial.chart.write("values.yaml", "service: true");
            trial.admin_runs("install demo .");
            trial.chart.write("values.yaml", "service: false");
            trial.may_do_anything_to("secrets configmaps");
            trial.both_lack("services", "upgrade demo . --reuse-values");
            trial.both_pass("upgrade demo . --reset-then-reuse-values");
        },
    );
}

#[test]
fn helms_own_flags_and_variables_choose_the_namespace_and_identity() {
    under_both_helms(&service_if("false"), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        let other = Cluster::shared().namespace("other");
        trial
            .check(&format!("install demo . -n {other}"))
            .report(1)
            .mentions(&other);
        trial
            .check(&format!("--namespace={other} install demo ."))
            .report(1)
            .mentions(&other);
        trial
            .check("install demo .")
            .env("HELM_NAMESPACE", &other)
            .report(1)
            .mentions(&other);

        let admin = trial.as_admin();
        let identity = |command: Cmd| command.report(0)["identity"]["username"].clone();
        // An old server cannot name someone whom it refuses nothing.
        let admins_name = if on_old_server() { "" } else { "admin" };
        assert_eq!(
            identity(
                trial
                    .check("install demo . --kubeconfig")
                    .arg(&admin.kubeconfig)
            ),
            admins_name
        );
        assert_eq!(
            identity(
                trial
                    .check("install demo .")
                    .env("HELM_KUBETOKEN", &admin.token)
            ),
            admins_name
        );
        let impersonating = trial
            .check("install demo . --kube-as-user")
            .arg(&trial.account.username);
        assert_eq!(
            identity(impersonating.env("KUBECONFIG", &admin.kubeconfig)),
            trial.account.username
        );
    });
}

#[test]
fn a_flag_that_is_not_modelled_is_refused_by_name() {
    under_both_helms(&service_if("false"), |trial| {
        trial
            .check("install demo . --no-such-flag")
            .exits(2)
            .says("--no-such-flag");
        trial
            .check("install demo . --dry-run")
            .exits(2)
            .says("--dry-run");
        trial.check("test demo").exits(2).says("helm test");
        trial
            .check("install demo .")
            .env("HELM_DRIVER", "sql")
            .exits(2)
            .says("sql");
        let other_helms = if trial.helm == Helm::V3 {
            "--server-side=false"
        } else {
            "--recreate-pods"
        };
        trial
            .check("upgrade -i demo .")
            .arg(other_helms)
            .exits(2)
            .says(other_helms.trim_end_matches("=false"));
    });
}

#[test]
fn a_chart_that_does_not_render_never_passes() {
    under_both_helms(
        r#"{{ required "set the colour" .Values.colour }}"#,
        |trial| {
            trial.may_do_anything_to("secrets");
            trial
                .check("install demo .")
                .exits(2)
                .says("set the colour");
        },
    );
}
