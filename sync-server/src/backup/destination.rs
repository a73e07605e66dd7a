//! Where a restore may go. It is stricter than other connection strings, since a slip here is costly.

use anyhow::{Context, ensure};
use recant_shared::conninfo::ConnInfo;
use tokio_postgres::Client;
use url::Url;

/// No error repeats the text, which may hold a password.
pub fn parse(text: &str) -> anyhow::Result<ConnInfo> {
    ensure!(
        !text.contains(char::is_control) && !text.contains("%00"),
        "the destination holds a NUL or another control character"
    );
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
    let url = url.context("the destination must be a postgres:// URL")?;
    let name = url.path().strip_prefix('/').unwrap_or_default();
    ensure!(!name.is_empty(), "the destination names no database");
    let is_plain = name.len() <= 63
        && !name.starts_with('-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    ensure!(
        is_plain && url.fragment().is_none(),
        "the destination's database name may have only letters, digits, _ and -"
    );
    let info: ConnInfo = text.parse()?;
    ensure!(info.database == name, "the destination names two databases");
    Ok(info)
}

pub async fn check_empty(client: &Client) -> anyhow::Result<()> {
    // Postgres numbers its own objects below 16384.
    let made = "SELECT EXISTS (SELECT FROM pg_class WHERE oid >= 16384 UNION ALL SELECT FROM pg_proc WHERE oid >= 16384
                               UNION ALL SELECT FROM pg_type WHERE oid >= 16384 UNION ALL SELECT FROM pg_largeobject_metadata)";
    ensure!(
        !client.query_one(made, &[]).await?.try_get::<_, bool>(0)?,
        "the destination is not empty; create a new database for the restore"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_url_with_a_plain_name_will_do() {
        assert_eq!(
            parse("postgresql://ada:pw@db.internal:5433/recant_2-b?sslmode=require").unwrap().database,
            "recant_2-b"
        );
        for (text, why) in [
            ("mysql://ada:pw@host/recant", "postgres://"),
            ("file:///etc/passwd", "postgres://"),
            ("host=host dbname=recant password=pw", "postgres://"),
            ("postgres://ada:pw@host/recant; DROP DATABASE shop", "only letters"),
            ("postgres://ada:pw@host/recant%22%3B--", "only letters"),
            ("postgres://ada:pw@host/host=elsewhere", "only letters"),
            ("postgres://ada:pw@host/--clean", "only letters"),
            ("postgres://ada:pw@host/recant#x", "only letters"),
            ("postgres://ada:pw@host/", "no database"),
            ("postgres://ada:pw@host", "no database"),
            ("postgres://ada:pw@host/recant\0", "NUL"),
            ("postgres://ada:pw@host/re%00cant", "NUL"),
            ("postgres://ada:pw@host/recant?dbname=shop", "two databases"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(why) && !error.contains("pw"), "{text}: {error}");
        }
    }
}
