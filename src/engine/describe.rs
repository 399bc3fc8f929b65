//! A step as a report holds it, with commands that fit the run.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

use super::advice;
use super::script::{Script, commented};
use crate::plan::report::StepReport;
use crate::plan::{Address, Step, Target, Work, Write};
use crate::systems::Snapshot;
use crate::systems::harmless::withhold_carried;
use crate::systems::kubernetes::Object;
use crate::ui::Ui;

/// The check whose steps stand for what would turn another step's write down.
const OBSTACLE: &str = "obstacle:";

pub struct Describer<'a> {
    ui: &'a Ui,
    snapshot: &'a Snapshot,
    /// The file given with `--config`.
    config: Option<&'a Path>,
    /// The word of shell that names the run's database.
    database: &'a str,
    /// What was read, by context and address.
    objects: OnceCell<BTreeMap<(Option<String>, Address), &'a Object>>,
}

impl<'a> Describer<'a> {
    pub fn new(ui: &'a Ui, snapshot: &'a Snapshot, config: Option<&'a Path>, database: &'a str) -> Self {
        Self { ui, snapshot, config, database, objects: OnceCell::new() }
    }

    /// The steps of a plan, in run order.
    pub fn steps(&self, steps: &[Step]) -> Vec<StepReport> {
        let mut obstacles = BTreeMap::<&str, &str>::new();
        let mut reports = Vec::new();
        // A command must know of every mask that it will get, so as to become a comment.
        for step in steps {
            withhold_carried(step, &self.ui.redactor);
        }
        for step in steps {
            let mut report = self.step(step);
            let inherited = step.after.iter().find_map(|id| obstacles.get(id.as_str()).copied());
            if let Some(obstacle) = inherited.or(step.id.starts_with(OBSTACLE).then_some(step.id.as_str())) {
                obstacles.insert(&step.id, obstacle);
                let caveat = format!("not while {} stands", obstacle.escape_debug());
                report.command = commented(&self.ui.redactor.mask(&report.command), &caveat);
            }
            reports.push(report);
        }
        reports
    }

    pub fn step(&self, step: &Step) -> StepReport {
        let mut report = self.ui.describe(step, &self.snapshot.target);
        if let Work::Ready(change) = &step.work {
            report.command = self.with_script(step.cluster.as_ref(), |script| script.of(change));
        }
        advice::complete_step(&mut report, &self.snapshot.target, self.config);
        report
    }

    /// The command for one write, with no condition.
    pub fn command(&self, write: &Write, cluster: Option<&Target>) -> String {
        self.with_script(cluster, |script| script.line(write).text)
    }

    fn with_script(&self, cluster: Option<&Target>, print: impl FnOnce(&Script) -> String) -> String {
        let context = cluster.and_then(|cluster| cluster.context.clone());
        let object_of = |write: &Write| self.objects().get(&(context.clone(), write.target.clone())).copied();
        print(&Script {
            target: cluster.unwrap_or(&self.snapshot.target),
            redactor: &self.ui.redactor,
            object_of: &object_of,
            database: self.database,
        })
    }

    fn objects(&self) -> &BTreeMap<(Option<String>, Address), &'a Object> {
        self.objects.get_or_init(|| {
            let mut objects = BTreeMap::new();
            for (context, object) in self.snapshot.objects() {
                objects.insert((context.map(str::to_owned), object.address()), object);
            }
            objects
        })
    }
}
