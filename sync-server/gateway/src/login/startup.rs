//! What a client asks for in its startup packet, and what of that goes on to Postgres.

use crate::protocol::message::{self, Fatal, VERSION_3_0};
use crate::protocol::reader::Reader;

const TAG: &str = "recant.tag";

#[derive(Default)]
pub struct Startup {
    pub user: String,
    database: String,
    wants_replication: bool,
    wants_newer_version: bool,
    extensions: Vec<String>,
    settings: Vec<(String, String)>,
}

impl Startup {
    pub fn read(version: u32, mut reader: Reader) -> Result<Self, Fatal> {
        if version >> 16 != VERSION_3_0 >> 16 {
            return Err(Fatal::new(
                "0A000",
                "unsupported frontend protocol",
                "Use a client that speaks version 3.",
            ));
        }
        let mut startup = Self { wants_newer_version: version > VERSION_3_0, ..Self::default() };
        let mut next = || {
            String::from_utf8(reader.string().to_vec()).map_err(|_| {
                Fatal::new("22021", "a connection parameter is not UTF-8", "Write it in UTF-8 or ASCII.")
            })
        };
        loop {
            let (name, value) = (next()?, next()?);
            match name.as_str() {
                "" => return Ok(startup),
                "user" => startup.user = value,
                "database" => startup.database = value,
                "replication" => {
                    let is_off =
                        ["false", "off", "no", "0"].iter().any(|off| value.eq_ignore_ascii_case(off));
                    startup.wants_replication |= !is_off;
                }
                _ if name.starts_with("_pq_.") => startup.extensions.push(name),
                _ => startup.settings.push((name, value)),
            }
        }
    }

    /// Empty unless the client asked for more than version 3.0.
    pub fn negotiation(&self) -> Vec<u8> {
        if self.wants_newer_version || !self.extensions.is_empty() {
            message::negotiate_version(&self.extensions)
        } else {
            Vec::new()
        }
    }

    pub fn database(&self) -> &str {
        if self.database.is_empty() { &self.user } else { &self.database }
    }

    pub fn upstream_parameters(
        mut self,
        tag: &str,
        is_read_only: bool,
    ) -> Result<Vec<(String, String)>, Fatal> {
        if self.wants_replication {
            let message = "Recant does not pass on replication connections";
            return Err(Fatal::new("0A000", message, "Connect without the replication parameter."));
        }
        // Postgres applies `options` first and then the parameters in order, so the last one wins.
        self.settings.push((TAG.into(), tag.into()));
        self.settings.extend(is_read_only.then(|| ("default_transaction_read_only".into(), "on".into())));
        Ok(self.settings)
    }
}
