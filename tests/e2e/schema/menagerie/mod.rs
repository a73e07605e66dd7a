//! Many migrations of one rich schema. Each is undone before the next, which so also meets what
//! earlier undos rebuilt.

use recant_tests::World;

#[test]
fn each_migration_is_undone_to_the_same_dump() {
    let world = World::start();
    world.postgres.database("postgres").run("CREATE ROLE reader; CREATE ROLE clerk");
    let database = world.add("menagerie", include_str!("setup.sql"));
    // The first session gives the unlogged table its row trigger.
    world.recant.watch(&database, "");
    let before = database.dump();
    for migration in include_str!("migrations.sql").split("=== ").skip(1) {
        let (name, script) = migration.split_once('\n').unwrap();
        println!("migration: {name}");
        world.recant.try_watch(&database, script).succeeds();
        assert!(database.dump().difference(&before).is_some(), "it changed nothing");
        world.recant.undo("last").applied();
        database.dump().assert_is(&before);
    }
}
