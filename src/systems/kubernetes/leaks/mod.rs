//! Searches Pod logs for the values of Secrets. Neither a value nor a line is in the answer.

mod earlier;
mod needles;
mod shapes;
mod wrapped;

use futures::StreamExt;
use jiff::Timestamp;
pub use needles::Needles;
use serde::{Deserialize, Serialize};

use super::kinds::{CONFIG_MAP, POD, SECRET};
use super::read::{self, Read};
use super::{Cluster, Json, Object, pod};
use crate::plan::{LeakSearch, ObjectRef};
use crate::systems::{Answer, List};

const CONCURRENT_READS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leaks {
    pub sightings: Vec<Sighting>,
    pub logs: usize,
    pub values: usize,
    /// What could not be read, and why.
    pub unread: Vec<(String, String)>,
}

/// One Secret's key in one log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub pod: String,
    pub container: String,
    pub previous: bool,
    /// `None` for a token, or for base64 that spells a credential, that matches no Secret that was read.
    pub secret: Option<(ObjectRef, String)>,
    pub encoded: bool,
    pub lines: usize,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    /// The time of the oldest line that was read.
    pub log_from: Option<Timestamp>,
}

/// Each log that a Pod has: its container, and whether it is of the run before.
pub fn logs_of(pod: &Object) -> Vec<(&str, bool)> {
    let all =
        pod::statuses(pod).map(|(status, _)| status).chain(pod.items("status.ephemeralContainerStatuses"));
    let both = all.flat_map(|status| [(status, false), (status, true)]);
    let present = both.filter(|(status, previous)| !previous || status.has("lastState.terminated"));
    present.map(|(status, previous)| (status.text("name"), previous)).collect()
}

pub(in crate::systems) async fn find(cluster: &Cluster, search: &LeakSearch, lines: usize) -> Read {
    let objects = async |list: List| match read::list(cluster, &list).await? {
        Answer::Objects(objects) => Ok(objects.items.to_vec()),
        _ => Ok::<_, super::cluster::ApiError>(Vec::new()),
    };
    let pods =
        objects(List { labels: search.labels.clone(), ..List::of(POD, Some(&search.namespace)) }).await?;
    let mut leaks = Leaks::default();
    let mut holders = Vec::new();
    for namespace in search.secrets_from.iter().chain([&search.namespace]) {
        match objects(List::of(SECRET, Some(namespace))).await {
            Ok(secrets) => holders.extend(secrets),
            Err(error) => leaks.unread.push((format!("list secrets in {namespace}"), error.brief())),
        }
    }
    let mut outdated = Vec::new();
    let staying = pods.iter().filter(|pod| !pod.is_terminating());
    let entered = futures::stream::iter(staying.clone())
        .map(async |pod| (pod, earlier::secrets_of(cluster, pod, &holders).await));
    for (pod, secrets) in entered.buffered(CONCURRENT_READS).collect::<Vec<_>>().await {
        match secrets {
            Ok(secrets) => outdated.extend(secrets),
            Err(secret) => leaks.unread.push((
                format!("search for the earlier values of {secret}"),
                format!("it was written after {pod} started, whose variables could not be read"),
            )),
        }
    }
    holders.extend(outdated);
    match objects(List::of(CONFIG_MAP, Some(&search.namespace))).await {
        Ok(maps) => holders.extend(maps),
        Err(error) => leaks.unread.push((format!("list configmaps in {}", search.namespace), error.brief())),
    }
    let holders = Vec::from_iter(holders.iter().chain(&pods));
    let needles = Needles::new(&holders);
    leaks.values = needles.values();
    let wanted: Vec<_> =
        staying.flat_map(|pod| logs_of(pod).into_iter().map(move |log| (pod, log))).collect();
    let searched = futures::stream::iter(wanted).map(async |(pod, (container, previous))| {
        Ok(match read::log(cluster, &pod.address(), container, previous, lines, true).await {
            Ok(Answer::Text(log)) => {
                let sightings = needles.search(pod.name(), container, previous, &log);
                Some((sightings, log.lines().count() >= lines, earlier::maybe_logged(pod, &holders, &log)))
            }
            Err(error) if error.code != Some(404) => return Err(error),
            _ => None,
        })
    });
    for result in searched.buffered(CONCURRENT_READS).collect::<Vec<_>>().await {
        match result {
            Ok(None) => {}
            Ok(Some((sightings, is_cut, changed))) => {
                leaks.logs += 1;
                if let Some(secret) = changed
                    && sightings.is_empty()
                {
                    leaks.unread.push((
                        format!("search for the earlier values of {secret}"),
                        "it has changed since a Pod that mounts it logged what reads like a key".into(),
                    ));
                }
                // Programs print their configuration when they start.
                if is_cut && sightings.is_empty() {
                    let what = format!("search the start of each log in {}", search.namespace);
                    leaks.unread.push((what, format!("only the last {lines} lines were read")));
                }
                leaks.sightings.extend(sightings);
            }
            Err(error) => leaks.unread.push((format!("get pods/log in {}", search.namespace), error.brief())),
        }
    }
    leaks.unread.dedup_by(|(what, _), (earlier, _)| what == earlier);
    Ok(Answer::Leaks(leaks))
}
