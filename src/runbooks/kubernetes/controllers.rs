//! `triage controllers`: control loops that do not converge.

use std::path::PathBuf;
use std::time::Duration;

use super::{needs, target};
use crate::checks::{Scene, controllers};
use crate::engine::Runbook;
use crate::error::Result;
use crate::flags::duration;
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::Site;
use crate::systems::View;
use crate::systems::host::Query;

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    Need::read(
        Scope::Namespace,
        "get list watch",
        "*",
        "Any kind of object may have a controller or an owner.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "*",
        "Owners that are in no namespace. Without it those are blind spots.",
    ),
    Need::read(
        Scope::Cluster,
        "list",
        "deployments.apps statefulsets.apps daemonsets.apps cronjobs.batch",
        "The operator of a custom object that has no status, which may run anywhere.",
    ),
    needs::CLUSTER_REVIEWS,
    Need::read(
        Scope::Namespace,
        "create",
        "pods/exec",
        "Whether a rollback leaves changed configuration behind.",
    ),
    Need::write(
        Scope::Namespace,
        "patch",
        "*",
        "To roll back or put back a manifest. The dry run of --manifests needs it too.",
    ),
    needs::CLAIMS,
    needs::VOLUMES,
    needs::CLAIMS,
    needs::EVICT,
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to check")]
pub struct Controllers {
    /// How long to watch; 0 for not at all [default: 20s, or as long as a stale Lease lasts]
    #[arg(long, value_name = "DUR", value_parser = duration)]
    pub(super) watch: Option<Duration>,

    /// Compare the objects with the manifests in this folder or file
    #[arg(long, value_name = "DIR", conflicts_with = "from")]
    manifests: Option<PathBuf>,

    /// Take the repair that a step offers: restart, rollback or manifest
    #[arg(long, value_name = "[NAME=]HOW", value_parser = how)]
    repair: Vec<String>,
}

fn how(text: &str) -> std::result::Result<String, &'static str> {
    let is_known = ["restart", "rollback", "manifest"].contains(&text.rsplit('=').next().unwrap_or_default());
    is_known.then(|| text.to_owned()).ok_or("expected restart, rollback or manifest, alone or after NAME=")
}

impl Runbook for Controllers {
    fn name(&self) -> &'static str {
        "controllers"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let (scene, mut plan) =
            (Scene::new(view, site, target::home(view)?), Plan { in_order: true, ..Plan::default() });
        let manifests =
            self.manifests.as_ref().map(|path| view.documents(Query::Manifests(crate::input::whole(path))));
        controllers::drift::check(
            &scene,
            &mut plan,
            manifests.transpose()?.flatten().unwrap_or_default(),
            &self.repair,
        )?;
        controllers::check(&scene, &mut plan, self.watch.map(|watch| watch.as_secs()), &self.repair)?;
        plan.findings.sort_by_key(|finding| finding.severity);
        Ok(plan)
    }
}
