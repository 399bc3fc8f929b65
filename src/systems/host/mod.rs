//! The machine that triage runs on: its files, its certificates, its services and its processes.

mod act;
mod certificate;
mod kubeconfig;
mod served;
pub mod sweep;
mod view;

use std::io;
use std::path::Path;
use std::time::Duration;

pub use act::{perform, preflight};
use base64::Engine;
pub use certificate::Certificate;
pub use kubeconfig::Login;
use serde::{Deserialize, Serialize};
pub use served::Served;
pub(super) use view::evaluate;

use super::aws::flows;
use super::terraform::{modules, plans, view as terraform};
use super::{Answer, files};
use crate::input;

const PATIENCE: Duration = Duration::from_secs(5);

/// No file of certificates is larger.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Folder {
        path: String,
        recursive: bool,
    },
    Kubeconfig(String),
    Served(String),
    /// The same, for a client that asks for another name.
    ServedAs {
        server: String,
        name: String,
    },
    /// Whether the certificate of this context gets in.
    Login {
        file: String,
        context: String,
    },
    Unit(String),
    /// The server that a k3s agent has joined, from this file.
    AgentServer(String),
    /// What runs by itself, on the machine whose files are under this folder.
    Sweep(String),
    Text(String),
    /// The documents of a YAML or JSON file.
    Documents(String),
    /// The Kubernetes objects in a file or a folder.
    Manifests(String),
    /// The Terraform module calls under a folder.
    Modules(String),
    /// The Terraform plans in a file or a folder.
    Plans(String),
    Terraform(terraform::Query),
    /// The `.sql` files under a folder, and golang-migrate's, which may have any ending.
    Scripts(String),
    Exists(String),
    Flows(Box<flows::Search>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// Each certificate, with its file's path within the folder.
    Folder(Vec<(String, Certificate)>),
    Kubeconfig(Vec<Login>),
    Served(Served),
    /// Why it is refused, if it is.
    Login(Option<String>),
    /// What systemd calls its state, such as `active`.
    Unit(String),
    AgentServer(String),
    Sweep(sweep::Sweep),
    Flows(flows::Flows),
    Modules(modules::Tree),
    Plans(Vec<plans::RootPlan>),
    Terraform(terraform::Reply),
    /// Each file's path within the folder, and its text.
    Scripts(Vec<(String, String)>),
    Exists(bool),
    Documents(Vec<serde_json::Value>),
}

impl Query {
    pub fn describe(&self) -> String {
        match self {
            Self::Folder { path, .. }
            | Self::Kubeconfig(path)
            | Self::AgentServer(path)
            | Self::Sweep(path)
            | Self::Text(path)
            | Self::Documents(path)
            | Self::Modules(path)
            | Self::Plans(path)
            | Self::Scripts(path)
            | Self::Exists(path)
            | Self::Manifests(path) => {
                format!("read {path}")
            }
            Self::Terraform(query) => query.describe(),
            Self::Flows(search) => format!("read {}", search.path),
            Self::Served(server) | Self::ServedAs { server, .. } => {
                format!("get the certificate of {server}")
            }
            Self::Login { context, .. } => format!("log in to context {context}"),
            Self::Unit(name) => format!("ask systemd about {name}"),
        }
    }
}

pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub(super) async fn answer(query: &Query) -> Answer {
    let reply = async {
        Ok::<_, anyhow::Error>(Answer::Host(match query {
            Query::Text(path) => return Ok(Answer::Text(given(input::read_lossy(Path::new(path)))?)),
            Query::Documents(path) => Reply::Documents(given(files::documents(Path::new(path)))?),
            Query::Manifests(path) => Reply::Documents(given(files::objects(Path::new(path)))?),
            Query::Flows(search) => {
                let search = search.clone();
                Reply::Flows(given(tokio::task::spawn_blocking(move || flows::sum(&search)).await?)?)
            }
            Query::Modules(path) => Reply::Modules(given(modules::read(Path::new(path)))?),
            Query::Plans(path) => Reply::Plans(given(plans::read(Path::new(path)))?),
            Query::Terraform(query) => Reply::Terraform(terraform::answer(query).await?),
            Query::Scripts(folder) => {
                let is_script = |path: &std::path::PathBuf| {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    crate::words::pattern!(r"(?i:\.sql)$|^[0-9]+_.*\.(up|down)\.").is_match(&name)
                };
                let read = |path: std::path::PathBuf| {
                    Ok((input::below(Path::new(folder), &path), input::read_text(&path)?))
                };
                Reply::Scripts(given(
                    input::files(Path::new(folder), "")
                        .and_then(|all| all.into_iter().filter(is_script).map(read).collect()),
                )?)
            }
            Query::Exists(path) => Reply::Exists(Path::new(path).symlink_metadata().is_ok()),
            Query::Sweep(root) => Reply::Sweep(sweep::run(Path::new(root))?),
            Query::Folder { path, recursive } => {
                Reply::Folder(folder(Path::new(path), Path::new(""), *recursive)?)
            }
            Query::Kubeconfig(path) => {
                Reply::Kubeconfig(kubeconfig::logins(Path::new(path), &kubeconfig::parse(&text(path)?)?)?)
            }
            Query::Served(server) => Reply::Served(served::fetch(server, None).await?),
            Query::ServedAs { server, name } => Reply::Served(served::fetch(server, Some(name)).await?),
            Query::Login { file, context } => Reply::Login(kubeconfig::refusal(file, context).await),
            Query::Unit(name) => {
                let state =
                    act::run("systemctl", &["show", name, "--property=LoadState,ActiveState"], PATIENCE)
                        .await?;
                let of = |key| state.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
                Reply::Unit(
                    if of("LoadState=") == "loaded" { of("ActiveState=") } else { "not installed" }
                        .to_owned(),
                )
            }
            Query::AgentServer(path) => {
                let settings: serde_json::Value = text(path)?.parse()?;
                Reply::AgentServer(settings["ServerURL"].as_str().unwrap_or_default().to_owned())
            }
        }))
    };
    let is_file = !matches!(query, Query::Served(_) | Query::ServedAs { .. } | Query::Unit(_));
    // Flow logs and plans take as long as they are.
    let patience = if matches!(query, Query::Flows(_) | Query::Terraform(_)) {
        crate::flags::LONGEST_DURATION
    } else {
        PATIENCE
    };
    match tokio::time::timeout(patience, reply).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) => match error.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::NotFound) if is_file => Answer::Absent,
            Some(io::ErrorKind::PermissionDenied) if is_file => {
                Answer::Denied("permission denied; run it as root".into())
            }
            _ => Answer::Failed(format!("{error:#}")),
        },
        Err(_) => Answer::Failed(format!("no reply within {PATIENCE:?}")),
    }
}

/// The failure to read a file that the operator named keeps its hint, on a second line.
pub(super) fn given<T>(result: crate::error::Result<T>) -> anyhow::Result<T> {
    result.map_err(|error| anyhow::anyhow!("{}\n{}", error.message, error.hint))
}

fn text(path: &str) -> anyhow::Result<String> {
    std::fs::File::open(path)?;
    Ok(input::read_text(Path::new(path))?)
}

/// The kubelet links to its current certificate by an absolute path, which in a copied tree leads out of it.
fn within_folder(path: std::path::PathBuf) -> std::path::PathBuf {
    let Ok(target) = path.read_link() else { return path };
    let sibling = path.with_file_name(target.file_name().unwrap_or_default());
    let is_same_folder =
        match (path.parent(), target.parent().and_then(|folder| folder.strip_prefix("/").ok())) {
            (Some(own), Some(theirs)) => own.ends_with(theirs),
            _ => false,
        };
    if is_same_folder { sibling } else { path }
}

/// Whether it is a file that k3s has stopped using and renewing, but leaves in `server/tls`. On a release that still
/// uses one, the files beside it end on the same day.
pub fn is_left_by_k3s(folder: &str, file: &str) -> bool {
    folder.ends_with("server/tls") && ["client-kube-proxy.crt", "client-k3s-controller.crt"].contains(&file)
}

fn folder(root: &Path, below: &Path, recursive: bool) -> io::Result<Vec<(String, Certificate)>> {
    let mut entries = root.join(below).read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut found = Vec::new();
    for entry in entries {
        let name = below.join(entry.file_name());
        let path = within_folder(entry.path());
        let is_dynamic = entry.file_name() == "dynamic-cert.json";
        // The API server makes these for itself, and k3s never renews or serves them.
        let is_leftover = entry.file_name() == "temporary-certs";
        if entry.file_type()?.is_dir() && recursive && !is_leftover {
            found.extend(folder(root, &name, true)?);
        } else if (is_dynamic || path.extension().is_some_and(|it| it == "crt" || it == "pem"))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES)
        {
            let mut pem = std::fs::read(&path)?;
            if is_dynamic {
                // It is a Secret, as JSON.
                let secret: serde_json::Value = serde_json::from_slice(&pem).unwrap_or_default();
                pem = base64::engine::general_purpose::STANDARD
                    .decode(secret["data"]["tls.crt"].as_str().unwrap_or_default())
                    .unwrap_or_default();
            }
            found.extend(Certificate::all_in(&pem).into_iter().map(|it| (name.display().to_string(), it)));
        }
    }
    Ok(found)
}
