//! Secrets that can be told by their name or by their form.

use regex::{Captures, Regex};

use super::MASK;
use crate::words::pattern;

/// Whether a variable or key with this name holds a secret, rather than pointing to one.
pub fn names_a_secret(name: &str) -> bool {
    let at_the_end = pattern!(
        r"(?i)(pass(word|wd|phrase)|(^|[-_.]|db|pg|sql)pass|pwd|secret|token|sshkey|credentials?|(^|[-_.]|bind)creds?|(api|access|private|secret|signing|encryption)[-_.]?key)$"
    );
    let inside = pattern!("(^|_)(PASSWORD|PASSWD|SECRET|TOKEN|API_KEY)_");
    let about_one = pattern!(
        "_(NAME|NAMES|NAMESPACE|FILE|PATH|DIR|REF|URL|URI|ENDPOINT|ID|ARN|TYPE|HEADER|TTL|TIMEOUT|SECONDS|LENGTH|EXPIRY|ENABLED|REQUIRED|HOST|PORT)$"
    );
    let kind_of_key = pattern!(
        r"(?i)(master|licen[cs]e|recovery|unseal|activation|deploy|account|client|integration|hmac|auth|(^|[-_.])app)[-_.]?key(-data)?$|(^|[-_.]|bind|root|admin|db|user)pw$|erlang[-_.]?cookie$|(snmp\w*|(^|[-_.])r[ow])[-_.]?community([-_.]?string)?$|(^|[-_.])(psk|pin)$|pre.?shared.?key$|(recovery|backup)[-_.]?codes?$|(seed|recovery)[-_.]?phrase$|(^|[-_.])(mnemonic|t?otp|passcode)$"
    );
    // In a variable's name these words mean a credential. In prose or in a manifest they seldom do.
    let variable =
        pattern!("^[A-Z0-9_]+_(KEYS?|SECRETS|TOKENS|PASSWORDS|AUTH|SALT)$|OTLP_([A-Z]+_)?HEADERS$");
    let other_key = pattern!(
        "(^|_)(PUBLIC|ROUTING|BINDING|PARTITION|SORT|SHARD|CACHE|QUEUE|LOCK|LABEL|TOPOLOGY|OBJECT|S3)_KEYS?$|^(ENABLE|DISABLE|USE|SKIP|REQUIRE)_"
    );
    at_the_end.is_match(name)
        || kind_of_key.is_match(name)
        || (inside.is_match(name) && !about_one.is_match(name))
        || (variable.is_match(name) && !other_key.is_match(name))
}

/// Whether what is listed or nested under this key is secret, but for references to Secrets.
pub fn groups_secrets(key: &str) -> bool {
    names_a_secret(key)
        || pattern!("(?i)(secrets|tokens|passwords|api[-_]?keys|securejsondata)$").is_match(key)
}

pub fn holds_a_secret(key: &str) -> bool {
    names_a_secret(key)
        || key.ends_with("/last-applied-configuration")
        || key.eq_ignore_ascii_case("authorization")
}

pub fn url_password() -> &'static Regex {
    pattern!(r#"([a-zA-Z][a-zA-Z0-9+.-]*://[^\s:/@"']*:)([^\s"]+)@"#)
}

/// A login with no scheme, as `user:password@host:port` and Oracle's `user/password@host:port/service`.
pub fn bare_login() -> &'static Regex {
    pattern!(
        r#"((?:^|[\s="'(])\w+[:/])((?:[^\s/"']/?)+)@(?://|[a-zA-Z][\w.-]*:[0-9]{2,5}\b|[0-9]+(?:\.[0-9]+){3}\b)"#
    )
}

/// A row as `hexdump -C`, `xxd`, `tcpdump -X` or `curl --trace` prints it: its offset, and then its bytes with the rest
/// of the line. The last row of a dump is padded.
pub fn dump_row() -> &'static Regex {
    pattern!(
        r"(?i)(\b(?:0x)?0[0-9a-f]{2,6}0(?:[:| ]| -) +)((?:(?:[0-9a-f]{2}[ -]{0,2}){8}|(?:[0-9a-f]{2}[ -]{0,2}){1,7}   )[^\n]*)"
    )
}

/// Where clients and their files have a password. The first group leads up to it, and the second is the password.
pub fn password_places() -> [&'static Regex; 20] {
    [
        pattern!(
            r"((?:--|\B-)(?:password|token|api-key|secret) +|\b(?:requirepass|masterauth|bindpw|rootpw|auth_pass) +)([^\s-]\S*)"
        ),
        pattern!(
            r"(\bcurl\s[^\n|]*?(?:-u|--user) +[^\s:]+:|\brabbitmqctl\s[^\n|]*?(?:add_user|change_password|authenticate_user) +\S+ +|\blftp\s[^\n|]*?-u +[^\s,]+,|\b(?:smb\w+|rpcclient|net)\s[^\n|]*?(?:-U *|--user[ =])[^\s%]+%|\bredis-cli\s[^\n|]*?-a +|\b(?:mysql\w*|mariadb[\w-]*) (?:[^\n|]*? )?-p)(\S+)"
        ),
        pattern!(
            r"(\b(?:(?:sqlcmd|bcp|isql|mosquitto_\w+)\s(?:[^\n|]*? )?-P|ldap\w+\s(?:[^\n|]*? )?-w|(?:sshpass|mongo\w*|\w+ login)\s(?:[^\n|]*? )?-p) +|\B-\w*(?:store|key)pass +|\B-pass(?:in|out)? +pass:)(\S+)"
        ),
        pattern!(
            r#"(jdbc:oracle:\w+:\w+/|\b(?:sqlplus|sqlldr|expdp|impdp|rman)\s(?:[^\n|/]*[ =])?\w+/)(\S+)@"#
        ),
        bare_login(),
        // The options of a CIFS mount. In a URL, a percent sign and two hex digits are an escape.
        pattern!(
            r"((?:^|[\s,\x22'])user(?:name)?=[\w./\\-]+%)((?:[^\s,0-9]|[0-9][^\s,0-9A-Fa-f])[^\s,\x22']+)"
        ),
        // As .netrc, fetchmail, msmtp and many a router have it: after a user, or as all of a line.
        pattern!(
            r"(?m)(\b(?:login|user(?:name)?|account|machine)\s+\S+\s+(?:with )?pass(?:word|wd)?[ \t]+|^[ \t]*pass(?:word|wd)[ \t]+)([^\s=:]\S*)(?:[ \t\r]*$|\s+(?:machine|login|account|macdef|default)\b)"
        ),
        // Docker's login, and a line of PgBouncer's list of users.
        pattern!(r#"("auth\\?": *\\?")([A-Za-z0-9+/=_-]{8,})"#),
        pattern!(r#"(?m)(^"[\w.@-]+" +")([^"\n]+)"[ \t]*$"#),
        // Go's driver for MySQL takes all up to the last `@`.
        pattern!(r"(\b\w+:)([^\s/]\S*)@(?:(?:tcp[46]?|unix|cloudsql[\w-]*)?\(|/\w)"),
        pattern!(r"(?i)(<(?:\w+:)?(?:\w*(?:password|secret|api.?key)|token)(?: [^<>]*[^<>/])?>\s*)([^<\n]+)"),
        // A name beside its value: as XML's attributes, its elements, or JSON's or a map's fields.
        pattern!(
            r#"(?i)(\b(?:name|key)\\?["']? ?[=:>] ?\\?["']?[\w.:/-]*(?:password|passwd|secret|token|api.?key)(?:\\?["']|</\w+>),?\s*(?:<value>|>|\\?["']?value\\?["']? ?[=:] ?\\?["']))([^"'<\\\n]+)"#
        ),
        // A user and a password, as a traceback has the arguments of a login.
        pattern!(
            r#"(?i)((?:auth(?:enticate)?|login|bind(?:_s)?|credentials?)(?:\\?["']?[=:] ?)?[(\[]{1,2}b?\\?['"][^'"\n]*['"], ?b?\\?['"])([^'"\\\n]+)\\?['"][)\]]"#
        ),
        // A pair in a list, as a query's parameters are logged.
        pattern!(
            r#"(?i)([\[(]\\?["']?:?\w*(?:password|passwd|secret|token)\\?["']?, ?\\?["']?)([^\s"'\\\])]*(?-i:[^\s"'\\\])a-z_])[^\s"'\\\])]*)\\?["']?[\])]"#
        ),
        // Among other pairs, a word of small letters is a value too, and no field's name.
        pattern!(
            r#"(?i)((?:[\])], ?|\[)[\[(]\\?["']?:?\w*(?:password|passwd|secret|token)\\?["']?, ?\\?["']?)([a-z_]+)\\?["']?[\])]"#
        ),
        // Redis: a user in its configuration, and a login as its monitor prints it.
        pattern!(r"(?i)(\b(?:set)?user +\S+ (?:\S+ +)*?on +(?:\S+ +)*?>)([^\s/&]\S*)"),
        pattern!(r#"(?i)("auth\\?" (?:\\?"[^" ]+" )?\\?")([^"\\ ]+)"#),
        // In SQL, also within another string or quoted for a shell.
        pattern!(
            r"(?i)(\b(?:password|identified by) +E?(?:'\\''|')+)((?:[^'\n]|(?:'\\''|'){2}[^'\\\s;)])+)'"
        ),
        pattern!(
            r"(?i)(\b(?:crypt|md5|sha[12]?|password|bcrypt|make_password|password_hash)\( ?')([^'\n]+)'"
        ),
        pattern!(r"(?i)(\bpassword +\$\w*\$)([^\n]+?)\$\w*\$"),
    ]
}

/// How the tokens of well-known services begin, as a pattern.
pub const TOKEN_PREFIX: &str = r"(gh[pousr]_|github_pat_|glpat-|[sr]k_live_|xox[abprs]-|\b(sk-(proj|ant|svcacct)-|hv[sb]\.|SG\.|dckr_pat_|whsec_))";

pub fn mask_by_shape(text: &str) -> String {
    // A single plain word has no shape, and most strings are one.
    if text.len() < 16 && !text.contains([' ', ':', '=']) {
        return text.to_owned();
    }
    let whole = pattern!(
        &[r"(?x) (\*\*\*|__)[0-9a-f]{16}\b  # A capture's digest, which must not pass for a value in a command.
        | (?s:-----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----.*?(-----END\ [A-Z\ ]*PRIVATE\ KEY-----|\z))
        | \b[0-9]{4,6}(-[0-9]{4,6}){3,}\b  # A recovery key, or the number of a card.
        | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]* | (AKIA|ASIA)[0-9A-Z]{16}
        | ", TOKEN_PREFIX, "[A-Za-z0-9_-]{10,}"].concat()
    );
    // In each, the first group comes before the secret and the second is the secret.
    let led = [
        url_password(),
        dump_row(),
        pattern!(r"((?i:bearer|authorization: *basic) +)([A-Za-z0-9._~+/=-]{8,})"),
        pattern!(r#"(?i)(\bcookie\\?["']?[:=] *\[?\\?["']?[\w.-]+=)([^"'\\\]\n]+)"#),
        // In these schemes a login without a password is a token.
        pattern!(r#"(\b(?:https?|rediss?|nats|wss?)://)([^\s:/@"']+)@"#),
        // These hosts take a call from whoever knows their name.
        pattern!(
            r"(https://)([\w-]{8,})\.(?:m\.pipedream\.net|lambda-url\.|ngrok(?:-free)?\.|trycloudflare\.com)"
        ),
        pattern!(r#"([?&](?:sig|key|code|auth|(?i:[a-z-]*signature))=)([^\s&"']+)"#),
    ];
    let text = led.into_iter().chain(password_places()).fold(
        whole.replace_all(text, MASK).into_owned(),
        |text, shape| {
            let mask = |found: &Captures| match is_reference(found[2].trim_matches('"')) {
                true => found[0].to_owned(),
                false => format!("{}{MASK}{}", &found[1], &found[0][found[1].len() + found[2].len()..]),
            };
            shape.replace_all(&text, mask).into_owned()
        },
    );
    let text = match text.contains("create secret") {
        true => pattern!(r#"(--from-literal[= ]["']?[\w.-]+=)(?:"[^"$]*"|'[^']*'|[^\s"'$`]+)"#)
            .replace_all(&text, format!("${{1}}{MASK}"))
            .into_owned(),
        false => text,
    };
    assignments(&go_fields(&yaml(&pagers(&hooks(&text)))))
}

/// Go prints a struct or a map with no space after each key, and no quotes.
fn go_fields(text: &str) -> String {
    let field = pattern!(r#"([{\[ ](\w+):)([^\s{}\[\]"'/<$&][^\s{}\]]*)"#);
    let mask = |found: &Captures| match names_a_secret(&found[2]) && !found[3].starts_with("nil") {
        true => format!("{}{MASK}", &found[1]),
        false => found[0].to_owned(),
    };
    let dumps = pattern!(r"(?:(?:^|[^$])\{|\bmap\[)\w+:[^\n]*");
    dumps.replace_all(text, |dump: &Captures| field.replace_all(&dump[0], mask).into_owned()).into_owned()
}

/// Whoever has the URL of an incoming webhook can post to it. A Service in the cluster is no such hook.
fn hooks(text: &str) -> String {
    if !text.contains("://") {
        return text.to_owned();
    }
    let url = pattern!(
        r#"((?:[\w.-]+["']? *[:=] *["']?)?https?://([a-z0-9-]+(?:\.[a-z0-9-]+)+)(?::[0-9]+)?/)([\w/@:%.~+*-]{16,})"#
    );
    let mask = |found: &Captures| {
        let is_hook = pattern!(r"(?i)hooks?[./_]|webhook|slack_api|api\.telegram\.org").is_match(&found[0]);
        let is_outside = pattern!(r"\.[a-z]+$").is_match(&found[2]) && !found[2].contains(".svc");
        if is_hook && is_outside { format!("{}{MASK}", &found[1]) } else { found[0].to_owned() }
    };
    url.replace_all(text, mask).into_owned()
}

/// A routing key is a credential to PagerDuty, and a topic to a broker, which has exchanges.
fn pagers(text: &str) -> String {
    if !text.contains("_key") || text.contains("exchange") {
        return text.to_owned();
    }
    let key = pattern!(r#"(\b(?:routing|service)_key["']?: *["']?)[\w-]{12,}"#);
    key.replace_all(text, format!("${{1}}{MASK}")).into_owned()
}

/// Values that run to the end of their line, over the next lines, or stand under a variable's name.
fn yaml(text: &str) -> String {
    if !text.contains('\n') {
        return text.to_owned();
    }
    let entry = pattern!(r#"^(\s*(?:- )?)([A-Za-z0-9_.-]+): +(\S.*?)\s*$"#);
    let (mut block, mut named) = (None::<usize>, false);
    // The indent of a key such as `tokens:`, while the lines are its list or its map.
    let mut group = None::<usize>;
    // A diff's values were masked before it was made, and its `- ` starts no list item.
    let is_diff = text.starts_with("@ ");
    let mut line = |line: &str| {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if block.is_some_and(|outer| indent > outer) && !content.is_empty() {
            return line.replacen(content, MASK, 1);
        }
        block = block.filter(|_| content.is_empty());
        group = group.filter(|outer| indent > *outer || (indent == *outer && content.starts_with("- ")));
        if let Some(key) = content.strip_suffix(':') {
            // A volume's `secret:` only says which.
            if group.is_none() && !is_diff && key != "secret" && !key.contains(' ') && groups_secrets(key) {
                group = Some(indent);
            }
        } else if group.is_some()
            && let Some(member) = pattern!(r"^(?:- +)?(?:([\w.-]+): +)?(\S.*)$").captures(content)
            && !is_reference(member[2].trim_matches('"'))
            && !pattern!("^(name(space)?|kind|key|path|optional|enabled)$|Name$")
                .is_match(member.get(1).map_or("", |key| key.as_str()))
        {
            let end = indent + content.len();
            return format!("{}{MASK}{}", &line[..end - member[2].len()], &line[end..]);
        }
        let Some(found) = entry.captures(line) else { return line.to_owned() };
        let (key, value) = (&found[2], found.get(3).expect("the group is not optional"));
        let is_secret = names_a_secret(key) || (named && key == "value");
        named = key == "name" && names_a_secret(value.as_str().trim_matches(['"', '\'']));
        if is_secret && pattern!("^[|>][-+0-9]*$").is_match(value.as_str()) {
            block = Some(found[1].len());
        } else if is_secret && !is_reference(value.as_str().trim_matches('"')) {
            return format!("{}{MASK}{}", &line[..value.start()], &line[value.end()..]);
        }
        line.to_owned()
    };
    let mut masked = String::with_capacity(text.len());
    for row in text.split_inclusive('\n') {
        // A log may have a time before each line, and then the indent starts after that.
        let start = pattern!(r"^[0-9]{4}-[0-9-]{5}T[0-9:.]+(Z|[+-][0-9:]{5}) ")
            .find(row)
            .map_or(0, |time| time.end());
        masked += &row[..start];
        masked += &line(&row[start..]);
    }
    masked
}

fn assignments(text: &str) -> String {
    let assignment = pattern!(r#"([A-Za-z0-9_.-]+)(\\?["']? *= *|\\?["']: *|: +)"#);
    let value = pattern!(r#"^(\\"[^"]*\\"|"[^"\n]*"|'[^'\n]*'|[^\s"'}]+)"#);
    // A separator ends a value only before the next assignment, or at the end of a word.
    let next = pattern!(r"[&;,]+([A-Za-z0-9_.-]+[=:]|$)");
    let (mut masked, mut copied) = (String::new(), 0);
    for found in assignment.captures_iter(text) {
        let start = found.get_match().end();
        let Some(secret) = value.find(&text[start..]).filter(|_| start > copied && names_a_secret(&found[1]))
        else {
            continue;
        };
        let quoted = secret.as_str().starts_with(['"', '\'', '\\']);
        let secret = &secret.as_str()
            [..next.find(secret.as_str()).filter(|_| !quoted).map_or(secret.len(), |it| it.start())];
        let bare = secret.trim_matches(['"', '\'', '\\']);
        if !bare.is_empty() && (secret.starts_with('\'') || !is_reference(bare)) {
            masked += &text[copied..start];
            masked += &secret.replacen(bare, MASK, 1);
            copied = start + secret.len();
        }
    }
    masked + &text[copied..]
}

/// `$NAME`, `${NAME}` or `$(command)`: the secret is elsewhere.
fn is_reference(value: &str) -> bool {
    pattern!(r"^\$([A-Z_][A-Z0-9_]*$|[{(])").is_match(value)
}
