//! The program writes nothing and needs no rights; what it says is needed is enough.

use super::grant;
use super::operation::{Action, Installer, Operation, PATIENT};
use super::package::Package;
use crate::support::objects::*;
use crate::support::{Cluster, Request, file};

fn chart(group: &str) -> Package {
    let reader = role("reader", &[rule("get", "", "pods")]);
    let binding = role_binding("reader", &reader, &subject("User", "someone"));
    let templates = [
        config_map("a"),
        secret("a"),
        reader,
        binding,
        job("a").hook("pre-install,pre-upgrade,pre-delete"),
    ];
    Package::of(&[kettle_definition(group)], &templates)
}

#[test]
fn the_audit_log_holds_only_reviews_and_reads() {
    let cluster = Cluster::shared();
    // With every right, no write would be held back by a refusal.
    let account = cluster.new_account("read-only");
    cluster.bind(&account, "cluster-admin", None);
    let package = chart(&format!("{}.example.com", account.namespace));
    let admin = cluster.in_namespace(&cluster.admin, &account.namespace);
    let check_with_each = |action| {
        for &installer in Installer::ALL {
            let operation = Operation::new(installer, action, &package);
            operation.check(&account).succeeds();
            if installer.helm().is_some() {
                Operation {
                    flags: "--timeout=1m",
                    ..operation
                }
                .check(&account)
                .succeeds();
            }
        }
    };
    check_with_each(Action::Install);
    Operation::new(Installer::Helm3, Action::Install, &package)
        .run(cluster, &admin, PATIENT)
        .exits(0);
    check_with_each(Action::Upgrade);
    check_with_each(Action::Uninstall);
    let template = file(
        "needs: [{because: a, rules: [{apiGroups: [''], resources: [pods], verbs: [create]}]}]",
    );
    account
        .preflight("check --template")
        .arg(template.path())
        .arg("--pending")
        .arg(package.manifests())
        .succeeds();

    let requests = cluster.requests_by(&account.username);
    let reviews = [
        "selfsubjectreviews",
        "selfsubjectaccessreviews",
        "selfsubjectrulesreviews",
    ];
    let is_review = |request: &Request| {
        request.verb == "create" && reviews.contains(&request.resource.as_str())
    };
    let is_read = |request: &Request| request.verb == "get" || request.verb == "list";
    let others: Vec<_> = requests
        .iter()
        .filter(|request| !is_review(request) && !is_read(request))
        .collect();
    assert!(others.is_empty(), "{others:#?}");
    assert!(
        requests.iter().any(is_review)
            && requests.iter().any(|request| request.resource == "secrets")
    );
}

#[test]
fn needs_prints_rbac_for_a_whole_life_without_any_rights() {
    let cluster = Cluster::shared();
    for &installer in Installer::ALL {
        let account = cluster.new_account("needs");
        let package = chart(&format!("{}.example.com", account.namespace));
        let release = if installer.helm().is_some() {
            "--release demo"
        } else {
            ""
        };
        let words = format!(
            "needs -o rbac --installer {installer} --action install,upgrade,uninstall {release}"
        );
        let rbac = account
            .preflight(&words)
            .arg("--manifests")
            .arg(package.manifests())
            .succeeds();
        let granted = grant::in_fix(&rbac.stdout);
        assert!(!granted.is_empty(), "{rbac}");
        for permission in granted {
            let is_broad = permission.to_string().contains('*')
                || ["escalate", "bind"].contains(&permission.verb.as_str());
            assert!(!is_broad, "{permission} in {rbac}");
        }
        cluster.apply(&rbac.stdout);

        let next = package.bumped();
        for (action, package) in [
            (Action::Install, &package),
            (Action::Upgrade, &next),
            (Action::Uninstall, &next),
        ] {
            let operation = Operation::new(installer, action, package);
            operation.check(&account).succeeds();
            operation.run(cluster, &account, PATIENT).exits(0);
        }
    }
}

#[test]
fn without_an_installer_the_fix_serves_all_four() {
    let cluster = Cluster::shared();
    for &installer in Installer::ALL {
        let account = cluster.new_account("any");
        let package = chart(&format!("{}.example.com", account.namespace));
        let check = |format| {
            account
                .preflight(&format!("check --release demo -o {format} --manifests"))
                .arg(package.manifests())
        };
        cluster.apply(&check("fix").exits(1).stdout);
        check("text").succeeds();
        Operation::new(installer, Action::Install, &package)
            .run(cluster, &account, PATIENT)
            .exits(0);
    }
}

#[test]
fn a_passing_install_says_when_its_uninstall_would_not() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("later");
    let package = Package::of(&[], &[config_map("a")]);
    let install = Operation::new(Installer::Helm3, Action::Install, &package);
    cluster.apply(&install.fix(&account).exits(1).stdout);
    let notes = || install.check(&account).report(0)["notes"].to_string();
    let before = notes();
    assert!(
        before.contains("upgrade") && before.contains("uninstall"),
        "{before}"
    );
    cluster.bind(&account, "admin", Some(&account.namespace));
    let after = notes();
    assert!(
        !after.contains("upgrade") && !after.contains("uninstall"),
        "{after}"
    );
}
