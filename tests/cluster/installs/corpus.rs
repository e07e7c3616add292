//! Published charts, through their whole life under each installer, from an account with no rights.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::grant::{self, Grant, Permission};
use super::judge_all;
use super::operation::{Action, Installer, Operation, PATIENT, is_crd, path_of};
use super::package::{Package, Source};
use crate::support::objects::{self, RBAC};
use crate::support::{
    Cluster, Identity, Request, corpus, documents, eventually, text, unique, yaml_stream,
};

fn charts() -> Vec<PathBuf> {
    let mut charts: Vec<_> = std::fs::read_dir(corpus("charts"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    assert!(!charts.is_empty(), "the corpus has no charts");
    charts.sort();
    charts
}

fn name(chart: &Path) -> String {
    chart.file_stem().unwrap().to_string_lossy().into_owned()
}

#[test]
#[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
fn every_chart_passes_for_an_admin() {
    let cluster = Cluster::shared();
    for chart in charts() {
        let name = name(&chart);
        for installer in ["", "--installer helm3", "--installer helm4"] {
            let words = format!(
                "check {installer} --release {name} -n {name} --create-namespace --manifests"
            );
            cluster.admin.preflight(&words).arg(&chart).succeeds();
        }
    }
}

#[test]
#[ignore = "needs RBAC_PREFLIGHT_CORPUS"]
fn one_fix_is_enough_and_nothing_in_it_is_spare() {
    let rows = judge_all(&charts(), 2, |chart| name(chart), |chart| row(chart));
    println!("\n| Chart | `helm3` | `helm4` | `kubectl` | `kubectl-ssa` | Repeated: CRD race |");
    println!("|---|---|---|---|---|--:|\n{}", rows.join("\n"));
}

fn row(chart: &Path) -> String {
    // Charts bring APIServices and hundreds of CRD versions, which would slow down or break each other's runs.
    let cluster = Cluster::private().controllers().start();
    let namespace = name(chart);
    cluster.apply(&yaml_stream([&objects::namespace(&namespace)]));
    let admin = cluster.in_namespace(&cluster.admin, &namespace);
    let package = Package::from_render(&std::fs::read_to_string(chart).unwrap());
    let next = package.bumped();
    let mut cells = Vec::new();
    let mut crd_races = 0;
    for &installer in Installer::ALL {
        let mut life = Life {
            cluster: &cluster,
            admin: &admin,
            installer,
            crd_races: 0,
        };
        cells.push(life.live(&package, &next));
        crd_races += life.crd_races;
    }
    format!("| {namespace} | {} | {crd_races} |", cells.join(" | "))
}

struct Life<'a> {
    cluster: &'a Cluster,
    admin: &'a Identity,
    installer: Installer,
    crd_races: usize,
}

impl Life<'_> {
    /// Installs, upgrades and uninstalls, and returns the size of each fix.
    fn live(&mut self, package: &Package, next: &Package) -> String {
        let install = Operation::new(self.installer, Action::Install, package);
        let check = install
            .check(self.admin)
            .env("RBAC_PREFLIGHT_OUTPUT", "json")
            .run();
        let cell = if check.code == 0 {
            self.cycle(package, next)
        } else {
            // No grant helps, so the real installer must fail for an admin too. Its users apply the CRDs apart.
            let report = check.exits(1).report();
            assert!(
                self.installer.helm().is_none() && report.missing().is_empty(),
                "{report}"
            );
            let real = install.run(self.cluster, self.admin, PATIENT).exits(1);
            let causes = ["no matches for kind", "metadata.annotations: Too long"];
            assert!(
                causes.iter().any(|cause| real.stderr.contains(cause)),
                "{real}"
            );
            self.remove(package);
            let crds = package.objects.iter().filter(|object| is_crd(object));
            self.cluster.apply(&yaml_stream(crds));
            format!(
                "{} †",
                self.cycle(&without_crds(package), &without_crds(next))
            )
        };
        self.remove(package);
        cell
    }

    fn cycle(&mut self, package: &Package, next: &Package) -> String {
        let steps: [(_, _, &[&str]); 3] = [
            (Action::Install, package, &["1:deployed"]),
            (Action::Upgrade, next, &["1:superseded", "2:deployed"]),
            (Action::Uninstall, next, &[]),
        ];
        let cluster = self.cluster;
        let accounts = steps.map(|_| {
            cluster.in_namespace(
                &cluster.account("default", &unique("ci")),
                &self.admin.namespace,
            )
        });
        let mut sizes = Vec::new();
        for ((action, package, revisions), account) in steps.into_iter().zip(&accounts) {
            let operation = Operation::new(self.installer, action, package);
            let mut granted = self.fix_once(operation, account);
            sizes.push(granted.len().to_string());
            if action == Action::Upgrade {
                // An object that may not be read may be absent, so a newcomer gets `create` too. The account that
                // installed the chart has no such excuse.
                granted.retain(|permission| permission.verb != "create");
                granted.extend(self.fix_once(operation, &accounts[0]));
            }
            let finished = operation.finish(cluster, account, PATIENT);
            self.crd_races += usize::from(finished.outran_its_crds);
            finished.run.exits(0);
            if self.installer.helm().is_some() {
                assert_eq!(
                    operation.revisions(cluster, &self.admin.namespace),
                    revisions
                );
            }
            self.assert_none_spare(&granted, operation, account);
        }
        sizes.join(" / ")
    }

    fn fix_once(&self, operation: Operation, account: &Identity) -> Grant {
        let fix = operation.fix(account);
        if fix.code != 0 {
            self.cluster.apply(&fix.stdout);
            operation.check(account).succeeds();
        }
        grant::in_fix(&fix.stdout)
    }

    fn assert_none_spare(&self, granted: &Grant, operation: Operation, account: &Identity) {
        let mut requests = self.cluster.requests_by(&account.username);
        requests.retain(|request| !request.is_the_checks());
        assert!(
            requests
                .iter()
                .all(|request| !request.resource.starts_with("selfsubject")),
            "ours are among them"
        );

        let passed_on = self.passed_on(operation);
        let needed = |p: &Permission| is_used(p, operation, &requests) || passed_on.contains(p);
        let spare: Vec<_> = granted
            .iter()
            .filter(|p| !needed(p))
            .map(Permission::to_string)
            .collect();
        assert!(
            spare.is_empty(),
            "spare in the {} {} fix: {spare:#?}",
            self.installer,
            operation.action
        );
    }

    /// What the server's escalation test asks for, which no audit event shows.
    fn passed_on(&self, operation: Operation) -> Grant {
        let mut grant = Grant::new();
        if operation.action == Action::Uninstall {
            return grant;
        }
        let objects = &operation.package.objects;
        for object in objects
            .iter()
            .filter(|object| text(&object["apiVersion"]).starts_with(RBAC))
        {
            let own = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or(&self.admin.namespace);
            let namespace = if text(&object["kind"]).starts_with("Cluster") {
                ""
            } else {
                own
            };
            let bypass = |verb: &str, kind: &Value, name: &str| Permission {
                namespace: namespace.into(),
                group: RBAC.into(),
                resource: format!("{}s", text(kind).to_lowercase()),
                name: name.into(),
                verb: verb.into(),
            };
            grant.extend(grant::in_rules(&object["rules"], namespace));
            if object["aggregationRule"].is_object() {
                grant.extend(
                    ["", text(&object["metadata"]["name"])]
                        .map(|name| bypass("escalate", &object["kind"], name)),
                );
            }
            let role_ref = &object["roleRef"];
            if role_ref.is_object() {
                let is_role = |o: &&Value| {
                    o["kind"] == role_ref["kind"] && o["metadata"]["name"] == role_ref["name"]
                };
                let outside = json!({"apiVersion": object["apiVersion"], "kind": role_ref["kind"], "metadata": role_ref});
                let live = || self.cluster.get(&path_of(self.cluster, &outside, own)?);
                let role = objects
                    .iter()
                    .find(is_role)
                    .cloned()
                    .or_else(live)
                    .unwrap_or_default();
                grant.extend(grant::in_rules(&role["rules"], namespace));
                if !objects.iter().any(|object| is_role(&object))
                    || role["aggregationRule"].is_object()
                {
                    grant.insert(bypass("bind", &role_ref["kind"], text(&role_ref["name"])));
                }
            }
        }
        grant
    }

    /// Removes what an uninstall leaves: hooks, `crds/` and kept objects.
    fn remove(&self, package: &Package) {
        let paths = package
            .objects
            .iter()
            .filter_map(|object| path_of(self.cluster, object, &self.admin.namespace));
        let paths: Vec<_> = paths.collect();
        // The aggregation controller may write back a role that has just been deleted.
        eventually("the chart is gone", || {
            paths.iter().rev().for_each(|path| {
                self.cluster
                    .remove(&format!("{path}?propagationPolicy=Background"))
            });
            self.cluster.await_aggregation();
            self.cluster.await_authorizer();
            paths.iter().all(|path| self.cluster.get(path).is_none())
        });
    }
}

/// Whether the installer sent a request that needs this permission, and as broad as it is.
fn is_used(permission: &Permission, operation: Operation, requests: &[Request]) -> bool {
    let is_release = permission.resource == "secrets" && operation.installer.helm().is_some();
    let mut served = requests
        .iter()
        .filter(|request| permission.serves(request) && request.status != 403);
    served.any(|request| {
        // A POST carries no name, though the log shows one; nor can a release's revision be known without reading it.
        let nameless = request.name.is_empty()
            || request.verb == "create"
            || (is_release && operation.action != Action::Install);
        (nameless || !permission.name.is_empty()) && permission.namespace == request.namespace
    })
}

fn without_crds(package: &Package) -> Package {
    let rest = |source: &Source| {
        let mut objects = documents(&source.yaml);
        objects.retain(|object| !is_crd(object));
        Source::new(&source.path, &objects)
    };
    Package::new(package.sources.iter().map(rest).collect())
}
