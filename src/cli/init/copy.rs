//! What `init` changes in its copy of the chart.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::files;
use crate::cli::helm::switches::working_copy::{Template, WorkingCopy};

/// Above this, a file is a CRD or a dashboard, and takes most of a render's time.
const LARGE_BYTES: usize = 30_000;
/// The copy renders an object of this kind, which holds the merged values.
pub const VALUES_KIND: &str = "RbacPreflightValues";

pub fn make(source: &Path, root: &Path) -> Result<WorkingCopy> {
    let mut copy = WorkingCopy::make(source, root)?;
    // A hook that rendered its own file would never end.
    for template in &mut copy.templates {
        if template.text.contains("\"rbac-preflight.hook\"") {
            template.text.clear();
            fs::write(&template.path, "")?;
        }
    }
    let printer = format!(
        "{{apiVersion: v1, kind: {VALUES_KIND}, metadata: {{name: values}}, json: x{{{{ toJson .Values | b64enc }}}} }}"
    );
    fs::write(root.join("templates/rbac-preflight-values.yaml"), printer)?;
    Ok(copy)
}

/// Makes the many renders that follow quick.
pub fn empty_large_files(copy: &WorkingCopy, wanted: &BTreeSet<String>) -> Result<()> {
    for Template { name, text, path } in &copy.templates {
        let is_idle = !wanted.contains(name) || files::holds_only_crds(text);
        if text.len() > LARGE_BYTES && is_idle && !text.contains("define \"") {
            fs::write(path, "")?;
        }
    }
    Ok(())
}
