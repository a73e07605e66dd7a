//! Who was given row values or statements.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::ledger::Event;

use super::Ledger;
use crate::error::Result;
use crate::http::Caller;

impl Ledger {
    /// Comes before the answer, so that nobody is given any off the record. Once a day for each credential
    /// is enough, since a reviewer's machine fetches whatever there is.
    pub async fn note_reader(&self, caller: &Caller) -> Result<()> {
        let (reader, today) =
            ((caller.org, caller.credential), TimeZone::UTC.to_datetime(Timestamp::now()).date());
        if self.readers.lock().await.get(&reader) == Some(&today) {
            return Ok(());
        }
        let mut client = self.store.client().await?;
        let mut log = self.begin(&mut client, caller.org).await?;
        log.append(Event::ValuesRead { person: caller.person, by: caller.name.clone() }).await?;
        log.commit().await?;
        self.readers.lock().await.insert(reader, today);
        Ok(())
    }
}
