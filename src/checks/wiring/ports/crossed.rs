//! A Service's port that is open at the other end, and leads to the wrong one of a Pod's ports.

use serde_json::Value;

use super::Ports;
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::checks::wiring::callers::Caller;
use crate::checks::wiring::purpose::{Purpose, name_in};
use crate::plan::Finding;
use crate::systems::kubernetes::{Json, container};

impl<'a> Ports<'_, 'a> {
    /// The Service's port and the Pod's are named for different purposes, and the Pod has one for the Service's.
    pub(super) fn crossed(&self, caller: &Caller<'a>) -> Option<Flaw<'a>> {
        let entries = caller.object.items("spec.ports");
        let entry =
            entries.iter().find(|entry| caller.front.is_some() && entry.int("port") == caller.front)?;
        let wanted = Purpose::of_name(entry.text("name"));
        let reached = name_in(self.spec, caller.port?)?;
        let is_astray = match (wanted, Purpose::of_name(reached)) {
            // A Service that is itself for metrics needs no name for its one port.
            (Purpose::Main, Purpose::Metrics | Purpose::Admin) => {
                Purpose::of_name(caller.object.name()) == Purpose::Main && entry.has("name")
            }
            (Purpose::Metrics, Purpose::Main) => true,
            // It leads to the namesake of another of the Service's ports. A load balancer may end TLS before both.
            _ => {
                let may_end_tls = caller.object.text("spec.type") == "LoadBalancer";
                let is_for_it = |other: &Value| {
                    other["name"] == reached && (other["targetPort"] == entry["name"] || !may_end_tls)
                };
                reached != entry.text("name") && entries.iter().any(is_for_it)
            }
        };
        let mut declared = container::all(self.spec).flat_map(|each| each.items("ports"));
        let namesake = declared.find(|port| is_astray && port["name"] == entry["name"])?;
        let (name, number) = (entry.text("name"), namesake.int("containerPort")?);
        let summary = format!("{} is named {name}, and leads to the Pods' port {reached}", caller.what);
        let finding = Finding::fault(caller.check(), caller.object.reference(), summary)
            .evidence([format!("their port {name} is {number}")]);
        // Both ports are open, so nothing but their names speaks for it.
        let fix = Fix {
            value: number.to_string(),
            label: format!("forward {name} to port {number}"),
            swaps: vec![Swap::set(caller.object, caller.pointer.clone(), number)],
            basis: Basis::Guess,
        };
        Some(Flaw {
            backend: Some(self.index),
            ..Flaw::new(finding, Some(self.index)).fixes(&caller.written, [fix])
        })
    }
}
