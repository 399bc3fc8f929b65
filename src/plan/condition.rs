//! Named states of the world that a step requires, waits for or verifies.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::realm::{Item, TokenRequest};
use super::sql::Claim;
use super::terraform::Workspace;
use super::{Access, Address, AwsAction, Field, Kind, ModuleEdit, Subject};
use crate::words::{count, join, seconds};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// The object exists and has these values.
    Has {
        target: Address,
        fields: Vec<Field>,
    },
    /// The object is absent. With a UID, a new object under the old name counts as absent.
    Gone {
        target: Address,
        uid: Option<String>,
    },
    LacksFinalizer {
        target: Address,
        uid: String,
        name: String,
    },
    /// The quota's status, which admission reads, has caught up with its spec.
    QuotaInForce(Address),
    Allowed(Subject, Access),
    /// No PersistentVolume names the claim, and no scheduled Pod mounts it.
    Unreserved(Address),
    ClaimBound(Address),
    /// The Job or CronJob has no Pod that could still run.
    Idle(Address),
    /// The controller has created the Pods that are due.
    HasPods(Address),
    /// The workload's Pods are Ready; for a Job, running or done.
    Ready(Address),
    /// As `Ready`, but it fails as soon as a Pod that is not among the `known` UIDs keeps failing.
    Replaced {
        workload: Address,
        known: Vec<String>,
    },
    /// Each of the `victims` that has gone has a replacement: a Pod that is not among the `known`
    /// UIDs, and is Ready with the environment that its configuration gives now.
    Renewed {
        workload: Address,
        known: Vec<String>,
        victims: Vec<String>,
    },
    /// The Pod is gone, or agrees with its configuration after all.
    PodCurrent {
        target: Address,
        uid: String,
    },
    /// The object is being deleted, or is gone.
    Terminating {
        target: Address,
        uid: String,
    },
    JobComplete(Address),
    /// The Pod is not in the middle of an attempt: it is Ready, gone or in back-off.
    PodSettled {
        target: Address,
        uid: String,
    },
    /// The Pod is gone or not in back-off.
    PodRecovered {
        target: Address,
        uid: String,
    },
    /// Each of these NodeClaims is gone, or Karpenter has marked it for replacement.
    Drifted(Vec<String>),
    /// The disruption budget's status is current, and has room for an eviction.
    AllowsDisruption(Address),
    /// No running Pod of the namespace is under this budget and another.
    StandsAlone(Address),
    /// The workload has only Pods of its current template, and they are Ready.
    RolledOut(Address),
    /// The webhook's Service has a Ready endpoint, which answers a review.
    Answers(Backend),
    /// A dry-run write is not turned down for a failure to call this webhook.
    GetsThrough {
        webhook: String,
        target: Address,
        /// The manifest to create. Without one, the target is patched with nothing.
        manifest: Option<String>,
    },
    /// The folder has certificates, and none of them ends before then.
    CertificatesLast {
        folder: String,
        recursive: bool,
        until: Timestamp,
    },
    /// The server at this URL presents a certificate that is in date.
    ServesInDate(String),
    UnitActive(String),
    /// The kubeconfig's certificate for this user is in date.
    LoginInDate {
        kubeconfig: String,
        user: String,
    },
    /// No value in the ConfigMap is one of these.
    ReportsNone {
        target: Address,
        of: Vec<String>,
    },
    /// The Service has a Ready endpoint.
    Serves(Address),
    /// Nobody undoes a change for as long as the watch lasts.
    Quiet(Watch),
    /// The Lease has another `renewTime` than this.
    LeaseRenewed {
        target: Address,
        since: String,
    },
    /// No log of these Pods has a Secret's value.
    Sealed(LeakSearch),
    InEffect(Box<AwsAction>),
    /// The file still parses, and has the edit.
    Edited(Box<ModuleEdit>),
    InCatalog(Vec<Claim>),
    /// The same, on another search path than the login's.
    InCatalogOn {
        search_path: Vec<String>,
        claims: Vec<Claim>,
    },
    /// The Terraform state has these addresses.
    InState(Workspace, Vec<String>),
    RealmHas(String, Vec<Item>),
    /// A new access token has this claim.
    TokenHas(TokenRequest, String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watch {
    pub kinds: Vec<Kind>,
    pub namespace: Option<String>,
    /// Only the objects of this name.
    pub name: Option<String>,
    pub seconds: u64,
}

impl Watch {
    /// "90s"
    pub fn length(&self) -> String {
        seconds(self.seconds)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeakSearch {
    pub namespace: String,
    /// Only the Pods with these labels.
    pub labels: Option<String>,
    /// Other namespaces whose Secrets are searched for too.
    pub secrets_from: Vec<String>,
}

/// Where the API server sends a webhook's reviews.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Backend {
    pub service: Address,
    pub port: i64,
    pub path: String,
    /// The entry's `timeoutSeconds`, if that is less than a review is given anyway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// The review to send is that of a delete, which has no new object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_a_delete: bool,
    /// Send this many reviews, and tell only whether they are all answered alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<usize>,
}

impl Backend {
    pub const USUAL_PATIENCE_SECONDS: u64 = 4;
}

impl Condition {
    /// How long it must stay true to count. With no readiness probe, a container that is about to
    /// exit is Ready for a moment.
    pub fn must_last(&self) -> Duration {
        match self {
            Self::Renewed { .. } | Self::Answers(_) | Self::Sealed(_) => Duration::from_secs(3),
            _ => Duration::ZERO,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Has { target, fields } if fields.is_empty() => write!(f, "{target} exists"),
            Self::Has { target, fields }
                if fields.len() > 2
                    || fields.iter().any(|it| it.path.list().is_some() && it.path.0.len() > 4) =>
            {
                write!(f, "{target} has the planned value{}", if fields.len() > 1 { "s" } else { "" })
            }
            Self::Has { target, fields } => {
                let describe = |field: &Field| match &field.value {
                    value if value.is_array() || value.is_object() || value.to_string().len() > 40 => {
                        format!("the planned {}", field.path)
                    }
                    value => format!("{} = {value}", field.path),
                };
                write!(f, "{target} has {}", join(fields.iter().map(describe), " and "))
            }
            Self::Gone { target, .. } => write!(f, "{target} is gone"),
            Self::LacksFinalizer { target, name, .. } => write!(f, "{target} is no longer held by {name}"),
            Self::QuotaInForce(target) => write!(f, "{target} enforces the new limits"),
            Self::Allowed(subject, access) => write!(f, "an access review lets {subject} {access}"),
            Self::Unreserved(target) => write!(f, "nothing is bound to or reserved for {target}"),
            Self::ClaimBound(target) => write!(f, "{target} is Bound"),
            Self::Idle(target) => write!(f, "{target} has no running Pod"),
            Self::HasPods(target) => write!(f, "{target} has created its Pods"),
            Self::Ready(target) | Self::Replaced { workload: target, .. } => write!(f, "{target} is ready"),
            Self::Renewed { workload, .. } => {
                write!(f, "each new Pod of {workload} is Ready, with the right environment")
            }
            Self::PodCurrent { target, .. } => write!(f, "{target} has healed"),
            Self::Terminating { target, .. } => write!(f, "{target} is being deleted"),
            Self::JobComplete(target) => write!(f, "{target} is complete"),
            Self::PodSettled { target, .. } => write!(f, "{target} has finished its current attempt"),
            Self::PodRecovered { target, .. } => write!(f, "{target} has recovered"),
            Self::Drifted(claims) => {
                write!(f, "Karpenter has marked {} as drifted", count(claims.len(), "NodeClaim"))
            }
            Self::AllowsDisruption(target) => write!(f, "the status of {target} allows a disruption"),
            Self::StandsAlone(target) => write!(f, "{target} shares no Pod with another budget"),
            Self::RolledOut(target) => write!(f, "{target} has rolled out"),
            Self::Answers(backend) => write!(f, "{} answers an admission review", backend.service),
            Self::GetsThrough { webhook, .. } => write!(f, "the API server can call {webhook}"),
            Self::CertificatesLast { folder, .. } => write!(f, "the certificates in {folder} are renewed"),
            Self::ServesInDate(server) => write!(f, "{server} presents a certificate that is in date"),
            Self::UnitActive(unit) => write!(f, "{unit} is active"),
            Self::LoginInDate { kubeconfig, user } => {
                write!(f, "the certificate of {user} in {kubeconfig} is in date")
            }
            Self::ReportsNone { target, .. } => write!(f, "{target} reports no failure"),
            Self::Edited(_) => f.write_str("the files parse, and have the new values"),
            Self::InCatalog(_) | Self::InCatalogOn { .. } => {
                f.write_str("a new session finds the catalog as the migration says")
            }
            Self::InState(..) => f.write_str("the state has each of them"),
            Self::RealmHas(..) => f.write_str("a new export of the realm has each of them"),
            Self::TokenHas(token, claim) => {
                let user = token.user.as_deref().unwrap_or("its service account");
                write!(f, "a new token of {} for {user} has {claim}", token.client)
            }
            Self::InEffect(action) => f.write_str(&action.effect()),
            Self::Serves(target) => write!(f, "{target} has a Ready endpoint"),
            Self::Quiet(watch) => write!(f, "nothing has been undone for {}", watch.length()),
            Self::LeaseRenewed { target, .. } => write!(f, "{target} is renewed"),
            Self::Sealed(_) => write!(f, "the logs of the new Pods have no Secret's value"),
        }
    }
}
