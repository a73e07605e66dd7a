use recant_tests::{Running, Terminal, wait_for};
use serde_json::Value;

use super::{hold, logged};
use crate::gate::{HELD, enforcing, fails_with, waiting};
use crate::shop::{FAN_OUT, SHOP};
use crate::teams::member;

const ENTER: &str = "\r";
const DISCOUNTS: &str = "SELECT sum(discount) FROM orders";

#[test]
fn psql_waits_while_another_writer_does_not_and_a_second_terminal_decides() {
    let world = enforcing(600, &[]);
    let (recant, shop) = (&world.recant, world.add("shop", SHOP));
    let agent = || Running::start(&mut recant.watch_command(&shop, &shop.psql()), FAN_OUT);
    let mut terminal = Terminal::start(&recant.command(&[]));
    terminal.wait_to_show("2 Approvals");
    terminal.press("2");
    terminal.wait_to_show("No approval is waiting.");

    let mut psql = agent();
    terminal.wait_to_show("[2 Approvals(1)]");
    wait_for("the bell", || terminal.bells() == 1);
    shop.run("SET lock_timeout = '1ms'; UPDATE orders SET discount = 1; UPDATE customer SET email = NULL");
    terminal.press("a");
    terminal.wait_to_show(">[ Cancel ]    [ Approve 301 rows in shop ]");
    terminal.wait_to_show("300 updated   public.orders");
    terminal.wait_to_show("tier: basic → gold");
    assert!(!psql.has_ended());
    terminal.press("\t");
    terminal.press_after_a_pause(ENTER);
    psql.finish().succeeds();
    assert_eq!(shop.text(DISCOUNTS), "4812");

    terminal.press("1");
    let psql = agent();
    terminal.wait_to_show("2 Approvals(1)");
    terminal.press("2dnot twice\r");
    psql.finish().exits(3).says("not twice");

    let psql = agent();
    terminal.wait_to_show("[2 Approvals(1)]");
    terminal.press("SG");
    terminal.wait_to_show(">[ Stop all agents ]");
    terminal.press_after_a_pause(ENTER);
    terminal.wait_to_show("STOPPED: ");
    psql.finish().says("stopped");
    assert!(waiting(recant).is_empty());
    terminal.press("Rj");
    terminal.press_after_a_pause(ENTER);
    terminal.wait_to_show("Resumed all agents.");
    recant.watch(&shop, "SELECT 1");
    assert_eq!(shop.text(DISCOUNTS), "4812");
}

#[test]
fn votes_count_by_person_up_to_a_quorum_and_only_in_time() {
    let world = enforcing(0, &[]);
    let (owner, shop) = (&world.recant, world.add("shop", SHOP));
    let (bo, cy, session) =
        (member(owner, "bo", "reviewer"), member(owner, "cy", "reviewer"), owner.open(&shop));
    owner.ok(&["settings", "--quorum", "2"]);
    let id = hold(owner, &session, FAN_OUT);
    assert_eq!(hold(owner, &session, FAN_OUT), id);
    owner.ok(&["approval", "list"]).says(&id[..6]).says("301  UPDATE customer");
    owner.ok(&["approval", "show", &id[..4]]).says("waiting for 2 of 2 people").says("discount: 0 → 15");
    owner.run(&["approval", "approve", &id]).exits(2);
    owner.run(&["approval", "deny", &id, "--reason", " "]).exits(1).says("needs a reason");
    owner.run(&["approval", "show", "../keys"]).exits(1).says("No approval's id");

    let approve = ["approval", "approve", &id, "--yes", "--reason", "looks right"];
    let race = [(); 2].map(|()| Running::start(&mut bo.command(&approve), ""));
    assert_eq!(
        race.map(|vote| vote.finish().said("Your vote is counted")).iter().filter(|&&won| won).count(),
        1
    );
    bo.run(&approve).exits(4).says("Each person counts once");
    fails_with(session.connect().try_query(FAN_OUT), HELD);
    owner.ok(&["settings", "--second-person", "on"]);
    owner.run(&approve).exits(1).says("You opened this session");
    owner.invite("a key of the owner").run(&approve).exits(1);
    cy.ok(&approve).says("may be used once");
    cy.run(&["approval", "deny", &id, "--reason", "on second thoughts"]).exits(4);

    // In a session of their own, an approver would be their own second person.
    let own = cy.open(&shop);
    let other = hold(owner, &own, FAN_OUT);
    own.stop();
    bo.ok(&["approval", "deny", &other, "--reason", "once is enough"]);
    cy.run(&["approval", "approve", &other, "--yes"]).exits(4).says("was denied already");
    session.run(FAN_OUT);
    assert_eq!(shop.text(DISCOUNTS), "4500");
    let shown: Value = owner.ok(&["approval", "show", &id, "--json"]).json();
    assert_eq!((&shown["state"], &shown["votes"][1]["by"]), (&"used".into(), &"cy".into()));

    owner.ok(&["settings", "--approval-expiry", "1s"]);
    fails_with(session.connect().try_query(FAN_OUT), HELD);
    wait_for("the expiry", || logged(owner, r#""step":"expired""#) == 1);
    let all: Vec<Value> = owner.ok(&["approval", "list", "--all", "--json"]).json();
    bo.run(&["approval", "approve", all[0]["id"].as_str().unwrap(), "--yes"]).exits(4).says("has expired");
    assert_eq!((all.len(), logged(owner, r#"{"voted""#), logged(owner, "gold")), (3, 3, 0));

    owner.ok(&["down"]);
    bo.run(&approve).exits(5);
    assert_eq!(bo.status().pending, 0);
}
