//! Puts questions to cvc5, where that is installed.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use recant_rules::{Claim, LocalSolver};
use recant_shared::suggestion::Proof;
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio::time::timeout;

/// Each takes a core, which live calls need more.
static SOLVERS: Semaphore = Semaphore::const_new(2);
const PATIENCE: Duration = Duration::from_secs(20);

pub fn prove(claim: Claim) -> Proof {
    ask(async |solver| claim.prove(solver).await).unwrap_or_else(|why| Proof::NotProved { why })
}

/// Turning rules into formulas takes a core for a while, so this blocks. The error says why there is no answer.
pub fn ask<T>(question: impl AsyncFnOnce(LocalSolver) -> T) -> Result<T, String> {
    let answer = async {
        let _turn = SOLVERS.acquire().await;
        let mut command = Command::new("cvc5");
        // Without the last, cvc5 1.0 refuses a rule that uses `like`.
        command.args(["--lang", "smt", "--strings-exp"]).stderr(Stdio::null()).kill_on_drop(true);
        match LocalSolver::from_command(&mut command) {
            Ok(solver) => (timeout(PATIENCE, question(solver)).await)
                .map_err(|_| format!("cvc5 gave no answer in {} seconds", PATIENCE.as_secs())),
            Err(recant_rules::SolverError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                Err("cvc5 is not installed on the server".to_owned())
            }
            Err(error) => Err(format!("cvc5 did not start: {error}")),
        }
    };
    block_in_place(|| Handle::current().block_on(answer))
}
