//! What is able to write the objects, before anything has been seen to.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use crate::checks::managers::{self, Sync};
use crate::plan::{Access, ObjectRef, Subject};
use crate::systems::View;
use crate::systems::kubernetes::cron::Schedule;
use crate::systems::kubernetes::kinds::{
    ARGO_APPLICATION, AUTOSCALER, CLUSTER_ROLE_BINDING, CRON_JOB, DAEMON_SET, DEPLOYMENT, FLUX_KUSTOMIZATION,
    FLUX_RELEASE, JOB, MUTATING_WEBHOOKS, POD, ROLE_BINDING, SECRET, STATEFUL_SET,
};
use crate::systems::kubernetes::rbac::{self, Rights};
use crate::systems::kubernetes::references::{self, Reference};
use crate::systems::kubernetes::syncers::{self, ADD_ON_MODE, Syncer};
use crate::systems::kubernetes::{Json, Object, container, pod, webhook, workload};
use crate::words::{join, pattern, seconds};

/// How often Argo CD looks at Git, by default.
const POLL: u64 = 180;

/// The kind that is given to a part of the control plane, which is no object.
pub const CONTROLLER: &str = "Controller";

/// The part of the controller manager that fills aggregated ClusterRoles, by the name under which it writes.
pub const AGGREGATOR: &str = "clusterrole-aggregation-controller";

pub struct Writer<'a> {
    pub id: ObjectRef,
    /// `None` for what is not an object that was read, such as a Helm release.
    pub object: Option<&'a Object>,
    pub role: Role,
    /// When it writes: "on the schedule */5 * * * *".
    pub when: String,
    /// The seconds between its writes.
    pub period: Option<u64>,
    pub is_paused: bool,
    pub targets: Vec<&'a Object>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Argo CD, Flux or the add-on manager.
    Syncer,
    Helm,
    Owner,
    Autoscaler,
    /// Its ServiceAccount may write.
    Account,
    Webhook,
}

impl<'a> Writer<'a> {
    fn new(id: ObjectRef, role: Role, when: &str) -> Self {
        Self {
            id,
            object: None,
            role,
            when: when.to_owned(),
            period: None,
            is_paused: false,
            targets: Vec::new(),
        }
    }

    fn of(object: &'a Object, role: Role, when: &str, period: Option<u64>) -> Self {
        Self { object: Some(object), period, ..Self::new(object.reference(), role, when) }
    }

    /// "CronJob kube-system/audit"
    pub fn name(&self) -> String {
        format!("{} {}", self.id.kind, self.handle())
    }

    pub fn handle(&self) -> String {
        self.id.namespace.as_ref().map_or(self.id.name.clone(), |home| format!("{home}/{}", self.id.name))
    }

    /// NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME.
    pub fn goes_by(&self, word: &str) -> bool {
        let kind = self.id.kind.to_lowercase();
        let short = self.object.and_then(|it| crate::systems::kubernetes::kinds::short_name(&it.kind));
        let bare = word
            .split_once('/')
            .filter(|(first, _)| first.to_lowercase() == kind || Some(*first) == short)
            .map(|(_, rest)| rest);
        bare.into_iter().chain([word]).any(|it| it == self.id.name || it == self.handle())
    }
}

pub fn of<'a>(view: &View<'a>, targets: &[&'a Object]) -> Vec<Writer<'a>> {
    let mut all: Vec<Writer> = Vec::new();
    let accounts = accounts(view, targets);
    let logins = with_a_login_of_their_own(view);
    for &target in targets {
        let by_right = accounts
            .iter()
            .filter(|(object, rights)| object.uid() != target.uid() && may_write(rights, target));
        let by_login = logins.iter().filter(|(object, words)| {
            object.uid() != target.uid()
                && words.contains(target.name())
                && target.namespace().is_none_or(|namespace| words.contains(namespace))
        });
        let able = by_right.map(|(object, _)| *object).chain(by_login.map(|(object, _)| *object));
        let by_right = able.map(|object| Writer::of(object, Role::Account, "", None));
        for writer in declared(view, target).into_iter().chain(by_right) {
            let at = all.iter().position(|it| it.id == writer.id).unwrap_or_else(|| {
                all.push(if writer.role == Role::Account { timed(view, writer) } else { writer });
                all.len() - 1
            });
            if all[at].targets.last().is_none_or(|last| last.uid() != target.uid()) {
                all[at].targets.push(target);
            }
        }
    }
    all
}

/// The workloads whose command writes to the API server and that have a Secret or act as another, each with its namespace and the words of that command.
/// The Secret may be a token or a kubeconfig, whose rights their ServiceAccount does not show.
fn with_a_login_of_their_own<'a>(view: &View<'a>) -> Vec<(&'a Object, BTreeSet<String>)> {
    let writes =
        pattern!(r"kubectl\b.*\b(scale|patch|set|apply|replace|label|annotate)\b|(?i:patch|put).*/apis?/");
    let mut found = Vec::new();
    for kind in [CRON_JOB, DEPLOYMENT, STATEFUL_SET, DAEMON_SET] {
        for workload in view.list_all(kind).unwrap_or_default() {
            let spec = references::spec(workload);
            let command = join(container::all(spec).flat_map(container::argv), " ");
            let is_a_login =
                |reference: &Reference| reference.kind == SECRET && reference.place != "imagePullSecrets";
            let acts_as_another =
                pattern!(r"\s--as[ =]|(?i:impersonate-user)|create token|serviceaccounts/\S+/token");
            if writes.is_match(&command)
                && (acts_as_another.is_match(&command) || references::of(spec).iter().any(is_a_login))
            {
                let words = command.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
                found.push((workload, words.chain(workload.namespace()).map(str::to_owned).collect()));
            }
        }
    }
    found
}

/// The writers that the object's own marks name, and the webhooks that see it.
fn declared<'a>(view: &View<'a>, target: &'a Object) -> Vec<Writer<'a>> {
    let mut all: Vec<Writer> = Vec::new();
    for found in syncers::all(view, target) {
        match found {
            Syncer::Here(object) => all.push(syncer(object, target)),
            Syncer::Unknown(id) => {
                all.push(Writer::new(id, Role::Syncer, "not known, since it may be in another cluster"));
            }
            Syncer::AddOnManager if target.label(ADD_ON_MODE) == Some("Reconcile") => {
                let id = ObjectRef::named(CONTROLLER, "kube-addon-manager");
                all.push(Writer { period: Some(60), ..Writer::new(id, Role::Syncer, "every minute") });
            }
            Syncer::AddOnManager => {}
        }
    }
    let beside = |kind: &str, name: &str| ObjectRef {
        kind: kind.to_owned(),
        namespace: target.namespace().map(str::to_owned),
        name: name.to_owned(),
    };
    if let Some(release) = target.annotation("meta.helm.sh/release-name")
        && all.is_empty()
    {
        all.push(Writer::new(beside("Helm release", release), Role::Helm, "at each upgrade or rollback"));
    }
    if target.has("aggregationRule") {
        let id = ObjectRef::named(CONTROLLER, AGGREGATOR);
        all.push(Writer::new(
            id,
            Role::Owner,
            "sets the rules from the ClusterRoles that its aggregationRule selects",
        ));
    }
    let owner = target.controller().map(|it| beside(it.text("kind"), it.text("name")));
    all.extend(owner.map(|id| Writer::new(id, Role::Owner, "its controller, at any change")));
    if let Some(namespace) = target.namespace()
        && target.has("spec.replicas")
    {
        let scales = |it: &&Object| workload::scales(it, target);
        let scalers = view.list(AUTOSCALER, namespace).unwrap_or_default().iter().filter(scales);
        all.extend(scalers.map(|it| Writer::of(it, Role::Autoscaler, "sets replicas every 15s", Some(15))));
    }
    // No watch sees a webhook's write, so nothing else would make up for this list.
    if view.list_all(MUTATING_WEBHOOKS).is_none() {
        return all;
    }
    let mut hooks: Vec<ObjectRef> = ["UPDATE", "CREATE"]
        .iter()
        .flat_map(|it| webhook::mutating(view, it, target))
        .map(|it| it.object)
        .collect();
    hooks.sort();
    hooks.dedup();
    all.extend(
        hooks
            .into_iter()
            .map(|id| Writer::new(id, Role::Webhook, "inside your own write, where no watch sees it")),
    );
    all
}

fn syncer<'a>(object: &'a Object, target: &Object) -> Writer<'a> {
    let interval =
        object.text("spec.interval").parse::<SignedDuration>().ok().map(|it| it.as_secs().unsigned_abs());
    let is_flux = [FLUX_KUSTOMIZATION, FLUX_RELEASE].contains(&object.kind);
    match managers::syncs(object, target) {
        Sync::Never => {
            Writer { is_paused: true, ..Writer::of(object, Role::Syncer, "only when it is told to", None) }
        }
        Sync::OnCommit => {
            let period = if object.kind == ARGO_APPLICATION { Some(POLL) } else { interval };
            Writer::of(object, Role::Syncer, "when its source changes", period)
        }
        Sync::Always if is_flux => Writer::of(
            object,
            Role::Syncer,
            &format!("every {}", interval.map_or("interval".into(), seconds)),
            interval,
        ),
        Sync::Always => {
            let delay = syncers::self_heal_delay(object);
            Writer::of(object, Role::Syncer, &format!("within {} of any change", seconds(delay)), Some(delay))
        }
    }
}

fn timed<'a>(view: &View, writer: Writer<'a>) -> Writer<'a> {
    let Some(object) = writer.object else { return writer };
    let is_paused = object.is("spec.suspend") || object.int("spec.replicas") == Some(0);
    let schedule = object.text("spec.schedule");
    let period = Schedule::parse(schedule).and_then(|it| it.period(view.now()));
    let when = match period {
        _ if is_paused => "not while it is paused".to_owned(),
        Some(period) => format!("every {}, with an account that has the right", seconds(period)),
        None if object.kind == CRON_JOB => format!("at {schedule}, with an account that has the right"),
        None => "at any time, with an account that has the right".to_owned(),
    };
    Writer { when, period, is_paused, ..writer }
}

fn may_write(rights: &[Rights], target: &Object) -> bool {
    let address = target.address();
    let may = |verb: &str, subresource: &str| {
        let mut access = Access::to(verb, &address);
        access.resource += subresource;
        rights.iter().any(|own| own.allows(&access))
    };
    let may_edit = |subresource| may("patch", subresource) || may("update", subresource);
    may_edit("")
        || (target.has("spec.replicas") && may_edit("/scale"))
        || may("delete", "")
        || may("deletecollection", "")
}

/// The workloads of any namespace whose ServiceAccount is bound here, with its rights. This reads
/// the roles, since a review for each account and object would be thousands of requests.
fn accounts<'a>(view: &View<'a>, targets: &[&Object]) -> Vec<(&'a Object, Vec<Rights>)> {
    let local = targets[0].namespace().and_then(|it| view.list(ROLE_BINDING, it)).unwrap_or_default();
    let mut bound = BTreeMap::<Subject, Vec<&Object>>::new();
    for binding in local.iter().chain(view.list_all(CLUSTER_ROLE_BINDING).unwrap_or_default()) {
        for subject in rbac::subjects_of(binding) {
            bound.entry(subject).or_default().push(binding);
        }
    }
    let lists =
        [CRON_JOB, DEPLOYMENT, STATEFUL_SET, DAEMON_SET].map(|kind| view.list_all(kind).unwrap_or_default());
    // The selector leaves out the Pods of those workloads, which are nearly all.
    let strays =
        view.list_labelled(POD, None, "!pod-template-hash,!controller-revision-hash").unwrap_or_default();
    let strays = strays.iter().filter(|stray| pod::is_active(stray));
    let with_rights = lists.into_iter().flatten().chain(strays).map(|object| {
        let home = object.namespace().unwrap_or_default();
        let account = rbac::account_of(home, references::spec(object));
        let name = references::spec(object).opt("serviceAccountName").unwrap_or("default");
        let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{home}")]
            .map(Subject::Group);
        let subjects = groups
            .into_iter()
            .chain([account, Subject::User(format!("system:serviceaccount:{home}:{name}"))]);
        let bindings = subjects.flat_map(|subject| bound.get(&subject).cloned().unwrap_or_default());
        let roles = bindings.filter_map(|binding| view.get(&rbac::role_of(binding))?);
        (object, roles.map(|role| Rights::of(role)).collect::<Vec<_>>())
    });
    // Every account has a few rights. A read in its namespace would bring that into a capture.
    let may_write_any = |rights: &[Rights]| targets.iter().any(|target| may_write(rights, target));
    with_rights.filter(|(object, rights)| may_write_any(rights) && stands_for_itself(view, object)).collect()
}

/// A Pod does, unless it is of a workload that is listed or a static one, which has no account.
fn stands_for_itself(view: &View, object: &Object) -> bool {
    let Some(owner) = object.controller() else { return true };
    match owner.text("kind") {
        _ if object.kind != POD => true,
        "Job" => {
            let job = view.optionally(|| view.get(&JOB.at(object.namespace(), owner.text("name")))).flatten();
            job.and_then(Object::controller).is_none_or(|parent| parent["kind"] != *CRON_JOB.name)
        }
        kind => !["Node", "ReplicaSet", "StatefulSet", "DaemonSet"].contains(&kind),
    }
}
