//! What a port is for, as far as its name or its number says.

use serde_json::Value;

use crate::systems::kubernetes::{Json, container};
use crate::words::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The program's own work, or nothing is said.
    Main,
    /// It may be the program's own work, and it is no stand-in for another port: gRPC, a proxy, peers.
    Special,
    Metrics,
    Health,
    /// Administration, debugging and profiling.
    Admin,
}

impl Purpose {
    /// From the name of a port, a flag or a variable.
    pub fn of_name(name: &str) -> Self {
        if pattern!(r"(?i)metric|\bprom\b|^prometheus$|exporter|telemetry|stats|monitoring|jmx")
            .is_match(name)
        {
            Self::Metrics
        } else if pattern!("(?i)admin|mgmt|management|jolokia|debug|pprof|profiling|profiler").is_match(name)
        {
            Self::Admin
        } else if pattern!("(?i)health|probe|readiness|liveness").is_match(name) {
            Self::Health
        } else if pattern!("(?i)grpc|proxy|gossip|peer|upstream").is_match(name) {
            Self::Special
        } else {
            Self::Main
        }
    }

    /// The usual numbers of exporters, debuggers and the meshes' sidecars.
    pub fn of_number(port: i64) -> Self {
        match port {
            9090 | 9100..=9199 | 15090 | 15692 => Self::Metrics,
            4191 | 5005 | 6060 | 8778 | 9901 | 15000..=15089 | 15672 => Self::Admin,
            _ => Self::Main,
        }
    }

    /// From the name under which a Pod spec declares the port, or else from the flag or variable that sets it.
    pub fn in_spec(spec: &Value, port: i64) -> Self {
        if let Some(name) = name_in(spec, port) {
            return Self::of_name(name);
        }
        let mut settings = Vec::new();
        for each in container::all(spec) {
            settings.push(container::argv(each).join(" "));
            settings.extend(
                each.items("env")
                    .iter()
                    .map(|entry| format!("{}={}", entry.text("name"), entry.text("value"))),
            );
        }
        let text = settings.join("\n");
        let found = pattern!(r"([\w.-]+)[= ](?:[0-9.]*:|\[::\]:)?([0-9]{2,5})\b").captures_iter(&text);
        let own = found.filter(|setting| setting[2].parse() == Ok(port));
        // One setting may only say `-p`, and another what it is for.
        own.map(|setting| Self::of_name(&setting[1]))
            .find(|purpose| *purpose != Self::Main)
            .unwrap_or(Self::Main)
    }

    /// For an entry of a Service's `ports`.
    pub fn of_entry(entry: &Value) -> Self {
        let names = [entry.text("name"), entry.text("targetPort")];
        names.into_iter().map(Self::of_name).find(|purpose| *purpose != Self::Main).unwrap_or(Self::Main)
    }

    /// Whether such a port can be open while the program's own server is dead.
    pub fn is_aside(self) -> bool {
        matches!(self, Self::Metrics | Self::Health | Self::Admin)
    }
}

/// The name under which a Pod spec declares the port.
pub fn name_in(spec: &Value, port: i64) -> Option<&str> {
    let mut declared = container::all(spec).flat_map(|each| each.items("ports"));
    declared.find(|entry| entry.int("containerPort") == Some(port))?.opt("name")
}
