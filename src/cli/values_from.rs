//! `--values-from`.

use anyhow::{Context, Result, bail, ensure};

use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{Query, Read, Scope, Text};
use crate::source::{Failure, Source};

/// Puts a live object beneath the template's other values.
pub async fn read(
    reference: &str,
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Result<()> {
    let Some(rendering) = &mut inputs.template else {
        return Ok(());
    };
    let (kind, name) = reference
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .context("--values-from takes KIND/NAME")?;
    let (kind, group) = kind
        .split_once('.')
        .map_or((kind, None), |(kind, group)| (kind, Some(group)));
    let is_named = |name: &Text| name.eq_ignore_ascii_case(kind);
    let mut apis = facts.catalog.all().filter(|api| {
        (is_named(&api.kind) || is_named(&api.resource)) && group.is_none_or(|it| api.group == it)
    });
    let api = apis
        .next()
        .with_context(|| format!("--values-from: the cluster serves no kind {kind}"))?;
    if let Some(other) = apis.find(|other| other.group != api.group && !api.group.is_empty()) {
        bail!(
            "--values-from: {kind} is in both {} and {}; write {kind}.GROUP/{name}",
            api.group,
            other.group
        );
    }
    ensure!(
        !(api.group.is_empty() && api.kind == "Secret"),
        "--values-from reads no Secrets; mount it and use --values"
    );
    let object = match source
        .read(Query::new(api, &Scope::of(&inputs.namespace), name), facts)
        .await
    {
        Read::Found(found) if !found.is_empty() => found[0].clone(),
        Read::Forbidden => {
            bail!(Failure::new(format!(
                "{} may not get {reference}, which holds the values",
                facts.identity.label()
            )))
        }
        Read::Failed(cause) => bail!(Failure(cause)),
        _ => bail!(
            "--values-from: there is no {reference} in namespace {}",
            inputs.namespace
        ),
    };
    let text = match object.is("", "ConfigMap") {
        true => {
            let data = &object.body()["data"];
            data["values.yaml"]
                .as_str()
                .map_or_else(|| data.to_string(), str::to_owned)
        }
        false => object.json().to_owned(),
    };
    rendering.values = rendering
        .values
        .sources()
        .over(reference.into(), text)
        .merge()?;
    Ok(())
}
