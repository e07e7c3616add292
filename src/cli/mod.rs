//! Flags in, exit code out.

mod args;
mod helm;
mod load;
mod output;
mod session;
mod signals;
mod values_from;

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use crate::derive::template::{BUILT_IN, Output, Template};
use crate::report::{json, printable};
use args::{Cli, Command, SchemaName};

const BAD_INPUT: i32 = 2;

/// Room for the deepest input that the limits allow.
const STACK_BYTES: usize = 64 << 20;

pub fn run() -> i32 {
    let cli = Cli::parse();
    let termination_log = cli.common.termination_log.clone();
    start(cli).unwrap_or_else(|error| {
        if output::is_broken_pipe(&error) {
            return BAD_INPUT;
        }
        let message = format!("error: {}", printable(&format!("{error:#}")));
        output::leave_termination_message(&termination_log, &message);
        _ = writeln!(io::stderr(), "{message}");
        BAD_INPUT
    })
}

fn start(cli: Cli) -> Result<i32> {
    signals::install()?;
    if cli.common.debug {
        use tracing_subscriber::prelude::*;
        // Only our own events: a library's could hold a header or a body.
        let own = tracing_subscriber::filter::Targets::new()
            .with_target(env!("CARGO_CRATE_NAME"), tracing::Level::DEBUG);
        let format =
            tracing_subscriber::fmt::layer().with_timer(tracing_subscriber::fmt::time::uptime());
        tracing_subscriber::registry()
            .with(format.with_writer(io::stderr))
            .with(own)
            .init();
    }
    let out = &mut io::stdout();
    match &cli.command {
        Command::Templates { name: None } => list_templates(out)?,
        Command::Templates { name: Some(name) } => write!(out, "{}", built_in(name)?)?,
        Command::Schema {
            name: SchemaName::Template,
        } => json::write(&schemars::schema_for!(Output), out)?,
        Command::Schema {
            name: SchemaName::Report,
        } => json::write(&schemars::schema_for!(json::Document<'_>), out)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                *shell,
                &mut Cli::command(),
                env!("CARGO_PKG_NAME"),
                &mut script,
            );
            out.write_all(&script)?;
        }
        Command::Check(_) | Command::Needs(_) | Command::Render(_) | Command::Helm { .. } => {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .thread_stack_size(STACK_BYTES)
                .build()?;
            let code = runtime.block_on(session::run(cli));
            runtime.shutdown_background();
            return code;
        }
    }
    Ok(0)
}

fn built_in(name: &str) -> Result<&'static str> {
    let found = BUILT_IN
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, source)| *source);
    found.with_context(|| {
        format!(
            "there is no built-in template {name}; there are {}",
            BUILT_IN.map(|(name, _)| name).join(", ")
        )
    })
}

fn list_templates(out: &mut dyn Write) -> Result<()> {
    for (name, _) in BUILT_IN {
        writeln!(out, "{name:<7}{}", Template::load(name)?.header.description)?;
    }
    Ok(())
}
