//! `--set` and its kin give a template what they give a chart.

use serde_json::Value;

use crate::support::{Cmd, Folder, Helm, documents, preflight};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    folder.write("chart/templates/a.yaml", "notes: [{{ toJson .Values }}]");
    folder.write("template.j2", "notes: [{{ values | tojson }}]");
    folder.write("values.yaml", "order: {file: f, json: f}\nkept: {a: 1}");
    folder.write("one", "\u{feff}true\n");
    folder.write("two,2", "2");
    folder
}

fn render(folder: &Folder) -> Cmd {
    preflight("render --offline --template template.j2").current_dir(folder.path())
}

fn values(command: Cmd, flags: &[&str]) -> Value {
    let printed = command.args(flags).stdin("piped").succeeds().stdout;
    documents(&printed)[0]["notes"][0].take()
}

#[track_caller]
fn agrees_with(helm: Helm, flags: &[&str]) {
    let folder = folder();
    let real = helm.command("template chart").current_dir(folder.path());
    assert_eq!(
        values(render(&folder), flags),
        values(real, flags),
        "{helm:?}"
    );
}

#[test]
fn the_flags_are_typed_and_ordered_as_in_helm() {
    let flags = [
        "--set-literal=order.literal=literal",
        "--set-file=order.literal=one,order.set_file=one",
        "--set-string=order.literal=1,order.set_file=1,order.string=1",
        "--set=order.literal=2,order.set_file=2,order.string=2,order.set=2",
        "--set-json=order.literal=3,order.string=3,order.set=3,order.json=3",
        "--values=values.yaml",
        r#"--set-json=a={"b":[1.0,1e3,1.5,"x,y",null]} ,c= "é\n",d=,e[1].f=true,kept={"b":2},g="#,
        r#"--set-json=a.h\.i=-1,c2=null"#,
        r"--set-literal=l[1].m,n\={a,b}\,=true",
        "--set-literal=empty=",
        r"--set-file=files={one,two\,2},pipe=-,none=",
    ];
    for helm in Helm::BOTH {
        agrees_with(helm, &flags);
    }
}

#[test]
fn a_whole_json_object_is_merged_as_a_file_is() {
    let object = r#"--set-json= {"kept": {"b": 2.0}, "order": 1}"#;
    agrees_with(
        Helm::V4,
        &[object, "--values=values.yaml", "--set-json=order=2"],
    );
}

#[test]
fn an_error_names_the_flag_and_never_the_value() {
    let folder = folder();
    for (flag, value, cause) in [
        ("--set-json", "a.b=hunter2", "key a.b: the JSON is invalid"),
        ("--set-json", r#"{"a": "hunter2""#, "the JSON is invalid"),
        ("--set-json", r#"a="x"hunter2"#, "a key has no value"),
        ("--set-file", "a=hunter2", "key a: cannot read its file"),
        ("--set-literal", "hunter2", "a key has no value"),
    ] {
        let run = render(&folder).args([flag, value]).exits(2);
        run.says(&format!("{flag}: {cause}")).never_says("hunter2");
    }
    let twice = render(&folder).words("-f - --set-file a=-").stdin("{}");
    twice.exits(2).says("only once");
}

#[test]
fn with_generated_files_a_finding_names_the_path_and_no_line() {
    let folder = Folder::new();
    folder.write("values.yaml", "cr:\n  spec:\n    watch: {all: true}");
    folder.write(
        "t.j2",
        "needs: [{because: watch.all is true, rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}]",
    );
    let check = || {
        preflight("check --offline --as ci --template t.j2 -f values.yaml")
            .current_dir(folder.path())
    };
    check().exits(1).says("(values.yaml:3)");
    let run = check().arg("--generated-files").exits(1);
    run.says("watch.all is true (cr.spec.watch.all)")
        .never_says("values.yaml");
}

#[test]
fn only_advisory_always_exits_0_on_bad_flags_and_input() {
    for bad in ["--template nothing", "--no-such-flag"] {
        let check = || preflight(&format!("check --offline {bad}"));
        check().arg("--advisory").exits(2);
        check().arg("--advisory=always").succeeds().says("error:");
        check().env("RBAC_PREFLIGHT_ADVISORY", "always").succeeds();
    }
}

#[test]
fn advisory_excuses_no_bad_flag_of_a_command_that_does_not_check() {
    for words in [
        "test",
        "learn a",
        "needs",
        "render",
        "init a",
        "-n check test",
        "chekc",
        "",
    ] {
        preflight(&format!("--advisory=always {words} --bogus")).exits(2);
        preflight(&format!("{words} --bogus"))
            .env("RBAC_PREFLIGHT_ADVISORY", "always")
            .exits(2);
    }
    for words in ["--bogus -n test check", "--bogus helm install a b"] {
        preflight(&format!("--advisory=always {words}"))
            .succeeds()
            .says("--bogus");
    }
}
