//! 30 permissions in each of many namespaces.

use std::cell::LazyCell;

use serde_json::json;

use crate::Bench;
use crate::support::file;
use crate::table::Table;

pub fn many(bench: &Bench) {
    let cluster = &bench.cluster;
    let rules = json!([{
        "apiGroups": [""],
        "resources": ["configmaps", "endpoints", "pods", "secrets", "services"],
        "verbs": ["get", "list", "watch", "create", "patch", "delete"],
    }]);
    let scene = LazyCell::new(|| {
        let namespaces: Vec<_> = (0..1000).map(|_| cluster.namespace("team")).collect();
        let accounts = ["everywhere", "in-each", "nowhere"].map(|name| cluster.new_account(name));
        cluster.create_grant(&accounts[0].username, None, &rules);
        for namespace in &namespaces {
            cluster.create_grant(&accounts[1].username, Some(namespace), &rules);
        }
        cluster.await_authorizer();
        (namespaces, accounts)
    });

    let mut table = Table::new("30 permissions in many namespaces");
    for (account, (rights, code)) in [
        ("held cluster-wide", 0),
        ("granted in each", 0),
        ("refused", 1),
    ]
    .iter()
    .enumerate()
    {
        for count in [100, 1000] {
            table.row(&format!("{count}, {rights}"), || {
                let (namespaces, accounts) = &*scene;
                let needs = json!([{"because": "it manages them", "namespaces": namespaces[..count], "rules": rules}]);
                let template = file(format!("needs: {needs:#}"));
                let check = bench.preflight(&format!("check --template {}", template.path().display()));
                bench.measure(&accounts[account], &check, *code)
            });
        }
    }
}
