//! What `recant mcp wrap` adds to a call, beside the same server with no wrapper.

use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use recant_tests::Recant;
use serde_json::{Value, json};

/// The argument with which this program is the MCP server.
pub const SERVE: &str = "mcp-server";
const ROUNDS: usize = 10;
const CALLS_PER_ROUND: usize = 300;
const ANSWER: &str =
    "Order 1041 was placed on 2 January by customer 7, for three items, and has been shipped. ";

struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

pub fn serve() {
    let tool =
        |name| json!({"name": name, "description": "Works on an order.", "inputSchema": {"type": "object"}});
    for line in io::stdin().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).expect("a request");
        let result = match request["method"].as_str() {
            Some("tools/list") => json!({"tools": [tool("read"), tool("write")]}),
            _ => json!({"content": [{"type": "text", "text": ANSWER.repeat(6)}]}),
        };
        let answer = format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        io::stdout().write_all(answer.as_bytes()).expect("a client");
    }
}

pub fn report(recant: &Recant) {
    let program = env::current_exe().expect("this program's path");
    let mut direct = Client::start(Command::new(&program).arg(SERVE));
    let mut wrapped =
        Client::start(recant.command(&["mcp", "wrap", "--name", "orders", "--"]).arg(&program).arg(SERVE));
    recant.ok(&["mcp", "declare", "orders/read", "--read-only", "--yes"]);

    println!(
        "\nMilliseconds for one MCP call with a {}-byte answer, each one judged, scanned and logged.",
        6 * ANSWER.len()
    );
    println!("{:<32}{:>8}{:>9}{:>8}", "", "direct", "wrapped", "added");
    for (what, tool, mode) in [("read, enforced", "read", "enforce"), ("write, observed", "write", "observe")]
    {
        recant.ok(&["rules", mode, "--yes"]);
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (client, times) in [&mut direct, &mut wrapped].into_iter().zip(&mut times) {
                times
                    .extend((0..CALLS_PER_ROUND).map(|_| {
                        client.time("tools/call", json!({"name": tool, "arguments": {"id": 1041}}))
                    }));
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        for percentile in [50, 99] {
            let [direct, wrapped] = [0, 1].map(|way| times[way][times[way].len() * percentile / 100]);
            println!(
                "{:<32}{direct:>8.2}{wrapped:>9.2}{:>8.2}",
                format!("{what}, p{percentile}"),
                wrapped - direct
            );
        }
    }
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("an MCP server");
        let mut client = Self { answers: BufReader::new(server.stdout.take().expect("its output")), server };
        client.time("tools/list", json!({}));
        client
    }

    fn time(&mut self, method: &str, params: Value) -> f64 {
        let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let (input, mut answer, since) =
            (self.server.stdin.as_mut().expect("its input"), String::new(), Instant::now());
        input
            .write_all(request.as_bytes())
            .and_then(|()| self.answers.read_line(&mut answer))
            .expect("an answer");
        let took = since.elapsed();
        assert!(answer.contains("rder"), "the call did not get through: {answer}");
        assert!(!answer.contains("Recant"), "the call was refused: {answer}");
        took.as_secs_f64() * 1e3
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ended = self.server.wait();
    }
}
