//! Whether a new Pod would get past its init containers. The Pods that run did so when things were different.

use crate::checks::{Scene, calls};
use crate::systems::kubernetes::kinds::NAMESPACE;
use crate::systems::kubernetes::{Json, Object, container, pod, references, service};

/// The doubt about an init container that calls a Service which is gone, or has no Ready Pod.
pub fn waits_in_vain<'a>(scene: &Scene<'a>, workload: &'a Object) -> Option<String> {
    if scene.view.is_scan() {
        return None;
    }
    for (at, each) in container::located(references::spec(workload)) {
        if !at.starts_with("/initContainers") {
            continue;
        }
        // What cannot be read raises the doubt too, so it is no blind spot.
        let sites = scene.view.optionally(|| calls::sites(scene, workload, &at));
        if let Some(site) = sites.iter().find(|site| !scene.view.optionally(|| may_answer(scene, &site.host)))
        {
            return Some(format!(
                "A new Pod may not start: init container {} calls {}, which is not seen to have a Ready Pod.",
                each.text("name"),
                site.host
            ));
        }
    }
    None
}

fn may_answer(scene: &Scene, host: &str) -> bool {
    let Some(target) = service::named(scene.view, scene.namespace, host) else {
        let is_in_the_cluster = match host.split_once('.') {
            None => host != "localhost",
            Some((_, rest)) if rest.contains('.') => host.contains(".svc"),
            Some((_, home)) => !matches!(scene.view.get(&NAMESPACE.at(None, home)), Some(None)),
        };
        return !is_in_the_cluster;
    };
    target.map("spec.selector").is_empty()
        || service::backends(scene.view, target).is_some_and(|pods| pods.into_iter().any(pod::is_ready))
}
