//! MCP's conformance suite, run on a server directly and through the gateway.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use recant_tests::{Recant, run};
use serde::Deserialize;

use super::{Peers, agent_key};

#[derive(Debug, Deserialize, PartialEq)]
struct Check {
    id: String,
    status: String,
}

#[test]
fn the_conformance_suite_gives_the_same_results_through_the_gateway() {
    let recant = &Recant::up();
    let Some(peers) = Peers::of(recant) else { return };
    let (_server, url) = peers.add_remote("http");
    let gateway = with_key(&recant.status().server.unwrap(), agent_key(recant, "suite"));

    let direct = results(&peers, &url, "direct");
    assert_eq!(results(&peers, &format!("{gateway}/v1/mcp/remotes/peer/mcp"), "through"), direct);
    let count = |status: &str| direct.values().flatten().filter(|check| check.status == status).count();
    println!("{} scenarios, with {} checks passed", direct.len(), count("SUCCESS"));
    assert!(direct.len() >= 30 && count("FAILURE") == 0, "{direct:?}");
}

/// The checks of each scenario, less the suite's notes on what it sent and got.
fn results(peers: &Peers, url: &str, folder: &str) -> BTreeMap<String, Vec<Check>> {
    let arguments = ["server", "--url", url, "--output-dir", folder];
    println!("{}", run(&mut peers.command("node_modules/.bin/conformance", &arguments)));
    let scenario = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let mut checks: Vec<Check> =
            serde_json::from_slice(&fs::read(entry.path().join("checks.json")).unwrap()).unwrap();
        checks.retain(|check| check.status != "INFO");
        let name_and_time = entry.file_name().into_string().unwrap();
        (name_and_time[..name_and_time.len() - "-2000-01-01T00-00-00-000Z".len()].to_owned(), checks)
    };
    fs::read_dir(peers.recant.folder().join(folder)).unwrap().map(scenario).collect()
}

/// The suite cannot send a credential. This gives an origin that adds one, and changes nothing else.
fn with_key(origin: &str, key: String) -> String {
    let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), origin.replace("http://", ""));
    let own = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, key) = (TcpStream::connect(&address).unwrap(), key.clone());
            let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut answers, &mut back).and(back.shutdown(Shutdown::Both)));
            thread::spawn(move || add_key(&client, &server, &key).and(server.shutdown(Shutdown::Both)));
        }
    });
    own
}

fn add_key(client: &TcpStream, mut server: &TcpStream, key: &str) -> io::Result<()> {
    let (mut requests, mut line, mut length) = (BufReader::new(client), String::new(), 0);
    server.set_nodelay(true)?;
    while requests.read_line(&mut line)? > 0 {
        if line == "\r\n" {
            server.write_all(format!("Authorization: Bearer {key}\r\n\r\n").as_bytes())?;
            io::copy(&mut requests.by_ref().take(std::mem::take(&mut length)), &mut server)?;
        } else {
            length = line
                .to_lowercase()
                .strip_prefix("content-length:")
                .map_or(length, |number| number.trim().parse().unwrap());
            server.write_all(line.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}
