//! Requests that would let an agent past the gate: an approval, an undo, a change of rules or of
//! people. None is sent from inside `recant watch`, and each is signed if the server asks for that.

use recant_shared::id::Digest;
use recant_shared::problem::{Code, Problem};
use recant_shared::team::{Confirmation, GuardedRequest};
use serde::Serialize;
use ureq::http::Method;

use super::transport::{Answer, Change, Remote, Wait};
use crate::home::Home;
use crate::{ssh, watched_tree};

impl Remote {
    pub(super) fn post_guarded(
        &self,
        path: &str,
        body: &impl Serialize,
        wait: Wait,
    ) -> Result<Answer<'_>, Problem> {
        self.guarded(&Change::post(path, body, wait)?)
    }

    pub(super) fn delete_guarded(&self, path: &str, wait: Wait) -> Result<Answer<'_>, Problem> {
        self.guarded(&Change { method: Method::DELETE, path, body: vec![], wait })
    }

    fn guarded(&self, change: &Change) -> Result<Answer<'_>, Problem> {
        watched_tree::refuse_inside()?;
        match self.change(change, None) {
            Err(problem) if problem.code == Code::NeedsConfirmation => {
                self.change(change, Some(&self.confirm(change)?))
            }
            answer => answer,
        }
    }

    fn confirm(&self, Change { method, path, body, .. }: &Change) -> Result<Confirmation, Problem> {
        let (org, me) = (self.identity()?.org, self.me()?);
        if me.ssh_keys.is_empty() {
            return Err(Problem::new(
                Code::NeedsConfirmation,
                "This must be confirmed with an SSH key, and you have none here.",
            )
            .hint(
                "Before confirmations are on, add one with: recant ssh-key add\n\
                       After, have an owner let you add one: recant people code NAME",
            ));
        }
        let files = self.home.as_ref().map(Home::sign_ins).transpose()?.unwrap_or_default().ssh_keys;
        let remembered =
            me.ssh_keys.iter().filter_map(|key| files.get(&key.fingerprint)).find(|file| file.exists());
        let key = ssh::key_file(None, remembered.map(AsRef::as_ref))?;
        let request = GuardedRequest {
            org,
            credential: me.credential,
            method: method.as_str(),
            path,
            body: Digest::of(body),
        };
        let challenge = self.challenge()?;
        let signature = ssh::sign(&key, &request.statement(&challenge), &format!("confirm {method} {path}"))?;
        Ok(Confirmation { challenge, signature })
    }
}
