//! Whether a mutating webhook or policy may change a pod before it is judged.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::model::lenient::{items, string};

pub type Labels = BTreeMap<String, String>;

/// The last parts of the labels that controllers add to a template's own.
const CONTROLLER_LABELS: [&str; 8] = [
    "controller-revision-hash",
    "controller-uid",
    "job-completion-index",
    "job-name",
    "pod-index",
    "pod-name",
    "pod-template-generation",
    "pod-template-hash",
];

/// A new pod, as a selector sees it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// None if the namespace could not be read.
    pub namespace_labels: Option<&'a Labels>,
    pub labels: &'a Labels,
}

impl Request<'_> {
    /// `matchConditions` are not evaluated, and so may hold.
    pub fn may_go_to_webhook(self, configuration: &Value) -> bool {
        let matches = |webhook: &Value| {
            items(&webhook["rules"]).iter().any(covers_new_pods) && self.may_be_selected(webhook)
        };
        items(&configuration["webhooks"]).iter().any(matches)
    }

    pub fn may_go_to_policy(self, policy: &Value, binding: &Value) -> bool {
        binding["spec"]["policyName"] == policy["metadata"]["name"]
            && self.may_match(&policy["spec"]["matchConstraints"])
            && self.may_match(&binding["spec"]["matchResources"])
    }

    fn may_match(self, resources: &Value) -> bool {
        let rules = items(&resources["resourceRules"]);
        let excludes =
            |rule: &Value| covers_new_pods(rule) && items(&rule["resourceNames"]).is_empty();
        (rules.is_empty() || rules.iter().any(covers_new_pods))
            && !items(&resources["excludeResourceRules"])
                .iter()
                .any(excludes)
            && self.may_be_selected(resources)
    }

    fn may_be_selected(self, selectors: &Value) -> bool {
        self.namespace_labels
            .is_none_or(|labels| may_select(&selectors["namespaceSelector"], labels))
            && may_select(&selectors["objectSelector"], self.labels)
    }
}

fn covers_new_pods(rule: &Value) -> bool {
    let lists = |field: &str, names: &[&str]| {
        items(&rule[field])
            .iter()
            .any(|name| name == "*" || names.contains(&string(name)))
    };
    lists("operations", &["CREATE"])
        && lists("apiGroups", &[""])
        && lists("apiVersions", &["v1"])
        && lists("resources", &["pods", "pods/*", "*/*"])
        && rule["scope"] != "Cluster"
}

/// No selector selects everything, and one that cannot be understood may.
fn may_select(selector: &Value, labels: &Labels) -> bool {
    let Ok(mut selector) = LabelSelector::deserialize(selector) else {
        return true;
    };
    let is_known = |key: &str| !CONTROLLER_LABELS.contains(&key.rsplit('/').next().unwrap_or(key));
    if let Some(required) = &mut selector.match_labels {
        required.retain(|key, _| is_known(key));
    }
    if let Some(expressions) = &mut selector.match_expressions {
        expressions.retain(|expression| is_known(&expression.key));
    }
    Selector::try_from(selector).map_or(true, |selector| selector.matches(labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(resource: &str) -> Value {
        json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["*"], "resources": [resource]})
    }

    fn request(labels: &Labels) -> Request<'_> {
        Request {
            namespace_labels: Some(labels),
            labels,
        }
    }

    #[test]
    fn a_subresource_is_not_the_pod() {
        assert!(covers_new_pods(&rule("pods/*")) && covers_new_pods(&rule("*")));
        assert!(!covers_new_pods(&rule("pods/exec")));
    }

    #[test]
    fn a_label_that_a_controller_adds_may_be_selected() {
        let selector =
            |key: &str| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
        assert!(may_select(
            &selector("batch.kubernetes.io/job-name"),
            &Labels::new()
        ));
        assert!(!may_select(&selector("inject"), &Labels::new()));
    }

    #[test]
    fn a_policy_matches_only_through_its_own_binding() {
        let policy = json!({"metadata": {"name": "a"}, "spec": {"matchConstraints": {"resourceRules": [rule("pods")]}}});
        let matches =
            |spec: Value| request(&Labels::new()).may_go_to_policy(&policy, &json!({"spec": spec}));
        assert!(matches(json!({"policyName": "a"})));
        assert!(!matches(json!({"policyName": "b"})));
        assert!(!matches(
            json!({"policyName": "a", "matchResources": {"excludeResourceRules": [rule("*")]}})
        ));
        assert!(!matches(
            json!({"policyName": "a", "matchResources": {"namespaceSelector": {"matchLabels": {"a": "b"}}}})
        ));
    }
}
