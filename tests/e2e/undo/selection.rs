use recant_tests::World;

use crate::shop::{FAN_OUT, SHOP, email, set_email};

#[test]
fn a_reviewer_chooses_transactions_tables_and_rows() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let before = database.rows();
    let session = recant.open(&database);
    session.run(FAN_OUT);
    session.run("UPDATE customer SET email = 'agent' || id WHERE id IN (3, 4)");
    database.run(&set_email(5, "other"));
    let session = session.stop();
    let id = session.id.as_str();
    let [fan_out, emails, other] = [0, 1, 2].map(|at| session.transactions[at].id.as_str());
    let planned_after = |decision: &str, part: &[&str]| {
        recant.ok(&[&["session", decision, id], part].concat());
        recant.undo_with(id, &["--dry-run"]).rows
    };

    assert_eq!(recant.undo_with(id, &["--dry-run"]).rows, 303);
    assert_eq!(planned_after("leave-out", &[fan_out]), 2);
    assert!(recant.show(id).transactions[0].left_out);
    assert_eq!(planned_after("put-back", &[fan_out]), 303);
    assert_eq!(planned_after("leave-out", &["--table", "public.orders"]), 3);
    assert_eq!(planned_after("leave-out", &[emails, "--row", "1"]), 2);
    assert_eq!(planned_after("put-back", &[other]), 3);

    assert_eq!(recant.undo(id).applied().rows, 3);
    assert_eq!(
        [3, 4, 5].map(|customer| email(&database, customer)),
        ["c3@example.com", "agent4", "c5@example.com"]
    );
    assert_eq!(database.text("SELECT tier FROM customer WHERE id = 1"), "basic");
    assert_eq!(database.text("SELECT count(*) FROM orders WHERE discount = 15"), "300");

    // The rest can follow later, and what is already undone is not undone twice.
    assert_eq!(planned_after("put-back", &["--table", "public.orders"]), 300);
    assert_eq!(planned_after("put-back", &[emails]), 301);
    recant.undo(id).applied();
    assert_eq!(database.rows(), before);
}

#[test]
fn leaving_out_a_write_makes_it_a_kept_one() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let session =
        recant.watch(&database, "INSERT INTO customer VALUES (6); INSERT INTO orders VALUES (600, 6);");
    let before = database.rows();
    recant.ok(&["session", "leave-out", &session.id, &session.transactions[1].id]);
    recant.undo(&session.id).refused("conflict");
    assert_eq!(database.rows(), before);

    let session = recant.watch(&database, &format!("{}{}", set_email(3, "first"), set_email(3, "second")));
    recant.ok(&["session", "leave-out", &session.id, &session.transactions[1].id]);
    recant.undo(&session.id).refused("conflict");
    assert_eq!(email(&database, 3), "second");
}

#[test]
fn an_undo_happens_once_unless_it_is_itself_undone() {
    let world = World::start();
    let recant = &world.recant;
    // Nothing in these rows could tell a second undo from the first.
    let database =
        world.add("tally", "CREATE TABLE t (v text); INSERT INTO t VALUES ('a'), ('a'), ('b'), ('b')");
    let tally = || database.text("SELECT string_agg(v, '' ORDER BY v) FROM t");
    let session = recant.watch(&database, "INSERT INTO t VALUES ('a'); DELETE FROM t WHERE v = 'b'");

    recant.run(&["undo", "last"]).exits(2).says("--yes");
    assert_eq!(recant.undo_with("last", &["--dry-run", "--yes"]).state, "planned");
    assert_eq!(tally(), "aaa");
    let undo = recant.undo("last").applied().undo_session.unwrap();
    assert_eq!(recant.list(), [undo.as_str(), &session.id]);
    recant.undo("last").refused("nothing_to_undo");
    assert_eq!(tally(), "aabb");

    recant.undo(&undo).applied();
    recant.undo(&undo).refused("nothing_to_undo");
    assert_eq!(tally(), "aaa");
    recant.undo(&session.id[..8]).applied();
    assert_eq!(tally(), "aabb");
}

#[test]
fn a_plan_is_applied_only_as_it_was_previewed() {
    let world = World::start();
    let recant = &world.recant;
    let database = world.add("shop", SHOP);
    let script = [3, 4, 5].map(|customer| set_email(customer, &format!("agent{customer}"))).concat();
    let session = recant.watch(&database, &script);
    let preview = || recant.undo_with("last", &["--dry-run", "--skip-conflicts"]).plan;
    let apply = |plan: &str| recant.undo_with("last", &["--yes", "--skip-conflicts", "--plan", plan]);

    let plan = preview();
    recant.ok(&["session", "leave-out", "last", &session.transactions[0].id]);
    apply(&plan).refused("stale_plan");

    let plan = preview();
    database.run(&set_email(4, "kept"));
    apply(&plan).refused("stale_plan");
    assert_eq!(email(&database, 5), "agent5");

    let plan = preview();
    database.run(&set_email(1, "unrelated"));
    apply(&plan).applied();
    assert_eq!([3, 4, 5].map(|customer| email(&database, customer)), ["agent3", "kept", "c5@example.com"]);
}
