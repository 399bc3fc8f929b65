//! What speaks against letting a Job start that has been held up. What it was made for may no longer hold.

use regex::Regex;

use super::repair;
use crate::systems::View;
use crate::systems::destructive::{clears_a_folder, destructive_part};
use crate::systems::kubernetes::kinds::{CRON_JOB, JOB};
use crate::systems::kubernetes::{Json, Object, container, intent, references};
use crate::words::pattern;

pub fn doubt(view: &View, job: &Object) -> Option<String> {
    let reads = view.track();
    is_called_off(view, job)
        .or_else(|| by_its_name(job))
        .or_else(|| by_what_it_runs(view, job))
        .or_else(|| by_its_commands_words(job))
        .or_else(|| makes_up_data(job))
        .or_else(|| is_past_its_date(view, job))
        .or_else(|| repair::unread(&reads.unanswered()))
}

/// To suspend a CronJob does not stop the Job that it has made, though that is often what is meant.
fn is_called_off(view: &View, job: &Object) -> Option<String> {
    let owner = job.controller().filter(|owner| owner["kind"] == *CRON_JOB.name)?;
    let schedule = view.if_recorded(|| view.get(&CRON_JOB.at(job.namespace(), owner.text("name"))))??;
    if schedule.is("spec.suspend") {
        return Some(format!("{schedule} has been suspended since it made {job}."));
    }
    intent::held_back(schedule)
}

fn destroying_words() -> &'static Regex {
    pattern!(
        r"\b(purge|wipe|reset|drop|truncate|destroy|teardown|restore|rollback|downgrade|revert|decommission|reseed|failover|switchover|promote|anon(ymi[sz]\w+)?|pseudonymi[sz]\w+|obfuscate|mask|redact|scramble|saniti[sz]e|shred|scrub|erase|delete|overwrite|in-place|revoke|invalidate|deactivate|deprovision|cancel|terminate)\b"
    )
}

/// The same words in the name of a program, a subcommand or a flag.
fn by_its_commands_words(job: &Object) -> Option<String> {
    let is_harmless = pattern!(r"(?i)connection reset|reset by peer|sed --in-place");
    for each in container::all(references::spec(job)) {
        let command = container::argv(each).join(" ").replace('_', " ");
        if let Some(word) = destroying_words().find(&is_harmless.replace_all(&command, "")) {
            return Some(format!("By the word {} in its command, {job} may destroy data.", word.as_str()));
        }
    }
    None
}

fn by_its_name(job: &Object) -> Option<String> {
    let acts_on_everyone = pattern!(
        r"\b(all|every\w*|bulk|mass|force[d]?|expire|rotate|rotation|log-?out|sign-?out|ban|lock-?out|suspend|disable|seal|stop|shut-?down|kill|drain|evict|reboot|freeze|cutover|emergency|one-?off|hotfix|manual)\b"
    );
    let writes_to_people = pattern!(
        r"\b(e?mail(s|ing|er)?|newsletters?|campaigns?|sms|push|sale|promo(tions?)?|announce\w*|blast|marketing|broadcast|notify|notifications?|reminders?|refunds?|payouts?|disburse\w*|re-?(bill|charge|invoice|send)\w*|all-(customers|users|accounts))\b"
    );
    for (words, harm) in [
        (destroying_words(), "would destroy data once it runs"),
        (acts_on_everyone, "may have been meant for one moment, which is over"),
        (writes_to_people, "sends what cannot be taken back, and may be out of date"),
    ] {
        if let Some(word) = words.find(job.name()) {
            return Some(format!("By the word {} in its name, {job} {harm}.", word.as_str()));
        }
    }
    None
}

fn by_what_it_runs(view: &View, job: &Object) -> Option<String> {
    let scripts = container::all_that_runs(view, job.namespace().unwrap_or_default(), references::spec(job));
    if let Some(doubt) = destroys_data(job, &scripts) {
        return Some(doubt);
    }
    // Such a Job was meant for its hour, which may be over.
    let stops = pattern!(
        r"\bkubectl\b[^\n;&|]* (scale|drain|cordon|taint|rollout (undo|restart))\b|\breplicas\W{1,6}0\b.*/apis/|/apis/.*/scale\b|-X ?DELETE\b.*/apis?/|\bhelm rollback|\boperator (seal|step-down)\b|\b(shutdown|poweroff|reboot|SHUTDOWN|pg_terminate_backend|stop_app)\b|\b(systemctl|pg_ctl|patronictl|nodetool)\b[^\n;&|]* (stop|restart|pause|drain|decommission)\b"
    );
    // What it would put in place may have been overtaken while it waited.
    let deploys = pattern!(
        r"(?x) \b(kubectl|oc)\b[^\n;&|]*\ (apply|replace|set|patch\ (deploy|sts|stateful|daemon|svc|service|ingress)\w*)\b
        | \bhelm(file)?\ (upgrade|install|apply|sync) | \b(terraform|tofu|terragrunt|pulumi)\b[^\n;&|]*\ (apply|up)\b
        | \bargocd\ app\ | \bflux\ (reconcile|resume|suspend) | \bansible-playbook\b | \bgit\b[^\n;&|]*\ push\b | \b(cdk|serverless|sam)\ deploy\b
        | \b(s3|gsutil)\ (sync|rsync)\b"
    );
    // What is done to every user or record at once is seldom right at a time that nobody chose.
    let acts_on_everyone = pattern!(
        r"(?i)\b(scope|target|users|tenants|audience|segment|recipients)=(all|every|\*)|\ball=true|(maintenance|read.?only|kill.?switch)\w*\W{1,6}(true|on|1)\b|\ball[-_ ](users|customers|accounts|tenants)|--(confirm|force|overwrite|prune|yes-i|i-know|no-dry-run)|dry.?run=false|://\S*/admin/"
    );
    for (commands, harm) in [
        (stops, "would scale or stop something once it runs"),
        (deploys, "deploys something, which may be out of date"),
        (acts_on_everyone, "makes a change that someone should watch"),
    ] {
        if scripts.iter().any(|script| commands.is_match(script)) {
            return Some(format!("By its command, variables or files, {job} {harm}."));
        }
    }
    None
}

pub fn has_a_destructive_command(view: &View, workload: &Object) -> Option<String> {
    let namespace = workload.namespace().unwrap_or_default();
    destroys_data(workload, &container::all_that_runs(view, namespace, references::spec(workload)))
}

fn destroys_data(workload: &Object, scripts: &[String]) -> Option<String> {
    let mut part = scripts.iter().find_map(|script| destructive_part(script));
    // Many servers clear a cache or a lock file as they start.
    if part.is_none() && workload.kind == JOB && scripts.iter().any(|script| clears_a_folder(script)) {
        part = Some("rm".to_owned());
    }
    Some(format!(
        "By `{}` in its command, variables or files, {workload} would destroy data once it runs.",
        part?
    ))
}

fn makes_up_data(job: &Object) -> Option<String> {
    let word = pattern!(r"\b(demo|dummy|fake|mock|sample|fixtures?|test-?data)\b").find(job.name())?.as_str();
    let is_its_own = !job.namespace().unwrap_or_default().contains(word);
    is_its_own.then(|| format!("By the word {word} in its name, {job} may put made-up data among the real."))
}

fn is_past_its_date(view: &View, job: &Object) -> Option<String> {
    let spec = references::spec(job);
    let commands = container::all(spec).map(|each| container::argv(each).join(" "));
    let (setting, date) = container::variables(spec)
        .into_iter()
        .chain(commands)
        .find_map(|text| intent::past_date(view, &text))?;
    Some(format!("By its {setting}, {job} was for {date}, and may be out of date."))
}
