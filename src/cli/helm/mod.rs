//! A Helm command line to `Inputs`, rendered by the user's own `helm`.

mod command;
mod program;
mod relay;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub use command::Command;
pub use program::Program;

use crate::derive::install::release::{Record, Storage, revisions};
use crate::derive::install::{Action, Install, Installer, Stage};
use crate::derive::{Inputs, request};
use crate::facts::Facts;
use crate::input::manifests;
use crate::model::Scope;
use crate::model::{
    Access, Catalog, Cause, Code, Finding, Location, Need, Object, Query, Reader, Requirement,
    Severity, Text,
};
use crate::source::{Failure, Source};
use relay::Relay;

/// Which of Helm's dry runs gives the objects of the real command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Install,
    /// Helm itself reuses the stored values and counts the revision.
    Upgrade,
    /// There is no stored release that Helm would start from.
    UpgradeFromScratch,
}

struct Renderer<'a> {
    command: &'a Command,
    program: &'a Program,
    namespace: &'a Text,
    source: &'a Source,
    facts: &'a Facts,
    mode: Mode,
}

pub async fn inputs(
    mut command: Command,
    program: &Program,
    namespace: Text,
    source: &Source,
    facts: &Facts,
) -> Result<Inputs> {
    command.suit(program.version)?;
    command.options.driver = super::load::helm_driver()?;
    let mut inputs = Inputs {
        namespace,
        ..Inputs::default()
    };
    let mut actions = vec![command.action];
    let mut objects = Vec::new();
    if command.action != Action::Uninstall {
        let (mode, is_unsure) = mode(&command, &inputs.namespace, source, facts).await;
        let renderer = Renderer {
            command: &command,
            program,
            namespace: &inputs.namespace.clone(),
            source,
            facts,
            mode,
        };
        let Some(rendered) = renderer.render(&mut inputs).await? else {
            return Ok(inputs);
        };
        objects = rendered;
        if mode == Mode::Install && command.action == Action::Upgrade {
            command.options.via_upgrade = true;
            let is_installed = |object: &Arc<Object>| {
                let live = facts
                    .get(
                        &object.key(&Scope::of(object.namespace_or(&inputs.namespace))),
                        Reader::Identity,
                    )
                    .found();
                live.is_some_and(|live| {
                    live.belongs_to(&command.options.release, &inputs.namespace)
                })
            };
            let may_upgrade = is_unsure
                && source
                    .settle(facts, || {
                        objects.iter().filter(|it| is_installed(it)).count() > 0
                    })
                    .await;
            actions = vec![if may_upgrade {
                Action::Upgrade
            } else {
                Action::Install
            }];
        }
    }
    let installer = if program.version[0] == 3 {
        Installer::Helm3
    } else {
        Installer::Helm4
    };
    inputs.add_install(Install::new(
        objects,
        Some(installer),
        actions,
        command.options,
    ))?;
    Ok(inputs)
}

/// Also whether the stored release could not be read.
async fn mode(command: &Command, namespace: &str, source: &Source, facts: &Facts) -> (Mode, bool) {
    if command.action == Action::Install {
        return (Mode::Install, false);
    }
    let stored = source
        .read(
            Storage::new(&command.options).query(namespace, false),
            facts,
        )
        .await
        .found();
    let last = stored.as_ref().and_then(|stored| revisions(stored).pop());
    let mode = match last.as_ref().map(|last| last.status.as_str()) {
        None | Some("uninstalled") if command.installs_if_absent => Mode::Install,
        Some("deployed" | "failed" | "superseded") => Mode::Upgrade,
        _ => Mode::UpgradeFromScratch,
    };
    (mode, stored.is_none())
}

impl Renderer<'_> {
    /// The chart's objects; none if a refused lookup kept it from rendering.
    async fn render(&self, inputs: &mut Inputs) -> Result<Option<Vec<Arc<Object>>>> {
        // An install creates what is in `crds/` before it renders, so a draft has to tell what that is.
        let draft = match self.mode == Mode::Install || self.facts.offline {
            true => Some(self.draft().await),
            false => None,
        };
        if self.facts.offline {
            return draft.transpose();
        }
        let drafted = draft
            .as_ref()
            .and_then(|draft| draft.as_deref().ok())
            .unwrap_or_default();
        let mut catalog = self.facts.catalog.clone();
        if !self.command.options.skip_crds {
            catalog.extend(
                Stage::Crds
                    .pick(drafted)
                    .iter()
                    .flat_map(|object| object.defined_apis())
                    .cloned(),
            );
        }
        let relay = Relay::new(self.source, self.facts, &catalog);
        // Helm reads the objects one after another; fetched together here, they are at hand when it asks.
        let prefetch = self.source.settle(self.facts, || {
            self.queries(&Stage::Ordinary.pick(drafted), &self.facts.catalog)
                .into_iter()
                .for_each(|it| _ = self.facts.read(it));
        });
        let ((), rendered) = tokio::join!(prefetch, self.against_cluster(&relay));
        let asked = relay.into_reads();
        let is_cut_short = asked.iter().any(|(_, was_answered)| !was_answered);
        let objects = match rendered {
            Ok(objects) => Some(objects),
            Err(error) if error.is::<Failure>() => return Err(error),
            Err(error) => {
                let fallback = match draft {
                    Some(draft) => draft,
                    None => self.draft().await,
                };
                if fallback.is_err() && !is_cut_short {
                    bail!(error);
                }
                let severity = if is_cut_short {
                    Severity::Unknown
                } else {
                    Severity::Error
                };
                inputs.findings.push(Finding::new(
                    severity,
                    Code::RenderFailed,
                    format!("{error:#}"),
                ));
                fallback.ok()
            }
        };
        // The dry run reads each object that it prints. For one in `crds/`, only a second read is the chart's.
        let of = |stage: Stage| {
            self.queries(
                &stage.pick(objects.as_deref().unwrap_or_default()),
                &catalog,
            )
        };
        let (ordinary, mut definitions) = (of(Stage::Ordinary), of(Stage::Crds));
        let lookups = asked
            .iter()
            .filter(|(query, _)| !ordinary.contains(query) && !definitions.remove(query));
        inputs.lookups = lookups.map(|(query, _)| lookup(query)).collect();
        Ok(objects)
    }

    fn queries(&self, objects: &[Arc<Object>], catalog: &Catalog) -> HashSet<Query> {
        let query = |object: &Arc<Object>| {
            let api = catalog
                .kind(&object.api_version, &object.kind)
                .filter(|_| !object.metadata.name.is_empty())?;
            Some(Query::new(
                api,
                &Scope::of(object.namespace_or(self.namespace)),
                &object.metadata.name,
            ))
        };
        objects.iter().filter_map(query).collect()
    }

    fn arguments(&self, verb: &str, more: &[&str]) -> Vec<String> {
        let Command {
            options,
            chart,
            render_flags,
            ..
        } = self.command;
        let own = [verb, "--namespace", self.namespace]
            .into_iter()
            .chain(more.iter().copied());
        let positional = ["--", &options.release, chart].map(str::to_owned);
        own.map(str::to_owned)
            .chain(render_flags.iter().cloned())
            .chain(positional)
            .collect()
    }

    fn template_flag(&self) -> &'static str {
        if self.mode == Mode::Install {
            "--include-crds"
        } else {
            "--is-upgrade"
        }
    }

    /// A render without the cluster, in which every `lookup` is empty.
    async fn draft(&self) -> Result<Vec<Arc<Object>>> {
        let apis = self.facts.catalog.all().flat_map(|api| {
            [
                api.api_version(),
                format!("{}/{}", api.api_version(), api.kind),
            ]
        });
        let mut flags: Vec<String> = apis
            .collect::<std::collections::BTreeSet<_>>()
            .iter()
            .map(|api| format!("--api-versions={api}"))
            .collect();
        let version = self.source.version().await?;
        flags.extend(
            version
                .as_ref()
                .and_then(|it| it["gitVersion"].as_str())
                .map(|version| format!("--kube-version={version}")),
        );
        let flags: Vec<&str> = flags
            .iter()
            .map(String::as_str)
            .chain([self.template_flag()])
            .collect();
        parse(
            &self
                .program
                .run(self.command, &self.arguments("template", &flags), None)
                .await?,
        )
    }

    async fn against_cluster(&self, relay: &Relay<'_>) -> Result<Vec<Arc<Object>>> {
        let mut flags = vec!["--dry-run=server", "--disable-openapi-validation"];
        // Who owns what is judged later, with all the other faults.
        flags.extend((self.program.version >= [3, 17, 0]).then_some("--take-ownership"));
        let arguments = if self.mode == Mode::Upgrade {
            flags.extend(
                self.command
                    .reuse_flags
                    .iter()
                    .map(String::as_str)
                    .chain(["--output=json"]),
            );
            self.arguments("upgrade", &flags)
        } else {
            // Without this flag Helm 3 gives a template its own built-in capabilities.
            flags.extend(
                (self.program.version[0] == 3)
                    .then_some("--validate")
                    .into_iter()
                    .chain([self.template_flag()]),
            );
            self.arguments("template", &flags)
        };
        let printed = relay
            .serve_while(async |kubeconfig| {
                self.program
                    .run(self.command, &arguments, Some(kubeconfig))
                    .await
            })
            .await?;
        if self.mode != Mode::Upgrade {
            return parse(&printed);
        }
        let record = printed
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str::<Record>(line).ok());
        parse(&record.context("Helm printed no release")?.text())
    }
}

fn parse(rendered: &str) -> Result<Vec<Arc<Object>>> {
    // `--dependency-update` reports its progress on standard output, before the first document.
    let start = if rendered.starts_with("---") {
        0
    } else {
        rendered.find("\n---").unwrap_or(rendered.len())
    };
    let mut objects = manifests::parse(&rendered[start..], &"Helm's output".into())?;
    for object in &mut objects {
        Arc::make_mut(object).location = object
            .chart_file
            .clone()
            .map(|file| Location { file, line: 0 });
    }
    Ok(objects)
}

fn lookup(query: &Query) -> Need {
    let group = crate::model::split_api_version(&query.api_version).0;
    let access = Access::new(
        if query.name.is_empty() { "list" } else { "get" },
        group,
        &query.resource,
    )
    .named(&query.name);
    let cause = Arc::new(Cause::new("the chart calls lookup while it renders"));
    Need {
        requirement: Requirement::Allowed(request(access, &query.scope)),
        cause,
        moment: 0,
    }
}
