//! Reading a Flux Kustomization, with no cluster.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Run, file, preflight, yaml_stream};

fn kustomization(mut spec: Value) -> Value {
    spec["prune"] = true.into();
    spec["serviceAccountName"] = "deployer".into();
    let api_version = "kustomize.toolkit.fluxcd.io/v1";
    object(api_version, "Kustomization", "web", json!({"spec": spec})).within("tenant")
}

fn check(resource: &Value, flags: &str, objects: &[Value]) -> Run {
    let from = file(resource.to_string());
    let check = preflight("check --offline --manifests - --from").arg(from.path());
    check.words(flags).stdin(yaml_stream(objects)).run()
}

#[test]
fn the_account_is_in_the_kustomizations_namespace_and_the_objects_in_the_target() {
    let resource = kustomization(json!({"targetNamespace": "shop"}));
    let run = check(&resource, "-o json", &[config_map("a").within("old")]);
    let report = run
        .exits(1)
        .says("system:serviceaccount:tenant:deployer")
        .report();
    assert_eq!(
        report.missing(),
        ["create configmaps a in shop", "patch configmaps a in shop"]
    );
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    for (spec, says) in [
        (json!({"novel": true}), "novel"),
        (
            json!({"kubeConfig": {"secretRef": {"name": "a"}}}),
            "spec.kubeConfig",
        ),
        (json!({"deletionPolicy": "Keep"}), "deletionPolicy"),
        (json!({"namePrefix": "a-"}), "spec.namePrefix"),
        (json!({"images": [{"name": "a"}]}), "spec.images"),
        (
            json!({"patches": [{"patch": "a"}]}),
            "flux build kustomization web -n tenant",
        ),
        (
            json!({"postBuild": {"substitute": {"x": "y"}}}),
            "spec.postBuild",
        ),
    ] {
        check(
            &kustomization(spec),
            "",
            &[config_map("a-${x}").within("shop")],
        )
        .exits(2)
        .says(says);
    }
}

#[test]
fn what_flux_has_built_is_taken_as_it_is() {
    let built = config_map("a-b")
        .within("shop")
        .labelled("kustomize.toolkit.fluxcd.io/name", "web")
        .labelled("kustomize.toolkit.fluxcd.io/namespace", "tenant");
    check(&kustomization(json!({"namePrefix": "a-"})), "", &[built])
        .exits(1)
        .says("ConfigMap/a-b");
}

#[test]
fn what_stops_flux_whatever_is_granted_is_a_finding() {
    let placed = config_map("a").within("shop");
    let unplaced_check = json!({"healthChecks": [{"kind": "Deployment", "name": "web"}]});
    for (spec, objects, code) in [
        (json!({}), vec![config_map("a")], "invalid-object"),
        (
            json!({}),
            vec![placed.clone(), placed.clone()],
            "duplicate-object",
        ),
        (unplaced_check, vec![placed.clone()], "invalid-object"),
    ] {
        let report = check(&kustomization(spec), "-o json", &objects)
            .exits(1)
            .report();
        assert_eq!(report.codes(), [code, "missing-permission"]);
    }
}

#[test]
fn a_resource_may_stand_beside_its_crd() {
    let objects = [kettle("a.example", "a"), kettle_definition("a.example")];
    let run = preflight("check --offline --as ann --installer flux-kustomize --manifests -");
    assert_eq!(
        run.stdin(yaml_stream(&objects)).report(1).codes(),
        ["missing-permission"]
    );
}

#[test]
fn the_hint_for_a_new_role_and_its_binding_is_fluxs() {
    let reader = role("reader", &[rule("get", "", "pods")]);
    let objects = [
        role_binding("reader", &reader, &subject("User", "ann")),
        reader,
    ];
    let run = check(
        &kustomization(json!({"targetNamespace": "shop"})),
        "-o json",
        &objects,
    );
    run.exits(1)
        .says("from an earlier Kustomization")
        .never_says("before its binding");
}

#[test]
fn the_inventory_in_the_file_says_what_is_pruned() {
    let mut resource = kustomization(json!({"targetNamespace": "shop"}));
    resource["status"] =
        json!({"inventory": {"entries": [{"id": "shop_left__Service", "v": "v1"}]}});
    let missing = |resource: &Value| {
        check(resource, "-o json", &[config_map("a")])
            .report()
            .missing()
    };
    let deletes = "delete services left in shop".to_owned();
    assert!(missing(&resource).contains(&deletes));
    resource["spec"]["prune"] = false.into();
    assert!(!missing(&resource).contains(&deletes));
}

#[test]
fn an_encrypted_secret_requires_decryption() {
    let mut encrypted = secret("a").within("shop");
    encrypted["sops"] = json!({"mac": "ENC[a]"});
    let codes = |spec| {
        check(
            &kustomization(spec),
            "-o json",
            std::slice::from_ref(&encrypted),
        )
        .report()
    };
    assert_eq!(
        codes(json!({})).codes(),
        ["invalid-object", "missing-permission"]
    );
    assert_eq!(
        codes(json!({"decryption": {"provider": "sops"}})).codes(),
        ["missing-permission"]
    );
}

#[test]
fn the_workloads_are_checked() {
    let mut web = workload("Deployment", "web");
    web["spec"]["template"]["spec"]["serviceAccountName"] = "absent".into();
    let run = check(
        &kustomization(json!({"targetNamespace": "shop"})),
        "-o json",
        &[web],
    );
    run.exits(1).report().finding("account-missing");
}
