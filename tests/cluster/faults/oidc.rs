//! The `oidc` auth provider. A proxy plays the issuer, and hands out a ServiceAccount's token as the ID token.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::Scene;
use super::kubeconfig::config_with_user;
use crate::support::proxy::{Action, Proxy};
use crate::support::{Folder, documents, tool};

/// Each refresh replaces the refresh token.
fn issuer() -> Proxy {
    let url = Arc::new(OnceLock::new());
    let own_url = url.clone();
    let issuer = Scene::shared().proxy(move |call| {
        let answer = if call.is("token") {
            json!({"id_token": Scene::shared().account.token, "refresh_token": "second", "access_token": "unused"})
        } else {
            json!({"token_endpoint": format!("{}/token", own_url.get().unwrap())})
        };
        Action::json(200, &answer)
    });
    url.set(issuer.url().to_owned()).unwrap();
    issuer
}

fn kubeconfig(folder: &Folder, issuer: &Proxy, id_token: &str) -> PathBuf {
    let through = documents(&fs::read_to_string(issuer.kubeconfig()).unwrap()).remove(0);
    let settings = json!({
        "idp-issuer-url": issuer.url(), "client-id": "kubectl", "id-token": id_token, "refresh-token": "first",
        "idp-certificate-authority": through["clusters"][0]["cluster"]["certificate-authority"],
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": settings}});
    folder.write("config", config_with_user(user))
}

fn expired() -> String {
    format!(
        "e30.{}.c2ln",
        BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000000000}"#)
    )
}

#[test]
fn a_refresh_stores_the_new_refresh_token() {
    for id_token in [expired(), String::new()] {
        let (folder, issuer) = (Folder::new(), issuer());
        let config = kubeconfig(&folder, &issuer, &id_token);
        let check = || Scene::shared().check_allowed(&config);
        let kubectl = tool("k8s/bin/kubectl");
        check().env("PATH", kubectl.parent().unwrap()).succeeds();
        assert!(
            fs::read_to_string(&config)
                .unwrap()
                .contains("refresh-token: second")
        );

        check().env("PATH", folder.path()).succeeds();
        assert_eq!(issuer.count("token"), 1);
    }
}

#[test]
fn without_kubectl_the_refresh_token_is_not_spent() {
    let (folder, issuer) = (Folder::new(), issuer());
    let config = kubeconfig(&folder, &issuer, &expired());
    let check = Scene::shared()
        .check_allowed(&config)
        .env("PATH", folder.path());
    check.exits(3).says("no kubectl on PATH");
    assert!(issuer.calls().is_empty());
}
