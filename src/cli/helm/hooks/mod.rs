//! The checks that a chart's own rbac-preflight hooks will run, taken from the render.

mod job;

use std::sync::Arc;

use anyhow::{Context, Result};

use super::planned::Planned;
use crate::cli::args::{Advisory, Cli, Command, Common, InputArgs};
use crate::cli::stop::Stop;
use crate::cli::{load, session, values_from};
use crate::derive::install::{Document, Stage};
use crate::derive::template::Rendering;
use crate::derive::{HookPod, Inputs};
use crate::input::values::Sources;
use crate::library::account_check::{AccountCheck, Hook, Origin};
use crate::model::{Finding, Identity, Object, RBAC_GROUP};
use crate::rbac::binding::rbac_key;
use crate::rbac::given::Rbac;
use job::Job;

/// A chart is not trusted. These flags name no local file, no cluster and no group, or are made harmless below. A
/// hook with any other is not run.
const HEEDED: [&str; 21] = [
    "namespace",
    "as",
    "self",
    "offline",
    "template",
    "values",
    "values-from",
    "set",
    "set-string",
    "set-json",
    "set-literal",
    "target-namespaces",
    "expect",
    "pending",
    "release",
    "release-namespace",
    "release-record",
    "strict",
    "ignore",
    "advisory",
    "generated-files",
];

/// These say how a hook asks and reports, or are Argo CD's. The run's own flags hold in their place.
const PASSED_OVER: [&str; 8] = [
    "output",
    "termination-log",
    "verbose",
    "debug",
    "timeout",
    "retry-for",
    "review-each",
    "argocd-application",
];

/// Why a hook gives no check.
enum Obstacle {
    /// The hook itself will exit 2.
    BadInput(anyhow::Error),
    /// The hook may well run, but not here.
    NotRun(String),
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::BadInput(error)
    }
}

/// The chart's objects without those of its rbac-preflight hooks, which change with any value that they check.
pub fn left_out_of(objects: &[Arc<Object>]) -> Vec<Arc<Object>> {
    let is_inventory = |object: &Object| object.annotation("rbac-preflight/scopes").is_some();
    let others = objects
        .iter()
        .filter(|object| !job::is_ours(object) && !is_inventory(object));
    others.cloned().collect()
}

/// A hook that cannot be run becomes one of `findings`.
pub async fn checks(planned: &Planned<'_>, findings: &mut Vec<Finding>) -> Vec<AccountCheck> {
    let mut checks = Vec::new();
    if planned.options.no_hooks {
        return checks;
    }
    let event = format!("pre-{}", planned.action.name());
    let mut hooks = Stage::Hook.pick(planned.objects);
    hooks.retain(|object| Document::of(object).runs_at(&event));
    for object in &hooks {
        if !object.is("batch", "Job") || !job::is_ours(object) {
            continue;
        }
        let job = match Job::of(object, planned) {
            Ok(job) => job,
            Err(why) => {
                let hook = Hook {
                    name: object.label(),
                    ..Hook::default()
                };
                findings.push(hook.not_run(why));
                continue;
            }
        };
        let advisory = Advisory::among(&job.words).unwrap_or(Advisory::Off);
        let mut hook = Hook {
            name: object.label(),
            is_advisory: advisory != Advisory::Off,
            survives_bad_input: advisory == Advisory::Always,
            ..Hook::default()
        };
        match read(&job, &mut hook, &hooks, planned).await {
            Ok((identity, inputs)) => checks.push(AccountCheck {
                identity,
                inputs,
                origin: Origin::Hook(hook),
            }),
            Err(Obstacle::BadInput(error)) => findings.push(hook.bad_input(&format!("{error:#}"))),
            Err(Obstacle::NotRun(why)) => findings.push(hook.not_run(&why)),
        }
    }
    checks
}

async fn read(
    job: &Job<'_>,
    hook: &mut Hook,
    hooks: &[Arc<Object>],
    planned: &Planned<'_>,
) -> Result<(Identity, Inputs), Obstacle> {
    // clap's own message may quote a value.
    let cli = Cli::read_without_variables(&job.words)
        .ok()
        .context("its arguments are not those of rbac-preflight check; see extraArgs")?;
    let is_unsafe =
        |flag: &&String| !HEEDED.contains(&flag.as_str()) && !PASSED_OVER.contains(&flag.as_str());
    if let Some(flag) = cli.given.keys().find(is_unsafe) {
        return Err(Obstacle::NotRun(format!(
            "a chart may not give --{flag} outside its pod"
        )));
    }
    let (common, Command::Check(args)) = (&cli.common, &cli.command) else {
        return Err(Obstacle::NotRun("its command is not check".into()));
    };
    hook.policy = session::policy(common, false);
    hook.is_offline = common.offline;

    let identity = match &common.user {
        Some(user) => Identity::impersonated(user, &[]),
        None => Identity::of_service_account(&job.account),
    };
    if identity.account().is_none() && !common.offline {
        return Err(Obstacle::NotRun("its --as names no ServiceAccount".into()));
    }

    let mut inputs = inputs(job, common, args)?;
    if !common.offline {
        let mut earlier = planned.groundwork()?;
        earlier.extend(earlier_hooks(job, hooks, planned)?);
        inputs.pending.splice(..0, earlier);
        let rbac = Rbac::new(
            hooks
                .iter()
                .map(|object| (rbac_key(object, planned.namespace), object.clone())),
        );
        inputs.hook_pod = Some(HookPod {
            given: rbac.given_to(&job.account),
            account: job.account.clone(),
        });
    }
    if args.release_record.is_some() {
        planned.retire_rbac(&mut inputs).await;
    }
    if let Some(reference) = &args.values_from {
        match values_from::read(reference, &mut inputs, planned.source, planned.facts).await {
            Ok(()) => {}
            Err(Stop::BadInput(error)) => return Err(Obstacle::BadInput(error)),
            Err(Stop::Unknown(finding)) => return Err(Obstacle::NotRun(finding.message().into())),
        }
    }
    Ok((identity, inputs))
}

/// As `load::inputs`, but every file is a key of the hook's Secret.
fn inputs(job: &Job<'_>, common: &Common, args: &InputArgs) -> Result<Inputs> {
    let namespace = common.namespace.clone().filter(|name| !name.is_empty());
    let mut inputs = Inputs {
        namespace: namespace.unwrap_or_else(|| job.account.scope.as_field().into()),
        target_namespaces: load::target_namespaces(&args.target_namespaces),
        expected: job.objects(&common.expect)?,
        ..Inputs::default()
    };
    if let Some(name) = &args.template {
        let mut files = Sources::default();
        for path in args.values.iter().rev() {
            files = files.over("the hook's values".into(), job.file(path)?);
        }
        let args = InputArgs {
            generated_files: true,
            set_file: Vec::new(),
            ..args.clone()
        };
        inputs.template = Some(Rendering {
            template: job.template(name)?,
            values: load::values(&args, files)?,
            target_namespaces: inputs.target_namespaces.clone(),
        });
    }
    inputs.add_pending(&job.objects(&args.pending)?)?;
    if !inputs.pending.is_empty() {
        inputs.replaced_release.clone_from(&args.release);
        inputs.release_namespace.clone_from(&args.release_namespace);
    }
    Ok(inputs)
}

/// What the chart's other hooks have put in place when this one runs. Helm deletes none before the last has run.
fn earlier_hooks(
    job: &Job<'_>,
    hooks: &[Arc<Object>],
    planned: &Planned<'_>,
) -> Result<Vec<Arc<Object>>> {
    let order = |object: &Object| (Document::of(object).weight(), object.metadata.name.clone());
    let mut earlier = Vec::new();
    for object in hooks {
        let is_namespaced =
            ["ServiceAccount", "Role", "RoleBinding"].contains(&object.kind.as_str());
        let bears_on_rights = is_namespaced
            || object.group() == RBAC_GROUP
            || ["Namespace", "CustomResourceDefinition"].contains(&object.kind.as_str());
        if !bears_on_rights || job::is_ours(object) || order(object) > order(job.object) {
            continue;
        }
        let mut body = object.body();
        body["metadata"]["annotations"].take();
        if is_namespaced {
            body["metadata"]["namespace"] = object.namespace_or(planned.namespace).into();
        }
        let mut lasting = Object::new(&body)?;
        lasting.chart_file.clone_from(&object.chart_file);
        earlier.push(Arc::new(lasting));
    }
    Ok(earlier)
}
