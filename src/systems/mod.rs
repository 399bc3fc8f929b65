//! The outside systems: how to read them, how to carry out an action on them, and their rules.

pub mod aws;
mod bystanders;
mod capture;
pub mod destructive;
pub mod files;
mod fleet;
pub mod harmless;
pub mod host;
mod http;
pub mod keycloak;
pub mod kubernetes;
mod offline;
pub mod postgres;
pub mod rabbitmq;
mod reader;
mod retry;
mod shelf;
pub mod shell;
mod snapshot;
pub mod terraform;
mod tls;
mod view;

pub use fleet::Member;
pub use reader::{Clusters, Live, Reader};
pub use snapshot::{Answer, List, Request, Snapshot, Trial};
pub use view::{Reads, View};
