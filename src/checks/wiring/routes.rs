//! What sends traffic from outside the cluster to a Service.

use jiff::SignedDuration;
use serde_json::Value;

use super::{selectorless, sockets};
use crate::checks::Scene;
use crate::checks::mend::Flaw;
use crate::plan::{Finding, Kind, Severity};
use crate::systems::kubernetes::kinds::{INGRESS, SECRET, SERVICE};
use crate::systems::kubernetes::{Json, Object};
use crate::words::{excerpt, join, pattern, sample};

const TIME_TO_ISSUE: SignedDuration = SignedDuration::from_mins(10);

const INGRESS_CLASS: Kind = Kind::new("networking.k8s.io/v1", "IngressClass", "ingressclasses");

/// The `service` of each of an Ingress's backends.
pub fn backends(ingress: &Object) -> Vec<&Value> {
    let paths = ingress.items("spec.rules").iter().flat_map(|rule| rule.items("http.paths"));
    let all = paths.map(|path| path.at("backend")).chain([ingress.at("spec.defaultBackend")]);
    // This port name has the AWS Load Balancer Controller take an action from an annotation, and no Service.
    all.map(|backend| backend.at("service"))
        .filter(|service| service.has("name") && service.text("port.name") != "use-annotation")
        .collect()
}

/// The Services of its own namespace that a Gateway API route gives any of its traffic.
fn backend_refs(route: &Object) -> impl Iterator<Item = &Value> {
    route.items("spec.rules").iter().flat_map(|rule| rule.items("backendRefs")).filter(|backend| {
        backend.opt("kind").is_none_or(|kind| kind == "Service")
            && backend.opt("namespace").is_none_or(|home| Some(home) == route.namespace())
            && backend.int("weight") != Some(0)
    })
}

fn is_routed_to(route: &Object, service: &Object) -> bool {
    backend_refs(route).any(|backend| backend["name"] == service.name())
}

/// Whether traffic from outside is sent to this very port of the Service.
pub fn is_published(scene: &Scene, service: &Object, port: i64) -> bool {
    if ["LoadBalancer", "NodePort"].contains(&service.text("spec.type")) {
        return true;
    }
    let entry = service.items("spec.ports").iter().find(|entry| entry["port"] == port);
    let name = entry.and_then(|entry| entry.opt("name"));
    let ingresses = scene.view.if_recorded(|| scene.list(INGRESS)).unwrap_or_default();
    let mut backends =
        ingresses.iter().flat_map(backends).chain(gateway_routes(scene).into_iter().flat_map(backend_refs));
    backends.any(|backend| {
        let is_its_number = backend["port"] == port || backend.int("port.number") == Some(port);
        backend["name"] == service.name()
            && (is_its_number || (name.is_some() && backend.opt("port.name") == name))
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
    let routes = gateway_routes(scene).into_iter().filter(|route| is_routed_to(route, service));
    routes.map(|route| format!("{route} routes to it")).collect()
}

fn gateway_routes<'a>(scene: &Scene<'a>) -> Vec<&'a Object> {
    let mut routes = Vec::new();
    // A kind that is not served would be forbidden to most users, rather than absent.
    for resource in scene.view.known_kinds().into_iter().flat_map(|known| &known.resources) {
        let kind = &resource.kind;
        if kind.group() == "gateway.networking.k8s.io" && ["HTTPRoute", "GRPCRoute"].contains(&&*kind.name) {
            routes.extend(scene.list(kind.clone()).into_iter().flatten());
        }
    }
    routes
}

/// Without its Secret an Ingress gets the controller's default certificate. Some clusters count on that, so in a
/// scan it is a warning.
fn missing_certificate<'a>(scene: &Scene<'a>, ingress: &Object) -> Option<Flaw<'a>> {
    let mut names = ingress.items("spec.tls").iter().filter_map(|entry| entry.opt("secretName"));
    let defect_of = |name: &str| {
        if name.is_empty() || name.contains('/') {
            return None;
        }
        let secrets = scene.list(SECRET)?;
        let Some(secret) = secrets.iter().find(|secret| secret.name() == name) else {
            return Some(format!("Secret {name} for TLS, which does not exist"));
        };
        let data = secret.map("data");
        let key = ["tls.crt", "tls.key"]
            .into_iter()
            .find(|key| data.get(key).is_none_or(|value| value.is_empty()))?;
        // Some controllers take a Secret with only an authority, for the certificates of clients.
        (secret.has("data") && !data.keys().eq([&"ca.crt"]))
            .then(|| format!("{secret} for TLS, which has no {key}"))
    };
    let defect = scene.view.if_recorded(|| names.find_map(defect_of))?;
    let is_being_issued =
        ingress.map("metadata.annotations").keys().any(|key| key.starts_with("cert-manager.io/"))
            && ingress.created().is_some_and(|created| scene.view.since(created) < TIME_TO_ISSUE);
    let severity = if is_being_issued || scene.view.is_scan() { Severity::Warning } else { Severity::Fault };
    let summary = format!("{ingress} needs {defect}");
    let finding = Finding::new(severity, "route", ingress.reference(), summary);
    Some(Flaw::new(finding.advice("Have the certificate issued, or correct the name."), None))
}

/// Without the Secret that it checks clients against, a controller turns every request away.
fn missing_login<'a>(scene: &Scene<'a>, ingress: &Object) -> Option<Flaw<'a>> {
    let names_a_secret = pattern!(r"ingress\.kubernetes\.io/(auth|auth-tls|proxy-ssl)-secret$");
    for (key, value) in ingress.map("metadata.annotations") {
        let (home, name) = value.split_once('/').unwrap_or((scene.namespace, value));
        if !names_a_secret.is_match(key) || home != scene.namespace {
            continue;
        }
        if scene.view.if_recorded(|| scene.list(SECRET))?.iter().all(|secret| secret.name() != name) {
            let summary = format!("{ingress} needs Secret {name}, which does not exist");
            let finding = Finding::fault("route", ingress.reference(), summary)
                .evidence([format!("its annotation {key} names it")])
                .advice("Create the Secret, or correct the name.");
            return Some(Flaw::new(finding, None));
        }
    }
    None
}

/// The controller asks that server about each request, and fails the request if it gets no answer.
fn login_server_leads_nowhere<'a>(
    scene: &Scene<'a>,
    services: &[Object],
    ingress: &Object,
) -> Option<Flaw<'a>> {
    let mut annotations = ingress.map("metadata.annotations").into_iter();
    let (_, address) = annotations.find(|(key, _)| key.ends_with("ingress.kubernetes.io/auth-url"))?;
    let url = url::Url::parse(address).ok()?;
    let labels: Vec<&str> = url.host_str()?.split('.').collect();
    match labels[..] {
        [name, home, "svc", ..] if home == scene.namespace => {
            leads_nowhere(scene, services, ingress, name, &url.port_or_known_default()?.into())
        }
        _ => None,
    }
}

/// Some controllers serve a class that is no object, and then they give the Ingress an address.
fn missing_class<'a>(scene: &Scene<'a>, ingress: &Object) -> Option<Flaw<'a>> {
    let name = ingress.opt("spec.ingressClassName")?;
    if scene.view.is_scan() || !ingress.items("status.loadBalancer.ingress").is_empty() {
        return None;
    }
    let classes = scene.view.if_recorded(|| scene.view.list_all(INGRESS_CLASS))?;
    if classes.is_empty() || classes.iter().any(|class| class.name() == name) {
        return None;
    }
    let summary = format!("{ingress} is for IngressClass {name}, which does not exist");
    let finding = Finding::fault("route", ingress.reference(), summary)
        .evidence([format!(
            "it has no address, and the cluster has {}",
            sample(classes.iter().map(Object::name))
        )])
        .advice("Correct its ingressClassName, or install that controller.");
    Some(Flaw::new(finding, None))
}

/// Ingresses and Gateway API routes that name a Service or a port that is not there.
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
        flaws.extend(missing_class(scene, ingress));
        flaws.extend(missing_login(scene, ingress));
        flaws.extend(login_server_leads_nowhere(scene, services, ingress));
        for backend in backends(ingress) {
            let port = backend["port"].get("name").unwrap_or(backend.at("port.number"));
            flaws.extend(leads_nowhere(scene, services, ingress, backend.text("name"), port));
        }
    }
    for route in scene.view.if_recorded(|| gateway_routes(scene)) {
        let mut own: Vec<Flaw> = backend_refs(route)
            .filter_map(|backend| {
                leads_nowhere(scene, services, route, backend.text("name"), &backend["port"])
            })
            .collect();
        if own.is_empty() {
            own.extend(refused_by_its_gateway(route));
        }
        flaws.extend(own);
    }
    flaws
}

/// `port` is a name or a number.
fn leads_nowhere<'a>(
    scene: &Scene<'a>,
    services: &[Object],
    route: &Object,
    name: &str,
    port: &Value,
) -> Option<Flaw<'a>> {
    let fault = |summary: String| Finding::fault("route", route.reference(), summary);
    let correct = format!("correct the {}'s backend", route.kind.name);
    let Some(service) = services.iter().find(|service| service.name() == name) else {
        let finding = fault(format!("{route} routes to Service {name}, which does not exist"));
        return Some(Flaw::new(finding.advice(format!("Create the Service, or {correct}.")), None));
    };
    let is_meant =
        |entry: &&Value| sockets::is_tcp(entry) && (entry["name"] == *port || entry["port"] == *port);
    let entry = service.items("spec.ports").iter().find(is_meant);
    let (service, port) = match service.opt("spec.externalName") {
        // The controller connects to the name, on the port that the alias gives or else on the route's.
        Some(host) => {
            let given = entry.and_then(|entry| {
                [&entry["targetPort"], &entry["port"]].into_iter().find(|number| number.is_number())
            });
            (behind_an_alias(scene, host)?, given.or(port.is_number().then_some(port))?)
        }
        None if entry.is_some() => return None,
        None => (service, port),
    };
    let ports = service.items("spec.ports");
    if ports.iter().any(|entry| sockets::is_tcp(entry) && entry["port"] == *port) {
        return None;
    }
    let wanted = port.as_str().map_or_else(|| port.to_string(), str::to_owned);
    let with_protocol = |entry: &Value| {
        if sockets::is_tcp(entry) {
            entry["port"].to_string()
        } else {
            format!("{} for {} only", entry["port"], entry.text("protocol"))
        }
    };
    let finding = fault(format!("{route} routes to port {wanted}, which {service} does not have"))
        .evidence([format!("{service} has {}", join(ports.iter().map(with_protocol), ", "))])
        .advice(format!("Give the Service that port, or {correct}."));
    Some(Flaw::new(finding, None))
}

/// The Service that an ExternalName stands for, if only the ports that it lists lead anywhere.
pub(super) fn behind_an_alias<'a>(scene: &Scene<'a>, host: &str) -> Option<&'a Object> {
    let target = selectorless::aliased(scene, host)??;
    (!target.has("spec.externalName") && target.text("spec.clusterIP") != "None").then_some(target)
}

/// A gateway says in the route's status what else it could not follow, such as a backend in another namespace.
fn refused_by_its_gateway<'a>(route: &Object) -> Option<Flaw<'a>> {
    let mut conditions = route.items("status.parents").iter().flat_map(|parent| parent.items("conditions"));
    let refusal = conditions.find(|condition| {
        ["Accepted", "ResolvedRefs"].contains(&condition.text("type"))
            && condition["status"] == "False"
            && condition
                .int("observedGeneration")
                .is_none_or(|seen| Some(seen) >= route.int("metadata.generation"))
    })?;
    let finding = Finding::fault("route", route.reference(), format!("{route} is not served by its gateway"))
        .evidence([excerpt(&format!("{}: {}", refusal.text("reason"), refusal.text("message")))])
        .advice("Correct its parent or its backends.");
    Some(Flaw::new(finding, None))
}
