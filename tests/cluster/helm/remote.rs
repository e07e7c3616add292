//! A chart repository and an OCI registry on loopback, each with the one chart `demo`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::trial::{chart, offline, post_rendered, service_if};
use crate::support::{Folder, Helm, sarif_places};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

fn digest(content: &[u8]) -> String {
    let hash = Sha256::digest(content);
    let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

/// The chart as an archive, in a repository and in a registry, each as the words that name it.
pub fn published(chart: &Folder, packages: &Folder) -> [String; 3] {
    let package = Helm::V4.command("package").arg(chart.path());
    package.current_dir(packages.path()).succeeds();
    let path = packages.path().join("demo-1.0.0.tgz");
    let archive = std::fs::read(&path).unwrap();

    let mut metadata = json!({"apiVersion": "v2", "name": "demo", "version": "1.0.0"});
    let config = metadata.to_string().into_bytes();
    metadata["urls"] = json!(["demo-1.0.0.tgz"]);
    let index = json!({"apiVersion": "v1", "entries": {"demo": [metadata]}});
    let layer = |kind: &str, content: &[u8]| {
        let media_type = format!("application/vnd.cncf.helm.{kind}");
        json!({"mediaType": media_type, "digest": digest(content), "size": content.len()})
    };
    let manifest = json!({
        "schemaVersion": 2, "mediaType": MANIFEST, "config": layer("config.v1+json", &config),
        "layers": [layer("chart.content.v1.tar+gzip", &archive)],
    });
    let manifest = manifest.to_string().into_bytes();
    let address = serve(HashMap::from([
        ("index.yaml".into(), index.to_string().into_bytes()),
        ("demo-1.0.0.tgz".into(), archive.clone()),
        ("1.0.0".into(), manifest.clone()),
        (digest(&manifest), manifest),
        (digest(&config), config),
        (digest(&archive), archive),
    ]));
    [
        path.display().to_string(),
        format!("demo --repo http://{address}"),
        format!("oci://{address}/demo --version 1.0.0 --plain-http"),
    ]
}

/// Serves each file under the last step of its path, until the tests end.
fn serve(files: HashMap<String, Vec<u8>>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let (status, body) = match files.get(target.rsplit('/').next().unwrap()) {
                Some(body) => ("200 OK", body.as_slice()),
                None => ("404 Not Found", [].as_slice()),
            };
            _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: {MANIFEST}\r\n\
                 Content-Length: {}\r\nDocker-Content-Digest: {}\r\n\r\n",
                body.len(),
                digest(body)
            );
            if !head[0].starts_with("HEAD") {
                _ = stream.write_all(body);
            }
        }
    });
    address
}

#[test]
fn the_progress_of_a_download_is_no_object() {
    let (chart, packages, plugins) = (chart(&service_if("true")), Folder::new(), Folder::new());
    let [_, _, in_registry] = published(&chart, &packages);
    for helm in Helm::BOTH {
        let check = offline(helm, &packages, "", &format!("install demo {in_registry}"));
        let report = post_rendered(check, helm, &plugins, "sed '1{/^---$/d}; /^#/d'").report(1);
        report.mentions("ConfigMap/a").mentions("Service/a");
    }
}

#[test]
fn sarif_points_at_the_values_of_a_published_chart_or_else_at_its_archive() {
    let (chart, packages) = (chart(&service_if("true")), Folder::new());
    packages.write("prod.yaml", "colour: red\n");
    let places = |words: &str| {
        let words = format!("install demo {words}");
        let check = offline(Helm::V4, &packages, "-o sarif=out.sarif", &words);
        check.exits(1);
        let written = std::fs::read(packages.path().join("out.sarif")).unwrap();
        sarif_places(&serde_json::from_slice(&written).unwrap())
    };
    let [archive, in_repository, in_registry] = published(&chart, &packages);
    assert_eq!(places(&archive), ["demo-1.0.0.tgz:1"]);
    assert_eq!(places(&format!("{archive} -f prod.yaml")), ["prod.yaml:1"]);
    assert_eq!(
        places(&format!("{in_repository} -f prod.yaml")),
        ["prod.yaml:1"]
    );
    assert_eq!(places(&in_registry), ["out.sarif:1"]);
}

#[test]
fn a_published_charts_own_message_is_kept() {
    let chart = chart(r#"{{ required "set the colour" .Values.colour }}"#);
    let packages = Folder::new();
    for name in published(&chart, &packages) {
        let check = offline(Helm::V4, &packages, "", &format!("install demo {name}"));
        check
            .exits(2)
            .says("demo/templates/all.yaml:1 (set the colour)");
    }
}
