//! `recant budget`.

use jiff::Timestamp;
use recant_shared::api::BudgetUse;
use recant_shared::gate::{Budget, Meter};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::Shown;

use super::words;
use crate::context::Context;
use crate::dates::seconds;
use crate::prefix::only;
use crate::remote::Remote;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a budget, or change its amount
    #[command(after_help = "Examples:\n  recant budget set 600 calls --per hour\n  \
        recant budget set 10000 rows --per day --agent claude\n  recant budget set 25.50 USD --per 7d")]
    Set {
        /// Such as 600, or 25.50 for money
        amount: String,
        /// `calls`, `rows`, or a currency such as USD
        meter: Meter,
        /// The window, such as hour, day or 90s
        #[arg(long, value_name = "TIME", value_parser = window)]
        per: u64,
        /// Bind only this agent [default: each agent, separately]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// List the budgets, with what is spent and when it resets
    List,
    /// Remove a budget
    Remove {
        /// The start of a budget's id
        id: String,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let (console, remote) = (context.console, context.remote()?);
        match self {
            Self::Set { amount, meter, per, agent } => {
                let budget = Budget { agent, meter, amount: exact(&amount, meter)?, window_seconds: per };
                let set = find(&remote, &remote.set_budget(&budget)?.to_string())?;
                console.print(&set, describe(&set))
            }
            Self::List => {
                let budgets = remote.budgets()?;
                let none = "There are no budgets. Set one: recant budget set 600 calls --per hour";
                console.print(
                    &budgets,
                    if budgets.is_empty() { none.to_owned() } else { budgets.iter().map(describe).collect() },
                )
            }
            Self::Remove { id } => {
                let found = find(&remote, &id.trim().to_lowercase())?;
                console.confirm(&format!("Remove the budget of {}?", found.budget))?;
                remote.remove_budget(found.id)?;
                console.print(&found, format!("Removed the budget of {}.", found.budget))
            }
        }
    }
}

fn find(remote: &Remote, prefix: &str) -> Result<BudgetUse, Problem> {
    let mut budgets = remote.budgets()?;
    budgets.retain(|budget| budget.id.to_string().starts_with(prefix));
    only(budgets, "budget", prefix, "budget list")
}

/// `hour` is `1 hour`.
fn window(text: &str) -> Result<u64, &'static str> {
    seconds(text).or_else(|complaint| {
        let is_unit = text.bytes().all(|byte| byte.is_ascii_alphabetic());
        if is_unit { seconds(&format!("1 {text}")) } else { Err(complaint) }
    })
}

fn exact(amount: &str, meter: Meter) -> Result<u64, Problem> {
    let parsed = match meter {
        Meter::Money(currency) => currency.minor_units(amount),
        Meter::Calls | Meter::Rows => amount.parse().ok(),
    };
    parsed.ok_or_else(|| {
        Problem::new(Code::Usage, format!("`{}` is not an amount of {meter}.", Shown::line(amount).fit(40)))
            .hint(format!("Give plain digits, in steps of {}.", meter.amount(1)))
    })
}

fn describe(BudgetUse { id, budget, windows }: &BudgetUse) -> String {
    let spent = windows.iter().map(|window| {
        let [spent, left] = [window.spent, budget.amount.saturating_sub(window.spent)]
            .map(|amount| budget.meter.amount(amount));
        let resets = words::until(window.resets_at, Timestamp::now());
        format!("        {} spent {spent}, has {left} left, resets in {resets}\n", Shown::line(&window.agent))
    });
    [format!("{}  {budget}\n", id.short())].into_iter().chain(spent).collect()
}
