//! Signs that kubectl may not act as the pod's ServiceAccount, in the pod's cluster and namespace.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{items, string};
use crate::model::pattern;

/// With one of these set, kubectl may reach another cluster, or be someone else.
const VARIABLES: [&str; 3] = ["KUBECONFIG", "KUBERNETES_MASTER", "KUBERNETES_SERVICE_HOST"];
/// In a pod, kubectl prefers this variable to the ServiceAccount's namespace.
pub const NAMESPACE_VARIABLE: &str = "POD_NAMESPACE";

pub fn may_have_kubeconfig(container: &Value) -> bool {
    let names_one = |variable: &Value| VARIABLES.contains(&string(&variable["name"]));
    let mounts_one = |mount: &Value| {
        string(&mount["mountPath"])
            .split('/')
            .any(|part| part == ".kube")
    };
    items(&container["env"]).iter().any(names_one)
        || items(&container["volumeMounts"]).iter().any(mounts_one)
}

/// The offset at which a script first sets such a variable, names `~/.kube` or defines an alias for
/// kubectl. Its length if it does none of these.
pub fn first_reconfiguration(script: &str) -> usize {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let variables = VARIABLES.join("|");
        let expression =
            format!(r#"\b({variables}|{NAMESPACE_VARIABLE})=|\.kube([/\s"';]|$)|alias +kubectl="#);
        pattern(&expression)
    });
    SIGN.find(script).map_or(script.len(), |sign| sign.start())
}

/// Such as `kubectl config set-context` or `kubectl config use-context`.
pub fn changes_kubeconfig(words: &[String]) -> bool {
    let is_change = |word: &String| word.starts_with("set") || word.starts_with("use");
    words
        .iter()
        .skip_while(|word| *word != "config")
        .any(is_change)
}
