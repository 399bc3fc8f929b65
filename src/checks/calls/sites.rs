//! A container's calls, each with the places where its host is written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::mentions::{self, Mention};
use crate::checks::Scene;
use crate::systems::kubernetes::env::{self, Env};
use crate::systems::kubernetes::kinds::{SECRET, SERVICE};
use crate::systems::kubernetes::{Json, Object, container, references, service};
use crate::systems::shell;

/// One text that a container is configured with.
#[derive(Clone)]
pub struct Setting<'a> {
    pub object: &'a Object,
    pub pointer: String,
    /// Decoded, if it is in a Secret.
    pub text: String,
    pub role: Role,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Role {
    Variable(String),
    Argument,
    Script,
    File,
}

impl<'a> Setting<'a> {
    pub fn entry(object: &'a Object, key: &str, text: String, role: Role) -> Self {
        Self { object, pointer: format!("/data/{key}"), text, role }
    }

    /// "variable REDIS_HOST", "key redis-host of ConfigMap hosts"
    pub fn place(&self) -> String {
        match (self.pointer.strip_prefix("/data/"), &self.role) {
            (Some(key), _) => format!("key {key} of {}", self.object),
            (_, Role::Variable(name)) => format!("variable {name}"),
            _ => "its command".to_owned(),
        }
    }
}

/// A range of a setting's text.
pub type Spot<'a> = (Setting<'a>, Range<usize>);

pub struct Site<'a> {
    pub host: String,
    pub port: Option<i64>,
    pub host_spots: Vec<Spot<'a>>,
    pub port_spots: Vec<Spot<'a>>,
    /// Its command or a script has it, and not only a variable that may be unused.
    pub in_command: bool,
}

impl Site<'_> {
    /// Takes in the places where another container has the same host and port. A Secret or a file may be for others too.
    pub fn absorb(&mut self, other: Self) {
        for (own, theirs) in
            [(&mut self.host_spots, other.host_spots), (&mut self.port_spots, other.port_spots)]
        {
            let is_a_variable = |(setting, _): &Spot| {
                matches!(setting.role, Role::Variable(_)) && setting.object.kind != SECRET
            };
            if !own.is_empty() {
                own.extend(theirs.into_iter().filter(is_a_variable));
            }
        }
    }
}

/// `at` is the container's pointer from the Pod spec of `holder`.
pub fn settings<'a>(scene: &Scene<'a>, holder: &'a Object, at: &str) -> Vec<Setting<'a>> {
    let (spec, base) = (references::spec(holder), format!("{}{at}", references::spec_pointer(holder)));
    let each = spec.pointer(at).unwrap_or(&Value::Null);
    let own =
        |pointer: String, text: &str, role| Setting { object: holder, pointer, text: text.to_owned(), role };
    let mut all = Vec::new();
    for (name, variable) in env::configured(scene.view, scene.namespace, each).variables {
        let literal = each.items("env").iter().rposition(|it| it["name"] == *name);
        match (variable.source.filter(|_| !variable.derived), literal) {
            (Some((source, key)), _) => {
                all.push(Setting::entry(source, key, variable.value, Role::Variable(name)))
            }
            (None, Some(n)) => {
                all.push(own(
                    format!("{base}/env/{n}/value"),
                    each["env"][n].text("value"),
                    Role::Variable(name),
                ));
            }
            (None, None) => {}
        }
    }
    for list in ["command", "args"] {
        let words = each.strings(list).into_iter().enumerate();
        all.extend(words.map(|(n, word)| own(format!("{base}/{list}/{n}"), word, Role::Argument)));
    }
    let files = container::files(scene.view, scene.namespace, spec, each);
    let scripts = container::scripts(&files, each);
    for file in files
        .iter()
        .filter(|file| !crate::words::pattern!(r"(?i)\.(sql|md|txt|rst|html?)$|^readme").is_match(file.key))
    {
        // A program's own configuration is named in its command too.
        let is_script = scripts.iter().any(|it| it.path == file.path)
            && !crate::words::pattern!(r"\.(ya?ml|json|toml|ini|conf|properties|xml)$").is_match(file.key);
        all.push(Setting::entry(
            file.source,
            file.key,
            file.text.to_owned(),
            if is_script { Role::Script } else { Role::File },
        ));
    }
    all
}

/// The command and its scripts, with their variables filled in.
pub fn commands(settings: &[Setting], env: &Env) -> Vec<String> {
    let texts = |role: Role| settings.iter().filter(move |it| it.role == role).map(|it| it.text.clone());
    let all = texts(Role::Script).chain([crate::words::join(texts(Role::Argument), " ")]);
    all.map(|text| shell::expand(&env::expand(&text, env), env)).collect()
}

/// Several forms may find one host.
fn unique(mut mentions: Vec<Mention>) -> Vec<Mention> {
    mentions.dedup_by(|one, other| (&one.host, one.port) == (&other.host, other.port));
    mentions
}

/// Whether a Service of this name leads to other Pods than the holder's. A server's own file has the port that it listens on.
fn is_anothers_service(scene: &Scene, holder: &Object, name: &str) -> bool {
    let services = scene.view.if_recorded(|| scene.list(SERVICE)).unwrap_or_default();
    let own = holder.map("spec.template.metadata.labels");
    services.iter().any(|each| each.name() == name && !service::selects(each, &own))
}

pub fn sites<'a>(scene: &Scene<'a>, holder: &'a Object, at: &str) -> Vec<Site<'a>> {
    let settings = settings(scene, holder, at);
    let each = references::spec(holder).pointer(at).unwrap_or(&Value::Null);
    let env = env::values(scene.view, scene.namespace, each);
    let run: Vec<Mention> =
        commands(&settings, &env).iter().flat_map(|text| mentions::in_command(text)).collect();
    let is_used = |name: &str| {
        let forms = [format!("${name}"), format!("${{{name}"), format!("$({name})")];
        settings.iter().any(|it| it.role != Role::File && forms.iter().any(|form| it.text.contains(form)))
    };
    let mut written: Vec<(&Setting, Mention)> = Vec::new();
    for setting in &settings {
        let text = &setting.text;
        let whole = |it: &Mention| Mention { host_at: Some(0..text.len()), port_at: None, ..it.clone() };
        let found = match &setting.role {
            Role::Variable(name) => {
                let passed = run.iter().filter(|it| it.host == *text && is_used(name)).map(whole);
                mentions::in_variable(name, text, &env).into_iter().chain(passed).collect()
            }
            Role::Argument | Role::Script => mentions::in_command(text),
            Role::File => {
                let mut found = mentions::possible_in_file(text);
                found.retain(|mention| is_anothers_service(scene, holder, &mention.host));
                let certain = mentions::in_file(text);
                found.retain(|mention| certain.iter().all(|other| other.host_at != mention.host_at));
                [certain, found].concat()
            }
        };
        written.extend(found.into_iter().map(|mention| (setting, mention)));
    }
    // A command in exec form has its host as an argument of its own.
    for setting in settings.iter().skip_while(|it| it.role != Role::Argument).skip(1) {
        let is_it = |it: &&Mention| setting.role == Role::Argument && it.host == setting.text;
        let whole = |it: &Mention| Mention { host_at: Some(0..it.host.len()), port_at: None, ..it.clone() };
        written.extend(run.iter().find(is_it).map(|it| (setting, whole(it))));
    }

    let expanded: Vec<Mention> =
        env.iter().flat_map(|(name, value)| mentions::in_variable(name, value, &env)).collect();
    let mut ports = BTreeMap::<&str, Vec<i64>>::new();
    let in_files: Vec<Mention> = written
        .iter()
        .filter(|(setting, _)| setting.role == Role::File)
        .map(|(_, mention)| mention.clone())
        .collect();
    for mention in run.iter().chain(&expanded).chain(&in_files) {
        let known = ports.entry(&mention.host).or_default();
        known.extend(mention.port.filter(|port| !known.contains(port)));
    }
    // In `http://api.$(DOMAIN):8080` the host is whole only once it is expanded, and the port stands as it is.
    for setting in settings.iter().filter(|setting| setting.text.contains("$(")) {
        let Role::Variable(name) = &setting.role else { continue };
        let Some(value) = env.get(name) else { continue };
        let [mention] = &unique(mentions::in_variable(name, value, &env))[..] else { continue };
        let Some(port) = mention.port_at.clone().map(|at| &value[at]) else { continue };
        let after_colon = |(at, _): &(usize, &str)| {
            setting.text[..*at].ends_with(':')
                && !setting.text[at + port.len()..].starts_with(|next: char| next.is_ascii_digit())
        };
        let literal = setting.text.match_indices(port).find(after_colon).map(|(at, _)| (setting, at));
        let from_variable = settings.iter().find(|other| {
            matches!(&other.role, Role::Variable(own) if other.text == port && setting.text.contains(&format!(":$({own})")))
        });
        if let Some((holder, at)) = literal.or(from_variable.map(|other| (other, 0))) {
            written.push((
                holder,
                Mention { host_at: None, port_at: Some(at..at + port.len()), ..mention.clone() },
            ));
        }
    }
    let site = |host: &str, port: Option<i64>| {
        let own = || written.iter().filter(|(_, it)| it.host == host);
        let spot = |setting: &Setting<'a>, at: &Option<Range<usize>>| Some((setting.clone(), at.clone()?));
        // DB_PORT goes with DB_HOST.
        let is_its_port = |it: &&Setting| {
            let Role::Variable(name) = &it.role else { return false };
            let is_pair = |stem: &str| {
                own().any(|(other, _)| matches!(&other.role, Role::Variable(name) if name.strip_prefix(stem).is_some_and(|rest| rest.starts_with("HOST"))))
            };
            port.is_some() && it.text.parse().ok() == port && name.strip_suffix("PORT").is_some_and(is_pair)
        };
        Site {
            host: host.to_owned(),
            port,
            host_spots: own().filter_map(|(setting, it)| spot(setting, &it.host_at)).collect(),
            port_spots: own()
                .filter(|(_, it)| it.port == port)
                .filter_map(|(setting, it)| spot(setting, &it.port_at))
                .chain(settings.iter().filter(is_its_port).map(|it| (it.clone(), 0..it.text.len())))
                .collect(),
            in_command: run.iter().any(|it| it.host == host),
        }
    };
    let each_port = |ports: &Vec<i64>| {
        if ports.is_empty() { vec![None] } else { ports.iter().copied().map(Some).collect() }
    };
    ports.iter().flat_map(|(host, ports)| each_port(ports).into_iter().map(|port| site(host, port))).collect()
}
