//! `recant safeguards`.

use clap::builder::BoolishValueParser;
use recant_shared::api::Safeguards;
use recant_shared::problem::Problem;
use recant_shared::team::Role;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Require an SSH signature for each approval, undo, resume and change of rules, settings or people
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    ssh_confirmation: Option<bool>,
    /// Run an undo only when two people have asked for the same plan
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    undo_second_person: Option<bool>,
}

pub fn run(context: &Context, args: &Args) -> Result<(), Problem> {
    let (console, remote) = (context.console, context.remote()?);
    let before = remote.safeguards()?;
    let safeguards = Safeguards {
        ssh_confirmation: args.ssh_confirmation.unwrap_or(before.ssh_confirmation),
        undo_second_person: args.undo_second_person.unwrap_or(before.undo_second_person),
    };
    if safeguards != before {
        remote.change_safeguards(safeguards)?;
        let mut deciders = remote.people()?;
        deciders.retain(|person| person.role >= Role::Reviewer);
        let keyless: Vec<_> =
            deciders.iter().filter(|person| person.ssh_keys == 0).map(|person| &*person.name).collect();
        if safeguards.ssh_confirmation && !keyless.is_empty() {
            console.warn(format!(
                "With no SSH key, these people can confirm nothing: {}.\nTo let one add a key: recant people code NAME",
                keyless.join(", ")
            ));
        }
        if safeguards.undo_second_person && deciders.len() < 2 {
            console.warn("Nothing can be undone until a second reviewer joins: recant people invite NAME");
        }
    }
    let word = |is_on| if is_on { "on" } else { "off" };
    let text = format!(
        "SSH confirmation        {}\nSecond person for undo  {}",
        word(safeguards.ssh_confirmation),
        word(safeguards.undo_second_person)
    );
    console.print(&safeguards, text)
}
