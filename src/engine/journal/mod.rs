//! The write-ahead journal: a private file for each run, with one JSON record a line.
//!
//! It is the only place that holds objects and logs unredacted. Each record is on disk before the
//! request that it announces is sent. A run holds a lock on its file while it lives, and has a mark
//! in a second folder until it is known to have left no step half done.

mod past;
mod record;
mod ticket;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
pub use past::{Changed, Past, PastStep, PastWrite};
pub use record::{Begun, Record};
use record::{Head, Line, SCHEMA};

use crate::error::{Error, Result};
use crate::input::state_folder;
use crate::plan::report::Report;
use crate::systems::{Answer, Request, Snapshot};

const RUNS: &str = "runs";
const OPEN: &str = "open";

/// A name for a new file of evidence, in a folder that only the user can read.
pub fn evidence_file(runbook: &str) -> Result<PathBuf> {
    let hint = "Name a file with --evidence, or set XDG_STATE_HOME to a folder that you can write to.";
    let folder = state_folder("evidence")
        .ok_or_else(|| Error::cannot_run("there is no folder for the evidence", hint))?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    made.map_err(|error| Error::cannot_run(format!("cannot make {}: {error}", folder.display()), hint))?;
    Ok(folder.join(format!("{}-{runbook}.json", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"))))
}

/// Records that the run owes nothing. If that fails, the next run only looks once more.
pub fn settle(run: &str) {
    state_folder(OPEN).into_iter().for_each(|open| drop(std::fs::remove_file(open.join(run))));
}

pub fn user() -> Option<String> {
    ["SUDO_USER", "USER", "LOGNAME"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .or_else(|| Some(format!("uid {}", rustix::process::getuid().as_raw())))
}

pub struct Journal {
    pub id: String,
    pub path: PathBuf,
    file: File,
    /// A record failed, so the file may end in the middle of a line.
    torn: bool,
}

impl Journal {
    /// `report` and `command` are redacted already.
    pub fn create(report: Report, command: String, snapshot: &Snapshot) -> Result<Self> {
        let hint =
            "Nothing was changed. Free some space, or set XDG_STATE_HOME to a folder that you can write to.";
        let Some((runs, open)) = state_folder(RUNS).zip(state_folder(OPEN)) else {
            return Err(Error::cannot_run("there is no folder for the journal", hint));
        };
        let head = Head {
            schema: SCHEMA.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            runbook: report.runbook.clone(),
            target: report.target.clone(),
            user: user(),
            command: Some(command),
            findings: report.findings.clone(),
            report: Some(report),
        };
        let id = format!("{}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"), std::process::id());
        let path = runs.join(format!("{id}.jsonl"));
        let failed =
            |error| Error::cannot_run(format!("cannot start a journal in {}: {error}", runs.display()), hint);
        let mut journal = Self { file: create_private(&path).map_err(failed)?, id, path, torn: false };
        journal.begin(head, snapshot, &open).map_err(|error| {
            let _ = std::fs::remove_file(&journal.path);
            settle(&journal.id);
            failed(error)
        })?;
        Ok(journal)
    }

    fn begin(&mut self, head: Head, snapshot: &Snapshot, open: &Path) -> io::Result<()> {
        // Where the file system has no locks, a run that is alive passes for one that was cut short.
        let _ = self.file.lock();
        self.append(Record::Run(Box::new(head)))?;
        for (request, answer) in &snapshot.reads {
            if let (Request::Log { pod, container, previous, timed: false }, Answer::Text(text)) =
                (request, answer)
            {
                let (pod, container, text) = (pod.clone(), container.clone(), text.clone());
                self.append(Record::Log { pod, container, previous: *previous, text })?;
            }
        }
        create_private(&open.join(&self.id)).map(drop)
    }

    /// Returns once the record is on disk.
    pub fn append(&mut self, record: Record) -> io::Result<()> {
        self.append_all([record])
    }

    pub fn append_all(&mut self, records: impl IntoIterator<Item = Record>) -> io::Result<()> {
        let mut text = String::from(if self.torn { "\n" } else { "" });
        for record in records {
            text += &(serde_json::to_string(&Line { at: Timestamp::now(), record })? + "\n");
        }
        self.torn = true;
        self.file.write_all(text.as_bytes())?;
        self.torn = false;
        self.file.sync_data()
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(path)?;
    // A new file survives a crash only once its folder is synced too.
    File::open(folder)?.sync_all()?;
    Ok(file)
}
