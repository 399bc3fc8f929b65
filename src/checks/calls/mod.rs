//! The hosts that a Pod spec is configured to call, from its variables, commands and scripts.

mod mentions;
mod sites;

use std::collections::BTreeSet;

use mentions::{in_command, in_variable};
use serde_json::Value;
pub use sites::{Role, Setting, Site, Spot, commands, settings, sites};

use super::Scene;
use crate::systems::kubernetes::container;
use crate::systems::kubernetes::env;
use crate::systems::kubernetes::env::Env;
use crate::systems::kubernetes::{Json, Object, service};
use crate::systems::shell;

#[derive(Default)]
pub struct Calls<'a> {
    pub services: Vec<Call<'a>>,
    /// Hosts outside the cluster.
    pub outside: BTreeSet<String>,
    /// Whether any of them needs DNS.
    pub by_name: bool,
}

pub struct Call<'a> {
    pub service: &'a Object,
    /// The entries of the Service's `ports` that may be meant.
    pub ports: Vec<&'a Value>,
}

pub fn of<'a>(scene: &Scene<'a>, spec: &Value) -> Calls<'a> {
    let mut mentions = Vec::new();
    for each in container::all(spec) {
        let env = env::values(scene.view, scene.namespace, each);
        mentions.extend(env.iter().flat_map(|(name, value)| in_variable(name, value, &env)));
        let files = container::files(scene.view, scene.namespace, spec, each);
        let scripts = container::scripts(&files, each);
        let command = container::argv(each).join(" ");
        for text in scripts
            .iter()
            .filter(|file| !file.key.ends_with(".sql"))
            .map(|file| file.text)
            .chain([command.as_str()])
        {
            mentions.extend(in_command(&shell::expand(&env::expand(text, &env), &env)));
        }
    }

    let mentions: BTreeSet<_> = mentions.into_iter().map(|it| (it.host, it.port)).collect();
    let mut calls = Calls::default();
    for (host, port) in &mentions {
        let is_address = host.parse::<std::net::IpAddr>().is_ok();
        let Some(service) = service::named(scene.view, scene.namespace, host) else {
            let local = ["127.", "0.0.0.0", "localhost"].iter().any(|start| host.starts_with(start))
                || host.contains(".svc");
            if host.contains('.') && !local {
                calls.by_name |= !is_address;
                calls.outside.insert(host.clone());
            }
            continue;
        };
        calls.by_name |= !is_address;
        if let Some(name) = service.opt("spec.externalName") {
            calls.outside.insert(name.to_owned());
            continue;
        }
        let all = service.items("spec.ports");
        let ports_of = |port: &Option<i64>| {
            all.iter().filter(|entry| port.is_some() && entry.int("port") == *port).collect::<Vec<_>>()
        };
        // A mention without a port adds nothing to one that has it.
        let has_port_elsewhere =
            mentions.iter().any(|(other, port)| other == host && !ports_of(port).is_empty());
        let ports = match ports_of(port) {
            exact if exact.is_empty() && !has_port_elsewhere => all.iter().collect(),
            exact => exact,
        };
        match calls.services.iter_mut().find(|call| call.service.uid() == service.uid()) {
            Some(call) => {
                call.ports =
                    all.iter().filter(|entry| call.ports.contains(entry) || ports.contains(entry)).collect()
            }
            None => calls.services.push(Call { service, ports }),
        }
    }
    calls
}

pub fn hosts_in_variable(name: &str, value: &str) -> Vec<String> {
    mentions::in_variable(name, value, &Env::new()).into_iter().map(|mention| mention.host).collect()
}
