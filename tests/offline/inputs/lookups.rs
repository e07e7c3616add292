//! What a chart looks up is required also where no cluster is asked.

use crate::support::objects::*;
use crate::support::{Folder, Helm, preflight, yaml_stream};

#[test]
fn a_lookup_is_a_need_with_no_cluster() {
    let chart = Folder::new();
    chart.write(
        "Chart.yaml",
        "{apiVersion: v2, name: demo, version: 1.0.0, kubeVersion: '>=1.20.0-0'}",
    );
    chart.write(
        "values.yaml",
        r#"login: '{{ lookup "v1" "Secret" "vault" "login" }}'"#,
    );
    let lookups = r#"# {{ lookup "v1" "Node" "" "" }} {{ tpl .Values.login . }}
{{ if .Values.never }}# {{ lookup "v1" "Pod" "" "" }}{{ end }}
"#;
    let objects = yaml_stream([&config_map("a")]);
    for helm in Helm::BOTH {
        let missing = |template: &str| {
            chart.write("templates/all.yaml", template);
            let check = preflight("--offline --as nobody helm install demo").arg(chart.path());
            let report = check.env("HELM_BIN", helm.path()).report(1);
            assert_eq!(report.codes(), ["missing-permission"], "{report}");
            report.missing()
        };
        let plain = missing(&objects);
        let mut added = missing(&format!("{objects}{lookups}"));
        added.retain(|permission| !plain.contains(permission));
        assert_eq!(
            added,
            ["get secrets login in vault", "list nodes"],
            "{helm:?}"
        );
    }
}
