//! pgbench through the gateway, beside PgBouncer and a direct connection, and how soon Stop works.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use recant_tests::{Database, Running, World, wait_for};
use tempfile::TempDir;

use crate::{ROUNDS, middle, pgbench};

const STOPS: usize = 21;

pub fn report(world: &World) {
    let World { recant, postgres } = world;
    let database = pgbench::create(postgres, "gateway");
    recant.add(&database);
    let bouncer = Bouncer::start(&database);
    let pgbench =
        |url: &str, flags: &[&str]| pgbench::rate(postgres, url, &[&["--protocol"], flags].concat());
    let through_recant = |mode: &str, tls: &str, flags: &[&str]| {
        recant.ok(&["rules", mode, "--yes"]);
        let session = recant.open(&database);
        let tps = pgbench(&format!("{}?sslmode={tls}", session.url), flags);
        session.stop();
        tps
    };

    println!(
        "\nTransactions a second, with 4 clients and every call recorded; the median of {ROUNDS} rounds."
    );
    println!(
        "{:<32}{:>8}{:>11}{:>8}{:>11}{:>8}",
        "", "direct", "PgBouncer", "Recant", "/PgBouncer", "/direct"
    );
    // Neither baseline has TLS, which libpq would otherwise take up with the gateway.
    let cases: [(&str, &str, &str, &[&str]); 5] = [
        ("pgbench -S, enforced", "enforce", "disable", &["simple", "--select-only"]),
        ("the same, with TLS to Recant", "enforce", "require", &["simple", "--select-only"]),
        ("pgbench -S prepared, enforced", "enforce", "disable", &["prepared", "--select-only"]),
        ("pgbench -N, observed", "observe", "disable", &["simple", "--skip-some-updates"]),
        ("pgbench -N, enforced", "enforce", "disable", &["simple", "--skip-some-updates"]),
    ];
    for (what, mode, tls, flags) in cases {
        let round = |_| {
            [pgbench(&database.url, flags), pgbench(&bouncer.url, flags), through_recant(mode, tls, flags)]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [direct, bounced, gated] = [0, 1, 2].map(|way| middle(rounds.iter().map(|round| round[way])));
        println!(
            "{what:<32}{direct:>8.0}{bounced:>11.0}{gated:>8.0}{:>11.2}{:>8.2}",
            gated / bounced,
            gated / direct
        );
    }

    let stops = time_stops(world, &database);
    let milliseconds = || stops.iter().map(|time| time.as_secs_f64() * 1e3);
    println!(
        "\nFrom starting `recant stop` to the statement's locks being free: median {:.1} ms, slowest of {STOPS} {:.1} ms.",
        middle(milliseconds()),
        milliseconds().fold(0.0, f64::max)
    );
}

fn time_stops(World { recant, .. }: &World, database: &Database) -> Vec<Duration> {
    let (session, waiter, observer) = (recant.open(database), database.connect(), database.connect());
    let wait_until_in = |event: &str| {
        let waiting = format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'");
        wait_for(event, || observer.text(&waiting) == "1");
    };
    let time = |_| {
        let agent = session.connect();
        let took = thread::scope(|scope| {
            scope.spawn(|| {
                agent.try_query("SELECT pg_advisory_xact_lock(1), pg_sleep(60)").expect_err("a stop")
            });
            wait_until_in("PgSleep");
            let freed = scope.spawn(|| {
                waiter.run("SELECT pg_advisory_xact_lock(1)");
                Instant::now()
            });
            wait_until_in("advisory");
            let asked = Instant::now();
            recant.ok(&["stop", "--yes"]);
            freed.join().expect("the lock") - asked
        });
        recant.ok(&["resume", "--yes"]);
        took
    };
    let times = (0..STOPS).map(time).collect();
    session.stop();
    times
}

/// In session mode, which is how the gateway works.
struct Bouncer {
    url: String,
    _process: Running,
    _folder: TempDir,
}

impl Bouncer {
    fn start(database: &Database) -> Self {
        let [_, (_, host), (_, port), (_, name), (_, user), (_, password)] = database.variables();
        let own = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port");
        let folder = tempfile::tempdir().expect("a temporary folder");
        let settings = format!(
            "[databases]\n{name} = host={host} port={port} user={user} password={password}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n{}",
            own.port(),
            if rustix::process::geteuid().is_root() { "user = nobody\n" } else { "" }
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755))
            .and_then(|()| fs::write(&file, settings))
            .expect("PgBouncer's settings");
        // Debian puts it where only root looks.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        let process = Running::start(Command::new("pgbouncer").env("PATH", path).arg(file), "");
        wait_for("PgBouncer", || TcpStream::connect(own).is_ok());
        Self { url: format!("postgres://{user}@{own}/{name}"), _process: process, _folder: folder }
    }
}
