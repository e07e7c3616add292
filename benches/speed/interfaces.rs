//! Every template, command and output format, as an account with no rights, so that each report has work to do.

use std::path::Path;

use crate::Bench;
use crate::support::{CHECK_FORMATS, Folder, corpus, oversized, repository};
use crate::table::Table;

const TINY: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: tiny}}";
const JOSDK: &str = "{primary: {group: apps, resource: deployments}, dependents: [{group: '', resource: services}]}";
const KRO: &str = "
schema: {apiVersion: v1alpha1, kind: Site}
resources: [{id: service, template: {apiVersion: v1, kind: Service, metadata: {name: site}}}]
";
const KCP: &str = "
reference: {export: {name: widgets}}
permissionClaims: [{resource: configmaps, state: Accepted, verbs: [get, list]}]
";

/// Each row is a name, the arguments, and the exit code.
fn table(
    bench: &Bench,
    title: &'static str,
    rows: impl IntoIterator<Item = (impl AsRef<str>, String, i32)>,
) {
    let mut table = Table::new(title);
    let account = bench.cluster.new_account("nobody");
    for (name, words, code) in rows {
        table.row(name.as_ref(), || {
            bench.measure(&account, &bench.preflight(&words), code)
        });
    }
}

fn example(path: &str) -> String {
    repository("examples").join(path).display().to_string()
}

fn kiali() -> String {
    format!("--template kiali -f {}", example("kiali.yaml"))
}

pub fn templates(bench: &Bench) {
    let folder = Folder::new();
    // A binding by itself asks for no permission, so it passes.
    let small =
        [("josdk", JOSDK, 1), ("kro", KRO, 1), ("kcp", KCP, 0)].map(|(name, values, code)| {
            (
                name,
                format!(
                    "check --template {name} -f {}",
                    folder.write(name, values).display()
                ),
                code,
            )
        });
    let kiali = [
        ("kiali", format!("check {}", kiali()), 1),
        (
            "kiali, with the hook's arguments",
            format!("check --self -o sentences {}", kiali()),
            1,
        ),
    ];
    table(bench, "Templates", kiali.into_iter().chain(small));
}

/// 100 MB of reads, of 10,000 ConfigMaps in 100 namespaces.
fn audit_log() -> String {
    let event = |number: usize| {
        let uri = format!(
            "/api/v1/namespaces/team-{}/configmaps/settings-{}",
            number % 100,
            number % 10_000
        );
        let event = serde_json::json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "stage": "ResponseComplete", "verb": "get",
            "requestURI": uri, "user": {"username": "operator"}, "responseStatus": {"code": 200},
            "annotations": {"padding": "x".repeat(760)},
        });
        format!("{event}\n")
    };
    (0..100_000).map(event).collect()
}

/// As they are written, so that a check of them is little but parsing.
fn crds_of(manifests: &Path) -> String {
    let text = std::fs::read_to_string(manifests).unwrap();
    let documents = text.split_inclusive("\n---\n");
    documents
        .filter(|document| document.contains("\nkind: CustomResourceDefinition\n"))
        .collect()
}

pub fn commands(bench: &Bench) {
    let folder = Folder::new();
    let tiny = folder.write("tiny.yaml", TINY).display().to_string();
    let offline = "check --offline --as somebody";
    let mut rows = vec![
        ("`--help`", "--help".to_owned(), 0),
        ("`templates kiali`", "templates kiali".to_owned(), 0),
        ("`schema report`", "schema report".to_owned(), 0),
        (
            "`check`, one ConfigMap",
            format!("check --manifests {tiny}"),
            1,
        ),
        (
            "`check --offline`, one ConfigMap",
            format!("{offline} --manifests {tiny}"),
            1,
        ),
        (
            "`check --offline`, kiali",
            format!("{offline} {}", kiali()),
            1,
        ),
        ("`render`, kiali", format!("render {}", kiali()), 0),
        ("`needs`, kiali", format!("needs {}", kiali()), 0),
        (
            "`needs -o rbac`, kiali",
            format!("needs -o rbac {}", kiali()),
            0,
        ),
        (
            "`helm install`, with the search for alternatives",
            format!(
                "helm install tiny {}",
                folder.path().join("chart").display()
            ),
            1,
        ),
        (
            "`helm install`, with the RBAC switched off",
            format!(
                "helm install web {} --set rbac.create=false",
                example("pod-counter")
            ),
            1,
        ),
        ("`init`", format!("init {}", example("pod-counter")), 0),
        (
            "`test`, kiali's runs",
            format!("test {}", repository("templates/kiali").display()),
            0,
        ),
        (
            "`learn`, two of kiali's runs",
            format!(
                "learn {0}/default {0}/extras",
                repository("templates/kiali/runs").display()
            ),
            0,
        ),
        (
            "`check --audit-log`, 100 MB",
            format!(
                "check --offline --audit-log {}",
                folder.write("audit.jsonl", audit_log()).display()
            ),
            1,
        ),
        (
            "`check`, the example bundle",
            format!("check --manifests {}", example("olm-bundle")),
            1,
        ),
    ];
    folder.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: tiny, version: 1.0.0}",
    );
    folder.write("chart/templates/tiny.yaml", TINY);
    if bench.has_corpus {
        let (chart, bundle) = (
            corpus("charts/kube-prometheus-stack.yaml"),
            corpus("bundles/jaeger-operator"),
        );
        let crds = folder.write("crds.yaml", crds_of(&chart));
        rows.extend([
            (
                "`check`, the jaeger-operator bundle",
                format!("check --manifests {}", bundle.display()),
                1,
            ),
            (
                "`check --offline`, kube-prometheus-stack",
                format!("{offline} --manifests {}", chart.display()),
                1,
            ),
            (
                "`check --offline`, kube-prometheus-stack's CRDs",
                format!("{offline} --manifests {}", crds.display()),
                1,
            ),
            (
                "`needs`, kube-prometheus-stack",
                format!("needs --manifests {}", chart.display()),
                0,
            ),
        ]);
    }
    table(bench, "Commands", rows);
}

pub fn installers(bench: &Bench) {
    let mut rows = Vec::new();
    for chart in ["metrics-server", "kube-prometheus-stack"] {
        let path = corpus(&format!("charts/{chart}.yaml"));
        let path = path.display();
        for installer in ["helm3", "argocd", "flux-helm", "flux-kustomize"] {
            let check = format!("check --installer {installer} --manifests {path}");
            rows.push((format!("{chart}, {installer}"), check, 1));
        }
        rows.push((
            format!("{chart}, `kubectl create`"),
            format!("kubectl create -f {path}"),
            1,
        ));
        let grant = format!("check -o rbac --installer helm4 --release web --manifests {path}");
        rows.push((format!("{chart}, `-o rbac`"), grant, 1));
    }
    table(bench, "Installers", rows);
}

pub fn formats(bench: &Bench) {
    table(
        bench,
        "Formats, for kiali",
        CHECK_FORMATS.map(|format| (format, format!("check -o {format} {}", kiali()), 1)),
    );
}

pub fn past_the_limits(bench: &Bench) {
    let mut table = Table::new("Past the limits");
    for (name, flag, content) in oversized::ALL {
        table.row(name, || {
            let input = crate::support::file(content());
            let check = bench.preflight(&format!(
                "check --offline --as somebody {flag} {}",
                input.path().display()
            ));
            bench.measure(&bench.cluster.admin, &check, 2)
        });
    }
}
