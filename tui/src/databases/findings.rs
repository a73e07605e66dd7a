//! How a finding is worded, by `db add` and `doctor` alike.

use recant_shared::api::{Finding, Severity};

/// The fix is indented and otherwise untouched, so that it can be pasted.
pub fn describe(finding: &Finding) -> String {
    let label = match finding.severity {
        Severity::Blocker => "Problem",
        Severity::Warning => "Warning",
        Severity::Note => "Note",
    };
    let fix = finding.fix.iter().flat_map(|fix| fix.lines());
    fix.fold(format!("{label}: {}", finding.message), |text, line| format!("{text}\n    {line}"))
}
