//! A HelmRelease that now names another release than its status does. The controller uninstalls the old one first.

use serde_json::Value;

use super::HelmRelease;
use super::spec::OnNewChartName;
use crate::derive::install::installer::Action;
use crate::derive::install::knowledge::Cluster;
use crate::derive::install::run::Run;
use crate::derive::server::Demand;
use crate::model::{Read, Requirement};

/// That uninstall is not modelled, so such a run cannot pass.
pub fn refuse(resource: &HelmRelease, run: &mut Run<'_>) {
    let Some(declaration) = &resource.declaration else {
        return;
    };
    let key = &declaration.key;
    let status = match declaration.status(run.knowledge, &run.world) {
        Read::Found(status) => status,
        Read::Forbidden if run.knowledge.cluster == Cluster::Live => {
            let check = format!("{key} keeps its release's name and namespaces");
            run.plan.skipped.insert(check);
            return;
        }
        // A failed read is a finding of its own.
        Read::Absent | Read::Forbidden | Read::Failed(_) | Read::Pending => return,
    };
    let Some(what) = changed(resource, run, &status) else {
        return;
    };
    let why =
        format!("{key} changes its {what}, and the uninstall of the old release is not modelled");
    let reason = "Flux uninstalls a release that moves";
    let mut demand = Demand::new(Requirement::Unverifiable(why.into()), reason);
    demand.hint = Some("check the HelmRelease as it was with --action uninstall".into());
    run.need(demand, None);
}

fn changed(resource: &HelmRelease, run: &Run<'_>, status: &Value) -> Option<&'static str> {
    let snapshots = status["history"].as_array()?.iter();
    let last = snapshots.max_by_key(|snapshot| snapshot["version"].as_u64())?;
    let stored_in = status["storageNamespace"].as_str()?;
    let reinstalls = run.action != Action::Uninstall
        && resource.spec.upgrade.chart_name_change_strategy == OnNewChartName::Reinstall;
    // A `# Source:` comment begins with the chart's name.
    let mut files = run.install.objects.iter();
    let chart = files.find_map(|object| object.chart_file.as_ref()?.split('/').next());
    if resource.storage_namespace.as_deref() != Some(stored_in) {
        Some("storage namespace")
    } else if last["namespace"] != run.world.namespace.as_str() {
        Some("target namespace")
    } else if last["name"] != resource.release.as_str() {
        Some("release name")
    } else if reinstalls && chart.is_some_and(|chart| last["chartName"] != chart) {
        Some("chart")
    } else {
        None
    }
}
