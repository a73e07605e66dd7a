-- What cannot be had again: the verified log, and decisions that it does not hold yet.

CREATE TABLE state (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    device     BLOB NOT NULL DEFAULT (randomblob(8)),
    name       TEXT NOT NULL DEFAULT '',
    witness    TEXT,
    synced_at  TEXT,
    alarm      TEXT,
    doubted    TEXT NOT NULL DEFAULT '[]',
    derivation INTEGER,
    cache_key  BLOB
) STRICT;
INSERT INTO state (only_row) VALUES (1);

CREATE TABLE entries (position INTEGER PRIMARY KEY, body TEXT NOT NULL, names TEXT NOT NULL) STRICT;

CREATE TABLE outbox (
    serial   INTEGER PRIMARY KEY,
    id       BLOB NOT NULL UNIQUE,
    session  BLOB NOT NULL,
    at       TEXT NOT NULL,
    decision TEXT NOT NULL,
    expects  INTEGER NOT NULL,
    rejected TEXT
) STRICT;

CREATE TABLE suggestion_outbox (
    serial     INTEGER PRIMARY KEY,
    id         BLOB NOT NULL UNIQUE,
    suggestion BLOB NOT NULL,
    at         TEXT NOT NULL,
    decision   TEXT NOT NULL,
    rejected   TEXT
) STRICT;

-- Row values and statement text. Small chunks share one encrypted bundle.

CREATE TABLE bundles (id INTEGER PRIMARY KEY AUTOINCREMENT, fetched_at INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;
CREATE INDEX bundles_by_age ON bundles (fetched_at);

-- Without a bundle, the chunk has expired on the server.
CREATE TABLE chunks (
    digest BLOB PRIMARY KEY,
    bundle INTEGER REFERENCES bundles ON DELETE CASCADE,
    start  INTEGER NOT NULL,
    length INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX chunks_by_bundle ON chunks (bundle);

-- The rest is derived from the entries. `position` is always that of an entry.

CREATE TABLE wanted (serial INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, agents INTEGER NOT NULL) STRICT;
CREATE INDEX wanted_by_writer ON wanted (agents);

CREATE TABLE unknown (position INTEGER PRIMARY KEY) STRICT;

CREATE TABLE settings (position INTEGER PRIMARY KEY, retention_seconds INTEGER NOT NULL) STRICT;

CREATE TABLE databases (id BLOB PRIMARY KEY, name TEXT NOT NULL, removed INTEGER NOT NULL DEFAULT 0) STRICT;

CREATE TABLE sessions (
    position  INTEGER PRIMARY KEY,
    id        BLOB NOT NULL UNIQUE,
    database  BLOB NOT NULL,
    has_agent INTEGER NOT NULL,
    opened    TEXT NOT NULL,
    sealed_at TEXT,
    calls     INTEGER NOT NULL DEFAULT 0,
    expired   INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE gaps (session BLOB, position INTEGER, gap TEXT NOT NULL, PRIMARY KEY (session, position)) STRICT;

CREATE TABLE caveats (session BLOB, position INTEGER, caveat TEXT NOT NULL, PRIMARY KEY (session, position)) STRICT;

CREATE TABLE call_batches (
    position   INTEGER PRIMARY KEY,
    session    BLOB NOT NULL,
    pass       BLOB NOT NULL,
    statements BLOB NOT NULL,
    calls      TEXT NOT NULL
) STRICT;
CREATE INDEX call_batches_by_session ON call_batches (session);
CREATE INDEX call_batches_by_pass ON call_batches (pass);

-- A batch's rulings. One is remarkable if it is more than a plain allowance of the text.
CREATE TABLE rulings (
    position      INTEGER,
    ruling        INTEGER,
    session       BLOB NOT NULL,
    calls         INTEGER NOT NULL,
    is_remarkable INTEGER NOT NULL,
    allowance     INTEGER,
    record        TEXT NOT NULL,
    PRIMARY KEY (position, ruling)
) STRICT;
CREATE INDEX rulings_by_session ON rulings (session, is_remarkable, allowance);

-- Transactions that the rules held or denied at their commit.
CREATE TABLE stopped_commits (session BLOB NOT NULL, xid INTEGER, version INTEGER, judgement TEXT NOT NULL, rows INTEGER NOT NULL) STRICT;
CREATE INDEX stopped_commits_by_session ON stopped_commits (session, xid);

-- Where calls may be missing. A transaction listed here may have only its first ones.
CREATE TABLE lost_calls (session BLOB NOT NULL, pass BLOB NOT NULL, xid INTEGER) STRICT;
CREATE INDEX lost_calls_by_transaction ON lost_calls (pass, xid);

-- One row for each command and transaction that it wrote in.
CREATE TABLE writes (
    pass     BLOB,
    xid      INTEGER,
    position INTEGER,
    call     INTEGER,
    command  INTEGER,
    tag      TEXT NOT NULL,
    rows     INTEGER,
    stamp    INTEGER NOT NULL,
    sqlstate TEXT,
    no_where INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    fingerprint BLOB,
    PRIMARY KEY (pass, xid, position, call, command)
) STRICT, WITHOUT ROWID;
CREATE INDEX writes_by_statement ON writes (pass, fingerprint, at);

-- Those of the writes that were rolled back to a savepoint.
CREATE TABLE taken_back (
    pass     BLOB,
    xid      INTEGER,
    position INTEGER,
    call     INTEGER,
    command  INTEGER,
    PRIMARY KEY (pass, xid, position, call, command)
) STRICT, WITHOUT ROWID;

CREATE TABLE conversations (pass BLOB, connection INTEGER, state TEXT NOT NULL, PRIMARY KEY (pass, connection)) STRICT;

-- Findings that hold if the transaction committed. `tables` are those of the call that showed it.
CREATE TABLE mishaps (
    pass       BLOB,
    xid        INTEGER,
    finding    TEXT,
    connection INTEGER,
    tables     TEXT,
    retry      INTEGER,
    kind       TEXT AS (finding ->> 'kind'),
    PRIMARY KEY (pass, xid, finding)
) STRICT;
CREATE INDEX mishaps_by_kind ON mishaps (pass, kind);

CREATE TABLE called (session BLOB, function TEXT, PRIMARY KEY (session, function)) STRICT, WITHOUT ROWID;

CREATE TABLE transactions (position INTEGER PRIMARY KEY, pass BLOB, xid INTEGER NOT NULL, record TEXT NOT NULL, lsn INTEGER NOT NULL) STRICT;
CREATE INDEX transactions_by_lsn ON transactions (lsn) WHERE pass IS NULL;
CREATE INDEX transactions_by_pass ON transactions (pass, xid) WHERE pass IS NOT NULL;

CREATE TABLE changed_tables (
    position    INTEGER,
    relation    INTEGER,
    schema      TEXT NOT NULL,
    name        TEXT NOT NULL,
    side_effect INTEGER NOT NULL,
    PRIMARY KEY (position, relation)
) STRICT, WITHOUT ROWID;
CREATE INDEX side_effects ON changed_tables (relation) WHERE side_effect;

-- A transaction as one session sees it.
CREATE TABLE members (
    session      BLOB,
    position     INTEGER,
    xid          INTEGER NOT NULL,
    committed_at INTEGER NOT NULL,
    writer       TEXT NOT NULL,
    role         TEXT,
    application  TEXT,
    connection   INTEGER,
    rows         INTEGER NOT NULL,
    told         INTEGER,
    verdict      TEXT NOT NULL,
    is_ddl       INTEGER NOT NULL,
    -- The connector's call that was running when another writer committed it.
    during       TEXT,
    PRIMARY KEY (session, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX candidates ON members (session, during) WHERE during IS NOT NULL;

CREATE TABLE call_spans (pass BLOB NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL, call TEXT NOT NULL) STRICT;
CREATE INDEX call_spans_by_end ON call_spans (pass, ended);

CREATE TABLE findings (
    session  BLOB,
    position INTEGER,
    number   INTEGER,
    rank     INTEGER NOT NULL,
    finding  TEXT NOT NULL,
    PRIMARY KEY (session, position, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX findings_by_rank ON findings (session, rank);

-- The agent's transactions that changed the schema or emptied a table.
CREATE TABLE schema_changes (
    session  BLOB,
    position INTEGER,
    changes  INTEGER NOT NULL,
    rank     INTEGER NOT NULL,
    gravest  TEXT NOT NULL,
    PRIMARY KEY (session, position)
) STRICT, WITHOUT ROWID;

-- Running sums of `members`, so that listing sessions never reads their transactions.
CREATE TABLE tallies (
    session      BLOB,
    writer       TEXT,
    verdict      TEXT,
    transactions INTEGER NOT NULL,
    rows         INTEGER NOT NULL,
    told         INTEGER NOT NULL,
    PRIMARY KEY (session, writer, verdict)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER tally AFTER INSERT ON members BEGIN
    INSERT INTO tallies VALUES (new.session, new.writer, new.verdict, 1, new.rows, coalesce(new.told, 0))
    ON CONFLICT DO UPDATE
    SET transactions = transactions + 1, rows = rows + excluded.rows, told = told + excluded.told;
END;

CREATE TRIGGER untally AFTER DELETE ON members BEGIN
    UPDATE tallies
    SET transactions = transactions - 1, rows = rows - old.rows, told = told - coalesce(old.told, 0)
    WHERE (session, writer, verdict) = (old.session, old.writer, old.verdict);
END;

-- Running sums of the transactions that came through no pass. Without a stamp, the role is empty.
CREATE TABLE bypasses (
    database     BLOB,
    role         TEXT,
    application  TEXT,
    transactions INTEGER NOT NULL,
    rows         INTEGER NOT NULL,
    first_at     INTEGER NOT NULL,
    last_at      INTEGER NOT NULL,
    last_session BLOB NOT NULL,
    PRIMARY KEY (database, role, application)
) STRICT, WITHOUT ROWID;

CREATE TABLE decisions (
    position       INTEGER PRIMARY KEY,
    session        BLOB NOT NULL,
    at             TEXT NOT NULL,
    reviewer       TEXT NOT NULL,
    decision       TEXT NOT NULL,
    expects        INTEGER NOT NULL,
    conflicts_with INTEGER
) STRICT;
CREATE INDEX decisions_by_session ON decisions (session);
CREATE INDEX expectations ON decisions (position) WHERE expects;

-- Without their choices and skipped rows, which can be long and stay in the entry.
CREATE TABLE undos (position INTEGER PRIMARY KEY, session BLOB NOT NULL, undo TEXT NOT NULL) STRICT;

-- Each call as its latest record has it. `at` is in microseconds.
CREATE TABLE tool_calls (
    id      BLOB PRIMARY KEY,
    session BLOB,
    server  TEXT NOT NULL,
    at      INTEGER NOT NULL,
    record  TEXT NOT NULL,
    chunk   BLOB NOT NULL,
    place   INTEGER NOT NULL
) STRICT;
CREATE INDEX tool_calls_by_session ON tool_calls (session, at);
CREATE INDEX tool_calls_by_time ON tool_calls (at);

CREATE TABLE tool_chunks (session BLOB, chunk BLOB NOT NULL) STRICT;
CREATE TABLE lost_tool_calls (position INTEGER PRIMARY KEY, at TEXT NOT NULL) STRICT;
CREATE TABLE pin_changes (position INTEGER PRIMARY KEY) STRICT;

-- `wakes_at` is the second from which it waits for a decision, if it does.
CREATE TABLE suggestions (
    id         BLOB PRIMARY KEY,
    position   INTEGER NOT NULL,
    wakes_at   INTEGER DEFAULT 0,
    stage      TEXT NOT NULL,
    mover      TEXT,
    suggestion TEXT NOT NULL
) STRICT;
CREATE INDEX suggestions_by_waking ON suggestions (wakes_at, id) WHERE wakes_at IS NOT NULL;
