//! Every organisation that this user looks after, with what needs attention first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::thread;

use recant_shared::api::{Client, ClientSecrets, Concerns};
use recant_shared::gate::Mode;
use recant_shared::id::OrgId;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted, grouped};
use serde::Serialize;

use crate::context::Context;
use crate::home::Home;
use crate::remote::Remote;
use crate::sign_ins::SignIn;

const NAME_COLUMNS: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Row {
    pub id: OrgId,
    pub name: String,
    pub server: String,
    pub in_use: bool,
    pub needs_attention: bool,
    /// In words, the most pressing first.
    pub attention: Vec<String>,
    /// Why nothing more is known of it.
    pub error: Option<Problem>,
    pub waiting_approvals: u64,
    pub stopped: bool,
    #[serde(flatten)]
    pub concerns: Option<Concerns>,
}

pub fn run(context: &Context) -> Result<(), Problem> {
    let rows = all(&context.home)?;
    let width = rows.iter().map(|row| Shown::line(&row.name).width().min(NAME_COLUMNS)).max().unwrap_or(0);
    let lines = rows.iter().map(|row| {
        format!(
            "{} {:width$}  {}  {}\n",
            if row.in_use { '*' } else { ' ' },
            Shown::line(&row.name).fit(width),
            row.id.short(),
            row.summary()
        )
    });
    context.console.print(&rows, lines.collect::<String>() + &tally(&rows))
}

/// Each server is asked once, and all of them at the same time.
pub fn all(home: &Home) -> Result<Vec<Row>, Problem> {
    let (sign_ins, current) = (home.sign_ins()?.orgs, home.current_org());
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    sign_ins
        .iter()
        .filter(|one| !one.is_agent)
        .for_each(|one| by_server.entry(&one.server.url).or_default().push(one));
    if by_server.is_empty() {
        home.signed_in()?;
    }
    let mut rows: Vec<Row> = thread::scope(|scope| {
        let asking = Vec::from_iter(
            by_server
                .values()
                .flat_map(|all| all.chunks(ClientSecrets::MOST))
                .map(|some| (some, scope.spawn(|| ask(home, some)))),
        );
        let answered = asking.into_iter().flat_map(|(sign_ins, thread)| {
            let mut answer =
                thread.join().unwrap_or_else(|_| Err(Problem::new(Code::Failed, "The request broke off.")));
            sign_ins.iter().map(move |sign_in| {
                let client = answer
                    .as_mut()
                    .map_err(|problem| problem.clone())
                    .and_then(|all| all.remove(&sign_in.org).ok_or_else(signed_out));
                Row::new(sign_in, current, client)
            })
        });
        answered.collect()
    });
    rows.sort_by_cached_key(|row| (Reverse(row.urgency()), row.name.to_lowercase()));
    Ok(rows)
}

/// The request itself needs one of the secrets, and any of them may have been revoked.
fn ask(home: &Home, sign_ins: &[&SignIn]) -> Result<HashMap<OrgId, Client>, Problem> {
    for sign_in in sign_ins {
        match Remote::of(home, sign_in)?.clients(sign_ins.iter().map(|one| one.secret.clone()).collect()) {
            Err(problem) if problem.code == Code::Unauthenticated => {}
            answer => return Ok(answer?.into_iter().map(|client| (client.org, client)).collect()),
        }
    }
    Err(signed_out())
}

fn signed_out() -> Problem {
    Problem::new(Code::Unauthenticated, "The sign-in has ended.").hint("Sign in again: recant login URL")
}

/// `3 of 211 organisations need attention.`
pub fn tally(rows: &[Row]) -> String {
    let needy = rows.iter().filter(|row| row.needs_attention).count() as u64;
    format!(
        "{} of {} need{} attention.",
        grouped(needy),
        counted(rows.len() as u64, "organisation"),
        if needy == 1 { "s" } else { "" }
    )
}

impl Row {
    pub fn new(sign_in: &SignIn, current: Option<OrgId>, client: Result<Client, Problem>) -> Self {
        let (waiting_approvals, stopped, concerns) = client
            .as_ref()
            .map(|client| (client.waiting_approvals, client.stopped, client.concerns))
            .unwrap_or_default();
        let mut row = Self {
            id: sign_in.org,
            name: sign_in.org_name.clone(),
            server: sign_in.server.url.clone(),
            in_use: current == Some(sign_in.org),
            needs_attention: false,
            attention: vec![],
            error: client.err(),
            waiting_approvals,
            stopped,
            concerns,
        };
        let [broken, approvals, mismatches, stopped, unknown, incomplete, writers] = row.urgency();
        let why_unknown = match row.error.as_ref().map(|problem| problem.code) {
            Some(Code::Unauthenticated) => "signed out",
            Some(Code::ServerUnreachable) => "server unreachable",
            _ => "server failing",
        };
        let words = [
            (broken, "LOG BROKEN".to_owned()),
            (approvals, format!("{} waiting", counted(approvals, "approval"))),
            (mismatches, format!("{} mismatched", grouped(mismatches))),
            (stopped, "stopped".to_owned()),
            (unknown, why_unknown.to_owned()),
            (incomplete, format!("{} incomplete", grouped(incomplete))),
            (writers, counted(writers, "side door")),
        ];
        row.attention = words.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words).collect();
        Self { needs_attention: !row.attention.is_empty(), ..row }
    }

    /// Compared from the left.
    fn urgency(&self) -> [u64; 7] {
        let Concerns { log_is_broken, mismatches, incomplete, undeclared_writers, .. } =
            self.concerns.unwrap_or_default();
        [
            log_is_broken.into(),
            self.waiting_approvals,
            mismatches,
            self.stopped.into(),
            self.error.is_some().into(),
            incomplete,
            undeclared_writers,
        ]
    }

    pub fn summary(&self) -> String {
        match self.concerns {
            _ if self.needs_attention => self.attention.join(", "),
            None => "its log is still being read".to_owned(),
            Some(Concerns { last_session_at: None, .. }) => "no session yet".to_owned(),
            Some(Concerns { mode: Mode::Observe, .. }) => "nothing waits; rules only observe".to_owned(),
            Some(_) => "nothing waits".to_owned(),
        }
    }
}
