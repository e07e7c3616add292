//! The commands that print what the program ships with.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;

use super::args::{Cli, SchemaName};
use crate::derive::template::{Output, Template};
use crate::report::json;

pub fn templates(name: Option<&str>) -> Result<Vec<u8>> {
    if let Some(name) = name {
        return Ok(Template::built_in_source(name)?.into_bytes());
    }
    let mut list = Vec::new();
    for name in Template::built_in_names() {
        writeln!(
            list,
            "{name:<7}{}",
            Template::built_in(name)?.header.description
        )?;
    }
    Ok(list)
}

pub fn schema(name: SchemaName) -> io::Result<Vec<u8>> {
    let schema = match name {
        SchemaName::Template => schemars::schema_for!(Output),
        SchemaName::Report => schemars::schema_for!(json::Document<'_>),
    };
    let mut text = Vec::new();
    json::write(&schema, &mut text)?;
    Ok(text)
}

pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut Cli::command(),
        env!("CARGO_PKG_NAME"),
        &mut script,
    );
    script
}
