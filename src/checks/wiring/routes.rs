//! What sends traffic from outside the cluster to a Service.

use jiff::SignedDuration;
use serde_json::Value;

use crate::checks::Scene;
use crate::checks::mend::Flaw;
use crate::plan::{Finding, Kind, Severity};
use crate::systems::kubernetes::kinds::{SECRET, SERVICE};
use crate::systems::kubernetes::{Json, Object};
use crate::words::join;

const TIME_TO_ISSUE: SignedDuration = SignedDuration::from_mins(10);

pub const INGRESS: Kind = Kind::new("networking.k8s.io/v1", "Ingress", "ingresses");

/// The `service` of each of an Ingress's backends.
pub fn backends(ingress: &Object) -> Vec<&Value> {
    let paths = ingress.items("spec.rules").iter().flat_map(|rule| rule.items("http.paths"));
    let all = paths.map(|path| path.at("backend")).chain([ingress.at("spec.defaultBackend")]);
    // This port name has the AWS Load Balancer Controller take an action from an annotation, and no Service.
    all.map(|backend| backend.at("service"))
        .filter(|service| service.has("name") && service.text("port.name") != "use-annotation")
        .collect()
}

/// Whether a Gateway API route gives the Service any of its traffic.
fn is_routed_to(route: &Object, service: &Object) -> bool {
    route.items("spec.rules").iter().flat_map(|rule| rule.items("backendRefs")).any(|backend| {
        backend["name"] == service.name()
            && backend.opt("kind").is_none_or(|kind| kind == "Service")
            && backend.opt("namespace").is_none_or(|home| Some(home) == service.namespace())
            && backend.int("weight") != Some(0)
    })
}

/// Each way in which traffic from outside reaches the Service, as evidence.
pub fn entrances(scene: &Scene, service: &Object) -> Vec<String> {
    let kind = service.text("spec.type");
    if ["LoadBalancer", "NodePort"].contains(&kind) {
        return vec![format!("it is a {kind}, which is called from outside the cluster")];
    }
    let mut entrances = Vec::new();
    for ingress in scene.list(INGRESS).into_iter().flatten() {
        if backends(ingress).iter().any(|backend| backend["name"] == service.name()) {
            entrances.push(format!("{ingress} routes to it"));
        }
    }
    if !entrances.is_empty() {
        return entrances;
    }
    // A kind that is not served would be forbidden to most users, rather than absent.
    for resource in scene.view.known_kinds().into_iter().flat_map(|known| &known.resources) {
        let kind = &resource.kind;
        if kind.group() == "gateway.networking.k8s.io" && ["HTTPRoute", "GRPCRoute"].contains(&&*kind.name) {
            let routes = scene.list(kind.clone()).into_iter().flatten();
            entrances.extend(
                routes
                    .filter(|route| is_routed_to(route, service))
                    .map(|route| format!("{route} routes to it")),
            );
        }
    }
    entrances
}

/// Without its Secret an Ingress gets the controller's default certificate. Some clusters count on that, so in a
/// scan it is a warning.
fn missing_certificate<'a>(scene: &Scene<'a>, ingress: &Object) -> Option<Flaw<'a>> {
    let mut names = ingress.items("spec.tls").iter().filter_map(|entry| entry.opt("secretName"));
    let is_absent = |name: &&str| {
        !name.is_empty()
            && !name.contains('/')
            && scene.list(SECRET).is_some_and(|all| all.iter().all(|secret| secret.name() != *name))
    };
    let name = scene.view.if_recorded(|| names.find(is_absent))?;
    let is_being_issued =
        ingress.map("metadata.annotations").keys().any(|key| key.starts_with("cert-manager.io/"))
            && ingress.created().is_some_and(|created| scene.view.since(created) < TIME_TO_ISSUE);
    let severity = if is_being_issued || scene.view.is_scan() { Severity::Warning } else { Severity::Fault };
    let summary = format!("{ingress} needs Secret {name} for TLS, which does not exist");
    let finding = Finding::new(severity, "route", ingress.reference(), summary);
    Some(Flaw::new(finding.advice("Have the certificate issued, or correct the name."), None))
}

/// Ingresses that name a Service or a port that is not there.
pub fn dangling<'a>(scene: &Scene<'a>) -> Vec<Flaw<'a>> {
    // A file of objects that has no Ingress has none to be wrong.
    let ingresses = if scene.view.is_manifests() {
        scene.view.optionally(|| scene.list(INGRESS))
    } else {
        scene.list(INGRESS)
    };
    let Some(services) = scene.list(SERVICE) else { return Vec::new() };
    let mut flaws = Vec::new();
    for ingress in ingresses.into_iter().flatten() {
        flaws.extend(missing_certificate(scene, ingress));
        for backend in backends(ingress) {
            let name = backend.text("name");
            let fault = |summary: String| Finding::fault("route", ingress.reference(), summary);
            let Some(service) = services.iter().find(|service| service.name() == name) else {
                let finding = fault(format!("{ingress} routes to Service {name}, which does not exist"));
                flaws.push(Flaw::new(
                    finding.advice("Create the Service, or correct the Ingress's backend."),
                    None,
                ));
                continue;
            };
            let (field, wanted) = match backend.opt("port.name") {
                Some(name) => ("name", name.to_owned()),
                None => ("port", backend.at("port.number").to_string()),
            };
            let ports = service.items("spec.ports");
            let is_wanted = |entry: &Value| {
                entry[field] == wanted || entry.int(field).is_some_and(|port| Ok(port) == wanted.parse())
            };
            if !service.has("spec.externalName") && !ports.iter().any(is_wanted) {
                let finding =
                    fault(format!("{ingress} routes to port {wanted}, which {service} does not have"))
                        .evidence([format!(
                            "{service} has {}",
                            join(ports.iter().map(|entry| &entry["port"]), ", ")
                        )])
                        .advice("Give the Service that port, or correct the Ingress's backend.");
                flaws.push(Flaw::new(finding, None));
            }
        }
    }
    flaws
}
