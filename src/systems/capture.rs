//! A snapshot as a file that can be passed around.
//!
//! Whatever is not known to be harmless gives way to a digest, under a key that is made for this file
//! and never stored. Equal values stay equal, so a diagnosis can still compare them, and no guess
//! can be checked.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::harmless::{self, Field, Keep, Needed, is_only_certificates, private};
use super::host::Reply;
use super::kubernetes::exec::Environment;
use super::kubernetes::kinds::{SECRET, SERVICE};
use super::kubernetes::watch::Watched;
use super::kubernetes::{Json, Object, Objects, container, env};
use super::snapshot::SCHEMA;
use super::{Answer, Request, Snapshot, Trial, View};
use crate::error::{Error, Result};
use crate::plan::Address;
use crate::plan::redact::{MASK, Redactor, masked_parts, names_a_secret, replace_parts};
use crate::site::Site;
use crate::words::{hex, is_plain, join, pattern, uncoloured};

struct Veil<'a> {
    redactor: &'a Redactor,
    key: Hmac<Sha256>,
    needed: Needed<'a>,
    services: BTreeSet<&'a str>,
    /// The texts of objects that have lost something.
    veiled: RefCell<BTreeSet<String>>,
}

impl Snapshot {
    /// The file's text, with one read a line.
    pub fn capture(&self, site: &Site, redactor: &Redactor) -> Result<String> {
        self.without_bystanders().veiled(site, redactor)
    }

    fn veiled(&self, site: &Site, redactor: &Redactor) -> Result<String> {
        let mut key = [0; 64];
        getrandom::fill(&mut key).map_err(|error| {
            Error::cannot_run(format!("cannot make a key for the digests: {error}"), "Check /dev/urandom.")
        })?;
        let services = self.objects().filter(|(_, object)| object.kind == SERVICE);
        let veil = Veil {
            redactor,
            key: Hmac::new(&key.into()),
            needed: Needed::of(self, site),
            services: services.map(|(_, service)| service.name()).collect(),
            veiled: RefCell::default(),
        };
        let reads: BTreeMap<Request, Answer> =
            self.reads.iter().map(|(request, answer)| (request.clone(), veil.answer(answer))).collect();
        let mut veiled = self.clone();
        veiled.reads = reads;

        let unchecked = self.unchecked_pods();
        let mut lines = Vec::new();
        for (request, answer) in &veiled.reads {
            let mut line = json!({"request": veil.request(request), "answer": answer});
            match (request, answer) {
                (Request::Environment { pod, container, .. }, Answer::Environment(running)) => {
                    let running = veil.environment(running, [self, &veiled], pod, container);
                    line["answer"] = json!(Answer::Environment(running));
                }
                (Request::Log { pod, .. }, Answer::Text(_)) if let Some((_, reason)) = unchecked.get(pod) => {
                    line["unchecked"] = json!(format!("These lines may hold a secret, since {reason}."));
                }
                _ => {}
            }
            lines.push(line);
        }
        let mut reads = join(lines, ",\n");
        // The name of a key is also in `managedFields`, and in whatever refers to it.
        let names: BTreeSet<&str> =
            self.objects().flat_map(|(_, object)| private::secret_names(object)).collect();
        if !names.is_empty() {
            let words =
                pattern!(r"[\w-]{20,}").find_iter(&reads).filter(|word| names.contains(word.as_str()));
            let parts = words.map(|word| word.range()).collect();
            reads = replace_parts(&reads, parts, |part| veil.digest(reads[part].as_bytes()));
        }
        Ok(format!(
            "{{\"schema\":\"{SCHEMA}\",\"target\":{},\"observed_at\":\"{}\",\"reads\":[\n{}\n]}}\n",
            json!(redactor.clean(&self.target)),
            self.observed_at,
            reads,
        ))
    }
}

impl Veil<'_> {
    fn fingerprint(&self, value: &[u8]) -> String {
        hex(&self.key.clone().chain_update(value).finalize().into_bytes()[..8])
    }

    fn digest(&self, value: &[u8]) -> String {
        format!("{MASK}{}", self.fingerprint(value))
    }

    /// All but a running environment, which is veiled to agree with the veiled objects.
    fn answer(&self, answer: &Answer) -> Answer {
        let mut answer = answer.clone();
        match &mut answer {
            Answer::Objects(objects) => {
                let items = objects.items.iter().map(|object| self.object(object)).collect();
                *objects = Objects::new(objects.kind.clone(), items);
            }
            Answer::HelmHistory(revisions) => {
                for revision in revisions {
                    revision.description = self.text(&revision.description, "", Keep::Words);
                    revision.config = revision.config.iter().map(|object| self.object(object)).collect();
                }
            }
            Answer::Host(Reply::Documents(documents)) => {
                *documents = documents.iter().map(|document| self.object(document)).collect();
            }
            Answer::Host(Reply::Sweep(sweep)) => *sweep = self.redactor.clean(sweep),
            Answer::Watched(watched) => self.watched(watched),
            Answer::Text(text) => *text = self.log(text),
            Answer::Refused(text) | Answer::Denied(text) | Answer::Failed(text) => {
                *text = self.redactor.mask(text);
            }
            _ => {}
        }
        answer
    }

    /// What reads like a key may be an ID that a check counts, so equal words stay equal.
    fn log(&self, text: &str) -> String {
        let mut veiled = String::new();
        for line in self.redactor.mask(&uncoloured(text)).split_inclusive('\n') {
            let mut keys = harmless::keys_in(line);
            keys.retain(|key| !self.redactor.is_public(&line[key.clone()]));
            veiled +=
                &replace_parts(line, keys, |key| format!("__{}", self.fingerprint(line[key].as_bytes())));
        }
        veiled
    }

    /// A trial's manifest becomes what the check will make from the veiled objects, so that it finds the answer.
    fn request(&self, request: &Request) -> Request {
        let mut request = request.clone();
        match &mut request {
            Request::In { request, .. } => **request = self.request(request),
            Request::Trial(at, Trial::Create(text) | Trial::Apply(text)) => {
                let sent: Value = text.parse().unwrap_or_default();
                let whole = Object::new(at.kind.clone(), sent.clone());
                // What the check itself put there is in no object, and will be the same again.
                let mut manifest = self.fields(&whole, |field| match field.value.as_str() {
                    Some(text) if !self.veiled.borrow().contains(text) => Keep::All,
                    _ => self.needed.keep(&whole, field),
                });
                if let Some(fields) = manifest.as_object_mut() {
                    fields.retain(|key, _| sent.get(key).is_some());
                }
                *text = manifest.to_string();
            }
            _ => {}
        }
        request
    }

    fn watched(&self, watched: &mut Watched) {
        for write in &mut watched.writes {
            let Address { kind, name, .. } = &write.object;
            for moved in &mut write.fields {
                let Some(text) = &mut moved.text else { continue };
                let mut object =
                    json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}});
                moved.path.set(&mut object, json!(text));
                *text = moved.path.get(&self.object(&object)).as_str().unwrap_or(MASK).to_owned();
            }
        }
    }

    /// The text without what the redactor masks, and without what `keep` does not cover.
    fn text(&self, text: &str, key: &str, keep: Keep) -> String {
        let mut parts = self.needed.unknown_parts(text, key, keep);
        match masked_parts(text, &self.redactor.mask(text)) {
            // A text may have had the mask's characters all along.
            Some(masked) => parts.extend(masked.into_iter().filter(|part| text[part.clone()] != *MASK)),
            None => return self.digest(text.as_bytes()),
        }
        replace_parts(text, parts, |part| {
            let word = &text[part.clone()];
            if word == text || !text.contains(char::is_whitespace) {
                return self.digest(word.as_bytes());
            }
            // Checks parse YAML, JSON, SQL and shell, and this is a word in all of them.
            let name = format!("__{}", self.fingerprint(word.as_bytes()));
            if text[..part.start].trim_end().ends_with("\":") { format!("\"{name}\"") } else { name }
        })
    }

    /// A Secret's value. Only certificates and where it leads in the cluster stay readable, since the
    /// diagnosis of a refused or blocked connection rests on them.
    fn secret(&self, key: &str, value: &[u8]) -> String {
        let text = str::from_utf8(value).unwrap_or_default();
        let is_service = |host: &str| {
            let found = pattern!(r"^([a-z0-9-]+)(\.[a-z0-9-]+(\.svc(\.[a-z.]+)?)?)?$").captures(host);
            found.is_some_and(|found| {
                // One that does not exist may be the very fault.
                let is_local = found.get(2).is_none() || found.get(3).is_some();
                self.services.contains(&found[1]) || (is_local && is_plain(&found[1]))
            })
        };
        let is_host = pattern!("(?i)host(name)?$").is_match(key) && is_service(text);
        let is_port = pattern!("(?i)(^|pg|[-_.])port$").is_match(key) && text.parse::<u16>().is_ok();
        let url = url::Url::parse(text).ok().filter(|url| url.host_str().is_some_and(is_service));
        match url {
            _ if value.is_empty() || is_host || is_port || is_only_certificates(text) => text.to_owned(),
            Some(url) => {
                let place = &url[url::Position::BeforeHost..url::Position::AfterPort];
                format!("{}://{MASK}:{}@{place}", url.scheme(), self.digest(value))
            }
            None => self.digest(value),
        }
    }

    fn object(&self, object: &Value) -> Value {
        if !object.is_object() {
            return self.object(&json!({"document": object}))["document"].take();
        }
        self.fields(object, |field| self.needed.keep(object, field))
    }

    fn fields(&self, object: &Value, keep: impl Fn(Field) -> Keep) -> Value {
        let mut veil = |field: Field| {
            // kubectl's copy of the object says which fields a syncer has, and is veiled as the object is.
            if field.key.ends_with("/last-applied-configuration")
                && let Some(copy) = field.value.as_str().and_then(|text| text.parse::<Value>().ok())
                && copy.has("kind")
                && copy["kind"] == object["kind"]
            {
                return Some(json!(self.object(&copy).to_string()));
            }
            let keep = keep(field);
            let clear = match field.value {
                Value::String(text) => text.clone(),
                _ if keep == Keep::All => return None,
                number => number.to_string(),
            };
            let is_output = field.key == "message"
                && keep == Keep::All
                && (field.within == "terminated" || harmless::quotes_a_command(object));
            let veiled = if is_output { self.log(&clear) } else { self.text(&clear, field.key, keep) };
            if veiled == clear {
                return None;
            }
            self.veiled.borrow_mut().insert(clear);
            Some(json!(veiled))
        };
        let mut veiled = harmless::rewrite(object, &mut veil).unwrap_or_else(|| object.clone());
        if object["kind"] != "Secret" {
            return veiled;
        }
        for field in ["data", "stringData"].into_iter().filter(|field| object.has(field)) {
            let entry = |(key, value): (&String, &Value)| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let veiled = match field == "data" {
                    true => STANDARD.encode(self.secret(key, &STANDARD.decode(&text).unwrap_or(text.into()))),
                    false => self.secret(key, text.as_bytes()),
                };
                (key.clone(), json!(veiled))
            };
            veiled[field] = object[field].as_object().into_iter().flatten().map(entry).collect();
        }
        veiled
    }

    /// A running value agrees with its veiled configuration exactly if it did with the clear one.
    fn environment(
        &self,
        running: &Environment,
        snapshots: [&Snapshot; 2],
        pod: &Address,
        name: &str,
    ) -> Environment {
        let [clear, veiled] = snapshots.map(|snapshot| {
            let view = View::new(snapshot);
            let Some(pod) = view.get(pod).flatten() else { return BTreeMap::new() };
            let own =
                container::all(pod.at("spec")).find(|each| each.text("name") == name).unwrap_or(&Value::Null);
            let mut variables = env::configured(&view, pod.namespace().unwrap_or_default(), own).variables;
            for (name, (_, value)) in env::from_metadata(pod, own) {
                variables
                    .insert(name, env::Variable { value: value.to_owned(), source: None, derived: false });
            }
            variables
        });
        let value = |(name, value): (&String, &String)| {
            let variable = clear.get(name);
            let value = match (variable.and_then(|it| it.source), veiled.get(name)) {
                (_, Some(veiled)) if variable.is_some_and(|it| !running.differs(name, &it.value)) => veiled
                    .value
                    .split(|c| running.first_lines_only && c == '\n')
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
                (Some((source, key)), _)
                    if source.kind != SECRET && variable.is_some_and(|it| !it.derived) =>
                {
                    // Either name may be the one that marks it as a secret.
                    let is_secret = names_a_secret(key) || names_a_secret(name);
                    self.text(value, name, if is_secret { Keep::Nothing } else { Keep::Settings })
                }
                // `config-leak` looks for a URL that climbs, also when its key has since been removed.
                (None, _) if value.contains("/..") && !names_a_secret(name) => {
                    self.text(value, name, Keep::Settings)
                }
                (source, _) => self.secret(source.map_or("", |(_, key)| key), value.as_bytes()),
            };
            (name.clone(), value)
        };
        Environment { values: running.values.iter().map(value).collect(), ..running.clone() }
    }
}
