//! Whether a new Pod would find its servers, and settings that work. The Pods that run did so when things were different.

use serde_json::Value;

use super::admission;
use crate::checks::scene::Case;
use crate::checks::{Scene, calls, caution, symptoms};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, NAMESPACE, NETWORK_POLICY, NODE, SECRET};
use crate::systems::kubernetes::netpol::{Direction, Policies};
use crate::systems::kubernetes::{Json, Object, container, mounts, pod, references, service};
use crate::words::pattern;

/// What may keep a new Pod from starting in place of this one.
pub fn may_not_start<'a>(scene: &Scene<'a>, case: &Case<'a>, pod: &'a Object) -> Vec<String> {
    let doubts = [
        admission::refusal(scene.view, case.workload.template(), pod),
        would_lack_a_file(scene.view, pod),
        would_lack_a_login(scene.view, pod),
        waits_in_vain(scene, case.workload.top),
        is_cut_off_since(scene, case),
        shares_a_lost_image(scene, case),
        may_find_no_node(scene.view, pod),
    ];
    doubts.into_iter().flatten().collect()
}

/// The doubt about a Pod that is choosy about its Node, and could not be put where it runs now.
fn may_find_no_node(view: &View, pod: &Object) -> Option<String> {
    let spec = pod.at("spec");
    // Many charts ask for Linux, and not everyone may read Nodes.
    let is_choosy = spec.map("nodeSelector").into_keys().any(|key| !key.ends_with("kubernetes.io/os"));
    if view.is_scan() || !(is_choosy || spec.has("affinity.nodeAffinity")) {
        return None;
    }
    let node = view.if_recorded(|| view.get(&NODE.at(None, spec.text("nodeName"))))??;
    if !symptoms::suits(node, spec) {
        return Some(format!("{pod} no longer fits {node}, where it runs, so a new one may find no Node."));
    }
    (caution::tied_to_its_node(spec).is_some() && node.is("spec.unschedulable"))
        .then(|| format!("{node} is cordoned, and a Pod like {pod} may be able to run nowhere else."))
}

/// The doubt about a container that calls a Service which is gone, or has no Ready Pod.
fn waits_in_vain<'a>(scene: &Scene<'a>, workload: &'a Object) -> Option<String> {
    if scene.view.is_scan() {
        return None;
    }
    for (at, each) in container::located(references::spec(workload)) {
        let is_init = at.starts_with("/initContainers");
        // What cannot be read raises the doubt too, so it is no blind spot.
        for site in scene.view.optionally(|| calls::sites(scene, workload, &at)) {
            // A program may have a variable for a server that was never installed.
            let is_absent = || {
                let look_up = || service::named(scene.view, scene.namespace, &site.host);
                matches!(scene.view.if_recorded(|| scene.view.noting_gaps(look_up)), (None, false))
            };
            // `service::named` does not say when it could not look up such a name.
            let may_be_elsewhere = site.host.split('.').count() == 2;
            let is_needed = is_init || site.in_command || may_be_elsewhere || !is_absent();
            if is_needed && !scene.view.optionally(|| may_answer(scene, &site.host)) {
                return Some(format!(
                    "A new Pod may not start: container {} calls {}, which is not seen to have a Ready Pod.",
                    each.text("name"),
                    site.host
                ));
            }
        }
    }
    None
}

/// The doubt about an init container that calls out, and an egress policy that no Pod of the case has started under.
fn is_cut_off_since<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    let top = case.workload.top;
    let calls_out = |(at, _): &(String, &Value)| {
        at.starts_with("/initContainers")
            && !scene.view.optionally(|| calls::sites(scene, top, at)).is_empty()
    };
    if scene.view.is_scan() || !container::located(references::spec(top)).any(|located| calls_out(&located)) {
        return None;
    }
    let newest = case.workload.active_pods().filter_map(Object::created).max()?;
    let policies = Policies::new(scene.view.if_recorded(|| scene.list(NETWORK_POLICY))?);
    let isolating = policies.isolating(Direction::Egress, &case.workload.labels());
    let newer = isolating.iter().find(|policy| policy.object.last_written() > Some(newest))?;
    Some(format!(
        "{} is newer than the Pods of {top}, so a new one may not get past its init container.",
        newer.object
    ))
}

/// The doubt about a ConfigMap or Secret of the case's with which another workload does not start.
pub fn shares_a_bad_input(scene: &Scene, case: &Case) -> Option<String> {
    let own = references::of(case.workload.spec());
    for other in scene.cases.iter().filter(|other| other.fails_at_runtime() && !other.has_ended()) {
        if other.workload.id == case.workload.id {
            continue;
        }
        for input in references::of(other.workload.spec()) {
            let is_a_setting =
                [CONFIG_MAP, SECRET].contains(&input.kind) && !input.pointer.starts_with("/imagePullSecrets");
            if is_a_setting && own.iter().any(|mine| mine.kind == input.kind && mine.name == input.name) {
                return Some(format!(
                    "{} fails and also reads {} {}, so a new Pod of {} may fail too.",
                    other.workload.id, input.kind.name, input.name, case.workload.id
                ));
            }
        }
    }
    None
}

/// The Pods that run may have their image only from their Node's cache.
fn shares_a_lost_image(scene: &Scene, case: &Case) -> Option<String> {
    let is_its_own = |image: &str| container::all(case.workload.spec()).any(|each| each["image"] == image);
    for (pod, _) in scene.cases.iter().flat_map(|other| &other.failing) {
        for (status, _) in pod::statuses(pod) {
            let Some(each) = container::all(pod.at("spec")).find(|each| each["name"] == status["name"])
            else {
                continue;
            };
            let image = each.text("image");
            if status.text("state.waiting.reason").contains("Image") && is_its_own(image) {
                return Some(format!(
                    "{pod} cannot pull {image}, so a new Pod of {} may not either.",
                    case.workload.id
                ));
            }
        }
    }
    None
}

/// The doubt about a ConfigMap or Secret that no Pod of the case has started with as it is now.
pub fn has_an_untried_input(scene: &Scene, case: &Case) -> Option<String> {
    let newest = case.workload.active_pods().max_by_key(|pod| pod.created())?;
    for input in references::of(case.workload.spec()) {
        if ![CONFIG_MAP, SECRET].contains(&input.kind) || input.pointer.starts_with("/imagePullSecrets") {
            continue;
        }
        let address = input.kind.at(Some(scene.namespace), input.name);
        let source = scene.view.if_recorded(|| scene.view.get(&address)).flatten();
        // A certificate is renewed all the time.
        let source = source.filter(|source| source.text("type") != "kubernetes.io/tls");
        // To remove a key leaves the recorded times as they were.
        let is_newer =
            |source: &Object| source.last_written() > newest.created() || source.is_stored_after(newest);
        if source.is_some_and(is_newer) {
            return Some(format!(
                "{address} has changed since its Pods were made, so a new one may not start."
            ));
        }
    }
    None
}

/// The doubt about a `subPath` whose key is gone. The Pod keeps the file that it started with, and a new one would not have it.
pub fn would_lack_a_file<'a>(view: &View<'a>, pod: &'a Object) -> Option<String> {
    for each in container::all(pod.at("spec")) {
        for mount in each.items("volumeMounts").iter().filter(|mount| mounts::has_sub_path(mount)) {
            let sources = view.if_recorded(|| mounts::of(view, pod, each, mount));
            if let Some(empty) = sources.iter().find(|source| source.files.is_empty()) {
                return Some(format!(
                    "A new Pod would find an empty folder at {}, since {} has no key for it.",
                    empty.path, empty.source
                ));
            }
        }
    }
    None
}

/// The doubt about a pull Secret that is gone. Only a Node that has the image already can do without it.
fn would_lack_a_login(view: &View, pod: &Object) -> Option<String> {
    for reference in pod.items("spec.imagePullSecrets") {
        let address = SECRET.at(pod.namespace(), reference.text("name"));
        if let Some(None) = view.if_recorded(|| view.get(&address)) {
            return Some(format!("{address} does not exist, so another Node may fail to pull the image."));
        }
    }
    None
}

/// What a container fetched when the Pod started may be gone, or another version by now.
pub(super) fn downloads(container: &Value) -> bool {
    let installs = pattern!(
        r"\b(git (clone|fetch|pull)|(pip3?|npm|yarn|bundle|composer|apt(-get)?|yum|dnf) (-\S+ )*(install|ci)|apk add|(s3|gsutil|rclone) (cp|sync|copy))\b"
    );
    let saves = pattern!(
        r"\b(curl|wget)\b[^;&|\n]*?(\s-[a-zA-Z]*[oOP]|--output(-document)?|>|\|\s*(tar|(ba)?sh)\b)[\s=]*(?<to>\S*)"
    );
    let command = container::argv(container).join(" ");
    let is_kept = |found: regex::Captures| !pattern!(r"^(-|&|/dev/null|https?:)").is_match(&found["to"]);
    installs.is_match(&command) || saves.captures_iter(&command).any(is_kept)
}

fn may_answer(scene: &Scene, host: &str) -> bool {
    let Some(target) = service::named(scene.view, scene.namespace, host) else {
        let is_in_the_cluster = match host.split_once('.') {
            None => host != "localhost",
            Some((_, rest)) if rest.contains('.') => host.contains(".svc"),
            Some((_, "com" | "net" | "org" | "io")) => false,
            Some((_, home)) => !matches!(scene.view.get(&NAMESPACE.at(None, home)), Some(None)),
        };
        return !is_in_the_cluster;
    };
    !service::selects_pods(target)
        || service::backends(scene.view, target).is_some_and(|pods| pods.into_iter().any(pod::is_ready))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_download_is_kept_and_a_wait_is_not() {
        for (script, expected) in [
            ("wget -q -O /assets/site.tgz http://files/site.tgz", true),
            ("curl -fsSL http://files/site.tgz | tar xz", true),
            ("curl -s http://files/rules > /etc/app/rules", true),
            ("pip install -r requirements.txt && exec gunicorn app", true),
            ("until wget -qO- http://api/healthz; do sleep 2; done", false),
            ("until curl -s -o /dev/null http://api/healthz; do sleep 2; done", false),
            ("curl -sf http://api/healthz >/dev/null 2>&1", false),
        ] {
            assert_eq!(downloads(&json!({"command": ["sh", "-c", script]})), expected, "{script}");
        }
    }
}
