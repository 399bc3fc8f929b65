//! A plan under construction, with what each fault does to each workload.

use std::collections::BTreeMap;

use crate::plan::Plan;
use crate::systems::kubernetes::quota::Usage;

/// Where in a Pod's life a fault stops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The Pod is not created.
    Admission,
    /// The Pod is created and waits.
    Scheduling,
    /// The Pod starts and then goes wrong, so this must be repaired before the other gates open.
    Runtime,
}

#[derive(Default)]
pub struct Draft {
    pub plan: Plan,
    failing_output: bool,
    /// A step's ID, the index of a case in the scene, and how the step's fault stops that case.
    causes: Vec<(String, usize, Gate)>,
    /// Cases whose recorded failure had a cause that is gone, and how that is known.
    cleared: Vec<(usize, String)>,
    /// Cases that may fail if they start, for a reason that no step repairs.
    pub doubts: Vec<(usize, String)>,
    /// What steps will create, which quotas must have room for.
    pub room: Vec<(String, Usage)>,
    /// The older Jobs of each backlog by UID, with the step that decides what becomes of them.
    pub backlog: BTreeMap<String, String>,
}

impl Draft {
    pub fn new(failing_output: bool) -> Self {
        Self { failing_output, ..Self::default() }
    }

    /// Whether a reconciler reports a failure in its status object, for which it may be waiting on any leftover.
    pub fn has_failing_output(&self) -> bool {
        self.failing_output
    }

    pub fn cause(&mut self, id: &str, case: usize, gate: Gate) {
        let cause = (id.to_owned(), case, gate);
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }

    pub fn causes(&self, case: usize, gate: Gate) -> Vec<String> {
        self.causes
            .iter()
            .filter(|cause| (cause.1, cause.2) == (case, gate))
            .map(|cause| cause.0.clone())
            .collect()
    }

    pub fn all_causes(&self, case: usize) -> Vec<String> {
        [Gate::Admission, Gate::Scheduling, Gate::Runtime].map(|gate| self.causes(case, gate)).concat()
    }

    pub fn clear(&mut self, case: usize, how: String) {
        self.cleared.push((case, how));
    }

    pub fn cleared(&self, case: usize) -> Option<&str> {
        self.cleared.iter().find(|(each, _)| *each == case).map(|(_, how)| how.as_str())
    }
}

/// The operator's answer for one object, from a flag's values: `OBJECT=VALUE`, or a bare `VALUE`.
pub fn answer_for<'a>(values: &'a [String], object: &str) -> Option<&'a str> {
    let specific = values.iter().find_map(|value| value.strip_prefix(object)?.strip_prefix('='));
    specific.or_else(|| values.iter().map(String::as_str).find(|value| !value.contains('=')))
}
