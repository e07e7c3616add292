//! Which files a folder stands for.

use std::os::unix::fs::symlink;

use super::check;
use crate::support::{Cmd, Folder, tool};

fn folder_of(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for (number, file) in files.iter().enumerate() {
        folder.write(
            file,
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{number}}}}}"),
        );
    }
    folder
}

fn check_folder(folder: &Folder) -> Cmd {
    check("--installer kubectl --manifests").arg(folder.path())
}

fn names(folder: &Folder) -> Vec<String> {
    let report = check_folder(folder).report(1);
    assert_eq!(report.codes(), ["missing-permission"]);
    let missing = report.missing();
    let names = missing
        .iter()
        .filter_map(|line| line.strip_prefix("get configmaps "));
    names.map(|rest| rest.replace(" in demo", "")).collect()
}

#[test]
fn a_folder_gives_the_files_that_kubectl_applies() {
    let folder = folder_of(&[
        ".hidden.yaml",
        ".hidden/a.yml",
        "..two-dots.json",
        ".yaml",
        "beside.yaml",
        "manifests/a.yaml",
        "metadata/annotations.yaml",
        "skipped.yaml.bak",
        "skipped",
    ]);
    symlink("absent", folder.path().join(".dangling")).unwrap();
    let kubectl =
        Cmd::new(tool("k8s/bin/kubectl")).words("annotate --local a=b -o name --recursive -f");
    let applied = kubectl
        .arg(folder.path())
        .succeeds()
        .stdout
        .replace("configmap/", "");
    let mut applied: Vec<_> = applied.lines().collect();
    applied.sort();
    assert_eq!(applied.len(), 7);
    assert_eq!(names(&folder), applied);
}

#[test]
fn a_mounted_config_map_gives_each_file_once() {
    let folder = folder_of(&[
        "..2026_01_02/a.yaml",
        "..2026_01_02/.b.yaml",
        "..2026_01_01/a.yaml",
    ]);
    for (target, link) in [
        ("..2026_01_02", "..data"),
        ("..data/a.yaml", "a.yaml"),
        ("..data/.b.yaml", ".b.yaml"),
    ] {
        symlink(target, folder.path().join(link)).unwrap();
    }
    assert_eq!(names(&folder), ["c0", "c1"]);
}

#[test]
fn a_file_that_cannot_be_taken_as_meant_is_named() {
    check_folder(&folder_of(&["a.yaml", "b.YAML"]))
        .exits(2)
        .says("kubectl skips");
    for (content, cause) in [
        (
            &b"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}"[..],
            "kubectl kustomize",
        ),
        (b"a: 1\nb: gr\xfc\xdf\n", "line 2 is not valid UTF-8"),
        (b"\xef\xbb\xbfa: gr\xfc\xdf\n", "line 1 is not valid UTF-8"),
    ] {
        let folder = folder_of(&["a.yaml"]);
        folder.write("b.yaml", content);
        check_folder(&folder).exits(2).says("b.yaml").says(cause);
    }
}

#[test]
fn a_file_with_no_object_is_passed_over_as_kubectl_does_unless_all_are_such() {
    let folder = folder_of(&["a.yaml"]);
    folder.write("empty.yaml", "");
    folder.write("off.yaml", "---\n# switched off\n");
    let kubectl = Cmd::new(tool("k8s/bin/kubectl")).words("annotate --local a=b -o name -f");
    let applied = kubectl.arg(folder.path()).succeeds().stdout;
    assert_eq!(applied, "configmap/c0\n");
    assert_eq!(names(&folder), ["c0"]);
    folder.write("a.yaml", "");
    check_folder(&folder).exits(2).says("holds no objects");
}
