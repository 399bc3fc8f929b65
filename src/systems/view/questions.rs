//! What a check can ask of a view, each with the type of its answer.

use jiff::Timestamp;

use super::View;
use crate::plan::{Access, Address, Backend, Catalog, Database, Kind, LeakSearch, Subject, Watch};
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::discovery::Discovery;
use crate::systems::kubernetes::exec::Environment;
use crate::systems::kubernetes::helm::Revision;
use crate::systems::kubernetes::kinds::{NAMESPACE, POD};
use crate::systems::kubernetes::leaks::Leaks;
use crate::systems::kubernetes::watch::Watched;
use crate::systems::rabbitmq::Broker;
use crate::systems::{Answer, List, Request, Trial};

/// A diagnosis reads this much of the end of a log, also where a file has more.
pub const LOG_LINES: usize = 200;

impl<'a> View<'a> {
    /// The objects that a list or a get returned. An API that is not served has none.
    pub fn objects(&self, request: Request) -> Option<&'a [Object]> {
        match self.ask(request)? {
            Answer::Objects(objects) => Some(&objects.items),
            _ => Some(&[]),
        }
    }

    /// The objects that have been read so far. This asks for nothing.
    pub fn already_read(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.snapshot.objects().map(|(_, object)| object)
    }

    pub fn list(&self, kind: Kind, namespace: &str) -> Option<&'a [Object]> {
        self.objects(Request::list(kind, Some(namespace)))
    }

    /// Lists a cluster-scoped kind, or a namespaced one in every namespace.
    pub fn list_all(&self, kind: Kind) -> Option<&'a [Object]> {
        self.objects(Request::list(kind, None))
    }

    pub fn list_labelled(&self, kind: Kind, namespace: Option<&str>, selector: &str) -> Option<&'a [Object]> {
        self.objects(Request::List(List { labels: Some(selector.to_owned()), ..List::of(kind, namespace) }))
    }

    pub fn list_where(&self, kind: Kind, namespace: Option<&str>, selector: &str) -> Option<&'a [Object]> {
        self.objects(Request::List(List { fields: Some(selector.to_owned()), ..List::of(kind, namespace) }))
    }

    /// Objects that may have only their `metadata`.
    pub fn list_metadata(&self, kind: Kind, namespace: Option<&str>) -> Option<&'a [Object]> {
        let whole = List::of(kind, namespace);
        let metadata_only =
            !self.is_scan() || !self.snapshot.reads.contains_key(&Request::List(whole.clone()));
        self.objects(Request::List(List { metadata_only, ..whole }))
    }

    pub fn namespaces(&self) -> Option<Vec<String>> {
        Some(self.list_metadata(NAMESPACE, None)?.iter().map(|it| it.name().to_owned()).collect())
    }

    /// Pods that may have only their `metadata`, Node, phase and start.
    pub fn brief_pods(&self, namespace: Option<&str>) -> Option<&'a [Object]> {
        self.objects(Request::List(List { brief: true, ..List::of(POD, namespace) }))
    }

    /// `Some(None)` if the object does not exist.
    pub fn get(&self, address: &Address) -> Option<Option<&'a Object>> {
        let listed = self.addressed(Request::list(address.kind.clone(), address.namespace.as_deref()));
        let candidates = match self.snapshot.reads.get(&listed) {
            Some(Answer::Objects(objects)) => &objects.items,
            _ => self.objects(Request::Get(address.clone()))?,
        };
        Some(candidates.iter().find(|object| object.name() == address.name))
    }

    /// As [`Self::get`], with a read of its own: after a watch, this is newer than the lists.
    pub fn get_again(&self, address: &Address) -> Option<Option<&'a Object>> {
        let list = List::of(address.kind.clone(), address.namespace.as_deref());
        Some(
            self.objects(Request::List(List {
                fields: Some(format!("metadata.name={}", address.name)),
                ..list
            }))?
            .first(),
        )
    }

    /// The end of a container's log; empty if it has none.
    pub fn log(&self, pod: &Object, container: &str, previous: bool) -> Option<&'a str> {
        let text = self.long_log(pod, container, previous)?;
        let cut = text.trim_end_matches('\n').rmatch_indices('\n').nth(LOG_LINES - 1);
        Some(cut.map_or(text, |(at, _)| &text[at + 1..]))
    }

    /// As much of it as the run reads.
    pub fn long_log(&self, pod: &Object, container: &str, previous: bool) -> Option<&'a str> {
        let container = container.to_owned();
        self.text(Request::Log { pod: pod.address(), container, previous, timed: false })
    }

    /// The lines of a container's latest run, each with the time at which it was written.
    pub fn timed_log(&self, pod: &Object, container: &str) -> Option<Vec<(Timestamp, &'a str)>> {
        let container = container.to_owned();
        let log = self.text(Request::Log { pod: pod.address(), container, previous: false, timed: true })?;
        let with_its_time = |line: &'a str| {
            let (time, text) = line.split_once(' ')?;
            Some((time.parse().ok()?, text))
        };
        Some(log.lines().filter_map(with_its_time).collect())
    }

    fn text(&self, request: Request) -> Option<&'a str> {
        match self.ask(request)? {
            Answer::Text(text) => Some(text),
            _ => Some(""),
        }
    }

    pub fn ports(&self, pod: &Object, container: &str) -> Option<&'a [i64]> {
        match self.ask(Request::Ports { pod: pod.address(), container: container.to_owned() })? {
            Answer::Ports(ports) => Some(ports),
            _ => None,
        }
    }

    /// A watch takes its time, so ask for it once: when the view no longer [`Self::is_awaiting`].
    pub fn watch(&self, watch: &Watch) -> Option<&'a Watched> {
        let Answer::Watched(watched) = self.ask(Request::Watch(watch.clone()))? else { return None };
        watched.failed.iter().for_each(|(what, why)| self.cannot_see(format!("watch {what}"), why.clone()));
        Some(watched)
    }

    pub fn leaks(&self, search: &LeakSearch) -> Option<&'a Leaks> {
        let Answer::Leaks(leaks) = self.ask(Request::Leaks(search.clone()))? else { return None };
        leaks.unread.iter().for_each(|(what, why)| self.cannot_see(what.clone(), why.clone()));
        Some(leaks)
    }

    pub fn broker(&self) -> Option<&'a Broker> {
        match self.ask(Request::Broker)? {
            Answer::Broker(broker) => Some(broker),
            _ => None,
        }
    }

    pub fn allowed(&self, subject: &Subject, access: &Access) -> Option<bool> {
        match self.ask(Request::Review { subject: subject.clone(), access: access.clone() })? {
            Answer::Allowed(allowed) => Some(*allowed),
            _ => None,
        }
    }

    pub fn discovery(&self) -> Option<&'a Discovery> {
        match self.ask(Request::Discovery)? {
            Answer::Discovery(discovery) => Some(discovery),
            _ => None,
        }
    }

    /// What the server would store, or why it would refuse.
    pub fn trial(&self, target: &Address, trial: Trial) -> Option<Result<&'a Object, &'a str>> {
        match self.ask(Request::Trial(target.clone(), trial))? {
            Answer::Objects(objects) => objects.items.first().map(Ok),
            Answer::Refused(reason) => Some(Err(reason)),
            _ => None,
        }
    }

    fn reply_of(&self, backend: &Backend) -> Option<&'a Answer> {
        // A capture of an earlier release has the request without the timeout.
        let untimed = Request::Knock(Backend { timeout: None, ..backend.clone() });
        let is_recorded = self.snapshot.target.from.is_some() && self.snapshot.reads.contains_key(&untimed);
        self.ask(if is_recorded { untimed } else { Request::Knock(backend.clone()) })
    }

    /// Why the webhook's backend gives no answer, if it gives none.
    pub fn knock(&self, backend: &Backend) -> Option<Result<(), &'a str>> {
        match self.reply_of(backend)? {
            Answer::Refused(reason) => Some(Err(reason)),
            _ => Some(Ok(())),
        }
    }

    /// Whether what it answers is a v1 review, or why not. `None` also if it turned the review away.
    pub fn reviews(&self, backend: &Backend) -> Option<Result<(), &'a str>> {
        match self.reply_of(backend)? {
            Answer::Text(flaw) => Some(Err(flaw)),
            Answer::Allowed(true) => Some(Ok(())),
            _ => None,
        }
    }

    pub fn environment(&self, pod: &Object, container: &str, names: Vec<String>) -> Option<&'a Environment> {
        match self.ask(Request::Environment { pod: pod.address(), container: container.to_owned(), names })? {
            Answer::Environment(environment) => Some(environment),
            _ => None,
        }
    }

    /// The release's revisions, oldest first.
    pub fn helm_history(&self, namespace: &str, release: &str) -> Option<&'a [Revision]> {
        match self
            .ask(Request::HelmHistory { namespace: namespace.to_owned(), release: release.to_owned() })?
        {
            Answer::HelmHistory(revisions) => Some(revisions),
            _ => Some(&[]),
        }
    }

    pub fn catalog(&self, database: &Database) -> Option<&'a Catalog> {
        match self.ask(Request::Catalog(database.clone()))? {
            Answer::Catalog(catalog) => Some(catalog),
            _ => None,
        }
    }
}
