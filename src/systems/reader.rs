//! Answers requests from the live systems.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::aws::{self, Aws};
use super::fleet::Fleet;
use super::kubernetes::{Cluster, Connection, discovery, exec, helm, leaks, read, watch};
use super::retry::Tries;
use super::shelf::Shelf;
use super::view::LOG_LINES;
use super::{Answer, Request, Snapshot, View, host, keycloak, postgres, rabbitmq, tls};
use crate::error::{Error, Result};
use crate::plan::redact::Redactor;
use crate::plan::{ServiceAction, Target};

const CONCURRENT_READS: usize = 16;

/// Each round can only follow a reference found in the one before, so real chains are short.
pub(super) const MOST_ROUNDS: usize = 24;

/// How to reach the systems that a run may read.
#[derive(Clone, Debug)]
pub struct Live {
    pub clusters: Clusters,
    pub aws: Option<aws::Connection>,
    /// Empty if libpq's variables name it.
    pub database_url: Option<String>,
    pub keycloak_url: Option<String>,
    pub rabbitmq_url: Option<String>,
    /// How much of the end of each log to read.
    pub log_lines: usize,
}

impl Live {
    pub fn of_account(connection: aws::Connection) -> Self {
        Self { aws: Some(connection), ..Self::of(Clusters::Fleet(Vec::new())) }
    }

    pub fn of(clusters: Clusters) -> Self {
        Self {
            clusters,
            aws: None,
            database_url: None,
            keycloak_url: None,
            rabbitmq_url: None,
            log_lines: LOG_LINES,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Clusters {
    /// The run is about this cluster.
    One(Connection),
    /// The run is about an AWS account. These are contacted only if its diagnosis leads there.
    Fleet(Vec<Connection>),
    /// The run is about a database, a Keycloak server or this machine.
    None,
}

#[derive(Clone)]
pub struct Reader {
    target: Target,
    cluster: Option<Cluster>,
    pub(super) live: Live,
    fleet: Arc<OnceCell<Fleet>>,
    aws: Arc<OnceCell<Result<Aws>>>,
    shelf: Option<Arc<Shelf>>,
    redactor: Redactor,
}

impl Reader {
    /// Loads the credentials for what the run is about.
    pub async fn open(live: &Live, redactor: Redactor) -> Result<Self> {
        tls::install();
        live.database_url.iter().for_each(|url| redactor.learn_within(url));
        live.rabbitmq_url.iter().for_each(|url| redactor.learn_within(url));
        live.keycloak_url.iter().for_each(|_| keycloak::learn_login(&redactor));
        let cluster = match &live.clusters {
            Clusters::One(connection) => Some(connection.open().await?),
            Clusters::Fleet(_) | Clusters::None => None,
        };
        let target = cluster.as_ref().map(|cluster| cluster.target.clone()).unwrap_or_default();
        Ok(Self {
            target,
            cluster,
            live: live.clone(),
            fleet: Arc::default(),
            aws: Arc::default(),
            shelf: None,
            redactor,
        })
    }

    /// Makes sure that the target answers, and learns what it can say of itself.
    pub async fn probe(&mut self) -> Result<()> {
        match &mut self.cluster {
            Some(cluster) => {
                cluster.probe().await?;
                self.target = cluster.target.clone();
            }
            None if self.live.aws.is_some() => self.target = self.aws().await?.identify().await?,
            None if let Some(url) = &self.live.database_url => {
                let mut tries = Tries::default();
                self.target = loop {
                    match postgres::identify(url).await {
                        Ok(target) => break target,
                        Err(error) if tries.again_after(&error.message).await => {}
                        Err(error) => return Err(error),
                    }
                };
            }
            None => self.target.host = self.live.keycloak_url.is_none().then(host::name),
        }
        self.target.keycloak.clone_from(&self.live.keycloak_url);
        Ok(())
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The time by the cluster's clock, if the run has a cluster.
    pub fn now(&self) -> Timestamp {
        self.cluster.as_ref().map_or_else(Timestamp::now, Cluster::now)
    }

    pub fn cluster(&self) -> anyhow::Result<&Cluster> {
        self.cluster.as_ref().ok_or_else(|| anyhow::anyhow!("this run has no cluster"))
    }

    /// A reader of one cluster of the fleet.
    pub async fn within(&self, context: Option<&str>) -> anyhow::Result<Self> {
        let fleet = self.fleet().await;
        let Some(cluster) = fleet.cluster(context) else {
            let member = fleet.members.iter().find(|member| member.target.context.as_deref() == context);
            let reason = member.and_then(|member| member.unreachable.as_deref());
            anyhow::bail!("{}", reason.unwrap_or("that cluster is not one of this run's"));
        };
        Ok(Self { target: cluster.target.clone(), cluster: Some(cluster.clone()), ..self.clone() })
    }

    /// `None` if AWS was never reached.
    pub fn billed_requests(&self) -> Option<usize> {
        self.aws.get()?.as_ref().ok().map(Aws::billed_requests)
    }

    async fn fleet(&self) -> &Fleet {
        let connections = match &self.live.clusters {
            Clusters::One(_) | Clusters::None => &[][..],
            Clusters::Fleet(connections) => connections,
        };
        self.fleet.get_or_init(|| Fleet::open(connections)).await
    }

    /// Only the engine may use this to write.
    pub async fn aws(&self) -> Result<&Aws> {
        let open = async || match &self.live.aws {
            Some(connection) => Aws::open(connection).await,
            None => Err(Error::cannot_run("this runbook has no AWS settings", "Report this as a bug.")),
        };
        self.aws.get_or_init(open).await.as_ref().map_err(Clone::clone)
    }

    /// Only the engine may use this. `say` is told how far it has got, and `announce` that a write is next.
    pub async fn perform(
        &self,
        action: &ServiceAction,
        say: &dyn Fn(&str),
        announce: &mut dyn FnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        match action {
            ServiceAction::Sql(repair) => {
                let url = self.live.database_url.as_deref().unwrap_or_default();
                postgres::repair::perform(url, repair, say, announce).await
            }
            ServiceAction::Realm(action) => {
                announce()?;
                keycloak::perform(self, action).await
            }
        }
    }

    /// A reader that lists each kind once, whichever namespaces are asked about.
    pub fn for_scan(self, shares_watch: bool) -> Self {
        Self { shelf: self.cluster.clone().map(|it| Arc::new(Shelf::new(it, shares_watch))), ..self }
    }

    /// How many Pods a scan has listed in the namespace.
    pub async fn pods_in(&self, namespace: &str) -> usize {
        let Some(shelf) = &self.shelf else { return 0 };
        shelf.pods_in(namespace).await
    }

    /// Reads `first`, then whatever `look` asks for, until it asks for nothing new.
    pub async fn observe<T>(&self, first: Vec<Request>, look: impl Fn(&View) -> T) -> (Snapshot, T) {
        let mut snapshot = Snapshot::new(self.target().clone());
        let result = self.observe_each(&mut snapshot, first, &[()], |(), view| look(view)).await.remove(0);
        snapshot.teach(&self.redactor);
        (snapshot, result)
    }

    /// As [`Self::observe`], for several that share the snapshot. Each stops once it has its answers.
    pub async fn observe_each<L, T>(
        &self,
        snapshot: &mut Snapshot,
        first: Vec<Request>,
        lookers: &[L],
        look: impl Fn(&L, &View) -> T,
    ) -> Vec<T> {
        snapshot.observed_at = self.now();
        let mut wanted = BTreeSet::from_iter(first);
        let mut results = Vec::from_iter(lookers.iter().map(|_| None));
        for round in 1.. {
            let answers = futures::stream::iter(std::mem::take(&mut wanted)).map(|request| async {
                let answer = self.answer(&request).await;
                (request, answer)
            });
            snapshot.reads.extend(answers.buffer_unordered(CONCURRENT_READS).collect::<Vec<_>>().await);
            for (looker, slot) in lookers.iter().zip(&mut results).filter(|(_, slot)| slot.is_none()) {
                let view = View::new(snapshot);
                let (result, unsent) = (look(looker, &view), view.unsent());
                *slot = (unsent.is_empty() || round == MOST_ROUNDS).then_some(result);
                wanted.extend(unsent);
            }
            if results.iter().all(Option::is_some) {
                break;
            }
        }
        results.into_iter().flatten().collect()
    }

    /// What `look` concludes from fresh reads, or what kept it from concluding.
    pub async fn look<T>(&self, look: impl Fn(&View) -> Option<T>) -> std::result::Result<T, String> {
        let explain = |view: &View| {
            crate::words::join(
                view.blind_spots().iter().map(|spot| format!("cannot {}: {}", spot.what, spot.reason)),
                "; ",
            )
        };
        self.observe(Vec::new(), |view| look(view).ok_or_else(|| explain(view))).await.1
    }

    async fn answer(&self, request: &Request) -> Answer {
        let is_retried_here = matches!(
            request,
            Request::Postgres(_) | Request::Catalog(_) | Request::Keycloak(_) | Request::Broker
        );
        let mut tries = Tries::default();
        loop {
            match self.answer_once(request).await {
                Answer::Failed(reason) if is_retried_here && tries.again_after(&reason).await => {}
                answer => return answer,
            }
        }
    }

    async fn answer_once(&self, request: &Request) -> Answer {
        match request {
            Request::Aws(query) => match self.aws().await {
                Ok(aws) => aws.answer(query).await,
                Err(error) => Answer::Failed(format!("{error}. {}", error.hint)),
            },
            Request::Host(query) => host::answer(query).await,
            Request::Postgres(query) => {
                postgres::view::answer(self.live.database_url.as_deref(), query).await
            }
            Request::Keycloak(query) => keycloak::answer(self.live.keycloak_url.as_deref(), query).await,
            Request::Broker => match &self.live.rabbitmq_url {
                Some(url) => rabbitmq::read(url)
                    .await
                    .map_or_else(|it| Answer::Failed(format!("{it:#}")), Answer::Broker),
                None => Answer::Failed("this command was not given one".into()),
            },
            Request::Clusters => Answer::Clusters(self.fleet().await.members.clone()),
            Request::In { context, request } => match self.within(context.as_deref()).await {
                Ok(member) => Box::pin(member.answer(request)).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
            // Boxed because finding the database takes reads of its own.
            Request::Catalog(database) => match Box::pin(postgres::catalog(self, database)).await {
                Ok(catalog) => Answer::Catalog(catalog),
                Err(error) => Answer::Failed(format!("{error:#}")),
            },
            _ => match self.cluster() {
                Ok(cluster) => Box::pin(self.ask_cluster(cluster, request)).await,
                Err(error) => Answer::Failed(error.to_string()),
            },
        }
    }

    async fn ask_cluster(&self, cluster: &Cluster, request: &Request) -> Answer {
        if let Some(shelf) = &self.shelf
            && let Some(answer) = shelf.answer(request).await
        {
            return answer;
        }
        let answer = match request {
            Request::List(list) => read::list(cluster, list).await,
            Request::Get(address) => read::get(cluster, address).await,
            Request::Log { pod, container, previous, timed } => {
                read::log(cluster, pod, container, *previous, self.live.log_lines, *timed).await
            }
            Request::Review { subject, access } => read::review(cluster, subject, access).await,
            Request::Discovery => discovery::read(cluster).await.map(Answer::Discovery),
            Request::Trial(target, trial) => read::trial(cluster, target, trial).await,
            Request::Environment { pod, container, names } => {
                exec::environment(cluster, pod, container, names).await
            }
            Request::Ports { pod, container } => exec::listening(cluster, pod, container).await,
            Request::MountedFile(file) => super::kubernetes::mounts::compare(cluster, file).await,
            Request::Watch(wanted) => Ok(Answer::Watched(watch::run(cluster, wanted).await)),
            Request::Leaks(search) => leaks::find(cluster, search, self.live.log_lines).await,
            Request::HelmHistory { namespace, release } => helm::history(cluster, namespace, release).await,
            Request::Knock(backend) => read::knock(cluster, backend).await,
            Request::Handshake(wanted) => super::kubernetes::handshake::make(cluster, wanted).await,
            Request::Host(_)
            | Request::Aws(_)
            | Request::Postgres(_)
            | Request::Keycloak(_)
            | Request::Broker
            | Request::Clusters
            | Request::In { .. }
            | Request::Catalog(_) => {
                unreachable!("these are not questions to one cluster")
            }
        };
        let may_be_absent = matches!(request, Request::List(_) | Request::Get(_) | Request::Log { .. });
        answer.unwrap_or_else(|error| read::failure(&error, may_be_absent))
    }
}
