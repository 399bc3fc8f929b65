//! Signs that a webhook fails although its trial has passed. Each is a blind spot.

use jiff::SignedDuration;

use super::hook::Hook;
use crate::checks::Scene;
use crate::systems::View;
use crate::systems::kubernetes::{Json, Object, pod, webhook};
use crate::words::age;

/// A backend that keeps being restarted answers in between, and a trial may fall there.
pub fn note_restarts(view: &View, hook: Hook) {
    const LATELY: SignedDuration = SignedDuration::from_mins(10);
    let pods = view.optionally(|| webhook::ready_pods(view, &hook.backend()?));
    for (address, _) in pods.unwrap_or_default() {
        let Some(Some(pod)) = view.if_recorded(|| view.get(&address)) else { continue };
        let is_repeated = pod::statuses(pod).any(|(status, _)| status.int("restartCount") > Some(1));
        if let Some(ago) =
            pod::last_restart(pod).map(|time| view.since(time)).filter(|ago| is_repeated && *ago < LATELY)
        {
            view.cannot_see(
                format!("tell whether webhook {} keeps answering", hook.name()),
                format!("it answers now, but {pod} keeps being restarted, last {} ago", age(ago)),
            );
        }
    }
}

/// A trial is one write of one object. A client that keeps saying that the call fails may know of another.
pub fn note_complaints(scene: &Scene, hook: Hook) {
    let view = scene.view;
    let slices =
        hook.backend().and_then(|backend| view.optionally(|| webhook::slices(view, &backend.service)));
    let changed =
        slices.unwrap_or_default().iter().chain([hook.config]).filter_map(Object::last_written).max();
    let is_about_it = |line: &str| webhook::failed_call(line) == Some(hook.name());
    if let Some(evidence) =
        scene.cases.iter().find_map(|case| scene.ongoing_failure(case, changed, is_about_it))
    {
        view.cannot_see(format!("try the write that webhook {} fails on", hook.name()), evidence);
    }
}
