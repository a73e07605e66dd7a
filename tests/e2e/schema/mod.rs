//! Undoing TRUNCATE and DDL.

mod case;
mod menagerie;
mod reviewing;
mod saving;

use case::Host;

#[test]
fn what_was_destroyed_comes_back_whole() {
    case::play_file("destroyed", Host::Superuser);
}

#[test]
fn what_was_created_or_altered_goes_back() {
    case::play_file("altered", Host::Superuser);
}

#[test]
fn what_is_easily_overlooked_comes_back_or_is_reported() {
    case::play_file("unusual", Host::Superuser);
}

#[test]
fn other_writers_work_survives_or_is_reported() {
    case::play_file("others", Host::Superuser);
}

#[test]
fn without_event_triggers_the_gateway_saves_first() {
    case::play_file("managed", Host::Managed);
}
