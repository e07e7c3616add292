//! A real server's audit log, recorded with the manual's policy.

use serde_json::{Value, json};

use crate::support::objects::*;
use crate::support::{Cluster, eventually, file, repository, yaml_stream};

#[test]
#[ignore = "make test-full runs it"]
fn the_manuals_policy_shows_what_a_role_was_before_it_was_written() {
    let manual = std::fs::read_to_string(repository("docs/audit-logs.md")).unwrap();
    let (_, rest) = manual.split_once("```yaml\n").unwrap();
    let (policy, log) = (file(rest.split_once("```").unwrap().0), file(""));
    let cluster = Cluster::private()
        .without_audit()
        .flag(format!("--audit-policy-file={}", policy.path().display()))
        .flag(format!("--audit-log-path={}", log.path().display()))
        .start();
    let account = cluster.new_account("recorded");
    let home = &account.namespace;
    let held = [
        rule("get create update", RBAC, "roles rolebindings"),
        rule("get", "", "pods"),
    ];
    cluster.grant(&account, home, &json!(held).to_string());
    let wide = role("wide", &[rule("get", "", "secrets")]);
    cluster.apply_in(home, &yaml_stream([&wide]));

    let replace = |edit: &dyn Fn(&mut Value)| {
        let mut role = account.kubectl("get role wide -o json").succeeds().json();
        edit(&mut role);
        account
            .kubectl("replace --validate=false -f -")
            .stdin(role.to_string())
    };
    // An event is written just after its answer.
    let check = |updates: usize| {
        eventually("the log has the update", || {
            let text = std::fs::read_to_string(log.path()).unwrap();
            let is_update = |line: &&str| {
                line.contains(r#""verb":"update","user":{"username":"system:serviceaccount:"#)
            };
            text.split_inclusive('\n')
                .filter(|line| line.ends_with('\n'))
                .filter(is_update)
                .count()
                >= updates
        });
        let text = std::fs::read_to_string(log.path()).unwrap();
        let whole_lines = &text[..=text.rfind('\n').unwrap()];
        let check = cluster.admin.preflight("check --audit-log - --as");
        check.arg(&account.username).stdin(whole_lines)
    };

    // The server lets it add a finalizer to a role whose rules it lacks.
    replace(&|role| role["metadata"]["finalizers"] = json!(["example.com/a"])).succeeds();
    check(1).succeeds();

    // With more rights, it binds the role and then narrows it. Without them, the binding is refused.
    let more = cluster.create_grant(&account.username, Some(home), &wide["rules"]);
    cluster.await_authorizer();
    let bind = |name: &str| {
        let binding = role_binding(name, &wide, &subject("User", "someone"));
        account
            .kubectl("create --validate=false -f -")
            .stdin(binding.to_string())
    };
    bind("first").succeeds();
    replace(&|role| role["rules"] = json!([rule("get", "", "pods")])).succeeds();
    check(2).succeeds();
    more.iter().for_each(|path| cluster.remove(path));
    cluster.await_authorizer();
    assert_eq!(
        check(2).report(1).missing(),
        [format!("get secrets in {home}")]
    );
    cluster.apply_in(home, &yaml_stream([&wide]));
    bind("second").exits(1).says("not currently held");
}
