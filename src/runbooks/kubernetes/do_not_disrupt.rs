//! `triage do-not-disrupt`: Pods that keep Karpenter from consolidating.

use crate::checks::pinning;
use crate::engine::Runbook;
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::{Selector, Site};
use crate::systems::View;

pub const NEEDS: &[Need] = &[
    IDENTITY,
    super::needs::SYNCERS,
    super::needs::CLIENTS,
    Need::read(
        Scope::Namespace,
        "get list",
        "pods deployments.apps replicasets.apps statefulsets.apps daemonsets.apps cronjobs.batch replicationcontrollers",
        "The Pods, and the templates that they come from.",
    ),
    Need::read(
        Scope::Cluster,
        "list",
        "nodes",
        "Which Nodes are Karpenter's, and which carry the annotation.",
    ),
    Need::read(Scope::Namespace, "get", "pods/log", "Whether a Pod is in the middle of long work."),
    Need::read(
        Scope::Cluster,
        "get",
        "persistentvolumeclaims",
        "Whether a claim would go with a Pod that is replaced.",
    ),
    Need::read(Scope::Cluster, "list", "namespaces", "Which namespaces are under a freeze."),
    Need::write(Scope::Namespace, "patch", "pods", "To take the annotation off."),
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to strip")]
pub struct DoNotDisrupt {
    /// Leave the annotation on Pods with these labels; repeat it for several selectors
    #[arg(long, value_name = "SELECTOR", value_parser = |text: &str| Selector::try_from(text.to_owned()))]
    keep: Vec<Selector>,

    /// Strip it from this Job, StatefulSet or other workload that may lose something
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_delimiter = ',')]
    strip: Vec<String>,
}

impl Runbook for DoNotDisrupt {
    fn name(&self) -> &'static str {
        "do-not-disrupt"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        pinning::check(view, site, &self.keep, &self.strip)
    }
}
