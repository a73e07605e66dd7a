//! Two agents at once: each session is undone by itself, in either order.

use recant_tests::{Database, OpenSession, World};

use crate::shop::{FAN_OUT, SHOP, set_email};

fn both<'a>(world: &'a World, database: &Database) -> (OpenSession<'a>, OpenSession<'a>) {
    (world.recant.open(database), world.recant.open(database))
}

#[test]
fn either_is_undone_first_and_the_other_is_untouched() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    // The same row, in different columns, and then rows of their own.
    let work = [
        format!("{FAN_OUT} INSERT INTO customer VALUES (10)"),
        format!("{} DELETE FROM customer WHERE id = 2", set_email(1, "second")),
    ];
    let before = database.rows();
    for (undone, kept) in [(0, 1), (1, 0)] {
        let (one, another) = both(&world, &database);
        one.run(&work[0]);
        another.run(&work[1]);
        let sessions = [one.stop(), another.stop()];
        world.recant.undo(&sessions[undone].id).applied();
        let twin = world.postgres.create(&format!("twin{kept}"), &format!("{SHOP}{}", work[kept]));
        assert_eq!(database.rows(), twin.rows());
        world.recant.undo(&sessions[kept].id).applied();
        assert_eq!(database.rows(), before);
    }
}

#[test]
fn one_is_undone_while_the_other_is_at_work() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let before = database.rows();
    let (one, another) = both(&world, &database);
    let agent = another.connect();
    one.run(&set_email(1, "one"));
    agent.run(&format!("BEGIN; {}", set_email(2, "another")));
    world.recant.undo(&one.stop().id).applied();
    agent.run(&format!("{} COMMIT", set_email(1, "after the undo")));

    let another = another.stop();
    assert!(another.complete, "{:?}", another.gaps);
    assert_eq!((another.told_and_changed(), another.by("other").len()), (vec![(Some(2), 2)], 2));
    world.recant.undo(&another.id).applied();
    assert_eq!(database.rows(), before);
}

#[test]
fn work_that_the_other_built_on_is_undone_only_after_the_other() {
    let world = World::start();
    let database = world.add("shop", SHOP);
    let before = database.rows();
    for (first, second) in [
        (set_email(1, "one"), set_email(1, "another")),
        ("INSERT INTO customer VALUES (10)".into(), "INSERT INTO orders VALUES (900, 10)".into()),
        ("INSERT INTO customer VALUES (10)".into(), set_email(10, "another")),
        (set_email(3, "one"), "DELETE FROM customer WHERE id = 3".into()),
        ("DELETE FROM customer WHERE id = 3".into(), "INSERT INTO customer VALUES (3)".into()),
    ] {
        println!("case: {first} / {second}");
        let (one, another) = both(&world, &database);
        one.run(&first);
        another.run(&second);
        let (one, another, written) = (one.stop(), another.stop(), database.rows());
        world.recant.undo(&one.id).refused("conflict");
        assert_eq!(database.rows(), written);

        // Once the other's work is back, it is in the way again.
        let undo = world.recant.undo(&another.id).applied();
        let redo = world.recant.undo(&undo.undo_session.unwrap()).applied();
        world.recant.undo(&one.id).refused("conflict");
        world.recant.undo(&redo.undo_session.unwrap()).applied();
        world.recant.undo(&one.id).applied();
        assert_eq!(database.rows(), before);
    }
}
