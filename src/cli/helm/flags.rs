//! Helm's flags and variables, in one table. Each is modelled, handed to the render, harmless, or refused by name.

use std::ops::Range;

use anyhow::{Context, Result, bail};

use crate::cli::pflag::{self, Commands, boolean, switch, valued};
use crate::derive::install::{Options, Wait};
use crate::source::Overrides;

/// Major, minor and patch.
pub type Version = [u32; 3];

#[derive(Clone, Copy)]
pub enum Effect {
    /// It gives values to the chart.
    Values,
    /// It says where the chart is found.
    Fetch,
    PostRender,
    DependencyUpdate,
    /// It changes the render in another way.
    Render,
    /// It says what an upgrade does with the stored values.
    Reuse,
    Namespace,
    InstallIfAbsent,
    Harmless,
    /// Refused for this reason, unless its value turns it off.
    Refused(&'static str),
    Switch(fn(&mut Options, bool)),
    Parse(fn(&mut Options, &str) -> Result<()>),
    Connect(fn(&mut Overrides, &str)),
    Insecure,
}

pub type Flag = pflag::Flag<Effect>;

const ALL: Commands = &["install", "upgrade", "rollback", "uninstall"];
const WRITING: Commands = &["install", "upgrade", "rollback"];
const REVISING: Commands = &["upgrade", "rollback"];
const RENDERING: Commands = &["install", "upgrade"];
const INSTALL: Commands = &["install"];
const UPGRADE: Commands = &["upgrade"];
const UNINSTALL: Commands = &["uninstall"];

use Effect::*;

const UNKNOWN_NAME: Effect = Refused("the release's name must be known; give it as an argument");
const NEVER_RUN: Effect = Refused("leave it out: the command is never run");

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    switch("atomic", RENDERING, Switch(|options, on| options.rollback_on_failure = on)),
    switch("rollback-on-failure", RENDERING, Switch(|options, on| options.rollback_on_failure = on)),
    switch("cleanup-on-fail", REVISING, Switch(|options, on| options.cleanup_on_fail = on)),
    switch("create-namespace", RENDERING, Switch(|options, on| options.create_namespace = on)),
    switch("force", WRITING, Switch(|options, on| options.force_replace = on)),
    switch("force-replace", WRITING, Switch(|options, on| options.force_replace = on)),
    switch("ignore-not-found", UNINSTALL, Switch(|options, on| options.ignore_not_found = on)),
    switch("install", UPGRADE, InstallIfAbsent),
    switch("keep-history", UNINSTALL, Switch(|options, on| options.keep_history = on)),
    switch("no-hooks", ALL, Switch(|options, on| options.no_hooks = on)),
    switch("replace", INSTALL, Switch(|options, on| options.replace = on)),
    switch("skip-crds", RENDERING, Switch(|options, on| options.skip_crds = on)),
    switch("take-ownership", RENDERING, Switch(|options, on| options.take_ownership = on)),
    switch("disable-openapi-validation", RENDERING, Switch(|options, on| options.disable_openapi_validation = on)),
    switch("wait-for-jobs", WRITING, Switch(|options, on| options.wait_for_jobs = on)),
    switch("wait", ALL, Parse(set_wait)),
    switch("server-side", INSTALL, Parse(set_server_side)),
    valued("server-side", REVISING, Parse(set_server_side)),
    valued("history-max", REVISING, Parse(set_history_max)),

    valued("namespace", ALL, Namespace),
    valued("kubeconfig", ALL, Connect(|overrides, value| overrides.kubeconfig = Some(value.into()))),
    valued("kube-context", ALL, Connect(|overrides, value| overrides.context = Some(value.into()))),
    valued("kube-as-user", ALL, Connect(|overrides, value| overrides.user = Some(value.into()))),
    valued("kube-as-group", ALL, Connect(|overrides, value| overrides.groups.push(value.into()))),
    valued("kube-apiserver", ALL, Connect(|overrides, value| overrides.server = Some(value.into()))),
    valued("kube-token", ALL, Connect(|overrides, value| overrides.token = Some(value.into()))),
    valued("kube-ca-file", ALL, Connect(|overrides, value| overrides.ca_file = Some(value.into()))),
    valued("kube-tls-server-name", ALL, Connect(|overrides, value| overrides.tls_server_name = Some(value.into()))),
    switch("kube-insecure-skip-tls-verify", ALL, Insecure),

    valued("values", RENDERING, Values), valued("set", RENDERING, Values), valued("set-string", RENDERING, Values),
    valued("set-file", RENDERING, Values), valued("set-json", RENDERING, Values), valued("set-literal", RENDERING, Values),

    valued("version", RENDERING, Fetch), valued("repo", RENDERING, Fetch), valued("username", RENDERING, Fetch),
    valued("password", RENDERING, Fetch), valued("ca-file", RENDERING, Fetch), valued("cert-file", RENDERING, Fetch),
    valued("key-file", RENDERING, Fetch), valued("keyring", RENDERING, Fetch), valued("registry-config", ALL, Fetch),
    valued("repository-cache", ALL, Fetch), valued("repository-config", ALL, Fetch), valued("content-cache", ALL, Fetch),
    switch("devel", RENDERING, Fetch), switch("insecure-skip-tls-verify", RENDERING, Fetch),
    switch("verify", RENDERING, Fetch), switch("pass-credentials", RENDERING, Fetch), switch("plain-http", RENDERING, Fetch),

    valued("post-renderer", RENDERING, PostRender), valued("post-renderer-args", RENDERING, PostRender),
    switch("dependency-update", RENDERING, DependencyUpdate),
    switch("enable-dns", RENDERING, Render), switch("skip-schema-validation", RENDERING, Render),
    switch("reuse-values", UPGRADE, Reuse), switch("reset-values", UPGRADE, Reuse),
    switch("reset-then-reuse-values", UPGRADE, Reuse),

    valued("burst-limit", ALL, Harmless), valued("qps", ALL, Harmless), valued("color", ALL, Harmless),
    valued("colour", ALL, Harmless), valued("timeout", ALL, Harmless), valued("description", ALL, Harmless),
    valued("cascade", UNINSTALL, Harmless), valued("labels", RENDERING, Harmless), valued("output", RENDERING, Harmless),
    switch("debug", ALL, Harmless), switch("hide-notes", RENDERING, Harmless),
    switch("force-conflicts", WRITING, Harmless),
    switch("render-subchart-notes", RENDERING, Harmless),

    // klog's, which `helm --help` hides.
    valued("v", ALL, Harmless), valued("vmodule", ALL, Harmless), valued("log-backtrace-at", ALL, Harmless),
    valued("log-dir", ALL, Harmless), valued("log-file", ALL, Harmless), valued("log-file-max-size", ALL, Harmless),
    valued("stderrthreshold", ALL, Harmless), valued("alsologtostderrthreshold", ALL, Harmless),
    switch("add-dir-header", ALL, Harmless), switch("alsologtostderr", ALL, Harmless), switch("logtostderr", ALL, Harmless),
    switch("one-output", ALL, Harmless), switch("skip-headers", ALL, Harmless), switch("skip-log-headers", ALL, Harmless),
    switch("legacy-stderr-threshold-behavior", ALL, Harmless),

    switch("dry-run", ALL, NEVER_RUN), switch("hide-secret", RENDERING, NEVER_RUN), switch("help", ALL, NEVER_RUN),
    switch("generate-name", INSTALL, UNKNOWN_NAME), valued("name-template", INSTALL, UNKNOWN_NAME),
    switch("recreate-pods", REVISING, Refused("the pods that it lists and deletes are not modelled")),
];

const SHORT: [(char, &str); 8] = [
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
    ('v', "v"),
];

/// The variables that stand for flags. Helm also sets them for a plugin, in place of the flags.
pub const VARIABLES: [(&str, &str); 10] = [
    ("HELM_NAMESPACE", "namespace"),
    ("HELM_KUBECONTEXT", "kube-context"),
    ("HELM_KUBEASUSER", "kube-as-user"),
    ("HELM_KUBEASGROUPS", "kube-as-group"),
    ("HELM_KUBEAPISERVER", "kube-apiserver"),
    ("HELM_KUBETOKEN", "kube-token"),
    ("HELM_KUBECAFILE", "kube-ca-file"),
    ("HELM_KUBETLS_SERVER_NAME", "kube-tls-server-name"),
    (
        "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
        "kube-insecure-skip-tls-verify",
    ),
    ("HELM_MAX_HISTORY", "history-max"),
];

pub const MODELLED: Range<Version> = [3, 13, 0]..[5, 0, 0];
pub const HELM_4: Version = [4, 0, 0];
pub const TAKE_OWNERSHIP_SINCE: Version = [3, 17, 0];

/// A flag with its value. It has no `Debug`, since the value may be a secret.
#[derive(Clone)]
pub struct Given {
    pub flag: &'static Flag,
    pub value: String,
}

impl Given {
    pub fn argument(&self) -> String {
        format!("--{}={}", self.flag.name, self.value)
    }

    pub fn is_off(&self) -> bool {
        if self.flag.takes_argument {
            return self.value.is_empty();
        }
        matches!(boolean(&self.value), Ok(false))
            || self.flag.name == "dry-run" && self.value == "none"
    }

    /// Whether this Helm takes the flag, with this value, for `command`.
    pub fn is_taken_by(&self, version: Version, command: &str) -> bool {
        match self.flag.name {
            "qps" | "reset-then-reuse-values" => version >= [3, 14, 0],
            "hide-secret" => version >= [3, 15, 0],
            "hide-notes" | "skip-schema-validation" => version >= [3, 16, 0],
            "take-ownership" => version >= TAKE_OWNERSHIP_SINCE,
            "rollback-on-failure" | "force-replace" | "force-conflicts" | "server-side" => {
                version >= HELM_4
            }
            "content-cache" | "color" | "colour" => version >= HELM_4,
            "wait" => version >= HELM_4 || boolean(&self.value).is_ok(),
            "dry-run" => command != "uninstall" || boolean(&self.value).is_ok(),
            "atomic" => command != "install" || !(HELM_4..[4, 1, 3]).contains(&version),
            "description" => command != "rollback" || version >= [4, 3, 0],
            "recreate-pods" => version < HELM_4,
            _ => true,
        }
    }
}

/// `--server-side` takes an argument on an upgrade and none on an install, so the command counts.
pub fn named(name: &str, command: &str) -> Result<&'static Flag> {
    let candidates = FLAGS.iter().filter(|flag| flag.name == name);
    let flag = candidates.max_by_key(|flag| flag.commands.contains(&command));
    flag.with_context(|| {
        format!("the Helm flag --{name} is not known, so what it needs is not known either")
    })
}

pub fn lettered(letter: char, command: &str) -> Result<&'static Flag> {
    let Some((_, name)) = SHORT.iter().find(|(short, _)| *short == letter) else {
        bail!("the Helm flag -{letter} is not known");
    };
    named(name, command)
}

fn set_wait(options: &mut Options, value: &str) -> Result<()> {
    options.wait = match boolean(value) {
        Ok(on) => Wait::parse(&on.to_string())?,
        Err(_) => Wait::parse(value)?,
    };
    Ok(())
}

fn set_history_max(options: &mut Options, value: &str) -> Result<()> {
    options.history_max = Some(usize::try_from(value.parse::<i64>()?).unwrap_or(0));
    Ok(())
}

fn set_server_side(options: &mut Options, value: &str) -> Result<()> {
    options.server_side = match value {
        "auto" => None,
        _ => Some(boolean(value)?),
    };
    Ok(())
}
