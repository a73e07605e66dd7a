//! The routes for organisations, people and keys.

use std::path::Path;

use recant_shared::api::{
    Challenge, CreatedInvitation, CreatedKey, Invitation, Key, Me, NewInvitation, NewKey, NewOrg, NewRole,
    NewSignIn, Person, Rotation, Safeguards, SignedIn, SshKey,
};
use recant_shared::id::{DatabaseId, InvitationId, KeyId, PersonId};
use recant_shared::problem::Problem;
use recant_shared::team::{Claim, Role, SshProof};

use super::Remote;
use super::transport::Wait::Briefly;
use crate::ssh;

impl Remote {
    pub fn me(&self) -> Result<Me, Problem> {
        self.get("/v1/me", Briefly)?.json()
    }

    pub(super) fn challenge(&self) -> Result<String, Problem> {
        self.get("/v1/challenge", Briefly)?.json().map(|Challenge { challenge }| challenge)
    }

    /// Signs a fresh challenge, for this server alone.
    pub fn prove(&self, claim: Claim, key: &Path) -> Result<SshProof, Problem> {
        let (challenge, host, certificate) = (self.challenge()?, self.host.clone(), self.certificate);
        let unsigned = SshProof { challenge, host, certificate, signature: String::new() };
        let purpose = match claim {
            Claim::SignIn => "log in",
            Claim::AddKey => "show that the key is yours",
        };
        Ok(SshProof { signature: ssh::sign(key, &unsigned.statement(claim), purpose)?, ..unsigned })
    }

    pub fn sign_in(&self, new: &NewSignIn) -> Result<Vec<SignedIn>, Problem> {
        self.post("/v1/sign-ins", new, Briefly)?.json()
    }

    pub fn sign_out(&self, id: KeyId, everywhere: bool) -> Result<Vec<KeyId>, Problem> {
        self.delete(&format!("/v1/sign-ins/{id}?everywhere={everywhere}"), Briefly)?.json()
    }

    pub fn create_org(&self, name: String) -> Result<SignedIn, Problem> {
        self.post_guarded("/v1/orgs", &NewOrg { name }, Briefly)?.json()
    }

    pub fn people(&self) -> Result<Vec<Person>, Problem> {
        self.get("/v1/people", Briefly)?.json()
    }

    pub fn change_role(&self, id: PersonId, role: Role) -> Result<Person, Problem> {
        self.post_guarded(&format!("/v1/people/{id}/role"), &NewRole { role }, Briefly)?.json()
    }

    pub fn remove_person(&self, id: PersonId) -> Result<Person, Problem> {
        self.delete_guarded(&format!("/v1/people/{id}"), Briefly)?.json()
    }

    pub fn invite(&self, new: &NewInvitation) -> Result<CreatedInvitation, Problem> {
        self.post_guarded("/v1/invitations", new, Briefly)?.json()
    }

    pub fn sign_in_code(&self, id: PersonId) -> Result<CreatedInvitation, Problem> {
        self.post_guarded(&format!("/v1/people/{id}/codes"), &serde_json::Map::new(), Briefly)?.json()
    }

    pub fn invitations(&self) -> Result<Vec<Invitation>, Problem> {
        self.get("/v1/invitations", Briefly)?.json()
    }

    pub fn cancel_invitation(&self, id: InvitationId) -> Result<Invitation, Problem> {
        self.delete_guarded(&format!("/v1/invitations/{id}"), Briefly)?.json()
    }

    pub fn add_ssh_key(&self, proof: &SshProof) -> Result<SshKey, Problem> {
        self.post_guarded("/v1/ssh-keys", proof, Briefly)?.json()
    }

    pub fn remove_ssh_key(&self, id: KeyId) -> Result<SshKey, Problem> {
        self.delete_guarded(&format!("/v1/ssh-keys/{id}"), Briefly)?.json()
    }

    pub fn keys(&self) -> Result<Vec<Key>, Problem> {
        self.get("/v1/keys", Briefly)?.json()
    }

    pub fn create_key(&self, key: &NewKey) -> Result<CreatedKey, Problem> {
        self.post_guarded("/v1/keys", key, Briefly)?.json()
    }

    pub fn rotate_key(&self, id: KeyId, rotation: &Rotation) -> Result<CreatedKey, Problem> {
        self.post_guarded(&format!("/v1/keys/{id}/rotate"), rotation, Briefly)?.json()
    }

    pub fn revoke_key(&self, id: KeyId) -> Result<Key, Problem> {
        self.delete_guarded(&format!("/v1/keys/{id}"), Briefly)?.json()
    }

    pub fn revoke_keys_bound_to(&self, id: DatabaseId) -> Result<Vec<Key>, Problem> {
        self.delete_guarded(&format!("/v1/databases/{id}/keys"), Briefly)?.json()
    }

    pub fn safeguards(&self) -> Result<Safeguards, Problem> {
        self.get("/v1/safeguards", Briefly)?.json()
    }

    pub fn change_safeguards(&self, safeguards: Safeguards) -> Result<Safeguards, Problem> {
        self.post_guarded("/v1/safeguards", &safeguards, Briefly)?.json()
    }
}
