//! Lets the server act around an agent's schema changes, where no event trigger can tell it of them.

use futures_util::future::BoxFuture;
use recant_shared::problem::Problem;

/// DDL, LOCK, DO or CALL. TRUNCATE and the creation of a temporary object are not among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaStatement {
    pub sql: String,
    /// The text does not say what it will do: DO, CALL, or SQL that cannot be read.
    pub opaque: bool,
}

/// Called only for connections to the watched database, and one at a time for each of them.
pub trait SchemaHooks: Send + Sync {
    /// The backend has answered everything sent earlier, and is not sent the request that holds
    /// `statements` until this returns. An error refuses the whole request. The future is dropped
    /// if the agent cancels or its session ends.
    fn before(&self, backend: i32, statements: Vec<SchemaStatement>) -> BoxFuture<'_, Result<(), Problem>>;

    /// Follows any number of calls to `before`, however they ended, once the backend is outside a
    /// transaction or its connection has closed. Until this returns, the agent is not told that the
    /// backend is ready, and the backend is sent nothing more.
    fn after(&self, backend: i32) -> BoxFuture<'_, ()>;
}
