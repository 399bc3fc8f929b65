//! What people write on an object to say that it is meant to be as it is.

use serde_json::Value;

use super::fallout::RULES;
use super::selector::Labels;
use super::{Json, Object};
use crate::systems::View;
use crate::words::{excerpt, pattern};

/// Whether an annotation's text is such a remark. One that holds a whole document, as kubectl's does, is not.
pub fn is_remark(text: &str) -> bool {
    let on_purpose = pattern!(
        r"(?xi) intentional|deliberate|on\ purpose|by\ design|\b(do\ not|don.t|never|must\ not)\ [a-z]
        | \bleave\ (it|this|them|as|alone)\b | \b(must|should)\ (stay|remain)\b | \bkeep\ (it|this|them|at|as)\b
        | \bask\ .*\b(before|first)\b | \b(approval|sign-?off)\b | \b(parked|retired|pinned|disabled|paused)\ [a-z]"
    );
    !text.starts_with(['{', '[']) && (on_purpose.is_match(text) || is_a_hold(text))
}

/// Whether the text tells everybody to keep their hands off, which is all that counts on a whole namespace.
fn is_a_hold(text: &str) -> bool {
    let hold = pattern!(
        r"(?xi) freez|frozen|embargo|moratorium|quarantin|forensic|decommission|legal.?hold|on.hold|hands.?off
        | until.further | \bno.(changes|touch)
        | \b(do.?not|don.?t|never).?(touch|edit|modify|change|patch|restart|repair|fix|scale)"
    );
    hold.is_match(text)
}

/// A key such as `change-freeze` says it all, unless it is switched off.
fn is_a_flag(key: &str, value: &str) -> bool {
    is_a_hold(name_of(key)) && !is_off(value)
}

fn is_off(value: &str) -> bool {
    pattern!("(?i)^(false|no|off|0|none|lifted|ended|inactive)$").is_match(value)
}

/// Whether the text is a sentence, and no piece of configuration.
pub fn is_prose(text: &str) -> bool {
    text.split_whitespace().count() >= 5
        && !text.contains(['{', '}', '=', '$'])
        && !text.trim_end().ends_with(';')
}

/// A word for whoever comes next. No program can tell that it is beside the point.
fn is_a_note(object: &Object, key: &str, text: &str) -> bool {
    let name = name_of(key);
    // What a workload or a Service is for says nothing against its repair. What a limit is for may.
    let only_describes = pattern!("(?i)description|summary|display|title|about|purpose|docs?$|links?$")
        .is_match(name)
        && !RULES.contains(&object.kind);
    if only_describes
        || key.starts_with("triage/")
        || pattern!("change-cause|snippet|last-applied").is_match(name)
    {
        return false;
    }
    let is_kubernetes_own = pattern!(r"(^|\.)(kubernetes|k8s)\.io/").is_match(key);
    is_prose(text)
        || (!is_kubernetes_own
            && pattern!("(?i)(^|[-_.])(notes?|comments?|reason|remarks?|warning|notice|why|hold|incident)$")
                .is_match(name))
}

fn name_of(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// What the metadata of an object or of its Pod template says against a change.
fn remark(metadata: &Value, counts: impl Fn(&str) -> bool) -> Option<String> {
    for (key, text) in metadata.map("annotations") {
        if is_remark(text) && counts(text) {
            return Some(format!("Its annotation {key} says: {}", excerpt(text)));
        }
    }
    for (place, noun) in [("annotations", "annotation"), ("labels", "label")] {
        if let Some((key, _)) = metadata.map(place).into_iter().find(|(key, value)| is_a_flag(key, value)) {
            return Some(format!("It has the {noun} {key}."));
        }
    }
    None
}

/// The doubt for a repair that would change the object against such a remark.
pub fn stated(object: &Object) -> Option<String> {
    let places = [object.at("metadata"), object.at("spec.template.metadata")];
    let note = || {
        let mut annotations = places.iter().flat_map(|metadata| metadata.map("annotations"));
        let (key, _) = annotations.find(|(key, text)| is_a_note(object, key, text))?;
        Some(format!("Read its annotation {key} first."))
    };
    let said = places.iter().find_map(|metadata| remark(metadata, |_| true)).or_else(note)?;
    Some(format!("{object} may be meant as it is. {said}"))
}

/// The doubt for a repair that changes something else, and so lets this workload start or connect.
pub fn held_back(workload: &Object) -> Option<String> {
    let not_to_run = pattern!(
        r"(?xi) \b(do\ not|don.t|never|must\ not)\ (be\ )?(run|start|resume|scale|reach|connect|access|call|schedule)
        | quarantin|compromised|decommission|freez|frozen|on.hold|\b(parked|retired)\b"
    );
    for metadata in [workload.at("metadata"), workload.at("spec.template.metadata")] {
        for (key, text) in metadata.map("annotations") {
            if is_remark(text) && not_to_run.is_match(text) {
                return Some(format!(
                    "{workload} may be meant to stay down. Its annotation {key} says: {}",
                    excerpt(text)
                ));
            }
        }
        let says_so = |(key, value): &(&str, &str)| {
            (not_to_run.is_match(key) && !is_off(value))
                || pattern!(
                    "(?i)^(decommission(ed|ing)|retired|deprecated|obsolete|parked|quarantined?|archived)$"
                )
                .is_match(value)
                || name_of(key) == "replaced-by"
        };
        if let Some((key, _)) = metadata.map("labels").into_iter().find(says_so) {
            return Some(format!("{workload} may be meant to stay down. It has the label {key}."));
        }
    }
    None
}

/// The doubt for a repair that sends new callers to this Service.
pub fn against_a_call(service: &Object) -> Option<String> {
    stated(service).or_else(|| held_back(service))
}

/// The keys of labels and annotations that tools write, or that only say what an object is and whose.
pub fn is_routine(key: &str) -> bool {
    let of_a_tool = pattern!(
        r"(?x) (^|\.)(kubernetes\.io|k8s\.io|helm\.sh|argoproj\.io|fluxcd\.io|karpenter\.sh|prometheus\.io|istio\.io
        |linkerd\.io|datadoghq\.com|stakater\.com|hashicorp\.com|opentelemetry\.io|projectcalico\.org|cilium\.io
        |cncf\.io|ovn\.org|openshift\.io|amazonaws\.com|azure\.com|gke\.io|cattle\.io|dapr\.io|checksum|triage)/"
    );
    let describes = pattern!(
        r"(?xi) (^|[/._-])(app|name|chart|release|heritage|component|owner|team|contact|slack|version|commit|sha|revision
        |hash|checksum|generation|repo|url|docs|runbook|env|environment|project|managed.by|cost.center)$"
    );
    // Each of these says that an object is not like the others.
    let singles_out = pattern!("pod-deletion-cost|safe-to-evict|description$");
    (of_a_tool.is_match(key) || describes.is_match(key)) && !singles_out.is_match(key)
}

/// The doubt for loosening a limit that has a label or an annotation of unknown meaning, such as `sla: gold`.
pub fn unexplained_mark(limit: &Object, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let mut keys = limit.map("metadata.annotations").into_keys().chain(limit.labels().into_keys());
    let key = keys.find(|key| !is_routine(key) && !is_known(key))?;
    stated(limit).or(Some(format!("{limit} is marked with {key}, which may say why it is as it is.")))
}

/// The doubt for loosening a limit, or letting an object be overwritten, that a person has edited since it was made.
pub fn edited_since(limit: &Object) -> Option<String> {
    let is_an_edit = |entry: &&Value| {
        ["kubectl-edit", "kubectl-patch"].contains(&entry.text("manager"))
            && (entry["fieldsV1"].has("f:spec") || entry["fieldsV1"].has("f:data"))
    };
    let entry = limit.items("metadata.managedFields").iter().find(is_an_edit)?;
    Some(format!(
        "{limit} was set at {} by {}, perhaps for a reason.",
        entry.text("time"),
        entry.text("manager")
    ))
}

/// Whether a label of this key says which tenant, region or environment an object is of.
pub fn divides(key: &str) -> bool {
    pattern!(
        r"(?i)(^|[/._-])(tenant|customer|client|org|account|region|zone|country|locale|market|cluster|shard|env|environment|stage)(.?id)?$"
    )
    .is_match(key)
}

/// A label that puts two objects in different tenants, regions or environments.
pub fn dividing_label<'a>(one: &Labels<'a>, other: &Labels) -> Option<&'a str> {
    let differs = |(key, value): &(&&str, &&str)| other.get(**key).is_some_and(|theirs| theirs != *value);
    one.iter().filter(differs).map(|(key, _)| *key).find(|key| divides(key))
}

/// The application that an object with these labels is part of.
pub fn application<'a>(labels: &Labels<'a>) -> Option<&'a str> {
    labels.iter().find(|(key, _)| key.ends_with("part-of")).map(|(_, name)| *name)
}

/// The doubt for editing an object that has a controller.
pub fn controlled(object: &Object) -> Option<String> {
    let owner = object.controller()?;
    Some(format!(
        "{object} belongs to {} {}, which may write its own value back.",
        owner.text("kind"),
        owner.text("name")
    ))
}

/// The doubt for a repair that lets a drain take the workload's Pods.
pub fn against_eviction(workload: &Object) -> Option<String> {
    let about_its_pods = pattern!("(?i)evict|drain|disrupt|restart|replica|pods?\\b|freez|frozen");
    stated(workload).filter(|doubt| about_its_pods.is_match(doubt))
}

/// The doubt for any repair in a namespace that is under a change freeze or the like.
pub fn held(namespace: &Object) -> Option<String> {
    let by_a_value = || {
        let is_leaving = pattern!("(?i)^(offboard|sunset|retir|archiv|hibernat|suspend|wind.?down)");
        let mut labels = namespace.labels().into_iter().filter(|(_, value)| *value != namespace.name());
        let (key, value) = labels.find(|(_, value)| is_a_hold(value) || is_leaving.is_match(value))?;
        Some(format!("It has the label {key}={value}."))
    };
    let said = remark(namespace.at("metadata"), is_a_hold).or_else(by_a_value)?;
    Some(format!("{namespace} may be closed to changes. {said}"))
}

/// Whether a ConfigMap is named for a change freeze, and does not say that it is over.
pub fn declares_a_freeze(map: &Object) -> bool {
    let is_its_state = pattern!("(?i)(active|enabled|freeze|frozen|locked|state|status|phase)$");
    let ends_it = |(key, value): (&str, &str)| {
        is_its_state.is_match(key)
            && (is_off(value.trim()) || pattern!("(?i)^(thawed|open|over)$").is_match(value))
    };
    pattern!(r"\b(freeze|moratorium|embargo)\b").is_match(map.name())
        && !map.map("data").into_iter().any(ends_it)
}

/// A setting in the text that says until when something holds, with its date, if that day is over.
pub fn past_date(view: &View, text: &str) -> Option<(String, String)> {
    let ends = pattern!(
        r"(?i)((?:valid|active|good|run)[_-](?:until|thru|through|to)|expir\w*|deadline|not[_-]after|ends[_-]at|(?:send|run|publish|start)[_-]at|(?:sale|offer|event|campaign|launch|effective|due)[_-]da(?:te|y))\W{1,4}([0-9]{4}-[0-9]{2}-[0-9]{2})"
    );
    for found in ends.captures_iter(text) {
        let end_of_day = format!("{}T23:59:59Z", &found[2]).parse();
        if end_of_day.is_ok_and(|time| view.since(time).is_positive()) {
            return Some((found[1].to_owned(), found[2].to_owned()));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::systems::kubernetes::kinds::{NAMESPACE, SERVICE};

    #[test]
    fn a_remark_counts_on_its_object_and_only_a_hold_on_a_namespace() {
        for (place, key, text, on_object, on_namespace) in [
            ("annotations", "example.com/status", "Change freeze until Monday", true, true),
            ("annotations", "example.com/status", "Under legal hold", true, true),
            ("annotations", "example.com/status", "Cut over to the new cluster, leave as is", true, false),
            ("annotations", "example.com/status", "Never store card numbers here", true, false),
            ("annotations", "example.com/status", "Goes live with the cutover on Saturday", true, false),
            ("annotations", "example.com/pin-reason", "see the ticket", true, false),
            ("annotations", "example.com/do-not-touch", "true", true, true),
            ("labels", "change-freeze", "2026-06", true, true),
            ("labels", "lifecycle", "decommissioning", false, true),
            ("labels", "change-freeze", "false", false, false),
            ("annotations", "karpenter.sh/do-not-disrupt", "true", false, false),
            ("annotations", "kubernetes.io/description", "The front door of the shop", false, false),
            ("annotations", "example.com/applied", r#"{"data": {"a": "do not edit"}}"#, false, false),
        ] {
            let object = |kind| Object::new(kind, json!({"metadata": {"name": "a", place: {key: text}}}));
            assert_eq!(stated(&object(SERVICE)).is_some(), on_object, "{key}: {text}");
            assert_eq!(held(&object(NAMESPACE)).is_some(), on_namespace, "{key}: {text}");
        }
    }
}
