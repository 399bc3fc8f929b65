//! `triage cascade`: faults in one namespace that gate each other.

use super::needs;
use crate::checks::{
    Draft, Scene, claim, egress, hook, lock, migration, quota, rbac, recovery, status, symptoms,
};
use crate::engine::Runbook;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::Site;
use crate::systems::kubernetes::kinds::*;
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::postgres;
use crate::systems::{Request, View};

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    needs::WORKLOADS,
    needs::LOGS,
    needs::ROLES,
    needs::REVIEWS,
    needs::CLUSTER_ROLES,
    needs::CLUSTER_REVIEWS,
    needs::SERVICES,
    needs::ADMISSION,
    Need::read(
        Scope::Namespace,
        "get list",
        "configmaps persistentvolumeclaims resourcequotas limitranges cronjobs.batch poddisruptionbudgets.policy",
        "What may be at fault.",
    ),
    Need::read(
        Scope::Namespace,
        "get list",
        "secrets",
        "Where a workload connects to, a migration's login, and whether Helm is at work.",
    ),
    Need::read(
        Scope::Namespace,
        "list",
        "volumesnapshots.snapshot.storage.k8s.io",
        "What would go with a hook.",
    ),
    Need::read(
        Scope::Namespace,
        "get create",
        "pods/exec",
        "Whether a port is what an init container waits for, to name the next runbook. You can leave it out.",
    ),
    Need::read(
        Scope::Namespace,
        "get create",
        "pods/portforward",
        "To read a migration's tables. --database-url does without.",
    ),
    Need::read(
        Scope::Cluster,
        "get list",
        "pods services daemonsets.apps endpointslices.discovery.k8s.io networkpolicies.networking.k8s.io",
        "Where connections lead, DNS included, and who holds a lock.",
    ),
    needs::OTHER_BINDINGS,
    Need::read(
        Scope::Cluster,
        "list",
        "deployments.apps statefulsets.apps cronjobs.batch",
        "Whose finalizer is on a hook.",
    ),
    Need::read(
        Scope::Cluster,
        "list",
        "nodes ciliumnetworkpolicies.cilium.io ciliumclusterwidenetworkpolicies.cilium.io \
         networkpolicies.crd.projectcalico.org globalnetworkpolicies.crd.projectcalico.org \
         networkpolicies.crd.antrea.io clusternetworkpolicies.crd.antrea.io adminnetworkpolicies.policy.networking.k8s.io",
        "Whether a Node is cordoned or full, and whether the network plugin has policies of its own.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "pods/log",
        "What the writer of a status object says. It may run in another namespace.",
    ),
    Need::read(
        Scope::Cluster,
        "get list",
        "persistentvolumes storageclasses.storage.k8s.io applications.argoproj.io",
        "Whether a claim can bind, and whether a sync is running.",
    ),
    Need::write(
        Scope::Namespace,
        "patch",
        "resourcequotas configmaps persistentvolumeclaims replicationcontrollers deployments.apps replicasets.apps statefulsets.apps daemonsets.apps jobs.batch",
        "Quotas, scripts, locks and hooks, and a nudge for a controller in back-off.",
    ),
    Need::write(
        Scope::Namespace,
        "create delete",
        "persistentvolumeclaims limitranges networkpolicies.networking.k8s.io",
        "A claim is recreated. The others are created, and only an undo deletes them.",
    ),
    Need::write(
        Scope::Namespace,
        "create delete",
        "jobs.batch",
        "For --rerun, and to remove an orphaned hook.",
    ),
    needs::REBIND,
    needs::SUBJECTS,
    needs::BIND,
    needs::EVICT,
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Open decisions")]
pub struct Cascade {
    /// The Role to bind, where none or several would do
    #[arg(long, value_name = "[BINDING=]ROLE")]
    role: Vec<String>,

    /// The class for a claim that is recreated
    #[arg(long, value_name = "[CLAIM=]CLASS")]
    storage_class: Vec<String>,

    /// Run this migration again, after a failure or a false success
    #[arg(long, value_name = "JOB")]
    rerun: Vec<String>,

    /// Let this waiting Job start although something that it needs is in doubt
    #[arg(long, value_name = "JOB")]
    start_anyway: Vec<String>,

    /// A LimitRange default, such as limits.memory=512Mi
    #[arg(long, value_name = "KEY=QUANTITY", value_delimiter = ',', value_parser = container_default)]
    container_default: Vec<(String, Quantity)>,

    /// Raise this quota although its limit of 0 looks deliberate
    #[arg(long, value_name = "QUOTA")]
    lift_ban: Vec<String>,

    /// The schema declaration to raise, where there are several
    #[arg(long, value_name = "NAME")]
    schema_config_map: Option<String>,

    /// Read the tables here, instead of through the Job's Service
    #[arg(long, value_name = "URL", env = "TRIAGE_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
}

fn container_default(text: &str) -> std::result::Result<(String, Quantity), String> {
    const KEYS: [&str; 4] = ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| KEYS.contains(key))
        .ok_or(format!("expected KEY=QUANTITY, with one of {}", KEYS.join(", ")))?;
    let quantity = Quantity::parse(value).filter(|quantity| *quantity > Quantity::ZERO);
    Ok((key.to_owned(), quantity.ok_or(format!("{value} is not a quantity, such as 250m or 512Mi"))?))
}

impl Cascade {
    /// Checked here rather than by clap, whose message would repeat the password.
    pub fn database_url(&self) -> Result<Option<String>> {
        if let Some(url) = &self.database_url {
            postgres::check_settings(url)?;
        }
        Ok(self.database_url.clone())
    }
}

impl Runbook for Cascade {
    fn name(&self) -> &'static str {
        "cascade"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn first_reads(&self, namespace: Option<&str>) -> Vec<Request> {
        let kinds = [
            POD,
            DEPLOYMENT,
            REPLICA_SET,
            REPLICATION_CONTROLLER,
            STATEFUL_SET,
            DAEMON_SET,
            JOB,
            CONFIG_MAP,
            SERVICE,
            CLAIM,
            QUOTA,
            LIMIT_RANGE,
            NETWORK_POLICY,
            ROLE,
            ROLE_BINDING,
        ];
        kinds
            .into_iter()
            .map(|kind| Request::list(kind, namespace))
            .chain(namespace.map(Scene::events_request))
            .collect()
    }

    /// The checks run in the order that they inform each other. The steps run in the order of their edges.
    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let namespace = view
            .namespace()
            .ok_or_else(|| Error::usage("the cascade looks at one namespace", "Name it with -n."))?;
        let migrating = migration::Answers {
            rerun: self.rerun.clone(),
            declaration: self.schema_config_map.clone(),
            has_database_url: self.database_url.is_some(),
        };
        let sizing = quota::Answers {
            container_defaults: self.container_default.iter().cloned().collect(),
            lifted_bans: self.lift_ban.clone(),
        };

        let mut scene = Scene::new(view, site, namespace);
        let migrations = migration::find(&mut scene, &migrating)?;
        let outputs = status::find(&scene);
        let mut draft = Draft::new(outputs.iter().any(|output| output.may_wait_on_a_leftover(&scene)));
        rbac::check(&scene, &mut draft, rbac::Pick::Pressing(&self.role))?;
        egress::check(&scene, &mut draft);
        claim::check(&scene, &mut draft, &self.storage_class)?;
        migration::check(&scene, &mut draft, &migrations, &migrating)?;
        hook::check(&scene, &mut draft);
        lock::check(&scene, &mut draft);
        quota::check(&scene, &mut draft, &sizing);
        recovery::plan(&scene, &mut draft, &self.start_anyway);
        symptoms::report(&scene, &mut draft);
        status::report(&scene, &mut draft, &outputs);
        Ok(draft.plan)
    }
}
