//! `recant suggest wording`.

use recant_shared::api::{ModelApi, Wording, WordingUse};
use recant_shared::problem::Problem;
use recant_shared::text::{Shown, grouped};

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the model, this month's tokens, and why a wording was last refused
    Show,
    /// Use this model. It is sent Recant's templates, and never a name, a number or SQL
    Set {
        /// Which API it speaks
        #[arg(long, ignore_case = true)]
        api: Api,
        /// The model's name, as that API knows it
        #[arg(long, value_name = "NAME")]
        model: String,
        /// Where the API is, if not at its maker's, such as http://localhost:8080/v1
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
        /// The name of its key in the vault
        #[arg(long, value_name = "NAME")]
        secret: Option<String>,
        /// The address is on a private network
        #[arg(long)]
        private: bool,
        /// The most that it may use in a calendar month
        #[arg(long, value_name = "N", default_value_t = 50_000)]
        monthly_tokens: u64,
    },
    /// Go back to the templates alone
    Off,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Api {
    Anthropic,
    Openai,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<(), Problem> {
        let remote = context.remote()?;
        match self {
            Self::Show => {}
            Self::Set { api, model, base_url, secret, private, monthly_tokens } => {
                let (api, makers) = match api {
                    Api::Anthropic => (ModelApi::Anthropic, "https://api.anthropic.com"),
                    Api::Openai => (ModelApi::OpenAi, "https://api.openai.com/v1"),
                };
                let base_url = base_url.unwrap_or_else(|| makers.to_owned());
                remote.set_wording(&Wording { api, base_url, model, secret, private, monthly_tokens })?;
            }
            Self::Off => remote.end_wording()?,
        }
        let used = remote.wording()?;
        context.console.print(&used, used.as_ref().map_or("AI wording is off.".to_owned(), described))
    }
}

fn described(WordingUse { wording, tokens_spent, last_fault }: &WordingUse) -> String {
    let Wording { model, base_url, monthly_tokens, .. } = wording;
    let (spent, cap) = (grouped(*tokens_spent), grouped(*monthly_tokens));
    let fault = last_fault.as_ref().map(|fault| {
        format!("\nA template was last kept because {}.", Shown::line(fault.trim_end_matches('.')))
    });
    format!(
        "At each refresh, {} at {} rewords suggestions.\nThis month it has used at most {spent} of {cap} tokens.{}",
        Shown::line(model),
        Shown::line(base_url),
        fault.unwrap_or_default()
    )
}
