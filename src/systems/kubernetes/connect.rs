//! From kubectl's flags and the kubeconfig to a cluster that is known to answer.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use sha2::{Digest, Sha256};

use super::cluster::{ApiError, Call, collection_url, object_url};
use super::kinds::NAMESPACE;
use super::login::{FOREIGN_KEY, Login};
use super::{Cluster, Json};
use crate::error::{Error, Result};
use crate::plan::Target;
use crate::words::{hex, nearest, pattern, sample};

#[derive(Clone, Debug)]
pub enum Scope {
    /// This namespace, or else the context's.
    Namespace(Option<String>),
    AllNamespaces,
}

#[derive(Clone, Debug)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Without `context`, this one if the kubeconfig has it, before the current one.
    pub preferred: Option<String>,
    pub scope: Scope,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Duration,
    /// A credential plugin must not use the terminal.
    pub is_unattended: bool,
}

impl Connection {
    /// Builds the client. Nothing is sent yet.
    pub async fn open(&self) -> Result<Cluster> {
        let (mut config, context) = self.config().await?;
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        let agent = concat!("triage/", env!("CARGO_PKG_VERSION"));
        config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(agent)));
        // kube would resend after a 503 or 504, when a write may already have landed.
        config.default_retry = false;
        let namespace = match &self.scope {
            Scope::Namespace(given) => {
                Some(given.clone().unwrap_or_else(|| config.default_namespace.clone()))
            }
            Scope::AllNamespaces => None,
        };
        let target = Target {
            context,
            server: Some(config.cluster_url.to_string().trim_end_matches('/').to_owned()),
            authority: config.root_cert.as_ref().map(|all| hex(&Sha256::digest(all.concat())[..8])),
            namespace,
            impersonating: self.impersonate.clone(),
            as_groups: self.impersonate_groups.clone(),
            kubeconfig: self.kubeconfig.as_ref().map(|path| path.display().to_string()),
            ..Target::default()
        };
        match Login::open(config, self.request_timeout, self.is_unattended).await {
            Ok(login) => Ok(Cluster::new(login, self.request_timeout, target)),
            Err(error) => Err(Error::cannot_run(
                format!("cannot load the credentials{}: {error:#}", of_context(&target)),
                LOG_IN,
            )),
        }
    }

    /// Why a client certificate does not get in, if that is so. Any other failure says nothing about it.
    pub async fn why_kept_out(&self) -> Option<&'static str> {
        let cluster = match self.open().await {
            Ok(cluster) => cluster,
            Err(error) => return error.to_string().contains(FOREIGN_KEY).then_some(FOREIGN_KEY),
        };
        let error = cluster.json(&Call::get("/api".to_owned())).await.err()?;
        if error.code == Some(401) {
            Some("the server does not know its authority as one for clients")
        } else if error.message.contains("BadSignature") {
            Some("the kubeconfig's authority has the name of the server's, and another key")
        } else {
            None
        }
    }

    fn file(&self) -> std::result::Result<Kubeconfig, KubeconfigError> {
        if let Some(path) = &self.kubeconfig {
            return Kubeconfig::read_from(path);
        }
        // kubectl passes over the files of the list that do not exist.
        let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
        match &Vec::from_iter(std::env::split_paths(&list).filter(|path| path.exists()))[..] {
            [] => Kubeconfig::read(),
            paths => paths
                .iter()
                .try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?)),
        }
    }

    /// Each context's name, and its namespace if it has one.
    pub fn contexts(&self) -> Vec<(String, Option<String>)> {
        let all = self.file().into_iter().flat_map(|file| file.contexts);
        all.map(|it| (it.name, it.context.and_then(|context| context.namespace))).collect()
    }

    /// A file name for the context and its server.
    pub fn fingerprint(&self) -> Option<String> {
        let file = self.file().ok()?;
        let context = self.context.as_ref().or(file.current_context.as_ref())?;
        Some(hex(&Sha256::digest(format!("{context} {}", cluster_of(&file, context)?.server.as_ref()?))[..8]))
    }

    async fn config(&self) -> Result<(kube::Config, Option<String>)> {
        let kubeconfig = match self.file() {
            Ok(kubeconfig) => kubeconfig,
            Err(error) => {
                let named = self.kubeconfig.is_some()
                    || self.context.is_some()
                    || std::env::var_os("KUBECONFIG").is_some();
                if !named && let Ok(config) = kube::Config::incluster() {
                    return Ok((config, None));
                }
                // A YAML error goes on to quote the file, keys and tokens included.
                let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
                let hint = "Point --kubeconfig or KUBECONFIG at a valid file, or try `triage demo`, which needs none.";
                return Err(Error::cannot_run(format!("no usable kubeconfig: {reason}"), hint));
            }
        };
        let known: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let choices = match known.as_slice() {
            [] => "It has no context; add one, or point --kubeconfig at another file.".to_owned(),
            known => format!("Choose one with --context: {}.", sample(known)),
        };
        let current = kubeconfig.current_context.clone().filter(|name| !name.is_empty());
        let preferred = self.preferred.clone().filter(|name| known.contains(&name.as_str()));
        let Some(context) = self.context.clone().or(preferred).or(current) else {
            return Err(Error::cannot_run("the kubeconfig has no current context", choices));
        };
        if !known.contains(&context.as_str()) {
            let hint =
                nearest(&context, known).map_or(choices, |near| format!("Did you mean --context {near}?"));
            return Err(Error::cannot_run(format!("the kubeconfig has no context {context}"), hint));
        }
        let options = KubeConfigOptions { context: Some(context.clone()), ..Default::default() };
        let own_proxy = cluster_of(&kubeconfig, &context).and_then(|it| it.proxy_url.as_ref()?.parse().ok());
        match kube::Config::from_custom_kubeconfig(kubeconfig, &options).await {
            Ok(mut config) => {
                config.proxy_url = proxy(&config, own_proxy);
                Ok((config, Some(context)))
            }
            Err(error) => Err(Error::cannot_run(
                format!("context {context} is unusable: {error}"),
                "Check its cluster and user with `kubectl config view --minify`.",
            )),
        }
    }
}

fn cluster_of<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a kube::config::Cluster> {
    let name = &kubeconfig.contexts.iter().find(|it| it.name == context)?.context.as_ref()?.cluster;
    kubeconfig.clusters.iter().find(|it| it.name == *name)?.cluster.as_ref()
}

/// As kubectl: the kubeconfig's proxy is used whatever NO_PROXY says. The environment's is not used
/// for loopback, and needs no scheme.
fn proxy(config: &kube::Config, own: Option<http::Uri>) -> Option<http::Uri> {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback());
    let ambient = config.proxy_url.clone().filter(|_| !is_local);
    own.or_else(|| {
        ambient
            .and_then(|it| if it.scheme().is_some() { Some(it) } else { format!("http://{it}").parse().ok() })
    })
}

const LOG_IN: &str = "Log in again, or renew the kubeconfig's token, then rerun. If it has a certificate, `triage certs` checks it.";

fn of_context(target: &Target) -> String {
    target.context.as_ref().map_or(String::new(), |context| format!(" of context {context}"))
}

impl Cluster {
    /// Makes sure that the server answers, and learns which cluster it is.
    pub async fn probe(&mut self) -> Result<()> {
        let system = Call::get(object_url(&NAMESPACE.at(None, "kube-system")));
        let (reached, system) = futures::join!(self.reach(), self.json(&system));
        self.target.cluster_id = system.ok().and_then(|it| it.typed("metadata.uid"));
        reached
    }

    /// One request that tells an unreachable server, bad credentials and a mistyped namespace apart.
    async fn reach(&self) -> Result<()> {
        let namespace = self.target.namespace.as_deref();
        let url = namespace.map_or("/api".to_owned(), |name| object_url(&NAMESPACE.at(None, name)));
        let Err(error) = self.json(&Call::get(url)).await else { return Ok(()) };
        let (server, context) = (self.target.server.as_deref().unwrap_or_default(), of_context(&self.target));
        Err(match (&error, namespace) {
            (ApiError { code: Some(401), .. }, _) => Error::cannot_run(
                format!("{server} rejected the credentials{context}; they may have expired ({error})"),
                LOG_IN,
            ),
            (ApiError { code: Some(403), message, .. }, _) if message.contains("cannot impersonate") => {
                Error::cannot_run(
                    format!("--as was refused: {error}"),
                    "Drop --as, or get the impersonate right.",
                )
            }
            // Rights inside a namespace need not include reading the Namespace itself.
            (ApiError { code, reason, .. }, _) if *code == Some(403) || reason == "Forbidden" => {
                return Ok(());
            }
            (ApiError { code: Some(404), reason, .. }, Some(name)) if reason == "NotFound" => {
                Error::cannot_run(
                    format!("{server} has no namespace {name}"),
                    self.namespace_hint(name).await,
                )
            }
            (ApiError { code: None, message, .. }, _)
                if pattern!("(?i)x509|certificate").is_match(message) =>
            {
                Error::cannot_run(
                    format!("TLS to the API server {server}{context} failed: {error}"),
                    "`triage certs` works without the API, and says which certificate is at fault.",
                )
            }
            _ => Error::cannot_run(
                format!("cannot reach the API server {server}{context}: {error}"),
                "Check the VPN or tunnel and --context. If the server is only slow, raise --request-timeout.",
            ),
        })
    }

    async fn namespace_hint(&self, typed: &str) -> String {
        let list = self.json(&Call::get(collection_url(&NAMESPACE, None))).await.unwrap_or_default();
        match nearest(typed, list.items("items").iter().map(|namespace| namespace.text("metadata.name"))) {
            Some(near) => format!("Did you mean -n {near}?"),
            None => "Check --context, and list the names with `kubectl get namespaces`.".to_owned(),
        }
    }
}
