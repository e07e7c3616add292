//! What a caller of the library learns.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReviewSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::model::{self, Severity, Text, Verdict};
use crate::report::{Report, conditions, sentences};
use crate::source::review_spec;

/// What a check found. It displays as short sentences, one to a line, for a log.
pub struct Outcome(pub(crate) Report);

/// One gap, fault or open question.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// How it counts toward the verdict.
    pub severity: Severity,
    /// Its kind, such as `missing-permission`. A template may add codes of its own.
    pub code: String,
    /// One sentence.
    pub message: String,
    /// The values or objects behind it.
    pub because: Vec<String>,
    /// The request that it is about.
    pub permission: Option<SelfSubjectAccessReviewSpec>,
    /// Whom it is about, if not the checked identity.
    pub identity: Option<String>,
    /// The optional feature that it is about.
    pub feature: Option<String>,
    /// What may close it.
    pub hint: Option<String>,
    /// The policy has accepted it.
    pub ignored: bool,
}

impl Outcome {
    /// Whether every need is met.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// The user name that the server gave for the checked identity, if it gave one.
    pub fn identity(&self) -> Option<&str> {
        let username = self.0.results.identity.username.as_str();
        if username.is_empty() {
            None
        } else {
            Some(username)
        }
    }

    /// Each finding once, the worst first.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = Finding> {
        self.0.results.findings.iter().map(Finding::new)
    }

    /// Each optional feature of the template, and whether the identity is known to have all that it takes. It is
    /// empty if the cluster could not be reached.
    pub fn features(&self) -> BTreeMap<&str, bool> {
        let features = self.0.results.features.iter();
        features
            .map(|(name, is_on)| (name.as_str(), *is_on))
            .collect()
    }

    /// What was not checked, and what the template has to say besides.
    pub fn notes(&self) -> &[String] {
        &self.0.results.notes
    }

    /// `PermissionsGranted`, and `Feature<Name>` for each feature, for a custom resource's status.
    ///
    /// Each has the present as its `lastTransitionTime`. Keep the earlier time of one whose status has not changed.
    pub fn conditions(&self) -> Vec<Condition> {
        let now = Time(Timestamp::now());
        let timed = |condition: conditions::Condition| Condition {
            type_: condition.kind,
            status: condition.status.into(),
            reason: condition.reason,
            message: condition.message,
            last_transition_time: now.clone(),
            observed_generation: None,
        };
        conditions::all(&self.0).into_iter().map(timed).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&sentences::all(&self.0).join("\n"))
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let findings: Vec<Finding> = self.findings().collect();
        out.debug_struct("Outcome")
            .field("verdict", &self.verdict())
            .field("findings", &findings)
            .finish_non_exhaustive()
    }
}

impl Finding {
    fn new(finding: &model::Finding) -> Self {
        let feature = finding
            .causes
            .first()
            .and_then(|cause| cause.feature.as_ref());
        Self {
            severity: finding.severity,
            code: finding.code.to_string(),
            message: finding.message().into_owned(),
            because: crate::report::causes(finding),
            permission: finding.permission.as_ref().map(review_spec),
            identity: finding.who().username().map(Text::to_string),
            feature: feature.map(Text::to_string),
            hint: finding.best_hint().map(Text::to_string),
            ignored: finding.ignored,
        }
    }
}
