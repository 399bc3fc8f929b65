//! Answers requests from a file's wider reads, as the cluster would have at the time.

use std::collections::{BTreeMap, BTreeSet};

use super::files::NOT_EXPORTED;
use super::kubernetes::kinds::{CONFIG_MAP, POD, SECRET};
use super::kubernetes::leaks::{self, Leaks, Needles};
use super::kubernetes::{Object, Objects};
use super::reader::MOST_ROUNDS;
use super::{Answer, List, Request, Snapshot, View, host};
use crate::plan::{Kind, LeakSearch};
use crate::words::sample;

impl Snapshot {
    /// As [`super::Reader::observe`]. What does not follow from the file stays unanswered.
    pub fn observe<T>(&mut self, look: impl Fn(&View) -> T) -> T {
        let mut round = 0;
        let mut unseen = self.unread_files();
        loop {
            let view = View::new(self);
            for (what, reason) in &unseen {
                view.cannot_see(what.clone(), reason.clone());
            }
            let result = look(&view);
            let answer = |request| self.deduce(&request).map(|answer| (request, answer));
            let deduced: Vec<_> = view.unsent().into_iter().filter_map(answer).collect();
            round += 1;
            if deduced.is_empty() || round == MOST_ROUNDS {
                return result;
            }
            for (request, _) in &deduced {
                if let Request::List(List { kind, namespace: None, .. }) = request {
                    let lacking = self.namespaces_without(kind);
                    if !lacking.is_empty() {
                        let what = format!("list {} in {}", kind.resource(), sample(lacking));
                        unseen.push((what, NOT_EXPORTED.to_owned()));
                    }
                }
            }
            self.reads.extend(deduced);
        }
    }

    /// The files of the input that could not be read. Any diagnosis may have needed them.
    fn unread_files(&self) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for (request, answer) in &self.reads {
            if let (Request::Host(host::Query::Manifests(_)), Answer::Failed(reason)) = (request, answer) {
                files.push((request.describe(), reason.clone()));
            }
        }
        files
    }

    /// The namespaces of the input that were exported without this kind, in a run about all of them.
    fn namespaces_without(&self, kind: &Kind) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        for (list, answer) in self.whole_lists(kind) {
            if matches!(answer, Answer::Failed(reason) if reason == NOT_EXPORTED) {
                names.extend(list.namespace.as_deref());
            }
        }
        names
    }

    /// The lists of a kind, in any version, that have no selector.
    fn whole_lists(&self, kind: &Kind) -> Vec<(&List, &Answer)> {
        let mut lists = Vec::new();
        for (request, answer) in &self.reads {
            if let Request::List(list @ List { labels: None, fields: None, .. }) = request
                && list.kind.name == kind.name
                && list.kind.group() == kind.group()
            {
                lists.push((list, answer));
            }
        }
        lists
    }

    fn deduce(&self, request: &Request) -> Option<Answer> {
        match request {
            Request::List(list) => self.select(list, |object| list.selects(object)),
            Request::Get(at) => self.select(&List::of(at.kind.clone(), at.namespace.as_deref()), |object| {
                Some(object.name() == at.name)
            }),
            // A capture's Secrets are digests and its logs are masked, so only the search that it made counts.
            Request::Leaks(search) if self.kinds.is_some() => self.search(search).map(Answer::Leaks),
            Request::Aws(query) => query.deduce(|recorded| self.reads.get(&Request::Aws(recorded))),
            _ => None,
        }
    }

    fn search(&self, search: &LeakSearch) -> Option<Leaks> {
        let view = View::new(self);
        let homes = search.secrets_from.iter().chain([&search.namespace]);
        let secrets: Option<Vec<_>> = homes.map(|namespace| view.list(SECRET, namespace)).collect();
        let secrets = secrets?.into_iter().flatten();
        let pods = view.list(POD, &search.namespace)?;
        let maps = view.list(CONFIG_MAP, &search.namespace).unwrap_or_default();
        let holders = Vec::from_iter(secrets.chain(maps).chain(pods));
        let needles = Needles::new(&holders);
        let mut found = Leaks { values: needles.values(), ..Leaks::default() };
        for pod in pods {
            for (container, previous) in leaks::logs_of(pod) {
                let Some(log) = view.long_log(pod, container, previous) else { continue };
                found.logs += 1;
                found.sightings.extend(needles.search(pod.name(), container, previous, log));
            }
        }
        found.unread = view.blind_spots().into_iter().map(|spot| (spot.what, spot.reason)).collect();
        Some(found)
    }

    /// Filters the whole list of the kind, for that namespace or for all.
    fn select(&self, wanted: &List, keep: impl Fn(&Object) -> Option<bool>) -> Option<Answer> {
        let mut lists = self.whole_lists(&wanted.kind);
        lists.retain(|(list, _)| {
            (wanted.metadata_only || !list.metadata_only) && (wanted.brief || !list.brief)
        });
        let is_patchy = !self.namespaces_without(&wanted.kind).is_empty();
        if is_patchy && wanted.namespace.is_none() {
            lists.retain(|(list, answer)| list.namespace.is_some() && matches!(answer, Answer::Objects(_)));
        } else {
            lists.retain(|(list, _)| {
                list.namespace == wanted.namespace || (list.namespace.is_none() && !is_patchy)
            });
            lists.sort_by_key(|(list, answer)| {
                (list.kind.api_version != wanted.kind.api_version, !matches!(answer, Answer::Objects(_)))
            });
            lists.truncate(1);
        }
        if lists.is_empty() {
            return None;
        }
        let mut items = BTreeMap::new();
        for (list, answer) in lists {
            let Answer::Objects(all) = answer else { return Some(answer.clone()) };
            if list.kind.api_version != wanted.kind.api_version && !wanted.metadata_only {
                let (has, reads) = (&list.kind.api_version, &wanted.kind.api_version);
                return Some(Answer::Failed(format!(
                    "the input has them as {has}, and triage reads {reads}"
                )));
            }
            let mut kept = Vec::new();
            for object in all.items.iter() {
                if wanted.namespace.as_deref().is_none_or(|name| object.namespace() == Some(name))
                    && keep(object)?
                {
                    kept.push(object.json.clone());
                }
            }
            // A namespace may have a second list, which was deduced from its first.
            items.entry(&list.namespace).or_insert(kept);
        }
        Some(Answer::Objects(Objects::new(wanted.kind.clone(), items.into_values().flatten().collect())))
    }
}
