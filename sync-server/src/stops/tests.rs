use jiff::Timestamp;

use super::*;
use crate::approvals::Decided;
use crate::approvals::tests::{BO, Rig};

fn stop(agent: Option<&str>) -> Stop {
    Stop { agent: agent.map(str::to_owned), person: BO, by: "bo".into(), reason: None, at: Timestamp::now() }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_binds_before_it_is_stored_and_leaves_no_approval_to_run_on() {
    let rig = Rig::start().await;
    let (org, start) = (rig.asker.org, || Stops::new(rig.ledger.clone(), rig.approvals.clone()));
    let (waiting, unused) = (rig.ask("UPDATE a", 300).await, rig.ask("UPDATE b", 300).await);
    rig.vote(unused, BO, true).await.unwrap();
    let stops = start();
    let mut stopped = stops.watch(org).await.unwrap();
    stops.stop(org, stop(Some("other"))).await.unwrap();
    assert_eq!(rig.approvals.waiting(org).await.unwrap().len(), 1);

    let mut client = rig.ledger.store.client().await.unwrap();
    let busy_log = rig.ledger.begin(&mut client, org).await.unwrap();
    let (stored, ()) = tokio::join!(stops.stop(org, stop(Some("claude"))), async {
        let heard = stopped.wait_for(|stopped| stopped.of("claude").is_some());
        drop(tokio::time::timeout(std::time::Duration::from_secs(60), heard).await.unwrap());
        busy_log.commit().await.unwrap();
    });
    assert_eq!(stored.unwrap().0.len(), 2);
    assert_eq!(rig.approvals.waiting(org).await.unwrap(), []);
    assert!(
        matches!(rig.approvals.decided(org, waiting).await.unwrap(), Decided::Denied { by, .. } if by == "bo")
    );
    assert_eq!(rig.claim(&rig.asker).await, None);
    assert_eq!(*start().watch(org).await.unwrap().borrow(), *stopped.borrow());

    let raced = rig.ask("UPDATE c", 300).await;
    assert_eq!(stops.resume(org, Some("claude"), "ana").await.unwrap().0.len(), 1);
    assert!(stopped.borrow().of("claude").is_none() && stopped.borrow().of("other").is_some());
    assert_eq!(rig.vote(raced, BO, true).await.unwrap_err().problem.code, Code::Conflict);

    rig.run("ALTER TABLE stop RENAME TO broken").await;
    assert!(stops.stop(org, stop(None)).await.unwrap_err().problem.message.contains("is in effect"));
    assert!(stops.resume(org, None, "ana").await.is_err());
    assert!(stopped.borrow().of("anyone").is_some());
    rig.run("ALTER TABLE broken RENAME TO stop").await;
    assert_eq!(stops.resume(org, Some("other"), "ana").await.unwrap_err().problem.code, Code::Conflict);
    assert_eq!(stops.resume(org, None, "ana").await.unwrap().0.len(), 2);
    assert!(stopped.borrow().0.is_empty() && start().watch(org).await.unwrap().borrow().0.is_empty());
}
