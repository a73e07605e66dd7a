//! On random schemas and random interleavings, an undo is exact, or is refused with nothing changed.

pub mod dice;
mod migration;
mod round;
mod schema;
mod statements;
mod twin;
mod values;

use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use recant_tests::World;

use self::dice::Dice;
use self::round::{Ending, Subject};
use self::schema::Schema;
use self::statements::Overlap;

const ROUNDS_PER_SEED: usize = 3;

#[test]
fn writers_on_different_rows_never_stop_an_undo() {
    let endings = play(Overlap::None, 0..3);
    assert_share(&endings, "applied", 2, |ending| matches!(ending, Ending::Applied));
}

#[test]
fn writers_on_different_columns_never_stop_an_undo() {
    let endings = play(Overlap::Rows, 100..102);
    assert_share(&endings, "applied", 2, |ending| matches!(ending, Ending::Applied));
}

#[test]
fn writers_on_the_same_values_get_an_exact_undo_or_none() {
    let endings = play(Overlap::Values, 200..206);
    assert_share(&endings, "applied", 4, |ending| matches!(ending, Ending::Applied));
    assert_share(&endings, "refused", 10, |ending| matches!(ending, Ending::Conflict));
}

#[test]
fn a_migration_by_itself_is_always_undone() {
    for_seeds(300..305, |world, seed| vec![migration::play(world, seed, false)]);
}

#[test]
fn a_migration_beside_another_writer_gets_an_exact_undo_or_none() {
    let endings = for_seeds(400..412, |world, seed| vec![migration::play(world, seed, true)]);
    assert_share(&endings, "applied", 4, |ending| matches!(ending, Ending::Applied));
}

/// Refusing everything would be sound, and so would never meeting a conflict. Neither may pass.
fn assert_share(endings: &[Ending], what: &str, one_in: usize, counts: impl Fn(&Ending) -> bool) {
    let (count, rounds) = (endings.iter().filter(|ending| counts(ending)).count(), endings.len());
    println!("{count} of {rounds} rounds were {what}");
    assert!(rounds <= ROUNDS_PER_SEED || count * one_in >= rounds, "only {count} of {rounds} were {what}");
}

fn play(overlap: Overlap, usual_seeds: Range<u64>) -> Vec<Ending> {
    for_seeds(usual_seeds, |world, seed| play_seed(world, overlap, seed))
}

fn for_seeds(usual_seeds: Range<u64>, play: impl Fn(&World, u64) -> Vec<Ending>) -> Vec<Ending> {
    // Autovacuum's locks would make a seed play differently from one run to the next.
    let world = World::with_settings(&[("autovacuum", "off")]);
    let play_or_name = |seed| {
        catch_unwind(AssertUnwindSafe(|| play(&world, seed)))
            .unwrap_or_else(|_| panic!("to play it again: RECANT_SEEDS={seed}..{}", seed + 1))
    };
    chosen_seeds().unwrap_or(usual_seeds).flat_map(play_or_name).collect()
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("RECANT_SEEDS").ok()?;
    let bounds = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    Some(bounds.filter(|seeds| !seeds.is_empty()).expect("RECANT_SEEDS looks like 0..50"))
}

fn play_seed(world: &World, overlap: Overlap, seed: u64) -> Vec<Ending> {
    let mut dice = Dice::new(seed);
    let schema = Schema::generate(&mut dice, overlap != Overlap::Rows);
    println!("-- seed {seed}{}", schema.sql());
    let database = world.add(&format!("seed{seed}"), &schema.sql());
    let mut subject = Subject::populate(database, schema, overlap, dice);
    (0..ROUNDS_PER_SEED).map(|_| subject.play_round(&world.recant)).collect()
}
