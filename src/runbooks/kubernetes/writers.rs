//! `triage writers`: who keeps undoing a change.

use std::path::PathBuf;
use std::time::Duration;

use super::needs;
use super::target::{self, Named};
use crate::checks::writers::{self, Options};
use crate::engine::Runbook;
use crate::error::Result;
use crate::flags::duration;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::plan::{Kind, Plan, Watch};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::kinds::{
    AUTOSCALER, CONFIG_MAP, CRON_JOB, DAEMON_SET, DEPLOYMENT, DISRUPTION_BUDGET, INGRESS, LIMIT_RANGE,
    NETWORK_POLICY, QUOTA, ROLE, ROLE_BINDING, SECRET, SERVICE, STATEFUL_SET,
};

pub const NEEDS: &[Need] = &[
    IDENTITY,
    Need::read(Scope::Namespace, "get list watch", "*", "The object may be of any kind."),
    Need::read(
        Scope::Cluster,
        "get list",
        "pods configmaps cronjobs.batch jobs.batch deployments.apps statefulsets.apps daemonsets.apps",
        "A writer may run in any namespace, and its scripts say what it writes.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "pods/log",
        "Whether a writer's log names the object. You may leave it out.",
    ),
    Need::read(Scope::Cluster, "get list watch", "*", "Only for an object that is in no namespace."),
    needs::CLUSTER_ROLES,
    needs::ADMISSION,
    needs::SYNCERS,
    Need::write(
        Scope::Cluster,
        "patch",
        "cronjobs.batch deployments.apps statefulsets.apps applications.argoproj.io applicationsets.argoproj.io \
         kustomizations.kustomize.toolkit.fluxcd.io helmreleases.helm.toolkit.fluxcd.io",
        "To pause a writer.",
    ),
];

/// What people edit by hand.
const USUAL: [Kind; 8] =
    [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB, CONFIG_MAP, SERVICE, ROLE_BINDING, NETWORK_POLICY];

/// These are edited less often, and a scan leaves them out.
const LESS_USUAL: [Kind; 7] = [AUTOSCALER, DISRUPTION_BUDGET, INGRESS, LIMIT_RANGE, QUOTA, ROLE, SECRET];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to check")]
pub struct Writers {
    /// The object that will not stay as you set it. Without it, the namespace's usual kinds
    #[arg(value_name = "KIND/NAME")]
    target: Option<Named>,

    /// Watch for this long, while you make your change
    #[arg(long, value_name = "DUR", value_parser = duration)]
    pub(super) watch: Option<Duration>,

    /// Pause this writer; `all` is each one that the watch catches
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pause: Vec<String>,

    /// How long to watch after a pause [default: longer than the slowest writer, up to 10m]
    #[arg(long, value_name = "DUR", value_parser = duration)]
    outwait: Option<Duration>,

    /// Sweep this machine instead: cron, systemd, supervisord and processes
    #[arg(long, conflicts_with_all = ["watch", "pause", "outwait", "apply", "save_plan", "context", "kubeconfig"])]
    pub host: bool,

    /// With --host, where the machine's files are, such as /host in a debug Pod
    #[arg(long, value_name = "DIR", default_value = "/", requires = "host")]
    root: PathBuf,
}

impl Runbook for Writers {
    fn name(&self) -> &'static str {
        "writers"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        if self.host {
            let name = self.target.as_ref().map(|it| it.name.as_str());
            return Ok(view
                .sweep(&crate::input::whole(&self.root))?
                .map(|it| writers::host::check(it, name))
                .unwrap_or_default());
        }
        let seconds = self.watch.map_or(0, |it| it.as_secs());
        if seconds == 0 && self.pause.iter().any(|it| it == "all") {
            return Err(crate::error::Error::usage(
                "`--pause all` is for the writers that a watch catches",
                "Add --watch, or name each writer.",
            ));
        }
        let (targets, watch): (Vec<&Object>, _) = match &self.target {
            Some(named) => {
                let Some(it) = named.object(view)? else { return Ok(Plan::default()) };
                let (namespace, name) = (it.namespace().map(str::to_owned), Some(it.name().to_owned()));
                (vec![it], Watch { kinds: vec![it.kind.clone()], namespace, name, seconds })
            }
            None => {
                let home = target::home(view)?;
                let mut kinds = USUAL.to_vec();
                let list = |kind: &Kind| view.list(kind.clone(), home).unwrap_or_default();
                let mut all: Vec<&Object> = kinds.iter().flat_map(list).collect();
                if !view.is_scan() {
                    view.if_recorded(|| all.extend(LESS_USUAL.iter().flat_map(list)));
                    kinds.extend(LESS_USUAL);
                }
                (all, Watch { kinds, namespace: Some(home.to_owned()), name: None, seconds })
            }
        };
        writers::check(
            view,
            site,
            &targets,
            &Options { watch, pause: &self.pause, outwait: self.outwait.map(|it| it.as_secs()) },
        )
    }
}
