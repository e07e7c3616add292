//! How one version of a grant finds the roles of the last.
//!
//! `kubectl apply` deletes nothing, so a role that is no longer needed has to be written once more, with no rules and
//! no subject. A tenant cannot list roles to find it. So one role of a grant lists the others in an annotation, and lets
//! an installer read it.

use std::collections::BTreeSet;

use super::{Lasting, Place, User};
use crate::facts::Facts;
use crate::model::{Access, Key, RBAC_GROUP, Read, Reader, Scope, Who};
use crate::rbac::grant::is_dns_name;

pub const ANNOTATION: &str = "rbac-preflight/roles";

/// `kubectl apply` keeps a second copy, and the server allows 256 KiB of annotations.
const LONGEST_LIST: usize = 64 * 1024;

const READS_THE_LIST: &str = "the next -o rbac finds this grant's roles in this one";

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
        let usual_keepers = [Scope::of(&self.owner.namespace), Scope::Cluster]
            .map(|scope| Place::new(&Who::Own, &scope));
        self.compare_with_applied(&places, &usual_keepers, facts);

        let is_one_role_at_home = places.len() == 1 && places.contains(&usual_keepers[0]);
        let usual = usual_keepers.iter().find(|place| places.contains(place));
        if let Some(keeper) = usual.or(places.first())
            && !is_one_role_at_home
        {
            self.write_register(keeper, &places);
        }
    }

    /// Finds the roles that this version retires, and those of others that it would overwrite.
    fn compare_with_applied(&mut self, places: &BTreeSet<Place>, usual: &[Place], facts: &Facts) {
        let mut applied = BTreeSet::new();
        for place in places.iter().chain(usual) {
            let key = self.owner.role(place);
            let Read::Found(role) = facts.get(&key, Reader::Anyone) else {
                continue;
            };
            if self.owner.owns(&role) {
                let list = role.annotation(ANNOTATION).unwrap_or_default();
                applied.extend(list.split_whitespace().filter_map(read_entry));
                applied.insert(place.clone());
            } else if places.contains(place) {
                self.overwritten.insert(key);
            }
        }
        applied.retain(|place| !places.contains(place) && self.may_give_rights(place, facts));
        self.retired = applied;
    }

    fn may_give_rights(&self, place: &Place, facts: &Facts) -> bool {
        match facts.get(&self.owner.role(place), Reader::Anyone) {
            Read::Found(role) => {
                self.owner.owns(&role) && role.role().is_some_and(|role| !role.rules.is_empty())
            }
            Read::Absent | Read::Pending => false,
            // A role goes with its namespace, and could not be written there.
            Read::Forbidden | Read::Failed(_) => place.scope.namespace().is_none_or(|name| {
                let namespace = facts.get(&Key::namespace(name), Reader::Anyone);
                !matches!(namespace, Read::Absent)
            }),
        }
    }

    fn write_register(&mut self, keeper: &Place, places: &BTreeSet<Place>) {
        let list = Vec::from_iter(places.iter().map(entry)).join(" ");
        if list.len() > LONGEST_LIST {
            let what = "emptying these roles once they are no longer needed, since they are too many to list";
            self.omissions.insert(what.into());
        } else {
            self.register = Some((keeper.clone(), list));
        }
    }

    /// Lets the installer print the next version itself.
    pub fn let_subject_read_register(&mut self) {
        let Some((keeper, _)) = &self.register else {
            return;
        };
        if !keeper.suffix.is_empty() {
            return;
        }
        let resource = if keeper.scope.is_cluster() {
            "clusterroles"
        } else {
            "roles"
        };
        let read = Access::new("get", RBAC_GROUP, resource)
            .named(&self.owner.name)
            .within(&keeper.scope);
        let granted = self.fix.grants.entry(Who::Own).or_default();
        granted.insert(read.clone());
        self.users
            .add(&Who::Own, read, User::Reason(READS_THE_LIST.into()));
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
