//! The header's schema, and a template's data files.

use super::check;
use crate::support::{Folder, file};

const NEEDS: &str =
    "needs: [{because: a test, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]\n";

fn with_schema(schema: &str) -> String {
    format!("{{#---\ndefaults: {{size: 1}}\nschema: {schema}\n---#}}\n{NEEDS}")
}

#[test]
fn a_mismatch_names_the_file_line_and_path_and_never_the_value() {
    let values = file("size: 2\nusers:\n  - name: a\n  - name: b\n    password: hunter2\n");
    for (rule, words) in [
        ("{type: integer}", "must be a whole number"),
        ("{enum: [a, b]}", r#"must be one of ["a","b"]"#),
        ("{const: a}", ""),
        ("{pattern: '^a'}", "does not match"),
        (
            "{minLength: 20, description: make it long}",
            "(make it long)",
        ),
        ("{not: {type: string}}", ""),
        (
            "{anyOf: [{type: integer}, {maxLength: 1}]}",
            "none of the allowed forms",
        ),
        ("{oneOf: [{type: string}, {minLength: 1}]}", ""),
        ("false", ""),
    ] {
        let schema =
            format!("{{properties: {{users: {{items: {{properties: {{password: {rule}}}}}}}}}}}");
        check(file(with_schema(&schema)).path(), "{}")
            .arg("-f")
            .arg(values.path())
            .exits(2)
            .says(&format!("{}:5: ", values.path().display()))
            .says(words)
            .never_says("hunter2");
    }
}

#[test]
fn the_schema_sees_the_merged_values_and_a_null_as_absent() {
    let template = file(with_schema(
        "{required: [size], additionalProperties: false, properties: {size: {type: integer}, name: {type: string}}}",
    ));
    check(template.path(), "name: null").exits(1);
    check(template.path(), "size: null")
        .exits(2)
        .says("size is required");
    check(template.path(), "nme: a")
        .words("--set size=big")
        .exits(2)
        .says("standard input:1: there is no value nme")
        .says("--set: size must be a whole number");
}

#[test]
fn a_schema_that_cannot_be_used_is_an_error_and_nothing_is_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let remote = format!(
        "{{$ref: 'http://{}/schema.json'}}",
        listener.local_addr().unwrap()
    );
    let on_disk = file("{}");
    let local = format!("{{$ref: 'file://{}'}}", on_disk.path().display());
    for (schema, words) in [
        (remote.as_str(), "the schema cannot be used"),
        (&local, "the schema cannot be used"),
        ("{type: strnig}", "the schema cannot be used"),
        ("data/absent.yaml", "no data file data/absent.yaml"),
        ("", "schema must be a map"),
    ] {
        check(file(with_schema(schema)).path(), "{}")
            .exits(2)
            .says(words);
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(
        listener.accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}

#[test]
fn a_template_loads_its_own_data_files_and_no_others() {
    let folder = Folder::new();
    folder.write(
        "template.yaml.j2",
        NEEDS.replace("[get]", "{{ load_data(values.file).verbs }}"),
    );
    folder.write("data/one.yaml", "verbs: [watch]");
    folder.write("data/twice.yaml", "verbs: [watch]\nverbs: []");
    folder.write("beside.yaml", "verbs: [watch]");
    let run = |name: &str| check(folder.path(), &format!("file: {name}"));
    assert_eq!(
        run("data/one.yaml").report(1).missing(),
        ["watch pods in home"]
    );
    run("data/twice.yaml").exits(2).says("twice.yaml:2");
    for name in ["beside.yaml", "data/../beside.yaml"] {
        run(name).exits(2).says("no data file");
    }
}

#[test]
fn an_error_in_a_section_counts_the_lines_of_the_whole_file() {
    let template =
        file("{% include 'a.j2' %}\n{#--- file: a.j2 ---#}\nneeds:\n  - {{ values.absent }}\n");
    check(template.path(), "{}")
        .exits(2)
        .says(&format!("{}:4:", template.path().display()));
    let repeated = file("{#--- file: a.j2 ---#}\n{#--- file: a.j2 ---#}\n");
    check(repeated.path(), "{}")
        .exits(2)
        .says("already has a file a.j2");
}
