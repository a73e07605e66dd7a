-- Ids are hexadecimal text. Columns named `sealed_*` are age-encrypted to the root key.

CREATE TABLE org (
    org            text PRIMARY KEY,
    name           text NOT NULL,
    sealed_secrets bytea NOT NULL,
    epoch          integer NOT NULL DEFAULT 0,
    settings       text NOT NULL DEFAULT '{}',
    -- The end of the log. Appending locks this row, so positions become visible in order.
    chain          text NOT NULL,
    log_bytes      bigint NOT NULL DEFAULT 0
);

CREATE TABLE entry (
    org      text NOT NULL,
    position bigint NOT NULL,
    body     text NOT NULL,
    names    text NOT NULL,
    PRIMARY KEY (org, position)
);

CREATE TABLE checkpoint (
    org       text NOT NULL REFERENCES org,
    size      bigint NOT NULL,
    log_bytes bigint NOT NULL,
    signed    text NOT NULL,
    PRIMARY KEY (org, size)
);

CREATE INDEX ON checkpoint (org, log_bytes);

-- Finds one session's entries of one kind.
CREATE TABLE session_entry (
    org      text NOT NULL,
    session  text NOT NULL,
    topic    text NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (org, session, topic, position)
);

CREATE INDEX ON session_entry (org, position) WHERE topic = 'undos';

CREATE TABLE chunk (
    org          text NOT NULL,
    digest       text NOT NULL,
    sealed_bytes bytea NOT NULL,
    stored_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org, digest)
);

CREATE INDEX ON chunk (org, stored_at);

-- Encrypted bytes do not compress.
ALTER TABLE chunk ALTER sealed_bytes SET STORAGE EXTERNAL;

CREATE TABLE database (
    org           text NOT NULL REFERENCES org,
    id            text NOT NULL,
    name          text NOT NULL,
    -- NULL once the database is removed.
    sealed_logins bytea,
    always        boolean NOT NULL,
    PRIMARY KEY (org, id)
);

CREATE UNIQUE INDEX ON database (org, name) WHERE sealed_logins IS NOT NULL;

-- One row for each database that may hold a slot, a publication or enabled triggers.
CREATE TABLE capture (
    org            text NOT NULL,
    database       text NOT NULL,
    -- NULL while there is no stream to read, and then `lost` says why.
    sealed_secrets bytea,
    lost           text,
    -- Everything that committed before this point is in the log.
    position       text,
    -- The last point at which every table was seen to be captured.
    checked        text,
    PRIMARY KEY (org, database),
    FOREIGN KEY (org, database) REFERENCES database
);

-- Tables whose columns have changed since some open session began, as the decoder now knows them.
CREATE TABLE learnt_table (
    org      text NOT NULL,
    database text NOT NULL,
    relation bigint NOT NULL,
    info     text NOT NULL,
    PRIMARY KEY (org, database, relation),
    FOREIGN KEY (org, database) REFERENCES database
);

CREATE TABLE pass (
    org            text NOT NULL,
    id             text NOT NULL,
    database       text NOT NULL,
    agent          text NOT NULL,
    opened_by      text NOT NULL,
    undoes         text,
    sealed_secrets bytea NOT NULL,
    standing       boolean NOT NULL,
    saving         text NOT NULL,
    read_only      boolean NOT NULL,
    state          text NOT NULL DEFAULT 'opening' CHECK (state IN ('opening', 'live', 'closing', 'fenced', 'done')),
    opened_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org, id),
    FOREIGN KEY (org, database) REFERENCES database
);

CREATE INDEX ON pass (org, database) WHERE state <> 'done';

-- An agent's processes in the watched database, from before it can use one until its last call is
-- in the log. An orphan belonged to a server that has stopped.
CREATE TABLE backend (
    org          text NOT NULL,
    pass         text NOT NULL,
    pid          integer NOT NULL,
    logged_in_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    is_orphan    boolean NOT NULL DEFAULT false,
    PRIMARY KEY (org, pass, pid),
    FOREIGN KEY (org, pass) REFERENCES pass
);

CREATE TABLE session (
    org          text NOT NULL,
    id           text NOT NULL,
    pass         text NOT NULL,
    number       bigint GENERATED ALWAYS AS IDENTITY,
    -- Moved on by the decoder alone, as it meets fences. A void session never opened.
    state        text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'open', 'sealed', 'void')),
    -- The catalog at the opening fence, until the seal.
    baseline     text,
    -- The chunk that holds the schema at that fence.
    start_schema text NOT NULL,
    -- How things stood at the closing fence, until the seal.
    ending       text,
    continued_by text,
    -- From the seal until the session expires.
    kept_since   timestamptz,
    PRIMARY KEY (org, id),
    FOREIGN KEY (org, pass) REFERENCES pass
);

CREATE INDEX ON session (org, pass);
CREATE INDEX ON session (org, kept_since) WHERE kept_since IS NOT NULL;

-- Gaps wait here for the seal.
CREATE TABLE session_gap (
    org     text NOT NULL,
    session text NOT NULL,
    gap     text NOT NULL,
    FOREIGN KEY (org, session) REFERENCES session
);

CREATE UNIQUE INDEX ON session_gap (org, session, hashtextextended(gap, 0));

-- The caveats that are in the log already.
CREATE TABLE session_caveat (
    org     text NOT NULL,
    session text NOT NULL,
    caveat  text NOT NULL,
    PRIMARY KEY (org, session, caveat),
    FOREIGN KEY (org, session) REFERENCES session
);

-- The databases that a pass has created, and so may enter and drop.
CREATE TABLE scratch_database (
    org  text NOT NULL,
    pass text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (org, pass, name),
    FOREIGN KEY (org, pass) REFERENCES pass
);

CREATE TABLE decision (
    org    text NOT NULL REFERENCES org,
    id     text NOT NULL,
    digest text NOT NULL,
    PRIMARY KEY (org, id)
);

CREATE TABLE undo (
    org      text NOT NULL,
    id       text NOT NULL,
    database text NOT NULL,
    report   text NOT NULL,
    -- Written before the commit is sent: the transaction to ask Postgres about after a crash, and
    -- the record to append if it committed. NULL again once that is settled.
    in_doubt text,
    settled  boolean NOT NULL DEFAULT false,
    PRIMARY KEY (org, id),
    FOREIGN KEY (org, database) REFERENCES database
);

CREATE INDEX ON undo (org, database) WHERE NOT settled;
