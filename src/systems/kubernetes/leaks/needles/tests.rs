use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::systems::kubernetes::kinds::POD;
use crate::words::{hex, join};

fn found(key: &str, value: &str, log: &str) -> Vec<bool> {
    let secret =
        Object::new(SECRET, json!({"metadata": {"name": "s"}, "data": {key: STANDARD.encode(value)}}));
    let pod = Object::new(POD, json!({"metadata": {"name": "orders-db-0"}}));
    let mut sightings = Needles::new(&[&secret, &pod]).search("p", "c", false, log);
    sightings.retain(|sighting| sighting.secret.is_some());
    sightings.iter().map(|sighting| sighting.encoded).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_value_is_found_at_any_place_in_base64(value in "[0-9][!-~]{9,30}", before in "[a-z]{0,7}", after in "[a-z]{0,4}") {
        let text = format!("{before}{value}{after}");
        prop_assert_eq!(found("token", &value, &text), [false]);
        prop_assert_eq!(found("token", &value, &format!("x={}", STANDARD.encode(&text))), [true]);
        prop_assert_eq!(found("token", &value, &URL_SAFE_NO_PAD.encode(&text)), [true]);
    }
}

#[test]
fn a_value_that_is_no_setting_is_found_under_any_key() {
    for value in ["ripple canyon velvet orbit maple", "4000 0566 5566 5556", "x7Kq2mZp9"] {
        assert_eq!(found("material", value, &format!("loaded {value}")), [false], "{value}");
    }
}

#[test]
fn a_literal_variable_is_searched_for_once_if_it_is_named_like_a_secret() {
    let replica = |name: &str| {
        let env = json!([
            {"name": "DB_PASSWORD", "value": "mellow-otter-41"},
            {"name": "API_TOKEN", "value": "/run/secrets/token"},
            {"name": "GREETING", "value": "hello-world-41"},
        ]);
        Object::new(POD, json!({"metadata": {"name": name}, "spec": {"containers": [{"env": env}]}}))
    };
    let needles = Needles::new(&[&replica("feed-0"), &replica("feed-1")]);
    assert_eq!(needles.values(), 1);
    let sightings = needles.search("feed-1", "app", false, "logging in with mellow-otter-41");
    assert_eq!(sightings[0].secret.as_ref().unwrap().1, "DB_PASSWORD");

    let map =
        Object::new(CONFIG_MAP, json!({"data": {"DB_PASSWORD": "mellow-otter", "BUILD": "vT7qLm29xKp4Rz"}}));
    assert_eq!(Needles::new(&[&map]).values(), 1);
}

#[test]
fn a_literal_variable_that_reads_like_a_password_is_searched_for_under_any_name() {
    for (value, is_found) in [
        ("Herbst2031!Regen", true),
        ("portal/Tiger_Lily42@orcl", true),
        ("team/app@sha256:0a1b", false),
        ("mailto:Sales.Team2@shop.example", false),
        ("%Y-%m-%dT%H:%M:%S.000Z", false),
        ("https://shop.example/Sale2026?page=1", false),
    ] {
        let pod = json!({"spec": {"containers": [{"env": [{"name": "DIRECTORY", "value": value}]}]}});
        let sightings = Needles::new(&[&Object::new(POD, pod)]).search(
            "web",
            "app",
            false,
            &format!("DIRECTORY={value}"),
        );
        assert_eq!(!sightings.is_empty(), is_found, "{value}");
    }
}

#[test]
fn the_passwords_in_a_config_maps_files_and_urls_are_searched_for() {
    let file =
        "db.user=ledger\ndb.password=vQ8rT2mZx5LpW9ka\nexistingSecret: ledger-login\nbuild=7Kq2mZp9x7Kq2mZp";
    let data = json!({
        "app.properties": file,
        "DATABASE": "postgres://shop:mellow-otter-41@db/shop",
        "TEMPLATE": "postgres://shop:$(DB_PASSWORD)@db/shop",
    });
    let needles = Needles::new(&[&Object::new(CONFIG_MAP, json!({"data": data}))]);
    assert_eq!(needles.values(), 2);
    let sightings = needles.search("ledger", "app", false, "opening a pool as ledger/vQ8rT2mZx5LpW9ka");
    assert_eq!(sightings[0].secret.as_ref().unwrap().1, "app.properties");
}

#[test]
fn a_password_of_plain_words_is_found_and_masked_by_its_place_in_a_file() {
    let password = "velvet-otter-parade";
    for form in [
        "user app on >@ ~* +all",
        r#"1700000000.1 [0 10.0.0.4:5512] "HELLO" "3" "AUTH" "app" "@""#,
        r#"<property name="hibernate.connection.password" value="@"/>"#,
        r#"<add key="ApiKey" value="@" />"#,
        r#"<entry key="db.password">@</entry>"#,
        "<name>fs.s3a.secret</name>\n  <value>@</value>",
        r#"{"name": "DB_PASSWORD", "value": "@"}"#,
        r#"{\"name\":\"DB_PASSWORD\",\"value\":\"@\"}"#,
    ] {
        let file = form.replace('@', password);
        assert_eq!(found("settings.conf", &file, &format!("tried {password}")), [false], "{file}");
        assert_eq!(
            crate::plan::redact::Redactor::default().text(&file).replace("\\n", "\n"),
            form.replace('@', "***")
        );
    }
}

#[test]
fn a_seed_is_found_as_base32_and_without_its_spaces() {
    assert_eq!(found("seed", "kzxw 6ytb onqx e3dj", "otpauth://totp/bot?x=KZXW6YTBONQXE3DJ"), [true]);
    assert_eq!(found("TOTP_SECRET", "12345678901234567890", "seed GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"), [true]);
}

#[test]
fn a_key_is_found_in_groups() {
    for line in ["enter K5QX E3DP MFZW K4TT N5", "enter k5qx-e3dp-mfzw-k4tt-n5", "K5QXE-3DPMF-ZWK4T-TN5"] {
        assert_eq!(found("TOTP_SECRET", "K5QXE3DPMFZWK4TTN5", line), [true], "{line}");
    }
}

#[test]
fn a_value_is_found_as_a_list_of_characters() {
    let value = "Vq7mZx91kT";
    let quoted = format!("{:?}", Vec::from_iter(value.chars()));
    for line in [quoted.replace('\'', ""), quoted.replace('\'', "\""), quoted] {
        assert_eq!(found("password", value, &line), [true], "{line}");
    }
}

#[test]
fn a_name_stays_readable_when_a_secret_has_it_in_capitals() {
    let redactor = crate::plan::redact::Redactor::default();
    redactor.learn("ORDERS-PRIMARY-1");
    redactor.publish("orders-primary-1");
    assert_eq!(redactor.text("Pod orders-primary-1"), "Pod orders-primary-1");
}

#[test]
fn cookies_are_masked() {
    let masked = crate::plan::redact::Redactor::default().text("> Cookie: theme=dark; id=velvet-otter");
    assert_eq!(masked, "> Cookie: theme=***");
}

#[test]
fn a_key_is_found_in_another_case_and_without_its_dashes() {
    let value = "9f3c1ab4-7de0-482c-95b6-e1d07a3f5c28";
    for line in [value.to_uppercase(), value.replace('-', "")] {
        assert_eq!(found("API_KEY", value, &line), [true], "{line}");
    }
}

#[test]
fn a_value_is_found_as_a_list_of_bytes() {
    let value = "Vq7mZx91kT";
    let bytes = value.as_bytes();
    for line in [format!("{bytes:?}"), format!("{bytes:?}").replace(',', ""), hex(bytes).to_uppercase()] {
        assert_eq!(found("password", value, &line), [true], "{line}");
    }
}

#[test]
fn a_value_is_found_across_the_rows_of_a_dump_and_they_are_masked() {
    let value = "Vq7mZx91kT4LmX2vTn7K";
    for (offset, between, width) in
        [("000000#0  ", " ", 1), ("000000#0: ", " ", 2), ("0x00#0:  ", " ", 2), ("|000000#0| ", " ", 1)]
    {
        let mut log = String::new();
        for (row, bytes) in format!("client_secret={value}").as_bytes().chunks(16).enumerate() {
            let (digits, text) =
                (join(bytes.chunks(width).map(hex), between), String::from_utf8_lossy(bytes));
            log += &format!("DEBUG {}{digits:48}  |{text}|\n", offset.replace('#', &row.to_string()));
        }
        assert_eq!(found("password", value, &log), [true], "{log}");
        let masked = crate::plan::redact::Redactor::default().text(&log);
        assert!(masked.lines().all(|row| row.ends_with(" ***")), "{masked}");
    }
}

#[test]
fn a_token_that_is_in_no_secret_is_known_by_its_form() {
    let part = |text: &str| URL_SAFE_NO_PAD.encode(text);
    let token =
        [r#"{"alg":"RS256"}"#, r#"{"sub":"reports"}"#, "a signature of some length"].map(part).join(".");
    for (line, is_there) in [
        (format!("token={token}"), true),
        (format!("> Authorization: Bearer {}", part("an opaque session token")), true),
        ("connecting to postgres://orders:vT7qLm29xKp4Rz@db:5432/orders".to_owned(), true),
        ("connecting to postgres://orders:********@db:5432/orders".to_owned(), false),
        ("opening shop:vT7qLm29xKp4Rz@tcp(mysql:3306)/shop".to_owned(), true),
        ("opening shop:w1nt3r#m00se@42!@tcp(mysql:3306)/shop".to_owned(), true),
        ("opening shop:***@tcp(mysql:3306)/shop".to_owned(), false),
        ("jdbc:oracle:thin:shop/vT7qLm29xKp4Rz@oracle:1521/orders".to_owned(), true),
        ("+ mysqldump -h mysql -u backup -pvT7qLm29xKp4Rz shop".to_owned(), true),
        ("+ curl -u backup:vT7qLm29xKp4Rz https://files/".to_owned(), true),
        ("+ mysqldump -h mysql -u backup --password *** shop".to_owned(), false),
        ("config: &{Host:db User:orders Pass:vT7qLm29xKp4Rz SSL:true}".to_owned(), true),
        ("PWD=/srv/vT7qLm29xKp4Rz bypass=vT7qLm29xKp4Rz".to_owned(), false),
        ("DB_PASSWORD=vT7qLm29xKp4Rz".to_owned(), true),
        ("| db.password    | vT7qLm29xKp4Rz   |".to_owned(), true),
        ("db.password     vT7qLm29xKp4Rz".to_owned(), true),
        ("[password] => vT7qLm29xKp4Rz".to_owned(), true),
        ("get(url='https://erp', auth=('exporter', 'vT7qLm29xKp4Rz'))".to_owned(), true),
        ("auth=>('exporter', 'vT7qLm29xKp4Rz')".to_owned(), true),
        ("credentials => ['exporter', 'vT7qLm29xKp4Rz']".to_owned(), true),
        (r"login('exporter', 'vT7\\qLm29xKp4Rz')".to_owned(), true),
        ("write command: 0 -> auth([ 'default', 'vT7qLm29xKp4Rz' ])".to_owned(), true),
        ("write command: 0 -> auth([ 'vT7qLm29xKp4Rz' ])".to_owned(), true),
        (r#"sent ["AUTH", "app", "vT7qLm29xKp4Rz"]"#.to_owned(), true),
        ("> AUTH app vT7qLm29xKp4Rz".to_owned(), true),
        ("headers=[(b'host', b'api'), (b'x-api-key', b'9f3c1ab47de0482c95b6e1d07a3f5c28')]".to_owned(), true),
        ("map[X-Auth-Token:[9f3c1ab47de0482c95b6e1d07a3f5c28]]".to_owned(), true),
        ("missing fields ['password', 'email']".to_owned(), false),
        ("250 AUTH PLAIN LOGIN".to_owned(), false),
        (r#"{"logger":"auth","trace":"vT7qLm29xKp4Rz"}"#.to_owned(), false),
        ("| db.password    | ********   |".to_owned(), false),
        (r#"<wsse:Password Type="PasswordText">vT7qLm29xKp4Rz</wsse:Password>"#.to_owned(), true),
        ("<NextToken>vT7qLm29xKp4Rz</NextToken>".to_owned(), false),
        (r#"config {"apiKey": "vT7qLm29xKp4Rz"}"#.to_owned(), true),
        ("DB_PASSWORD=******** next_token=vT7qLm29xKp4Rz".to_owned(), false),
        ("cannot read password: /run/secrets/vT7qLm29xKp4Rz".to_owned(), false),
        ("Cookie: theme=dark; sessionid=9f3c1ab47de0482c95b6e1d07a3f5c28".to_owned(), true),
        ("Cookie: theme=dark; sessionid=[REDACTED]".to_owned(), false),
        ("otpauth://totp/bot?issuer=acme&secret=KZXW6YTBONQXE3DJM5UGK4TF".to_owned(), true),
        (
            format!(
                "PUT https://files.example/exports?sp=rw&sig={}%3D",
                part("a signature of 32 bytes, or so...")
            ),
            true,
        ),
        ("PUT https://files.example/exports?sp=rw&sig=REDACTED".to_owned(), false),
        ("AccountName=exports;AccountKey=vT7qLm29xKp4Rz==".to_owned(), true),
        ("t Use this password to proceed:\nt \nt 9f3c1ab47de0482c95b6e1d07a3f5c28".to_owned(), true),
        ("t The password is kept in this file:\nt /run/secrets/vT7qLm29xKp4Rz".to_owned(), false),
        ("+ rabbitmqctl add_user app vT7qLm29xKp4Rz".to_owned(), true),
        ("+ lftp -u reports,vT7qLm29xKp4Rz files".to_owned(), true),
        ("> Authorization: Bearer [REDACTED]".to_owned(), false),
        ("Authorization: Bearer ************************".to_owned(), false),
    ] {
        let sightings = Needles::new(&[]).search("web", "app", false, &line);
        assert_eq!(sightings.iter().any(|sighting| !sighting.encoded), is_there, "{line}");
    }
}

#[test]
fn what_programs_rightly_print_is_not_searched_for() {
    for (key, value) in [
        ("username", "billing-writer"),
        ("password", "postgres"),
        ("password", "orders-db"),
        ("LOG_FORMAT", "structured-json"),
        ("queue", "orders-dead-letter"),
        ("client-id", "0a1b2c3d4e5f6a7b8c9d"),
        ("url", "https://api.example.com/v1/orders"),
    ] {
        assert_eq!(found(key, value, value), [false; 0], "{key}");
    }
    for (key, value) in [
        ("config", r#"{"client_id": "0a1b2c3d4e5f6a7b8c9d", "zone": "eu-west-1a"}"#),
        ("url", "postgres://orders-c9x2k7q4w8z1.db.example/orders"),
    ] {
        assert_eq!(found(key, value, value), [false; 0], "{value}");
    }
    for (value, password) in [
        ("orders:mellow-otter@tcp(mysql:3306)/orders", "mellow-otter"),
        ("db.internal:5432:shop:app:mellow-otter\n", "mellow-otter"),
        ("machine git.example login app password mellow-otter\n", "mellow-otter"),
        ("<server><password>mellow-otter</password></server>", "mellow-otter"),
        ("scott/mellow-otter@//oracle:1521/orders", "mellow-otter"),
        ("[db]\nlogin = svc/maple tiger window@db\n", "maple tiger window"),
        ("[billing]\npepper = vT7qLm29xKp4Rz\n", "vT7qLm29xKp4Rz"),
    ] {
        assert_eq!(found("settings", value, &format!("using {password}")), [false], "{value}");
    }
    assert_eq!(found("password", "kettle'7-drum", r#"+ PASSWORD='kettle'"'"'7-drum'"#), [true]);
    assert_eq!(found("password", "kettle'7-drum", "the kettle is on"), [false; 0]);
    assert_eq!(
        found("key", "9f86d081884c7d659a2feaa0c55ad015", "| 9f86d081884c7d659a2feaa0c55ad0 |"),
        [true]
    );
    assert_eq!(found("password", "mellow-otter#", r#"invalid port ":mellow-otter""#), [true]);
    assert_eq!(found("special", "Tr0ub4dor&3xyz", "u:Tr0ub4dor%263xyz@db"), [true]);
    assert_eq!(found("url", "amqp://app:t0p-s3cret@mq/", "login t0p-s3cret"), [false]);
}

#[test]
fn a_password_in_a_command_is_found_and_a_reference_to_one_is_not() {
    for (password, sightings) in [("mellow-otter", 1), ("$REDIS_PASSWORD", 0)] {
        let container = json!({"command": ["redis-server"], "args": ["--requirepass", password]});
        let pod =
            Object::new(POD, json!({"metadata": {"name": "cache"}, "spec": {"containers": [container]}}));
        let found = Needles::new(&[&pod]).search("cache", "app", false, &format!("using {password}"));
        assert_eq!(found.len(), sightings, "{password}");
    }
}

#[test]
fn a_value_is_found_across_the_rows_of_wrapped_base64() {
    let value = "Vq7mZx91kT4LmX2vTn7K";
    for before in 40..70 {
        let encoded = STANDARD.encode(format!("{}{value}", "x".repeat(before)));
        let rows = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy);
        let log = join(rows.map(|row| format!("2026-06-01T11:00:00Z {row}")), "\n");
        assert_eq!(found("password", value, &log), [true], "{log}");
    }
}

#[test]
fn a_key_is_found_wherever_a_box_wraps_it_and_its_half_is_not() {
    let key = "q7Zt4LmX9vRb2NcK8sWd5HyJ3fPg6TaE1uVo0BiQxM4nC7rD";
    for width in 12..60 {
        let text = format!("Client(base='psp', login='{key}')");
        let rows = text.as_bytes().chunks(width).map(String::from_utf8_lossy);
        let log = join(rows.map(|row| format!("2026-06-01T11:00:00Z │ {row} │ charge.py:41")), "\n");
        assert_eq!(found("key", key, &log).len(), 1, "{log}");
    }
    assert_eq!(found("key", key, &format!("using {0}\nusing {0}", &key[..24])), [false; 0]);
}

#[test]
fn a_value_with_other_letters_is_found_and_masked_in_ascii() {
    let value = "Grü-Kä7#Sü29";
    let redactor = crate::plan::redact::Redactor::default();
    redactor.learn(value);
    for line in [
        r"Gr\u00fc-K\u00e47#S\u00fc29",
        r"Gr\u00FC-K\u00E47#S\u00FC29",
        r"Gr\xc3\xbc-K\xc3\xa47#S\xc3\xbc29",
        r"Gr\303\274-K\303\2447#S\303\27429",
        "Gr&#252;-K&#228;7#S&#252;29",
    ] {
        assert_eq!(found("password", value, line), [true], "{line}");
        assert_eq!(redactor.text(line), "***");
    }
}

#[test]
fn a_long_value_is_found_as_hex() {
    let value = "Vq7mZx91kT".repeat(30);
    assert_eq!(found("token", &value, &hex(value.as_bytes())), [true]);
}

#[test]
fn a_value_is_found_although_a_config_map_is_named_after_it() {
    let data = json!({"password": STANDARD.encode("mellow-otter")});
    let secret = Object::new(SECRET, json!({"metadata": {"name": "db"}, "data": data}));
    let map = Object::new(CONFIG_MAP, json!({"metadata": {"name": "mellow-otter-settings"}}));
    assert_eq!(Needles::new(&[&secret, &map]).search("web", "app", false, "using mellow-otter").len(), 1);
}

#[test]
fn a_value_is_found_however_a_logger_escapes_it() {
    let encoded = STANDARD.encode(r#"k7&x<2"q/z 9"#);
    let secret = Object::new(SECRET, json!({"metadata": {"name": "db"}, "data": {"password": encoded}}));
    let needles = Needles::new(&[&secret]);
    for line in [
        r#"{"password":"k7&x<2\"q/z 9"}"#,
        r#"{"password":"k7\u0026x\u003c2\"q/z 9"}"#,
        r#"{"password":"k7&x<2\"q\/z 9"}"#,
        "<td>k7&amp;x&lt;2&quot;q/z 9</td>",
        "password=k7%26x%3C2%22q%2Fz+9",
    ] {
        assert_eq!(needles.search("web", "app", false, line).len(), 1, "{line}");
    }
}

#[test]
fn most_of_a_value_is_a_leak_and_its_start_is_not() {
    let value = "Xk7mQ2vL9pRt4wZn8B";
    assert_eq!(found("password", value, "PDO->__construct('portal', 'Xk7mQ2vL9pRt4wZ...')"), [true]);
    assert_eq!(found("password", value, "using key Xk7mQ2vL..."), [false; 0]);
}

#[test]
fn a_key_of_raw_bytes_is_found_and_masked() {
    let stored = STANDARD.encode(b"\x8f\xa3A\xcd\x02\x9e'{w\n\xc4U");
    let secret = json!({"kind": "Secret", "metadata": {"name": "s"}, "data": {"signing-key": stored}});
    let secret = Object::new(SECRET, secret);
    let redactor = crate::plan::redact::Redactor::default();
    secret.teach(&redactor);
    for form in [r"\x8f\xa3A\xcd\x02\x9e'{w\n\xc4U", "8fa341cd029e277b770ac455", &stored] {
        let line = format!("loaded {form} today");
        let sightings = Needles::new(&[&secret]).search("p", "c", false, &line);
        assert!(sightings.iter().any(|sighting| sighting.secret.is_some()), "{line}");
        assert_eq!(redactor.text(&line), "loaded *** today");
    }
}

#[test]
fn a_password_in_a_directorys_file_is_found() {
    let file = "uri ldap://directory\nbindpw winterfeldtplatz\n";
    assert_eq!(found("ldap.conf", file, "bindpw winterfeldtplatz"), [false]);
}

#[test]
fn a_value_is_found_in_a_compressed_message() {
    use std::io::Read;

    use flate2::Compression;
    use flate2::read::{GzEncoder, ZlibEncoder};

    let message = br#"{"user":"app","pw":"vT7qLm20xx","items":[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]}"#;
    let packers: [Box<dyn Read>; 2] = [
        Box::new(GzEncoder::new(&message[..], Compression::default())),
        Box::new(ZlibEncoder::new(&message[..], Compression::best())),
    ];
    for mut packer in packers {
        let mut packed = Vec::new();
        packer.read_to_end(&mut packed).unwrap();
        for body in [STANDARD.encode(&packed), URL_SAFE_NO_PAD.encode(&packed[..packed.len() - 7])] {
            assert_eq!(found("password", "vT7qLm20xx", &format!("sent body={body}")), [true], "{body}");
            assert!(found("password", "k9Xw2Rr41q", &format!("sent body={body}")).is_empty());
        }
    }
}

#[test]
fn a_short_password_is_found_if_no_log_would_have_it_by_chance() {
    assert_eq!(found("password", "xK9#mQ2", "+ export 'PGPASSWORD=xK9#mQ2'"), [false]);
    assert!(found("password", "123456", "took 123456 ns").is_empty());
}

#[test]
fn a_value_is_found_as_utf_16() {
    for between in ["\0", r"\x00", r"\u0000"] {
        let line = format!("buffer b'{}{between}'", join("Vq7mK2xTz9".chars(), between));
        assert_eq!(found("password", "Vq7mK2xTz9", &line), [true], "{line}");
    }
}

#[test]
fn a_table_of_accounts_has_its_passwords_after_the_names() {
    for (key, table) in [
        ("sftp.conf", "acme:harborlantern7:1001:100:upload\n"),
        ("users.csv", "ann,other-secret,admin\nacme,harborlantern7,reader\n"),
        ("users.txt", "acme harborlantern7\n"),
    ] {
        assert_eq!(found(key, table, "creating account acme with harborlantern7"), [false], "{table}");
    }
}

#[test]
fn a_phrase_counts_under_any_key_whatever_joins_its_words() {
    for value in ["winter-oak-bridge-lantern", "Winter_Oak7_Bridge", "winter oak bridge"] {
        assert_eq!(
            found("bind", value, &format!("simple_bind(cn=sync, {value}) failed")),
            [false],
            "{value}"
        );
    }
}
