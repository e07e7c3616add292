//! What the authorizer was asked for one event.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use crate::input::audit_log::{Event, User};
use crate::model::{Access, Identity, Permission, Scope, Text};

pub struct Request {
    pub permission: Permission,
    /// The version in the URL.
    pub version: Text,
    /// The object that it is about, which a POST names only in its body.
    pub object_name: Text,
    pub is_dry_run: bool,
    /// None if the log does not have the answer.
    pub code: Option<u16>,
}

impl Request {
    /// Reads the URL as the server does. On a create, `objectRef` has the body's name and namespace, which the
    /// authorizer never sees.
    pub fn of(event: &Event<'_>) -> Self {
        let (path, query) = event.uri.split_once('?').unwrap_or((&event.uri, ""));
        let path = percent_decode_str(path).decode_utf8_lossy();
        let parts: Vec<&str> = path.trim_matches('/').split('/').collect();
        let object_name = event.object_ref.as_ref().map(|object| object.name.clone());
        let object_name = object_name.unwrap_or_default();
        let (permission, version) = match parts[..] {
            ["api", version, ref rest @ ..] if !rest.is_empty() => {
                (on_resource(&event.verb, "", rest, &object_name), version)
            }
            ["apis", group, version, ref rest @ ..] if !rest.is_empty() => {
                (on_resource(&event.verb, group, rest, &object_name), version)
            }
            _ => (on_url(&event.verb, &path), ""),
        };
        Self {
            permission,
            version: version.into(),
            object_name,
            is_dry_run: query.split('&').any(|pair| pair == "dryRun=All"),
            code: event.code(),
        }
    }

    /// Approving or signing a CertificateSigningRequest is also authorized on its signer.
    pub fn asked_of_signer(&self) -> Option<Permission> {
        const CERTIFICATES: &str = "certificates.k8s.io";
        let Access {
            verb,
            group,
            resource,
            subresource,
            ..
        } = &*self.permission.access;
        if group != CERTIFICATES || resource != "certificatesigningrequests" || verb == "get" {
            return None;
        }
        let verb = match subresource.as_str() {
            "approval" => "approve",
            "status" => "sign",
            _ => return None,
        };
        Some(Access::new(verb, CERTIFICATES, "signers").within(&Scope::Cluster))
    }

    pub fn has_succeeded(&self) -> bool {
        self.code.is_some_and(|code| code < 300)
    }

    pub fn has_taken_effect(&self) -> bool {
        self.has_succeeded() && !self.is_dry_run
    }

    pub fn has_created(&self) -> bool {
        self.code == Some(201)
    }

    /// A server-side apply or a PUT that finds no object is authorized once more, as a create with the name.
    pub fn implied_create(&self) -> Option<Permission> {
        let Permission { access, scope } = &self.permission;
        let is_update = access.verb == "patch" || access.verb == "update";
        if !is_update || !self.has_created() {
            return None;
        }
        let create = Access {
            verb: "create".into(),
            ..Access::clone(access)
        };
        Some(create.within(scope))
    }
}

fn on_url(verb: &Text, path: &str) -> Permission {
    let access = Access {
        verb: verb.clone(),
        url: path.into(),
        ..Access::default()
    };
    access.within(&Scope::Cluster)
}

fn on_resource(verb: &str, group: &str, parts: &[&str], selected_name: &str) -> Permission {
    let parts = match parts {
        ["watch" | "proxy", rest @ ..] if !rest.is_empty() => rest,
        _ => parts,
    };
    let (scope, parts) = match parts {
        ["namespaces", name] | ["namespaces", name, "status" | "finalize", ..] => {
            (Scope::of(name), parts)
        }
        ["namespaces", name, rest @ ..] => (Scope::of(name), rest),
        _ => (Scope::Cluster, parts),
    };
    let name = match parts.get(1) {
        Some(name) => name,
        // The server takes this one from a `metadata.name` selector.
        None if verb == "list" || verb == "watch" => selected_name,
        None => "",
    };
    let access = Access {
        subresource: parts.get(2).copied().unwrap_or_default().into(),
        ..Access::new(verb, group, parts[0]).named(name)
    };
    access.within(&scope)
}

/// What it takes to act as `target`.
pub fn impersonation(target: &User) -> Vec<Permission> {
    const AUTHENTICATION: &str = "authentication.k8s.io";
    let everywhere = |group: &str, resource: &str, name: &str| {
        let access = Access::new("impersonate", group, resource).named(name);
        access.within(&Scope::Cluster)
    };
    let plain = Identity::impersonated(&target.username, &[]);
    let mut permissions = vec![match plain.account() {
        Some((namespace, name)) => {
            everywhere("", "serviceaccounts", name).moved_to(&Scope::of(namespace))
        }
        None => everywhere("", "users", &target.username),
    }];
    // The server adds the default groups only where none is asked for, and `system:authenticated` always.
    if BTreeSet::from_iter(&target.groups) != BTreeSet::from_iter(&plain.groups) {
        let asked = target
            .groups
            .iter()
            .filter(|group| *group != "system:authenticated");
        permissions.extend(asked.map(|group| everywhere("", "groups", group)));
    }
    if !target.uid.is_empty() {
        permissions.push(everywhere(AUTHENTICATION, "uids", &target.uid));
    }
    for (key, values) in &target.extra {
        let resource = format!("userextras/{key}");
        permissions.extend(
            values
                .iter()
                .map(|value| everywhere(AUTHENTICATION, &resource, value)),
        );
    }
    permissions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_the_server_reads_it() {
        let cases = [
            (
                "create",
                "/apis/g/v1/things",
                "create things (g) cluster-wide",
            ),
            (
                "create",
                "/api/v1/namespaces",
                "create namespaces cluster-wide",
            ),
            (
                "create",
                "/api/v1/namespaces/a/pods/p/eviction",
                "create pods/eviction named p in namespace a",
            ),
            (
                "get",
                "/api/v1/namespaces/a",
                "get namespaces named a in namespace a",
            ),
            (
                "update",
                "/api/v1/namespaces/a/finalize",
                "update namespaces/finalize named a in namespace a",
            ),
            (
                "get",
                "/apis/g/v1/things/a%3Ab?x=y",
                "get things (g) named a:b cluster-wide",
            ),
            (
                "get",
                "/api/v1/nodes/n/proxy/metrics",
                "get nodes/proxy named n cluster-wide",
            ),
            (
                "watch",
                "/api/v1/watch/namespaces/a/pods",
                "watch pods named ref in namespace a",
            ),
            (
                "deletecollection",
                "/api/v1/namespaces/a/pods",
                "deletecollection pods in namespace a",
            ),
            ("get", "/metrics?x=y", "get the URL /metrics"),
        ];
        for (verb, uri, expected) in cases {
            let line = serde_json::json!({
                "stage": "ResponseComplete", "verb": verb, "requestURI": uri, "user": {},
                "objectRef": {"name": "ref", "namespace": "of-the-body"},
            });
            let line = line.to_string();
            let request = Request::of(&serde_json::from_str(&line).unwrap());
            assert_eq!(request.permission.to_string(), expected);
        }
    }
}
