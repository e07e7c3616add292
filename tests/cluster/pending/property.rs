//! Random RBAC, judged before it is applied, gives what the server says once it is.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{need, with_inputs};
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Identity, pick, preflight, unique, yaml_stream};

const VERBS: [&str; 3] = ["get", "update", "delete"];
const RESOURCES: [(&str, &str); 5] = [
    ("", "pods"),
    ("", "pods/status"),
    ("", "nodes"),
    ("apps", "deployments"),
    ("apps", "deployments/status"),
];

#[test]
fn pending_and_offline_agree_with_the_server() {
    agree(0..6);
}

#[test]
#[ignore = "make test-full runs it"]
fn they_agree_on_more_seeds() {
    agree(6..25);
}

fn agree(seeds: Range<u64>) {
    // Bindings to `system:authenticated` would reach other tests' accounts.
    // `--offline` stands for the current Kubernetes.
    let cluster = Cluster::private().current().controllers().start();
    let (mut allowed, mut refused) = (0, 0);
    for seed in seeds.clone() {
        let account = cluster.new_account("pending");
        let namespaces = [account.namespace.clone(), cluster.namespace("second")];
        let mut world = World {
            rng: Rng::with_seed(seed),
            account: &account,
            namespaces: &namespaces,
            label: unique("gather"),
        };
        // Some objects are live and stay; some are live and are replaced; the rest are new.
        let (staying, replaced, replacements, new) = world.objects();
        cluster.apply(&yaml_stream(staying.iter().chain(&replaced)));
        let pending = [replacements, new].concat();
        let everything = [&staying[..], &pending].concat();

        let questions = questions(&namespaces);
        let needs: Vec<_> = questions
            .iter()
            .map(|question| question.need.clone())
            .collect();
        let judge = |command: Cmd, pending: &[Value]| -> BTreeSet<String> {
            let folder = Folder::new();
            let command = command.words(&format!(
                "-o json --as {} -n {}",
                account.username, account.namespace
            ));
            let run = with_inputs(command, &folder, &needs, pending).run();
            let report = run.report();
            let has_errors = report
                .findings()
                .iter()
                .any(|finding| finding["severity"] == "error");
            assert_eq!(run.code, i32::from(has_errors), "seed {seed}: {run}");
            assert!(
                report.permissions("unverified-permission").is_empty(),
                "seed {seed}: {report}"
            );
            report.missing().into_iter().collect()
        };
        let online = judge(cluster.admin.preflight("check"), &pending);
        let offline = judge(preflight("check --offline"), &everything);

        // Deleted first, since a binding's roleRef cannot change in place.
        cluster.delete(&yaml_stream(&replaced));
        cluster.apply(&yaml_stream(&pending));
        let is_refused = |question: &&Question| {
            let (key, attributes) = &question.attributes;
            !cluster.allows(&account.review(key, attributes))
        };
        let truth: BTreeSet<_> = questions
            .iter()
            .filter(is_refused)
            .map(|q| q.spelled.clone())
            .collect();
        for (mode, answer) in [("--pending", online), ("--offline", offline)] {
            let wrong: Vec<_> = answer.symmetric_difference(&truth).collect();
            assert!(
                wrong.is_empty(),
                "seed {seed}: {mode} is wrong about {wrong:#?} given\n{}",
                yaml_stream(&everything)
            );
        }
        refused += truth.len();
        allowed += questions.len() - truth.len();
        cluster.delete(&yaml_stream(&everything));
    }
    println!(
        "seeds {seeds:?}: {allowed} permissions allowed and {refused} refused, all as predicted"
    );
    assert!(
        allowed * 10 > refused && refused * 10 > allowed,
        "the random RBAC is too lopsided to test much"
    );
}

struct Question {
    need: Value,
    attributes: (&'static str, Value),
    /// As in `Report::missing`.
    spelled: String,
}

fn questions(namespaces: &[String; 2]) -> Vec<Question> {
    let mut questions = Vec::new();
    for url in ["/metrics", "/metrics/slis", "/healthz"] {
        questions.push(Question {
            need: need("*", json!({"nonResourceURLs": [url], "verbs": ["get"]})),
            attributes: ("nonResourceAttributes", json!({"verb": "get", "path": url})),
            spelled: format!("get {url}"),
        });
    }
    for (group, path) in RESOURCES {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let places = if resource == "nodes" {
            &[""][..]
        } else {
            &[namespaces[0].as_str(), &namespaces[1]]
        };
        // Each verb is asked one way only, since a report folds a gap into a wider one that contains it.
        for (verb, name, places) in [
            ("get", "", places),
            ("update", "one", places),
            ("delete", "", &[""]),
        ] {
            for namespace in places {
                let rule = rule(verb, group, path);
                let rule = if name.is_empty() {
                    rule
                } else {
                    named(rule, name)
                };
                let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name, "namespace": namespace});
                questions.push(Question {
                    need: need(if namespace.is_empty() { "*" } else { namespace }, rule),
                    spelled: crate::support::spell(&attributes),
                    attributes: ("resourceAttributes", attributes),
                });
            }
        }
    }
    questions
}

struct World<'a> {
    rng: Rng,
    account: &'a Identity,
    namespaces: &'a [String; 2],
    /// The label that aggregated roles gather by, and the stem of cluster-scoped names.
    label: String,
}

impl World<'_> {
    fn objects(&mut self) -> (Vec<Value>, Vec<Value>, Vec<Value>, Vec<Value>) {
        let (mut staying, mut replaced, mut replacements, mut new) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for slot in 0..16 {
            let object = self.object(slot);
            match if slot == 0 { 1 } else { self.rng.u8(..3) } {
                0 => staying.push(object),
                1 => {
                    replaced.push(object);
                    replacements.push(self.object(slot));
                }
                _ => new.push(object),
            }
        }
        (staying, replaced, replacements, new)
    }

    /// The slot decides the kind and name, so that a second draw replaces the first.
    fn object(&mut self, slot: usize) -> Value {
        let name = format!("{}-{slot}", self.label);
        let (inner, outer) = (self.label.clone(), format!("{}-outer", self.label));
        let namespace = &self.namespaces[slot % 2];
        match slot {
            0..=2 => {
                let label = pick(&mut self.rng, &[&inner, &outer, "unrelated"]).to_owned();
                let role = cluster_role(&name, &self.rules(true)).labelled(&label, "yes");
                let joins_view = self.rng.u8(..4) == 0;
                if joins_view {
                    role.labelled("rbac.authorization.k8s.io/aggregate-to-view", "true")
                } else {
                    role
                }
            }
            3 => aggregated_role(&name, &inner).labelled(&outer, "yes"),
            4 => aggregated_role(&name, &outer),
            // The controller leaves old rules in a role that gathers none, so each always has one source.
            5 => cluster_role(&name, &[rule("watch", "", "events")]).labelled(&inner, "yes"),
            6 | 7 => role("local", &self.rules(false)).within(namespace),
            8..=13 => {
                let role = if self.rng.u8(..3) == 0 {
                    role("local", &[])
                } else {
                    self.some_cluster_role()
                };
                role_binding(&name, &role, &self.subject(true)).within(namespace)
            }
            _ => cluster_role_binding(&name, &self.some_cluster_role(), &self.subject(false)),
        }
    }

    fn some_cluster_role(&mut self) -> Value {
        match self.rng.usize(..8) {
            slot @ 0..=4 => cluster_role(&format!("{}-{slot}", self.label), &[]),
            _ => cluster_role(
                pick(
                    &mut self.rng,
                    &["view", "edit", "system:monitoring", "absent"],
                ),
                &[],
            ),
        }
    }

    fn subject(&mut self, in_namespace: bool) -> Value {
        let Identity {
            name,
            namespace,
            username,
            ..
        } = self.account;
        let mut choices = vec![
            account_subject(namespace, name),
            account_subject(&self.namespaces[1], name),
            subject("User", username),
            subject("User", name),
            subject("Group", "system:authenticated"),
            subject("Group", "system:serviceaccounts"),
            subject("Group", &format!("system:serviceaccounts:{namespace}")),
            subject(
                "Group",
                &format!("system:serviceaccounts:{}", self.namespaces[1]),
            ),
        ];
        if in_namespace {
            choices.push(json!({"kind": "ServiceAccount", "name": name}));
        }
        pick(&mut self.rng, &choices)
    }

    fn rules(&mut self, with_urls: bool) -> Vec<Value> {
        (0..self.rng.usize(1..=4))
            .map(|_| self.rule(with_urls))
            .collect()
    }

    fn rule(&mut self, with_urls: bool) -> Value {
        if with_urls && self.rng.u8(..5) == 0 {
            return json!({"nonResourceURLs": [pick(&mut self.rng, &["/metrics", "/metrics/*", "/metr*", "*"])], "verbs": ["get"]});
        }
        let (group, resource) = pick(&mut self.rng, &RESOURCES);
        let verbs = [
            pick(&mut self.rng, &VERBS),
            pick(&mut self.rng, &["get", "update", "*"]),
        ]
        .join(" ");
        let group = pick(&mut self.rng, &[group, group, "*"]);
        let rule = rule(
            &verbs,
            group,
            pick(
                &mut self.rng,
                &[resource, resource, "*", "*/status", "pods/*"],
            ),
        );
        if self.rng.u8(..4) == 0 {
            named(rule, pick(&mut self.rng, &["one", "two", "*"]))
        } else {
            rule
        }
    }
}
