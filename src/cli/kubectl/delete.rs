//! The flags and operands of `kubectl delete`.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::flags::Flags;
use super::{Command, exclude};
use crate::cli::pflag::boolean;
use crate::derive::commands::targets;
use crate::derive::install::kubectl::{Delete, Selection, Waiting};
use crate::model::Catalog;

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
    let operands: Vec<&str> = command.operands.iter().map(String::as_str).collect();
    ensure!(
        !operands.is_empty(),
        "kubectl delete requires -f, -k or a type"
    );
    let (targets, unknown) = targets::parse_known(&operands, catalog).context(FORMS)?;
    if let Some(written) = unknown.first() {
        bail!(
            "{written} is not the name of one resource that the cluster serves; write each type as PLURAL.GROUP"
        );
    }
    for target in targets {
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

fn waiting(flags: &Flags) -> Result<Option<Waiting>> {
    let grace: i64 = flags.last("grace-period").map_or(Ok(-1), str::parse)?;
    let (now, force) = (flags.is_on("now")?, flags.is_on("force")?);
    exclude(
        ("--now", now),
        &[("--grace-period", grace != -1), ("--force", force)],
    )?;
    exclude(
        ("--force", force),
        &[("a --grace-period above 0", grace > 0)],
    )?;
    let adds_finalizer = flags.last("cascade").is_some_and(|cascade| {
        matches!(cascade, "foreground" | "orphan") || matches!(boolean(cascade), Ok(false))
    });
    let waits = flags.switch("wait")?.unwrap_or(true);
    Ok(waits.then_some(Waiting {
        adds_finalizer,
        skips_grace_period: force,
    }))
}
