//! Runs the user's `helm`.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

use super::flags::{VARIABLES, Version};
use crate::cli::child;
pub use crate::cli::child::{Complaint, Printed};
use crate::cli::leftovers::TempFolder;
use crate::cli::system::{EMPTY_FILE, TEMP_VARIABLE};

/// Helm lives for a moment, and by default spends a third of it collecting garbage.
const GARBAGE_PERCENT: (&str, &str) = ("GOGC", "400");

pub struct Program {
    path: OsString,
    version: OnceCell<Version>,
    /// Some runs require none, so its absence is an error only once it is asked for.
    folder: io::Result<TempFolder>,
}

impl Program {
    /// Whether it can be run shows only when it is.
    pub fn of_environment() -> Self {
        let path = std::env::var_os("HELM_BIN").filter(|path| !path.is_empty());
        Self {
            path: path.unwrap_or_else(|| "helm".into()),
            version: OnceCell::new(),
            folder: TempFolder::new(),
        }
    }

    pub async fn find() -> Result<Self> {
        let program = Self::of_environment();
        program.version().await?;
        Ok(program)
    }

    /// To ask takes as long as a small render, so most renders start without the answer.
    pub async fn version(&self) -> Result<Version> {
        let ask = async || {
            let mut process = self.process();
            // Even `helm version` opens the storage driver, and the SQL one would dial a database.
            process
                .args(["version", "--short"])
                .env_remove("HELM_DRIVER");
            let printed = self.finish(process, &[]).await?.unwrap_or_default();
            let numbers: Vec<u32> = String::from_utf8_lossy(&printed)
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|part| part.parse().ok())
                .take(3)
                .collect();
            Version::try_from(numbers)
                .map_err(|_| anyhow!("{} version printed no version", self.path.display()))
        };
        self.version.get_or_try_init(ask).await.copied()
    }

    pub fn folder(&self) -> Result<&TempFolder> {
        self.folder.as_ref().map_err(|error| {
            anyhow!(
                "cannot make a temporary folder in {}: {}; set {TEMP_VARIABLE} to a folder that can be written",
                std::env::temp_dir().display(),
                error.kind()
            )
        })
    }

    /// Helm never gets the user's credentials: its only way to a cluster is `kubeconfig`.
    pub async fn run(
        &self,
        arguments: &[String],
        kubeconfig: Option<&Path>,
        input: &[u8],
    ) -> Result<Printed> {
        tracing::debug!("running helm {}", arguments[0]);
        let mut process = self.process();
        process.args(arguments);
        if let Some(kubeconfig) = kubeconfig {
            process.env("KUBECONFIG", kubeconfig);
        }
        self.finish(process, input).await
    }

    fn process(&self) -> tokio::process::Command {
        let mut process = tokio::process::Command::new(&self.path);
        for (variable, _) in VARIABLES {
            process.env_remove(variable);
        }
        process
            .env("KUBECONFIG", EMPTY_FILE)
            .env("HELM_BURST_LIMIT", "10000")
            .env_remove("HELM_QPS")
            .env_remove("HELM_DEBUG");
        let (variable, percent) = GARBAGE_PERCENT;
        if std::env::var_os(variable).is_none() {
            process.env(variable, percent);
        }
        if let Ok(folder) = &self.folder {
            // What Helm or a post-renderer leaves when it is killed then goes with our folder.
            process
                .env(TEMP_VARIABLE, folder.path())
                .env("KUBECACHEDIR", folder.path());
        }
        process
    }

    async fn finish(&self, process: tokio::process::Command, input: &[u8]) -> Result<Printed> {
        child::run(process, input, "Helm", "put helm on PATH, or set HELM_BIN").await
    }
}
