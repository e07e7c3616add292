//! Whether a workload's pods can use their ServiceAccount's rights at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::Facts;
use crate::model::{Key, Object, PodTemplate, Read, Reader, Scope, Text};

pub enum Token {
    Mounted,
    /// It counts only if this is among the API server's `--api-audiences`, which no read tells.
    ForAudience(Text),
    Absent,
}

pub fn of(
    pod: &PodTemplate,
    scope: &Scope,
    input: &BTreeMap<Key, Arc<Object>>,
    facts: &Facts,
) -> Token {
    if is_mounted(pod, scope, input, facts) {
        return Token::Mounted;
    }
    match pod.token_audiences.first() {
        Some(audience) => Token::ForAudience(audience.clone()),
        None => Token::Absent,
    }
}

/// No audience is the server's own, and its Service's name can mean nobody else.
fn names_the_api_server(audience: &Text) -> bool {
    matches!(
        audience.trim_start_matches("https://"),
        "" | "kubernetes.default.svc" | "kubernetes.default.svc.cluster.local"
    )
}

/// Whether the pods have a token for the API server. Where that cannot be seen, they are taken to have one, as pods do
/// by default.
pub fn is_mounted(
    pod: &PodTemplate,
    scope: &Scope,
    input: &BTreeMap<Key, Arc<Object>>,
    facts: &Facts,
) -> bool {
    let holds_a_token = |name| {
        let secret = input.get(&Key::new("", "Secret", scope, name));
        secret.is_some_and(|secret| {
            secret
                .annotation("kubernetes.io/service-account.name")
                .is_some()
        })
    };
    if pod.token_audiences.iter().any(names_the_api_server)
        || pod.secrets.iter().any(|name| holds_a_token(name))
    {
        return true;
    }
    if let Some(automount) = pod.automount {
        return automount;
    }
    // The operator behind a custom resource may mount one whatever the ServiceAccount says.
    if pod.is_custom {
        return true;
    }
    let key = Key::service_account(scope, &pod.account);
    let account = match input.get(&key) {
        Some(account) => Read::Found(account.clone()),
        None => facts.for_hints().get(&key, Reader::Anyone),
    };
    match account {
        Read::Found(account) => account.body()["automountServiceAccountToken"] != false,
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => true,
    }
}
