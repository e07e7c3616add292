//! A Role cannot grant a cluster-scoped resource, so one that lists it shows a need that nothing may meet.

use super::unless;
use crate::derive::workloads::stage::{Setting, Workload};
use crate::model::{Access, Code, Finding, Inference, Permission, Requirement, Scope};
use crate::rbac::given::Grant;
use crate::rbac::rules;

pub fn infer(setting: &Setting<'_>, workload: &Workload) -> Vec<Inference> {
    let roles = workload
        .given
        .grants
        .iter()
        .filter(|grant| grant.role.kind == "Role");
    roles
        .filter_map(|grant| of_role(setting, workload, grant))
        .collect()
}

fn of_role(setting: &Setting<'_>, workload: &Workload, grant: &Grant) -> Option<Inference> {
    let role = grant.role_object.as_ref()?;
    let is_granted_elsewhere = |access: &Access| {
        let any_use = Access::new("*", &access.group, &access.path());
        workload
            .given
            .allows_part_of(&any_use.within(&Scope::Cluster))
    };
    let accesses = grant.rules.iter().flat_map(rules::accesses);
    let in_vain = accesses.filter(|access| {
        rules::needs_cluster_binding(setting.catalog, access) && !is_granted_elsewhere(access)
    });
    let permissions: Vec<Permission> = in_vain
        .map(|access| access.within(&Scope::Cluster))
        .collect();
    if permissions.is_empty() {
        return None;
    }
    let message = format!(
        "{} has rules for cluster-scoped resources, which no Role can grant, so {} cannot ",
        grant.role, workload.launch.key
    );
    let warning = Finding::warning(Code::RuleNeedsClusterRole, message).with_hint(
        "move these rules to a ClusterRole with a ClusterRoleBinding, if the program uses them",
    );
    let inference = unless(
        workload,
        Requirement::all_allowed(permissions),
        warning,
        role,
    );
    Some(Inference {
        lists_refusals: true,
        ..inference
    })
}
