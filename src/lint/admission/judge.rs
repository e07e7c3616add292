//! Holds one written object against its namespace's rules, and weighs what they refuse.

use super::Outcome;
use super::cluster::Mutator;
use super::fault::Fields;
use super::journal::{Before, Event};
use super::manifest::Manifest;
use super::mutators::Request;
use super::pod::Pod;
use super::quantity::NoQuantity;
use super::security::Standard;
use super::timeline::at;
use super::usage::requested_storage;
use crate::model::{Code, Finding, Severity};

const OPENSHIFT: &str =
    "OpenShift fills in the security fields that a pod leaves unset, so those were not checked";

/// One rule's objection.
struct Refusal<'a> {
    code: Code,
    /// Such as `LimitRange small`.
    rule: &'a str,
    clauses: String,
    remedy: &'a str,
}

/// Why an objection weighs less than an error.
type Excuse = (Severity, String);

fn unknown(why: &str, to_ignore: &str) -> Excuse {
    let hint = format!("{why}; --ignore {to_ignore} accepts that");
    (Severity::Unknown, hint)
}

impl Manifest<'_> {
    pub fn judge(&self, outcome: &mut Outcome) -> Result<(), NoQuantity> {
        if let Some(pod) = self.pod_in(&self.body) {
            self.judge_security(pod, outcome);
        }
        let namespace = self.namespace;
        if self.is_custom() || namespace.ranges.is_empty() && namespace.quotas.is_empty() {
            return Ok(());
        }
        if let Some(pod) = self.pod_in(&self.body) {
            self.judge_resources(pod, outcome)?;
        }
        self.judge_claims(outcome)
    }

    pub fn mutator(&self, pod: Pod<'_>) -> Mutator {
        let (namespace, moment) = (self.namespace, self.step.admitted_at());
        let namespace_labels = namespace.labels_at(moment);
        let request = Request {
            namespace_labels: Some(&namespace_labels).filter(|_| !namespace.has_unread_labels),
            labels: &pod.labels(),
        };
        namespace.cluster.mutator(request, moment)
    }

    fn judge_security(&self, pod: Pod<'_>, outcome: &mut Outcome) {
        let labels = self.namespace.labels_at(self.step.admitted_at());
        let Some(standard) = Standard::of(&labels, self.namespace.cluster.server) else {
            return;
        };
        let rule = &format!("Pod Security level {standard}");
        let faults = standard.check(pod);
        if let Some(clauses) = faults.forbidden.clauses("sets") {
            let remedy = "remove or change these fields, or install into a namespace whose level allows them";
            let refusal = Refusal {
                code: Code::PodSecurity,
                rule,
                clauses,
                remedy,
            };
            outcome
                .findings
                .push(self.finding(refusal, self.excuse(Code::PodSecurity)));
        }
        let Some(clauses) = faults.unset.clauses("lacks").filter(|_| !self.is_custom()) else {
            return;
        };
        if self.namespace.is_openshift {
            outcome.notes.insert(OPENSHIFT.into());
            return;
        }
        let code = Code::PodSecurityUnset;
        let refusal = Refusal {
            code,
            rule,
            clauses,
            remedy: "set these fields in the securityContext of the container",
        };
        let excuse = self
            .excuse(code)
            .or_else(|| self.may_be_filled_in(pod, code));
        outcome.findings.push(self.finding(refusal, excuse));
    }

    fn judge_resources(&self, pod: Pod<'_>, outcome: &mut Outcome) -> Result<(), NoQuantity> {
        let (namespace, moment) = (self.namespace, self.step.admitted_at());
        let (written, admitted) = self.resources(pod, moment)?;
        let mut unset = Vec::new();
        for range in at(&namespace.ranges, moment) {
            let rule = format!("LimitRange {}", range.name);
            let faults = range.check_pod(&written, &admitted);
            if let Some(clauses) = faults.forbidden.clauses("has") {
                let remedy = "set requests and limits that the range allows, or have it changed";
                let refusal = Refusal {
                    code: Code::LimitRange,
                    rule: &rule,
                    clauses,
                    remedy,
                };
                outcome
                    .findings
                    .push(self.finding(refusal, self.excuse(Code::LimitRange)));
            }
            unset.push((rule, faults.unset));
        }
        let traits = self.pod_usage(pod, &admitted)?.traits;
        for quota in at(&namespace.quotas, moment).filter(|quota| quota.selects(&traits)) {
            unset.push((
                format!("ResourceQuota {}", quota.name),
                quota.unset_in(&admitted),
            ));
        }
        for (rule, fields) in &unset {
            let Some(clauses) = fields.clauses("lacks") else {
                continue;
            };
            let code = Code::ResourcesUnset;
            let remedy = "set these under resources, or have a LimitRange give them defaults";
            let unread_defaults = || {
                let doubt = "a LimitRange may give them defaults, and those could not be read";
                namespace.has_unread_ranges.then(|| self.doubt(doubt, code))
            };
            let excuse = (self.excuse(code))
                .or_else(unread_defaults)
                .or_else(|| self.may_be_filled_in(pod, code));
            outcome.findings.push(self.finding(
                Refusal {
                    code,
                    rule,
                    clauses,
                    remedy,
                },
                excuse,
            ));
        }
        Ok(())
    }

    fn judge_claims(&self, outcome: &mut Outcome) -> Result<(), NoQuantity> {
        let sizes = |body| -> Result<Vec<_>, NoQuantity> {
            let claims = self.claims(body).into_iter();
            claims
                .map(|(name, claim)| Ok((name, requested_storage(claim)?)))
                .collect()
        };
        let claims = sizes(&self.body)?;
        for range in at(&self.namespace.ranges, self.step.admitted_at()) {
            let mut refused = Fields::default();
            for (name, storage) in &claims {
                range.check_claim(name, *storage, &mut refused);
            }
            let Some(clauses) = refused.clauses("has") else {
                continue;
            };
            let refusal = Refusal {
                code: Code::LimitRange,
                rule: &format!("LimitRange {}", range.name),
                clauses,
                remedy: "request storage that the range allows, or have it changed",
            };
            // The server tests a claim again at each write, even at one that changes nothing.
            let is_tested_again = self.step.is_claim()
                && matches!(self.step.event, Event::Written(Before::Present(_)));
            let excuse = if !self.live.is_null() && !is_tested_again && sizes(&self.live)? == claims
            {
                Some((
                    Severity::Warning,
                    "the live object asks for the same".into(),
                ))
            } else if self.pods_wanted() == 0 {
                Some((Severity::Warning, "it starts no pod now".into()))
            } else if self.step.is_over_the_unseen() {
                Some(self.doubt(
                    "the live object could not be read, and may ask for the same",
                    Code::LimitRange,
                ))
            } else {
                None
            };
            outcome.findings.push(self.finding(refusal, excuse));
        }
        Ok(())
    }

    /// Why the command may well start no such pod.
    fn excuse(&self, code: Code) -> Option<Excuse> {
        let warning = |why: &str| Some((Severity::Warning, why.to_owned()));
        if self.is_custom() {
            warning("its operator decides what the pods get")
        } else if let Some(field) = self.omitted_idling_field() {
            let why = format!(
                "the live workload starts no pod, but will if an earlier manifest set {field}, which this one leaves out"
            );
            Some(self.doubt(&why, code))
        } else if self.keeps_the_live_template() && !self.adds_pods() {
            warning("the template is live and unchanged, so only a new pod is refused")
        } else if self.is_idle() {
            warning("it starts no pod now")
        } else if self.step.is_over_the_unseen() {
            let why = "the live object could not be read, and its template may be the same";
            Some(self.doubt(why, code))
        } else {
            None
        }
    }

    fn may_be_filled_in(&self, pod: Pod<'_>, code: Code) -> Option<Excuse> {
        match self.mutator(pod) {
            Mutator::None => None,
            // The same doubt then covers every workload, so one flag may accept them all.
            Mutator::Unread => {
                let why =
                    "a mutating webhook or policy may fill them in, and those could not be read";
                Some(unknown(why, code.name()))
            }
            Mutator::Matching(name) => Some(self.doubt(&format!("{name} may fill them in"), code)),
        }
    }

    fn doubt(&self, why: &str, code: Code) -> Excuse {
        let target = format!("{}:{}", code.name(), self.step.object.label());
        unknown(why, &target)
    }

    fn finding(&self, refusal: Refusal<'_>, excuse: Option<Excuse>) -> Finding {
        let Refusal {
            code,
            rule,
            clauses,
            remedy,
        } = refusal;
        let message = format!(
            "{rule} in namespace {} refuses {}: {clauses}",
            self.namespace.name,
            self.step.name()
        );
        let (severity, hint) = match excuse {
            Some((severity, why)) => (severity, format!("{remedy}; {why}")),
            None => (Severity::Error, remedy.to_owned()),
        };
        Finding::new(severity, code, message)
            .with_hint(hint)
            .about(&self.step.object)
    }
}
