//! The Kubernetes requests that change nothing.

use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::cluster::{ApiError, Call, collection_url, object_url};
use super::preflight::dry_run;
use super::reply::Reply;
use super::webhook::HANGS;
use super::{Cluster, Json, Object, Objects, pages};
use crate::plan::{Access, Address, Backend, Kind, Op, Subject, Write};
use crate::systems::{Answer, List, Trial};

pub(super) type Read = Result<Answer, ApiError>;

/// What a log may take: this much for each line that is asked for, and no less than [`LOG_BYTES`].
const BYTES_A_LINE: usize = 16 << 10;
const LOG_BYTES: usize = 32 << 20;

pub async fn list(cluster: &Cluster, list: &List) -> Read {
    let items = pages::all(cluster, list, if list.brief { pages::brief } else { pages::whole }).await?;
    Ok(Answer::Objects(Objects::new(list.kind.clone(), items)))
}

/// `may_be_absent` is for what a 404 answers: an object, a list or a log.
pub fn failure(error: &ApiError, may_be_absent: bool) -> Answer {
    match error.code {
        Some(404) if may_be_absent => Answer::Absent,
        Some(403) => Answer::Denied(error.brief()),
        _ => Answer::Failed(error.message.clone()),
    }
}

pub async fn get(cluster: &Cluster, address: &Address) -> Read {
    let object = cluster.json(&Call::get(object_url(address))).await?;
    Ok(Answer::Objects(Objects::new(address.kind.clone(), vec![object])))
}

pub async fn log(
    cluster: &Cluster,
    pod: &Address,
    container: &str,
    previous: bool,
    lines: usize,
    timed: bool,
) -> Read {
    let most = lines.saturating_mul(BYTES_A_LINE).max(LOG_BYTES);
    let call = Call::get(format!("{}/log", object_url(pod)))
        .query("container", Some(container))
        .query("previous", previous.then_some("true"))
        .query("timestamps", timed.then_some("true"))
        .query("tailLines", Some(&lines.to_string()))
        .query("limitBytes", Some(&most.to_string()));
    let text = match cluster.ask(&call, Reply::text).await {
        // The container has not started, or has no previous run.
        Err(error) if error.code == Some(400) => return Ok(Answer::Absent),
        reply => reply?,
    };
    // The server cuts off the newest lines, which are the ones that matter.
    if text.len() >= most {
        let message = format!("the last {lines} lines of {pod} are more than {} MiB", most >> 20);
        return Err(ApiError::no_reply(message));
    }
    // The kubelet sends these with a 200 when the container, or its log, was already collected.
    let collected = ["unable to retrieve container logs for", "failed to try resolving symlinks in path"];
    Ok(if collected.iter().any(|message| text.starts_with(message)) {
        Answer::Absent
    } else {
        Answer::log(&text)
    })
}

pub async fn trial(cluster: &Cluster, target: &Address, trial: &Trial) -> Read {
    // A patch is pinned to the version that was just read, and a Pod's status may change in between.
    for _ in 0..3 {
        match one_trial(cluster, target, trial).await {
            Err(error)
                if error.code == Some(409) && matches!(trial, Trial::Touch | Trial::RemoveFinalizer(_)) => {}
            result => return result,
        }
    }
    one_trial(cluster, target, trial).await
}

async fn one_trial(cluster: &Cluster, target: &Address, trial: &Trial) -> Read {
    let (write, live) = match trial {
        Trial::Apply(manifest) => {
            let call = Call::patch(
                object_url(target),
                "application/apply-patch+yaml",
                manifest.parse().unwrap_or_default(),
            )
            .query("dryRun", Some("All"))
            .query("force", Some("true"))
            .query("fieldManager", Some("triage"));
            return match cluster.json(&call).await {
                Err(error) if error.message.contains("cannot patch") => Err(error),
                // A field that the kind does not have is answered with a 500.
                Err(error) if error.message.contains("typed patch") => Ok(Answer::Refused(error.message)),
                reply => verdict(target, reply),
            };
        }
        Trial::TouchBelow(subresource) => {
            let url = format!("{}/{subresource}", object_url(target));
            let call = Call::patch(url, "application/merge-patch+json", json!({}));
            return match cluster.json(&call.query("dryRun", Some("All"))).await {
                Err(error) => verdict(target, Err(error)),
                Ok(_) => Ok(Answer::Absent),
            };
        }
        Trial::Patch(patch) => {
            let patch = patch.parse().unwrap_or_default();
            let call = Call::patch(object_url(target), "application/merge-patch+json", patch);
            // The reply is the object, which may be a Secret.
            return refusal(target, cluster.json(&call.query("dryRun", Some("All"))).await);
        }
        Trial::Debug(image) => {
            let url = format!("{}/ephemeralcontainers", object_url(target));
            let patch = json!({"spec": {"ephemeralContainers": [{"name": "triage-trial", "image": image}]}});
            let call = Call::patch(url, "application/strategic-merge-patch+json", patch);
            return refusal(target, cluster.json(&call.query("dryRun", Some("All"))).await);
        }
        Trial::Evict => {
            let eviction = json!({
                "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": target.name},
                "deleteOptions": {"dryRun": ["All"]},
            });
            let call = Call::json(Method::POST, format!("{}/eviction", object_url(target)), eviction);
            return refusal(target, cluster.json(&call.query("dryRun", Some("All"))).await);
        }
        Trial::Connect(subresource) => {
            let call = Call::get(format!("{}/{subresource}", object_url(target)));
            return refusal(target, cluster.json(&call).await);
        }
        Trial::Create(manifest) => {
            (Write::create(target.clone(), manifest.parse().unwrap_or_default()), None)
        }
        Trial::Touch => {
            let live = Object::new(target.kind.clone(), cluster.json(&Call::get(object_url(target))).await?);
            (live.patch([]), Some(live))
        }
        Trial::RemoveFinalizer(name) => {
            let live = Object::new(target.kind.clone(), cluster.json(&Call::get(object_url(target))).await?);
            if !live.finalizers().contains(&name.as_str()) {
                return Ok(Answer::Absent);
            }
            (live.write(Op::RemoveFinalizer { name: name.clone(), index: 0 }), Some(live))
        }
    };
    verdict(target, dry_run(cluster, &write, live.as_ref()).await)
}

/// For a subresource, whose reply is not the object.
fn refusal(target: &Address, reply: Result<Value, ApiError>) -> Read {
    match reply {
        Err(error) if error.code != Some(404) => verdict(target, Err(error)),
        _ => Ok(Answer::Absent),
    }
}

fn verdict(target: &Address, reply: Result<Value, ApiError>) -> Read {
    match reply {
        Ok(reply) => Ok(Answer::Objects(Objects::new(target.kind.clone(), vec![reply]))),
        Err(error) if error.code.is_none() => Err(error),
        // A webhook that cannot be reached is a 500, and is as much in the way as one that says no.
        Err(error) if matches!(error.code, Some(400 | 403 | 422)) || error.message.contains("webhook") => {
            Ok(Answer::Refused(error.message))
        }
        Err(error) if super::webhook::is_a_bad_patch(&error.message) => Ok(Answer::Refused(error.message)),
        Err(error) => Err(error),
    }
}

const REVIEW_UID: &str = "00000000-0000-0000-0000-000000000000";

pub async fn knock(cluster: &Cluster, backend: &Backend) -> Read {
    let Some(repeats) = backend.repeats else { return knock_once(cluster, backend).await };
    let mut answered = 0;
    for sent in 1..=repeats {
        match knock_once(cluster, backend).await? {
            Answer::Allowed(true) => answered += 1,
            // Each further review could take as long.
            Answer::Refused(reason) if reason.starts_with(HANGS) => return Ok(Answer::Refused(reason)),
            _ => {}
        }
        if (1..sent).contains(&answered) {
            return Ok(Answer::Refused("it answers some reviews and not others that are the same".into()));
        }
    }
    Ok(Answer::Allowed(answered > 0))
}

/// A reply of the backend's own will do, even a refusal: it shows that something serves the path.
async fn knock_once(cluster: &Cluster, backend: &Backend) -> Read {
    // The way through the proxy is longer than admission's own.
    const DETOUR: Duration = Duration::from_millis(500);
    let patience = Duration::from_secs(backend.timeout.unwrap_or(Backend::USUAL_PATIENCE_SECONDS));
    let (name, path) =
        (format!("https:{}:{}", backend.service.name, backend.port), backend.path.trim_start_matches('/'));
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "triage-probe"}});
    let (operation, new, old) =
        if backend.of_a_delete { ("DELETE", Value::Null, object) } else { ("CREATE", object, Value::Null) };
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": REVIEW_UID, "operation": operation, "dryRun": true, "name": "triage-probe",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"}, "userInfo": {"username": "triage"},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"}, "namespace": backend.service.namespace,
        "object": new, "oldObject": old,
    }});
    let call = Call::json(
        Method::POST,
        format!("{}/proxy/{path}", object_url(&backend.service.renamed(&name))),
        review,
    );
    match tokio::time::timeout(patience + DETOUR, cluster.relay(&call)).await {
        Err(_) => Ok(Answer::Refused(format!("{HANGS} {patience:?}"))),
        Ok(Err(error)) if error.code.is_none() || error.reason == "Forbidden" => Err(error),
        Ok(Err(error)) if error.code == Some(401) => Err(error),
        Ok(Err(error)) => Ok(Answer::Refused(error.message)),
        Ok(Ok((status, _))) if status == StatusCode::NOT_FOUND || status.as_u16() >= 502 => {
            Ok(Answer::Refused(format!("it answers {status} for /{path}")))
        }
        Ok(Ok((status, body))) if status.is_success() => {
            Ok(flaw_in_review(&body).map_or(Answer::Allowed(true), |flaw| Answer::Text(flaw.into())))
        }
        // It may only dislike a review of a kind that it is not for.
        Ok(Ok(_)) => Ok(Answer::Allowed(false)),
    }
}

/// Why the API server would not take this for an answer to a v1 review.
fn flaw_in_review(body: &[u8]) -> Option<&'static str> {
    let review: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    if !review.has("response") {
        Some("an answer that is no review")
    } else if review["apiVersion"] != "admission.k8s.io/v1" || review["kind"] != "AdmissionReview" {
        Some("an answer that is not marked as a v1 AdmissionReview")
    } else if review.text("response.uid") != REVIEW_UID {
        Some("an answer without the uid of the request")
    } else {
        None
    }
}

pub async fn review(cluster: &Cluster, subject: &Subject, access: &Access) -> Read {
    Ok(Answer::Allowed(allowed(cluster, subject, access).await?))
}

pub(super) async fn allowed(cluster: &Cluster, subject: &Subject, access: &Access) -> Result<bool, ApiError> {
    let (resource, subresource) = access.resource.split_once('/').unwrap_or((&access.resource, ""));
    let mut spec = match subject {
        Subject::Operator => json!({}),
        Subject::User(name) => json!({"user": name, "groups": ["system:authenticated"]}),
        Subject::Group(name) => json!({"groups": [name]}),
        Subject::ServiceAccount { namespace, name } => json!({
            "user": format!("system:serviceaccount:{namespace}:{name}"),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
        }),
    };
    spec["resourceAttributes"] = json!({
        "verb": access.verb, "group": access.group, "resource": resource, "subresource": subresource,
        "namespace": access.namespace, "name": access.name,
    });
    let ask = async |kind: &'static str, plural: &'static str, namespace: Option<&str>| {
        let kind = Kind::new("authorization.k8s.io/v1", kind, plural);
        let body = json!({"apiVersion": kind.api_version, "kind": kind.name, "spec": spec});
        let reply = cluster.json(&Call::json(Method::POST, collection_url(&kind, namespace), body)).await?;
        Ok::<_, ApiError>(reply.is("status.allowed"))
    };
    if *subject == Subject::Operator {
        return ask("SelfSubjectAccessReview", "selfsubjectaccessreviews", None).await;
    }
    // A namespace's admin may ask the local review only; an auth delegator, the global one only.
    if let Some(namespace) = &access.namespace {
        match ask("LocalSubjectAccessReview", "localsubjectaccessreviews", Some(namespace)).await {
            Err(error) if matches!(error.code, Some(403 | 404)) => {}
            answer => return answer,
        }
    }
    ask("SubjectAccessReview", "subjectaccessreviews", None).await
}
