//! What stays after a deletion, and would miss something that goes.

use std::collections::{BTreeMap, BTreeSet};

use super::Reach;
use crate::checks::wiring::routes;
use crate::plan::{Address, Finding, Plan};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{
    API_SERVICE, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRON_JOB, DEPLOYMENT, INGRESS, MUTATING_WEBHOOKS, NODE,
    ROLE, ROLE_BINDING, SECRET, SERVICE, SERVICE_ACCOUNT, STATEFUL_SET, VALIDATING_WEBHOOKS,
};
use crate::systems::kubernetes::{Json, Object, pod, rbac, references, selector, service};
use crate::words::sample;

/// An object that names another, and what happens without that.
struct Use<'a> {
    user: &'a Object,
    effect: &'static str,
}

const NO_NEW_POD: &str = "new Pods may not start without it";

/// `pods` are those of the namespaces in which anything goes.
pub fn report<'a>(view: &View<'a>, reach: &Reach<'_, 'a>, pods: &[&'a Object], plan: &mut Plan) {
    let gone: BTreeSet<Address> = reach.gone.iter().map(|gone| gone.object.address()).collect();
    let mut missed = BTreeMap::<Address, Vec<Use>>::new();
    for user in pods_and_templates(view, &gone, pods) {
        for reference in references::of(references::spec(user)) {
            if ["default", "kube-root-ca.crt"].contains(&reference.name) {
                continue;
            }
            let address = reference.kind.clone().at(user.namespace(), reference.name);
            let is_needed = !reference.optional || reference.place == "imagePullSecrets";
            if reach.has(user) && !gone.contains(&address) && !reference.optional {
                plan.leave_alone(address.reference(), "it survives: the Pods use it, and do not own it");
            } else if !reach.has(user) && gone.contains(&address) && is_needed {
                missed.entry(address).or_default().push(Use { user, effect: NO_NEW_POD });
            }
        }
    }
    let staying_users = |address: &Address| {
        let mut uses = view.if_recorded(|| other_uses(view, address));
        uses.retain(|each| !reach.has(each.user));
        uses
    };
    for address in &gone {
        for each in staying_users(address) {
            missed.entry(address.clone()).or_default().push(each);
        }
    }
    for (address, mut uses) in missed {
        uses.dedup_by_key(|each| each.user.uid());
        let summary = format!("{address} is needed by {}", sample(uses.iter().map(|each| each.user)));
        let effects: BTreeSet<&str> = uses.iter().map(|each| each.effect).collect();
        let evidence = effects.into_iter().map(str::to_owned);
        plan.find(Finding::warning("needed", address.reference(), summary).evidence(evidence));
    }
    for service in left_with_no_pod(view, reach, pods) {
        let summary = format!("{service} would stay, with no Pod behind it");
        let uses = staying_users(&service.address());
        let evidence = uses.iter().map(|each| format!("{} needs it: {}", each.user, each.effect));
        plan.find(Finding::warning("unserved", service.reference(), summary).evidence(evidence));
    }
}

/// The active Pods, and the workloads that have none to speak for them.
fn pods_and_templates<'a>(view: &View<'a>, gone: &BTreeSet<Address>, pods: &[&'a Object]) -> Vec<&'a Object> {
    let mut users: Vec<&Object> = pods.iter().copied().filter(|each| pod::is_active(each)).collect();
    let homes: BTreeSet<&str> = gone.iter().filter_map(|address| address.namespace.as_deref()).collect();
    for home in homes {
        users.extend(view.list(CRON_JOB, home).unwrap_or_default());
        for kind in [DEPLOYMENT, STATEFUL_SET] {
            let workloads = view.if_recorded(|| view.list(kind, home)).unwrap_or_default();
            users.extend(workloads.iter().filter(|workload| workload.int("spec.replicas") == Some(0)));
        }
    }
    users
}

/// What names the object, other than in a Pod spec.
fn other_uses<'a>(view: &View<'a>, address: &Address) -> Vec<Use<'a>> {
    let name = address.name.as_str();
    let home = address.namespace.as_deref();
    let beside = |kind| home.and_then(|home| view.list(kind, home)).unwrap_or_default();
    let everywhere = |kind| view.list_all(kind).unwrap_or_default();
    let mut uses = Vec::new();
    let mut add = |users: &'a [Object], effect, names_it: &dyn Fn(&Object) -> bool| {
        uses.extend(users.iter().filter(|user| names_it(user)).map(|user| Use { user, effect }));
    };
    if address.kind == SECRET {
        // Admission gives each new Pod the pull Secrets of its ServiceAccount.
        add(beside(SERVICE_ACCOUNT), NO_NEW_POD, &|account| {
            account.items("imagePullSecrets").iter().any(|entry| entry["name"] == name)
        });
        add(beside(INGRESS), "its hosts would get the controller's default certificate", &|ingress| {
            ingress.items("spec.tls").iter().any(|entry| entry["secretName"] == name)
        });
    } else if address.kind == SERVICE {
        let is_it = |called: &serde_json::Value| called["name"] == name && called.opt("namespace") == home;
        add(beside(INGRESS), "requests from outside would fail", &|ingress| {
            routes::backends(ingress).iter().any(|backend| backend["name"] == name)
        });
        add(beside(STATEFUL_SET), "the names of its Pods would not resolve", &|set| {
            set.text("spec.serviceName") == name
        });
        for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS] {
            add(everywhere(kind), "the writes that it gates would fail, or go unchecked", &|configuration| {
                configuration.items("webhooks").iter().any(|entry| is_it(entry.at("clientConfig.service")))
            });
        }
        add(everywhere(API_SERVICE), "that API would be down, and no namespace could be deleted", &|api| {
            is_it(api.at("spec.service"))
        });
    } else if address.kind == ROLE || address.kind == CLUSTER_ROLE {
        let grants_it = |binding: &Object| rbac::role_of(binding) == *address;
        let effect = "its subjects would lose those rights";
        if address.kind == ROLE {
            add(beside(ROLE_BINDING), effect, &grants_it);
        } else {
            add(everywhere(ROLE_BINDING), effect, &grants_it);
            add(everywhere(CLUSTER_ROLE_BINDING), effect, &grants_it);
        }
    }
    uses
}

fn left_with_no_pod<'a>(view: &View<'a>, reach: &Reach, pods: &[&'a Object]) -> Vec<&'a Object> {
    let root = reach.gone[0].object;
    // Other Pods take the place of these.
    if root.kind == NODE || root.controller().is_some() {
        return Vec::new();
    }
    let homes: BTreeSet<&str> =
        pods.iter().filter(|each| reach.has(each)).filter_map(|each| each.namespace()).collect();
    let mut unserved = Vec::new();
    for service in homes.iter().flat_map(|home| view.list(SERVICE, home).unwrap_or_default()) {
        let wanted = service::pod_selector(service);
        if reach.has(service) || wanted.is_empty() {
            continue;
        }
        let is_behind_it = |each: &&&Object| {
            each.namespace() == service.namespace()
                && pod::is_active(each)
                && selector::contains(&each.labels(), &wanted)
        };
        let behind: Vec<_> = pods.iter().filter(is_behind_it).collect();
        if !behind.is_empty() && behind.iter().all(|each| reach.has(each)) {
            unserved.push(service);
        }
    }
    unserved
}
