//! No Helm command line makes the program panic.

use fastrand::Rng;

use super::draw;
use crate::support::{Folder, preflight};

const WORDS: &[&str] = &[
    "demo",
    "./chart",
    "-",
    "--",
    "",
    "=",
    "é",
    "-é",
    "--=",
    "-n",
    "-ndemo",
    "-n=",
    "--namespace",
    "--namespace=",
    "-f",
    "-fvalues.yaml",
    "--set",
    "a=b",
    "--set=",
    "-i",
    "--install",
    "-ig",
    "-g",
    "--generate-name",
    "--wait",
    "--wait=legacy",
    "--wait=",
    "--wait=maybe",
    "--atomic",
    "--timeout",
    "5m",
    "--history-max",
    "-1",
    "99999999999999999999",
    "--dry-run",
    "--dry-run=none",
    "-v",
    "--set-file",
    "a={\\",
    "-f\"",
    "--server-side",
    "--server-side=false",
    "--no-hooks=yes",
    "--create-namespace",
    "--force",
    "--keep-history",
    "--reuse-values",
    "--kube-context",
    "--unheard-of",
    "-o",
    "install",
];

/// Stands in for Helm, which would be slow and might take a random word for a chart to download.
const FAKE_HELM: &str = r#"#!/bin/sh
case $1 in
  version) echo v4.2.0 ;;
  *) echo ---; echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: demo}}' ;;
esac
"#;

#[test]
fn any_helm_command_line_is_checked_or_refused() {
    let folder = Folder::new();
    let helm = folder.write("helm", FAKE_HELM);
    folder.write("chart/Chart.yaml", "name: demo");
    std::fs::set_permissions(&helm, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut checked = 0;
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let command = random
            .choice([
                "install demo ./chart",
                "upgrade demo ./chart",
                "install",
                "uninstall demo",
                "",
            ])
            .unwrap();
        let line = preflight("--offline --as nobody helm")
            .words(command)
            .args(draw(random, WORDS, 1 + seed as usize % 4));
        let run = line.env("HELM_BIN", &helm).current_dir(folder.path()).run();
        assert!(
            matches!(run.code, 1..=3) && !run.stderr.contains("panicked"),
            "seed {seed}: {run}"
        );
        checked += usize::from(run.code == 1);
    }
    assert!(checked >= 5, "only {checked} lines got past the parser");
}
