//! The same work through Recant's command line.

use std::fs;
use std::time::Instant;

use recant_tests::{Recant, Running, Terminal, World, wait_for};

use crate::Times;
use crate::workload::{self, PATIENCE, UPDATE};

const PAGE: u32 = 50;

/// Each process's peak resident memory, in KiB.
pub type Peaks = [(&'static str, u32); 5];

pub fn measure(World { recant, postgres }: &World, rows: u32) -> (Times, Peaks) {
    let database = workload::create(postgres, "with_recant", rows);
    let checksum = workload::checksum(&database);
    recant.add(&database);

    database.run("CHECKPOINT");
    let arguments = [&["watch", "--"][..], &database.psql()].concat();
    let mut watch = start_measured(recant, &arguments, &format!("{UPDATE}\n\\warn the update has committed"));
    watch.wait_to_say("the update has committed");
    let committed = Instant::now();
    let watch_peak = peak_of(watch);
    let capture = committed.elapsed();

    let session = recant.show("last");
    assert!(
        session.complete && session.told_and_changed() == [(Some(rows.into()), rows.into())],
        "{session:?}"
    );
    let (offset, limit) = (rows.saturating_sub(PAGE).to_string(), PAGE.to_string());
    let last_page =
        ["session", "rows", "last", &session.transactions[0].id, "--offset", &offset, "--limit", &limit];
    let mut browse = start_measured(recant, &last_page, "");
    browse.wait_to_say("gold");
    let browse_peak = peak_of(browse);
    let ui_peak = search_in_the_ui(recant);

    database.run("CHECKPOINT");
    let started = Instant::now();
    let undo_peak = peak_of(start_measured(recant, &["undo", "last", "--yes"], ""));
    let undo = started.elapsed();
    assert_eq!(workload::checksum(&database), checksum, "the undo is not exact");

    // The undo's own changes are captured too, which counts towards the server's peak.
    wait_for("the undo to be sealed", || database.slots() == 0);
    let peaks = [
        ("recant-server", server_peak(recant)),
        ("recant watch", watch_peak),
        ("recant session rows", browse_peak),
        ("recant open", ui_peak),
        ("recant undo", undo_peak),
    ];
    (Times { capture, undo }, peaks)
}

pub fn server_peak(recant: &Recant) -> u32 {
    peak_so_far(recant.status().pid.expect("a local server"))
}

/// Filters by a value that every row has, which opens every chunk and keeps every match.
fn search_in_the_ui(recant: &Recant) -> u32 {
    let mut terminal = Terminal::start(&recant.command(&["open", "last"]));
    terminal.wait_to_show("enter rows");
    terminal.press("\r/gold\r");
    terminal.wait_to_show("/gold");
    terminal.wait_to_show(" match");
    peak_so_far(terminal.pid().as_raw_pid())
}

/// Under GNU time, which ends the output with the peak.
pub fn start_measured(recant: &Recant, arguments: &[&str], input: &str) -> Running {
    Running::start(&mut recant.command_under(&["time", "--format=\\n%M"], arguments), input)
}

pub fn peak_of(measured: Running) -> u32 {
    let outcome = measured.finish_within(PATIENCE).succeeds();
    outcome.stderr.lines().last().and_then(|peak| peak.parse().ok()).expect("a figure from GNU time")
}

pub fn peak_so_far(pid: i32) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("Linux's /proc");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|peak| peak.trim().parse().ok()).expect("VmHWM in the process's status")
}
