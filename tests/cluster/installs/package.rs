//! Rendered objects in the two forms that installers take: a chart, and one stream.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Folder, documents, yaml_stream};

/// One rendered file of a chart.
#[derive(Clone)]
pub struct Source {
    /// As after `# Source:`.
    pub path: String,
    pub yaml: String,
}

impl Source {
    pub fn new(path: &str, objects: &[Value]) -> Self {
        Self {
            path: path.into(),
            yaml: yaml_stream(objects),
        }
    }

    /// Whether it is in the `crds/` folder of the chart or of a subchart.
    pub fn in_crds_folder(&self) -> bool {
        let mut folders = self.path.split('/').skip(1).step_by(2);
        folders.find(|folder| *folder != "charts") == Some("crds")
    }
}

pub struct Package {
    folder: Folder,
    pub sources: Vec<Source>,
    pub objects: Vec<Value>,
}

impl Package {
    pub fn new(sources: Vec<Source>) -> Self {
        let folder = Folder::new();
        folder.write(
            "chart/Chart.yaml",
            "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
        );
        folder.write(
            "chart/charts/sub/Chart.yaml",
            "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
        );
        let mut stream = String::new();
        for (index, source) in sources.iter().enumerate() {
            // Helm stores a chart's files in the release, but not a subchart's. Large charts count on that.
            let root = if source.path.contains("/charts/") {
                "chart/charts/sub"
            } else {
                "chart"
            };
            if source.in_crds_folder() {
                folder.write(&format!("{root}/crds/{index:03}.yaml"), &source.yaml);
            } else {
                folder.write(
                    &format!("{root}/templates/{index:03}.yaml"),
                    source.yaml.replace("{{", r#"{{"{{"}}"#),
                );
            }
            let yaml = source.yaml.strip_prefix("---\n").unwrap_or(&source.yaml);
            stream += &format!("---\n# Source: {}\n{yaml}\n", source.path);
        }
        folder.write("manifests.yaml", &stream);
        Self {
            folder,
            sources,
            objects: documents(&stream),
        }
    }

    /// A chart with these objects in `crds/` and in `templates/`.
    pub fn of(crds: &[Value], templates: &[Value]) -> Self {
        let files = |folder: &str, objects: &[Value]| -> Vec<Source> {
            let file =
                |(index, object)| Source::new(&format!("demo/{folder}/{index:03}.yaml"), object);
            objects.chunks(1).enumerate().map(file).collect()
        };
        Self::new([files("crds", crds), files("templates", templates)].concat())
    }

    /// The chart that `helm template` printed as `rendered`.
    pub fn from_render(rendered: &str) -> Self {
        let files = rendered
            .split("---\n# Source: ")
            .skip(1)
            .map(|file| file.split_once('\n').unwrap());
        Self::new(
            files
                .map(|(path, yaml)| Source {
                    path: path.into(),
                    yaml: yaml.into(),
                })
                .collect(),
        )
    }

    /// The next version of the chart. As with the usual chart-version label, every object changes.
    pub fn bumped(&self) -> Self {
        let bump = |source: &Source| {
            let mut objects = documents(&source.yaml);
            objects
                .iter_mut()
                .for_each(|object| object["metadata"]["labels"]["version"] = "next".into());
            Source::new(&source.path, &objects)
        };
        Self::new(self.sources.iter().map(bump).collect())
    }

    pub fn chart(&self) -> PathBuf {
        self.folder.path().join("chart")
    }

    pub fn manifests(&self) -> PathBuf {
        self.folder.path().join("manifests.yaml")
    }

    pub fn has(&self, kind: &str) -> bool {
        self.objects.iter().any(|object| object["kind"] == kind)
    }
}
