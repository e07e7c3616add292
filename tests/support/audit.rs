//! What the API server's audit log says that someone asked.

use std::collections::HashSet;

use serde_json::Value;

use super::{Cluster, eventually, text, unique};

/// One audited request. Parts that it does not have are empty.
#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub user_agent: String,
    pub status: u64,
}

impl Cluster {
    /// Every request so far that was sent by this user, or in its name, oldest first.
    pub fn requests_by(&self, username: &str) -> Vec<Request> {
        // An event is written just after its response, so wait for one that comes later than all that we want.
        let marker = unique("/audit-marker");
        self.request("GET", &marker, &Value::Null);
        let mut log = String::new();
        eventually("the audit log has caught up", || {
            log = String::from_utf8_lossy(&std::fs::read(self.file("audit.log")).unwrap())
                .into_owned();
            log.contains(&marker)
        });

        let quoted = format!("\"username\":\"{username}\"");
        let lines = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n') && line.contains(&quoted));
        let events = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        // A watch is logged when it starts and again when it ends.
        let mut seen = HashSet::new();
        events
            .filter(|event| seen.insert(event["auditID"].to_string()))
            .map(|event| request(&event))
            .collect()
    }
}

fn request(event: &Value) -> Request {
    let object = |field: &str| text(&event["objectRef"][field]).to_owned();
    Request {
        verb: text(&event["verb"]).to_owned(),
        group: object("apiGroup"),
        resource: object("resource"),
        subresource: object("subresource"),
        namespace: object("namespace"),
        name: object("name"),
        uri: text(&event["requestURI"]).to_owned(),
        user_agent: text(&event["userAgent"]).to_owned(),
        status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
    }
}
