//! One-time codes, and the texts that a person signs with an SSH key.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::{Digest, KeyId, OrgId};
use crate::problem::{Code, Problem};

/// What `ssh-keygen -Y sign` is given. A signature under one namespace is void under any other.
pub struct Statement {
    pub namespace: &'static str,
    pub text: String,
}

/// Why someone shows that they hold an SSH key.
#[derive(Clone, Copy)]
pub enum Claim {
    SignIn,
    AddKey,
}

/// It names the server as the signer reached it, so that one server cannot pass it on to another.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SshProof {
    pub challenge: String,
    pub host: String,
    /// The fingerprint of the server's certificate, if the signer has pinned it.
    pub certificate: Option<Digest>,
    /// As `ssh-keygen` writes it. It holds the public key.
    pub signature: String,
}

impl SshProof {
    pub fn statement(&self, claim: Claim) -> Statement {
        let namespace = match claim {
            Claim::SignIn => "recant-sign-in/1",
            Claim::AddKey => "recant-add-key/1",
        };
        let certificate = self.certificate.unwrap_or(Digest::ZERO);
        Statement { namespace, text: format!("{}\n{certificate}\n{}\n", self.challenge, self.host) }
    }
}

/// All that a confirmation covers.
pub struct GuardedRequest<'a> {
    pub org: OrgId,
    pub credential: KeyId,
    pub method: &'a str,
    /// With its query.
    pub path: &'a str,
    pub body: Digest,
}

impl GuardedRequest<'_> {
    pub fn statement(&self, challenge: &str) -> Statement {
        let Self { org, credential, method, path, body } = self;
        let text = format!("{challenge}\n{org}\n{credential}\n{method} {path}\n{body}\n");
        Statement { namespace: "recant-confirmation/1", text }
    }
}

/// The value of the header [`Confirmation::HEADER`].
#[derive(Clone)]
pub struct Confirmation {
    pub challenge: String,
    pub signature: String,
}

impl Confirmation {
    pub const HEADER: &str = "recant-confirmation";

    pub fn parse(header: &str) -> Option<Self> {
        let (challenge, signature) = header.split_once(' ')?;
        let signature = String::from_utf8(hex::decode(signature).ok()?).ok()?;
        Some(Self { challenge: challenge.to_owned(), signature })
    }
}

impl fmt::Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.challenge, hex::encode(&self.signature))
    }
}

/// What an invited person is handed. With the inviter's pin in it, their first connection is not blind.
#[derive(Clone)]
pub struct SignInCode {
    pub secret: String,
    pub certificate: Option<Digest>,
}

impl SignInCode {
    pub const PREFIX: &str = "recant_code_";
}

impl fmt::Display for SignInCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.secret)?;
        self.certificate.iter().try_for_each(|certificate| write!(f, ".{certificate}"))
    }
}

impl FromStr for SignInCode {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut parts = text.splitn(2, '.');
        match (parts.next(), parts.next().map(str::parse).transpose()) {
            (Some(secret), Ok(certificate)) if secret.starts_with(Self::PREFIX) => {
                Ok(Self { secret: secret.to_owned(), certificate })
            }
            _ => Err(Problem::new(Code::InvalidInput, "That is not a whole one-time code.")
                .hint(format!("Copy all of it, on one line. It starts with {}.", Self::PREFIX))),
        }
    }
}
