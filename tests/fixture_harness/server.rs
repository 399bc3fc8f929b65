//! Answers a diagnosis's requests from a fixture. A kind that the fixture does not list is empty.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::plan::{Address, Kind, Subject};
use crate::systems::kubernetes::discovery::{Discovery, Resource};
use crate::systems::kubernetes::exec::Environment;
use crate::systems::kubernetes::kinds::{self, *};
use crate::systems::kubernetes::{Json, Object, Objects, container, env};
use crate::systems::{Answer, List, Request, Snapshot, Trial};

/// The kinds that every cluster serves, and whose `apiVersion` a fixture may leave out.
#[rustfmt::skip]
const BUILT_IN: [Kind; 31] = [
    CLAIM, CONFIG_MAP, EVENT, LIMIT_RANGE, NAMESPACE, NODE, POD, QUOTA, REPLICATION_CONTROLLER, SECRET, SERVICE,
    SERVICE_ACCOUNT, VOLUME, API_SERVICE, DAEMON_SET, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, AUTOSCALER, CRON_JOB, JOB,
    NETWORK_POLICY, DISRUPTION_BUDGET, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, STORAGE_CLASS,
    MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, LEASE,
];

pub fn kind_of(object: &Value) -> Kind {
    let name = object.text("kind");
    match object.opt("apiVersion") {
        Some(version) => kinds::guess(version, name),
        None => BUILT_IN
            .into_iter()
            .find(|kind| kind.name == name)
            .unwrap_or_else(|| panic!("{object} needs an apiVersion")),
    }
}

pub struct Server<'a> {
    fixture: &'a Fixture,
    objects: Vec<Object>,
}

impl<'a> Server<'a> {
    pub fn new(fixture: &'a Fixture) -> Self {
        let mut objects: Vec<Object> =
            fixture.objects.iter().map(|json| Object::new(kind_of(json), stored(json.clone()))).collect();
        for home in fixture
            .objects
            .iter()
            .filter_map(|json| json.opt("metadata.namespace"))
            .chain([fixture.namespace()])
        {
            if !objects.iter().any(|object| object.kind == NAMESPACE && object.name() == home) {
                let metadata =
                    json!({"name": home, "uid": home, "labels": {"kubernetes.io/metadata.name": home}});
                objects.push(Object::new(
                    NAMESPACE,
                    json!({"metadata": metadata, "status": {"phase": "Active"}}),
                ));
            }
        }
        objects.sort_by(|one, other| (one.namespace(), one.name()).cmp(&(other.namespace(), other.name())));
        Self { fixture, objects }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().filter(|object| object.kind == NAMESPACE).map(Object::name)
    }

    pub fn answer(&self, request: &Request, so_far: &Snapshot) -> Answer {
        let description = request.describe();
        if self.fixture.denied.iter().any(|words| description.contains(words)) {
            return Answer::Denied("forbidden".into());
        }
        if !self.fixture.answers.is_empty() {
            let text = format!("{description} {}", json!(request));
            let fits = |when: &[String]| when.iter().all(|words| text.contains(words));
            if let Some(canned) = self.fixture.answers.iter().find(|canned| fits(&canned.when)) {
                return Answer::deserialize(&canned.answer)
                    .unwrap_or_else(|error| panic!("{}: {error} in {}", self.fixture.name(), canned.answer));
            }
        }
        let one = |kind: &Kind, json: Value| Answer::Objects(Objects::new(kind.clone(), vec![json]));
        match request {
            Request::List(list) => self.list(list),
            Request::Get(at) => {
                self.get(at).map_or(Answer::Absent, |object| one(&at.kind, object.json.clone()))
            }
            Request::Log { pod, container, previous, timed } => {
                let own = format!("{}/{container}", pod.name);
                let keys = [format!("{own}/previous"), own, pod.name.clone()];
                let log = keys.iter().skip(usize::from(!previous)).find_map(|key| self.fixture.logs.get(key));
                let log = log.cloned().unwrap_or_default();
                Answer::log(&if *timed { self.with_times(&log) } else { log })
            }
            Request::Review { subject, .. } => Answer::Allowed(*subject == Subject::Operator),
            Request::Discovery => Answer::Discovery(self.discovery()),
            Request::Trial(at, Trial::Create(manifest) | Trial::Apply(manifest)) => {
                one(&at.kind, manifest.parse().unwrap())
            }
            Request::Trial(at, _) => {
                self.get(at).map_or(Answer::Absent, |object| one(&at.kind, object.json.clone()))
            }
            Request::Ports { pod, .. } => Answer::Ports(self.ports(pod)),
            Request::Environment { pod, container, names } => self.environment(pod, container, names, so_far),
            Request::Watch(_) => Answer::Watched(Default::default()),
            Request::Leaks(_) => Answer::Leaks(Default::default()),
            Request::Knock(_) => Answer::Allowed(true),
            Request::HelmHistory { .. } => Answer::Absent,
            _ => Answer::Failed("the fixture has no answer".into()),
        }
    }

    /// A line that starts with no time of its own was written just now.
    fn with_times(&self, log: &str) -> String {
        let mut timed = String::new();
        for line in log.lines() {
            let first_word = line.split(' ').next().unwrap_or_default();
            if first_word.parse::<jiff::Timestamp>().is_err() {
                timed += &format!("{} ", self.fixture.now());
            }
            timed += &format!("{line}\n");
        }
        timed
    }

    fn get(&self, address: &Address) -> Option<&Object> {
        self.objects.iter().find(|object| object.reference() == address.reference())
    }

    fn list(&self, list: &List) -> Answer {
        let mut items = Vec::new();
        for object in &self.objects {
            if (object.kind.group(), &object.kind.name) == (list.kind.group(), &list.kind.name)
                && list.namespace.as_deref().is_none_or(|home| object.namespace() == Some(home))
                && list.selects(object).expect("the selector is understood")
            {
                items.push(if list.metadata_only {
                    json!({"metadata": object["metadata"]})
                } else {
                    object.json.clone()
                });
            }
        }
        Answer::Objects(Objects::new(list.kind.clone(), items))
    }

    fn discovery(&self) -> Discovery {
        let mut resources: Vec<Resource> = Vec::new();
        let listed = self.objects.iter().map(|object| (object.kind.clone(), object.namespace().is_some()));
        for (kind, namespaced) in
            BUILT_IN.map(|kind| (kind.clone(), kinds::is_namespaced(&kind))).into_iter().chain(listed)
        {
            if !resources.iter().any(|resource| resource.kind == kind) {
                let verbs = ["create", "delete", "get", "list", "patch", "watch"].map(str::to_owned).to_vec();
                let short_names = kinds::short_name(&kind).map(str::to_owned).into_iter().collect();
                resources.push(Resource { kind, namespaced, verbs, short_names });
            }
        }
        Discovery { resources, failed: Vec::new() }
    }

    /// Unless the fixture says otherwise, a Ready Pod listens on the ports that it declares, and any other on none.
    fn ports(&self, pod: &Address) -> Vec<i64> {
        if let Some(ports) = self.fixture.ports.get(&pod.name) {
            return ports.clone();
        }
        let ready = self.get(pod).filter(|pod| pod.condition_is_true("Ready"));
        let containers = ready.into_iter().flat_map(|pod| pod.items("spec.containers"));
        containers
            .flat_map(|container| container.items("ports"))
            .filter_map(|port| port.int("containerPort"))
            .collect()
    }

    /// Unless the fixture says otherwise, a container has the values that are configured now.
    fn environment(&self, pod: &Address, name: &str, names: &[String], so_far: &Snapshot) -> Answer {
        let Some(pod) = self.get(pod) else { return Answer::Absent };
        let own = container::all(pod.at("spec")).find(|container| container["name"] == name).unwrap();
        let mut sources = Snapshot::new(so_far.target.clone());
        for kind in [CONFIG_MAP, SECRET] {
            let list = List::of(kind, pod.namespace());
            sources.reads.insert(Request::List(list.clone()), self.list(&list));
        }
        let view = crate::systems::View::new(&sources);
        let variables = env::configured(&view, pod.namespace().unwrap(), own).variables.into_iter();
        let wanted = variables.filter(|(name, _)| names.is_empty() || names.contains(name));
        Answer::Environment(Environment {
            values: wanted.map(|(name, variable)| (name, variable.value)).collect(),
            first_lines_only: false,
        })
    }
}

/// The object as the API server keeps it, which has no `stringData`.
fn stored(mut object: Value) -> Value {
    if let Some(Value::Object(entries)) = object.as_object_mut().unwrap().remove("stringData") {
        for (key, value) in entries {
            object["data"][key] = json!(STANDARD.encode(value.as_str().unwrap()));
        }
    }
    object
}
