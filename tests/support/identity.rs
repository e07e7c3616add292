//! Someone who can run programs against a cluster.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Cluster, Cmd, Helm, documents, preflight, text, tool, unique};

#[derive(Clone)]
pub struct Identity {
    pub name: String,
    /// The account's namespace, and the default one of its kubeconfig.
    pub namespace: String,
    /// As the server knows it: `system:serviceaccount:NAMESPACE:NAME`.
    pub username: String,
    pub token: String,
    pub kubeconfig: PathBuf,
}

impl Identity {
    /// The program under test, as this identity. `words` is split at white space.
    pub fn preflight(&self, words: &str) -> Cmd {
        preflight(words).env("KUBECONFIG", &self.kubeconfig)
    }

    /// The spec of a SubjectAccessReview of this ServiceAccount. `key` is `resourceAttributes` or `nonResourceAttributes`.
    pub fn review(&self, key: &str, attributes: &Value) -> Value {
        let home = self.username.split(':').nth(2).unwrap();
        let own_group = format!("system:serviceaccounts:{home}");
        let groups = ["system:authenticated", "system:serviceaccounts", &own_group];
        json!({"user": self.username, "groups": groups, key: attributes})
    }

    pub fn kubectl(&self, words: &str) -> Cmd {
        Cmd::new(tool("k8s/bin/kubectl"))
            .without_go_garbage_collection()
            .words(words)
            .env("KUBECONFIG", &self.kubeconfig)
    }

    pub fn helm(&self, helm: Helm, words: &str) -> Cmd {
        helm.command(words).env("KUBECONFIG", &self.kubeconfig)
    }
}

impl Cluster {
    /// A ServiceAccount with no rights, in a new namespace of its own.
    pub fn new_account(&self, name: &str) -> Identity {
        self.account(&self.namespace(name), name)
    }

    /// The ServiceAccount of this name, which is created unless it exists.
    pub fn account(&self, namespace: &str, name: &str) -> Identity {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        let (status, body) = self.request("POST", &accounts, &json!({"metadata": {"name": name}}));
        assert!(
            matches!(status, 201 | 409),
            "cannot create account {namespace}/{name}: {body}"
        );
        let issued = self.create(
            &format!("{accounts}/{name}/token"),
            &json!({"spec": {"expirationSeconds": 86400}}),
        );
        let username = format!("system:serviceaccount:{namespace}:{name}");
        self.with_token(text(&issued["status"]["token"]), &username, namespace, name)
    }

    /// The same identity with another default namespace.
    pub fn in_namespace(&self, who: &Identity, namespace: &str) -> Identity {
        self.with_token(&who.token, &who.username, namespace, &who.name)
    }

    fn with_token(&self, token: &str, username: &str, namespace: &str, name: &str) -> Identity {
        let mut config =
            documents(&std::fs::read_to_string(&self.admin.kubeconfig).unwrap()).remove(0);
        config["users"][0]["user"]["token"] = token.into();
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        let kubeconfig = self.file(&unique("kubeconfig"));
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        // Helm warns about a kubeconfig that others can read.
        std::fs::set_permissions(
            &kubeconfig,
            std::os::unix::fs::PermissionsExt::from_mode(0o600),
        )
        .unwrap();
        Identity {
            name: name.into(),
            namespace: namespace.into(),
            username: username.into(),
            token: token.into(),
            kubeconfig,
        }
    }
}
