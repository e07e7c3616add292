//! Whole kubectl command lines: the same words go to the check and to real kubectl.

use serde_json::{Value, json};

use crate::installs::grant::{self, Grant, Permission};
use crate::installs::judge_all;
use crate::installs::operation::path_of;
use crate::installs::scenario::OWN;
use crate::support::objects::*;
use crate::support::{Cluster, Cmd, Folder, Identity, Run, text, tool, yaml_stream};

struct Line {
    /// It runs beside a kustomization of `files/a.yaml`, which holds `objects`, as standard input does.
    words: &'static str,
    /// What an admin has run before, with `live` as its standard input.
    before: &'static str,
    live: Vec<Value>,
    objects: Vec<Value>,
}

fn line(words: &'static str, live: &[Value], objects: &[Value]) -> Line {
    Line {
        words,
        before: "apply -f -",
        live: live.to_vec(),
        objects: objects.to_vec(),
    }
}

fn web(name: &str) -> Value {
    config_map(name).labelled("app", "web")
}

fn quick() -> Vec<Line> {
    let generated = config_map("").metadata(|metadata| *metadata = json!({"generateName": "run-"}));
    vec![
        line("create -f files/a.yaml", &[], &[generated]),
        line(
            "apply -f - --prune -l app=web --prune-allowlist core/v1/ConfigMap",
            &[web("kept"), web("left"), config_map("other")],
            &[web("kept"), service("unselected")],
        ),
        line("delete cm -l app=web", &[web("a"), config_map("b")], &[]),
    ]
}

fn others() -> Vec<Line> {
    let binding = |role: &str| role_binding("b", &cluster_role(role, &[]), &subject("User", "ann"));
    let reader = role("reader", &[rule("get", "", "pods")]);
    let with_set = "apply -n own-name -f - --prune --applyset set";
    let frozen = |mode: &str| {
        object(
            "v1",
            "ConfigMap",
            "a",
            json!({"immutable": true, "data": {"mode": mode}}),
        )
    };
    let stray = object(&format!("{RBAC}/v1"), "Role", "a", json!({"rule": []}));
    let typed_list = json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [web("a")]});
    let unbound = json!({"kind": "Role", "metadata": {"name": "reader"}});
    vec![
        line("apply -f files", &[], &[web("a")]),
        line("apply -Rf files", &[web("a")], &[web("a").changed()]),
        line("apply -k .", &[], &[web("a")]),
        line(
            "apply --server-side -f -",
            &[web("a")],
            &[web("a").changed(), web("b")],
        ),
        line(
            "apply --force -f -",
            &[frozen("a"), web("b")],
            &[frozen("b"), web("b").changed()],
        ),
        line("apply --force -f -", &[binding("edit")], &[binding("view")]),
        line(
            "apply --validate=false -f -",
            &[],
            &[stray, typed_list.clone()],
        ),
        line("create --validate=warn -f -", &[], &[typed_list]),
        line(
            "create -f -",
            &[],
            &[reader, role_binding("b", &unbound, &subject("User", "ann"))],
        ),
        line(
            "apply -f - --prune -l app=web",
            &[web("a"), service("b").labelled("app", "web")],
            &[web("a")],
        ),
        line(with_set, &[], &[web("a")]),
        Line {
            before: with_set,
            ..line(with_set, &[web("a"), service("left")], &[web("a")])
        },
        line(
            "delete -f - -l app=web",
            &[web("a"), service("b")],
            &[web("a"), service("b")],
        ),
        line(
            "delete cm/a svc/b cm/gone --ignore-not-found",
            &[web("a"), service("b")],
            &[],
        ),
        line(
            "delete cm,svc --all --wait=false",
            &[web("a"), service("b")],
            &[],
        ),
        line(
            "delete all,cm -l app=web",
            &[web("a"), service("b").labelled("app", "web")],
            &[],
        ),
        line(
            "delete cm --field-selector metadata.name=a",
            &[web("a"), web("b")],
            &[],
        ),
    ]
}

#[test]
fn on_a_few_command_lines() {
    agree(&quick());
}

#[test]
#[ignore = "make test-full runs it"]
fn on_command_lines() {
    agree(&others());
}

fn agree(lines: &[Line]) {
    let compared = judge_all(lines, 3, |line| line.words.into(), take_away);
    let runs: usize = compared.iter().sum();
    println!(
        "\n{} kubectl command lines, {runs} runs compared",
        lines.len()
    );
}

/// The fix must be enough, and without any one of its permissions both the check and kubectl must fail.
fn take_away(line: &Line) -> usize {
    let by_admin = Stage::new(line);
    by_admin.real(&by_admin.admin).exits(0);
    let intended = by_admin.state();

    let stage = Stage::new(line);
    let check = stage
        .admin
        .preflight("-o fix --as")
        .arg(&stage.account.username);
    let fix = stage
        .run(check.arg("kubectl"), line.words, &line.objects)
        .exits(1);
    let rename = |permission: &Permission| permission.renamed(&stage.account.namespace, OWN);
    let whole: Grant = grant::in_fix(&fix.stdout).iter().map(rename).collect();
    stage.give(&whole, None);
    stage.check().exits(0);
    stage.real(&stage.account).exits(0);
    assert_eq!(stage.state(), intended, "FALSE PASS after {fix}");

    for taken in &whole {
        let stage = Stage::new(line);
        stage.give(&whole, Some(taken));
        let (check, real) = (stage.check(), stage.real(&stage.account));
        assert!(check.code == 1, "without {taken}: {check}");
        assert!(real.code != 0, "without {taken}: FALSE FAIL from {check}");
        assert!(
            real.stderr.contains("orbidden") || real.stderr.contains("not found"),
            "{real}"
        );
    }
    whole.len() + 1
}

struct Stage<'a> {
    line: &'a Line,
    admin: Identity,
    account: Identity,
    folder: Folder,
}

impl<'a> Stage<'a> {
    fn new(line: &'a Line) -> Self {
        let cluster = Cluster::shared();
        let account = cluster.new_account("line");
        let folder = Folder::new();
        folder.write("files/a.yaml", yaml_stream(&line.objects));
        folder.write("files/more/b.yaml", service_account("deep").to_string());
        folder.write(
            "kustomization.yaml",
            "resources: [files/a.yaml]\nnamePrefix: built-",
        );
        let stage = Self {
            line,
            admin: cluster.in_namespace(&cluster.admin, &account.namespace),
            account,
            folder,
        };
        if !line.live.is_empty() {
            stage
                .run(stage.admin.kubectl(""), line.before, &line.live)
                .exits(0);
        }
        stage
    }

    fn run(&self, program: Cmd, words: &str, input: &[Value]) -> Run {
        program
            .words(&words.replace(OWN, &self.account.namespace))
            .env("PATH", tool("k8s/bin"))
            .env("KUBECTL_APPLYSET", "true")
            .current_dir(self.folder.path())
            .stdin(yaml_stream(input))
            .run()
    }

    fn give(&self, whole: &Grant, taken: Option<&Permission>) {
        let kept = whole.iter().filter(|permission| Some(*permission) != taken);
        let own = kept.map(|permission| permission.renamed(OWN, &self.account.namespace));
        grant::give(Cluster::shared(), &self.account, own);
    }

    /// An admin asks, so that nothing is left unknown for want of a read.
    fn check(&self) -> Run {
        let check = self
            .admin
            .preflight("kubectl --as")
            .arg(&self.account.username);
        self.run(check, self.line.words, &self.line.objects)
    }

    fn real(&self, who: &Identity) -> Run {
        self.run(who.kubectl(""), self.line.words, &self.line.objects)
    }

    /// Which of the objects exist, each with its version label.
    fn state(&self) -> Vec<Option<String>> {
        let cluster = Cluster::shared();
        let version = |object: &Value| {
            let live = cluster.get(&path_of(cluster, object, &self.account.namespace)?)?;
            Some(text(&live["metadata"]["labels"]["version"]).to_owned())
        };
        self.line
            .live
            .iter()
            .chain(&self.line.objects)
            .map(version)
            .collect()
    }
}
