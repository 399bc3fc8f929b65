//! HTTP calls to one API server, each bounded by the request timeout.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::Instant;

use super::Json;
use super::login::Login;
pub(super) use super::reply::ApiError;
use super::reply::{Reply, transport};
use crate::plan::{Address, Kind, Target};
use crate::words::pattern;

/// The wait before each further try of a call that changes nothing.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// A `Date` header has whole seconds, so it cannot show a smaller difference between two clocks.
const LEAST_SKEW: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone)]
pub struct Cluster {
    login: Arc<Login>,
    pub(in crate::systems) timeout: Duration,
    pub target: Target,
    learned: Arc<Mutex<Learned>>,
}

/// What the replies so far have shown.
struct Learned {
    /// After a 429, no request goes out before this.
    resume: Instant,
    /// How far the server's clock is ahead of this machine's. `None` until it has answered.
    skew: Option<SignedDuration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nature {
    Read,
    DryRun,
    Write,
}

impl Nature {
    fn is_repeated_after(self, error: &ApiError) -> bool {
        match (self, error.code) {
            // It may have landed, which only the writer can find out.
            (Self::Write, _) => false,
            // This is how a webhook that cannot be reached refuses.
            (Self::DryRun, Some(500)) => false,
            (_, code) => code.is_none_or(|code| code >= 500),
        }
    }
}

pub(super) struct Call {
    method: Method,
    url: String,
    accept: Option<&'static str>,
    body: Option<(&'static str, Value)>,
}

impl Call {
    pub fn get(url: String) -> Self {
        Self { method: Method::GET, url, accept: None, body: None }
    }

    pub fn json(method: Method, url: String, body: Value) -> Self {
        Self { method, url, accept: None, body: Some(("application/json", body)) }
    }

    pub fn patch(url: String, content_type: &'static str, body: Value) -> Self {
        Self { method: Method::PATCH, url, accept: None, body: Some((content_type, body)) }
    }

    pub fn accept(self, media_types: &'static str) -> Self {
        Self { accept: Some(media_types), ..self }
    }

    pub fn query(mut self, key: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            let separator = if self.url.contains('?') { '&' } else { '?' };
            self.url = format!("{}{separator}{key}={}", self.url, encode(value));
        }
        self
    }

    pub fn body(&self) -> Option<&Value> {
        self.body.as_ref().map(|(_, body)| body)
    }

    fn nature(&self) -> Nature {
        if self.method == Method::GET || pattern!("^/apis/authorization.k8s.io/").is_match(&self.url) {
            Nature::Read
        } else if pattern!("[?&]dryRun=All").is_match(&self.url) {
            Nature::DryRun
        } else {
            Nature::Write
        }
    }
}

fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn collection_url(kind: &Kind, namespace: Option<&str>) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let scope = namespace.map_or(String::new(), |namespace| format!("/namespaces/{}", encode(namespace)));
    format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural)
}

pub(super) fn object_url(address: &Address) -> String {
    format!("{}/{}", collection_url(&address.kind, address.namespace.as_deref()), encode(&address.name))
}

impl Cluster {
    pub(super) fn new(login: Login, timeout: Duration, target: Target) -> Self {
        let learned = Learned { resume: Instant::now(), skew: None };
        Self { login: Arc::new(login), timeout, target, learned: Arc::new(Mutex::new(learned)) }
    }

    /// The time by the server's clock, which set the times in its objects.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.learned().skew.unwrap_or_default()
    }

    /// For a stream, which cannot go through the calls here.
    pub(in crate::systems) async fn client(&self) -> Client {
        self.login.session().await.client
    }

    /// Sends the call, and returns the Kubernetes object that the server answers with.
    pub(super) async fn json(&self, call: &Call) -> Result<Value, ApiError> {
        self.ask(call, |reply| reply.object(call.nature() == Nature::Write)).await
    }

    /// Sends the call. `read` takes a successful reply apart, and fails for one that is not the server's.
    pub(super) async fn ask<T>(
        &self,
        call: &Call,
        read: impl Fn(&Reply) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.persist(call.nature(), async |client| {
            let reply = self.exchange(client, call).await?;
            if reply.head.status.is_success() {
                read(&reply)
            } else {
                Err(self.refusal(client, call, &reply).await)
            }
        })
        .await
    }

    /// Sends a call that the server passes on to a Service, and returns that Service's own status and body.
    pub(super) async fn relay(&self, call: &Call) -> Result<(StatusCode, Vec<u8>), ApiError> {
        self.persist(Nature::Write, async |client| {
            let reply = self.exchange(client, call).await?;
            match reply.status() {
                Some(error) if !error.reason.is_empty() || error.code >= Some(502) => Err(error),
                // The API server puts this header on all that it passes back.
                _ if reply.header("audit-id").is_some() => Ok((reply.head.status, reply.body.to_vec())),
                _ => Err(reply.foreign()),
            }
        })
        .await
    }

    /// Hands over each event of a watch, until the deadline or the server's hang-up.
    pub(super) async fn events(
        &self,
        call: &Call,
        deadline: Instant,
        each: &mut dyn FnMut(Value),
    ) -> Result<(), ApiError> {
        let open = async |client: &Client| {
            let (head, body) = send(client, call).await?.into_parts();
            if head.status.is_success() {
                return Ok((head, body));
            }
            Err(self.refusal(client, call, &whole(head, body).await?).await)
        };
        let (head, mut stream) = self.persist(Nature::Read, open).await?;
        let mut pending = Reply { head, body: Vec::new() };
        loop {
            match tokio::time::timeout_at(deadline, stream.frame()).await {
                Ok(Some(Ok(frame))) => pending.body.extend(frame.data_ref().into_iter().flatten()),
                // The server ends each event with a newline.
                Ok(None) if !pending.body.is_empty() => return Err(pending.foreign()),
                _ => return Ok(()),
            }
            let Some(end) = pending.body.iter().rposition(|byte| *byte == b'\n') else { continue };
            for event in serde_json::Deserializer::from_slice(&pending.body[..end]).into_iter::<Value>() {
                match event {
                    Ok(event) if event.has("type") && event.has("object") => each(event),
                    _ => return Err(pending.foreign()),
                }
            }
            pending.body.drain(..=end);
        }
    }

    /// Makes the attempt within the request timeout, and again where that is safe and may help.
    pub(super) async fn persist<T>(
        &self,
        nature: Nature,
        attempt: impl AsyncFn(&Client) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let mut pauses = PAUSES.iter();
        let mut may_renew = self.login.is_renewable();
        // A server that has never answered is not worth a second wait.
        let mut may_wait_again = nature == Nature::Read && self.learned().skew.is_some();
        loop {
            let session = self.login.session().await;
            let error = match tokio::time::timeout(self.timeout, attempt(&session.client)).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => error,
                Err(_) if std::mem::take(&mut may_wait_again) => continue,
                Err(_) => return Err(ApiError::no_reply(format!("no reply within {:?}", self.timeout))),
            };
            // After a 401 nothing was done, so even a write can be sent again.
            if error.code == Some(401) && std::mem::take(&mut may_renew) {
                if let Err(failure) = self.login.renew(&session).await {
                    return Err(ApiError { message: format!("{error}, and {failure:#}"), ..error });
                }
            } else if nature.is_repeated_after(&error)
                && let Some(pause) = pauses.next()
            {
                tokio::time::sleep(*pause).await;
            } else {
                return Err(error);
            }
        }
    }

    /// A 429 means that the server did nothing, so the call is sent again while the request timeout
    /// allows, and all other calls wait with it.
    async fn exchange(&self, client: &Client, call: &Call) -> Result<Reply, ApiError> {
        let deadline = Instant::now() + self.timeout;
        loop {
            let resume = self.learned().resume;
            if resume > Instant::now() {
                tokio::time::sleep_until(resume).await;
            }
            let (head, body) = send(client, call).await?.into_parts();
            let arrived = Timestamp::now();
            let reply = whole(head, body).await?;
            self.read_clock(&reply, arrived);
            let asked = reply.header("retry-after").and_then(|seconds| seconds.parse().ok());
            let resume = Instant::now() + Duration::from_secs(asked.unwrap_or(1).min(3600));
            if reply.head.status != StatusCode::TOO_MANY_REQUESTS || resume >= deadline {
                return Ok(reply);
            }
            let mut learned = self.learned();
            learned.resume = resume.max(learned.resume);
        }
    }

    fn read_clock(&self, reply: &Reply, arrived: Timestamp) {
        if !reply.head.status.is_success() && reply.status().is_none() {
            return;
        }
        let date = reply.header("date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
        let skew = date.map(|date| date.timestamp().duration_since(arrived));
        self.learned().skew = Some(skew.filter(|skew| skew.abs() >= LEAST_SKEW).unwrap_or_default());
    }

    async fn refusal(&self, client: &Client, call: &Call, reply: &Reply) -> ApiError {
        // For an API that it does not serve, the server sends the same plain 404 as a gateway.
        let is_bare_404 = reply.head.status == StatusCode::NOT_FOUND && reply.status().is_none();
        if is_bare_404 && self.serves(client, &call.url).await == Some(false) {
            return reply.as_it_is();
        }
        reply.refusal()
    }

    /// Whether discovery lists the resource that the URL is about. `None` if discovery fails too.
    async fn serves(&self, client: &Client, url: &str) -> Option<bool> {
        let found = pattern!("^/apis/([^/]+/[^/]+)/(?:namespaces/[^/]+/)?([^/?]+)").captures(url)?;
        let (_, [api_version, plural]) = found.extract();
        let list = async |url: String, field: &str| {
            let reply = self.exchange(client, &Call::get(url)).await.ok()?;
            reply.object(false).ok()?[field].as_array().cloned()
        };
        let groups = list("/apis".to_owned(), "groups").await?;
        let mut versions = groups.iter().flat_map(|group| group.items("versions"));
        if !versions.any(|version| version["groupVersion"] == api_version) {
            return Some(false);
        }
        let resources = list(format!("/apis/{api_version}"), "resources").await?;
        Some(resources.iter().any(|resource| resource["name"] == plural))
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn send(client: &Client, call: &Call) -> Result<http::Response<kube::client::Body>, ApiError> {
    let mut request = http::Request::builder().method(&call.method).uri(&call.url);
    if let Some(media_types) = call.accept {
        request = request.header(http::header::ACCEPT, media_types);
    }
    if let Some((content_type, _)) = &call.body {
        request = request.header(http::header::CONTENT_TYPE, *content_type);
    }
    let body = call.body().map_or(Vec::new(), |body| body.to_string().into_bytes());
    let request = request.body(body.into()).map_err(|error| ApiError::no_reply(error.to_string()))?;
    client.send(request).await.map_err(transport)
}

async fn whole(head: http::response::Parts, body: kube::client::Body) -> Result<Reply, ApiError> {
    Ok(Reply { head, body: body.collect().await.map_err(transport)?.to_bytes().into() })
}
