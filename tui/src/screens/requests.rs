//! What screens ask of the worker, and what it answers.

use recant_shared::api::{
    ApprovalDetail, Live, Mailing, NewStop, NewUndo, PinReview, Promotion, Resume, Trial, UndoOptions,
    UndoReport,
};
use recant_shared::id::{ApprovalId, Digest, SessionId, SuggestionId};
use recant_shared::problem::Problem;
use recant_shared::tool::Pin;

use super::audit;
use crate::audit::clients;
use crate::store::Offered;

/// Work for the server or an editor, done off the UI's thread.
#[derive(Clone, Debug)]
pub enum Request {
    Sync,
    Chunk(Digest),
    Preview(SessionId, UndoOptions),
    Apply(SessionId, NewUndo),
    Approval(ApprovalId),
    Pins,
    Refresh,
    Trial(SuggestionId),
    Edit(Box<Offered>),
    Order(Order),
    Books,
    Examine,
    Mailing,
    Clients,
}

#[derive(Debug)]
pub enum Reply {
    Synced(Result<(), Problem>),
    Chunk(Digest, Result<(), Problem>),
    /// With how many log entries were held when it was asked for.
    Preview(SessionId, UndoOptions, Result<(UndoReport, u64), Problem>),
    Applied(Result<UndoReport, Problem>),
    Live(Result<Live, Problem>),
    Approval(ApprovalId, Result<ApprovalDetail, Problem>),
    Pins(Result<Vec<Pin>, Problem>),
    Trial(SuggestionId, Result<Trial, Problem>),
    Books(Result<audit::DatedBooks, Problem>),
    Mailing(Result<Mailing, Problem>),
    Clients(Result<Vec<clients::Row>, Problem>),
    /// With what to say of it.
    Ordered(Result<String, Problem>),
}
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
