//! OpenShift lets only some users choose a Route's host or certificate. This follows openshift/library-go.

use serde_json::Value;

use super::{Demand, Write};
use crate::derive::world::Placed;
use crate::model::Access;
use crate::model::Requirement::{self, Allowed, Any};

pub const GROUP: &str = "route.openshift.io";

const ADDRESS: [&str; 2] = ["/spec/host", "/spec/subdomain"];
const CERTIFICATE: [&str; 4] = [
    "/spec/tls/certificate",
    "/spec/tls/key",
    "/spec/tls/caCertificate",
    "/spec/tls/destinationCACertificate",
];
const EXTERNAL_CERTIFICATE: &str = "/spec/tls/externalCertificate/name";

#[derive(Debug, PartialEq, Eq)]
enum Guarded {
    Setting,
    NewAddress,
    NewCertificate,
}

pub fn demand(write: Write<'_>) -> Option<Demand> {
    let stored = write.over.map(|stored| stored.body());
    guarded(&write.target.object.body(), stored.as_ref())
        .map(|guarded| demand_for(&guarded, write.target))
}

pub fn demand_over_the_unread(target: &Placed) -> Option<Demand> {
    guarded(&target.object.body(), Some(&Value::Null)).map(|guarded| demand_for(&guarded, target))
}

fn text<'a>(route: &'a Value, pointer: &str) -> &'a str {
    route
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn guarded(wanted: &Value, stored: Option<&Value>) -> Option<Guarded> {
    // A field that the manifest leaves out stays as it is, or is cleared, and neither takes a permission.
    let changes = |pointer: &str| {
        let new = text(wanted, pointer);
        !new.is_empty() && stored.is_none_or(|stored| text(stored, pointer) != new)
    };
    // The server cannot tell whether the Secret behind an external certificate has changed.
    let changes_certificate =
        CERTIFICATE.into_iter().any(changes) || !text(wanted, EXTERNAL_CERTIFICATE).is_empty();
    match stored {
        None if changes("/spec/host") || changes_certificate => Some(Guarded::Setting),
        Some(_) if ADDRESS.into_iter().any(changes) => Some(Guarded::NewAddress),
        Some(_) if changes_certificate => Some(Guarded::NewCertificate),
        _ => None,
    }
}

fn demand_for(guarded: &Guarded, target: &Placed) -> Demand {
    // The server asks with no name.
    let may = |verb: &str| -> Requirement {
        Allowed(Access::new(verb, GROUP, "routes/custom-host").within(&target.key.scope))
    };
    match guarded {
        Guarded::Setting => Demand::new(
            may("create"),
            "OpenShift checks who gives a Route a host or a certificate",
        ),
        Guarded::NewAddress => Demand::new(
            may("update"),
            "OpenShift checks who changes a Route's host or subdomain",
        ),
        Guarded::NewCertificate => Demand::new(
            Any {
                options: vec![may("create"), may("update")],
                grant: 0,
            },
            "OpenShift checks who gives a Route a host or a certificate",
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn created(spec: Value) -> Option<Guarded> {
        guarded(&json!({"spec": spec}), None)
    }

    fn updated(from: Value, to: Value) -> Option<Guarded> {
        guarded(&json!({"spec": to}), Some(&json!({"spec": from})))
    }

    #[test]
    fn a_new_route_is_guarded_for_a_host_or_a_certificate() {
        assert_eq!(created(json!({"host": "a"})), Some(Guarded::Setting));
        assert_eq!(
            created(json!({"tls": {"destinationCACertificate": "a"}})),
            Some(Guarded::Setting)
        );
        assert_eq!(
            created(json!({"tls": {"externalCertificate": {"name": "a"}}})),
            Some(Guarded::Setting)
        );
        assert_eq!(
            created(json!({"host": "", "subdomain": "a", "tls": {"termination": "edge"}})),
            None
        );
    }

    #[test]
    fn an_update_is_guarded_for_what_it_changes() {
        assert_eq!(
            updated(json!({"host": "a"}), json!({"host": "b"})),
            Some(Guarded::NewAddress)
        );
        assert_eq!(
            updated(json!({}), json!({"subdomain": "b"})),
            Some(Guarded::NewAddress)
        );
        assert_eq!(
            updated(json!({"tls": {"key": "a"}}), json!({"tls": {"key": "b"}})),
            Some(Guarded::NewCertificate)
        );
        assert_eq!(updated(json!({"host": "a"}), json!({"host": "a"})), None);
        assert_eq!(
            updated(json!({"host": "generated", "tls": {"key": "a"}}), json!({})),
            None
        );
    }

    #[test]
    fn an_external_certificate_always_counts_as_changed() {
        let spec = json!({"tls": {"externalCertificate": {"name": "a"}}});
        assert_eq!(updated(spec.clone(), spec), Some(Guarded::NewCertificate));
    }
}
