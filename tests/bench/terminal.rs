//! The terminal UI: how soon a commit shows in it, and whether a large store slows it.

use std::thread;
use std::time::{Duration, Instant};

use recant_tests::{Recant, Running, Terminal, World};

use crate::with_recant::peak_so_far;
use crate::workload::{self, PATIENCE, UPDATE};
use crate::{many_sessions, middle, quantile};

const WRITES: u32 = 10_000;
const WRITE_EVERY: Duration = Duration::from_millis(2);
const STARTS: usize = 15;
const PRESSES: usize = 30;

pub fn live(World { recant, postgres }: &World) {
    let database = postgres.create("live", "CREATE TABLE event (id int PRIMARY KEY, note text)");
    recant.add(&database);
    let _session = recant.open(&database);
    let mut terminal = Terminal::start(&recant.command(&[]));
    terminal.wait_to_show("on live");
    let (writer, start, mut seen) = (database.connect(), Instant::now(), Vec::new());
    let write = |number| {
        thread::sleep((WRITE_EVERY * number).saturating_sub(start.elapsed()));
        writer.run(&format!("INSERT INTO event VALUES ({number}, 'paid')"));
        Instant::now()
    };
    let committed = thread::scope(|threads| {
        let writing = threads.spawn(|| Vec::from_iter((0..WRITES).map(write)));
        terminal.follow_until(|screen| {
            let count = screen.lines().find_map(|line| {
                line.split_once(" transactions by other")?.0.replace(',', "").trim().parse().ok()
            });
            // A number that is half redrawn can be anything, but no more than was written.
            let written = (start.elapsed().div_duration_f64(WRITE_EVERY) as usize + 1).min(WRITES as usize);
            seen.resize(count.filter(|&count| count <= written).unwrap_or(0).max(seen.len()), Instant::now());
            seen.len() == WRITES as usize
        });
        writing.join().expect("the writer")
    });
    let delays = Vec::from_iter(seen.iter().zip(&committed).map(|(seen, at)| milliseconds(*seen - *at)));
    let (first, last) = (&delays[..delays.len() / 10], &delays[delays.len() * 9 / 10..]);
    let [all, first, last] = [&delays[..], first, last].map(|part| middle(part.iter().copied()));
    let rate = f64::from(WRITES) / committed.last().map_or(0.0, |last| (*last - start).as_secs_f64());
    println!("\nFrom a commit until the list of sessions counts it, at {rate:.0} writes a second:");
    println!(
        "median {all:.0} ms, 99th percentile {:.0} ms; the median of the first tenth {first:.0} ms, and of the last {last:.0} ms.",
        quantile(delays.iter().copied(), 0.99)
    );
}

pub fn at_size(world: &World) {
    println!(
        "\n{:<26}{:>13}{:>7}{:>11}{:>7}{:>9}",
        "The UI with", "first frame", "ratio", "key press", "ratio", "memory"
    );
    let of_sessions = |count| {
        let recant = Recant::up();
        many_sessions::append(&recant, count);
        Running::start(&mut recant.command(&["sync"]), "").finish_within(PATIENCE).succeeds();
        measure(&recant, &[], "agent-", "")
    };
    print("sessions", [10, 10_000, 100_000].map(|count| (count, of_sessions(count))));
    let of_rows = |count| {
        let (recant, database) =
            (&world.recant, workload::create(&world.postgres, &format!("rows_{count}"), count));
        recant.add(&database);
        Running::start(&mut recant.watch_command(&database, &database.psql()), UPDATE)
            .finish_within(PATIENCE)
            .succeeds();
        measure(recant, &["open", "last"], "enter rows", "\r")
    };
    print("rows in a session", [10, 100_000, 1_000_000].map(|count| (count, of_rows(count))));
}

struct Figures {
    first_frame: f64,
    key_press: f64,
    peak_kib: u32,
}

/// The keys go to the last line and back to the first, so that each reads a new screen.
fn measure(recant: &Recant, arguments: &[&str], first_shows: &str, way_in: &str) -> Figures {
    let start = || {
        let (began, mut terminal) = (Instant::now(), Terminal::start(&recant.command(arguments)));
        terminal.follow_until(|screen| screen.contains(first_shows));
        (milliseconds(began.elapsed()), terminal)
    };
    let (first_frame, mut terminal) = (middle((0..STARTS).map(|_| start().0)), start().1);
    terminal.press(way_in);
    let press = |key| {
        thread::sleep(Duration::from_millis(100));
        let (before, began) = (terminal.screen().contents(), Instant::now());
        terminal.press(key);
        terminal.follow_until(|screen| screen != before);
        milliseconds(began.elapsed())
    };
    let times = Vec::from_iter(["G", "g"].into_iter().cycle().take(2 * PRESSES).map(press));
    let key_press = middle(times.chunks(2).map(|there_and_back| there_and_back.iter().sum::<f64>() / 2.0));
    Figures { first_frame, key_press, peak_kib: peak_so_far(terminal.pid().as_raw_pid()) }
}

fn print(what: &str, sizes: [(u32, Figures); 3]) {
    let least = &sizes[0].1;
    for (count, Figures { first_frame, key_press, peak_kib }) in &sizes {
        println!(
            "{:<26}{first_frame:>10.1} ms{:>7.2}{key_press:>8.2} ms{:>7.2}{:>6} MB",
            format!("{count} {what}"),
            first_frame / least.first_frame,
            key_press / least.key_press,
            peak_kib / 1000
        );
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
