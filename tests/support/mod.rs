//! What the tests share: real control planes, identities on them, and the programs under test.
//!
//! ```ignore
//! let cluster = Cluster::shared();
//! let account = cluster.new_account("reader");
//! cluster.grant(&account, &account.namespace, "[{apiGroups: [''], resources: [pods], verbs: [get]}]");
//! let report = account.preflight("check --template").arg(file(TEMPLATE).path()).report(1);
//! assert_eq!(report.missing(), [format!("list pods in {}", account.namespace)]);
//! ```

// Each test crate uses its own part of this module.
#![allow(dead_code, unused_imports)]

mod api;
pub mod argocd;
mod audit;
mod cluster;
mod command;
mod files;
pub mod helm_operator;
mod identity;
mod leaks;
pub mod objects;
pub mod oversized;
pub mod proxy;
mod rbac;
mod report;
pub mod webhook;

use std::time::{Duration, Instant};

pub use audit::{AuditMark, Request};
pub use cluster::{Cluster, ClusterOptions, on_old_server};
pub use command::{Cmd, Helm, Run, preflight, tool};
pub use files::{Folder, chart, corpus, documents, file, repository, yaml_stream};
pub use identity::Identity;
pub use leaks::assert_hides;
pub use report::{CHECK_FORMATS, Report, sarif_places, spell};

/// A name that no other test in this process has.
pub fn unique(prefix: &str) -> String {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Polls until `condition` holds. The deadline only ends a test that would hang, so it suits a loaded machine.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut pause = Duration::from_millis(5);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// One of `choices`, at random.
pub fn pick<T: Clone>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

/// The items of a JSON array; none for anything else, since Kubernetes writes an empty list as null.
pub fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty for anything else.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
