//! Picks the server and the credentials as kubectl does, but never falls back from a broken kubeconfig.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};

use crate::model::Text;

/// Flags that override the kubeconfig.
#[derive(Clone, Default)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub user: Option<Text>,
    pub groups: Vec<Text>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub insecure: bool,
}

#[derive(Clone)]
pub struct Connection {
    pub config: Config,
    pub user: Option<Text>,
    pub groups: Vec<Text>,
}

impl Connection {
    pub fn load(overrides: &Overrides) -> Result<Self> {
        let files = kubeconfig_files(overrides)?;
        let mut config = match &overrides.server {
            _ if !files.is_empty() => from_files(&files, overrides)?,
            Some(server) => Config::new(server.parse().context("the server's address is no URL")?),
            None => {
                ensure!(
                    overrides.context.is_none(),
                    "--context is given, but there is no kubeconfig"
                );
                ensure!(
                    env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
                    "there is no kubeconfig and this is no pod; give --kubeconfig, or --offline to use no cluster"
                );
                Config::incluster().context("cannot use the pod's ServiceAccount")?
            }
        };
        if let Some(token) = &overrides.token {
            (config.auth_info.token, config.auth_info.token_file) =
                (Some(token.as_str().into()), None);
        }
        if let Some(file) = &overrides.ca_file {
            config.root_cert_file = Some(file.clone());
        }
        config.tls_server_name = overrides.tls_server_name.clone().or(config.tls_server_name);
        config.accept_invalid_certs |= overrides.insecure;
        ensure!(
            config.cluster_url.scheme().is_some(),
            "the server's address must start with https:// or http://"
        );
        Ok(Self {
            config,
            user: overrides.user.clone(),
            groups: overrides.groups.clone(),
        })
    }
}

fn kubeconfig_files(overrides: &Overrides) -> Result<Vec<PathBuf>> {
    if let Some(file) = &overrides.kubeconfig {
        return Ok(vec![file.clone()]);
    }
    let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        return Ok(env::home_dir()
            .map(|home| home.join(".kube/config"))
            .filter(|file| file.exists())
            .into_iter()
            .collect());
    };
    let files: Vec<PathBuf> = env::split_paths(&list)
        .filter(|file| file.exists())
        .collect();
    ensure!(
        !files.is_empty(),
        "KUBECONFIG names no file that exists: {}",
        list.display()
    );
    Ok(files)
}

fn from_files(files: &[PathBuf], overrides: &Overrides) -> Result<Config> {
    let names = files
        .iter()
        .map(|file| file.display().to_string())
        .collect::<Vec<_>>()
        .join(", ");
    let load = || -> Result<Config> {
        let mut merged = Kubeconfig::default();
        for file in files {
            merged = merged.merge(read(file)?)?;
        }
        merged.current_context = overrides.context.clone().or(merged.current_context);
        let context = merged
            .contexts
            .iter()
            .find(|named| Some(&named.name) == merged.current_context.as_ref());
        let context = context
            .and_then(|named| named.context.clone())
            .unwrap_or_default();
        // kube would go on anonymously.
        if let Some(user) = context.user.filter(|user| !user.is_empty()) {
            ensure!(
                merged.auth_infos.iter().any(|named| named.name == user),
                "it has no user named {user}"
            );
        }
        let cluster = merged
            .clusters
            .iter_mut()
            .find(|named| named.name == context.cluster)
            .and_then(|it| it.cluster.as_mut());
        let mut proxy = None;
        if let Some(cluster) = cluster {
            cluster.server = overrides.server.clone().or(cluster.server.take());
            proxy = cluster
                .proxy_url
                .as_deref()
                .filter(|url| !url.is_empty())
                .map(str::parse)
                .transpose()
                .context("proxy-url")?;
        }
        // The environment's proxies are left to the transport, which knows NO_PROXY.
        let mut config = Config::try_from(merged)?;
        config.proxy_url = proxy;
        Ok(config)
    };
    load().with_context(|| format!("cannot use the kubeconfig {names}"))
}

fn read(file: &Path) -> Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::read_from(file).map_err(|error| match error {
        // The parser's message has an excerpt, which could show a token.
        KubeconfigError::Parse(_) => {
            let text = crate::input::read_text(file, crate::limits::TEXT_BYTES).unwrap_or_default();
            let syntax = crate::input::yaml::single(&text, &file.to_string_lossy().into()).err();
            syntax.unwrap_or_else(|| {
                anyhow!("{} does not have the shape of a kubeconfig", file.display())
            })
        }
        other => other.into(),
    })?;
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}
