use proptest::prelude::*;
use serde_json::json;

use super::*;

const CARRIERS: &[&str] = &[
    "postgres://app:@@@db:5432/x?sslmode=require",
    "redis://:@@@cache",
    "PGPASSWORD=@@ psql -h db",
    "export DB_PASSWORD=\"@@ and more\"",
    "API_TOKEN='@@'",
    "host=db password=@@ user=app",
    "{\"client_secret\": \"@@\"}",
    "{\\\"password\\\":\\\"@@\\\"}",
    "error: password: @@",
    "GET /v1?user=a&api_key=@@&x=1",
    "Authorization: Bearer @@",
    "migrate --password @@ up",
    "db.password=ab;@@",
    "db.password=a,b&@@",
    "x\npassword: two @@\nnext: 1",
    "x\ntoken: |\n  @@\nnext: 1",
    "env:\n- name: API_TOKEN\n  value: @@",
    "postgres://app:it's@@@db/x",
    "SECRET_KEY_BASE=@@",
    "DBPASS=@@",
    "https://0123456789@@@sentry.example/1",
    "glpat-@@",
    "app:@@@tcp(db:3306)/x",
    "cannot connect to reports/@@@oracle:1522/ORDERS: refused",
    "sqlplus -s reports/@@@orders",
    "CACHE=default:@@@10.0.0.4",
    "<password>@@</password>",
    "CREATE ROLE app WITH PASSWORD '@@';",
    "ALTER ROLE app PASSWORD E'it''s @@';",
    "ALTER ROLE app PASSWORD $x$@@$x$;",
    "EXECUTE 'ALTER ROLE app PASSWORD ''@@''';",
    r"psql -c 'CREATE ROLE app PASSWORD '\''@@'\'''",
    "git::ssh://git@example.com/m.git?sshkey=@@&ref=v1",
    "requirepass @@",
    "Bind parameters: [[email, ann], [password, @@]]",
    "rejected ('password', 'X@@')",
    "Config{User:pay Pass:x@@ Host:db}",
    "map[password:x@@ user:pay]",
    "bindpw @@",
    "requests.post(url, auth=('svc-pay', '@@'))",
    r#"HTTPBasicAuth("svc", "@@")"#,
    "machine ftp.example login acme password @@",
    "machine a.example login acme password @@ machine b.example",
    "x\n  password @@\n",
    "-o user=scan%x@@,vers=3",
    "RAILS_MASTER_KEY=@@",
    "DD_APP_KEY=@@",
    "NEW_RELIC_LICENSE_KEY=@@",
    "sk-proj-@@",
    "API_KEYS=@@",
    "JWT_SECRETS=@@",
    "DB_PW=@@",
    "INSERT INTO users VALUES ('admin', crypt('@@', gen_salt('bf')));",
    "x\n2026-06-01T11:00:00.1Z   password: >-\n2026-06-01T11:00:00.2Z     @@\n",
    "unlock failed recovery_key: @@",
    "backup_code=@@",
    "login failed \x1b[36mpassword\x1b[0m=@@",
    "REDIS_AUTH=@@",
    "RABBITMQ_ERLANG_COOKIE=@@",
    "SNMP_COMMUNITY=@@",
    "LDAP_BINDPW=@@",
    "WIREGUARD_PSK=@@",
    "OTEL_EXPORTER_OTLP_HEADERS=x-team=@@",
    "agent -token @@",
    "redis://@@@cache",
    "https://@@@git.example/a.git",
    "https://hooks.slack.com/services/T0/B0/@@",
    "slack_api_url: https://chat.example.com/incoming/@@",
    "https://store.example/a?sv=1&sig=@@",
    "https://maps.example/a?key=@@",
    "https://@@.m.pipedream.net",
    "AccountName=a;AccountKey=@@;EndpointSuffix=x",
    "jdbc:oracle:thin:app/@@@db:1521/x",
    "x\n  client-key-data: @@\n",
    r#"{"auths": {"r": {"auth": "@@"}}}"#,
    "x\n- routing_key: R0@@\n",
    "x\n\"app\" \"@@\"\n",
    "x\ntokens:\n- other\n- @@\nnext: 1",
    "x\npassword:\n  db: @@\nnext: 1",
    "x\nsecureJsonData:\n  header: @@\n",
    "mysql -h db -p@@",
    "sqlcmd -S db -U sa -P @@ -Q x",
    "ldapsearch -x -w @@ -b dc=x",
    "sshpass -p @@ ssh x",
    "docker login -u app -p @@ x",
    "keytool -list -storepass @@",
    "openssl pkcs12 -passin pass:@@ -in x",
    "curl -s -u app:@@ http://x",
    "-----BEGIN EC PRIVATE KEY-----\n@@\n-----END EC PRIVATE KEY-----",
];

#[test]
fn no_sign_in_a_password_ends_its_mask_before_the_host() {
    let is_a_login = |carrier: &&&str| crate::words::pattern!("[a-z][:/]@@@").is_match(carrier);
    for carrier in CARRIERS.iter().filter(is_a_login) {
        for sign in "@#!:;,?&=%^+~/.-*()<>$|".chars() {
            let masked = Redactor::default().text(&carrier.replacen("@@", &format!("w1nt3r{sign}m00se"), 1));
            assert!(!masked.contains("w1nt3r") && !masked.contains("m00se"), "{masked}");
        }
    }
}

#[test]
fn a_password_of_letters_alone_is_masked_in_a_pair() {
    for (line, masked) in [
        ("rejected ('password', 'MellowOtter')", "rejected ('password', '***')"),
        ("[[email, ann], [password, mellowotter]]", "[[email, ann], [password, ***]]"),
        ("[('password', 'mellowotter')]", "[('password', '***')]"),
        ("missing fields [password, email]", "missing fields [password, email]"),
    ] {
        assert_eq!(Redactor::default().text(line), masked);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_secret_in_a_known_shape_never_survives(
        carrier in prop::sample::select(CARRIERS),
        secret in "[A-Za-z0-9]{10,24}",
        before in "[a-z ]{0,12}",
    ) {
        let masked = Redactor::default().text(&format!("{before} {}", carrier.replacen("@@", &secret, 1)));
        prop_assert!(!masked.contains(&secret), "{masked}");
        prop_assert_eq!(Redactor::default().text(&masked), masked);
    }

    #[test]
    fn a_learned_secret_never_survives(secret in "[!#-)+-~]{8,24}", around in "\\PC{0,12}") {
        let redactor = Redactor::default();
        redactor.learn(&secret);
        let masked = redactor.text(&[&*around, &secret, &around].concat());
        prop_assert!(!masked.contains(&secret));
    }

    #[test]
    fn no_control_character_survives(text in "(.|[\\x00-\\x1f\\x7f-\\x9f]){0,40}") {
        let shown = Redactor::default().text(&text);
        prop_assert!(shown.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
    }
}

#[test]
fn references_and_ordinary_messages_stay_readable() {
    for text in [
        "PGPASSWORD=$DB_PASSWORD psql",
        "PGPASSWORD=\"${DB_PASSWORD}\" psql postgres://app:$PASS@db/x",
        "secret \"db-login\" not found",
        "secretName: db-login",
        "test -n ${DB_PASSWORD:-} && echo Volume{Name:a Secret:nil}",
        "password authentication failed for user \"app\"",
        "http://auth:8080/login",
        "TOKEN_URL=http://auth/token SECRET_NAME=db BYPASS=1",
        "mysql -h db -p$DB_PASSWORD",
        "cannot list secrets: forbidden",
        "postgres://app@db/x ssh://git@example.com/a",
        "Post \"https://webhook.shop.svc:443/validate-apps-v1-deployment\"",
        "imagePullSecrets:\n- name: registry\ntopologyKey: zone\n",
        "ROUTING_KEY=created PUBLIC_KEY=abc",
    ] {
        assert_eq!(Redactor::default().text(text), text);
    }
}

#[test]
fn a_secret_value_that_is_also_an_objects_name_is_not_masked() {
    let redactor = Redactor::default();
    redactor.learn("orders-db");
    redactor.learn("postgres://app:s3cr3t-value@orders-db/x");
    redactor.publish("orders-db-0");
    assert_eq!(redactor.text("Pod orders-db-0 logged s3cr3t-value"), "Pod orders-db-0 logged ***");
}

#[test]
fn objects_lose_secret_data_and_secret_variables() {
    let mut objects = json!([
        {"kind": "Secret", "data": {"host": "ZGI="}},
        {"env": [{"name": "API_TOKEN", "value": "abc"}, {"name": "DB_HOST", "value": "db"}]},
    ]);
    Redactor::default().mask_object(&mut objects);
    assert_eq!(objects[0]["data"]["host"], MASK);
    assert_eq!(
        objects[1]["env"],
        json!([{"name": "API_TOKEN", "value": MASK}, {"name": "DB_HOST", "value": "db"}])
    );
}

#[test]
fn the_targets_names_are_never_masked() {
    let target = Target {
        context: Some("ci@token=prod-west".into()),
        server: Some("https://10.0.0.1:6443".into()),
        cluster_id: Some("5f0c1a52-9d1e-4c57-8a7b-0e6d3c2b1a90".into()),
        namespace: Some("payments".into()),
        ..Target::default()
    };
    let redactor = Redactor::default();
    for value in ["prod-west", "https://10.0.0.1:6443", "5f0c1a52-9d1e-4c57-8a7b-0e6d3c2b1a90", "payments"] {
        redactor.learn(value);
    }
    redactor.publish_target(&target);
    assert_eq!(redactor.clean(&target), target);
    assert_eq!(redactor.text("--context prod-west -n payments"), "--context prod-west -n payments");
}

#[test]
fn a_login_in_the_servers_address_is_still_masked() {
    let target = Target { server: Some("https://me:hunter22@10.0.0.1".into()), ..Target::default() };
    let redactor = Redactor::default();
    redactor.publish_target(&target);
    assert_eq!(redactor.clean(&target).server.unwrap(), "https://me:***@10.0.0.1");
}

#[test]
fn digits_in_many_groups_are_masked_and_a_date_is_not() {
    let redactor = Redactor::default();
    assert_eq!(redactor.text("gave 482913-007345-661204-390117 twice"), "gave *** twice");
    for kept in ["report-2026-0601-1200 is late", "uid 00000000-0000-0000-0000-000000000000"] {
        assert_eq!(redactor.text(kept), kept);
    }
}

#[test]
fn a_secret_is_found_in_a_command_that_powershell_has_encoded() {
    use base64::Engine;
    for lead in ["", "a", "ab"] {
        let command = format!("{lead} login walnut-harbour now");
        let wide: Vec<u8> = command.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let encoded = base64::engine::general_purpose::STANDARD.encode(wide);
        assert!(encodings("walnut-harbour").iter().any(|form| encoded.contains(form)), "{lead}");
    }
}
