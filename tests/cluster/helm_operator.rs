//! `--watches` against the real server. No Helm operator is run: Helm 3 and kubectl replay the requests that its source
//! makes.

use serde_json::{Value, json};

use crate::support::helm_operator::HelmOperator;
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Helm, Identity, unique, yaml_stream};

/// An operator with no rights, whose resource is in another namespace.
struct Setup {
    cluster: &'static Cluster,
    operator: HelmOperator,
    manager: Identity,
    group: String,
    shop: String,
}

impl Setup {
    fn new() -> Self {
        let cluster = Cluster::shared();
        let (group, shop) = (unique("tea") + ".example", cluster.namespace("shop"));
        Self {
            cluster,
            operator: HelmOperator::new(&group, &shop),
            manager: cluster.new_account("manager"),
            group,
            shop,
        }
    }

    fn serve_crd(&self) {
        self.cluster.apply(&yaml_stream(&[self.operator.crd()]));
    }

    fn check(&self, words: &str) -> Cmd {
        let check = format!("check --target-namespaces {} {words}", self.shop);
        self.operator.given_to(self.manager.preflight(&check))
    }

    fn grant_the_fix(&self, words: &str) {
        let fix = self.check(words).words("-o fix").exits(1).stdout;
        self.cluster.apply(&fix);
    }

    fn helm(&self, who: &Identity, words: &str) -> Cmd {
        who.helm(Helm::V3, &format!("{words} -n {}", self.shop))
            .current_dir(self.operator.folder.path())
    }

    fn kubectl(&self, words: &str) -> Cmd {
        self.manager.kubectl(words)
    }

    /// A GET and a PUT, as the operator's client sends them.
    fn update(&self, path: &str, subresource: &str, change: impl FnOnce(&mut Value)) {
        let mut object = self.kubectl("get --raw").arg(path).succeeds().json();
        change(&mut object);
        let put = format!("replace --validate=false -f - --raw {path}{subresource}");
        self.kubectl(&put).stdin(object.to_string()).succeeds();
    }

    fn inform(&self, api: &str, resource: &str) {
        let path = format!("{api}/namespaces/{}/{resource}", self.shop);
        let list = self.kubectl("get --raw").arg(&path);
        let watch = format!("{path}?watch=true&timeoutSeconds=1");
        let watch = self.kubectl("get --raw").arg(watch);
        list.succeeds();
        watch.succeeds();
    }
}

#[test]
fn the_fix_is_enough_for_the_replayed_life_of_a_release() {
    let setup = Setup::new();
    let Setup {
        cluster,
        operator,
        manager,
        group,
        shop,
    } = &setup;
    setup.serve_crd();
    let reader = role("reader", &[rule("get", "", "pods")]);
    let binding = role_binding("reader", &reader, &account_subject(shop, "default"));
    let mut hook = config_map("hook");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-rollback"});
    operator.template("rest", yaml_stream(&[reader, binding, hook]));
    operator.template(
        "settings",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: '{{ .Values.size }}'}}",
    );
    let deployment = HelmOperator::deployment(
        &["--leader-elect", "--leader-election-id=lock"],
        json!([{"name": "WATCH_NAMESPACE", "value": shop}]),
    );
    operator.write("pod.yaml", &[deployment]);
    setup.grant_the_fix("--pending pod.yaml");
    setup.check("--pending pod.yaml").succeeds();

    let api = format!("/apis/{group}/v1");
    let kettles = format!("{api}/namespaces/{shop}/kettles");
    cluster.create(&kettles, &kettle(group, "tea"));
    let lease = object("coordination.k8s.io/v1", "Lease", "lock", json!({}));
    let create = || setup.kubectl("create --validate=false -f -");
    create().stdin(lease.to_string()).succeeds();
    let leases = "/apis/coordination.k8s.io/v1/namespaces";
    let lease = format!("{leases}/{}/leases/lock", manager.namespace);
    setup.update(&lease, "", |lease| {
        lease["spec"]["holderIdentity"] = "manager".into();
    });
    std::thread::scope(|threads| {
        for (api, resource) in [
            (api.as_str(), "kettles"),
            ("/api/v1", "secrets"),
            ("/api/v1", "configmaps"),
            ("/apis/rbac.authorization.k8s.io/v1", "roles"),
            ("/apis/rbac.authorization.k8s.io/v1", "rolebindings"),
        ] {
            let setup = &setup;
            threads.spawn(move || setup.inform(api, resource));
        }
    });

    setup.helm(manager, "install tea chart").succeeds();
    let tea = format!("{kettles}/tea");
    setup.update(&tea, "", |tea| {
        tea["metadata"]["finalizers"] = json!(["helm.sdk.operatorframework.io/uninstall-release"]);
    });
    setup.update(&tea, "/status", |tea| tea["status"] = json!({"up": true}));
    let finalizers = format!("auth can-i update kettles.{group}/tea --subresource finalizers");
    setup.kubectl(&finalizers).args(["-n", shop]).succeeds();
    setup.check("--pending pod.yaml").succeeds();

    // Drift: one object is deleted, and another changed.
    cluster.remove(&format!("/api/v1/namespaces/{shop}/configmaps/settings"));
    let manifest = setup.helm(manager, "get manifest tea").succeeds().stdout;
    let repair = setup.kubectl("apply --validate=false -f - -n").arg(shop);
    repair.stdin(manifest).succeeds().says("settings created");

    setup
        .helm(manager, "upgrade tea chart --set size=2")
        .succeeds();
    setup.helm(manager, "rollback tea --force").succeeds();
    let stale = format!("delete --raw /api/v1/namespaces/{shop}/secrets/sh.helm.release.v1.tea.v1");
    setup.kubectl(&stale).succeeds();
    setup.helm(manager, "uninstall tea").succeeds();
    setup.update(&tea, "", |tea| tea["metadata"]["finalizers"] = json!([]));

    let requests = cluster.requests_by(&manager.username);
    let refused: Vec<&str> = requests
        .iter()
        .filter(|request| request.status == 403 && !request.is_the_checks())
        // After a 404 the client asks whether the namespace exists, only to word its error.
        .filter(|request| request.resource != "namespaces")
        .map(|request| request.uri.as_str())
        .collect();
    assert_eq!(refused, [""; 0]);
}

#[test]
fn a_pending_bundle_is_judged_before_anything_is_installed() {
    let setup = Setup::new();
    let Setup { operator, shop, .. } = &setup;
    let targets =
        json!({"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}});
    let env = json!([{"name": "WATCH_NAMESPACE", "valueFrom": targets}]);
    let bundle = |on_config_maps: &str| {
        let rules = [
            rule("*", &setup.group, "*"),
            rule("*", "", "secrets"),
            rule(on_config_maps, "", "configmaps"),
        ];
        let csv = HelmOperator::csv(env.clone(), &rules);
        operator.write("bundle/manifests/all.yaml", &[operator.crd(), csv]);
        setup.check("--pending bundle/manifests")
    };
    bundle("*").succeeds();
    assert_eq!(
        bundle("get list create update patch delete")
            .report(1)
            .missing(),
        [format!("watch configmaps in {shop}")]
    );
}

#[test]
fn the_live_release_and_what_is_in_its_way_count() {
    let setup = Setup::new();
    let Setup {
        cluster,
        operator,
        shop,
        ..
    } = &setup;
    setup.serve_crd();
    operator.template("old", yaml_stream(&[service_account("old")]));
    setup.helm(&cluster.admin, "install tea chart").succeeds();
    operator.template("old", yaml_stream(&[config_map("taken")]));
    cluster.apply_in(shop, &yaml_stream(&[config_map("taken")]));
    let reads = "[{apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list]}]";
    cluster.grant(&setup.manager, shop, reads);

    let report = setup.check("").report(1);
    report.mentions("ConfigMap taken exists and belongs to no release");
    let removal = format!("delete serviceaccounts old in {shop}");
    assert!(report.missing().contains(&removal), "{report}");
}

#[test]
fn a_lookup_is_required_and_one_fix_is_enough() {
    let setup = Setup::new();
    setup.serve_crd();
    let lookup = r#"{{ $_ := lookup "v1" "Service" .Release.Namespace "web" }}"#;
    setup.operator.template("lookup", lookup);
    setup.operator.watch("overrideValues: {size: 1}");
    let report = setup.check("").report(1);
    let read = format!("get services web in {}", setup.shop);
    assert!(report.missing().contains(&read), "{report}");
    setup.grant_the_fix("");
    assert_eq!(setup.check("").report(0).codes(), [""; 0]);
}

#[test]
fn an_admin_does_not_answer_for_the_operator() {
    let setup = Setup::new();
    setup.serve_crd();
    let check = setup.cluster.admin.preflight("check");
    setup.operator.given_to(check).exits(2).says("--watches");
}
