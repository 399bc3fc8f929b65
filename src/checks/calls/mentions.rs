//! Where a text has a host.
//!
//! A word that merely equals a Service's name is not a call: `DB_NAME=postgres` names a database.
//! It counts where it stands as a host: in a URL, before a port, after `-h`, or in a variable whose
//! name says so.

use std::ops::Range;

use crate::systems::kubernetes::env::Env;
use crate::words::pattern;

#[derive(Clone, Debug)]
pub struct Mention {
    pub host: String,
    pub port: Option<i64>,
    /// Where each stands in the text, if it is written out there.
    pub host_at: Option<Range<usize>>,
    pub port_at: Option<Range<usize>>,
}

impl From<regex::Captures<'_>> for Mention {
    fn from(found: regex::Captures) -> Self {
        let scheme =
            [("http://", 80), ("https://", 443)].into_iter().find(|(scheme, _)| found[0].starts_with(scheme));
        Self {
            host: found[1].to_owned(),
            port: found.get(2).and_then(|port| port.as_str().parse().ok()).or(scheme.map(|(_, port)| port)),
            host_at: found.get(1).map(|host| host.range()),
            port_at: found.get(2).map(|port| port.range()),
        }
    }
}

pub fn in_variable(name: &str, value: &str, env: &Env) -> Vec<Mention> {
    let name = name.to_ascii_uppercase();
    let is_its_own_address =
        pattern!("ORIGIN|LISTEN|BIND|ADVERTISE|PUBLIC|REDIRECT|ROOT_URL|EXTERNAL").is_match(&name);
    if is_its_own_address || is_a_filter(&name) || is_switched_off(&name, env) {
        return Vec::new();
    }
    let mut mentions = in_text(value);
    if let Some(suffix) =
        pattern!("(HOST(NAME)?|ADDR(ESS(ES)?)?|SERVER|ENDPOINT|BROKER|UPSTREAM|URL|URI)S?$").find(&name)
    {
        let port = env.get(&format!("{}PORT", &name[..suffix.start()])).and_then(|port| port.parse().ok());
        let hosts =
            pattern!(r"[^,\s]+").find_iter(value).filter(|_| !pattern!(r"[^,\s]\s+[^,\s]").is_match(value));
        mentions.extend(hosts.filter(|host| pattern!("^[a-z0-9][a-z0-9.-]*$").is_match(host.as_str())).map(
            |host| Mention {
                host: host.as_str().to_owned(),
                port,
                host_at: Some(host.range()),
                port_at: None,
            },
        ));
    }
    mentions
}

/// Whether a variable or a flag of this name lists hosts to let in or to keep away from.
fn is_a_filter(name: &str) -> bool {
    pattern!(
        "(?i)no.proxy|allowed|cors|deny|denied|blocked|(allow|block|black|white).?list|exclude|ignore|forbidden|bypass|trusted"
    )
    .is_match(name)
}

/// `VAULT_ENABLED=false` says that nothing calls `VAULT_URL`.
fn is_switched_off(name: &str, env: &Env) -> bool {
    let Some((stem, _)) = name.rsplit_once('_') else { return false };
    let is = |switch: String, values: [&str; 4]| {
        env.get(&switch).is_some_and(|value| values.contains(&value.to_lowercase().as_str()))
    };
    let off = ["false", "0", "no", "off"];
    is(format!("{stem}_ENABLED"), off)
        || is(format!("ENABLE_{stem}"), off)
        || is(format!("USE_{stem}"), off)
        || is(format!("{stem}_DISABLED"), ["true", "1", "yes", "on"])
}

/// The text with spaces in place of its comments.
fn uncommented(text: &str) -> String {
    pattern!(r"(?m)(^|[ \t])#.*$")
        .replace_all(text, |found: &regex::Captures| " ".repeat(found[0].len()))
        .into_owned()
}

/// The text with spaces in place of the long flags that are filters.
fn without_filters(text: &str) -> String {
    let blank = |flag: &regex::Captures| {
        if is_a_filter(&flag[1]) { " ".repeat(flag[0].len()) } else { flag[0].to_owned() }
    };
    // After a space, a URL may be what the command calls, as in `curl --ignore-content-length URL`.
    pattern!(r"--([\w.-]+)(?:=\S+| [\w.-]+:[0-9]\S*)").replace_all(text, blank).into_owned()
}

pub fn in_command(text: &str) -> Vec<Mention> {
    let text = without_filters(&uncommented(text));
    let after_flag = pattern!(
        r#"(?:\s-h\s*|\s--host[ =]|\b(?:nslookup|getent hosts|nc|ncat|curl|wget)(?:\s+-\S+(?:\s+[0-9]+)?)*\s+)["']?([a-z][a-z0-9.-]*|[0-9]+(?:\.[0-9]+){3})["']?(?:\s+(?:-p\s*)?["']?([0-9]+)["']?)?(?:[\s;)/]|$)"#
    );
    let of_bash = pattern!(r"/dev/tcp/([a-z0-9][a-z0-9.-]*)/([0-9]+)");
    after_flag
        .captures_iter(&text)
        .chain(of_bash.captures_iter(&text))
        .map(Mention::from)
        .chain(in_text(&text))
        .collect()
}

/// In a file of unknown syntax, only a URL or a Service's full name is sure to be a host.
pub fn in_file(text: &str) -> Vec<Mention> {
    let text = uncommented(text);
    let mentions = certain().into_iter().flat_map(|form| form.captures_iter(&text)).map(Mention::from);
    mentions.chain(further_hosts(&text)).collect()
}

/// What may be a host and its port in a file: `api:8080`, or a key for each on two lines. It may as well be something else.
pub fn possible_in_file(text: &str) -> Vec<Mention> {
    let text = uncommented(text);
    let is_no_call = |mention: &Mention| {
        let before = &text[..mention.host_at.as_ref().map_or(0, |at| at.start)];
        // A whole file may be on one line.
        let near = &before[before.floor_char_boundary(before.len().saturating_sub(60))..];
        let line = near.rsplit('\n').next().unwrap_or_default();
        // An image has its tag there, a login its password, and an owner its group.
        mention.port < Some(80)
            || is_a_filter(line)
            || pattern!(r"(?i)image|from |listen|bind|advertis|server_name|(user|owner|login|auth|credentials?|chown)\w*\W*$").is_match(line)
    };
    let joined = pattern!(r#"(?m)(?:^|[\s,="'\[])([a-z][a-z0-9-]*):([0-9]{2,5})\b"#);
    let mut mentions: Vec<Mention> = joined.captures_iter(&text).map(Mention::from).collect();
    let on_two_lines = pattern!(
        r#"(?mi)^([ \t"\w.-]*?)host(?:name)?"? *[:=] *["']?([a-z][a-z0-9-]*)["']?,?\r?\n([ \t"\w.-]*?)port"? *[:=] *["']?([0-9]{2,5})\b"#
    );
    for found in on_two_lines.captures_iter(&text) {
        // The dash of a list's item stands where the next line has a space.
        if found[1].replace("- ", "  ") == found[3] {
            mentions.push(Mention {
                host: found[2].to_owned(),
                port: found[4].parse().ok(),
                host_at: found.get(2).map(|host| host.range()),
                port_at: found.get(4).map(|port| port.range()),
            });
        }
    }
    mentions.retain(|mention| !is_no_call(mention));
    mentions
}

/// The hosts after the first, in a URL such as `postgresql://db:5432,standby:5432/shop`.
fn further_hosts(text: &str) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for list in pattern!(r#"://(?:[^\s/"']*@)?[a-z0-9.:-]+((?:,[a-z0-9.-]+:[0-9]+)+)"#).captures_iter(text) {
        let Some(list) = list.get(1) else { continue };
        let mut at = list.start();
        while let Some(found) = pattern!(",([a-z0-9.-]+):([0-9]+)").captures_at(&text[..list.end()], at) {
            at = found.get(0).map_or(list.end(), |whole| whole.end());
            mentions.push(Mention::from(found));
        }
    }
    mentions
}

fn certain() -> [&'static regex::Regex; 2] {
    [
        // A password may have an `@` in it, and a slash, unless what comes before that could be a port.
        // A web address has one in its path more often, as `/@scope/package` and `/team/app.git@main` do.
        // Where it could be either, it is a password, so that no piece of one is printed as a host.
        pattern!(
            r#"(?:[a-z+]*https?://(?:[\w.-]*:[^\s/"',@]*@[^\s"',?=:/]*/[^\s"',?=:/.@]+@|[^\s/"']*@)|[a-z][a-z0-9+]*://(?:[\w.-]*:[^\s/"',@]*@[^\s"',?=:]*@|[^\s/"']*@|[\w.-]*:[0-9]*[^\s/"'0-9$,;?{][^\s"'@,]*@)?)([a-z0-9][a-z0-9.-]*)(?::([0-9]+))?"#
        ),
        pattern!(r"\b([a-z0-9][a-z0-9.-]*\.svc(?:\.[a-z.]+)?)\b(?::([0-9]+))?"),
    ]
}

/// Forms that are hosts wherever they stand in a command or a variable.
fn in_text(text: &str) -> Vec<Mention> {
    let forms = [
        pattern!(r#"(?:^|[\s,="'(])([a-z][a-z0-9.-]*|[0-9]+(?:\.[0-9]+){3}):([0-9]{2,5})(?:$|[\s,/"');])"#),
        pattern!(
            r"(?i)\b(?:host|server|data source)=(?:tcp:)?([a-z0-9][a-z0-9.-]*)(?:(?:[ ;]port=|,)([0-9]{2,5})(?:$|[^\w.]))?"
        ),
        pattern!(r"(?:jdbc:oracle:\S*|(?:^|\s)\w+/[^\s/@]+)@(?://)?([a-z0-9][a-z0-9.-]*):([0-9]{2,5})\b"),
    ];
    // The variables that the kubelet sets for each Service.
    let linked = pattern!(r"\$[{(]?([A-Z0-9_]+)_SERVICE_HOST").captures_iter(text).map(|found| Mention {
        host: found[1].to_lowercase().replace('_', "-"),
        port: None,
        host_at: None,
        port_at: None,
    });
    // In a list, the comma that ends one match would begin the next.
    let listed = pattern!(r",([a-z][a-z0-9.-]*):([0-9]{2,5})\b");
    certain()
        .iter()
        .chain(&forms)
        .chain([&listed])
        .flat_map(|form| form.captures_iter(text))
        .map(Mention::from)
        .chain(linked)
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn show(mentions: Vec<Mention>) -> String {
        let set: BTreeSet<String> =
            mentions.iter().map(|it| format!("{}:{}", it.host, it.port.unwrap_or(0))).collect();
        crate::words::join(set, " ")
    }

    #[test]
    fn a_name_counts_only_where_it_stands_as_a_host() {
        let env = Env::from(
            [("DB_PORT", "6432"), ("VAULT_ENABLED", "false")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        for (name, value, expected) in [
            ("DB_HOST", "db", "db:6432"),
            ("DB_NAME", "postgres", ""),
            ("VAULT_URL", "http://vault:8200", ""),
            ("OTEL_SERVICE_NAME", "checkout", ""),
            ("CORS_ORIGINS", "https://shop.example", ""),
            ("SSRF_DENYLIST", "vault:8200,http://backoffice", ""),
            ("BLOCK_STORE_URL", "http://blocks", "blocks:80"),
            ("JDBC_URL", "jdbc:oracle:thin:app/pw@oracle:1521/orders", "oracle:1521"),
            ("ORACLE_CONNECT", "app/pw@oracle:1521/orders", "oracle:1521"),
            ("DSN", "postgres://app:pw@db.data:5432/shop", "db.data:5432"),
            ("KAFKA", "kafka-a:9092", "kafka-a:9092"),
            ("BROKERS", "a:9092,b:9093,c:9094", "a:9092 b:9093 c:9094"),
            ("DSN", "jdbc:postgresql://db:5432,standby:5433/shop", "db:5432 standby:5433"),
            ("DSN", "mysql://cart:blue#harbor/night@mysql:3307/cart", "mysql:3307"),
            ("CACHE_URL", "redis://:J7@kq4zvtm81xw/R@redis:6380/0", "redis:6380"),
            ("CACHE_URL", "redis://:blue/night@redis:6380/0", "redis:6380"),
            ("DSN", "postgres://app:pw@db/shop?user=a@b", "db:0"),
            ("FEED", "http://web:8080/users/a@b", "web:8080"),
            ("FEED", "http://ci:pw@web/users/ann@shop", "web:80"),
            ("FEED", "http://ci:pw@npm/@shop/cart", "npm:80"),
            ("SOURCE", "git+http://ci:pw@gitea/app.git@main", "gitea:0"),
            ("FEED", "https://ci:J7@kq4z/R@web/feed", "web:443"),
            ("CONN", "Server=tcp:sql,1434;Uid=rep;Pwd={a;b}", "sql:1434"),
            ("AUTH", "http://auth/login", "auth:80"),
            ("CONN", "host=db port=5433 dbname=shop", "db:5433"),
        ] {
            assert_eq!(show(in_variable(name, value, &env)), expected, "{name}");
        }
        for (command, expected) in [
            ("exec postgres -h '*' -k /tmp", ""),
            ("pg_isready -h db -t 2", "db:0"),
            ("wget http://$ORDERS_DB_SERVICE_HOST:$ORDERS_DB_SERVICE_PORT/", "orders-db:0"),
            ("until nc -z -w 2 queue 5672; do sleep 1; done", "queue:5672"),
            ("nc -z 10.43.0.9 6379 && exec 3<>/dev/tcp/db/5432", "10.43.0.9:6379 db:5432"),
            ("psql -d postgres # see http://wiki/page", ""),
            ("wget -qO- cache.data.svc.cluster.local/ping", "cache.data.svc.cluster.local:0"),
        ] {
            assert_eq!(show(in_command(command)), expected, "{command}");
        }
    }

    #[test]
    fn a_host_that_a_flag_rules_out_is_not_called() {
        let command = "fetch --deny-hosts=vault:8200 --exclude admin:9000 --ignore-errors http://api:8080";
        assert_eq!(show(in_command(command)), "api:8080");
    }
}
