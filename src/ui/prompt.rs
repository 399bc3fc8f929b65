//! Questions to the operator. Each returns `None` if the terminal was interrupted or went away.

use dialoguer::{FuzzySelect, Input, Select};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};

use super::Ui;
use crate::plan::Decision;
use crate::words::excerpt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Apply,
    Skip,
    Details,
    Quit,
}

impl Reply {
    fn parse(typed: &str) -> Option<Self> {
        match typed.trim().to_lowercase().as_str() {
            "a" | "apply" => Some(Self::Apply),
            "s" | "skip" => Some(Self::Skip),
            "d" | "details" => Some(Self::Details),
            "q" | "quit" => Some(Self::Quit),
            _ => None,
        }
    }
}

impl Ui {
    pub async fn ask_step(&self, number: usize) -> Option<Reply> {
        let typed = ask(move || {
            Input::<String>::new()
                .with_prompt(format!("Step {number}: (a)pply, (s)kip, (d)etails or (q)uit"))
                .default("d".into())
                .validate_with(|typed: &String| Reply::parse(typed).map(drop).ok_or("Type a, s, d or q."))
                .interact_text()
        });
        Reply::parse(&typed.await?)
    }

    /// Whether the operator typed the name.
    pub async fn ask_name(&self, name: &str) -> Option<bool> {
        let prompt = format!("This is destructive. Type {} to go on", self.redactor.text(name));
        let typed = ask(move || Input::<String>::new().with_prompt(prompt).allow_empty(true).interact_text());
        Some(typed.await?.trim() == name)
    }

    /// The option that the operator picked, or `Some(None)` to leave the decision open.
    pub async fn ask_choice(&self, decision: &Decision) -> Option<Option<usize>> {
        let line = |text: &str| excerpt(&self.redactor.text(text));
        // The menu puts a colon after it.
        let prompt = line(decision.question.trim_end_matches('?'));
        let items: Vec<String> = std::iter::once("Leave it open".to_owned())
            .chain(decision.options.iter().map(|option| line(&option.value)))
            .collect();
        let picked = ask(move || Select::new().with_prompt(prompt).items(items).default(0).interact_opt());
        Some(picked.await?.and_then(|at| at.checked_sub(1)))
    }

    /// The line that the operator picked, by typing any part of it. `Some(None)` for Escape.
    pub async fn ask_among(&self, prompt: &'static str, lines: Vec<String>) -> Option<Option<usize>> {
        let (rows, columns) = console::Term::stderr().size();
        // A line that wraps would be left behind at each redraw.
        let fit = |line: &String| {
            console::truncate_str(line, usize::from(columns).saturating_sub(3), "…").into_owned()
        };
        let (lines, shown) =
            (Vec::from_iter(lines.iter().map(fit)), usize::from(rows).saturating_sub(4).max(3));
        ask(move || {
            FuzzySelect::new()
                .with_prompt(prompt)
                .items(lines)
                .max_length(shown)
                .default(0)
                .report(false)
                .interact_opt()
        })
        .await
    }

    /// A line that starts as `draft`.
    pub async fn ask_line(&self, prompt: &'static str, draft: String) -> Option<String> {
        ask(move || Input::<String>::new().with_prompt(prompt).with_initial_text(draft).interact_text()).await
    }
}

/// Runs a prompt on its own thread, so that a signal can end the wait for it.
async fn ask<T: Send + 'static>(prompt: impl FnOnce() -> dialoguer::Result<T> + Send + 'static) -> Option<T> {
    let _restore = Terminal(termios::tcgetattr(std::io::stdin()).ok());
    // Keys pressed during a long wait must not answer a question that nobody has read.
    let _ = termios::tcflush(std::io::stdin(), QueueSelector::IFlush);
    tokio::task::spawn_blocking(prompt).await.ok()?.ok()
}

/// Puts the terminal back, however the prompt ended.
struct Terminal(Option<Termios>);

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some(settings) = &self.0 {
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, settings);
        }
        let _ = console::Term::stderr().show_cursor();
    }
}
