//! The certificate that a server presents, and the time that it believes it is.
//!
//! This connection trusts nothing, and so is given nothing: it sends no credentials.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::ServerName;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Certificate;
use crate::systems::tls::Verifier;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    pub chain: Vec<Certificate>,
    /// How far this machine's clock is ahead of the server's.
    pub skew: Option<SignedDuration>,
}

/// A server may have a certificate for each `name` that it is asked for. Without one, that is its host.
pub(super) async fn fetch(server: &str, name: Option<&str>) -> Result<Served> {
    let url = url::Url::parse(server)
        .ok()
        .filter(|url| url.scheme() == "https")
        .context("it is not an https URL")?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let socket = tokio::net::TcpStream::connect((host, url.port_or_known_default().unwrap_or(443))).await?;
    let connector = tokio_rustls::TlsConnector::from(Arc::new(Verifier::new(None, false).into_config()?));
    let mut stream =
        connector.connect(ServerName::try_from(name.unwrap_or(host).to_owned())?, socket).await?;
    let chain = stream
        .get_ref()
        .1
        .peer_certificates()
        .unwrap_or_default()
        .iter()
        .filter_map(|der| Certificate::parse(der))
        .collect();

    // Even a refusal has a date.
    let (request, mut reply) = (
        format!(
            "GET /livez HTTP/1.0\r\nHost: {}\r\nUser-Agent: triage\r\n\r\n",
            url.authority().rsplit('@').next().unwrap_or(host)
        ),
        vec![0; 4096],
    );
    let length = if stream.write_all(request.as_bytes()).await.is_ok() {
        stream.read(&mut reply).await.unwrap_or(0)
    } else {
        0
    };
    let head = String::from_utf8_lossy(&reply[..length]);
    let date = head.lines().find_map(|line| jiff::fmt::rfc2822::parse(line.strip_prefix("Date: ")?).ok());
    Ok(Served { chain, skew: date.map(|date| Timestamp::now().duration_since(date.timestamp())) })
}
