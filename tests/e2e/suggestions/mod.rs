//! Replay beside the live gate, and suggestions from finding them to rolling them back.

mod deciding;
mod replaying;
pub mod wording;

use recant_tests::{Database, Recant, World};
use serde_json::Value;

use crate::shop::{FAN_OUT, SHOP};
use crate::teams::text;

const ORDERS: &str = "updates of orders";
pub const CUSTOMERS: &str = "inserts into customer";

/// Two sessions that the starter rules allow, and that a person undid.
pub fn after_two_undos(world: &World) -> Database {
    let shop = world.add("shop", &format!("{SHOP} DELETE FROM orders WHERE id > 40;"));
    for script in [FAN_OUT, "INSERT INTO customer SELECT generate_series(10, 19);"] {
        world.recant.undo(&world.recant.watch(&shop, script).id).applied();
    }
    shop
}

fn listed(recant: &Recant, flags: &[&str]) -> Vec<Value> {
    recant.ok(&[&["suggest", "list", "--json"], flags].concat()).json()
}

/// The newest whose title has these words.
#[track_caller]
pub fn about(recant: &Recant, words: &str) -> Value {
    let all = listed(recant, &["--all"]);
    all.iter()
        .rfind(|one| text(&one["title"]).contains(words))
        .unwrap_or_else(|| panic!("{words}: {all:?}"))
        .clone()
}
