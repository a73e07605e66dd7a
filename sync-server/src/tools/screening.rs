//! Keeps from the agent an answer that tries to steer it, until a person lets that very answer through.

use recant_shared::gate::{Held, ToolCall};
use recant_shared::id::Digest;
use recant_shared::text::Shown;
use serde_json::Value;
use tokio::task::block_in_place;

use super::{Actor, Refusal, Tools, words};

/// Stands where an approval names the rules that hold it.
const SCANNER: &str = "the scanner";
/// A shorter answer is scanned sooner than this thread's other work could be handed over.
const BRIEF_BYTES: usize = 16 << 10;

impl Tools {
    /// Call it inside the `run` of [`Self::call`], with the answer and its size in bytes.
    pub async fn screen(
        &self,
        actor: &Actor,
        call: &ToolCall,
        answer: &Value,
        bytes: usize,
    ) -> Result<(), Refusal> {
        let scan = || recant_scan::scan_result(answer);
        let findings = if bytes < BRIEF_BYTES { scan() } else { block_in_place(scan) };
        let Some(first) = findings.first() else { return Ok(()) };
        if call.writes {
            return Err(words::withheld(first.reason.sentence(), None));
        }

        let digest = Digest::of(answer.to_string().as_bytes());
        let mut lines = vec![format!("Give the agent this flagged answer of {}?", Shown::line(&call.name))];
        for finding in &findings {
            lines.push(finding.reason.sentence().to_owned());
            lines.push(format!("  {}: {}", Shown::line(&finding.path), Shown::line(&finding.excerpt)));
        }
        lines.push(format!("Answer {digest}"));
        let (approvals, asker) = (&self.gates.approvals, actor.asker(&call.server));
        let wanted = self.held(actor, vec![SCANNER.to_owned()], &lines.join("\n")).await?;
        if approvals.claim(&asker, |held: &Held| held.covers(&wanted)).await?.is_some() {
            return Ok(());
        }
        Err(words::withheld(first.reason.sentence(), approvals.request(&asker, &wanted).await.ok()))
    }
}
