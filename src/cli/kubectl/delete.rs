//! The flags and operands of `kubectl delete`.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::flags::Flags;
use super::{Command, exclude};
use crate::cli::helm::flags::boolean;
use crate::derive::commands::targets;
use crate::derive::install::kubectl::{Delete, Selection, Waiting};
use crate::model::{Alias, Api, Catalog};

const FORMS: &str = "kubectl delete is checked with TYPE[,TYPE...] [NAME...] or TYPE/NAME..., for at most 256 objects with plain names";

pub fn read(command: &Command, has_files: bool, catalog: &Catalog) -> Result<Delete> {
    let flags = &command.flags;
    let all = ("--all", flags.is_on("all")?);
    let labels = ("--selector", flags.text("selector").is_some());
    let fields = ("--field-selector", flags.text("field-selector").is_some());
    let everywhere = ("--all-namespaces", flags.is_on("all-namespaces")?);
    exclude(all, &[labels, fields])?;
    let selects = all.1 || labels.1 || fields.1;
    let mut delete = Delete {
        named: Vec::new(),
        listed: Vec::new(),
        selection: Selection {
            labels: flags.text("selector").unwrap_or_default().into(),
            fields: flags.text("field-selector").unwrap_or_default().into(),
        },
        in_all_namespaces: everywhere.1,
        ignores_not_found: flags.switch("ignore-not-found")?.unwrap_or(selects),
        waiting: waiting(flags)?,
    };
    if has_files {
        exclude(
            ("-f or -k", true),
            &[("a type", !command.operands.is_empty())],
        )?;
        ensure!(
            !everywhere.1,
            "--all-namespaces cannot be checked with -f or -k; leave it out"
        );
        return Ok(delete);
    }
    let operands = spell_out(&command.operands, catalog)?;
    let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
    for target in targets::parse(&operands, catalog).context(FORMS)? {
        let api = Arc::new(target.api.clone());
        if let Some(name) = target.name {
            let everywhere = (everywhere.0, everywhere.1 && api.namespaced);
            exclude(("a name", true), &[all, labels, fields, everywhere])?;
            delete.named.push((api, name.into()));
        } else {
            ensure!(
                selects,
                "kubectl delete requires a name, a selector or --all after the type"
            );
            delete.listed.push(api);
        }
    }
    Ok(delete)
}

/// The operands, with each type written out in full. `targets::parse` would leave out one that it does not know.
fn spell_out(operands: &[String], catalog: &Catalog) -> Result<Vec<String>> {
    let (first, names) = operands
        .split_first()
        .context("kubectl delete requires -f, -k or a type")?;
    if first.contains('/') {
        let pair = |operand: &String| {
            let (written, name) = operand.split_once('/').context(FORMS)?;
            Ok(format!("{}/{name}", full_name(resource(written, catalog)?)))
        };
        return operands.iter().map(pair).collect();
    }
    let mut types = BTreeSet::new();
    for written in first.split(',') {
        let category = catalog.aliased(Alias::Category, written);
        if category.is_empty() {
            types.insert(full_name(resource(written, catalog)?));
        }
        types.extend(category.into_iter().map(|api| full_name(api)));
    }
    Ok([&[Vec::from_iter(types).join(",")], names].concat())
}

fn resource<'a>(written: &str, catalog: &'a Catalog) -> Result<&'a Api> {
    let by_short_name = match catalog.aliased(Alias::ShortName, written)[..] {
        [only] => Some(only.as_ref()),
        _ => None,
    };
    targets::resolve(written, catalog).or(by_short_name).with_context(|| {
        format!("{written} is not the name of one resource that the cluster serves; write each type as PLURAL.GROUP")
    })
}

fn full_name(api: &Api) -> String {
    format!("{}.{}.{}", api.resource, api.version, api.group)
}

fn waiting(flags: &Flags) -> Result<Option<Waiting>> {
    let grace: i64 = match flags.last("grace-period") {
        Some(seconds) => seconds
            .parse()
            .ok()
            .context("--grace-period takes a number")?,
        None => -1,
    };
    let (now, force) = (flags.is_on("now")?, flags.is_on("force")?);
    exclude(
        ("--now", now),
        &[("--grace-period", grace != -1), ("--force", force)],
    )?;
    exclude(
        ("--force", force),
        &[("a --grace-period above 0", grace > 0)],
    )?;
    let adds_finalizer = match flags.last("cascade") {
        None | Some("background") => false,
        Some("foreground" | "orphan") => true,
        Some(other) => match boolean(other) {
            Ok(cascades) => !cascades,
            Err(_) => bail!("--cascade takes background, foreground or orphan"),
        },
    };
    let waits = flags.switch("wait")?.unwrap_or(true);
    Ok(waits.then_some(Waiting {
        adds_finalizer,
        skips_grace_period: force,
    }))
}
