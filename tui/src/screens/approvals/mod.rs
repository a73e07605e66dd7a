//! The screens that follow the server and not the store: approvals, Stop and resume.

mod detail;
mod list;
mod stop;

pub use detail::Detail;
pub use list::List;
pub use stop::Choices;
