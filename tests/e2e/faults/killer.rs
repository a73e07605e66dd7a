//! Kills one process at a random point in a command, and starts it again as its owner would.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use recant_tests::{Running, World, wait_for};
use rustix::process::{Pid, Signal, kill_process};

use crate::property::dice::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Open,
    Work,
    Cut,
    Close,
    Sync,
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    Server,
    Store,
    Database,
    /// The `recant` that is running: `watch`, `sync` or `undo`.
    Client,
}

pub struct Killer {
    pub world: World,
    dice: Dice,
    /// How long each phase took the first time, when nothing was killed. It only aims the kills.
    lengths: BTreeMap<Phase, Duration>,
    last_struck: Option<Phase>,
    tally: BTreeMap<(Phase, Victim), u64>,
}

impl Killer {
    pub fn new(seed: u64) -> Self {
        Self {
            world: World::start(),
            dice: Dice::new(seed),
            lengths: BTreeMap::new(),
            last_struck: None,
            tally: BTreeMap::new(),
        }
    }

    pub fn kills(&self) -> u64 {
        self.tally.values().sum()
    }

    pub fn seed(&mut self) -> u64 {
        self.dice.below(u32::MAX).into()
    }

    /// `begin` gives the command that the phase is spent in. Returns once the phase is over and
    /// everything but that command is running. A phase that is over too soon is spared.
    pub fn strike(
        &mut self,
        phase: Phase,
        begin: impl FnOnce(&World) -> Running,
        mut is_over: impl FnMut(&mut Running) -> bool,
    ) -> Running {
        let victim = self.dice.pick(&[
            Victim::Server,
            Victim::Server,
            Victim::Store,
            Victim::Database,
            Victim::Client,
        ]);
        let (share, restart_all) = (f64::from(self.dice.below(1000)) / 1000.0, self.dice.one_in(2));
        let server = self.world.recant.status().pid.and_then(Pid::from_raw).unwrap();
        let store = self.world.recant.store_cluster();

        let (mut client, began) = (begin(&self.world), Instant::now());
        // Most second tries are let through, or the phases that are tried again would get every kill.
        let is_spared = self.dice.below(3) > 0 && self.last_struck.take() == Some(phase);
        let due = self.lengths.get(&phase).filter(|_| !is_spared).map(|length| began + length.mul_f64(share));
        while due.is_some_and(|due| Instant::now() < due) && !is_over(&mut client) {
            thread::sleep(Duration::from_millis(1));
        }
        if due.is_some() && !is_over(&mut client) && !(victim == Victim::Client && client.has_ended()) {
            println!("killing {victim:?}, {share} of the way through {phase:?}");
            *self.tally.entry((phase, victim)).or_default() += 1;
            self.last_struck = Some(phase);
            let World { recant, postgres } = &mut self.world;
            match victim {
                Victim::Client => client.signal(Signal::KILL),
                Victim::Server => {
                    kill_process(server, Signal::KILL).unwrap();
                    recant.ok(&["up"]);
                }
                Victim::Store => {
                    store.crash().unwrap();
                    // `up` restarts the server too. A team's server lives through its store's restart.
                    if restart_all {
                        recant.ok(&["up"]);
                    } else {
                        recant.store_cluster();
                    }
                }
                Victim::Database => {
                    postgres.cluster.crash().unwrap();
                    postgres.cluster.start_again().unwrap();
                }
            }
        }
        wait_for(&format!("the end of {phase:?}"), || is_over(&mut client));
        self.lengths.entry(phase).or_insert_with(|| began.elapsed());
        client
    }
}

impl fmt::Display for Killer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tally
            .iter()
            .try_for_each(|((phase, victim), count)| writeln!(f, "{count:4} {victim:?} in {phase:?}"))
    }
}
