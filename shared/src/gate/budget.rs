//! How much an agent may spend in a while, and of what.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Currency;
use crate::id::BudgetId;
use crate::problem::{Code, Problem};
use crate::text::{Shown, counted, duration};

/// Below 2^53, so that every reader of JSON gets it exactly.
const MOST_AMOUNT: u64 = 1_000_000_000_000_000;
const MOST_WINDOW_SECONDS: u64 = 366 * 86_400;

/// `calls`, `rows`, or a currency's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Meter {
    Calls,
    Rows,
    /// In the currency's minor units.
    Money(Currency),
}

/// Also the body of `POST /v1/budgets`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Without one, each agent has this much of its own.
    pub agent: Option<String>,
    #[schema(value_type = String, example = "calls")]
    pub meter: Meter,
    pub amount: u64,
    /// A window opens with an agent's first spend after the last one ended.
    pub window_seconds: u64,
}

/// What the log says of a budget.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetStep {
    Set {
        budget: Budget,
        by: String,
    },
    Removed {
        by: String,
    },
    /// Its first refusal in a window.
    Exhausted {
        agent: String,
        spent: u64,
        wanted: u64,
        resets_at: Timestamp,
    },
}

/// Why nothing was spent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exhausted {
    TooLittleLeft {
        id: BudgetId,
        budget: Budget,
        left: u64,
        wanted: u64,
        resets_at: Timestamp,
    },
    /// Nothing is converted, so another currency would be a way round a budget on money.
    OtherCurrency(Currency),
}

impl Meter {
    /// `60 calls`, `12.50 USD`.
    pub fn amount(self, amount: u64) -> String {
        match self {
            Self::Calls => counted(amount, "call"),
            Self::Rows => counted(amount, "row"),
            Self::Money(currency) => currency.format(amount),
        }
    }

    /// Whether both count calls, both rows, or both money.
    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

impl Budget {
    pub fn binds(&self, agent: &str) -> bool {
        self.agent.as_deref().is_none_or(|named| named == agent)
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.amount > MOST_AMOUNT {
            let most = self.meter.amount(MOST_AMOUNT);
            return Err(Problem::new(Code::InvalidInput, format!("A budget is at most {most}.")));
        }
        if !(1..=MOST_WINDOW_SECONDS).contains(&self.window_seconds) {
            return Err(Problem::new(Code::InvalidInput, "A window must be from 1 second to 366 days."));
        }
        Ok(())
    }

    /// `60 calls per hour`.
    pub fn rate(&self) -> String {
        let window = duration(self.window_seconds);
        format!("{} per {}", self.meter.amount(self.amount), window.strip_prefix("1 ").unwrap_or(&window))
    }
}

impl BudgetStep {
    pub(crate) fn names(&mut self) -> Vec<&mut String> {
        match self {
            Self::Set { budget, by } => budget.agent.iter_mut().chain([by]).collect(),
            Self::Removed { by } => vec![by],
            Self::Exhausted { agent, .. } => vec![agent],
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}", self.rate(), Shown::line(self.agent.as_deref().unwrap_or("each agent")))
    }
}

impl fmt::Display for Exhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLittleLeft { budget, left, wanted, resets_at, .. } => write!(
                f,
                "The budget of {budget} has {} left and this needs {}; it resets at {}",
                budget.meter.amount(*left),
                budget.meter.amount(*wanted),
                resets_at.strftime("%F %T UTC"),
            ),
            Self::OtherCurrency(currency) => {
                write!(f, "This agent's spending is budgeted, and it has no budget in {currency}")
            }
        }
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls => f.write_str("calls"),
            Self::Rows => f.write_str("rows"),
            Self::Money(currency) => currency.fmt(f),
        }
    }
}

impl FromStr for Meter {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text {
            "calls" => Ok(Self::Calls),
            "rows" => Ok(Self::Rows),
            code => Currency::new(code).map(Self::Money).ok_or_else(|| {
                Problem::new(Code::InvalidInput, "A budget counts calls, rows, or a currency such as USD.")
            }),
        }
    }
}

impl From<Meter> for String {
    fn from(meter: Meter) -> Self {
        meter.to_string()
    }
}

impl TryFrom<String> for Meter {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}
