//! Whether the API server can call a webhook.
//!
//! One that fails closed is healthy only if a probe that could have shown a failure has passed: a dry-run write that
//! it is called for, or a handshake with its Pods. Otherwise it is a blind spot.

use super::hook::Hook;
use super::samples::{self, Sample};
use crate::plan::{Backend, Condition};
use crate::systems::kubernetes::Json;
use crate::systems::kubernetes::handshake::Handshake;
use crate::systems::kubernetes::service::selects_pods;
use crate::systems::kubernetes::webhook::{self, HANGS};
use crate::systems::{Request, View};
use crate::words::{excerpt, pattern};

/// Replicas share a certificate, unless one has not yet loaded a new one.
const PODS_TRIED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    NoService,
    NoEndpoints,
    /// The CA bundle has expired, or does not vouch for the backend's certificate.
    Untrusted,
    Hangs,
    Unanswered,
}

/// What came of the dry-run writes.
enum Tried<'v> {
    Called,
    /// With the API server's words.
    Failed(Sample, &'v str),
    /// One is on its way, and the diagnosis will be made again.
    Pending,
    /// None is known to have reached it.
    Untold,
}

fn try_writes<'v>(view: &View<'v>, hook: Hook) -> Tried<'v> {
    // Under Ignore the API server keeps a failure to itself.
    if !hook.fails_closed() {
        return Tried::Untold;
    }
    let unreachable = pattern!(
        "x509|tls: |dial |no endpoints|not found|deadline exceeded|Timeout|root certificates|HTTPS client|requested resource"
    );
    let mut is_called = false;
    for sample in samples::of(view, hook) {
        // A backend may take new objects and fail on updates, so one of each is tried.
        let is_an_update = sample.manifest.is_none();
        if is_called && !is_an_update {
            continue;
        }
        let trial = || view.trial(&sample.target, sample.trial());
        // Until a write has got through, another or a handshake may stand in for this one. Nothing does for the update.
        match if is_called { view.if_recorded(trial) } else { view.optionally(trial) } {
            None if view.is_awaiting()
                && view.unsent().contains(&Request::Trial(sample.target.clone(), sample.trial())) =>
            {
                return Tried::Pending;
            }
            // Its conditions are not evaluated here, so it may have been passed over.
            Some(Ok(_)) if !hook.entry.items("matchConditions").is_empty() => break,
            Some(Ok(_)) => is_called = true,
            Some(Err(refusal)) if refusal.contains(&format!("\"{}\" denied", hook.name())) => {
                is_called = true;
            }
            Some(Err(refusal))
                if webhook::failed_call(refusal) == Some(hook.name())
                    && (!sample.is_improvised || unreachable.is_match(refusal)) =>
            {
                return Tried::Failed(sample, refusal);
            }
            Some(Err(refusal)) if is_called && refusal.contains("cannot patch resource") => {
                view.cannot_see(format!("try an update on webhook {}", hook.name()), excerpt(refusal));
            }
            _ => {}
        }
        if is_called && (is_an_update || view.is_scan()) {
            break;
        }
    }
    if is_called { Tried::Called } else { Tried::Untold }
}

/// That the write which shows its failure gets through, if there is such a write.
pub fn proof(view: &View, hook: Hook) -> Option<Condition> {
    let Tried::Failed(Sample { target, manifest, .. }, _) = try_writes(view, hook) else { return None };
    Some(Condition::GetsThrough { webhook: hook.name().to_owned(), target, manifest })
}

/// Why it cannot be called, with the evidence. Not knowing is a blind spot if it `is_asked_about`.
pub fn failure(view: &View, hook: Hook, is_asked_about: bool) -> Option<(Failure, Vec<String>)> {
    let tried = try_writes(view, hook);
    let defect = evident_defect(view, hook);
    if let Tried::Failed(_, refusal) = tried {
        let words = excerpt(refusal.trim_start_matches("Internal error occurred: "));
        let said = format!("a dry-run write gets: {words}");
        return Some(match defect {
            Some((failure, evidence)) => (failure, vec![evidence, said]),
            None if pattern!("x509|root certificates").is_match(refusal) => (Failure::Untrusted, vec![said]),
            None if pattern!("deadline exceeded|Timeout").is_match(refusal) => (Failure::Hangs, vec![said]),
            None => (Failure::Unanswered, vec![said]),
        });
    }
    let verdict = match (defect, tried) {
        (Some(defect), _) => Some(Err(defect)),
        (None, Tried::Called) => Some(untrusted_replica(view, hook, is_asked_about).map_or(Ok(()), Err)),
        (None, Tried::Untold) => hook.backend().and_then(|backend| ask_backend(view, hook, &backend)),
        (None, _) => None,
    };
    if verdict.is_none()
        && is_asked_about
        && hook.fails_closed()
        && !hook.is_idle(view)
        && !hook.gates_only_absent_kinds(view)
    {
        let rest = match hook.backend() {
            Some(backend) => format!("{} gave no certificate, or no review", backend.service),
            None => "it is reached by URL".to_owned(),
        };
        view.cannot_see(
            format!("call webhook {}", hook.name()),
            format!("no dry-run write could be put to it, and {rest}"),
        );
    }
    let verdict = verdict?.and_then(|()| fails_on_deletes(view, hook).map_or(Ok(()), Err));
    verdict.err().map(|(failure, evidence)| (failure, vec![evidence]))
}

/// A write that got through has met only one of the backend's Pods.
fn untrusted_replica(view: &View, hook: Hook, is_asked_about: bool) -> Option<(Failure, String)> {
    let backend = hook.backend()?;
    // Without a bundle, the API server goes by authorities of its own.
    if hook.bundle().is_empty() || webhook::ready_pods(view, &backend)?.len() < 2 {
        return None;
    }
    let verdict = is_trusted(view, &backend, &hook.bundle_text());
    if verdict.is_none() && is_asked_about && !view.is_scan() {
        view.cannot_see(
            format!("see the certificate of each Pod behind {}", backend.service),
            "a dry-run write got through one of them, and no port could be forwarded to the others"
                .to_owned(),
        );
    }
    Some((Failure::Untrusted, verdict?.err()?))
}

/// No delete is sent as a dry run, so the backend is asked directly. A review of a create shows that it is the
/// delete which it fails on, and not the object that is made up.
fn fails_on_deletes(view: &View, hook: Hook) -> Option<(Failure, String)> {
    let mut operations = hook.entry.items("rules").iter().flat_map(|rule| rule.strings("operations"));
    if view.is_scan() || !operations.any(|operation| operation == "DELETE" || operation == "*") {
        return None;
    }
    let backend = hook.backend()?;
    // Admission reaches any endpoint, but the Service proxy and a port-forward reach only Pods.
    view.get(&backend.service)?.filter(|service| selects_pods(service))?;
    view.if_recorded(|| view.reviews(&backend))?.ok()?;
    let of_a_delete = Backend { of_a_delete: true, ..backend.clone() };
    let reply = match (view.if_recorded(|| view.knock(&of_a_delete))?, view.reviews(&of_a_delete)) {
        (_, Some(Ok(()))) => return None,
        (Err(reason), _) | (_, Some(Err(reason))) => excerpt(reason),
        (Ok(()), None) => "an error".to_owned(),
    };
    Some((
        Failure::Unanswered,
        format!("{} answers the review of a create, and that of a delete gets: {reply}", backend.service),
    ))
}

/// What the objects show by themselves.
fn evident_defect(view: &View, hook: Hook) -> Option<(Failure, String)> {
    let last_day = hook.bundle().iter().map(|authority| authority.not_after).max();
    if let Some(last) = last_day.filter(|last| *last < view.now()) {
        return Some((Failure::Untrusted, format!("its CA bundle expired on {}", last.strftime("%F"))));
    }
    let service = hook.backend()?.service;
    let namespace = service.namespace.as_deref().unwrap_or_default();
    let Some(object) = view.get(&service)? else {
        return Some((Failure::NoService, format!("there is no {service} in {namespace}")));
    };
    (object.text("spec.type") != "ExternalName" && webhook::ready_endpoints(view, &service)? == 0)
        .then(|| (Failure::NoEndpoints, format!("{service} in {namespace} has no Ready endpoint")))
}

/// A review can show that the backend does not answer. Only a handshake can show that it is trusted.
fn ask_backend(view: &View, hook: Hook, backend: &Backend) -> Option<Result<(), (Failure, String)>> {
    view.get(&backend.service)?.filter(|service| selects_pods(service))?;
    // The proxy lacks the client certificate that admission may present.
    let wants_a_certificate = pattern!("certificate required|bad certificate");
    if let Some(Err(reason)) = view.optionally(|| view.knock(backend))
        && !wants_a_certificate.is_match(reason)
    {
        let failure = if reason.starts_with(HANGS) { Failure::Hangs } else { Failure::Unanswered };
        return Some(Err((
            failure,
            format!("a review sent to {} gets: {}", backend.service, excerpt(reason)),
        )));
    }
    if let Err(reason) = is_trusted(view, backend, &hook.bundle_text())? {
        return Some(Err((Failure::Untrusted, reason)));
    }
    let versions = hook.entry.strings("admissionReviewVersions");
    let gets_v1 =
        versions.iter().find(|version| version.starts_with("v1")).is_none_or(|first| *first == "v1");
    match view.optionally(|| view.reviews(backend)) {
        Some(Err(flaw)) if gets_v1 => {
            Some(Err((Failure::Unanswered, format!("a review sent to {} gets {flaw}", backend.service))))
        }
        Some(_) => Some(Ok(())),
        // A backend that wants the API server's certificate has shown all that it will.
        None => view.optionally(|| view.knock(backend))?.err().map(|_| Ok(())),
    }
}

/// Whether these authorities vouch for what the backend's Pods serve. `None` if none of them could be asked.
pub fn is_trusted(view: &View, backend: &Backend, bundle: &str) -> Option<Result<(), String>> {
    let mut verdict = None;
    for (pod, port) in webhook::ready_pods(view, backend)?.into_iter().take(PODS_TRIED) {
        let handshake =
            Handshake { pod: pod.clone(), port, host: webhook::host(backend), bundle: bundle.to_owned() };
        match view.optionally(|| handshake.outcome(view)) {
            Some(Err(reason)) => return Some(Err(format!("{pod} is not trusted: {reason}"))),
            Some(Ok(())) => verdict = Some(Ok(())),
            None => {}
        }
    }
    verdict
}
