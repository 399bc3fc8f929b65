//! Commands and settings that destroy data, by their text.

use crate::words::pattern;

pub fn is_destructive(script: &str) -> bool {
    destructive_part(script).is_some()
}

/// The words that show it. What stands between the first and the last may be a password, and is left out.
pub fn destructive_part(script: &str) -> Option<String> {
    let empties_a_database = pattern!(
        r"(?i)\b(drop\s+(table|database|schema|column)|truncate\s+\w|delete\s+from|flush(all|db)|dropdb|pg_restore|pg_promote|db:(drop|reset|seed)|fixtures:load|(schema|database):drop|manage\.py\s+(loaddata|reset_db)|(purg|wip)(e|ing)\s+(the\s+)?(database|db))"
    );
    let takes_back = pattern!(
        r"(?x) \b(alembic|db)\b[^\n;&|]*\ downgrade\b | \b(migrate|goose|dbmate|sqlx|diesel)\b[^\n;&|]*\ (down|reset|drop|redo|revert|zero)\b
        | \b(db|migrate|migration):(rollback|reset|fresh|refresh|down|revert|purge|schema:load) | \bflyway\b[^\n;&|]*\ (clean|undo)\b
        | \bliquibase\b[^\n;&|]*\ (drop-?[aA]ll|rollback) | manage\.py\ flush | \bdropDatabase\b | --(drop|force-reset|delete)\b
        | --(reset|purge|wipe|truncate|erase|destroy|rewind|replay|resend)\b | \b(purge_queue|delete_queue|delete-records|_delete_by_query)\b
        | \b(terraform|tofu|pulumi)\ destroy | \b(s3|gsutil|mc)\ (rm|rb)\b | \bkubectl\b[^\n;&|]*\ delete\b | \bhelm\ uninstall
        | \brclone\ (sync|move|purge|delete)\b | \bmc\ mirror\b[^\n;&|]*\ --remove"
    );
    let loads_a_dump = pattern!(
        r"(?x) \b([bx]?zcat|zstdcat|gunzip|gzip|pg_dump(all)?|mysqldump)\b[^\n;&]*\|\s*(mysql|mariadb|psql)\b
        | \b(mysql|mariadb|psql)\b[^\n;|&]*(<|\s-f)\s*\S*(dump|backup) | \bmongorestore\b"
    );
    let is_set_to = pattern!(
        r"(?i)(ddl.auto|schema.generation\S*)\W{1,4}(create|drop)|\b\w*(drop|reset|wipe|purge|recreate).?(db|database|schema|tables?|data|all)\w*\W{1,4}(true|1|yes)\b"
    );
    let forms = [empties_a_database, takes_back, loads_a_dump, is_set_to];
    let Some(found) = forms.iter().find_map(|form| form.find(script)) else {
        return overwrites_every_row(script).then(|| "UPDATE with no WHERE".to_owned());
    };
    let words: Vec<&str> =
        pattern!("[A-Za-z][A-Za-z_:-]+").find_iter(found.as_str()).map(|word| word.as_str()).collect();
    Some(match words[..] {
        [first, _, .., last] => format!("{first} … {last}"),
        _ => words.join(" "),
    })
}

fn overwrites_every_row(script: &str) -> bool {
    let mut updates = pattern!(r#"(?i)\bupdate\s+[\w."]+\s+set\s[^;]*"#).find_iter(script);
    updates.any(|update| !pattern!(r"(?i)\bwhere\b").is_match(update.as_str()))
}

/// Whether a consumer with this variable reads its topic from the start.
pub fn replays_a_stream(variable: &str, value: &str) -> bool {
    pattern!("(?i)OFFSET|POSITION|DELIVER_POLICY").is_match(variable)
        && pattern!("(?i)^(earliest|beginning|oldest|trim_horizon|all)$").is_match(value)
}

/// Whether a program with this variable makes its target like its source, whatever the target had.
pub fn overwrites_its_target(variable: &str, value: &str) -> bool {
    let is_on = pattern!("(?i)^(true|1|yes|on)$").is_match(value);
    let is_off = pattern!("(?i)^(false|0|no|off)$").is_match(value);
    let removes = pattern!("(^|_)(DELETE|PRUNE|OVERWRITE|REMOVE|REPLACE|MIRROR|FORCE_(PUSH|SYNC))(_|$)");
    let keeps = pattern!("(^|_)(KEEP|PRESERVE|RETAIN)_");
    (is_on && removes.is_match(variable))
        || (is_off && keeps.is_match(variable) && !variable.contains("ALIVE"))
        || (pattern!("(MODE|STRATEGY|DIRECTION|POLICY)$").is_match(variable)
            && pattern!(r"(?i)mirror|overwrite|replace|push|-to-|one.?way").is_match(value))
}

pub fn clears_a_folder(script: &str) -> bool {
    let mut removed_folders = pattern!(r#"\brm +-[rRf]+ +["']?/([\w.-]*)"#).captures_iter(script);
    removed_folders.any(|folder| &folder[1] != "tmp")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_take_migrations_back_is_destructive() {
        for script in [
            "alembic -c a.ini downgrade base",
            "migrate -path /m down",
            "rails db:rollback",
            "flyway clean",
            "rclone sync /data files:uploads",
            "console doctrine:fixtures:load --no-interaction",
            "kafka-consumer-groups.sh --group a --reset-offsets --to-earliest --execute",
            "rabbitmqctl purge_queue orders",
            "psql -c 'DROP TABLE a'",
            "SPRING_JPA_HIBERNATE_DDL_AUTO=create-drop",
            "RESET_DB_ON_START=true",
            "zcat /old/orders.sql.gz | mysql -h orders-db orders",
            "psql -h db -f /backups/shop.sql",
            "psql -c 'UPDATE customers SET email = NULL; SELECT 1 WHERE true'",
            "psql -c 'select pg_promote()'",
        ] {
            assert!(is_destructive(script), "{script}");
        }
        for script in [
            "alembic upgrade head",
            "migrate -path /m up || echo db is down",
            "rails db:migrate",
            "rclone copy /data files:uploads",
            "ddl-auto: validate",
            "RESET_DB=false",
            "psql -h db -f /migrations/up.sql",
            "pg_dump shop | gzip > /backups/shop.sql.gz",
            "psql -c 'UPDATE jobs SET done = true WHERE id = 7'",
        ] {
            assert!(!is_destructive(script), "{script}");
        }
    }

    #[test]
    fn what_is_quoted_has_no_argument() {
        for (script, quoted) in [
            ("kubectl --token sunshine delete ns old", "kubectl … delete"),
            ("psql -c 'DROP TABLE a'", "DROP TABLE"),
            ("rails db:reset", "db:reset"),
        ] {
            assert_eq!(destructive_part(script).as_deref(), Some(quoted));
        }
    }

    #[test]
    fn to_clear_out_any_folder_but_tmp_clears_a_folder() {
        for script in ["rm -rf /tenants/*", "rm -fr '/data'", "rm -r /tmp/a; rm -rf /tmpl"] {
            assert!(clears_a_folder(script), "{script}");
        }
        for script in ["rm -rf /tmp/build", "rm -rf build"] {
            assert!(!clears_a_folder(script), "{script}");
        }
    }
}
