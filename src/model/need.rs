//! What all inputs become: needs, each with its cause.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Access, Finding, Key, Location, Object, Permission, Read, Rule, Scope, Text, Who};
use crate::limits;

/// Shared, because one role may be written in thousands of namespaces.
pub type Accesses = Arc<[Arc<Access>]>;

#[derive(Clone, Debug)]
pub enum Requirement {
    /// The authorizer must allow the request.
    Allowed(Permission),
    /// RBAC alone must hold each of these in the namespace, which is what the escalation test asks.
    Held(Accesses, Scope),
    /// The identity must itself be bound to this role, for this namespace.
    BoundTo(Key, Scope),
    /// Needed, but in a namespace that is not known yet. It is given here cluster-wide.
    InSomeNamespace(Box<Requirement>),
    /// Needed, but for a name that is not known yet. It is given here for all names.
    ForSomeName(Box<Requirement>),
    /// Some part of this must be held, beyond what every account holds. Each `*` in it stands for anything.
    PartOf(Permission),
    /// Rests on something that could not be read; the text says what.
    Unverifiable(Text),
    All(Vec<Requirement>),
    /// One is enough. A report explains the first; a fix grants the one at `grant`.
    Any {
        options: Vec<Requirement>,
        grant: usize,
    },
    /// Exactly one applies, but which depends on state that could not be read.
    Either(Vec<Requirement>),
}

impl Requirement {
    pub const NOTHING: Self = Self::All(Vec::new());

    pub fn all_allowed(permissions: impl IntoIterator<Item = Permission>) -> Self {
        Self::All(permissions.into_iter().map(Self::Allowed).collect())
    }

    /// Calls `visit` for each permission that it names. Of alternatives, the first stands for all.
    pub fn for_each_permission<'a>(&'a self, visit: &mut impl FnMut(&'a Arc<Access>, &'a Scope)) {
        match self {
            Self::Allowed(permission) | Self::PartOf(permission) => {
                visit(&permission.access, &permission.scope)
            }
            Self::Held(accesses, scope) => accesses.iter().for_each(|access| visit(access, scope)),
            Self::InSomeNamespace(inner) | Self::ForSomeName(inner) => {
                inner.for_each_permission(visit)
            }
            Self::All(all) | Self::Either(all) => all
                .iter()
                .for_each(|inner| inner.for_each_permission(visit)),
            Self::Any { options, .. } => options
                .iter()
                .take(1)
                .for_each(|inner| inner.for_each_permission(visit)),
            Self::BoundTo(..) | Self::Unverifiable(_) => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cause {
    /// The value or the installer's habit behind a need. Reports group by it.
    pub reason: Text,
    /// `Kind/name` of the object behind it.
    pub object: Option<Text>,
    pub chart_file: Option<Text>,
    /// Where that object is written.
    pub manifest: Option<Location>,
    /// Where the value behind it was set.
    pub location: Option<Location>,
    pub hint: Option<Text>,
    pub feature: Option<Text>,
    /// Whom to ask as.
    pub who: Who,
    pub stakes: Stakes,
    pub step: Step,
}

/// The part of a command that a need belongs to. A report tells the routine ones together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Step {
    /// Reading, writing or uninstalling the cause's object, which is in this scope.
    OnObject(Scope),
    /// The escalation test of a role or a binding.
    Escalation,
    /// Its reason is worth telling by itself.
    #[default]
    Other,
}

/// What it means for the verdict if a need is not met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stakes {
    /// A gap is an error, and what cannot be verified is unknown.
    #[default]
    Required,
    /// A workload's need that the user has stated. As `Required`, but the RBAC that can be read may answer.
    Expected,
    /// A workload's need that its chart states. A gap is an error; what cannot be seen is only a warning.
    Vital,
    /// As `Vital`, but a gap may be harmless, and is a warning too.
    Wanted,
}

impl Cause {
    pub fn new(reason: impl Into<Text>) -> Self {
        Self {
            reason: reason.into(),
            ..Self::default()
        }
    }

    pub fn about(self, object: &Object) -> Self {
        Self {
            object: Some(object.label()),
            chart_file: object.chart_file.clone(),
            manifest: object.location.clone(),
            ..self
        }
    }

    /// The line that a person would look at.
    pub fn place(&self) -> Option<&Location> {
        self.manifest.as_ref().or(self.location.as_ref())
    }

    /// The reason, and where its value was set.
    pub fn explanation(&self) -> String {
        match &self.location {
            Some(location) if self.reason.is_empty() => location.to_string(),
            Some(location) => format!("{} ({location})", self.reason),
            None => self.reason.to_string(),
        }
    }

    /// The object and its file.
    pub fn subject(&self) -> Option<String> {
        let object = self.object.as_ref()?;
        let file = self
            .chart_file
            .as_ref()
            .map(Text::to_string)
            .or_else(|| Some(self.manifest.as_ref()?.to_string()));
        Some(file.map_or_else(|| object.to_string(), |file| format!("{object} ({file})")))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = [self.explanation()]
            .into_iter()
            .filter(|it| !it.is_empty())
            .chain(self.subject())
            .collect();
        out.write_str(&parts.join(": "))
    }
}

#[derive(Clone)]
pub struct Need {
    pub requirement: Requirement,
    pub cause: Arc<Cause>,
    /// How many of its scenario's changes have happened by then.
    pub moment: usize,
}

/// A write or delete of a role or binding, which may change the identity's own rights.
#[derive(Clone)]
pub struct Change {
    pub key: Key,
    /// The object before the run.
    pub was: Read<Arc<Object>>,
    pub becomes: Option<Arc<Object>>,
}

/// A need that a sign suggests. It becomes its warning if every one of the accounts is refused.
pub struct Inference {
    pub warning: Finding,
    pub needs: Vec<(Who, Requirement)>,
    pub moment: usize,
    /// Whether the warning's message ends with the permissions that were refused.
    pub lists_refusals: bool,
}

/// A workload that a command starts.
#[derive(Clone)]
pub struct Launch {
    pub workload: Arc<Object>,
    pub key: Key,
    /// How many of its scenario's changes have happened when its pods run.
    pub moment: usize,
    /// The event, such as `pre-install`, if it runs as a hook.
    pub hook: Option<Text>,
    pub awaited: Awaited,
}

/// What the installer waits for, and fails without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Nothing,
    Ready,
    Completed,
}

/// An account, other than the run's own identity, whose rights are judged.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// What runs as it, such as `Deployment web`.
    pub workloads: BTreeSet<Text>,
    /// How many different permissions it needs.
    pub checked: usize,
}

/// The needs of one command, in order.
#[derive(Default)]
pub struct Scenario {
    pub needs: Vec<Need>,
    pub changes: Vec<Change>,
    /// How many of the first changes an earlier command has made.
    pub earlier_changes: usize,
    pub inferences: Vec<Inference>,
    pub workloads: Vec<Launch>,
    /// Names a later command that was not asked about. Its gaps become one note.
    pub foresees: Option<&'static str>,
}

/// How a fix deals with a namespace that does not exist yet, and so cannot hold a Role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AbsentNamespace {
    Create,
    /// The input holds the Namespace, and making it first would break the install.
    GrantClusterWide,
}

#[derive(Default)]
pub struct Plan {
    pub scenarios: Vec<Scenario>,
    /// Faults that are plain without any review.
    pub findings: Vec<Finding>,
    pub notes: BTreeSet<String>,
    /// What could not be read, and so was not checked.
    pub skipped: BTreeSet<String>,
    pub features: BTreeSet<Text>,
    pub fix_labels: BTreeMap<String, String>,
    pub absent_namespaces: BTreeMap<Text, AbsentNamespace>,
    /// The requests that are sent only because a namespace is absent. A fix that creates it grants none of them.
    pub namespace_creations: HashMap<Permission, Text>,
    /// The accounts of the workloads, each with the permissions that the input's own RBAC settles.
    pub accounts: BTreeMap<Who, Account>,
    /// The needs of the run's own identity are an operator's, so an admin must not answer for them by accident.
    pub is_for_an_operator: bool,
    /// How many things besides permissions were checked.
    pub other_checks: usize,
    /// Each role's rules taken apart, and the namespaces in which they have been counted.
    pub roles: HashMap<Vec<Rule>, (Accesses, HashSet<Scope>)>,
    permissions: usize,
}

impl Plan {
    /// Counts permissions before they are built, so that a hostile input is refused at once.
    pub fn reserve(&mut self, permissions: usize) -> Result<()> {
        self.permissions = self.permissions.saturating_add(permissions);
        ensure!(
            self.permissions <= limits::PERMISSIONS,
            "the input needs more than the limit of {} permissions",
            limits::PERMISSIONS
        );
        Ok(())
    }

    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.scenarios.iter().flat_map(|scenario| {
            let counts =
                |need: &&Need| scenario.foresees.is_none() || need.cause.stakes != Stakes::Required;
            scenario.needs.iter().filter(counts)
        })
    }
}
