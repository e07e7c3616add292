//! `--from` a HelmRelease. No controller runs here, so its requests are replayed as the ServiceAccount: by the real
//! Helm 4 where the controller calls the same action of Helm's library, and by kubectl where it sends its own.

use serde_json::{Value, json};

use super::grant::{self, Grant};
use super::judge_all;
use super::operation::path_of_crd;
use super::package::Package;
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Helm, Identity, text, yaml_stream};

/// Stand for the two namespaces of a staging.
const HOME: &str = "home-name";
const TARGET: &str = "target-name";

const INSTALL: &str = "helm install demo CHART --take-ownership --force-conflicts";
const UPGRADE: &str = "helm upgrade demo CHART --take-ownership --force-conflicts --history-max 5";
const RECONCILE: &str = "kubectl get secrets -l owner=helm,name=demo";

/// Fails unless a revision is deployed, for a replay whose later steps would hide that.
const IS_DEPLOYED: &str = "kubectl get secrets -l status=deployed -o jsonpath={.items[0].type}";

#[derive(Clone, Copy, PartialEq)]
enum Crd {
    None,
    New,
    Live,
}

struct Case {
    name: &'static str,
    spec: Value,
    action: &'static str,
    /// What an admin has installed, if anything.
    before: Vec<Value>,
    objects: Vec<Value>,
    /// In `crds/`.
    crd: Crd,
    /// They run in the HelmRelease's namespace, so that Helm keeps its records there. `admin` is an admin's kubectl.
    replay: Vec<&'static str>,
}

struct Stage<'a> {
    case: &'a Case,
    account: Identity,
    target: String,
    package: Package,
    folder: Folder,
}

impl Case {
    fn stage(&self) -> Stage<'_> {
        let cluster = Cluster::shared();
        let (account, target) = (cluster.new_account("flux"), cluster.namespace("target"));
        let folder = Folder::new();
        let mut crds = Vec::new();
        if self.crd != Crd::None {
            crds.push(crd_of(&target));
            folder.write("crd.yaml", yaml_stream(&crds));
        }
        if self.crd == Crd::Live {
            cluster.apply(&yaml_stream(&crds));
        }
        let package = |objects: &[Value]| {
            let mut objects = objects.to_vec();
            for object in &mut objects {
                object["metadata"]["namespace"] = target.as_str().into();
            }
            Package::of(&crds, &objects)
        };
        if !self.before.is_empty() {
            let admin = cluster.in_namespace(&cluster.admin, &account.namespace);
            let before = package(&self.before);
            admin
                .helm(Helm::V4, "install demo")
                .arg(before.chart())
                .succeeds();
        }
        let mut spec = self.spec.clone();
        spec["releaseName"] = "demo".into();
        spec["serviceAccountName"] = "flux".into();
        spec["targetNamespace"] = target.as_str().into();
        let mut resource = object(
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            "web",
            json!({"spec": spec}),
        );
        resource["metadata"]["namespace"] = account.namespace.as_str().into();
        folder.write("release.yaml", yaml_stream([&resource]));
        Stage {
            case: self,
            package: package(&self.objects),
            account,
            target,
            folder,
        }
    }
}

impl Stage<'_> {
    /// By an admin, who asks as the account that the HelmRelease names.
    fn check(&self) -> Cmd {
        let check = Cluster::shared()
            .admin
            .preflight("check --from release.yaml --action");
        check
            .arg(self.case.action)
            .arg("--manifests")
            .arg(self.package.manifests())
            .current_dir(self.folder.path())
    }

    /// None if a step fails. Otherwise what the steps leave, since Helm passes over some refusals in silence.
    fn replay(&self, who: &Identity) -> Option<Vec<String>> {
        for step in &self.case.replay {
            let step = step
                .replace("CHART", self.package.chart().to_str().unwrap())
                .replace("FILE", self.package.manifests().to_str().unwrap())
                .replace("TARGET", &self.target);
            let command = match step.split_once(' ').unwrap() {
                ("helm", words) => who.helm(Helm::V4, words),
                ("kubectl", words) => who.kubectl(words),
                ("admin", words) => Cluster::shared().admin.kubectl(words),
                (program, _) => panic!("no step runs {program}"),
            };
            if command.current_dir(self.folder.path()).run().code != 0 {
                return None;
            }
        }
        let list = |namespace: &str, resource| {
            Cluster::shared().list(&format!("/api/v1/namespaces/{namespace}/{resource}"))
        };
        let left = [
            list(&self.account.namespace, "secrets"),
            list(&self.target, "configmaps"),
        ];
        let describe = |object: &Value| {
            let metadata = &object["metadata"];
            format!(
                "{} {}",
                text(&metadata["name"]),
                metadata["labels"]["status"]
            )
        };
        let left = left.iter().flatten().map(describe);
        Some(
            left.filter(|line| !line.starts_with("kube-root-ca"))
                .collect(),
        )
    }

    fn make_namespace_admin(&self) {
        for namespace in [&self.account.namespace, &self.target] {
            Cluster::shared().bind(&self.account, "admin", Some(namespace));
        }
    }

    fn give(&self, grant: &Grant) {
        let own = grant.iter().map(|one| {
            one.renamed(HOME, &self.account.namespace)
                .renamed(TARGET, &self.target)
        });
        grant::give(Cluster::shared(), &self.account, own);
    }
}

fn crd_of(target: &str) -> Value {
    kettle_definition(&format!("{target}.example.com"))
}

/// Every CRD makes discovery slower for all later commands.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        if self.case.crd != Crd::None {
            Cluster::shared().remove(&path_of_crd(&crd_of(&self.target)));
        }
    }
}

/// The fix carries the replay. Returns it, with what an admin's replay leaves.
fn fix_that_works(case: &Case) -> (Grant, Vec<String>) {
    let cluster = Cluster::shared();
    let stage = case.stage();
    let admin = cluster.in_namespace(&cluster.admin, &stage.account.namespace);
    let intended = stage.replay(&admin).expect("an admin's replay works");

    let stage = case.stage();
    let fix = stage.check().words("-o fix").exits(1).stdout;
    cluster.apply(&fix);
    stage.check().report(0);
    assert_eq!(
        stage.replay(&stage.account).as_ref(),
        Some(&intended),
        "after\n{fix}"
    );
    let neutral = |one: &grant::Permission| {
        one.renamed(&stage.account.namespace, HOME)
            .renamed(&stage.target, TARGET)
    };
    (grant::in_fix(&fix).iter().map(neutral).collect(), intended)
}

fn cases() -> Vec<Case> {
    let case = |name, spec, objects: &[Value], replay: &[&'static str]| Case {
        name,
        spec,
        action: "install",
        before: Vec::new(),
        crd: Crd::None,
        objects: objects.to_vec(),
        replay: [&[RECONCILE], replay].concat(),
    };
    let settings = [config_map("a")];
    let client_side = "helm install demo CHART --take-ownership --server-side=false";
    let dry_run = "kubectl apply --server-side --force-conflicts --dry-run=server -f FILE";
    let hook = [config_map("note").hook("pre-install")];
    vec![
        case(
            "install and poll",
            json!({}),
            &[workload("Deployment", "web")],
            &[
                INSTALL,
                "kubectl get -f FILE",
                "kubectl get replicasets -n TARGET",
            ],
        ),
        case(
            "legacy hook",
            json!({"waitStrategy": {"name": "legacy"}}),
            &hook,
            &["helm install demo CHART --take-ownership --wait=legacy"],
        ),
        case(
            "polled test",
            json!({"test": {"enable": true}}),
            &[config_map("probe").hook("test")],
            &[
                INSTALL,
                "kubectl delete -f FILE --wait=false --ignore-not-found",
                "kubectl apply --server-side -f FILE",
                "kubectl get -f FILE",
            ],
        ),
        case(
            "drift",
            json!({"install": {"serverSideApply": false}, "driftDetection": {"mode": "warn"}}),
            &settings,
            &[client_side, dry_run],
        ),
        case(
            "drift repaired",
            json!({"driftDetection": {"mode": "enabled"}}),
            &settings,
            &[
                INSTALL,
                "admin delete -f FILE",
                "kubectl get -f FILE --ignore-not-found",
                dry_run,
                "kubectl create -f FILE",
            ],
        ),
        case(
            "install remediation",
            json!({"install": {"remediation": {"retries": 1}}}),
            &settings,
            &[
                INSTALL,
                IS_DEPLOYED,
                "helm uninstall demo",
                "kubectl get -f FILE --ignore-not-found",
            ],
        ),
        Case {
            crd: Crd::New,
            ..case(
                "new CRD",
                json!({}),
                &[],
                &[
                    "kubectl apply --server-side -f crd.yaml",
                    "kubectl get -f crd.yaml",
                    "helm install demo CHART --skip-crds",
                ],
            )
        },
        Case {
            crd: Crd::Live,
            ..case(
                "replaced CRD",
                json!({"install": {"crds": "CreateReplace", "serverSideApply": false}}),
                &[],
                &[
                    "kubectl get -f crd.yaml",
                    "kubectl replace -f crd.yaml",
                    "helm install demo CHART --skip-crds",
                ],
            )
        },
        Case {
            before: vec![config_map("old")],
            ..case(
                "upgrade remediation",
                json!({"maxHistory": 0, "upgrade": {"remediation": {"retries": 1}}}),
                &settings,
                &[
                    UPGRADE,
                    "kubectl get -f FILE",
                    "helm rollback demo 1",
                    "kubectl get configmap old -n TARGET",
                ],
            )
        },
        // The stored release makes it an upgrade.
        Case {
            before: vec![config_map("old")],
            ..case(
                "upgrade",
                json!({}),
                &settings,
                &[UPGRADE, "kubectl get -f FILE"],
            )
        },
        Case {
            action: "uninstall",
            before: settings.to_vec(),
            ..case(
                "uninstall",
                json!({}),
                &settings,
                &[
                    "helm uninstall demo",
                    "kubectl get -f FILE --ignore-not-found",
                ],
            )
        },
    ]
}

#[test]
fn one_fix_carries_an_install_into_another_namespace() {
    fix_that_works(&cases()[0]);
}

#[test]
#[ignore = "make test-full runs it"]
fn without_any_permission_of_the_fix_the_check_and_the_replay_both_fail() {
    let counts = judge_all(
        &cases(),
        2,
        |case| format!("flux {}", case.name),
        |case| {
            let (whole, intended) = fix_that_works(case);
            for taken in &whole {
                let stage = case.stage();
                stage.give(&whole.iter().filter(|one| *one != taken).cloned().collect());
                let check = stage.check().run();
                let worked = stage.replay(&stage.account).as_ref() == Some(&intended);
                assert_eq!(check.code, i32::from(!worked), "without {taken}: {check}");
            }
            whole.len()
        },
    );
    println!(
        "Flux: {} permissions were taken away",
        counts.iter().sum::<usize>()
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn an_object_that_exists_is_taken_over_unless_that_is_disabled() {
    let cluster = Cluster::shared();
    for (is_disabled, replay, code) in [(false, INSTALL, 0), (true, "helm install demo CHART", 1)] {
        let case = Case {
            name: "ownership",
            spec: json!({"install": {"disableTakeOwnership": is_disabled}}),
            action: "install",
            before: Vec::new(),
            crd: Crd::None,
            objects: vec![config_map("a")],
            replay: vec![replay],
        };
        let stage = case.stage();
        cluster.apply_in(&stage.target, &yaml_stream(&case.objects));
        stage.make_namespace_admin();
        let report = stage.check().report(code);
        assert_eq!(report.codes().contains(&"object-exists"), is_disabled);
        assert_eq!(stage.replay(&stage.account).is_none(), is_disabled);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_release_that_was_uninstalled_with_its_history_requires_replace() {
    let install = "helm install demo CHART";
    let replacing = "helm install demo CHART --replace";
    for (replaces, replay, code) in [(false, install, 1), (true, replacing, 0)] {
        let case = Case {
            name: "kept history",
            spec: json!({"install": {"replace": replaces}}),
            // The stored release makes it an install.
            action: "upgrade",
            before: vec![config_map("a")],
            crd: Crd::None,
            objects: vec![config_map("a")],
            replay: vec![replay],
        };
        let stage = case.stage();
        stage.make_namespace_admin();
        let uninstall = stage
            .account
            .helm(Helm::V4, "uninstall demo --keep-history");
        uninstall.succeeds();
        let check = stage.check().exits(code);
        assert_eq!(check.stdout.contains("spec.install.replace"), !replaces);
        assert_eq!(stage.replay(&stage.account).is_some(), replaces);
    }
}

#[test]
fn one_fix_serves_the_installer_and_the_command_of_a_hook() {
    let mut hook = job("label").hook("post-install");
    let pod = &mut hook["spec"]["template"]["spec"];
    pod["serviceAccountName"] = "hook".into();
    pod["containers"][0]["command"] = json!(["kubectl", "get", "services"]);
    let case = Case {
        name: "workload",
        spec: json!({}),
        action: "install",
        before: Vec::new(),
        crd: Crd::None,
        objects: vec![service_account("hook"), hook],
        replay: Vec::new(),
    };
    let (cluster, stage) = (Cluster::shared(), case.stage());
    let missing = stage.check().report(1).missing();
    let lists = format!("list services in {}", stage.target);
    assert!(missing.contains(&lists), "{missing:?}");
    cluster.apply(&stage.check().words("-o fix").exits(1).stdout);
    stage.check().report(0);
    let pod = cluster.in_namespace(&cluster.account(&stage.target, "hook"), &stage.target);
    pod.kubectl("get services").succeeds();
}

#[test]
#[ignore = "make test-full runs it"]
fn one_lasting_grant_carries_the_release_from_install_to_uninstall() {
    let case = Case {
        name: "life",
        spec: json!({"maxHistory": 2}),
        action: "install",
        before: Vec::new(),
        crd: Crd::None,
        objects: vec![config_map("a")],
        replay: vec![
            RECONCILE,
            INSTALL,
            "helm upgrade demo CHART --history-max 2",
            "helm rollback demo --history-max 2",
            "helm uninstall demo",
        ],
    };
    let stage = case.stage();
    Cluster::shared().apply(&stage.check().words("-o rbac").exits(1).stdout);
    assert_eq!(stage.replay(&stage.account), Some(Vec::new()));
}
