//! `triage rolebinding`: point a binding at another role, or find those that need it.

use std::collections::BTreeSet;

use super::needs;
use super::target::{is_name, not_found};
use crate::checks::{Draft, Scene, rbac, rebind};
use crate::engine::Runbook;
use crate::error::{Error, Result};
use crate::plan::need::{IDENTITY, Need, Scope};
use crate::plan::{Address, Finding, Plan};
use crate::site::Site;
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, NAMESPACE, ROLE, ROLE_BINDING};
use crate::systems::kubernetes::rbac::{role_of, subjects_of};
use crate::systems::{Request, View};
use crate::words::{nearest, quote, sample};

pub const NEEDS: &[Need] = &[
    IDENTITY,
    needs::SYNCERS,
    // An account that a binding names may run in any namespace.
    Need { scope: Scope::Cluster, ..needs::WORKLOADS },
    Need { scope: Scope::Cluster, ..needs::LOGS },
    Need::read(Scope::Cluster, "list", "namespaces", "For -A."),
    Need::read(
        Scope::Cluster,
        "get",
        "configmaps cronjobs.batch",
        "Whether a workload that would gain a right is meant to run, and what its scripts do.",
    ),
    Need::read(
        Scope::Namespace,
        "list",
        "cronjobs.batch",
        "Who else would gain a right that the default account gets.",
    ),
    needs::ROLES,
    needs::REVIEWS,
    needs::CLUSTER_ROLES,
    needs::CLUSTER_REVIEWS,
    needs::ADMISSION,
    Need::read(
        Scope::Cluster,
        "list",
        "rolebindings.rbac.authorization.k8s.io",
        "To tell whether a bare name means a ClusterRoleBinding.",
    ),
    needs::OTHER_BINDINGS,
    needs::REBIND,
    needs::SUBJECTS,
    needs::BIND,
    Need::write(
        Scope::Cluster,
        "create delete patch",
        "clusterrolebindings.rbac.authorization.k8s.io",
        "Only for a ClusterRoleBinding. It also takes bind on its ClusterRole.",
    ),
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "What to bind")]
pub struct RoleBinding {
    /// The binding, or clusterrolebinding/NAME. Without one, bindings that are broken
    #[arg(value_name = "NAME", value_parser = binding, requires = "to")]
    name: Option<(Option<bool>, String)>,

    /// The Role that it should point to
    #[arg(long, group = "to", requires = "name", value_parser = role)]
    role: Option<String>,

    /// The ClusterRole that it should point to
    #[arg(long, group = "to", requires = "name", value_name = "ROLE", value_parser = role)]
    cluster_role: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "name"])]
    pub all_namespaces: bool,

    /// How many lines to read from the end of each log, in search of refusals
    #[arg(long, value_name = "LINES", default_value = "10000", value_parser = clap::value_parser!(u32).range(200..=1_000_000))]
    pub tail: u32,

    /// Without `-n`, ClusterRoleBindings are looked at too.
    #[arg(skip)]
    pub cluster_scoped: bool,
}

/// Whether the binding is cluster-wide, if that is said, and its name.
fn binding(text: &str) -> std::result::Result<(Option<bool>, String), &'static str> {
    let (kind, name) =
        text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind.to_lowercase()), name));
    let cluster_wide = match kind
        .as_deref()
        .map(|kind| kind.trim_end_matches(".rbac.authorization.k8s.io").trim_end_matches('s'))
    {
        None => None,
        Some("rolebinding") => Some(false),
        Some("clusterrolebinding") => Some(true),
        Some(_) => return Err("expected NAME, rolebinding/NAME or clusterrolebinding/NAME"),
    };
    Ok((cluster_wide, role(name)?))
}

fn role(name: &str) -> std::result::Result<String, &'static str> {
    is_name(name).then(|| name.to_owned()).ok_or("that is not an object's name")
}

impl RoleBinding {
    /// A bare name means a ClusterRoleBinding only if no RoleBinding anywhere has it. Charts often
    /// give both one name, and a forgotten `-n` must not widen a change to the whole cluster.
    fn address(&self, view: &View, cluster_wide: Option<bool>, name: &str) -> Address {
        let (local, global) = (ROLE_BINDING.at(view.namespace(), name), CLUSTER_ROLE_BINDING.at(None, name));
        let only_global = || {
            let anywhere = || {
                view.list_where(ROLE_BINDING, None, &format!("metadata.name={name}"))
                    .is_some_and(<[_]>::is_empty)
            };
            view.get(&local).is_some_and(|found| found.is_none())
                && view.optionally(|| anywhere() && view.get(&global).flatten().is_some())
        };
        if cluster_wide.unwrap_or_else(|| self.cluster_role.is_some() && only_global()) {
            global
        } else {
            local
        }
    }

    fn rebind(&self, view: &View, address: &Address) -> Result<Plan> {
        let mut plan = Plan::default();
        let wanted = match (&self.role, &self.cluster_role) {
            (Some(_), _) if address.namespace.is_none() => {
                return Err(Error::usage(
                    "a ClusterRoleBinding can only point to a ClusterRole",
                    "Use --cluster-role.",
                ));
            }
            (Some(role), _) => ROLE.at(address.namespace.as_deref(), role),
            (_, role) => CLUSTER_ROLE.at(None, role.as_deref().unwrap_or_default()),
        };
        let bridge = view.optionally(|| view.get(&rebind::bridge_of(address))).flatten();
        let (Some(binding), Some(role)) = (view.get(address), view.get(&wanted)) else { return Ok(plan) };
        let Some(binding) = binding else {
            let mut error = not_found(view, address);
            if let Some(bridge) = bridge {
                error.hint = format!(
                    "A run was cut short: {bridge} keeps its subjects' access, and that run's journal has its manifest."
                );
            }
            return Err(error);
        };
        // With the bind right, the server would accept a role that does not exist.
        let role = role.ok_or_else(|| not_found(view, &wanted))?;
        rebind::plan_leftovers(view, &mut plan, bridge.into_iter());
        if role_of(binding) == wanted {
            plan.leave_alone(binding.reference(), format!("it already points to {role}"));
        } else if let Some(old) = view.get(&role_of(binding)) {
            rebind::plan_requested(view, &mut plan, binding, old, role);
        }
        Ok(plan)
    }

    fn survey(&self, view: &View, site: &Site) -> Result<Plan> {
        // A scan takes each namespace by itself.
        let is_rest = view.is_scan() && view.namespace().is_none();
        let local = if is_rest {
            &[]
        } else {
            view.objects(Request::list(ROLE_BINDING, view.namespace())).unwrap_or_default()
        };
        let global = if self.cluster_scoped || is_rest {
            view.list_all(CLUSTER_ROLE_BINDING).unwrap_or_default()
        } else {
            &[]
        };
        let mut namespaces: BTreeSet<&str> =
            local.iter().filter_map(Object::namespace).chain(view.namespace()).collect();
        if self.all_namespaces && !view.is_scan() {
            // An account may be refused where there is no binding at all.
            let all = view.if_recorded(|| view.list_metadata(NAMESPACE, None));
            namespaces.extend(all.unwrap_or_default().iter().map(Object::name));
        }
        let mut draft = Draft::default();
        let scenes: Vec<Scene> =
            namespaces.into_iter().map(|namespace| Scene::new(view, site, namespace)).collect();
        for scene in &scenes {
            rbac::check(scene, &mut draft, rbac::Pick::Thorough)?;
        }
        let mut plan = draft.plan;
        if let [only] = &scenes[..]
            && !view.is_scan()
        {
            for finding in rbac::guests::refused(only) {
                plan.find(finding);
            }
        }
        rebind::plan_leftovers(view, &mut plan, global.iter());
        for binding in local.iter().chain(global) {
            let role = role_of(binding);
            let Some(roles) = view.list_metadata(role.kind.clone(), role.namespace.as_deref()) else {
                continue;
            };
            if roles.iter().any(|each| each.name() == role.name) {
                continue;
            }
            let missing = format!("{binding} points to {role}, which does not exist");
            if let Some(finding) =
                plan.findings.iter_mut().find(|finding| finding.object == binding.reference())
            {
                finding.evidence.push(missing);
                continue;
            }
            let place = binding.namespace().map_or(String::new(), |namespace| format!(" -n {namespace}"));
            let flag = if role.kind == ROLE { "--role" } else { "--cluster-role" };
            let near = nearest(&role.name, roles.iter().map(Object::name)).map_or("ROLE".to_owned(), quote);
            let command = format!(
                "triage rolebinding {}{place} {flag} {near}",
                quote(&format!("{}/{}", binding.kind.argument(), binding.name()))
            );
            let unserved = format!("it grants nothing to {}", sample(subjects_of(binding)));
            // A scan has its own finding for a workload that fails.
            let mut heard = scenes.iter().filter(|_| !view.is_scan());
            let finding = match heard.find_map(|scene| rbac::is_missed(scene, binding)) {
                Some(refusal) => {
                    Finding::fault("missing-role", binding.reference(), missing).evidence([unserved, refusal])
                }
                None => Finding::warning("missing-role", binding.reference(), missing)
                    .evidence([format!("{unserved}, and no refusal is on record")]),
            };
            plan.find(finding.advice(format!("Create the role, or rebind: `{command}`")));
        }
        Ok(plan)
    }
}

impl Runbook for RoleBinding {
    fn name(&self) -> &'static str {
        "rolebinding"
    }

    fn needs(&self) -> &'static [Need] {
        NEEDS
    }

    fn diagnose(&self, view: &View, site: &Site) -> Result<Plan> {
        match &self.name {
            Some((cluster_wide, name)) => self.rebind(view, &self.address(view, *cluster_wide, name)),
            None => self.survey(view, site),
        }
    }
}
