//! What a worker's log says about each of the four causes.

use std::collections::{BTreeMap, BTreeSet};

use crate::site::Worker;
use crate::words::{excerpt, pattern};

#[derive(Debug, Default)]
pub struct Signs {
    /// A server that refused it as it started.
    pub refused: Option<Refusal>,
    /// A port on its own machine that it calls, and the line.
    pub local: Option<(u16, String)>,
    /// Variables that it says it lacks.
    pub unset: BTreeSet<String>,
    pub received: usize,
    pub processed: usize,
    /// What it receives, it calls a job or a task.
    pub names_jobs: bool,
    /// How many jobs it takes at once, going by those that it received before it finished any.
    pub at_once: usize,
    pub lines: usize,
    /// Each log by itself.
    runs: Vec<Run>,
    /// The line in which it says that it has thrown a job away.
    pub discarded: Option<String>,
    /// The last line in which a job fails.
    pub failed: Option<String>,
    /// Some line says that a job is tried again, or kept.
    pub keeps_failed_jobs: bool,
    /// A refused connection that the last log has no work after.
    pub cut_off: Option<String>,
    /// A field that a job lacked, and the line.
    pub field: Option<(String, String)>,
    /// A path that it cannot write, and the line.
    pub unwritable: Option<(String, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub received: usize,
    pub processed: usize,
    /// The most jobs that it had in hand when it finished one.
    most_open: usize,
}

#[derive(Debug)]
pub struct Refusal {
    /// Not every client says whom it called.
    pub server: Option<(String, u16)>,
    pub line: String,
    pub gave_up: bool,
    /// It has been at work since, in this run or a later one.
    pub recovered: bool,
}

fn server(line: &str) -> Option<(String, u16)> {
    let form =
        pattern!(r#"(?:^|[\s/@("'=])((?:[a-z][a-z0-9.-]*|[0-9]+(?:\.[0-9]+){3}|\[?::1\]?)):([0-9]{2,5})\b"#);
    // A traceback has `file.py:12`.
    let mut all =
        form.captures_iter(line).filter(|it| !pattern!(r"\.(py|go|js|ts|rb|rs|java)$").is_match(&it[1]));
    all.find_map(|it| Some((it[1].to_owned(), it[2].parse().ok()?)))
}

fn job_id(line: &str) -> Option<&str> {
    Some(
        pattern!(r#"(?i)\b(?:job|task|message)(?:[ _]?id)?"?[ =:#"]+([\w-]*[0-9][\w-]*)"#)
            .captures(line)?
            .get(1)?
            .as_str(),
    )
}

/// The 10 of "received 10 messages", or of "received a batch of 10".
fn jobs_counted(line: &str) -> Option<usize> {
    let count = pattern!(
        r#"(?i)\b([0-9]{1,6}) (?:\w+ )?(?:job|task|message|item|record|event)s\b|(?:batch of |\b(?:count|batch.?size)"?[=:] ?)([0-9]{1,6})\b"#
    );
    count.captures(line)?.iter().skip(1).flatten().next()?.as_str().parse().ok()
}

/// How many jobs a line ends, where `size` were received at once.
fn ended_of_a_batch(line: &str, size: usize) -> usize {
    let stated = pattern!(r"(?i)(?:processed|completed|finished) ([0-9]{1,6})\b").captures(line);
    let stated = stated.and_then(|stated| stated[1].parse().ok()).or_else(|| jobs_counted(line));
    let is_of_one_job = pattern!(r"(?i)\b(job|task|message|item|record|event)\b").is_match(line);
    stated.unwrap_or(if is_of_one_job { 1 } else { size }).min(size)
}

/// Whether a job is called done, with an outcome that is not known to be a good one.
fn ends_in_another_way(line: &str) -> bool {
    let outcome = pattern!(r#"(?i)\b(?:result|outcome|status)"?[=:] ?"?([a-z][\w-]*)"#).captures(line);
    let is_good = pattern!(
        "(?i)^(ok|succe|done|complete|process|finish|deliver|sent|stored|saved|written|true|accept|creat|updat|ack|pass|none|null|nil)"
    );
    pattern!(r"(?i)\b(processed|completed|finished)\b").is_match(line)
        && outcome.is_some_and(|outcome| !is_good.is_match(&outcome[1]))
}

/// A setting or a count that only has such a word in its name promises nothing.
fn says_that_it_tries_again(line: &str) -> bool {
    let attempts =
        pattern!(r"(?i)(?:attempts?|tr(?:y|ies))\W{1,3}([0-9]+) ?(?:/|of) ?([0-9]+)").captures(line);
    if let Some(attempts) = attempts {
        return attempts[1].parse::<u64>().ok() < attempts[2].parse().ok();
    }
    pattern!(
        r"(?i)retrying|\b(will|to|for|be|scheduled?) (a )?retr(y|ied)|\bretry (in|at|after|scheduled|#?[0-9])|re-?queu(ed|ing|eing)|\bnack|redeliver(ed|ing)|(retry|requeue)\w*\W{1,3}true|(left|remaining)\W{1,3}[1-9]"
    )
    .is_match(line)
}

impl Signs {
    /// Adds a log of one or several runs, the older logs first.
    pub fn read(&mut self, site: &Worker, log: &str) {
        let refusal = pattern!(r"(?i)connection refused|ECONNREFUSED|\bError 111\b|NoBrokersAvailable");
        let (mut is_starting, mut called, mut totals) = (true, None, None);
        let (mut received, mut processed) = (0_usize, 0_usize);
        let mut cut_off = None;
        let mut most_open = 0;
        let mut batch = None;
        let mut open_by_id = BTreeMap::<&str, usize>::new();
        for line in log.lines() {
            self.lines += 1;
            let calls = pattern!(r"(?i)\bconnect(ing|ed)\b").is_match(line);
            let is_refusal = refusal.is_match(line);
            let named = (calls || is_refusal).then(|| server(line)).flatten();
            let is_local = |it: &&(String, u16)| pattern!(r"^(localhost|127\.|\[?::1)").is_match(&it.0);
            if let Some((_, port)) = named.as_ref().filter(is_local) {
                self.local = Some((*port, excerpt(line)));
                // Beside jobs, such a refusal may be a metrics agent's. With none, it may be a tunnel's to the broker.
                if is_refusal && received == 0 {
                    cut_off = Some(line);
                }
                continue;
            }
            if is_refusal && named.is_none() && pattern!(r"\b(localhost|127\.0\.0\.1)\b").is_match(line) {
                continue;
            }
            if is_refusal {
                cut_off = Some(line);
            }
            if is_refusal && is_starting {
                let gave_up = !pattern!(r"(?i)retry|attempt|waiting|trying again").is_match(line)
                    || pattern!("(?i)giving up|gave up|exceeded|exhausted").is_match(line);
                // One failure takes several lines, of which not all name the server.
                let earlier = self.refused.take().filter(|it| {
                    it.gave_up && (!gave_up || (named.is_none() && it.server.is_some() && !it.recovered))
                });
                let own = Refusal {
                    server: named.or(called.clone()),
                    line: excerpt(line),
                    gave_up,
                    recovered: false,
                };
                self.refused = Some(earlier.unwrap_or(own));
                continue;
            }
            called = named.or(called);
            is_starting |= pattern!(r"(?i)\b(starting|booting)\b").is_match(line)
                && !pattern!(r"(?i)\b(job|task|message)").is_match(line);
            self.read_errors(line);
            // "received=12 processed=9" sums up, and a signal is no job.
            let total = |word: &regex::Regex| {
                word.captures(line)?.iter().skip(1).flatten().next()?.as_str().parse::<usize>().ok()
            };
            let sums = total(pattern!(r#"(?i)received"?[=:] *([0-9]+)|([0-9]+) received"#))
                .zip(total(pattern!(r#"(?i)processed"?[=:] *([0-9]+)|([0-9]+) processed"#)));
            let is_job = sums.is_none()
                && !pattern!(r"(?i)\bsig(nal|term|int|hup)|\b(not|never|0) (jobs? |be |been )?(processed|completed|finished)|processed 0\b")
                    .is_match(line);
            totals = sums.or(totals);
            let (gets, mut ends) =
                (is_job && site.received.matches(line), is_job && site.processed.matches(line));
            // A job that ends twice does not make up for one that never ends.
            let id = (gets || ends).then(|| job_id(line)).flatten();
            if gets && let Some(id) = id {
                *open_by_id.entry(id).or_default() += 1;
            }
            if ends && let Some(id) = id {
                // The log may begin after the job did.
                let open = open_by_id.entry(id).or_insert(1);
                ends = *open > 0;
                *open = open.saturating_sub(1);
            }
            self.names_jobs |= gets && pattern!(r"(?i)\b(job|task)\b").is_match(line);
            if gets {
                batch = jobs_counted(line);
                let jobs = batch.unwrap_or(1);
                self.at_once += if processed == 0 { jobs } else { 0 };
                received += jobs;
            }
            if ends {
                most_open = most_open.max(received.saturating_sub(processed));
                // Without batches, a count is a running total.
                processed += batch.map_or(1, |size| ended_of_a_batch(line, size));
            }
            if gets || ends || pattern!(r"(?i)\b(connected|connection established|ready)\b").is_match(line) {
                is_starting = false;
                if !is_refusal {
                    cut_off = None;
                }
                self.refused.iter_mut().for_each(|it| it.recovered = true);
            }
        }
        self.cut_off = cut_off.map(excerpt);
        let (received, processed) = totals.filter(|_| received == 0).unwrap_or((received, processed));
        self.runs.push(Run { received, processed, most_open });
        (self.received, self.processed) = (self.received + received, self.processed + processed);
    }

    fn read_errors(&mut self, line: &str) {
        let unset = pattern!(
            r#"\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)['"]? (?:is )?(?:not set|unset|missing|not defined|empty)|(?:KeyError: '|(?i:missing) [a-z ]*['"]?)([A-Z][A-Z0-9]*_[A-Z0-9_]+)"#
        );
        if let Some(found) = unset.captures(line) {
            self.unset.extend(found.iter().skip(1).flatten().map(|it| it.as_str().to_owned()));
            return;
        }
        let discards = pattern!(
            r"(?i)\b(dropp(ed|ing)|discard(ed|ing)|overwr(ote|iting)|evict(ed|ing)|los(t|ing)|thr(ew|owing) away) (the )?(\w+ )?(results? of )?(job|task|message)s?\b|\b(job|task|message|result|output|payload)s? (\S+ )?(was |were )?(dropped|discarded|lost|overwritten|evicted|thrown away)\b"
        );
        let is_harmless = pattern!(
            r#"(?i)duplicate|\b(0|no) (\w+ )?(job|task|message|dropped|discarded|lost)|(dropped|discarded|lost)( \w+)?"?[=:] *0\b"#
        );
        let gives_up = pattern!(
            r"(?i)(without|no|not) (be )?(re-?queue|redeliver|retr(y|ied|ying)\b)|\back\w* (\S+ ){0,3}(anyway|regardless|without|unprocessed)|requeue=false|no dead.?letter|(job|task|message).*(retries|attempts) (exceeded|exhausted|reached)|giving up on (\w+ )?(job|task|message)"
        );
        let is_kept = pattern!(r"(?i)\b(to|in|into) (the |a )?(dead|dlq|dlx|failed|parking)").is_match(line);
        // The broker has deleted what it had not read yet, or it jumps ahead by itself.
        let passes_over = pattern!(
            r"(?i)out.?of.?range.*\breset|\breset.*out.?of.?range|OffsetOutOfRange|slow consumer|\b(skipp(ed|ing)|missed|trimmed) [1-9][0-9]* (\w+ )?(job|task|message|record|event|entrie|offset)s\b|(jump|skipp?|fast.?forward)(ing|ed)? to (the )?(end|latest)"
        );
        if (discards.is_match(line) || passes_over.is_match(line) || (gives_up.is_match(line) && !is_kept))
            && !is_harmless.is_match(line)
        {
            self.discarded = Some(excerpt(line));
        }
        let fails = pattern!(
            r"(?i)\b(failed|error|exception|skipp\w+|ignor\w+|reject\w+|discard\w*|abandon\w*|expired|invalid|malformed|unknown|unregistered|unsupported|no handler|undeliver\w+|timed out|unable to|could not)\b|(success|succeeded|ok|delivered|sent|written|stored|saved|persisted|committed|published|uploaded|applied|handled)\W{1,3}(false|0|no)\b|(status|code|http)\w*\W{1,3}[45][0-9]{2}\b"
        );
        // To skip a duplicate loses nothing. To fail on a duplicate key does.
        let skips_a_duplicate =
            line.contains("duplicate") && !pattern!(r"(?i)\b(failed|error|exception)\b").is_match(line);
        let is_about_a_job = pattern!(r"(?i)\b(job|task|message)\b").is_match(line) && !skips_a_duplicate;
        let is_a_count = pattern!(
            r#"(?i)\b(0|no) (failed|errors?)|(failed|error)"?[=:] *"?(0|null|nil|none|false|<nil>)\b"#
        );
        let is_the_first_job = pattern!(r"(?i)\b(job|task|message) #?0 failed").is_match(line);
        // A worker may call a job done whatever became of its write.
        let is_a_failed_write =
            pattern!(r"\b(PUT|POST|PATCH) \S+\D{1,20}(HTTP/[0-9.]+\D{1,3})?\b[45][0-9]{2}\b(\s+[A-Z]|\W*$)")
                .is_match(line);
        // What it loses, it may call an entry, a record or a row.
        let warns_of_a_loss = pattern!(r"\b(WARN(ING)?|ERROR)\b|(?i:level)\W{1,4}(warn|error)").is_match(line)
            && pattern!(r"(?i)\b(evict|drop|discard|overflow|overwr|truncat|los[ts]|unwritten|unsaved)|\bfull\b|\b(without|not) (writ|sav|send|sent|stor|persist|deliver)")
                .is_match(line)
            && !is_harmless.is_match(line);
        if is_a_failed_write
            || warns_of_a_loss
            || (is_about_a_job && ends_in_another_way(line))
            || (is_about_a_job && fails.is_match(line) && (is_the_first_job || !is_a_count.is_match(line)))
        {
            self.failed = Some(excerpt(line));
        }
        self.keeps_failed_jobs |= is_kept || says_that_it_tries_again(line);
        let field = pattern!(
            r#"(?:KeyError[:(] ?|key not found: :?|(?i:missing (?:required )?(?:field|key|property)):? )['"`]?([A-Za-z_][\w.-]*)"#
        );
        if let Some(found) = field.captures(line) {
            self.field = Some((found[1].to_owned(), excerpt(line)));
        }
        let goes_on =
            pattern!(r"(?i)\b(warn(ing)?|debug|disabled|ignor\w+|skipp\w+|falling back)\b").is_match(line);
        if pattern!("(?i)permission denied|EACCES|read-only file system").is_match(line) && !goes_on {
            let mut paths =
                pattern!(r#"(?:^|[\s'"])(/[\w./-]+)"#).captures_iter(line).map(|it| it[1].to_owned());
            // A shell puts its own name first.
            let path = paths.find(|it| !pattern!(r"(/bin/\w+|\.sh)$").is_match(it));
            self.unwritable = path.map(|path| (path, excerpt(line))).or(self.unwritable.take());
        }
    }

    /// A log with far more unfinished jobs than another ever had in hand. The sums hide one among many that are well.
    pub fn straggler(&self) -> Option<&Run> {
        let open = |run: &Run| run.received.saturating_sub(run.processed);
        let (worst, run) = self.runs.iter().enumerate().max_by_key(|(_, run)| open(run))?;
        let others = self.runs.iter().enumerate().filter(|(at, other)| *at != worst && other.processed > 0);
        let usual = others.map(|(_, other)| other.most_open).max()?;
        (open(run) > 2 * usual + 2).then_some(run)
    }

    pub fn dropped(&self) -> usize {
        self.received.saturating_sub(self.processed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(log: &str) -> Signs {
        let mut signs = Signs::default();
        signs.read(&Worker::default(), log);
        signs
    }

    #[test]
    fn a_refusal_counts_only_at_the_start() {
        let refusal = "ConnectionError: Error 111 connecting to queue:6379. Connection refused.";
        let found = read(refusal).refused.unwrap();
        assert_eq!((found.server, found.gave_up), (Some(("queue".into(), 6379)), true));
        assert!(read(&format!("{refusal}\nnc: Connection refused")).refused.unwrap().server.is_some());
        assert!(read(&format!("received job 1\n{refusal}")).refused.is_none());
        assert!(read("nc: can't connect to remote host (127.0.0.1): Connection refused").refused.is_none());
        assert!(read(&format!("received job 1\nworker starting\n{refusal}")).refused.is_some());
        assert!(!read("dial tcp 10.0.0.4:4222: connection refused, retrying").refused.unwrap().gave_up);
    }

    #[test]
    fn jobs_that_it_passes_over_are_thrown_away() {
        for (line, is_lost) in [
            ("Fetch position 8 is out of range for partition orders-0, resetting offset to 508", true),
            ("nats: slow consumer, messages dropped", true),
            ("behind by too much, skipping 499 old messages", true),
            ("buffer full, overwriting job 7", true),
            ("buffer full (64/64), overwrote the oldest message id=232", true),
            ("message 232 was evicted", true),
            ("job 27: write buffer full, result thrown away", true),
            ("results dropped: 0", false),
            ("Resetting offset for partition orders-0 to position 0", false),
            ("skipped 3 duplicate messages", false),
            ("skipped 0 messages", false),
        ] {
            assert_eq!(read(line).discarded.is_some(), is_lost, "{line}");
        }
    }

    #[test]
    fn a_write_that_is_refused_is_a_failure_whatever_the_worker_says() {
        for (line, has_failed) in [
            ("PUT /invoices/7 -> 413 Payload Too Large", true),
            ("POST http://ledger/entries 503", true),
            (r#"{"msg":"job completed","outcome":"discarded"}"#, true),
            ("finished job 7 result=bounced", true),
            ("job 7 persisted=false acked=true", true),
            ("WARN buffer full, evicting oldest entry 24 without writing it", true),
            ("WARN slow request", false),
            ("finished job 7 result=ok persisted=true", false),
            ("job 7 status=running", false),
            ("PUT /invoices/413 -> 201 Created", false),
            ("POST /entries took 450 ms", false),
        ] {
            assert_eq!(
                read(&format!("received job 7\n{line}\nprocessed job 7")).failed.is_some(),
                has_failed,
                "{line}"
            );
        }
    }

    #[test]
    fn a_batch_counts_as_its_jobs() {
        for (log, dropped) in [
            ("received 10 jobs\nprocessed 7 jobs, acked 10", 3),
            ("received 10 jobs\nprocessed 9 of 10 jobs", 1),
            ("received a batch of 10\nbatch completed", 0),
            ("received 3 messages\nprocessed message 1\nprocessed message 2", 1),
            ("received job 1\nreceived job 2\nprocessed 500 jobs so far", 1),
        ] {
            assert_eq!(read(log).dropped(), dropped, "{log}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_dropped_jobs_are_those_with_no_end(ends in prop::collection::vec(any::<bool>(), 0..40)) {
            let lines = ends.iter().enumerate().map(|(n, ends)| format!("received job {n}\n{}", if *ends { "processed job\n" } else { "" }));
            let log = format!("{}received SIGTERM\n", lines.collect::<String>());
            prop_assert_eq!(read(&log).dropped(), ends.iter().filter(|it| !**it).count());
        }
    }
}
