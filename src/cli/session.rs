//! One run: gather the inputs while connecting, ask until nothing is missing, and report.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{Instant, sleep, timeout_at};

use super::args::{Cli, Command, Common, InputArgs};
use super::helm;
use super::{load, output};
use crate::check::{self, Results};
use crate::derive::{self, Inputs};
use crate::facts::Facts;
use crate::input::yaml;
use crate::model::{Code, Finding, Identity, Plan, Severity, Text, Verdict};
use crate::report::{Report, printable};
use crate::source::{Client, Connection, Failure, Overrides, Source};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

struct Session<'a> {
    common: &'a Common,
    is_listing: bool,
    /// Requests end here, a little before `--timeout`, so that the report is out by then.
    deadline: Instant,
    retry_until: Instant,
}

/// The inputs, and the cluster that they are judged by.
struct Opened {
    inputs: Inputs,
    source: Source,
    facts: Arc<Facts>,
}

pub async fn run(cli: Cli) -> Result<i32> {
    let Cli { command, common } = &cli;
    let timeout = common.timeout.unwrap_or(DEFAULT_TIMEOUT + common.retry_for);
    ensure!(!timeout.is_zero(), "--timeout must be more than 0");
    let session = Session {
        common,
        is_listing: matches!(command, Command::Needs(_)),
        deadline: Instant::now() + timeout - (timeout / 10).min(Duration::from_secs(2)),
        retry_until: Instant::now()
            + common.retry_for.min(
                timeout
                    .mul_f64(0.8)
                    .max(timeout.saturating_sub(Duration::from_secs(10))),
            ),
    };
    let destinations = output::destinations(common, session.is_listing)?;
    let report = match session.execute(command).await {
        Ok(Some(report)) => report,
        Ok(None) => return Ok(0),
        Err(error) => {
            let Failure(cause) = error.downcast()?;
            let identity = common
                .user
                .as_ref()
                .map(|user| Identity::impersonated(user, &common.groups))
                .unwrap_or_default();
            session.report(Results {
                identity,
                findings: vec![Finding::unknown(Code::ClusterUnreachable, cause)],
                ..Results::default()
            })
        }
    };
    if session.is_listing {
        return list(report, &destinations, common);
    }
    output::publish(&report, &destinations, common)?;
    Ok(if common.advisory {
        0
    } else {
        exit_code(report.verdict())
    })
}

fn exit_code(verdict: Verdict) -> i32 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Fail => 1,
        Verdict::Unknown => 3,
    }
}

/// Prints the needs. Other findings go to standard error, and count only if they leave the list incomplete.
fn list(
    mut report: Report,
    destinations: &[super::args::Destination],
    common: &Common,
) -> Result<i32> {
    let others: Vec<Finding> = report
        .results
        .findings
        .extract_if(.., |finding| finding.permission.is_none())
        .collect();
    for finding in &others {
        _ = writeln!(
            std::io::stderr(),
            "{}[{}]: {}",
            finding.severity.name(),
            finding.code,
            printable(&finding.message)
        );
    }
    if !others
        .iter()
        .any(|finding| finding.is(Code::ClusterUnreachable))
    {
        output::publish(&report, destinations, common)?;
    }
    let mut counted = others
        .iter()
        .filter(|finding| !finding.ignored && finding.severity != Severity::Warning);
    let loses_needs = |finding: &Finding| {
        finding.is(Code::VersionInGroup)
            || finding.is(Code::ApiNotServed) && finding.causes.iter().any(|it| it.object.is_some())
    };
    Ok(exit_code(match () {
        () if counted.clone().any(loses_needs) => Verdict::Fail,
        () if counted.any(|finding| finding.severity == Severity::Unknown) => Verdict::Unknown,
        () => Verdict::Pass,
    }))
}

impl Session<'_> {
    fn report(&self, mut results: Results) -> Report {
        output::apply_ignores(&mut results.findings, &self.common.ignore);
        Report {
            results,
            strict: self.common.strict,
            is_listing: self.is_listing,
            verbose: self.common.verbose,
        }
    }

    async fn execute(&self, command: &Command) -> Result<Option<Report>> {
        let late = |_| {
            Failure::new(
                "the run did not get its input, its credentials or Helm's output before the timeout",
            )
        };
        let opened = match command {
            Command::Check(args) | Command::Needs(args) | Command::Render(args) => {
                timeout_at(self.deadline + RETRY_PAUSE / 10, self.open(args)).await
            }
            Command::Helm { arguments } => {
                timeout_at(self.deadline + RETRY_PAUSE / 10, self.open_helm(arguments)).await
            }
            _ => unreachable!("no other command needs a session"),
        };
        let Opened {
            inputs,
            source,
            mut facts,
        } = opened.map_err(late)??;
        if let Command::Render(_) = command {
            let rendering = inputs
                .template
                .as_ref()
                .context("render needs --template")?;
            let rendered = source
                .settle(&facts, || rendering.render(&inputs, &facts))
                .await?;
            write!(std::io::stdout(), "{}", yaml::write(&rendered)?)?;
            return Ok(None);
        }
        loop {
            let report = self.report(self.solve(&inputs, &source, &facts).await?);
            if self.is_listing || report.verdict() == Verdict::Pass || !self.pause_to_retry().await
            {
                // Freeing hundreds of thousands of facts one by one would only delay the exit.
                std::mem::forget((inputs, facts));
                return Ok(Some(report));
            }
            facts = self.open_facts(&source, &inputs.namespace).await?;
        }
    }

    async fn pause_to_retry(&self) -> bool {
        let is_time_left = Instant::now() < self.retry_until;
        if is_time_left {
            sleep(RETRY_PAUSE).await;
        }
        is_time_left
    }

    fn overrides(&self) -> Overrides {
        let Common {
            kubeconfig,
            context,
            user,
            groups,
            ..
        } = self.common.clone();
        Overrides {
            kubeconfig,
            context: context.filter(|it| !it.is_empty()),
            user: user.filter(|it| !it.is_empty()),
            groups,
            ..Overrides::default()
        }
    }

    /// The connection's settings, or none offline; and the namespace of the run.
    fn configure(
        &self,
        overrides: &Overrides,
        namespace: Option<&Text>,
    ) -> (Result<Option<Connection>>, Text) {
        let connection = match overrides.user.is_none() && !overrides.groups.is_empty() {
            true => Err(anyhow::anyhow!("a group to impersonate needs a user too")),
            false => (!self.common.offline)
                .then(|| Connection::load(overrides))
                .transpose(),
        };
        let of_context = connection
            .as_ref()
            .ok()
            .and_then(|it| Some(it.as_ref()?.config.default_namespace.trim().into()));
        let namespace = [namespace.cloned(), of_context]
            .into_iter()
            .flatten()
            .find(|name: &Text| !name.is_empty());
        (connection, namespace.unwrap_or_else(|| "default".into()))
    }

    async fn connect(
        &self,
        connection: Result<Option<Connection>>,
        overrides: &Overrides,
        namespace: &Text,
    ) -> Result<(Source, Arc<Facts>)> {
        let source = match connection? {
            Some(connection) => Source::Server {
                client: Arc::new(Client::new(connection, self.deadline).await?),
                review_each: self.common.review_each,
            },
            None => Source::Offline(
                overrides
                    .user
                    .as_ref()
                    .map(|user| Identity::impersonated(user, &overrides.groups))
                    .unwrap_or_default(),
            ),
        };
        let facts = self.open_facts(&source, namespace).await?;
        Ok((source, facts))
    }

    async fn open_facts(&self, source: &Source, namespace: &Text) -> Result<Arc<Facts>> {
        loop {
            match source.open(namespace).await {
                Err(_) if self.pause_to_retry().await => {}
                opened => return Ok(Arc::new(opened?)),
            }
        }
    }

    async fn open(&self, args: &InputArgs) -> Result<Opened> {
        let overrides = self.overrides();
        let (connection, namespace) = self.configure(&overrides, self.common.namespace.as_ref());
        let (own_args, own_namespace, is_listing) =
            (args.clone(), namespace.clone(), self.is_listing);
        let expect = self.common.expect.clone();
        let loading = tokio::task::spawn_blocking(move || {
            load::inputs(&own_args, own_namespace, is_listing, &expect)
        });
        // Bad input ends the run at once; a bad connection waits for the input's verdict.
        let connecting = async { Ok(self.connect(connection, &overrides, &namespace).await) };
        let (mut inputs, connected) = tokio::try_join!(async { loading.await? }, connecting)?;
        let (source, facts) = connected?;
        if let Some(reference) = &args.values_from {
            super::values_from::read(reference, &mut inputs, &source, &facts).await?;
        }
        Ok(Opened {
            inputs,
            source,
            facts,
        })
    }

    async fn open_helm(&self, arguments: &[String]) -> Result<Opened> {
        let command = helm::Command::parse(arguments, self.overrides(), &|name| {
            std::env::var(name).ok()
        })?;
        let (connection, namespace) = self.configure(
            &command.overrides,
            command
                .namespace
                .as_ref()
                .or(self.common.namespace.as_ref()),
        );
        let connecting = async {
            Ok(self
                .connect(connection, &command.overrides, &namespace)
                .await)
        };
        let (program, connected) = tokio::try_join!(helm::Program::find(), connecting)?;
        let (source, facts) = connected?;
        let mut inputs = helm::inputs(command, &program, namespace, &source, &facts).await?;
        inputs.expected = crate::input::manifests::load(&self.common.expect)?;
        Ok(Opened {
            inputs,
            source,
            facts,
        })
    }

    async fn solve(&self, inputs: &Inputs, source: &Source, facts: &Arc<Facts>) -> Result<Results> {
        let mut settled: Option<Plan> = None;
        let step = || -> Result<Option<Results>> {
            let (plan, is_final) = match settled.take() {
                Some(plan) => (plan, true),
                None => (derive::plan(inputs, facts)?, !facts.is_waiting()),
            };
            self.refuse_wrong_identity(inputs, &plan, facts)?;
            // A plan that still waits for reads is judged all the same, so that its reviews travel with them.
            let results = match self.is_listing {
                true => is_final.then(|| check::list(&plan, facts)),
                false => check::check(inputs, &plan, facts),
            };
            if let Some(results) = &results {
                let has_checked = results.checked + plan.other_checks > 0
                    || results
                        .findings
                        .iter()
                        .any(|it| it.severity != Severity::Warning);
                ensure!(
                    has_checked,
                    "the input needs no permission, so there is nothing to check"
                );
            }
            settled = is_final.then_some(plan);
            Ok(results)
        };
        let mut results = source
            .settle(facts, step)
            .await?
            .context("the check did not finish")?;
        if inputs.template.is_some()
            && self
                .common
                .output
                .iter()
                .any(|it| it.format == crate::report::Format::Fix)
        {
            source
                .settle(facts, || results.fix.find_absent_namespaces(facts))
                .await;
        }
        Ok(results)
    }

    /// An admin's kubeconfig would pass every check that is meant for an operator.
    fn refuse_wrong_identity(&self, inputs: &Inputs, plan: &Plan, facts: &Facts) -> Result<()> {
        let is_chosen =
            self.overrides().user.is_some() || facts.offline && !facts.identity.username.is_empty();
        if is_chosen
            || !plan
                .needs()
                .any(|need| need.cause.who == crate::model::Who::Own)
        {
            return Ok(());
        }
        let names_a_subject = !self.is_listing
            || self
                .common
                .output
                .iter()
                .any(|it| it.format == crate::report::Format::Rbac);
        ensure!(
            !(facts.offline && names_a_subject),
            "--offline needs --as, to know whose rights to judge"
        );
        if let Some(template) = inputs
            .template
            .as_ref()
            .map(|rendering| &rendering.template)
            && template.header.operator
            && names_a_subject
            && !self.common.as_self
            && facts.identity.account().is_none()
        {
            let account = template
                .header
                .account
                .clone()
                .unwrap_or_else(|| format!("{}:NAME", inputs.namespace));
            bail!(
                "the template {} is about an operator's account, but this run would answer for {}; add \
                 --as system:serviceaccount:{account} (with your operator's namespace and name), or --self",
                template.name,
                facts.identity.label()
            );
        }
        Ok(())
    }
}
