//! The one place that decides whether a step may run unattended.
//!
//! A check says why it wants a step, what could be done, what each option rests on, and what it doubts. The step
//! is ready only if the operator has chosen, or if all of that leaves nothing to choose. Otherwise it is an open
//! decision.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::plan::{Change, Choice, Decision, Work};
use crate::systems::Reads;
use crate::words::{join, sample};

/// Why there is a step at all.
#[derive(Clone, Debug)]
pub enum Motive {
    /// The operator asked for this very change.
    Requested,
    /// The object fails now, or something that fails now leads to it.
    Failure,
    /// It costs money or capacity, and that was measured.
    Waste,
    /// None of those is shown. The sentence says what is missing.
    Unproven(String),
}

/// What an option's value rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The operator gave it on the command line, which also answers every doubt.
    Operator,
    /// `triage.toml`, or the documented default that it overrides.
    Configured,
    /// A state that is known to have worked.
    Earlier,
    /// The objects' own structure: a reference, a selector, a name that something asks for.
    Reference,
    /// What was observed, such as an open socket or a quota's usage.
    Measured,
    /// What the cluster gives to an object that asks for nothing.
    ClusterDefault,
    /// A name that looks alike, the only candidate left, or one of several that are as good.
    Guess,
}

#[must_use]
pub struct Repair {
    question: String,
    flag: String,
    options: Vec<(Choice, Basis)>,
    doubts: Vec<String>,
    is_requested: bool,
}

const ALL_THE_SAME: &str = "Apply it all the same?";
const MAKE_THE_CHANGE: &str = "make the change";

impl Repair {
    pub fn new(motive: Motive, question: impl Into<String>) -> Self {
        let is_requested = matches!(motive, Motive::Requested);
        let doubts = match motive {
            Motive::Requested | Motive::Failure | Motive::Waste => Vec::new(),
            Motive::Unproven(reason) => vec![reason],
        };
        Self { question: question.into(), flag: String::new(), options: Vec::new(), doubts, is_requested }
    }

    /// A repair that can be made in one way only. If it has to ask, its option is `apply`.
    pub fn only(motive: Motive, change: Change, basis: Basis) -> Self {
        Self::new(motive, ALL_THE_SAME).option("apply", MAKE_THE_CHANGE, change, basis)
    }

    /// `value` is what the operator types to choose it.
    pub fn option(
        mut self,
        value: impl Into<String>,
        label: impl Into<String>,
        change: Change,
        basis: Basis,
    ) -> Self {
        self.options.push((Choice { value: value.into(), label: label.into(), change }, basis));
        self
    }

    /// Something that a person should check first, as a sentence.
    pub fn doubt(self, doubt: impl Into<String>) -> Self {
        self.doubts([doubt.into()])
    }

    pub fn doubts(mut self, doubts: impl IntoIterator<Item = String>) -> Self {
        for doubt in doubts {
            if !self.doubts.contains(&doubt) {
                self.doubts.push(doubt);
            }
        }
        self
    }

    /// A read that had no answer may hide the very thing that speaks against the repair.
    pub fn rests_on(self, reads: &Reads) -> Self {
        self.doubts(unread(&reads.unanswered()))
    }

    /// The runbook's own flag for the decision, with a placeholder: `--role ROLE`. Without one, it is `--answer`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flag = flag.into();
        self
    }

    /// Takes the value of the runbook's own flag, if it was given.
    pub fn answer(mut self, answer: Option<&str>) -> Result<Self> {
        let Some(answer) = answer else { return Ok(self) };
        let Some(chosen) = self.options.iter().position(|(option, _)| option.value == answer) else {
            return Err(Error::usage(
                format!("{answer} does not answer `{}`: {}", self.flag, self.question),
                format!(
                    "Choose one of: {}.",
                    join(self.options.iter().map(|(option, _)| &option.value), ", ")
                ),
            ));
        };
        self.options = vec![(self.options.swap_remove(chosen).0, Basis::Operator)];
        Ok(self)
    }

    /// For a flag that takes no value, and stands for the first option.
    pub fn confirmed(mut self, is_confirmed: bool) -> Self {
        if let Some((_, basis)) = self.options.first_mut()
            && is_confirmed
        {
            *basis = Basis::Operator;
        }
        self
    }

    /// The value of the option that will be taken without a question, if there is one.
    pub fn settled(&self) -> Option<&str> {
        self.settled_at().map(|at| self.options[at].0.value.as_str())
    }

    fn settled_at(&self) -> Option<usize> {
        if let Some(chosen) = self.options.iter().position(|(_, basis)| *basis == Basis::Operator) {
            return Some(chosen);
        }
        let founded: Vec<usize> =
            (0..self.options.len()).filter(|at| self.options[*at].1 != Basis::Guess).collect();
        match founded[..] {
            [only] if self.doubts.is_empty() => Some(only),
            _ => None,
        }
    }

    pub fn decide(self) -> Work {
        let settled = self.settled_at();
        let mut options = Vec::new();
        for (mut option, basis) in self.options {
            // Whoever chooses still reads the doubts before they confirm, and so does the ticket's reader.
            option.change.notes.extend(self.doubts.iter().cloned());
            option.change.option = Some(option.value.clone());
            option.change.is_inferred = !self.is_requested && basis != Basis::Operator;
            options.push(option);
        }
        match settled {
            Some(at) => Work::Ready(options.swap_remove(at).change),
            None => Work::Open(Decision {
                question: self.question,
                flag: self.flag,
                doubts: self.doubts,
                options,
            }),
        }
    }
}

/// The doubt of a repair that rests on these reads, which had no answer.
pub fn unread(unanswered: &BTreeSet<String>) -> Option<String> {
    (!unanswered.is_empty()).then(|| format!("It rests on what could not be read: {}.", sample(unanswered)))
}

/// Adds the doubts that show only once a step's writes are final. A step that was ready then asks.
pub fn reconsider(work: &mut Work, doubts_of: impl Fn(&Change) -> Vec<String>) {
    let mut doubts = Vec::new();
    for change in work.changes_mut().into_iter().filter(|change| change.is_inferred) {
        for doubt in doubts_of(change) {
            if !change.notes.contains(&doubt) {
                change.notes.push(doubt.clone());
                if !doubts.contains(&doubt) {
                    doubts.push(doubt);
                }
            }
        }
    }
    match work {
        Work::Ready(change) if !doubts.is_empty() => {
            let value = change.option.clone().unwrap_or_default();
            let only = Choice { value, label: MAKE_THE_CHANGE.into(), change: std::mem::take(change) };
            let question = ALL_THE_SAME.into();
            *work = Work::Open(Decision { question, flag: String::new(), doubts, options: vec![only] });
        }
        Work::Open(decision) => {
            for doubt in doubts {
                decision.doubts.push(with_its_options(doubt, &decision.options));
            }
        }
        _ => {}
    }
}

/// Says which options a doubt is about, unless it is about all of them.
fn with_its_options(doubt: String, options: &[Choice]) -> String {
    let doubted: Vec<&Choice> =
        options.iter().filter(|option| option.change.notes.contains(&doubt)).collect();
    if doubted.len() == options.len() {
        return doubt;
    }
    format!("If you choose {}: {doubt}", join(doubted.iter().map(|option| &option.value), " or "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const BASES: &[Basis] = &[
        Basis::Configured,
        Basis::Earlier,
        Basis::Reference,
        Basis::Measured,
        Basis::ClusterDefault,
        Basis::Guess,
    ];

    fn repair(motive: Motive, bases: &[Basis]) -> Repair {
        let mut repair = Repair::new(motive, "Which?");
        for (at, basis) in bases.iter().enumerate() {
            repair = repair.option(at.to_string(), "", Change::default(), *basis);
        }
        repair
    }

    fn taken(repair: Repair) -> Option<String> {
        match repair.decide() {
            Work::Ready(change) => change.option,
            _ => None,
        }
    }

    #[test]
    fn the_only_option_is_not_taken_if_it_is_a_guess() {
        assert_eq!(taken(repair(Motive::Failure, &[Basis::Guess])), None);
    }

    #[test]
    fn one_founded_option_is_taken_among_guesses_and_two_are_a_question() {
        assert_eq!(taken(repair(Motive::Failure, &[Basis::Guess, Basis::Earlier])).as_deref(), Some("1"));
        assert_eq!(taken(repair(Motive::Failure, &[Basis::Reference, Basis::Earlier])), None);
    }

    #[test]
    fn a_decision_shows_a_late_doubt_before_the_choice_and_says_which_option_has_it() {
        let mut work = repair(Motive::Failure, &[Basis::Guess, Basis::Guess]).decide();
        reconsider(&mut work, |change| {
            let mut doubts = vec!["It is frozen.".to_owned()];
            if change.option.as_deref() == Some("1") {
                doubts.push("Data would be lost.".to_owned());
            }
            doubts
        });
        let Work::Open(decision) = work else { panic!("it should ask") };
        assert_eq!(decision.doubts, ["It is frozen.", "If you choose 1: Data would be lost."]);
    }

    /// A check may look at a step's work. Only `decide` makes it ready or open.
    #[test]
    fn no_check_decides_for_itself() {
        let makes_work = crate::words::pattern!(r"Work::Ready\((?:[^_]|_\w)|\b(?:Decision|Choice) \{");
        let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut paths = vec![source.join("checks"), source.join("runbooks")];
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path != source.join("checks/repair.rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                assert!(!makes_work.is_match(&text), "{} should build a Repair", path.display());
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_operator_settles_a_doubt(bases in prop::collection::vec(select(BASES), 1..5)) {
            let unproven = || Motive::Unproven("Nothing fails.".into());
            prop_assert_eq!(taken(repair(unproven(), &bases)), None);
            prop_assert_eq!(taken(repair(Motive::Failure, &bases).doubt("It may be meant.")), None);
            let last = (bases.len() - 1).to_string();
            prop_assert_eq!(taken(repair(unproven(), &bases).answer(Some(&last)).unwrap()), Some(last));
        }
    }
}
