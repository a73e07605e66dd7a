use std::pin::pin;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use recant_connect::wire;
use tokio::io::BufReader;
use tokio_postgres::types::{ToSql, Type};

use crate::raw::{self, execute, message, query, send, sync, tags};
use crate::rig::{Rig, connect, value};

#[tokio::test]
async fn a_query_is_tied_to_its_transactions_and_the_client_sees_no_stamp() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap();
    let sql = "INSERT INTO item VALUES (1), (2); UPDATE item SET note = 'a'; COMMIT; SELECT 1 / 0";
    send(&mut agent.stream, &[query(sql)]).await;
    assert_eq!(tags(&mut agent.stream, 1).await, "CCNCEZ");
    let [recorded] = &rig.recorded()[..] else { panic!("expected one call") };
    assert_eq!(crate::rig::told(recorded), "INSERT 2 #1; UPDATE 2 #2; COMMIT; 22012");
    assert_eq!(
        (&*recorded.statement.sql, recorded.statement.error.as_deref()),
        (sql, Some("division by zero"))
    );
    assert_eq!(recorded.call.connection, agent.pid.cast_unsigned());
    let xmin = value(&rig.admin, "SELECT xmin FROM item LIMIT 1").await;
    assert_eq!(recorded.call.commands[0].writes[0].xid.to_string(), xmin);

    // A stamp's context quotes the statement, which makes these ones too long to be held whole.
    let long = format!(
        "DO $$ BEGIN EXECUTE 'DELETE FROM item /*' || repeat('x', 1000000) || '*/'; COMMIT; {} END $$",
        "FOR i IN 1..5000 LOOP DELETE FROM item; END LOOP;"
    );
    send(&mut agent.stream, &[query(&long), query("")]).await;
    assert_eq!(tags(&mut agent.stream, 2).await, "CZIZ");
    assert_eq!(rig.told(), ["DO #1 #1", ""]);
}

#[tokio::test]
async fn bound_values_are_readable_and_capped() {
    let mut rig = Rig::start().await;
    let agent = connect(&rig.agent).await;
    let (long, blob) = ("é".repeat(3_000_000), vec![0xab_u8; 1000]);
    let sql = "SELECT $1::int2, $2::int4, $3::int8, $4::bool, $5::text, $6::text, $7::bytea";
    let row = agent.query_one(sql, &[&-1_i16, &2, &3_i64, &true, &None::<&str>, &long, &blob]).await.unwrap();
    assert_eq!(row.get::<_, &str>(5), long);
    let shown: Vec<_> =
        rig.recorded().remove(0).statement.parameters.into_iter().map(Option::unwrap_or_default).collect();
    let (long, blob) = (format!("{}…", "é".repeat(128)), format!("\\x{}…", "ab".repeat(128)));
    assert_eq!(shown, ["-1", "2", "3", "true", "", &long, &blob]);

    let many: Vec<(&(dyn ToSql + Sync), Type)> = vec![(&7, Type::INT4); 300];
    agent.query_typed(&format!("SELECT $300 -- {}", "x".repeat(100_000)), &many).await.unwrap();
    let statement = rig.recorded().remove(0).statement;
    assert_eq!(
        (statement.parameters, statement.sql.len()),
        (vec![Some("7".into()); 100], 65_536 + "…".len())
    );
}

#[tokio::test]
async fn copy_over_the_extended_protocol_works_and_fails_cleanly() {
    let mut rig = Rig::start().await;
    let agent = connect(&rig.agent).await;
    agent.batch_execute("CREATE VIEW total AS SELECT count(*) FROM item").await.unwrap();
    let copy = async |table: &str, data: String| {
        let mut sink = pin!(agent.copy_in(&format!("COPY {table} FROM STDIN")).await?);
        sink.send(Bytes::from(data)).await?;
        sink.finish().await
    };
    let rows: String = (0..50_000).map(|id| format!("{id}\tnote\n")).collect();
    assert_eq!(copy("item", rows.clone()).await.unwrap(), 50_000);
    assert!(copy("item", "not a number\tx\n".into()).await.is_err());
    drop(agent.copy_in::<_, Bytes>("COPY item FROM STDIN").await.unwrap());
    let out: Vec<_> = agent.copy_out("COPY item TO STDOUT").await.unwrap().try_collect().await.unwrap();
    assert_eq!(out.concat(), rows.as_bytes());
    assert_eq!(rig.told()[1..], ["COPY 50000 #1", "22P02 #1", "57014 #1", "COPY 50000"]);

    // This one fails before it reads anything, so Postgres answers both Syncs.
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    send(
        &mut agent,
        &[execute("COPY total FROM STDIN"), sync(), message(b'c', b""), sync(), query("SELECT")],
    )
    .await;
    assert_eq!(tags(&mut agent, 3).await, "12GEZZTDCZ");
    assert_eq!(rig.told(), ["42809", "SELECT 1"]);
}

#[tokio::test]
async fn a_pipeline_skips_from_an_error_to_its_sync() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    let insert = execute("INSERT INTO item VALUES (1)");
    let pipeline =
        [insert.clone(), execute("nonsense"), insert.clone(), query("SELECT"), sync(), insert, sync()];
    send(&mut agent, &pipeline).await;
    assert_eq!(tags(&mut agent, 2).await, "12CEZ12CZ");
    assert_eq!(rig.told(), ["INSERT 1 #1", "42601", "INSERT 1 #1"]);
}

#[tokio::test]
async fn a_portal_read_in_parts_is_one_call() {
    let mut rig = Rig::start().await;
    let mut agent = connect(&rig.agent).await;
    let transaction = agent.transaction().await.unwrap();
    let portal =
        transaction.bind("INSERT INTO item SELECT generate_series(1, 5) RETURNING id", &[]).await.unwrap();
    for expected in [2, 2, 1] {
        assert_eq!(transaction.query_portal(&portal, 2).await.unwrap().len(), expected);
    }
    transaction.commit().await.unwrap();
    assert_eq!(rig.told(), ["START TRANSACTION", "INSERT 5 #1", "COMMIT"]);
}

#[tokio::test]
async fn function_calls_and_notifications_pass() {
    let mut rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    let oid: u32 = value(&rig.admin, "'pg_backend_pid'::regproc::oid").await.parse().unwrap();
    send(&mut agent, &[message(b'F', &[&oid.to_be_bytes()[..], &[0; 6]].concat()), query("LISTEN news")])
        .await;
    assert_eq!(tags(&mut agent, 2).await, "VZCZ");
    assert_eq!(rig.told(), ["FUNCTION CALL", "LISTEN"]);
    rig.admin.batch_execute("NOTIFY news, 'hello'").await.unwrap();
    assert!(matches!(raw::receive(&mut agent).await, ('A', body) if body.ends_with("hello\0")));
}

#[tokio::test]
async fn both_directions_can_be_full_at_once() {
    let mut rig = Rig::start().await;
    let (replies, mut requests) = tokio::io::split(wire(&rig.agent, &[]).await.unwrap().stream);
    let big = query(&format!("SELECT '{}'", "x".repeat(1 << 20)));
    let flood = [big.repeat(40), execute("").repeat(20_000), sync()];
    let read_late = async {
        rig.until_waiting_on("ClientWrite").await;
        tags(&mut BufReader::new(replies), 41).await
    };
    let ((), tags) = tokio::join!(send(&mut requests, &flood), read_late);
    assert_eq!(tags, ["TDCZ".repeat(40), "12I".repeat(20_000), "Z".into()].concat());
    assert_eq!(rig.recorded().len(), 20_040);
}

#[tokio::test]
async fn an_oversized_statement_is_refused_with_a_reason() {
    let rig = Rig::start().await;
    let mut agent = wire(&rig.agent, &[]).await.unwrap().stream;
    send(&mut agent, &[b"Q\x20\0\0\0".into()]).await;
    assert_eq!(raw::sqlstate(&mut agent).await, "54000");
}
