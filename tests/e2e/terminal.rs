//! The real binary in a pseudo-terminal.

use recant_tests::{Terminal, World};
use vt100::MouseProtocolMode;

use crate::shop::{FAN_OUT, SHOP, email, set_email};

const ENTER: &str = "\r";
const CONTROL_C: &str = "\x03";
const CONTROL_T: &str = "\x14";

#[test]
fn a_reviewer_goes_from_the_list_to_an_undo() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    world.recant.watch(&database, &format!("{}{FAN_OUT}", set_email(3, "wanted")));

    let mut terminal = Terminal::start(&world.recant.command(&[]));
    terminal.wait_to_show("MISMATCH: told 1, changed 301");
    terminal.press(ENTER);
    terminal.wait_to_show("undo 302 rows");
    terminal.press("g ");
    terminal.wait_to_show("undo 301 rows");
    terminal.press("u");
    terminal.wait_to_show(">[ Cancel ]    [ Undo 301 rows in shop ]");
    terminal.press("\t");
    terminal.wait_to_show(">[ Undo 301 rows in shop ]");
    terminal.press_after_a_pause(ENTER);
    terminal.wait_to_show("301 rows changed");
    assert_eq!(database.text("SELECT sum(discount) FROM orders"), "0");
    assert_eq!(email(&database, 3), "wanted");

    terminal.press(CONTROL_C);
    assert_eq!(terminal.finish(), 0);
    assert!(!terminal.screen().alternate_screen() && !terminal.screen().hide_cursor());
}

#[test]
fn with_the_server_down_a_reviewer_reads_rows_and_decides() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    world.recant.watch(&database, FAN_OUT);
    world.recant.ok(&["down"]);

    let mut terminal = Terminal::start(&world.recant.command(&["open", "last"]));
    terminal.wait_to_show("offline, synced");
    terminal.press(ENTER);
    terminal.wait_to_show("1 of 300");
    terminal.press("G ");
    terminal.wait_to_show(">[ ]  updated   300");
    terminal.wait_to_show("1 pending");

    world.recant.ok(&["up"]);
    terminal.press("su");
    terminal.wait_to_show("Undo 300 rows in shop");
    assert_eq!(world.recant.status().pending, 0);
}

#[test]
fn the_terminal_is_given_back_after_resizing_and_a_signal() {
    let world = World::start();
    let mut terminal = Terminal::start(&world.recant.command(&[]));
    terminal.wait_to_show("No sessions yet");
    assert_eq!(terminal.screen().mouse_protocol_mode(), MouseProtocolMode::None);
    terminal.press(CONTROL_T);
    terminal.wait_to_show("The wheel scrolls");
    assert_ne!(terminal.screen().mouse_protocol_mode(), MouseProtocolMode::None);
    terminal.resize(2, 3);
    terminal.resize(30, 100);
    terminal.wait_to_show(&"─".repeat(100));

    terminal.terminate();
    assert_ne!(terminal.finish(), 0);
    let screen = terminal.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), MouseProtocolMode::None);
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
