//! A list of digests as `sha256sum` writes it, and a signature on it as `ssh-keygen -Y sign` does.

use std::collections::BTreeMap;

use ed25519_dalek::SigningKey;
use recant_shared::id::{Digest, PublicKey};
use recant_shared::problem::Problem;
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{HashAlg, LineEnding, PrivateKey, SshSig};

use super::contents::{Files, MOST_FILES, SIGNATURE, SUMS, is_plain_name, unwritable};
use super::failed;

pub const NAMESPACE: &str = "recant-pack";

pub type Sums = BTreeMap<String, Digest>;

pub fn sign(sums: &Sums, key: &SigningKey) -> Result<Files, Problem> {
    let (list, key) = (listed(sums), PrivateKey::from(Ed25519Keypair::from(key)));
    let signature = key
        .sign(NAMESPACE, HashAlg::Sha512, list.as_bytes())
        .and_then(|signed| signed.to_pem(LineEnding::LF));
    Ok(vec![(SIGNATURE, signature.map_err(unwritable)?.into()), (SUMS, list.into())])
}

/// Gives the key that signed, which is only the signature's own word until it is trusted.
pub fn open(list: &[u8], signature: &[u8]) -> Result<(PublicKey, Sums), Problem> {
    // Only one spelling is taken, so that no byte of the file is free to differ.
    let is_canonical =
        |parsed: &SshSig| parsed.to_pem(LineEnding::LF).is_ok_and(|pem| pem.as_bytes() == signature);
    let parsed = SshSig::from_pem(signature).ok().filter(is_canonical);
    let key = parsed.as_ref().and_then(|parsed| Some(PublicKey(parsed.public_key().ed25519()?.0)));
    let (parsed, key) =
        parsed.zip(key).ok_or_else(|| failed(format!("{SIGNATURE} is not an Ed25519 SSH signature.")))?;
    (ssh(key).verify(NAMESPACE, list, &parsed)).map_err(|_| {
        failed(format!("{SIGNATURE} is not a signature on {SUMS}: one of the two was changed."))
    })?;
    let line = |line: &str| {
        let (digest, name) = line.split_once("  ").filter(|(_, name)| is_plain_name(name))?;
        Some((name.to_owned(), digest.parse().ok()?))
    };
    let sums = str::from_utf8(list).ok().and_then(|list| list.lines().map(line).collect::<Option<Sums>>());
    let sums = sums.filter(|sums| sums.len() <= MOST_FILES && listed(sums).as_bytes() == list);
    Ok((
        key,
        sums.ok_or_else(|| failed(format!("{SUMS} is not a sorted list of digests and plain file names.")))?,
    ))
}

fn listed(sums: &Sums) -> String {
    sums.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
}

pub fn ssh(key: PublicKey) -> ssh_key::PublicKey {
    KeyData::Ed25519(Ed25519PublicKey(key.0)).into()
}

/// As `ssh-keygen` shows it.
pub fn fingerprint(key: PublicKey) -> String {
    ssh(key).fingerprint(HashAlg::Sha256).to_string()
}
