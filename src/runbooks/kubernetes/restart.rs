//! `triage restart`: replace only the Pods whose environment is stale.

use std::collections::BTreeSet;

use super::needs;
use super::target::{Named, not_found};
use crate::checks::Scene;
use crate::checks::restart::{self, Focus, Options, Target};
use crate::engine::Runbook;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::site::Site;
use crate::systems::kubernetes::kinds::{
    CONFIG_MAP, DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, SECRET, STATEFUL_SET,
};
use crate::systems::kubernetes::{Json, Object, container, env, references};
use crate::systems::{Request, View};

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    needs::WORKLOADS,
    needs::LOGS,
    Need::read(Scope::Namespace, "get list", "configmaps secrets", "The configuration, and Helm's history."),
    Need::read(
        Scope::Namespace,
        "get create",
        "pods/exec",
        "To compare a running container's environment and files.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "helmreleases.helm.toolkit.fluxcd.io",
        "Where Flux keeps a release's history.",
    ),
    Need::read(
        Scope::Cluster,
        "list",
        "secrets",
        "Only for a Helm history in another namespace, as with Flux. A Role there will do.",
    ),
    Need::read(
        Scope::Namespace,
        "list",
        "resourcequotas limitranges poddisruptionbudgets.policy networkpolicies.networking.k8s.io",
        "Whether a Pod can be replaced.",
    ),
    Need::read(
        Scope::Cluster,
        "get",
        "nodes",
        "Whether a Pod with a node selector or affinity still fits its Node.",
    ),
    needs::CLAIMS,
    needs::SERVICES,
    needs::CLAIMS,
    needs::VOLUMES,
    needs::EVICT,
    Need::write(Scope::Namespace, "delete", "pods", "For --delete-blocked."),
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to restart")]
pub struct Restart {
    /// A workload, a Pod, or a ConfigMap or Secret that Pods read. Without one, the namespace
    #[arg(value_name = "KIND/NAME")]
    target: Option<Named>,

    /// Only Pods with these labels
    #[arg(short = 'l', long, conflicts_with = "target")]
    selector: Option<String>,

    /// Compare only this variable
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    env: Vec<String>,

    /// The log line that gives away a stale container which cannot be entered
    #[arg(long, value_name = "REGEX")]
    log_match: Option<regex::Regex>,

    /// How many Pods to replace at a time
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,

    /// The configuration is right, although Ready Pods or the Helm release differ from it
    #[arg(long)]
    trust_config: bool,

    /// Delete the Pods whose eviction a disruption budget refuses
    #[arg(long)]
    delete_blocked: bool,
}

/// What was named, and the UIDs of the Pods that it leads to.
type Selection<'a> = (Target<'a>, BTreeSet<&'a str>);

impl Restart {
    /// `None` if the Pods could not be read.
    fn selection<'a>(&self, scene: &Scene<'a>, plan: &mut Plan) -> Result<Option<Selection<'a>>> {
        let view = scene.view;
        let all = |pods: &'a [Object]| (Target::Namespace, pods.iter().map(Object::uid).collect());
        let Some(target) = &self.target else {
            let Some(selector) = &self.selector else {
                return Ok(scene.list(POD).map(all));
            };
            let hint = "Check -l and -n; `kubectl get pods --show-labels` lists the labels.";
            return match view.list_labelled(POD, Some(scene.namespace), selector) {
                Some([]) => {
                    Err(Error::cannot_run(format!("no Pod in {} matches {selector}", scene.namespace), hint))
                }
                None if scene.list(POD).is_some() => {
                    Err(Error::usage(format!("the API server did not accept the selector {selector}"), hint))
                }
                pods => Ok(pods.map(all)),
            };
        };
        let Some(address) = target.address(view)? else { return Ok(None) };
        if ![POD, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, CONFIG_MAP, SECRET]
            .contains(&address.kind)
        {
            return Err(Error::usage(
                format!("{address} does not lead to Pods"),
                "Name a workload, a Pod, a ConfigMap or a Secret, or use -l.",
            ));
        }
        let object = match view.get(&address) {
            None => return Ok(None),
            Some(Some(object)) => object,
            // A Pod that was replaced is gone, and the same command can be run again.
            Some(None) if address.kind == POD => {
                let Error { message, hint, .. } = not_found(view, &address);
                plan.leave_alone(address.reference(), format!("{message}. {hint}"));
                return Ok(None);
            }
            Some(None) => return Err(not_found(view, &address)),
        };
        let reads_it = |pod: &Object| references::of(pod.at("spec")).iter().any(|each| each.is_to(object));
        let is_config = [CONFIG_MAP, SECRET].contains(&address.kind);
        let pods = scene
            .cases
            .iter()
            .flat_map(|case| case.workload.pods.iter().map(move |pod| (case.workload.top, *pod)));
        let meant = pods.filter(|(top, pod)| {
            let owner = pod.controller().map_or("", |owner| owner.text("uid"));
            (top.kind != POD && top.uid() == object.uid())
                || [pod.uid(), owner].contains(&object.uid())
                || (is_config && reads_it(pod))
        });
        let meant: BTreeSet<&str> = meant.map(|(_, pod)| pod.uid()).collect();
        if is_config && meant.is_empty() && scene.list(POD).is_some() {
            plan.leave_alone(object.reference(), "no Pod takes a variable or a file from it");
        }
        Ok(Some((if is_config { Target::Source(object) } else { Target::Workload }, meant)))
    }
}

impl Runbook for Restart {
    fn name(&self) -> &'static str {
        "restart"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn first_reads(&self, namespace: Option<&str>) -> Vec<Request> {
        vec![Request::list(POD, namespace), Request::list(CONFIG_MAP, namespace)]
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        let namespace = view
            .namespace()
            .ok_or_else(|| Error::usage("restart looks at one namespace", "Name it with -n."))?;
        let scene = Scene::new(view, site, namespace);
        let mut plan = Plan::default();
        let Some((target, selection)) = self.selection(&scene, &mut plan)? else { return Ok(plan) };
        let selected = |pod: &Object| selection.contains(pod.uid());
        let cases: Vec<_> =
            scene.cases.iter().filter(|case| case.workload.active_pods().any(selected)).collect();
        let options = Options {
            target,
            selected: &selected,
            one_workload: cases.len() == 1,
            focus: Focus {
                names: self.env.clone(),
                log_match: self.log_match.clone(),
                is_sparing: view.is_scan(),
            },
            batch: self.batch.max(1).into(),
            trust_config: self.trust_config,
            delete_blocked: self.delete_blocked,
        };
        if restart::check(&scene, &mut plan, &cases, &options)
            && plan.findings.iter().any(|finding| finding.check == "config")
        {
            // A variable that the Pods have and the configuration has lost is no typing mistake.
            return Ok(plan);
        }
        // A mistyped --env would compare nothing, and that must not pass for health.
        let containers = cases.iter().flat_map(|case| container::all(case.workload.spec()));
        let all: Vec<_> = containers.map(|each| env::configured(view, namespace, each)).collect();
        let knowable = !all.is_empty()
            && all.iter().all(|configured| !configured.incomplete && !configured.lacks_a_source);
        if let Some(name) = self
            .env
            .iter()
            .find(|name| knowable && !all.iter().any(|configured| configured.names().contains(name)))
        {
            let names: BTreeSet<String> = all.iter().flat_map(env::Configured::names).collect();
            let near = crate::words::nearest(name, names.iter().map(String::as_str))
                .map(|near| format!("Did you mean {near}?"));
            let hint = near.unwrap_or(
                "Check the name, or add it to the configuration first: a new Pod would not have it.".into(),
            );
            return Err(Error::cannot_run(
                format!("no selected Pod takes {name} from a ConfigMap or Secret"),
                hint,
            ));
        }
        Ok(plan)
    }
}
