//! Dumps one snapshot of the store straight into its encryption, so that nothing plain touches a disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;
use std::process::Stdio;

use age::{Encryptor, Recipient};
use anyhow::{Context, ensure};
use jiff::Timestamp;
use recant_shared::conninfo::ConnInfo;
use tokio::process::Command;
use tokio::task::block_in_place;
use tokio_postgres::Client;

use super::Keys;
use super::shelf::{self, DUMP, KEYS, MANIFEST, Manifest, Name, Shelf};
use crate::error::Error;
use crate::libpq;
use crate::root_key::{RootKey, write_private};

/// Gives the size of the dump.
pub async fn take(
    shelf: &Shelf,
    name: &Name,
    store: &ConnInfo,
    key: &RootKey,
    owner_secret: Option<String>,
    recipients: &[String],
) -> anyhow::Result<u64> {
    ensure!(
        !recipients.iter().any(|text| text.trim().eq_ignore_ascii_case(&key.recipient())),
        "a backup holds the root key, so it must be encrypted to another"
    );
    let recipients = recipients.iter().map(|text| recipient(text)).collect::<anyhow::Result<Vec<_>>>()?;
    let (staged, client) = (shelf.stage(name)?, connect(store).await?);
    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
    let (taken_at, snapshot): (_, String) =
        (Timestamp::now(), client.query_one("SELECT pg_export_snapshot()", &[]).await?.try_get(0)?);
    let secrets = client
        .query_one("SELECT sealed_secrets FROM org LIMIT 1", &[])
        .await
        .context("that database is not a store")?;
    key.open(secrets.try_get(0)?).ok().context("the root key does not open this store")?;

    let (postgres, dump) = (major(&client).await?, staged.path().join(DUMP));
    let mut command = Command::new(recant_cluster::pg_dump(postgres)?);
    command.args([
        "--format=custom",
        "--compress=1",
        "--no-owner",
        "--no-acl",
        "--no-password",
        &format!("--snapshot={snapshot}"),
    ]);
    libpq::log_in(&mut command, store).await?;
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    block_in_place(|| {
        run(command, |child| {
            encrypt(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?, &dump, &recipients)
        })
    })?;

    let keys = Keys {
        root_key: key.secret(),
        owner_secret,
        taken_at,
        postgres,
        dump: shelf::digest(&dump)?,
        rows: rows(&client).await?,
    };
    encrypt(&serde_json::to_vec(&keys)?[..], &staged.path().join(KEYS), &recipients)?;
    write_private(&staged.path().join(MANIFEST), &serde_json::to_string(&Manifest::new(taken_at))?)?;
    let bytes = fs::metadata(&dump)?.len();
    shelf.put(staged, name)?;
    Ok(bytes)
}

pub async fn connect(store: &ConnInfo) -> anyhow::Result<Client> {
    Ok(recant_connect::client(store, "recant-server", &[("idle_in_transaction_session_timeout", "0")])
        .await
        .map_err(Error::from)?)
}

pub async fn major(client: &Client) -> anyhow::Result<u32> {
    Ok(client
        .query_one("SELECT current_setting('server_version_num')::int / 10000", &[])
        .await?
        .try_get::<_, i32>(0)?
        .try_into()?)
}

pub async fn rows(client: &Client) -> anyhow::Result<BTreeMap<String, i64>> {
    let (tables, mut rows) = (
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace",
        BTreeMap::new(),
    );
    for table in client.query(tables, &[]).await? {
        let table: String = table.try_get(0)?;
        let count = client.query_one(&format!("SELECT count(*) FROM {table}"), &[]).await?.try_get(0)?;
        rows.insert(table, count);
    }
    Ok(rows)
}

/// Runs one of Postgres's programs, while `tend` feeds or drains it.
pub fn run(
    command: Command,
    tend: impl FnOnce(&mut std::process::Child) -> io::Result<()>,
) -> anyhow::Result<()> {
    let (mut command, mut said) = (command.into_std(), tempfile::tempfile()?);
    let program = command.get_program().display().to_string();
    let mut child =
        command.stderr(said.try_clone()?).spawn().with_context(|| format!("cannot run {program}"))?;
    let (tended, status) = (tend(&mut child), child.wait()?);
    // If the program stopped by itself, it knows why. If its pipe was cut, this side does.
    if tended.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe) || status.success() {
        return Ok(tended?);
    }
    said.rewind()?;
    let complaint = io::read_to_string(said.take(4096)).unwrap_or_default();
    anyhow::bail!(
        "{program} failed: {}",
        complaint.lines().find(|line| line.contains("error")).unwrap_or("it did not say why")
    )
}

#[expect(deprecated, reason = "most people's age-keygen still makes classic keys")]
fn recipient(text: &str) -> anyhow::Result<Box<dyn Recipient>> {
    let quantum_safe = text.trim().parse::<age::pq::Recipient>().map(|key| Box::new(key) as _);
    let parsed =
        quantum_safe.or_else(|_| text.trim().parse::<age::x25519::Recipient>().map(|key| Box::new(key) as _));
    parsed.ok().context("that is not an age recipient; make one with: recant-server backup keygen FILE")
}

fn encrypt(mut plain: impl Read, path: &Path, recipients: &[Box<dyn Recipient>]) -> io::Result<()> {
    let encryptor =
        Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref)).map_err(io::Error::other)?;
    let mut file = encryptor.wrap_output(BufWriter::new(File::create_new(path)?))?;
    io::copy(&mut plain, &mut file)?;
    file.finish()?.into_inner()?.sync_all()
}
