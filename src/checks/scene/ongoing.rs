//! Whether the failures in a log still go on. A program that only logs failures never says that they have ended.

use jiff::{SignedDuration, Timestamp};

use super::{Case, PODS_HEARD, Scene};
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{excerpt, pattern};

/// The time that a change takes to reach every Node, and a call that was on its way to end.
pub const TIME_TO_SETTLE: SignedDuration = SignedDuration::from_secs(5);

/// How much later than usual the next failure may be, before the failures count as over.
const LEEWAY: SignedDuration = SignedDuration::from_secs(15);

const FAILURES_COMPARED: usize = 10;

const BETWEEN_OUTAGES: SignedDuration = SignedDuration::from_mins(5);

impl<'a> Scene<'a> {
    /// The latest failure that one of the case's containers has logged, as evidence, if such failures go on.
    /// `changed` is the time of the last change that may have repaired them.
    pub fn ongoing_failure(
        &self,
        case: &Case<'a>,
        changed: Option<Timestamp>,
        is_a_failure: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let (pod, line) = self.ongoing_line(case, changed, is_a_failure)?;
        Some(format!("{} logs: {}", pod.name(), excerpt(line)))
    }

    /// The same line in full, and the Pod that logged it.
    pub fn ongoing_line(
        &self,
        case: &Case<'a>,
        changed: Option<Timestamp>,
        is_a_failure: impl Fn(&str) -> bool,
    ) -> Option<(&'a Object, &'a str)> {
        for pod in case.workload.active_pods().take(PODS_HEARD) {
            // A program that ends on its first failure logs only one in each run.
            let is_crashing = pod::last_restart(pod).is_some() && !pod::is_ready(pod);
            let settling = if is_crashing { SignedDuration::ZERO } else { TIME_TO_SETTLE };
            for container in pod.items("spec.containers") {
                let log = self.view.if_recorded(|| self.view.timed_log(pod, container.text("name")));
                let mut log = log.unwrap_or_default();
                log.retain(|(time, _)| changed.is_none_or(|changed| time.duration_since(changed) > settling));
                let failures = (0..log.len()).rev().filter(|at| is_a_failure(log[*at].1));
                let failures: Vec<usize> = failures.take(FAILURES_COMPARED).collect();
                let Some(&last) = failures.first() else { continue };
                if is_crashing || keeps_its_rhythm(&log, &failures, self.view.now()) {
                    return Some((pod, log[last].1));
                }
            }
        }
        None
    }

    /// The line by which a server is in no state for new clients: one that says so, or any warning that it keeps giving.
    pub fn warns_off_clients(&self, server: &Case<'a>) -> Option<String> {
        let says_so = pattern!(
            r"(?xi) pg_restore | \b(restoring|resharding|resyncing|importing|fenced|demoted|is\ corrupt(ed)?|decommission\w*)\b | split.?brain
            | (restore|recovery|migration|upgrade|maintenance)\ (is\ )?(in\ progress|mode) | no\ longer\ (the\ )?(primary|leader|master)
            | stale\ (copy|data|replica) | do\ not\ (connect|use|write) | will\ be\ lost"
        );
        let warns = pattern!(r"\b(WARN(ING)?|CRIT(ICAL)?|ALERT)\b|(?i:level)\W{1,4}warn");
        self.lately_logged(server, |line| says_so.is_match(line))
            .or_else(|| self.ongoing_failure(server, None, |line| warns.is_match(line)))
    }
}

/// Whether the next failure is not yet overdue, by the lines and the time between the `failures`, of which the latest
/// comes first.
fn keeps_its_rhythm(log: &[(Timestamp, &str)], failures: &[usize], now: Timestamp) -> bool {
    let pause = |pair: &[usize]| log[pair[0]].0.duration_since(log[pair[1]].0);
    // An earlier outage says nothing of the pace of this one. The last two failures always count.
    let of_this_outage = failures.windows(2).skip(1).take_while(|pair| pause(pair) < BETWEEN_OUTAGES).count();
    let pairs = failures.windows(2).take(1 + of_this_outage);
    let lines_between = pairs.clone().map(|pair| pair[0] - pair[1] - 1);
    let time_between = pairs.map(pause);
    let (Some(most_lines), Some(longest)) = (lines_between.clone().max(), time_between.max()) else {
        return false;
    };
    let lines_since = log.len() - failures[0] - 1;
    let time_since = now.duration_since(log[failures[0]].0);
    if lines_between.min() == Some(most_lines) {
        // A client that backs off waits twice as long each time.
        lines_since <= most_lines && time_since <= longest * 2 + LEEWAY
    } else {
        // Where calls fail by chance, as when one of a Service's Pods is wrong, a run of good ones proves little.
        lines_since <= (most_lines + 1) * 4 && time_since <= longest * 4 + LEEWAY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_outage_does_not_keep_a_later_one_alive() {
        let at = |second: i64| Timestamp::from_second(second).unwrap();
        let log = [
            (at(0), "failed"),
            (at(1800), "done"),
            (at(3600), "failed"),
            (at(3605), "failed"),
            (at(3610), "done"),
        ];
        assert!(!keeps_its_rhythm(&log, &[3, 2, 0], at(3612)));
        assert!(keeps_its_rhythm(&log[..4], &[3, 2, 0], at(3607)));
    }
}
