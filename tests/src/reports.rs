//! What `--json` prints. These are spelt out here, apart from the product's own types, so that
//! renaming a field breaks a test as it would break a user's script.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Status {
    pub server: Option<String>,
    pub online: bool,
    pub pid: Option<i32>,
    pub pending: u64,
}

#[derive(Debug, Deserialize)]
pub struct Session {
    pub id: String,
    pub state: String,
    pub complete: bool,
    pub gaps: Vec<Value>,
    pub caveats: Vec<Caveat>,
    pub verdict: String,
    pub calls: u64,
    #[serde(default)]
    pub calls_lost: bool,
    pub undone: String,
    pub needs_attention: bool,
    pub findings: Vec<Finding>,
    pub transactions: Vec<Transaction>,
}

#[derive(Debug, Deserialize)]
pub struct Caveat {
    pub kind: String,
    pub name: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Transaction {
    pub id: String,
    pub writer: String,
    pub role: Option<String>,
    pub application: Option<String>,
    pub left_out: bool,
    pub reported_rows: Option<u64>,
    pub rows: u64,
    pub statements: Vec<String>,
    pub schema: Vec<String>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub message: String,
}

impl Session {
    pub fn by(&self, writer: &str) -> Vec<&Transaction> {
        self.transactions.iter().filter(|transaction| transaction.writer == writer).collect()
    }

    /// For each of the agent's transactions, the rows it was told of and the rows that changed.
    pub fn told_and_changed(&self) -> Vec<(Option<u64>, u64)> {
        self.by("agent").iter().map(|transaction| (transaction.reported_rows, transaction.rows)).collect()
    }

    pub fn has_gap(&self, text: &str) -> bool {
        self.gaps.iter().any(|gap| gap.to_string().contains(text))
    }
}

#[derive(Debug, Deserialize)]
pub struct Undo {
    pub state: String,
    pub plan: String,
    pub rows: u64,
    pub conflicts: Vec<Conflict>,
    pub refusal: Option<Refusal>,
    pub undo_session: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Conflict {
    pub table: String,
    pub key: String,
    pub reason: String,
    pub writer: Option<ConflictingWriter>,
}

#[derive(Debug, Deserialize)]
pub struct ConflictingWriter {
    pub application: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
}

impl Undo {
    pub fn refusal_code(&self) -> Option<&str> {
        self.refusal.as_ref().map(|refusal| refusal.code.as_str())
    }

    #[track_caller]
    pub fn applied(self) -> Self {
        assert_eq!(self.state, "applied", "{self:#?}");
        self
    }

    #[track_caller]
    pub fn refused(self, code: &str) -> Self {
        assert_eq!((self.state.as_str(), self.refusal_code()), ("refused", Some(code)), "{self:#?}");
        self
    }
}
