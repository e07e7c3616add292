//! What to say where the search cannot tell whether RBAC is switched off.

use super::super::chart::ChartText;
use super::search::RENDERS;
use super::settings::{Selection, Settings};
use crate::derive::PossibleSwitch;
use crate::model::some_of;

const STATE_THE_NEEDS: &str = "state the workload's needs with --expect";

/// Also true of a chart whose text could not be read.
pub fn may_have_rbac(chart: &ChartText) -> bool {
    let mut texts = chart.all("templates").chain(chart.all("values.yaml"));
    chart.files.is_empty() || texts.any(|text| text.contains("Role") || text.contains(".Files"))
}

pub fn values_unread() -> PossibleSwitch {
    PossibleSwitch {
        obstacle: "Helm did not read the values a second time".into(),
        way_out: STATE_THE_NEEDS,
        is_likely: true,
    }
}

pub fn cut_short() -> PossibleSwitch {
    let obstacle = format!(
        "the search for values that switch RBAC off ended early (it renders at most {RENDERS} times, and requires the \
         chart to render again)"
    );
    PossibleSwitch {
        obstacle: obstacle.into(),
        way_out: STATE_THE_NEEDS,
        is_likely: true,
    }
}

/// A chart also refuses to go without a password. So there must be a sign of a switch: a value is off, or the chart's
/// text ties it to the RBAC. With both, it is likely.
pub fn refused(
    settings: &Settings,
    reverted: &Selection,
    suspects: &Selection,
    is_a_switch: bool,
    complaint: &str,
) -> Option<PossibleSwitch> {
    let is_off = |at: &usize| settings.changed[*at].is_off();
    let is_suspect = |at: &usize| suspects.contains(at);
    if !is_a_switch && !reverted.iter().any(|at| is_off(at) || is_suspect(at)) {
        return None;
    }
    let paths = some_of(
        reverted
            .iter()
            .map(|at| settings.changed[*at].path.join(".")),
        3,
    );
    Some(PossibleSwitch {
        obstacle: format!("with the default for {paths}, {complaint}").into(),
        way_out: "also give the values that the chart requires for its RBAC, or state the workload's needs with --expect",
        is_likely: is_a_switch || reverted.iter().all(|at| is_off(at) && is_suspect(at)),
    })
}
