//! The `helm` command on a pass, beside Helm's own dry run.

use crate::support::{Helm, chart, repository};
use crate::table::Table;
use crate::{Bench, command_line};

const MANY: &str = "{{ range until 1000 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-{{ . }}}}
{{ end }}";

/// With it, only a render against the cluster gives the objects.
const LOOKUP: &str = r#"{{ $_ := lookup "v1" "Secret" .Release.Namespace "password" }}"#;

pub fn beside_its_dry_run(bench: &Bench) {
    let mut table = Table::new("Beside Helm's server-side dry run");
    let (plain, looking) = (chart(MANY), chart(&format!("{LOOKUP}{MANY}")));
    let small = repository("examples/pod-counter");
    for (name, folder, flags) in [
        ("pod-counter", small.as_path(), ""),
        (
            "pod-counter and a value",
            small.as_path(),
            "--set replicas=2",
        ),
        ("1000 objects", plain.path(), ""),
        ("1000 objects and a value", plain.path(), "--set replicas=2"),
        ("1000 objects and a lookup", looking.path(), ""),
    ] {
        let install = format!("install web {} {flags}", folder.display());
        let admin = &bench.cluster.admin;
        table.row(&format!("{name}: rbac-preflight"), || {
            bench.measure(admin, &bench.preflight(&format!("helm {install}")), 0)
        });
        table.row(&format!("{name}: Helm"), || {
            let dry_run = command_line(Helm::V4.path(), &format!("{install} --dry-run=server"));
            bench.measure(admin, &dry_run, 0)
        });
    }
}
