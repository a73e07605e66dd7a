//! The file that says which organisations this user is signed in to, and which one is in use.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::{Code, Problem};
use serde::{Deserialize, Serialize};

use crate::home::{Home, io_problem};

const FILE: &str = "sign-in.json";
const VERSION: u16 = 1;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub url: String,
    /// The fingerprint of the only certificate to trust. Without it, a known authority must vouch for one.
    pub certificate: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    pub org: OrgId,
    pub org_name: String,
    pub server: Server,
    pub secret: String,
    pub is_agent: bool,
    /// It is on the server that `recant up` runs.
    pub is_local: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SignIns {
    version: u16,
    pub current: Option<OrgId>,
    pub orgs: Vec<SignIn>,
    /// The file of each SSH key that has been used here, by its fingerprint.
    pub ssh_keys: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u16,
}

impl Server {
    pub fn plain(url: &str) -> Self {
        Self { url: url.to_owned(), certificate: None }
    }
}

impl Home {
    pub fn staying_with_its_org(mut self) -> Self {
        self.org = self.current_org();
        self
    }

    pub fn current_org(&self) -> Option<OrgId> {
        self.org.or_else(|| self.sign_ins().ok()?.current)
    }

    pub fn sign_in(&self) -> Result<Option<SignIn>, Problem> {
        let SignIns { current, orgs, .. } = self.sign_ins()?;
        Ok(orgs.into_iter().find(|sign_in| Some(sign_in.org) == self.org.or(current)))
    }

    pub fn signed_in(&self) -> Result<SignIn, Problem> {
        self.sign_in()?.ok_or_else(|| match self.sign_ins() {
            Ok(all) if !all.orgs.is_empty() => Problem::new(Code::Usage, "No organisation is in use.")
                .hint("Choose one from `recant org list`: recant org use NAME"),
            _ => Problem::new(Code::ServerUnreachable, "No server is set up yet.")
                .hint("Start a local one with `recant up`, or join a team's with `recant login URL`."),
        })
    }

    pub fn sign_ins(&self) -> Result<SignIns, Problem> {
        self.readable_sign_ins()?
            .ok_or_else(|| self.unreadable("is damaged", "Sign in again: recant up, or recant login URL"))
    }

    /// Changes the file under a lock. A damaged one is started afresh.
    pub fn change_sign_ins(&self, change: impl FnOnce(&mut SignIns)) -> Result<(), Problem> {
        self.create()?;
        let failed = |error| io_problem("save the sign-in", &error);
        let lock =
            OpenOptions::new().append(true).create(true).mode(0o600).open(self.path().join("sign-in.lock"));
        let _lock = lock.and_then(|file| file.lock().map(|()| file)).map_err(failed)?;
        let mut all = SignIns { version: VERSION, ..self.readable_sign_ins()?.unwrap_or_default() };
        change(&mut all);
        self.write_private(FILE, &serde_json::to_vec(&all).map_err(|error| failed(error.into()))?)
    }

    fn readable_sign_ins(&self) -> Result<Option<SignIns>, Problem> {
        let Some(bytes) = self.read(FILE)? else { return Ok(Some(SignIns::default())) };
        if serde_json::from_slice(&bytes).is_ok_and(|Versioned { version }| version > VERSION) {
            return Err(self.unreadable("was written by a newer Recant", "Upgrade Recant."));
        }
        Ok(serde_json::from_slice(&bytes).ok())
    }

    fn unreadable(&self, why: &str, hint: &str) -> Problem {
        Problem::new(Code::Failed, format!("{} {why}.", self.path().join(FILE).display())).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use super::*;

    fn add(home: &Home, secret: &str) {
        let (org, server, secret) = (OrgId::random(), Server::plain("http://localhost:1"), secret.to_owned());
        let sign_in =
            SignIn { org, org_name: String::new(), server, secret, is_agent: false, is_local: false };
        home.change_sign_ins(|all| {
            all.current = Some(org);
            all.orgs.push(sign_in);
        })
        .unwrap();
    }

    #[test]
    fn the_secret_is_private_in_a_folder_that_postgres_can_pass_through() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().join("new"));
        assert!(home.sign_in().unwrap().is_none());
        add(&home, "s");
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(home.path()), mode(&home.path().join(FILE))), (0o711, 0o600));
        assert_eq!(home.signed_in().unwrap().secret, "s");
    }

    #[test]
    fn a_running_command_stays_with_its_organisation() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().into());
        add(&home, "first");
        let running = home.clone().staying_with_its_org();
        add(&home, "second");
        assert_eq!([running, home].map(|home| home.signed_in().unwrap().secret), ["first", "second"]);
    }

    #[test]
    fn a_newer_file_is_refused_and_a_damaged_one_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().into());
        home.write_private(FILE, br#"{"version":2}"#).unwrap();
        assert!(home.change_sign_ins(|_| {}).unwrap_err().message.contains("newer"));
        home.write_private(FILE, b"{").unwrap();
        assert!(home.sign_in().err().unwrap().message.contains("damaged"));
        add(&home, "s");
        assert_eq!(home.signed_in().unwrap().secret, "s");
    }
}
