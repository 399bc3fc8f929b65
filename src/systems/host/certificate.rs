//! What a certificate says about itself. No key is ever read into one of these.

use std::net::IpAddr;

use base64::Engine;
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, BasicConstraints, SubjectAltName, SubjectKeyIdentifier};

use crate::words::{hex, join};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub subject: String,
    pub issuer: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub is_authority: bool,
    pub fingerprint: String,
    /// That of its public key, which a renewed authority keeps.
    pub key_id: String,
    /// The identifiers that it gives its own key and its issuer's, if it has them.
    #[serde(default)]
    pub own_key: Option<String>,
    #[serde(default)]
    pub issuer_key: Option<String>,
    /// The hosts and addresses that it is for. A capture of an earlier release does not have them.
    #[serde(default)]
    pub names: Option<Vec<String>>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        let it = x509_cert::Certificate::from_der(der).ok()?.tbs_certificate;
        // The last second of the year 9999, which stands for "never", is past what a timestamp holds.
        let time = |time: x509_cert::time::Time| {
            Timestamp::try_from(time.to_system_time()).unwrap_or(Timestamp::MAX)
        };
        let digest = |bytes: &[u8]| hex(&Sha256::digest(bytes)[..10]);
        let alternatives = it.get::<SubjectAltName>().ok().flatten().map(|(_, names)| names.0);
        Some(Self {
            names: Some(alternatives.iter().flatten().filter_map(host_in).collect()),
            subject: it.subject.to_string(),
            issuer: it.issuer.to_string(),
            not_before: time(it.validity.not_before),
            not_after: time(it.validity.not_after),
            is_authority: it
                .get::<BasicConstraints>()
                .ok()
                .flatten()
                .is_some_and(|(_, constraints)| constraints.ca),
            own_key: it.get::<SubjectKeyIdentifier>().ok().flatten().map(|(_, id)| hex(id.0.as_bytes())),
            issuer_key: it
                .get::<AuthorityKeyIdentifier>()
                .ok()
                .flatten()
                .and_then(|(_, id)| Some(hex(id.key_identifier?.as_bytes()))),
            fingerprint: digest(der),
            key_id: digest(it.subject_public_key_info.subject_public_key.raw_bytes()),
        })
    }

    /// Those in a PEM text, in its order. Keys and other sections are passed over.
    pub fn all_in(pem: &[u8]) -> Vec<Self> {
        CertificateDer::pem_slice_iter(pem).flatten().filter_map(|der| Self::parse(&der)).collect()
    }

    /// A PEM text with nothing in it but its certificates.
    pub fn only_certificates(pem: &str) -> String {
        let section = |der: CertificateDer| {
            let text = base64::engine::general_purpose::STANDARD.encode(der);
            let lines = join(text.as_bytes().chunks(64).map(String::from_utf8_lossy), "\n");
            format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
        };
        CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(section).collect()
    }

    /// By name and key identifier, since every kubeadm authority has the same name. No signature is checked.
    pub fn is_issued_by(&self, authority: &Self) -> bool {
        let keys = self.issuer_key.as_ref().zip(authority.own_key.as_ref());
        self.issuer == authority.subject && keys.is_none_or(|(wanted, own)| wanted == own)
    }

    pub fn is_in_date(&self, now: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// `None` if its names are not known. As for kubectl, the common name does not count.
    pub fn is_for(&self, host: &str) -> Option<bool> {
        let host = host.trim_end_matches('.').to_lowercase();
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        Some(self.names.as_ref()?.iter().any(|name| *name == host || Some(name) == wildcard.as_ref()))
    }
}

fn host_in(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(host) => Some(host.as_str().to_lowercase()),
        GeneralName::IpAddress(bytes) => match <[u8; 4]>::try_from(bytes.as_bytes()) {
            Ok(v4) => Some(IpAddr::from(v4).to_string()),
            Err(_) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes.as_bytes()).ok()?).to_string()),
        },
        _ => None,
    }
}
