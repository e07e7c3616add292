//! What `-o fix` says beside its roles.

use crate::installs::grant;
use crate::installs::operation::{Action, Installer, Operation};
use crate::installs::package::Package;
use crate::support::objects::{self, Edit};
use crate::support::{Cluster, unique};

#[test]
fn an_empty_fix_can_be_applied() {
    let cluster = Cluster::shared();
    let package = Package::of(&[], &[objects::config_map("a")]);
    for namespace in [cluster.namespace("nothing"), unique("absent")] {
        let admin = cluster.in_namespace(&cluster.admin, &namespace);
        let install = Operation {
            flags: "--create-namespace",
            ..Operation::new(Installer::Helm4, Action::Install, &package)
        };
        let fix = install.fix(&admin).exits(0).says("nothing to grant");
        assert!(grant::in_fix(&fix.stdout).is_empty(), "{fix}");
        admin.kubectl("apply -f -").stdin(&fix.stdout).succeeds();
    }
}

#[test]
fn a_fix_that_creates_the_missing_namespace_does_not_call_it_unsettled() {
    let cluster = Cluster::shared();
    let account = cluster.new_account("early");
    let package = Package::of(&[], &[objects::config_map("a").within(&unique("absent"))]);
    cluster.grant_cluster_wide(
        &account,
        "[{apiGroups: [''], resources: [namespaces], verbs: [get]}]",
    );
    let install = Operation::new(Installer::Kubectl, Action::Install, &package);
    install
        .check(&account)
        .report(1)
        .finding("namespace-missing");
    let fix = install.fix(&account).never_says("No grant settles");
    cluster.apply(&fix.stdout);
    install.check(&account).succeeds();
}
