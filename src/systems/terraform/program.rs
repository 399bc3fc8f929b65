//! Runs `terraform` or `tofu`: to plan, and to change the state. It never applies.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::review::{self, Review};
use crate::input;
use crate::plan::terraform::{Adoption, Phase, StateVersion, Workspace};
use crate::systems::kubernetes::Json;
use crate::words::{excerpt, hex, join, pattern, sample, uncoloured};

/// The default is that of a root with no state yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub version: StateVersion,
    /// A digest of each managed instance, by address.
    pub instances: BTreeMap<String, String>,
}

/// The one that has initialized the folder: the other may write a state that this one cannot read.
pub(in crate::systems) fn usual(dir: &str) -> String {
    let lock = std::fs::read_to_string(Path::new(dir).join(".terraform.lock.hcl")).unwrap_or_default();
    // Terraform does not see these files, and would plan to destroy what they declare.
    let mut entries = Path::new(dir).read_dir().into_iter().flatten().flatten();
    let has_tofu_files =
        entries.any(|entry| pattern!(r"\.tofu(\.json)?$").is_match(&entry.file_name().to_string_lossy()));
    let is_tofu = lock.contains("tofu init")
        || (lock.is_empty() && (has_tofu_files || !input::is_installed("terraform")));
    if is_tofu { "tofu" } else { "terraform" }.to_owned()
}

/// A folder for files that have secrets, gone once this is dropped.
struct Private(PathBuf);

impl Private {
    fn new() -> Result<Self> {
        let path = std::env::temp_dir().join(format!("triage-{:016x}", getrandom::u64()?));
        std::fs::DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self(path))
    }

    fn file(&self) -> String {
        self.0.join("file").display().to_string()
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// It has a process group of its own, so that Ctrl-C does not cut a write to the state short.
async fn run(workspace: &Workspace, words: &[&str], with_vars: bool, rest: &[&str]) -> Result<String> {
    let program = &workspace.program;
    let mut command = tokio::process::Command::new(program);
    command
        .arg(format!("-chdir={}", workspace.dir))
        .args(words)
        .args(workspace.var_flags().filter(|_| with_vars))
        .args(rest);
    command.envs([("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")]).env_remove("TF_LOG");
    let output = command.stdin(Stdio::null()).process_group(0).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    if output.status.success() {
        return Ok(String::from_utf8(output.stdout)?);
    }
    // It quotes the configuration's lines and their values, which may be secrets.
    let said = uncoloured(&String::from_utf8_lossy(&output.stderr)).into_owned();
    let lines = said
        .lines()
        .map(|it| it.strip_prefix('│').unwrap_or(it))
        .filter(|it| !pattern!(r"^\s*([0-9]+:|[├│╷╵])").is_match(it));
    Err(anyhow!(
        "`{program} {}` failed: {}",
        join(words.iter().filter(|it| !it.starts_with('-')), " "),
        excerpt(&join(lines, " "))
    ))
}

/// It takes no lock, so that a dry run gets in nobody's way.
pub(in crate::systems) async fn plan(workspace: &Workspace) -> Result<Review> {
    let folder = Private::new()?;
    run(workspace, &["plan", "-lock=false", &format!("-out={}", folder.file())], true, &[]).await?;
    let text = run(workspace, &["show", "-json"], false, &[&folder.file()]).await?;
    Ok(review::parse(&text, &format!("the plan of {}", workspace.dir))?)
}

async fn pull(workspace: &Workspace) -> Result<String> {
    run(workspace, &["state", "pull"], workspace.state_takes_vars(), &[]).await
}

pub(in crate::systems) async fn state(workspace: &Workspace) -> Result<State> {
    pulled(&pull(workspace).await?, workspace)
}

/// Where there is no state, `state pull` prints nothing, or an empty state with no lineage.
fn pulled(text: &str, workspace: &Workspace) -> Result<State> {
    let is_blank = |state: Value| state["lineage"] == "" && state.items("resources").is_empty();
    if text.trim().is_empty() || text.parse().is_ok_and(is_blank) {
        return Ok(State::default());
    }
    summary(text)
        .with_context(|| format!("`state pull` prints no state that triage can read in {}", workspace.dir))
}

pub(in crate::systems) fn summary(text: &str) -> Option<State> {
    let state: Value = text.parse().ok().filter(|it: &Value| !it.text("lineage").is_empty())?;
    let mut instances = BTreeMap::new();
    for resource in state.items("resources").iter().filter(|it| it["mode"] == "managed") {
        let name = join(["module", "type", "name"].iter().filter_map(|key| resource.opt(key)), ".");
        for instance in resource.items("instances").iter().filter(|it| !it.has("deposed")) {
            let key = instance.get("index_key").map_or(String::new(), |it| format!("[{it}]"));
            instances.insert(
                format!("{name}{key}"),
                hex(&Sha256::digest(instance["attributes"].to_string())[..8]),
            );
        }
    }
    Some(State {
        version: StateVersion {
            lineage: state.text("lineage").to_owned(),
            serial: state["serial"].as_u64()?,
        },
        instances,
    })
}

impl State {
    /// Why the backup cannot take this state's place.
    pub fn bars_restore(&self, backup: &State, adoption: &Adoption) -> Option<String> {
        let is_other = |address: &&String| !adoption.imports.iter().any(|it| it.address == **address);
        let all = std::collections::BTreeSet::from_iter(
            self.instances.keys().chain(backup.instances.keys()).filter(is_other),
        );
        let changed =
            Vec::from_iter(all.into_iter().filter(|it| self.instances.get(*it) != backup.instances.get(*it)));
        match () {
            () if self.version.lineage != backup.version.lineage => {
                Some("this is another state or workspace".to_owned())
            }
            () => (!changed.is_empty())
                .then(|| format!("the state of {} has changed since the backup", sample(changed))),
        }
    }
}

pub(in crate::systems) async fn perform(adoption: &Adoption, phase: Phase) -> Result<()> {
    let workspace = &adoption.workspace;
    let text = pull(workspace).await?;
    let now = pulled(&text, workspace)?;
    let is_as_planned = match phase {
        Phase::BackUp | Phase::Stage => now.version == adoption.version,
        Phase::Import => now.version.lineage == adoption.version.lineage,
        // It compares the state with the backup.
        Phase::Restore => true,
    };
    ensure!(is_as_planned, "stale plan: the state has been written to since");
    match phase {
        Phase::BackUp => Ok(input::write_new(Path::new(&adoption.backup), &text)?),
        Phase::Stage => {
            // A block for an address that is in the state does nothing. So if the run ends between
            // these two, no plan would create a second resource.
            input::write_new(Path::new(&adoption.file), &adoption.text())?;
            let Err(error) = stage(adoption).await else { return Ok(()) };
            match restore(adoption).await {
                Ok(()) => Err(anyhow!("{error:#}. The state and the files are as they were")),
                Err(second) => Err(anyhow!(
                    "{error:#}. Do not apply: restoring {} failed too: {second:#}",
                    adoption.backup
                )),
            }
        }
        Phase::Import => {
            for import in &adoption.imports {
                ensure!(
                    !now.instances.contains_key(&import.address),
                    "stale plan: the state has {} by now",
                    import.address
                );
            }
            for (n, import) in adoption.imports.iter().enumerate() {
                run(workspace, &["import", "-lock-timeout=30s"], true, &[&import.address, &import.id])
                    .await?;
                if n == 0 && !adoption.version.exists() {
                    back_up_emptied(adoption).await?;
                }
            }
            tidy(adoption)
        }
        Phase::Restore => restore(adoption).await,
    }
}

/// The first import has made the state. Undo needs its lineage, to empty no other state than this one.
async fn back_up_emptied(adoption: &Adoption) -> Result<()> {
    let state: Value = pull(&adoption.workspace).await?.parse()?;
    let emptied = json!({
        "version": state["version"], "terraform_version": state["terraform_version"],
        "lineage": state["lineage"], "serial": 0, "outputs": {}, "resources": [],
    });
    Ok(input::write_new(Path::new(&adoption.backup), &format!("{emptied:#}\n"))?)
}

async fn stage(adoption: &Adoption) -> Result<()> {
    if !adoption.stale.is_empty() {
        let (stale, spare) = (Vec::from_iter(adoption.stale.iter().map(String::as_str)), Private::new()?);
        run(
            &adoption.workspace,
            &["state", "rm", "-lock-timeout=30s", &format!("-backup={}", spare.file())],
            adoption.workspace.state_takes_vars(),
            &stale,
        )
        .await?;
    }
    let objections = plan(&adoption.workspace).await?.objections(&adoption.imports);
    ensure!(
        objections.is_empty(),
        "the new plan does more than import: {}",
        join(objections.iter().take(8), "; ")
    );
    Ok(())
}

async fn restore(adoption: &Adoption) -> Result<()> {
    let now = state(&adoption.workspace).await?;
    if !adoption.version.exists() && !now.version.exists() {
        return tidy(adoption);
    }
    let text = input::read_text(Path::new(&adoption.backup))?;
    let backup = summary(&text).with_context(|| format!("{} is not a state", adoption.backup))?;
    if let Some(reason) = now.bars_restore(&backup, adoption) {
        return Err(anyhow!("stale plan: {reason}"));
    }
    if now.instances != backup.instances {
        // With the next serial it needs no -force, and Terraform refuses it if someone has written meanwhile.
        let (next, folder) = (
            pattern!(r#""serial":\s*[0-9]+"#)
                .replace(&text, format!("\"serial\": {}", now.version.serial + 1)),
            Private::new()?,
        );
        input::write_new(Path::new(&folder.file()), &next)?;
        run(
            &adoption.workspace,
            &["state", "push", "-lock-timeout=30s"],
            adoption.workspace.state_takes_vars(),
            &[&folder.file()],
        )
        .await?;
    }
    tidy(adoption)
}

/// Removes the import blocks, unless someone has edited their file.
fn tidy(adoption: &Adoption) -> Result<()> {
    if std::fs::read_to_string(&adoption.file).is_ok_and(|it| it == adoption.text()) {
        std::fs::remove_file(&adoption.file).with_context(|| format!("cannot remove {}", adoption.file))?;
    }
    Ok(())
}
