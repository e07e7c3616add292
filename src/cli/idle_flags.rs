//! Notes on the flags that have no effect. Someone who gives one believes that it was heeded.

use std::collections::BTreeMap;
use std::env;

use clap::CommandFactory;

use super::args::{Cli, Command, InputArgs, Origin};
use super::{helm, kubectl};
use crate::derive::Inputs;
use crate::derive::install::{Action, Install};
use crate::model::{Object, Text};
use crate::report::Format;
use crate::source::Overrides;

/// The flags that say how manifests are applied.
const INSTALL_FLAGS: [&str; 5] = [
    "installer",
    "action",
    "create-namespace",
    "wait",
    "no-hooks",
];

/// Each given flag that is idle, with the first reason found.
struct Idle<'a> {
    cli: &'a Cli,
    reasons: BTreeMap<&'a str, &'static str>,
}

impl<'a> Idle<'a> {
    fn new(cli: &'a Cli) -> Self {
        Self {
            cli,
            reasons: BTreeMap::new(),
        }
    }

    fn mark(&mut self, flags: &[&'a str], reason: &'static str) {
        for flag in flags {
            if self.cli.given.contains_key(*flag) {
                self.reasons.entry(flag).or_insert(reason);
            }
        }
    }

    fn notes(self) -> Vec<String> {
        let note = |(flag, reason): (&str, &str)| match &self.cli.given[flag] {
            Origin::CommandLine => format!("--{flag} has no effect {reason}"),
            Origin::Variable(name) => format!("{name} (--{flag}) has no effect {reason}"),
        };
        self.reasons
            .iter()
            .map(|(flag, reason)| note((flag, reason)))
            .collect()
    }

    /// The flags in whose place an installer's command has its own.
    fn mark_overridden(
        &mut self,
        namespace: Option<&Text>,
        theirs: &Overrides,
        reason: &'static str,
    ) {
        let (common, own) = (&self.cli.common, self.cli.common.overrides());
        let overridden = [
            (
                "namespace",
                namespace.is_some() && namespace != common.namespace.as_ref(),
            ),
            ("kubeconfig", theirs.kubeconfig != own.kubeconfig),
            ("context", theirs.context != own.context),
            ("as", theirs.user != own.user),
            ("as-group", !theirs.groups.starts_with(&own.groups)),
        ];
        for (flag, is_overridden) in overridden {
            if is_overridden {
                self.mark(&[flag], reason);
            }
        }
    }

    /// What holds for every command that asks a cluster.
    fn mark_common(&mut self, may_be_for_an_operator: bool) {
        let common = &self.cli.common;
        if common.offline {
            self.mark(
                &["kubeconfig", "context", "review-each", "retry-for", "self"],
                "with --offline",
            );
        }
        if common.user.is_some() {
            self.mark(&["self"], "beside --as");
        }
        if !may_be_for_an_operator {
            self.mark(&["self"], "without --template or --expect");
        }
        let prints_text_anyway = common
            .output
            .iter()
            .all(|destination| destination.file.is_some());
        if !prints_text_anyway
            && !common
                .output
                .iter()
                .any(|destination| destination.format.is_cut())
        {
            self.mark(&["verbose"], "on this format, which leaves nothing out");
        }
        if !common.prints(Format::Rbac) {
            self.mark(&["grant-name"], "without -o rbac");
            if !common.prints(Format::Fix) {
                self.mark(&["grant-to"], "without -o rbac or -o fix");
            }
        }
        if !common.termination_log.exists() {
            self.mark(&["termination-log"], "since that file does not exist");
        }
    }
}

/// `templates`, `schema` and `completions`. Variables are left out: they are set for a whole job.
pub fn without_a_cluster(cli: &Cli) -> Vec<String> {
    let mut idle = Idle::new(cli);
    for (flag, origin) in &cli.given {
        let is_heeded = flag == "timeout" && matches!(cli.command, Command::Init { .. });
        if matches!(origin, Origin::CommandLine) && !is_heeded {
            idle.mark(&[flag], "on this command");
        }
    }
    idle.notes()
}

/// `check`, `needs` and `render`.
pub fn with_files(cli: &Cli, args: &InputArgs, inputs: &Inputs) -> Vec<String> {
    let mut idle = Idle::new(cli);
    if let Command::Render(_) = cli.command {
        let reason = "on render, which only prints the template";
        idle.mark(
            &[
                "manifests",
                "audit-log",
                "release",
                "expect",
                "self",
                "review-each",
            ],
            reason,
        );
        idle.mark(
            &[
                "output",
                "grant-name",
                "grant-to",
                "strict",
                "ignore",
                "advisory",
                "verbose",
            ],
            reason,
        );
        idle.mark(&INSTALL_FLAGS, reason);
    }
    if let Command::Needs(_) = cli.command {
        idle.mark(
            &["strict", "advisory", "review-each"],
            "on needs, which has no verdict",
        );
    }
    if args.watches.is_some() {
        idle.mark(
            &INSTALL_FLAGS,
            "with --watches, which checks the release's whole life",
        );
    }
    let has_own_needs =
        inputs.template.is_some() || args.watches.is_some() || !inputs.expected.is_empty();
    idle.mark_common(has_own_needs || inputs.recording.is_some() || !args.from.is_empty());

    let is_csv = |object: &Object| object.is("operators.coreos.com", "ClusterServiceVersion");
    let mut objects = inputs
        .installs
        .iter()
        .flat_map(Install::shipped)
        .chain(&inputs.pending);
    if inputs.expected.is_empty() && !objects.any(|object| is_csv(object)) {
        match &inputs.template {
            None => idle.mark(
                &["target-namespaces"],
                "without --template, --expect or a ClusterServiceVersion",
            ),
            Some(rendering) if rendering.ignores_target_namespaces() => idle.mark(
                &["target-namespaces"],
                "with a template that does not use target_namespaces",
            ),
            Some(_) => {}
        }
    }
    if inputs.installs.is_empty() {
        idle.mark(&INSTALL_FLAGS, "without objects from --manifests");
        if inputs.pending.is_empty() {
            idle.mark(
                &["release"],
                "without --manifests, --pending or --action uninstall or rollback",
            );
        }
    }
    if args
        .installer
        .is_some_and(|installer| !installer.keeps_releases())
    {
        let reason = "with this installer; it is Helm's";
        idle.mark(&["wait", "no-hooks"], reason);
        // It names the grant.
        if !cli.common.prints(Format::Rbac) {
            idle.mark(&["release"], reason);
        }
    }
    if !args.action.contains(&Action::Install) {
        idle.mark(&["create-namespace"], "without --action install");
    }
    idle.notes()
}

pub fn with_helm(cli: &Cli, command: &helm::Command) -> Vec<String> {
    let common = &cli.common;
    let mut idle = Idle::new(cli);
    let reason = "since Helm's own flag or variable says otherwise";
    idle.mark_overridden(command.namespace.as_ref(), &command.overrides, reason);
    let has_template = cli.operator.template.is_some();
    if has_template && common.expect.is_empty() {
        idle.mark(
            &["self"],
            "on helm's --template, whose needs are those of --account",
        );
    }
    idle.mark_common(!common.expect.is_empty());

    let mut notes = idle.notes();
    if has_template && command.action.works_from_the_record() {
        notes.push("--template has no effect on an uninstall or a rollback".into());
    }
    if command
        .overrides
        .user
        .as_ref()
        .is_some_and(|user| user.trim().is_empty())
    {
        notes.push("--kube-as-user is empty, so Helm acts as the kubeconfig's own user, and that is who was checked".into());
    }
    notes.extend(variables_beside("helm"));
    notes
}

pub fn with_kubectl(cli: &Cli, command: &kubectl::Command) -> Vec<String> {
    let mut idle = Idle::new(cli);
    let reason = "since kubectl's own flag says otherwise";
    idle.mark_overridden(command.namespace.as_ref(), &command.overrides, reason);
    idle.mark_common(!cli.common.expect.is_empty());
    [idle.notes(), variables_beside("kubectl")].concat()
}

fn variables_beside(installer: &str) -> Vec<String> {
    let is_set = |name: &String| env::var_os(name).is_some_and(|value| !value.is_empty());
    let note =
        |name| format!("{name} has no effect on {installer}, whose command line gives the inputs");
    variables_of_check()
        .into_iter()
        .filter(is_set)
        .map(note)
        .collect()
}

/// Until clap builds the commands, the global flags are not among these.
fn variables_of_check() -> Vec<String> {
    let program = Cli::command();
    let flags = program
        .find_subcommand("check")
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    flags
        .filter_map(clap::Arg::get_env)
        .map(|name| name.to_string_lossy().into_owned())
        .collect()
}
