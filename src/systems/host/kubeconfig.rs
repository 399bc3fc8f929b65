//! The certificates in a kubeconfig.

use std::path::Path;

use anyhow::{Result, anyhow};
use base64::Engine;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Certificate;
use crate::systems::kubernetes::{Connection, Json, Scope};

/// A context, with its user's and its cluster's certificates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Login {
    pub context: String,
    pub is_current: bool,
    pub user: String,
    pub server: String,
    /// Its `tls-server-name`, which is asked for and checked in place of the server's host.
    #[serde(default)]
    pub server_name: Option<String>,
    #[serde(default)]
    pub skips_verification: bool,
    pub client: Option<Certificate>,
    /// The certificate is in the kubeconfig itself, and not in a file that it names.
    pub is_embedded: bool,
    pub authorities: Vec<Certificate>,
}

pub(super) fn parse(text: &str) -> Result<Value> {
    // A snippet would quote the file, keys included.
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| anyhow!("it is not valid YAML: {error}"))
}

/// An entry of `users` or `clusters`.
pub(super) fn entry<'a>(config: &'a Value, kind: &str, name: &str) -> &'a Value {
    config
        .items(&format!("{kind}s"))
        .iter()
        .find(|it| it["name"] == name)
        .map_or(&Value::Null, |it| &it[kind])
}

pub(super) fn logins(path: &Path, config: &Value) -> Result<Vec<Login>> {
    let certificates =
        |entry: &Value, field: &str| match (entry.opt(&format!("{field}-data")), entry.opt(field)) {
            (Some(data), _) => {
                let pem = base64::engine::general_purpose::STANDARD
                    .decode(data.split_whitespace().collect::<String>());
                Some(Certificate::all_in(&pem.unwrap_or_default()))
                    .filter(|all| !all.is_empty())
                    .ok_or(anyhow!("a {field}-data is not a certificate"))
            }
            (_, Some(file)) => match std::fs::read(path.with_file_name("").join(file)) {
                Ok(pem) => Ok(Certificate::all_in(&pem)),
                Err(error) => Err(anyhow!("it names {file}: {error}")),
            },
            _ => Ok(Vec::new()),
        };
    let login = |context: &Value| {
        let name = context.text("context.user");
        let (user, cluster) =
            (entry(config, "user", name), entry(config, "cluster", context.text("context.cluster")));
        Ok(Login {
            context: context.text("name").to_owned(),
            is_current: config["current-context"] == context["name"],
            user: name.to_owned(),
            server: cluster.text("server").trim_end_matches('/').to_owned(),
            server_name: cluster.opt("tls-server-name").filter(|name| !name.is_empty()).map(str::to_owned),
            skips_verification: cluster.is("insecure-skip-tls-verify"),
            client: certificates(user, "client-certificate")?.into_iter().next(),
            is_embedded: user.has("client-certificate-data") && user.has("client-key-data"),
            authorities: certificates(cluster, "certificate-authority")?,
        })
    };
    // One stale context, such as that of a minikube long gone, does not hide the others.
    let (read, failed): (Vec<Result<Login>>, Vec<_>) =
        config.items("contexts").iter().map(login).partition(Result::is_ok);
    let has_current = read.iter().flatten().any(|it| it.is_current);
    if has_current { read } else { read.into_iter().chain(failed).collect() }.into_iter().collect()
}

/// A kubeconfig that cannot be loaded by itself may work as one of a list.
pub(super) async fn refusal(file: &str, context: &str) -> Option<String> {
    let connection = Connection {
        kubeconfig: Some(file.into()),
        context: Some(context.to_owned()),
        preferred: None,
        scope: Scope::AllNamespaces,
        impersonate: None,
        impersonate_groups: Vec::new(),
        request_timeout: super::PATIENCE,
        is_unattended: true,
    };
    Some(connection.why_kept_out().await?.to_owned())
}

impl Login {
    /// Whether `other` is the same identity in the same cluster, so that its certificate can stand in.
    pub fn is_renewed_by(&self, other: &Self) -> bool {
        let subjects = self.client.as_ref().zip(other.client.as_ref());
        other.is_embedded
            && subjects.is_some_and(|(old, new)| old.subject == new.subject)
            && self
                .authorities
                .iter()
                .any(|own| other.authorities.iter().any(|theirs| own.key_id == theirs.key_id))
    }
}
