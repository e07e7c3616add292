//! `--from` a HelmRelease: what each of its fields does to the needs.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cmd, Folder, preflight, yaml_stream};

const FIRST_RECORD: &str = "secrets sh.helm.release.v1.web.v1 in apps";

struct Release {
    folder: Folder,
}

impl Release {
    /// The HelmRelease `web` in `apps`. The chart has its CRDs in `crds/`.
    fn new(mut spec: Value, objects: &[Value]) -> Self {
        spec["serviceAccountName"] = "flux".into();
        let metadata = json!({"name": "web", "namespace": "apps"});
        let api_version = "helm.toolkit.fluxcd.io/v2";
        let resource = json!({"apiVersion": api_version, "kind": "HelmRelease", "metadata": metadata, "spec": spec});
        let file = |object: &Value| {
            let is_crd = object["kind"] == "CustomResourceDefinition";
            let folder = if is_crd { "crds" } else { "templates" };
            format!("---\n# Source: web/{folder}/a.yaml\n{object}\n")
        };
        let folder = Folder::new();
        folder.write("release.yaml", yaml_stream([&resource]));
        folder.write("web.yaml", objects.iter().map(file).collect::<String>());
        Self { folder }
    }

    fn check(&self, words: &str) -> Cmd {
        preflight("check --offline --from release.yaml --manifests web.yaml")
            .words(words)
            .current_dir(self.folder.path())
    }

    /// The refused permissions that hold `word`.
    fn missing(&self, action: &str, word: &str) -> Vec<String> {
        let mut missing = self.check("--action").arg(action).report(1).missing();
        missing.retain(|permission| permission.contains(word));
        missing
    }

    fn verbs(&self, action: &str, word: &str) -> String {
        let missing = self.missing(action, word);
        let verbs: Vec<_> = missing
            .iter()
            .filter_map(|own| own.split(' ').next())
            .collect();
        verbs.join(" ")
    }
}

#[test]
fn the_records_stay_with_the_resource_and_nothing_is_watched() {
    let objects = [
        workload("Deployment", "web"),
        job("seed").hook("pre-install"),
    ];
    let release = Release::new(json!({"targetNamespace": "shop"}), &objects);
    assert_eq!(
        release.missing("install", ""),
        [
            "create deployments.apps web in shop",
            "create jobs.batch seed in shop",
            "create secrets in apps",
            "delete jobs.batch seed in shop",
            "get deployments.apps web in shop",
            "get jobs.batch seed in shop",
            "list replicasets.apps in shop",
            "list secrets in apps",
            "patch deployments.apps web in shop",
            "patch jobs.batch seed in shop",
            "update secrets sh.helm.release.v1.shop-web.v1 in apps",
        ]
    );
    let report = release.check("").report(1);
    assert!(
        report["identity"]
            .to_string()
            .contains("system:serviceaccount:apps:flux")
    );
}

#[test]
fn a_long_name_ends_in_its_hash() {
    let spec = json!({"targetNamespace": "a".repeat(50), "storageNamespace": "store"});
    let name = format!("{}-6acc2a12b5df", "a".repeat(40));
    assert_eq!(
        Release::new(spec, &[config_map("a")]).missing("install", "update"),
        [format!(
            "update secrets sh.helm.release.v1.{name}.v1 in store"
        )]
    );
}

#[test]
fn waiting_follows_the_strategy() {
    let objects = [
        workload("StatefulSet", "db"),
        job("seed").hook("pre-install"),
    ];
    let lists = |spec| Release::new(spec, &objects).missing("install", "list ");
    let (records, pods) = ("list secrets in apps", "list pods in apps");
    assert_eq!(lists(json!({})), [pods, records]);
    assert_eq!(lists(json!({"install": {"disableWait": true}})), [records]);
    let check = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "current": "true"});
    assert_eq!(lists(json!({"healthCheckExprs": [check]})), [records]);
    let for_group =
        |version| json!({"healthCheckExprs": [{"apiVersion": version, "current": "true"}]});
    assert_eq!(lists(for_group("apps/v1")), [records]);
    assert_eq!(lists(for_group("tea.example/v1")), [pods, records]);
    assert_eq!(
        lists(json!({"waitStrategy": {"name": "legacy"}})),
        ["list jobs.batch seed in apps", records]
    );
}

#[test]
fn crds_follow_the_policy_on_an_upgrade_too() {
    let objects = [kettle_definition("tea.example"), config_map("a")];
    let verbs = |action: &str, options| {
        Release::new(json!({action: options}), &objects).verbs(action, "customresourcedef")
    };
    assert_eq!(verbs("install", json!({})), "create get patch");
    assert_eq!(
        verbs("install", json!({"disableWait": true})),
        "create patch"
    );
    assert_eq!(
        verbs("install", json!({"serverSideApply": false})),
        "create get"
    );
    assert_eq!(
        verbs("install", json!({"skipCRDs": true})),
        "create get patch"
    );
    assert_eq!(verbs("install", json!({"crds": "Skip"})), "");
    assert_eq!(verbs("upgrade", json!({})), "create get patch");
    let replacing = json!({"crds": "CreateReplace", "serverSideApply": "disabled"});
    assert_eq!(verbs("upgrade", replacing), "create get update");
}

#[test]
fn a_namespace_is_created_only_as_a_target() {
    let verbs = |spec| Release::new(spec, &[config_map("a")]).verbs("install", "namespaces");
    let install = json!({"createNamespace": true});
    assert_eq!(verbs(json!({"install": install})), "");
    assert_eq!(
        verbs(json!({"install": install, "targetNamespace": "shop"})),
        "patch"
    );
}

#[test]
fn only_the_selected_tests_run() {
    let objects = [pod("a").hook("test"), pod("b").hook("test-success")];
    let created =
        |test| Release::new(json!({"test": test}), &objects).missing("install", "create pods");
    let (a, b) = ("create pods a in apps", "create pods b in apps");
    assert!(created(json!({})).is_empty());
    assert_eq!(created(json!({"enable": true})), [a, b]);
    assert_eq!(
        created(json!({"enable": true, "filters": [{"name": "a"}]})),
        [a]
    );
    assert_eq!(
        created(json!({"enable": true, "filters": [{"name": "a", "exclude": true}]})),
        [b]
    );
}

#[test]
fn drift_detection_applies_all_that_is_not_exempt() {
    let mut marked = config_map("marked");
    marked["metadata"]["annotations"] =
        json!({"helm.toolkit.fluxcd.io/driftDetection": "disabled"});
    let objects = [config_map("a"), config_map("ignored"), marked];
    let ignore = json!([{"paths": [""], "target": {"name": "ig.*"}}, {"paths": ["/data"]}]);
    let drift = json!({"mode": "warn", "ignore": ignore});
    let spec = json!({"install": {"serverSideApply": false}, "driftDetection": drift});
    assert_eq!(
        Release::new(spec, &objects).missing("install", "patch"),
        ["patch configmaps a in apps"]
    );
}

#[test]
fn remediation_is_required_where_it_is_set() {
    let objects = [
        config_map("a"),
        service("again").hook("pre-upgrade"),
        service("back").hook("pre-rollback"),
    ];
    let deleted = |action: &str, options| {
        Release::new(json!({action: options}), &objects).missing(action, "delete")
    };
    assert!(deleted("install", json!({})).is_empty());
    assert_eq!(
        deleted("install", json!({"remediation": {"retries": 3}})),
        [
            "delete configmaps a in apps".into(),
            format!("delete {FIRST_RECORD}")
        ]
    );
    let retrying = json!({"remediation": {"retries": 3}, "strategy": {"name": "RetryOnFailure"}});
    assert_eq!(
        deleted("install", retrying),
        ["delete secrets in apps", "delete services again in apps"]
    );
    let rolls_back =
        |options| deleted("upgrade", options).contains(&"delete services back in apps".into());
    assert!(!rolls_back(json!({})));
    assert!(rolls_back(
        json!({"remediation": {"remediateLastFailure": true}})
    ));
    let reinstalling = json!({"remediation": {"retries": 1, "strategy": "uninstall"}});
    assert!(deleted("upgrade", reinstalling).contains(&"delete configmaps a in apps".into()));
}

#[test]
fn an_uninstall_polls_and_may_keep_the_history() {
    let missing = |options| {
        Release::new(json!({"uninstall": options}), &[config_map("a")]).verbs("uninstall", "")
    };
    assert_eq!(missing(json!({})), "delete delete get get list");
    assert_eq!(
        missing(json!({"keepHistory": true, "disableWait": true})),
        "delete list update"
    );
}

#[test]
fn a_release_that_moves_cannot_pass() {
    let release = Release::new(json!({}), &[config_map("a")]);
    let resource = std::fs::read_to_string(release.folder.path().join("release.yaml")).unwrap();
    for (name, moves) in [("web", false), ("old", true)] {
        let mut resource = crate::support::documents(&resource).remove(0);
        let last = json!({"name": name, "namespace": "apps", "version": 1, "chartName": "web"});
        resource["status"] = json!({"storageNamespace": "apps", "history": [last]});
        release
            .folder
            .write("release.yaml", yaml_stream([&resource]));
        let report = release.check("").report(1);
        assert_eq!(
            report.to_string().contains("changes its release name"),
            moves
        );
    }
}

#[test]
fn images_that_are_not_applied_get_a_note() {
    let images = json!([{"kustomize": {"images": [{"name": "web", "newTag": "2"}]}}]);
    let release = Release::new(json!({"postRenderers": images}), &[config_map("a")]);
    release.check("").exits(1).says("spec.postRenderers");
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let patches = json!([{"kustomize": {"patches": [{"patch": "hunter2"}]}}]);
    let ignore = json!([{"paths": [""], "target": {"labelSelector": "a=b"}}]);
    for (spec, name) in [
        (json!({"install": {"novel": true}}), "spec.install.novel"),
        (json!({"upgrade": {"crds": "Replace"}}), "spec.upgrade.crds"),
        (json!({"postRenderers": patches}), "spec.postRenderers"),
        (
            json!({"driftDetection": {"mode": "warn", "ignore": ignore}}),
            "labelSelector",
        ),
        (
            json!({"kubeConfig": {"secretRef": {"name": "a"}}}),
            "spec.kubeConfig",
        ),
    ] {
        let release = Release::new(spec, &[config_map("a")]);
        release.check("").exits(2).says(name).never_says("hunter2");
    }
}
