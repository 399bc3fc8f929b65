//! A diagnosis's window on a snapshot.
//!
//! Every accessor returns `None` for "could not look", and notes the request. A live run fetches
//! the noted requests and diagnoses again until none is new; what is still noted then is a blind
//! spot. So a check never lists its reads separately, and cannot mistake unread for empty.

mod questions;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
pub use questions::LOG_LINES;

use super::kubernetes::discovery::Discovery;
use super::{Answer, Member, Request, Snapshot};
use crate::plan::{BlindSpot, Target};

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

    /// The namespaces that a capture of these reads has objects of.
    pub fn captured_namespaces(&self) -> BTreeSet<String> {
        let kept = self.snapshot.without_bystanders();
        kept.objects().filter_map(|(_, object)| Some(object.namespace()?.to_owned())).collect()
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

    /// Records a blind spot that is not one failed request.
    pub fn cannot_see(&self, what: String, reason: String) {
        self.unseen.borrow_mut().push(BlindSpot { what, reason });
    }

    /// Whether this diagnosis will be run again, with answers that it has asked for. One whose
    /// reads cost money can stop here, before it asks questions that those answers would change.
    pub fn is_awaiting(&self) -> bool {
        self.snapshot.target.from.is_none() && !self.unsent().is_empty()
    }

    /// Asks for the Secrets whose values may be in the log lines that this JSON quotes, so that they can be masked.
    pub fn read_secrets_behind(&self, json: &str) -> BTreeSet<Request> {
        let reads = self.snapshot.secrets_behind(json);
        for read in &reads {
            self.optionally(|| self.ask(read.clone()));
        }
        reads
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
