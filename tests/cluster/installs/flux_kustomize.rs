//! kustomize-controller cannot run here. Its requests are replayed with real kubectl as the account, and the real
//! `flux` command judges the dry run and the build.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::grant::{self, Grant, Permission};
use super::judge_all;
use super::scenario::OWN;
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Identity, Run, preflight, text, tool, yaml_stream};

const FLUX: &str = "kustomize.toolkit.fluxcd.io";

/// Enough of Flux's CRD to store a Kustomization with its status.
static CLUSTER: LazyLock<&Cluster> = LazyLock::new(|| {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": FLUX,
        "scope": "Namespaced",
        "names": {"kind": "Kustomization", "plural": "kustomizations"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let name = format!("kustomizations.{FLUX}");
    let crd = object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &name,
        json!({"spec": spec}),
    );
    let cluster = Cluster::shared();
    cluster.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &crd,
    );
    cluster.await_served(&crd);
    cluster
});

#[derive(Default)]
struct Case {
    name: &'static str,
    action: &'static str,
    spec: Value,
    /// What the last reconciliation left, which the inventory lists.
    live: Vec<Value>,
    objects: Vec<Value>,
    /// The controller's requests as kubectl commands. `apply` and `dry-run` take the indexes of objects, and a command
    /// after `!` must be answered with "invalid".
    requests: &'static [&'static str],
}

fn marked(object: Value, name: &str, value: &str) -> Value {
    object.annotated(&format!("{FLUX}/{name}"), value)
}

fn owned(object: &Value) -> Value {
    let named = object.clone().labelled(&format!("{FLUX}/name"), "web");
    named.labelled(&format!("{FLUX}/namespace"), OWN)
}

fn role_and_binding() -> Vec<Value> {
    let reader = role("reader", &[rule("get", "", "pods")]);
    vec![
        role_binding("reader", &reader, &subject("User", "ann")),
        reader,
    ]
}

fn quick() -> Vec<Case> {
    vec![Case {
        name: "a new Role and its binding",
        action: "install",
        objects: role_and_binding(),
        requests: &["dry-run 1 0", "apply 1 0"],
        ..Case::default()
    }]
}

fn others() -> Vec<Case> {
    let frozen = |mode: &str| {
        object(
            "v1",
            "ConfigMap",
            "a",
            json!({"immutable": true, "data": {"mode": mode}}),
        )
    };
    let check = json!({"kind": "StatefulSet", "name": "db", "namespace": OWN});
    let class = object(
        "networking.k8s.io/v1",
        "IngressClass",
        OWN,
        json!({"spec": {"controller": "a.io/b"}}),
    );
    vec![
        Case {
            name: "an unchanged Role and its binding",
            action: "upgrade",
            live: role_and_binding(),
            objects: role_and_binding(),
            requests: &["dry-run 1 0"],
            ..Case::default()
        },
        Case {
            name: "three stages",
            action: "install",
            objects: vec![config_map("a"), class, cluster_role(OWN, &[])],
            requests: &[
                "dry-run 2",
                "apply 2",
                "get clusterrole own-name",
                "dry-run 1",
                "apply 1",
                "get ingressclass own-name",
                "dry-run 0",
                "apply 0",
            ],
            ..Case::default()
        },
        Case {
            name: "wait",
            action: "install",
            spec: json!({"wait": true, "healthChecks": [check]}),
            objects: vec![
                workload("Deployment", "web"),
                marked(service("b"), "reconcile", "Disabled"),
            ],
            requests: &[
                "dry-run 0",
                "apply 0",
                "get deployment web",
                "get replicasets",
            ],
            ..Case::default()
        },
        Case {
            name: "healthChecks",
            action: "install",
            spec: json!({"healthChecks": [check]}),
            objects: vec![config_map("a"), workload("StatefulSet", "db")],
            requests: &["dry-run 0 1", "apply 0 1", "get statefulset db", "get pods"],
            ..Case::default()
        },
        Case {
            name: "force, and IfNotPresent",
            action: "upgrade",
            live: vec![frozen("a"), service("b")],
            objects: vec![
                marked(frozen("b"), "force", "enabled"),
                marked(service("b"), "ssa", "IfNotPresent"),
            ],
            requests: &[
                "!dry-run 0",
                "delete cm a --wait=false",
                "get cm a --ignore-not-found",
                "dry-run 0",
                "get service b",
                "apply 0",
            ],
            ..Case::default()
        },
        Case {
            name: "prune",
            action: "upgrade",
            live: vec![
                config_map("a"),
                service("left"),
                marked(secret("kept"), "prune", "disabled"),
            ],
            objects: vec![config_map("a").changed()],
            requests: &[
                "dry-run 0",
                "apply 0",
                "get service left",
                "delete service left --wait=false",
                "get secret kept",
            ],
            ..Case::default()
        },
        Case {
            name: "deletion",
            action: "uninstall",
            spec: json!({"prune": false, "deletionPolicy": "Delete"}),
            live: vec![config_map("a"), marked(secret("kept"), "ssa", "ignore")],
            requests: &["get secret kept", "get cm a", "delete cm a --wait=false"],
            ..Case::default()
        },
    ]
}

#[test]
fn a_few_replays_agree() {
    judge_all(&quick(), 1, |case| case.name.into(), take_away);
}

#[test]
#[ignore = "make test-full runs it"]
fn the_replays_agree() {
    let compared = judge_all(&others(), 3, |case| case.name.into(), take_away);
    println!(
        "\nflux-kustomize: {} replays compared",
        compared.iter().sum::<usize>()
    );
}

#[test]
fn a_live_role_serves_its_bindings_dry_run_though_flux_skips_it() {
    for (mark, role_rights) in [("Ignore", "watch"), ("IfNotPresent", "get")] {
        let mut objects = role_and_binding();
        objects[1] = marked(objects[1].clone(), "ssa", mark);
        let case = Case {
            action: "upgrade",
            live: objects[1..].to_vec(),
            objects,
            requests: &["dry-run 0", "apply 0"],
            ..Case::default()
        };
        let tenant = Tenant::new(&case);
        let rules = json!([
            rule("get", "", "pods"),
            rule("create patch", RBAC, "rolebindings"),
            rule(role_rights, RBAC, "roles"),
        ]);
        CLUSTER.grant(
            &tenant.account,
            &tenant.account.namespace,
            &rules.to_string(),
        );
        tenant.check("").exits(0);
        if let Some(refusal) = tenant.replay() {
            panic!("{mark}: {refusal}");
        }
    }
}

/// The fix must be enough, and without any one of its permissions both the check and the replay must fail.
fn take_away(case: &Case) -> usize {
    let tenant = Tenant::new(case);
    let fix = tenant.check("-o fix").exits(1);
    let rename = |permission: &Permission| permission.renamed(&tenant.account.namespace, OWN);
    let whole: Grant = grant::in_fix(&fix.stdout).iter().map(rename).collect();
    for taken in whole.iter().map(Some).chain([None]) {
        let tenant = Tenant::new(case);
        let kept = whole.iter().filter(|permission| Some(*permission) != taken);
        let own = kept.map(|permission| permission.renamed(OWN, &tenant.account.namespace));
        grant::give(&CLUSTER, &tenant.account, own);
        let (check, refusal) = (tenant.check(""), tenant.replay());
        match (taken, refusal) {
            (None, None) => _ = check.exits(0),
            (Some(_), Some(_)) => _ = check.exits(1),
            (None, Some(refusal)) => panic!("the fix is not enough: {fix}\n{refusal}"),
            (Some(taken), None) => panic!("SPARE in the fix: {taken}"),
        }
    }
    whole.len() + 1
}

#[test]
#[ignore = "make test-full runs it"]
fn flux_diff_fails_for_a_namespace_admin_where_the_check_does() {
    let mut lone = pod("lone");
    lone["spec"]["serviceAccountName"] = "lone".into();
    for (live, objects, verdict, says) in [
        (vec![], role_and_binding(), 1, "RoleBinding"),
        (
            role_and_binding().split_off(1),
            role_and_binding(),
            0,
            "created",
        ),
        (
            vec![],
            vec![service_account("lone"), lone],
            1,
            "serviceaccount \"lone\" not found",
        ),
    ] {
        let case = Case {
            action: "install",
            live,
            objects,
            ..Case::default()
        };
        let tenant = Tenant::new(&case);
        let account = &tenant.account;
        let rules = [
            rule("*", "", "pods serviceaccounts"),
            rule(
                "get list watch create update patch delete",
                RBAC,
                "roles rolebindings",
            ),
            rule("get", FLUX, "kustomizations"),
        ];
        CLUSTER.grant(account, &account.namespace, &json!(rules).to_string());
        tenant.check("").exits(verdict);
        let diff = tenant.flux("diff kustomization web --progress-bar=false");
        // It exits 1 for a difference, and above that for an error.
        assert_eq!(diff.code > 1, verdict == 1, "{diff}");
        diff.says(says);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn target_namespace_moves_the_objects_as_flux_build_does() {
    let reader = role("reader", &[rule("get", "", "pods")]);
    let mut web = workload("Deployment", "web").within("old");
    web["spec"]["template"]["spec"]["serviceAccountName"] = "web".into();
    let objects = vec![
        namespace("old"),
        service_account("web").within("old"),
        role_binding("reader", &reader, &account_subject("old", "web")).within("old"),
        reader.within("old"),
        web,
    ];
    let case = Case {
        objects,
        ..Case::default()
    };
    let tenant = Tenant::new(&case);
    let built = tenant.flux("build kustomization web --dry-run").exits(0);
    tenant.folder.write("built.yaml", &built.stdout);
    let report = |manifests: &str| {
        let check = preflight("check --offline --from ks.yaml --manifests").arg(manifests);
        check.current_dir(tenant.folder.path()).report(1)
    };
    let (own, fluxs) = (report("app"), report("built.yaml"));
    assert_eq!(
        (own.codes(), own.missing()),
        (fluxs.codes(), fluxs.missing())
    );
    assert_eq!(own.codes(), ["missing-permission"]);
}

/// A namespace with a Kustomization and its account, which has no rights yet.
struct Tenant<'a> {
    case: &'a Case,
    account: Identity,
    folder: Folder,
}

impl<'a> Tenant<'a> {
    fn new(case: &'a Case) -> Self {
        let tenant = Self {
            case,
            account: CLUSTER.new_account("tenant"),
            folder: Folder::new(),
        };
        let mut spec = json!({"prune": true, "serviceAccountName": "tenant", "targetNamespace": OWN, "interval": "1m"});
        for (name, value) in case.spec.as_object().into_iter().flatten() {
            spec[name] = value.clone();
        }
        let mut resource = object(
            &format!("{FLUX}/v1"),
            "Kustomization",
            "web",
            json!({"spec": spec}),
        )
        .within(OWN);
        tenant
            .folder
            .write("ks.yaml", tenant.own(&resource.to_string()));
        tenant
            .folder
            .write("app/all.yaml", tenant.own(&yaml_stream(&case.objects)));

        let entry = |object: &Value| {
            let group = text(&object["apiVersion"])
                .split_once('/')
                .map_or("", |(group, _)| group);
            let id = [
                OWN,
                text(&object["metadata"]["name"]),
                group,
                text(&object["kind"]),
            ]
            .join("_");
            json!({"id": id, "v": "v1"})
        };
        resource["status"] =
            json!({"inventory": {"entries": Value::from_iter(case.live.iter().map(entry))}});
        let live: Vec<Value> = case.live.iter().map(owned).chain([resource]).collect();
        let admin = CLUSTER.in_namespace(&CLUSTER.admin, &tenant.account.namespace);
        tenant.apply(&admin, "", &live).exits(0);
        tenant
    }

    fn own(&self, text: &str) -> String {
        text.replace(OWN, &self.account.namespace)
    }

    fn apply(&self, who: &Identity, flags: &str, objects: &[Value]) -> Run {
        let apply = who.kubectl(
            "apply --server-side --force-conflicts --field-manager kustomize-controller -f -",
        );
        apply
            .words(flags)
            .stdin(self.own(&yaml_stream(objects)))
            .run()
    }

    /// An admin asks, as whoever has the repository would.
    fn check(&self, flags: &str) -> Run {
        let manifests = if self.case.objects.is_empty() {
            ""
        } else {
            "--manifests app"
        };
        let check = CLUSTER
            .admin
            .preflight("check --from ks.yaml --action")
            .arg(self.case.action);
        check
            .words(manifests)
            .words(flags)
            .current_dir(self.folder.path())
            .run()
    }

    fn flux(&self, words: &str) -> Run {
        Cmd::new(tool("flux/bin/flux"))
            .words(words)
            .words("--path app --kustomization-file ks.yaml -n")
            .arg(&self.account.namespace)
            .env("KUBECONFIG", &self.account.kubeconfig)
            .current_dir(self.folder.path())
            .run()
    }

    /// The first request that the server refuses.
    fn replay(&self) -> Option<Run> {
        self.case.requests.iter().find_map(|request| {
            let command = request.trim_start_matches('!');
            let objects = |indexes: &str| -> Vec<Value> {
                let indexes = indexes
                    .split(' ')
                    .map(|index| index.parse::<usize>().unwrap());
                indexes
                    .map(|index| owned(&self.case.objects[index]))
                    .collect()
            };
            let run = match command.split_once(' ').unwrap() {
                ("apply", indexes) => self.apply(&self.account, "", &objects(indexes)),
                ("dry-run", indexes) => {
                    self.apply(&self.account, "--dry-run=server", &objects(indexes))
                }
                _ => self.account.kubectl(&self.own(command)).run(),
            };
            // Without `bind`, the server answers that the binding's role is not found.
            if run.stderr.contains("(Forbidden)")
                || run
                    .stderr
                    .contains("roles.rbac.authorization.k8s.io \"reader\" not found")
                || run
                    .stderr
                    .contains("rolebindings.rbac.authorization.k8s.io \"reader\" not found")
            {
                return Some(run);
            }
            assert_eq!(
                run.stderr.contains("is invalid"),
                request.starts_with('!'),
                "{run}"
            );
            assert_eq!(run.code != 0, request.starts_with('!'), "{run}");
            None
        })
    }
}
