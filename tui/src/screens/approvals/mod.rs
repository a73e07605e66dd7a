//! The screens that follow the server and not the store: approvals, Stop and resume.

mod detail;
mod list;
mod stop;

pub use detail::Detail;
pub use list::List;
use recant_shared::api::{NewStop, PinReview, Promotion, Resume};
use recant_shared::id::{ApprovalId, SuggestionId};
pub use stop::Choices;

/// Something that is done on the server at once, or not at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Approve(ApprovalId),
    Deny(ApprovalId, String),
    Stop(NewStop),
    Resume(Resume),
    Review(PinReview),
    Promote(SuggestionId, Promotion),
    RollBack(SuggestionId),
}
