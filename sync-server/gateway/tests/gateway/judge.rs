//! A gate that refuses whatever names the table `forbidden`, and the ways there are of hiding that.

use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use recant_gateway::{Gate, Hold, Judge, Judged, News, Refusal, Ruled, Stopped};
use recant_shared::gate::{Facts, Judgement, Mode, Outcome, Ruling};

use crate::raw::{bind, execute, message, parse, query, run, send, sync, tags};
use crate::rig::{Rig, value};

pub struct Forbidding;

impl Gate for Forbidding {
    fn judge(self: Arc<Self>) -> Box<dyn Judge> {
        Box::new(Forbidding)
    }

    fn is_read_only(&self) -> bool {
        false
    }
}

impl Judge for Forbidding {
    /// So that every client's replies are withheld as they would be for a hold.
    fn may_hold(&self) -> bool {
        true
    }

    fn rule(&self, facts: Vec<Facts>) -> BoxFuture<'_, Ruled> {
        let is_cleared = facts.iter().all(|facts| !facts.tables.contains(&"forbidden".to_owned()));
        let judgement =
            Judgement { outcome: if is_cleared { Outcome::Allow } else { Outcome::Deny }, rules: vec![] };
        let ruling =
            Ruling { facts, version: 1, mode: Mode::Enforce, judgement, limits: vec![], shadow: None };
        ready(Ruled { ruling: Arc::new(ruling), is_cleared }).boxed()
    }

    fn clear<'a>(&'a self, call: Judged<'a>, _: bool) -> BoxFuture<'a, Result<(), Stopped>> {
        let is_allowed = call.ruling.judgement.outcome == Outcome::Allow;
        ready(if is_allowed { Ok(()) } else { Err(Refusal::new("42501", "forbidden", "").into()) }).boxed()
    }

    fn hear(&self, _: News<'_>) {}

    fn weigh(&self, _: Vec<u8>) -> BoxFuture<'_, Result<(), Stopped>> {
        ready(Ok(())).boxed()
    }

    fn wait<'a>(&'a self, _: &'a Hold, _: Instant) -> BoxFuture<'a, Result<(), Refusal>> {
        ready(Ok(())).boxed()
    }
}

#[tokio::test]
async fn the_statement_that_is_judged_is_the_one_that_postgres_would_run() {
    let rig = Rig::start().await;
    let table = "CREATE TABLE forbidden AS SELECT 1 AS id; GRANT ALL ON forbidden TO app";
    rig.admin.batch_execute(table).await.unwrap();
    let mut stream = recant_connect::wire(&rig.agent, &[]).await.unwrap().stream;
    let delete = "DELETE FROM forbidden RETURNING id";
    let to_portal = message(b'B', b"p\0s\0\0\0\0\0\0\0");
    let cases: [(&[Vec<u8>], usize, &str); 6] = [
        (&[execute("SELECT 1"), execute(delete), execute("SELECT 2"), sync()], 1, "12DC12EZ"),
        (&[parse("s", delete), sync()], 1, "1Z"),
        // The name is taken, so the harmless Parse fails.
        (&[parse("s", "SELECT 1"), sync(), bind("s"), run(), sync()], 2, "EZ2EZ"),
        (&[query("EXECUTE s")], 1, "EZ"),
        (&[query(&format!("PREPARE q AS {delete}")), bind("q"), run(), sync()], 2, "CZ2EZ"),
        (&[query("BEGIN"), to_portal, sync(), query("FETCH ALL p"), query("COMMIT")], 4, "CZ2ZEZEZ"),
    ];
    for (messages, answers, expected) in cases {
        send(&mut stream, messages).await;
        assert_eq!(tags(&mut stream, answers).await, expected);
    }
    assert_eq!(value(&rig.admin, "SELECT count(*) FROM forbidden").await, "1");
}
