//! A Service's ports for UDP and SCTP. Nothing refuses a datagram, so only the specs can show that one is lost.

use serde_json::Value;

use super::sockets;
use crate::checks::Scene;
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::plan::Finding;
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::join;

/// Each port that leads to none which the Pods of the case declare, while they declare one that the Service leaves out.
pub fn lost<'a>(scene: &Scene<'a>, index: usize, service: &'a Object) -> Vec<Flaw<'a>> {
    let workload = &scene.cases[index].workload;
    let mut flaws = Vec::new();
    // A headless Service forwards nothing.
    if service.text("spec.clusterIP") == "None" {
        return flaws;
    }
    let entries = service.items("spec.ports");
    let declared: Vec<&Value> =
        container::all(workload.spec()).flat_map(|each| each.items("ports")).collect();
    for (at, entry) in entries.iter().enumerate() {
        // Many containers leave out the protocol, which a number does not need.
        if sockets::is_tcp(entry) || declared.iter().any(|port| leads_to(entry, port)) {
            continue;
        }
        let mut unused = Vec::new();
        for port in declared.iter().filter(|port| port["protocol"] == entry["protocol"]) {
            if !entries.iter().any(|other| other["protocol"] == entry["protocol"] && leads_to(other, port)) {
                unused.extend(port.int("containerPort"));
            }
        }
        if unused.is_empty() {
            continue;
        }
        let target = entry.get("targetPort").unwrap_or(&entry["port"]);
        let written = target.as_str().map_or_else(|| target.to_string(), str::to_owned);
        let protocol = entry.text("protocol");
        let summary = format!(
            "Port {} of {service} goes to {protocol} port {written}, which {} does not declare",
            entry["port"], workload.id
        );
        let finding = Finding::fault("target-port", service.reference(), summary)
            .evidence([format!("its containers declare {} for {protocol}", join(&unused, ", "))]);
        // The program may listen on a port that it does not declare.
        let fix = |number: &i64| Fix {
            value: number.to_string(),
            label: format!("forward to port {number}, not {written}"),
            swaps: vec![Swap::set(service, format!("/spec/ports/{at}/targetPort"), *number)],
            basis: Basis::Guess,
        };
        flaws.push(Flaw::new(finding, Some(index)).fixes(&written, unused.iter().map(fix)));
    }
    flaws
}

fn leads_to(entry: &Value, port: &Value) -> bool {
    let target = entry.get("targetPort").unwrap_or(&entry["port"]);
    *target == port["containerPort"] || *target == port["name"]
}
