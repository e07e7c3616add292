//! Picks the server and the credentials as kubectl does, but never falls back from a broken kubeconfig.

use std::env;
use std::path::PathBuf;

use http::HeaderValue;
use http::uri::InvalidUri;
use kube::Config;
use kube::config::{Context, InClusterError, Kubeconfig, NamedCluster, NamedContext};

use super::kubeconfig::{self, LoadError};
use super::oidc::Origin;
use crate::model::{Identity, Text};

/// Names the context and the cluster that stand in where only a flag gives the server.
const FROM_FLAGS: &str = "rbac-preflight:flags";

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "there is no kubeconfig and this is no pod; give --kubeconfig, or --offline to use no cluster"
    )]
    NoCluster,
    #[error("--context is given, but there is no kubeconfig")]
    ContextWithoutKubeconfig,
    #[error("--cluster or --user is given, but there is no kubeconfig")]
    EntryWithoutKubeconfig,
    #[error("KUBECONFIG names no file that exists: {0}")]
    FindKubeconfig(String),
    #[error("cannot use the kubeconfig {files}")]
    LoadKubeconfig {
        files: String,
        source: Box<LoadError>,
    },
    #[error("cannot use the pod's ServiceAccount")]
    LoadServiceAccount(#[source] InClusterError),
    #[error("the server's address is no URL")]
    ParseServer(#[source] InvalidUri),
    #[error("the server's address must start with https:// or http://")]
    ServerWithoutScheme,
    #[error("a group to impersonate needs a user too")]
    GroupWithoutUser,
    #[error("--as or --as-group cannot be sent: it has a character that no header can carry")]
    UnsendableImpersonation,
}

/// Flags that override the kubeconfig.
#[derive(Clone, Default)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The kubeconfig's cluster and user that take the place of the context's.
    pub cluster: Option<String>,
    pub credentials: Option<String>,
    /// Whom to impersonate.
    pub user: Option<Text>,
    pub groups: Vec<Text>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure: bool,
    /// As in kubectl, a pod's own namespace is the default where the context names none.
    pub defaults_to_pod_namespace: bool,
}

impl Overrides {
    pub fn impersonation(&self) -> Result<Option<Impersonation>, ConfigError> {
        let Some(user) = &self.user else {
            if !self.groups.is_empty() {
                return Err(ConfigError::GroupWithoutUser);
            }
            return Ok(None);
        };
        Ok(Some(Impersonation {
            user: user.clone(),
            groups: self.groups.clone(),
        }))
    }
}

/// A user to act as, with the groups that were named for it.
#[derive(Clone)]
pub struct Impersonation {
    pub user: Text,
    pub groups: Vec<Text>,
}

impl Impersonation {
    pub fn identity(&self) -> Identity {
        Identity::impersonated(&self.user, &self.groups)
    }
}

pub struct Connection {
    pub config: Config,
    /// From the flags. It takes the place of the kubeconfig's own.
    pub impersonation: Option<Impersonation>,
    /// The credentials are those that the pod was given.
    pub is_in_cluster: bool,
    pub(super) origin: Origin,
}

impl Connection {
    pub fn load(overrides: &Overrides) -> Result<Self, ConfigError> {
        let impersonation = overrides.impersonation()?;
        let mut names = overrides.user.iter().chain(&overrides.groups);
        if names.any(|name| HeaderValue::from_str(name).is_err()) {
            return Err(ConfigError::UnsendableImpersonation);
        }
        let files = kubeconfig_files(overrides)?;
        if files.is_empty() && (overrides.cluster.is_some() || overrides.credentials.is_some()) {
            return Err(ConfigError::EntryWithoutKubeconfig);
        }
        let mut is_in_cluster = false;
        let mut config = if !files.is_empty() {
            from_files(&files, overrides).map_err(|source| {
                let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                ConfigError::LoadKubeconfig {
                    files: names.join(", "),
                    source: source.into(),
                }
            })?
        } else if let Some(server) = &overrides.server {
            Config::new(server.parse().map_err(ConfigError::ParseServer)?)
        } else {
            is_in_cluster = overrides.token.is_none();
            from_pod(overrides)?
        };
        if files.is_empty() {
            take_pod_namespace(&mut config, overrides);
        }
        if let Some(token) = &overrides.token {
            config.auth_info.token = Some(token.as_str().into());
            config.auth_info.token_file = None;
        }
        if let Some(file) = &overrides.client_certificate {
            config.auth_info.client_certificate = Some(file.clone());
            config.auth_info.client_certificate_data = None;
        }
        if let Some(file) = &overrides.client_key {
            config.auth_info.client_key = Some(file.clone());
            config.auth_info.client_key_data = None;
        }
        if let Some(file) = &overrides.ca_file {
            config.root_cert_file = Some(file.clone());
            // As in kubectl, an authority from a flag also undoes the kubeconfig's `insecure-skip-tls-verify`.
            config.accept_invalid_certs = false;
        }
        if let Some(name) = &overrides.tls_server_name {
            config.tls_server_name = Some(name.clone());
        }
        config.accept_invalid_certs |= overrides.insecure;
        if config.cluster_url.scheme().is_none() {
            return Err(ConfigError::ServerWithoutScheme);
        }
        Ok(Self {
            config,
            impersonation,
            is_in_cluster,
            origin: Origin {
                files,
                overrides: overrides.clone(),
            },
        })
    }

    /// The server's URL, without any credentials in it.
    pub(super) fn url(&self) -> String {
        let url = &self.config.cluster_url;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let host = authority
            .rsplit_once('@')
            .map_or(authority, |(_, host)| host);
        let scheme = url.scheme_str().unwrap_or_default();
        format!("{scheme}://{host}{}", url.path().trim_end_matches('/'))
    }

    /// The kubeconfig's own `as`.
    pub(super) fn configured_impersonation(&self) -> Option<Impersonation> {
        let auth_info = &self.config.auth_info;
        let user = auth_info.impersonate.as_ref()?;
        let groups = auth_info
            .impersonate_groups
            .iter()
            .flatten()
            .map(Text::from)
            .collect();
        Some(Impersonation {
            user: user.into(),
            groups,
        })
    }
}

fn kubeconfig_files(overrides: &Overrides) -> Result<Vec<PathBuf>, ConfigError> {
    if let Some(file) = &overrides.kubeconfig {
        return Ok(vec![file.clone()]);
    }
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    if list.is_empty() {
        let default = kube_folder().map(|folder| folder.join("config"));
        return Ok(default.into_iter().filter(|file| file.exists()).collect());
    }
    let files: Vec<PathBuf> = env::split_paths(&list)
        .filter(|file| file.exists())
        .collect();
    if files.is_empty() {
        return Err(ConfigError::FindKubeconfig(list.display().to_string()));
    }
    Ok(files)
}

/// `~/.kube`. On Windows, kubectl first tries two other homes for a kubeconfig.
pub fn kube_folder() -> Option<PathBuf> {
    let variable = |name: &str| env::var(name).ok().filter(|_| cfg!(windows));
    let on_home_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH"));
    let others = [
        variable("HOME"),
        on_home_drive.map(|(drive, path)| drive + &path),
    ];
    let mut others = others.into_iter().flatten().map(PathBuf::from);
    let home = others.find(|home| home.join(".kube/config").exists());
    Some(home.or_else(env::home_dir)?.join(".kube"))
}

fn from_pod(overrides: &Overrides) -> Result<Config, ConfigError> {
    if overrides.context.is_some() {
        return Err(ConfigError::ContextWithoutKubeconfig);
    }
    if env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return Err(ConfigError::NoCluster);
    }
    Config::incluster().map_err(ConfigError::LoadServiceAccount)
}

fn take_pod_namespace(config: &mut Config, overrides: &Overrides) {
    if overrides.defaults_to_pod_namespace
        && let Ok(pod) = Config::incluster()
    {
        let variable = env::var("POD_NAMESPACE")
            .ok()
            .filter(|name| !name.is_empty());
        config.default_namespace = variable.unwrap_or(pod.default_namespace);
    }
}

pub(super) fn from_files(files: &[PathBuf], overrides: &Overrides) -> Result<Config, LoadError> {
    let mut kubeconfig = kubeconfig::merged(files)?;
    if let Some(name) = &overrides.context {
        kubeconfig.current_context = Some(name.clone());
    }
    let names_a_server = overrides.server.is_some() || overrides.cluster.is_some();
    if names_a_server && kubeconfig.current_context.is_none() {
        add_empty_context(&mut kubeconfig);
    }
    let mut context = Context::default();
    if let Some(current) = current_context(&mut kubeconfig) {
        if let Some(name) = &overrides.cluster {
            current.cluster.clone_from(name);
        }
        if let Some(name) = &overrides.credentials {
            current.user = Some(name.clone());
        }
        context = current.clone();
    }
    // kube would go on anonymously.
    if let Some(user) = context.user
        && !user.is_empty()
        && !kubeconfig.auth_infos.iter().any(|named| named.name == user)
    {
        return Err(LoadError::FindUser(user));
    }
    let mut proxy = None;
    if let Some(named) = kubeconfig
        .clusters
        .iter_mut()
        .find(|named| named.name == context.cluster)
    {
        let cluster = named.cluster.get_or_insert_default();
        if let Some(server) = &overrides.server {
            cluster.server = Some(server.clone());
        }
        if let Some(url) = &cluster.proxy_url {
            proxy = Some(url.parse().map_err(LoadError::ParseProxy)?);
        }
    }
    // The environment's proxies are left to the transport, which knows NO_PROXY.
    let mut config = Config::try_from(kubeconfig)?;
    config.proxy_url = proxy;
    if context.namespace.is_none() {
        take_pod_namespace(&mut config, overrides);
    }
    Ok(config)
}

fn current_context(kubeconfig: &mut Kubeconfig) -> Option<&mut Context> {
    let name = kubeconfig.current_context.as_ref()?;
    let named = kubeconfig
        .contexts
        .iter_mut()
        .find(|named| named.name == *name)?;
    named.context.as_mut()
}

/// With no context, client-go takes nothing from the file, and the flags say all.
fn add_empty_context(kubeconfig: &mut Kubeconfig) {
    let context = Context {
        cluster: FROM_FLAGS.into(),
        ..Context::default()
    };
    kubeconfig.current_context = Some(FROM_FLAGS.into());
    kubeconfig.contexts.push(NamedContext {
        name: FROM_FLAGS.into(),
        context: Some(context),
        ..NamedContext::default()
    });
    kubeconfig.clusters.push(NamedCluster {
        name: FROM_FLAGS.into(),
        ..NamedCluster::default()
    });
}
