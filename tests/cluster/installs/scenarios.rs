//! Small charts, each about one thing that an installer or the server does.

use serde_json::{Value, json};

use super::operation::Installer::{self, Helm3, Helm4, Kubectl, KubectlSsa};
use super::scenario::{GROUP, OWN, Scenario, the_installer};
use crate::support::objects::*;
use crate::support::on_old_server;

pub fn all() -> Vec<Scenario> {
    [
        installs(),
        lists(),
        hooks(),
        waits(),
        upgrades(),
        uninstalls(),
        escalation(),
        rights_midway(),
        admission(),
    ]
    .concat()
}

pub fn someone() -> Value {
    subject("User", "someone")
}

pub fn reader() -> Value {
    role("reader", &[rule("get", "", "pods")])
}

fn installs() -> Vec<Scenario> {
    let settings = [config_map("settings")];
    let with_crd = |name, templates: &[Value]| Scenario {
        crds: vec![kettle_definition(GROUP)],
        ..Scenario::install(name, templates).helm("")
    };
    vec![
        Scenario::install(
            "plain objects",
            &[config_map("settings"), cluster_role(OWN, &[])],
        ),
        Scenario {
            driver: "configmap",
            ..Scenario::install("configmap driver", &[secret("token")]).helm("")
        },
        Scenario::install("--create-namespace, present", &settings).helm("--create-namespace"),
        Scenario {
            namespace_exists: false,
            ..Scenario::install("--create-namespace, absent", &settings)
        }
        .helm("--create-namespace"),
        Scenario {
            namespace_exists: false,
            ..Scenario::install("own Namespace", &[namespace(OWN), config_map("a")])
        }
        .by(&[Kubectl, KubectlSsa]),
        with_crd("crds/, absent", &settings),
        with_crd("crds/, present", &[]).beside(&[kettle_definition(GROUP)]),
        with_crd("crds/ with --wait", &[]).helm("--wait"),
        with_crd("--skip-crds", &settings).helm("--skip-crds"),
        Scenario::install("--server-side=false", &settings)
            .helm("--server-side=false")
            .by(&[Helm4]),
        Scenario {
            history: Vec::new(),
            ..Scenario::upgrade("upgrade --install, no release", &[], &settings)
        }
        .helm("--install"),
        Scenario::install("--take-ownership", &[config_map("a").changed()])
            .helm("--take-ownership")
            .beside(&[config_map("a")]),
    ]
}

pub fn list_of(kind: &str, items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {}, "items": items})
}

fn lists() -> Vec<Scenario> {
    let binding = role_binding("reader", &reader(), &someone());
    let kept = [
        list_of("List", &[config_map("kept")]).kept(),
        list_of("List", &[service_account("deleted").kept()]),
    ];
    vec![
        Scenario::install(
            "typed list",
            &[list_of("ConfigMapList", &[config_map("a")])],
        ),
        Scenario::install(
            "Role in a List, binding outside",
            &[list_of("List", &[reader()]), binding],
        ),
        Scenario::install(
            "List as a hook",
            &[list_of("List", &[config_map("a")]).hook("pre-install")],
        )
        .helm(""),
        Scenario::install(
            "hook in a List",
            &[list_of("List", &[config_map("a").hook("test")])],
        )
        .helm(""),
        Scenario::uninstall("uninstall of a kept List", &kept).helm(""),
        Scenario::install("the same object twice", &[config_map("a"), config_map("a")])
            .by(&[Helm4, Kubectl, KubectlSsa]),
    ]
}

fn hooks() -> Vec<Scenario> {
    let migrate = || job("migrate").hook("pre-install");
    let policies = [
        config_map("after-success")
            .hook("post-install")
            .deleted_on("hook-succeeded"),
        secret("after-failure")
            .hook("pre-install")
            .deleted_on("hook-failed"),
        pod("test").hook("test"),
        service("on-upgrade").hook("pre-upgrade"),
    ];
    let with_cleanup = [
        config_map("settings"),
        pod("cleanup")
            .hook("pre-delete")
            .deleted_on("hook-succeeded"),
    ];
    vec![
        Scenario::install("Job hook", &[migrate()]).helm(""),
        Scenario::install("Job hook with --wait", &[migrate()])
            .helm("--wait")
            .by(&[Helm4]),
        Scenario::install("Job hook with --wait=legacy", &[migrate()])
            .helm("--wait=legacy")
            .by(&[Helm4]),
        Scenario::install("hook delete policies", &policies).helm(""),
        Scenario::install("--no-hooks", &[migrate(), config_map("settings")]).helm("--no-hooks"),
        Scenario::install(
            "hook binding before its Role",
            &[
                role_binding("a-binding", &reader(), &someone()).hook("pre-install"),
                reader().hook("pre-install"),
            ],
        )
        .helm(""),
        Scenario::upgrade(
            "upgrade hook",
            &[],
            &[config_map("note").hook("post-upgrade")],
        )
        .helm(""),
        Scenario::uninstall("delete hook", &with_cleanup).helm(""),
    ]
}

fn waits() -> Vec<Scenario> {
    let web = [workload("Deployment", "web"), service("web")];
    let others = [
        workload("StatefulSet", "store"),
        workload("DaemonSet", "agent"),
        workload("ReplicaSet", "pool"),
    ];
    vec![
        Scenario::install("--wait, Deployment", &web).helm("--wait"),
        Scenario::install("--wait=legacy, Deployment", &web[..1])
            .helm("--wait=legacy")
            .by(&[Helm4]),
        Scenario::install("--wait, other workloads", &others).helm("--wait"),
        Scenario::uninstall("uninstall --wait", &[config_map("settings")]).helm("--wait"),
    ]
}

fn upgrades() -> Vec<Scenario> {
    let before = [
        config_map("same"),
        config_map("changes"),
        secret("string-data"),
    ];
    let after = [
        config_map("same"),
        config_map("changes").changed(),
        secret("string-data"),
        service("added"),
    ];
    let (settings, changed) = ([config_map("settings")], [config_map("settings").changed()]);
    let with_extras = [
        config_map("settings"),
        service("removed"),
        service_account("kept").kept(),
    ];
    vec![
        Scenario::upgrade("same, changed and added objects", &before, &after),
        Scenario::upgrade("removed and kept objects", &with_extras, &settings).helm(""),
        Scenario {
            installed_by: Some(Helm3),
            ..Scenario::upgrade("release made by Helm 3", &before[..2], &after[..2])
        }
        .by(&[Helm4]),
        Scenario {
            history: vec![settings.to_vec(); 2],
            ..Scenario::upgrade("--history-max", &[], &changed)
        }
        .helm("--history-max=2"),
        Scenario::upgrade("--force", &settings, &settings)
            .helm("--force")
            .by(&[Helm3]),
        Scenario::upgrade("relabelled Role", &[reader()], &[reader().changed()]),
        Scenario::upgrade("unchanged Role", &[reader()], &[reader()]).by(&[Helm3, Kubectl]),
        // A role that may not be read is taken to have changed.
        Scenario::upgrade("unchanged Role, readable", &[reader()], &[reader()])
            .holding(OWN, &[rule("get", RBAC, "roles")])
            .by(&[KubectlSsa]),
    ]
}

fn uninstalls() -> Vec<Scenario> {
    let objects = [config_map("settings"), service_account("kept").kept()];
    vec![
        Scenario::uninstall("uninstall with keep", &objects),
        Scenario::uninstall("--keep-history", &objects).helm("--keep-history"),
        Scenario {
            driver: "configmap",
            ..Scenario::uninstall("uninstall, configmap driver", &[secret("a")]).helm("")
        },
    ]
}

fn escalation() -> Vec<Scenario> {
    let pair = [reader(), role_binding("reader", &reader(), &someone())];
    let wide = cluster_role(
        OWN,
        &[
            rule("list", "", "nodes"),
            json!({"nonResourceURLs": ["/metrics"], "verbs": ["get"]}),
        ],
    );
    let delegator = cluster_role("system:auth-delegator", &[]);
    let gathering = aggregated_role(OWN, OWN);
    const TWO_WAYS: &[Installer] = &[Kubectl, KubectlSsa];
    vec![
        Scenario::install("Role and binding", &pair),
        Scenario::install(
            "ClusterRole with a URL",
            &[wide.clone(), cluster_role_binding(OWN, &wide, &someone())],
        )
        .by(TWO_WAYS),
        Scenario::install("escalate and bind", &pair)
            .holding(OWN, &[rule("escalate bind", RBAC, "roles")])
            .by(TWO_WAYS),
        Scenario::install("escalate and bind by name", &pair).holding(
            OWN,
            &[named(rule("escalate bind", RBAC, "roles"), "reader")],
        ),
        Scenario::install(
            "built-in role",
            &[cluster_role_binding(OWN, &delegator, &someone())],
        )
        .by(TWO_WAYS),
        Scenario::install("live role, readable", &pair[1..])
            .beside(&pair[..1])
            .holding(OWN, &[rule("get", RBAC, "roles")])
            .by(TWO_WAYS),
        Scenario::install("live role, unreadable", &pair[1..])
            .beside(&pair[..1])
            .by(TWO_WAYS),
        Scenario::install(
            "aggregation",
            &[
                gathering.clone(),
                cluster_role_binding(OWN, &gathering, &someone()),
            ],
        ),
    ]
}

fn rights_midway() -> Vec<Scenario> {
    let own_role = |rule| role("own", &[rule]);
    let gains = |name, right: Value, object: Value| {
        let role = own_role(right);
        let binding = role_binding("own", &role, &the_installer());
        Scenario::install(name, &[binding, object])
            .beside(&[role])
            .holding(OWN, &[rule("bind get", RBAC, "roles")])
    };
    let deleter = own_role(rule("delete", "", "services configmaps"));
    let holds_by_chart = [
        deleter.clone(),
        role_binding("own", &deleter, &the_installer()),
        service("a"),
        config_map("a"),
    ];
    vec![
        // Helm creates Services after bindings, and ConfigMaps before them.
        gains(
            "rights gained in time",
            rule("get create patch", "", "services"),
            service("web"),
        ),
        gains(
            "rights gained too late",
            rule("get create patch", "", "configmaps"),
            config_map("a"),
        )
        .helm(""),
        Scenario::uninstall("rights lost midway", &holds_by_chart),
    ]
}

fn admission() -> Vec<Scenario> {
    if on_old_server() {
        println!("Admission policies are left out: the old server has none.");
        return Vec::new();
    }
    let policy = admission_policy(OWN);
    let by_name = admission_policy_binding(OWN, OWN, json!({"name": "limits", "namespace": OWN}));
    let by_selector = admission_policy_binding(OWN, OWN, json!({"selector": {}, "namespace": OWN}));
    vec![
        Scenario::install(
            "admission policy with a parameter",
            &[policy.clone(), by_name],
        ),
        Scenario::install("admission binding with a selector", &[by_selector])
            .beside(&[policy])
            .holding(
                "",
                &[rule(
                    "get",
                    "admissionregistration.k8s.io",
                    "validatingadmissionpolicies",
                )],
            )
            .by(&[KubectlSsa]),
    ]
}
