//! The client with its credentials, which are fetched again when they end.
//!
//! kube can run a credential plugin too, but runs it three times at the start and never after a 401.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use x509_cert::der::{Decode, Encode};

use super::Json;

pub const FOREIGN_KEY: &str = "its key is not the certificate's";

pub(super) struct Login {
    source: Source,
    session: Mutex<Session>,
}

/// Where credentials come from.
struct Source {
    config: kube::Config,
    plugin: Option<ExecConfig>,
    timeout: Duration,
    /// The plugin must not use the terminal.
    is_unattended: bool,
}

#[derive(Clone)]
pub(super) struct Session {
    pub client: kube::Client,
    expires: Option<Timestamp>,
    /// How many renewals were tried before it.
    number: u32,
}

impl Login {
    pub async fn open(mut config: kube::Config, timeout: Duration, is_unattended: bool) -> Result<Self> {
        let user = &mut config.auth_info;
        // As in kubectl, a token or a password in the kubeconfig comes before its plugin.
        let has_own = user.token.is_some()
            || user.token_file.is_some()
            || user.password.is_some()
            || user.auth_provider.is_some();
        if has_own {
            user.exec = None;
        }
        let source = Source { plugin: user.exec.take(), config, timeout, is_unattended };
        let session = Mutex::new(source.session(0).await?);
        Ok(Self { source, session })
    }

    pub async fn session(&self) -> Session {
        let mut session = self.session.lock().await;
        if session.expires.is_some_and(|end| end <= Timestamp::now()) {
            // If this fails, the server's 401 leads to another try, whose error is reported.
            let _ = self.replace(&mut session).await;
        }
        session.clone()
    }

    /// Whether a renewal could give other credentials.
    pub fn is_renewable(&self) -> bool {
        self.source.plugin.is_some() || self.source.config.auth_info.token_file.is_some()
    }

    /// All the requests that were refused in one session share one renewal.
    pub async fn renew(&self, refused: &Session) -> Result<()> {
        let mut session = self.session.lock().await;
        if session.number == refused.number { self.replace(&mut session).await } else { Ok(()) }
    }

    async fn replace(&self, session: &mut Session) -> Result<()> {
        let fresh = self.source.session(session.number + 1).await;
        session.number += 1;
        session.expires = None;
        *session = fresh?;
        Ok(())
    }
}

impl Source {
    async fn session(&self, number: u32) -> Result<Session> {
        let late = |_| anyhow!("the credential plugin gave no answer within {:?}", self.timeout);
        let mut config = self.config.clone();
        let mut expires = None;
        if let Some(plugin) = &self.plugin {
            let credential = tokio::time::timeout(self.timeout, self.run(plugin)).await.map_err(late)??;
            adopt(&mut config.auth_info, credential.at("status"))?;
            // On a machine whose clock is ahead, every credential would seem to have ended.
            expires = credential.time("status.expirationTimestamp").filter(|end| *end > Timestamp::now());
        }
        ensure!(is_one_pair(&config.auth_info) != Some(false), FOREIGN_KEY);
        // Building the client runs an `auth-provider` command, which blocks and may hang.
        let building = tokio::task::spawn_blocking(move || kube::Client::try_from(config));
        let built = tokio::time::timeout(self.timeout, building).await.map_err(late)??;
        Ok(Session { client: built.map_err(|error| anyhow!("{error}"))?, expires, number })
    }

    /// The plugin's `ExecCredential`. Errors quote neither its arguments nor its output, which may hold tokens.
    async fn run(&self, plugin: &ExecConfig) -> Result<Value> {
        let program = plugin.command.as_deref().context("the credential plugin has no command")?;
        let is_interactive = !self.is_unattended
            && plugin.interactive_mode != Some(ExecInteractiveMode::Never)
            && std::io::stdin().is_terminal();
        let mut request = json!({
            "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive},
        });
        if let Some(cluster) = &plugin.cluster {
            request["spec"]["cluster"] = json!(cluster);
        }
        let variables = plugin.env.iter().flatten();
        let running = tokio::process::Command::new(program)
            .args(plugin.args.iter().flatten())
            .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(if self.is_unattended { Stdio::null() } else { Stdio::inherit() })
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run the credential plugin {program}"))?;
        let output = running.wait_with_output().await?;
        ensure!(output.status.success(), "the credential plugin {program} failed ({})", output.status);
        // kubectl takes YAML as well as JSON.
        serde_saphyr::from_slice(&output.stdout)
            .map_err(|_| anyhow!("the credential plugin {program} printed no ExecCredential"))
    }
}

/// Takes over the token and the certificate in an `ExecCredential`'s status.
fn adopt(user: &mut AuthInfo, status: &Value) -> Result<()> {
    let field = |name| status.opt(name).filter(|text| !text.is_empty());
    user.token = field("token").map(Into::into);
    match field("clientCertificateData").zip(field("clientKeyData")) {
        Some((certificate, key)) => {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
            user.client_key_data = Some(STANDARD.encode(format!("{key}\n")).into());
        }
        None if user.token.is_none() => bail!("the credential plugin gave neither a token nor a certificate"),
        None => {}
    }
    Ok(())
}

/// Whether the client key is that of the client certificate, if both can be read. rustls compares them only for a
/// certificate of version 3, and a server that finds out may hang up before its reason has been read.
fn is_one_pair(user: &AuthInfo) -> Option<bool> {
    let pem = |data: Option<&str>, file: Option<&str>| match data {
        Some(data) => STANDARD.decode(data).ok(),
        None => std::fs::read(file?).ok(),
    };
    let key = pem(user.client_key_data.as_ref().map(|key| key.expose_secret()), user.client_key.as_deref())?;
    let key = any_supported_type(&PrivateKeyDer::from_pem_slice(&key).ok()?).ok()?;
    let certificate = pem(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let certificate =
        x509_cert::Certificate::from_der(&CertificateDer::from_pem_slice(&certificate).ok()?).ok()?;
    Some(*key.public_key()? == certificate.tbs_certificate.subject_public_key_info.to_der().ok()?)
}
