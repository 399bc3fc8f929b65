//! The runbooks' subcommands.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::args::{Cli, Command, Config, Output, Repair};
use super::job::{Job, retyped};
use super::place::{Account, Cluster, Host, Namespaced, Place, Profile, Wide};
use crate::engine::{Keep, Runbook, Source};
use crate::error::{Exit, Result};
use crate::runbooks::aws::Regions;
use crate::runbooks::aws::cost_spike::CostSpike;
use crate::runbooks::aws::idle::Idle;
use crate::runbooks::aws::nat_routes::NatRoutes;
use crate::runbooks::aws::nodepool::NodePool;
use crate::runbooks::aws::rds_replicas::RdsReplicas;
use crate::runbooks::aws::snapshots::Snapshots;
use crate::runbooks::aws::sp_coverage::SpCoverage;
use crate::runbooks::data::migration::Migration;
use crate::runbooks::data::realm::Realm;
use crate::runbooks::kubernetes::blast_radius::BlastRadius;
use crate::runbooks::kubernetes::cascade::Cascade;
use crate::runbooks::kubernetes::certs::Certs;
use crate::runbooks::kubernetes::config_leak::ConfigLeak;
use crate::runbooks::kubernetes::controllers::Controllers;
use crate::runbooks::kubernetes::do_not_disrupt::DoNotDisrupt;
use crate::runbooks::kubernetes::finalizer::Finalizer;
use crate::runbooks::kubernetes::init_chain::InitChain;
use crate::runbooks::kubernetes::pdb::Pdb;
use crate::runbooks::kubernetes::restart::Restart;
use crate::runbooks::kubernetes::rolebinding::RoleBinding;
use crate::runbooks::kubernetes::webhook::Webhook;
use crate::runbooks::kubernetes::wiring::Wiring;
use crate::runbooks::kubernetes::worker_drops::WorkerDrops;
use crate::runbooks::kubernetes::writers::Writers;
use crate::runbooks::terraform::tf_import::TfImport;
use crate::runbooks::terraform::tf_modules::TfModules;
use crate::runbooks::terraform::tf_types::TfTypes;
use crate::systems::kubernetes::Scope;
use crate::systems::{Clusters, Live, aws, files};
use crate::ui::Ui;

#[derive(Debug, Subcommand)]
pub enum RunbookCommand {
    /// Repair a namespace whose faults gate each other: quota, RBAC, storage, egress, migration
    Cascade(Box<Invocation<Cascade, Namespaced>>),

    /// Find out why an object or a namespace will not go, and delete it safely
    Finalizer(Box<Invocation<Finalizer, Namespaced>>),

    /// Point a binding at another role with no gap in access, or find broken bindings
    #[command(name = "rolebinding")]
    RoleBinding(Box<Invocation<RoleBinding, Namespaced>>),

    /// Replace only the Pods whose environment disagrees with their ConfigMaps and Secrets
    Restart(Box<Invocation<Restart, Namespaced>>),

    /// Rank disruption budgets by the Nodes that they pin, and repair the cause of each
    Pdb(Box<Invocation<Pdb, Wide>>),

    /// Take karpenter.sh/do-not-disrupt off the Pods that do not need it, replacing none
    DoNotDisrupt(Box<Invocation<DoNotDisrupt, Wide>>),

    /// Repair admission webhooks that block writes, also those that gate their own recovery
    #[command(mut_arg("namespace", |it| it.help("Also look here for variables that shadow a ConfigMap")))]
    Webhook(Box<Invocation<Webhook, Wide>>),

    /// Find the certificate that locks you out, without the API, and renew it on k3s
    Certs(Box<Invocation<Certs, Host>>),

    /// Find out who keeps undoing your change, and pause them
    Writers(Box<Invocation<Writers, Namespaced>>),

    /// Explain each stuck init container, and correct the value at its source
    InitChain(Box<Invocation<InitChain, Namespaced>>),

    /// Follow Service to Pod to probe to config, and repair what leads nowhere
    Wiring(Box<Invocation<Wiring, Namespaced>>),

    /// Rank the reasons why a worker loses jobs, and give one fix at a time
    WorkerDrops(Box<Invocation<WorkerDrops, Namespaced>>),

    /// Find path traversal in config and Secrets in logs, and say what to rotate
    ConfigLeak(Box<Invocation<ConfigLeak, Namespaced>>),

    /// Show what deleting an object would take with it, and delete nothing
    BlastRadius(Box<Invocation<BlastRadius, Namespaced>>),

    /// Find control loops that have stopped, misreport or fight, and drift from manifests
    Controllers(Box<Invocation<Controllers, Namespaced>>),

    /// Rank what moved in the AWS bill, and name the runbook that explains each
    CostSpike(Box<Invocation<CostSpike, Profile>>),

    /// Find subnets that pay a NAT gateway for S3 or DynamoDB, and route them past it
    NatRoutes(Box<Invocation<NatRoutes, Profile>>),

    /// Delete the EBS snapshots that nothing needs, and say why each other one is kept
    Snapshots(Box<Invocation<Snapshots, Profile>>),

    /// Find read replicas that are unused, unowned or broken
    RdsReplicas(Box<Invocation<RdsReplicas, Profile>>),

    /// List what is paid for and not used, and what lacks its tags
    Idle(Box<Invocation<Idle, Profile>>),

    /// Find out why Savings Plans coverage fell, and follow it to the NodePool
    SpCoverage(Box<Invocation<SpCoverage, Account>>),

    /// Hold Karpenter NodePools to the instance families that are paid for
    #[command(name = "nodepool")]
    NodePool(Box<Invocation<NodePool, Cluster>>),

    /// Show which Terraform roots share which modules, pin those that float, and fold many plans into one
    #[command(mut_arg("hold", |it| it.default_value("0s")))]
    TfModules(Box<Invocation<TfModules, Host>>),

    /// Name what a Terraform plan would destroy, and import what was built by hand
    #[command(mut_arg("hold", |it| it.default_value("0s")))]
    TfImport(Box<Invocation<TfImport, Host>>),

    /// Find the keys that collide behind Terraform inputs of type any, and propose types
    TfTypes(Box<Invocation<TfTypes, Host>>),

    /// Compare a migration ledger with the database, and run only what did not land
    #[command(mut_arg("hold", |it| it.default_value("0s")))]
    Migration(Box<Invocation<Migration, Host>>),

    /// Compare a Keycloak realm with its reference, and add back what it has lost
    #[command(mut_arg("namespace", |it| it.help("Keycloak's namespace, to look for imports and their sync [default: no cluster]")))]
    Realm(Box<Invocation<Realm, Namespaced>>),
}

/// A runbook's own arguments, those that say where it looks, and those that all of them take.
#[derive(Debug, Args)]
pub struct Invocation<R: Args, P: Args> {
    #[command(flatten)]
    runbook: R,
    #[command(flatten)]
    place: P,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Where to look", files_or_cluster())]
pub(super) struct Common {
    /// Diagnose a capture, a file or folder of objects, or standard input (-)
    #[arg(long, value_name = "PATH", conflicts_with = "apply")]
    from: Option<PathBuf>,

    /// Records the examples for `triage demo`.
    #[arg(long, hide = true, conflicts_with_all = ["from", "apply"])]
    record: Option<PathBuf>,

    #[command(flatten)]
    config: Config,

    #[command(flatten)]
    pub(super) repair: Repair,

    /// Write the plan to a new file, for `triage apply`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "apply", "record"])]
    save_plan: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

trait Rules {
    fn files_or_cluster(self) -> Self;
}

impl Rules for clap::Command {
    /// `--from` excludes the flags that name a cluster, in the runbooks that have those.
    fn files_or_cluster(self) -> Self {
        let ids = self.get_arguments().map(|it| it.get_id().clone());
        let present: Vec<_> = ids.filter(|id| *id == "context" || *id == "kubeconfig").collect();
        self.mut_args(|it| if it.get_id() == "from" { it.conflicts_with_all(present.clone()) } else { it })
    }
}

/// A runbook with its flags, whichever it is.
pub struct Prepared {
    pub runbook: Box<dyn Runbook>,
    pub(super) scope: Scope,
    live: Result<Live>,
    pub(super) common: Common,
}

impl<R: Runbook + Args + 'static, P: Place> Invocation<R, P> {
    /// The first region that is named says which partition the credentials are for.
    fn in_regions(self, regions: fn(&R) -> &Regions) -> Prepared {
        let region = regions(&self.runbook).region.first().cloned();
        self.signed_for(region)
    }

    fn signed_for(self, region: Option<String>) -> Prepared {
        self.prepare(false)
            .with(|live| Ok(Live { aws: live.aws.map(|it| aws::Connection { region, ..it }), ..live }))
    }

    fn prepare(self, all_namespaces: bool) -> Prepared {
        let scope = if all_namespaces { Scope::AllNamespaces } else { self.place.scope() };
        Prepared {
            runbook: Box::new(self.runbook),
            live: Ok(self.place.live(scope.clone())),
            scope,
            common: self.common,
        }
    }
}

impl RunbookCommand {
    pub fn prepare(self) -> Prepared {
        match self {
            Self::Cascade(args) => {
                let url = args.runbook.database_url();
                args.prepare(false).with(|live| Ok(Live { database_url: url?, ..live }))
            }
            Self::Finalizer(mut args) => {
                args.runbook.cluster_scoped = args.place.namespace.is_none();
                let all = args.runbook.all_namespaces;
                args.prepare(all)
            }
            Self::RoleBinding(mut args) => {
                args.runbook.cluster_scoped = args.place.namespace.is_none();
                let all = args.runbook.all_namespaces;
                let log_lines = args.runbook.tail as usize;
                args.prepare(all).with(|live| Ok(Live { log_lines, ..live }))
            }
            Self::Restart(args) => args.prepare(false),
            Self::Pdb(args) => args.prepare(false),
            Self::DoNotDisrupt(args) => args.prepare(false),
            Self::Webhook(args) => args.prepare(false),
            Self::Certs(args) => args.prepare(false),
            Self::Writers(args) => {
                let is_local = args.runbook.host;
                args.prepare(false).with(|live| Ok(if is_local { Live::of(Clusters::None) } else { live }))
            }
            Self::InitChain(args) => {
                let url = args.runbook.rabbitmq_url();
                args.prepare(false).with(|live| Ok(Live { rabbitmq_url: url?, ..live }))
            }
            Self::Wiring(args) => args.prepare(false),
            Self::WorkerDrops(args) => {
                let (is_local, log_lines) = (!args.runbook.log.is_empty(), args.runbook.tail as usize);
                args.prepare(false).with(|live| {
                    Ok(if is_local { Live::of(Clusters::None) } else { Live { log_lines, ..live } })
                })
            }
            Self::ConfigLeak(args) => {
                let log_lines = args.runbook.tail as usize;
                args.prepare(false).with(|live| Ok(Live { log_lines, ..live }))
            }
            Self::BlastRadius(args) => args.prepare(false),
            Self::Controllers(args) => args.prepare(false),
            Self::CostSpike(args) => {
                let region = args.runbook.billing_region();
                args.signed_for(region)
            }
            Self::NatRoutes(args) => args.in_regions(|it| &it.regions),
            Self::Snapshots(args) => args.in_regions(|it| &it.regions),
            Self::RdsReplicas(args) => args.in_regions(|it| &it.regions),
            Self::Idle(args) => args.in_regions(|it| &it.regions),
            Self::SpCoverage(args) => args.prepare(false),
            Self::TfModules(args) => args.prepare(false),
            Self::TfImport(args) => args.prepare(false),
            Self::TfTypes(args) => args.prepare(false),
            Self::Migration(args) => {
                let database_url = Some(args.runbook.database_url());
                args.prepare(false).with(|live| Ok(Live { database_url, ..live }))
            }
            Self::Realm(args) => {
                let (url, in_cluster) = (
                    args.runbook.keycloak_url(),
                    args.runbook.needs_a_cluster() || args.place.names_a_cluster(),
                );
                args.prepare(false).with(|live| {
                    Ok(Live {
                        keycloak_url: url?,
                        ..if in_cluster { live } else { Live::of(Clusters::None) }
                    })
                })
            }
            Self::NodePool(args) => args.prepare(false),
        }
    }
}

impl Prepared {
    fn with(self, change: impl FnOnce(Live) -> Result<Live>) -> Self {
        Self { live: self.live.and_then(change), ..self }
    }

    /// How much of each log its flags ask for.
    pub fn log_lines(&self) -> Option<usize> {
        self.live.as_ref().ok().map(|live| live.log_lines)
    }

    /// From the words after `triage`, if they are a runbook's.
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        match Cli::try_parse_from(["triage"].into_iter().chain(words)).ok()?.command? {
            Command::Runbook(command) => Some(command.prepare()),
            _ => None,
        }
    }

    pub fn run(self) -> Result<Exit> {
        let Self { runbook, scope, live, common } = self;
        let ui = Ui::new(common.output.format(), retyped("", "--apply"));
        let job = Job {
            runbook: &*runbook,
            replay: None,
            config: Some(&common.config),
            steps: Some(&common.repair.steps),
            apply: common.repair.apply,
            keep: common.save_plan.map(Keep::Plan).or(common.record.map(Keep::Capture)),
        };
        job.run(&ui, || match &common.from {
            Some(path) => files::load(path, &scope).map(Source::Recorded),
            None => live.map(Source::Live),
        })
    }
}
