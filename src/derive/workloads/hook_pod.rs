//! What the pod of a chart's rbac-preflight hook cannot see.

use std::sync::Arc;

use super::roles::{binding_to_built_in, read_behind};
use super::stage::Stage;
use crate::model::{Cause, Code, Finding, Inference, Key, RBAC_GROUP, Requirement, Who, some_of};
use crate::rbac::given::Grant;

/// The `helm` command reads a role with the caller's rights. The hook has only its pod's, and stops without them.
pub fn require_read(stage: &mut Stage<'_>, grant: &Grant, checked: &Who) {
    let setting = stage.setting;
    let (Some(pod), Some(read)) = (&setting.inputs.hook_pod, read_behind(grant)) else {
        return;
    };
    if pod.given.allows(&read) {
        return;
    }
    let message = format!(
        "the hook will stop with an unknown verdict: it requires the rules of {}, and its pod cannot {read}",
        grant.role
    );
    let cause = Cause {
        who: checked.clone(),
        ..Cause::default().about(&grant.binding_object)
    };
    let mut needs = vec![
        (
            setting.who(&pod.account),
            Requirement::Allowed(read.clone()),
        ),
        (Who::Own, Requirement::Allowed(read)),
    ];
    needs.extend(binding_to_built_in(grant).map(|bound| (checked.clone(), bound)));
    stage.scenario.inferences.push(Inference {
        warning: Finding::unknown(Code::HookUnchecked, message)
            .with_hint("set the hook's hookRole=cluster, or state the needs with its expect")
            .because(Arc::new(cause)),
        needs,
        moment: 0,
        lists_refusals: false,
    });
}

/// Says where the hook has to take the RBAC in Helm's record as deleted, though it may stay or may not matter.
pub fn report_removed_rbac(stage: &mut Stage<'_>) {
    let setting = stage.setting;
    let replaced = setting.inputs.replaced_rbac.iter();
    let removed = replaced.filter(|key| !setting.pending.contains_key(key));
    let removed = some_of(removed.map(Key::to_string), 5);
    if removed.is_empty() {
        return;
    }
    if setting.facts.offline {
        // A pod can mount the record only in the release's namespace. For a check in another, this Job reads it.
        let message = format!(
            "the upgrade may delete {removed}, which a Job in another namespace than the release's would take as staying"
        );
        let hint = "give the hook's include its files, and set hookRole=auto";
        stage
            .plan
            .findings
            .push(Finding::unknown(Code::HookUnchecked, message).with_hint(hint));
    } else if setting.pending.keys().all(|key| key.group != RBAC_GROUP) {
        stage.plan.notes.insert(format!(
            "no RBAC is pending, so the release's {removed} count as deleted; if the chart still renders them, give the \
             hook's include their files"
        ));
    }
}
