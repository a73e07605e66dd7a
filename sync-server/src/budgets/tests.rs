use futures_util::future::join_all;
use recant_shared::gate::Exhausted;

use super::*;
use crate::approvals::tests::Rig;

const HOUR: u64 = 3600;

#[tokio::test(flavor = "multi_thread")]
async fn budgets_are_exact_under_concurrency_and_spent_from_all_or_none() {
    let rig = Rig::start().await;
    let (org, budgets) = (rig.asker.org, Budgets::new(rig.ledger.clone()));
    let set = async |agent: Option<&str>, meter, amount, window_seconds| {
        let budget = Budget { agent: agent.map(str::to_owned), meter, amount, window_seconds };
        budgets.set(org, budget, "ana".into()).await.unwrap()
    };
    let spend = async |agent, meter, amount| budgets.spend(org, agent, meter, amount).await.unwrap();
    let spent = async |id| {
        let all = budgets.list(org).await.unwrap();
        all.into_iter().find(|budget| budget.id == id).unwrap().windows[0].spent
    };
    assert!(!budgets.applies(org, "claude", Meter::Calls).await.unwrap());
    let daily = set(None, Meter::Calls, 100, 24 * HOUR).await;
    let hourly = set(Some("claude"), Meter::Calls, 60, HOUR).await;
    assert!(budgets.applies(org, "claude", Meter::Calls).await.unwrap());
    assert!(!budgets.applies(org, "claude", Meter::Rows).await.unwrap());

    // The second stands for a restart: the two share nothing but the store.
    let servers = [budgets.clone(), Budgets::new(rig.ledger.clone())];
    let calls = join_all((0..200).map(|call| servers[call % 2].spend(org, "claude", Meter::Calls, 1))).await;
    assert_eq!(calls.into_iter().flat_map(Result::unwrap).count(), 60);
    assert_eq!((spent(hourly).await, spent(daily).await), (60, 60));
    let is_exhaustion =
        |event: &&Event| matches!(event, Event::Budget { step: BudgetStep::Exhausted { .. }, .. });
    assert_eq!(rig.events().await.iter().filter(is_exhaustion).count(), 1);
    let refusal = spend("claude", Meter::Calls, 1).await.unwrap_err().to_string();
    assert!(refusal.starts_with("The budget of 60 calls per hour for claude has 0 calls left"), "{refusal}");
    assert!(spend("other", Meter::Calls, 100).await.is_ok());

    assert_eq!(set(Some("claude"), Meter::Calls, 61, HOUR).await, hourly);
    assert!(
        spend("claude", Meter::Calls, 2).await.is_err() && spend("claude", Meter::Calls, 1).await.is_ok()
    );
    rig.run(&format!("UPDATE budget_window SET resets_at = now() WHERE budget = '{hourly}'")).await;
    let refusal = spend("claude", Meter::Calls, 40).await.unwrap_err();
    assert!(matches!(refusal, Exhausted::TooLittleLeft { id, left: 39, .. } if id == daily));
    budgets.tidy().await.unwrap();
    assert_eq!((spent(hourly).await, spent(daily).await), (0, 61));
    budgets.remove(org, daily, "ana".into()).await.unwrap();
    assert!(spend("claude", Meter::Calls, 40).await.is_ok());

    let [dollars, euros] = ["USD", "EUR"].map(|code| code.parse::<Meter>().unwrap());
    set(Some("claude"), dollars, 100, HOUR).await;
    let payments = join_all((0..30).map(|_| spend("claude", dollars, 7))).await;
    assert_eq!(payments.iter().flatten().count(), 14);
    assert!(spend("claude", dollars, u64::MAX).await.unwrap_err().to_string().contains("has 0.02 USD left"));
    assert!(matches!(spend("claude", euros, 1).await, Err(Exhausted::OtherCurrency(_))));
    assert!(spend("other", euros, 1).await.is_ok());
}
