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
    let rights = [
        ("held cluster-wide", 0),
        ("granted in each", 0),
        ("refused", 1),
    ];
    for (reviews, flag) in [("", ""), (", shared reviews", "--review-each=false")] {
        for (account, (held, code)) in rights.into_iter().enumerate() {
            for count in [100, 1000] {
                // 30,000 single reviews take long, so one account stands for the three.
                if count == 1000 && flag.is_empty() && account > 0 {
                    continue;
                }
                table.row(&format!("{count}, {held}{reviews}"), || {
                    let (namespaces, accounts) = &*scene;
                    let need = json!({"because": "it manages them", "namespaces": namespaces[..count], "rules": rules});
                    let template = file(format!("{:#}", json!({"needs": [need]})));
                    let words = format!("check {flag} --template {}", template.path().display());
                    bench.measure(&accounts[account], &bench.preflight(&words), code)
                });
            }
        }
    }
}
