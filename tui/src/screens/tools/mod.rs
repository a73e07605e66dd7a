//! The tools that MCP servers offer, as the server has pinned them.

mod detail;
mod list;

pub use detail::Detail;
pub use list::List;
