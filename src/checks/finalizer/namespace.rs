//! Namespaces that will not go: a cause that their conditions name, or objects that remain.

use super::{Walk, named, removal};
use crate::checks::inventory;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::plan::{Change, Finding, Op, Risk, Severity, Step, Work};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{API_SERVICE, SERVICE};
use crate::systems::kubernetes::{Json, Object};
use crate::words::{age, count, excerpt, sample};

impl<'a> Walk<'a> {
    /// Plans the deletion of a namespace that nobody has tried to delete.
    pub(super) fn delete_namespace(&mut self, namespace: &'a Object) {
        let (contents, complete) = inventory::metadata(self.view, Some(namespace.name()), |it| it.namespaced);
        let mut kinds: Vec<&str> = contents.iter().map(|object| &*object.kind.name).collect();
        kinds.dedup();
        let is_foreign =
            |name: &&str| !name.starts_with("kubernetes.io/") && !name.starts_with("batch.kubernetes.io/");
        let held: Vec<_> =
            contents.iter().filter(|object| object.finalizers().iter().any(is_foreign)).collect();
        let mut notes = vec![format!(
            "This deletes {}{} ({}), and cannot be cancelled.",
            if complete { "" } else { "at least " },
            count(contents.len(), "object"),
            crate::words::join(kinds, ", ")
        )];
        notes.extend(
            (!held.is_empty()).then(|| {
                format!("It may hang on the finalizers of {}. If so, run this again.", sample(&held))
            }),
        );
        let mut data =
            self.view.optionally(|| removal::data_at_stake(self.view, namespace)).unwrap_or_default();
        data.retain(|holder| *holder != namespace.reference());
        notes.extend(removal::data_note(&data));
        let goes = held.is_empty()
            && namespace.finalizers().is_empty()
            && self.view.discovery().is_some_and(|it| it.failed.is_empty());
        let change = removal::change(namespace, Risk::Destructive, &[], &[], goes).notes(notes);
        let finding =
            Finding::fault(super::CHECK, namespace.reference(), format!("{namespace} is to be deleted"));
        let step = Step::new(
            super::CHECK,
            namespace.reference(),
            format!("Delete {namespace} and all that is in it"),
            Repair::only(Motive::Requested, change, Basis::Reference).decide(),
        );
        self.plan.repair(finding, step.why(["You named it.".to_owned()]));
    }

    /// Traces what the namespace controller waits for. Returns the namespace's own finding.
    pub(super) fn stuck_namespace(&mut self, namespace: &'a Object, is_target: bool) -> Option<String> {
        let conditions =
            namespace.items("status.conditions").iter().filter(|condition| condition["status"] == "True");
        let evidence: Vec<String> =
            conditions.map(|it| format!("{}: {}", it.text("type"), excerpt(it.text("message")))).collect();
        let remaining = inventory::matching(self.view, Some(namespace.name()), Object::is_terminating);
        let mut causes: Vec<String> =
            remaining.iter().flatten().flat_map(|object| self.explain(object, false)).collect();
        if namespace.condition_is_true("NamespaceDeletionDiscoveryFailure") {
            causes.extend(self.failing_apis());
        }
        let failure =
            namespace.condition("NamespaceDeletionContentFailure").filter(|state| state["status"] == "True");
        let error = failure.map_or("", |state| state.text("message"));
        causes.extend(self.report(named::causes_in(self.view, error)));
        // The controller words its wait for objects that are still going as an error too.
        let has_other_error = failure.is_some()
            && !named::names_a_cause(error)
            && !error.contains("unexpected items still remain");
        let waited = self.terminating_for(namespace);
        let forced: Vec<&str> = namespace
            .strings("spec.finalizers")
            .into_iter()
            .filter(|name| is_target && self.is_named(name))
            .collect();
        let is_early = self.is_early(namespace, remaining.iter().flatten().copied());
        // A kind that cannot be listed may have no object here, so it is blamed only for what nothing else explains.
        if causes.is_empty() && (has_other_error || !is_early) {
            causes.extend(self.report_unlisted(Some(namespace.name()), |_| true));
        }
        if causes.is_empty() && forced.is_empty() && is_early && !has_other_error {
            self.plan.leave_alone(
                namespace.reference(),
                format!("it has been terminating for {}, and nothing in it is stuck", age(waited)),
            );
            return None;
        }

        let severity = if causes.is_empty() { Severity::Fault } else { Severity::Symptom };
        let summary = format!("{namespace} has been terminating for {}", age(waited));
        let foreign = namespace.strings("spec.finalizers").into_iter().find(|name| *name != "kubernetes");
        let held_by = foreign
            .map(|name| format!("its spec has the finalizer {name}, which Kubernetes does not remove"));
        let finding = Finding::new(severity, "namespace", namespace.reference(), summary)
            .evidence(evidence)
            .evidence(held_by);
        let gone = namespace.gone();
        let id = if forced.is_empty() {
            self.plan.final_checks.push(gone);
            let name = foreign.unwrap_or("kubernetes");
            let force = format!(
                "As a last resort, which strands what is left in it: `triage finalizer ns/{} --finalizer {name}`",
                namespace.name()
            );
            let advice = if has_other_error {
                Some(format!(
                    "Repair the error that its condition quotes, and the deletion goes on by itself. {force}"
                ))
            } else if causes.is_empty() || namespace.condition_is_true("NamespaceDeletionDiscoveryFailure") {
                Some(force)
            } else {
                None
            };
            self.plan.find(Finding { advice, ..finding })
        } else {
            let left = match &remaining {
                Some(objects) if objects.is_empty() => "Objects of any API that is down".to_owned(),
                Some(objects) => sample(objects),
                None => "Whatever could not be listed".to_owned(),
            };
            let note = format!(
                "{left} would stay in storage, and come back in a namespace of the same name. The cause is not repaired."
            );
            let all = forced.len() == namespace.strings("spec.finalizers").len()
                && namespace.finalizers().is_empty();
            let change = Change::new(
                Risk::Destructive,
                forced.iter().map(|&name| namespace.write(Op::Finalize(name.to_owned()))),
            )
            .verify(all.then_some(gone))
            .notes([note]);
            let work = Repair::only(Motive::Requested, change, Basis::Operator).decide();
            let step =
                Step::new("namespace", namespace.reference(), format!("Force {namespace} to finish"), work);
            self.plan
                .repair(finding, step.why(["You asked for this last resort with --finalizer.".to_owned()]))
        };
        for cause in &causes {
            self.plan.blocks(cause, &id);
        }
        Some(id)
    }

    /// One finding for each API that is down, however many namespaces it holds up.
    fn failing_apis(&mut self) -> Vec<String> {
        let down = apis_down(self.view).into_iter();
        down.flat_map(|(api, finding)| self.once(api, |walk| Some(walk.failing_api(api, finding)))).collect()
    }

    fn failing_api(&mut self, api: &Object, finding: Finding) -> String {
        let backend = SERVICE.at(api.opt("spec.service.namespace"), api.text("spec.service.name"));
        let backend = format!("{backend} in {}", api.text("spec.service.namespace"));
        let instructions = format!(
            "Bring {backend} back. Only if its product is gone for good, delete it: `triage finalizer apiservice/{}`",
            api.name()
        );
        let step =
            Step::new("api", api.reference(), format!("Restore {}", api.name()), Work::Manual(instructions));
        self.plan.repair(
            finding,
            step.why([
                "The namespace controller must list every kind before it lets a namespace go.".to_owned()
            ]),
        )
    }
}

/// The aggregated APIs that are not available, each with its finding.
pub fn apis_down<'a>(view: &View<'a>) -> Vec<(&'a Object, Finding)> {
    let finding = |api: &Object| {
        let state = api
            .condition("Available")
            .map(|it| format!("{}: {}", it.text("reason"), excerpt(it.text("message"))));
        Finding::fault("api", api.reference(), format!("{api} is down, so no namespace can finish deleting"))
            .evidence(state)
    };
    let all = view.list_all(API_SERVICE).unwrap_or_default().iter();
    all.filter(|api| api.has("spec.service") && !api.condition_is_true("Available"))
        .map(|api| (api, finding(api)))
        .collect()
}
