//! What an aggregated ClusterRole gathers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};

use crate::model::{Object, Rule, Text};

/// ClusterRoles, indexed by their labels. One set can be laid over another.
#[derive(Clone, Default)]
pub struct ClusterRoles {
    /// None for one that is deleted.
    by_name: HashMap<Text, Option<Arc<Object>>>,
    /// By key and value, the roles that have or had a label.
    by_label: HashMap<String, BTreeMap<String, Vec<Text>>>,
}

impl ClusterRoles {
    /// Other kinds are left out. Of two with one name, the later stands.
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Self {
        let mut roles = Self::default();
        for object in objects {
            if object.kind == "ClusterRole" {
                roles.set(&object.metadata.name, Some(object));
            }
        }
        roles
    }

    pub fn set(&mut self, name: &Text, role: Option<&Arc<Object>>) {
        self.by_name.insert(name.clone(), role.cloned());
        for (key, value) in role.iter().flat_map(|role| &role.metadata.labels) {
            let by_value = self.by_label.entry(key.clone()).or_default();
            by_value
                .entry(value.clone())
                .or_default()
                .push(name.clone());
        }
    }

    /// At least the roles that the selector matches: those with the rarest label that it requires.
    fn candidates(&self, selector: &Selector) -> Vec<&Text> {
        let having = |expression: Expression| -> Option<Vec<&Vec<Text>>> {
            let values = |key: &String| self.by_label.get(key);
            let with = |key, value: &String| values(key)?.get(value);
            Some(match &expression {
                Expression::Equal(key, value) => with(key, value).into_iter().collect(),
                Expression::In(key, any) => {
                    any.iter().filter_map(|value| with(key, value)).collect()
                }
                Expression::Exists(key) => {
                    values(key).into_iter().flat_map(BTreeMap::values).collect()
                }
                _ => return None,
            })
        };
        let required = selector.clone().into_iter().filter_map(having);
        match required.min_by_key(|lists| lists.iter().map(|names| names.len()).sum::<usize>()) {
            Some(lists) => lists.into_iter().flatten().collect(),
            None => self.by_name.keys().collect(),
        }
    }
}

/// The rules that the aggregation controller gathers for `role`, through any depth. A later layer hides the roles that
/// it names in the earlier ones.
pub fn aggregated_rules(role: &Object, layers: &[&ClusterRoles]) -> Vec<Rule> {
    let mut seen = HashSet::from([&role.metadata.name]);
    let mut searched = HashSet::new();
    let mut open = Vec::from_iter(selectors(role));
    let mut rules = BTreeSet::new();
    while let Some(selector) = open.pop() {
        let Ok(selector) = Selector::try_from(selector.clone()) else {
            continue;
        };
        if !searched.insert(format!("{selector:?}")) {
            continue;
        }
        for name in layers.iter().flat_map(|layer| layer.candidates(&selector)) {
            let Some(Some(member)) = layers
                .iter()
                .rev()
                .find_map(|layer| layer.by_name.get(name))
            else {
                continue;
            };
            if !selector.matches(&member.metadata.labels) || !seen.insert(name) {
                continue;
            }
            match member.role() {
                Some(plain) if plain.aggregates.is_none() => rules.extend(&plain.rules),
                _ => open.extend(selectors(member)),
            }
        }
    }
    rules.into_iter().cloned().collect()
}

fn selectors(role: &Object) -> &[LabelSelector] {
    let selectors = role.role().and_then(|role| role.aggregates.as_deref());
    selectors.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn role(name: &str, labels: Value, selector: Option<Value>) -> Arc<Object> {
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": name, "labels": labels},
            "rules": [{"apiGroups": [""], "resources": [name], "verbs": ["get"]}],
            "aggregationRule": selector.map(|selector| json!({"clusterRoleSelectors": [selector]})),
        });
        Arc::new(Object::new(&role).unwrap())
    }

    fn gathered(selector: Value, layers: &[&ClusterRoles]) -> String {
        let rules = aggregated_rules(&role("top", json!({}), Some(selector)), layers);
        rules.iter().map(|rule| &rule.resources[0][..]).collect()
    }

    #[test]
    fn each_kind_of_selector_finds_its_members() {
        let roles = ClusterRoles::new(&[
            role("a", json!({"k": "1"}), None),
            role("b", json!({"k": "2", "j": "1"}), None),
            role("c", json!({}), None),
        ]);
        let expression = |operator: &str, values: Value| json!({"matchExpressions": [{"key": "k", "operator": operator, "values": values}]});
        for (selector, members) in [
            (json!({}), "abc"),
            (json!({"matchLabels": {"k": "1"}}), "a"),
            (json!({"matchLabels": {"k": "1", "j": "1"}}), ""),
            (expression("In", json!(["1", "2", "3"])), "ab"),
            (expression("NotIn", json!(["1"])), "bc"),
            (expression("Exists", Value::Null), "ab"),
            (expression("DoesNotExist", Value::Null), "c"),
        ] {
            assert_eq!(gathered(selector.clone(), &[&roles]), members, "{selector}");
        }
    }

    #[test]
    fn a_role_that_is_relabelled_or_deleted_above_is_not_gathered() {
        let member = |name| role(name, json!({"k": "1"}), None);
        let live = ClusterRoles::new(&["a", "b", "c"].map(member));
        let mut written =
            ClusterRoles::new(&[member("a"), member("d"), role("a", json!({}), None)]);
        written.set(&"b".into(), None);
        let selector = json!({"matchLabels": {"k": "1"}});
        assert_eq!(gathered(selector, &[&live, &written]), "cd");
    }

    #[test]
    fn a_long_circle_is_followed_once_and_each_step_looks_at_one_role() {
        let to =
            |number: usize| json!({"matchLabels": {"k": (number % 500).to_string(), "all": "1"}});
        let link = |number| {
            let labels = to(number)["matchLabels"].clone();
            role(&format!("r{number}"), labels, Some(to(number + 1)))
        };
        let mut roles = ClusterRoles::new(&Vec::from_iter((0..500).map(link)));
        let member = role("a", to(499)["matchLabels"].clone(), None);
        roles.set(&"a".into(), Some(&member));
        assert_eq!(gathered(to(0), &[&roles]), "a");
        let selector = Selector::from_iter([("k", "7"), ("all", "1")]);
        assert_eq!(roles.candidates(&selector).len(), 1);
    }
}
