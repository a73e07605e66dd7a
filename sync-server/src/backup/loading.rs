//! Restores a backup. A verification is the same, in a Postgres that is thrown away.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use age::{Decryptor, Identity, IdentityFile};
use anyhow::{Context, ensure};
use recant_cluster::{Programs, Scratch};
use recant_shared::conninfo::ConnInfo;
use recant_shared::id::Digest;
use recant_shared::text::{counted, plain_lines};
use tokio::process::Command;
use tokio::task::block_in_place;

use super::checking::{self, Checked};
use super::shelf::{Backup, DUMP, KEYS};
use super::{Keys, destination, taking};
use crate::ledger::Ledger;
use crate::root_key::{RootKey, write_private};
use crate::store::{RESTORING, Store};
use crate::{libpq, orgs};

/// Nobody knows what happened after the backup. Every stream is given up, which also has upkeep look for a
/// slot that a later session left. No password, approval or lease that may have ended since works again.
const DISTRUST: &str = "
    INSERT INTO capture (org, database, lost) SELECT org, id, 'the server was restored from a backup'
        FROM database WHERE sealed_logins IS NOT NULL
        ON CONFLICT (org, database) DO UPDATE SET sealed_secrets = NULL, lost = excluded.lost;
    UPDATE pass SET state = 'closing' WHERE state IN ('opening', 'live') AND undoes IS NULL;
    UPDATE approval SET is_open = false WHERE is_open AND is_approved;
    UPDATE session SET is_from_a_backup = true;
    UPDATE undo SET is_from_a_backup = true WHERE NOT settled;
    DELETE FROM lease";
const RESTART_RETENTION: &str = "UPDATE session SET kept_since = now() WHERE kept_since IS NOT NULL";

/// A backup whose keys have been decrypted, and whose dump is the one that they name.
pub struct Opened {
    pub keys: Keys,
    dump: PathBuf,
    digests: [Digest; 3],
    identities: Vec<Box<dyn Identity + Send + Sync>>,
}

/// Says what was checked.
pub async fn verify(backup: &Backup, identity: &Path) -> anyhow::Result<String> {
    let opened = Opened::new(backup, identity)?;
    let scratch = block_in_place(|| {
        Scratch::start_from(Programs::find()?, &[("wal_level", "minimal"), ("max_wal_senders", "0")])
    })?;
    backup.unmark()?;
    let (_, checked) = opened.load(&scratch.url("postgres").parse()?).await?;
    let missing = counted(checked.missing_chunks, "chunk");
    ensure!(checked.missing_chunks == 0, "it lacks {missing} of rows or statements that have not expired");
    backup.mark(&opened.keys.root_key.parse()?, opened.digests)?;
    Ok(checked.summary)
}

impl Opened {
    pub fn new(backup: &Backup, identity: &Path) -> anyhow::Result<Self> {
        backup.manifest()?;
        let file = fs::read_to_string(identity)
            .and_then(|text| IdentityFile::from_buffer(plain_lines(&text).as_bytes()));
        let identities = file
            .with_context(|| format!("cannot use the identity {}", identity.display()))?
            .into_identities()?;
        let (digests, keys) = (backup.digests()?, decrypted(&backup.path(KEYS), &identities));
        let keys = keys.and_then(|keys| Ok(serde_json::from_reader::<_, Keys>(keys.take(1 << 20))?));
        let keys = keys.with_context(|| format!("{KEYS} is damaged, or was encrypted to another key"))?;
        ensure!(digests[2] == keys.dump, "{DUMP} is damaged, or is another backup's");
        Ok(Self { keys, dump: backup.path(DUMP), digests, identities })
    }

    pub async fn restore(
        &self,
        store: &ConnInfo,
        key_file: &Path,
        restart_retention: bool,
    ) -> anyhow::Result<Checked> {
        let is_another = key_file.exists() && RootKey::read(key_file)?.secret() != self.keys.root_key;
        ensure!(!is_another, "{} holds another root key; name a new file", key_file.display());
        let destination = taking::connect(store).await?;
        destination::check_empty(&destination).await?;
        write_private(key_file, &self.keys.root_key)?;
        destination.batch_execute(&format!("CREATE SCHEMA IF NOT EXISTS {RESTORING}")).await?;
        let restore = async {
            let (ledger, checked) = self.load(store).await?;
            let mut client = ledger.store.client().await?;
            client.batch_execute(DISTRUST).await?;
            if restart_retention {
                client.batch_execute(RESTART_RETENTION).await?;
            }
            for org in orgs::all(&ledger).await? {
                let mut log = ledger.begin(&mut client, org).await?;
                log.note_restore(self.keys.taken_at).await?;
                log.commit().await?;
            }
            client.batch_execute(&format!("DROP SCHEMA {RESTORING}")).await?;
            anyhow::Ok(checked)
        };
        restore.await.context("the restore failed, and that database cannot be served; drop it")
    }

    async fn load(&self, store: &ConnInfo) -> anyhow::Result<(Ledger, Checked)> {
        let client = taking::connect(store).await?;
        let major = taking::major(&client).await?;
        ensure!(
            major >= self.keys.postgres,
            "this backup needs Postgres {} or newer, and here is {major}",
            self.keys.postgres
        );
        let mut command = Command::new(recant_cluster::pg_dump(major)?.with_file_name("pg_restore"));
        command.args([
            "--single-transaction",
            "--no-owner",
            "--no-acl",
            "--no-password",
            &format!("--dbname={}", store.database),
        ]);
        libpq::log_in(&mut command, store).await?;
        command.stdin(Stdio::piped());
        let mut dump = decrypted(&self.dump, &self.identities)?;
        block_in_place(|| {
            taking::run(command, |child| {
                io::copy(&mut dump, &mut child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?).map(drop)
            })
        })?;
        ensure!(
            taking::rows(&client).await? == self.keys.rows,
            "the tables do not have the rows that were backed up"
        );

        let ledger = Ledger::new(Store::open(store, self.keys.root_key.parse()?).await?);
        let checked = checking::check(&ledger).await?;
        Ok((ledger, checked))
    }
}

fn decrypted(
    path: &Path,
    identities: &[Box<dyn Identity + Send + Sync>],
) -> anyhow::Result<impl Read + use<>> {
    Ok(Decryptor::new_buffered(BufReader::new(File::open(path)?))?
        .decrypt(identities.iter().map(|key| key.as_ref() as _))?)
}
