//! Whether a [`Condition`] holds.

use serde_json::Value;

use super::karpenter::NODE_CLAIM;
use super::kinds::{DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET, VOLUME};
use super::quantity::Quantity;
use super::workload::{job_failure, job_is_finished};
use super::{Json, Object, budget, env, pod, quota, selector, webhook};
use crate::plan::{Address, Condition, Field};
use crate::systems::{Trial, View};
use crate::words::{count, excerpt, pattern, sample};

#[derive(Debug, PartialEq, Eq)]
pub enum State {
    Met,
    /// Not yet, and how things stand.
    Pending(String),
    /// It never will.
    Failed(String),
}

pub(in crate::systems) fn met_if(holds: bool, otherwise: impl FnOnce() -> String) -> State {
    if holds { State::Met } else { State::Pending(otherwise()) }
}

/// Equality that allows for the server rewriting a quantity, such as `1000` as `1k`.
pub fn same(field: &Field, actual: &Value) -> bool {
    let quantity = |value: &Value| Quantity::parse(value.as_str()?);
    let is_quantity = field.path.0.iter().any(|key| key == "hard");
    field.value == *actual
        || (is_quantity && quantity(actual).is_some() && quantity(&field.value) == quantity(actual))
}

/// `None` if something that it depends on could not be read.
pub fn evaluate(view: &View, condition: &Condition) -> Option<State> {
    let of = |target: &Address, test: &dyn Fn(&Object) -> Option<State>| match view.get(target)? {
        Some(object) => test(object),
        None => Some(State::Failed(format!("{target} does not exist"))),
    };
    let unless_gone = |target: &Address, uid: Option<&str>, test: &dyn Fn(&Object) -> State| {
        let object = view.get(target)?.filter(|object| uid.is_none_or(|uid| object.uid() == uid));
        Some(object.map_or(State::Met, test))
    };
    match condition {
        Condition::Has { target, fields } => of(target, &|object| {
            let differing: Vec<_> =
                fields.iter().filter(|field| !same(field, field.path.get(object))).collect();
            Some(met_if(differing.is_empty(), || {
                format!("{} differs", sample(differing.iter().map(|field| &field.path)))
            }))
        }),
        Condition::Gone { target, uid } => unless_gone(target, uid.as_deref(), &|object| {
            State::Pending(match object.finalizers().as_slice() {
                [] => "it still exists".to_owned(),
                held => format!("held by {}", sample(held)),
            })
        }),
        Condition::LacksFinalizer { target, uid, name } => unless_gone(target, Some(uid), &|object| {
            met_if(!object.finalizers().contains(&name.as_str()), || {
                "the finalizer is still there".to_owned()
            })
        }),
        Condition::QuotaInForce(target) => of(target, &|object| {
            let [wanted, enforced, used] =
                ["spec.hard", "status.hard", "status.used"].map(|at| quota::amounts(object.at(at)));
            let counted = wanted.keys().all(|key| used.contains_key(key));
            Some(met_if(wanted == enforced && counted, || "its status is behind its spec".to_owned()))
        }),
        Condition::Allowed(subject, access) => {
            Some(met_if(view.allowed(subject, access)?, || "still refused".to_owned()))
        }
        Condition::Unreserved(target) => {
            of(target, &|claim| Some(reservation(view, claim)?.map_or(State::Met, State::Failed)))
        }
        Condition::ClaimBound(target) => of(target, &|claim| {
            Some(met_if(claim.text("status.phase") == "Bound", || {
                format!("it is {}", claim.text("status.phase"))
            }))
        }),
        Condition::Idle(target) if target.kind == super::kinds::CRON_JOB => of(target, &|cron| {
            let active = cron.items("status.active");
            Some(met_if(active.is_empty(), || format!("Job {} is running", active[0].text("name"))))
        }),
        Condition::Idle(target) => of(target, &|job| {
            let running = running_pods(view, job)?;
            Some(met_if(running == 0, || format!("it has {}", count(running, "Pod"))))
        }),
        Condition::HasPods(target) => of(target, &|object| Some(has_pods(object))),
        Condition::Ready(target) => of(target, &|object| Some(ready(object))),
        Condition::Replaced { workload, known } => of(workload, &|object| {
            let (old, new): (Vec<_>, Vec<_>) =
                pods_of(view, object)?.into_iter().partition(|pod| is_among(pod, known));
            if let Some(failure) = new.into_iter().find_map(keeps_failing) {
                return Some(State::Failed(failure));
            }
            let is_unproven = |each: &&Object| pod::is_about_to_outlive_a_crash(each, view.now());
            Some(match old.into_iter().find(is_unproven) {
                Some(running) => State::Pending(format!("{running} has not yet outlived its last run")),
                None => ready(object),
            })
        }),
        Condition::Renewed { workload, known, victims } => {
            of(workload, &|object| renewed(view, object, known, victims))
        }
        Condition::PodCurrent { target, uid } => unless_gone(target, Some(uid), &|object| {
            met_if(
                view.optionally(|| env::disagreements(view, object)).is_some_and(|names| names.is_empty()),
                String::new,
            )
        }),
        Condition::Terminating { target, uid } => unless_gone(target, Some(uid), &|object| {
            met_if(object.is_terminating(), || "it is not".to_owned())
        }),
        Condition::JobComplete(target) => match view.get(target)? {
            Some(job) => Some(job_complete(job)),
            None => Some(State::Failed(format!("{target} was deleted before its result could be read"))),
        },
        Condition::PodSettled { target, uid } => unless_gone(target, Some(uid), &|object| {
            let settled = !pod::is_active(object) || pod::is_ready(object) || pod::in_back_off(object);
            met_if(settled, || "an attempt is running".to_owned())
        }),
        Condition::PodRecovered { target, uid } => unless_gone(target, Some(uid), &|object| {
            met_if(!pod::in_back_off(object), || "in back-off".to_owned())
        }),
        Condition::Drifted(names) => {
            let claims = view
                .list_all(NODE_CLAIM)?
                .iter()
                .filter(|claim| names.iter().any(|name| name == claim.name()));
            let left =
                claims.filter(|claim| !claim.is_terminating() && !claim.condition_is_true("Drifted")).count();
            Some(met_if(left == 0, || format!("{left} not yet; is Karpenter running?")))
        }
        Condition::AllowsDisruption(target) => of(target, &|object| Some(budget::allows(object))),
        Condition::StandsAlone(target) => of(target, &|object| budget::stands_alone(view, object)),
        Condition::RolledOut(target) => of(target, &|object| {
            let int = |path| object.int(path).unwrap_or(0);
            let updated = int("status.updatedReplicas") >= int("status.replicas")
                && int("status.updatedNumberScheduled") >= int("status.desiredNumberScheduled");
            Some(if updated {
                ready(object)
            } else {
                State::Pending("Pods of another template remain".into())
            })
        }),
        Condition::Answers(backend) => Some(match webhook::ready_endpoints(view, &backend.service)? {
            0 => State::Pending("it has no Ready endpoint".into()),
            _ => {
                view.knock(backend)?.map_or_else(|reason| State::Pending(reason.to_owned()), |()| State::Met)
            }
        }),
        Condition::GetsThrough { webhook: name, target, manifest } => {
            let refusal = view.trial(target, manifest.clone().map_or(Trial::Touch, Trial::Create))?.err();
            let failure = refusal.filter(|refusal| webhook::failed_call(refusal) == Some(name));
            Some(failure.map_or(State::Met, |failure| State::Pending(excerpt(failure))))
        }
        Condition::CertificatesLast { .. }
        | Condition::ServesInDate(_)
        | Condition::UnitActive(_)
        | Condition::Edited(_)
        | Condition::InState(..)
        | Condition::LoginInDate { .. } => crate::systems::host::evaluate(view, condition),
        Condition::InCatalog(claims) => in_catalog(view, &[], claims),
        Condition::InCatalogOn { search_path, claims } => in_catalog(view, search_path, claims),
        Condition::RealmHas(realm, items) => crate::systems::keycloak::has_items(view, realm, items),
        Condition::TokenHas(token, claim) => crate::systems::keycloak::has_claim(view, token, claim),
        Condition::InEffect(action) => crate::systems::aws::standing::effect(view, action),
        Condition::Serves(target) => {
            Some(met_if(webhook::ready_endpoints(view, target)? > 0, || "it has none".to_owned()))
        }
        Condition::Quiet(watch) => {
            let watched = view.watch(watch)?;
            let unseen = watched.failed.first().map(|(what, why)| format!("cannot watch {what}: {why}"));
            let undone = watched.undoings().into_iter().next().map(|it| {
                let who = it.manager.map_or("someone".to_owned(), |name| format!("field manager {name}"));
                format!("{who} still undoes changes to {}; `triage writers --watch` looks for it", it.object)
            });
            Some(undone.or(unseen).map_or(State::Met, State::Failed))
        }
        Condition::LeaseRenewed { target, since } => of(target, &|lease| {
            Some(met_if(lease.text("spec.renewTime") != since, || "it is not".to_owned()))
        }),
        Condition::Sealed(search) => {
            let leaks = view.leaks(search)?;
            let unseen =
                leaks.unread.first().map(|(what, why)| State::Pending(format!("cannot {what}: {why}")));
            let leak = leaks.sightings.iter().find_map(|it| Some((&it.pod, it.secret.as_ref()?)));
            let failure =
                leak.map(|(pod, (secret, key))| format!("Pod {pod} logs key {key} of {secret} too"));
            Some(failure.map(State::Failed).or(unseen).unwrap_or(State::Met))
        }
        Condition::ReportsNone { target, of: bad } => of(target, &|object| {
            let failing = reported(object, bad);
            Some(met_if(failing.is_empty(), || sample(&failing)))
        }),
    }
}

fn in_catalog(view: &View, search_path: &[String], claims: &[crate::plan::sql::Claim]) -> Option<State> {
    let wrong = crate::systems::postgres::inspect::unmet(claims, view.found(search_path, claims.to_vec())?);
    Some(wrong.map_or(State::Met, State::Failed))
}

/// The ConfigMap's entries whose value is one of `words`, as `key: value`.
pub fn reported(object: &Object, words: &[String]) -> Vec<String> {
    let listed = |value: &str| words.iter().any(|word| word.eq_ignore_ascii_case(value.trim()));
    object
        .map("data")
        .iter()
        .filter(|(_, value)| listed(value))
        .map(|(key, value)| format!("{key}: {value}"))
        .collect()
}

/// How a custom object says that an attempt has failed.
pub fn is_a_failed_outcome(text: &str) -> bool {
    pattern!("(?i)^(failed|failure|error)$").is_match(text)
}

/// Whether a status object's key of this name says why.
pub fn is_a_reason(key: &str) -> bool {
    pattern!("(?i)^(message|reason|error|details?)$").is_match(key)
}

/// What would be lost or left hanging if the claim were deleted.
pub fn reservation(view: &View, claim: &Object) -> Option<Option<String>> {
    let (volumes, pods) = (view.list_all(VOLUME), view.list(POD, claim.namespace()?));
    if let Some(volume) = claim.opt("spec.volumeName").filter(|name| !name.is_empty()) {
        return Some(Some(format!("it names PersistentVolume {volume}")));
    }
    let names_it = |volume: &&Object| {
        volume.text("spec.claimRef.name") == claim.name()
            && volume.opt("spec.claimRef.namespace") == claim.namespace()
    };
    let mounts_it = |pod: &&Object| pod::is_scheduled(pod) && pod::mounts_claim(pod.at("spec"), claim.name());
    let reserved = volumes?.iter().find(names_it).map(|volume| format!("{volume} is reserved for it"));
    Some(reserved.or(pods?.iter().find(mounts_it).map(|pod| format!("{pod} is scheduled and mounts it"))))
}

pub fn running_pods(view: &View, job: &Object) -> Option<usize> {
    let own = |pod: &&Object| pod.controller().is_some_and(|owner| owner["uid"] == job.uid());
    Some(view.list(POD, job.namespace()?)?.iter().filter(own).filter(|pod| !pod::is_finished(pod)).count())
}

fn is_among(object: &Object, uids: &[String]) -> bool {
    uids.iter().any(|uid| uid == object.uid())
}

/// The workload's active Pods, by ownership: selectors may overlap.
fn pods_of<'a>(view: &View<'a>, top: &Object) -> Option<Vec<&'a Object>> {
    let namespace = top.namespace()?;
    let owned_by = |object: &Object, uid: &str| object.controller().is_some_and(|owner| owner["uid"] == uid);
    let sets =
        if top.kind == DEPLOYMENT { view.list_metadata(REPLICA_SET, Some(namespace)) } else { Some(&[][..]) };
    let pods =
        view.list_labelled(POD, Some(namespace), &selector::to_query(&top.map("spec.selector.matchLabels")))?;
    let owners: Vec<&str> =
        sets?.iter().filter(|set| owned_by(set, top.uid())).map(Object::uid).chain([top.uid()]).collect();
    Some(
        pods.iter()
            .filter(|pod| pod::is_active(pod) && owners.iter().any(|uid| owned_by(pod, uid)))
            .collect(),
    )
}

fn renewed(view: &View, workload: &Object, known: &[String], victims: &[String]) -> Option<State> {
    let pods = pods_of(view, workload)?;
    let wanted = workload.int("spec.replicas").or(workload.int("status.desiredNumberScheduled")).unwrap_or(0);
    let gone = victims.len() - pods.iter().filter(|pod| is_among(pod, victims)).count();
    let replaced = pods.iter().filter(|pod| !is_among(pod, known)).count() >= gone;
    // A workload that was scaled down meanwhile owes no replacement.
    let at_strength = i64::try_from(pods.iter().filter(|pod| pod::is_ready(pod)).count())
        .is_ok_and(|ready| ready >= wanted);
    let refused = workload
        .condition("ReplicaFailure")
        .map_or(String::new(), |it| format!(": {}", excerpt(it.text("message"))));
    let mut state =
        met_if(replaced || at_strength, || format!("the replacement does not exist yet{refused}"));
    for new in pods.into_iter().filter(|pod| !is_among(pod, known)) {
        let problem = pod::problem(new, &[], view.now(), jiff::SignedDuration::MAX)
            .filter(|it| it.trouble == pod::Trouble::Setup);
        if let Some(reason) =
            keeps_failing(new).or(problem.map(|it| format!("the new {new} cannot start: {}", it.detail)))
        {
            return Some(State::Failed(reason));
        }
        if !pod::is_ready(new) {
            state = State::Pending(format!("{new} is not Ready"));
            continue;
        }
        if !has_stayed_up(view, new) {
            state = State::Pending(format!("{new} has only just started"));
            continue;
        }
        // Where a Pod cannot be entered, Ready is all that can be seen.
        let wrong = view.optionally(|| env::disagreements(view, new)).unwrap_or_default();
        if !wrong.is_empty() {
            return Some(State::Failed(format!(
                "the new {new} disagrees with its configuration too, in {}",
                sample(wrong)
            )));
        }
    }
    Some(state)
}

/// A container with no readiness probe is Ready as it starts, and a busy kubelet takes seconds to report its exit.
fn has_stayed_up(view: &View, new: &Object) -> bool {
    const LONG_ENOUGH: jiff::SignedDuration = jiff::SignedDuration::from_secs(10);
    new.items("status.containerStatuses").iter().all(|status| {
        let mut containers = new.items("spec.containers").iter();
        let is_probed = containers.any(|each| each["name"] == status["name"] && each.has("readinessProbe"));
        (is_probed && status.int("restartCount") == Some(0))
            || status.time("state.running.startedAt").is_none_or(|started| view.since(started) >= LONG_ENOUGH)
    })
}

/// A first failure or two may be a dependency that is still coming up.
fn keeps_failing(new: &Object) -> Option<String> {
    let (status, _) = pod::statuses(new).find(|(status, _)| status.int("restartCount") >= Some(3))?;
    pod::in_back_off(new)
        .then(|| format!("the new {new} fails too: container {} keeps exiting", status.text("name")))
}

fn has_pods(object: &Object) -> State {
    let int = |path| object.int(path).unwrap_or(0);
    if object.kind == JOB {
        let created = int("status.active") > 0 || job_is_finished(object) || object.is("spec.suspend");
        return met_if(created, || "it has no Pod".to_owned());
    }
    let (have, want) = if object.kind == DAEMON_SET {
        (int("status.currentNumberScheduled"), int("status.desiredNumberScheduled"))
    } else {
        (int("status.replicas"), int("spec.replicas"))
    };
    let ordered = object.kind == STATEFUL_SET && object.text("spec.podManagementPolicy") != "Parallel";
    met_if(have >= want || (ordered && have > int("status.readyReplicas")), || {
        format!("{have} of {want} Pods exist")
    })
}

fn ready(object: &Object) -> State {
    let int = |path| object.int(path).unwrap_or(0);
    if object.kind == POD {
        return met_if(pod::is_ready(object) || object.text("status.phase") == "Succeeded", || {
            "not Ready".to_owned()
        });
    }
    if object.kind == JOB {
        return if int("status.ready") > 0 { State::Met } else { job_complete(object) };
    }
    let (have, want) = if object.kind == DAEMON_SET {
        (int("status.numberReady"), int("status.desiredNumberScheduled"))
    } else {
        (int("status.readyReplicas"), int("spec.replicas"))
    };
    let current = int("status.observedGeneration") >= int("metadata.generation");
    met_if(current && have >= want && have >= int("status.replicas"), || {
        format!("{have} of {want} Pods are Ready")
    })
}

fn job_complete(job: &Object) -> State {
    match job_failure(job) {
        Some(failure) => State::Failed(format!("{job} failed: {}", excerpt(failure.text("message")))),
        None => met_if(job_is_finished(job), || {
            format!(
                "{} active",
                count(usize::try_from(job.int("status.active").unwrap_or(0)).unwrap_or(0), "Pod")
            )
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Target;
    use crate::systems::Snapshot;

    #[test]
    fn only_a_probe_on_a_first_run_vouches_for_a_container_that_has_just_started() {
        let snapshot = Snapshot::new(Target::default());
        let view = View::new(&snapshot);
        let probe = json!({"tcpSocket": {"port": 80}});
        for (probe, restarts, seconds, is_up) in [
            (Some(&probe), 0, 4, true),
            (Some(&probe), 1, 4, false),
            (None, 0, 4, false),
            (None, 1, 12, true),
        ] {
            let started = view.now() - jiff::SignedDuration::from_secs(seconds);
            let status = json!({"name": "app", "restartCount": restarts, "state": {"running": {"startedAt": started}}});
            let pod = json!({
                "spec": {"containers": [{"name": "app", "readinessProbe": probe}]},
                "status": {"containerStatuses": [status]},
            });
            assert_eq!(has_stayed_up(&view, &Object::new(POD, pod)), is_up, "{status}");
        }
    }

    #[test]
    fn a_pod_that_runs_again_is_waited_for_if_it_will_soon_have_outlived_its_last_run() {
        let now = jiff::Timestamp::now();
        let ago = |seconds| now - jiff::SignedDuration::from_secs(seconds);
        for (lived, running, is_waited_for) in [(8, 3, true), (8, 19, false), (300, 3, false)] {
            let last = json!({"exitCode": 1, "startedAt": ago(400 + lived), "finishedAt": ago(400)});
            let status = json!({
                "ready": true,
                "restartCount": 2,
                "state": {"running": {"startedAt": ago(running)}},
                "lastState": {"terminated": last},
            });
            let pod = Object::new(POD, json!({"status": {"containerStatuses": [status]}}));
            assert_eq!(pod::is_about_to_outlive_a_crash(&pod, now), is_waited_for, "{status}");
        }
    }
}
