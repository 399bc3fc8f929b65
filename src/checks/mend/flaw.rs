//! A wrong value, the values that could take its place, and what each of them rests on.

use super::Swap;
use crate::checks::repair::{Basis, Motive, Repair, unread};
use crate::plan::{Change, Condition, Finding};
use crate::systems::Reads;
use crate::words::quote;

pub struct Flaw<'a> {
    pub finding: Finding,
    /// The word that `--use` knows it by.
    pub wrong: String,
    pub fixes: Vec<Fix<'a>>,
    /// What a person should check before any of the fixes.
    pub doubts: Vec<String>,
    /// The cases of the scene that it keeps from working.
    pub cases: Vec<usize>,
    /// The one of those that is merely behind a wrong Service. That cannot be why its own Pods fail.
    pub backend: Option<usize>,
    /// What comes true once the cases have recovered.
    pub effects: Vec<Condition>,
}

pub struct Fix<'a> {
    pub value: String,
    /// "Call Service redis instead of 10.43.0.9"
    pub label: String,
    pub swaps: Vec<Swap<'a>>,
    pub basis: Basis,
}

impl<'a> Flaw<'a> {
    /// With no fix, a fault's advice becomes a step by hand.
    pub fn new(finding: Finding, case: Option<usize>) -> Self {
        Self {
            finding,
            wrong: String::new(),
            fixes: Vec::new(),
            doubts: Vec::new(),
            cases: case.into_iter().collect(),
            backend: None,
            effects: Vec::new(),
        }
    }

    pub fn fixes(self, wrong: impl ToString, fixes: impl IntoIterator<Item = Fix<'a>>) -> Self {
        let fixes = fixes.into_iter().filter(|fix| !fix.swaps.is_empty()).collect();
        Self { wrong: wrong.to_string(), fixes, ..self }
    }

    pub fn doubts(mut self, doubts: impl IntoIterator<Item = String>) -> Self {
        self.doubts.extend(doubts);
        self
    }

    /// As [`Repair::rests_on`], for the reads so far: the repair is put together only after other checks have read.
    pub fn rests_on(self, reads: &Reads) -> Self {
        self.doubts(unread(&reads.unanswered()))
    }

    /// A label's value, such as `true`, says little by itself.
    pub(super) fn is_a_selector(&self) -> bool {
        self.fixes.iter().flat_map(|fix| &fix.swaps).any(|swap| swap.pointer.starts_with("/spec/selector/"))
    }

    /// The choice among its fixes. `change` gives the change for the fix at an index.
    pub(super) fn repair(&self, mut change: impl FnMut(usize) -> Change) -> Repair {
        let question = if self.is_a_selector() {
            format!("Which Pods should {} select?", self.finding.object)
        } else {
            format!("What is meant in place of {}?", self.wrong)
        };
        let mut repair = Repair::new(Motive::Failure, question)
            .flag(format!("--use {}=VALUE", quote(&self.wrong)))
            .doubts(self.doubts.iter().cloned());
        if self.fixes.iter().all(|fix| fix.basis == Basis::Guess) {
            repair =
                repair.doubt("What is offered only looks alike, or is all that is left, and may be wrong.");
        }
        for (at, fix) in self.fixes.iter().enumerate() {
            repair = repair.option(&fix.value, &fix.label, change(at), fix.basis);
        }
        repair
    }

    /// Takes in the same flaw as another workload has it.
    pub(super) fn absorb(&mut self, other: Self) {
        self.cases.extend(other.cases);
        self.doubts.extend(other.doubts);
        for fix in other.fixes {
            let Some(own) = self.fixes.iter_mut().find(|own| own.value == fix.value) else { continue };
            own.swaps.extend(fix.swaps);
            if fix.basis == Basis::Guess {
                own.basis = Basis::Guess;
            }
        }
    }
}
