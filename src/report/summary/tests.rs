use std::sync::Arc;

use crate::check::Results;
use crate::model::{Account, Cause, Code, Finding, Identity, Severity, Who};
use crate::policy::Policy;

fn metrics() -> Who {
    Who::User("system:serviceaccount:shop:metrics".into())
}

fn finding(severity: Severity, code: Code, who: Who) -> Finding {
    let cause = Cause {
        who,
        ..Cause::default()
    };
    Finding::new(severity, code, "").because(Arc::new(cause))
}

fn gap(who: Who) -> Finding {
    finding(Severity::Error, Code::MissingPermission, who)
}

/// Of a run that checked 20 permissions of `ci`, and 56 of a Deployment's account.
fn summary(findings: Vec<Finding>) -> String {
    let account = Account {
        workloads: ["Deployment web".into()].into(),
        checked: 56,
    };
    let results = Results {
        identity: Identity::impersonated("ci", &[]),
        findings,
        checked: 20,
        accounts: [(metrics(), account)].into(),
        ..Results::default()
    };
    crate::conclude(results, &Policy::default()).0.summary()
}

#[test]
fn a_workloads_gap_is_its_own() {
    assert_eq!(
        summary(vec![gap(metrics())]),
        "shop/metrics (Deployment web) lacks 1 of 56 permissions"
    );
}

#[test]
fn the_installers_gaps_stand_beside_a_workloads() {
    assert_eq!(
        summary(vec![gap(Who::Own), gap(metrics()), gap(metrics())]),
        "ci lacks 1 of 20 permissions; shop/metrics (Deployment web) lacks 2 of 56 permissions"
    );
}

#[test]
fn a_pass_names_both() {
    assert_eq!(
        summary(Vec::new()),
        "ci has the 20 permissions that it needs; shop/metrics (Deployment web) has the 56 permissions that it needs"
    );
}

#[test]
fn a_gap_that_warns_is_no_optional_feature() {
    assert_eq!(
        summary(vec![finding(
            Severity::Warning,
            Code::MissingPermission,
            metrics()
        )]),
        "ci has the 20 permissions that it needs; shop/metrics (Deployment web) lacks 1 of 56 permissions, 1 of which it may do without"
    );
}

#[test]
fn a_workload_that_was_not_checked_is_not_said_to_have_its_permissions() {
    assert_eq!(
        summary(vec![finding(
            Severity::Warning,
            Code::WorkloadUnchecked,
            metrics()
        )]),
        "ci has the 20 permissions that it needs; 1 workload was not checked"
    );
}

#[test]
fn a_failed_review_leaves_only_its_own_identity_open() {
    assert_eq!(
        summary(vec![finding(
            Severity::Unknown,
            Code::ReviewFailed,
            metrics()
        )]),
        "ci has the 20 permissions that it needs; 1 ServiceAccount could not be fully checked; 1 unknown"
    );
}
