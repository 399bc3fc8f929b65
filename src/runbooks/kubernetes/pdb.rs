//! `triage pdb`: disruption budgets that keep Nodes from going.

use super::needs;
use super::target::not_found;
use crate::checks::budget;
use crate::engine::Runbook;
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::Site;
use crate::systems::Request;
use crate::systems::View;
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::kinds::DISRUPTION_BUDGET;

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    Need::read(Scope::Namespace, "get list", "poddisruptionbudgets.policy", "The budgets."),
    needs::WORKLOADS,
    needs::LOGS,
    needs::CLIENTS,
    needs::SERVICES,
    Need::read(
        Scope::Namespace,
        "list",
        "networkpolicies.networking.k8s.io",
        "Whether a new Pod's init container would get through.",
    ),
    Need::read(
        Scope::Namespace,
        "list",
        "horizontalpodautoscalers.autoscaling",
        "Whether a workload has a Pod to spare.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "nodes",
        "Whether a drain waits, and whether a Pod still fits its Node.",
    ),
    needs::CLAIMS,
    Need::read(Scope::Namespace, "list", "configmaps", "Whether one declares a change freeze."),
    Need::read(
        Scope::Namespace,
        "get",
        "configmaps secrets",
        "Whether a new Pod would start after an eviction or a rollback.",
    ),
    Need::read(
        Scope::Namespace,
        "get create",
        "pods/exec",
        "The same, where that configuration has been written since, and whether each Pod with no probe listens.",
    ),
    Need::write(Scope::Namespace, "patch", "deployments.apps", "To roll back a bad image."),
    Need::write(
        Scope::Namespace,
        "patch delete create",
        "poddisruptionbudgets.policy",
        "To relax or delete a budget, and to undo that.",
    ),
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to repair")]
pub struct Pdb {
    /// One budget. Without a name, all of them
    name: Option<String>,

    /// Which of a budget's repairs to take, such as rollback, relax or delete
    #[arg(long, value_name = "[PDB=]HOW")]
    repair: Vec<String>,
}

impl Runbook for Pdb {
    fn name(&self) -> &'static str {
        "pdb"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let Some(all) = view.objects(Request::list(DISRUPTION_BUDGET, view.namespace())) else {
            return Ok(Plan::default());
        };
        let chosen = |object: &Object| self.name.as_ref().is_none_or(|name| name == object.name());
        let is_deleting = self.repair.iter().any(|how| how.contains("delete"));
        match &self.name {
            Some(name) if !all.iter().any(chosen) && is_deleting => {
                Ok(Plan { summary: Some(format!("There is no budget {name} to delete.")), ..Plan::default() })
            }
            Some(name) if !all.iter().any(chosen) => {
                Err(not_found(view, &DISRUPTION_BUDGET.at(view.namespace(), name)))
            }
            _ => budget::check(view, site, all, &chosen, &self.repair),
        }
    }
}
