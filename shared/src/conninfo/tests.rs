use super::*;

fn read(text: &str) -> ConnInfo {
    text.parse().unwrap_or_else(|problem| panic!("{text}: {problem}"))
}

#[test]
fn every_way_of_pasting_one_database_reads_the_same() {
    let url = "postgres://app:pw@db.example:6543/shop";
    let expected = read(url);
    assert_eq!(format!("{expected:?} {:?}", expected.password), r#"app@db.example:6543/shop Some("pw")"#);
    for text in [
        format!("\u{feff}  {url}\r\n"),
        format!("# production\r\nDATABASE_URL=\"{url}\" # the \"real\" one\r\n"),
        format!("export DATABASE_URL='{url}';"),
        format!("database_url = {url} # note"),
        format!("psql '{url}'"),
        format!("$ psql -d {url}"),
        format!("{url}?connection_limit=5&pool_timeout=0&sslmode=ALLOW&"),
        "POSTGRESQL+psycopg://app:pw@db.example:6543/shop".into(),
        "jdbc:postgresql://db.example:6543/shop?user=app&password=pw".into(),
        "host='db.example' port = 6543\r\ndbname=shop user=app password=pw".into(),
        "psql \"host=db.example port=6543 dbname=shop user=app password=pw\"".into(),
    ] {
        assert_eq!(read(&text).url(), expected.url(), "{text}");
    }
}

#[test]
fn passwords_survive() {
    for (text, password) in [
        ("postgres://u:p@ss#1@h/d", "p@ss#1"),
        ("postgres://u:a%2Fb%3F%20:c+@h/d", "a/b? :c+"),
        ("postgres://u:100%@h/d", "100%"),
        ("postgres://h/d?user=u@corp&password=a+b", "a+b"),
        ("jdbc:postgresql://h/d?password=a+b", "a b"),
        (r"password='it\'s a \\ #x' host=h", r"it's a \ #x"),
        ("password=a://b host=h", "a://b"),
    ] {
        let info = read(text);
        assert_eq!((info.password.as_deref(), info.host.as_str()), (Some(password), "h"), "{text}");
    }
}

#[test]
fn addresses_and_defaults_are_as_in_libpq() {
    for (text, expected) in [
        ("postgres://", "postgres@localhost:5432/postgres"),
        ("user=app", "app@localhost:5432/app"),
        ("postgres://[::1]/d", "postgres@::1:5432/d"),
        ("postgres://[::1]:7/d", "postgres@::1:7/d"),
        ("postgres://u@localhost/d?host=/run/pg&port=7", "u@/run/pg:7/d"),
        ("postgres://%2Frun%2Fpg/d", "postgres@/run/pg:5432/d"),
        ("hostaddr=10.0.0.1", "postgres@10.0.0.1:5432/postgres"),
    ] {
        assert_eq!(format!("{:?}", read(text)), expected);
    }
}

#[test]
fn tls_is_never_weaker_than_asked() {
    for (query, mode) in [
        ("sslmode=Verify-Full", SslMode::VerifyFull),
        ("sslmode=no-verify", SslMode::Require),
        ("ssl=true", SslMode::Require),
        ("sslrootcert=system", SslMode::VerifyFull),
        ("sslmode=require&sslaccept=strict", SslMode::VerifyFull),
    ] {
        let info = read(&format!("postgres://h/d?{query}"));
        assert_eq!((info.ssl_mode, info.ssl_root_cert), (mode, None), "{query}");
    }
}

#[test]
fn poolers_are_recognised() {
    assert!(read("postgres://h/d?pgbouncer=true").pooled);
    assert!(read("postgres://ep-a-1-pooler.eu-central-1.aws.neon.tech/d").pooled);
    assert!(read("postgres://aws-0-eu-west-1.pooler.supabase.com:6543/d").pooled);
    assert!(!read("postgres://ep-a-1.eu-central-1.aws.neon.tech/d?pgbouncer=false").pooled);
}

#[test]
fn a_search_path_joins_the_options() {
    let info = read("jdbc:postgresql://h/d?options=-c%20a=b&currentSchema=x,+y");
    assert_eq!(info.options.as_deref(), Some(r"-c a=b -c search_path=x,\ y"));
}

#[test]
fn refusals_say_why_and_never_show_the_password() {
    for (text, reason) in [
        (" \r\n", "empty"),
        ("hunter2", "neither"),
        ("mysql://u:hunter2@h/d", "not a Postgres URL"),
        ("prisma+postgres://h/?api_key=hunter2", "Prisma"),
        ("postgres://u:hunter2@a:1,b:2/d", "several hosts"),
        ("host=a,b password=hunter2", "several hosts"),
        ("postgres://u:12/hunter2@h/d", "password ends"),
        ("postgres://u:a@b?hunter2=c@h/d", "not supported"),
        ("postgres://u:hunter2/d", "port"),
        ("postgres://u:hunter2@${HOST}/d", "host"),
        ("postgres://u:hunter2@h/d -c 'select 1'", "follows"),
        ("postgres://u:hunter2%00@h/d", "NUL"),
        ("postgres://u:hunter2@h/d?sslkey=k", "Client certificates"),
        ("postgres://u:hunter2@h/d?service=x", "parameter service"),
        ("postgres://u:hunter2@h/d?sslmode=on", "sslmode"),
        ("password=a hunter2=b", "not supported"),
        ("password=a hunter2", "not part of"),
        ("password='hunter2", "never closed"),
        ("'postgres://u:hunter2@h/d", "quote"),
        ("A=postgres://u:hunter2@h/d\nB=postgres://h/e", "several lines"),
    ] {
        let problem = text.parse::<ConnInfo>().unwrap_err();
        assert!(problem.message.contains(reason), "{text}: {problem}");
        assert!(problem.code == Code::BadConnectionString && problem.hint.is_some());
        assert!(!format!("{problem:?}").contains("hunter2"), "{text}");
    }
}

#[test]
fn a_url_reads_back() {
    let awkward = "a b/?#@:%41&=+'\"雪";
    for host in ["db.example", "fe80::1%eth0", "/run/my pg:1"] {
        let info = ConnInfo {
            host: host.into(),
            port: 7,
            database: awkward.into(),
            user: awkward.into(),
            password: Some(awkward.into()),
            ssl_mode: SslMode::VerifyCa,
            ssl_root_cert: Some(awkward.into()),
            require_channel_binding: true,
            options: Some(awkward.into()),
            schema: Some(awkward.into()),
            pooled: true,
        };
        assert!(read(&info.url()) == info, "{}", info.url());
    }
}
