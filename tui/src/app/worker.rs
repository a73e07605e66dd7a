//! Talks to the server, so that the screen never waits on the network.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use recant_shared::api::{UndoOptions, UndoReport};
use recant_shared::id::SessionId;
use recant_shared::problem::Problem;

use super::Message;
use crate::approvals::words;
use crate::audit;
use crate::home::Home;
use crate::mcp;
use crate::remote::Remote;
use crate::screens::Order;
use crate::screens::{Reply, Request};
use crate::store::{Offered, Store};
use crate::suggestions;
use crate::sync::{self, Fetch};
use crate::undo::ops;

/// A burst of records shares one round, and a slow link gets a frame no more often.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(20);
const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

pub struct Worker {
    home: Home,
    replies: Sender<Message>,
    wake: Sender<()>,
}

impl Worker {
    pub fn start(home: Home, replies: Sender<Message>) -> Self {
        let (wake, wakings) = mpsc::channel();
        let worker = Self { home: home.clone(), replies: replies.clone(), wake };
        thread::spawn({
            let (home, replies) = (home.clone(), replies.clone());
            move || follow_live(&home, &replies)
        });
        thread::spawn({
            let (home, wake) = (home.clone(), worker.wake.clone());
            move || follow_log(&home, &wake)
        });
        thread::spawn(move || keep_in_sync(&home, &wakings, &replies));
        worker
    }

    /// Each request has its own thread, so that a slow preview or a long sync holds up nothing else.
    pub fn send(&self, request: Request) {
        let (home, replies, wake) = (self.home.clone(), self.replies.clone(), self.wake.clone());
        thread::spawn(move || {
            let reply = match request {
                Request::Sync => return wake.send(()).ok(),
                Request::Chunk(digest) => Reply::Chunk(
                    digest,
                    connect(&home).and_then(|(store, remote)| sync::fetch_chunk(&store, &remote, digest)),
                ),
                Request::Preview(session, options) => {
                    Reply::Preview(session, options, preview(&home, session, options))
                }
                Request::Approval(id) => {
                    Reply::Approval(id, Remote::signed_in(&home).and_then(|remote| remote.approval(id)))
                }
                Request::Pins => Reply::Pins(Remote::signed_in(&home).and_then(|remote| remote.pins())),
                Request::Trial(id) => {
                    Reply::Trial(id, Remote::signed_in(&home).and_then(|remote| remote.trial(id)))
                }
                Request::Refresh => {
                    let outcome = Remote::signed_in(&home).and_then(|remote| remote.refresh_suggestions());
                    Reply::Ordered(outcome.map(suggestions::words::refreshed))
                }
                Request::Books => Reply::Books(
                    Store::open(&home)
                        .map_err(Problem::from)
                        .and_then(|store| audit::books(&store))
                        .map(Arc::new),
                ),
                // What it finds comes with the log.
                Request::Examine => {
                    return Remote::signed_in(&home)
                        .and_then(|remote| remote.examine_rules())
                        .ok()
                        .and_then(|()| wake.send(()).ok());
                }
                Request::Mailing => {
                    Reply::Mailing(Remote::signed_in(&home).and_then(|remote| remote.mailing()))
                }
                Request::Clients => Reply::Clients(audit::clients::all(&home)),
                Request::Edit(offered) => Reply::Ordered(edit(&home, &offered)),
                Request::Order(order) => {
                    Reply::Ordered(Remote::signed_in(&home).and_then(|remote| carry_out(&remote, order)))
                }
                Request::Apply(session, undo) => Reply::Applied(
                    Remote::signed_in(&home).and_then(|remote| ops::apply(&remote, session, &undo)),
                ),
            };
            if matches!(reply, Reply::Applied(_) | Reply::Ordered(_)) {
                wake.send(()).ok();
            }
            replies.send(Message::Reply(reply.into())).ok()
        });
    }
}

fn connect(home: &Home) -> Result<(Store, Remote), Problem> {
    Ok((Store::open(home)?, Remote::signed_in(home)?))
}

fn preview(home: &Home, session: SessionId, options: UndoOptions) -> Result<(UndoReport, u64), Problem> {
    let (store, remote) = connect(home)?;
    sync::run(&store, &remote, Fetch::Agents)?;
    let seen = store.status()?.entries;
    let report = match ops::check_choices(&store, session) {
        Ok(()) => ops::preview(&remote, session, options)?,
        Err(problem) => ops::refusal(session, problem)?,
    };
    Ok((report, seen))
}

fn edit(home: &Home, offered: &Offered) -> Result<String, Problem> {
    let is_accepted = suggestions::edit(home, &Store::open(home)?, offered)?;
    Ok(if is_accepted {
        "Accepted as you edited it."
    } else {
        "Nothing was changed, so nothing was accepted."
    }
    .to_owned())
}

/// A round whenever it is woken: by a decision, or by [`follow_log`].
fn keep_in_sync(home: &Home, wakings: &Receiver<()>, replies: &Sender<Message>) -> Option<()> {
    let (mut connection, mut pause) = (connect(home), BETWEEN_ROUNDS);
    loop {
        let began = Instant::now();
        let outcome = match &connection {
            Ok((store, remote)) => sync::run(store, remote, Fetch::Agents),
            Err(problem) => Err(problem.clone()),
        };
        let failed = outcome.is_err();
        replies.send(Message::Reply(Reply::Synced(outcome.map(drop)).into())).ok()?;
        // A busy log wakes this without pause, also when every round fails.
        pause = if failed { (pause * 2).min(FIRST_BACK_OFF) } else { BETWEEN_ROUNDS };
        thread::sleep(pause.saturating_sub(began.elapsed()));
        wakings.recv().ok()?;
        wakings.try_iter().count();
        if failed {
            // The server may have come back at another address.
            connection = connect(home);
        }
    }
}

/// Wakes the sync when the log grows, when the server's wait runs out, and when it cannot be reached.
fn follow_log(home: &Home, wake: &Sender<()>) -> Option<()> {
    let (mut seen, mut pause, mut remote) = (None, FIRST_BACK_OFF, Remote::signed_in(home));
    loop {
        seen = remote.as_ref().ok().and_then(|remote| remote.log_size(seen).ok());
        wake.send(()).ok()?;
        if seen.is_some() {
            pause = FIRST_BACK_OFF;
            thread::sleep(BETWEEN_ROUNDS / 2);
        } else {
            thread::sleep(pause);
            (pause, remote) = ((pause * 2).min(LONGEST_BACK_OFF), Remote::signed_in(home));
        }
    }
}

/// Gives what to tell the reviewer.
fn carry_out(remote: &Remote, order: Order) -> Result<String, Problem> {
    Ok(match order {
        Order::Approve(id) => words::voted(&remote.approve(id, None)?, Timestamp::now()),
        Order::Deny(id, reason) => words::voted(&remote.deny(id, reason)?, Timestamp::now()),
        Order::Stop(stop) => {
            remote.stop(&stop).map(|_| format!("Stopped {}.", words::whom(stop.agent.as_deref())))?
        }
        Order::Review(wanted) => remote
            .review_pins(vec![wanted])?
            .iter()
            .map(|pin| mcp::words::reviewed(pin, wanted.review))
            .collect(),
        Order::Promote(id, seen) => {
            suggestions::words::moved("Promoted", remote.promote_suggestion(id, seen)?)
        }
        Order::RollBack(id) => suggestions::words::moved("Rolled back", remote.roll_suggestion_back(id)?),
        Order::Resume(resume) => words::resumed(resume.agent.as_deref(), &remote.resume(&resume)?),
    })
}

/// Each request waits at the server until something changes, so this sleeps while nothing does.
fn follow_live(home: &Home, replies: &Sender<Message>) -> Option<()> {
    let (mut seen, mut pause) = (None, FIRST_BACK_OFF);
    loop {
        let outcome = Remote::signed_in(home).and_then(|remote| remote.live(seen));
        seen = outcome.as_ref().ok().map(|live| live.version);
        replies.send(Message::Reply(Reply::Live(outcome).into())).ok()?;
        if seen.is_some() {
            pause = FIRST_BACK_OFF;
        } else {
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_BACK_OFF);
        }
    }
}
