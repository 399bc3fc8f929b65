//! Everything that a diagnosis may see, and its file format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::aws::{Query, Reply};
use super::kubernetes::discovery::Discovery;
use super::kubernetes::exec::Environment;
use super::kubernetes::handshake::Handshake;
use super::kubernetes::helm::Revision;
use super::kubernetes::kinds::{POD, SECRET};
use super::kubernetes::leaks::Leaks;
use super::kubernetes::mounts::MountedFile;
use super::kubernetes::watch::Watched;
use super::kubernetes::{Json, Object, Objects, selector};
use super::rabbitmq::Broker;
use super::{Member, host, keycloak, postgres};
use crate::error::{Error, Result};
use crate::plan::{Access, Address, Backend, Catalog, Database, Kind, LeakSearch, Subject, Target, Watch};
use crate::words::uncoloured;

pub(super) const SCHEMA: &str = "triage/snapshot/v1";

/// One question to an outside system. None of them changes anything.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    List(List),
    Get(Address),
    Log {
        pod: Address,
        container: String,
        previous: bool,
        /// Each line starts with the time at which it was written.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        timed: bool,
    },
    Review {
        subject: Subject,
        access: Access,
    },
    Discovery,
    /// A write, sent as a server-side dry run.
    Trial(Address, Trial),
    /// These variables of a running container; with no names, all of them.
    Environment {
        pod: Address,
        container: String,
        names: Vec<String>,
    },
    /// The ports that a running container's Pod listens on.
    Ports {
        pod: Address,
        container: String,
    },
    /// Whether a running container's file is what its ConfigMap or Secret has now.
    MountedFile(MountedFile),
    Watch(Watch),
    Leaks(LeakSearch),
    /// The one in `--rabbitmq-url`.
    Broker,
    HelmHistory {
        namespace: String,
        release: String,
    },
    Catalog(Database),
    /// A dry-run admission review, sent to a webhook's backend through the API server's proxy.
    Knock(Backend),
    /// Whether a webhook's Pod serves a certificate that a bundle vouches for.
    Handshake(Handshake),
    Host(host::Query),
    Aws(Query),
    Postgres(postgres::view::Query),
    Keycloak(keycloak::Query),
    /// The clusters that the run may look into.
    Clusters,
    /// A question to one of those.
    In {
        context: Option<String>,
        request: Box<Request>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct List {
    pub kind: Kind,
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub metadata_only: bool,
    /// Of each Pod, only its metadata, Node, phase and start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub brief: bool,
}

/// How much of each object an answer has.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Metadata,
    Brief,
    Whole,
}

impl List {
    pub fn of(kind: Kind, namespace: Option<&str>) -> Self {
        Self {
            kind,
            namespace: namespace.map(str::to_owned),
            labels: None,
            fields: None,
            metadata_only: false,
            brief: false,
        }
    }

    /// Whether the object passes the selectors. `None` if that takes the API server to say.
    pub fn selects(&self, object: &Object) -> Option<bool> {
        let has_field = |term: &str| match term.split_once("!=") {
            Some((path, value)) => object.text(path) != value,
            None => term
                .split_once('=')
                .is_some_and(|(path, value)| object.text(path) == value.trim_start_matches('=')),
        };
        let labelled = self
            .labels
            .as_deref()
            .map_or(Some(true), |query| selector::query_matches(query, &object.labels()))?;
        Some(labelled && self.fields.as_deref().is_none_or(|query| query.split(',').all(has_field)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    /// The manifest, as JSON text.
    Create(String),
    /// A server-side apply of this manifest, as JSON text.
    Apply(String),
    RemoveFinalizer(String),
    /// A patch that changes nothing, which admission sees all the same.
    Touch,
    /// The same for a subresource, such as `scale`.
    TouchBelow(String),
    /// A merge patch, as JSON text. A backend may answer at once where nothing has changed.
    Patch(String),
    /// A debug container of this image, added to a Pod.
    Debug(String),
    /// An eviction. Admission sees it before the Pod is looked up, so the Pod need not exist.
    Evict,
    /// A request for a Pod's `exec`, `attach` or `portforward` that asks for no upgrade, so no session begins.
    /// Admission sees it before the Pod is looked up, too.
    Connect(String),
}

impl Request {
    fn extent(&self) -> Extent {
        match self {
            Self::List(list) if list.metadata_only => Extent::Metadata,
            Self::List(list) if list.brief => Extent::Brief,
            Self::In { request, .. } => request.extent(),
            _ => Extent::Whole,
        }
    }

    pub fn list(kind: Kind, namespace: Option<&str>) -> Self {
        Self::List(List::of(kind, namespace))
    }

    /// The rights that it takes. Discovery takes none, and a trial is given up on if it is refused.
    pub fn accesses(&self) -> Vec<Access> {
        let of = |verb: &str, kind: &Kind, namespace: Option<&str>| {
            Access::to(verb, &kind.clone().at(namespace, ""))
        };
        let below = |verb, pod: &Address, resource: &str| Access {
            resource: resource.to_owned(),
            ..Access::to(verb, pod)
        };
        match self {
            Self::List(list) => vec![of("list", &list.kind, list.namespace.as_deref())],
            Self::Get(at) => vec![Access::to("get", at)],
            Self::Log { pod, .. } => vec![below("get", pod, "pods/log")],
            Self::Environment { pod, .. } | Self::Ports { pod, .. } => vec![below("get", pod, "pods/exec")],
            Self::MountedFile(file) => {
                vec![below("get", &file.pod, "pods/exec"), Access::to("get", &file.source)]
            }
            Self::Watch(watch) => {
                watch.kinds.iter().map(|kind| of("watch", kind, watch.namespace.as_deref())).collect()
            }
            Self::Leaks(LeakSearch { namespace, .. }) => {
                vec![
                    of("list", &SECRET, Some(namespace)),
                    below("get", &POD.at(Some(namespace), ""), "pods/log"),
                ]
            }
            Self::HelmHistory { namespace, .. } => vec![of("list", &SECRET, Some(namespace))],
            Self::Catalog(Database::OfJob { service, .. }) => vec![below("get", service, "pods/portforward")],
            Self::Review { subject, access } if *subject != Subject::Operator => {
                let plural = if access.namespace.is_some() {
                    "localsubjectaccessreviews"
                } else {
                    "subjectaccessreviews"
                };
                vec![of(
                    "create",
                    &Kind::new("authorization.k8s.io/v1", "", plural),
                    access.namespace.as_deref(),
                )]
            }
            Self::Aws(query) => {
                query.actions().iter().map(|&it| Access { verb: it.into(), ..Access::default() }).collect()
            }
            Self::Knock(backend) => vec![below("create", &backend.service, "services/proxy")],
            Self::Handshake(handshake) => vec![below("get", &handshake.pod, "pods/portforward")],
            Self::In { request, .. } => request.accesses(),
            Self::Host(_)
            | Self::Postgres(_)
            | Self::Keycloak(_)
            | Self::Review { .. }
            | Self::Discovery
            | Self::Broker
            | Self::Trial(..)
            | Self::Catalog(_)
            | Self::Clusters => Vec::new(),
        }
    }

    /// What to say meanwhile, if it takes long.
    pub fn errand(&self) -> Option<String> {
        match self {
            Self::Watch(watch) => Some(format!("Watching for {}", watch.length())),
            Self::Aws(Query::Shares { ids, .. }) if ids.len() > 100 => Some(format!(
                "Asking of each of {} whether it is shared",
                crate::words::count(ids.len(), "snapshot")
            )),
            Self::Host(host::Query::Terraform(super::terraform::view::Query::Plan(it))) => {
                Some(format!("Planning in {}", it.dir))
            }
            Self::Host(host::Query::Flows(_)) => Some("Reading the flow logs".to_owned()),
            _ => None,
        }
    }

    /// The verb and resource, as a blind spot names them.
    pub fn describe(&self) -> String {
        let within =
            |namespace: &Option<String>| namespace.as_ref().map_or(String::new(), |ns| format!(" in {ns}"));
        match self {
            Self::List(List { kind, namespace, .. }) => {
                format!("list {}{}", kind.resource(), within(namespace))
            }
            Self::Get(at) => format!("get {} {}{}", at.kind.resource(), at.name, within(&at.namespace)),
            Self::Log { pod, .. } => format!("get pods/log{}", within(&pod.namespace)),
            Self::Review { subject, .. } => format!("create subjectaccessreviews for {subject}"),
            Self::Discovery => "discover the resource types".to_owned(),
            Self::Trial(at, _) => format!("try a write to {at}{}", within(&at.namespace)),
            Self::Environment { pod, container, .. } | Self::Ports { pod, container } => {
                format!("exec in container {container} of {pod}")
            }
            Self::MountedFile(file) => {
                format!("exec in container {} of {}, to read {}", file.container, file.pod, file.path)
            }
            Self::Watch(watch) => format!("watch for writes{}", within(&watch.namespace)),
            Self::Leaks(search) => format!("search the logs in {}", search.namespace),
            Self::Broker => "ask the broker in --rabbitmq-url".to_owned(),
            Self::HelmHistory { namespace, release } => {
                format!("list the secrets of Helm release {release} in {namespace}")
            }
            Self::Catalog(database) => format!("read the tables of {database}"),
            Self::Knock(backend) => format!("create services/proxy for {}", backend.service),
            Self::Handshake(handshake) => format!("port-forward to {}", handshake.pod),
            Self::Host(query) => query.describe(),
            Self::Aws(query) => query.describe(),
            Self::Postgres(query) => query.describe(),
            Self::Keycloak(query) => query.describe(),
            Self::Clusters => "reach the clusters".to_owned(),
            Self::In { context: Some(context), request } => {
                format!("{} of context {context}", request.describe())
            }
            Self::In { context: None, request } => request.describe(),
        }
    }
}

/// What came back. An empty list is an answer; a refusal is not one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Objects(Objects),
    Text(String),
    Allowed(bool),
    Discovery(Discovery),
    /// The server's reason for turning a trial down.
    Refused(String),
    Environment(Environment),
    Ports(Vec<i64>),
    Same(bool),
    Watched(Watched),
    Leaks(Leaks),
    Broker(Broker),
    HelmHistory(Vec<Revision>),
    Catalog(Catalog),
    Host(host::Reply),
    Aws(Reply),
    Postgres(postgres::view::Reply),
    /// A realm without its secrets, or the names of a token's claims.
    Keycloak(Value),
    Clusters(Vec<Member>),
    /// There is no such object, log or API.
    Absent,
    Denied(String),
    Failed(String),
}

impl Answer {
    /// Loggers colour their levels and keys, which would hide those from checks and from redaction.
    pub fn log(text: &str) -> Self {
        Self::Text(uncoloured(text).into_owned())
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub target: Target,
    pub observed_at: Timestamp,
    pub reads: BTreeMap<Request, Answer>,
    /// If it was put together from files of objects, the kinds in those.
    pub kinds: Option<Discovery>,
    /// See [`super::View::is_scan`].
    pub is_scan: bool,
}

#[derive(Serialize, Deserialize)]
struct File {
    schema: String,
    target: Target,
    observed_at: Timestamp,
    reads: Vec<Read>,
}

#[derive(Serialize, Deserialize)]
struct Read {
    request: Request,
    answer: Answer,
}

impl Snapshot {
    pub fn new(target: Target) -> Self {
        Self { target, observed_at: Timestamp::now(), reads: BTreeMap::new(), kinds: None, is_scan: false }
    }

    /// Reads a snapshot file's one document. `origin` names it in errors.
    pub fn from_value(document: Value, origin: &str) -> Result<Self> {
        let refuse = |reason: String, hint| Error::cannot_run(format!("{origin} {reason}"), hint);
        match document["schema"].as_str().unwrap_or_default() {
            SCHEMA => {}
            other if other.starts_with("triage/snapshot/") => {
                return Err(refuse(
                    format!("is a {other} file, and this triage reads {SCHEMA}"),
                    "Upgrade triage.",
                ));
            }
            other => {
                return Err(refuse(
                    format!("is a {other} file, not a capture"),
                    "--from reads captures and manifests, not reports, plans or journals.",
                ));
            }
        }
        let file: File = serde_json::from_value(document)
            .map_err(|error| refuse(format!("is a damaged capture: {error}"), "Copy or make it again."))?;
        let mut reads = BTreeMap::new();
        for Read { request, answer } in file.reads {
            // A capture by 0.1.0 has its logs' colours.
            let answer = match (&request, answer) {
                (Request::Log { .. }, Answer::Text(text)) => Answer::log(&text),
                (_, answer) => answer,
            };
            reads.insert(request, answer);
        }
        Ok(Self { target: file.target, observed_at: file.observed_at, reads, kinds: None, is_scan: false })
    }

    /// Every object that was read, with the context that it is in if the run has several.
    ///
    /// Those from lists that have only a part of each come first, so a map of them ends up with the fullest.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&str>, &Object)> {
        let with = |extent| self.reads.iter().filter(move |(request, _)| request.extent() == extent);
        [Extent::Metadata, Extent::Brief, Extent::Whole].into_iter().flat_map(with).flat_map(
            |(request, answer)| {
                let context =
                    if let Request::In { context, .. } = request { context.as_deref() } else { None };
                let objects = match (request, answer) {
                    (Request::Trial(..), _) => &[][..],
                    (_, Answer::Objects(objects)) => &objects.items,
                    _ => &[],
                };
                objects.iter().map(move |object| (context, object))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::systems::kubernetes::kinds::JOB;

    #[test]
    fn a_list_of_metadata_does_not_hide_the_spec_that_another_read_has() {
        let whole = json!({"metadata": {"name": "purge", "uid": "1"}, "spec": {"suspend": true}});
        let bare = json!({"metadata": whole["metadata"]});
        for (one, other) in [(None, Some("shop")), (Some("shop"), None)] {
            let mut snapshot = Snapshot::new(Target::default());
            for (list, job) in
                [(List::of(JOB, one), &whole), (List { metadata_only: true, ..List::of(JOB, other) }, &bare)]
            {
                snapshot
                    .reads
                    .insert(Request::List(list), Answer::Objects(Objects::new(JOB, vec![job.clone()])));
            }
            let by_uid: BTreeMap<_, _> = snapshot.objects().map(|(_, job)| (job.uid(), job)).collect();
            assert!(by_uid["1"].is("spec.suspend"));
        }
    }
}
