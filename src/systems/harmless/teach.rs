//! Tells the redactor what was read: the secrets, the words that may be secrets, and the names.

use serde_json::Value;

use super::arguments::is_a_file;
use super::{Keep, private, rewrite, unknown_parts};
use crate::plan::redact::{Redactor, names_a_secret};
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::{Json, Object};
use crate::systems::{Answer, Request, Snapshot, host};
use crate::words::{is_mixed, is_plain, pattern};

/// A packed value, such as a keystore, has no end of words that read like keys.
const MOST_PARTS: usize = 100;
const MOST_QUOTABLE: usize = 1000;

const LONGEST_AS_A_LIST: usize = 200;

/// A certificate is shown to whoever connects.
pub fn is_only_certificates(text: &str) -> bool {
    pattern!(r"^(\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]*-----END CERTIFICATE-----)+\s*$")
        .is_match(text)
}

impl Snapshot {
    pub fn teach(&self, redactor: &Redactor) {
        redactor.publish_target(&self.target);
        for (request, answer) in &self.reads {
            match answer {
                Answer::Objects(objects) => {
                    for object in objects.items.iter() {
                        object.teach(redactor);
                    }
                }
                Answer::Host(host::Reply::Documents(documents)) => {
                    for document in documents {
                        teach(document, redactor);
                    }
                }
                Answer::HelmHistory(revisions) => {
                    for rendered in revisions.iter().flat_map(|revision| &revision.config) {
                        teach(rendered, redactor);
                    }
                }
                // A container may still hold a secret that has since been rotated.
                Answer::Environment(running) => {
                    for (name, value) in &running.values {
                        let keep = if names_a_secret(name) { Keep::Nothing } else { Keep::Settings };
                        learn(name, value, keep, redactor);
                    }
                }
                Answer::Watched(watched) => {
                    for moved in watched.writes.iter().flat_map(|write| &write.fields) {
                        let key = moved.path.0.last().map_or("", String::as_str);
                        suspect(key, moved.text.as_deref().unwrap_or_default(), redactor);
                    }
                }
                Answer::Clusters(members) => {
                    for member in members {
                        redactor.publish_target(&member.target);
                    }
                }
                _ => {}
            }
            if let Request::Get(at) = request {
                redactor.identify(&at.name);
            }
        }
        self.teach_logs(redactor);
    }
}

impl Object {
    pub fn teach(&self, redactor: &Redactor) {
        teach(self, redactor);
    }
}

fn teach(object: &Value, redactor: &Redactor) {
    redactor.publish(object.text("metadata.name"));
    if object["kind"] == "Secret" {
        let secret = Object::new(SECRET, serde_json::json!({"data": object["data"]}));
        let decoded = secret.data();
        for name in private::secret_names(object) {
            redactor.suspect(name);
        }
        for form in private::binary_keys(object).iter().flat_map(|(_, forms)| forms) {
            redactor.learn(form);
        }
        for (key, stored) in object.map("data").into_iter().chain(object.map("stringData")) {
            let value = decoded.get(key).map_or(stored, String::as_str);
            if is_only_certificates(value) {
                continue;
            }
            redactor.learn(value);
            if names_a_secret(key) || pattern!("(?i)code$").is_match(key) {
                redactor.learn_code(value.trim());
            }
            // Tools copy a Secret into annotations and logs as it is stored.
            redactor.learn(stored);
            if private::is_a_helm_release(object) {
                continue;
            }
            for form in private::rejoined(value.trim()) {
                redactor.suspect(&form);
            }
            for text in private::quotable(value).take(MOST_QUOTABLE) {
                redactor.suspect(text);
            }
            // What `config-leak` would find in a log must not be quoted from one.
            for part in private::parts(key, value).into_iter().take(MOST_PARTS) {
                redactor.learn(part);
                redactor.learn_fragments(part);
                // A parser that stumbles on its punctuation prints what stands after that, as a host or a port.
                for piece in
                    part.split(['@', '/', '#', '?', ':']).filter(|piece| is_a_word_with_digits(piece))
                {
                    redactor.suspect(piece);
                }
                for form in private::disguises(part) {
                    redactor.learn(&form);
                }
                if part.len() <= LONGEST_AS_A_LIST {
                    for form in private::as_lists(part) {
                        redactor.suspect(&form);
                    }
                }
            }
        }
    }
    rewrite(object, &mut |field| {
        let text = field.value.as_str()?;
        // These two are masked by their place, and only repeat what is learned elsewhere or is no text.
        let is_packed = field.within == "binaryData" || field.key.ends_with("/last-applied-configuration");
        let is_identifier = ["labels", "matchLabels"].contains(&field.within)
            || ["uid", "name", "image", "providerID", "volumeHandle", "volumeName"].contains(&field.key);
        if field.keep == Keep::All && is_identifier {
            for word in text.split([':', '@', '/']).chain([text]).filter(|word| word.len() >= 8) {
                redactor.identify(word);
            }
        } else if field.keep != Keep::All && !is_packed {
            learn(field.key, text, field.keep, redactor);
        }
        None
    });
}

fn is_a_word_with_digits(piece: &str) -> bool {
    pattern!("^[[:alpha:]]{3,}[0-9]{2,}[!*]?$").is_match(piece)
}

fn learn(key: &str, text: &str, keep: Keep, redactor: &Redactor) {
    // `REDIS_AUTH=disabled` must not take that word out of every sentence.
    let is_word =
        || pattern!("^[A-Za-z][a-z]{0,11}$").is_match(text) && !pattern!("(?i)pass|pw|token$").is_match(key);
    if keep == Keep::Nothing && !is_word() {
        redactor.learn(text);
        redactor.learn_fragments(text);
    } else if text.len() >= 8 {
        redactor.learn_within(text);
        suspect(key, text, redactor);
    }
}

pub(super) fn suspect(key: &str, text: &str, redactor: &Redactor) {
    for password in private::mixed_logins(text) {
        redactor.suspect(password);
    }
    // `Harbour-Kite24` is plain, and still more like a password than a name.
    for word in private::words(text) {
        // The host after a login stays readable.
        let word =
            word.rsplit_once('@').filter(|(login, _)| is_mixed(login)).map_or(word, |(login, _)| login);
        // A flag, a quantity, a path, or a thread such as `HikariPool-1`.
        let is_a_name = pattern!(r"^\PL|/|^[A-Za-z]+-[0-9]{1,2}$").is_match(word) || is_a_file(word);
        if word.len() >= private::SHORTEST && is_mixed(word) && !is_a_name {
            redactor.suspect(word);
        }
    }
    for part in unknown_parts(text, key, Keep::Words, &|word| word.len() < 8) {
        let word = &text[part];
        redactor.suspect(word);
        // A step may keep only some of a path.
        for segment in word.split('/').filter(|segment| word.len() < 200 && !is_plain(segment)) {
            redactor.suspect(segment);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_password_with_capitals_and_digits_is_masked_wherever_a_command_has_it() {
        let script = "fetch pg://app:Granite-Fox77@ledger --as reports%Harbour-Kite24 -Xmx1024m HikariPool-1 portal/Tiger_Lily42@orcl";
        let pod = json!({"kind": "Pod", "spec": {"containers": [{"command": ["sh", "-c", script]}]}});
        let redactor = Redactor::default();
        teach(&pod, &redactor);
        assert_eq!(redactor.text("+ fetch --as 'reports%Harbour-Kite24'"), "+ fetch --as '***'");
        assert_eq!(redactor.text("pg://app:Granite-Fox77@ledger"), "pg://app:***@ledger");
        assert_eq!(redactor.text("usage: <apiKey> FILE\nno file"), "usage: <apiKey> ***\nno file");
        assert_eq!(redactor.text("as portal/Tiger_Lily42@orcl"), "as portal/***@orcl");
        assert_eq!(redactor.text("HikariPool-1 has -Xmx1024m"), "HikariPool-1 has -Xmx1024m");
    }

    #[test]
    fn a_password_inside_a_file_cut_short_or_as_bytes_is_masked() {
        for (key, value, line, expected) in [
            (
                ".pgpass",
                "db:5432:shop:app:Marigold2024!",
                "args=('app', 'Marigold2024!')",
                "args=('app', '***')",
            ),
            (".netrc", "machine git login app password mellow-otter", "using mellow-otter", "using ***"),
            (
                "password",
                "mellow-otter#",
                "invalid port :mellow-otter after host",
                "invalid port :*** after host",
            ),
            ("password", "vT7qLm20", "Auth:[118 84 55 113 76 109 50 48]", "Auth:[***]"),
            ("urls", "amqp://a:mellow-otter@mq1,amqp://a:brisk-heron@mq2", "using brisk-heron", "using ***"),
            (
                "users",
                "\"a\" \"b\"\n\"app\" \"Copper!Kettle2291\n",
                "bad word Copper!Kettle2291",
                "bad word ***",
            ),
            ("acl", "user app on >sunshine\nuser ro off\n", "line 1: user app on >sunshine", "line 1: ***"),
            ("hosts", "db.internal app otter!mellow\n", "otter!mellow at db.internal", "*** at db.internal"),
            (
                "values",
                "kind: StatefulSet\n- name: fast-ssd\n",
                "StatefulSet - name: fast-ssd",
                "StatefulSet - name: fast-ssd",
            ),
            (
                "key",
                "q7Zt4LmX9vRb2NcK8sWd5HyJ3fPg6TaE",
                "| k='q7Zt4LmX9vRb2 |\n| NcK8sWd5HyJ3fPg6TaE' |",
                "| k='*** |\n| ***' |",
            ),
            ("key", "production-orders-Xk29fLq0a7", "in production-orders-db", "in production-orders-db"),
            ("app.yaml", "db:\n  password: >-\n    mellow-otter\n", "using mellow-otter", "using ***"),
            (
                "app.yaml",
                "token:\n  mellow-otter\nmode:\n  fast-lane\n",
                "mellow-otter fast-lane",
                "*** fast-lane",
            ),
            ("SMTP_LOGIN", "mailer:sunshine2024", "using sunshine2024", "using ***"),
            ("phrase", "tulip-anchor-gravel-moon", "is tulip anchor gravel moon", "is ***"),
            ("words", "tulip anchor gravel moon", "is tulipanchorgravelmoon", "is ***"),
            ("password", "ab/cd#Pferd@nacht99", "no host nacht99@db", "no host ***@db"),
            ("url", "amqp://a:mellow@otter@mq", "using mellow@otter", "using ***"),
            ("SEED", "ladder violin oak harbor", "bad ['ladder', 'violin', 'oak', 'harbor']", "bad ['***']"),
            ("SEED", "ladder violin oak harbor", "a ladder in the harbor", "a ladder in the harbor"),
            ("password", "Gr33n&Tea<Pot>91", "é Gr33n&#38;Tea&#60;Pot&#62;91 é", "é *** é"),
            ("TOTP_SECRET", "K5QXE3DPMFZWK4TT", "enter K5QX E3DP MFZW K4TT now", "enter *** now"),
            ("password", "vT7qLm20", "key 765437714c6d3230", "key ***"),
            (
                "config.json",
                r#"{"db":{"pw":"größe-Tür&wald<77"}}"#,
                r#"["gr\u00f6\u00dfe-T\u00fcr&wald<77"]"#,
                r#"["***"]"#,
            ),
            ("key", "9f86d081884c7d659a2feaa0c55ad015", "| 9f86d081884c7d659a2feaa0c55ad015 |", "| *** |"),
            ("key", "9f86d081884c7d659a2feaa0c55ad015", "| 9f86d081884c7d659a2feaa0c55ad0 |", "| *** |"),
        ] {
            let redactor = Redactor::default();
            teach(&json!({"kind": "Secret", "stringData": {key: value}}), &redactor);
            assert_eq!(redactor.text(line), expected);
        }
    }
}
