//! `triage capture`: the evidence in a namespace, before anyone touches it.

use crate::engine::Runbook;
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::need::Need;
use crate::plan::need::Scope::{Cluster, Namespace};
use crate::site::Site;
use crate::systems::kubernetes::kinds::{
    CLUSTER_ROLE, CLUSTER_ROLE_BINDING, EVENT, NAMESPACE, NODE, POD, STORAGE_CLASS, VOLUME,
};
use crate::systems::kubernetes::{Json, karpenter, pod};
use crate::systems::{Request, View};
use crate::words::{count, sample};

pub const NEEDS: &[Need] = &[
    Need::read(Namespace, "get list", "*", "Every object, and logs."),
    Need::read(
        Namespace,
        "create",
        "pods/exec pods/portforward",
        "Running environments, and a migration's tables.",
    ),
    super::needs::CLUSTER_REVIEWS,
    super::needs::HANDSHAKE,
    Need::read(
        Cluster,
        "create",
        "services/proxy",
        "Whether each webhook's backend answers. It allows any POST to a Service.",
    ),
    Need::read(
        Cluster,
        "get list",
        "*",
        "What the runbooks follow beyond the namespace. Without it the capture has blind spots.",
    ),
];

pub struct Capture {
    /// Their diagnoses are made too, for the questions that only a live cluster can answer.
    pub runbooks: Vec<Box<dyn Runbook>>,
}

impl Runbook for Capture {
    fn name(&self) -> &'static str {
        "capture"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn first_reads(&self, namespace: Option<&str>) -> Vec<Request> {
        vec![Request::Discovery, Request::list(POD, namespace)]
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let namespace = view.namespace().unwrap_or_default();
        let mut objects = 0;
        if let Some(discovery) = view.discovery() {
            for version in &discovery.failed {
                view.cannot_see(
                    format!("discover the resource types of {version}"),
                    "its APIService does not answer".into(),
                );
            }
            // Events are served under two groups, and counted apart.
            let kinds = discovery.resources.iter().filter(|it| it.namespaced && it.kind.name != EVENT.name);
            for resource in kinds.filter(|it| it.verbs.iter().any(|verb| verb == "list")) {
                objects += view.list(resource.kind.clone(), namespace).map_or(0, <[_]>::len);
            }
        }
        let events = view.list(EVENT, namespace).map_or(0, <[_]>::len);
        let mut logs = 0;
        for pod in view.list(POD, namespace).unwrap_or_default() {
            for (status, _) in pod::statuses(pod) {
                for previous in [false, true]
                    .into_iter()
                    .filter(|previous| !previous || status.has("lastState.terminated"))
                {
                    logs += usize::from(
                        view.log(pod, status.text("name"), previous).is_some_and(|log| !log.is_empty()),
                    );
                }
            }
        }
        view.optionally(|| {
            view.get(&NAMESPACE.at(None, namespace));
            let around = [NODE, STORAGE_CLASS, VOLUME, CLUSTER_ROLE, CLUSTER_ROLE_BINDING];
            around
                .into_iter()
                .chain([karpenter::NODE_POOL, karpenter::EC2_NODE_CLASS])
                .for_each(|kind| _ = view.list_all(kind));
        });
        for runbook in &self.runbooks {
            view.prefetch(|view| drop(runbook.diagnose(view, site)));
        }
        if view.is_awaiting() {
            return Ok(Plan::default());
        }
        let mut summary = format!(
            "Captured {}, {} and {}, with cluster-wide objects such as Nodes and roles.",
            count(objects, "object"),
            count(events, "event"),
            count(logs, "log")
        );
        let mut others = view.captured_namespaces();
        others.remove(namespace);
        if !others.is_empty() {
            summary += &format!(
                " It also has what the runbooks read in {}: {}.",
                count(others.len(), "other namespace"),
                sample(others)
            );
        }
        Ok(Plan { summary: Some(summary), ..Plan::default() })
    }
}
