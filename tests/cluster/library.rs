//! The library, as an operator uses it.

#[path = "../../examples/operator.rs"]
#[expect(dead_code, reason = "its main function is for running it by hand")]
mod example;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use kube::config::Kubeconfig;
use rbac_preflight::{Error, Inputs, Outcome, Policy, Severity, Source, Template, Verdict, check};
use serde_json::{Value, json};

use crate::support::proxy::{Action, Proxy};
use crate::support::{Cluster, Identity};

const DEPLOYMENTS: &str =
    "[{apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}]";
const OPTIONAL: &str = "needs: [{because: it lists pods, feature: pods, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}]";

/// Runs `work` with kube's own client.
fn with_client<T>(kubeconfig: &Path, work: impl AsyncFnOnce(kube::Client) -> T) -> T {
    let mut config = kube::Config::try_from(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap();
    config.proxy_url = None;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async { work(config.try_into().unwrap()).await })
}

fn start_example(account: &Identity, settings: Value) -> Outcome {
    with_client(&account.kubeconfig, async |client| {
        example::check_permissions(client, &settings).await.unwrap()
    })
}

fn check_template(kubeconfig: &Path, text: &str, policy: Policy) -> Result<Outcome, Error> {
    with_client(kubeconfig, async |client| {
        let inputs = Inputs::new(
            Template::from_source("own", text)?,
            &json!({}),
            client.default_namespace(),
        )?;
        check(&inputs, Source::server(client), &policy).await
    })
}

fn statuses(outcome: &Outcome) -> Vec<String> {
    let conditions = outcome.conditions().into_iter();
    conditions
        .map(|condition| {
            format!(
                "{}={} {}",
                condition.type_, condition.status, condition.reason
            )
        })
        .collect()
}

#[test]
fn the_example_operator_learns_its_gaps_its_features_and_its_conditions() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("widgets");
    let with_ingress = json!({"ingress": {"enabled": true}});

    let outcome = start_example(&account, json!({}));
    assert_eq!(
        (outcome.verdict(), outcome.identity()),
        (Verdict::Fail, Some(account.username.as_str()))
    );
    assert_eq!(outcome.findings().len(), 5, "{outcome}");
    assert_eq!(
        statuses(&outcome),
        ["PermissionsGranted=False MissingPermission"]
    );

    cluster.grant(&account, &account.namespace, DEPLOYMENTS);
    let outcome = start_example(&account, with_ingress.clone());
    assert_eq!(outcome.verdict(), Verdict::Pass);
    assert_eq!(outcome.features(), BTreeMap::from([("ingress", false)]));
    assert_eq!(
        statuses(&outcome),
        [
            "PermissionsGranted=True Granted",
            "FeatureIngress=False MissingPermission"
        ]
    );
    let gap = outcome.findings().next().unwrap();
    assert_eq!(
        (gap.severity, gap.feature.as_deref()),
        (Severity::Warning, Some("ingress"))
    );
    let request = json!({"verb": "create", "group": "networking.k8s.io", "resource": "ingresses", "namespace": account.namespace});
    assert_eq!(
        json!(gap.permission),
        json!({"resourceAttributes": request})
    );

    cluster.grant(
        &account,
        &account.namespace,
        "[{apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}]",
    );
    assert_eq!(
        start_example(&account, with_ingress).features(),
        BTreeMap::from([("ingress", true)])
    );
}

#[test]
fn a_client_that_is_handed_over_is_the_operator_whatever_its_rights() {
    assert_eq!(
        start_example(&Cluster::shared().admin, json!({})).verdict(),
        Verdict::Pass
    );
}

#[test]
fn the_policy_decides_how_a_warning_counts() {
    let account = Cluster::shared().new_account("policy");
    let verdict = |policy| {
        check_template(&account.kubeconfig, OPTIONAL, policy)
            .unwrap()
            .verdict()
    };
    assert_eq!(verdict(Policy::default()), Verdict::Pass);
    assert_eq!(verdict(Policy::default().strict(true)), Verdict::Fail);
    assert_eq!(
        verdict(Policy::default().strict(true).ignore("missing-permission")),
        Verdict::Pass
    );
}

#[test]
fn the_watched_namespaces_reach_the_template() {
    let cluster = Cluster::shared();
    let (account, watched) = (cluster.new_account("watcher"), cluster.namespace("watched"));
    let text = OPTIONAL.replace("feature: pods", "namespaces: {{ target_namespaces }}");
    let outcome = with_client(&account.kubeconfig, async |client| {
        let inputs = Inputs::new(
            Template::from_source("own", &text)?,
            &json!({}),
            &account.namespace,
        )?;
        check(
            &inputs.watching([&watched]),
            Source::server(client),
            &Policy::default(),
        )
        .await
    });
    let messages: Vec<String> = outcome
        .unwrap()
        .findings()
        .map(|finding| finding.message)
        .collect();
    assert_eq!(
        messages,
        [format!(
            "{} cannot list pods in namespace {watched}",
            account.username
        )]
    );
}

#[test]
fn bad_input_is_an_error() {
    let error = |text| {
        check_template(&Cluster::shared().admin.kubeconfig, text, Policy::default()).unwrap_err()
    };
    assert!(matches!(
        error("needs: {{ values.absent.key }}"),
        Error::InvalidInput(_)
    ));
    assert!(matches!(error("needs: []"), Error::NothingToCheck));
}

#[test]
fn a_server_that_hangs_is_unknown_and_no_error() {
    let proxy = Proxy::start(&Cluster::shared().admin.kubeconfig, |_| Action::Hang);
    let outcome = with_client(&proxy.kubeconfig(), async |client| {
        let inputs = Inputs::new(
            Template::from_source("own", OPTIONAL)?,
            &json!({}),
            "default",
        )?;
        let source = Source::server(client).with_timeout(Duration::from_millis(300));
        check(&inputs, source, &Policy::default()).await
    });
    assert_eq!(
        statuses(&outcome.unwrap()),
        ["PermissionsGranted=Unknown ClusterUnreachable"]
    );
}
