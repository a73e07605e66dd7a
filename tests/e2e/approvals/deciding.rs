use recant_tests::{Running, Terminal, wait_for};

use crate::gate::{enforcing, waiting};
use crate::shop::{FAN_OUT, SHOP};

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
