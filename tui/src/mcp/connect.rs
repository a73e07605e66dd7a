//! `recant mcp connect`: a remote server, for a client that speaks stdio.

use recant_shared::api::{McpTerms, server_name};
use recant_shared::problem::Problem;
use recant_shared::tool::Side;
use tokio::sync::mpsc;

use super::lines;
use super::relay::Relay;
use crate::context::Context;
use crate::watch::Ticket;

#[derive(clap::Args)]
pub struct Args {
    /// As in `recant mcp remote list`
    #[arg(value_parser = server_name)]
    name: String,
    /// The agent's name outside `recant watch` [default: agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub async fn connect(context: &Context, Args { name, agent }: Args) -> Result<(), Problem> {
    let ticket = Ticket::of_this_process();
    let (heard, hearing) = mpsc::channel(1);
    tokio::spawn(lines::read(tokio::io::stdin(), Side::Client, heard.clone()));
    let (relay, written) = Relay::new(context.console, tokio::io::sink());
    let terms = McpTerms { server: name, agent, strict: false, allow_server_requests: false, remote: true };
    tokio::select! {
        () = relay.run(hearing, || super::remote_for(context, &ticket), &terms) => {}
        _ = written => {}
    }
    Ok(())
}
