//! Why a host and port that a container is configured with lead nowhere.

mod address;
mod host;
mod port;

use std::collections::BTreeSet;

pub use host::{is_vacant, no_service};
pub use port::wrong_port;

use super::calls::Spot;
use crate::systems::kubernetes::{Json, Object};
use crate::words::sample;

/// A headless Service gives the Pods' own addresses, where any port may be open.
pub fn lacks_port(service: &Object, port: i64) -> bool {
    !["None", ""].contains(&service.text("spec.clusterIP")) && !ports(service).contains(&port)
}

pub fn ports(service: &Object) -> Vec<i64> {
    service.items("spec.ports").iter().filter_map(|port| port.int("port")).collect()
}

/// "in variable REDIS_HOST"
fn written(spots: &[Spot]) -> Option<String> {
    let places: BTreeSet<_> = spots.iter().map(|(setting, _)| setting.place()).collect();
    (!places.is_empty()).then(|| format!("in {}", sample(places)))
}
