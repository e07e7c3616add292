//! The command line that the kubelet gives a container.

use std::collections::HashMap;

use serde_json::Value;

use super::connection::{NAMESPACE_VARIABLE, may_have_kubeconfig};
use super::{UNKNOWN, is_kubectl, items, last_segment, shell, string};

/// What references may add to one container. Variables that repeat each other grow exponentially.
const EXPANDED_BYTES: usize = 128 * 1024;

pub struct Container {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The namespace of a kubectl command that names none.
    pub namespace: String,
}

impl Container {
    /// None if kubectl may not act as the pod's ServiceAccount here, or if a word is not a string.
    pub fn read(spec: &Value, namespace: &str) -> Option<Self> {
        if may_have_kubeconfig(spec) {
            return None;
        }
        let mut variables = Variables::read(&spec["env"], namespace);
        let command = items(&spec["command"]);
        let mut words = Vec::new();
        for word in command.iter().chain(items(&spec["args"])) {
            words.push(variables.expand(word.as_str()?));
        }
        let names_program = !command.is_empty() || is_kubectl(&words) || shell::is_shell(&words);
        if !names_program && starts_kubectl(string(&spec["image"])) {
            words.insert(0, "kubectl".into());
        }
        let namespace = match variables.values.remove(NAMESPACE_VARIABLE) {
            Some(chosen) if !chosen.is_empty() => chosen,
            _ => namespace.to_owned(),
        };
        Some(Self { words, namespace })
    }
}

/// Whether an image's name says that its entry point is kubectl.
fn starts_kubectl(image: &str) -> bool {
    let tagged = last_segment(image);
    let name = tagged
        .split_once([':', '@'])
        .map_or(tagged, |(name, _)| name);
    name == "kubectl" || name.ends_with("-kubectl")
}

/// A container's `env`, for `$(NAME)` references.
struct Variables<'a> {
    values: HashMap<&'a str, String>,
    bytes_left: usize,
}

impl<'a> Variables<'a> {
    fn read(env: &'a Value, namespace: &str) -> Self {
        let mut variables = Self {
            values: HashMap::new(),
            bytes_left: EXPANDED_BYTES,
        };
        for entry in items(env) {
            let source = &entry["valueFrom"];
            let value = match &entry["value"] {
                Value::String(value) if !value.is_empty() => variables.expand(value),
                _ if source["fieldRef"]["fieldPath"] == "metadata.namespace" => namespace.into(),
                Value::String(_) | Value::Null if source.is_null() => String::new(),
                _ => UNKNOWN.into(),
            };
            variables.values.insert(string(&entry["name"]), value);
        }
        variables
    }

    /// As the kubelet does: `$$` is one dollar sign, and a reference ends at the first `)`.
    fn expand(&mut self, word: &str) -> String {
        let mut expanded = String::new();
        let mut rest = word;
        // Without this, each `$(` of a word that closes none would search to its end.
        let after_last_reference = word.rfind(')').map_or(word.len(), |at| word.len() - at - 1);
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            if after.len() > after_last_reference
                && let Some(reference) = after.strip_prefix('(')
                && let Some((name, after)) = reference.split_once(')')
            {
                expanded.push_str(&self.resolve(name));
                rest = after;
            } else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        expanded + rest
    }

    fn resolve(&mut self, name: &str) -> String {
        match self.values.get(name) {
            Some(value) if value.len() <= self.bytes_left => {
                self.bytes_left -= value.len();
                value.clone()
            }
            // No variable has such a name, so this is a shell's command substitution.
            None if name.contains(char::is_whitespace) => format!("$({name})"),
            // `envFrom` or a Service may define it.
            _ => UNKNOWN.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_expand_as_in_the_kubelet() {
        let env =
            json!([{"name": "A", "value": "a"}, {"name": "B", "value": "$(A)b"}, {"name": "C"}]);
        let mut variables = Variables::read(&env, "shop");
        for (word, expanded) in [
            ("$(B)-$(A)$(C)", "ab-a"),
            ("$$(A)", "$(A)"),
            ("$$$(A)", "$a"),
            ("$A $(A $", "$A $(A $"),
            ("$(echo $(A))", "$(echo $(A))"),
            ("x$(D)", "x\0"),
        ] {
            assert_eq!(variables.expand(word), expanded);
        }
    }

    #[test]
    fn variables_that_double_each_other_stay_small() {
        let mut env = vec![json!({"name": "A", "value": "a"})];
        env.resize(100, json!({"name": "A", "value": "$(A)$(A)"}));
        let env = Value::from(env);
        let value = &Variables::read(&env, "shop").values["A"];
        assert!(value.len() <= EXPANDED_BYTES && value.contains(UNKNOWN));
    }
}
