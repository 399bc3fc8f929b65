//! Diagnoses and repairs that runbooks share. Each reads a [`Scene`] and adds to a [`Draft`].

pub mod backlog;
pub mod blast;
pub mod budget;
mod calls;
pub mod caution;
pub mod certs;
pub mod claim;
pub mod controllers;
pub mod coverage;
mod dial;
mod draft;
pub mod egress;
pub mod finalizer;
pub mod hook;
pub mod init_chain;
pub mod inventory;
mod late_job;
pub mod leak;
pub mod ledger;
pub mod lock;
mod managers;
pub mod mend;
pub mod migration;
mod network_errors;
pub mod nodepool;
mod obstacle;
pub mod pinning;
pub mod quota;
pub mod rbac;
pub mod realm;
pub mod rebind;
pub mod recovery;
mod remedy;
pub mod repair;
mod replaceable;
pub mod resolver;
pub mod restart;
mod rollback;
mod scene;
mod set_apart;
pub mod spend;
pub mod status;
pub mod symptoms;
pub mod terraform;
pub mod undo;
pub mod webhook;
pub mod wiring;
pub mod worker;
pub mod writers;

pub use draft::Draft;
pub use scene::Scene;

/// Objects that are made further apart than this are not of one release.
const ONE_RELEASE: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);
