//! The values that the operator gives its chart: the resource's `spec` as the server stores it, under the overrides.
//!
//! Any of them may be a secret, so an error names a key or a variable and never a value.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::container::{Container, Variable};
use super::watches::Watch;
use crate::cli::helm::program::Program;
use crate::input::{set, yaml};
use crate::model::{Object, some_of, split_api_version};

/// The `spec`, pruned and with the defaults of the CRD if that is known.
pub fn spec(resource: &Object, crd: Option<&Object>, notes: &mut Vec<String>) -> Result<Value> {
    let mut body = resource.body();
    if let Some(crd) = crd {
        let (_, name) = split_api_version(&resource.api_version);
        let crd = crd.body();
        let mut versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        if let Some(version) = versions.find(|version| version["name"] == name) {
            let schema = &version["schema"]["openAPIV3Schema"];
            let mut pruned = Vec::new();
            if let Some(spec) = body.get_mut("spec") {
                prune(spec, &schema["properties"]["spec"], "spec", &mut pruned);
            }
            if !pruned.is_empty() {
                notes.push(format!("the CRD of {} lacks these fields, so the server drops them, or kubectl refuses them: {}", resource.label(), some_of(pruned, 5)));
            }
            fill_defaults(&mut body, schema);
        }
    }
    let spec = body.get_mut("spec").map(Value::take);
    spec.filter(Value::is_object).with_context(|| {
        format!(
            "{}: the spec of {} is not a map, and the operator refuses that; write spec: {{}} for the chart's defaults",
            resource.location.clone().unwrap_or_default(),
            resource.label()
        )
    })
}

/// Removes the fields that the schema does not have.
fn prune(value: &mut Value, schema: &Value, path: &str, pruned: &mut Vec<String>) {
    let keeps_unknown = [
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-embedded-resource",
    ]
    .iter()
    .any(|key| schema[key] == true);
    match value {
        Value::Object(fields) if schema.is_object() => fields.retain(|name, field| {
            let path = format!("{path}.{name}");
            let known = schema["properties"]
                .get(name)
                .or(schema.get("additionalProperties"));
            match known {
                Some(inner) => prune(field, inner, &path, pruned),
                None if keeps_unknown => {}
                None => pruned.push(path),
            }
            known.is_some() || keeps_unknown
        }),
        Value::Array(items) if !keeps_unknown => {
            for item in items {
                prune(item, &schema["items"], path, pruned);
            }
        }
        _ => {}
    }
}

fn fill_defaults(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if property["nullable"] != true && fields.get(name) == Some(&Value::Null) {
                    fields.remove(name);
                }
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, field) in fields {
                let property = schema["properties"].get(name);
                fill_defaults(field, property.unwrap_or(&schema["additionalProperties"]));
            }
        }
        Value::Array(items) => {
            for item in items {
                fill_defaults(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

/// Each override has its variables expanded, is run as a template, and is then read as `--set-string` is.
pub async fn overrides(
    watch: &Watch,
    container: Option<&Container>,
    program: &Program,
) -> Result<Value> {
    let variable = |name: &str| container.map_or(Variable::Unknown, |own| own.variable(name));
    let mut values = json!({});
    for (index, (key, written)) in watch.overrides.iter().enumerate() {
        let place = || format!("{}: the override {key}", watch.location);
        let mut text = expand_variables(written, variable).with_context(place)?;
        if text.contains("{{") {
            let running = run_template(&text, index, program);
            text = running.await.with_context(place)?;
        }
        set::apply(&mut values, &format!("{key}={text}"), set::Flag::String)
            .map_err(|_| anyhow!("it cannot be read as --set-string is; a comma takes a backslash"))
            .with_context(place)?;
    }
    Ok(values)
}

/// Go's `os.ExpandEnv`. A variable that the pod does not set may still come from the image, so it is not taken as empty.
fn expand_variables(text: &str, variable: impl Fn(&str) -> Variable) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let is_special = |c: char| c.is_ascii_digit() || "*#$@!?-".contains(c);
        let name;
        (name, rest) = if let Some(braced) = after.strip_prefix('{') {
            // Go drops a `${` that is not closed, and a `${}`.
            braced.split_once('}').unwrap_or(("", braced))
        } else if after.starts_with(is_special) {
            after.split_at(1)
        } else {
            let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            after.split_at(end.unwrap_or(after.len()))
        };
        if name.is_empty() {
            if !after.starts_with('{') {
                expanded.push('$');
            }
            continue;
        }
        let Variable::Known(value) = variable(name) else {
            // What follows a `$` in a password is no variable's name, and must not be shown.
            let is_usual = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
            let shown = if name.chars().all(is_usual) {
                format!("the variable {name}")
            } else {
                "a variable".into()
            };
            bail!(
                "it takes {shown} from the operator's pod; give --pending the operator's Deployment or bundle with a \
                 literal value for it in env"
            );
        };
        expanded.push_str(&value);
    }
    Ok(expanded + rest)
}

/// Helm has the operator's template functions, but for those that read the environment.
async fn run_template(text: &str, index: usize, program: &Program) -> Result<String> {
    const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: override}\n\
                            data:\n  text: {{ tpl .Values.text . | toJson }}\n";
    let files = [
        (
            "Chart.yaml",
            "{apiVersion: v2, name: override, version: 1.0.0}",
        ),
        ("templates/override.yaml", TEMPLATE),
    ];
    let chart = program
        .folder()?
        .make(&format!("override-{index}"), &files)?;
    let arguments = ["template", "--values=-", &chart.to_string_lossy()].map(String::from);
    let values = json!({"text": text}).to_string();
    let printed = program.run(&arguments, None, values.as_bytes()).await?;
    let result = |printed: Vec<u8>| {
        let object = yaml::single(&String::from_utf8_lossy(&printed), &"".into()).ok()?;
        object["data"]["text"].as_str().map(String::from)
    };
    printed
        .ok()
        .and_then(result)
        .context("its template is invalid, or calls env or expandenv; write $NAME for a variable")
}

/// A `--set` for each integer. The operator passes integers, where Helm reads a file's numbers as floats; a template
/// compares and prints the two differently.
pub fn integer_flags(value: &Value, path: &str, flags: &mut Vec<String>) {
    match value {
        Value::Number(number) if number.is_i64() => flags.push(format!("--set={path}={number}")),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                integer_flags(item, &format!("{path}[{index}]"), flags);
            }
        }
        // `--set` cannot name an empty key.
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(key, _)| !key.is_empty()) {
                let mut inner = path.to_owned();
                if !path.is_empty() {
                    inner.push('.');
                }
                for letter in key.chars() {
                    if r"\.,=[".contains(letter) {
                        inner.push('\\');
                    }
                    inner.push(letter);
                }
                integer_flags(field, &inner, flags);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String> {
        expand_variables(text, |name| match name {
            "TAG" => Variable::Known("v1".into()),
            _ => Variable::Unset,
        })
    }

    #[test]
    fn variables_are_expanded_as_go_does() {
        assert_eq!(expand("a:$TAG-${TAG}x").unwrap(), "a:v1-v1x");
        assert_eq!(expand("$ 5$ ${}a${b$").unwrap(), "$ 5$ ab$");
    }

    #[test]
    fn only_a_usual_name_of_a_variable_is_shown() {
        assert!(expand("$IMAGE").unwrap_err().to_string().contains("IMAGE"));
        assert!(
            !expand("pa$sword")
                .unwrap_err()
                .to_string()
                .contains("sword")
        );
    }

    #[test]
    fn fields_that_the_schema_lacks_are_pruned_unless_it_preserves_them() {
        let schema = json!({"properties": {"size": {}, "free": {"x-kubernetes-preserve-unknown-fields": true}, "map": {"additionalProperties": {}}}});
        let mut spec = json!({"size": 1, "pdb": false, "free": {"a": {"b": 1}}, "map": {"a": "b"}});
        let mut pruned = Vec::new();
        prune(&mut spec, &schema, "spec", &mut pruned);
        assert_eq!(
            spec,
            json!({"size": 1, "free": {"a": {"b": 1}}, "map": {"a": "b"}})
        );
        assert_eq!(pruned, ["spec.pdb"]);
    }
}
