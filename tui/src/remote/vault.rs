//! The routes of the vault.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use recant_shared::api::{NewSecret, SecretInfo, VaultKey, VaultListing};
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::Briefly;

impl Remote {
    pub fn vault(&self) -> Result<VaultListing, Problem> {
        self.get("/v1/vault", Briefly)?.json()
    }

    pub fn set_secret(&self, secret: &NewSecret) -> Result<SecretInfo, Problem> {
        self.post_guarded("/v1/vault/secrets", secret, Briefly)?.json()
    }

    pub fn remove_secret(&self, name: &str) -> Result<SecretInfo, Problem> {
        let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
        self.delete_guarded(&format!("/v1/vault/secrets/{name}"), Briefly)?.json()
    }

    pub fn rotate_vault_key(&self) -> Result<VaultKey, Problem> {
        self.post_guarded("/v1/vault/rotate", &serde_json::Map::new(), Briefly)?.json()
    }
}
