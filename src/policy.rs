//! How findings count.

use std::sync::Arc;

use crate::check::Results;
use crate::model::{Code, Finding, Severity, Text};
use crate::rbac::grant::Subject;
use crate::report::Files;

/// How findings count toward the verdict. By default each error fails the check, and no warning does.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    strict: bool,
    ignores: Vec<Ignore>,
    /// List every need, held or not, and judge only whether the list is whole.
    pub(crate) is_listing: bool,
    /// The report will hold RBAC, whose subject and namespaces must be known.
    pub(crate) prints_rbac: bool,
    /// The report will hold the grant that lasts.
    pub(crate) prints_lasting_grant: bool,
    /// That grant is for the commands that were named, and not for a whole life.
    pub(crate) grants_only_its_actions: bool,
    pub(crate) grant_name: Option<Text>,
    /// Whom the RBAC binds in place of the checked identity.
    pub(crate) grant_to: Option<Subject>,
    /// What a SARIF result may point at.
    pub(crate) sarif_files: Arc<Files>,
    /// The identity is just whoever the kubeconfig logs in: neither `--as` nor `--self` chose it, and this is no pod.
    pub(crate) is_identity_incidental: bool,
}

/// `CODE`, or `CODE:OBJECT`.
#[derive(Clone, Debug)]
struct Ignore(String);

impl Policy {
    /// Sets whether warnings fail too, such as a gap in an optional feature.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Accepts one kind of finding: `CODE` for all, or `CODE:Kind/name` for one object. The outcome still lists it.
    #[must_use]
    pub fn ignore(mut self, pattern: impl Into<String>) -> Self {
        self.ignores.push(Ignore(pattern.into()));
        self
    }

    pub(crate) fn is_failed_by(&self, finding: &Finding) -> bool {
        let severity = finding.severity;
        !finding.ignored
            && (severity == Severity::Error || (self.strict && severity == Severity::Warning))
    }

    /// A finding that several objects cause is accepted if each of them is.
    pub(crate) fn accepts(&self, finding: &Finding) -> bool {
        if self
            .ignores
            .iter()
            .any(|ignore| ignore.names_code_of(finding))
        {
            return true;
        }
        let is_named = |object: &str| {
            self.ignores
                .iter()
                .any(|ignore| ignore.names_object(finding, object))
        };
        !finding.causes.is_empty()
            && finding
                .causes
                .iter()
                .all(|cause| cause.object.as_deref().is_some_and(is_named))
    }

    /// Marks the findings that are accepted, and notes each pattern that accepts none.
    pub(crate) fn apply_ignores(&self, results: &mut Results) {
        for finding in &mut results.findings {
            // A hook may have accepted its own.
            finding.ignored |= self.accepts(finding);
        }
        for ignore in &self.ignores {
            if results
                .findings
                .iter()
                .any(|finding| ignore.helps_to_accept(finding))
            {
                continue;
            }
            let note = ignore.note_that_it_is_idle(&results.findings);
            if !results.notes.contains(&note) {
                results.notes.push(note);
            }
        }
    }
}

impl Ignore {
    fn names_code_of(&self, finding: &Finding) -> bool {
        self.0 == finding.code
    }

    /// `object` is `Kind/name`. The pattern may leave the kind out.
    fn names_object(&self, finding: &Finding, object: &str) -> bool {
        let Some(named) = self
            .0
            .strip_prefix(finding.code.as_str())
            .and_then(|rest| rest.strip_prefix(':'))
        else {
            return false;
        };
        let name = object.split_once('/').map_or(object, |(_, name)| name);
        named.eq_ignore_ascii_case(object) || named == name
    }

    fn helps_to_accept(&self, finding: &Finding) -> bool {
        let mut objects = finding
            .causes
            .iter()
            .filter_map(|cause| cause.object.as_deref());
        finding.ignored
            && (self.names_code_of(finding)
                || objects.any(|object| self.names_object(finding, object)))
    }

    /// A template's own codes are known only by the findings that have them.
    fn note_that_it_is_idle(&self, findings: &[Finding]) -> String {
        const LEAST_LIKENESS: f64 = 0.8;
        let pattern = &self.0;
        let code = pattern
            .split_once(':')
            .map_or(pattern.as_str(), |(code, _)| code);
        let mut known: Vec<&str> = Code::ALL.iter().map(|code| code.name()).collect();
        known.extend(findings.iter().map(|finding| finding.code.as_str()));
        if known.contains(&code) {
            return format!("--ignore {pattern} has no effect: it accepts no finding of this run");
        }
        let note = format!(
            "--ignore {pattern} has no effect: the code is unknown, unless a template reports it for other values"
        );
        let likeness = |other: &&str| strsim::normalized_damerau_levenshtein(code, other);
        match known
            .into_iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        {
            Some(nearest) if likeness(&nearest) >= LEAST_LIKENESS => {
                format!("{note}; did you mean {nearest}?")
            }
            _ => note,
        }
    }
}
