use std::fs;

use recant_tests::{Recant, Terminal, World};
use serde_json::Value;

use super::{json, say};
use crate::shop::{FAN_OUT, SHOP};

const HOSTILE: &str = "../=<b>x";

#[test]
fn an_agency_sees_what_needs_it_first_and_writes_every_report() {
    let world = World::start();
    let agency = &world.recant;
    for name in ["bakery", HOSTILE, "stopped", "zoo"] {
        say(agency, &format!("org create {name}")).succeeds();
    }
    say(agency, "org use stopped").succeeds();
    say(agency, "stop --yes").succeeds();
    say(agency, "org use zoo").succeeds();
    agency.watch(&world.add("shop", SHOP), FAN_OUT);
    let names =
        || Vec::from_iter(json(agency, "clients").as_array().unwrap().iter().map(|row| row["name"].clone()));
    assert_eq!(names(), ["zoo", "stopped", HOSTILE, "bakery", "local"]);
    say(agency, "clients").succeeds().says("1 mismatched").says("2 of 5 organisations need attention");
    say(agency, "session reviewed last").succeeds();
    assert_eq!(names()[..2], ["stopped", HOSTILE]);

    fs::write(agency.folder().join("logo.svg"), "<svg xmlns='http://www.w3.org/2000/svg'/>").unwrap();
    say(agency, "signing-key rotate --yes").succeeds();
    let written =
        json(agency, "report monthly --month this --all-clients --out reports --agency Acme --logo logo.svg");
    assert_eq!(fs::read_dir(agency.folder().join("reports")).unwrap().count(), 5);
    for path in written.as_array().unwrap().iter().map(|one| one["path"].as_str().unwrap()) {
        let html = fs::read_to_string(agency.folder().join(path).join("report.html")).unwrap();
        assert!(
            html.contains("Prepared by Acme") && html.contains("data:image/svg+xml") && !html.contains("<b>")
        );
        say(agency, &format!("report verify {path}")).succeeds().says("a report");
    }
    let zoo = agency.folder().join(written[4]["path"].as_str().unwrap());
    let sealed: Value = serde_json::from_slice(&fs::read(zoo.join("report.json")).unwrap()).unwrap();
    let local = json(agency, "report monthly --month this");
    for field in ["sessions", "mismatches", "calls_by_decision", "top_agents", "top_rules", "trend"] {
        assert_eq!(sealed[field], local[field], "{field}");
    }
    say(&Recant::fresh(), &format!("report verify {}", zoo.display())).exits(7);
    say(agency, &format!("pack verify {}", zoo.display())).exits(3).says("proves no answer");
    fs::write(zoo.join("report.csv"), "all is well").unwrap();
    say(agency, &format!("report verify {}", zoo.display())).exits(3).says("report.csv was changed");
    say(agency, "report weekly --logo reports --format html").exits(1).says("Could not read");

    // One dead sign-in hides no other, and a log that was tampered with comes first.
    let store = agency.store();
    store.run(
        "UPDATE credential SET is_revoked = true WHERE org = (SELECT org FROM org WHERE name = 'local')",
    );
    store.run("UPDATE entry SET body = replace(body, 'owner', 'viewer') WHERE org = (SELECT org FROM org WHERE name = 'bakery'); DELETE FROM books");
    say(agency, "clients").succeeds().says("LOG BROKEN");
    assert_eq!(names()[..3], ["bakery", "stopped", "local"]);

    let mut terminal = Terminal::start(&agency.command(&[]));
    terminal.wait_to_show("shop");
    for (keys, shown) in [("5h", "signed out"), ("j\r", "STOPPED")] {
        terminal.press(keys);
        terminal.wait_to_show(shown);
    }
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
}
