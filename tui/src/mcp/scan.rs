//! `recant mcp scan`.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use recant_scan::{Finding, Reason, scan_definition, skeleton};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{Shown, counted, grouped};
use serde::Serialize;

use super::listing::{self, Listed};
use crate::console::Console;
use crate::home::io_problem;

const MAX_MIB: u64 = 16;

#[derive(clap::Args)]
pub struct Args {
    /// A tools/list result, an array of tools, or JSON lines of tools; `-` reads stdin
    file: PathBuf,
}

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    server: Option<&'a str>,
    flagged: bool,
    reasons: BTreeSet<Reason>,
    findings: Vec<Finding>,
    /// An earlier definition of another server whose name reads the same, but is spelt differently.
    looks_like: Option<Namesake<'a>>,
}

#[derive(Serialize)]
struct Namesake<'a> {
    name: &'a str,
    server: Option<&'a str>,
}

pub fn run(console: Console, args: &Args) -> Result<ExitCode, Problem> {
    let listed = listing::parse(&read(&args.file)?)?;
    let reports = reports(&listed);
    console.print(&reports, describe(&reports))?;
    let any_flagged = reports.iter().any(|report| report.flagged);
    Ok(if any_flagged { Code::VerificationFailed.exit_code().into() } else { ExitCode::SUCCESS })
}

fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let (limit, mut bytes) = (MAX_MIB << 20, Vec::new());
    let mut fill = |source: &mut dyn Read| source.take(limit + 1).read_to_end(&mut bytes);
    let size = if path == Path::new("-") {
        fill(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| fill(&mut file))
    };
    if size.map_err(|error| io_problem(&format!("read {}", path.display()), &error))? as u64 > limit {
        let message = format!("The input is larger than {MAX_MIB} MiB.");
        return Err(Problem::new(Code::TooLarge, message).hint("Split it, and scan each part."));
    }
    Ok(bytes)
}

fn reports(listed: &[Listed]) -> Vec<Report<'_>> {
    let mut first_named = HashMap::new();
    let reports = listed.iter().map(|tool| {
        let findings = scan_definition(&tool.definition);
        let first = *first_named.entry(skeleton(&tool.name)).or_insert(tool);
        let is_namesake = first.name != tool.name && (first.server != tool.server || tool.server.is_none());
        Report {
            name: &tool.name,
            server: tool.server.as_deref(),
            flagged: !findings.is_empty(),
            reasons: findings.iter().map(|finding| finding.reason).collect(),
            findings,
            looks_like: is_namesake.then(|| Namesake { name: &first.name, server: first.server.as_deref() }),
        }
    });
    reports.collect()
}

fn describe(reports: &[Report]) -> String {
    let label = |name: &str, server: Option<&str>| {
        let name = Shown::line(name).fit(60);
        server.map_or_else(|| name.to_string(), |server| format!("{name} ({})", Shown::line(server).fit(40)))
    };
    let mut lines = Vec::new();
    for report in reports.iter().filter(|report| report.flagged || report.looks_like.is_some()) {
        let verdict = if report.flagged { "Flagged" } else { "Note" };
        lines.push(format!("{verdict}: {}", label(report.name, report.server)));
        for same_place in report.findings.chunk_by(|a, b| (&a.path, &a.span) == (&b.path, &b.span)) {
            lines.extend(same_place.iter().map(|finding| format!("  {}", finding.reason.sentence())));
            let Finding { path, in_key, span, excerpt, .. } = &same_place[0];
            let part = if *in_key { " of the key" } else { "" };
            lines.push(format!(
                "    {}, bytes {}-{}{part}:",
                Shown::line(path).fit(200),
                span.start,
                span.end
            ));
            lines.push(format!("    {}", Shown::line(excerpt).fit(300)));
        }
        if let Some(other) = &report.looks_like {
            lines.push(format!("  Its name looks like {}.", label(other.name, other.server)));
        }
        lines.push(String::new());
    }
    let flagged = grouped(reports.iter().filter(|report| report.flagged).count() as u64);
    lines.push(format!("{flagged} of {} flagged.", counted(reports.len() as u64, "definition")));
    lines.push("The scan is a heuristic: it can miss an attack, or flag harmless text.".into());
    lines.join("\n")
}
