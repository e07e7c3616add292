//! How one version of a grant finds the roles of the last.
//!
//! `kubectl apply` deletes nothing, so a role that is no longer needed has to be written once more, with no rules. A
//! tenant cannot list roles to find it. So one role of a grant lists the others in an annotation, and lets its subject
//! read it.

use std::collections::BTreeSet;

use super::{Lasting, Place};
use crate::facts::Facts;
use crate::model::{Access, Key, RBAC_GROUP, Read, Reader, Scope, Who};
use crate::rbac::grant::is_dns_name;

pub const ANNOTATION: &str = "rbac-preflight/roles";

/// `kubectl apply` keeps a second copy, and the server allows 256 KiB of annotations.
const LONGEST_LIST: usize = 64 * 1024;

const READS_THE_LIST: &str = "the next -o rbac, which finds this grant's roles here";

impl Lasting {
    pub(super) fn keep_register(&mut self, facts: &Facts) {
        let mut places = BTreeSet::new();
        for (who, permissions) in &self.fix.grants {
            let scopes: BTreeSet<&Scope> = permissions
                .iter()
                .map(|permission| &permission.scope)
                .collect();
            places.extend(scopes.into_iter().map(|scope| Place::new(who, scope)));
        }
        let [home, cluster] = [Scope::of(&self.owner.namespace), Scope::Cluster]
            .map(|scope| Place::new(&Who::Own, &scope));
        let mut keepers = [&home, &cluster]
            .into_iter()
            .filter(|place| places.contains(place));
        let keeper = keepers.next().or(places.first());

        let possible_keepers: BTreeSet<&Place> =
            [&home, &cluster].into_iter().chain(keeper).collect();
        for place in possible_keepers {
            let applied = self.applied_places(place, facts);
            self.retired
                .extend(applied.into_iter().filter(|place| !places.contains(place)));
        }
        // A role goes with its namespace, and could not be written there.
        self.retired.retain(|place| {
            let namespace = place.scope.namespace();
            !namespace.is_some_and(|name| {
                matches!(
                    facts.get(&Key::namespace(name), Reader::Anyone),
                    Read::Absent
                )
            })
        });

        if let Some(keeper) = keeper.filter(|keeper| places.len() > 1 || **keeper != home) {
            self.write_register(keeper, &places);
        }
    }

    /// The role at `place`, if it is live and has rules, and the roles that it lists.
    fn applied_places(&mut self, place: &Place, facts: &Facts) -> Vec<Place> {
        let key = self.owner.role(place);
        match facts.get(&key, Reader::Anyone) {
            Read::Found(role) if role.role().is_some_and(|role| !role.rules.is_empty()) => {
                let listed = role
                    .annotation(ANNOTATION)
                    .unwrap_or_default()
                    .split_whitespace();
                listed
                    .filter_map(read_entry)
                    .chain([place.clone()])
                    .collect()
            }
            // The subject of a grant that has a list may read it.
            Read::Found(_) | Read::Absent | Read::Forbidden | Read::Pending => Vec::new(),
            Read::Failed(cause) => {
                self.omissions.insert(format!(
                    "emptying the roles that are no longer needed, since {cause}"
                ));
                Vec::new()
            }
        }
    }

    fn write_register(&mut self, keeper: &Place, places: &BTreeSet<Place>) {
        let list = Vec::from_iter(places.iter().map(entry)).join(" ");
        if list.len() > LONGEST_LIST {
            self.omissions.insert("emptying these roles once they are no longer needed, since they are too many to list".into());
            return;
        }
        self.register = Some((keeper.clone(), list));
        if keeper.suffix.is_empty() {
            let resource = if keeper.scope.is_cluster() {
                "clusterroles"
            } else {
                "roles"
            };
            let read = Access::new("get", RBAC_GROUP, resource)
                .named(&self.owner.name)
                .within(&keeper.scope);
            self.fix
                .grants
                .entry(Who::Own)
                .or_default()
                .insert(read.clone());
            let users = self
                .users
                .entry((Who::Own, RBAC_GROUP.into(), resource.into()))
                .or_default();
            users.entry(read).or_default().insert(READS_THE_LIST.into());
        }
    }
}

/// The namespace, or `*` for the cluster, and then the suffix.
fn entry(place: &Place) -> String {
    format!(
        "{}{}",
        place.scope.namespace().map_or("*", |name| name.as_str()),
        place.suffix
    )
}

/// Whoever may patch the role can write the list, so an entry can only name a role of this grant.
fn read_entry(entry: &str) -> Option<Place> {
    let (namespace, suffix) = entry.split_at(entry.find(':').unwrap_or(entry.len()));
    let scope = match namespace {
        "*" => Scope::Cluster,
        name if is_dns_name(name) => Scope::of(name),
        _ => return None,
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-.:".contains(c);
    suffix.chars().all(is_allowed).then(|| Place {
        suffix: suffix.into(),
        scope,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_is_read_back_from_its_entry() {
        for who in [
            Who::Own,
            Who::User("system:serviceaccount:a:b".into()),
            Who::User("x y/z".into()),
        ] {
            for scope in [Scope::Cluster, Scope::of("shop")] {
                let place = Place::new(&who, &scope);
                assert_eq!(read_entry(&entry(&place)), Some(place));
            }
        }
    }

    #[test]
    fn an_entry_that_no_grant_wrote_names_nothing() {
        for entry in [":a", "../a", "shop:a/b", "Shop", "*a"] {
            assert_eq!(read_entry(entry), None, "{entry}");
        }
    }
}
