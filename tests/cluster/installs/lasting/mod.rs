//! `-o rbac` serves a release's whole life, and the next version of it replaces the last.

mod fix;
mod gitops;
mod helm;
mod kubectl;

use std::collections::BTreeSet;

use crate::support::{Cluster, Identity, Request, Run, documents, text};

#[track_caller]
fn assert_nothing_was_refused(cluster: &Cluster, who: &Identity) {
    let mut requests = cluster.requests_by(&who.username);
    requests.retain(|request| !request.is_the_checks());
    assert!(requests.iter().any(|request| request.verb == "delete"));
    let refused: Vec<_> = requests
        .iter()
        .filter(|request| request.status == 403 && !is_dispensable(request))
        .map(|request| format!("{} {}", request.verb, request.uri))
        .collect();
    assert!(
        refused.is_empty(),
        "{} was refused {refused:#?}",
        who.username
    );
}

/// Clients look for the namespace of an object that they do not find, to word their error. Helm 4's watcher lists a
/// Deployment's pods, and goes by the Deployment's own status.
fn is_dispensable(request: &Request) -> bool {
    match (request.verb.as_str(), request.resource.as_str()) {
        ("get", "namespaces") => true,
        ("list", "pods") => request.uri.contains("pod-template-hash"),
        _ => false,
    }
}

/// `NAMESPACE/NAME` of each role.
fn roles(printed: &Run) -> BTreeSet<String> {
    let objects = documents(&printed.stdout);
    let roles = objects
        .iter()
        .filter(|object| text(&object["kind"]).ends_with("Role"));
    roles
        .map(|role| {
            format!(
                "{}/{}",
                text(&role["metadata"]["namespace"]),
                text(&role["metadata"]["name"])
            )
        })
        .collect()
}
