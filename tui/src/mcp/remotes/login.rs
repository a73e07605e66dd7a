//! The person's part in OAuth: open a page, and bring back where it leads.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use recant_shared::api::{NewRemoteLogin, RemoteLoginAnswer, server_name};
use recant_shared::problem::{Code, Problem};

use crate::console::Console;
use crate::home::io_problem;
use crate::remote::Remote;

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const MOST_REQUEST_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = server_name)]
    name: String,
    /// Ask for these scopes, in place of those that the server names
    #[arg(long, value_name = "SCOPES")]
    scope: Option<String>,
    /// A client that you have registered, where Recant cannot register itself
    #[arg(long, value_name = "ID", requires = "port")]
    client_id: Option<String>,
    /// The name in the vault of that client's secret
    #[arg(long, value_name = "NAME", requires = "client_id")]
    client_secret: Option<String>,
    /// The browser comes back to http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(
    console: Console,
    remote: &Remote,
    Args { name, scope, client_id, client_secret, port }: Args,
) -> Result<(), Problem> {
    let failed = |error| io_problem("wait for the browser", &error);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    let begun =
        remote.begin_remote_login(&name, &NewRemoteLogin { port, scope, client_id, client_secret })?;
    console.note(format!(
        "Sign in at this page:\n\n{}\n\nIf the browser is on another machine, it ends at a page that does not load.\n\
         Paste that page's address here.",
        begun.url
    ));

    let (from_browser, answers) = mpsc::channel();
    let pasted = from_browser.clone();
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .filter_map(|visit| receive(visit).ok().flatten())
            .try_for_each(|query| from_browser.send(query))
    });
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            match query_of(&line) {
                Some(query) => return drop(pasted.send(query)),
                None => console.note(format!(
                    "Paste the whole address. It starts with http://127.0.0.1:{port}/callback?"
                )),
            }
        }
    });
    let query = answers
        .recv_timeout(PATIENCE)
        .map_err(|_| Problem::new(Code::Failed, "Nobody signed in within 15 minutes."))?;
    let signed_in = remote.finish_remote_login(&name, &RemoteLoginAnswer { query })?;
    console.print(&signed_in, format!("Signed in. Every agent that uses {name} now acts there as you."))
}

/// Browsers also ask for icons, and open connections that they never use.
fn receive(mut visit: TcpStream) -> io::Result<Option<String>> {
    visit.set_read_timeout(Some(Duration::from_secs(2)))?;
    let mut lines = BufReader::new((&visit).take(MOST_REQUEST_BYTES)).lines().map_while(Result::ok);
    let query = lines.next().and_then(|line| query_of(line.split(' ').nth(1)?));
    lines.take_while(|line| !line.is_empty()).for_each(drop);
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n";
    visit.write_all(format!("{head}Go back to the terminal.\n").as_bytes())?;
    Ok(query)
}

fn query_of(address: &str) -> Option<String> {
    let (_, query) = address.trim().trim_matches(['"', '\'']).split_once("/callback?")?;
    query.split('#').next().map(str::to_owned)
}
