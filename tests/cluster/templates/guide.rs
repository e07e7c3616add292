//! docs/authoring.md, run as a reader would.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Cluster, Cmd, Folder, repository, tool};

#[test]
fn every_command_of_the_authoring_guide_exits_as_it_says() {
    let guide = std::fs::read_to_string(repository("docs/authoring.md")).unwrap();
    let (cluster, folder) = (Cluster::private().start(), Folder::new());
    let ours = [
        Path::new(env!("CARGO_BIN_EXE_rbac-preflight")).with_file_name(""),
        tool("k8s/bin"),
    ];
    let path: Vec<PathBuf> = ours
        .into_iter()
        .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()))
        .collect();

    let mut printed = String::new();
    for block in Regex::new(r"(?s)```sh\n(.*?)\n```")
        .unwrap()
        .captures_iter(&guide)
    {
        let script = &block[1];
        let code = script
            .rsplit_once("# exits ")
            .map_or(0, |(_, code)| code.parse().unwrap());
        let bash = Cmd::new("bash")
            .args(["-ec", script])
            .current_dir(folder.path());
        let bash = bash
            .env("PATH", std::env::join_paths(&path).unwrap())
            .env("CHART", repository("chart"));
        printed += &bash
            .env("KUBECONFIG", &cluster.admin.kubeconfig)
            .exits(code)
            .stdout;
    }
    for words in [
        "PASS",
        "FAIL",
        "hint: set ingress.enabled to false",
        "kind: Job",
    ] {
        assert!(printed.contains(words), "expected {words:?} in {printed}");
    }
}
