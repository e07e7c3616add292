//! What the API server's audit log says that someone asked.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use regex::bytes::Regex;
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
    /// When it arrived, in a form that sorts by time.
    pub received: String,
    /// The authorizer's reason for allowing it, which names a binding and its role. None if it refused.
    pub allowed_by: Option<String>,
}

impl Request {
    /// Whether the program under test sent it, and not an installer.
    pub fn is_the_checks(&self) -> bool {
        self.user_agent.starts_with("rbac-preflight")
    }
}

/// A place in the audit log.
#[derive(Clone, Copy)]
pub struct AuditMark(u64);

impl Cluster {
    /// Every request so far that was sent by this user, or in its name, oldest first.
    pub fn requests_by(&self, username: &str) -> Vec<Request> {
        self.requests_since(AuditMark(0), username)
    }

    /// The present end of the log, which spares [`Self::requests_since`] all that came before.
    pub fn audit_mark(&self) -> AuditMark {
        AuditMark(self.file("audit.log").metadata().unwrap().len())
    }

    /// As [`Self::requests_by`], from `mark` on.
    pub fn requests_since(&self, mark: AuditMark, username: &str) -> Vec<Request> {
        let log = self.audit_log_since(mark);
        let is_users = literal(&format!("\"username\":\"{username}\""));
        let mut seen = HashSet::new();
        let mut requests = Vec::new();
        // A mark, or the end of the log, may fall inside a line that was still being written.
        let whole_line = Regex::new(r#"(?m-u)^\{"kind":"Event".*\n"#).unwrap();
        for line in whole_line.find_iter(&log) {
            if !is_users.is_match(line.as_bytes()) {
                continue;
            }
            let event: Value = serde_json::from_slice(line.as_bytes()).unwrap();
            // A watch is logged when it starts and again when it ends.
            if seen.insert(event["auditID"].to_string()) {
                requests.push(request(&event));
            }
        }
        requests
    }

    fn audit_log_since(&self, AuditMark(offset): AuditMark) -> Vec<u8> {
        // An event is written just after its response, so wait for one that comes later than all that we want.
        let marker = unique("/audit-marker");
        self.request("GET", &marker, &Value::Null);
        let marker = literal(&marker);
        let mut file = File::open(self.file("audit.log")).unwrap();
        file.seek(SeekFrom::Start(offset)).unwrap();
        let mut log = Vec::new();
        eventually("the audit log has caught up", || {
            file.read_to_end(&mut log).unwrap();
            marker.is_match(&log)
        });
        log
    }
}

fn literal(words: &str) -> Regex {
    Regex::new(&regex::escape(words)).unwrap()
}

fn request(event: &Value) -> Request {
    let object = |field: &str| text(&event["objectRef"][field]).to_owned();
    let annotations = &event["annotations"];
    let is_allowed = annotations["authorization.k8s.io/decision"] == "allow";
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
        received: text(&event["requestReceivedTimestamp"]).to_owned(),
        allowed_by: is_allowed
            .then(|| text(&annotations["authorization.k8s.io/reason"]).to_owned()),
    }
}
