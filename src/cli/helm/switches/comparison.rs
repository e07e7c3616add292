//! How one render differs from another, apart from what differs between any two.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::model::lenient::items;
use crate::model::{Key, Object, RBAC_GROUP, Scope, Text};

/// An object's key, and how many objects before it have the same. A random name gives way to the chart file.
type Place = (Key, usize);

/// A rule that a subject holds somewhere, as text.
pub type Grant = String;

#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    /// It removes or alters something, or adds more than roles, bindings, ServiceAccounts, rules and subjects.
    pub does_more_than_add_rbac: bool,
    /// A role or a binding differs in any way.
    pub touches_rbac: bool,
    /// There is a new role, binding or subject, and not merely a new rule.
    pub adds_more_than_rules: bool,
    pub loses_workload: bool,
}

/// What differs between renders of the same values.
#[derive(Default)]
pub struct Noise {
    /// The kinds and chart files of objects with random names.
    randomly_named: HashSet<(Text, Option<Text>)>,
    stable_names: HashSet<Key>,
    /// As JSON pointers.
    fields: HashMap<Place, BTreeSet<String>>,
}

pub fn is_role_or_binding(object: &Object) -> bool {
    object.group() == RBAC_GROUP
}

fn key(object: &Object) -> Key {
    object.key(&Scope::from_field(&object.metadata.namespace))
}

impl Noise {
    pub fn learn(&mut self, first: &[Arc<Object>], second: &[Arc<Object>]) {
        let repeated: HashSet<Key> = second.iter().map(|object| key(object)).collect();
        for object in first {
            if repeated.contains(&key(object)) {
                self.stable_names.insert(key(object));
            } else {
                self.stable_names.remove(&key(object));
                self.randomly_named
                    .insert((object.kind.clone(), object.chart_file.clone()));
            }
        }
        let second = self.by_place(second);
        for (place, object) in self.by_place(first) {
            if let Some(other) = second.get(&place)
                && !object.has_same_body(other)
            {
                let fields = self.fields.entry(place).or_default();
                differences(&object.body(), &other.body(), "", fields);
            }
        }
    }

    fn by_place<'a>(&self, objects: &'a [Arc<Object>]) -> BTreeMap<Place, &'a Object> {
        let mut counts: HashMap<Key, usize> = HashMap::new();
        let mut places = BTreeMap::new();
        for object in objects {
            let mut key = key(object);
            let origin = (object.kind.clone(), object.chart_file.clone());
            if self.randomly_named.contains(&origin) && !self.stable_names.contains(&key) {
                key.name = origin.1.unwrap_or_default();
            }
            let count = counts.entry(key.clone()).or_default();
            places.insert((key, *count), object.as_ref());
            *count += 1;
        }
        places
    }

    /// Each object of `before`, with what it has become in `after`.
    pub fn matched<'a>(
        &self,
        before: &'a [Arc<Object>],
        after: &'a [Arc<Object>],
    ) -> Vec<(&'a Object, Option<&'a Object>)> {
        let after = self.by_place(after);
        let before = self.by_place(before).into_iter();
        before
            .map(|(place, old)| (old, after.get(&place).copied()))
            .collect()
    }

    /// The object without its noise.
    fn steady(&self, place: &Place, object: &Object) -> Value {
        let mut body = object.body();
        for pointer in self.fields.get(place).into_iter().flatten() {
            if let Some(field) = body.pointer_mut(pointer) {
                *field = Value::Null;
            }
        }
        remove_checksums(&mut body);
        body
    }

    pub fn compare(&self, before: &[Arc<Object>], after: &[Arc<Object>]) -> Change {
        let mut change = Change::default();
        let mut after = self.by_place(after);
        for (place, old) in self.by_place(before) {
            let Some(new) = after.remove(&place) else {
                change.does_more_than_add_rbac = true;
                change.touches_rbac |= is_role_or_binding(old);
                change.loses_workload |= old.json().contains("\"containers\":");
                continue;
            };
            if old.has_same_body(new) {
                continue;
            }
            let (old_body, new_body) = (self.steady(&place, old), self.steady(&place, new));
            if is_role_or_binding(old) {
                let differs = |field: &str| old_body[field] != new_body[field];
                change.touches_rbac |= ["rules", "subjects", "roleRef", "aggregationRule"]
                    .into_iter()
                    .any(differs);
                change.adds_more_than_rules |= differs("subjects");
                change.does_more_than_add_rbac |= !keeps_all(&old_body, &new_body);
            } else {
                change.does_more_than_add_rbac |= old_body != new_body;
            }
        }
        for new in after.into_values() {
            if is_role_or_binding(new) {
                change.touches_rbac = true;
                change.adds_more_than_rules = true;
            } else {
                change.does_more_than_add_rbac |= !is_service_account_or_its_token(new);
            }
        }
        change
    }

    /// What the bindings give. A role from outside the render counts as one rule.
    pub fn grants(&self, objects: &[Arc<Object>]) -> BTreeSet<Grant> {
        let mut rbac = self.by_place(objects);
        rbac.retain(|_, object| is_role_or_binding(object));
        let mut grants = BTreeSet::new();
        for (place, object) in &rbac {
            let Some(binding) = object.binding() else {
                continue;
            };
            let reference = &binding.role_ref;
            let role = rbac.iter().find(|(_, role)| {
                role.kind == reference.kind && role.metadata.name == reference.name
            });
            let body = self.steady(place, object);
            let rules = match role {
                Some((place, role)) => items(&self.steady(place, role)["rules"]).to_vec(),
                None => vec![body["roleRef"].clone()],
            };
            let scope = format!("{} {}", object.kind, object.metadata.namespace);
            for subject in items(&body["subjects"]) {
                grants.extend(rules.iter().map(|rule| format!("{scope} {subject} {rule}")));
            }
        }
        grants
    }
}

fn is_service_account_or_its_token(object: &Object) -> bool {
    object.is("", "ServiceAccount")
        || object.is("", "Secret") && object.body()["type"] == "kubernetes.io/service-account-token"
}

/// Whether a role or a binding still says all that it did.
fn keeps_all(old: &Value, new: &Value) -> bool {
    let is_subset =
        |old: &Value, new: &Value| items(old).iter().all(|item| items(new).contains(item));
    let extends = |old: &Value, new: &Value| {
        let names = &new["resourceNames"];
        let keeps_names = items(names).is_empty()
            || !items(&old["resourceNames"]).is_empty() && is_subset(&old["resourceNames"], names);
        let fields = ["verbs", "apiGroups", "resources", "nonResourceURLs"];
        keeps_names
            && fields
                .iter()
                .all(|field| is_subset(&old[field], &new[field]))
    };
    let is_kept = |rule: &Value| {
        items(&new["rules"])
            .iter()
            .any(|other| extends(rule, other))
    };
    old["roleRef"] == new["roleRef"]
        && old["aggregationRule"] == new["aggregationRule"]
        && is_subset(&old["subjects"], &new["subjects"])
        && items(&old["rules"]).iter().all(is_kept)
}

fn differences(first: &Value, second: &Value, pointer: &str, found: &mut BTreeSet<String>) {
    match (first, second) {
        _ if first == second => {}
        (Value::Object(first), Value::Object(second)) if first.keys().eq(second.keys()) => {
            for (key, field) in first {
                let step = key.replace('~', "~0").replace('/', "~1");
                differences(field, &second[key], &format!("{pointer}/{step}"), found);
            }
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => {
            for (at, (item, other)) in first.iter().zip(second).enumerate() {
                differences(item, other, &format!("{pointer}/{at}"), found);
            }
        }
        _ => _ = found.insert(pointer.into()),
    }
}

/// A checksum of the values or of the RBAC follows a switch, and changes nothing that a pod does.
fn remove_checksums(value: &mut Value) {
    const SHORTEST_DIGEST: usize = 32;
    let is_digest =
        |text: &str| text.len() >= SHORTEST_DIGEST && text.chars().all(|c| c.is_ascii_hexdigit());
    let names_a_digest = |key: &str| {
        ["checksum", "hash", "digest", "sha1", "sha256"]
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    let Value::Object(fields) = value else {
        return;
    };
    for name in ["annotations", "labels"] {
        if let Some(Value::Object(entries)) = fields.get_mut(name) {
            entries.retain(|key, entry| {
                !names_a_digest(key) && !entry.as_str().is_some_and(is_digest)
            });
        }
        if fields.get(name).is_some_and(|entries| {
            entries.is_null() || entries.as_object().is_some_and(serde_json::Map::is_empty)
        }) {
            fields.remove(name);
        }
    }
    fields.values_mut().for_each(remove_checksums);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(group: &str, kind: &str, name: &str, mut body: Value) -> Arc<Object> {
        body["apiVersion"] = format!("{group}/v1").into();
        body["kind"] = kind.into();
        body["metadata"]["name"] = name.into();
        Arc::new(Object::new(&body).unwrap())
    }

    fn role(rule: Value) -> Arc<Object> {
        object(RBAC_GROUP, "Role", "a", json!({"rules": [rule]}))
    }

    #[test]
    fn a_wider_rule_only_adds_and_a_narrower_one_does_not() {
        let named = [role(
            json!({"verbs": ["get"], "resources": ["pods"], "resourceNames": ["a"]}),
        )];
        let wide = [role(
            json!({"verbs": ["get", "list"], "resources": ["pods"]}),
        )];
        let noise = Noise::default();
        let widened = noise.compare(&named, &wide);
        assert!(widened.touches_rbac && !widened.does_more_than_add_rbac);
        assert!(noise.compare(&wide, &named).does_more_than_add_rbac);
    }

    #[test]
    fn random_names_and_fields_are_ignored_and_their_neighbours_are_not() {
        let job = |random: &str, image: &str| {
            let spec = json!({"spec": {"token": random, "image": image}});
            [object("batch", "Job", random, spec)]
        };
        let mut noise = Noise::default();
        noise.learn(&job("a", "one"), &job("b", "one"));
        let differs = |image| {
            let change = noise.compare(&job("a", "one"), &job("c", image));
            change.does_more_than_add_rbac
        };
        assert!(!differs("one"));
        assert!(differs("two"));
    }

    #[test]
    fn a_digest_of_the_values_is_no_change_however_it_is_named() {
        for key in [
            "checksum/values",
            "configChecksum",
            "example.com/Hash",
            "sha256-values",
        ] {
            let web = |digest: &str| {
                [object(
                    "apps",
                    "Deployment",
                    "web",
                    json!({"spec": {"metadata": {"annotations": {key: digest}}}}),
                )]
            };
            let change = Noise::default().compare(&web("0a1b2c3"), &web("4d5e6f7"));
            assert!(!change.does_more_than_add_rbac, "{key}");
        }
    }
}
