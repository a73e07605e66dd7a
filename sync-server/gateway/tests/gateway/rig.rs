//! A Postgres with a stamping trigger, a gateway in front of it, and one pass.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::sync::Arc;
use std::time::Duration;

use recant_cluster::Scratch;
use recant_gateway::{Certificate, Gateway, Pass, Recorded, user_name};
use recant_shared::conninfo::{ConnInfo, SslMode};
use recant_shared::id::PassId;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, Receiver};
use tokio_postgres::Client;

use crate::judge::Forbidding;

pub const TAG: &str = "the tag";

const SCHEMA: &str = "
    CREATE ROLE app CREATEDB LOGIN PASSWORD 'real password';
    GRANT CREATE ON SCHEMA public TO app;
    SET ROLE app;
    CREATE TABLE item (id int PRIMARY KEY, note text);
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE number int := coalesce(nullif(current_setting('test.stamps', true), ''), '0')::int + 1;
    BEGIN
        PERFORM set_config('test.stamps', number::text, true);
        RAISE INFO '% %', pg_current_xact_id()::xid, number USING ERRCODE = 'RC001';
        RETURN NULL;
    END $$;
    CREATE TRIGGER stamp BEFORE INSERT OR UPDATE OR DELETE ON item EXECUTE FUNCTION stamp();
    RESET ROLE";

pub struct Rig {
    pub postgres: Scratch,
    /// A superuser's direct connection.
    pub admin: Client,
    pub gateway: Gateway,
    pub pass: PassId,
    /// The real login, which is an ordinary role's.
    pub upstream: ConnInfo,
    /// What an agent would be given.
    pub agent: ConnInfo,
    pub calls: Receiver<Recorded>,
}

impl Rig {
    pub async fn start() -> Self {
        Self::with_room_for(1 << 20).await
    }

    pub async fn with_room_for(calls: usize) -> Self {
        let postgres = postgres_with_tls(&[]).await;
        let superuser: ConnInfo = postgres.url("postgres").parse().unwrap();
        let admin = connect(&superuser).await;
        admin.batch_execute(SCHEMA).await.unwrap();
        let upstream = ConnInfo {
            user: "app".into(),
            password: Some("real password".into()),
            ssl_mode: SslMode::VerifyFull,
            ssl_root_cert: Some(postgres.data_folder().join("server.crt").display().to_string()),
            require_channel_binding: true,
            options: Some("-c lock_timeout=77s -c work_mem=1MB".into()),
            ..superuser
        };

        let gateway = Gateway::new(Certificate::self_signed().unwrap()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (pass, address) = (PassId::random(), listener.local_addr().unwrap());
        let url = format!("postgres://{}:pass@{address}/postgres?channel_binding=require", user_name(pass));
        let (sender, calls) = mpsc::channel(calls);
        gateway.admit(pass_to(pass, upstream.clone()), sender);
        let serving = gateway.clone();
        tokio::spawn(async move { serving.serve(listener).await });
        Self { postgres, admin, gateway, pass, upstream, agent: url.parse().unwrap(), calls }
    }

    /// The calls recorded so far. It does not wait, since a call is recorded before it is answered.
    pub fn recorded(&mut self) -> Vec<Recorded> {
        std::iter::from_fn(|| self.calls.try_recv().ok()).collect()
    }

    pub fn told(&mut self) -> Vec<String> {
        self.recorded().iter().map(told).collect()
    }

    /// Waits until the SQL `condition` holds.
    pub async fn until(&self, condition: &str) {
        while !self.admin.query_one(&format!("SELECT {condition}"), &[]).await.unwrap().get::<_, bool>(0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn until_waiting_on(&self, event: &str) {
        self.until(&format!("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = '{event}')")).await;
    }
}

pub fn pass_to(id: PassId, upstream: ConnInfo) -> Pass {
    Pass {
        id,
        password: "pass".into(),
        tag: TAG.into(),
        upstream,
        scratch_databases: vec![],
        gate: Arc::new(Forbidding),
        schema_hooks: None,
        presence: None,
    }
}

/// Each command's tag, row count and SQLSTATE, then `#` and its stamp in each transaction.
pub fn told(recorded: &Recorded) -> String {
    let commands = recorded.call.commands.iter().map(|command| {
        let words = [command.tag.clone()].into_iter().chain(command.rows.map(|rows| rows.to_string()));
        let stamps = command.writes.iter().map(|write| format!("#{}", write.stamp));
        words.chain(command.sqlstate.clone()).chain(stamps).collect::<Vec<_>>().join(" ").trim().to_owned()
    });
    commands.collect::<Vec<_>>().join("; ")
}

pub async fn connect(info: &ConnInfo) -> Client {
    recant_connect::client(info, "test", &[]).await.unwrap()
}

pub async fn value(client: &Client, expression: &str) -> String {
    client.query_one(&format!("SELECT ({expression})::text"), &[]).await.unwrap().get(0)
}

/// Its certificate, `server.crt`, is for 127.0.0.1 and is its own CA, as in Postgres's manual.
pub async fn postgres_with_tls(settings: &[(&str, &str)]) -> Scratch {
    let mut postgres = Scratch::start(settings).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let mut certificate = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    certificate.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let files =
        [("server.crt", certificate.self_signed(&key).unwrap().pem()), ("server.key", key.serialize_pem())];
    let owner = fs::metadata(postgres.data_folder()).unwrap().uid();
    for (name, pem) in files {
        let path = postgres.data_folder().join(name);
        fs::write(&path, pem).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, Some(owner), None).unwrap();
    }
    let admin = connect(&postgres.url("postgres").parse().unwrap()).await;
    admin.batch_execute("ALTER SYSTEM SET ssl = on").await.unwrap();
    postgres.stop().unwrap();
    postgres.start_again().unwrap();
    postgres
}
