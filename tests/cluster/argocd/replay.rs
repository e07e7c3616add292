//! Holds the check against the requests of one sync, sent by real kubectl as the account.

use serde_json::{Value, json};

use crate::support::argocd::{ForArgoCd, application, project, status};
use crate::support::objects::{Edit, RBAC};
use crate::support::{
    Cluster, Cmd, Identity, Run, documents, eventually, items, spell, text, yaml_stream,
};

/// It stands for the namespace, which is new in each trial.
pub const HOME: &str = "HOME";
const FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

#[derive(Clone)]
pub enum Step {
    /// kubectl's words, and the object for `-f`.
    Kubectl(&'static str, Value),
    /// An update of the live hook.
    DropFinalizer(Value),
}

fn marked(object: &Value) -> Value {
    let annotations = &object["metadata"]["annotations"];
    let is_hook = annotations["argocd.argoproj.io/hook"].is_string()
        || annotations["helm.sh/hook"].is_string();
    let mut object = object.clone();
    if is_hook {
        object["metadata"]["finalizers"] = json!([FINALIZER]);
    }
    if let Some(prefix) = object["metadata"]["generateName"].as_str() {
        object["metadata"]["name"] = format!("{prefix}0a1b2c3-presync-1700000000").into();
    }
    if object["kind"] == "CustomResourceDefinition" {
        object
    } else {
        object.tracked_by("web")
    }
}

/// One command on the object as Argo CD marks it.
pub fn run(words: &'static str, object: &Value) -> Vec<Step> {
    vec![Step::Kubectl(words, marked(object))]
}

pub fn dry_run(object: &Value) -> Vec<Step> {
    run("apply --dry-run=client", object)
}

pub fn read_namespace() -> Vec<Step> {
    run("get", &crate::support::objects::namespace(HOME))
}

pub fn apply(object: &Value) -> Vec<Step> {
    let mut steps = Vec::new();
    if ["Role", "RoleBinding"].contains(&text(&object["kind"])) {
        steps.extend(read_namespace());
    }
    if text(&object["apiVersion"]).starts_with(RBAC) {
        steps.extend(run("auth reconcile", object));
    }
    [steps, run("apply", object)].concat()
}

pub fn apply_on_the_server(object: &Value) -> Vec<Step> {
    run(
        "apply --server-side --force-conflicts --field-manager=argocd-controller",
        object,
    )
}

/// The dry run of all, and then the client-side apply of each.
pub fn sync(objects: &[Value]) -> Vec<Step> {
    objects
        .iter()
        .flat_map(dry_run)
        .chain(objects.iter().flat_map(apply))
        .collect()
}

pub fn complete(hook: &Value) -> Vec<Step> {
    vec![Step::DropFinalizer(marked(hook))]
}

pub fn delete(object: &Value) -> Vec<Step> {
    run("delete --wait=false", object)
}

#[derive(Clone, Default)]
pub struct Case {
    /// What the admin has done beforehand.
    pub before: Vec<Step>,
    /// What the status lists.
    pub tracked: Vec<Value>,
    pub manifests: Vec<Value>,
    pub options: &'static [&'static str],
    pub compare_options: &'static str,
    pub flags: &'static str,
    pub steps: Vec<Step>,
    /// The whole fix, without its namespace.
    pub needs: &'static [&'static str],
}

/// A case in a namespace of its own.
pub struct Trial<'a> {
    case: &'a Case,
    pub account: Identity,
}

impl Case {
    /// A sync of `new` where one of `old` has been.
    pub fn after(old: &[Value], new: &[Value]) -> Self {
        Self {
            before: old.iter().flat_map(apply).collect(),
            tracked: old.to_vec(),
            manifests: new.to_vec(),
            steps: sync(new),
            ..Self::default()
        }
    }

    pub fn first(manifests: &[Value]) -> Self {
        Self::after(&[], manifests)
    }

    pub fn then(mut self, steps: Vec<Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    pub fn needing(self, needs: &'static [&'static str]) -> Self {
        Self { needs, ..self }
    }

    pub fn stage(&self) -> Trial<'_> {
        let cluster = Cluster::shared();
        let trial = Trial {
            case: self,
            account: cluster.new_account("argocd"),
        };
        let admin = cluster.in_namespace(&cluster.admin, &trial.account.namespace);
        if let Some(refusal) = trial.replay(&self.before, &admin) {
            panic!("{refusal}");
        }
        trial
    }

    /// With exactly the fix, the check passes and the replay goes through. Returns the fix, permission by permission.
    pub fn assert_the_fix_suffices(&self) -> Vec<Value> {
        let trial = self.stage();
        let permissions = trial.fix();
        let mut spelt: Vec<String> = permissions
            .iter()
            .map(|one| spell(one).replace(" in HOME", ""))
            .collect();
        spelt.sort();
        assert_eq!(spelt, self.needs);
        trial.grant(&permissions);
        trial.check("--strict").succeeds();
        if let Some(refusal) = trial.replay_as_the_account() {
            panic!("{refusal}");
        }
        permissions
    }

    /// Without any one of the permissions that `is_taken` picks, the check fails and the server refuses the replay.
    pub fn assert_agreement(&self, is_taken: impl Fn(&str) -> bool) {
        let permissions = self.assert_the_fix_suffices();
        let taken: Vec<&Value> = permissions
            .iter()
            .filter(|one| is_taken(&spell(one)))
            .collect();
        assert!(!taken.is_empty());
        for lacking in taken {
            let trial = self.stage();
            trial.grant(permissions.iter().filter(|one| *one != lacking));
            let name = spell(&trial.at_home(lacking));
            assert_eq!(trial.fix(), std::slice::from_ref(lacking));
            let refusal = trial
                .replay_as_the_account()
                .unwrap_or_else(|| panic!("the replay did without {name}"));
            // A replace that may not read the version sends none.
            let is_refused = ["forbidden", "must be specified for an update"]
                .iter()
                .any(|words| refusal.stderr.contains(words));
            assert!(is_refused, "without {name}: {refusal}");
        }
    }
}

impl Trial<'_> {
    fn at_home(&self, value: &Value) -> Value {
        serde_json::from_str(&value.to_string().replace(HOME, &self.account.namespace)).unwrap()
    }

    /// As the admin, whom `--from` has impersonate the account.
    pub fn check(&self, flags: &str) -> Cmd {
        let (case, cluster, home) = (self.case, Cluster::shared(), &self.account.namespace);
        let policy = json!({"automated": {"prune": true}, "syncOptions": case.options});
        let mut application = application(home, policy)
            .annotated("argocd.argoproj.io/compare-options", case.compare_options);
        application["status"] = self.at_home(&status(home, &case.tracked));
        let from = cluster.file(&format!("{home}.yaml"));
        std::fs::write(
            &from,
            yaml_stream([&application, &project(&self.account.name)]),
        )
        .unwrap();
        let manifests: Vec<Value> = case
            .manifests
            .iter()
            .map(|object| self.at_home(object))
            .collect();
        let words = format!("check --manifests - {} {flags} --from", case.flags);
        cluster
            .admin
            .preflight(&words)
            .arg(from)
            .stdin(yaml_stream(&manifests))
    }

    fn fix(&self) -> Vec<Value> {
        let fix = self.check("-o fix").exits(1).stdout;
        permissions_in(&fix.replace(&self.account.namespace, HOME))
    }

    pub fn grant<'p>(&self, permissions: impl IntoIterator<Item = &'p Value>) {
        let cluster = Cluster::shared();
        for permission in permissions {
            let permission = self.at_home(permission);
            let names: Vec<&str> = permission["name"].as_str().into_iter().collect();
            let rules = json!([{
                "apiGroups": [permission["group"]], "resources": [permission["resource"]],
                "verbs": [permission["verb"]], "resourceNames": names,
            }]);
            cluster.create_grant(
                &self.account.username,
                permission["namespace"].as_str(),
                &rules,
            );
        }
        cluster.await_authorizer();
    }

    pub fn replay_as_the_account(&self) -> Option<Run> {
        self.replay(&self.case.steps, &self.account)
    }

    /// The first command that fails.
    fn replay(&self, steps: &[Step], who: &Identity) -> Option<Run> {
        let cluster = Cluster::shared();
        let kubectl = |who: &Identity, words: &str, object: &Value| {
            // Argo CD writes the namespace into each object, and `auth reconcile` looks nowhere else.
            let is_cluster_scoped = ["ClusterRole", "CustomResourceDefinition", "Namespace"]
                .contains(&text(&object["kind"]));
            let namespace = if is_cluster_scoped {
                ""
            } else {
                &self.account.namespace
            };
            let manifest = object.clone().within(namespace).to_string();
            who.kubectl(words).words("-f -").stdin(manifest).run()
        };
        for step in steps {
            let (words, object) = match step {
                Step::Kubectl(words, object) => (*words, self.at_home(object)),
                Step::DropFinalizer(hook) => {
                    let mut list = kubectl(&cluster.admin, "get -o json", &self.at_home(hook))
                        .exits(0)
                        .json();
                    let mut live = list["items"][0].take();
                    assert_eq!(live["metadata"]["finalizers"].take(), json!([FINALIZER]));
                    // With no version, a controller that writes the status meanwhile causes no conflict.
                    live["metadata"]["resourceVersion"] = Value::Null;
                    ("replace", live)
                }
            };
            let mut outcome = kubectl(who, words, &object);
            // kubectl looks the version up by itself, and Argo CD too tries again on a conflict.
            eventually("there is no conflict", || {
                let conflicts = outcome.stderr.contains("(Conflict)");
                if conflicts {
                    outcome = kubectl(who, words, &object);
                }
                !conflicts
            });
            if outcome.code != 0 {
                return Some(outcome);
            }
            if object["kind"] == "CustomResourceDefinition" && !words.contains("dry-run") {
                cluster.await_served(&object);
            }
        }
        None
    }
}

fn permissions_in(fix: &str) -> Vec<Value> {
    let mut permissions = Vec::new();
    for role in documents(fix) {
        for rule in items(&role["rules"]) {
            let names = if rule["resourceNames"].is_null() {
                &[Value::Null]
            } else {
                items(&rule["resourceNames"])
            };
            for (resource, verb) in items(&rule["resources"]).iter().flat_map(|resource| {
                items(&rule["verbs"])
                    .iter()
                    .map(move |verb| (resource, verb))
            }) {
                permissions.extend(names.iter().map(|name| {
                    json!({"verb": verb, "group": rule["apiGroups"][0], "resource": resource, "name": name, "namespace": role["metadata"]["namespace"]})
                }));
            }
        }
    }
    permissions
}
