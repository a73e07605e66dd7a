//! Carrying on with a server that was restored to an earlier point than this machine had verified.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recant_shared::api::Loss;
use recant_shared::ledger::{Event, Witness};
use recant_shared::problem::{Code, Problem};
use recant_shared::text::{counted, grouped};

use crate::context::Context;
use crate::dates::time;
use crate::remote::Remote;
use crate::store::Store;
use crate::watched_tree;

/// The server's whole log, verified from the key that was pinned, beside this machine's.
struct Compared {
    theirs: Witness,
    /// How many entries the two begin with alike.
    kept: u64,
    /// The time of the backup, if the log says that it was restored since the two parted.
    backup_at: Option<Timestamp>,
    /// Otherwise a real restore would excuse a fork from long before it.
    parts_at_a_restore: bool,
}

pub fn accept(context: &Context, store: &Store, remote: &Remote) -> Result<(), Problem> {
    watched_tree::refuse_inside()?;
    let Some((ours, checkpoint)) = store.witness()?.and_then(|ours| Some((ours.clone(), ours.checkpoint?)))
    else {
        return Ok(());
    };
    let Compared { theirs, kept, backup_at, parts_at_a_restore } =
        compare(store, remote, &ours, checkpoint.epoch)?;
    if kept == checkpoint.size {
        return Ok(());
    }
    // After two restores to different points, it may be this machine's log that has the record.
    let parts_at_a_restore = parts_at_a_restore || store.is_restore(kept)?;
    let backup_at = backup_at.filter(|_| parts_at_a_restore).ok_or_else(|| {
        Problem::new(Code::VerificationFailed, format!("The server's log parts from this machine's after {kept} entries, and records no restore there."))
            .hint("That is a fork, which cannot be accepted. Keep this machine's store, and tell whoever runs the server.")
    })?;
    let (console, lost) = (context.console, checkpoint.size - kept);
    console.note(format!(
        "The server says that it was restored from a backup of {}. It lacks the last {} of the {} that were verified here.\n\
         Keys that were revoked, people who were removed and stops that were made since then may be in force as before.",
        time(backup_at, &TimeZone::system(), "%F %T"),
        grouped(lost),
        counted(checkpoint.size, "record"),
    ));
    if ours.keys.retired().iter().any(|old| old.revoked_from.is_some() && old.key == theirs.keys.current()) {
        console.warn("It signs with a key that was REVOKED in the records that it lacks. A thief of that key could have done all this.");
    }
    console.confirm("Has whoever runs the server confirmed the restore?")?;
    let copy =
        Store::path(&context.home).with_extension(format!("before-{}.sqlite", checkpoint.root.short()));
    store.copy_to(&copy)?;
    remote.note_loss(&Loss {
        kept,
        epoch: checkpoint.epoch,
        size: checkpoint.size,
        root: checkpoint.root,
    })?;
    store.cut_back_to(kept)?;
    console.note(format!("The log now says that you carry on. What it lacks is kept in {}", copy.display()));
    Ok(())
}

fn compare(store: &Store, remote: &Remote, ours: &Witness, epoch: u32) -> Result<Compared, Problem> {
    let mut compared = Compared {
        theirs: Witness::new(ours.org, ours.keys.first()),
        kept: 0,
        backup_at: None,
        parts_at_a_restore: false,
    };
    loop {
        let from = compared.theirs.size();
        let page = remote.log(from)?;
        let records = compared.theirs.accept(&page)?;
        if compared.kept == from {
            let own = store.entries(from, records.len() as i64)?;
            compared.kept +=
                own.iter().zip(&page.entries).take_while(|(own, theirs)| own.body == theirs.body).count()
                    as u64;
        }
        for record in records.iter().filter(|record| record.position >= compared.kept) {
            if let Event::Restored { epoch: later, backup_at } = record.event
                && later > epoch
            {
                compared.backup_at.get_or_insert(backup_at);
                compared.parts_at_a_restore |= record.position == compared.kept;
            }
        }
        if !page.more || records.is_empty() {
            return Ok(compared);
        }
    }
}
