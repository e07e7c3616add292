//! Granting rights, and waiting until the authorizer has caught up.

use serde_json::{Value, json};

use super::{Cluster, Identity, documents, eventually, items, text, unique};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

impl Cluster {
    /// Grants `rules`, a YAML list as in a Role, in one namespace.
    pub fn grant(&self, to: &Identity, namespace: &str, rules: &str) {
        self.create_grant(&to.username, Some(namespace), &documents(rules)[0]);
        self.await_authorizer();
    }

    /// Grants `rules`, a YAML list as in a ClusterRole, everywhere.
    pub fn grant_cluster_wide(&self, to: &Identity, rules: &str) {
        self.create_grant(&to.username, None, &documents(rules)[0]);
        self.await_authorizer();
    }

    /// Binds an existing ClusterRole, such as `admin`, in one namespace or everywhere.
    pub fn bind(&self, to: &Identity, cluster_role: &str, namespace: Option<&str>) {
        self.create_binding(&to.username, namespace, "ClusterRole", cluster_role);
        self.await_authorizer();
    }

    /// Creates a role and its binding without waiting for the authorizer, and returns their paths.
    pub fn create_grant(
        &self,
        username: &str,
        namespace: Option<&str>,
        rules: &Value,
    ) -> [String; 2] {
        let name = unique("grant");
        let roles = collection(namespace, "roles");
        self.create(&roles, &json!({"metadata": {"name": name}, "rules": rules}));
        let kind = if namespace.is_some() {
            "Role"
        } else {
            "ClusterRole"
        };
        [
            format!("{roles}/{name}"),
            self.create_binding(username, namespace, kind, &name),
        ]
    }

    fn create_binding(
        &self,
        username: &str,
        namespace: Option<&str>,
        kind: &str,
        role: &str,
    ) -> String {
        let name = unique("grant");
        let bindings = collection(namespace, "rolebindings");
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": kind, "name": role},
            "subjects": [{"kind": "User", "name": username}],
        });
        self.create(&bindings, &binding);
        format!("{bindings}/{name}")
    }

    /// The server's answer to a SubjectAccessReview with this `spec`.
    pub fn allows(&self, spec: &Value) -> bool {
        self.allowed_by(spec).is_some()
    }

    /// The authorizer's reason, if it allows a SubjectAccessReview with this `spec`.
    pub fn allowed_by(&self, spec: &Value) -> Option<String> {
        let review = self.create(
            "/apis/authorization.k8s.io/v1/subjectaccessreviews",
            &json!({"spec": spec}),
        );
        let status = &review["status"];
        (status["allowed"] == true).then(|| text(&status["reason"]).to_owned())
    }

    /// Waits until every RBAC change made so far is in force. The authorizer follows each of the four kinds in
    /// order, so once it honours a new object of each kind it has seen all earlier changes, deletions included.
    pub fn await_authorizer(&self) {
        let user = unique("barrier");
        let grants =
            [(None, "nodes"), (Some("kube-public"), "pods")].map(|(namespace, resource)| {
                let rules =
                    json!([{"apiGroups": [""], "resources": [resource], "verbs": ["barrier"]}]);
                let attributes =
                    json!({"verb": "barrier", "resource": resource, "namespace": namespace});
                (
                    self.create_grant(&user, namespace, &rules),
                    json!({"user": user, "resourceAttributes": attributes}),
                )
            });
        for (paths, review) in grants {
            eventually("the authorizer has caught up", || self.allows(&review));
            paths.iter().rev().for_each(|path| self.remove(path));
        }
    }

    /// Waits until every aggregated ClusterRole holds exactly the rules of the roles that it selects by `matchLabels`.
    pub fn await_aggregation(&self) {
        eventually("roles are aggregated", || {
            let roles = self.list(&collection(None, "roles"));
            roles.iter().all(|role| is_aggregated(role, &roles))
        });
    }
}

fn is_aggregated(role: &Value, all: &[Value]) -> bool {
    let selectors = items(&role["aggregationRule"]["clusterRoleSelectors"]);
    if selectors.is_empty()
        || selectors
            .iter()
            .any(|selector| !selector["matchExpressions"].is_null())
    {
        return true;
    }
    let selects = |selector: &Value, other: &Value| {
        let mut wanted = selector["matchLabels"].as_object().into_iter().flatten();
        wanted.all(|(label, value)| other["metadata"]["labels"][label] == *value)
    };
    let sources = all
        .iter()
        .filter(|other| *other != role && selectors.iter().any(|s| selects(s, other)));
    let wanted: Vec<_> = sources.flat_map(|source| items(&source["rules"])).collect();
    let held = items(&role["rules"]);
    // With nothing to fill in, the controller leaves the rules that the role was written with.
    wanted.is_empty()
        || (wanted.iter().all(|rule| held.contains(rule))
            && held.iter().all(|r| wanted.contains(&r)))
}

fn collection(namespace: Option<&str>, resource: &str) -> String {
    match namespace {
        Some(namespace) => format!("{RBAC}/namespaces/{namespace}/{resource}"),
        None => format!("{RBAC}/cluster{resource}"),
    }
}
