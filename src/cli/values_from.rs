//! `--values-from`.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::stop::Stop;
use crate::derive::Inputs;
use crate::facts::Facts;
use crate::model::{Api, Catalog, Query, Read, Scope};
use crate::source::{Failure, Source};

/// Puts a live object beneath the template's other values.
pub async fn read(
    reference: &str,
    inputs: &mut Inputs,
    source: &Source,
    facts: &Facts,
) -> Result<(), Stop> {
    let rendering = inputs
        .template
        .as_mut()
        .context("--values-from needs --template")?;
    let (api, name) = resolve(reference, &facts.catalog)?;
    let query = Query::new(api, &Scope::of(&inputs.namespace), name);
    let object = match source.read(query, facts).await {
        Read::Found(objects) => objects.first().cloned(),
        Read::Absent => None,
        Read::Forbidden => {
            let who = facts.identity.label();
            return Err(Failure::new(format!(
                "{who} may not get {reference}, which holds the values"
            ))
            .into());
        }
        Read::Failed(cause) => return Err(Failure(cause).into()),
        Read::Pending => unreachable!("a read by itself is completed"),
    };
    let Some(object) = object else {
        return Err(anyhow!(
            "--values-from: there is no {reference} in namespace {}",
            inputs.namespace
        )
        .into());
    };
    rendering.values = rendering
        .values
        .sources()
        .over(reference.into(), object.json().to_owned())
        .merge()?;
    Ok(())
}

/// The API and the name that `KIND[.GROUP]/NAME` stands for. As in kubectl, the core group wins.
fn resolve<'a>(reference: &'a str, catalog: &'a Catalog) -> Result<(&'a Arc<Api>, &'a str)> {
    let Some((qualified_kind, name)) = reference
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
    else {
        bail!("--values-from takes KIND/NAME");
    };
    let (kind, group) = match qualified_kind.split_once('.') {
        Some((kind, group)) => (kind, Some(group)),
        None => (qualified_kind, None),
    };
    let mut apis = catalog.all().filter(|api| {
        let has_kind =
            api.kind.eq_ignore_ascii_case(kind) || api.resource.eq_ignore_ascii_case(kind);
        has_kind && group.is_none_or(|group| api.group == group)
    });
    let api = apis
        .next()
        .with_context(|| format!("--values-from: the cluster serves no kind {kind}"))?;
    if api.group.is_empty() {
        ensure!(
            api.kind != "Secret",
            "--values-from reads no Secrets; mount it and use --values"
        );
    } else if let Some(other) = apis.find(|other| other.group != api.group) {
        bail!(
            "--values-from: {kind} is in both {} and {}; write {kind}.GROUP/{name}",
            api.group,
            other.group
        );
    }
    Ok((api, name))
}
