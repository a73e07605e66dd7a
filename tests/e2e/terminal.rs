//! The real binary in a pseudo-terminal.

use recant_tests::{Terminal, World};

use crate::shop::{FAN_OUT, SHOP, email, set_email};

const ENTER: &str = "\r";
const CONTROL_C: &str = "\x03";

#[test]
fn a_reviewer_goes_from_the_list_to_an_undo() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    world.recant.watch(&database, &format!("{}{FAN_OUT}", set_email(3, "wanted")));

    let mut terminal = Terminal::start(&world.recant.command(&[]));
    terminal.wait_to_show("told 2, changed 302");
    terminal.press(ENTER);
    terminal.wait_to_show("undo 302 rows");
    terminal.press("g ");
    terminal.wait_to_show("undo 301 rows");
    terminal.press("u");
    terminal.wait_to_show("public.orders");
    terminal.press("y");
    terminal.wait_to_show("Undone");
    assert_eq!(database.text("SELECT sum(discount) FROM orders"), "0");
    assert_eq!(email(&database, 3), "wanted");

    terminal.press(CONTROL_C);
    assert_eq!(terminal.finish(), 0);
    assert!(!terminal.screen().alternate_screen() && !terminal.screen().hide_cursor());
}

/// Takes over the screen, follows its size, reads a line, and treats Ctrl-C as "stop thinking".
const FULL_SCREEN_AGENT: &str = r#"
printf '\033[?1049h'
trap 'echo "size $(stty size)"' WINCH
trap 'interrupted=yes' INT
echo "size $(stty size)"
until [ "$interrupted" ]; do sleep 0.05; done
echo "what now?"
read -r statement
"$1" -c "$statement"
printf '\033[?1049l'
exit 3
"#;

#[test]
fn a_full_screen_agent_has_the_terminal_to_itself() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let agent = ["sh", "-c", FULL_SCREEN_AGENT, "sh", database.psql()[0]];
    let mut terminal = Terminal::start(&world.recant.watch_command(&database, &agent));
    terminal.wait_to_show("size 24 80");
    assert!(terminal.screen().alternate_screen());
    terminal.resize(30, 100);
    terminal.wait_to_show("size 30 100");
    terminal.press(CONTROL_C);
    terminal.wait_to_show("what now?");
    terminal.press(&format!("{FAN_OUT}{ENTER}"));
    assert_eq!(terminal.finish(), 3);
    terminal.wait_to_show("changed 301");

    let mut terminal =
        Terminal::start(&world.recant.watch_command(&database, &["sh", "-c", "echo ready; exec cat"]));
    terminal.wait_to_show("ready");
    terminal.press(CONTROL_C);
    assert_eq!(terminal.finish(), 128 + 2);
    terminal.wait_to_show("sealed");
}
