//! What Argo CD makes of an object's annotations: whether it is a hook, when it is written, and whose it is.

use crate::model::Object;

const HOOK: &str = "argocd.argoproj.io/hook";
const HELM_HOOK: &str = "helm.sh/hook";
pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    PreDelete,
    PostDelete,
}

impl Phase {
    const OF_A_SYNC: [Self; 4] = [Self::PreSync, Self::Sync, Self::PostSync, Self::SyncFail];

    /// Argo CD's name, and the Helm events that stand for it.
    fn names(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::PreSync => ("PreSync", &["pre-install", "pre-upgrade"]),
            Self::Sync => ("Sync", &[]),
            Self::PostSync => ("PostSync", &["post-install", "post-upgrade"]),
            Self::SyncFail => ("SyncFail", &[]),
            Self::PreDelete => ("PreDelete", &["pre-delete"]),
            Self::PostDelete => ("PostDelete", &["post-delete"]),
        }
    }

    fn is_named_by(self, object: &Object) -> bool {
        words(object, HOOK).any(|word| word == self.names().0)
    }

    fn helm_event_of(self, object: &Object) -> Option<&'static str> {
        let is_given = |event: &&str| words(object, HELM_HOOK).any(|word| word == *event);
        self.names().1.iter().copied().find(is_given)
    }

    /// The event of a hook's pods. The checks of workloads tell which RBAC is meant for a hook by Helm's names.
    pub fn event(self, hook: &Object) -> &'static str {
        match self {
            Self::PreDelete | Self::PostDelete => self.names().1[0],
            _ => self.helm_event_of(hook).unwrap_or(self.names().0),
        }
    }

    /// For a deletion, either annotation counts, whatever the other one says.
    pub fn runs_on_deletion(self, object: &Object) -> bool {
        self.is_named_by(object) || self.helm_event_of(object).is_some()
    }
}

/// An object's part in a sync.
#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Resource,
    /// It is neither applied nor pruned.
    Skipped,
    /// With no phase, as for Helm's tests, a sync leaves it out.
    Hook(Vec<Phase>),
}

impl Part {
    pub fn of(object: &Object) -> Self {
        let phases = |is_named: &dyn Fn(Phase) -> bool| -> Vec<Phase> {
            Phase::OF_A_SYNC
                .into_iter()
                .filter(|phase| is_named(*phase))
                .collect()
        };
        let own = phases(&|phase| phase.is_named_by(object));
        if !own.is_empty() {
            return Self::Hook(own);
        }
        if words(object, HOOK).any(|word| word == "Skip") {
            return Self::Skipped;
        }
        let is_helms = object
            .annotation(HELM_HOOK)
            .is_some_and(|events| events != "crd-install");
        if is_helms || object.annotation(HOOK).is_some() {
            Self::Hook(phases(&|phase| phase.helm_event_of(object).is_some()))
        } else {
            Self::Resource
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl DeletePolicy {
    pub fn holds_for(self, hook: &Object) -> bool {
        let is_given = |policy: Self| {
            let (own, helms) = match policy {
                Self::BeforeCreation => ("BeforeHookCreation", "before-hook-creation"),
                Self::Succeeded => ("HookSucceeded", "hook-succeeded"),
                Self::Failed => ("HookFailed", "hook-failed"),
            };
            words(hook, "argocd.argoproj.io/hook-delete-policy").any(|word| word == own)
                || words(hook, "helm.sh/hook-delete-policy").any(|word| word == helms)
        };
        let is_the_default = || !is_given(Self::Succeeded) && !is_given(Self::Failed);
        is_given(self) || (self == Self::BeforeCreation && is_the_default())
    }
}

pub fn wave(object: &Object) -> i64 {
    // Argo CD passes over a wave or a weight that is no number.
    let number = |name: &str| object.annotation(name)?.parse().ok();
    number("argocd.argoproj.io/sync-wave")
        .or_else(|| number("helm.sh/hook-weight"))
        .unwrap_or(0)
}

/// The Application that has marked a live object as its own, without the namespace that may go before its name.
pub fn tracker(live: &Object) -> Option<&str> {
    let (application, _) = live.annotation(TRACKING_ID)?.split_once(':')?;
    application.rsplit('_').next()
}

/// The comma-separated values of an annotation.
pub fn words<'a>(object: &'a Object, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let text = object.annotation(annotation).unwrap_or_default();
    text.split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(annotations: &[(&str, &str)]) -> Object {
        let mut object = Object::default();
        for (name, value) in annotations {
            object
                .metadata
                .annotations
                .insert((*name).into(), (*value).into());
        }
        object
    }

    #[test]
    fn helms_events_count_only_where_argo_cd_has_none() {
        let part = |annotations: &[(&str, &str)]| Part::of(&annotated(annotations));
        let helms = (HELM_HOOK, "pre-upgrade, test");
        assert_eq!(part(&[helms]), Part::Hook(vec![Phase::PreSync]));
        assert_eq!(
            part(&[helms, (HOOK, "PostSync")]),
            Part::Hook(vec![Phase::PostSync])
        );
        assert_eq!(
            part(&[helms, (HOOK, "PreDelete")]),
            Part::Hook(vec![Phase::PreSync])
        );
        assert_eq!(part(&[helms, (HOOK, "Skip")]), Part::Skipped);
        assert_eq!(part(&[(HELM_HOOK, "test")]), Part::Hook(Vec::new()));
        assert_eq!(part(&[(HELM_HOOK, "crd-install")]), Part::Resource);
    }

    #[test]
    fn any_known_delete_policy_takes_the_place_of_the_default() {
        let is_deleted_first = |policy| {
            DeletePolicy::BeforeCreation
                .holds_for(&annotated(&[("helm.sh/hook-delete-policy", policy)]))
        };
        assert!(is_deleted_first("hook-suceeded"));
        assert!(is_deleted_first("hook-failed,before-hook-creation"));
        assert!(!is_deleted_first("hook-failed"));
    }

    #[test]
    fn a_weight_stands_in_for_a_wave() {
        let weight = ("helm.sh/hook-weight", "-5");
        assert_eq!(wave(&annotated(&[weight])), -5);
        assert_eq!(
            wave(&annotated(&[weight, ("argocd.argoproj.io/sync-wave", "2")])),
            2
        );
    }
}
