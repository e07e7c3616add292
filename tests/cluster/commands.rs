//! What a hook Job's kubectl command is said to need, against what real kubectl needs.

use serde_json::{Value, json};

use crate::support::{Cluster, Identity, Run, file, spell, text, unique};

/// What the commands act on. `NAMESPACE` is the row's own, and names its cluster-scoped objects too.
const OBJECTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app: web}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: settings, labels: {app: web}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {serviceAccountName: worker, containers: [{name: main, image: registry.invalid/web}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: registry.invalid/web}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: '@daily'
  jobTemplate:
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.invalid/web}]}}}
";

const NODE: &str = "{apiVersion: v1, kind: Node, metadata: {name: NAMESPACE}}";

#[test]
fn common_commands_need_what_is_derived() {
    agrees("label configmap settings ready=true");
    agrees("delete cm,secret -l app=web");
}

#[test]
#[ignore = "make test-full runs it"]
fn every_known_verb_needs_what_is_derived() {
    for line in [
        "get pods",
        "get po,svc -A -o name",
        "get api-extensions",
        "-n NAMESPACE get Deployment.v1.apps/web cm/settings",
        "get deploy web --subresource=scale",
        "get ns NAMESPACE",
        "get secret absent --ignore-not-found",
        "describe secret settings",
        "create configmap seed --from-literal=a=b",
        "create secret generic seed --from-literal a=b",
        "create ns NAMESPACE-new",
        "create sa another",
        "create service clusterip web --tcp=80",
        "create deployment another --image=registry.invalid/web --replicas=0",
        "create job once --from=cronjob/nightly",
        "create token worker",
        "delete configmap settings",
        "delete cm/settings secret/absent --ignore-not-found",
        "delete secrets --all",
        "annotate --overwrite deployments.apps web a=b c-",
        "label ns NAMESPACE a=b",
        "label pods --all a=b",
        "patch secret settings -p {}",
        "patch deploy web --subresource status --type=merge -p {}",
        "scale deploy/web --replicas=0",
        "scale deploy web --replicas=0 --timeout=120s",
        "wait deploy/web --for=condition=Available --timeout=120s",
        "wait pods -l app=web --for=jsonpath={.kind}=Pod --timeout=120s",
        "wait cm/settings --for=jsonpath={.kind}=ConfigMap --timeout=0",
        "wait cm/settings --for=create",
        "wait cm/absent --for=delete",
        "scale deploy web --current-replicas=0 --replicas=0",
        "rollout status deploy/web --timeout=120s",
        "rollout restart deployment web",
        "rollout pause deploy/web",
        "set image deploy/web main=registry.invalid/other",
        "set env deploy/web A=b",
        "set resources deploy web --limits=cpu=1",
        "set serviceaccount deploy/web worker",
        "cordon NAMESPACE",
        "taint nodes NAMESPACE a:NoSchedule",
        "logs web -c main --tail=1",
        "logs -l app=web",
        "exec -i web -- ls",
    ] {
        agrees(line);
    }
}

/// Why these are warnings: the same command passes without them.
#[test]
#[ignore = "make test-full runs it"]
fn a_command_can_succeed_without_what_is_only_a_warning() {
    for line in [
        "wait deploy/web --for=condition=Available --timeout=120s",
        "wait cm/absent --for=delete",
        "rollout status deploy/web --timeout=120s",
        "delete pods -l app=none",
        "set image deploy/web main=registry.invalid/web",
        "uncordon NAMESPACE",
    ] {
        let row = Row::new(line);
        let (errors, warnings) = row.derived();
        assert!(!warnings.is_empty(), "{line}");
        let account = row.account_with(&errors);
        Cluster::shared().await_authorizer();
        account.kubectl(&row.line).succeeds();
    }
}

/// With all that is derived kubectl succeeds, and without any one error's permission it is refused.
fn agrees(line: &str) {
    let row = Row::new(line);
    let (errors, warnings) = row.derived();
    assert!(!errors.is_empty(), "nothing is derived from {line}");
    let all = [&errors[..], &warnings[..]].concat();
    let with_all = row.account_with(&all);
    let mut with_one_less = Vec::new();
    for (index, lacking) in errors.iter().enumerate() {
        let mut held = all.clone();
        held.remove(index);
        with_one_less.push((spell(lacking), row.account_with(&held)));
    }
    Cluster::shared().await_authorizer();

    for (lacking, account) in with_one_less {
        // An informer that may not list keeps trying until the timeout.
        let run = account.kubectl(&row.line.replace("120s", "10s")).run();
        let is_refused = run.code != 0 && run.stderr.contains("forbidden");
        assert!(is_refused, "expected a refusal without {lacking}: {run}");
    }
    let run = with_all.kubectl(&row.line).run();
    assert!(is_authorized(&run), "{run}");
}

/// There is no kubelet, so `exec` ends just after it is authorized.
fn is_authorized(run: &Run) -> bool {
    run.code == 0 || run.stderr.contains("does not have a host assigned")
}

/// One command line, with a namespace of its own.
struct Row {
    namespace: String,
    line: String,
}

impl Row {
    fn new(line: &str) -> Self {
        let cluster = Cluster::shared();
        let namespace = cluster.namespace("commands");
        cluster.apply_in(&namespace, OBJECTS);
        if line.contains("cordon") || line.contains("nodes") {
            cluster.apply(&NODE.replace("NAMESPACE", &namespace));
        }
        let line = line.replace("NAMESPACE", &namespace);
        Self { namespace, line }
    }

    /// What a hook Job with this command and no rights is said to lack: the errors, and the warnings.
    fn derived(&self) -> (Vec<Value>, Vec<Value>) {
        let command: Vec<_> = ["kubectl"]
            .into_iter()
            .chain(self.line.split(' '))
            .collect();
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "post-install"}},
            "spec": {"template": {"spec": {
                "serviceAccountName": "worker",
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": "registry.invalid/tools", "command": command}],
            }}},
        });
        let manifests = file(job.to_string());
        let check = format!("check --installer helm4 -n {} --manifests", self.namespace);
        let admin = &Cluster::shared().admin;
        let report = admin.preflight(&check).arg(manifests.path()).report(1);
        let with_severity = |severity: &str| {
            let findings = report.findings().iter();
            findings
                .filter(|finding| finding["severity"] == severity && !finding["identity"].is_null())
                .map(|finding| finding["permission"].clone())
                .filter(Value::is_object)
                .collect()
        };
        (with_severity("error"), with_severity("warning"))
    }

    /// A new ServiceAccount that will hold exactly these, once the authorizer has caught up.
    fn account_with(&self, permissions: &[Value]) -> Identity {
        let cluster = Cluster::shared();
        let account = cluster.account(&self.namespace, &unique("holder"));
        for permission in permissions {
            let resource = match text(&permission["subresource"]) {
                "" => text(&permission["resource"]).to_owned(),
                subresource => format!("{}/{subresource}", text(&permission["resource"])),
            };
            let rules = json!([{
                "apiGroups": [text(&permission["group"])],
                "resources": [resource],
                "resourceNames": Vec::from_iter(permission["name"].as_str()),
                "verbs": [permission["verb"]],
            }]);
            cluster.create_grant(&account.username, permission["namespace"].as_str(), &rules);
        }
        account
    }
}
