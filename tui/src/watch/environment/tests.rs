use recant_shared::api::Database;
use recant_shared::id::{DatabaseId, PassId, SessionId};

use super::*;

const REAL: &str = "postgres://app:s3cret-Pw@localhost/shop";
const GATEWAY: &str = "postgres://agent:pass@127.0.0.1:7000/shop";
const SPLIT: &str = "DB_HOST=localhost\nDB_PORT=5432\nDB_USERNAME=app\nDB_PASSWORD=s3cret-Pw\nDB_NAME=shop";

struct Case {
    database: Database,
    server_is_here: bool,
    environment: Variables,
    files: Vec<(String, String)>,
    chosen: Vec<String>,
}

fn watching(host: &str) -> Case {
    let database = Database {
        id: DatabaseId([0; 8]),
        name: "production".into(),
        host: host.into(),
        port: 5432,
        database: "shop".into(),
        role: "app".into(),
        agent_role: "app".into(),
        always: false,
        schema: None,
    };
    Case { database, server_is_here: true, environment: Variables::new(), files: vec![], chosen: vec![] }
}

fn local() -> Case {
    watching("127.0.0.1")
}

impl Case {
    fn var(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.into(), text.into()));
        self
    }

    fn choose(mut self, name: &str) -> Self {
        self.chosen.push(name.into());
        self
    }

    fn plan(&self) -> Result<Plan, Problem> {
        let watched = Watched { database: &self.database, server_is_here: self.server_is_here };
        Plan::new(&Surroundings::new(self.environment.clone(), &self.files), &watched, &self.chosen)
    }

    fn set(&self) -> Variables {
        self.plan().unwrap().variables(&OpenedSession {
            session: SessionId([0; 8]),
            pass: PassId([0; 8]),
            tool_key: String::new(),
            read_only: false,
            host: "127.0.0.1".into(),
            port: 7000,
            database: "shop".into(),
            user: "agent".into(),
            password: "pass".into(),
        })
    }

    /// What is set beyond the six variables that always are.
    fn extra(&self) -> String {
        let extra =
            self.set().into_iter().filter(|(name, _)| name != DATABASE_URL && !name.starts_with("PG"));
        extra.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    fn refusal(&self) -> String {
        let problem = self.plan().err().unwrap();
        assert_eq!(problem.code.exit_code(), 2);
        format!("{}\n{}", problem.message, problem.hint.unwrap())
    }

    fn warnings(&self) -> String {
        self.plan().unwrap().warnings.join("\n")
    }
}

#[test]
fn a_bare_folder_gets_the_url_and_libpq_variables() {
    let mut case = local();
    case.database.schema = Some("store".into());
    let set: Vec<_> = case.set().iter().map(|(name, value)| format!("{name}={value}")).collect();
    let url = "DATABASE_URL=postgresql://agent:pass@127.0.0.1:7000/shop?schema=store";
    assert_eq!(
        set,
        [url, "PGDATABASE=shop", "PGHOST=127.0.0.1", "PGPASSWORD=pass", "PGPORT=7000", "PGUSER=agent"]
    );
    assert_eq!(case.warnings(), "");
}

#[test]
fn each_string_keeps_its_form_and_harmless_parameters() {
    for (real, redirected) in [
        (REAL, GATEWAY),
        ("postgres:///shop?host=/var/run/postgresql", GATEWAY),
        (
            "postgresql+asyncpg://a:b@[::1]:5432/shop?sslmode=verify-full&schema=s&sslcert=c&own=a%20b",
            "postgresql+asyncpg://agent:pass@127.0.0.1:7000/shop?schema=s&own=a%20b",
        ),
        (
            "jdbc:postgresql://LOCALHOST/shop?password=b&ssl=true",
            "jdbc:postgresql://127.0.0.1:7000/shop?user=agent&password=pass",
        ),
        (
            "dbname=shop password='a b' sslmode=require options='-c x=1'",
            "host=127.0.0.1 port=7000 dbname=shop user=agent password=pass options='-c x=1'",
        ),
    ] {
        assert_eq!(local().var("ANY", real).extra(), format!("ANY={redirected}"));
        assert_eq!(local().file(".env", &format!("ANY=\"{real}\"")).extra(), format!("ANY={redirected}"));
    }
}

#[test]
fn other_databases_are_left_alone() {
    for other in [
        "postgres://localhost/shop_test",
        "postgres://localhost/Shop",
        "postgres://localhost:5433/shop",
        "postgres://db.example.com/shop",
        "postgres://${UNSET}/shop",
        "mysql://localhost:5432/shop",
        "user=shop",
    ] {
        assert_eq!(local().file(".env", &format!("OTHER={other}")).extra(), "", "{other}");
    }
    assert_eq!(local().file(".env", "MYSQL_HOST=localhost\nMYSQL_DATABASE=shop").extra(), "");
    assert_eq!(local().file(".env", "POSTGRES_USER=app\nPOSTGRES_DB=shop").extra(), "");
    assert_eq!(local().file(".env", &SPLIT.replace("=shop", "=shop_test")).extra(), "");
}

#[test]
fn a_remote_servers_localhost_is_not_ours() {
    assert_eq!(Case { server_is_here: false, ..local() }.var("OWN", REAL).extra(), "");
}

#[test]
fn a_pooled_twin_is_the_same_database() {
    let neon = |url| watching("ep-a-1.eu.aws.neon.tech").var("POOL", url).extra();
    let pooled =
        "postgres://u:p@ep-a-1-pooler.eu.aws.neon.tech/shop?channel_binding=require&options=endpoint%3Dep";
    assert_eq!(neon(pooled), format!("POOL={GATEWAY}"));
    assert_eq!(neon("postgres://u:p@ep-b-2-pooler.eu.aws.neon.tech/shop"), "");

    let supabase = |url| watching("db.abc.supabase.co").var("POOL", url).extra();
    assert_eq!(
        supabase("postgres://app.abc:p@aws-0-eu.pooler.supabase.com:6543/shop"),
        format!("POOL={GATEWAY}")
    );
    assert_eq!(supabase("postgres://app:p@db.abc.supabase.co:6543/shop"), format!("POOL={GATEWAY}"));
    assert_eq!(supabase("postgres://app.xyz:p@aws-0-eu.pooler.supabase.com:6543/shop"), "");
}

#[test]
fn split_families_are_redirected_whole() {
    assert_eq!(
        local().file(".env", SPLIT).extra(),
        "DB_HOST=127.0.0.1 DB_NAME=shop DB_PASSWORD=pass DB_PORT=7000 DB_USERNAME=agent"
    );
    assert_eq!(
        local().var("POSTGRES_PASSWORD", "x").file(".env", "POSTGRES_SERVER=::1\nPOSTGRES_DB=shop").extra(),
        "POSTGRES_DB=shop POSTGRES_PASSWORD=pass POSTGRES_PORT=7000 POSTGRES_SERVER=127.0.0.1 POSTGRES_USER=agent"
    );
    assert_eq!(
        local().file(".env", "db_host=localhost:5432\ndb_name=shop\ndb_user=a\ndb_pass=").extra(),
        "db_host=127.0.0.1:7000 db_name=shop db_pass=pass db_user=agent"
    );
    let spring = local().var("DS_URL", "jdbc:postgresql://localhost/shop").var("DS_PASSWORD", "x");
    assert_eq!(spring.set()["DS_PASSWORD"], "pass");
}

#[test]
fn a_file_that_means_another_database_stops_everything() {
    for (base, test, said) in [
        (
            "",
            "DATABASE_URL=postgres://a:hunter2@localhost/shop_test",
            "localhost:5432/shop_test (DATABASE_URL)",
        ),
        ("", "DATABASE_URL=postgres://staging/shop", "staging:5432/shop (DATABASE_URL)"),
        ("", "DATABASE_URL=mysql://a:hunter2@localhost/shop", "something that is not"),
        ("", "PGHOST=staging", "staging:5432/ (PGHOST)"),
        ("", "PGDATABASE=shop_test", "localhost:5432/shop_test (PGDATABASE)"),
        (SPLIT, "DB_NAME=shop_test", "localhost:5432/shop_test (DB_NAME)"),
        ("DIRECT_URL=postgres:///shop", "DIRECT_URL=postgres:///t", "localhost:5432/t (DIRECT_URL)"),
        ("DATABASE_URL=postgres:///shop", "DATABASE_URL=postgres:///shop?schema=test", "its schema test"),
    ] {
        let refusal = local().file(".env", base).file(".env.test", test).refusal();
        assert!(refusal.contains(&format!(".env.test: {said}")) && !refusal.contains("hunter2"), "{refusal}");
    }
    assert_eq!(local().var("PGHOST", "usual").file(".env.test", "DATABASE_URL=\nPGUSER=me").extra(), "");
}

#[test]
fn the_environment_may_move_to_another_server_but_never_to_another_name() {
    let moved = local().var(DATABASE_URL, "postgres://staging/shop");
    assert!(
        moved.set()[DATABASE_URL].contains(":7000/shop") && moved.warnings().contains("staging:5432/shop")
    );
    let renamed = local().var(DATABASE_URL, "postgres://localhost/shop_test").refusal();
    assert!(renamed.contains("the environment: localhost:5432/shop_test"), "{renamed}");
}

#[test]
fn chosen_names_are_exactly_what_is_set() {
    let case = local()
        .file(".env", &format!("DATABASE_URL={REAL}\nDIRECT_URL={REAL}"))
        .file(".env.test", "DATABASE_URL=postgres:///shop_test");
    assert!(case.refusal().contains("alone:    --env DIRECT_URL\n"));
    let case = case.choose("DIRECT_URL").choose("MY_PORT").choose("MINE");
    let plain = GATEWAY.replace("postgres", "postgresql");
    assert_eq!(case.set().len(), 3);
    assert_eq!(case.extra(), format!("DIRECT_URL={GATEWAY} MINE={plain} MY_PORT=7000"));
    assert!(case.warnings().contains("not watched: DATABASE_URL."));
}

#[test]
fn the_real_password_is_withheld_wherever_it_is() {
    let case = local()
        .file(".env.local", "DATABASE_URL=postgres://app:s3cret%2FPw@localhost/shop")
        .var("BACKUP", "pg_dump --password s3cret/Pw")
        .var("TEST_URL", "postgres://app:s3cret%2fPw@localhost/shop_test")
        .var("PGSSLMODE", "verify-full")
        .var("PGSERVICE", "production")
        .var("PGAPPNAME", "kept");
    let plan = case.plan().unwrap();
    assert_eq!(Vec::from_iter(&plan.removed), ["BACKUP", "PGSERVICE", "PGSSLMODE"]);
    assert_eq!(plan.masked["TEST_URL"], "postgres://app:hidden-by-recant@localhost/shop_test");
    assert!(case.warnings().contains("readable in .env.local."));
}

#[test]
fn a_password_that_is_a_common_word_does_not_take_path_with_it() {
    let case = local()
        .var(DATABASE_URL, "postgres://postgres:postgres@localhost/shop")
        .var("PATH", "/usr/lib/postgresql/bin")
        .var("USER", "postgres")
        .var("POSTGRES_PASSWORD", "postgres")
        .var("DOTNET", "Host=localhost;Password=postgres");
    assert_eq!(Vec::from_iter(case.plan().unwrap().removed), ["DOTNET", "POSTGRES_PASSWORD"]);
}
