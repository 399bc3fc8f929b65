//! `triage.toml`: what a lock, a hook, a schema declaration or a status object looks like here,
//! and what must not be changed.

mod limits;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
pub use limits::Selector;
use limits::{Protected, ReadOnly};
use regex::Regex;
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Result};
use crate::input;
use crate::systems::kubernetes::{Json, Object};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Site {
    version: Option<u32>,
    /// The file given with `--config`.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    pub lock: Lock,
    pub hook: Hook,
    pub schema: Schema,
    pub status: Status,
    pub dns: Dns,
    pub pods: Pods,
    pub pdb: Pdb,
    pub do_not_disrupt: DoNotDisrupt,
    pub canary: Canary,
    pub worker: Worker,
    pub read_only: ReadOnly,
    pub protected: Protected,
}

impl Site {
    /// Reads `path`, or else `triage/triage.toml` in the user's configuration folder if it is there. What the
    /// user's own file marks read-only or protected stays so under any other.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let usual = input::xdg("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("triage.toml"));
        let own = match usual {
            Some(usual) if usual.exists() => Self::read(&usual)?,
            _ => Self::default(),
        };
        let Some(path) = path else { return Ok(own) };
        let mut site = Self::read(path)?;
        site.file = Some(path.to_owned());
        site.read_only.add(own.read_only);
        site.protected.add(own.protected);
        Ok(site)
    }

    fn read(path: &Path) -> Result<Self> {
        let invalid = |reason: String| {
            Error::cannot_run(
                format!("{} is not a valid configuration: {reason}", path.display()),
                "Correct the file; `triage explain configuration` lists every key.",
            )
        };
        let text = input::read_text(path)?;
        let site: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            invalid(format!("line {line}: {}", error.message()))
        })?;
        if let Some(version) = site.version.filter(|version| *version != VERSION) {
            return Err(invalid(format!(
                "it has version {version}, and this triage reads version {VERSION}"
            )));
        }
        if site.schema.migration_file.0.captures_len() < 2 {
            return Err(invalid("schema.migration-file needs a group that captures the version".into()));
        }
        if site.lock.stale_after.is_negative() || site.pods.startup_grace.is_negative() {
            return Err(invalid("a duration must not be negative".into()));
        }
        if site.schema.tables_key.matches("{version}").count() != 1 {
            return Err(invalid("schema.tables-key needs {version} in it, once".into()));
        }
        Ok(site)
    }
}

/// A regular expression from the configuration.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl Pattern {
    fn new(source: &str) -> Self {
        Self(Regex::new(source).expect("the default pattern is valid"))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The text without the parts that match.
    pub fn without(&self, text: &str) -> String {
        self.0.replace_all(text, "").into_owned()
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Regex::new(&String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lock {
    pub name: Pattern,
    pub state_keys: Vec<String>,
    /// Each value that means "held", with the value that releases it.
    pub release: BTreeMap<String, String>,
    pub time_keys: Vec<String>,
    pub holder_keys: Vec<String>,
    pub reason_keys: Vec<String>,
    pub stale_after: SignedDuration,
}

impl Default for Lock {
    fn default() -> Self {
        let release = [("locked", "unlocked"), ("held", "released"), ("true", "false")];
        Self {
            name: Pattern::new("(^|[-.])(lock|mutex)($|[-.])"),
            state_keys: strings(&["status", "state", "locked"]),
            release: release.map(|(held, free)| (held.into(), free.into())).into(),
            time_keys: strings(&[
                "locked-at",
                "acquired-at",
                "renewed-at",
                "heartbeat",
                "timestamp",
                "since",
            ]),
            holder_keys: strings(&["holder", "locked-by", "held-by", "holder-identity", "owner"]),
            reason_keys: strings(&["lock-reason", "reason"]),
            stale_after: SignedDuration::from_hours(1),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hook {
    pub annotations: Vec<String>,
    pub delete_policy_annotations: Vec<String>,
    pub owner_label: Pattern,
    /// Finalizers that only keep a hook around for its sync, and guard nothing outside the cluster.
    pub finalizer: Pattern,
}

impl Default for Hook {
    fn default() -> Self {
        Self {
            annotations: strings(&["argocd.argoproj.io/hook", "helm.sh/hook"]),
            delete_policy_annotations: strings(&[
                "argocd.argoproj.io/hook-delete-policy",
                "helm.sh/hook-delete-policy",
            ]),
            owner_label: Pattern::new("(^|/)owner$"),
            finalizer: Pattern::new("/(.*-)?hook(-|$)"),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Schema {
    pub migration_file: Pattern,
    pub version_key: String,
    pub tables_key: String,
}

impl Default for Schema {
    fn default() -> Self {
        Self {
            migration_file: Pattern::new(r"^v([0-9]+)\.sql$"),
            version_key: "version".into(),
            tables_key: "tables-v{version}".into(),
        }
    }
}

impl Schema {
    /// The version that a migration file's name stands for.
    pub fn version_of(&self, file: &str) -> Option<u64> {
        self.migration_file.0.captures(file)?.get(1)?.as_str().parse().ok()
    }

    pub fn tables_key(&self, version: u64) -> String {
        self.tables_key.replace("{version}", &version.to_string())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Status {
    pub name: Pattern,
    pub healthy: Vec<String>,
    pub unhealthy: Vec<String>,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            name: Pattern::new("(^|[-.])(status|health)($|[-.])"),
            healthy: strings(&["Healthy", "Ready", "Synced", "OK"]),
            unhealthy: strings(&["Progressing", "Degraded", "Unhealthy", "Failed", "Missing", "NotReady"]),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dns {
    pub namespace: String,
    /// The Service's name. Without it, the Service labelled `k8s-app=kube-dns`.
    pub service: Option<String>,
}

impl Default for Dns {
    fn default() -> Self {
        Self { namespace: "kube-system".into(), service: None }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Pods {
    /// How long a Pod that shows no error may take to become Ready.
    pub startup_grace: SignedDuration,
}

impl Default for Pods {
    fn default() -> Self {
        Self { startup_grace: SignedDuration::from_secs(60) }
    }
}

/// The annotations or labels that say who answers for a disruption budget, and until when.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pdb {
    pub owner: Pattern,
    pub expiry: Pattern,
}

impl Default for Pdb {
    fn default() -> Self {
        Self { owner: Pattern::new("(^|/)(owner|team)$"), expiry: Pattern::new("(^|/)expires(-at)?$") }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DoNotDisrupt {
    /// A Pod with such a label set to `true` means its annotation.
    pub opt_in_label: Pattern,
    pub keep: Vec<Selector>,
}

impl Default for DoNotDisrupt {
    fn default() -> Self {
        Self {
            opt_in_label: Pattern::new("^karpenter[^/]*/opt-in$|(^|/)do-not-disrupt(-opt-in)?$"),
            keep: Vec::new(),
        }
    }
}

/// What marks an object that is wrong on purpose, such as the input of a drift detector's self-test.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Canary {
    /// Tried on each label and annotation, as `key=value`.
    mark: Pattern,
}

impl Default for Canary {
    fn default() -> Self {
        Self {
            mark: Pattern::new(
                r"^[^=]*=(\w+-)?(protected|chaos)(-\w+)?$|(^|/)(protected=true$|purpose=.*canary)",
            ),
        }
    }
}

impl Canary {
    pub fn mark(&self, object: &Object) -> Option<String> {
        let entries = object.labels().into_iter().chain(object.map("metadata.annotations"));
        entries.map(|(key, value)| format!("{key}={value}")).find(|entry| self.mark.matches(entry))
    }
}

/// The lines that a worker logs for each job.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    pub received: Pattern,
    pub processed: Pattern,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            received: Pattern::new(r"(?i)\b(received|dequeued|picked up)\b"),
            processed: Pattern::new(
                r"(?i)\b(processed|completed|succeeded|finished (job|task)|(job|task) \S+ (finished|done))\b",
            ),
        }
    }
}
