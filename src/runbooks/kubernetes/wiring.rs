//! `triage wiring`: names and ports that lead nowhere.

use super::{needs, target};
use crate::checks::{Scene, mend, wiring};
use crate::engine::Runbook;
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::Site;
use crate::systems::View;

pub const SCHEDULED: Need =
    Need::read(Scope::Namespace, "list", "cronjobs.batch", "What CronJobs read, and whether that exists.");

pub const SOCKETS: Need = Need::read(
    Scope::Namespace,
    "get create",
    "pods/exec",
    "Which ports a Pod listens on. Without it, a suspect port is a blind spot.",
);

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    needs::WORKLOADS,
    needs::SETTINGS,
    needs::SERVICES,
    needs::ROLES,
    needs::CLUSTER_ROLES,
    needs::ADMISSION,
    needs::LOGS,
    SCHEDULED,
    Need::read(
        Scope::Namespace,
        "list",
        "ingresses.networking.k8s.io httproutes.gateway.networking.k8s.io grpcroutes.gateway.networking.k8s.io",
        "What sends traffic from outside to a Service.",
    ),
    Need::read(
        Scope::Cluster,
        "list",
        "ingressclasses.networking.k8s.io",
        "Whether a controller serves an Ingress that has no address.",
    ),
    SOCKETS,
    needs::MEND,
    needs::VOLUMES,
    needs::EVICT,
];

#[derive(Debug, Default, clap::Args)]
pub struct Wiring {
    #[command(flatten)]
    answers: mend::Answers,
}

impl Runbook for Wiring {
    fn name(&self) -> &'static str {
        "wiring"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let (scene, mut plan) = (Scene::new(view, site, target::home(view)?), Plan::default());
        let mut flaws = wiring::check(&scene, &mut plan);
        // A scan reads no log without a reason.
        if !view.is_scan() {
            flaws.extend(wiring::unexplained(&scene, &flaws));
        }
        mend::plan(&scene, &mut plan, flaws, &self.answers)?;
        Ok(plan)
    }
}
