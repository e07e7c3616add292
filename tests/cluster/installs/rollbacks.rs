//! `helm rollback`, and what Helm does when a command fails.

use serde_json::json;

use super::operation::Installer::{Helm3, Helm4};
use super::operation::PATIENT;
use super::scenario::Scenario;
use super::scenarios::reader;
use crate::helm::trial::{Trial, service_if, under_both_helms};
use crate::support::objects::*;
use crate::support::{Cluster, Helm, yaml_stream};

/// For the take-away tests.
pub fn scenarios() -> Vec<Scenario> {
    [rollbacks(), failures()].concat()
}

fn rollbacks() -> Vec<Scenario> {
    let (settings, changed) = ([config_map("settings")], [config_map("settings").changed()]);
    let old = [config_map("same"), config_map("changes"), service("old")];
    let new = [
        config_map("same"),
        config_map("changes").changed(),
        service_account("new"),
    ];
    let hooks = [
        job("restore").hook("pre-rollback"),
        service("not-now").hook("pre-upgrade"),
    ];
    let later_hook = [service_account("of-the-last-revision").hook("post-rollback")];
    let narrower = [role("reader", &[rule("get", "", "services")])];
    vec![
        Scenario::rollback("rollback of one change", &[&settings, &changed]).by(&[Helm3]),
        Scenario::rollback("rollback, changed, added and removed", &[&old, &new]),
        Scenario::rollback("rollback hook", &[&hooks, &later_hook]),
        Scenario::rollback("rollback of a Role", &[&[reader()], &narrower]).by(&[Helm3]),
        Scenario::rollback("rollback 1 --history-max", &[&settings, &[], &changed])
            .helm("1 --history-max=3")
            .by(&[Helm4]),
        Scenario::rollback("rollback --wait", &[&settings, &changed])
            .helm("--wait")
            .by(&[Helm4]),
        Scenario::rollback("rollback --force", &[&settings, &changed])
            .helm("--force")
            .by(&[Helm3]),
        Scenario {
            installed_by: Some(Helm3),
            ..Scenario::rollback("rollback to what Helm 3 made", &[&settings, &[]])
        }
        .by(&[Helm4]),
        Scenario::rollback("rollback --server-side=false", &[&settings, &[]])
            .helm("--server-side=false")
            .by(&[Helm4]),
    ]
}

fn failures() -> Vec<Scenario> {
    let last_step = || config_map("last-step").hook("post-install,post-upgrade");
    let farewell = service_account("farewell").hook("pre-delete");
    let first = [config_map("settings"), farewell, last_step()];
    let old = [
        config_map("same"),
        service_account("old"),
        service_account("restore").hook("post-rollback"),
    ];
    let new = [config_map("same"), config_map("new"), last_step()];
    let with_account = [service_account("old"), config_map("settings")];
    vec![
        Scenario::install("failed install, --atomic", &first)
            .helm("--atomic")
            .failing_by(an_invalid_last_step),
        Scenario::upgrade("failed upgrade, --atomic", &old, &new)
            .helm("--atomic")
            .by(&[Helm3])
            .failing_by(an_invalid_last_step),
        Scenario::upgrade("failed upgrade, --rollback-on-failure", &old, &new)
            .helm("--rollback-on-failure")
            .by(&[Helm4])
            .failing_by(an_invalid_last_step),
        Scenario::upgrade("failed upgrade, --cleanup-on-fail", &new[..1], &new)
            .helm("--cleanup-on-fail")
            .by(&[Helm3])
            .failing_by(an_invalid_last_step),
        Scenario::rollback(
            "failed rollback, --cleanup-on-fail",
            &[&with_account, &[config_map("settings").changed()]],
        )
        .helm("--cleanup-on-fail")
        .by(&[Helm3])
        .failing_by(|scenario| scenario.history[1][0]["immutable"] = true.into()),
    ]
}

fn an_invalid_last_step(scenario: &mut Scenario) {
    scenario.templates.last_mut().unwrap()["data"] = json!({"not a key": ""});
}

#[test]
#[ignore = "make test-full runs it"]
fn a_revision_that_is_not_stored_fails_both() {
    under_both_helms(&service_if("false"), |trial| {
        trial.may_do_anything_to("secrets configmaps");
        let both_fail = |words, message| {
            trial.check(words).report(1).mentions(message);
            trial.real(words).exits(1);
        };
        both_fail("rollback demo", "there is no release demo");
        trial.admin_runs("install demo .");
        both_fail("rollback demo", "no revision just before revision 1");
        both_fail("rollback demo 7", "no revision 7");
        trial.both_pass("rollback demo 1");
    });
}

#[test]
#[ignore = "make test-full runs it"]
fn only_helm_3_stops_at_an_object_that_an_upgrade_kept() {
    let cluster = Cluster::shared();
    let kept = [config_map("a").kept()];
    let rollback = Scenario::rollback("kept", &[&kept, &[]]);
    for (installer, code) in [(Helm3, 1), (Helm4, 0)] {
        let stage = rollback.stage(cluster, installer);
        let admin = cluster.in_namespace(&cluster.admin, &stage.name);
        stage.operation().check(&admin).report(code);
        stage.operation().run(cluster, &admin, PATIENT).exits(code);
    }

    let upgrade = Scenario::upgrade("kept", &kept, &[config_map("b")]).helm("--atomic");
    let stage = upgrade.stage(cluster, Helm3);
    let admin = cluster.in_namespace(&cluster.admin, &stage.name);
    let report = stage.operation().check(&admin).report(0);
    report.finding("rollback-blocked");
}

#[test]
#[ignore = "make test-full runs it"]
fn beside_an_upgrade_the_rollback_is_the_one_that_undoes_it() {
    let cluster = Cluster::shared();
    let upgrade = Scenario::upgrade("undone", &[service("old")], &[config_map("new")]);
    let stage = upgrade.stage(cluster, Helm3);
    let rules = json!([
        rule("*", "", "secrets"),
        rule("get create", "", "configmaps"),
        rule("get delete", "", "services")
    ]);
    cluster.grant(&stage.account, &stage.name, &rules.to_string());
    let check = || stage.operation().check(&stage.account);
    check().report(0);
    let missing = check().words("--action rollback").report(1).missing();
    let undoing = ["create services", "delete configmaps new"];
    assert_eq!(
        missing,
        undoing.map(|one| format!("{one} in {}", stage.name))
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn the_rollback_after_an_upgrade_prunes_the_history_that_the_upgrade_filled() {
    let trial = Trial::new(Helm::V3, &service_if("false"));
    for _ in 0..9 {
        trial.admin_runs("upgrade --install demo .");
    }
    let rules = json!([
        rule("get list create update", "", "secrets"),
        rule("get patch", "", "configmaps")
    ]);
    Cluster::shared().grant(&trial.account, &trial.account.namespace, &rules.to_string());
    let check = |actions| {
        let check = "check --installer helm3 --release demo --manifests - --action";
        let manifests = yaml_stream([&config_map("a")]);
        trial.account.preflight(check).arg(actions).stdin(manifests)
    };
    check("upgrade").report(0);
    let missing = check("upgrade,rollback").report(1).missing();
    let oldest = "secrets sh.helm.release.v1.demo.v1";
    let namespace = &trial.account.namespace;
    assert_eq!(missing, [format!("delete {oldest} in {namespace}")]);
    trial.real("upgrade demo .").succeeds();
    trial.both_lack("secrets", "rollback demo");
}

#[test]
#[ignore = "make test-full runs it"]
fn the_uninstall_after_an_upgrade_deletes_what_that_has_added() {
    let cluster = Cluster::shared();
    let upgrade = Scenario::upgrade("added", &[service("old")], &[config_map("new")]);
    let stage = upgrade.stage(cluster, Helm3);
    let first_record = "sh.helm.release.v1.demo.v1";
    let rules = json!([
        rule("get list create update", "", "secrets"),
        named(rule("delete", "", "secrets"), first_record),
        rule("get create", "", "configmaps"),
        rule("get delete", "", "services")
    ]);
    cluster.grant(&stage.account, &stage.name, &rules.to_string());
    let check = || stage.operation().check(&stage.account);
    check().report(0);
    let foreseen = check().words("--action uninstall").report(1).missing();
    let added = [
        "delete configmaps new",
        "delete secrets sh.helm.release.v1.demo.v2",
    ];
    assert_eq!(
        foreseen,
        added.map(|one| format!("{one} in {}", stage.name))
    );
}

#[test]
#[ignore = "make test-full runs it"]
fn the_uninstall_after_a_rollback_deletes_what_that_has_restored() {
    let trial = Trial::new(Helm::V3, &service_if(".Values.exposed"));
    trial.admin_runs("install demo . --set exposed=true");
    trial.admin_runs("upgrade demo . --set exposed=false");
    trial.may_do_anything_to("secrets configmaps");
    let namespace = &trial.account.namespace;
    let rules = json!([rule("get create", "", "services")]);
    Cluster::shared().grant(&trial.account, namespace, &rules.to_string());
    let check = "check --installer helm3 --release demo --action rollback,uninstall";
    let missing = trial.account.preflight(check).report(1).missing();
    assert_eq!(missing, [format!("delete services a in {namespace}")]);
    trial.real("rollback demo").succeeds();
    assert_ne!(trial.real("uninstall demo").run().code, 0);
}

#[test]
fn the_note_on_a_later_upgrade_names_a_flag_of_the_helm_command() {
    let trial = Trial::new(Helm::V3, &service_if("false"));
    let install = || trial.check("install demo .");
    trial.fix_once("install demo .");
    install()
        .exits(0)
        .says("a later upgrade or uninstall would be refused")
        .says("-o rbac");
    let grant = install().env("RBAC_PREFLIGHT_OUTPUT", "rbac").exits(0);
    Cluster::shared().apply(&grant.stdout);
    install().exits(0).never_says("would be refused");
}
