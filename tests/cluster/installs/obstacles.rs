//! What stops an install that has every permission.

use serde_json::{Value, json};

use super::operation::Installer::{self, Helm3, Helm4, Kubectl, KubectlSsa};
use super::operation::PATIENT;
use super::scenario::{GROUP, OWN, Scenario};
use crate::support::Cluster;
use crate::support::objects::*;

/// The installers in `failing` fail for an admin, and the check gives `code`. The scenario's others pass both.
#[track_caller]
pub fn stops(failing: &[Installer], code: &str, scenario: Scenario) {
    let cluster = Cluster::shared();
    for &installer in scenario.installers {
        let stage = scenario.stage(cluster, installer);
        let admin = cluster.in_namespace(&cluster.admin, &stage.name);
        let check = stage
            .operation()
            .check(&admin)
            .env("RBAC_PREFLIGHT_OUTPUT", "json")
            .run();
        let real = stage.operation().run(cluster, &admin, PATIENT);
        let fails = failing.contains(&installer);
        assert_eq!(real.code != 0, fails, "{real}");
        let report = check.exits(i32::from(fails)).report();
        if fails {
            report.finding(code);
            let mut reasons = installers_words(code).iter();
            assert!(
                reasons.any(|words| real.stderr.contains(words)),
                "not for {code}: {real}"
            );
        }
    }
}

/// What the real installers say where the check gives this code.
fn installers_words(code: &str) -> &'static [&'static str] {
    match code {
        "api-not-served" | "kind-not-ready" => &["no matches for kind"],
        "namespace-missing" => &["namespaces \""],
        "object-exists" => &["invalid ownership metadata", "already exists"],
        "duplicate-object" => &["already exists", "with the name"],
        "roleref-changed" => &["cannot change roleRef"],
        "invalid-object" => &[
            "is invalid",
            "unknown field",
            "not declared in schema",
            "name may not be empty",
            "generate name",
        ],
        "release-state" => &["still in use", "has no deployed releases", "not found"],
        _ => &[],
    }
}

fn owned_by(release: &str, object: Value) -> Value {
    object
        .labelled("app.kubernetes.io/managed-by", "Helm")
        .annotated("meta.helm.sh/release-name", release)
        .annotated("meta.helm.sh/release-namespace", OWN)
}

#[test]
fn a_kind_that_is_not_served() {
    stops(
        Installer::ALL,
        "api-not-served",
        Scenario::install("", &[kettle(GROUP, "a")]),
    );
}

#[test]
fn a_resource_beside_its_definition() {
    stops(
        Installer::ALL,
        "kind-not-ready",
        Scenario::install("", &[kettle_definition(GROUP), kettle(GROUP, "a")]),
    );
}

#[test]
fn a_missing_namespace() {
    let elsewhere = config_map("a").within(&format!("{OWN}-other"));
    let made = namespace(&format!("{OWN}-other"));
    stops(
        Installer::ALL,
        "namespace-missing",
        Scenario::install("", std::slice::from_ref(&elsewhere)),
    );
    // Helm sorts by kind; kubectl keeps the order of the file.
    stops(
        &[Kubectl, KubectlSsa],
        "namespace-missing",
        Scenario::install("", &[elsewhere, made]),
    );
}

#[test]
fn a_release_namespace_that_only_the_chart_creates() {
    let scenario = Scenario {
        namespace_exists: false,
        ..Scenario::install("", &[namespace(OWN), config_map("a")])
    };
    stops(Installer::HELMS, "namespace-missing", scenario);
}

#[test]
fn an_object_that_is_not_this_releases() {
    let install = || Scenario::install("", &[config_map("a")]);
    stops(
        Installer::HELMS,
        "object-exists",
        install().beside(&[config_map("a")]),
    );
    stops(
        Installer::HELMS,
        "object-exists",
        install()
            .beside(&[owned_by("other", config_map("a"))])
            .helm(""),
    );
    stops(
        &[],
        "",
        install()
            .beside(&[owned_by("demo", config_map("a"))])
            .helm(""),
    );
    let adding = Scenario::upgrade("", &[secret("a")], &[secret("a"), config_map("a")]);
    stops(
        Installer::HELMS,
        "object-exists",
        adding.beside(&[config_map("a")]).helm(""),
    );
}

#[test]
fn a_hook_left_over_from_an_earlier_run() {
    let hook = config_map("a")
        .hook("pre-install")
        .deleted_on("hook-failed");
    stops(
        &[Helm3],
        "object-exists",
        Scenario::install("", &[hook])
            .beside(&[config_map("a")])
            .helm(""),
    );
}

#[test]
fn a_hook_with_the_name_of_an_ordinary_object() {
    let twins =
        |hook: Value| Scenario::install("", &[hook.hook("pre-install"), config_map("a")]).helm("");
    stops(&[Helm3], "object-exists", twins(config_map("a")));
    stops(
        &[],
        "",
        twins(config_map("a").deleted_on("before-hook-creation,hook-succeeded")),
    );
}

#[test]
fn a_changed_role_reference() {
    let roles = [
        role("old", &[rule("get", "", "pods")]),
        role("new", &[rule("list", "", "pods")]),
    ];
    let version = |role| {
        [
            &roles[..],
            &[role_binding("a", role, &subject("User", "someone"))],
        ]
        .concat()
    };
    stops(
        Installer::ALL,
        "roleref-changed",
        Scenario::upgrade("", &version(&roles[0]), &version(&roles[1])),
    );
}

#[test]
fn an_invalid_subject_or_rule() {
    let view = cluster_role("view", &[]);
    let invalid = [
        cluster_role_binding(OWN, &view, &json!({"kind": "ServiceAccount", "name": "a"})),
        role_binding("a", &view, &json!({"kind": "Serviceaccount", "name": "a"})),
        role_binding(
            "a",
            &view,
            &json!({"kind": "ServiceAccount", "name": "a", "apiGroup": RBAC}),
        ),
        role(
            "a",
            &[json!({"nonResourceURLs": ["/metrics"], "verbs": ["get"]})],
        ),
        role("a", &[json!({"resources": ["pods"], "verbs": ["get"]})]),
    ];
    for object in invalid {
        stops(
            &[Kubectl],
            "invalid-object",
            Scenario::install("", &[object]).by(&[Kubectl]),
        );
    }
}

#[test]
fn a_generated_name() {
    let generated =
        config_map("").metadata(|metadata| *metadata = json!({"generateName": "note-"}));
    let hook = generated
        .clone()
        .hook("pre-install")
        .deleted_on("hook-failed");
    stops(
        &[Helm4, Kubectl, KubectlSsa],
        "invalid-object",
        Scenario::install("", &[hook]),
    );
    stops(
        Installer::HELMS,
        "invalid-object",
        Scenario::install("", &[generated.hook("pre-install")]).helm(""),
    );
}

#[test]
fn an_object_too_large_for_the_last_applied_annotation() {
    let sized = |bytes: usize| {
        object(
            "v1",
            "ConfigMap",
            "a",
            json!({"data": {"text": "x".repeat(bytes)}}),
        )
    };
    stops(
        &[Kubectl],
        "invalid-object",
        Scenario::install("", &[sized(262_144)]),
    );
    stops(
        &[],
        "",
        Scenario::install("", &[sized(261_000)]).by(&[Kubectl]),
    );
}

#[test]
fn a_release_in_the_wrong_state() {
    let chart = [config_map("a")];
    let release = |history: &[&[Value]], scenario: Scenario| Scenario {
        history: history.iter().map(|version| version.to_vec()).collect(),
        ..scenario.helm("")
    };
    stops(
        Installer::HELMS,
        "release-state",
        release(&[&chart], Scenario::install("", &chart)),
    );
    stops(
        Installer::HELMS,
        "release-state",
        release(&[], Scenario::upgrade("", &[], &chart)),
    );
    stops(
        Installer::HELMS,
        "release-state",
        release(&[], Scenario::uninstall("", &chart)),
    );
}
