//! Whatever the server or the way to it does, a run ends with the true answer or with "unknown".

mod certificates;
mod discovery;
mod flights;
mod identity;
mod kubeconfig;
mod lasting;
mod leaks;
mod oidc;
mod operators;
mod passing;
mod proxies;
mod renewal;
mod shortcut;
mod signals;
mod webhook;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::proxy::{Action, Call, Proxy};
use crate::support::{Cluster, Cmd, Folder, Identity, preflight};

const ACCESS_REVIEWS: &str = "selfsubjectaccessreviews";
const RULES_REVIEWS: &str = "selfsubjectrulesreviews";

const HELD: &str = "[
    {apiGroups: [''], resources: [configmaps, secrets, services, pods], verbs: [get, list, watch, create, patch]},
    {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [get, create, patch]}]";

/// Takes discovery, reads, access reviews and a rules review to judge.
const ALLOWED: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [''], resources: [pods, services], verbs: [get, list, watch]}]
";

const REFUSED: &str = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}\n";

/// An account, one install that it may do, and one that it may not.
struct Scene {
    account: Identity,
    allowed: PathBuf,
    refused: PathBuf,
    _folder: Folder,
}

impl Scene {
    fn on(cluster: &Cluster) -> Self {
        let account = cluster.new_account("faults");
        cluster.grant(&account, &account.namespace, HELD);
        let folder = Folder::new();
        let allowed = folder.write("allowed.yaml", ALLOWED);
        let refused = folder.write("refused.yaml", [ALLOWED, REFUSED].concat());
        Self {
            account,
            allowed,
            refused,
            _folder: folder,
        }
    }

    fn shared() -> &'static Self {
        static SHARED: LazyLock<Scene> = LazyLock::new(|| Scene::on(Cluster::shared()));
        &SHARED
    }

    /// For what an old server lacks. It is on [`Cluster::current`].
    fn current() -> &'static Self {
        static CURRENT: LazyLock<Scene> = LazyLock::new(|| Scene::on(Cluster::current()));
        &CURRENT
    }

    fn proxy(&self, hook: impl Fn(&mut Call) -> Action + Send + Sync + 'static) -> Proxy {
        Proxy::start(&self.account.kubeconfig, hook)
    }

    /// The check of `manifests`, with no kubeconfig yet.
    fn check(&self, manifests: &Path) -> Cmd {
        preflight("check --installer kubectl -n")
            .arg(&self.account.namespace)
            .arg("--manifests")
            .arg(manifests)
    }

    fn check_allowed(&self, kubeconfig: &Path) -> Cmd {
        self.check(&self.allowed).env("KUBECONFIG", kubeconfig)
    }

    /// Asserts that both installs get, by way of `kubeconfig`, the findings that they get directly.
    #[track_caller]
    fn is_judged_rightly_through(&self, kubeconfig: &Path) {
        for (manifests, code) in [(&self.allowed, 0), (&self.refused, 1)] {
            let direct = self
                .check(manifests)
                .env("KUBECONFIG", &self.account.kubeconfig)
                .report(code);
            let indirect = self
                .check(manifests)
                .env("KUBECONFIG", kubeconfig)
                .words("--timeout 5m")
                .report(code);
            assert_eq!(indirect.findings(), direct.findings());
            assert_eq!(
                indirect["identity"]["username"],
                self.account.username.as_str()
            );
        }
    }
}

/// A hook that does `fault` to requests for `resource`, and forwards the rest.
fn only(resource: &'static str, fault: impl Fn() -> Action) -> impl Fn(&mut Call) -> Action {
    move |call| {
        if call.is(resource) {
            fault()
        } else {
            Action::Forward
        }
    }
}
