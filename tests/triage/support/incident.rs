//! The eight-fault incident, under any name and with any of its faults taken out.

use std::path::Path;

use super::lab::on_lab;
use super::{Namespace, Outcome};

pub struct Incident {
    namespace: String,
    edits: Vec<(String, String)>,
}

impl Incident {
    pub fn named(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), edits: Vec::new() }
    }

    /// Without the bystander workloads, which only cost time.
    pub fn small(namespace: &str) -> Self {
        Self::named(namespace)
            .with("for team in search media billing notify audit", "for team in")
            .with("for app in auth profile timeline fanout", "for app in timeline")
    }

    /// Replaces text in the incident's files.
    pub fn with(mut self, from: &str, to: &str) -> Self {
        self.edits.push((from.to_owned(), to.to_owned()));
        self
    }

    pub fn without_the_claim_fault(self) -> Self {
        // A claim that names no volume would take that of a test which runs beside this one.
        let own_volume = format!("local-path\n  volumeName: local-path-{}", self.namespace);
        self.with("fast-ssd-tier", &own_volume)
    }

    pub fn without_the_quota_fault(self) -> Self {
        self.with("--hard=pods=1", "--hard=pods=50")
    }

    pub fn without_the_egress_fault(self) -> Self {
        self.with("egress: []", "egress: [{}]")
    }

    pub fn without_the_rbac_fault(self) -> Self {
        self.with("kind: Role, name: migration-runner-role-v1", "kind: Role, name: migration-runner-role-v2")
            .with("condition=Failed", "condition=Complete")
    }

    pub fn stage(self) -> Namespace {
        let namespace = Namespace::new(&self.namespace);
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/incidents/bleater");
        let mut files: Vec<_> = (std::fs::read_dir(source).unwrap().map(Result::unwrap))
            .map(|entry| (entry.file_name(), std::fs::read_to_string(entry.path()).unwrap()))
            .collect();
        let own =
            [("bleater", self.namespace.clone()), ("local-path-1", format!("local-path-{}", self.namespace))];
        for (from, to) in own.into_iter().map(|(from, to)| (from.to_owned(), to)).chain(self.edits) {
            assert!(files.iter().any(|(_, text)| text.contains(&from)), "the incident has no {from:?}");
            files.iter_mut().for_each(|(_, text)| *text = text.replace(&from, &to));
        }
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Outcome::from(on_lab("bash").arg(folder.path().join("stage")).output().unwrap()).exits(0);
        namespace
    }
}
