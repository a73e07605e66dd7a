//! How sessions are put into words, for commands and screens alike. Nothing here is escaped yet.

use recant_shared::chunk::Value;
use recant_shared::session::{Action, Finding, TableChanges, Target, Verdict, Writer};
use recant_shared::text::{counted, grouped};

use super::Detail;
use super::rows::{Kind, RowChange};
use crate::store::{Found, Member, Review, Standing, State, Summary, Undone};

pub const EXPIRED: &str = "It has expired: its row values are gone, so it cannot be undone.";
const BY_PROXY: &str = "Whether the agent had a service make those changes cannot be seen";
pub const CALLS_LOST: &str = "Statements may be missing: the server stopped while the agent was connected.";

/// A clause on what happened: "the agent was told 1 row; Postgres changed 301".
pub fn headline(summary: &Summary) -> String {
    match (schema_changes(summary), summary.undoes) {
        (None, _) => rows_headline(summary),
        (Some(_), Some(_)) => format!("{} and the schema", rows_headline(summary)),
        (Some(changes), None) if summary.rows == 0 && summary.mismatched.transactions == 0 => {
            format!("the agent {changes}")
        }
        (Some(changes), None) => {
            format!("the agent {changes}; {}", rows_headline(summary).replacen("the agent", "it", 1))
        }
    }
}

/// `dropped table public.orders, among 4 schema changes`.
fn schema_changes(summary: &Summary) -> Option<String> {
    let gravest = summary.gravest_schema_change.as_ref()?;
    Some(match summary.schema_changes {
        1 => gravest.clone(),
        many => format!("{gravest}, among {}", counted(many, "schema change")),
    })
}

fn rows_headline(summary: &Summary) -> String {
    let (rows, mismatched) = (counted(summary.rows, "row"), summary.mismatched);
    if let Some(undone) = summary.undoes {
        return format!("the undo of {} changed {rows}", undone.short());
    }
    if summary.standing {
        let (transactions, rows) =
            (counted(summary.other_transactions, "transaction"), counted(summary.other_rows, "row"));
        return format!("with no agent of its own, it saw {transactions} change {rows}");
    }
    if summary.bypassed {
        return format!(
            "nothing came through the gateway, yet {} changed",
            counted(summary.other_rows, "row")
        );
    }
    if summary.by_others_alone && summary.calls > 0 {
        return format!(
            "the agent changed nothing itself; other writers changed {}",
            counted(summary.other_rows, "row")
        );
    }
    let told = |told, changed| {
        format!("the agent was told {}; Postgres changed {}", counted(told, "row"), grouped(changed))
    };
    match summary.reported_rows {
        _ if contradiction(summary).is_some() => {
            format!("Postgres changed {rows}, but not as the agent was told")
        }
        _ if mismatched.transactions > 0 && mismatched.reported_rows == mismatched.rows => {
            format!(
                "in {} the agent was told another count than Postgres changed",
                counted(mismatched.transactions, "transaction")
            )
        }
        _ if mismatched.transactions == summary.agent_transactions && mismatched.transactions > 0 => {
            told(mismatched.reported_rows, mismatched.rows)
        }
        _ if mismatched.transactions > 0 => format!(
            "{}, in {} of its {} transactions",
            told(mismatched.reported_rows, mismatched.rows),
            grouped(mismatched.transactions),
            grouped(summary.agent_transactions),
        ),
        None => format!("Postgres changed {rows}; the agent was not told a count for all of them"),
        Some(0) if summary.rows == 0 && summary.complete => "the agent changed nothing".to_owned(),
        Some(0) if summary.rows == 0 => "no row changes by the agent were recorded".to_owned(),
        Some(reported) if reported == summary.rows => told(reported, summary.rows),
        Some(reported) => format!("{}, the rest as expected side effects", told(reported, summary.rows)),
    }
}

/// The gravest finding, if it makes a mismatch that the totals would not explain.
fn contradiction(summary: &Summary) -> Option<&Finding> {
    summary
        .findings
        .first()
        .map(|found| &found.finding)
        .filter(|finding| finding.verdict() == Verdict::Mismatch)
}

/// `Transaction 731: told INSERT 12: 7 added, 5 overwritten`, for each of the gravest, and how many more there are.
pub fn findings(summary: &Summary, keep: impl Fn(&Found) -> bool) -> Vec<String> {
    let shown = summary.findings.iter().filter(|found| keep(found));
    let mut lines: Vec<_> =
        shown.map(|found| format!("Transaction {}: {}", found.transaction, found.message)).collect();
    let more = summary.finding_count.saturating_sub(summary.findings.len() as u64);
    if more > 0 && !lines.is_empty() {
        lines.push(format!("And {}", counted(more, "more finding")));
    }
    lines
}

/// A side effect is left to its table's own line, where there is one.
pub fn needs_a_line(found: &Found) -> bool {
    !matches!(found.finding, Finding::SideEffect { .. })
}

/// The headline in a few words, for a column.
pub fn verdict(summary: &Summary) -> String {
    let mismatched = summary.mismatched;
    match (summary.undoes, summary.verdict) {
        (Some(undone), _) => format!("undo of {}", undone.short()),
        _ if summary.standing => format!("saw {}", counted(summary.other_transactions, "transaction")),
        _ if let Some(finding) = contradiction(summary) => format!("MISMATCH: {}", finding.label()),
        (_, Verdict::Mismatch) if mismatched.transactions == 0 => {
            format!("MISMATCH in {}", counted(summary.contradicted_calls, "call"))
        }
        (_, Verdict::Mismatch) if mismatched.reported_rows == mismatched.rows => {
            format!("MISMATCH in {}", counted(mismatched.transactions, "transaction"))
        }
        (_, Verdict::Mismatch) => {
            format!(
                "MISMATCH: told {}, changed {}",
                grouped(mismatched.reported_rows),
                grouped(mismatched.rows)
            )
        }
        _ if let Some(gravest) = &summary.gravest_schema_change => match summary.schema_changes {
            1 => gravest.clone(),
            many => format!("{gravest} +{}", grouped(many - 1)),
        },
        _ if let Some(found) = summary.findings.first().filter(|found| needs_a_line(found)) => {
            found.finding.label()
        }
        _ if summary.state == State::Open => format!("{} so far", counted(summary.rows, "row")),
        _ if summary.bypassed => "BYPASSED the gateway".to_owned(),
        _ if summary.by_others_alone => format!("others changed {}", counted(summary.other_rows, "row")),
        (_, Verdict::CannotCheck) => format!("cannot check: {}", counted(summary.rows, "row")),
        _ if summary.rows == 0 => "changed nothing".to_owned(),
        (_, Verdict::Matches) => format!("matches: {}", counted(summary.rows, "row")),
    }
}

/// Where a session stands, most pressing first.
pub fn standing(summary: &Summary) -> Vec<&'static str> {
    let marks = [
        (summary.open_conflicts > 0, "CONFLICT"),
        (summary.rejected > 0, "REJECTED"),
        (!summary.gaps.is_empty(), "INCOMPLETE"),
        (summary.state == State::Open, "open"),
        (summary.undone == Undone::Wholly, "undone"),
        (summary.undone == Undone::Partly, "part undone"),
        (summary.expired, "expired"),
        (summary.reviewed, "reviewed"),
    ];
    let marks: Vec<_> = marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).collect();
    if marks.is_empty() { vec!["complete"] } else { marks }
}

/// Tells writers apart. The agent is one writer; others go by application, or failing that role.
pub fn identity(member: &Member) -> (Writer, Option<&str>) {
    let name = member.application.as_deref().filter(|name| !name.is_empty()).or(member.role.as_deref());
    (member.writer, name.filter(|_| member.writer == Writer::Other))
}

/// `agent`, `other: web`, `unknown`, or `others` for a mixed run.
pub fn writer<'a>(members: impl Iterator<Item = &'a Member>) -> String {
    let mut identities = members.map(identity);
    match identities.next() {
        Some(first) if identities.any(|other| other != first) => "others".to_owned(),
        Some((writer, Some(name))) => format!("{writer}: {name}"),
        Some((writer, None)) => writer.to_string(),
        None => String::new(),
    }
}

/// `Transaction 731 by agent, role app, psql, connection 4100`.
pub fn origin(member: &Member) -> String {
    let parts = [
        Some(format!("Transaction {} by {}", member.xid, member.writer)),
        member.role.as_ref().map(|role| format!("role {role}")),
        member.application.as_deref().filter(|name| !name.is_empty()).map(str::to_owned),
        member.connection.map(|pid| format!("connection {pid}")),
        during(member),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `during shop/order`.
pub fn during(member: &Member) -> Option<String> {
    member.during.as_ref().map(|call| format!("during {call}"))
}

/// What connectors' calls may have changed, and what they said they did and did not.
pub fn of_connectors(summary: &Summary) -> Vec<String> {
    let contradicted = (summary.contradicted_calls > 0).then(|| {
        format!(
            "MISMATCH: reading back contradicts the answer to {}",
            counted(summary.contradicted_calls, "call")
        )
    });
    let candidates = summary.candidates.iter().map(|candidates| {
        let claim = format!("To claim them: recant session put-back {} --candidates", summary.id.short());
        format!(
            "UNPROVEN: {} changed while {} ran. {claim}",
            counted(candidates.rows, "row"),
            candidates.during
        )
    });
    contradicted.into_iter().chain(candidates).collect()
}

/// Gives a clause its capital and its full stop.
pub fn sentence(clause: &str) -> String {
    let mut characters = clause.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect()
}

/// `3 rows`, `2 schema changes` or `3 rows and 2 schema changes`.
pub fn amount(rows: u64, schema_changes: u64) -> String {
    match (rows, schema_changes) {
        (_, 0) => counted(rows, "row"),
        (0, _) => counted(schema_changes, "schema change"),
        _ => format!("{} and {}", counted(rows, "row"), counted(schema_changes, "schema change")),
    }
}

/// `[x]` when an undo covers all, `[ ]` for none and `[-]` for some.
pub fn checkbox(covered: u64, rows: u64) -> &'static str {
    match covered {
        0 => "[ ]",
        _ if covered == rows => "[x]",
        _ => "[-]",
    }
}

/// `2 inserted, 300 updated, not named by the statement`.
pub fn changes(table: &TableChanges, expected: bool) -> String {
    let counts =
        [(table.inserted, Kind::Insert), (table.updated, Kind::Update), (table.deleted, Kind::Delete)];
    let mut parts: Vec<_> = (counts.into_iter().filter(|(count, _)| *count > 0))
        .map(|(count, kind)| format!("{} {}", grouped(count), kind.past()))
        .collect();
    if table.side_effect {
        parts
            .push(if expected { "an expected side effect" } else { "not named by the statement" }.to_owned());
    }
    parts.join(", ")
}

/// The start of a statement, on one line.
pub fn gist(sql: &str) -> String {
    let start = &sql.trim_start()[..sql.trim_start().floor_char_boundary(1024)];
    start.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// Quotes text that could be mistaken for NULL, for nothing, or for a change.
pub fn value(value: &Value) -> String {
    match value {
        None => "NULL".to_owned(),
        Some(text)
            if text.is_empty()
                || text == "NULL"
                || text.trim() != text
                || text.starts_with('\'')
                || text.contains('→') =>
        {
            format!("'{text}'")
        }
        Some(text) => text.clone(),
    }
}

/// `id=7  tier: basic → gold`. An update shows its key and what changed; anything else, all of it.
pub fn row(row: &RowChange) -> String {
    let keyless = !row.cells.iter().any(|cell| cell.is_key);
    let parts = row.cells.iter().filter_map(|cell| match &cell.was {
        Some(was) => Some(format!("{}: {} → {}", cell.column, value(was), value(&cell.value))),
        None if cell.is_key || keyless || row.kind != Kind::Update => {
            Some(format!("{}={}", cell.column, value(&cell.value)))
        }
        None => None,
    });
    parts.collect::<Vec<_>>().join("  ")
}

/// `left out transaction 731`.
pub fn action(action: &Action, detail: &Detail) -> String {
    let parts = |targets: &[Target]| match *targets {
        [Target::Table { relation }] => detail.table_name(relation),
        [Target::Transaction { xid }] => format!("transaction {xid}"),
        [Target::TransactionTable { xid, relation }] => {
            format!("{} in transaction {xid}", detail.table_name(relation))
        }
        [Target::Row { xid, change, .. }] => format!("row {change} of transaction {xid}"),
        [Target::Transaction { .. }, ..] => counted(targets.len() as u64, "transaction"),
        [Target::Row { .. }, ..] => counted(targets.len() as u64, "row"),
        _ => counted(targets.len() as u64, "table"),
    };
    match action {
        Action::LeaveOut { targets } => format!("left out {}", parts(targets)),
        Action::PutBack { targets } => format!("put back {}", parts(targets)),
        Action::Note { text } => format!("noted: {text}"),
        Action::Reviewed { reviewed: true } => "marked it reviewed".to_owned(),
        Action::Reviewed { reviewed: false } => "marked it not reviewed".to_owned(),
        Action::Expect { relation, expected } => {
            let state = if *expected { "expected" } else { "not expected" };
            format!("marked side effects in {} as {state}", detail.table_name(*relation))
        }
    }
}

/// Who decided what, and what became of it.
pub fn review(review: &Review, detail: &Detail) -> String {
    let did = |review: &Review| format!("{} {}", review.by, action(&review.decision.action, detail));
    match &review.standing {
        Standing::Logged { .. } => did(review),
        Standing::Pending => format!("{} (pending)", did(review)),
        Standing::Rejected(why) => format!("{}, but the server rejected it: {why}", did(review)),
        Standing::Conflicted { .. } => {
            let opponent =
                detail.reviews.opponent(review).map_or_else(|| "another decided otherwise".to_owned(), did);
            format!("{}, to no effect: {opponent} first", did(review))
        }
    }
}

/// What cannot be known, or cannot be undone.
pub fn caveats(summary: &Summary) -> impl Iterator<Item = String> {
    let by_proxy = (summary.by_others_alone && !summary.bypassed && summary.candidates.is_empty())
        .then(|| BY_PROXY.to_owned());
    by_proxy.into_iter().chain(summary.caveats.iter().map(ToString::to_string))
}

/// Something about the whole session that a reviewer should read.
pub struct Notice {
    pub alarming: bool,
    pub text: String,
}

/// Most pressing first.
pub fn notices(detail: &Detail) -> Vec<Notice> {
    let (summary, reviews) = (&detail.summary, &detail.reviews);
    let mut alarms: Vec<String> = Vec::new();
    alarms.extend(reviews.open_conflicts().map(|lost| format!("CONFLICT: {}", review(lost, detail))));
    alarms.extend(reviews.rejected().map(|lost| format!("REJECTED: {}", review(lost, detail))));
    alarms.extend(summary.bypassed.then(|| format!("BYPASSED: {}", headline(summary))));
    alarms.extend(summary.gaps.iter().map(|gap| format!("INCOMPLETE: {gap}")));
    alarms.extend(summary.calls_lost.then(|| CALLS_LOST.to_owned()));
    alarms.extend(findings(summary, needs_a_line));
    alarms.extend(of_connectors(summary));
    let undos = detail.undos.iter().map(|(undo, stands)| {
        let extent = match (stands, undo.whole) {
            (false, _) => "Undone, then redone",
            (true, true) => "Undone",
            (true, false) => "Partly undone",
        };
        format!(
            "{extent}: {} took back {} in session {}",
            undo.by,
            amount(undo.rows, undo.schema_changes),
            undo.undo_session.short()
        )
    });
    let caveats = caveats(summary);
    let notes = reviews.notes().map(|(note, _)| review(note, detail));
    let alarms = alarms.into_iter().map(|text| Notice { alarming: true, text });
    let expired = summary.expired.then(|| EXPIRED.to_owned());
    alarms
        .chain(
            expired
                .into_iter()
                .chain(undos)
                .chain(caveats)
                .chain(detail.objections.all.iter().map(super::rulings::objection))
                .chain(notes)
                .map(|text| Notice { alarming: false, text }),
        )
        .collect()
}
