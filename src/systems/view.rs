//! A diagnosis's window on a snapshot.
//!
//! Every accessor returns `None` for "could not look", and notes the request. A live run fetches
//! the noted requests and diagnoses again until none is new; what is still noted then is a blind
//! spot. So a check never lists its reads separately, and cannot mistake unread for empty.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::kubernetes::Object;
use super::kubernetes::discovery::Discovery;
use super::kubernetes::exec::Environment;
use super::kubernetes::helm::Revision;
use super::kubernetes::kinds::{NAMESPACE, POD};
use super::kubernetes::leaks::Leaks;
use super::kubernetes::watch::Watched;
use super::rabbitmq::Broker;
use super::{Answer, List, Member, Request, Snapshot, Trial};
use crate::plan::{
    Access, Address, Backend, BlindSpot, Catalog, Database, Kind, LeakSearch, Subject, Target, Watch,
};

/// A diagnosis reads this much of the end of a log, also where a file has more.
pub const LOG_LINES: usize = 200;

pub struct View<'a> {
    snapshot: &'a Snapshot,
    /// Requests that had no usable answer, and whether the diagnosis is worse for it.
    missed: RefCell<BTreeMap<Request, bool>>,
    unseen: RefCell<Vec<BlindSpot>>,
    optional: Cell<bool>,
    may_be_unrecorded: Cell<bool>,
    /// Each needed request that had no usable answer, every time that it was made.
    needed_misses: RefCell<Vec<Request>>,
    /// The cluster of the fleet that questions go to.
    member: Cell<Option<usize>>,
}

/// The reads that a view has been asked for since [`View::track`], less the optional ones.
pub struct Reads<'v> {
    misses: &'v RefCell<Vec<Request>>,
    start: usize,
}

impl Reads<'_> {
    /// Those that had no answer, as blind spots name them.
    pub fn unanswered(&self) -> BTreeSet<String> {
        self.misses.borrow()[self.start..].iter().map(Request::describe).collect()
    }
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            missed: RefCell::default(),
            unseen: RefCell::default(),
            optional: Cell::new(false),
            may_be_unrecorded: Cell::new(false),
            needed_misses: RefCell::default(),
            member: Cell::new(None),
        }
    }

    /// By the clock of the cluster that questions go to.
    pub fn now(&self) -> Timestamp {
        let skew = self.member().map(|member| member.skew).unwrap_or_default();
        self.snapshot.observed_at.checked_add(skew).unwrap_or(self.snapshot.observed_at)
    }

    /// How long before the observation `time` was.
    pub fn since(&self, time: Timestamp) -> SignedDuration {
        self.now().duration_since(time)
    }

    /// The namespace that the run is about.
    pub fn namespace(&self) -> Option<&'a str> {
        self.snapshot.target.namespace.as_deref()
    }

    /// What the run is about, or the cluster that [`Self::within`] has turned to.
    pub fn target(&self) -> &'a Target {
        self.member().map_or(&self.snapshot.target, |member| &member.target)
    }

    fn member(&self) -> Option<&'a Member> {
        match (self.member.get()?, self.snapshot.reads.get(&Request::Clusters)?) {
            (index, Answer::Clusters(members)) => members.get(index),
            _ => None,
        }
    }

    /// Nobody has said that anything is wrong here, so a check enters a container, reads a log or
    /// waits only where the lists give it a reason.
    pub fn is_scan(&self) -> bool {
        self.snapshot.is_scan
    }

    pub fn is_manifests(&self) -> bool {
        self.snapshot.kinds.is_some()
    }

    /// The cluster's resource types, or for files of objects those that they have.
    pub fn known_kinds(&self) -> Option<&'a Discovery> {
        self.snapshot.kinds.as_ref().or_else(|| self.discovery())
    }

    /// Has everything fetched that `look` asks for, and keeps none of its blind spots.
    pub fn prefetch(&self, look: impl FnOnce(&View)) {
        let aside = View::new(self.snapshot);
        look(&aside);
        aside
            .missed
            .take()
            .into_keys()
            .for_each(|request| _ = self.missed.borrow_mut().entry(request).or_default());
    }

    pub fn clusters(&self) -> Option<&'a [Member]> {
        match self.ask(Request::Clusters)? {
            Answer::Clusters(members) => Some(members),
            _ => Some(&[]),
        }
    }

    /// Sends the Kubernetes questions of `read` to one of the [`Self::clusters`].
    pub fn within<T>(&self, index: usize, read: impl FnOnce() -> T) -> T {
        let before = self.member.replace(Some(index));
        let result = read();
        self.member.set(before);
        result
    }

    /// As [`Self::within`], for a step's cluster. `None` is the cluster that the run is about.
    pub fn at<T>(&self, cluster: Option<&Target>, read: impl FnOnce() -> Option<T>) -> Option<T> {
        let Some(cluster) = cluster else { return read() };
        self.within(self.clusters()?.iter().position(|member| member.target == *cluster)?, read)
    }

    fn addressed(&self, request: Request) -> Request {
        match self.member() {
            Some(member) if !matches!(request, Request::Aws(_) | Request::Clusters) => {
                Request::In { context: member.target.context.clone(), request: Box::new(request) }
            }
            _ => request,
        }
    }

    /// Makes reads that only add detail: if they fail, there is no blind spot.
    pub fn optionally<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = self.optional.replace(true);
        let result = read();
        self.optional.set(before);
        result
    }

    /// Makes reads that a capture of an earlier release, or a file of objects, need not have.
    pub fn if_recorded<T>(&self, read: impl FnOnce() -> T) -> T {
        let before = self.may_be_unrecorded.replace(self.snapshot.target.from.is_some());
        let result = read();
        self.may_be_unrecorded.set(before);
        result
    }

    /// The result, and whether any read that it needed had no answer.
    pub fn noting_gaps<T>(&self, read: impl FnOnce() -> T) -> (T, bool) {
        let before = self.needed_misses.borrow().len();
        (read(), self.needed_misses.borrow().len() > before)
    }

    /// Follows the reads that are made from here on.
    pub fn track(&self) -> Reads<'_> {
        Reads { misses: &self.needed_misses, start: self.needed_misses.borrow().len() }
    }

    /// Why a request that was sent has no answer.
    pub(super) fn failure(&self, request: &Request) -> Option<&'a str> {
        match self.snapshot.reads.get(request)? {
            Answer::Denied(reason) | Answer::Failed(reason) => Some(reason),
            _ => None,
        }
    }

    pub(super) fn ask(&self, request: Request) -> Option<&'a Answer> {
        let request = self.addressed(request);
        match self.snapshot.reads.get(&request) {
            unanswered @ (None | Some(Answer::Denied(_) | Answer::Failed(_))) => {
                let is_needed =
                    !self.optional.get() && (unanswered.is_some() || !self.may_be_unrecorded.get());
                if is_needed {
                    self.needed_misses.borrow_mut().push(request.clone());
                }
                *self.missed.borrow_mut().entry(request).or_default() |= is_needed;
                None
            }
            answer => answer,
        }
    }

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

    /// Records a blind spot that is not one failed request.
    pub fn cannot_see(&self, what: String, reason: String) {
        self.unseen.borrow_mut().push(BlindSpot { what, reason });
    }

    pub fn catalog(&self, database: &Database) -> Option<&'a Catalog> {
        match self.ask(Request::Catalog(database.clone()))? {
            Answer::Catalog(catalog) => Some(catalog),
            _ => None,
        }
    }

    /// Whether this diagnosis will be run again, with answers that it has asked for. One whose
    /// reads cost money can stop here, before it asks questions that those answers would change.
    pub fn is_awaiting(&self) -> bool {
        self.snapshot.target.from.is_none() && !self.unsent().is_empty()
    }

    /// Requests that were made of this view and never sent.
    pub fn unsent(&self) -> Vec<Request> {
        self.missed
            .borrow()
            .keys()
            .filter(|request| !self.snapshot.reads.contains_key(request))
            .cloned()
            .collect()
    }

    pub fn blind_spots(&self) -> Vec<BlindSpot> {
        let mut spots = Vec::new();
        for spot in self.unseen.borrow().iter() {
            if !spots.contains(spot) {
                spots.push(spot.clone());
            }
        }
        for (request, _) in self.missed.borrow().iter().filter(|(_, needed)| **needed) {
            let reason = match self.snapshot.reads.get(request) {
                Some(Answer::Denied(reason) | Answer::Failed(reason)) => reason.clone(),
                _ if self.is_manifests() => "not in the input".to_owned(),
                _ => "not in the snapshot".to_owned(),
            };
            let what = request.describe();
            if !spots.iter().any(|spot| spot.what == what) {
                spots.push(BlindSpot { what, reason });
            }
        }
        spots
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_of_the_fleet_has_its_own_clock() {
        let skew = SignedDuration::from_hours(-2);
        let member = Member { target: Target::default(), named: true, unreachable: None, skew };
        let mut snapshot = Snapshot::new(Target::default());
        snapshot.reads.insert(Request::Clusters, Answer::Clusters(vec![member]));
        let view = View::new(&snapshot);
        assert_eq!(view.now(), snapshot.observed_at);
        assert_eq!(view.within(0, || view.now()), snapshot.observed_at + skew);
    }
}
