//! What the check cannot see of a workload never passes in silence.

use serde_json::{Value, json};

use super::switch::{OFF, bound_to_worker, chart, check, member, pod_reader};
use super::{admin, as_worker, grant_worker, worker_may};
use crate::support::objects::*;
use crate::support::{Cluster, Folder, Helm, preflight, text, yaml_stream};

/// The usual chart, with this text in the place of its RBAC.
fn chart_with_rbac(text: &str) -> Folder {
    let chart = chart(&[], &[]);
    chart.write(
        "templates/rbac.yaml",
        format!("{{{{ if .Values.rbac.create }}}}\n{text}{{{{ end }}}}"),
    );
    chart
}

fn refusing(call: &str) -> Folder {
    chart_with_rbac(&format!("{call}\n{}", yaml_stream(&pod_reader())))
}

const REQUIRED: &str = r#"{{ $_ := required "name the team" .Values.team }}"#;

#[test]
fn a_value_that_only_the_rbac_requires_does_not_hide_the_switch() {
    let fail = r#"{{ if not .Values.team }}{{ fail "name the team" }}{{ end }}"#;
    for (helm, call) in [(Helm::V3, REQUIRED), (Helm::V4, fail)] {
        let (admin, chart) = (admin("unseen"), refusing(call));
        let report = check(&admin, helm, &chart, OFF).report(1);
        assert_eq!(report.mentions("rbac.create is false").missing().len(), 2);
        grant_worker(&admin, &[rule("get list", "", "pods")]);
        check(&admin, helm, &chart, OFF)
            .succeeds()
            .says("1 workload was not checked")
            .says("name the team");
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn once_that_value_is_given_the_check_is_whole() {
    let (admin, chart) = (admin("unseen"), refusing(REQUIRED));
    grant_worker(&admin, &[rule("get list", "", "pods")]);
    for helm in Helm::BOTH {
        let report = check(&admin, helm, &chart, &format!("{OFF},team=a")).report(0);
        assert_eq!(report.codes(), [""; 0]);
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn rbac_that_depends_on_the_missing_value_is_not_guessed() {
    let admin = admin("unseen");
    let rbac = yaml_stream(
        &pod_reader().map(|object| object.metadata(|own| own["namespace"] = "WHERE".into())),
    );
    let required = r#"required "say where" .Values.where"#;
    let names = yaml_stream(&worker_may(
        "worker",
        &[named(rule("get", "", "secrets"), "WHERE")],
    ));
    for text in [
        rbac.replace("WHERE", &format!("{{{{ {required} }}}}")),
        names.replace("WHERE", &format!("{{{{ {required} }}}}-key")),
        rbac.replace("WHERE", &format!("{{{{ {required} | lower }}}}")),
        format!(
            "{{{{ range {required} }}}}\n{}{{{{ end }}}}",
            rbac.replace("WHERE", "{{ . }}")
        ),
    ] {
        for helm in Helm::BOTH {
            let report = check(&admin, helm, &chart_with_rbac(&text), OFF).report(0);
            assert_eq!(
                report.mentions("rbac.create").codes(),
                ["workload-unchecked"],
                "{text}"
            );
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_required_password_is_no_sign_of_a_switch() {
    let admin = admin("unseen");
    let unbound = workload("Deployment", "cache");
    let password = r#"required "set a password" .Values.password"#;
    for (file, text) in [
        (
            "secret.yaml",
            format!(
                "{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, data: {{a: {{{{ {password} | b64enc }}}} }} }}"
            ),
        ),
        ("guard.yaml", format!("{{{{ $_ := {password} }}}}")),
    ] {
        let chart = chart(std::slice::from_ref(&unbound), &pod_reader());
        chart.write(&format!("templates/{file}"), text);
        for helm in Helm::BOTH {
            let report = check(
                &admin,
                helm,
                &chart,
                "helm install demo . --set password=hunter2,other=1",
            )
            .report(0);
            assert_eq!(report.codes(), [""; 0], "{file}");
            let report = check(&admin, helm, &chart, &format!("{OFF},password=hunter2")).report(1);
            assert!(!report.codes().contains(&"workload-unchecked"), "{report}");
        }
    }
}

#[test]
#[ignore = "make test-full runs it"]
fn a_search_that_ends_early_warns_in_the_summary() {
    let rules = "{{ range $name, $_ := .Values.names }}- {apiGroups: [''], resources: [{{ $name }}], verbs: [get]}\n{{ end }}";
    let chart = chart_with_rbac(&format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {{name: many}}\nrules:\n{rules}"
    ));
    let names: Vec<String> = (0..60).map(|at| format!("names.n{at}=1")).collect();
    let words = format!("helm install demo . --set {}", names.join(","));
    let run = check(
        &admin("unseen"),
        Helm::V4,
        &chart,
        &format!("--timeout 5m {words}"),
    )
    .succeeds()
    .says("ended early");
    assert!(
        run.stdout
            .lines()
            .next()
            .unwrap()
            .contains("1 workload was not checked"),
        "{run}"
    );
}

#[test]
fn an_aggregated_role_whose_members_cannot_all_be_listed_is_not_taken_as_whole() {
    let cluster = Cluster::shared();
    let editor = cluster.new_account("editor");
    let name = &editor.namespace;
    cluster.bind(&editor, "edit", Some(name));
    let gatherer = aggregated_role(name, name);
    let rbac = [
        bound_to_worker(&gatherer),
        gatherer,
        member(&format!("{name}-own"), name, "yes"),
    ];
    let expect = || {
        editor
            .preflight("check --expect -")
            .stdin(yaml_stream(&rbac))
    };
    assert_eq!(
        expect().report(1).missing(),
        [format!("get secrets in {name}")]
    );

    grant_worker(&editor, &[rule("get", "", "secrets")]);
    expect().report(3).mentions("may not be listed");
    let report = check(&editor, Helm::V4, &chart(&[], &rbac), OFF).report(0);
    assert_eq!(report.codes(), ["workload-unchecked"]);
}

#[test]
fn what_a_cluster_adds_to_a_built_in_role_is_held_only_through_a_binding_to_it() {
    let cluster = Cluster::shared();
    let editor = cluster.new_account("editor");
    cluster.bind(&editor, "edit", Some(&editor.namespace));
    let viewer = yaml_stream(&[bound_to_worker(&cluster_role("view", &[]))]);
    let expect = |words: &str| editor.preflight(words).words("--expect -").stdin(&viewer);
    cluster.apply(&expect("check -o fix").exits(1).stdout);
    expect("check").report(3).mentions("may not be read");

    let other = cluster.new_account("editor");
    cluster.bind(&other, "edit", Some(&other.namespace));
    cluster.bind(
        &cluster.account(&other.namespace, "worker"),
        "view",
        Some(&other.namespace),
    );
    other
        .preflight("check --expect -")
        .stdin(&viewer)
        .succeeds();
}

#[test]
fn a_token_for_another_audience_leaves_a_warning_since_a_server_may_accept_it() {
    let (cluster, admin) = (Cluster::shared(), admin("unseen"));
    let worker = cluster.account(&admin.namespace, "worker");
    for (audience, code) in [
        ("https://kubernetes.default.svc", 1),
        ("sts.amazonaws.com", 0),
        ("kubernetes.example/vault", 0),
    ] {
        let path = format!(
            "/api/v1/namespaces/{}/serviceaccounts/worker/token",
            admin.namespace
        );
        let issued = cluster.create(&path, &json!({"spec": {"audiences": [audience]}}));
        let review = json!({"spec": {"token": text(&issued["status"]["token"])}});
        let review = cluster.create("/apis/authentication.k8s.io/v1/tokenreviews", &review);
        assert_eq!(
            review["status"]["user"]["username"] == *worker.username,
            code == 1
        );

        let mut web = as_worker(workload("Deployment", "web"));
        let pod = &mut web["spec"]["template"]["spec"];
        pod["automountServiceAccountToken"] = false.into();
        let token = json!({"serviceAccountToken": {"path": "token", "audience": audience}});
        pod["volumes"] = json!([{"name": "token", "projected": {"sources": [token]}}]);
        let chart = chart(&[], &pod_reader());
        chart.write("templates/web.yaml", yaml_stream([&web]));
        let report = check(&admin, Helm::V4, &chart, OFF).report(code);
        assert_eq!(report.missing().len(), 2, "{audience}");
    }
}

#[test]
fn a_missing_role_and_a_command_that_is_not_literal_leave_notes() {
    let mut seed = as_worker(job("seed"));
    seed["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["sh", "-c", "kubectl delete pod $NAME"]);
    let chart = chart(
        &[seed],
        &[bound_to_worker(&cluster_role("no-such-role", &[]))],
    );
    let notes = check(&admin("unseen"), Helm::V4, &chart, OFF).report(0)["notes"].to_string();
    assert!(
        notes.contains("no-such-role, which was not found") && notes.contains("seed runs kubectl"),
        "{notes}"
    );
}

#[test]
fn expect_asks_the_accounts_that_it_binds_through_a_group() {
    let reader = role("reader", &[rule("get", "", "pods")]);
    let expected: [Value; 2] = [
        role_binding(
            "a",
            &reader,
            &subject("Group", "system:serviceaccounts:app"),
        ),
        reader,
    ];
    let check =
        preflight("check --offline -n app --as system:serviceaccount:app:worker --expect -");
    assert_eq!(
        check.stdin(yaml_stream(&expected)).report(1).missing(),
        ["get pods in app"]
    );
}
