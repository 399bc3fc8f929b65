//! What a line of a log says about the network.

use crate::words::pattern;

pub fn is_dns_failure(line: &str) -> bool {
    pattern!(r"(?i)name resolution|could not (translate|resolve)|no such host|bad address|EAI_AGAIN|ENOTFOUND|UnknownHost|lookup \S+ on |no servers could be reached|name or service not known|resolving timed out|name resolver error|produced zero addresses|DNS resolution failed|NameResolutionError|UnresolvedAddress").is_match(line)
}

/// A bare "timed out" is not enough: a slow query says that over a connection that works.
fn is_connection_failure(line: &str) -> bool {
    pattern!(
        r"(?i)no response|i/o timeout|timeout expired|ETIMEDOUT|ECONNREFUSED|E(HOST|NET)UNREACH|no route to host|network is unreachable|connection refused|(could not|failed to|unable to|can't|cannot) (connect|reach)|connect(ion)?( attempt| to \S+)?[ :_]*(timed? ?out|failed)|time(d )?out (while |when )?connecting|(nc|wget): .*timed out|awaiting headers"
    )
    .is_match(line)
}

pub fn is_failure(line: &str) -> bool {
    is_dns_failure(line) || is_connection_failure(line)
}

pub fn is_any_error(line: &str) -> bool {
    pattern!(r"(?i)error|fatal|panic|fail|forbidden|denied|refused|exception|timed out|invalid")
        .is_match(line)
}

/// Whether the line has one of these HTTP statuses, and not just its digits in a time, an address or a name.
pub fn has_status(line: &str, statuses: &[&str]) -> bool {
    let numbers = pattern!(r"(\w-|\b)[0-9]+([.,:][0-9]+)*\w*( (ms|bytes)\b)?|\[[0-9]+\]:? [A-Z]+:");
    numbers.find_iter(line).any(|number| statuses.contains(&number.as_str()))
}

/// A line at the level of errors, or a request that ended in a server's error.
pub fn is_failed_work(line: &str) -> bool {
    pattern!(
        r#"\b(ERROR|FATAL|Exception|Traceback)\b|level\W{1,4}(error|fatal)|(?:/\S* |"|->|(?i:status|code|response)\W{0,2}) ?\b50[0234]\b"#
    )
    .is_match(line)
}

/// The program says that it goes on without what has failed.
pub fn does_without(line: &str) -> bool {
    pattern!(r"(?i)optional|continuing|carrying on|ignor(ed|ing)|skipping|fall(ing)? ?back|non.?fatal")
        .is_match(line)
}

/// Whether the line has one of these host names or addresses, alone or with a domain.
pub fn names_any(line: &str, hosts: &[&str]) -> bool {
    let mut words = line.split(|letter: char| !letter.is_alphanumeric() && !"-._".contains(letter));
    words.any(|word| {
        let first_label = word.split('.').next().unwrap_or(word);
        !word.is_empty() && (hosts.contains(&word.trim_end_matches('.')) || hosts.contains(&first_label))
    })
}

/// Whether the line names one of these hosts as one that it failed to reach.
pub fn blames(line: &str, hosts: &[&str]) -> bool {
    names_any(line, hosts) && (is_failure(line) || gave_up(line))
}

/// It may be said of a call, or of anything else that took too long.
pub fn gave_up(line: &str) -> bool {
    pattern!("(?i)timed? ?out|deadline.?exceeded|unreachable|refused|no route").is_match(line)
}

/// Whether the line is a failure to reach one of these hosts, or to reach something that it does not name.
pub fn is_about(line: &str, hosts: &[&str]) -> bool {
    if names_any(line, hosts) {
        return blames(line, hosts);
    }
    is_connection_failure(line) && !names_an_address(line)
}

pub fn names_an_address(line: &str) -> bool {
    pattern!(
        r"(?i)localhost|\[?::1\b|://|\.sock\b|\b\d+\.\d+\.\d+\.\d+\b|\b[a-z][a-z.-]*[a-z]\d?:\d{2,5}\b|\.(com|net|org|io)\b"
    ).is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_program_fails_to_resolve_need_not_be_a_host() {
        assert!(!is_dns_failure("Failed to resolve module specifier"));
        assert!(is_dns_failure("lookup db on 10.96.0.10:53: no such host"));
    }

    #[test]
    fn a_status_is_told_from_its_digits_in_something_else() {
        for line in [
            "GET /a 429 12",
            "status=429",
            r#"{"code":429,"ms":3}"#,
            "got 429.",
            "[429] slow down",
            "HTTP 429: wait",
        ] {
            assert!(has_status(line, &["429"]), "{line}");
        }
        for line in [
            "11:05:45.429 UTC ready",
            "11:05:45,429 INFO ready",
            "UTC [429] LOG:  checkpoint",
            "took 429 ms",
            "took 429.1s",
            "from 10.0.0.4:429",
            "order-429 done",
            "14290 rows",
        ] {
            assert!(!has_status(line, &["429"]), "{line}");
        }
    }

    #[test]
    fn a_failure_counts_only_for_the_host_that_it_is_about() {
        let hosts = ["db", "10.96.0.17"];
        for line in [
            "db:5432 - no response",
            "dial tcp 10.96.0.17:5432: i/o timeout",
            "request to db.shop.svc timed out",
            "2026-06-01T11:58:00Z connect: Connection timed out",
            "wget: download timed out",
        ] {
            assert!(is_about(line, &hosts), "{line}");
        }
        for line in [
            "error: statement timed out after 600s",
            "dial tcp 127.0.0.1:6379: connect: connection refused",
            "cannot connect to https://api.example.com",
            "cache:6379 - no response",
            "connected to db",
        ] {
            assert!(!is_about(line, &hosts), "{line}");
        }
    }
}
