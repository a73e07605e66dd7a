//! Carries messages to the governor and back, and answers for it while it cannot be reached.

use std::cell::RefCell;
use std::collections::HashSet;

use futures_util::StreamExt;
use recant_shared::api::McpTerms;
use recant_shared::problem::{Code, Problem};
use recant_shared::tool::{
    BEAT_EVERY, Frame, Heading, Heard, INTERNAL_ERROR, Outline, Side, Told, rpc_error,
};
use serde_json::value::RawValue;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::console::Console;
use crate::remote::{Pipe, Remote};

/// A server that floods is made to wait. One that does not read is not waited for, since it may be
/// waiting to write.
const UNWRITTEN_TO_CLIENT: usize = 4;
const UNWRITTEN_TO_SERVER: usize = Semaphore::MAX_PERMITS;

pub struct Relay {
    console: Console,
    /// Lines for each side. `None` closes it.
    to_client: mpsc::Sender<Option<String>>,
    to_server: mpsc::Sender<Option<String>>,
    /// Each request that is not answered yet, by its sender and its id.
    open: RefCell<HashSet<(Side, String)>>,
    ended: RefCell<HashSet<Side>>,
    /// The client's `initialize`, which it sends only once.
    greeting: RefCell<Option<String>>,
}

impl Relay {
    /// The task ends once the client has been sent all that it will be.
    pub fn new(console: Console, server: impl AsyncWrite + Send + Unpin + 'static) -> (Self, JoinHandle<()>) {
        let (to_client, for_client) = mpsc::channel(UNWRITTEN_TO_CLIENT);
        let (to_server, for_server) = mpsc::channel(UNWRITTEN_TO_SERVER);
        tokio::spawn(write(server, for_server));
        let relay = Self {
            console,
            to_client,
            to_server,
            open: RefCell::default(),
            ended: RefCell::default(),
            greeting: RefCell::default(),
        };
        (relay, tokio::spawn(write(tokio::io::stdout(), for_client)))
    }

    /// After a failure, the next message brings another attempt. It lasts as long as `heard` does.
    pub async fn run(
        &self,
        mut heard: mpsc::Receiver<Heard>,
        remote: impl Fn() -> Result<Remote, Problem>,
        terms: &McpTerms,
    ) {
        let (mut first, mut told_of) = (Heard::Beat, None);
        loop {
            let greeted = self.greeting.borrow().clone().filter(|_| terms.remote).map(Heard::Greeted);
            self.note(&first);
            let (problem, was_governed) = match async { remote()?.pipe(terms).await }.await {
                Ok(pipe) => (self.carry(pipe, greeted.into_iter().chain([first]), &mut heard).await, true),
                Err(problem) => (reworded(problem), false),
            };
            if told_of.replace(problem.clone()).as_ref() != Some(&problem) {
                self.console.explain(&problem);
            }
            if !was_governed {
                // These would each wait out the same failure.
                (0..heard.len()).map_while(|_| heard.try_recv().ok()).for_each(|frame| self.note(&frame));
            }
            let has_left = self.ended.borrow().contains(&Side::Client);
            self.give_up(&problem, was_governed).await;
            // There is no server here whose exit would end it.
            if has_left && terms.remote {
                self.send(Side::Client, None).await;
            }
            let Some(next) = heard.recv().await else { return };
            first = next;
        }
    }

    /// Gives the reason why it ended.
    async fn carry(
        &self,
        mut pipe: Pipe,
        mut first: impl Iterator<Item = Heard>,
        heard: &mut mpsc::Receiver<Heard>,
    ) -> Problem {
        let up = async {
            loop {
                let frame = match first.next() {
                    Some(frame) => frame,
                    None => {
                        let next = timeout(BEAT_EVERY, heard.recv()).await.ok().flatten();
                        next.inspect(|frame| self.note(frame)).unwrap_or(Heard::Beat)
                    }
                };
                let Ok(bytes) = frame.encode() else { break };
                if pipe.heard.send(bytes).await.is_err() {
                    break;
                }
            }
            // The other direction will say why.
            std::future::pending().await
        };
        let down = async {
            loop {
                match pipe.told.next().await {
                    Some(Ok(told)) => self.obey(told).await,
                    Some(Err(problem)) => return problem,
                    None => return Problem::new(Code::ServerUnreachable, "The server has gone."),
                }
            }
        };
        tokio::select! {
            problem = up => problem,
            problem = down => problem,
        }
    }

    fn note(&self, frame: &Heard) {
        if let Heard::Message(Side::Client, text) = frame
            && self.greeting.borrow().is_none()
            && is_greeting(text)
        {
            self.greeting.replace(Some(text.clone()));
        }
        let (from, headings) = match frame {
            Heard::Message(from, text) => (*from, headings(text)),
            Heard::Unreadable(from, _, heading) => (*from, Vec::from_iter(heading.clone())),
            Heard::Ended(side) => return self.ended.borrow_mut().extend([*side]),
            Heard::Beat | Heard::Greeted(_) => return,
        };
        let requests = headings.into_iter().filter(|heading| heading.has_method);
        self.open.borrow_mut().extend(requests.filter_map(|request| Some((from, request.id?))));
    }

    async fn obey(&self, told: Told) {
        match told {
            Told::Message(to, line) => {
                let responses = headings(&line).into_iter().filter(|heading| !heading.has_method);
                for id in responses.filter_map(|response| response.id) {
                    self.open.borrow_mut().remove(&(to, id));
                }
                self.send(to, Some(line)).await;
            }
            Told::Notice(notice) => self.console.warn(notice),
            Told::Close(side) => self.send(side, None).await,
            Told::Beat => {}
        }
    }

    /// Fails every open request, and calls off those that may have been passed on.
    async fn give_up(&self, problem: &Problem, was_governed: bool) {
        let outcome = if was_governed { "This may have had its effect." } else { "Nothing was done." };
        let hint = problem.hint.as_deref().unwrap_or_default();
        let message = format!(
            "Recant cannot check this, and so lets nothing through. {outcome} {problem} Tell the person. {hint}"
        );
        for (from, id) in self.open.take() {
            self.send(from, Some(rpc_error(&id, INTERNAL_ERROR, message.trim_end()))).await;
            if was_governed {
                let cancel = format!(
                    r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
                );
                self.send(from.other(), Some(cancel)).await;
            }
        }
        for side in self.ended.take() {
            self.send(side.other(), None).await;
        }
    }

    async fn send(&self, to: Side, line: Option<String>) {
        let outlet = if to == Side::Client { &self.to_client } else { &self.to_server };
        let _closed_already = outlet.send(line).await;
    }
}

fn is_greeting(text: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Request {
        method: String,
    }
    serde_json::from_str(text).is_ok_and(|Request { method }| method == "initialize")
}

/// One for each message of a batch.
fn headings(text: &str) -> Vec<Heading> {
    let batch = text.starts_with('[').then(|| serde_json::from_str::<Vec<&RawValue>>(text).ok()).flatten();
    let messages = batch.map_or(vec![text], |batch| batch.into_iter().map(RawValue::get).collect());
    messages.into_iter().filter_map(|message| Outline::of(message.as_bytes()).heading()).collect()
}

/// The usual advice is to sign in, which does not bring a session back.
fn reworded(problem: Problem) -> Problem {
    match problem.code {
        Code::Unauthenticated => {
            Problem::new(problem.code, "The session, key or sign-in that this runs under has ended.")
                .hint("Start the agent again under `recant watch`, or sign in again.")
        }
        _ => problem,
    }
}

async fn write(mut sink: impl AsyncWrite + Unpin, mut lines: mpsc::Receiver<Option<String>>) {
    while let Some(Some(line)) = lines.recv().await {
        if sink.write_all((line + "\n").as_bytes()).await.is_err() || sink.flush().await.is_err() {
            return;
        }
    }
}
