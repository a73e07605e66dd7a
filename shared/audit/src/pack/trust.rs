//! Whose seal to believe: the keys in an OpenSSH `allowed_signers` file.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use recant_shared::id::{OrgId, PublicKey};
use recant_shared::ledger::Keyring;
use recant_shared::problem::{Code, Problem};
use recant_shared::text::plain_lines;
use ssh_key::authorized_keys::ConfigOptsIter;

use super::seal::{NAMESPACE, fingerprint, ssh};

#[derive(Clone, Debug, Default)]
pub struct Signers(Vec<Signer>);

#[derive(Clone, Debug)]
struct Signer {
    principal: String,
    key: PublicKey,
    after: Option<Timestamp>,
    before: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// With the name that the file gives the key.
    Listed(String),
    /// A listed key handed over to it, in one step or several.
    Succeeds(String),
    /// It is listed for another time than the pack's.
    OutOfItsTime,
    Unknown,
}

impl Trust {
    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Listed(_) | Self::Succeeds(_))
    }
}

impl Signers {
    /// A revoked key is left out, since its thief could date a pack as they liked.
    pub fn file_of(org: OrgId, keys: &Keyring) -> String {
        let line = |key, limit: &str| {
            format!("{org} namespaces=\"{NAMESPACE}\"{limit} {}\n", ssh(key).to_openssh().unwrap_or_default())
        };
        let retired = keys.retired().iter().rev().map(|old| match old.revoked_from {
            Some(_) => format!("# Revoked: {}\n", fingerprint(old.key)),
            None => {
                let end =
                    old.retired_at.saturating_add(SignedDuration::from_secs(1)).unwrap_or(old.retired_at);
                line(old.key, &format!(",valid-before=\"{}\"", end.strftime("%Y%m%d%H%M%SZ")))
            }
        });
        [line(keys.current(), "")].into_iter().chain(retired).collect()
    }

    /// Keys of other kinds and for other purposes are passed over. A time with no `Z` is in `zone`.
    pub fn parse(file: &str, zone: &TimeZone) -> Result<Self, Problem> {
        let mut signers = Vec::new();
        for (number, line) in (1..).zip(plain_lines(file).lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                signers.extend(signer(line, zone).map_err(|why| {
                    Problem::new(Code::InvalidInput, format!("Line {number} of the keys {why}."))
                        .hint("Ask for the file that this prints: recant pack keys")
                })?);
            }
        }
        Ok(Self(signers))
    }

    /// Of a folder of `org` that the last of `keys` sealed, as of `at`. A key that is listed under an
    /// organisation's id speaks for no other.
    pub fn trust(&self, org: OrgId, keys: &Keyring, at: Timestamp) -> Trust {
        let may_speak =
            |signer: &&Signer| signer.principal.parse::<OrgId>().ok().is_none_or(|named| named == org);
        let listed = |key| self.0.iter().filter(may_speak).filter(move |signer| signer.key == key);
        let is_valid = |signer: &&Signer| {
            signer.after.is_none_or(|after| after <= at) && signer.before.is_none_or(|before| at <= before)
        };
        if listed(keys.current()).next().is_some() {
            return listed(keys.current())
                .find(is_valid)
                .map_or(Trust::OutOfItsTime, |signer| Trust::Listed(signer.principal.clone()));
        }
        // Where the file has a key's end, it has its successor too. A revoked key's word for its own is void.
        let believed = keys.retired().iter().rev().take_while(|old| old.revoked_from.is_none());
        let mut ancestors = believed.flat_map(|old| listed(old.key));
        ancestors
            .find(|signer| signer.before.is_none())
            .map_or(Trust::Unknown, |signer| Trust::Succeeds(signer.principal.clone()))
    }
}

fn signer(line: &str, zone: &TimeZone) -> Result<Option<Signer>, &'static str> {
    let words = Vec::from_iter(line.split_whitespace());
    let keys = words.windows(2).map(|pair| ssh_key::PublicKey::from_openssh(&pair.join(" ")).ok());
    let (at, key) =
        keys.enumerate().find_map(|(at, key)| Some((at, key?))).ok_or("holds no whole SSH public key")?;
    let (principal, options) = match words[..at] {
        [] => ("", ""),
        [principal] => (principal, ""),
        [principal, options] => (principal, options),
        _ => return Err("has more than a name and options before its key"),
    };
    let Some(key) = key.key_data().ed25519().map(|key| PublicKey(key.0)) else { return Ok(None) };
    let mut signer = Signer { principal: principal.to_owned(), key, after: None, before: None };
    for option in ConfigOptsIter::new(options).map_err(|_| "has options that cannot be read")? {
        let (name, value) =
            option.split_once('=').map_or((option, ""), |(name, value)| (name, value.trim_matches('"')));
        match name.to_lowercase().as_str() {
            "namespaces" if value.split(',').any(|one| one == "*" || one.eq_ignore_ascii_case(NAMESPACE)) => {
            }
            "namespaces" | "cert-authority" => return Ok(None),
            "valid-after" => signer.after = Some(time(value, zone)?),
            "valid-before" => signer.before = Some(time(value, zone)?),
            _ => return Err("has an option that OpenSSH does not know"),
        }
    }
    Ok(Some(signer))
}

fn time(text: &str, zone: &TimeZone) -> Result<Timestamp, &'static str> {
    let (digits, zone) =
        text.strip_suffix(['Z', 'z']).map_or((text, zone.clone()), |digits| (digits, TimeZone::UTC));
    let civil = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}"))
        .ok()
        .filter(|_| [8, 12, 14].contains(&digits.len()));
    civil
        .and_then(|civil| zone.to_timestamp(civil).ok())
        .ok_or("has a time that is not YYYYMMDD[HHMM[SS]][Z]")
}
