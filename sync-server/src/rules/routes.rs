//! The rules' part of the API.

use axum::extract::State;
use axum::{Extension, Json};
use jiff::Timestamp;
use recant_hindsight::Terms;
use recant_shared::api::{
    ChosenVersion, DraftRules, NewMode, NewRules, PastRulesChange, RulesChecked, RulesText, RulesTrial,
};
use recant_shared::gate::{Replay, RulesState};
use tokio::task::spawn_blocking;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::change::Change;
use super::replay::{Comparison, ago};
use super::{Book, admitted, store, stored, trial, valid};
use crate::budgets::Budgets;
use crate::error::Result;
use crate::http::{Allowed, Body, Path, can};
use crate::vault::Vault;

type Editor = Allowed<can::ChangeRules>;
type Reader = Allowed<can::View>;

pub fn router(book: Book) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(rules_state, save_rules))
        .routes(routes!(rules_text))
        .routes(routes!(rules_history))
        .routes(routes!(set_rules_mode))
        .routes(routes!(promote_shadow))
        .routes(routes!(drop_shadow))
        .routes(routes!(roll_rules_back))
        .routes(routes!(check_rules))
        .routes(routes!(replay_rules))
        .with_state(book)
}

async fn make(book: &Book, caller: &Editor, change: Change) -> Result<Json<RulesState>> {
    book.change(caller.org, change, caller.name.clone()).await.map(Json)
}

/// The mode, the version in force, and the shadow.
#[utoipa::path(get, path = "/v1/rules", responses((status = OK, body = RulesState)))]
async fn rules_state(State(book): State<Book>, caller: Reader) -> Result<Json<RulesState>> {
    store::state(&book.ledger.store.client().await?, caller.org).await.map(Json)
}

/// The text of one version.
#[utoipa::path(
    get, path = "/v1/rules/versions/{version}", params(("version" = u32, Path)),
    responses((status = OK, body = RulesText)),
)]
async fn rules_text(
    State(book): State<Book>,
    caller: Reader,
    Path(version): Path<u32>,
) -> Result<Json<RulesText>> {
    let text = store::text(&book.ledger.store.client().await?, caller.org, version).await?;
    Ok(Json(RulesText { version, text }))
}

/// Who changed what, newest first.
#[utoipa::path(get, path = "/v1/rules/history", responses((status = OK, body = Vec<PastRulesChange>)))]
async fn rules_history(State(book): State<Book>, caller: Reader) -> Result<Json<Vec<PastRulesChange>>> {
    store::history(&book.ledger.store.client().await?, caller.org).await.map(Json)
}

/// Makes a version, and puts it in force or on trial, for open sessions too.
#[utoipa::path(post, path = "/v1/rules", request_body = NewRules, responses((status = OK, body = RulesState)))]
async fn save_rules(
    State(book): State<Book>,
    Extension(vault): Extension<Vault>,
    caller: Editor,
    Body(new): Body<NewRules>,
) -> Result<Json<RulesState>> {
    let rules = Box::new(admitted(&*vault.open(caller.org).await?, new.text).await?);
    make(&book, &caller, Change::Save { rules, as_shadow: new.shadow, based_on: new.based_on }).await
}

/// Starts or stops enforcing the rules.
#[utoipa::path(post, path = "/v1/rules/mode", request_body = NewMode, responses((status = OK, body = RulesState)))]
async fn set_rules_mode(
    State(book): State<Book>,
    caller: Editor,
    Body(new): Body<NewMode>,
) -> Result<Json<RulesState>> {
    make(&book, &caller, Change::SetMode(new.mode)).await
}

/// Puts the shadow in force.
#[utoipa::path(
    post, path = "/v1/rules/promote", request_body = ChosenVersion, responses((status = OK, body = RulesState)),
)]
async fn promote_shadow(
    State(book): State<Book>,
    caller: Editor,
    Body(chosen): Body<ChosenVersion>,
) -> Result<Json<RulesState>> {
    make(&book, &caller, Change::Promote(chosen.version)).await
}

/// Ends the shadow's trial. Its text is kept.
#[utoipa::path(delete, path = "/v1/rules/shadow", responses((status = OK, body = RulesState)))]
async fn drop_shadow(State(book): State<Book>, caller: Editor) -> Result<Json<RulesState>> {
    make(&book, &caller, Change::DropShadow).await
}

/// Puts an earlier version in force again.
#[utoipa::path(
    post, path = "/v1/rules/rollback", request_body = ChosenVersion, responses((status = OK, body = RulesState)),
)]
async fn roll_rules_back(
    State(book): State<Book>,
    caller: Editor,
    Body(chosen): Body<ChosenVersion>,
) -> Result<Json<RulesState>> {
    make(&book, &caller, Change::RollBack(chosen.version)).await
}

/// Finds the faults in a text of rules, and says what it would make of some SQL or a tool call.
#[utoipa::path(post, path = "/v1/rules/check", request_body = RulesTrial, responses((status = OK, body = RulesChecked)))]
async fn check_rules(
    State(book): State<Book>,
    caller: Reader,
    Body(trial): Body<RulesTrial>,
) -> Result<Json<RulesChecked>> {
    let in_force = book.in_force(caller.org).await?.borrow().clone();
    Ok(Json(spawn_blocking(move || trial::check(&in_force.rules, &trial)).await??))
}

/// Judges the recorded calls under a draft, and says where it differs from the rules in force or another version.
#[utoipa::path(post, path = "/v1/rules/replay", request_body = DraftRules, responses((status = OK, body = Replay)))]
async fn replay_rules(
    State(book): State<Book>,
    Extension(budgets): Extension<Budgets>,
    caller: Reader,
    Body(draft): Body<DraftRules>,
) -> Result<Json<Replay>> {
    let (rules, budgets) = (valid(draft.text).await?, budgets.all(caller.org).await?);
    let against = draft.against.unwrap_or(book.in_force(caller.org).await?.borrow().version);
    let base = stored(&book.ledger.store.client().await?, caller.org, against).await?;
    let comparison = Comparison {
        base: Terms { rules: &base, budgets: &budgets },
        against,
        draft: Terms { rules: &rules, budgets: &budgets },
        since: draft.within_seconds.map_or(Timestamp::MIN, ago),
    };
    let replay = comparison.run(&book.ledger, caller.org).await?;
    if replay.quotes_sql() {
        book.ledger.note_reader(&caller).await?;
    }
    Ok(Json(replay))
}
