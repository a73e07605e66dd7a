//! The routes of remote MCP servers. Their names need no escaping.

use recant_shared::api::{NewRemoteLogin, RemoteInfo, RemoteLoginAnswer, RemoteLoginBegun, RemoteServer};
use recant_shared::problem::Problem;

use super::Remote;
use super::transport::Wait::{Briefly, Indefinitely};

impl Remote {
    pub fn remote_servers(&self) -> Result<Vec<RemoteInfo>, Problem> {
        self.get("/v1/mcp/remotes", Briefly)?.json()
    }

    pub fn add_remote_server(&self, server: &RemoteServer) -> Result<RemoteInfo, Problem> {
        self.post_guarded("/v1/mcp/remotes", server, Briefly)?.json()
    }

    pub fn remove_remote_server(&self, name: &str) -> Result<(), Problem> {
        self.delete_guarded(&format!("/v1/mcp/remotes/{name}"), Briefly).map(drop)
    }

    pub fn begin_remote_login(&self, name: &str, new: &NewRemoteLogin) -> Result<RemoteLoginBegun, Problem> {
        self.post_guarded(&format!("/v1/mcp/remotes/{name}/logins"), new, Indefinitely)?.json()
    }

    pub fn finish_remote_login(&self, name: &str, answer: &RemoteLoginAnswer) -> Result<RemoteInfo, Problem> {
        self.post(&format!("/v1/mcp/remotes/{name}/grants"), answer, Briefly)?.json()
    }
}
