//! kubectl's flags, in one table. Each is modelled, harmless, or refused by name.

use anyhow::{Context, Result, bail};

use crate::cli::pflag::{self, Commands, Spelling, boolean, switch, valued};

#[derive(Clone, Copy)]
pub enum Effect {
    Modelled,
    /// It changes no request that the authorizer could refuse.
    Harmless,
    /// Refused for this reason, unless its value turns it off.
    Refused(&'static str),
}

pub type Flag = pflag::Flag<Effect>;

const ALL: Commands = &["apply", "create", "delete"];
const WRITING: Commands = &["apply", "create"];
const DELETING: Commands = &["apply", "delete"];
const APPLY: Commands = &["apply"];
const CREATE: Commands = &["create"];
const DELETE: Commands = &["delete"];

use Effect::*;

const NEVER_RUN: Effect = Refused("leave it out: the command is never run");
const IMPERSONATION: Effect = Refused("only a user and its groups can be impersonated");
const BASIC_AUTH: Effect = Refused("put the user name and the password in a kubeconfig");

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    valued("filename", ALL, Modelled), valued("kustomize", ALL, Modelled), switch("recursive", ALL, Modelled),
    valued("selector", ALL, Modelled), switch("validate", WRITING, Modelled), switch("save-config", CREATE, Modelled),
    switch("server-side", APPLY, Modelled), switch("force-conflicts", APPLY, Modelled), switch("prune", APPLY, Modelled),
    valued("prune-allowlist", APPLY, Modelled), valued("applyset", APPLY, Modelled),
    switch("all", DELETING, Modelled), switch("force", DELETING, Modelled), switch("wait", DELETING, Modelled),
    switch("cascade", DELETING, Modelled), valued("grace-period", DELETING, Modelled), switch("now", DELETE, Modelled),
    switch("all-namespaces", DELETE, Modelled), valued("field-selector", DELETE, Modelled),
    switch("ignore-not-found", DELETE, Modelled),

    valued("namespace", ALL, Modelled), valued("kubeconfig", ALL, Modelled), valued("context", ALL, Modelled),
    valued("cluster", ALL, Modelled), valued("user", ALL, Modelled), valued("as", ALL, Modelled),
    valued("as-group", ALL, Modelled), valued("server", ALL, Modelled), valued("token", ALL, Modelled),
    valued("certificate-authority", ALL, Modelled), valued("client-certificate", ALL, Modelled),
    valued("client-key", ALL, Modelled), valued("tls-server-name", ALL, Modelled),
    switch("insecure-skip-tls-verify", ALL, Modelled), valued("kuberc", ALL, Modelled),

    valued("output", ALL, Harmless), valued("template", WRITING, Harmless), valued("field-manager", WRITING, Harmless),
    switch("allow-missing-template-keys", WRITING, Harmless), switch("show-managed-fields", WRITING, Harmless),
    switch("openapi-patch", APPLY, Harmless), switch("overwrite", APPLY, Modelled), valued("timeout", DELETING, Harmless),
    switch("windows-line-endings", CREATE, Harmless), switch("interactive", DELETE, Harmless),
    valued("cache-dir", ALL, Harmless), switch("disable-compression", ALL, Harmless), valued("request-timeout", ALL, Harmless),
    switch("match-server-version", ALL, Harmless), switch("warnings-as-errors", ALL, Harmless),
    valued("profile", ALL, Harmless), valued("profile-output", ALL, Harmless),
    valued("v", ALL, Harmless), valued("vmodule", ALL, Harmless), valued("log-flush-frequency", ALL, Harmless),

    switch("dry-run", ALL, NEVER_RUN), switch("help", ALL, NEVER_RUN),
    valued("as-uid", ALL, IMPERSONATION), valued("as-user-extra", ALL, IMPERSONATION),
    valued("username", ALL, BASIC_AUTH), valued("password", ALL, BASIC_AUTH),
    valued("raw", &["create", "delete"], Refused("give the objects with -f, and no URL")),
    switch("edit", CREATE, Refused("the objects are not known until they are edited")),
    switch("record", WRITING, Refused("it is deprecated, and the annotation that it writes is not modelled")),
    valued("subresource", APPLY, Refused("a write to a subresource is not modelled")),
];

const SHORT: [(char, &str); 11] = [
    ('A', "all-namespaces"),
    ('R', "recursive"),
    ('f', "filename"),
    ('h', "help"),
    ('i', "interactive"),
    ('k', "kustomize"),
    ('l', "selector"),
    ('n', "namespace"),
    ('o', "output"),
    ('s', "server"),
    ('v', "v"),
];

pub fn find(spelling: Spelling<'_>) -> Result<&'static Flag> {
    let name = match spelling {
        Spelling::Long(name) => name,
        Spelling::Short(letter) => match SHORT.iter().find(|(short, _)| *short == letter) {
            Some((_, name)) => name,
            None => bail!("the kubectl flag -{letter} is not known"),
        },
    };
    let hyphenated = name.replace('_', "-");
    let flag = FLAGS.iter().find(|flag| flag.name == hyphenated);
    flag.with_context(|| {
        format!("the kubectl flag --{name} is not known, so what it needs is not known either")
    })
}

/// The flags of one command, in its order. It has no `Debug`, since a value may be a secret.
#[derive(Clone)]
pub struct Flags(pub Vec<(&'static Flag, String)>);

impl Flags {
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        debug_assert!(find(Spelling::Long(name)).is_ok());
        let given = self.0.iter().filter(move |(flag, _)| flag.name == name);
        given.map(|(_, value)| value.as_str())
    }

    /// The last mention decides.
    pub fn last(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    /// To kubectl, an empty text is one that is not given.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.last(name).filter(|value| !value.is_empty())
    }

    pub fn switch(&self, name: &str) -> Result<Option<bool>> {
        let value = self.last(name).map(boolean).transpose();
        value.with_context(|| format!("--{name}"))
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.switch(name)? == Some(true))
    }

    /// Whether the flag has a value that asks for something.
    pub fn is_in_effect(&self, flag: &Flag) -> bool {
        self.text(flag.name).is_some_and(|value| {
            flag.takes_argument || (value != "none" && !matches!(boolean(value), Ok(false)))
        })
    }
}
