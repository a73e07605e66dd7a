//! Optional AI wording. A model sees only Recant's own templates, which hold no name, number or SQL.

mod model;
pub mod routes;

use std::collections::{BTreeSet, HashMap};

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use recant_hindsight::wording::check;
use recant_shared::api::{Wording, WordingUse};
use recant_shared::id::OrgId;

use self::model::Question;
use crate::egress::Egress;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::store::TextColumns;
use crate::vault::Vault;

#[derive(Clone)]
pub struct Wordings {
    pub ledger: Ledger,
    pub vault: Vault,
    pub egress: Egress,
}

/// Why a template was kept.
enum Miss {
    /// It is not asked for again.
    Answer(String),
    /// The rest wait for the next refresh.
    Service(String),
}

impl Wordings {
    /// Gives the templates that have a wording, each with it. Nothing that a model does makes this fail.
    pub async fn reword(
        &self,
        org: OrgId,
        templates: BTreeSet<&'static str>,
    ) -> Result<HashMap<String, String>> {
        let (key, store) = (org.to_string(), &self.ledger.store);
        let Some(WordingUse { wording, .. }) = current(&store.client().await?, org).await? else {
            return Ok(HashMap::new());
        };
        let known = store
            .client()
            .await?
            .query("SELECT template, answer FROM worded WHERE org = $1", &[&key])
            .await?;
        let mut answers = known
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect::<Result<HashMap<String, Option<String>>>>()?;
        let wanted =
            Vec::from_iter(templates.into_iter().filter(|template| !answers.contains_key(*template)));
        let mut fault = None;
        for &template in &wanted {
            let answer = match self.ask(org, &wording, template).await? {
                Ok(answer) => Some(answer),
                Err(Miss::Answer(why)) => {
                    fault = Some(why);
                    None
                }
                Err(Miss::Service(why)) => {
                    fault = Some(why);
                    break;
                }
            };
            let insert = "INSERT INTO worded VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            store.client().await?.execute(insert, &[&key, &template, &answer]).await?;
            answers.insert(template.to_owned(), answer);
        }
        if !wanted.is_empty() {
            store
                .client()
                .await?
                .execute("UPDATE wording SET last_fault = $2 WHERE org = $1", &[&key, &fault])
                .await?;
        }
        Ok(answers.into_iter().filter_map(|(template, answer)| Some((template, answer?))).collect())
    }

    async fn ask(&self, org: OrgId, wording: &Wording, template: &str) -> Result<Result<String, Miss>> {
        let question = Question { wording, template };
        let request = match question.request(&*self.vault.open(org).await?) {
            Ok(request) => request,
            Err(error) => return Ok(Err(Miss::Service(error.problem.message))),
        };
        if !self.spend(org, question.most_tokens(), wording.monthly_tokens).await? {
            return Ok(Err(Miss::Service("this month's tokens are spent".to_owned())));
        }
        Ok(match self.egress.send(request, model::terms(wording)).await {
            Ok(reply) if reply.status.is_success() => (question.answer(&reply.body))
                .ok_or_else(|| {
                    Miss::Answer("its reply was not a finished answer in this API's form".to_owned())
                })
                .and_then(|answer| {
                    check(template, &answer)
                        .map(str::to_owned)
                        .map_err(|fault| Miss::Answer(fault.to_string()))
                }),
            Ok(reply) => Err(Miss::Service(format!("it answered {}", reply.status))),
            Err(failure) => Err(Miss::Service(failure.to_string())),
        })
    }

    /// Before the request, and whatever the service later says that it used.
    async fn spend(&self, org: OrgId, tokens: u64, cap: u64) -> Result<bool> {
        let update = "
            UPDATE wording SET month = $2, spent = CASE month WHEN $2 THEN spent ELSE 0 END + $3
            WHERE org = $1 AND CASE month WHEN $2 THEN spent ELSE 0 END + $3 <= $4";
        let (client, cap) = (self.ledger.store.client().await?, i64::try_from(cap).unwrap_or(i64::MAX));
        Ok(client.execute(update, &[&org.to_string(), &month(), &tokens.cast_signed(), &cap]).await? == 1)
    }
}

async fn current(client: &impl GenericClient, org: OrgId) -> Result<Option<WordingUse>> {
    let select = "
        SELECT wording, last_fault, CASE month WHEN $2 THEN spent ELSE 0 END AS spent
        FROM wording WHERE org = $1 AND wording IS NOT NULL";
    let Some(row) = client.query_opt(select, &[&org.to_string(), &month()]).await? else { return Ok(None) };
    let tokens_spent = row.try_get::<_, i64>("spent")?.cast_unsigned();
    Ok(Some(WordingUse {
        wording: row.json("wording")?,
        tokens_spent,
        last_fault: row.try_get("last_fault")?,
    }))
}

fn month() -> String {
    Timestamp::now().strftime("%Y-%m").to_string()
}
