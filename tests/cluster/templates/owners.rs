//! The checks on owner references, against a server that enforces them.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cluster, file, yaml_stream};

fn owned(name: &str, api_version: &str, blocks: bool) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": "Deployment", "name": "web", "uid": "1", "blockOwnerDeletion": blocks});
    config_map(name).metadata(|metadata| metadata["ownerReferences"] = json!([owner]))
}

#[test]
#[ignore = "make test-full runs it"]
fn an_owner_that_is_not_served_and_a_new_owner_take_what_the_server_asks() {
    let cluster = Cluster::private()
        .flag("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
        .start();
    let account = cluster.new_account("owners");
    let home = &account.namespace;
    let grant = |rule: Value| cluster.grant(&account, home, &json!([rule]).to_string());
    let by_template = |verb: &str, object: &Value| {
        let template = json!({"needs": [{"because": "a", "verbs": [verb], "objects": [object]}]});
        account
            .preflight("check --template /dev/stdin")
            .stdin(yaml_stream([&template]))
    };
    let kubectl = |words: &str, object: &Value| {
        account
            .kubectl(words)
            .words("--validate=false -f -")
            .stdin(object.to_string())
    };
    grant(rule("create patch", "", "configmaps"));
    grant(rule("update", "apps", "deployments/finalizers"));

    let served = owned("a", "apps/v1", true);
    by_template("create", &served).succeeds();
    kubectl("create", &served).succeeds();
    let unserved = [
        owned("b", "apps/v1beta1", true),
        owned("c", "none.example/v1", true),
    ];
    for object in &unserved {
        let report = by_template("create", object).report(1);
        assert_eq!(report.missing(), ["update *.*/finalizers *"]);
        kubectl("create", object)
            .exits(1)
            .says("cannot find RESTMapping");
    }
    let anything = json!([rule("update", "*", "*/finalizers")]);
    cluster.grant_cluster_wide(&account, &anything.to_string());
    by_template("create", &unserved[1]).succeeds();
    kubectl("create", &unserved[1]).succeeds();

    // The account may not read the stored object, which has no owner yet.
    cluster.apply_in(home, &yaml_stream([&config_map("d")]));
    let adopted = owned("d", "apps/v1", false);
    let manifest = file(adopted.to_string());
    let upgrade = || {
        let check = account.preflight("check --installer kubectl-ssa --action upgrade --manifests");
        check.arg(manifest.path())
    };
    let delete = [format!("delete configmaps d in {home}")];
    for check in [upgrade(), by_template("patch", &adopted)] {
        assert_eq!(check.report(3).permissions("unverified-permission"), delete);
    }
    kubectl("apply --server-side", &adopted)
        .exits(1)
        .says("cannot set an ownerRef");
    grant(rule("delete", "", "configmaps"));
    upgrade().succeeds();
    by_template("patch", &adopted).succeeds();
    kubectl("apply --server-side", &adopted).succeeds();
}
