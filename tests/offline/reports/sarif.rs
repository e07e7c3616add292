//! Code scanning rejects a whole file for one result that has no location.

use serde_json::{Value, json};

use super::{INSTALL, MANIFESTS, OPTIONAL, inputs, run};
use crate::support::objects::config_map;
use crate::support::{
    Cmd, Folder, Helm, items, preflight, repository, sarif_places, text, tool, yaml_stream,
};

fn sarif(folder: &Folder, words: &str) -> Cmd {
    preflight("--offline --as ci -n shop -o sarif")
        .words(words)
        .current_dir(folder.path())
}

#[track_caller]
fn places(command: Cmd) -> Vec<String> {
    sarif_places(&command.exits(1).json())
}

fn settings() -> String {
    format!("# Settings\n{}", yaml_stream([&config_map("a")]))
}

fn rule<'a>(log: &'a Value, code: &str) -> &'a Value {
    let mut rules = items(&log["runs"][0]["tool"]["driver"]["rules"]).iter();
    rules.find(|rule| rule["id"] == code).unwrap()
}

#[test]
fn a_result_has_its_rule_level_message_and_line() {
    let log = sarif(&inputs(), INSTALL).exits(1).json();
    assert_eq!(log["version"], "2.1.0");
    let location = json!({"artifactLocation": {"uri": "shop.yaml"}, "region": {"startLine": 9}});
    let message = "RoleBinding worker refers to ClusterRole worker, which is neither in the input nor in the cluster\n\
        because: RoleBinding/worker (shop/templates/binding.yaml)\n\
        hint: the input has a Role of that name; roleRef.kind must match";
    assert_eq!(
        log["runs"][0]["results"][0],
        json!({
            "ruleId": "role-missing", "level": "error", "message": {"text": message},
            "locations": [{"physicalLocation": location}],
        })
    );
    // The release's Secrets are in no manifest.
    assert_eq!(
        sarif_places(&log),
        ["shop.yaml:1", "shop.yaml:2", "shop.yaml:9"]
    );

    let warning = rule(&log, "rule-matches-nothing");
    assert_eq!(
        warning["shortDescription"]["text"],
        "A rule matches no request."
    );
    assert!(text(&warning["fullDescription"]["text"]).contains("a misspelt verb"));
    assert!(text(&rule(&log, "role-missing")["help"]["text"]).contains("only a warning"));
}

#[test]
fn a_path_is_relative_to_the_working_folder_however_it_was_given() {
    let folder = Folder::new();
    let absolute = folder.write("work/a: ü#1.yaml", settings());
    folder.write("beside.yaml", settings());
    folder.write("work/pending.yaml", yaml_stream([&config_map("b")]));
    let check = |words: &str| {
        sarif(&folder, "check --installer kubectl")
            .words(words)
            .current_dir(folder.path().join("work"))
    };
    for path in [absolute.to_str().unwrap(), "./../work/a: ü#1.yaml"] {
        let found = places(check("--manifests").arg(path));
        assert_eq!(found, ["a%3A%20%C3%BC%231.yaml:3"]);
    }
    assert_eq!(
        places(check("--manifests ../beside.yaml")),
        ["../beside.yaml:3"]
    );
    assert_eq!(
        places(check("--manifests ../beside.yaml --pending pending.yaml")),
        ["pending.yaml:1"]
    );
}

#[test]
fn every_result_of_kiali_is_in_its_resource() {
    let folder = Folder::new();
    let resource = std::fs::read_to_string(repository("examples/kiali.yaml")).unwrap();
    folder.write("cr.yaml", resource + "  no_such_setting: true\n");
    let log = sarif(&folder, "check --template kiali -f cr.yaml")
        .exits(1)
        .json();
    let found = sarif_places(&log);
    assert!(
        found.iter().all(|place| place.starts_with("cr.yaml:")),
        "{found:?}"
    );
    for place in ["cr.yaml:1", "cr.yaml:10"] {
        assert!(found.contains(&place.into()), "{found:?}");
    }
    let help = &rule(&log, "ignored-value")["help"]["text"];
    assert!(text(help).contains("Kiali CR"), "{help}");
}

#[test]
fn a_template_of_ones_own_stands_for_what_no_value_causes() {
    let folder = inputs();
    assert_eq!(
        places(sarif(&folder, OPTIONAL).arg("--strict")),
        ["values.yaml:3"]
    );
    folder.write(
        "own/template.yaml.j2",
        "findings: [{severity: error, code: too-hot, message: it boils}]",
    );
    let log = sarif(&folder, "check --template own").exits(1).json();
    assert_eq!(sarif_places(&log), ["own/template.yaml.j2:1"]);
    let description = &rule(&log, "too-hot")["shortDescription"]["text"];
    assert!(text(description).contains("template"), "{description}");
}

#[test]
fn standard_input_is_traced_to_a_chart_in_the_working_folder() {
    let folder = Folder::new();
    folder.write("shop/templates/role.yaml", "");
    folder.write("shop/templates/binding.yaml", "");
    assert_eq!(
        places(sarif(&folder, "check --manifests - --installer kubectl").stdin(MANIFESTS)),
        [
            "shop/templates/binding.yaml:1",
            "shop/templates/role.yaml:1"
        ]
    );
}

#[test]
fn a_run_with_no_file_keeps_its_results() {
    const PIPED: &str = "check --manifests - --installer kubectl";
    let folder = Folder::new();
    let printed = sarif(&folder, PIPED).stdin(settings()).exits(1);
    assert_eq!(
        sarif_places(&printed.says("this run has no file").json()),
        [".:1"]
    );

    run(&folder, PIPED)
        .words("-o sarif=out.sarif")
        .stdin(settings())
        .exits(1)
        .never_says("this run has no file");
    let written = std::fs::read(folder.path().join("out.sarif")).unwrap();
    assert_eq!(
        sarif_places(&serde_json::from_slice(&written).unwrap()),
        ["out.sarif:1"]
    );

    folder.write(".github/workflows/ci.yml", "");
    let in_a_workflow = sarif(&folder, PIPED)
        .env("GITHUB_WORKSPACE", folder.path())
        .env(
            "GITHUB_WORKFLOW_REF",
            "a/b/.github/workflows/ci.yml@refs/heads/main",
        );
    assert_eq!(
        places(in_a_workflow.stdin(settings())),
        [".github/workflows/ci.yml:1"]
    );
}

#[test]
fn a_run_that_reaches_no_cluster_points_at_its_input() {
    let folder = inputs();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let failing = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "false", "interactiveMode": "Never"});
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "users": [{"name": "a", "user": {"exec": failing}}],
    });
    folder.write("config", config.to_string());
    let check = preflight("check --manifests shop.yaml --kubeconfig config -o sarif");
    let printed = check.current_dir(folder.path()).exits(3);
    assert_eq!(
        sarif_places(&printed.says("cluster-unreachable").json()),
        ["shop.yaml:1"]
    );
}

#[test]
fn a_helm_command_points_into_the_charts_folder() {
    let folder = Folder::new();
    folder.write(
        "deploy/web/Chart.yaml",
        "{apiVersion: v2, name: demo, version: 1.0.0}",
    );
    folder.write("deploy/web/templates/a.yaml", settings());
    folder.write(
        "deploy/web/charts/db/Chart.yaml",
        "{apiVersion: v2, name: db, version: 1.0.0}",
    );
    folder.write(
        "deploy/web/charts/db/templates/b.yaml",
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}",
    );
    // It has the chart's name, but is not the chart.
    folder.write("demo/templates/a.yaml", "");
    for helm in Helm::BOTH {
        let check = sarif(&folder, "helm install web deploy/web").env("HELM_BIN", helm.path());
        assert_eq!(
            places(check),
            [
                "deploy/web/Chart.yaml:1",
                "deploy/web/charts/db/templates/b.yaml:1",
                "deploy/web/templates/a.yaml:1",
            ]
        );
    }
}

#[test]
fn a_kubectl_command_points_at_its_files_or_its_kustomization() {
    let folder = Folder::new();
    folder.write("base/a.yaml", settings());
    let check = |words: &str| places(sarif(&folder, words).env("PATH", tool("k8s/bin")));
    assert_eq!(check("kubectl apply -f base"), ["base/a.yaml:3"]);
    folder.write("base/kustomization.yaml", "resources: [a.yaml]");
    assert_eq!(
        check("kubectl apply -k base"),
        ["base/kustomization.yaml:1"]
    );
}
