//! Writes that did not come through the gateway, by who made them.

use jiff::tz::TimeZone;
use recant_shared::api::Declaration;
use recant_shared::problem::Problem;
use recant_shared::text::{Shown, grouped};

use crate::context::Context;
use crate::dates;
use crate::store::Bypass;

const NONE: &str = "No write has been seen to bypass the gateway.";
const REACH: &str = "Between sessions, only a database added with --always is watched.";

pub fn list(context: &Context, name: Option<&str>) -> Result<(), Problem> {
    let store = context.refreshed()?;
    let bypasses = store.bypasses(name)?;
    context.console.print(&bypasses, table(&bypasses, &TimeZone::system()).join("\n"))
}

pub fn declare(context: &Context, name: Option<&str>, declaration: &Declaration) -> Result<(), Problem> {
    let (remote, Declaration { role, application, declared }) = (context.remote()?, declaration);
    let database = super::named(&remote, name)?;
    remote.declare_writer(database.id, declaration)?;
    let is_meant = |seen: &Bypass| {
        seen.role.as_ref() == Some(role)
            && (application.is_none()
                || seen.application.as_deref().unwrap_or_default()
                    == application.as_deref().unwrap_or_default())
    };
    if *declared
        && !context.refreshed()?.bypasses(Some(&database.name)).unwrap_or_default().iter().any(is_meant)
    {
        context.console.warn("No such writer has been seen yet. Check the spelling: recant db bypasses");
    }
    let writer = application
        .as_ref()
        .map_or(format!("{role}, under any application,"), |name| format!("{role} as {name}"));
    let standing = if *declared { "now" } else { "no longer" };
    context
        .console
        .print(declaration, format!("Role {writer} is {standing} a declared writer of {}.", database.name))
}

/// Each name is escaped and cut to its column, so the lines fit in 80.
pub fn table(bypasses: &[Bypass], zone: &TimeZone) -> Vec<String> {
    if bypasses.is_empty() {
        return vec![NONE.to_owned(), REACH.to_owned()];
    }
    let columns = |names: [&str; 3], transactions: &str, rows: &str, last: &str| {
        let [database, role, application] = names.map(|name| Shown::line(name).fit(13));
        format!("{database:13} {role:13} {application:13} {transactions:>12} {rows:>10} {last}")
    };
    let lines = bypasses.iter().map(|bypass| {
        let role = bypass.role.as_deref().unwrap_or("(unknown)");
        let names = [&bypass.database, role, bypass.application.as_deref().unwrap_or_default()];
        let last = dates::time(bypass.last_at, zone, "%b %d %H:%M");
        columns(names, &grouped(bypass.transactions), &grouped(bypass.rows), &last)
    });
    let heading = columns(["database", "role", "application"], "transactions", "rows", "last");
    [heading].into_iter().chain(lines).chain([String::new(), REACH.to_owned()]).collect()
}
