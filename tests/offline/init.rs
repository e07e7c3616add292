//! `init`, and what the template that it prints renders to.

use serde_json::Value;

use crate::support::{Cmd, Folder, Helm, Run, documents, items, preflight, repository, text};

const SHOP: &str = "tests/cluster/hook/chart";

fn init(helm: Helm, chart: impl AsRef<std::ffi::OsStr>) -> Cmd {
    preflight("init").arg(chart).env("HELM_BIN", helm.path())
}

fn copy(from: &str, chart: &Folder, to: &str) {
    let target = chart.path().join(to);
    std::fs::create_dir_all(&target).unwrap();
    Cmd::new("cp")
        .arg("-r")
        .arg(repository(from).join("."))
        .arg(target)
        .succeeds();
}

/// The shop chart without its hook, in this folder of `chart`.
fn add_shop(chart: &Folder, folder: &str) {
    copy(SHOP, chart, folder);
    std::fs::remove_file(chart.path().join(folder).join("templates/preflight.yaml")).unwrap();
}

fn hook(chart: &Folder) -> Run {
    let run = init(Helm::V4, chart.path()).succeeds();
    chart.write("templates/preflight.yaml", &run.stdout);
    copy("chart", chart, "charts/rbac-preflight");
    run
}

/// The rules that the rendered hook expects, each as `NAMESPACE/ACCOUNT RESOURCE`.
fn expected(helm: Helm, chart: &Folder, flags: &str) -> Vec<String> {
    let render = helm
        .command("template web")
        .arg(chart.path())
        .words(flags)
        .succeeds();
    let files = documents(&render.stdout);
    let rbac: Vec<Value> = files
        .iter()
        .flat_map(|secret| documents(text(&secret["stringData"]["expect.yaml"])))
        .collect();
    let mut lines = Vec::new();
    for binding in &rbac {
        for subject in items(&binding["subjects"]) {
            let is_bound = |role: &&Value| {
                role["kind"] == binding["roleRef"]["kind"]
                    && role["metadata"]["name"] == binding["roleRef"]["name"]
            };
            let resource = &rbac.iter().find(is_bound).unwrap()["rules"][0]["resources"][0];
            lines.push(format!(
                "{}/{} {}",
                text(&subject["namespace"]),
                text(&subject["name"]),
                text(resource)
            ));
        }
    }
    lines.sort();
    lines
}

#[test]
fn it_finds_the_files_and_the_switches_also_of_a_component_that_is_off() {
    let printed =
        std::fs::read_to_string(repository(SHOP).join("templates/preflight.yaml")).unwrap();
    for helm in Helm::BOTH {
        let run = init(helm, repository(SHOP)).succeeds();
        assert_eq!(run.stdout, printed);
        run.says("ServiceAccounts release")
            .says("Add the dependency to Chart.yaml")
            .never_says("values.schema.json");
    }
}

#[test]
fn the_hook_follows_the_values_into_a_packaged_subchart_with_an_alias() {
    let (chart, shop) = (Folder::new(), Folder::new());
    add_shop(&shop, "shop");
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: mall, version: 1.0.0, dependencies: [{name: shop, version: 1.0.0, alias: kiosk, condition: kiosk.enabled}]}",
    );
    chart.write("values.yaml", "kiosk: {enabled: false}");
    let package = Helm::V4.command("package").arg(shop.path().join("shop"));
    package
        .arg("-d")
        .arg(chart.path().join("charts"))
        .succeeds();
    hook(&chart)
        .says("\"kiosk.rbac.create\" true")
        .says("charts/kiosk/templates/{account,");

    let on = "--set kiosk.enabled=true,kiosk.rbac.create=false";
    for helm in Helm::BOTH {
        assert_eq!(expected(helm, &chart, ""), [""; 0]);
        assert_eq!(
            expected(helm, &chart, on),
            ["default/web pods", "default/web secrets"]
        );
        let changed = format!(
            "{on},kiosk.namespaceOverride=far,kiosk.serviceAccount.name=own,kiosk.rbac.readSecrets=false,\
             kiosk.agent.enabled=true,kiosk.agent.grant=false"
        );
        assert_eq!(
            expected(helm, &chart, &changed),
            ["default/agent services", "far/own pods"]
        );
    }
}

#[test]
fn a_switch_that_also_takes_the_account_away_leaves_its_needs_to_the_default_one() {
    let chart = Folder::new();
    add_shop(&chart, "");
    let helpers = std::fs::read_to_string(chart.path().join("templates/_helpers.tpl")).unwrap();
    let account = r#"ternary .Release.Name "default" .Values.rbac.create"#;
    chart.write(
        "templates/_helpers.tpl",
        helpers.replace(
            ".Values.serviceAccount.name | default .Release.Name",
            account,
        ),
    );
    std::fs::remove_file(chart.path().join("templates/account.yaml")).unwrap();
    hook(&chart);
    assert_eq!(
        expected(Helm::V4, &chart, "--set rbac.create=false"),
        ["default/default pods", "default/default secrets"]
    );
}

#[test]
fn it_says_what_else_to_change_and_needs_no_required_value() {
    let chart = Folder::new();
    add_shop(&chart, "");
    chart.write("Chart.yaml", "{apiVersion: v1, name: shop, version: 1.0.0}");
    chart.write(
        "values.schema.json",
        r##"{"$ref": "#/$defs/all", "$defs": {"all": {"additionalProperties": false}}}"##,
    );
    chart.write(".helmignore", "*.tgz\n");
    chart.write(
        "templates/guard.yaml",
        r#"{{ $_ := required "set it" .Values.cluster }}{{ $_ = .Values.zone | required "set it" }}{{ fail "no" }}"#,
    );
    init(Helm::V3, chart.path())
        .succeeds()
        .says("\"rbac.create\" true")
        .says("requirements.yaml, since this chart has apiVersion: v1")
        .says("values.schema.json refuses unknown keys")
        .says("Remove *.tgz from .helmignore");
}

#[test]
fn a_dependency_that_is_declared_and_not_yet_downloaded_is_no_obstacle() {
    init(Helm::V4, repository("examples/widget-operator"))
        .succeeds()
        .says("\"rbacOn\" (dict \"rbac.create\" true)")
        .never_says("Add the dependency");
}

#[test]
fn what_it_cannot_hook_is_refused_and_prints_no_template() {
    let chart = Folder::new();
    let refused =
        |why: &str| assert_eq!(init(Helm::V4, chart.path()).exits(2).says(why).stdout, "");
    refused("it has no Chart.yaml");
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: empty, version: 1.0.0}",
    );
    refused("binds no role");
    chart.write("templates/broken.yaml", "{{ .Values.a.b }}");
    refused("give them after its name");
    init(Helm::V4, chart.path())
        .words("--set a.b=")
        .exits(2)
        .says("binds no role");
}

#[test]
fn a_name_that_switches_rbac_off_is_covered_and_a_mode_is_reported() {
    let chart = Folder::new();
    add_shop(&chart, "");
    let read = |name: &str| std::fs::read_to_string(chart.path().join(name)).unwrap();
    let condition = r#"if and (not .Values.serviceAccount.name) (ne .Values.mode "none") (ne .Values.scope "none")"#;
    chart.write(
        "templates/rbac.yaml",
        read("templates/rbac.yaml").replace("if .Values.rbac.create", condition),
    );
    chart.write(
        "values.yaml",
        read("values.yaml") + "mode: full\nscope: ''\n",
    );
    hook(&chart)
        .says(r#""serviceAccount.name" """#)
        .says("switched off with mode, scope");
    assert_eq!(
        expected(Helm::V3, &chart, "--set serviceAccount.name=own"),
        ["default/own pods", "default/own secrets"]
    );
}
