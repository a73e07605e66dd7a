//! Has the rules in force examined, once for each version, and logs what was found.

use axum::extract::State;
use recant_shared::gate::{Danger, Examination};
use recant_shared::id::OrgId;
use recant_shared::ledger::Event;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::Result;
use crate::http::{Allowed, can};
use crate::ledger::Ledger;
use crate::rules::{self, solver, store};

pub fn routes() -> OpenApiRouter<Ledger> {
    OpenApiRouter::new().routes(routes!(examine_rules))
}

/// Logs whether the rules in force let anything dangerous through unasked, unless the log says so already.
#[utoipa::path(post, path = "/v1/rules/examination", responses((status = OK)))]
async fn examine_rules(State(ledger): State<Ledger>, caller: Allowed<can::View>) -> Result<()> {
    examine(&ledger, caller.org).await
}

pub async fn examine(ledger: &Ledger, org: OrgId) -> Result<()> {
    let client = ledger.store.client().await?;
    let version = store::state(&client, org).await?.version;
    let (select, key) = (
        "SELECT needs_solver, text FROM rules_version WHERE org = $1 AND version = $2",
        (org.to_string(), i64::from(version)),
    );
    let row = client.query_one(select, &[&key.0, &key.1]).await?;
    if row.try_get::<_, Option<bool>>("needs_solver")? == Some(false) {
        return Ok(());
    }
    let rules = rules::stored(&client, org, version).await?;
    drop(client);
    let mut results = Danger::ALL.map(|danger| (danger, rules.probe(danger)));
    if let Ok(Err(error)) = solver::ask(async |solver| rules.prove_safe(&mut results, solver).await) {
        tracing::warn!(%org, version, %error, "the solver failed, so the rules were only probed");
    }
    let examination = Examination { rules: row.try_get("text")?, results: results.into() };
    let mut client = ledger.store.client().await?;
    let mut log = ledger.begin(&mut client, org).await?;
    let update = "
        UPDATE rules_version SET needs_solver = $3
        WHERE org = $1 AND version = $2 AND (needs_solver IS NULL OR (needs_solver AND NOT $3))";
    if log.store.execute(update, &[&key.0, &key.1, &examination.needs_solver()]).await? == 1 {
        log.append(Event::RulesExamined(examination)).await?;
    }
    log.commit().await
}
