//! What the `kro` template works out by itself.

use serde_json::json;

use super::check;

#[test]
fn the_plural_of_the_graphs_kind_is_inflected() {
    for (kind, flags, plural) in [
        ("WebApp", "", "webapps"),
        ("Policy", "", "policies"),
        ("Gateway", "", "gateways"),
        ("Ingress", "", "ingresses"),
        ("SearchIndex", "", "searchindices"),
        ("Redis", "", "redis"),
        ("Repo", "", "repoes"),
        ("Cactus", "--set plural=cacti", "cacti"),
    ] {
        let report = check("kro", &format!("schema: {{kind: {kind}}}"))
            .words(flags)
            .report(1);
        assert!(
            report
                .missing()
                .contains(&format!("watch {plural}.kro.run")),
            "{report}"
        );
    }
}

#[test]
fn a_condition_spreads_along_a_long_chain_of_references_but_not_through_a_string() {
    let resource = |id: &str, data: &str| json!({"id": id, "template": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": id}, "data": {"a": data}}});
    let mut resources: Vec<_> = (0..300)
        .map(|n| resource(&format!("r{n}"), &format!("${{r{}.data.a}}", n + 1)))
        .collect();
    resources[299]["includeWhen"] = json!(["${schema.spec.on}"]);
    resources.push(resource(
        "apart",
        r#"${"r1.a" + 'r2.a' + schema.spec.r3.a}"#,
    ));
    let report = check(
        "kro",
        &json!({"schema": {"kind": "Chain"}, "resources": resources}).to_string(),
    )
    .report(1);
    assert_eq!(report["features"].as_object().unwrap().len(), 300);
    assert!(report["features"]["apart"].is_null());
}
