//! What a run found.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, Object, Permission, Text, Who};

/// How much a finding weighs, from the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A certain fault.
    Error,
    /// Something could not be verified.
    Unknown,
    /// A fault that may be harmless.
    Warning,
}

impl Severity {
    /// The word that reports use for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
        }
    }
}

/// The answer of a whole check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every need is met. There may be warnings.
    Pass,
    /// There is at least one certain error.
    Fail,
    /// There is no certain error, but something could not be verified.
    Unknown,
}

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The program's own kinds of finding. Templates add theirs by name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

codes! {
    MissingPermission = "missing-permission",
    UnverifiedPermission = "unverified-permission",
    ReviewFailed = "review-failed",
    ReadFailed = "read-failed",
    ClusterUnreachable = "cluster-unreachable",
    TimedOut = "timed-out",
    ApiNotServed = "api-not-served",
    ApiUnavailable = "api-unavailable",
    VersionInGroup = "version-in-group",
    KindNotReady = "kind-not-ready",
    NamespaceMissing = "namespace-missing",
    InvalidObject = "invalid-object",
    RoleRefChanged = "roleref-changed",
    ObjectExists = "object-exists",
    ObjectMissing = "object-missing",
    ReleaseState = "release-state",
    RenderFailed = "render-failed",
    RoleMissing = "role-missing",
    SubjectMismatch = "subject-mismatch",
    AccountMissing = "account-missing",
    BindingGrantsNothing = "binding-grants-nothing",
    RuleMatchesNothing = "rule-matches-nothing",
    RulesOverwritten = "rules-overwritten",
    InstallMode = "install-mode",
    ProjectForbids = "project-forbids",
    IdentityMismatch = "identity-mismatch",
    DuplicateObject = "duplicate-object",
    AuthorizerRace = "authorizer-race",
    UninstallBlocked = "uninstall-blocked",
    RollbackBlocked = "rollback-blocked",
    WorkloadUnchecked = "workload-unchecked",
    HookUnbound = "hook-unbound",
    LeaderElection = "leader-election",
    CrdUnreadable = "crd-unreadable",
    StatusMissing = "status-missing",
    FinalizersMissing = "finalizers-missing",
    TokenNotMounted = "token-not-mounted",
    AccountUnused = "account-unused",
    RuleNeedsClusterRole = "rule-needs-clusterrole",
    RightsRemoved = "rights-removed",
    HookInput = "hook-input",
    HookUnchecked = "hook-unchecked",
    AuditLogIncomplete = "audit-log-incomplete",
    PodSecurity = "pod-security",
    PodSecurityUnset = "pod-security-unset",
    LimitRange = "limit-range",
    ResourcesUnset = "resources-unset",
    QuotaExceeded = "quota-exceeded",
}

#[derive(Clone, Debug)]
pub enum Wording {
    Whole(String),
    /// The words before the finding's permission. Hundreds of thousands of gaps may share them.
    BeforePermission(Arc<str>),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Severity,
    pub code: Text,
    pub wording: Wording,
    pub permission: Option<Permission>,
    pub causes: Vec<Arc<Cause>>,
    /// What is known about this finding in particular; a cause may carry a general hint too.
    pub hint: Option<Text>,
    pub ignored: bool,
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: code.name().into(),
            wording: Wording::Whole(message.into()),
            permission: None,
            causes: Vec::new(),
            hint: None,
            ignored: false,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn unknown(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Unknown, code, message)
    }

    pub fn api_down(group: &str) -> Self {
        Self::unknown(
            Code::ApiUnavailable,
            format!("the API group {group} is registered but does not answer"),
        )
    }

    /// Adds a cause. What only an optional feature needs cannot fail a run.
    pub fn because(mut self, cause: Arc<Cause>) -> Self {
        if cause.feature.is_some() && self.severity == Severity::Error {
            self.severity = Severity::Warning;
        }
        // Most findings have one cause, and there may be tens of thousands of them.
        self.causes.reserve_exact(1);
        self.causes.push(cause);
        self
    }

    pub fn about(self, object: &Object) -> Self {
        self.because(Arc::new(Cause::default().about(object)))
    }

    pub fn with_hint(self, hint: impl Into<Text>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn message(&self) -> Cow<'_, str> {
        match (&self.wording, &self.permission) {
            (Wording::Whole(message), _) => message.into(),
            (Wording::BeforePermission(lead), Some(permission)) => {
                format!("{lead} {permission}").into()
            }
            (Wording::BeforePermission(lead), None) => Cow::Borrowed(lead),
        }
    }

    pub fn add_to_message(&mut self, ending: &str) {
        self.wording = Wording::Whole(format!("{}{ending}", self.message()));
    }

    pub fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }

    pub fn best_hint(&self) -> Option<&Text> {
        self.hint
            .as_ref()
            .or_else(|| self.causes.iter().find_map(|cause| cause.hint.as_ref()))
    }

    /// Whom it is about.
    pub fn who(&self) -> &Who {
        self.causes.first().map_or(&Who::Own, |cause| &cause.who)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_has_an_entry_in_the_manual() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md"))
                .unwrap();
        for code in Code::ALL {
            assert!(
                manual.contains(&format!("### {}\n", code.name())),
                "{} has no entry",
                code.name()
            );
        }
    }
}
