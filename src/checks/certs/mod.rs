//! Certificates that lock a cluster out, told apart without its API.

mod kubeadm;
mod logins;
mod node;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::plan::{Finding, ObjectRef, Plan};
use crate::systems::View;
use crate::systems::host::{Certificate, Login};
use crate::words::{age, count, sample};

/// Clocks differ by less than this unless one is wrong.
const TOLERANCE: SignedDuration = SignedDuration::from_mins(5);

pub struct Options {
    pub data_dir: String,
    /// The kubeconfig that k3s writes at each start.
    pub k3s_kubeconfig: String,
    pub kubeadm_dir: String,
    /// Where a kubelet that is not part of k3s keeps its certificates.
    pub kubelet_dir: String,
    /// The operator's own, the first of which decides the current context.
    pub kubeconfigs: Vec<String>,
    pub context: Option<String>,
    pub refresh_from: Option<String>,
    pub warn: SignedDuration,
    pub rotate: bool,
    /// The folders are those of the service that this machine runs, and no copy.
    pub is_live: bool,
}

/// Certificates, each with the name of its file.
type Files<'a> = Vec<(&'a str, &'a Certificate)>;

struct Survey<'a> {
    view: &'a View<'a>,
    options: &'a Options,
    plan: Plan,
    /// Every certificate that was read: where, and whether this machine or login depends on it.
    seen: Vec<(String, &'a Certificate, bool)>,
}

fn place(kind: &str, name: &str) -> ObjectRef {
    ObjectRef::named(kind, name)
}

fn named(id: &str, finding: Finding) -> Finding {
    Finding { id: id.to_owned(), ..finding }
}

pub fn check<'a>(view: &'a View<'a>, options: &'a Options) -> Plan {
    let mut survey = Survey { view, options, plan: Plan::default(), seen: Vec::new() };
    let node = survey.read_node();
    let kubeadm = survey.read_kubeadm(node.is_k3s());
    let (logins, current) = survey.read_logins();
    let mut servers: Vec<&str> =
        node.server.into_iter().chain(current.map(|(_, login)| login.server.as_str())).collect();
    servers.retain(|server| server.starts_with("https://"));
    servers.dedup();
    for server in &servers {
        let chain = view.served(server).into_iter().flat_map(|it| &it.chain);
        survey.seen.extend(chain.map(|it| ((*server).to_owned(), it, true)));
    }
    survey.account();
    // With a wrong clock no date can be judged, and with a dead authority no renewal helps.
    if !survey.clock(&servers) && !survey.authorities() {
        survey.judge_kubeadm(&kubeadm);
        let repair = survey.repair_node(&node);
        survey.repair_logins(&logins, current, repair.as_deref());
        if let Some(current) = current.filter(|(_, login)| login.server.starts_with("https://")) {
            survey.try_login(current);
        }
        survey.expiring();
    }
    survey.plan
}

impl<'a> Survey<'a> {
    /// The wanted files of a folder, on which this machine depends. `None` if it could not be read.
    fn read_folder(
        &mut self,
        folder: &str,
        recursive: bool,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Files<'a>> {
        let mut files = Vec::new();
        for (file, certificate) in self.view.certificates(folder, recursive)? {
            if wanted(file) {
                self.seen.push((format!("{folder}/{file}"), certificate, true));
                files.push((file.as_str(), certificate));
            }
        }
        Some(files)
    }

    /// The leaves that call for a renewal.
    fn due(&self, files: &Files<'a>) -> Files<'a> {
        let is_due =
            |leaf: &Certificate| self.has_expired(leaf) || (self.options.rotate && self.ends_soon(leaf));
        files
            .iter()
            .copied()
            .filter(|(_, certificate)| !certificate.is_authority && is_due(certificate))
            .collect()
    }

    fn describe(&self, due: &Files) -> Option<String> {
        let (_, first) = due.iter().min_by_key(|(_, certificate)| certificate.not_after)?;
        Some(format!("the first {}: {}", self.end(first), sample(due.iter().map(|(file, _)| file))))
    }

    fn now(&self) -> Timestamp {
        self.view.now()
    }

    fn has_expired(&self, certificate: &Certificate) -> bool {
        certificate.not_after < self.now()
    }

    fn ends_soon(&self, certificate: &Certificate) -> bool {
        -self.view.since(certificate.not_after) < self.options.warn
    }

    /// "expired 12h ago, on 2026-04-11"
    fn end(&self, certificate: &Certificate) -> String {
        let (since, day) = (self.view.since(certificate.not_after), certificate.not_after.strftime("%F"));
        if since.is_positive() {
            format!("expired {} ago, on {day}", age(since))
        } else {
            format!("expires in {}, on {day}", age(-since))
        }
    }

    fn serves_expired(&self, login: &Login) -> Option<&Certificate> {
        self.view
            .served_to(login)
            .filter(|_| login.server.starts_with("https://"))?
            .chain
            .first()
            .filter(|it| self.has_expired(it))
    }

    fn account(&mut self) {
        let entry = |(source, it, _): &(String, &Certificate, bool)| json!({"source": source, "subject": it.subject, "not_before": it.not_before, "not_after": it.not_after, "is_authority": it.is_authority});
        self.plan.details.insert("certificates".into(), self.seen.iter().map(entry).collect());
        let distinct =
            std::collections::BTreeMap::from_iter(self.seen.iter().map(|(_, it, _)| (&it.fingerprint, *it)));
        let expired = distinct.values().filter(|it| self.has_expired(it)).count();
        self.plan.summary = match distinct.values().min_by_key(|it| it.not_after) {
            None => {
                self.view.cannot_see(
                    "find a certificate".into(),
                    "there is no kubeconfig, k3s folder or kubeadm folder that has one".into(),
                );
                None
            }
            Some(first) if expired == 0 => {
                Some(format!("Read {}. The first {}.", count(distinct.len(), "certificate"), self.end(first)))
            }
            Some(_) => Some(format!(
                "Read {}. By this machine's clock, {expired} of them {} expired.",
                count(distinct.len(), "certificate"),
                if expired == 1 { "has" } else { "have" }
            )),
        };
    }

    fn clock(&mut self, servers: &[&str]) -> bool {
        let skews = servers.iter().filter_map(|server| {
            Some((server, self.view.served(server)?.skew.filter(|it| it.abs() > TOLERANCE)?))
        });
        let skews = skews.map(|(server, skew)| {
            format!(
                "it is {} {} that of {server}",
                age(skew.abs()),
                if skew.is_positive() { "ahead of" } else { "behind" }
            )
        });
        let early = self
            .seen
            .iter()
            .filter(|(_, it, matters)| *matters && -self.view.since(it.not_before) > TOLERANCE);
        let early = early.take(1).map(|(source, it, _)| {
            format!("a certificate in {source} is not valid before {}", it.not_before.strftime("%F %R UTC"))
        });
        let evidence: Vec<String> = skews.chain(early).collect();
        let is_wrong = !evidence.is_empty();
        if is_wrong {
            let summary =
                format!("A clock is wrong: this machine's says {}", self.now().strftime("%F %R UTC"));
            let advice = "Set it right first, or the server's if that is the wrong one: `timedatectl`. Renew nothing until then, or the new certificates get wrong dates.";
            self.plan.find(named(
                "clock",
                Finding::fault("clock", place("Host", "clock"), summary).evidence(evidence).advice(advice),
            ));
        }
        is_wrong
    }

    fn authorities(&mut self) -> bool {
        // A bundle may keep an old authority beside its successor.
        let is_replaced = |source: &str| {
            self.seen.iter().any(|(other, it, _)| other == source && it.is_authority && !self.has_expired(it))
        };
        let dead = Vec::from_iter(self.seen.iter().filter(|(source, it, matters)| {
            *matters && it.is_authority && self.has_expired(it) && !is_replaced(source)
        }));
        let Some((source, first, _)) = dead.first() else { return false };
        let finding = Finding::fault(
            "authority",
            place("Certificate", source),
            format!("The certificate authority {} {}", first.subject, self.end(first)),
        );
        let advice = "No restart or rotation renews an authority. On k3s that takes `k3s certificate rotate-ca`, with a running server and a staging \
                      folder, then a restart of every node; tokens may change. Follow the k3s or kubeadm guide.";
        let finding = finding
            .evidence([format!("in {}", sample(dead.iter().map(|(source, ..)| source)))])
            .advice(advice);
        self.plan.find(named("authority", finding));
        true
    }

    fn expiring(&mut self) {
        let mut soon =
            Vec::from_iter(self.seen.iter().filter(|(_, it, _)| !self.has_expired(it) && self.ends_soon(it)));
        soon.sort_by_key(|(_, it, _)| it.not_after);
        let Some((source, first, _)) = soon.first() else { return };
        // One authority is in many files.
        let distinct = std::collections::BTreeSet::from_iter(soon.iter().map(|(_, it, _)| &it.fingerprint));
        let summary = format!(
            "{} will expire soon; the first {}",
            count(distinct.len(), "certificate"),
            self.end(first)
        );
        let any_in = |folder: &str| soon.iter().any(|(source, ..)| source.starts_with(folder));
        let advice = if soon.iter().any(|(_, it, _)| it.is_authority) {
            "One is an authority, which never renews itself. Plan its rotation now."
        } else if any_in(&self.options.kubeadm_dir) {
            "Run `kubeadm certs renew all` before then. Copies of a kubeconfig must then be refreshed."
        } else if any_in(&self.options.kubelet_dir) {
            "The kubelet renews its own well before their end. Look for its pending CertificateSigningRequests, and in its log."
        } else if any_in(&self.options.data_dir) {
            "k3s renews its own at a restart in their last 90 days, or now with --rotate. Copies of a kubeconfig must then be refreshed."
        } else {
            "Have it renewed before then. For a server's own, run `triage certs` on that server."
        };
        let finding = Finding::warning("expiring", place("Certificate", source), summary)
            .evidence([sample(soon.iter().map(|(source, ..)| source))]);
        self.plan.find(named("expiring", finding.advice(advice)));
    }
}
