use std::sync::Arc;

use futures_util::future::BoxFuture;
use recant_connect::{Wire, wire};
use recant_gateway::{Pass, Recorded, SchemaHooks, SchemaStatement, user_name};
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::PassId;
use recant_shared::problem::{Code, Problem};
use tokio::sync::{mpsc, oneshot};

use crate::raw::{self, execute, message, query, send, sync, tags};
use crate::rig::{Rig, pass_to, value};

type Answer = oneshot::Sender<Result<(), Problem>>;

/// Each hook says what it was called with, and waits for the test's answer.
struct Hooks(mpsc::UnboundedSender<(i32, String, Answer)>);

impl Hooks {
    async fn ask(&self, backend: i32, what: String) -> Result<(), Problem> {
        let (answer, answered) = oneshot::channel();
        self.0.send((backend, what, answer)).unwrap();
        answered.await.unwrap_or(Ok(()))
    }
}

impl SchemaHooks for Hooks {
    fn before(&self, backend: i32, statements: Vec<SchemaStatement>) -> BoxFuture<'_, Result<(), Problem>> {
        let shown = statements.iter().map(|it| format!("{}{}", if it.opaque { "?" } else { "" }, it.sql));
        Box::pin(self.ask(backend, shown.collect::<Vec<_>>().join(" | ")))
    }

    fn after(&self, backend: i32) -> BoxFuture<'_, ()> {
        Box::pin(async move { self.ask(backend, "after".into()).await.unwrap() })
    }
}

struct Hooked {
    rig: Rig,
    agent: Wire,
    asked: mpsc::UnboundedReceiver<(i32, String, Answer)>,
    _calls: mpsc::Receiver<Recorded>,
}

impl Hooked {
    async fn start() -> Self {
        let (rig, id) = (Rig::start().await, PassId::random());
        let ((hooks, asked), (sender, _calls)) = (mpsc::unbounded_channel(), mpsc::channel(99));
        let pass = Pass { schema_hooks: Some(Arc::new(Hooks(hooks))), ..pass_to(id, rig.upstream.clone()) };
        rig.gateway.admit(pass, sender);
        let agent = wire(&ConnInfo { user: user_name(id), ..rig.agent.clone() }, &[]).await.unwrap();
        Self { rig, agent, asked, _calls }
    }

    /// The hook goes on when the answer is sent or dropped.
    async fn expect(&mut self, expected: &str) -> Answer {
        let (backend, what, answer) = self.asked.recv().await.unwrap();
        assert_eq!((backend, &*what), (self.agent.pid, expected));
        answer
    }

    /// The tables, and how many rows `item` has.
    async fn state(&self) -> String {
        let tables =
            "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'";
        value(&self.rig.admin, &format!("({tables}) || (SELECT count(*) FROM item)")).await
    }
}

#[tokio::test]
async fn hooks_run_between_the_requests_of_a_pipeline() {
    let mut hooked = Hooked::start().await;
    let requests = [
        [execute("INSERT INTO item VALUES (1)"), sync()].concat(),
        [execute("CREATE TABLE a ()"), sync()].concat(),
        [execute("INSERT INTO item (id, added_by_hook) VALUES (2, 2)"), sync()].concat(),
        query("TRUNCATE a; DROP TABLE a"),
    ];
    send(&mut hooked.agent.stream, &requests).await;
    for (hook, state, work) in [
        ("CREATE TABLE a ()", "item1", ""),
        ("after", "a item1", "ALTER TABLE item ADD added_by_hook int"),
        ("DROP TABLE a", "a item2", ""),
        ("after", "item2", ""),
    ] {
        let _waiting = hooked.expect(hook).await;
        assert_eq!(hooked.state().await, state, "at {hook}");
        hooked.rig.admin.batch_execute(work).await.unwrap();
    }
    assert_eq!(tags(&mut hooked.agent.stream, 4).await, "12CZ12CZ12CZCCZ");
}

#[tokio::test]
async fn after_waits_for_the_transaction_to_end_or_the_connection_to_close() {
    let mut hooked = Hooked::start().await;
    let copy =
        [execute("COPY item FROM STDIN"), sync(), message(b'd', b"1\ta\n"), message(b'c', b""), sync()];
    let requests = [query("BEGIN; LOCK item; DO 'BEGIN END'"), copy.concat(), query("CREATE TABLE a ()")];
    send(&mut hooked.agent.stream, &requests).await;
    hooked.expect("LOCK item | ?DO 'BEGIN END'").await;
    hooked.expect("CREATE TABLE a ()").await;
    assert_eq!(tags(&mut hooked.agent.stream, 3).await, "CCCZ12GCZCZ");
    assert!(hooked.asked.is_empty());

    hooked.agent.stream = Box::new(tokio::io::empty());
    let _waiting = hooked.expect("after").await;
    assert_eq!(hooked.state().await, "item0");
}

#[tokio::test]
async fn a_hook_that_fails_or_is_cancelled_refuses_the_statement() {
    let mut hooked = Hooked::start().await;
    send(&mut hooked.agent.stream, &[query("DROP TABLE item"), query("DROP TABLE item")]).await;
    let problem = Problem::new(Code::TooLarge, "Too big to save.").hint("Raise the budget.");
    hooked.expect("DROP TABLE item").await.send(Err(problem)).unwrap();
    hooked.expect("after").await;
    let (_, error) = raw::receive(&mut hooked.agent.stream).await;
    assert_eq!(error, "SERROR\0VERROR\0C55000\0MToo big to save.\0HRaise the budget.\0\0");
    assert_eq!(tags(&mut hooked.agent.stream, 1).await, "Z");

    let _never_answered = hooked.expect("DROP TABLE item").await;
    assert!(hooked.agent.canceller.cancel().await);
    hooked.expect("after").await;
    assert_eq!(raw::sqlstate(&mut hooked.agent.stream).await, "57014");
    assert_eq!(hooked.state().await, "item0");
}
