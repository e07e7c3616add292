//! One run of Helm that renders the chart.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::chart::{Chart, ChartText};
use super::command::Command;
use super::complaint::{self, SEE_HELMS_WORDS};
use super::flags::{Effect, HELM_4, TAKE_OWNERSHIP_SINCE};
use super::output::{self, Release, Unreadable};
use super::program::{Complaint, Program};
use crate::model::{Catalog, Object, Text};

/// Which of Helm's dry runs gives the objects of the real command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Install,
    /// Helm itself reuses the stored values and counts the revision.
    Upgrade,
    /// There is no stored release that Helm would start from.
    UpgradeFromScratch,
}

/// Which objects a render is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// The templates' objects as they are installed, so after any post-renderer.
    Templates,
    /// Those of `crds/` too. It has no post-renderer, which never sees `crds/` in a real install.
    Draft,
    /// Only those of `crds/`.
    Crds,
    /// None. Helm is left to validate them, so it fails for want of the relay's schemas as soon as it has rendered.
    Lookups,
}

impl Wanted {
    fn is_as_installed(self) -> bool {
        matches!(self, Self::Templates | Self::Lookups)
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub wanted: Wanted,
    /// What the templates see as served.
    pub catalog: &'a Catalog,
    /// That of a relay with this catalog. Without one, every `lookup` is empty.
    pub kubeconfig: Option<&'a Path>,
    /// Values in place of all the given and stored ones.
    pub values: Option<&'a Value>,
}

#[derive(Default)]
pub struct Rendered {
    pub objects: Vec<Arc<Object>>,
    /// Only an upgrade of a stored release has one.
    pub release: Option<Release>,
}

/// The chart does not render. Any other error is not the chart's.
pub enum Fault {
    Helm(Complaint),
    Output(Unreadable),
}

pub struct Renderer<'a> {
    pub command: &'a Command,
    pub program: &'a Program,
    pub chart: Chart<'a>,
    pub namespace: Text,
    /// The server's `/version`.
    pub version: Option<Value>,
    pub mode: Mode,
    /// Kept by `values::given`.
    pub given: OnceCell<Option<Value>>,
}

impl Renderer<'_> {
    pub fn has_post_renderer(&self) -> bool {
        self.command.is_on("post-renderer")
    }

    pub async fn render(&self, request: Request<'_>) -> Result<Result<Rendered, Fault>> {
        // Helm 3 prints a post-renderer's output as it is, where no `---` need end Helm's progress. So there must be
        // none: the chart is downloaded first, and a draft has updated its dependencies.
        let is_verbatim = request.wanted == Wanted::Templates
            && self.has_post_renderer()
            && self.program.version().await? < HELM_4
            && !self.prints_release(request);
        if is_verbatim && let Err(complaint) = self.chart.local().await? {
            return Ok(Err(Fault::Helm(Complaint(complaint.0.clone()))));
        }
        let updates_dependencies = !is_verbatim && request.values.is_none();
        let arguments = self.arguments(request, updates_dependencies).await?;
        let values = request.values.map(Value::to_string).unwrap_or_default();
        let run = self
            .program
            .run(&arguments, request.kubeconfig, values.as_bytes());
        let printed = match run.await? {
            Ok(printed) => printed,
            Err(complaint) => return Ok(Err(Fault::Helm(complaint))),
        };
        let rendered = if self.prints_release(request) {
            read_release(&printed)
        } else if is_verbatim {
            self.read_text(&printed, request.wanted).await
        } else {
            self.read_text(output::without_progress(&printed), request.wanted)
                .await
        };
        Ok(rendered.map_err(Fault::Output))
    }

    fn prints_release(&self, request: Request<'_>) -> bool {
        self.mode == Mode::Upgrade && request.kubeconfig.is_some()
    }

    async fn read_text(&self, printed: &[u8], wanted: Wanted) -> Result<Rendered, Unreadable> {
        let mut parts = output::parts(printed)?;
        if output::may_hide_crds(&parts) {
            let Some(text) = self.chart.text().await else {
                return Err(Unreadable("the chart's crds/ cannot be read".into()));
            };
            output::restore_crds(&mut parts, text);
        }
        parts.retain(|part| wanted != Wanted::Crds || part.is_from_crds());
        Ok(Rendered {
            objects: output::objects(&parts)?,
            release: None,
        })
    }

    async fn arguments(
        &self,
        request: Request<'_>,
        updates_dependencies: bool,
    ) -> Result<Vec<String>> {
        let command = self.command;
        let mut arguments: Vec<String> = self.dry_run(request).await?;
        arguments.push(format!("--namespace={}", self.namespace));
        arguments.extend(command.arguments(|effect| matches!(effect, Effect::Render)));
        if request.values.is_some() {
            arguments.push("--values=-".into());
        } else {
            arguments.extend(command.arguments(|effect| matches!(effect, Effect::Values)));
        }
        if request.wanted.is_as_installed() {
            arguments.extend(command.arguments(|effect| matches!(effect, Effect::PostRender)));
        } else if self.mode == Mode::Install {
            arguments.push("--include-crds".into());
        }
        if updates_dependencies && command.is_on("dependency-update") {
            arguments.push("--dependency-update".into());
        }
        let (fetch_flags, chart) = self.chart.reference();
        arguments.extend(fetch_flags);
        arguments.extend(["--".into(), command.options.release.to_string(), chart]);
        Ok(arguments)
    }

    /// Helm's command, and the flags that decide what it asks of the cluster.
    async fn dry_run(&self, request: Request<'_>) -> Result<Vec<String>> {
        let mut arguments: Vec<String> = Vec::new();
        if self.prints_release(request) {
            arguments.extend(["upgrade".into(), "--output=json".into()]);
            arguments.extend(match request.values {
                Some(_) => vec!["--reset-values".into()],
                None => self
                    .command
                    .arguments(|effect| matches!(effect, Effect::Reuse)),
            });
        } else {
            arguments.push("template".into());
            if self.mode != Mode::Install {
                arguments.push("--is-upgrade".into());
            }
        }
        if request.kubeconfig.is_none() {
            arguments.extend(self.capabilities(request.catalog));
            return Ok(arguments);
        }
        arguments.push("--dry-run=server".into());
        if request.wanted != Wanted::Lookups {
            arguments.push("--disable-openapi-validation".into());
        }
        let version = self.program.version().await?;
        if version >= TAKE_OWNERSHIP_SINCE {
            // Who owns what is judged later, with all the other faults.
            arguments.push("--take-ownership".into());
        }
        if version < HELM_4 && !self.prints_release(request) {
            if request.wanted.is_as_installed() {
                // Without this flag Helm 3 gives a template its own built-in capabilities.
                arguments.push("--validate".into());
            } else {
                // With it, a CRD that exists would count as another's, which it does not in a real install.
                arguments.extend(self.capabilities(request.catalog));
            }
        }
        Ok(arguments)
    }

    fn capabilities(&self, catalog: &Catalog) -> BTreeSet<String> {
        let mut flags = BTreeSet::new();
        for api in catalog.all() {
            flags.insert(format!("--api-versions={}", api.api_version()));
            flags.insert(format!("--api-versions={}/{}", api.api_version(), api.kind));
        }
        flags.extend(self.kube_version());
        flags
    }

    /// The flag that tells a render with no cluster the server's version.
    pub fn kube_version(&self) -> Option<String> {
        let version = self.version.as_ref()?["gitVersion"].as_str()?;
        Some(format!("--kube-version={version}"))
    }

    pub async fn describe(&self, fault: &Fault) -> String {
        match fault {
            Fault::Output(Unreadable(cause)) => format!("{cause}; {SEE_HELMS_WORDS}"),
            Fault::Helm(complaint) => {
                let no_text = ChartText::default();
                complaint::describe(complaint, self.chart.text().await.unwrap_or(&no_text))
            }
        }
    }
}

/// How many renders may run at once. Each Helm may take hundreds of megabytes.
pub fn parallel_renders() -> usize {
    const MOST: usize = 8;
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST)
}

/// Most of a trial's objects are the real render's, and a hundred copies of a chart's CRDs would fill the memory.
pub fn sharing(real: &[Arc<Object>], trial: &[Arc<Object>]) -> Vec<Arc<Object>> {
    let real: HashMap<_, _> = real
        .iter()
        .map(|own| ((own.fingerprint(), &own.chart_file), own))
        .collect();
    let shared = trial.iter().map(|object| {
        real.get(&(object.fingerprint(), &object.chart_file))
            .copied()
            .unwrap_or(object)
    });
    shared.cloned().collect()
}

fn read_release(printed: &[u8]) -> Result<Rendered, Unreadable> {
    let release = Release::find(printed)?;
    Ok(Rendered {
        objects: output::objects(&release.parts())?,
        release: Some(release),
    })
}
