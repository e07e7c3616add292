//! Whether the cluster serves what a need names. A review cannot tell: it allows an admin anything.

use crate::model::{Access, Catalog, Code, Finding, Object};
use crate::rbac::stock;

/// Cluster-scoped resources that only the authorizer knows.
const VIRTUAL: [(&str, &str); 5] = [
    ("", "users"),
    ("", "groups"),
    ("authentication.k8s.io", "uids"),
    ("authentication.k8s.io", "userextras"),
    ("certificates.k8s.io", "signers"),
];

/// Whether a request for `access` is made in a namespace. An unknown resource is taken to be.
pub fn is_namespaced(catalog: &Catalog, access: &Access) -> bool {
    // A RoleBinding's `bind` on a ClusterRole is asked in the binding's namespace.
    access.verb == "bind"
        || access.url.is_empty()
            && !VIRTUAL.contains(&(&access.group, &access.resource))
            && catalog
                .resource(&access.group, &access.resource)
                .is_none_or(|api| api.namespaced)
}

pub fn version_in_group(group: &str) -> Option<Finding> {
    let meant = if group == "v1" {
        ""
    } else {
        group.split_once('/')?.0
    };
    let message =
        format!("the API group \"{group}\" has a version in it, so no request will match it");
    Some(Finding::error(Code::VersionInGroup, message).with_hint(format!("write \"{meant}\"")))
}

pub fn resource_fault(catalog: &Catalog, access: &Access) -> Option<Finding> {
    let Access {
        group,
        resource,
        subresource,
        ..
    } = access;
    if !access.url.is_empty() || group == "*" || VIRTUAL.contains(&(group, resource)) {
        return None;
    } else if catalog.is_down(group) {
        return Some(Finding::api_down(group));
    }
    // Other subresources of these are names that something asks the authorizer about.
    let is_listed_if_served = match subresource.as_str() {
        "" | "*" | "finalizers" => false,
        "status" | "scale" => true,
        _ => stock::is_built_in_group(group) && resource != "nodes",
    };
    let mut versions = catalog
        .group(group)
        .iter()
        .filter(|api| resource == "*" || api.resource == *resource);
    if versions.any(|api| !is_listed_if_served || api.subresources.contains(subresource)) {
        return None;
    }
    let message = format!(
        "the cluster does not serve {} in the API group \"{group}\"",
        access.path()
    );
    let elsewhere = catalog.all().find(|api| {
        (api.resource == *resource || api.kind.eq_ignore_ascii_case(resource))
            && (&api.group, &api.resource) != (group, resource)
    });
    let hint = elsewhere
        .map(|api| format!("it serves {} in the group \"{}\"", api.resource, api.group).into());
    Some(Finding {
        hint,
        ..Finding::error(Code::ApiNotServed, message)
    })
}

/// Why the object's kind cannot be resolved.
pub fn kind_fault(catalog: &Catalog, object: &Object) -> Finding {
    if catalog.is_down(object.group()) {
        return Finding::api_down(object.group());
    }
    let message = format!(
        "the cluster does not serve {} in {}",
        object.kind, object.api_version
    );
    let hint = match catalog.kind_at_any_version(object.group(), &object.kind) {
        Some(api) => format!("it serves {} in {}", api.kind, api.api_version()),
        None => "install its CustomResourceDefinition first, or give that to --pending".into(),
    };
    Finding::error(Code::ApiNotServed, message).with_hint(hint)
}
