//! The few messages that the gateway writes itself.

use recant_shared::problem::Problem;

pub const VERSION_3_0: u32 = 3 << 16;

pub fn message(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), &body].concat()
}

#[derive(Clone, Copy)]
pub enum Authentication {
    Ok = 0,
    Sasl = 10,
    SaslContinue = 11,
    SaslFinal = 12,
}

pub fn authentication(step: Authentication, data: &str) -> Vec<u8> {
    message(b'R', &[&(step as u32).to_be_bytes(), data.as_bytes()])
}

pub fn negotiate_version(unknown_options: &[String]) -> Vec<u8> {
    let names: String = unknown_options.iter().flat_map(|name| [name, "\0"]).collect();
    let count = unknown_options.len() as u32;
    message(b'v', &[&VERSION_3_0.to_be_bytes(), &count.to_be_bytes(), names.as_bytes()])
}

/// What a client quotes to cancel a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CancelKey {
    pub pid: i32,
    pub secret: u32,
}

/// The end of a successful login.
pub fn welcome(greeting: &[u8], key: CancelKey) -> Vec<u8> {
    let key = message(b'K', &[&key.pid.to_be_bytes(), &key.secret.to_be_bytes()]);
    [&authentication(Authentication::Ok, ""), greeting, &key, &message(b'Z', &[b"I"])].concat()
}

/// Why the gateway ends a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fatal {
    pub sqlstate: &'static str,
    message: String,
    hint: String,
}

impl Fatal {
    pub fn new(sqlstate: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { sqlstate, message: message.into(), hint: hint.into() }
    }

    pub fn violation(message: &str) -> Self {
        Self::new("08P01", message, "Connect with a Postgres client.")
    }

    pub fn encode(&self) -> Vec<u8> {
        report(b'E', "FATAL", self.sqlstate, &self.message, &self.hint)
    }
}

/// Why the gateway does not let a statement run. The connection goes on.
#[derive(Clone, Debug)]
pub struct Refusal {
    sqlstate: &'static str,
    message: String,
    hint: String,
}

/// For a caller that is not a Postgres client.
impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}. {}", self.message.trim_end_matches('.'), self.hint)
    }
}

impl Refusal {
    pub fn new(sqlstate: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { sqlstate, message: message.into(), hint: hint.into() }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        report(b'E', "ERROR", self.sqlstate, &self.message, &self.hint)
    }

    pub fn with_advice(self, sqlstate: &'static str, hint: impl Into<String>) -> Self {
        Self::new(sqlstate, self.message, hint)
    }

    /// The same, as the end of a connection.
    pub(crate) fn fatal(self) -> Fatal {
        Fatal::new(self.sqlstate, self.message, self.hint)
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::new("55000", problem.message, problem.hint.unwrap_or_default())
    }
}

pub fn notice(text: &str) -> Vec<u8> {
    report(b'N', "NOTICE", "00000", text, "")
}

fn report(tag: u8, severity: &str, sqlstate: &str, text: &str, hint: &str) -> Vec<u8> {
    let fields = [('S', severity), ('V', severity), ('C', sqlstate), ('M', text), ('H', hint)];
    let body: String = (fields.iter().filter(|(_, value)| !value.is_empty()))
        .map(|(kind, value)| format!("{kind}{}\0", value.replace('\0', "")))
        .collect();
    message(tag, &[body.as_bytes(), b"\0"])
}
