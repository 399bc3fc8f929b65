//! A worker that is known from log files and a compose file. Every fix is an edit to that file.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Cause, Program, Setting, folder, skew_advice};
use crate::plan::{ObjectRef, Plan, Work};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::Json;
use crate::systems::kubernetes::env::Env;
use crate::words::{join, pattern, uncoloured};

struct Compose<'a> {
    services: &'a Value,
    names: Vec<String>,
}

/// `logs` are the files' texts, each with the service that it is of unless its lines say so.
pub fn check(
    view: &View,
    site: &Site,
    compose: &Value,
    logs: &[(String, &str)],
    worker: Option<&str>,
) -> Plan {
    let services = &compose["services"];
    let declared = || services.as_object().into_iter().flatten();
    let mut texts: BTreeMap<String, Vec<String>> =
        declared().map(|(name, _)| (name.clone(), Vec::new())).collect();
    for (name, text) in logs {
        let mut own = BTreeMap::<&str, String>::new();
        let text = uncoloured(text);
        // A log that was pasted through a chat has no-break spaces, and a progress bar ends its lines with CR.
        let text = text.replace('\u{a0}', " ");
        for line in text.split(['\r', '\n']).filter(|line| !line.is_empty()) {
            // `docker compose logs` starts each line with `worker-1  | `.
            let found = pattern!(r"^([\w.-]+?)(?:[-_][0-9]+)? +\| ?(.*)$")
                .captures(line)
                .map(|it| it.extract::<2>().1);
            let is_container = |[from, _]: &[&str; 2]| !pattern!("^([0-9-]+|[A-Z]+)$").is_match(from);
            let (from, line) =
                found.filter(is_container).map_or((name.as_str(), line), |[from, line]| (from, line));
            let is_it = |(name, service): &(&String, &Value)| {
                service["container_name"] == from
                    || from == *name
                    || ['-', '_'].iter().any(|mark| from.ends_with(&format!("{mark}{name}")))
            };
            let service =
                declared().filter(is_it).map(|(name, _)| name.as_str()).max_by_key(|name| name.len());
            own.entry(service.unwrap_or(from)).or_default().extend([line, "\n"]);
        }
        own.into_iter().for_each(|(name, text)| texts.entry(name.to_owned()).or_default().push(text));
    }
    let is_alone = texts.values().filter(|it| !it.is_empty()).count() == 1;
    let program = |(name, logs): (&String, &Vec<String>)| Program {
        id: ObjectRef::named("Service", name),
        env: environment(&services[name]),
        code: services[name]["command"].to_string(),
        logs: logs.clone(),
        is_named: worker.map_or(is_alone && !logs.is_empty(), |worker| worker == name),
        // A lone log is taken for the worker's, whatever its file is called.
        is_idle: is_alone,
        copies: 1,
        crash: None,
    };
    let programs: Vec<Program> = texts.iter().map(program).collect();
    super::check(view, site, &Compose { services, names: texts.into_keys().collect() }, &programs)
}

fn environment(service: &Value) -> Env {
    let listed = service.strings("environment").into_iter().map(|it| it.split_once('=').unwrap_or((it, "$")));
    let mapped = service["environment"].as_object().into_iter().flatten();
    let mapped = mapped
        .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    listed.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(mapped).collect()
}

impl Setting for Compose<'_> {
    fn is_gated(&self, worker: usize, (host, _): &(String, u16)) -> bool {
        self.services[&self.names[worker]]["depends_on"][host]["condition"] == "service_healthy"
    }

    fn repair(&self, programs: &[Program], worker: usize, cause: &Cause) -> Option<(String, Work)> {
        let name = &self.names[worker];
        let (title, advice) = match cause {
            Cause::Race(server) => {
                let host = server.map_or("SERVER", |(host, _)| host);
                let image = self.services[host].text("image");
                let probes = [
                    ("redis", "redis-cli, ping"),
                    ("valkey", "valkey-cli, ping"),
                    ("rabbitmq", "rabbitmq-diagnostics, -q, check_port_connectivity"),
                    ("postgres", "pg_isready"),
                ];
                let probe = probes
                    .iter()
                    .find(|(known, _)| image.contains(known))
                    .map_or("PROBE", |(_, probe)| probe);
                let health = match self.services[host].has("healthcheck") {
                    true => String::new(),
                    false => format!(
                        "Give {host} `healthcheck: {{test: [CMD, {probe}], interval: 2s, retries: 15}}`. "
                    ),
                };
                let gate = format!("Give {name} `depends_on: {{{host}: {{condition: service_healthy}}}}`.");
                (
                    format!("Have {name} wait for {host}"),
                    format!(
                        "{health}{gate} A sleep only makes the race rarer. Then start the stack from cold several times."
                    ),
                )
            }
            Cause::Drift { names, holders, .. } => {
                let wanted = if names.is_empty() {
                    "the variable that its code reads".to_owned()
                } else {
                    join(names, " or ")
                };
                let value = holders.first().map_or("the server's address".to_owned(), |(n, from)| {
                    format!("the value of {from} in {}", programs[*n].id.name)
                });
                (
                    format!("Give {name} the address"),
                    format!(
                        "Under `environment` of {name}, set {wanted} to {value}. Then use one name on both sides."
                    ),
                )
            }
            Cause::Skew(field) => return Some(skew_advice(field)),
            Cause::Other => return None,
            Cause::Output(path) => {
                let service = &self.services[name];
                let user = service
                    .opt("user")
                    .map(str::to_owned)
                    .or(service.int("user").map(|it| it.to_string()))
                    .unwrap_or("USER".into());
                let mounts = service.strings("volumes").into_iter().filter_map(|it| it.split_once(':'));
                let mount = mounts
                    .filter(|(_, inside)| path.starts_with(inside.split(':').next().unwrap_or_default()))
                    .max_by_key(|(_, it)| it.len());
                let advice = match mount {
                    Some((source, inside)) if inside.ends_with(":ro") => {
                        format!("Take `:ro` off the mount of {source}.")
                    }
                    Some((source, _)) if source.starts_with(['.', '/']) => {
                        format!("On the host, run `chown -R {user} {}`.", crate::words::quote(source))
                    }
                    _ => format!(
                        "In its Dockerfile, add `RUN mkdir -p {0} && chown {user} {0}` before USER. A named volume that exists keeps its old owner.",
                        folder(path)
                    ),
                };
                (format!("Let {name} write to {}", folder(path)), advice)
            }
        };
        Some((title, Work::Manual(advice)))
    }
}
