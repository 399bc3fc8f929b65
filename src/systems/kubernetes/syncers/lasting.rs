//! The one place that says whether a syncer will undo a repair.
//!
//! No hold is long enough to see that: Argo CD backs off for up to five minutes, and Flux waits for its interval. So
//! it is judged from how the syncer is set, and from the objects as they were before the run.

use std::collections::{BTreeMap, BTreeSet};

use super::{ADD_ON_MODE, Sync, Syncer, Tool, argo, fields, ignore, is_only_created, syncs};
use crate::plan::{Address, Change, Edit, Finding, Op, Path, Step, Work, Write};
use crate::systems::View;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{quote, sample, seconds};

struct Revert<'a> {
    object: &'a Object,
    /// "Argo CD Application argocd/web"
    who: String,
    /// The fields that it takes back. With none, it creates the object again.
    fields: Vec<String>,
    when: String,
    source: String,
    /// What `writers --pause` knows it by.
    handle: Option<String>,
}

impl Revert<'_> {
    fn sentence(&self) -> String {
        let Self { object, who, when, .. } = self;
        if self.fields.is_empty() {
            format!("{who} will create {object} again, {when}")
        } else {
            format!("{who} will undo the change to {} of {object}, {when}", sample(&self.fields))
        }
    }

    fn remedy(&self) -> String {
        let what = if self.fields.is_empty() { "remove it" } else { "make the same change" };
        format!("{what} in {}", self.source)
    }

    fn finding(&self) -> Finding {
        let object = self.object;
        let mut advice = format!("For the repair to last, {}.", self.remedy());
        if let Some(handle) = &self.handle
            && !self.fields.is_empty()
        {
            let place = object.namespace().map_or(String::new(), |home| format!(" -n {home}"));
            let target = quote(&format!("{}/{}", object.kind.argument(), object.name()));
            advice += &format!(
                " Until then, pause the sync with `triage writers {target}{place} --pause {handle} --apply`, and run this again."
            );
        }
        Finding::fault("undone", object.reference(), self.sentence()).advice(advice)
    }
}

/// The writes of one run in one cluster, in their order.
struct Run<'v, 'a, 'w> {
    view: &'v View<'a>,
    writes: Vec<&'w Write>,
    /// Those of their targets that have a syncer's marks.
    marked: BTreeMap<Address, &'a Object>,
}

impl<'v, 'a, 'w> Run<'v, 'a, 'w> {
    fn new(view: &'v View<'a>, writes: Vec<&'w Write>) -> Self {
        let targets: BTreeSet<_> =
            writes.iter().filter_map(|write| Some((write.uid.as_deref()?, &*write.target.name))).collect();
        let mut marked: BTreeMap<Address, &Object> = BTreeMap::new();
        if !targets.is_empty() {
            // A check has read whatever it writes to, so an object with no marks costs no request.
            for object in view.already_read() {
                if targets.contains(&(object.uid(), object.name()))
                    && Tool::ALL.iter().any(|tool| tool.has_marked(object))
                {
                    marked.insert(object.address(), object);
                }
            }
        }
        Self { view, writes, marked }
    }

    /// The object as the run leaves it, which is how a pause in the same run comes to count.
    fn afterwards(&self, object: &Object) -> Object {
        let address = object.address();
        let mut changed = object.clone();
        for write in self.writes.iter().filter(|write| write.target == address) {
            for edit in write.edits() {
                edit.path.set(&mut changed.json, edit.to.shown());
            }
        }
        changed
    }

    fn revert(&self, write: &Write) -> Option<Revert<'a>> {
        let object = *self.marked.get(&write.target)?;
        if write.transient || object.is_terminating() || is_own_clean_up(write) {
            return None;
        }
        let after = self.afterwards(object);
        let is_recreated = |other: &&Write| other.target == write.target && matches!(other.op, Op::Create(_));
        let deletes = matches!(write.op, Op::Delete(_)) && !self.writes.iter().any(is_recreated);
        // What the run itself puts back is no change.
        let stays = |edit: &&Edit| edit.path.get(&after) != edit.path.get(object);
        for tool in Tool::ALL.into_iter().filter(|tool| tool.has_marked(object)) {
            let mut edits: Vec<&Edit> = write.edits().iter().filter(stays).collect();
            edits.retain(|edit| fields::conflicts(tool, object, edit));
            if edits.is_empty() && !deletes {
                continue;
            }
            let revert = match tool.find(self.view, object) {
                Some(Syncer::Here(syncer)) => {
                    by_syncer(self.view, &self.afterwards(syncer), object, &after, &edits)
                }
                Some(Syncer::AddOnManager) => by_add_on_manager(object, &edits),
                Some(Syncer::Unknown(syncer)) => {
                    self.view.cannot_see(
                        format!("tell whether {syncer} will undo the change to {object}"),
                        "this cluster does not have exactly one of that name; change its source too".into(),
                    );
                    None
                }
                None => None,
            };
            if revert.is_some() {
                return revert;
            }
        }
        None
    }
}

/// A write that takes this program's mark off puts back what an earlier run changed.
fn is_own_clean_up(write: &Write) -> bool {
    write.edits().iter().any(|edit| {
        edit.to.shown().is_null() && edit.path.0.last().is_some_and(|key| key.starts_with("triage/"))
    })
}

/// With no edits, the object is deleted.
fn by_syncer<'a>(
    view: &View,
    syncer: &Object,
    object: &'a Object,
    after: &Object,
    edits: &[&Edit],
) -> Option<Revert<'a>> {
    let tool = Tool::of(syncer);
    let recreates = edits.is_empty() && tool == Tool::Kustomization && is_only_created(object);
    let owes_a_sync = tool == Tool::Application && argo::owes_a_sync(syncer);
    let is_active = match syncs(syncer, after) {
        Sync::Always => true,
        Sync::OnCommit => owes_a_sync,
        Sync::Never => recreates && !syncer.is("spec.suspend"),
    };
    if !is_active || (tool == Tool::Application && !is_healed(syncer, object)) {
        return None;
    }
    let overwrites_ignored = tool == Tool::Application && argo::overwrites_ignored(syncer, object);
    let is_ignored_everywhere = |path: &Path| {
        tool == Tool::Application
            && argo::settings(view, syncer)
                .is_some_and(|settings| ignore::settings_cover(settings, object, path))
    };
    let is_spared = |path: &Path| {
        !overwrites_ignored && (ignore::covers(syncer, object, path) || is_ignored_everywhere(path))
    };
    let paths = edits.iter().map(|edit| &edit.path).filter(|path| !is_spared(path));
    let fields: Vec<String> = paths.map(Path::to_string).collect();
    if fields.is_empty() && !edits.is_empty() {
        return None;
    }
    let by_interval = || match syncer.opt("spec.interval") {
        Some(interval) => format!("within {interval}"),
        None => "at its next run".to_owned(),
    };
    let (product, when) = match tool {
        Tool::Application if owes_a_sync => {
            ("Argo CD", "at once, since it has not yet synced its present source".to_owned())
        }
        Tool::Application => ("Argo CD", format!("within about {}", seconds(argo::self_heal_delay(syncer)))),
        Tool::ApplicationSet => ("Argo CD", "at its next run".to_owned()),
        _ => ("Flux", by_interval()),
    };
    let source = match (tool, syncer.opt("spec.source.path").or(syncer.opt("spec.path"))) {
        (Tool::HelmRelease, _) => "its values or chart in Git".to_owned(),
        (Tool::ApplicationSet, _) => "its template".to_owned(),
        (_, Some(path)) => format!("Git, under {path}"),
        (_, None) => "Git".to_owned(),
    };
    let name = format!("{}/{}", syncer.namespace().unwrap_or_default(), syncer.name());
    let handle =
        (tool != Tool::ApplicationSet).then(|| format!("{}/{name}", syncer.kind.name.to_lowercase()));
    Some(Revert {
        object,
        who: format!("{product} {} {name}", syncer.kind.name),
        fields,
        when,
        source,
        handle,
    })
}

/// Argo CD compares neither a hook nor an object that has left Git.
fn is_healed(application: &Object, object: &Object) -> bool {
    let is_hook =
        ["argocd.argoproj.io/hook", "helm.sh/hook"].iter().any(|key| object.annotation(key).is_some());
    !is_hook && !argo::entry(application, object).is_some_and(|entry| entry.is("requiresPruning"))
}

fn by_add_on_manager<'a>(object: &'a Object, edits: &[&Edit]) -> Option<Revert<'a>> {
    let mode = object.label(ADD_ON_MODE)?;
    (mode == "Reconcile" || (mode == "EnsureExists" && edits.is_empty())).then(|| Revert {
        object,
        who: "The add-on manager".into(),
        fields: edits.iter().map(|edit| edit.path.to_string()).collect(),
        when: "within about a minute".into(),
        source: "the add-on's manifest, or in the provider's settings for it".into(),
        handle: None,
    })
}

/// Who will undo this write, and when, as a sentence. A syncer that cannot be read is a blind spot.
pub fn reverter(view: &View, write: &Write) -> Option<String> {
    Some(Run::new(view, vec![write]).revert(write)?.sentence())
}

fn with_restores(change: &Change) -> impl Iterator<Item = &Write> {
    change.writes().chain(&change.finally)
}

/// What syncers will take back of a step's change, in a run that takes the settled `steps`.
fn reverts<'a>(view: &View<'a>, steps: &[Step], step: &Step, change: &Change) -> Vec<Revert<'a>> {
    let alone = Run::new(view, change.writes().collect());
    if alone.marked.is_empty() {
        return Vec::new();
    }
    let mut writes = Vec::new();
    for other in steps.iter().filter(|other| other.cluster == step.cluster) {
        if other.id == step.id {
            writes.extend(with_restores(change));
        } else if let Work::Ready(settled) = &other.work {
            writes.extend(with_restores(settled));
        }
    }
    let run = Run { writes, ..alone };
    let found = || Some(change.writes().filter_map(|write| run.revert(write)).collect());
    view.at(step.cluster.as_ref(), found).unwrap_or_default()
}

/// Adds a note to each change that will be undone. This makes the reads that [`undone`] goes by.
pub fn forewarn(view: &View, steps: &mut [Step]) {
    let changes = steps.iter().flat_map(|step| step.work.changes());
    if Run::new(view, changes.flat_map(Change::writes).collect()).marked.is_empty() {
        return;
    }
    for at in 0..steps.len() {
        let of_each: Vec<Vec<Revert>> =
            steps[at].work.changes().iter().map(|change| reverts(view, steps, &steps[at], change)).collect();
        let step = &mut steps[at];
        for (change, found) in step.work.changes_mut().into_iter().zip(&of_each) {
            for revert in found {
                let note = format!("{}.", revert.sentence());
                // A saved plan has its notes already.
                if !change.notes.contains(&note) {
                    change.notes.push(note);
                }
                // The check may have known the syncer by its marks alone.
                let manages = format!("manages {}:", revert.object);
                if !step.to_last.iter().any(|line| line.contains(&manages) && !line.starts_with("Helm")) {
                    step.to_last.push(format!("{} {manages} {}.", revert.who, revert.remedy()));
                }
            }
        }
    }
}

/// A fault for each object whose repair will not last. `before` has what the plan was made from, and each applied
/// step has the change that was chosen.
pub fn undone(before: &View, applied: &[Step]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for step in applied {
        let Work::Ready(change) = &step.work else { continue };
        for revert in reverts(before, applied, step, change) {
            let mut finding = revert.finding();
            if findings.iter().all(|known| known.summary != finding.summary) {
                let is_taken = |id: &str| findings.iter().any(|known| known.id == id);
                finding.id = crate::plan::unused_name(&finding.id, is_taken);
                findings.push(finding);
            }
        }
    }
    findings
}
