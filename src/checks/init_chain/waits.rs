//! Waits that nothing ends.

use super::Link;
use crate::checks::calls;
use crate::checks::mend::Flaw;
use crate::plan::Finding;
use crate::systems::kubernetes::env::Env;
use crate::words::{pattern, sample};

pub(super) fn unbounded<'a>(links: &[Link<'_, 'a>]) -> Option<Flaw<'a>> {
    let workload = &links.first()?.scene.cases[links[0].case].workload;
    let is_endless = |link: &&Link| {
        let settings = calls::settings(link.scene, workload.top, &link.at);
        link.container["restartPolicy"] != "Always"
            && has_no_bound(&calls::commands(&settings, &Env::new()).join("\n"))
    };
    let names: Vec<&str> =
        links.iter().filter(is_endless).filter_map(|it| it.container["name"].as_str()).collect();
    let finding = Finding::warning(
        "unbounded",
        workload.id.clone(),
        format!("Nothing bounds the wait in {} of {}", sample(&names), workload.id),
    );
    let advice = if workload.is_job() {
        "Wrap each loop in `timeout 120`, or give the Job an activeDeadlineSeconds."
    } else {
        "Wrap each loop in `timeout 120`, so that it fails and is tried again. A Deployment accepts no activeDeadlineSeconds, and progressDeadlineSeconds only reports."
    };
    (!names.is_empty()).then(|| Flaw::new(finding.advice(advice), None))
}

/// A `timeout` bounds a loop only from outside it: inside, it bounds one attempt.
fn has_no_bound(script: &str) -> bool {
    let Some(start) = pattern!(r"\b(until\s|while\s+(!|true|:))").find(script) else { return false };
    let (before, rest) = script.split_at(start.start());
    let gives_up = pattern!(r"\bexit\s+[1-9]|\s-(ge|gt|le|lt)\s|\bSECONDS\b");
    !pattern!(r"\btimeout\s").is_match(before) && !gives_up.is_match(rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_loop_that_cannot_give_up_has_no_bound() {
        for (script, endless) in [
            ("sh -c until nc -z db 5432; do sleep 2; done", true),
            ("while ! timeout 2 nc -z db 5432; do sleep 2; done", true),
            ("timeout 120 sh -c 'until nc -z db 5432; do sleep 2; done'", false),
            ("until nc -z db 1; do n=$((n+1)); [ $n -ge 30 ] && exit 1; done", false),
            ("for n in $(seq 30); do nc -z db 1 && break; done", false),
            ("while read line; do echo $line; done <list", false),
        ] {
            assert_eq!(super::has_no_bound(script), endless, "{script}");
        }
    }
}
