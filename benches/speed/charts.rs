//! Real charts, checked as an account that may install the chart and do nothing else.

use std::path::Path;

use crate::measure::MANY;
use crate::support::{Folder, corpus, tool};
use crate::table::Table;
use crate::{Bench, command_line};

pub const COMPARED: [&str; 3] = ["metrics-server", "cert-manager", "argo-cd"];
const LARGEST: &str = "kube-prometheus-stack";

/// A dry run stores no role, so the server accepts the bindings to them only from someone who may bind.
const BIND: &str =
    "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [bind]}]";

pub fn beside_kubectl(bench: &Bench, title: &'static str) {
    let mut table = Table::new(title);
    let mut ratios = Vec::new();
    for chart in COMPARED {
        if !table.wants(chart) {
            continue;
        }
        let path = corpus(&format!("charts/{chart}.yaml"))
            .display()
            .to_string();
        let check = format!("check --installer kubectl-ssa --manifests {path}");
        let account = bench.account_that_passes(chart, &check);
        bench.cluster.grant_cluster_wide(&account, BIND);

        let ours = bench.measure_with(MANY, &account, &bench.preflight(&check), 0);
        table.print(&format!("{chart}: rbac-preflight"), &ours);
        let dry_run = format!("apply --server-side --dry-run=server -f {path}");
        let theirs = bench.measure_with(
            MANY,
            &account,
            &command_line(tool("k8s/bin/kubectl"), &dry_run),
            0,
        );
        table.print(&format!("{chart}: kubectl"), &theirs);
        ratios.push((
            chart,
            [
                theirs.near_ms / ours.near_ms,
                theirs.far_ms.unwrap() / ours.far_ms.unwrap(),
            ],
        ));
    }
    if !ratios.is_empty() {
        print_ratios(&ratios);
    }
}

fn print_ratios(ratios: &[(&str, [f64; 2])]) {
    println!("\n| times faster | loopback | 50 ms |\n|---|--:|--:|");
    for (chart, [near, far]) in ratios {
        println!("| {chart} | {near:.1} | {far:.1} |");
    }
    let logarithms: Vec<_> = ratios
        .iter()
        .flat_map(|(_, cells)| cells.map(f64::ln))
        .collect();
    println!(
        "\nGeometric mean: {:.1}",
        (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
    );
}

pub fn whole_corpus(bench: &Bench) {
    let mut table = Table::new("Charts, for Helm 4");
    let measure = |namespace: &str, path: &Path| {
        let check = format!(
            "check --installer helm4 --release {namespace} --manifests {}",
            path.display()
        );
        bench.measure(
            &bench.account_that_passes(namespace, &check),
            &bench.preflight(&check),
            0,
        )
    };
    let mut paths: Vec<_> = std::fs::read_dir(corpus("charts"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    for path in &paths {
        let chart = path.file_stem().unwrap().to_str().unwrap();
        table.row(chart, || measure(chart, path));
    }
    table.row(&format!("{LARGEST}, ten times"), || {
        measure(LARGEST, &Folder::new().write("ten.yaml", ten_times()))
    });
}

/// Ten copies of the largest chart, each with names and API groups of its own.
fn ten_times() -> String {
    let chart = std::fs::read_to_string(corpus(&format!("charts/{LARGEST}.yaml"))).unwrap();
    let copy = |number| {
        let renamed = chart.replace(&format!("{LARGEST}-"), &format!("copy{number}-"));
        renamed.replace("monitoring.coreos.com", &format!("copy{number}.coreos.com"))
    };
    (0..10).map(copy).collect::<Vec<_>>().join("\n---\n")
}
