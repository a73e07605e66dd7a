//! Whatever is killed, and whenever, nothing is lost, doubled or put down to the wrong writer, and an
//! undo has happened wholly or not at all.

mod killer;
mod moments;
mod oracle;
mod round;
mod writers;

use std::env;

use self::killer::Killer;
use self::round::Round;

const USUAL_KILLS: u64 = 16;

#[test]
fn kills_at_random_points_lose_nothing() {
    let number = |name, usual| env::var(name).map_or(usual, |text| text.parse().expect("a whole number"));
    let (seed, kills) = (number("RECANT_FAULT_SEED", 1), number("RECANT_KILLS", USUAL_KILLS));
    println!("to make the same choices again: RECANT_FAULT_SEED={seed} RECANT_KILLS={kills}");

    let (mut killer, mut rounds, mut checked) = (Killer::new(seed), 0, 0);
    let database = killer.world.add("shop", writers::SCHEMA);
    let reviewer = killer.world.recant.invite("second");
    while killer.kills() < kills {
        rounds += 1;
        checked +=
            Round { killer: &mut killer, database: &database, reviewer: &reviewer, number: rounds }.play();
    }
    println!("{killer}\n{} kills in {rounds} rounds; {checked} transactions checked", killer.kills());
    assert!(checked > kills, "the writers hardly ran");
}
