//! Runs the user's `helm`.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;

use super::command::{self, Command};
use crate::input::{read_text, yaml};
use crate::limits;

pub struct Program {
    path: OsString,
    pub version: [u32; 3],
    /// Values from standard input, which each render needs anew.
    input: OnceCell<Vec<u8>>,
}

impl Program {
    pub async fn find() -> Result<Self> {
        let path = std::env::var_os("HELM_BIN")
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| "helm".into());
        let mut process = tokio::process::Command::new(&path);
        // Even `helm version` opens the storage driver, and the SQL one would dial a database.
        process.env_remove("HELM_DRIVER");
        let printed = process
            .args(["version", "--short"])
            .kill_on_drop(true)
            .output()
            .await;
        let printed = printed.with_context(|| {
            format!(
                "cannot run {}; put helm on PATH, or set HELM_BIN",
                path.display()
            )
        })?;
        let text = String::from_utf8_lossy(&printed.stdout);
        let numbers: Vec<u32> = text
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|part| part.parse().ok())
            .take(3)
            .collect();
        let version = numbers
            .try_into()
            .ok()
            .with_context(|| format!("{} version printed no version", path.display()))?;
        Ok(Self {
            path,
            version,
            input: OnceCell::new(),
        })
    }

    /// What Helm prints. It never gets the user's credentials: its only way to a cluster is `kubeconfig`.
    pub async fn run(
        &self,
        command: &Command,
        arguments: &[String],
        kubeconfig: Option<&Path>,
    ) -> Result<String> {
        let mut process = tokio::process::Command::new(&self.path);
        command::variables().for_each(|variable| _ = process.env_remove(variable));
        process
            .env("KUBECONFIG", kubeconfig.unwrap_or(Path::new("/dev/null")))
            .env("HELM_BURST_LIMIT", "10000");
        process
            .envs(
                kubeconfig
                    .and_then(Path::parent)
                    .map(|folder| ("KUBECACHEDIR", folder)),
            )
            .env_remove("HELM_DEBUG");
        process
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let input = self
            .input
            .get_or_try_init(async || read_input(command).await)
            .await?;
        let mut child = process.spawn().context("cannot run helm")?;
        let pipe = child.stdin.take();
        let feed = async {
            if let Some(mut pipe) = pipe {
                _ = pipe.write_all(input).await;
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        let output = output?;
        if !output.status.success() {
            bail!(
                "Helm cannot render this: {}",
                complaint(&String::from_utf8_lossy(&output.stderr), command, input)
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

async fn read_input(command: &Command) -> Result<Vec<u8>> {
    if !command.render_flags.iter().any(|flag| {
        flag.split(['=', ','])
            .any(|part| part == "-" || part == "/dev/stdin")
    }) {
        return Ok(Vec::new());
    }
    let read = || {
        let mut input = Vec::new();
        std::io::stdin()
            .take(limits::TEXT_BYTES + 1)
            .read_to_end(&mut input)
            .map(|_| input)
    };
    let input = tokio::task::spawn_blocking(read).await??;
    let limit = limits::TEXT_BYTES;
    anyhow::ensure!(
        input.len() as u64 <= limit,
        "standard input is larger than the limit of {} MB",
        limit / 1_000_000
    );
    Ok(input)
}

/// Helm's error on one line, without the user's values: a schema or a chart may quote a secret one.
fn complaint(printed: &str, command: &Command, input: &[u8]) -> String {
    let error = printed
        .split_once("Error: ")
        .map_or(printed, |(_, error)| error);
    let mut error = error
        .split("\n\nUse --debug")
        .next()
        .unwrap_or_default()
        .to_owned();
    let mut values = given_values(command, input);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    for value in values.iter().filter(|value| value.len() >= 6) {
        error = error.replace(value, "[value]");
    }
    error
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(600)
        .collect()
}

fn given_values(command: &Command, input: &[u8]) -> Vec<String> {
    fn strings(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::String(text) => found.push(text.clone()),
            Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
            Value::Object(fields) => fields.values().for_each(|field| strings(field, found)),
            _ => {}
        }
    }
    let (mut found, mut texts) = (
        Vec::new(),
        vec![String::from_utf8_lossy(input).into_owned()],
    );
    for (flag, given) in command
        .render_flags
        .iter()
        .filter_map(|flag| flag.split_once('='))
    {
        let assigned = given
            .split(',')
            .map(|part| part.split_once('=').map_or(part, |(_, value)| value));
        match flag {
            "--values" => texts.extend(
                given
                    .split(',')
                    .filter(|file| Path::new(file).is_file())
                    .filter_map(|file| read_text(file.as_ref(), limits::TEXT_BYTES).ok()),
            ),
            "--set-json" => found.extend(given.split('"').map(str::to_owned)),
            "--set" | "--set-string" | "--set-literal" | "--password" => {
                found.extend(assigned.map(|value| value.trim_matches(['{', '}']).to_owned()))
            }
            _ => {}
        }
    }
    texts
        .iter()
        .flat_map(|text| {
            yaml::documents(text, &crate::model::Text::default())
                .flatten()
                .collect::<Vec<_>>()
        })
        .for_each(|document| strings(&document.value, &mut found));
    found
}
