//! What Pods have written. It may have a secret that no object has, or that a Secret had earlier.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::Value;

use super::arguments::{is_a_file, possible_passwords};
use super::needed::is_read;
use super::private::mixed_logins;
use super::teach::suspect;
use super::{Keep, unknown_parts};
use crate::plan::Address;
use crate::plan::redact::Redactor;
use crate::systems::kubernetes::kinds::{EVENT, POD, SECRET};
use crate::systems::kubernetes::{Json, Object, pod, references};
use crate::systems::{Answer, List, Request, Snapshot};
use crate::words::{excerpt, is_mixed, is_plain, pattern, sample, uncoloured};

/// What a container has written: its log, its last message, or the output of a probe or a hook in an event.
struct Output<'a> {
    pod: Address,
    text: Cow<'a, str>,
}

impl Snapshot {
    /// Checks read the lines as they are. On the way out they lose what may be a secret.
    pub(super) fn teach_logs(&self, redactor: &Redactor) {
        let unchecked = self.unchecked_pods();
        let outdated = self.pods_older_than_their_secrets();
        for Output { pod, text } in self.outputs(|_| true) {
            suspect_random_words(&text, redactor);
            withhold_keys(&text, redactor);
            if let Some((_, reason)) = unchecked.get(&pod) {
                suspect("", &text, redactor);
                redactor.distrust(&text, reason);
            } else if outdated.contains(&pod) {
                suspect("", &text, redactor);
            }
        }
    }

    /// For each Pod that uses a Secret which was not read, why its lines cannot be checked.
    pub fn unchecked_pods(&self) -> BTreeMap<Address, (&Object, String)> {
        let mut read = BTreeSet::new();
        for (request, answer) in &self.reads {
            let is_whole = !matches!(request, Request::List(list) if list.metadata_only);
            if let Answer::Objects(objects) = answer
                && objects.kind == SECRET
                && is_whole
            {
                read.extend(objects.items.iter().map(|secret| (secret.namespace(), secret.name())));
            }
        }
        let mut unchecked = BTreeMap::new();
        for (_, pod) in self.objects().filter(|(_, object)| object.kind == POD) {
            let mut unread = secrets_of(pod);
            unread.retain(|name| !read.contains(&(pod.namespace(), *name)));
            if !unread.is_empty() {
                unchecked.insert(pod.address(), (pod, format!("Secret {} was not read", sample(unread))));
            }
        }
        unchecked
    }

    /// The reads of the Secrets whose values may be in the lines that this JSON quotes.
    ///
    /// A Pod may log any Secret of its namespace: one that it has fetched from the API, or that a client has sent.
    /// Its own are asked for by name too, since many who may get a Secret may not list them.
    pub fn secrets_behind(&self, json: &str) -> BTreeSet<Request> {
        let is_quoted = |line: &str| {
            let said = excerpt(line);
            let start = Value::from(&said[..said.floor_char_boundary(40)]).to_string();
            !said.is_empty() && json.contains(&start[1..start.len() - 1])
        };
        let is_listed = |namespace: Option<&str>| {
            let whole = [Request::list(SECRET, namespace), Request::list(SECRET, None)];
            whole.iter().any(|list| matches!(self.reads.get(list), Some(Answer::Objects(_))))
        };
        let unchecked = self.unchecked_pods();
        let mut reads = BTreeSet::new();
        for output in self.outputs(|pod| !is_listed(pod.namespace.as_deref())) {
            let Some(namespace) = output.pod.namespace.as_deref() else { continue };
            if !output.text.lines().any(is_quoted) {
                continue;
            }
            // Helm's records are large, and only repeat what it has installed.
            let fields = Some("type!=helm.sh/release.v1".to_owned());
            reads.insert(Request::List(List { fields, ..List::of(SECRET, Some(namespace)) }));
            if let Some((pod, _)) = unchecked.get(&output.pod) {
                let own = secrets_of(pod).into_iter().map(|name| SECRET.at(Some(namespace), name));
                reads.extend(own.map(Request::Get));
            }
        }
        reads
    }

    /// Such a Pod may log a value that its Secret no longer has.
    fn pods_older_than_their_secrets(&self) -> BTreeSet<Address> {
        let mut written = BTreeMap::new();
        for (_, secret) in self.objects().filter(|(_, object)| object.kind == SECRET) {
            written.insert((secret.namespace(), secret.name()), secret.last_written());
        }
        let mut outdated = BTreeSet::new();
        if written.is_empty() {
            return outdated;
        }
        for (_, pod) in self.objects().filter(|(_, object)| object.kind == POD) {
            let is_newer =
                |name| written.get(&(pod.namespace(), name)).is_some_and(|time| *time > pod.created());
            if secrets_of(pod).into_iter().any(is_newer) {
                outdated.insert(pod.address());
            }
        }
        outdated
    }

    fn outputs(&self, is_wanted: impl Fn(&Address) -> bool) -> Vec<Output<'_>> {
        let mut outputs = Vec::new();
        for read in &self.reads {
            if let (Request::Log { pod, timed, .. }, Answer::Text(log)) = read
                && is_wanted(pod)
            {
                // A line is quoted without its time.
                let text = if *timed { pattern!(r"(?m)^\S+ ").replace_all(log, "") } else { log.into() };
                outputs.push(Output { pod: pod.clone(), text });
            }
        }
        for (_, pod) in self.objects().filter(|(_, object)| object.kind == POD) {
            for (status, _) in pod::statuses(pod) {
                for state in ["state", "lastState"] {
                    if let Some(message) = status[state].opt("terminated.message")
                        && is_wanted(&pod.address())
                    {
                        outputs.push(Output { pod: pod.address(), text: uncoloured(message) });
                    }
                }
            }
        }
        for (_, event) in self.objects().filter(|(_, object)| object.kind == EVENT) {
            let pod = POD.at(
                event.opt("involvedObject.namespace").or(event.namespace()),
                event.text("involvedObject.name"),
            );
            if quotes_a_command(event) && is_wanted(&pod) {
                outputs.push(Output { pod, text: uncoloured(event.text("message")) });
            }
        }
        outputs
    }
}

/// The kubelet has its own words for a probe over HTTP, TCP or gRPC, and for one that has timed out.
pub fn quotes_a_command(event: &Value) -> bool {
    let is_the_kubelets = pattern!(
        r#"probe failed: *($|Get "|dial tcp |HTTP probe failed with statuscode: [0-9]+$|timeout: )"#
    );
    ["Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"].contains(&event.text("reason"))
        && !is_the_kubelets.is_match(event.text("message"))
}

/// The names of the Secrets that its containers can see. Only the kubelet sees the one that it pulls an image with.
fn secrets_of(pod: &Object) -> BTreeSet<&str> {
    let mut all = references::of(pod.at("spec"));
    all.retain(|used| used.kind == SECRET && !used.pointer.starts_with("/imagePullSecrets"));
    all.into_iter().map(|used| used.name).collect()
}

/// A password may be in no object, as when an agent writes it to a file. The IDs that checks count are seldom of mixed case.
fn suspect_random_words(text: &str, redactor: &Redactor) {
    let words = pattern!(r"[[:alnum:]+!#%^*~_-]{10,}").find_iter(text).map(|word| word.as_str());
    let mixed: BTreeSet<&str> = words.filter(|word| is_mixed(word)).collect();
    // Such as `Http2Client`, or `AmazonS3Exception`.
    let is_a_class = pattern!("^([A-Z]{1,3}[a-z]{2,})*[A-Z]{0,4}[0-9]{1,3}([A-Z][a-z]{2,})+$");
    for word in mixed.into_iter().filter(|word| !is_plain(word) && !is_a_class.is_match(word)) {
        redactor.suspect(word);
    }
    // After a dot, such a word is a class of Java's.
    let with_signs =
        pattern!(r#"(?:^|[\s'"(,=:\[])([[:alnum:]][[:alnum:]+!#%^*~_$&?@-]{7,})(\.\w)?"#).captures_iter(text);
    for word in with_signs.filter(|word| word.get(2).is_none()) {
        if word[1].contains(['$', '&', '?', '@']) && is_mixed(&word[1]) {
            redactor.suspect(&word[1]);
        }
    }
    for password in mixed_logins(text) {
        redactor.suspect(password);
    }
}

/// A key of one case looks like an ID. So it is masked where its line is quoted, and not where a check names it as an ID.
fn withhold_keys(text: &str, redactor: &Redactor) {
    for line in text.lines().filter(|line| may_have_arguments(line) || has_a_random_run(line)) {
        redactor.search_if_quoted(line.trim(), keys_in);
        redactor.search_if_quoted(&excerpt(line), keys_in);
    }
}

/// The words of a log line that may be a key or a password, and that the line does not name as an ID.
pub fn keys_in(line: &str) -> Vec<Range<usize>> {
    let mut parts = arguments_in(line);
    if has_a_random_run(line) {
        let unknown = unknown_parts(line, "", Keep::Words, &|_| false);
        parts.extend(unknown.into_iter().filter(|part| has_a_random_run(&line[part.clone()])));
    }
    parts
}

/// What may be a password in a command that a line repeats. In a shell's trace, that is as much as in the script.
/// In any other line, it is a flag's value that has letters and digits.
pub(super) fn arguments_in(line: &str) -> Vec<Range<usize>> {
    if !may_have_arguments(line) {
        return Vec::new();
    }
    if let Some(prompt) = pattern!(r"^([0-9T:.Z-]+ )?\++ ").find(line) {
        let parts = possible_passwords(&line[prompt.end()..], "", &|_| false);
        return parts.into_iter().map(|part| prompt.end() + part.start..prompt.end() + part.end).collect();
    }
    let mut parts = Vec::new();
    for flag in
        pattern!(r#" (--?[A-Za-z][\w-]*)[ =]['"]?([A-Za-z][^\s'"/:]{7,})(?:$|[\s'"])"#).captures_iter(line)
    {
        let value = &flag[2];
        if !is_read(&flag[1]) && value.contains(|sign: char| sign.is_ascii_digit()) && !is_a_file(value) {
            parts.extend(flag.get(2).map(|value| value.range()));
        }
    }
    parts
}

fn may_have_arguments(line: &str) -> bool {
    line.contains(" -") || line.contains("+ ")
}

/// Twelve letters and digits in a row, with some of each, as in hex, base32 and the end of a UUID.
fn has_a_random_run(text: &str) -> bool {
    let is_random = |run: &str| {
        run.contains(|sign: char| sign.is_ascii_digit())
            && run.contains(|sign: char| sign.is_ascii_alphabetic())
    };
    pattern!("[[:alnum:]]{12,}").find_iter(text).any(|run| is_random(run.as_str()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::Target;
    use crate::systems::kubernetes::Objects;

    const KEY: &str = "9f86d081884c7d659a2feaa0c55ad015";

    #[test]
    fn a_key_that_is_in_no_object_is_masked_where_its_line_is_quoted() {
        for key in [KEY, "JBSWY3DPEHPK3PXP7QZ2", "3f2b8c1e-77aa-4d0e-9b21-c5e0a9d4f61b", "x9k2m4q7w1z8r5t3"] {
            let redactor = Redactor::default();
            withhold_keys(&format!("starting\n  vault gave {key},   which was refused\n"), &redactor);
            let quoted = format!("its log says: vault gave {key}, which was refused");
            assert_eq!(redactor.text(&quoted), "its log says: vault gave ***, which was refused");
            assert_eq!(redactor.text(&format!("{key} came twice")), format!("{key} came twice"));
        }
    }

    #[test]
    fn a_command_that_a_line_repeats_loses_what_may_be_its_password() {
        for (line, expected) in [
            ("+ report --queue mail -P sunshine@77x", "+ report --queue mail -P ***@***"),
            ("failed: walk -A n0c-auth-2291 --queue mail-2024", "failed: walk -A *** --queue mail-2024"),
            ("+ pg_isready -h ledger -p 5432", "+ pg_isready -h ledger -p 5432"),
        ] {
            let redactor = Redactor::default();
            withhold_keys(line, &redactor);
            assert_eq!(redactor.text(line), expected);
        }
    }

    #[test]
    fn a_traced_password_is_masked_whatever_is_known_of_the_pods_secret() {
        let line = "+ report --queue mail -P sunshine@77x";
        let pod = json!({
            "metadata": {"name": "web", "namespace": "shop", "creationTimestamp": "2026-06-01T10:00:00Z"},
            "spec": {"containers": [{"name": "main", "envFrom": [{"secretRef": {"name": "login"}}]}]},
        });
        for secret_created in [None, Some("2026-06-01T09:00:00Z"), Some("2026-06-01T11:00:00Z")] {
            let mut snapshot = Snapshot::new(Target::default());
            let address = POD.at(Some("shop"), "web");
            snapshot
                .reads
                .insert(Request::Get(address.clone()), Answer::Objects(Objects::new(POD, vec![pod.clone()])));
            let log = Request::Log { pod: address, container: "main".into(), previous: false, timed: false };
            snapshot.reads.insert(log, Answer::Text(line.into()));
            if let Some(time) = secret_created {
                let secret =
                    json!({"metadata": {"name": "login", "namespace": "shop", "creationTimestamp": time}});
                let answer = Answer::Objects(Objects::new(SECRET, vec![secret]));
                snapshot.reads.insert(Request::Get(SECRET.at(Some("shop"), "login")), answer);
            }
            let redactor = Redactor::default();
            snapshot.teach_logs(&redactor);
            assert!(!redactor.text(line).contains("sunshine"), "{secret_created:?}");
        }
    }

    #[test]
    fn an_id_stays_in_its_line() {
        let redactor = Redactor::default();
        redactor.identify("3f2b8c1e-77aa-4d0e-9b21-c5e0a9d4f61b");
        for line in [
            format!("failed trace_id={KEY}"),
            "no owner 3f2b8c1e-77aa-4d0e-9b21-c5e0a9d4f61b".into(),
            "java.security.X509Certificate is missing".into(),
        ] {
            withhold_keys(&line, &redactor);
            assert_eq!(redactor.text(&line), line);
        }
    }
}
