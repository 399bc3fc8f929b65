//! Kubeconfigs: one that is only a stale copy, and one whose server is at fault.

use super::{Survey, named, place};
use crate::checks::repair::{Basis, Motive, Repair};
use crate::plan::{Change, Condition, Finding, HostAction, Risk, Severity, Step};
use crate::systems::host::{Certificate, Login};
use crate::words::join;

/// A login and the file that it is in.
type Found<'a> = (&'a str, &'a Login);

impl<'a> Survey<'a> {
    /// The operator's logins, and the one that kubectl would use.
    pub(super) fn read_logins(&mut self) -> (Vec<Found<'a>>, Option<Found<'a>>) {
        let (view, options) = (self.view, self.options);
        let of = |file: &'a String| {
            view.logins(file).flatten().into_iter().flatten().map(move |login| (file.as_str(), login))
        };
        let own: Vec<Found> = options.kubeconfigs.iter().flat_map(of).collect();
        let current = own
            .iter()
            .copied()
            .find(|(_, it)| options.context.as_ref().map_or(it.is_current, |name| *name == it.context));
        let k3s = &options.k3s_kubeconfig;
        let others: Vec<Found> =
            if options.kubeconfigs.contains(k3s) { Vec::new() } else { of(k3s).collect() };
        for (file, login) in own.iter().copied().chain(others) {
            let matters = current.is_some_and(|(_, it)| std::ptr::eq(it, login));
            self.seen.extend(
                login.client.iter().chain(&login.authorities).map(|it| (file.to_owned(), it, matters)),
            );
        }
        (own, current)
    }

    /// `local` is the finding about this machine's own API server, if it has expired.
    pub(super) fn repair_logins(
        &mut self,
        logins: &[Found<'a>],
        current: Option<Found<'a>>,
        local: Option<&str>,
    ) {
        let mut remote = None;
        if let Some((file, login)) = current.filter(|(_, login)| login.server.starts_with("https://")) {
            if let Some(presented) =
                self.serves_expired(login).filter(|_| local.is_none() || !self.is_local(login))
            {
                let summary =
                    format!("The certificate of the server {} {}", login.server, self.end(presented));
                let advice =
                    "Copying a kubeconfig again does not help. Run `triage certs` on the server, as root.";
                remote = Some(self.plan.find(named(
                    "server",
                    Finding::fault("server", place("Server", &login.server), summary).advice(advice),
                )));
            }
            self.stranger(file, login);
            self.misnamed(file, login);
        }
        let mut done = Vec::new();
        for &(file, login) in current.iter().chain(logins) {
            let Some(client) = login
                .client
                .as_ref()
                .filter(|it| self.has_expired(it) && !done.contains(&(file, &login.user)))
            else {
                continue;
            };
            done.push((file, &login.user));
            let is_current = current.is_some_and(|(_, it)| std::ptr::eq(it, login));
            let summary = format!("The certificate of {} in {file} {}", login.user, self.end(client));
            let mut finding = Finding::fault("kubeconfig", place("Kubeconfig", file), summary);
            finding.id = format!("kubeconfig:{}", login.context);
            let after = local.filter(|_| self.is_local(login));
            if !is_current && self.source(file, login, after).is_none() {
                finding.severity = Severity::Warning;
                self.plan.find(finding.evidence([format!(
                    "it is for context {}, which is not the current one",
                    login.context
                )]));
                continue;
            }
            let cause = after.or(remote.as_deref().filter(|_| is_current)).map(str::to_owned);
            let id = self.refresh(file, login, finding, cause.as_deref(), after);
            cause.iter().for_each(|cause| self.plan.blocks(cause, &id));
        }
    }

    /// Whether the login is for the cluster of this machine's k3s.
    fn is_local(&self, login: &Login) -> bool {
        let own = self.view.logins(&self.options.k3s_kubeconfig).flatten().into_iter().flatten();
        own.flat_map(|it| &it.authorities)
            .any(|own| login.authorities.iter().any(|it| it.key_id == own.key_id))
    }

    /// A file that has a certificate for the same identity and cluster, or will once `after` is done.
    fn source(&self, file: &str, login: &Login, after: Option<&str>) -> Option<&'a str> {
        let options = self.options;
        let will_renew = after.is_some_and(|id| {
            self.plan.steps.iter().any(|step| step.id == id && !step.work.changes().is_empty())
        });
        let renews = |source: &&String| {
            let is_fresh = |it: &Login| {
                it.client.as_ref().is_some_and(|it| it.is_in_date(self.now()))
                    || (will_renew && **source == options.k3s_kubeconfig)
            };
            *source != file
                && self
                    .view
                    .logins(source)
                    .flatten()
                    .into_iter()
                    .flatten()
                    .any(|it| login.is_renewed_by(it) && is_fresh(it))
        };
        options
            .refresh_from
            .iter()
            .chain([&options.k3s_kubeconfig])
            .filter(|_| login.is_embedded)
            .find(renews)
            .map(String::as_str)
    }

    fn refresh(
        &mut self,
        file: &str,
        login: &Login,
        mut finding: Finding,
        cause: Option<&str>,
        after: Option<&str>,
    ) -> String {
        let Some((from, stale)) = self.source(file, login, after).zip(login.client.as_ref()) else {
            let advice = match (&self.options.refresh_from, cause) {
                (_, Some(_)) if file == self.options.k3s_kubeconfig => "k3s writes this file anew at each start.".to_owned(),
                (_, Some(_)) => "Once the server is repaired, refresh this copy with `--refresh-from FILE`.".to_owned(),
                _ if !login.is_embedded => "The kubeconfig only names a file. Have a new certificate issued, and put it there.".to_owned(),
                (Some(from), _) => format!("{from} has no certificate in date for the same identity and cluster, so it was not used."),
                (None, _) => "Fetch a fresh kubeconfig, such as the server's /etc/rancher/k3s/k3s.yaml, and pass `--refresh-from FILE`.".to_owned(),
            };
            finding.severity = if cause.is_some() { Severity::Symptom } else { Severity::Fault };
            return self.plan.find(finding.evidence(self.is_only_a_copy(login, cause)).advice(advice));
        };
        let (kubeconfig, user) = (file.to_owned(), login.user.clone());
        let mut change = Change::new(Risk::OneWay, [])
            .verify([Condition::LoginInDate { kubeconfig: kubeconfig.clone(), user: user.clone() }]);
        let to = format!(
            "{file}.triage-{}-{}",
            self.now().strftime("%Y%m%dT%H%M%S"),
            &stale.fingerprint[..4.min(stale.fingerprint.len())]
        );
        change.actions.push(HostAction::BackUp { from: kubeconfig.clone(), to, recursive: true }.into());
        change.actions.push(
            HostAction::Refresh { kubeconfig, user, stale: stale.fingerprint.clone(), from: from.to_owned() }
                .into(),
        );
        let work = Repair::only(Motive::Failure, change, Basis::Reference).decide();
        let step = Step::new("", finding.object.clone(), format!("Refresh {} in {file}", login.user), work);
        let why = format!(
            "Nothing renews a copy. Its server URL, {}, its mode and its owner stay as they are.",
            login.server
        );
        let id = self.plan.repair(finding.evidence(self.is_only_a_copy(login, cause)), step.why([why]));
        after.iter().for_each(|earlier| _ = self.plan.sequence(earlier, &id));
        id
    }

    fn is_only_a_copy(&self, login: &Login, cause: Option<&str>) -> Option<String> {
        // No other server than the current context's is contacted.
        let is_read = self.seen.iter().any(|(source, ..)| *source == login.server);
        let presented =
            (is_read && cause.is_none()).then(|| self.view.served(&login.server))??.chain.first()?;
        presented
            .is_in_date(self.now())
            .then(|| format!("{} presents one that is in date, so this is a stale copy", login.server))
    }

    /// Certificates that are all in date may still not get in, so the login is tried.
    pub(super) fn try_login(&mut self, (file, login): Found) {
        let is_explained = self.plan.findings.iter().any(|finding| finding.severity == Severity::Fault);
        if is_explained || self.view.is_awaiting() || self.view.served(&login.server).is_none() {
            return;
        }
        let Some(client) = &login.client else { return };
        let Some(reason) = self.view.if_recorded(|| self.view.refusal_of(file, login)) else { return };
        let summary = format!("The certificate of {} in {file} does not get in: {reason}", login.user);
        let finding = Finding::fault("refused", place("Kubeconfig", file), summary)
            .evidence([format!("it is in date, and from {}", client.issuer)])
            .advice("Fetch a kubeconfig from the server, or have a new certificate issued by its client authority.");
        self.plan.find(named("refused", finding));
    }

    /// A new address, a load balancer or a tunnel that the server's certificate was not issued for.
    fn misnamed(&mut self, file: &str, login: &Login) {
        let Ok(url) = url::Url::parse(&login.server) else { return };
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let wanted = login.server_name.as_deref().unwrap_or(host);
        let Some(presented) = self.view.served_to(login).and_then(|served| served.chain.first()) else {
            return;
        };
        if login.skips_verification || presented.is_for(wanted) != Some(false) {
            return;
        }
        let names = presented.names.as_deref().unwrap_or_default();
        let summary =
            format!("{file} expects the name {wanted}, which the server's certificate does not have");
        let finding = Finding::fault("name", place("Kubeconfig", file), summary)
            .evidence((!names.is_empty()).then(|| format!("it is for {}", join(names, ", "))))
            .advice(
                "Put one of its names in `server` or `tls-server-name`. Or have it issued with this one too: \
                 `--tls-san` for k3s, `certSANs` for kubeadm.",
            );
        self.plan.find(named("name", finding));
    }

    /// A cluster that was built anew, or a tunnel that leads to another.
    fn stranger(&mut self, file: &str, login: &Login) {
        let Some(chain) = self.view.served_to(login).map(|served| &served.chain) else { return };
        let is_trusted =
            |link: &Certificate| login.authorities.iter().any(|it| link.is_issued_by(it) || it == link);
        if let Some(top) =
            chain.last().filter(|_| !login.authorities.is_empty() && !chain.iter().any(is_trusted))
        {
            let summary =
                format!("{file} does not trust {}, whose certificate is from {}", login.server, top.issuer);
            let advice = "The cluster was built anew, its authority was rotated, or the address leads elsewhere. Find out which, and fetch a kubeconfig from it.";
            self.plan.find(named(
                "stranger",
                Finding::fault("stranger", place("Kubeconfig", file), summary).advice(advice),
            ));
        }
    }
}
