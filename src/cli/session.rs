//! One run: gather the inputs while connecting, have them checked, and report.

mod named_files;

use std::ffi::OsString;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::args::{Cli, Command, Common, Destination, InputArgs};
use super::cluster::{Clock, Cluster};
use super::ending::Ending;
use super::stop::Stop;
use super::watchdog;
use super::{exit_code, from, helm, idle_flags, kubectl, load, output, stale_reports, values_from};
use crate::Policy;
use crate::derive::Inputs;
use crate::derive::install::Action;
use crate::derive::template::Template;
use crate::facts::Facts;
use crate::input::{manifests, yaml};
use crate::library::account_check::AccountCheck;
use crate::library::solve;
use crate::model::Identity;
use crate::report::{Format, Report};
use crate::source::Source;

/// What the inputs are gathered from.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Files(&'a InputArgs),
    /// The words after `helm`.
    Helm(&'a [String]),
    /// The words after `kubectl`.
    Kubectl(&'a [String]),
}

/// The inputs, and the cluster that they are judged by.
struct Gathered {
    inputs: Inputs,
    accounts: Vec<AccountCheck>,
    /// What a search for other values starts from.
    original: Option<helm::Original>,
    source: Source,
    facts: Arc<Facts>,
    /// `--as`, or a pod's own account, settles who is checked.
    is_identity_settled: bool,
    /// The flags that have no effect.
    notes: Vec<String>,
}

/// `check`, `needs`, `helm` and `kubectl`.
pub async fn check(cli: &Cli, subject: Subject<'_>, words: &[OsString]) -> Result<i32> {
    let common = &cli.common;
    let is_listing = matches!(cli.command, Command::Needs(_));
    let destinations = output::destinations(common, is_listing)?;
    let mut policy = policy(common, is_listing);
    if common.prints(Format::Sarif) {
        policy.sarif_files = Arc::new(named_files::of(cli, subject)?);
    }
    policy.grants_only_its_actions = lists_some_actions(cli);

    let clock = Clock::start(common)?;
    let ending = Ending {
        common: common.clone(),
        destinations: destinations.clone(),
        words: words.to_vec(),
    };
    watchdog::start(clock, {
        let (ending, policy) = (ending.clone(), policy.clone());
        move |finding| {
            let Ending { common, words, .. } = &ending;
            let results = solve::unjudged(named_identity(common), finding);
            let code = ending.with(crate::conclude(results, &policy));
            code.unwrap_or_else(|error| {
                stale_reports::remove(words);
                super::refuse(&error, common, !is_listing)
            })
        }
    })?;
    let outcome = match gather(cli, subject, clock, &policy).await {
        Ok(Gathered {
            inputs,
            accounts,
            original,
            source,
            facts,
            is_identity_settled,
            notes,
        }) => {
            policy.is_identity_incidental = !is_identity_settled && !common.as_self;
            let inputs = crate::Inputs(inputs);
            let mut source = source.starting_from(facts.clone());
            let mut outcome =
                crate::check_with_accounts(&inputs, &accounts, &mut source, &policy).await?;
            outcome.0.results.notes.extend(notes);
            if let Some(original) = &original
                && wants_alternatives(&outcome.0, &destinations)
            {
                // Each further try of --retry-for has had facts of its own.
                let facts = if common.retry_for.is_zero() {
                    Ok(facts.clone())
                } else {
                    source.open(&inputs.0.namespace).await
                };
                if let Ok(facts) = &facts {
                    let failed = helm::alternatives::Failed {
                        original,
                        inputs: &inputs.0,
                        accounts: &accounts,
                        source: &source,
                        facts,
                        policy: &policy,
                    };
                    helm::alternatives::add_to(&mut outcome.0, &failed, clock.deadline).await;
                }
            }
            // Freeing hundreds of thousands of facts one by one would only delay the exit.
            std::mem::forget((inputs, facts));
            outcome
        }
        Err(Stop::Unknown(finding)) => {
            crate::conclude(solve::unjudged(named_identity(common), *finding), &policy)
        }
        Err(Stop::BadInput(error)) => return Err(error),
    };
    ending.with(outcome)
}

fn wants_alternatives(report: &Report, destinations: &[Destination]) -> bool {
    let shows_them = |destination: &Destination| {
        matches!(
            destination.format,
            Format::Text | Format::Sentences | Format::Json
        )
    };
    report.verdict != crate::Verdict::Pass
        && destinations.iter().any(shows_them)
        && helm::alternatives::may_help(report)
}

pub async fn render(cli: &Cli, args: &InputArgs) -> Result<i32> {
    args.template.as_ref().context("render needs --template")?;
    let (clock, policy) = (Clock::start(&cli.common)?, policy(&cli.common, true));
    watchdog::start_without_a_report(clock)?;
    let problem = match gather(cli, Subject::Files(args), clock, &policy).await {
        Ok(gathered) => match solve::identity_mismatch(&gathered.facts) {
            None => return print_rendered(gathered).await,
            Some(mismatch) => mismatch,
        },
        Err(Stop::Unknown(finding)) => *finding,
        Err(Stop::BadInput(error)) => return Err(error),
    };
    watchdog::claim_the_result();
    output::print_finding(&problem);
    Ok(exit_code(crate::Verdict::Unknown))
}

async fn print_rendered(gathered: Gathered) -> Result<i32> {
    let Gathered {
        inputs,
        source,
        facts,
        notes,
        ..
    } = gathered;
    let rendering = inputs
        .template
        .as_ref()
        .context("render needs --template")?;
    let rendered = facts
        .complete(&source, || rendering.render_in(&inputs.world(&facts)))
        .await?;
    let text = yaml::write(&rendered)?;
    output::print_notes(&notes);
    output::to_stdout(|out| out.write_all(text.as_bytes()))?;
    Ok(0)
}

/// Whether `needs` is asked about some commands, and not about all that make a life.
fn lists_some_actions(cli: &Cli) -> bool {
    let Command::Needs(args) = &cli.command else {
        return false;
    };
    let life = [Action::Install, Action::Upgrade, Action::Uninstall];
    cli.given.contains_key("action") && !life.iter().all(|action| args.action.contains(action))
}

pub fn policy(common: &Common, is_listing: bool) -> Policy {
    let mut policy = Policy::default().strict(common.strict);
    // An empty variable is no pattern.
    for pattern in common.ignore.iter().filter(|pattern| !pattern.is_empty()) {
        policy = policy.ignore(pattern);
    }
    policy.is_listing = is_listing;
    policy.prints_lasting_grant = common.prints(Format::Rbac);
    policy.prints_rbac = policy.prints_lasting_grant || common.prints(Format::Fix);
    policy.grant_name.clone_from(&common.grant_name);
    policy.grant_to.clone_from(&common.grant_to);
    policy
}

fn named_identity(common: &Common) -> Identity {
    match &common.user {
        Some(user) => Identity::impersonated(user, &common.groups),
        None => Identity::default(),
    }
}

async fn gather(
    cli: &Cli,
    subject: Subject<'_>,
    clock: Clock,
    policy: &Policy,
) -> Result<Gathered, Stop> {
    let gathering = async {
        match subject {
            Subject::Files(args) => gather_files(cli, args, clock, policy).await,
            Subject::Helm(arguments) => gather_helm(cli, arguments, clock).await,
            Subject::Kubectl(arguments) => gather_kubectl(cli, arguments, clock, policy).await,
        }
    };
    let late = "the run did not get its input or Helm's output before the timeout";
    tokio::time::timeout_at(clock.last_moment(), gathering)
        .await
        .map_err(|_| Stop::Unknown(Box::new(watchdog::timed_out(late))))?
}

async fn gather_files(
    cli: &Cli,
    args: &InputArgs,
    clock: Clock,
    policy: &Policy,
) -> Result<Gathered, Stop> {
    let (declared, common) = from::read(cli, args).await?;
    let common = &common;
    let cluster = Cluster::configure(
        common,
        &common.overrides(),
        common.namespace.as_ref(),
        clock,
    );
    let is_identity_settled = cluster.is_identity_settled();
    let is_listing = matches!(cli.command, Command::Needs(_));
    let (own_args, namespace, expect) = (
        args.clone(),
        cluster.namespace.clone(),
        common.expect.clone(),
    );
    let (user, as_self) = (common.user.clone(), common.as_self);
    let loading = tokio::task::spawn_blocking(move || {
        let inputs = load::inputs(&own_args, declared, namespace, is_listing, &expect)?;
        super::audit::with_logs(inputs, &own_args.audit_log, user.as_ref(), as_self)
    });
    let guess = |inputs: &Inputs, facts: &Arc<Facts>| {
        // These add to the inputs later.
        if args.values_from.is_none() && args.watches.is_none() {
            solve::note_first_questions(inputs, facts, policy);
        }
    };
    let (mut inputs, source, facts) = cluster
        .connect_while(async { loading.await? }, guess)
        .await?;
    if let Some(reference) = &args.values_from {
        values_from::read(reference, &mut inputs, &source, &facts).await?;
    }
    if let Some(watches) = &args.watches {
        helm::operator::add(watches, &args.values, &mut inputs, &source, &facts).await?;
    }
    let notes = idle_flags::with_files(cli, args, &inputs);
    Ok(Gathered {
        inputs,
        accounts: Vec::new(),
        original: None,
        source,
        facts,
        is_identity_settled,
        notes,
    })
}

async fn gather_helm(cli: &Cli, arguments: &[String], clock: Clock) -> Result<Gathered, Stop> {
    let common = &cli.common;
    let mut command = helm::Command::parse(arguments, common.overrides(), &|name| {
        std::env::var(name).ok()
    })?;
    command.options.driver = load::helm_driver()?;
    let notes = idle_flags::with_helm(cli, &command);
    // Helm takes an empty user for none, and so acts as the caller. A note says so.
    command
        .overrides
        .user
        .take_if(|user| user.trim().is_empty());
    let expected = manifests::load(&common.expect)?;
    let template = cli
        .operator
        .template
        .as_deref()
        .map(Template::load)
        .transpose()?;

    let namespace = command.namespace.as_ref().or(common.namespace.as_ref());
    let cluster = Cluster::configure(common, &command.overrides, namespace, clock);
    let (namespace, is_identity_settled) =
        (cluster.namespace.clone(), cluster.is_identity_settled());
    let program = Rc::new(helm::Program::of_environment());
    let context = helm::Context {
        covers_whole_life: common.prints(Format::Rbac),
        program: program.clone(),
        namespace,
        operator: template.map(|template| (template, cli.operator.clone())),
        expected,
    };
    let suiting = async { command.suit(program.version().await?) };
    let rendering = async {
        let guess = async |facts: &Arc<Facts>| {
            helm::note_first_questions(&command, &context.namespace, facts);
        };
        let (source, facts) = cluster.connect(guess).await?;
        let rendered = helm::inputs(command.clone(), context, &source, &facts).await?;
        Ok::<_, Stop>((rendered, source, facts))
    };
    // A Helm that does not take the command ends the run at once, and explains any other failure.
    let ((), rendered) = tokio::try_join!(biased; suiting, async { Ok(rendering.await) })?;
    let ((helm::Checked { inputs, accounts }, original), source, facts) = rendered?;
    Ok(Gathered {
        inputs,
        accounts,
        original,
        source,
        facts,
        is_identity_settled,
        notes,
    })
}

async fn gather_kubectl(
    cli: &Cli,
    arguments: &[String],
    clock: Clock,
    policy: &Policy,
) -> Result<Gathered, Stop> {
    let common = &cli.common;
    let variable = |name: &str| std::env::var(name).ok();
    let command = kubectl::Command::parse(arguments, common.overrides(), &variable)?;
    let expected = manifests::load(&common.expect)?;

    let namespace = command.namespace.as_ref().or(common.namespace.as_ref());
    let cluster = Cluster::configure(common, &command.overrides, namespace, clock);
    let (namespace, is_identity_settled) =
        (cluster.namespace.clone(), cluster.is_identity_settled());
    let guess = |files: &_, facts: &Arc<Facts>| {
        if let Ok(inputs) = kubectl::inputs(
            &command,
            Clone::clone(files),
            namespace.clone(),
            &facts.catalog,
        ) {
            solve::note_first_questions(&inputs, facts, policy);
        }
    };
    let (files, source, facts) = cluster
        .connect_while(kubectl::read_files(&command), guess)
        .await?;
    let mut inputs = kubectl::inputs(&command, files, namespace, &facts.catalog)?;
    inputs.expected = expected;
    Ok(Gathered {
        inputs,
        accounts: Vec::new(),
        original: None,
        source,
        facts,
        is_identity_settled,
        notes: idle_flags::with_kubectl(cli, &command),
    })
}
